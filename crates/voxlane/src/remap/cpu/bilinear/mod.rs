//! Linear warps of pictures in one pass, sixteen cells of a row at a time, with the bits of `gather.rs`.
//!
//! Neighbouring cells read from a few short stretches of the source's rows. With AVX-512 each stretch is loaded whole, and
//! a shuffle deals its samples to the lanes; otherwise each lane loads its own. Interleaved channels share their positions.

mod band;
mod line;
mod samples;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use self::band::{Band, band};
use crate::cpu::Level;
use crate::remap::job::Gather;
use crate::remap::{Interpolation, Matrix};
use crate::run::Session;
use crate::{DType, Result};

const LANES: usize = 16;
/// The height and width of the tiles in which a picture is taken, so that what they read stays in the cache.
const TILE: [usize; 2] = [64, 512];
/// Indices are compared as `f32`.
const MOST_SIDE: usize = 1 << 24;

/// Dense pictures on the host, `step` bytes apart, whose channels are interleaved.
#[derive(Clone, Copy)]
pub(in crate::remap) struct Pictures {
    pub address: u64,
    pub step: isize,
    pub count: usize,
    pub size: [usize; 2],
    pub channels: usize,
    pub dtype: DType,
}

type Kernel = unsafe fn(Level, &Band<'_>) -> bool;

impl Pictures {
    fn kernel(&self) -> Option<Kernel> {
        Some(match (self.dtype, self.channels) {
            (DType::U8, 1) => band::<u8, 1, 1>,
            (DType::U8, 3) => band::<u8, 3, 2>,
            (DType::U8, 4) => band::<u8, 4, 2>,
            (DType::U16, 1) => band::<u16, 1, 1>,
            (DType::U16, 3) => band::<u16, 3, 3>,
            (DType::I16, 1) => band::<i16, 1, 1>,
            (DType::F32, 1) => band::<f32, 1, 2>,
            _ => return None,
        })
    }

    /// Whether [`warp`] takes them with this matrix.
    pub fn suit(&self, gather: &Gather, matrix: &Matrix) -> bool {
        let is_plain =
            gather.interpolation == Interpolation::Linear && gather.hole.is_none() && matrix.tolerance == 0.0;
        let is_picture = matrix.rows.len() == 2 && matrix.shape[0] == 1 && matrix.shape[2] >= LANES;
        let fits = self.size.iter().zip(&matrix.corner).all(|(&len, corner)| len >= 2 && corner + len < MOST_SIDE);
        let has_short_offsets =
            (self.size[0] * self.size[1]).saturating_mul(self.channels * self.dtype.size()) < 1 << 32;
        cfg!(target_endian = "little") && is_plain && is_picture && fits && has_short_offsets && self.kernel().is_some()
    }
}

/// Warps each picture by its matrix. It gives up and returns false at a result that is not finite, as in floats that may
/// stand for a missing sample.
///
/// # Safety
/// The pictures must be readable, and [suit](Pictures::suit) their matrices, which have one shape. `output` must be a dense,
/// aligned array of the result's type with their cells and channels.
pub(in crate::remap) unsafe fn warp<'a>(
    session: &Session<'_>,
    level: Level,
    pictures: &Pictures,
    matrix_of: &(dyn Fn(usize) -> &'a Matrix + Sync),
    gather: &Gather,
    output: u64,
) -> Result<bool> {
    let kernel = pictures.kernel().expect("they suit");
    let [_, height, width] = matrix_of(0).shape;
    let pitch = width * pictures.channels * gather.output.size();
    // A task is short enough to be stopped in time, and long enough to be worth taking.
    let share = (pictures.count * height).div_ceil(4 * session.engine.threads());
    let each = share.min((1 << 22) / width).clamp(1, TILE[0]).max((1 << 14) / width);
    let (bands, is_finite) = (height.div_ceil(each), AtomicBool::new(true));
    let work = |(): &mut (), task: usize| {
        let (frame, top) = (task / bands, task % bands * each);
        let band = Band {
            source: (pictures.address as *const u8).wrapping_offset(frame as isize * pictures.step),
            size: pictures.size,
            matrix: matrix_of(frame),
            rows: top..height.min(top + each),
            output: (output as *mut u8).wrapping_add(frame * height * pitch),
            pitch,
            rounds: gather.output != DType::F32,
            fill: gather.fill as u32,
        };
        // SAFETY: the caller vouches for the frame and its result, and these rows are this task's alone.
        if is_finite.load(Relaxed) && !unsafe { kernel(level, &band) } {
            is_finite.store(false, Relaxed);
        }
        Ok(())
    };
    session.share(pictures.count * bands, 0, || (), work).map(|()| is_finite.into_inner())
}
