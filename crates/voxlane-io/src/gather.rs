//! For formats that are written in order: gathers boxes in a temporary file beside the output.

use std::fs::File;

use voxlane::{DType, Error, Result, Source, View};

use crate::format::Target;
use crate::input::Input;
use crate::raw::{RawArray, RawReader, RawSink};
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::writer::Encoder;
use crate::{Dataset, Format, Meta};

struct Gathering<F> {
    staged: StagedFile,
    scratch: File,
    sink: RawSink,
    dtype: DType,
    shape: Vec<usize>,
    encode: F,
}

/// A writer that, once every box has come, lets `encode` write the file from the whole array.
pub(crate) fn create(
    target: &Target<'_>,
    encode: impl FnOnce(&dyn Source, &mut StagedFile, &Stop) -> Result<()> + Send + 'static,
) -> Result<Box<dyn Encoder>> {
    let staged = StagedFile::create(target.path, target.options)?;
    let (dtype, shape) = (target.dtype, target.shape.to_vec());
    Ok(Box::new(Gathering {
        scratch: staged.scratch()?,
        staged,
        sink: RawSink::new(dtype, &shape, 0),
        dtype,
        shape,
        encode,
    }))
}

impl<F: FnOnce(&dyn Source, &mut StagedFile, &Stop) -> Result<()> + Send> Encoder for Gathering<F> {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        self.sink.write(&self.scratch, self.staged.path(), start, from, stop)
    }

    fn finish(self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        let Self { mut staged, scratch, dtype, shape, encode, .. } = *self;
        let input = Input::spooled(staged.path(), scratch).map_err(|error| Error::io(staged.path(), error))?;
        let meta = Meta::plain(shape.len());
        let whole = Dataset::new(Format::Raw, meta, RawReader::new(input, RawArray::native(dtype, shape))?);
        encode(&whole.with_stop(stop.clone()), &mut staged, stop)?;
        Ok(vec![staged])
    }
}
