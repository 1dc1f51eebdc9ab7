//! Stores values as another type, and refuses to change one unless that is asked for.

use std::path::{Path, PathBuf};

use bytemuck::{Pod, pod_read_unaligned};
use half::f16;
use voxlane::{Array, DType, Error, Result, Scalar, View};

use crate::format::Target;
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::writer::Encoder;

/// Elements that are converted at a time.
pub(crate) const SLAB: usize = 1 << 18;

struct Casting {
    inner: Box<dyn Encoder>,
    stored: DType,
    lossy: bool,
    path: PathBuf,
}

/// Lets `inner`, which takes `stored`, take the type of `target`.
pub(crate) fn to(stored: DType, target: &Target<'_>, inner: Box<dyn Encoder>) -> Box<dyn Encoder> {
    if stored == target.dtype {
        return inner;
    }
    Box::new(Casting { inner, stored, lossy: target.options.lossy, path: target.path.into() })
}

/// The values of dense elements.
pub(crate) fn load(dtype: DType, bytes: &[u8]) -> Vec<Scalar> {
    fn each<T: Pod>(bytes: &[u8], value: impl Fn(T) -> Scalar) -> Vec<Scalar> {
        bytes.chunks_exact(size_of::<T>()).map(|element| value(pod_read_unaligned(element))).collect()
    }
    match dtype {
        DType::Bool => each(bytes, |byte: u8| (byte != 0).into()),
        DType::U8 => each::<u8>(bytes, Scalar::from),
        DType::I8 => each::<i8>(bytes, Scalar::from),
        DType::U16 => each::<u16>(bytes, Scalar::from),
        DType::I16 => each::<i16>(bytes, Scalar::from),
        DType::U32 => each::<u32>(bytes, Scalar::from),
        DType::I32 => each::<i32>(bytes, Scalar::from),
        DType::U64 => each::<u64>(bytes, Scalar::from),
        DType::I64 => each::<i64>(bytes, Scalar::from),
        DType::F16 => each(bytes, |value: f16| value.to_f64().into()),
        DType::F32 => each::<f32>(bytes, Scalar::from),
        _ => each::<f64>(bytes, Scalar::from),
    }
}

/// Stores the nearest element to each value.
fn store(values: &[Scalar], dtype: DType, bytes: &mut [u8]) {
    fn each<T: Pod>(values: &[Scalar], bytes: &mut [u8], nearest: impl Fn(Scalar) -> T) {
        for (element, &value) in bytes.chunks_exact_mut(size_of::<T>()).zip(values) {
            element.copy_from_slice(bytemuck::bytes_of(&nearest(value)));
        }
    }
    macro_rules! integer {
        ($t:ty, $highest:expr) => {
            each(values, bytes, |value| match value {
                Scalar::Int(whole) => whole.clamp(<$t>::MIN.into(), $highest.into()) as $t,
                Scalar::Float(value) => (value.round_ties_even() as $t).min($highest),
            })
        };
    }
    let clipped = |value: Scalar, most: f64| match value.to_f64() {
        value if value.is_finite() => value.clamp(-most, most),
        value => value,
    };
    match dtype {
        DType::Bool => integer!(u8, 1u8),
        DType::U8 => integer!(u8, u8::MAX),
        DType::I8 => integer!(i8, i8::MAX),
        DType::U16 => integer!(u16, u16::MAX),
        DType::I16 => integer!(i16, i16::MAX),
        DType::U32 => integer!(u32, u32::MAX),
        DType::I32 => integer!(i32, i32::MAX),
        DType::U64 => integer!(u64, u64::MAX),
        DType::I64 => integer!(i64, i64::MAX),
        DType::F16 => each(values, bytes, |value| f16::from_f64(clipped(value, f16::MAX.into()))),
        DType::F32 => each(values, bytes, |value| clipped(value, f32::MAX.into()) as f32),
        _ => each(values, bytes, Scalar::to_f64),
    }
}

fn is_same(a: Scalar, b: Scalar) -> bool {
    match (a, b) {
        (Scalar::Int(whole), Scalar::Float(value)) | (Scalar::Float(value), Scalar::Int(whole)) => {
            value.fract() == 0.0 && value as i128 == whole
        }
        (Scalar::Float(a), Scalar::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
        _ => a == b,
    }
}

/// The values as the file at `path` stores them.
pub(crate) fn convert(from: &View<'_>, stored: DType, lossy: bool, path: &Path, stop: &Stop) -> Result<Array> {
    let mut converted = Array::zeros(stored, from.shape())?;
    let mut rest = converted.as_bytes_mut();
    for slab in slabs(from.shape(), SLAB) {
        stop.check()?;
        let values = load(from.dtype(), from.slice(&slab.start, &slab.shape).to_array()?.as_bytes());
        let bytes;
        (bytes, rest) = rest.split_at_mut(values.len() * stored.size());
        store(&values, stored, bytes);
        let mut pairs = values.into_iter().zip(if lossy { Vec::new() } else { load(stored, bytes) });
        if let Some((value, nearest)) = pairs.find(|&(value, nearest)| !is_same(value, nearest)) {
            let loss = format!("{path:?} is stored as {stored}, which turns the value {value} into {nearest}");
            let remedy = "choose another format or type, or set this option to round and clip";
            return Err(Error::argument("lossy", format!("{loss}; {remedy}")));
        }
    }
    Ok(converted)
}

impl Encoder for Casting {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        // The box goes on whole, so that a chunked format gets whole chunks.
        let converted = convert(from, self.stored, self.lossy, &self.path, stop)?;
        self.inner.write(start, &converted.view(), stop)
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        self.inner.finish(stop)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.inner.chunk_shape()
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.inner.holds(start, shape)
    }
}
