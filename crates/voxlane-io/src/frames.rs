use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use std::path::{Path, PathBuf};
use voxlane::{DType, Result};
pub(crate) fn list(_path: &Path) -> Result<Option<Vec<PathBuf>>> {
    Ok(None)
}
pub(crate) fn open(_path: &Path, _files: Vec<PathBuf>, _options: &OpenOptions) -> Result<Dataset> {
    todo!()
}
