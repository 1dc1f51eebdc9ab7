//! Reads the rows of a Parquet file.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use voxlane::{Error, Result};

use super::reader::{Cell, RowSource, VisitRow};
use crate::input::Input;
use crate::stop::Stop;

/// The column in which pandas keeps the rows' numbers.
const INDEX: &str = "__index_level_0__";

pub(super) struct Rows {
    input: Input,
    stop: Stop,
    file: SerializedFileReader<std::fs::File>,
}

/// The library also panics on some damaged files.
fn guarded<T>(input: &Input, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(|_| input.damaged("it is no valid Parquet"))?;
    outcome.map_err(|error| {
        Error::format(&input.path, format!("{error}; save the table as CSV, or as Parquet with Snappy compression"))
    })
}

impl Rows {
    pub fn open(input: Input, stop: Stop) -> Result<Self> {
        let file = input.file.try_clone().map_err(|error| input.error(error))?;
        Ok(Self { file: guarded(&input, || SerializedFileReader::new(file))?, input, stop })
    }

    fn cell(&self, name: &str, field: Field) -> Result<Cell> {
        Ok(match field {
            Field::Null => Cell::Real(f64::NAN),
            Field::Bool(value) => Cell::Whole(value.into()),
            Field::Byte(value) => Cell::Whole(value.into()),
            Field::Short(value) => Cell::Whole(value.into()),
            Field::Int(value) => Cell::Whole(value.into()),
            Field::Long(value) => Cell::Whole(value),
            Field::UByte(value) => Cell::Whole(value.into()),
            Field::UShort(value) => Cell::Whole(value.into()),
            Field::UInt(value) => Cell::Whole(value.into()),
            Field::ULong(value) if i64::try_from(value).is_ok() => Cell::Whole(value as i64),
            Field::Float16(value) => Cell::Real(value.into()),
            Field::Float(value) => Cell::Real(value.into()),
            Field::Double(value) => Cell::Real(value),
            Field::Str(text) => Cell::Text(text),
            _ => {
                let problem = format!("the column {name:?} holds neither plain numbers nor text; drop or convert it");
                return Err(Error::format(&self.input.path, problem));
            }
        })
    }
}

impl RowSource for Rows {
    fn names(&self) -> Vec<String> {
        let fields = self.file.metadata().file_metadata().schema().get_fields();
        fields.iter().map(|field| field.name().to_owned()).filter(|name| name != INDEX).collect()
    }

    fn each_row(&mut self, visit: VisitRow<'_>) -> Result<bool> {
        let (mut rows, mut cells) = (guarded(&self.input, || self.file.get_row_iter(None))?, Vec::new());
        for number in 0usize.. {
            if number.is_multiple_of(4096) {
                self.stop.check()?;
            }
            let Some(row) = guarded(&self.input, || rows.next().transpose())? else { break };
            cells.clear();
            for (name, field) in row.into_columns().into_iter().filter(|(name, _)| name != INDEX) {
                cells.push(self.cell(&name, field)?);
            }
            visit(&mut cells)?;
        }
        self.input.check_unchanged().map(|()| true)
    }
}
