//! `--preview`: a picture of the central slices, a column for each image.
//!
//! The slices are picked from the blocks as they pass through the job, so a preview reads no file twice and its memory
//! does not grow with the image.

mod canvas;
mod figure;
mod panel;
mod plane;

pub(crate) use figure::{Palette, draw};
pub(crate) use panel::{Panel, Watched};
