//! Tables as Parquet, with a row group for each batch.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, pod_read_unaligned};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use voxlane::{DType, Error, Result};

use super::{Column, RowWriter};
use crate::staging::StagedFile;
use crate::stop::Stop;

pub(super) struct Writer<'a> {
    file: SerializedFileWriter<&'a mut StagedFile>,
    path: PathBuf,
}

impl<'a> Writer<'a> {
    pub fn new(file: &'a mut StagedFile, columns: &[(&str, Option<DType>)]) -> Result<Self> {
        let path = file.path().to_owned();
        let start = || {
            let fields = columns.iter().map(|&(name, dtype)| field(name, dtype).map(Arc::new));
            let schema = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()?;
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))
        };
        Ok(Self { file: start().map_err(|error| failure(&path, error))?, path })
    }
}

impl RowWriter for Writer<'_> {
    fn write(&mut self, columns: &[Column<'_>], stop: &Stop) -> Result<()> {
        let failed = |error| failure(&self.path, error);
        let mut group = self.file.next_row_group().map_err(failed)?;
        for values in columns {
            stop.check()?;
            let column = group.next_column().map_err(failed)?;
            let column = column.ok_or_else(|| Error::argument("columns", "the batch has more than the table"))?;
            let written = match values {
                Column::Numbers(values) => write_column(column, values.dtype(), values.to_array()?.as_bytes()),
                Column::Text(cells) => write_text(column, cells),
            };
            written.map_err(failed)?;
        }
        group.close().map(drop).map_err(failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { file, path } = *self;
        file.close().map(drop).map_err(|error| failure(&path, error))
    }
}

fn field(name: &str, dtype: Option<DType>) -> Result<Type, ParquetError> {
    let required = |physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::REQUIRED);
    let Some(dtype) = dtype else {
        return required(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)).build();
    };
    let integer = Some(LogicalType::integer(8 * dtype.size() as i8, dtype.is_signed_integer()));
    let (physical, logical) = match dtype {
        DType::Bool => (Physical::BOOLEAN, None),
        DType::F16 => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Float16)),
        DType::F32 => (Physical::FLOAT, None),
        DType::F64 => (Physical::DOUBLE, None),
        DType::U64 | DType::I64 => (Physical::INT64, integer),
        _ => (Physical::INT32, integer),
    };
    required(physical).with_logical_type(logical).with_length(if dtype == DType::F16 { 2 } else { -1 }).build()
}

/// Unsigned integers of 32 and 64 bits are stored as the signed ones with the same bits.
fn write_column(column: SerializedColumnWriter<'_>, dtype: DType, bytes: &[u8]) -> Result<(), ParquetError> {
    match dtype {
        DType::Bool => store::<BoolType, u8>(column, bytes, |byte| byte != 0),
        DType::I8 => store::<Int32Type, i8>(column, bytes, i32::from),
        DType::U16 => store::<Int32Type, u16>(column, bytes, i32::from),
        DType::I16 => store::<Int32Type, i16>(column, bytes, i32::from),
        DType::U32 | DType::I32 => store::<Int32Type, i32>(column, bytes, |value| value),
        DType::U64 | DType::I64 => store::<Int64Type, i64>(column, bytes, |value| value),
        DType::F16 => store::<FixedLenByteArrayType, u16>(column, bytes, |bits| bits.to_le_bytes().to_vec().into()),
        DType::F32 => store::<FloatType, f32>(column, bytes, |value| value),
        DType::F64 => store::<DoubleType, f64>(column, bytes, |value| value),
        _ => store::<Int32Type, u8>(column, bytes, i32::from),
    }
}

fn write_text(mut column: SerializedColumnWriter<'_>, cells: &[&str]) -> Result<(), ParquetError> {
    let values: Vec<ByteArray> = cells.iter().map(|&cell| cell.into()).collect();
    column.typed::<ByteArrayType>().write_batch(&values, None, None)?;
    column.close()
}

fn store<D: DataType, E: Pod>(
    mut column: SerializedColumnWriter<'_>,
    bytes: &[u8],
    convert: fn(E) -> D::T,
) -> Result<(), ParquetError> {
    for piece in bytes.chunks(size_of::<E>() << 16) {
        let values: Vec<_> = piece.chunks_exact(size_of::<E>()).map(pod_read_unaligned).map(convert).collect();
        column.typed::<D>().write_batch(&values, None, None)?;
    }
    column.close()
}

/// Keeps the system's own error, such as a full disk, where there is one.
fn failure(path: &Path, error: ParquetError) -> Error {
    let cause = match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    };
    Error::io(path, cause)
}
