//! An input as pictures for SIFT, and the flags that say how their keypoints are found.

use clap::Args;
use voxlane::{Array, DType, Error, Result, Sift, Source};
use voxlane_io::{Dataset, Meta};

use crate::arranged::Arranged;
use crate::preview::Photo;
use crate::{axes, text};

/// Flags of every command that finds keypoints.
#[derive(Args, PartialEq)]
#[command(next_help_heading = "Keypoints")]
pub(crate) struct SiftFlags {
    /// Keep only so many of the strongest in each picture
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(u32).range(1..))]
    max_features: Option<u32>,

    /// The levels in which an octave is searched
    #[arg(long, value_name = "N", default_value = "3", allow_negative_numbers = true)]
    levels: usize,

    /// The blur of each octave's first level
    #[arg(long, default_value = "1.6", allow_negative_numbers = true)]
    sigma: f64,

    /// The least response times the levels
    #[arg(long, value_name = "VALUE", default_value = "0.04", allow_negative_numbers = true)]
    contrast_threshold: f64,

    /// The ratio of curvatures from which a point counts as an edge
    #[arg(long, value_name = "RATIO", default_value = "10", allow_negative_numbers = true)]
    edge_threshold: f64,

    /// Make RootSIFT descriptors
    #[arg(long)]
    root: bool,

    /// The values of black and white, as in 0,4095 [default: the bits that integers use, and 0,1 for floats]
    #[arg(long, value_name = "BLACK,WHITE", allow_hyphen_values = true, value_parser = parse_range)]
    intensity_range: Option<[f64; 2]>,
}

fn parse_range(text: &str) -> Result<[f64; 2], &'static str> {
    crate::video::parse_center(text).map_err(|_| "give the values of black and white, as in 0,4095")
}

impl SiftFlags {
    pub fn are_default(&self) -> bool {
        let matches = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        clap::FromArgMatches::from_arg_matches(&matches).is_ok_and(|plain: Self| plain == *self)
    }

    /// The job for the frames of [`Photos`].
    pub fn job<'a>(&self) -> Sift<'a> {
        let job = Sift::new().levels(self.levels).sigma(self.sigma).root(self.root).channel_axis(-1);
        let job = job.contrast_threshold(self.contrast_threshold).edge_threshold(self.edge_threshold);
        let job = self.max_features.into_iter().fold(job, |job, count| job.max_features(count as usize));
        self.intensity_range.into_iter().fold(job, |job, [black, white]| job.intensity_range(black, white))
    }
}

/// A file whose last axes are y, x and the channels.
pub(crate) struct Photos<'a> {
    pub frames: Arranged<'a>,
    /// For each axis but the last, that of the file.
    pub order: Vec<usize>,
}

impl<'a> Photos<'a> {
    pub fn new(name: &'static str, file: &'a Dataset) -> Result<Self> {
        let (meta, shape): (&Meta, _) = (file.meta(), file.shape());
        // A format without names for its axes calls the colours x.
        let colours = meta.axes.find('c').or(matches!(shape, [.., _, _, 1..=4]).then(|| shape.len() - 1));
        let mut order = Vec::from_iter((0..shape.len()).filter(|&axis| Some(axis) != colours));
        order.sort_by_key(|&axis| "yx".contains(axes::letter(meta, axis)));
        if order.len() < 2 || colours.is_some_and(|axis| shape[axis] > 4) {
            let problem = format!("it is {} ({}); give grey or RGB pictures", text::shape(shape), meta.axes);
            return Err(Error::argument(name, problem));
        }
        Ok(Self { frames: Arranged::new(file, order.iter().copied().map(Some).chain([colours])), order })
    }

    pub fn count(&self) -> usize {
        self.frames.shape()[..self.order.len() - 2].iter().product()
    }

    /// Reads the first frame for the preview, and of colours the green.
    pub fn photo(&self, title: String) -> Result<Photo> {
        let (shape, y) = (self.frames.shape(), self.order.len() - 2);
        if self.count() == 0 {
            return Photo::new(title, &Array::zeros(DType::U8, &[0, 0])?);
        }
        let origin = (0..y + 2).map(|_| 0).chain([usize::from(shape[y + 2] > 2)]).collect();
        Photo::new(title, &Arranged::new(&self.frames, [Some(y), Some(y + 1)]).starting_at(origin))
    }
}
