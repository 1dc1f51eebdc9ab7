//! The pass of a [padded](Family::PADDED) family or of texture, over tiles that are read whole.

use super::bins::Slide;
use super::occupancy::{Occupancy, Row};
use super::order::{Keys, SLACK, read_tile};
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene};
use super::writer::Writer;
use super::{deviations, mad, reader, shape, tallies, texture};
use crate::array::key::Coding;
use crate::cpu::{Aligned, Lanes, memory};
use crate::stat::Family;
use crate::{Result, Stat};

/// One thread's way to a family's statistics.
pub(super) trait Measure<K> {
    /// Takes a new tile.
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]);

    /// Gives the windows of plane `z` whose count is not 0 the bits of an `f64`, or for the mode a key. The results have
    /// a plane for each output, and are laid out as the counts.
    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()>;
}

/// The place of each voxel of a window in a padded tile.
pub(super) fn offsets(scene: &Scene<'_>, geometry: &Geometry) -> Vec<usize> {
    memory::collect(scene.plan.footprint.voxels().map(|[z, y, x]| z * geometry.plane() + y * geometry.pitch + x))
}

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, family: Family, reports: bool) -> Result<()> {
    let (plan, outputs, coding) =
        (scene.plan, scene.plan.members(family), Coding::<K>::new(scene.plan.dtype.widened()));
    let (schedule, slide) = (Schedule::new(scene, family), Slide::new(&plan.footprint));
    let is_bisected = family == Family::Mad && mad::is_bisected::<K>(plan.footprint.count, &slide);
    let is_binned = matches!(family, Family::Entropy | Family::Uniformity) && plan.bin_width.is_some();
    let bytes = |geometry: &Geometry| {
        let voxels = geometry.padded[0] * geometry.plane() + SLACK;
        let own = match family {
            Family::Shape | Family::Deviation => 8 * (voxels + 4 * plan.footprint.count),
            Family::Texture => 4 * voxels + 24 * plan.footprint.size.iter().product::<usize>(),
            _ if is_bisected => (8 + mad::BYTES) * plan.footprint.count + K::BYTES * voxels,
            _ => slide.bytes(geometry, if is_binned { 8 } else { K::BYTES }),
        };
        own + voxels * (K::BYTES + 1)
            + 8 * (1 + outputs.len()) * (geometry.span(geometry.tile) + SLACK)
            + Occupancy::bytes(scene, &schedule, geometry)
    };
    // Texture takes so long that small tiles cost nothing, and share a small mask among the threads.
    let preferred = if family == Family::Texture { [4, 16, 64] } else { scene.preferred_tile(2048, 16) };
    let division = scene.divide(preferred, bytes)?;
    let geometry = &division.geometry;
    let state = || {
        let (voxels, span) = (geometry.padded[0] * geometry.plane() + SLACK, geometry.span(geometry.tile) + SLACK);
        let measure: Box<dyn Measure<K>> = match family {
            Family::Shape => Box::new(shape::Shape::new(scene, geometry)),
            Family::Deviation => Box::new(deviations::Deviations::new(scene, geometry)),
            Family::Entropy | Family::Uniformity => Box::new(tallies::Shares::new(scene, family, &slide, geometry)),
            Family::Texture => Box::new(texture::Windows::new(scene, geometry)),
            Family::Mode => Box::new(tallies::Mode::new(scene, &slide, geometry)),
            _ if is_bisected => Box::new(mad::Bisection::new(scene, geometry)),
            _ => Box::new(mad::Search::new(scene, &slide, geometry)),
        };
        let (occupancy, writer) = (Occupancy::new(scene, &schedule, geometry), Writer::new(scene, geometry.tile[2]));
        let planes = (
            [(); 2].map(|()| memory::zeros::<i32>(span)),
            Vec::from_iter(outputs.iter().map(|_| memory::zeros::<u64>(span))),
        );
        (Aligned::<K>::zeros(voxels), Aligned::<u8>::zeros(voxels), measure, occupancy, writer, planes)
    };
    scene.for_each_tile(&division, reports, state, |(keys, flags, measure, occupancy, writer, planes), tile| {
        if !reader::is_wanted(scene, tile) {
            writer.fill(&outputs, tile);
            return Ok(());
        }
        let ((seen, range), ([counts, nans], results)) = (read_tile(scene, geometry, tile, keys, flags), planes);
        let keys = Keys { tile, keys, len: seen.len() * geometry.plane(), range };
        let rows = || (0..tile.shape[1]).map(|y| (y, y * geometry.pitch..y * geometry.pitch + tile.shape[2]));
        measure.prepare(&keys, flags);
        for (plane, (flags, seen)) in flags.chunks(geometry.plane()).zip(seen).enumerate() {
            scene.cpu.monitor.check()?;
            occupancy.push(tile, plane, flags, seen);
            let Some(z) = plane.checked_sub(plan.footprint.size[0] - 1) else { continue };
            for (y, at) in rows() {
                let row = occupancy.row(tile, z, y);
                counts[at.clone()].copy_from_slice(row.counts);
                match row.nans {
                    Some(own) => nans[at].copy_from_slice(own),
                    None => nans[at].fill(0),
                }
            }
            measure.measure(&keys, z, counts, results)?;
            for ((&output, results), (y, at)) in
                outputs.iter().zip(&*results).flat_map(|own| rows().map(move |row| (own, row)))
            {
                let (first, results) =
                    ([tile.start[0] + z, tile.start[1] + y, tile.start[2]], results[at.clone()].iter());
                let nans = plan.propagate.then(|| &nans[at.clone()]);
                let row = Row { first, counts: &counts[at], has_holes: true, nans };
                match plan.outputs[output].stat {
                    Stat::Mode => writer.bits(output, tile, &row, results.map(|&key| coding.bits(K::truncate(key)))),
                    _ => writer.reals(output, tile, &row, results.map(|&bits| f64::from_bits(bits))),
                }
            }
        }
        Ok(())
    })
}
