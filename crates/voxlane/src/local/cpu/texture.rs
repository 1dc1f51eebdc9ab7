//! Texture: a tile becomes levels, and each window that is wanted a patch.

use super::order::Keys;
use super::padded::Measure;
use super::reader::VALID;
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::{Coding, Key};
use crate::cpu::{Grow, abandon, memory, vectorized};
use crate::texture::cpu::{Canvas, Worker};
use crate::texture::{PatchLayout, Spec};

pub(super) struct Windows<'a> {
    scene: &'a Scene<'a>,
    spec: &'a Spec,
    geometry: Geometry,
    /// The place of each voxel of a window in the padded tile, and in the patch.
    voxels: Vec<[u32; 2]>,
    levels: Vec<u32>,
    canvas: Canvas,
    worker: Worker<'a>,
}

impl<'a> Windows<'a> {
    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        let (footprint, spec) = (&scene.plan.footprint, scene.plan.texture.as_ref().expect("the plan has texture"));
        let layout = PatchLayout::new(footprint.size, spec.distance).expect("the plan has checked it");
        let places = super::padded::offsets(scene, geometry).into_iter().zip(footprint.voxels());
        let voxels = memory::collect(places.map(|(from, voxel)| [from as u32, layout.at(voxel) as u32]));
        let (mut canvas, worker) = (Canvas::default(), Worker::new(spec, scene.cpu.level));
        canvas.clear(spec, layout);
        Self { scene, spec, geometry: *geometry, voxels, levels: Vec::new(), canvas, worker }
    }
}

impl<K: Key> Measure<K> for Windows<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        let (coding, flags) = (Coding::<K>::new(self.scene.plan.dtype.widened()), &flags[..keys.len]);
        let range = <[K; 2]>::from(keys.range).map(|key| coding.value(key));
        let scale = self.scene.plan.scale(if flags.contains(&VALID) { range } else { [1.0, 0.0] });
        let scale = scale.unwrap_or_else(|error| abandon(error));
        self.levels.fit(keys.len, 0);
        vectorized!(self.scene.cpu.level, {
            for ((level, &key), &flag) in self.levels.iter_mut().zip(keys.keys).zip(flags) {
                *level = scale.level(coding.value(key)) * u32::from(flag == VALID);
            }
        });
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let ([_, height, width], pitch) = (keys.tile.shape, self.geometry.pitch);
        for at in (0..height).flat_map(|y| y * pitch..y * pitch + width).filter(|&at| counts[at] != 0) {
            self.scene.cpu.monitor.check()?;
            let (levels, patch) = (&self.levels[z * self.geometry.plane() + at..], self.canvas.levels());
            self.voxels.iter().for_each(|&[from, to]| patch[to as usize] = levels[from as usize]);
            let Some(patch) = self.canvas.finish(self.spec, self.scene.cpu.level) else { continue };
            self.worker.measure(patch, &self.spec.requests);
            for (&feature, results) in self.spec.features.iter().zip(&mut *results) {
                results[at] = self.worker.feature(feature).to_bits();
            }
        }
        Ok(())
    }
}
