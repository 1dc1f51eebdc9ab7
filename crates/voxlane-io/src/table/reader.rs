//! Reads a table of any length in batches of rows.

use std::path::Path;

use voxlane::{Array, DType, Error, Result};

use crate::OpenOptions;
use crate::headerless::{standard_input, standard_pipe};
use crate::input::Input;
use crate::text::columns::TextColumns;

/// The cells of a batch, unless it goes on to keep equal values together.
const BATCH: usize = 1 << 19;

pub(crate) enum Cell {
    Whole(i64),
    /// NaN if it is missing.
    Real(f64),
    Text(String),
}

pub(crate) type VisitRow<'a> = &'a mut dyn FnMut(&mut [Cell]) -> Result<()>;

/// A format of tables.
pub(crate) trait RowSource {
    fn names(&self) -> Vec<String>;

    fn first_text(&self, _column: usize) -> Option<String> {
        None
    }

    /// Visits all rows. It is false if their end showed that they were misread, which the next call will not do.
    fn each_row(&mut self, visit: VisitRow<'_>) -> Result<bool>;
}

/// What a whole column is like.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// As in the file. One that is repeated ends in `.1`, `.2` and so on.
    pub name: String,
    /// `i64` or `f64`, and none for text.
    pub dtype: Option<DType>,
    /// Whether it holds numbers that never fall.
    pub is_sorted: bool,
}

/// Some rows of a column.
pub enum Cells {
    /// Of its field's type.
    Numbers(Array),
    /// A missing one is empty.
    Text(Vec<String>),
}

/// A file of CSV, TSV or Parquet.
pub struct TableReader {
    source: Box<dyn RowSource>,
    fields: Vec<Field>,
    rows: usize,
}

impl TableReader {
    /// Reads the file through, to check it and to learn its columns. `-` is standard input.
    pub fn open(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        let (path, stop) = (path.as_ref(), options.stop.clone());
        let input = if path == Path::new("-") { standard_input(&standard_pipe()?, &stop)? } else { Input::open(path)? };
        let mut source: Box<dyn RowSource> = match &input.head(4)?[..] {
            #[cfg(feature = "parquet")]
            b"PAR1" => Box::new(super::parquet_rows::Rows::open(input, stop)?),
            #[cfg(not(feature = "parquet"))]
            b"PAR1" => return Err(crate::format::left_out(path, "parquet")),
            _ => Box::new(TextColumns::open(input, stop)?),
        };
        for _ in 0..2 {
            let mut fields = distinct_fields(source.names());
            let (mut latest, mut rows) = (vec![f64::NEG_INFINITY; fields.len()], 0);
            let is_right = source.each_row(&mut |cells| {
                for ((field, latest), cell) in fields.iter_mut().zip(&mut latest).zip(&*cells) {
                    field.dtype = match cell {
                        Cell::Whole(_) => field.dtype,
                        Cell::Real(_) => field.dtype.and(Some(DType::F64)),
                        Cell::Text(_) => None,
                    };
                    field.is_sorted &= cell.number() >= std::mem::replace(latest, cell.number());
                }
                rows += 1;
                Ok(())
            })?;
            if is_right {
                return Ok(Self { source, fields, rows });
            }
        }
        Err(Error::format(path, "the file changed while it was read; try again when it is complete"))
    }

    /// Its columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// In a text file, the first cell of a column that is no number, as in `line 3 has "n.d."`.
    pub fn first_text(&self, column: usize) -> Option<String> {
        self.source.first_text(column)
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Hands on all rows in at least one batch. None ends between rows with the same value in the column `together`.
    pub fn each_batch(
        &mut self,
        together: Option<usize>,
        take: &mut dyn FnMut(Vec<Cells>) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch { fields: &self.fields, columns: vec![Default::default(); self.fields.len()], rows: 0 };
        let mut latest = f64::NAN;
        self.source.each_row(&mut |cells| {
            let key = together.map_or(f64::NAN, |column| cells[column].number());
            if std::mem::replace(&mut latest, key) != key && batch.rows * cells.len() >= BATCH {
                take(batch.finish()?)?;
            }
            batch.add(cells);
            Ok(())
        })?;
        take(batch.finish()?)
    }
}

impl Cell {
    fn number(&self) -> f64 {
        match *self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
            Self::Text(_) => f64::NAN,
        }
    }
}

fn distinct_fields(names: Vec<String>) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for given in names {
        let mut tries = (0..).map(|turn| if turn == 0 { given.clone() } else { format!("{given}.{turn}") });
        let name = tries.find(|name| fields.iter().all(|field| field.name != *name)).unwrap_or_default();
        fields.push(Field { name, dtype: Some(DType::I64), is_sorted: true });
    }
    fields
}

struct Batch<'a> {
    fields: &'a [Field],
    /// The bits of each column's numbers, or its text.
    columns: Vec<(Vec<u64>, Vec<String>)>,
    rows: usize,
}

impl Batch<'_> {
    fn add(&mut self, cells: &mut [Cell]) {
        for ((field, (numbers, texts)), cell) in self.fields.iter().zip(&mut self.columns).zip(cells) {
            match (field.dtype, cell) {
                (None, Cell::Text(text)) => texts.push(std::mem::take(text)),
                (None, _) => texts.push(String::new()),
                (Some(DType::I64), Cell::Whole(value)) => numbers.push(*value as u64),
                (_, cell) => numbers.push(cell.number().to_bits()),
            }
        }
        self.rows += 1;
    }

    fn finish(&mut self) -> Result<Vec<Cells>> {
        let rows = std::mem::take(&mut self.rows);
        let column = |(field, own): (&Field, &mut (Vec<u64>, Vec<String>))| {
            let (numbers, texts) = std::mem::take(own);
            let Some(dtype) = field.dtype else { return Ok(Cells::Text(texts)) };
            let mut array = Array::zeros(dtype, &[rows])?;
            array.as_bytes_mut().copy_from_slice(bytemuck::cast_slice(&numbers));
            Ok(Cells::Numbers(array))
        };
        self.fields.iter().zip(&mut self.columns).map(column).collect()
    }
}
