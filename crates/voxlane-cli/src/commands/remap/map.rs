//! The flags that say where samples go.

use std::path::PathBuf;

use clap::{ArgAction::Set, ArgGroup};
use voxlane::{Array, Call, Error, Polar, Remap, Result, Source, View};
use voxlane_io::Dataset;

use crate::flags::parse_side;
use crate::task::Task;
use crate::{table, text};

#[derive(clap::Args)]
#[command(next_help_heading = "The map")]
#[command(group(ArgGroup::new("map").required(true).multiple(true)), group(ArgGroup::new("fan").conflicts_with_all(["forward", "inverse", "affine"])))]
pub(super) struct MapFlags {
    /// The last two axes are beams and range bins, and become a picture
    #[arg(long, groups = ["map", "fan"])]
    polar: bool,
    /// The last two axes are a picture, and become beams and range bins
    #[arg(long, groups = ["map", "fan"])]
    to_polar: bool,
    /// Where each sample lands: an array (target axes, *source)
    #[arg(long, group = "map", value_name = "FILE")]
    forward: Option<PathBuf>,
    /// Where each cell reads: an array (source axes, *target)
    #[arg(long, group = "map", value_name = "FILE")]
    inverse: Option<PathBuf>,
    /// The matrix from a sample's index to its place, row by row with the offset last, as in 2,0,0.5,0,2,0.5
    #[arg(long, group = "map", value_name = "MATRIX", value_delimiter = ',', action = Set, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["forward", "inverse"])]
    pub affine: Vec<f64>,
    /// A plan that was saved before
    #[arg(long, group = "map", value_name = "FILE.npz", conflicts_with_all = ["fan", "forward", "inverse", "affine", "size"])]
    plan: Option<PathBuf>,
    /// The shape of a frame of the result, as in 150,150 [default: that of --inverse]
    #[arg(long, value_delimiter = ',', action = Set, allow_hyphen_values = true, value_parser = parse_side)]
    size: Vec<usize>,
    /// The source's axes, from 0, along which --inverse wraps around
    #[arg(long, requires = "inverse", value_name = "AXES", value_delimiter = ',', action = Set)]
    periodic: Vec<usize>,
    /// The first beam's angle from up [default: 0]
    #[arg(long, requires = "fan", value_name = "DEGREES", allow_negative_numbers = true)]
    start: Option<f64>,
    /// The angle from the first beam to the last; with 360 they share the circle evenly [default: 360]
    #[arg(long, requires = "fan", value_name = "DEGREES", allow_negative_numbers = true)]
    span: Option<f64>,
    /// Angles grow counterclockwise
    #[arg(long, requires = "fan")]
    counterclockwise: bool,
    /// The measured angle of each beam, as a list or an array
    #[arg(long, requires = "fan", value_name = "FILE")]
    angles: Option<PathBuf>,
    /// The distances of the first and the last bin [default: their indices]
    #[arg(long, requires = "fan", value_name = "FIRST,LAST", allow_hyphen_values = true, value_parser = parse_pair)]
    ranges: Option<[f64; 2]>,
    /// Where in the picture the beams start [default: its middle]
    #[arg(long, requires = "fan", value_name = "Y,X", allow_hyphen_values = true, value_parser = parse_pair)]
    center: Option<[f64; 2]>,
    /// A pixel's side, in the unit of the ranges [default: the disc fills the picture]
    #[arg(long, requires = "fan", value_name = "LENGTH", allow_negative_numbers = true)]
    cell_size: Option<f64>,
}

fn parse_pair(text: &str) -> Result<[f64; 2], &'static str> {
    let numbers = text.split(',').map(|word| word.trim().parse().ok()).collect::<Option<Vec<f64>>>();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("give two numbers with a comma between, such as 0.5,127.5")
}

impl MapFlags {
    /// The files that it reads, with the data files and frames that they stand for.
    pub fn files(&self, task: &Task<'_>) -> Result<Vec<PathBuf>> {
        let mut files = Vec::from_iter(self.plan.clone());
        for path in [&self.forward, &self.inverse, &self.angles].into_iter().flatten() {
            files.extend_from_slice(task.open(path)?.files());
        }
        Ok(files)
    }

    /// The plan for the input of a call, and the side of a cell if that is a length. Before anything large is read or
    /// built, `admit` gets the source and the target, and the bytes of the maps.
    pub fn plan(
        &self,
        call: &Call<'_>,
        task: &Task<'_>,
        admit: impl Fn([&[usize]; 2], usize) -> Result<()>,
    ) -> Result<(Remap, f64)> {
        let read = |file: &Option<Dataset>| file.as_ref().map(|file| file.to_array()).transpose();
        if let Some(path) = &self.plan {
            let [source, target] = voxlane_io::remap::grids(path)?;
            admit([&source, &target], 0)?;
            return Ok((voxlane_io::remap::read(path)?, 1.0));
        }
        let (forward, inverse) = (task.open_if(self.forward.as_deref())?, task.open_if(self.inverse.as_deref())?);
        // In one dimension, the axis that counts the coordinates may be left out.
        let split = |file: &Dataset| match file.shape() {
            [axes, grid @ ..] if !grid.is_empty() => (*axes, grid.to_vec()),
            grid => (1, grid.to_vec()),
        };
        let target = match &inverse {
            _ if !self.size.is_empty() => self.size.clone(),
            Some(inverse) => split(inverse).1,
            None => {
                return Err(Error::argument(
                    "size",
                    "it is needed; give the shape of a frame of the result, as in 150,150",
                ));
            }
        };
        if self.polar || self.to_polar {
            let (source, size) = (&call.frame_shape(2)?, text::join(&target, ","));
            let &[height, width] = &target[..] else {
                return Err(Error::argument("size", format!("{size} is not a pair; give two lengths, as in 150,150")));
            };
            admit([source, &target], 0)?;
            return self.fan([source[0], source[1]], [height, width], read(&task.open_if(self.angles.as_deref())?)?);
        }
        if !self.affine.is_empty() {
            let ndim = target.len();
            let matrix = View::from_slice(&self.affine, &[ndim, ndim + 1]).map_err(|_| {
                let (count, wanted) = (self.affine.len(), ndim + 1);
                Error::argument(
                    "affine",
                    format!("it has {count} numbers; give {ndim} rows of {wanted}, each with its offset last"),
                )
            })?;
            let source = call.frame_shape(ndim)?;
            admit([&source, &target], 0)?;
            return Ok((Remap::affine(&source, &target, &matrix)?, 1.0));
        }
        let source = &match (&forward, &inverse) {
            (Some(forward), _) => split(forward).1,
            (None, inverse) => call.frame_shape(inverse.as_ref().map_or(0, |inverse| split(inverse).0))?,
        };
        let bytes = |file: &Dataset| file.shape().iter().product::<usize>() * file.dtype().size();
        admit([source, &target], forward.iter().chain(&inverse).map(bytes).sum())?;
        let (forward, inverse) = (read(&forward)?, read(&inverse)?);
        let [forward, inverse] = [&forward, &inverse].map(|array| array.as_ref().map(Array::view));
        Ok((Remap::new(source, &target, forward.as_ref(), inverse.as_ref(), &self.periodic)?, 1.0))
    }

    fn fan(&self, source: [usize; 2], target: [usize; 2], angles: Option<Array>) -> Result<(Remap, f64)> {
        let mut polar = Polar::new().clockwise(!self.counterclockwise);
        polar = self.start.into_iter().fold(polar, Polar::start);
        polar = self.span.into_iter().fold(polar, Polar::span);
        polar = self.cell_size.into_iter().fold(polar, Polar::cell_size);
        polar = self.ranges.into_iter().fold(polar, |polar, [first, last]| polar.ranges(first, last));
        polar = self.center.into_iter().fold(polar, |polar, [y, x]| polar.center(y, x));
        polar =
            angles.as_ref().map(table::numbers).transpose()?.iter().fold(polar, |polar, angles| polar.angles(angles));
        if self.to_polar {
            return Ok((polar.to_polar(source, target)?, 1.0));
        }
        Ok((polar.to_cartesian(source, target)?, polar.cell_size_for(source, target)?))
    }
}
