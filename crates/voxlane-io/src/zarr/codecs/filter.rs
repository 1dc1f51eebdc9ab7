//! The filters of numcodecs that change numbers, undone with NumPy's roundings.

use std::io;

use bytemuck::{bytes_of, pod_read_unaligned};
use half::f16;
use serde_json::Value;
use voxlane::DType;

use super::first;
use crate::npy;
use crate::raw::swap_bytes;

/// So many elements are widened at a time.
const BLOCK: usize = 2048;

/// A type with its byte order.
#[derive(Clone, Copy)]
pub(in crate::zarr) struct Element {
    pub dtype: DType,
    pub big_endian: bool,
}

impl Element {
    /// The one that NumPy calls so, as in `<i2` or `int16`.
    pub fn named(name: &str) -> Option<Self> {
        let dtype =
            npy::dtype_of(name).or_else(|| DType::ALL.iter().copied().find(|dtype| dtype.numpy_name() == name))?;
        Some(Self { dtype, big_endian: name.starts_with('>') })
    }

    /// Turns elements in its byte order into this machine's, or back.
    fn swap(self, bytes: &mut [u8]) {
        if self.big_endian != cfg!(target_endian = "big") {
            swap_bytes(bytes, self.dtype.size());
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::zarr) struct Filter {
    pub stored: Element,
    pub decoded: Element,
    change: Change,
}

#[derive(Clone, Copy)]
enum Change {
    /// Only the type changes.
    Type,
    /// Each number is the difference from the one before.
    Delta,
    /// Each is divided by `scale` and added to `offset`.
    Line { scale: f64, offset: f64 },
}

/// A type in which numbers are worked on, with the casts of C from and to every other.
trait Wide: Copy {
    fn load(dtype: DType, bytes: &[u8], numbers: &mut Vec<Self>);
    fn store(dtype: DType, numbers: &[Self], bytes: &mut [u8]);
}

macro_rules! wide {
    ($Wide:ty; $($name:ident $type:ty),*) => {
        #[allow(clippy::cast_lossless, clippy::unnecessary_cast)]
        impl Wide for $Wide {
            fn load(dtype: DType, bytes: &[u8], numbers: &mut Vec<Self>) {
                let elements = bytes.chunks_exact(dtype.size());
                match dtype {
                    $(DType::$name => numbers.extend(elements.map(|own| pod_read_unaligned::<$type>(own) as Self)),)*
                    DType::F16 => numbers.extend(elements.map(|own| pod_read_unaligned::<f16>(own).to_f64() as Self)),
                    _ => numbers.extend(bytes.iter().map(|&byte| Self::from(byte != 0))),
                }
            }

            fn store(dtype: DType, numbers: &[Self], bytes: &mut [u8]) {
                let pairs = bytes.chunks_exact_mut(dtype.size()).zip(numbers);
                match dtype {
                    $(DType::$name => pairs.for_each(|(to, &own)| to.copy_from_slice(bytes_of(&(own as $type)))),)*
                    DType::F16 => pairs.for_each(|(to, &own)| to.copy_from_slice(bytes_of(&f16::from_f64(own as f64)))),
                    _ => pairs.for_each(|(to, &own)| to[0] = u8::from(own != Self::default())),
                }
            }
        }
    };
    ($($Wide:ty),*) => {
        $(wide!($Wide; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64);)*
    };
}
wide!(i64, f64);

/// The result of arithmetic in `dtype`, which for integers is that in f64.
fn rounded(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::F16 => f16::from_f64(value).into(),
        DType::F32 => (value as f32).into(),
        _ => value,
    }
}

impl Filter {
    /// The filter of this name and settings, on elements that are of `dtype` unless those say otherwise.
    pub fn named(name: &str, settings: &Value, dtype: DType) -> Option<Self> {
        let change = match name {
            "astype" | "quantize" => Change::Type,
            "delta" => Change::Delta,
            "fixedscaleoffset" => {
                let scale = settings["scale"].as_f64().filter(|&scale| scale != 0.0)?;
                Change::Line { scale, offset: settings["offset"].as_f64()? }
            }
            _ => return None,
        };
        let element = |key: &str, default| match &settings[key] {
            Value::Null => Some(default),
            name => Element::named(name.as_str()?),
        };
        let [decoded, stored] = if name == "astype" { ["decode_dtype", "encode_dtype"] } else { ["dtype", "astype"] };
        let decoded = element(decoded, Element { dtype, big_endian: false })?;
        Some(Self { stored: element(stored, decoded)?, decoded, change })
    }

    pub(super) fn decode(self, bytes: &[u8], room: &mut [u8]) -> io::Result<usize> {
        let (stored, decoded) = (self.stored.dtype, self.decoded.dtype);
        if !bytes.len().is_multiple_of(stored.size()) {
            return Err(io::Error::other(format!("it holds no whole number of {stored}")));
        }
        let room = first(room, bytes.len() / stored.size() * decoded.size())?;
        let are_whole = !stored.is_float() && !decoded.is_float();
        match self.change {
            Change::Type if are_whole => self.map(bytes, room, |number: i64| number),
            Change::Type => self.map(bytes, room, |number: f64| number),
            Change::Delta if are_whole => self.map(bytes, room, running(0, i64::wrapping_add)),
            Change::Delta => self.map(bytes, room, running(-0.0, |sum, step| rounded(decoded, sum + step))),
            Change::Line { scale, offset } => {
                let [scale, offset] = [scale, offset].map(|term| rounded(stored, term));
                self.map(bytes, room, |number: f64| rounded(stored, rounded(stored, number / scale) + offset));
            }
        }
        Ok(room.len())
    }

    fn map<W: Wide>(self, bytes: &[u8], room: &mut [u8], mut change: impl FnMut(W) -> W) {
        let Self { stored, decoded, .. } = self;
        let (mut native, mut numbers) = (Vec::new(), Vec::new());
        for (from, to) in bytes.chunks(BLOCK * stored.dtype.size()).zip(room.chunks_mut(BLOCK * decoded.dtype.size())) {
            from.clone_into(&mut native);
            stored.swap(&mut native);
            numbers.clear();
            W::load(stored.dtype, &native, &mut numbers);
            numbers.iter_mut().for_each(|number| *number = change(*number));
            W::store(decoded.dtype, &numbers, to);
            decoded.swap(to);
        }
    }
}

/// Gives the sum of all that it has been given.
fn running<W: Copy>(mut sum: W, add: impl Fn(W, W) -> W) -> impl FnMut(W) -> W {
    move |step| {
        sum = add(sum, step);
        sum
    }
}
