//! Checks the arguments against an input, and settles all that both back ends share.

use super::geometry::{CELL, EDGE, Grey, MOVE, Tests};
use super::{Keypoint, Sift};
use crate::array::axes::axis_numbers;
use crate::array::{pick, shape_text};
use crate::gaussian::taps::{Filter, Taps};
use crate::run::Cost;
use crate::{Border, DType, Error, Layout, Result};

/// Beyond this side, an `f32` would hold a position to less than a hundredth of a pixel.
const MAX_SIDE: usize = 1 << 17;

pub(super) struct Plan<'a> {
    pub job: &'a Sift<'a>,
    /// The points to describe, if none are to be found.
    pub given: Option<&'a [Keypoint]>,
    pub batch_axes: Vec<usize>,
    pub batch: Vec<usize>,
    /// The axes y and x, and that of the channels.
    pub axes: ([usize; 2], Option<usize>),
    pub size: [usize; 2],
    pub grey: Grey,
    pub tests: Tests,
    /// The blur that makes each level from the one before, or the first from the doubled image.
    pub blurs: Vec<Filter>,
    /// The size of each octave that can hold a keypoint, and at least of the first.
    pub octaves: Vec<[usize; 2]>,
}

fn grey(job: &Sift<'_>, dtype: DType, is_colour: bool) -> Result<Grey> {
    let [black, white] = job.intensity_range.unwrap_or([0.0, if dtype == DType::U8 { 255.0 } else { 1.0 }]);
    let gain = 255.0 / (white - black);
    if !(gain.is_normal() && gain > 0.0) {
        let problem = format!("({black}, {white}) will not do; give two finite numbers, the lower first");
        return Err(Error::argument("intensity_range", problem));
    }
    let is_checked = job.intensity_range.is_none() && dtype.is_float();
    let needs_depth = job.intensity_range.is_none() && !dtype.is_float() && !matches!(dtype, DType::Bool | DType::U8);
    Ok(Grey { dtype, is_colour, black, gain, is_checked, needs_depth })
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Sift<'a>, shape: &[usize], dtype: DType, given: Option<&'a [Keypoint]>) -> Result<Self> {
        Layout::c_order(DType::F64, shape)?;
        let &Sift { levels, sigma, contrast_threshold: contrast, edge_threshold: edge, .. } = job;
        let limits = [
            ("levels", levels as f64, 1.0..=8.0),
            ("sigma", sigma, 0.5..=8.0),
            ("contrast_threshold", contrast, 0.0..=10.0),
            ("edge_threshold", edge, 1.0..=1e9),
        ];
        if let Some((name, value, range)) = limits.into_iter().find(|(_, value, range)| !range.contains(value)) {
            return Err(Error::argument(
                name,
                format!("{value} will not do; use {} to {}", range.start(), range.end()),
            ));
        }
        let channels = match job.channel_axis {
            Some(axis) => axis_numbers("channel_axis", &[axis], shape)?.pop(),
            None => (shape.len() > 2 && (1..=4).contains(&shape[shape.len() - 1])).then(|| shape.len() - 1),
        };
        if let Some(count) = channels.map(|axis| shape[axis]).filter(|count| !(1..=4).contains(count)) {
            let problem = format!("it has {count} channels; pass grey or RGB, each with or without an alpha");
            return Err(Error::argument("channel_axis", problem));
        }
        let mut batch_axes = Vec::from_iter((0..shape.len()).filter(|&axis| Some(axis) != channels));
        let (Some(x), Some(y)) = (batch_axes.pop(), batch_axes.pop()) else {
            return Err(Error::argument("image", format!("its shape is {}; pass one with y and x", shape_text(shape))));
        };
        let size = [shape[y], shape[x]];
        if size[0].max(size[1]) > MAX_SIDE {
            let problem = format!("it is {}; cut it into parts with sides of at most {MAX_SIDE}", shape_text(&size));
            return Err(Error::argument("image", problem));
        }

        // The doubled image is taken to have a blur of 1. The kernels have OpenCV's lengths.
        let total = |level: usize| sigma * (level as f64 / levels as f64).exp2();
        let blur = |level: usize| {
            let own = if level == 0 {
                (sigma * sigma - 1.0).max(0.01)
            } else {
                total(level).powi(2) - total(level - 1).powi(2)
            }
            .sqrt();
            let taps = Taps::new(own, 0, (8.0 * own + 1.0).round() as usize / 2, (Border::Mirror, usize::MAX));
            [Taps::identity(), taps.clone(), taps]
        };
        let halve = |own: &[usize; 2]| Some(own.map(|len| len / 2)).filter(|next| next[0].min(next[1]) > 2 * EDGE);
        let least = 255.0 * contrast / levels as f64;
        let [candidate, contrast, edge, sigma] =
            [(least / 2.0).floor(), least, (edge + 1.0).powi(2) / edge, sigma].map(|v| v as f32);
        Ok(Self {
            job,
            given,
            batch: pick(shape, &batch_axes),
            batch_axes,
            axes: ([y, x], channels),
            size,
            grey: grey(job, dtype, channels.is_some_and(|axis| shape[axis] >= 3))?,
            tests: Tests { candidate, contrast, edge, sigma },
            blurs: (0..levels + 3).map(blur).collect(),
            octaves: std::iter::successors(Some(size.map(|len| 2 * len)), halve).collect(),
        })
    }

    pub fn frames(&self) -> usize {
        self.batch.iter().product()
    }

    pub fn cost(&self) -> Cost {
        let (frames, pixels) = (self.frames() as f64, self.frames() * self.size[0] * self.size[1]);
        let bytes = pixels * (self.grey.dtype.size() * if self.grey.is_colour { 3 } else { 1 });
        Cost {
            job: "sift",
            kernels: 20.0,
            variant: 0,
            cpu_seconds: 1.2e-7 * pixels as f64,
            gpu_seconds: 4e-4 * frames + 6e-10 * pixels as f64,
            bytes,
        }
    }

    /// The even number of pixels around a tile that its keypoints and descriptors depend on.
    pub fn halo(&self) -> usize {
        let (levels, reach) =
            (self.job.levels, |last: usize| self.blurs[..=last].iter().map(|blur| blur[2].radius()).sum::<usize>());
        let largest = self.tests.sigma * (1.0 + 0.5 / levels as f32).exp2();
        let patch = (CELL * largest * 2.5 * std::f32::consts::SQRT_2) as usize + 4;
        (MOVE + (reach(levels + 2) + EDGE).max(reach(levels) + patch)).next_multiple_of(2)
    }

    /// The octave and the level in which a point of this size is found.
    pub fn level_of(&self, size: f32) -> (usize, usize) {
        let (levels, step) =
            (self.job.levels, (self.job.levels as f32 * (size / self.tests.sigma).log2() + 0.5) as usize);
        let octave = (step.saturating_sub(1) / levels).min(self.octaves.len() - 1);
        (octave, (step - octave * levels).min(levels + 2))
    }
}
