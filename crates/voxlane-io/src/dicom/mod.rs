use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use std::path::{Path, PathBuf};
use voxlane::{DType, Result};
pub(crate) fn recognises(_head: &[u8]) -> bool {
    false
}
pub(crate) fn open(_input: Input, _options: &OpenOptions) -> Result<Dataset> {
    todo!()
}
pub(crate) fn open_series(_path: &Path, _files: &[PathBuf], _options: &OpenOptions) -> Result<Option<Dataset>> {
    Ok(None)
}
