//! The binary table of a compressed image, which has a row for each tile and their bytes in a heap.

use std::io::Read;

use voxlane::Result;

use super::header::Hdu;
use crate::input::{At, Input};
use crate::memory::Buffer;

/// A few numbers for each tile take far less.
const MAX_ROW: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Column {
    /// Where it starts in a row.
    offset: usize,
    /// The letter of its type; `P` or `Q` if it points into the heap.
    code: u8,
    /// The bytes of each element that it points to.
    element_size: usize,
}

pub(super) struct Table {
    pub input: Input,
    pub rows: usize,
    columns: Vec<(String, Column)>,
    row_len: usize,
    start: u64,
    heap: std::ops::Range<u64>,
}

/// The bytes of an element of a type.
fn size(code: u8) -> Option<usize> {
    match code {
        b'L' | b'B' | b'A' => Some(1),
        b'I' => Some(2),
        b'J' | b'E' => Some(4),
        b'K' | b'D' | b'C' | b'P' => Some(8),
        b'M' | b'Q' => Some(16),
        _ => None,
    }
}

impl Table {
    /// The file must be known to hold the data of `hdu`.
    pub fn new(input: Input, hdu: &Hdu) -> Result<Self> {
        let cards = &hdu.cards;
        let [rows, row_len] = hdu.shape("")?[..] else { return Err(cards.invalid("NAXIS")) };
        let mut columns = Vec::new();
        let mut offset = 0;
        for number in 1..=cards.required_number::<u16>("TFIELDS")? {
            let name = format!("TFORM{number}");
            let form = cards.required(&name)?;
            let codes = form.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let count = if codes == form { Some(1) } else { form[..form.len() - codes.len()].parse::<u16>().ok() };
            let code = codes.bytes().next().unwrap_or_default();
            let (count, width) = count.zip(size(code)).ok_or_else(|| cards.invalid(&name))?;
            let element_size = codes.as_bytes().get(1).copied().and_then(size).unwrap_or(1);
            let title = cards.get(&format!("TTYPE{number}")).unwrap_or_default().to_ascii_uppercase();
            columns.extend((count > 0).then_some((title, Column { offset, code, element_size })));
            offset += usize::from(count) * width;
        }
        if offset != row_len || row_len > MAX_ROW {
            return Err(cards.invalid("NAXIS1"));
        }
        let start = hdu.data_start;
        let heap_start = start.saturating_add(cards.number("THEAP")?.unwrap_or((rows * row_len) as u64));
        Ok(Self { input, rows, columns, row_len, start, heap: heap_start..start + hdu.data_len()? })
    }

    pub fn column(&self, name: &str) -> Option<Column> {
        self.columns.iter().find(|(title, _)| title == name).map(|&(_, column)| column)
    }

    fn bytes(&self, offset: u64, len: usize) -> Result<Buffer> {
        let mut bytes = Buffer::zeros(len).map_err(|error| self.input.error(error))?;
        At::new(&self.input.file, offset).read_exact(&mut bytes).map_err(|error| self.input.error(error))?;
        Ok(bytes)
    }

    pub fn row(&self, number: usize) -> Result<Buffer> {
        self.bytes(self.start + (number * self.row_len) as u64, self.row_len)
    }

    /// The bytes that a row's cell points to, of which there may be `most`; none if there are none.
    pub fn heap(&self, row: &[u8], column: Option<Column>, most: usize) -> Result<Option<Buffer>> {
        let Some(column) = column else { return Ok(None) };
        let cell = column.cell(row);
        let (count, offset) = cell.split_at(cell.len() / 2);
        let len = big_endian(count).saturating_mul(column.element_size as u64);
        let start = self.heap.start.saturating_add(big_endian(offset));
        match len {
            0 if matches!(column.code, b'P' | b'Q') => Ok(None),
            _ if matches!(column.code, b'P' | b'Q')
                && len <= most as u64
                && start.saturating_add(len) <= self.heap.end =>
            {
                self.bytes(start, len as usize).map(Some)
            }
            _ => Err(self.input.damaged(format!("a tile claims {len} bytes at byte {start}"))),
        }
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Column {
    fn cell(self, row: &[u8]) -> &[u8] {
        &row[self.offset..][..size(self.code).unwrap_or(0)]
    }

    /// Its number in a row; NaN if it holds none.
    pub fn number(self, row: &[u8]) -> f64 {
        let bits = big_endian(self.cell(row));
        match self.code {
            b'I' => (bits as i16).into(),
            b'J' => (bits as i32).into(),
            b'K' => bits as i64 as f64,
            b'E' => f32::from_bits(bits as u32).into(),
            b'D' => f64::from_bits(bits),
            _ => f64::NAN,
        }
    }
}
