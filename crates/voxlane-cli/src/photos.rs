//! An input as pictures for SIFT, and the flags that say how their keypoints are found.

use clap::Args;
use voxlane::{Arranged, Array, DType, Device, Features, Finding, Options, Plan, Result, Sift, Source, Yields};

use crate::planning::{self, AxisFlags, Files};
use crate::preview::Photo;
use crate::task::Task;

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

    fn job(&self) -> Sift<'static> {
        let job = Sift::new().levels(self.levels).sigma(self.sigma).root(self.root);
        let job = job.contrast_threshold(self.contrast_threshold).edge_threshold(self.edge_threshold);
        let job = self.max_features.into_iter().fold(job, |job, count| job.max_features(count as usize));
        self.intensity_range.into_iter().fold(job, |job, [black, white]| job.intensity_range(black, white))
    }
}

/// SIFT, planned for the pictures of a file.
pub(crate) struct Photos<'a> {
    files: &'a Files,
    plan: Plan,
    /// The lengths of the axes that count pictures.
    leading: Vec<usize>,
}

impl<'a> Photos<'a> {
    pub fn new(files: &'a Files, flags: &SiftFlags, axes: &AxisFlags, task: &Task<'_>) -> Result<Self> {
        let plan = axes.plan(&flags.job(), files, task)?;
        let leading = if let Yields::Features(leading) = &plan.yields { leading.clone() } else { Vec::new() };
        Ok(Self { files, plan, leading })
    }

    pub fn count(&self) -> usize {
        self.leading.iter().product()
    }

    /// Hands the features of each picture to `take`.
    pub fn run(&self, options: Options<'_>, mut take: impl FnMut(Features) -> Result<()> + Send) -> Result<Device> {
        let each = &mut |finding| if let Finding::Features(found) = finding { take(found) } else { Ok(()) };
        self.plan.run(planning::sources(self.files, &self.files.input), &mut [], each, options)
    }

    /// Reads the first frame for the preview, and of colours the green.
    pub fn photo(&self, title: String) -> Result<Photo> {
        if self.count() == 0 {
            return Photo::new(title, &Array::zeros(DType::U8, &[0, 0])?);
        }
        let (file, last) = (&self.files.input, &self.plan.order[self.leading.len()..]);
        let index = |axis| usize::from(last.get(2) == Some(&axis) && file.shape()[axis] > 2);
        Photo::new(
            title,
            &Arranged::plane(file, [last[0], last[1]], &Vec::from_iter((0..file.shape().len()).map(index))),
        )
    }
}
