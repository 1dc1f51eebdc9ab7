//! The central slices of one image, gathered from its blocks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use voxlane::{Array, DType, Result, Source, View, ViewMut, check_stop};
use voxlane_io::Meta;

use super::plane::{self, Plane, Side};
use super::{Drawing, Palette, Zoom};

/// The most voxels of a row that are read at a time.
const LONGEST_READ: usize = 1 << 20;

/// One column of the preview.
pub(crate) struct Panel {
    pub(super) title: String,
    pub(super) palette: Palette,
    pub(super) planes: Vec<Plane>,
    pub(super) centre: Vec<usize>,
    /// The pixels of each plane, row by row.
    values: Mutex<Vec<Vec<f64>>>,
    /// Those that are drawn in grey where these are NaN, if there are any.
    pub(super) backdrop: Vec<Vec<f64>>,
}

impl Panel {
    pub fn new(title: &str, palette: Palette, shape: &[usize], meta: &Meta) -> Self {
        Self::named(title, palette, shape, meta, &Self::letters(meta))
    }

    /// The usual names of the axes.
    pub fn letters(meta: &Meta) -> Vec<String> {
        meta.axes.chars().map(String::from).collect()
    }

    /// One that is laid out by `meta`, and calls the axes by other `names`.
    pub fn named(title: &str, palette: Palette, shape: &[usize], meta: &Meta, names: &[String]) -> Self {
        Self::through(&[], title, palette, shape, meta, names)
    }

    /// As [`Self::named`], with slices that meet at `voxel` of the last axes, and in the middle of the others.
    pub fn through(
        voxel: &[usize],
        title: &str,
        palette: Palette,
        shape: &[usize],
        meta: &Meta,
        names: &[String],
    ) -> Self {
        let middles = shape[..shape.len() - voxel.len()].iter().map(|len| len / 2);
        let centre = Vec::from_iter(middles.chain(voxel.iter().copied()));
        Self::showing(&Zoom { ranges: shape.iter().map(|&len| 0..len).collect(), centre }, title, palette, meta, names)
    }

    /// One that shows only a part of the image.
    pub fn zoomed(zoom: &Zoom, title: &str, palette: Palette, meta: &Meta) -> Self {
        Self::showing(zoom, title, palette, meta, &Self::letters(meta))
    }

    fn showing(Zoom { ranges, centre }: &Zoom, title: &str, palette: Palette, meta: &Meta, names: &[String]) -> Self {
        let planes = plane::through(centre, ranges, meta, names);
        let blank = |plane: &Plane| vec![f64::NAN; plane.rows.indices.len() * plane.columns.indices.len()];
        let values = Mutex::new(planes.iter().map(blank).collect());
        Self { title: title.into(), palette, planes, centre: centre.clone(), values, backdrop: Vec::new() }
    }

    /// Shows the `anatomy` wherever the `mask` is not set. Both have the same slices, and are complete.
    pub fn lay_over(&mut self, anatomy: &Self, mask: &Self) {
        self.backdrop = anatomy.values().clone();
        for (value, mark) in self.values().iter_mut().flatten().zip(mask.values().iter().flatten()) {
            *value = if mark.abs() > 0.0 { *value } else { f64::NAN };
        }
    }

    pub(super) fn values(&self) -> MutexGuard<'_, Vec<Vec<f64>>> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a slice passes through the box at `start`.
    pub fn shows(&self, start: &[usize], shape: &[usize]) -> bool {
        self.planes.iter().any(|Plane { rows, columns, .. }| {
            let is_cut = |axis: usize| (start[axis]..start[axis] + shape[axis]).contains(&self.centre[axis]);
            (0..start.len()).all(|axis| [rows.axis, columns.axis].contains(&Some(axis)) || is_cut(axis))
        })
    }

    /// Keeps the voxels that the slices show of `block`, which lies at `start`. A block that has only the last axes
    /// repeats along the others.
    pub fn record(&self, start: &[usize], block: &View<'_>) {
        let lacking = self.centre.len() - start.len();
        let within = |axis: usize, index: usize| match axis.checked_sub(lacking) {
            Some(own) => index.checked_sub(start[own]).filter(|&i| i < block.shape()[own]),
            None => Some(0),
        };
        // The pixels of a side that fall in the block, each with its index there.
        let covered = |side: &Side| -> Vec<(usize, usize)> {
            let place = |(pixel, &index)| Some((pixel, side.axis.map_or(Some(0), |axis| within(axis, index))?));
            side.indices.iter().enumerate().filter_map(place).collect()
        };
        for (Plane { rows, columns, .. }, values) in self.planes.iter().zip(self.values().iter_mut()) {
            let is_shown = |axis| [rows.axis, columns.axis].contains(&Some(axis));
            let fixed = (0..self.centre.len())
                .map(|axis| if is_shown(axis) { Some(0) } else { within(axis, self.centre[axis]) });
            let Some(mut index) = fixed.collect::<Option<Vec<usize>>>() else { continue };
            let across = covered(columns);
            for (row, down) in covered(rows) {
                rows.axis.inspect(|&axis| index[axis] = down);
                for &(column, along) in &across {
                    columns.axis.inspect(|&axis| index[axis] = along);
                    values[row * columns.indices.len() + column] = block.get(&index[lacking..]).to_f64();
                }
            }
        }
    }

    /// Reads the rows of the slices that a job has left out of `source`, or that hold a NaN. It may have only the last
    /// axes, and repeats along those of length 1.
    pub fn complete(&self, source: &dyn Source) -> Result<()> {
        let lacking = self.centre.len() - source.shape().len();
        let own = |side: &Side| side.axis?.checked_sub(lacking);
        let repeated =
            |start: &[usize]| Vec::from_iter(start.iter().zip(source.shape()).map(|(&at, len)| at.min(len - 1)));
        for (number, Plane { rows, columns, .. }) in self.planes.iter().enumerate() {
            let (mut start, mut shape) = (self.centre[lacking..].to_vec(), vec![1; source.shape().len()]);
            let (width, len) = (columns.indices.len(), own(columns).map_or(1, |axis| source.shape()[axis]));
            for (row, &index) in rows.indices.iter().enumerate() {
                if !self.values()[number][row * width..][..width].iter().any(|value| value.is_nan()) {
                    continue;
                }
                own(rows).inspect(|&axis| start[axis] = index);
                for first in (0..len).step_by(LONGEST_READ) {
                    own(columns).inspect(|&axis| (start[axis], shape[axis]) = (first, LONGEST_READ.min(len - first)));
                    let mut piece = Array::zeros(source.dtype(), &shape)?;
                    check_stop().and_then(|()| source.read(&repeated(&start), &mut piece.view_mut()))?;
                    self.record(&start, &piece.view());
                }
            }
        }
        Ok(())
    }
}

/// A source whose central slices are kept as a job reads it.
pub(crate) struct Watched<'a> {
    pub source: &'a dyn Source,
    pub panel: Option<Panel>,
}

impl Watched<'_> {
    /// Its column in the preview, if there is one.
    pub fn drawings(&self) -> Vec<&dyn Drawing> {
        self.panel.iter().map(|panel| panel as &dyn Drawing).collect()
    }
}

impl Source for Watched<'_> {
    fn shape(&self) -> &[usize] {
        self.source.shape()
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.source.read(start, into)?;
        self.panel.iter().for_each(|panel| panel.record(start, &into.view()));
        Ok(())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.source.chunk_shape()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_blocks_give_the_central_slices() {
        let (shape, numbers) = ([4, 5, 8], Vec::from_iter(0..160u8));
        let whole = View::from_slice(&numbers, &shape).unwrap();
        let panel = Panel::new("", Palette::Grey, &shape, &Meta::plain(3));
        for start in (0..80).map(|number| [number / 20, number / 4 % 5, number % 4 * 2]) {
            panel.record(&start, &whole.slice(&start, &[1, 1, 2]));
        }
        let values = panel.values();
        let corners = Vec::from_iter(values.iter().map(|plane| (plane[0], plane[plane.len() - 1])));
        assert_eq!(corners, [(80.0, 119.0), (16.0, 143.0), (4.0, 156.0)]);
        assert!(values.iter().flatten().all(|value| value.is_finite()));
    }
}
