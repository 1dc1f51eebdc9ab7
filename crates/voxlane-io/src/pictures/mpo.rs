//! The index of further JPEGs that follow the first in one file (MPO), which has the form of a TIFF directory.

use exif::{Context, In, Tag, Value};

/// A further picture that is no preview.
pub(super) struct Entry {
    pub offset: u64,
    /// Whether it is declared as a view of its own: of a stereo pair, a panorama or several angles.
    pub is_view: bool,
}

/// The entries of an `index` that lies at the byte `start`.
pub(super) fn others(index: Vec<u8>, start: u64) -> Vec<Entry> {
    const ENTRIES: Tag = Tag(Context::Tiff, 0xb002);
    const UNDEFINED: u32 = 0;
    const VIEW: u32 = 2;
    const PRIMARY: u32 = 3;
    let read = exif::Reader::new().continue_on_error(true).read_raw(index);
    let Ok(fields) = read.or_else(|error| error.distill_partial_result(drop)) else { return Vec::new() };
    let Some(Value::Undefined(list, _)) = fields.get_field(ENTRIES, In::PRIMARY).map(|field| &field.value) else {
        return Vec::new();
    };
    let number = if fields.little_endian() { u32::from_le_bytes } else { u32::from_be_bytes };
    // Each has its attributes, its length, its offset and the pictures that depend on it.
    let entry = |fields: &[[u8; 4]]| {
        let class = (number(fields[0]) >> 16) & 0xff;
        let entry = Entry { offset: start + u64::from(number(fields[2])), is_view: class == VIEW };
        matches!(class, UNDEFINED | VIEW | PRIMARY).then_some(entry)
    };
    list.as_chunks().0.chunks_exact(4).skip(1).filter_map(entry).collect()
}
