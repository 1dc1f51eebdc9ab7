use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use std::path::{Path, PathBuf};
use voxlane::{DType, Result};
pub(crate) fn open(_path: &Path, _options: &OpenOptions) -> Result<Dataset> {
    todo!()
}
