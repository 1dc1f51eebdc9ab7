//! `--preview`: a picture with a column for each [`Drawing`], such as an image's central slices or a chart.
//!
//! The slices are picked from the blocks as they pass through the job, so a preview reads no file twice and its memory
//! does not grow with the image.

mod canvas;
mod chart;
mod envelope;
mod figure;
mod marks;
mod overlay;
mod pair;
mod panel;
mod paths;
mod photo;
mod plane;
mod scale;
mod slices;
mod zoom;

pub(crate) use canvas::CATEGORIES;
pub(crate) use chart::{Chart, Series};
pub(crate) use envelope::{Envelope, thinned};
pub(crate) use figure::{Drawing, Note, draw};
pub(crate) use marks::{Mark, Marked};
pub(crate) use overlay::{Outlines, Overlay};
pub(crate) use pair::Pair;
pub(crate) use panel::{Panel, Watched};
pub(crate) use paths::Paths;
pub(crate) use photo::{Enlarged, Matches, Photo};
pub(crate) use slices::Palette;
pub(crate) use zoom::Zoom;
