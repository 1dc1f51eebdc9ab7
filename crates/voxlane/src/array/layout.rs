//! Where an array's elements lie in memory.

use super::DType;
use crate::{Error, Result};

/// The most axes an array may have.
pub const MAX_AXES: usize = 8;

/// An element type, a shape, and the distance in bytes between neighbours along each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<isize>,
    /// Whether the bytes of each element are in the opposite of this machine's order.
    pub(crate) swapped: bool,
}

impl Layout {
    /// A dense layout whose last axis runs fastest. Fails beyond [`MAX_AXES`] axes or the address space.
    pub fn c_order(dtype: DType, shape: &[usize]) -> Result<Self> {
        let mut strides = vec![0; shape.len()];
        let mut step = dtype.size() as isize;
        for (stride, &len) in strides.iter_mut().zip(shape).rev() {
            *stride = step;
            step = isize::try_from(len.max(1)).ok().and_then(|len| step.checked_mul(len)).ok_or_else(|| {
                Error::argument("shape", format!("{} of {dtype} is more than 2^63 bytes", shape_text(shape)))
            })?;
        }
        Self::strided(dtype, shape, &strides)
    }

    /// A dense layout whose first axis runs fastest.
    pub fn fortran_order(dtype: DType, shape: &[usize]) -> Result<Self> {
        let reversed: Vec<usize> = shape.iter().rev().copied().collect();
        let axes: Vec<usize> = (0..shape.len()).rev().collect();
        Ok(Self::c_order(dtype, &reversed)?.permuted(&axes))
    }

    /// Any layout. Strides count bytes, and may be negative or zero.
    pub fn strided(dtype: DType, shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() > MAX_AXES {
            let problem = format!("{} has more than {MAX_AXES} axes; merge some of them", shape_text(shape));
            return Err(Error::argument("shape", problem));
        }
        if shape.len() != strides.len() {
            let problem = format!("{strides:?} do not fit the shape {}; give one per axis", shape_text(shape));
            return Err(Error::argument("strides", problem));
        }
        Ok(Self { dtype, shape: shape.to_vec(), strides: strides.to_vec(), swapped: false })
    }

    /// Says whether elements are stored in the opposite of this machine's byte order.
    pub fn byte_swapped(mut self, swapped: bool) -> Self {
        self.swapped = swapped && self.dtype.size() > 1;
        self
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis, slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Whether the elements are dense, in C order and in this machine's byte order.
    pub fn is_standard(&self) -> bool {
        let mut step = self.dtype.size() as isize;
        let dense = self.shape.iter().zip(&self.strides).rev().all(|(&len, &stride)| {
            let fits = len == 1 || stride == step;
            step = step.saturating_mul(len as isize);
            fits
        });
        !self.swapped && (dense || self.is_empty())
    }

    /// The bytes that the elements touch, relative to the first element.
    pub(crate) fn extent(&self) -> std::ops::Range<i128> {
        if self.is_empty() {
            return 0..0;
        }
        let reaches = self.shape.iter().zip(&self.strides).map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
        reaches.fold(0..self.dtype.size() as i128, |bytes, reach| {
            bytes.start.saturating_add(reach.min(0))..bytes.end.saturating_add(reach.max(0))
        })
    }

    /// Whether the strides prove that no two elements share a byte.
    pub(crate) fn has_distinct_elements(&self) -> bool {
        let mut axes: Vec<_> = self.strides.iter().map(|s| s.unsigned_abs()).zip(&self.shape).collect();
        axes.sort_unstable();
        let mut covered = self.dtype.size();
        self.is_empty()
            || axes.into_iter().filter(|(_, len)| **len > 1).all(|(stride, len)| {
                let clear = stride >= covered;
                covered = covered.saturating_add(stride.saturating_mul(len - 1));
                clear
            })
    }

    pub(crate) fn offset(&self, index: &[usize]) -> isize {
        index.iter().zip(&self.strides).map(|(&i, &stride)| i as isize * stride).sum()
    }

    /// The byte offset and layout of a box. Panics if the box leaves the array.
    pub(crate) fn sliced(&self, start: &[usize], shape: &[usize]) -> (isize, Self) {
        let ndim = self.shape.len();
        let inside = |axis: usize| start[axis].checked_add(shape[axis]).is_some_and(|stop| stop <= self.shape[axis]);
        assert!(
            start.len() == ndim && shape.len() == ndim && (0..ndim).all(inside),
            "the box {shape:?} at {start:?} leaves the array {:?}",
            self.shape
        );
        (self.offset(start), Self { shape: shape.to_vec(), ..self.clone() })
    }

    /// The same elements as an array of `shape`: axis `i` becomes `axes[i]`, and the other axes repeat it.
    pub(crate) fn repeated(&self, axes: &[usize], shape: &[usize]) -> Self {
        assert!(axes.iter().map(|&axis| shape[axis]).eq(self.shape.iter().copied()), "the axes keep their lengths");
        let stride = |axis| axes.iter().position(|&own| own == axis).map_or(0, |i| self.strides[i]);
        Self { shape: shape.to_vec(), strides: (0..shape.len()).map(stride).collect(), ..*self }
    }

    /// Axis `i` of the result is axis `axes[i]` of `self`. Panics unless `axes` is a permutation.
    pub(crate) fn permuted(&self, axes: &[usize]) -> Self {
        let ndim = self.shape.len();
        assert!(axes.len() == ndim && (0..ndim).all(|axis| axes.contains(&axis)), "{axes:?} is no permutation");
        let shape = axes.iter().map(|&axis| self.shape[axis]).collect();
        Self { shape, strides: axes.iter().map(|&axis| self.strides[axis]).collect(), ..*self }
    }
}

/// How far a flat index in C order moves with a step along each axis.
pub(crate) fn flat_steps(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// The entries of a list by axis that belong to `axes`.
pub(crate) fn pick<T: Copy>(all: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| all[axis]).collect()
}

/// A shape as Python prints it.
pub(crate) fn shape_text(shape: &[usize]) -> String {
    let lens: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lens.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// The indices of a grid, numbered in C order.
#[derive(Clone, Debug)]
pub(crate) struct Indices(pub Vec<usize>);

impl Indices {
    pub fn len(&self) -> usize {
        self.0.iter().product()
    }

    pub fn get(&self, mut number: usize) -> Vec<usize> {
        let mut index = vec![0; self.0.len()];
        for (i, &len) in index.iter_mut().zip(&self.0).rev() {
            (*i, number) = (number % len, number / len);
        }
        index
    }

    pub fn iter(&self) -> impl Iterator<Item = Vec<usize>> + '_ {
        (0..self.len()).map(|number| self.get(number))
    }
}
