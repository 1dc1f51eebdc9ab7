//! Makes patches of regions on the CPU. A thread takes a region, or one matrix of it if the regions are few.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Cutout, Read, Step};
use crate::array::key::{Coding, Key};
use crate::array::{MaskRule, label_of};
use crate::cpu::{Grow, Level, memory, stop, vectorized};
use crate::run::Session;
use crate::texture::cpu::Worker;
use crate::{DType, Result};

/// Calls `each` with every element of `into`, and the bits of the one at its place in a row of an array.
macro_rules! for_row {
    ($read:expr, $first:expr, $into:expr, |$to:ident, $bits:ident| $each:expr) => {
        for_row!($read, $first, $into, |$to, $bits| $each, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($read:expr, $first:expr, $into:expr, |$to:ident, $bits:ident| $each:expr, $($size:pat => $type:ty),*) => {
        match ($read.dtype.size(), $first as *const u8, $read.strides[2]) {
            $(($size, first, stride) => {
                for (x, $to) in $into.iter_mut().enumerate() {
                    // SAFETY: a cutout lies within the arrays that were read, which have elements of this size.
                    let $bits = unsafe { first.offset(x as isize * stride).cast::<$type>().read_unaligned() };
                    $each;
                }
            })*
        }
    };
}

#[inline(always)]
fn value_of<K: Key>(dtype: DType, bits: K) -> f64 {
    match dtype {
        DType::Bool if K::BYTES == 1 => f64::from(bits != K::ZERO),
        DType::F16 if K::BYTES == 2 => half::f16::from_bits(bits.widen() as u16).to_f64(),
        _ => Coding::new(dtype).value(Coding::new(dtype).key(bits)),
    }
}

impl Step<'_> {
    /// Calls `each` with the place of every row of a cutout in its patch, and the row's values. Those of voxels that take no
    /// part are NaN. It tells whether one of them does, and spreads.
    #[inline(always)]
    fn for_rows(&self, cutout: &Cutout, rows: &mut [Vec<f64>; 2], mut each: impl FnMut(usize, &[f64])) -> bool {
        let ([deep, high, wide], mut is_spoiled) = (cutout.layout.size(), false);
        rows.iter_mut().for_each(|row| row.fit(wide, 0.0));
        let [values, marks] = rows;
        for (z, y) in (0..deep).flat_map(|z| (0..high).map(move |y| (z, y))) {
            stop::poll_row(z * high + y);
            let first = |number: usize, read: &Read| {
                cutout.addresses[number]
                    .wrapping_add_signed((z as isize * read.strides[0] + y as isize * read.strides[1]) as i64)
            };
            let [Some(data), mask, labels] = &self.arrays else { unreachable!("there are values") };
            // A mark is 0 where the voxel takes part, and else NaN.
            marks.fill(0.0);
            if let Some(read) = labels {
                for_row!(read, first(2, read), marks, |mark, bits| {
                    *mark = if label_of(read.dtype, bits) == Some(cutout.label) { 0.0 } else { f64::NAN }
                });
            }
            if let Some(read) = mask {
                let rule = MaskRule::new(read.dtype);
                for_row!(read, first(1, read), marks, |mark, bits| *mark =
                    if rule.is_set(bits) { *mark } else { f64::NAN });
            }
            for_row!(data, first(0, data), values, |value, bits| *value = value_of(data.dtype, bits));
            for (value, &mark) in values.iter_mut().zip(&*marks) {
                is_spoiled |= value.is_nan() & !mark.is_nan();
                *value += mark;
            }
            each(cutout.layout.at([z, y, 0]), values);
        }
        is_spoiled && self.plan.propagates
    }

    /// Gives the worker the levels of a cutout, unless a NaN spreads in it.
    fn cut(&self, level: Level, cutout: &Cutout, rows: &mut [Vec<f64>; 2], worker: &mut Worker<'_>) -> Result<bool> {
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        let widen = |[least, most]: [f64; 2], &value: &f64| {
            [if value < least { value } else { least }, if value > most { value } else { most }]
        };
        let is_spoiled = self.for_rows(cutout, rows, |_, values| range = values.iter().fold(range, widen));
        let scale = self.plan.spec.binning.scale(range)?;
        worker.clear(cutout.layout);
        let levels = worker.levels();
        self.for_rows(cutout, rows, |at, values| {
            vectorized!(level, {
                levels[at..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(to, &value)| *to = scale.level(value) * u32::from(!value.is_nan()));
            });
        });
        Ok(!is_spoiled)
    }
}

/// The features of each cutout in turn.
pub(super) fn measure(session: &Session<'_>, step: &Step<'_>, level: Level) -> Result<Vec<f64>> {
    let (spec, cutouts) = (&step.plan.spec, &step.cutouts);
    let bytes = cutouts.iter().map(|cutout| Worker::bytes(spec, &cutout.layout)).max().unwrap_or(0);
    session.require(2 * bytes)?;
    let threads = session.engine.threads().min(session.budget.scratch() / bytes.max(1)).max(1);
    let parts = Vec::from_iter(spec.requests.chunks(if cutouts.len() < threads { 1 } else { usize::MAX }));
    let results = memory::collect((0..cutouts.len() * spec.features.len()).map(|_| AtomicU64::new(0)));
    let scratch = || (Worker::new(spec, level), Default::default());
    session.share(cutouts.len() * parts.len(), bytes, scratch, |(worker, rows), task| {
        let (number, requests) = (task / parts.len(), parts[task % parts.len()]);
        let is_sound = step.cut(level, &cutouts[number], rows, worker)?;
        let is_measured = is_sound && worker.measure(requests);
        let own = spec.features.iter().zip(&results[number * spec.features.len()..]);
        for (&feature, result) in
            own.filter(|(feature, _)| requests.iter().any(|request| request.matrix == feature.matrix))
        {
            let missing = if is_sound { step.plan.fill } else { f64::NAN };
            result.store(if is_measured { worker.feature(feature) } else { missing }.to_bits(), Relaxed);
        }
        Ok(())
    })?;
    Ok(memory::collect(results.into_iter().map(|bits| f64::from_bits(bits.into_inner()))))
}
