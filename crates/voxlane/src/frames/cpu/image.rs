//! One pass over a window: a filter, and the points that follow it while its rows are in the first cache.

use fearless_simd::Simd;
use rayon::prelude::*;

use super::{Shared, filters};
use crate::cpu::{floats, prefetch, vectorized};
use crate::frames::plan::{Cutoff, Filter, Point};
use crate::frames::windows::Windows;
use crate::gaussian::headroom::{SHRINK, restore};
use crate::{Result, in_pool};

/// The pixels that go through all points together.
const STRIP: usize = 2048;
/// The pixels of a band. A window of more than four is shared out among the cores in bands.
pub(super) const BAND: usize = 1 << 16;

pub(super) struct Pass<'a> {
    pub shared: &'a Shared<'a>,
    pub filter: &'a Filter,
    pub points: &'a [Point],
    pub windows: Windows<'a>,
    pub number: usize,
    /// The latest measured level.
    pub cutoff: f32,
    /// The image that a filter of neighbours reads.
    pub before: &'a [f32],
}

impl Pass<'_> {
    /// # Safety
    /// The window must be readable.
    pub unsafe fn run(&self, image: &mut [f32], line: &mut Vec<f32>) -> Result<()> {
        let width = self.shared.plan.size[1];
        let rows = BAND.div_ceil(width);
        let band = |line: &mut Vec<f32>, (band, pixels): (usize, &mut [f32])| {
            // SAFETY: the caller vouches for the window.
            vectorized!(self.shared.level, simd => unsafe { self.band(simd, band * rows, pixels, line) });
            self.shared.monitor.check()
        };
        if image.len() <= 4 * BAND || self.shared.has_code() {
            return image.chunks_mut(rows * width).enumerate().try_for_each(|own| band(line, own));
        }
        in_pool(|| image.par_chunks_mut(rows * width).enumerate().try_for_each_init(Vec::new, band))
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn band<S: Simd>(&self, simd: S, top: usize, pixels: &mut [f32], line: &mut Vec<f32>) {
        let plan = self.shared.plan;
        let (width, [down, across]) = (plan.size[1], self.windows.strides);
        let (window, next) = (self.windows.addresses[self.number], self.windows.addresses.get(self.number + 1));
        let rows = (STRIP / width).max(1);
        for (top, strip) in (top..).step_by(rows).zip(pixels.chunks_mut(rows * width)) {
            if self.shared.monitor.check().is_err() {
                return;
            }
            for (y, row) in (top..).zip(strip.chunks_exact_mut(width)) {
                let start = |window: u64| (window as *const u8).wrapping_offset(y as isize * down);
                match self.filter {
                    Filter::Load => {
                        // The hardware does not foresee the short rows of a window.
                        let ahead = (0..(width * plan.dtype.size()).min(512)).step_by(64);
                        next.iter()
                            .for_each(|&&next| ahead.clone().for_each(|at| prefetch(start(next).wrapping_add(at))));
                        // SAFETY: this is a row of the window.
                        unsafe { floats::read(plan.dtype, start(window), across, row) };
                    }
                    Filter::Same => {}
                    Filter::Gaussian(weights) => filters::gaussian(simd, self.before, y, weights, line, row),
                    Filter::Bandpass { weights, mean } => {
                        filters::bandpass(simd, self.before, y, weights, mean, line, row)
                    }
                    Filter::Extreme { heights, is_max: true } => {
                        filters::extreme::<true>(self.before, y, heights, line, row)
                    }
                    Filter::Extreme { heights, .. } => filters::extreme::<false>(self.before, y, heights, line, row),
                }
            }
            for &point in self.points {
                self.apply(point, top, strip);
            }
        }
    }

    #[inline(always)]
    fn apply(&self, point: Point, top: usize, strip: &mut [f32]) {
        #[inline(always)]
        fn map(strip: &mut [f32], with: impl Fn(f32) -> f32) {
            for value in strip {
                *value = with(*value);
            }
        }
        let plan = self.shared.plan;
        match point {
            Point::Subtract(number) => map(strip, |value| value - number),
            Point::Divide(number) => map(strip, |value| value / number),
            Point::SubtractImage(image) => {
                for (value, other) in strip.iter_mut().zip(self.operand(image, top)) {
                    *value -= other;
                }
            }
            Point::DivideImage(image) => {
                for (value, other) in strip.iter_mut().zip(self.operand(image, top)) {
                    *value /= other;
                }
            }
            Point::Scale(factor) => map(strip, |value| value * factor),
            Point::Abs => map(strip, f32::abs),
            Point::Invert(top) => map(strip, |value| top - value),
            Point::Clip(low, high) => map(strip, |value| value.clamp(low, high)),
            Point::Keep(cutoff) => {
                let level = if let Cutoff::Fixed(level) = cutoff { level } else { self.cutoff };
                map(strip, |value| if value > level { value } else { 0.0 });
            }
            Point::Floor(least) => map(strip, |value| if value < least { 0.0 } else { value }),
            Point::Shrink => map(strip, |value| value * SHRINK as f32),
            Point::Restore => _ = restore(strip, 1.0 / SHRINK),
            Point::Code(code) => self.shared.pixel_functions[code].apply(strip, top, plan.size[1]),
        }
    }

    /// This window's part of an image, from the row `top` on.
    fn operand(&self, image: usize, top: usize) -> &[f32] {
        let (plan, image) = (self.shared.plan, &self.shared.operands.0[image]);
        let window = (self.windows.first + self.number) % (image.len() / plan.pixels());
        &image[window * plan.pixels() + top * plan.size[1]..]
    }
}
