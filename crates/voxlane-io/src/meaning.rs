//! What stored numbers stand for: a scale, another sign, and the numbers that mean "no data".

use std::path::{Path, PathBuf};

use bytemuck::{Pod, pod_read_unaligned};
use half::f16;
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Array, DType, Error, Layout, Result, Scalar, Source, View, ViewMut};

use crate::dataset::Decoder;
use crate::raw::Scale;
use crate::stop::Stop;
use crate::tiles::chunk_slabs;
use crate::{Dataset, OpenOptions};

/// About as many elements are read and converted at a time.
const SLAB: usize = 4 << 20;
/// One thread converts as many at a time.
const PIECE: usize = 1 << 16;
/// Up to here f64 has every whole number.
const EXACT: u128 = 1 << 53;

/// What a file declares about its numbers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meaning {
    /// The bits of the integers are those of the type with the other sign. The other fields apply after that.
    pub flips_sign: bool,
    pub scale: Option<Scale>,
    /// Stored numbers that stand for no data.
    pub missing: Vec<Scalar>,
    /// A stored number that stands for 0, whatever the scale makes of it.
    pub zero: Option<Scalar>,
    /// Stored numbers below this stand for no data.
    pub valid_min: Option<f64>,
    /// And so do those above this.
    pub valid_max: Option<f64>,
}

/// The least and the greatest value of an integer type.
fn range(dtype: DType) -> Option<(i128, i128)> {
    let bits = 8 * dtype.size();
    match dtype {
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => Some((0, (1 << bits) - 1)),
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
        _ => None,
    }
}

fn with_other_sign(dtype: DType) -> DType {
    let pairs = [(DType::U8, DType::I8), (DType::U16, DType::I16), (DType::U32, DType::I32), (DType::U64, DType::I64)];
    let mut both_ways = pairs.into_iter().flat_map(|(unsigned, signed)| [(unsigned, signed), (signed, unsigned)]);
    both_ways.find(|pair| pair.0 == dtype).map_or(dtype, |pair| pair.1)
}

/// An element as a file stores it.
trait Stored: Pod + PartialEq + Send + Sync {
    /// The element that a declared number means, if the type has it. A float is rounded, as its writer did.
    fn of(number: Scalar) -> Option<Self>;
    fn to_f64(self) -> f64;
    fn is_exact(self) -> bool {
        true
    }
}

macro_rules! stored_integers {
    ($($type:ty),*) => {$(impl Stored for $type {
        fn of(number: Scalar) -> Option<Self> {
            match number {
                Scalar::Int(whole) => whole.try_into().ok(),
                Scalar::Float(value) => (value as i128).try_into().ok().filter(|_| value.fract() == 0.0),
            }
        }
        fn to_f64(self) -> f64 {
            self as f64
        }
        fn is_exact(self) -> bool {
            i128::from(self).unsigned_abs() <= EXACT
        }
    })*};
}
stored_integers!(u8, i8, u16, i16, u32, i32, u64, i64);

macro_rules! stored_floats {
    ($($type:ty: $nearest:expr),*) => {$(impl Stored for $type {
        fn of(number: Scalar) -> Option<Self> {
            Some($nearest(number.to_f64()))
        }
        fn to_f64(self) -> f64 {
            self.into()
        }
    })*};
}
stored_floats!(f16: f16::from_f64, f32: |value| value as f32, f64: |value| value);

/// Evaluates `$body` with `$T` as the element of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_element!($dtype, $T => $body; I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $dtype {
            $(DType::$name => { type $T = $type; $body })*
            _ => { type $T = u8; $body }
        }
    };
}

/// How stored numbers become values.
enum Rule {
    /// The bits stay, but for the top one if it is set here: that adds or takes half the range.
    Bits { flips_top: bool },
    /// The numbers stay, and no data is 0.
    Labels,
    /// They are scaled in f64 and rounded once, and no data is NaN.
    Floats,
    /// As floats, but the number that is nearest to a whole value stands for it.
    ScaledLabels,
}

struct Interpreted {
    file: Dataset,
    path: PathBuf,
    /// The type of the numbers, with the right sign.
    stored: DType,
    dtype: DType,
    meaning: Meaning,
    rule: Rule,
}

impl Meaning {
    /// The values that the numbers of `file` stand for. They are floats, unless all that happens is a change of sign
    /// or a shift by half the range, or integers are opened as labels.
    pub fn apply(mut self, path: &Path, file: Dataset, options: &OpenOptions) -> Result<Dataset> {
        let stored = if self.flips_sign { with_other_sign(file.dtype()) } else { file.dtype() };
        self.scale = self.scale.filter(|scale| (scale.slope, scale.intercept) != (1.0, 0.0));
        if let Some(Scale { slope, intercept }) = self.scale.filter(|scale| !scale.is_valid()) {
            let problem = format!("its values are to be scaled by {slope} and offset by {intercept}");
            return Err(Error::format(path, format!("{problem}, which cannot be right; export it again")));
        }
        self.missing.retain(|&number| !number.to_f64().is_nan() && with_element!(stored, T => T::of(number).is_some()));
        if let Some((least, greatest)) = range(stored) {
            self.valid_min = self.valid_min.filter(|&bound| bound > least as f64);
            self.valid_max = self.valid_max.filter(|&bound| bound < greatest as f64);
        }
        let has_range = self.valid_min.is_some() || self.valid_max.is_some();
        let has_gaps = !self.missing.is_empty() || has_range || self.zero.is_some();
        let other = with_other_sign(stored);
        let shift = range(stored).zip(range(other)).map(|(own, other)| (other.0 - own.0) as f64);
        let (dtype, rule) = match self.scale {
            None if !has_gaps && stored == file.dtype() => return Ok(file),
            None if !has_gaps => (stored, Rule::Bits { flips_top: false }),
            Some(Scale { slope: 1.0, intercept }) if !has_gaps && Some(intercept) == shift => {
                (other, Rule::Bits { flips_top: true })
            }
            None if range(stored).is_some()
                && options.choice.wants_scaled_labels(Scale { slope: 1.0, intercept: 0.0 }) =>
            {
                (stored, Rule::Labels)
            }
            Some(scale) if scale.may_blur_labels(stored) && options.choice.wants_scaled_labels(scale) => {
                (Scale::result_type(stored), Rule::ScaledLabels)
            }
            _ => (Scale::result_type(stored), Rule::Floats),
        };
        Ok(file.through(|file| Interpreted { file, path: path.into(), stored, dtype, meaning: self, rule }))
    }
}

impl Interpreted {
    fn convert<T: Stored>(&self, from: &[u8], to: &mut [u8]) -> Result<()> {
        let Meaning { scale, missing, valid_min, valid_max, .. } = &self.meaning;
        let missing = Vec::from_iter(missing.iter().filter_map(|&number| T::of(number)));
        let bound = |bound: f64| T::of(bound.into()).map_or(bound, T::to_f64);
        let (least, greatest) = (valid_min.map_or(f64::NEG_INFINITY, bound), valid_max.map_or(f64::INFINITY, bound));
        let is_missing = |number: T| {
            missing.iter().fold(number.to_f64() < least || number.to_f64() > greatest, |is, &own| is | (own == number))
        };
        let zero = self.meaning.zero.and_then(T::of);
        let numbers = || from.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
        let value = |number: T| match scale {
            _ if is_missing(number) => f64::NAN,
            _ if Some(number) == zero => 0.0,
            Some(scale) => number.to_f64() * scale.slope + scale.intercept,
            None => number.to_f64(),
        };
        let label = |number: T| {
            let (value, step) = (value(number), scale.map_or(0.0, |scale| scale.slope.abs()));
            // The scale is itself rounded.
            if (value - value.round()).abs() <= 0.51 * step { value.round() + 0.0 } else { value }
        };
        match self.rule {
            Rule::ScaledLabels if self.dtype == DType::F32 => store(to, numbers().map(|number| label(number) as f32)),
            Rule::ScaledLabels => store(to, numbers().map(label)),
            Rule::Bits { flips_top } => {
                let top = if cfg!(target_endian = "big") { 0 } else { size_of::<T>() - 1 };
                to.copy_from_slice(from);
                to.chunks_exact_mut(size_of::<T>()).for_each(|element| element[top] ^= u8::from(flips_top) << 7);
            }
            Rule::Labels => {
                let is_zero = |number: T| is_missing(number) || Some(number) == zero;
                store(to, numbers().map(|number| if is_zero(number) { T::zeroed() } else { number }));
            }
            Rule::Floats if self.dtype == DType::F32 => store(to, numbers().map(|number| value(number) as f32)),
            Rule::Floats if scale.is_none() && numbers().any(|number| !number.is_exact() && !is_missing(number)) => {
                let problem = "it has integers beyond 2^53, which the floats that can hold no-data would change";
                return Err(Error::format(&self.path, format!("{problem}; open it as labels, where no-data is 0")));
            }
            Rule::Floats => store(to, numbers().map(value)),
        }
        Ok(())
    }
}

fn store<T: Pod>(to: &mut [u8], values: impl Iterator<Item = T>) {
    for (element, value) in to.chunks_exact_mut(size_of::<T>()).zip(values) {
        element.copy_from_slice(bytemuck::bytes_of(&value));
    }
}

impl Decoder for Interpreted {
    fn shape(&self) -> &[usize] {
        self.file.shape()
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.file.chunk_shape()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let file = self.file.clone().with_stop(stop.clone());
        for slab in chunk_slabs(start, into.shape(), file.chunk_shape(), SLAB) {
            let mut numbers = Array::zeros(file.dtype(), &slab.shape)?;
            file.read(&slab.start_from(start), &mut numbers.view_mut())?;
            let fill = |values: &mut [u8]| {
                let from = numbers.as_bytes().par_chunks(PIECE * self.stored.size());
                let pieces = from.zip(values.par_chunks_mut(PIECE * self.dtype.size()));
                in_pool(|| {
                    pieces.try_for_each(|(from, to)| with_element!(self.stored, T => self.convert::<T>(from, to)))
                })
            };
            let mut part = into.slice_mut(&slab.start, &slab.shape);
            if let Some(values) = part.as_bytes_mut() {
                fill(values)?;
            } else {
                let mut values = Array::zeros(self.dtype, &slab.shape)?;
                fill(values.as_bytes_mut())?;
                part.copy_from(&View::from_bytes(values.as_bytes(), Layout::c_order(self.dtype, &slab.shape)?)?);
            }
        }
        Ok(())
    }
}
