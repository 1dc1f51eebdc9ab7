//! Tables as text.

use std::io::{self, BufWriter, Write};

use bytemuck::pod_read_unaligned as read;
use half::f16;
use voxlane::{DType, Error, Result, View};

use super::RowWriter;
use crate::staging::StagedFile;
use crate::stop::Stop;

/// Cells between two looks at the request to stop.
const CELLS_PER_CHECK: usize = 1 << 16;

pub(super) struct Writer<'a> {
    file: BufWriter<&'a mut StagedFile>,
    separator: u8,
    width: usize,
    /// How many cells have been written.
    cells: usize,
}

impl<'a> Writer<'a> {
    /// Starts a table of `width` columns without names.
    pub fn new(file: &'a mut StagedFile, separator: u8, width: usize) -> Self {
        Self { file: BufWriter::with_capacity(256 << 10, file), separator, width, cells: 0 }
    }

    pub fn with_header(file: &'a mut StagedFile, separator: u8, columns: &[(&str, DType)]) -> Result<Self> {
        let mut writer = Self::new(file, separator, columns.len());
        writer.write_header(columns).map_err(|error| writer.error(error))?;
        Ok(writer)
    }

    fn write_header(&mut self, columns: &[(&str, DType)]) -> io::Result<()> {
        let mut style = csv::WriterBuilder::new();
        let mut header =
            style.delimiter(self.separator).quote_style(csv::QuoteStyle::Always).from_writer(&mut self.file);
        header.write_record(columns.iter().map(|(name, _)| defused(name)))?;
        header.flush()
    }

    /// Appends one element as the next cell, and ends the row if that fills it.
    pub fn write_cell(&mut self, dtype: DType, element: &[u8], stop: &Stop) -> Result<()> {
        if self.cells.is_multiple_of(CELLS_PER_CHECK) {
            stop.check()?;
        }
        self.cells += 1;
        let end = if self.cells.is_multiple_of(self.width) { b'\n' } else { self.separator };
        let written = spell(&mut self.file, dtype, element).and_then(|()| self.file.write_all(&[end]));
        written.map_err(|error| self.error(error))
    }

    fn error(&self, error: io::Error) -> Error {
        Error::io(self.file.get_ref().path(), error)
    }
}

impl RowWriter for Writer<'_> {
    fn write(&mut self, columns: &[View<'_>], stop: &Stop) -> Result<()> {
        let columns = columns.iter().map(View::to_array).collect::<Result<Vec<_>>>()?;
        for row in 0..columns.first().map_or(0, |column| column.shape()[0]) {
            for column in &columns {
                let size = column.dtype().size();
                self.write_cell(column.dtype(), &column.as_bytes()[row * size..][..size], stop)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.file.flush().map_err(|error| self.error(error))
    }
}

/// `text` in a form that no spreadsheet runs as a formula, which quotes alone do not prevent.
fn defused(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// Writes an element. Floats get the fewest digits that give their exact value when read as `f64`.
fn spell(to: &mut impl Write, dtype: DType, element: &[u8]) -> io::Result<()> {
    match dtype {
        DType::Bool => write!(to, "{}", u8::from(element[0] != 0)),
        DType::I8 => write!(to, "{}", read::<i8>(element)),
        DType::U16 => write!(to, "{}", read::<u16>(element)),
        DType::I16 => write!(to, "{}", read::<i16>(element)),
        DType::U32 => write!(to, "{}", read::<u32>(element)),
        DType::I32 => write!(to, "{}", read::<i32>(element)),
        DType::U64 => write!(to, "{}", read::<u64>(element)),
        DType::I64 => write!(to, "{}", read::<i64>(element)),
        DType::F16 => write!(to, "{:?}", f64::from(read::<f16>(element))),
        DType::F32 => write!(to, "{:?}", f64::from(read::<f32>(element))),
        DType::F64 => write!(to, "{:?}", read::<f64>(element)),
        _ => write!(to, "{}", element[0]),
    }
}
