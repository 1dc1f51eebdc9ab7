//! What a table learns from the axes of its input.

use std::sync::Arc;

use crate::array::pick;
use crate::regions::Lattice;
use crate::{Array, Element, Outline, Result, Table};

/// The columns that a region has for each of its axes.
const POSITIONS: [&str; 4] = ["centroid_", "weighted_centroid_", "start_", "stop_"];

/// The columns that are added to a job's table, and those that get other names.
pub(crate) struct Naming {
    /// The lengths of the axes that count frames.
    leading: Vec<usize>,
    /// Those of them that get a column, with its name.
    indices: Vec<(usize, String)>,
    /// Which of them is time, if the time of each frame is known.
    times: Option<(usize, Arc<[f64]>)>,
    /// What the regions' axes are called, if not `z`, `y` and `x`.
    positions: Vec<String>,
    /// What a voxel adds to the column `volume`.
    voxel: f64,
    pub lattice: Option<Lattice>,
}

impl Naming {
    /// For a table whose column `frame` counts through these axes of `image`.
    pub fn of_frames(image: &Outline, leading: &[usize]) -> Self {
        let (mut indices, mut times) = (Vec::new(), None);
        for (place, &axis) in leading.iter().enumerate() {
            let Some(meta) = &image.meta else { break };
            if leading.len() > 1 || "tc".contains(meta.letter(axis)) {
                indices.push((place, meta.name(axis)));
            }
            if meta.letter(axis) == 't' {
                times = meta.times.clone().filter(|all| all.len() == image.shape[axis]).map(|all| (place, all));
            }
        }
        Self { leading: pick(&image.shape, leading), indices, times, positions: Vec::new(), voxel: 1.0, lattice: None }
    }

    /// For a table of regions that span these axes, and whose volumes count voxels of this size.
    pub fn with_regions(self, image: &Outline, axes: &[usize], voxel: f64, lattice: Lattice) -> Self {
        let positions = image.meta.iter().flat_map(|meta| axes.iter().map(|&axis| meta.name(axis))).collect();
        Self { positions, voxel, lattice: Some(lattice), ..self }
    }

    /// The value that `of` gives for each row's index along one of the leading axes.
    fn along<T: Element>(&self, frames: &[i64], place: usize, of: impl Fn(usize) -> T) -> Result<Array> {
        let (stride, len) = (self.leading[place + 1..].iter().product::<usize>(), self.leading[place]);
        let mut column = Array::zeros(T::DTYPE, &[frames.len()])?;
        let mut rows = column.as_bytes_mut().chunks_exact_mut(size_of::<T>());
        for run in frames.chunk_by(|a, b| a == b) {
            let value = of(run[0] as usize / stride % len);
            rows.by_ref().take(run.len()).for_each(|row| row.copy_from_slice(bytemuck::bytes_of(&value)));
        }
        Ok(column)
    }

    pub fn apply(&self, mut rows: Table) -> Result<Table> {
        for prefix in POSITIONS {
            let columns = rows
                .columns
                .iter_mut()
                .filter(|(name, _)| name.starts_with(prefix) && !name.starts_with("centroid_world_"));
            columns.zip(&self.positions).for_each(|((name, _), axis)| *name = format!("{prefix}{axis}"));
        }
        if let Some((_, volume)) = rows.columns.iter_mut().find(|(name, _)| name == "volume" && self.voxel != 1.0) {
            let voxels: &mut [f64] = bytemuck::cast_slice_mut(volume.as_bytes_mut());
            voxels.iter_mut().for_each(|count| *count *= self.voxel);
        }
        let Some(frames) = rows.column("frame").and_then(Array::as_slice::<i64>) else { return Ok(rows) };
        let mut indices = Vec::new();
        for (place, name) in &self.indices {
            let name = if rows.column(name).is_some() { format!("{name}_index") } else { name.clone() };
            indices.push((name, self.along(frames, *place, |index| index as i64)?));
        }
        let times = self.times.as_ref().filter(|_| rows.column("time").is_none());
        let time = times.map(|(place, times)| self.along(frames, *place, |index| times[index])).transpose()?;
        rows.columns.splice(1..1, indices);
        rows.columns.extend(time.map(|time| ("time".into(), time)));
        Ok(rows)
    }
}
