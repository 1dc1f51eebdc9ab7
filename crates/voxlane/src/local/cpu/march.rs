//! The pass that moments and extrema share: read a plane, fold it, and store the plane of results that it completes.

use super::occupancy::{Occupancy, Row};
use super::reader;
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::Result;
use crate::array::key::Key;
use crate::cpu::{Aligned, vectorized};
use crate::stat::Family;

/// The keys and flags of a plane, or `None` for one that is outside the array.
pub(super) type Content<'a, K> = Option<(&'a [K], &'a [u8])>;

/// One thread's folds for a family of statistics.
pub(super) trait Folds<'a, K> {
    const FAMILY: Family;

    fn bytes(scene: &Scene<'_>, schedule: &Schedule, geometry: &Geometry) -> usize;

    fn new(scene: &'a Scene<'a>, schedule: &'a Schedule, geometry: &Geometry) -> Self;

    /// Takes a plane of the padded tile.
    fn push(&mut self, tile: &Tile, plane: usize, content: Content<'_, K>);

    /// Stores row `y` of plane `z` of one output. It must be inlined, to get the instructions of the vector level.
    fn store(&self, output: usize, tile: &Tile, at: [usize; 2], row: &Row<'_>, writer: &mut Writer<'_>) -> Result<()>;
}

/// Runs the pass with tiles of about `plane` voxels in a plane.
pub(super) fn run<'a, K: Key, F: Folds<'a, K>>(
    scene: &'a Scene<'a>,
    schedule: &'a Schedule,
    plane: usize,
    reports: bool,
) -> Result<()> {
    let bytes = |geometry: &Geometry| {
        let read = geometry.plane() * (K::BYTES + 1) + 8 * geometry.tile[2];
        read + Occupancy::bytes(scene, schedule, geometry) + F::bytes(scene, schedule, geometry)
    };
    let division = scene.divide(scene.preferred_tile(plane, 256), bytes)?;
    let (geometry, outputs) = (&division.geometry, scene.plan.members(F::FAMILY));
    let state = || {
        let read = (Aligned::<K>::zeros(geometry.plane()), Aligned::<u8>::zeros(geometry.plane()));
        let folds = F::new(scene, schedule, geometry);
        (read, Occupancy::new(scene, schedule, geometry), folds, Writer::new(scene, geometry.tile[2]))
    };
    let lag = scene.plan.footprint.size[0] - 1;
    scene.for_each_tile(&division, reports, state, |((keys, flags), occupancy, folds, writer), tile| {
        if !reader::is_wanted(scene, tile) {
            writer.fill(&outputs, tile);
            return Ok(());
        }
        for plane in 0..tile.shape[0] + lag {
            scene.cpu.monitor.check()?;
            let seen = reader::read_plane(scene, geometry, tile, plane, (keys, flags));
            occupancy.push(tile, plane, flags, seen.unwrap_or(0));
            folds.push(tile, plane, seen.map(|_| (&keys[..], &flags[..])));
            let Some(z) = plane.checked_sub(lag) else { continue };
            vectorized!(scene.cpu.level, {
                for y in 0..tile.shape[1] {
                    let row = occupancy.row(tile, z, y);
                    for &output in &outputs {
                        folds.store(output, tile, [z, y], &row, writer)?;
                    }
                }
                Ok::<(), crate::Error>(())
            })?;
        }
        Ok(())
    })
}
