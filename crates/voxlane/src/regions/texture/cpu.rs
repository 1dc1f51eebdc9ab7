//! Makes patches of regions on the CPU. A thread takes a region; or, if they are few, a part or a matrix of one.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::{Cutout, Read, Step};
use crate::array::key::{Coding, Key};
use crate::array::{MaskRule, label_of, whole_label_of};
use crate::cpu::{Level, memory, vectorized};
use crate::run::{Cpu, Session};
use crate::texture::cpu::{Canvas, Patch, Worker};
use crate::texture::{Request, Scale};
use crate::{DType, Result};

/// The places of a patch that are read at once, and those that a thread takes.
const PIECE: usize = 1024;
const SLAB: usize = 64 * PIECE;

/// Calls `each` with every element of `into` that stands for a voxel of a piece, and that voxel's bits in one of the arrays.
macro_rules! for_voxels {
    ($piece:expr, $number:expr, $read:expr, $into:expr, |$to:ident, $bits:ident| $each:expr) => {
        for_voxels!($piece, $number, $read, $into, |$to, $bits| $each, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($piece:expr, $number:expr, $read:expr, $into:expr, |$to:ident, $bits:ident| $each:expr, $($size:pat => $type:ty),*) => {
        match $read.dtype.size() {
            $($size => $piece.for_voxels($number, $read, $into, #[inline(always)] |$to: &mut f64, $bits: $type| $each),)*
        }
    };
}

/// Some places of a cutout's patch.
struct Piece<'a> {
    cutout: &'a Cutout,
    places: Range<usize>,
}

impl Piece<'_> {
    #[inline(always)]
    fn for_voxels<K: Key>(&self, number: usize, read: &Read, into: &mut [f64], each: impl Fn(&mut f64, K)) {
        for (voxel, len) in self.cutout.layout.rows(self.places.clone()) {
            let offset: isize = (0..3).map(|axis| voxel[axis] as isize * read.strides[axis]).sum();
            let first = self.cutout.addresses[number].wrapping_add_signed(offset as i64) as *const u8;
            let row = into[self.cutout.layout.at(voxel) - self.places.start..][..len].iter_mut().enumerate();
            // SAFETY: a cutout lies within the arrays that were read, which have elements of this size.
            let bits =
                |x: usize, stride: isize| unsafe { first.offset(x as isize * stride).cast::<K>().read_unaligned() };
            match read.strides[2] {
                stride if stride == K::BYTES as isize => row.for_each(|(x, to)| each(to, bits(x, K::BYTES as isize))),
                stride => row.for_each(|(x, to)| each(to, bits(x, stride))),
            }
        }
    }
}

#[inline(always)]
fn value_of<K: Key>(dtype: DType, bits: K) -> f64 {
    match dtype {
        DType::Bool if K::BYTES == 1 => f64::from(bits != K::ZERO),
        DType::F16 if K::BYTES == 2 => half::f16::from_bits(bits.widen() as u16).to_f64(),
        _ => Coding::new(dtype).value(Coding::new(dtype).key(bits)),
    }
}

/// What the values that take part are like.
#[derive(Clone, Copy)]
struct Survey {
    range: [f64; 2],
    has_nan: bool,
}

impl Survey {
    const EMPTY: Self = Self { range: [f64::INFINITY, f64::NEG_INFINITY], has_nan: false };

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let range = [self.range[0].min(other.range[0]), self.range[1].max(other.range[1])];
        Self { range, has_nan: self.has_nan | other.has_nan }
    }
}

impl Step<'_> {
    /// Calls `each` with the start of every piece of some `places`, and its values. Those of voxels that take no part are
    /// NaN. It tells whether a voxel that does is NaN.
    #[inline(always)]
    fn for_pieces(&self, cutout: &Cutout, places: Range<usize>, mut each: impl FnMut(usize, &[f64; PIECE])) -> bool {
        let [Some(data), mask, labels] = &self.arrays else { unreachable!("there are values") };
        let (mut values, mut has_nan) = ([0.0; PIECE], false);
        for start in places.clone().step_by(PIECE) {
            // A mark is 0 where the voxel takes part, and else NaN.
            let (piece, mut marks) =
                (Piece { cutout, places: start..places.end.min(start + PIECE) }, [f64::NAN; PIECE]);
            let mark_of = |takes_part: bool| if takes_part { 0.0 } else { f64::NAN };
            match labels {
                Some(read) if read.dtype.is_float() => for_voxels!(piece, 2, read, &mut marks, |mark, bits| {
                    *mark = mark_of(label_of(read.dtype, bits) == Some(cutout.label))
                }),
                Some(read) => for_voxels!(piece, 2, read, &mut marks, |mark, bits| {
                    *mark = mark_of(whole_label_of(read.dtype, bits) == cutout.label)
                }),
                None => for_voxels!(piece, 0, data, &mut marks, |mark, _bits| *mark = 0.0),
            }
            if let Some(read) = mask {
                let rule = MaskRule::new(read.dtype);
                for_voxels!(piece, 1, read, &mut marks, |mark, bits| *mark += mark_of(rule.is_set(bits)));
            }
            for_voxels!(piece, 0, data, &mut values, |value, bits| *value = value_of(data.dtype, bits));
            for (value, mark) in values.iter_mut().zip(marks) {
                has_nan |= value.is_nan() & !mark.is_nan();
                *value += mark;
            }
            each(start, &values);
        }
        has_nan
    }

    fn survey(&self, level: Level, cutout: &Cutout, places: Range<usize>) -> Survey {
        vectorized!(level, {
            let [mut lows, mut highs] = Survey::EMPTY.range.map(|end| [end; 16]);
            let has_nan = self.for_pieces(
                cutout,
                places,
                #[inline(always)]
                |_, values| {
                    for some in values.as_chunks::<16>().0 {
                        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(some) {
                            (*low, *high) =
                                (if value < *low { value } else { *low }, if value > *high { value } else { *high });
                        }
                    }
                },
            );
            (0..16).map(|lane| Survey { range: [lows[lane], highs[lane]], has_nan }).fold(Survey::EMPTY, Survey::join)
        })
    }

    /// Writes the levels of the places from `first` on.
    fn draw(&self, level: Level, cutout: &Cutout, scale: Scale, first: usize, levels: &mut [u32]) {
        vectorized!(level, {
            self.for_pieces(
                cutout,
                first..first + levels.len(),
                #[inline(always)]
                |start, values| {
                    for (to, &value) in levels[start - first..].iter_mut().zip(values) {
                        *to = scale.level(value) * u32::from(!value.is_nan());
                    }
                },
            )
        });
    }

    /// Makes the patch of a cutout with so many threads; or gives the value of all its features, if it is empty or a NaN
    /// spreads in it.
    fn cut<'c>(
        &self,
        &Cpu { level, threads, monitor, .. }: &Cpu<'_>,
        cutout: &Cutout,
        canvas: &'c mut Canvas,
    ) -> Result<std::result::Result<Patch<'c>, f64>> {
        let (spec, span, survey) = (&self.plan.spec, cutout.layout.span(), Mutex::new(Survey::EMPTY));
        let in_slabs = |work: &(dyn Fn(usize) + Sync)| {
            let work = |(): &mut (), slab: usize| {
                work(slab);
                Ok(())
            };
            monitor.share(threads.min(span.div_ceil(SLAB)), span.div_ceil(SLAB), || (), work)
        };
        in_slabs(&|slab| {
            let own = self.survey(level, cutout, slab * SLAB..span.min((slab + 1) * SLAB));
            let mut all = survey.lock().unwrap_or_else(PoisonError::into_inner);
            *all = all.join(own);
        })?;
        let survey = survey.into_inner().unwrap_or_else(PoisonError::into_inner);
        let scale = spec.binning.scale(survey.range)?;
        if survey.has_nan && self.plan.propagates {
            return Ok(Err(f64::NAN));
        }
        canvas.clear(spec, cutout.layout);
        let slabs = Vec::from_iter(canvas.levels().chunks_mut(SLAB).map(Mutex::new));
        in_slabs(&|slab| {
            let mut levels = slabs[slab].lock().unwrap_or_else(PoisonError::into_inner);
            self.draw(level, cutout, scale, slab * SLAB, &mut levels);
        })?;
        Ok(canvas.finish(spec, level).ok_or(self.plan.fill))
    }
}

/// The features of each cutout in turn.
pub(super) fn measure(session: &Session<'_>, step: &Step<'_>) -> Result<Vec<f64>> {
    let (spec, cutouts, cpu) = (&step.plan.spec, &step.cutouts, session.cpu().expect("the engine is the CPU"));
    let bytes = cutouts.iter().map(|cutout| Worker::bytes(spec, &cutout.layout)).max().unwrap_or(0);
    session.require(2 * bytes)?;
    let threads = cpu.threads.min(cpu.scratch / bytes.max(1)).max(1);
    let results = memory::collect((0..cutouts.len() * spec.features.len()).map(|_| AtomicU64::new(0)));
    let keep =
        |worker: &mut Worker<'_>, number: usize, patch: std::result::Result<Patch<'_>, f64>, requests: &[Request]| {
            patch.iter().for_each(|&patch| worker.measure(patch, requests));
            for (&feature, result) in spec.features.iter().zip(&results[number * spec.features.len()..]) {
                if requests.iter().any(|request| request.matrix == feature.matrix) {
                    result.store(patch.err().unwrap_or_else(|| worker.feature(feature)).to_bits(), Relaxed);
                }
            }
            Ok(())
        };
    // The regions that would keep one thread busy after the others have finished.
    let all: usize = cutouts.iter().map(|cutout| cutout.layout.span()).sum();
    let is_large = |number: &usize| cutouts[*number].layout.span() * threads.min(spec.requests.len().max(2)) > all;
    for number in (0..cutouts.len()).filter(is_large) {
        let mut canvas = Canvas::default();
        let patch = step.cut(&Cpu { threads, ..cpu }, &cutouts[number], &mut canvas)?;
        session.share(
            spec.requests.len(),
            bytes,
            || Worker::new(spec, cpu.level),
            |worker, task| keep(worker, number, patch, &spec.requests[task..=task]),
        )?;
    }
    let small = memory::collect((0..cutouts.len()).filter(|number| !is_large(number)));
    session.share(
        small.len(),
        bytes,
        || (Worker::new(spec, cpu.level), Canvas::default()),
        |(worker, canvas), task| {
            keep(
                worker,
                small[task],
                step.cut(&Cpu { threads: 1, ..cpu }, &cutouts[small[task]], canvas)?,
                &spec.requests,
            )
        },
    )?;
    Ok(memory::collect(results.into_iter().map(|bits| f64::from_bits(bits.into_inner()))))
}
