//! A map between two grids.

use std::sync::Arc;

use super::cells::{Cells, DROPPED};
use super::interpolate::{Coordinates, Interpolation, Map, nearest};
use super::job::{Remapping, Way};
use super::matrix::Matrix;
use crate::array::shape_text;
use crate::cpu::stop::PIECE;
use crate::cpu::{Memo, floats};
use crate::run::Batch;
use crate::{Array, DType, Error, Layout, Result, Stat, View, check_stop};

/// Where each sample of a source grid lands in a target grid, and where each cell of the target reads the source.
///
/// It is built once and applied to any number of frames. A clone shares the tables.
///
/// ```
/// use voxlane::{Remap, Stat, View};
///
/// let forward = [0.2, 0.5, 1.4, 7.0];
/// let plan = Remap::new(&[4], &[2], Some(&View::from_slice(&forward, &[1, 4])?), None, &[])?;
/// let results = plan.scatter(&[Stat::Max]).run(&View::from_slice(&[5u8, 9, 6, 1], &[4])?)?;
/// assert_eq!(results[0].as_slice::<u8>().unwrap(), [5, 9]);
/// assert_eq!(plan.dropped(), Some(1));
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Remap {
    source: Vec<usize>,
    target: Vec<usize>,
    pub(super) forward: Option<Arc<Forward>>,
    pub(super) inverse: Option<Arc<Coordinates>>,
}

/// The forward map of a plan.
pub(super) enum Forward {
    Table(Cells),
    /// With its table, once that is needed.
    Affine(Matrix, Memo<Cells>),
}

impl Remap {
    /// A line for each of its maps.
    pub(super) fn fingerprint(&self) -> String {
        let forward = self.forward.as_deref().map(|forward| match forward {
            Forward::Table(cells) => cells.array.digest(),
            Forward::Affine(matrix, _) => format!("{matrix:?}"),
        });
        let inverse = self.inverse.as_deref().map(|Coordinates { map, wraps, .. }| match map {
            Map::Table(table) => format!("{}, periodic {wraps:?}", table.digest()),
            Map::Matrix(matrix) => format!("{matrix:?}"),
        });
        format!("\nforward: {}\ninverse: {}", forward.unwrap_or_default(), inverse.unwrap_or_default())
    }

    /// A plan from coordinates, of which one array may be absent.
    ///
    /// `forward` is `(target axes, *source)`: a sample lands in the nearest cell, halves upward. `inverse` is
    /// `(source axes, *target)`. Reading wraps around along the source's `periodic` axes.
    pub fn new(
        source: &[usize],
        target: &[usize],
        forward: Option<&View<'_>>,
        inverse: Option<&View<'_>>,
        periodic: &[usize],
    ) -> Result<Self> {
        let cells = forward.map(|_| source);
        Self::checked(source, target, cells, inverse.map(View::shape), periodic)?;
        let cells = forward.map(|forward| land_at(forward, source, target)).transpose()?;
        Self::from_tables(source, target, cells, inverse.map(as_reals).transpose()?, periodic)
    }

    /// As [`Self::new`], with the [`Self::cells`] of a plan in place of forward coordinates.
    pub fn from_cells(
        source: &[usize],
        target: &[usize],
        cells: Option<&View<'_>>,
        inverse: Option<&View<'_>>,
        periodic: &[usize],
    ) -> Result<Self> {
        Self::checked(source, target, cells.map(View::shape), inverse.map(View::shape), periodic)?;
        let (cells, inverse) = (cells.map(View::to_array).transpose()?, inverse.map(as_reals).transpose()?);
        Self::from_tables(source, target, cells, inverse, periodic)
    }

    /// As [`Self::from_cells`], without a copy.
    #[doc(hidden)]
    pub fn from_tables(
        source: &[usize],
        target: &[usize],
        cells: Option<Array>,
        inverse: Option<Array>,
        periodic: &[usize],
    ) -> Result<Self> {
        let [cell_shape, inverse_shape] = [&cells, &inverse].map(|array| array.as_ref().map(Array::shape));
        let mut plan = Self::checked(source, target, cell_shape, inverse_shape, periodic)?;
        if let Some(cells) = cells {
            let size = target.iter().product();
            check_cells(&cells, size)?;
            plan.forward = Some(Arc::new(Forward::Table(Cells::new(cells, size))));
        }
        if let Some(inverse) = inverse {
            let reals = if is_real(inverse.dtype()) { inverse } else { as_reals(&inverse.view())? };
            plan.inverse = Some(Arc::new(Coordinates::new(Map::Table(reals), source, periodic)));
        }
        Ok(plan)
    }

    /// A plan that finds its coordinates on the way.
    pub(crate) fn of_matrices(
        source: &[usize],
        target: &[usize],
        forward: Option<Matrix>,
        inverse: Option<Matrix>,
    ) -> Result<Self> {
        let forward = forward.map(|matrix| Arc::new(Forward::Affine(matrix, Memo::new())));
        let inverse = inverse.map(|matrix| Arc::new(Coordinates::new(Map::Matrix(matrix), source, &[])));
        Ok(Self { forward, inverse, ..Self::empty(source, target)? })
    }

    /// Checks the grids, and the shapes of the tables for them.
    fn checked(
        source: &[usize],
        target: &[usize],
        cells: Option<&[usize]>,
        inverse: Option<&[usize]>,
        periodic: &[usize],
    ) -> Result<Self> {
        let plan = Self::empty(source, target)?;
        plan.check_counts()?;
        if cells.is_none() && inverse.is_none() {
            return Err(Error::argument("forward", "neither it nor inverse was given; give one or both"));
        }
        if let Some(axis) = periodic.iter().find(|&&axis| axis >= source.len()) {
            let problem = format!("the source {} has no axis {axis}; count from 0", shape_text(source));
            return Err(Error::argument("periodic", problem));
        }
        if let Some(cells) = cells {
            check_shape("cells", cells, source, "the source's")?;
        }
        if let Some(inverse) = inverse {
            check_shape("inverse", inverse, &[&[source.len()], target].concat(), "the source's axes, then the target")?;
        }
        Ok(plan)
    }

    /// Checks the grids.
    pub(super) fn empty(source: &[usize], target: &[usize]) -> Result<Self> {
        for (name, shape) in [("source", source), ("target", target)] {
            if !(1..=3).contains(&shape.len()) || shape.contains(&0) {
                let problem = format!("{} will not do; give 1 to 3 lengths, each 1 or more", shape_text(shape));
                return Err(Error::argument(name, problem));
            }
            if Layout::c_order(DType::F64, shape).is_err() {
                super::count(name, shape)?;
            }
        }
        Ok(Self { source: source.to_vec(), target: target.to_vec(), forward: None, inverse: None })
    }

    /// Checks that tables can number the elements of both grids.
    pub(super) fn check_counts(&self) -> Result<()> {
        super::count("source", &self.source).and(super::count("target", &self.target)).map(drop)
    }

    /// The forward map as a table.
    pub(super) fn landing(&self) -> Result<Option<&Cells>> {
        let (matrix, table) = match self.forward.as_deref() {
            None => return Ok(None),
            Some(Forward::Table(cells)) => return Ok(Some(cells)),
            Some(Forward::Affine(matrix, table)) => (matrix, table),
        };
        self.check_counts()?;
        let cells = || land(&self.source, &self.target, false, |sample, place| matrix.locate(sample, place));
        table.get_or_try_init(|| Ok(Cells::new(cells()?, self.target.iter().product()))).map(Some)
    }

    /// The inverse map as a table.
    fn reading(&self) -> Result<Option<&Array>> {
        let Some(inverse) = &self.inverse else { return Ok(None) };
        let matrix = match &inverse.map {
            Map::Table(table) => return Ok(Some(table)),
            Map::Matrix(matrix) => matrix,
        };
        self.check_counts()?;
        let table = || tabulate(&self.source, &self.target, |cell, place| matrix.locate(cell, place));
        inverse.tabulated.get_or_try_init(table).map(Some)
    }

    /// Makes the tables of [`Self::cells`] and [`Self::dropped`] and, if asked, of [`Self::inverse`]. An affine plan
    /// has none until they are needed, and those three give `None` wherever this fails.
    pub fn tabulate(&self, inverse: bool) -> Result<()> {
        if inverse { self.landing().and_then(|_| self.reading()).map(drop) } else { self.landing().map(drop) }
    }

    /// Statistics of the samples that land in each cell. The arg statistics count through the source in C order.
    pub fn scatter(&self, stats: &[Stat]) -> Remapping<'static> {
        Remapping::new(Way::Planned(self.clone()), Some(stats), None)
    }

    /// The source, interpolated where each cell reads it.
    pub fn gather(&self, interpolation: Interpolation) -> Remapping<'static> {
        Remapping::new(Way::Planned(self.clone()), None, Some(interpolation))
    }

    /// The statistics where a cell has samples that take part, and interpolation where it has none. Results are real.
    pub fn resample(&self, stats: &[Stat], interpolation: Interpolation) -> Remapping<'static> {
        Remapping::new(Way::Planned(self.clone()), Some(stats), Some(interpolation))
    }

    /// The shape of a frame that it takes.
    pub fn source(&self) -> &[usize] {
        &self.source
    }

    /// The shape of a frame that it gives.
    pub fn target(&self) -> &[usize] {
        &self.target
    }

    /// For each sample, the flat index of its cell as an `i32`, or -1; if there is a forward map.
    pub fn cells(&self) -> Option<View<'_>> {
        self.landing().ok()?.map(|cells| cells.array.view())
    }

    /// How many samples land outside the target or have no finite position, if there is a forward map.
    pub fn dropped(&self) -> Option<usize> {
        self.landing().ok()?.map(|cells| cells.of_samples().iter().filter(|&&cell| cell == DROPPED).count())
    }

    /// Where each cell reads, as `f32` or `f64`, if there is an inverse map.
    pub fn inverse(&self) -> Option<View<'_>> {
        self.reading().ok()?.map(Array::view)
    }

    /// The source's axes along which reading wraps around.
    pub fn periodic(&self) -> Vec<usize> {
        (0..self.source.len()).filter(|&axis| self.inverse.as_ref().is_some_and(|own| own.wraps[axis])).collect()
    }

    /// The bytes of host memory that it holds now. Tables for a way of applying it are added at their first use.
    pub fn bytes(&self) -> usize {
        let cells = self.forward.as_deref().and_then(|forward| match forward {
            Forward::Table(cells) => Some(cells),
            Forward::Affine(_, cells) => cells.get(),
        });
        cells.map_or(0, Cells::bytes) + self.inverse.as_ref().map_or(0, |own| own.bytes())
    }
}

impl std::fmt::Debug for Remap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Remap({} to {})", shape_text(&self.source), shape_text(&self.target))
    }
}

fn check_shape(name: &'static str, shape: &[usize], wanted: &[usize], meaning: &str) -> Result<()> {
    // In one dimension, the axis that counts the coordinates may be left out.
    if shape == wanted || (name != "cells" && wanted[0] == 1 && shape == &wanted[1..]) {
        return Ok(());
    }
    let (own, wanted) = (shape_text(shape), shape_text(wanted));
    Err(Error::argument(name, format!("its shape is {own}; give {wanted}, which is {meaning}")))
}

fn check_cells(cells: &Array, size: usize) -> Result<()> {
    let refusal = || Error::argument("cells", format!("they must be i32 from -1 to {}", size - 1));
    for piece in cells.as_slice::<i32>().ok_or_else(refusal)?.chunks(PIECE) {
        check_stop()?;
        if !piece.iter().fold(true, |all, cell| all & (-1..size as i32).contains(cell)) {
            return Err(refusal());
        }
    }
    Ok(())
}

fn is_real(dtype: DType) -> bool {
    [DType::F32, DType::F64].contains(&dtype)
}

/// A dense copy in a floating-point type that holds the values.
fn as_reals(array: &View<'_>) -> Result<Array> {
    if is_real(array.dtype()) {
        return array.to_array();
    }
    let mut reals = Array::zeros(DType::F64, array.shape())?;
    for piece in Batch::all(array.shape(), PIECE) {
        check_stop()?;
        let dense = array.slice(&piece.start, &piece.shape).to_array()?;
        let (first, step) = (dense.as_bytes().as_ptr(), dense.dtype().size() as isize);
        let into = &mut bytemuck::cast_slice_mut(reals.as_bytes_mut())[piece.first..][..piece.frames()];
        // SAFETY: the copy is dense, and has as many elements.
        unsafe { floats::read::<f64>(dense.dtype(), first, step, into) };
    }
    Ok(reals)
}

/// An element of an array of `f32` or `f64`.
#[inline]
pub(super) fn real_at(array: &Array, at: usize) -> f64 {
    match array.dtype() {
        DType::F32 => bytemuck::cast_slice::<u8, f32>(array.as_bytes())[at].into(),
        _ => bytemuck::cast_slice::<u8, f64>(array.as_bytes())[at],
    }
}

/// The cells of the samples, whose coordinates `locate` gives. With `wraps`, the target's first axis is periodic.
pub(super) fn land(
    source: &[usize],
    target: &[usize],
    wraps: bool,
    locate: impl Fn(usize, &mut [f64]),
) -> Result<Array> {
    let mut cells = Array::zeros(DType::I32, source)?;
    for (piece, cells) in bytemuck::cast_slice_mut(cells.as_bytes_mut()).chunks_mut(PIECE).enumerate() {
        check_stop()?;
        land_piece(cells, target, wraps, |sample, place| locate(piece * PIECE + sample, place));
    }
    Ok(cells)
}

/// As [`land`], for the coordinates in an array.
fn land_at(forward: &View<'_>, source: &[usize], target: &[usize]) -> Result<Array> {
    check_shape("forward", forward.shape(), &[&[target.len()], source].concat(), "the target's axes, then the source")?;
    let (mut cells, counting) =
        (Array::zeros(DType::I32, source)?, &forward.shape()[..forward.shape().len() - source.len()]);
    for piece in Batch::all(source, PIECE) {
        check_stop()?;
        let start = [&vec![0; counting.len()], &piece.start[..]].concat();
        let (reals, len) = (as_reals(&forward.slice(&start, &[counting, &piece.shape].concat()))?, piece.frames());
        let cells = &mut bytemuck::cast_slice_mut(cells.as_bytes_mut())[piece.first..][..len];
        land_piece(cells, target, false, |sample, place| {
            for (axis, coordinate) in place.iter_mut().enumerate() {
                *coordinate = real_at(&reals, axis * len + sample);
            }
        });
    }
    Ok(cells)
}

fn land_piece(cells: &mut [u32], target: &[usize], wraps: bool, locate: impl Fn(usize, &mut [f64])) {
    let mut place = vec![0.0; target.len()];
    for (sample, cell) in cells.iter_mut().enumerate() {
        locate(sample, &mut place);
        let flat = (0..target.len()).try_fold(0, |flat, axis| {
            Some(flat * target[axis] + nearest(place[axis], target[axis], wraps && axis == 0)?)
        });
        *cell = flat.map_or(DROPPED, |flat| flat as u32);
    }
}

/// The inverse coordinates that `locate` gives for each cell.
pub(super) fn tabulate(source: &[usize], target: &[usize], locate: impl Fn(usize, &mut [f64])) -> Result<Array> {
    let (mut array, mut place) =
        (Array::zeros(DType::F64, &[&[source.len()], target].concat())?, vec![0.0; source.len()]);
    let (all, cells) = (bytemuck::cast_slice_mut::<u8, f64>(array.as_bytes_mut()), target.iter().product::<usize>());
    for cell in 0..cells {
        if cell.is_multiple_of(PIECE) {
            check_stop()?;
        }
        locate(cell, &mut place);
        place.iter().enumerate().for_each(|(axis, &coordinate)| all[axis * cells + cell] = coordinate);
    }
    Ok(array)
}
