//! The bytes of NIfTI-1 and NIfTI-2 headers, which hold the same fields at different places and widths.

use voxlane::DType::{self, F32, F64, I16, I32, I64, U8};
use voxlane::{Layout, View};

/// The offset and type of a field, or of the first element of a list, in NIfTI-1 and in NIfTI-2.
#[derive(Clone, Copy)]
pub(super) struct Field([(usize, DType); 2]);

const SIZEOF_HDR: Field = Field([(0, I32), (0, I32)]);
pub(super) const DIM_INFO: Field = Field([(39, U8), (524, U8)]);
pub(super) const DIM: Field = Field([(40, I16), (16, I64)]);
pub(super) const INTENT: Field = Field([(68, I16), (504, I32)]);
pub(super) const DATATYPE: Field = Field([(70, I16), (12, I16)]);
pub(super) const BITPIX: Field = Field([(72, I16), (14, I16)]);
pub(super) const PIXDIM: Field = Field([(76, F32), (104, F64)]);
pub(super) const VOX_OFFSET: Field = Field([(108, F32), (168, I64)]);
/// `scl_slope` and `scl_inter`.
pub(super) const SCALE: Field = Field([(112, F32), (176, F64)]);
pub(super) const XYZT_UNITS: Field = Field([(123, U8), (500, I32)]);
pub(super) const TOFFSET: Field = Field([(136, F32), (216, F64)]);
/// `qform_code` and `sform_code`.
pub(super) const FORM_CODES: Field = Field([(252, I16), (344, I32)]);
/// `quatern_b` to `qoffset_z`.
pub(super) const QFORM: Field = Field([(256, F32), (352, F64)]);
/// `srow_x` to `srow_z`.
pub(super) const SFORM: Field = Field([(280, F32), (400, F64)]);
pub(super) const INTENT_NAME: Field = Field([(328, U8), (508, U8)]);

const SIZES: [usize; 2] = [348, 540];
const MAGIC_OFFSETS: [usize; 2] = [344, 4];

/// A whole header.
pub(super) struct Header {
    bytes: Vec<u8>,
    pub version2: bool,
    pub big_endian: bool,
}

impl Header {
    /// A header in this machine's byte order, with its size and magic set.
    pub fn new(version2: bool, paired: bool) -> Self {
        let size = SIZES[usize::from(version2)];
        let mut header = Self { bytes: vec![0; size], version2, big_endian: cfg!(target_endian = "big") };
        header.set(SIZEOF_HDR, &[size as f64]);
        let (magic, at) = (header.magic(paired), MAGIC_OFFSETS[usize::from(version2)]);
        header.bytes[at..at + magic.len()].copy_from_slice(magic);
        header
    }

    /// Whether a file that starts with `head` is version 2, and whether it is big-endian, going by its first field.
    pub fn kind(head: &[u8]) -> Option<(bool, bool)> {
        let first = *head.first_chunk()?;
        let version = |size: u32| SIZES.iter().position(|&known| known == size as usize).map(|i| i == 1);
        let little = version(u32::from_le_bytes(first)).map(|version2| (version2, false));
        little.or(version(u32::from_be_bytes(first)).map(|version2| (version2, true)))
    }

    /// The header at the start of `head`, if all of it is there.
    pub fn parse(head: &[u8]) -> Option<Self> {
        let (version2, big_endian) = Self::kind(head)?;
        Some(Self { bytes: head.get(..SIZES[usize::from(version2)])?.to_vec(), version2, big_endian })
    }

    fn magic(&self, paired: bool) -> &'static [u8] {
        match (self.version2, paired) {
            (false, false) => b"n+1\0",
            (false, true) => b"ni1\0",
            (true, false) => b"n+2\0\r\n\x1a\n",
            (true, true) => b"ni2\0\r\n\x1a\n",
        }
    }

    /// Whether the array is in a file of its own; `None` if the magic is not NIfTI's.
    pub fn is_paired(&self) -> Option<bool> {
        let found = &self.bytes[MAGIC_OFFSETS[usize::from(self.version2)]..];
        [false, true].into_iter().find(|&paired| found.starts_with(&self.magic(paired)[..4]))
    }

    /// The size with the four bytes that announce extensions: the first place at which an array can follow.
    pub fn padded_size(&self) -> usize {
        self.bytes.len() + 4
    }

    /// The bytes, and an announcement of no extensions.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.resize(self.padded_size(), 0);
        self.bytes
    }

    /// The first `N` numbers of a field. An `f64` holds every length and offset that a real file can have.
    pub fn get<const N: usize>(&self, field: Field) -> [f64; N] {
        let (offset, dtype) = field.0[usize::from(self.version2)];
        let swapped = self.big_endian != cfg!(target_endian = "big");
        let list = Layout::c_order(dtype, &[N])
            .and_then(|layout| View::from_bytes(&self.bytes[offset..], layout.byte_swapped(swapped)))
            .expect("every field lies within the header");
        std::array::from_fn(|i| list.get(&[i]).to_f64())
    }

    /// Sets the first numbers of a field in a header made by [`Header::new`].
    pub fn set(&mut self, field: Field, numbers: &[f64]) {
        let (offset, dtype) = field.0[usize::from(self.version2)];
        for (bytes, &number) in self.bytes[offset..].chunks_exact_mut(dtype.size()).zip(numbers) {
            match dtype {
                U8 => bytes[0] = number as u8,
                I16 => bytes.copy_from_slice(&(number as i16).to_ne_bytes()),
                I32 => bytes.copy_from_slice(&(number as i32).to_ne_bytes()),
                I64 => bytes.copy_from_slice(&(number as i64).to_ne_bytes()),
                F32 => bytes.copy_from_slice(&(number as f32).to_ne_bytes()),
                _ => bytes.copy_from_slice(&number.to_ne_bytes()),
            }
        }
    }
}
