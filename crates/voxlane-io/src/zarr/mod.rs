use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use std::path::{Path, PathBuf};
use voxlane::{DType, Result};
pub(crate) fn open(_path: &Path) -> Result<Dataset> {
    todo!()
}
pub(crate) fn create(_target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    todo!()
}
