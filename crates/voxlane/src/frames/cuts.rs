//! The parts of the frames that are read.

use super::plan::Plan;
use crate::run::Input;
use crate::{DType, Result, Source, ViewMut};

/// Equal boxes of a frame that hold the windows.
pub(crate) struct Cuts {
    pub corners: Vec<[usize; 2]>,
    pub size: [usize; 2],
    /// For each window, its box and its corner in that.
    pub windows: Vec<(usize, [usize; 2])>,
}

impl Cuts {
    /// Those of a plan's windows.
    pub(super) fn new(plan: &Plan<'_>, input: Input<'_>, is_in_place: bool) -> Self {
        Self::around(&plan.corners, plan.size, input, is_in_place)
    }

    /// The windows themselves; or one box around all, if they fill much of it, share chunks that must be decoded, or are
    /// read in place.
    pub fn around(corners: &[[usize; 2]], window: [usize; 2], input: Input<'_>, is_in_place: bool) -> Self {
        let along = |axis: usize| corners.iter().map(move |corner| corner[axis]);
        let start = [0, 1].map(|axis| along(axis).min().unwrap_or(0));
        let size = [0, 1].map(|axis| along(axis).max().unwrap_or(0) - start[axis] + window[axis]);
        let has_chunks = matches!(input, Input::Host(source) if source.chunk_shape().is_some());
        if is_in_place || has_chunks || size[0] * size[1] <= 2 * corners.len() * window[0] * window[1] {
            let windows = corners.iter().map(|[y, x]| (0, [y - start[0], x - start[1]])).collect();
            return Self { corners: vec![start], size, windows };
        }
        let windows = (0..corners.len()).map(|window| (window, [0, 0])).collect();
        Self { corners: corners.to_vec(), size: window, windows }
    }
}

/// One box of every frame.
pub(super) struct Cut<'a> {
    pub source: &'a dyn Source,
    pub start: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Source for Cut<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.source.read(&Vec::from_iter(start.iter().zip(&self.start).map(|(own, origin)| own + origin)), into)
    }

    fn as_view(&self) -> Option<crate::View<'_>> {
        Some(self.source.as_view()?.slice(&self.start, &self.shape))
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.source.chunk_shape()
    }
}
