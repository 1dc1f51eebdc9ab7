use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use voxlane::{DType, Result};
pub(crate) const ENDINGS: &[&str] = &[".csv"];
pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    target.dtype
}
pub(crate) fn create_matrix(_target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    todo!()
}
