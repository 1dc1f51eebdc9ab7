//! The types of elements, as far as images and their attributes need them.

use half::f16;
use hdf5_reader::Datatype;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::datatype;
use voxlane::{DType, Scalar};

use super::file::Parsed;

/// A type of number that Voxlane has.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    pub dtype: DType,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Number(Number),
    /// What may be an image's elements, but has no type in Voxlane, by name.
    Exotic(&'static str),
    /// Text of this many bytes.
    Text(usize),
    /// Text that lies in a heap.
    HeapText,
    /// A list of the addresses of objects, which lies in a heap.
    References,
    Other,
}

/// Text that ends at the first zero, if there is one.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn integer(size: usize, is_signed: bool) -> Option<DType> {
    let types = match is_signed {
        true => [DType::I8, DType::I16, DType::I32, DType::I64],
        false => [DType::U8, DType::U16, DType::U32, DType::U64],
    };
    types.into_iter().find(|dtype| dtype.size() == size)
}

/// The IEEE type with this size, place and width of the exponent and of the mantissa, and bias.
fn float(size: usize, fields: &[u8], bias: u32) -> Option<DType> {
    match (size, fields, bias) {
        (2, [10, 5, 0, 10], 15) => Some(DType::F16),
        (4, [23, 8, 0, 23], 127) => Some(DType::F32),
        (8, [52, 11, 0, 52], 1023) => Some(DType::F64),
        _ => None,
    }
}

/// Whether a type is the enumeration that h5py stores NumPy's bool as.
fn is_bool(message: &[u8]) -> Parsed<bool> {
    let parsed = datatype::parse(&mut Cursor::new(message), message.len())?;
    let Datatype::Enum { members, .. } = parsed.datatype else { return Ok(false) };
    let members = Vec::from_iter(members.iter().map(|member| (&member.name[..], &member.value[..])));
    Ok(matches!(members[..], [("FALSE", [0]), ("TRUE", [1])]))
}

impl Element {
    /// That of a datatype message.
    pub fn parse(message: &[u8]) -> Parsed<Self> {
        const VAX_ORDER: u8 = 0x40;

        let mut cursor = Cursor::new(message);
        let class = cursor.read_u8()? & 15;
        let flags = cursor.read_bytes(3)?[0];
        let size = cursor.read_u32_le()? as usize;
        let number = |dtype| Self::Number(Number { dtype, big_endian: flags & 1 != 0 });
        let base_class = cursor.peek_bytes(1).ok().map(|next| next[0] & 15);
        let mut uses_every_bit =
            || Parsed::Ok(cursor.read_u16_le()? == 0 && usize::from(cursor.read_u16_le()?) == 8 * size);
        Ok(match class {
            0 | 4 => {
                let is_whole = uses_every_bit()?;
                let dtype = integer(size, class == 0 && flags & 8 != 0).filter(|_| is_whole);
                dtype.map_or(Self::Exotic("integers of other than 8, 16, 32 or 64 bits"), number)
            }
            1 => {
                let is_whole = uses_every_bit()? && flags & VAX_ORDER == 0;
                let dtype = float(size, cursor.read_bytes(4)?, cursor.read_u32_le()?).filter(|_| is_whole);
                dtype.map_or(Self::Exotic("floats other than f16, f32 and f64"), number)
            }
            3 => Self::Text(size),
            6 => Self::Exotic("records or complex numbers"),
            8 if size == 1 && is_bool(message)? => number(DType::Bool),
            8 if base_class == Some(0) => Self::parse(&message[8..])?,
            9 if flags & 15 == 1 => Self::HeapText,
            9 if base_class == Some(7) => Self::References,
            10 => Self::Exotic("arrays as elements"),
            11 => Self::Exotic("complex numbers"),
            _ => Self::Other,
        })
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.dtype.fmt(f),
            Self::Exotic(name) => f.write_str(name),
            Self::Text(_) | Self::HeapText => f.write_str("text"),
            Self::References | Self::Other => f.write_str("elements that are no numbers"),
        }
    }
}

impl Number {
    /// The value of one element.
    pub fn value(self, element: &[u8]) -> Scalar {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.big_endian { element.iter().fold(0, append) } else { element.iter().rfold(0, append) };
        let unused = 64 - 8 * self.dtype.size();
        match self.dtype {
            DType::F16 => Scalar::Float(f16::from_bits(bits as u16).into()),
            DType::F32 => Scalar::Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Scalar::Float(f64::from_bits(bits)),
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => Scalar::Int(((bits << unused) as i64 >> unused).into()),
            _ => Scalar::Int(bits.into()),
        }
    }

    /// Whether the bytes of an element are not in this machine's order.
    pub fn is_swapped(self) -> bool {
        self.big_endian != cfg!(target_endian = "big")
    }
}
