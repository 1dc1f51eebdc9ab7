//! The pass that moments and extrema share: read a plane, fold it, and store the plane of results that it completes.

use super::occupancy::{Occupancy, Row};
use super::reader::{self, Reader, Source};
use super::schedule::Schedule;
use super::squares::Squares;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::Result;
use crate::array::key::Key;
use crate::cpu::vectorized;
use crate::stat::Family;

/// One thread's folds for a family of statistics.
pub(super) trait Folds<'a, K> {
    const FAMILY: Family;

    fn bytes(scene: &Scene<'_>, schedule: &Schedule, geometry: &Geometry) -> usize;

    fn new(scene: &'a Scene<'a>, schedule: &'a Schedule, geometry: &Geometry) -> Self;

    /// Loads the next plane of the padded tile.
    fn load(&mut self, source: &Source<'_, K>);

    /// Folds that plane, or the identity if none was `loaded`.
    fn push(&mut self, tile: &Tile, plane: usize, loaded: bool);

    /// Stores row `y` of one output. It must be inlined, to get the instructions of the vector level.
    fn store(&self, output: usize, tile: &Tile, y: usize, row: &Row<'_>, writer: &mut Writer<'_>) -> Result<()>;
}

/// Runs the pass with tiles of about `plane` voxels in a plane.
pub(super) fn run<'a, K: Key, F: Folds<'a, K>>(
    scene: &'a Scene<'a>,
    schedule: &'a Schedule,
    plane: usize,
    reports: bool,
) -> Result<()> {
    let bytes = |geometry: &Geometry| {
        let read = Reader::<K>::bytes(geometry) + 16 * geometry.pitch + 8 * Squares::<K>::words(scene, geometry);
        read + Occupancy::bytes(scene, schedule, geometry) + F::bytes(scene, schedule, geometry)
    };
    let tile = if schedule.is_long[0] {
        scene.deep_tile((32768 / plane).max(K::BYTES))
    } else {
        scene.preferred_tile(plane, 256)
    };
    let division = scene.divide(tile, bytes)?;
    let (geometry, outputs) = (&division.geometry, scene.plan.members(F::FAMILY));
    let state = || {
        let (occupancy, squares) =
            (Occupancy::new(scene, schedule, geometry), Squares::<K>::new(scene, F::FAMILY, geometry));
        (occupancy, squares, None, Writer::new(scene, geometry.tile[2]))
    };
    let lag = scene.plan.footprint.size[0] - 1;
    scene.for_each_tile(&division, reports, state, |(occupancy, squares, general, writer), tile| {
        if !reader::is_wanted(scene, tile) {
            writer.fill(&outputs, tile);
            return Ok(());
        }
        for plane in 0..tile.shape[0] + lag {
            scene.cpu.monitor.check()?;
            if squares.as_mut().is_some_and(|squares| squares.run(tile, plane, occupancy, writer)) {
                continue;
            }
            let (reader, folds) =
                general.get_or_insert_with(|| (Reader::<K>::new(scene, geometry), F::new(scene, schedule, geometry)));
            let seen = reader.read(tile, plane, |source| folds.load(source));
            occupancy.push(tile, plane, reader.flags(), seen.unwrap_or(0));
            folds.push(tile, plane, seen.is_some());
            let Some(z) = plane.checked_sub(lag) else { continue };
            vectorized!(scene.cpu.level, {
                for y in 0..tile.shape[1] {
                    let row = occupancy.row(tile, z, y);
                    for &output in &outputs {
                        folds.store(output, tile, y, &row, writer)?;
                    }
                }
                Ok::<(), crate::Error>(())
            })?;
        }
        Ok(())
    })
}
