use crate::{Dataset, OpenOptions, format::Target, input::Input, writer::Encoder};
use voxlane::{DType, Result};
pub(crate) fn recognises(_head: &[u8]) -> bool {
    false
}
pub(crate) fn open(_input: Input, _options: &OpenOptions) -> Result<Dataset> {
    todo!()
}
