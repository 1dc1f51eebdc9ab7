//! Arrays whose element type is known at run time: views of any layout, and owned C-order arrays.

pub(crate) mod axes;
mod border;
mod copy;
mod dtype;
pub(crate) mod key;
mod label;
mod layout;
mod mask;
mod owned;
mod rows;
mod scalar;
mod uncached;
mod view;

pub use border::Border;
pub use dtype::{DType, Element};
pub use layout::{Layout, MAX_AXES};
pub use owned::Array;
pub use scalar::Scalar;
pub use view::{View, ViewMut};

pub(crate) use label::{label_of, whole_label_of};
pub(crate) use layout::{Indices, flat_steps, pick, shape_text};
pub(crate) use mask::MaskRule;
pub(crate) use owned::prefer_huge_pages;
pub(crate) use rows::Rows;
