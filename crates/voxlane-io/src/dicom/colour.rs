//! Red, green and blue from a palette's indices, or from luminance and chrominance.

use dicom_dictionary_std::tags;
use voxlane::DType;

use super::attributes::Attributes;
use super::grid::Grid;
use super::mapping::Table;

/// The tables of red, green and blue.
pub(super) struct Palette(pub [Table; 3]);

impl Palette {
    /// `None` if a table is missing or garbled.
    pub fn read(top: &Attributes, grid: &Grid) -> Option<Self> {
        let descriptor = top.array(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR)?;
        let table = |plain, segmented| match top.bytes(plain) {
            Some(data) => Table::read(descriptor, data, grid),
            None => {
                let codes = match descriptor[2] {
                    8.0 => top.bytes(segmented)?.iter().map(|&byte| byte.into()).collect(),
                    _ => top.numbers(segmented)?,
                };
                Some(Table::new(descriptor, expand(&codes, Table::claimed_len(descriptor))?, grid))
            }
        };
        Some(Self([
            table(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA, tags::SEGMENTED_RED_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
            table(tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA, tags::SEGMENTED_GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
            table(tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA, tags::SEGMENTED_BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
        ]))
    }

    pub fn dtype(&self) -> DType {
        if self.0.iter().all(|table| table.bits == 8) { DType::U8 } else { DType::U16 }
    }
}

/// The `len` entries of a table that is made of lists and ramps. Segments that repeat others are not supported.
fn expand(mut codes: &[f64], len: usize) -> Option<Vec<f64>> {
    let mut values: Vec<f64> = Vec::new();
    while values.len() < len {
        match *codes.split_off(..2)? {
            [0.0, count] => values.extend(codes.split_off(..count as usize)?),
            [1.0, count] => {
                let (from, to) = (*values.last()?, *codes.split_off_first()?);
                let ramp = |step: u32| (from + (to - from) * f64::from(step) / count).round_ties_even();
                values.extend((1..=count as u32).map(ramp));
            }
            _ => return None,
        }
    }
    values.truncate(len);
    Some(values)
}

/// Turns pixels of little-endian cells with `bits` bits from YBR_FULL into RGB, by ITU-R BT.601.
pub(super) fn ybr_to_rgb(cells: &mut [u8], size: usize, bits: u32) {
    let middle = (1u32 << (bits - 1)) as f32;
    let convert = |[y, blue, red]: [f32; 3]| {
        let (blue, red) = (blue - middle, red - middle);
        let green = y - (0.114 * 1.772 / 0.587) * blue - (0.299 * 1.402 / 0.587) * red;
        [y + 1.402 * red, green, y + 1.772 * blue].map(|value| (value + 0.5).min(2.0 * middle - 1.0))
    };
    if size == 1 {
        for pixel in cells.as_chunks_mut::<3>().0 {
            *pixel = convert(pixel.map(f32::from)).map(|value| value as u8);
        }
    } else {
        for pixel in cells.as_chunks_mut::<2>().0.as_chunks_mut::<3>().0 {
            *pixel =
                convert(pixel.map(|cell| u16::from_le_bytes(cell).into())).map(|value| (value as u16).to_le_bytes());
        }
    }
}
