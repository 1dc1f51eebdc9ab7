//! The values of an input under a mask, as keys that have their order. `values.cuh` mirrors this file.
//!
//! The key 0 stands for what is missing: NaN, and what is outside the mask. To make room for it, integers are raised by 1, so
//! that the two highest of 64 bits share a key. The two zeros of floats do too.

use super::kernels::{File, launch};
use super::rows_of;
use crate::array::key::{Coding, Key};
use crate::array::{MaskRule, Rows};
use crate::cpu::{Level, vectorized};
use crate::cuda::{Config, Mirrored, Program, mirrored};
use crate::run::{Engine, Resident, Room, Session};
use crate::{DType, Result, Scalar};

/// The most keys that are read at once.
pub(super) const PIECE: usize = 1024;

/// The keys of one type of input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keys(pub DType);

impl Keys {
    pub fn dtype(self) -> DType {
        if self.0.size() <= 2 || self.0 == DType::F32 { DType::U32 } else { DType::U64 }
    }

    /// The keys of the least and the greatest value.
    pub fn ends(self) -> [u64; 2] {
        match self.0.widened() {
            DType::F32 => [!0xff80_0000u32, 0xff80_0000].map(u64::from),
            DType::F64 => [!(0xfff0 << 48), 0xfff0 << 48],
            own => [1, (u64::MAX >> (64 - 8 * own.size())).saturating_add(1)],
        }
    }

    /// The bits of a key's value in the [widened](DType::widened) type.
    pub fn bits(self, key: u64) -> u64 {
        match self.0.widened() {
            DType::F32 => Coding::new(DType::F32).bits(key as u32).into(),
            DType::F64 => Coding::new(DType::F64).bits(key),
            own => (key - 1) ^ u64::from(own.is_signed_integer()) << (8 * own.size() - 1),
        }
    }

    /// NaN for the key 0.
    pub fn value(self, key: u64) -> f64 {
        if key == 0 { f64::NAN } else { Scalar::from_bits(self.0.widened(), self.bits(key)).to_f64() }
    }

    /// The greatest key whose value is at most `level`, or else 0.
    pub fn up_to(self, level: f64) -> u64 {
        let [least, most] = self.ends();
        let raised = |key: u64, bit: u32| {
            Some(key | 1u64 << bit).filter(|&own| own <= most && (own < least || self.value(own) <= level))
        };
        (0..64).rev().fold(0, |key, bit| raised(key, bit).unwrap_or(key))
    }
}

mirrored! {
    /// A block of an input, and of its mask if that has an address.
    #[derive(Clone, Copy)]
    pub(super) struct Values {
        pub input: Rows,
        mask: Rows,
    }
}

/// The same with their types.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub values: Values,
    pub keys: Keys,
    mask: Option<DType>,
}

mirrored! {
    /// `keys.cu` mirrors it.
    struct Keying {
        values: Values,
        keys: u64,
        voxels: usize,
    }
}

/// For a kernel that includes `values.cuh`.
pub(super) fn config(keys: Keys, mask: Option<DType>) -> Config {
    Config::for_input(keys.0).mask(mask).clone()
}

pub(super) fn program(keys: Keys, mask: Option<DType>) -> Program {
    const FILE: File = File { name: "keys.cu", text: include_str!("keys.cu"), mirrors: &[Keying::MIRROR] };
    FILE.program(0, config(keys, mask))
}

impl Reader {
    pub fn new(input: &Resident<'_>, mask: Option<&Resident<'_>>) -> Self {
        let values = Values { input: rows_of(input), mask: mask.map(rows_of).unwrap_or_default() };
        Self { values, keys: Keys(input.layout.dtype), mask: mask.map(|mask| mask.layout.dtype) }
    }

    pub fn config(&self) -> Config {
        config(self.keys, self.mask)
    }

    /// Fills `into` with the keys of the voxels from the number `first` on.
    ///
    /// # Safety
    /// The block must still be in the host's memory, and have those voxels. `K` must be the type of its keys.
    pub unsafe fn read<K: Key>(&self, level: Level, mut first: usize, mut into: &mut [K]) {
        let width = self.values.input.width;
        while !into.is_empty() {
            let (row, x) = (first / width, first % width);
            let piece = into.split_off_mut(..into.len().min(width - x)).expect("it is no longer than the rest");
            // SAFETY: the piece lies in one row.
            vectorized!(level, unsafe { self.read_row(row, x, piece) });
            first += piece.len();
        }
    }

    #[inline(always)]
    unsafe fn read_row<K: Key>(&self, row: usize, x: usize, into: &mut [K]) {
        let (Values { input, mask }, dtype) = (&self.values, self.keys.0);
        macro_rules! keys {
            ($t:ty, $key:expr) => {
                // SAFETY: the caller vouches for the elements, which have this type's size.
                unsafe { input.read(input.at(row, x), into, |bits: $t, to| *to = K::truncate($key(bits))) }
            };
        }
        macro_rules! under_mask {
            ($t:ty, $dtype:expr) => {{
                let rule = MaskRule::new($dtype);
                let hide = |bits: $t, to: &mut K| *to = if rule.is_set(bits) { *to } else { K::ZERO };
                // SAFETY: as above, and the mask has the input's shape.
                unsafe { mask.read(mask.at(row, x), into, hide) }
            }};
        }
        let single = |value: f32| if value.is_nan() { 0 } else { Coding::new(DType::F32).key((value + 0.0).to_bits()) };
        let double = |value: f64| if value.is_nan() { 0 } else { Coding::new(DType::F64).key((value + 0.0).to_bits()) };
        let sign = u64::from(dtype.is_signed_integer()) << (8 * dtype.size() - 1);
        match (dtype, K::BYTES) {
            (DType::Bool, 4) => keys!(u8, |bits| 1 + u64::from(bits != 0)),
            (DType::U8 | DType::I8, 4) => keys!(u8, |bits: u8| 1 + u64::from(bits ^ sign as u8)),
            (DType::U16 | DType::I16, 4) => keys!(u16, |bits: u16| 1 + u64::from(bits ^ sign as u16)),
            (DType::F16, 4) => keys!(half::f16, |value: half::f16| single(value.into()).into()),
            (_, 4) => keys!(f32, |value| single(value).into()),
            (DType::U32 | DType::I32, _) => keys!(u32, |bits: u32| 1 + u64::from(bits ^ sign as u32)),
            (DType::F64, _) => keys!(f64, double),
            _ => keys!(u64, |bits: u64| (bits ^ sign).saturating_add(1)),
        }
        match self.mask.map(|dtype| (dtype, dtype.size())) {
            None => {}
            Some((dtype, 1)) => under_mask!(u8, dtype),
            Some((dtype, 2)) => under_mask!(u16, dtype),
            Some((dtype, 4)) => under_mask!(u32, dtype),
            Some((dtype, _)) => under_mask!(u64, dtype),
        }
    }

    /// Stores every key in a dense room.
    ///
    /// # Safety
    /// The block must still be in the engine's memory.
    pub unsafe fn fill(&self, session: &Session<'_>, room: &mut Room<'_>) -> Result<()> {
        const SHARE: usize = 1 << 16;
        let voxels = self.values.input.len() * self.values.input.width;
        let keys = room.dense(self.keys.dtype(), voxels);
        let level = match session.engine {
            Engine::Cpu(level, _) => level,
            Engine::Gpu(stream) => {
                let job = Keying { values: self.values, keys, voxels };
                // SAFETY: `Keying` mirrors the kernel's, and the room has a key for each voxel.
                return unsafe { launch(stream, &program(self.keys, self.mask), voxels, &job) };
            }
        };
        session.share(
            voxels.div_ceil(SHARE),
            0,
            || (),
            |(), task| {
                let (first, len) = (task * SHARE, SHARE.min(voxels - task * SHARE));
                // SAFETY: these keys of the room are this task's alone, and aligned.
                unsafe {
                    match self.keys.dtype() {
                        DType::U32 => {
                            self.read(level, first, std::slice::from_raw_parts_mut((keys as *mut u32).add(first), len))
                        }
                        _ => {
                            self.read(level, first, std::slice::from_raw_parts_mut((keys as *mut u64).add(first), len))
                        }
                    }
                }
                Ok(())
            },
        )
    }
}
