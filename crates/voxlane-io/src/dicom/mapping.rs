//! What stored numbers stand for: a rescale, a modality table or a mapping to real-world values.

use dicom_dictionary_std::tags;
use voxlane::DType;

use super::Checked;
use super::attributes::Attributes;
use super::grid::Grid;
use crate::raw::Scale;

/// No file needs more ranges, and each costs time for every pixel.
const MAX_PIECES: usize = 256;

pub(super) enum Mapping {
    Line(Scale),
    /// Numbers beyond the table get the values at its ends.
    Table(Table),
    /// A number in none of these has no value.
    Pieces(Vec<Piece>),
}

pub(super) struct Table {
    /// The number of the first entry.
    pub first: f64,
    pub values: Vec<f64>,
    /// How many an entry may have.
    pub bits: u32,
}

pub(super) struct Piece {
    numbers: std::ops::RangeInclusive<f64>,
    mapping: Mapping,
}

/// The least and the greatest number of `bits` bits.
pub(super) fn range(signed: bool, bits: u32) -> [f64; 2] {
    let count = f64::from(bits).exp2();
    if signed { [-count / 2.0, count / 2.0 - 1.0] } else { [0.0, count - 1.0] }
}

/// Whether an integer type has these values.
pub(super) fn holds(dtype: DType, ends: [f64; 2]) -> bool {
    let [least, most] = range(dtype.is_signed_integer(), 8 * dtype.size() as u32);
    ends.iter().all(|end| (least..=most).contains(end))
}

/// A number of 16 bits that has the sign of the pixels.
fn signed_as(grid: &Grid, number: f64) -> f64 {
    if grid.dtype.is_signed_integer() { (number as u16 as i16).into() } else { number }
}

impl Table {
    /// The count of entries in a table's descriptor.
    pub fn claimed_len([count, ..]: [f64; 3]) -> usize {
        if count == 0.0 { 1 << 16 } else { count as usize }
    }

    /// One of entries that are 16-bit words, or bytes where the descriptor says so and they take no more room.
    pub fn read(descriptor: [f64; 3], data: &[u8], grid: &Grid) -> Option<Self> {
        let len = Self::claimed_len(descriptor);
        let values = match data.as_chunks().0.get(..len) {
            Some(words) => words.iter().map(|&word| u16::from_le_bytes(word).into()).collect(),
            None if descriptor[2] == 8.0 => data.get(..len)?.iter().map(|&byte| byte.into()).collect(),
            None => return None,
        };
        Some(Self::new(descriptor, values, grid))
    }

    pub fn new([_, first, bits]: [f64; 3], values: Vec<f64>, grid: &Grid) -> Self {
        let bits = if bits <= 8.0 && values.iter().all(|&value| value < 256.0) { 8 } else { 16 };
        Self { first: signed_as(grid, first), values, bits }
    }

    #[inline]
    pub fn value(&self, number: f64) -> f64 {
        self.values[((number - self.first) as usize).min(self.values.len() - 1)]
    }
}

impl Mapping {
    pub const NONE: Self = Self::Line(Scale { slope: 1.0, intercept: 0.0 });

    /// The rescale, dose scaling or table that a data set or functional group has.
    pub fn of_modality(own: &Attributes, grid: &Grid) -> Checked<Option<Self>> {
        if let Some(item) = own.items(tags::MODALITY_LUT_SEQUENCE).first() {
            let table = || Table::read(item.array(tags::LUT_DESCRIPTOR)?, item.bytes(tags::LUT_DATA)?, grid);
            return Ok(Some(Self::Table(table().ok_or("the modality table lacks entries")?)));
        }
        // Passing over a garbled rescale would give wrong values without a word.
        let number = |tag| match (own.array(tag), own.text(tag)) {
            (None, Some(text)) => Err(format!("the rescale {tag} is \"{text:.20}\", not a number")),
            (number, _) => Ok(number.map(|[number]| number)),
        };
        let slope = number(tags::DOSE_GRID_SCALING)?.or(number(tags::RESCALE_SLOPE)?);
        let intercept = number(tags::RESCALE_INTERCEPT)?;
        let scale =
            Scale { slope: slope.filter(|&slope| slope != 0.0).unwrap_or(1.0), intercept: intercept.unwrap_or(0.0) };
        Ok(slope.or(intercept).map(|_| Self::Line(scale)))
    }

    /// The mapping to real-world values that it has. Items in other units than the first are alternatives to it.
    pub fn of_real_world(own: &Attributes, grid: &Grid) -> Checked<Option<Self>> {
        let items = own.items(tags::REAL_WORLD_VALUE_MAPPING_SEQUENCE);
        let Some(first) = items.first() else { return Ok(None) };
        let alike = items.iter().filter(|item| item.bytes(tags::CODE_VALUE) == first.bytes(tags::CODE_VALUE));
        let pieces: Option<Vec<Piece>> = alike.map(|item| Piece::read(item, grid)).collect();
        let mut pieces =
            pieces.filter(|all| all.len() <= MAX_PIECES).ok_or("the real-world value mapping is garbled")?;
        let ends = match grid.dtype.is_float() {
            true => [f32::MIN, f32::MAX].map(f64::from),
            false => range(grid.dtype.is_signed_integer(), grid.bits),
        };
        let covers_all = ends.iter().all(|end| pieces[0].numbers.contains(end));
        let is_line = covers_all && matches!(pieces[0].mapping, Self::Line(_));
        Ok(Some(if is_line { pieces.swap_remove(0).mapping } else { Self::Pieces(pieces) }))
    }

    #[inline]
    pub fn value(&self, number: f64) -> f64 {
        match self {
            Self::Line(scale) => number * scale.slope + scale.intercept,
            Self::Table(table) => table.value(number),
            Self::Pieces(pieces) => {
                let piece = pieces.iter().find(|piece| piece.numbers.contains(&number));
                piece.map_or(f64::NAN, |piece| piece.mapping.value(number))
            }
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::Line(Scale { slope: 1.0, intercept: 0.0 }))
    }

    /// The ends of the values that the integers of `grid` can have, if those are all whole.
    pub fn whole_ends(&self, grid: &Grid) -> Option<[f64; 2]> {
        match self {
            Self::Line(scale) if scale.slope.fract() == 0.0 && scale.intercept.fract() == 0.0 => {
                Some(range(grid.dtype.is_signed_integer(), grid.bits).map(|number| self.value(number)))
            }
            Self::Table(table) => Some(range(false, table.bits)),
            _ => None,
        }
    }
}

impl Piece {
    fn read(item: &Attributes, grid: &Grid) -> Option<Self> {
        let whole = |tag| item.number(tag).filter(|_| !grid.dtype.is_float());
        let first = (item.number(tags::DOUBLE_FLOAT_REAL_WORLD_VALUE_FIRST_VALUE_MAPPED))
            .or(whole(tags::REAL_WORLD_VALUE_FIRST_VALUE_MAPPED).map(|number| signed_as(grid, number)))
            .unwrap_or(f64::NEG_INFINITY);
        // Some writers end the range of signed pixels with an unsigned number.
        let above_first = |number: f64| Some(signed_as(grid, number)).filter(|&last| last >= first).unwrap_or(number);
        let last = (item.number(tags::DOUBLE_FLOAT_REAL_WORLD_VALUE_LAST_VALUE_MAPPED))
            .or(whole(tags::REAL_WORLD_VALUE_LAST_VALUE_MAPPED).map(above_first))
            .unwrap_or(f64::INFINITY);
        let mapping = match item.bytes(tags::REAL_WORLD_VALUE_LUT_DATA).filter(|data| data.len() >= 8) {
            Some(data) => {
                let values = Vec::from_iter(data.as_chunks().0.iter().map(|&value| f64::from_le_bytes(value)));
                (values.len() as f64 > last - first).then_some(Mapping::Table(Table { first, values, bits: 64 }))?
            }
            None => Mapping::Line(Scale {
                slope: item.number(tags::REAL_WORLD_VALUE_SLOPE).filter(|&slope| slope != 0.0)?,
                intercept: item.number(tags::REAL_WORLD_VALUE_INTERCEPT)?,
            }),
        };
        (first <= last).then_some(Self { numbers: first..=last, mapping })
    }
}
