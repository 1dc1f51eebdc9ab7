//! Tables as text.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use bytemuck::pod_read_unaligned as read;
use half::f16;
use voxlane::{Array, DType, Error, Result};

use super::{Column, RowWriter};
use crate::stop::Stop;

/// Cells between two looks at the request to stop.
const CELLS_PER_CHECK: usize = 1 << 16;

pub(super) struct Writer<'a> {
    file: BufWriter<&'a mut dyn Write>,
    /// The name of `file` in an error.
    path: PathBuf,
    separator: u8,
    width: usize,
    /// How many cells have been written.
    cells: usize,
}

impl<'a> Writer<'a> {
    /// Starts a table of `width` columns without names.
    pub fn new(file: &'a mut dyn Write, path: PathBuf, separator: u8, width: usize) -> Self {
        Self { file: BufWriter::with_capacity(256 << 10, file), path, separator, width, cells: 0 }
    }

    pub fn with_header(
        file: &'a mut dyn Write,
        path: PathBuf,
        separator: u8,
        columns: &[(&str, Option<DType>)],
    ) -> Result<Self> {
        let mut writer = Self::new(file, path, separator, columns.len());
        columns.iter().try_for_each(|(name, _)| writer.write_text(name, &Stop::default()))?;
        Ok(writer)
    }

    /// Starts a matrix with `+` if its first `elements` are a row of 0, 1, 2 and so on, which is also the header of pandas.
    /// Integers that go on counting are not taken for one.
    pub fn set_apart_from_header(&mut self, dtype: DType, elements: &[u8]) -> Result<()> {
        let is_its_place = |(place, element): &(usize, &[u8])| {
            let mut cell = Vec::new();
            spell(&mut cell, dtype, element).is_ok() && cell == place.to_string().as_bytes()
        };
        let counting = elements.chunks_exact(dtype.size()).enumerate().take_while(is_its_place).count();
        if self.width > 1 && (self.width..elements.len() / dtype.size()).contains(&counting) {
            self.file.write_all(b"+").map_err(|error| Error::io(&self.path, error))?;
        }
        Ok(())
    }

    /// Appends one element as the next cell.
    pub fn write_cell(&mut self, dtype: DType, element: &[u8], stop: &Stop) -> Result<()> {
        self.append(stop, |file| spell(file, dtype, element))
    }

    fn write_text(&mut self, text: &str, stop: &Stop) -> Result<()> {
        self.append(stop, |file| write!(file, "\"{}\"", defused(text).replace('"', "\"\"")))
    }

    /// Appends the cell that `write` spells, and ends the row if that fills it.
    fn append(
        &mut self,
        stop: &Stop,
        write: impl FnOnce(&mut BufWriter<&'a mut dyn Write>) -> io::Result<()>,
    ) -> Result<()> {
        if self.cells.is_multiple_of(CELLS_PER_CHECK) {
            stop.check()?;
        }
        self.cells += 1;
        let end = if self.cells.is_multiple_of(self.width) { b'\n' } else { self.separator };
        let written = write(&mut self.file).and_then(|()| self.file.write_all(&[end]));
        written.map_err(|error| Error::io(&self.path, error))
    }
}

/// A column whose cells are quick to reach.
enum Dense<'a> {
    Numbers(Array),
    Text(&'a [&'a str]),
}

impl RowWriter for Writer<'_> {
    fn write(&mut self, columns: &[Column<'_>], stop: &Stop) -> Result<()> {
        let dense = columns.iter().map(|column| match column {
            Column::Numbers(values) => values.to_array().map(Dense::Numbers),
            Column::Text(cells) => Ok(Dense::Text(cells)),
        });
        let dense = dense.collect::<Result<Vec<_>>>()?;
        for row in 0..columns.first().map_or(0, |column| column.shape()[0]) {
            for column in &dense {
                match column {
                    Dense::Numbers(values) => {
                        let size = values.dtype().size();
                        self.write_cell(values.dtype(), &values.as_bytes()[row * size..][..size], stop)?;
                    }
                    Dense::Text(cells) => self.write_text(cells[row], stop)?,
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush().map_err(|error| Error::io(&self.path, error))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()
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
