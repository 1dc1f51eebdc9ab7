//! The steps as users give them, and what can be checked without frames.

use std::sync::Arc;

use super::{Bandpass, Particles, Pipeline};
use crate::array::shape_text;
use crate::group::Spec;
use crate::{Array, Code, DType, Error, Meta, Result, Rules, Stat};

/// The most steps of a chain, whose numbers must fit a kernel's parameter.
pub(super) const MAX_STEPS: usize = 64;
/// The farthest that a filter reaches.
pub(super) const MAX_RADIUS: f64 = 1024.0;
const MAX_BINS: usize = 1 << 16;

/// What a [`Pipeline`](super::Pipeline) subtracts or divides by.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Operand {
    /// The same for every pixel.
    Number(f64),
    /// An image of the frame's or the window's size.
    Image(Array),
    /// An image that its axes and geometry lay over the frames, in a [plan](crate::Job). Else as `Image`.
    Placed(Array, Box<Meta>),
    /// Each pixel's median over the input's frames. It can only be the first image step's.
    Median,
}

/// The level of a [threshold](super::Pipeline::threshold). One that is measured ignores values that are not finite.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// This value.
    Value(f64),
    /// Otsu's of each window: among its values if they are whole numbers at most 65535 apart, else among 256 bins, or
    /// 65536 where outliers crowd the rest into a few.
    Otsu,
    /// Each window's mean, plus this many standard deviations.
    Spread(f64),
}

/// The neighbourhood of [`erode`](super::Pipeline::erode) and its kin.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Brush {
    /// The pixels within this distance.
    Disc(f64),
    /// A square of the side `2 * radius + 1`.
    Square(usize),
}

impl Brush {
    fn radius(self) -> f64 {
        match self {
            Self::Disc(radius) => radius,
            Self::Square(radius) => radius as f64,
        }
    }

    /// How far it reaches up and down in each column, from the middle one outwards.
    pub(super) fn heights(self) -> Vec<u32> {
        match self {
            Self::Square(radius) => vec![radius as u32; radius + 1],
            Self::Disc(radius) => {
                // The slack is that of a ball.
                let limit = (radius * radius * (1.0 + 1e-6)) as u32;
                (0..=limit.isqrt()).map(|x| (limit - x * x).isqrt()).collect()
            }
        }
    }
}

#[derive(Debug)]
pub(super) enum Step {
    Crop(Vec<[usize; 2]>, [usize; 2]),
    Subtract(Operand),
    Divide(Operand),
    Scale(f64),
    Abs,
    Invert(Option<f64>),
    Clip(f64, f64),
    Gaussian(f64),
    Bandpass(Bandpass),
    Threshold(Threshold),
    Erode(Brush),
    Dilate(Brush),
    Open(Brush),
    Close(Brush),
    PixelCode(Code),
    FrameCode(Code, Vec<String>),
    Stats(Vec<Stat>, Rules),
    Centroid,
    Center(Option<f64>),
    Projections(Option<f64>),
    RadialProfile(Option<usize>),
    Blobs { keep: Option<usize>, connectivity: u8 },
    Peaks(Particles),
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Crop(..) => "crop",
            Self::Subtract(_) => "subtract",
            Self::Divide(_) => "divide",
            Self::Scale(_) => "scale",
            Self::Abs => "abs",
            Self::Invert(_) => "invert",
            Self::Clip(..) => "clip",
            Self::Gaussian(_) => "gaussian",
            Self::Bandpass(_) => "bandpass",
            Self::Threshold(_) => "threshold",
            Self::Erode(_) => "erode",
            Self::Dilate(_) => "dilate",
            Self::Open(_) => "open",
            Self::Close(_) => "close",
            Self::PixelCode(_) | Self::FrameCode(..) => "c",
            Self::Stats(..) => "stats",
            Self::Centroid => "centroid",
            Self::Center(_) => "center",
            Self::Projections(_) => "projections",
            Self::RadialProfile(_) => "radial_profile",
            Self::Blobs { .. } => "blobs",
            Self::Peaks(_) => "peaks",
        }
    }

    pub fn is_measurement(&self) -> bool {
        use Step::*;
        matches!(self, FrameCode(..) | Stats(..) | Centroid | Center(_) | Projections(_) | RadialProfile(_))
            || matches!(self, Blobs { .. } | Peaks(_))
    }

    /// Whether its values are in the unit of those that it is given.
    pub fn keeps_unit(&self) -> bool {
        !matches!(self, Self::Divide(_) | Self::Scale(_) | Self::PixelCode(_))
    }

    /// An error about the step with this index.
    pub fn error(&self, index: usize, problem: impl std::fmt::Display) -> Error {
        Error::argument(self.name(), format!("in step {}, {problem}", index + 1))
    }

    /// What is wrong with its own arguments, and the remedy.
    fn fault(&self) -> Option<String> {
        let finite = |what: &str, value: f64| {
            (!(value as f32).is_finite()).then(|| format!("the {what} is {value:?}; give a finite number below 3e38"))
        };
        let within = |what: &str, value: f64, most: f64| {
            (!(0.0..=most).contains(&value)).then(|| format!("the {what} is {value}; give a number from 0 to {most}"))
        };
        match self {
            Self::Crop(corners, _) if corners.is_empty() => {
                Some("there are no windows; give one y and x or more".into())
            }
            Self::Crop(_, size) if size.contains(&0) => {
                Some(format!("the window {} is empty; give a height and a width of 1 or more", shape_text(size)))
            }
            Self::Divide(Operand::Number(value)) if *value as f32 == 0.0 => {
                Some(format!("the value is {value:?}; divide by something other than 0"))
            }
            Self::Subtract(operand) | Self::Divide(operand) => match operand {
                Operand::Number(value) => finite("value", *value),
                Operand::Image(image) if image.shape().len() != 2 => {
                    Some(format!("the image has the shape {}; give one grey frame", shape_text(image.shape())))
                }
                _ => None,
            },
            Self::Scale(factor) => finite("factor", *factor),
            Self::Invert(Some(top)) => finite("top", *top),
            Self::Clip(low, high) if low.is_nan() || high.is_nan() || low > high => {
                Some(format!("low is {low} and high is {high}; give numbers with low at most high"))
            }
            Self::Gaussian(sigma) => within("sigma", *sigma, MAX_RADIUS / 4.0),
            Self::Bandpass(filter) => filter.fault(),
            Self::Peaks(particles) => particles.fault(),
            Self::Threshold(Threshold::Value(value)) if value.is_nan() => {
                Some("the value is NaN; give a number".into())
            }
            Self::Threshold(Threshold::Spread(k)) => finite("k", *k),
            Self::Erode(brush) | Self::Dilate(brush) | Self::Open(brush) | Self::Close(brush) => {
                within("radius", brush.radius(), MAX_RADIUS)
            }
            Self::FrameCode(_, names) if names.is_empty() || names.iter().any(String::is_empty) => {
                Some(format!("the outputs are {names:?}; give a name for each output, and at least one"))
            }
            Self::Stats(stats, rules) => {
                let checked = Stat::check_list(stats).and_then(|()| Spec::new(stats, rules, DType::F32, 1, true));
                checked.err().map(|error| error.to_string())
            }
            Self::Center(Some(band)) | Self::Projections(Some(band)) if band.is_nan() || *band < 1.0 => {
                Some(format!("the band is {band}; give a width of 1 pixel or more"))
            }
            Self::RadialProfile(Some(bins)) if !(1..=MAX_BINS).contains(bins) => {
                Some(format!("there are {bins} bins; ask for 1 to {MAX_BINS}"))
            }
            Self::Blobs { keep: Some(0), .. } => Some("keep is 0; keep 1 or more, or leave it out for all".into()),
            Self::Blobs { connectivity, .. } if ![4, 8].contains(connectivity) => {
                Some(format!("the connectivity is {connectivity}; use 4, or 8 to include corners"))
            }
            _ => None,
        }
    }

    /// Why it cannot follow these steps, and the remedy.
    fn misplaced(&self, before: &[Arc<Step>]) -> Option<String> {
        let any = |test: fn(&Step) -> bool| before.iter().any(|step| test(step));
        let problem = match self {
            _ if before.len() == MAX_STEPS => return Some(format!("the chain has over {MAX_STEPS} steps; split it")),
            _ if any(|step| matches!(step, Self::Blobs { .. })) => "it follows blobs, which must be last; move it up",
            _ if any(|step| matches!(step, Self::Peaks(_))) => "it follows peaks, which must be last; move it up",
            Self::Crop(..) if !before.is_empty() => "it follows other steps; crop once, and first",
            Self::Subtract(Operand::Median) | Self::Divide(Operand::Median)
                if any(|step| !step.is_measurement() && !matches!(step, Self::Crop(..))) =>
            {
                "the frames have been changed, but the median is that of the input; make this the first image step"
            }
            Self::Center(_) if any(|step| matches!(step, Self::RadialProfile(_))) => {
                "it follows radial_profile, which needs the centre; move it before that"
            }
            Self::FrameCode(..) => return None,
            _ if self.is_measurement() && before.iter().any(|step| step.name() == self.name()) => {
                "it occurs again, and its columns would have the same names; keep one, or run two pipelines"
            }
            _ => return None,
        };
        Some(problem.into())
    }
}

pub(super) fn check(Pipeline { steps, lengths, .. }: &Pipeline, is_whole: bool) -> Result<()> {
    for (index, step) in steps.iter().enumerate() {
        // Sizes with a unit are checked once the frames tell their pixels.
        let is_in_pixels = lengths.iter().all(|length| length.0 != index);
        if let Some(problem) = step.misplaced(&steps[..index]).or_else(|| step.fault().filter(|_| is_in_pixels)) {
            return Err(step.error(index, problem));
        }
    }
    match steps.last() {
        Some(last) if is_whole && !last.is_measurement() && steps.iter().any(|step| step.is_measurement()) => {
            let problem = "nothing measures its result; end with a measurement, or leave them all out to get frames";
            Err(last.error(steps.len() - 1, problem))
        }
        _ => Ok(()),
    }
}
