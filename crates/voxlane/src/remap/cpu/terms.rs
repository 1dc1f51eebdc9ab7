//! From samples to the terms of counts, sums and means, and from a cell's sums to its result.

use std::hint::select_unpredictable as select;

use super::scatter::Folding;
use super::{CHUNK, apply_mask, write_bits};
use crate::cpu::{Level, vectorized};
use crate::remap::fold::{Fold, SHRINK};
use crate::remap::frames::Frames;
use crate::{DType, Stat};

/// The planes are the sums of the weighted values, for a mean of the weights, and of the first again with [`SHRINK`].
/// A count has that of the weights only.
pub(super) struct Terms<'a> {
    pub level: Level,
    pub fold: Fold,
    pub frames: &'a Frames<'a>,
}

impl Terms<'_> {
    /// The plane with [`SHRINK`], if the result is wide enough to need it.
    fn shrunk_plane(&self) -> Option<usize> {
        (self.fold.output == DType::F64).then_some(if self.fold.stat == Stat::Mean { 2 } else { 1 })
    }
}

impl Folding<u64> for Terms<'_> {
    const EMPTY: u64 = (-0.0f64).to_bits();
    const TAKES_ANY_ORDER: bool = false;

    fn planes(&self) -> usize {
        1 + usize::from(self.fold.stat == Stat::Mean) + usize::from(self.shrunk_plane().is_some())
    }

    fn can_skip(&self, plane: usize, first: &[u64]) -> bool {
        Some(plane) == self.shrunk_plane()
            && vectorized!(self.level, first.iter().fold(true, |all, &sum| all & f64::from_bits(sum).is_finite()))
    }

    #[inline(always)]
    fn join(a: u64, b: u64) -> u64 {
        (f64::from_bits(a) + f64::from_bits(b)).to_bits()
    }

    unsafe fn load(&self, plane: usize, at: (usize, usize), into: &mut [u64]) {
        let (into, is_count): (&mut [f64], _) = (bytemuck::cast_slice_mut(into), self.fold.stat == Stat::Count);
        let (propagates, is_weight) = (self.fold.propagates, is_count || (plane == 1 && self.fold.stat == Stat::Mean));
        let scale = if Some(plane) == self.shrunk_plane() { SHRINK } else { 1.0 };
        let term = move |value: f64, weight: f64| {
            let takes_part = (weight != 0.0) & (propagates | !(value.is_nan() | weight.is_nan()));
            if takes_part { (if is_weight { weight } else { value * scale * weight }) + 0.0 } else { -0.0 }
        };
        // SAFETY: the caller vouches for the samples.
        vectorized!(self.level, unsafe {
            self.frames.values.read(at, into);
            if let Some(given) = self.frames.weights.as_ref().filter(|_| !is_count) {
                let mut weights = [0.0; CHUNK];
                given.read(at, &mut weights[..into.len()]);
                for (value, &weight) in into.iter_mut().zip(&weights) {
                    *value = term(*value, weight);
                }
            } else {
                for value in into.iter_mut() {
                    *value = term(*value, 1.0);
                }
            }
            if let Some(mask) = &self.frames.mask {
                apply_mask(mask, at, -0.0, into);
            }
        });
    }

    unsafe fn finish(&self, planes: [&[u64]; 3], into: *mut u8) {
        let (Fold { stat, output, fill, .. }, planes) = (self.fold, planes.map(bytemuck::cast_slice::<u64, f64>));
        let (sums, weights, shrunk) = (planes[0], planes[1], self.shrunk_plane().map_or(&[][..], |own| planes[own]));
        let (mut buffer, size) = ([0.0; CHUNK], output.size());
        let values = &mut buffer[..sums.len()];
        macro_rules! write {
            (|$value:ident| $bits:expr) => {{
                let result = move |(&$value, sum): (&f64, &f64)| select(sum.to_bits() == Self::EMPTY, fill, $bits);
                // SAFETY: the caller vouches for the results.
                unsafe { write_bits(size, values.iter().zip(sums).map(result), into) }
            }};
        }
        vectorized!(self.level, {
            values.copy_from_slice(sums);
            if stat == Stat::Mean {
                for (value, weight) in values.iter_mut().zip(weights) {
                    *value /= weight;
                }
            }
            for (i, shrunk) in shrunk.iter().enumerate().filter(|(i, _)| !sums[*i].is_finite()) {
                values[i] = shrunk / if stat == Stat::Mean { weights[i] } else { 1.0 } / SHRINK;
            }
            // Which NaN arithmetic gives depends on the order of its operands, and so on the vector level.
            for value in values.iter_mut() {
                *value = if value.is_nan() { f64::NAN } else { *value };
            }
            match output {
                DType::F32 => write!(|value| (value as f32).to_bits().into()),
                DType::F64 => write!(|value| value.to_bits()),
                _ => write!(|value| value as i64 as u64),
            }
        });
    }
}
