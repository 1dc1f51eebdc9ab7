//! The flags that say what an input's file does not: the layout of raw data, the axes, and the spacing.

use std::path::Path;
use std::str::FromStr;

use clap::{ArgAction, Args};
use voxlane::{Arrays, DType, Error, Length, Result};
use voxlane_io::{Dataset, OpenOptions};

use crate::flags::{parse, problem};
use crate::planning::Files;
use crate::task::Task;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputFlags {
    /// Which image of a file that holds several, by number or name; for another file, as in labels=cells
    #[arg(long, value_name = "IMAGE", value_parser = parse_for_file::<String>)]
    series: Vec<(&'static str, String)>,

    /// Which level of a pyramid, from 0 for the finest; for another file, as in mask=1
    #[arg(long, value_name = "N", value_parser = parse_for_file::<usize>, allow_negative_numbers = true)]
    level: Vec<(&'static str, usize)>,

    /// Raw data's shape, slowest first, as in 512,512; if the input holds several, they are frames
    #[arg(long, requires = "dtype", value_delimiter = ',', action = ArgAction::Set, allow_hyphen_values = true)]
    shape: Vec<usize>,

    /// Raw data's type: u8, i8, u16, i16, u32, i32, u64, i64, f16, f32 or f64
    #[arg(long, requires = "shape", value_name = "TYPE", value_parser = parse::<DType>)]
    dtype: Option<DType>,

    /// The bytes before raw data's first element
    #[arg(long, requires = "shape", value_name = "BYTES", allow_negative_numbers = true)]
    offset: Option<u64>,

    /// Raw data is big-endian
    #[arg(long, requires = "shape")]
    big_endian: bool,

    /// Name the input's axes anew, as in zyx for a folder of slices
    #[arg(long, value_name = "LETTERS")]
    input_axes: Option<String>,

    /// The size of a voxel, in place of the file's: one, or one per spatial axis, as in 5,2,2um
    #[arg(long, value_delimiter = ',', action = ArgAction::Set, allow_hyphen_values = true)]
    #[arg(value_parser = parse::<Length>)]
    pub spacing: Vec<Length>,
}

/// Reads a value, and which of a job's files it is for.
fn parse_for_file<T: FromStr>(text: &str) -> Result<(&'static str, T), &'static str> {
    let prefixed = |file| Some((file, text.strip_prefix(file)?.strip_prefix('=')?));
    let (file, value) = ["mask", "labels", "weights"].into_iter().find_map(prefixed).unwrap_or(("input", text));
    Ok((file, value.parse().map_err(|_| "give a whole number from 0 up")?))
}

impl InputFlags {
    /// The options for the job's file that is called `name`.
    fn choosing(&self, name: &str) -> OpenOptions {
        let options = OpenOptions::new().labels(["mask", "labels"].contains(&name));
        let series = self.series.iter().filter(|(file, _)| *file == name).map(|(_, series)| series);
        let levels = self.level.iter().filter(|(file, _)| *file == name).map(|(_, level)| *level);
        levels.fold(series.fold(options, OpenOptions::series), OpenOptions::level)
    }

    pub fn has_series(&self) -> bool {
        !self.series.is_empty()
    }

    /// Refuses a choice for a file that the job does not have.
    pub fn check_choices(&self, paths: &Arrays<&Path>) -> Result<()> {
        let (series, levels) = (self.series.iter().map(|own| own.0), self.level.iter().map(|own| own.0));
        let mut choices = series.map(|file| ("series", file)).chain(levels.map(|file| ("level", file)));
        match choices.find(|(_, file)| paths.iter().all(|(name, _)| name != *file)) {
            Some((flag, file)) => Err(Error::argument(flag, format!("no {file} file is given; leave {file}= out"))),
            None => Ok(()),
        }
    }

    pub fn options(&self) -> OpenOptions {
        let options = self.choosing("input").offset(self.offset.unwrap_or(0)).big_endian(self.big_endian);
        self.dtype.iter().fold(options, |options, &dtype| options.raw(&self.shape, dtype))
    }

    /// Opens the files of a job. One on the input's very grid stays on it when the flags change that.
    pub fn open(&self, paths: Arrays<&Path>, task: &Task<'_>) -> Result<Files> {
        self.open_as(paths, false, task)
    }

    /// The same, for an input that may be labels itself.
    pub fn open_as(&self, paths: Arrays<&Path>, is_labels: bool, task: &Task<'_>) -> Result<Files> {
        self.check_choices(&paths)?;
        let input = task.open_with(paths.input, self.options().labels(is_labels))?;
        let grid = |file: &Dataset| (file.meta().keeping(&file.meta().spatial()).spacing, file.meta().affine);
        paths.try_map(|name, path| {
            if name == "input" {
                return self.relabel(input.clone());
            }
            let file = task.open_with(path, self.choosing(name)).map_err(|error| match error {
                Error::Argument { name: "series", problem } => {
                    Error::argument("series", format!("{problem}\nGive it as --series {name}=IMAGE"))
                }
                other => other,
            })?;
            let follows = !self.spacing.is_empty()
                && self.input_axes.is_none()
                && file.meta().has_geometry()
                && grid(&file) == grid(&input);
            if follows { self.relabel(file) } else { Ok(file) }
        })
    }

    /// Gives a file the axes and spacing of the flags.
    pub fn relabel(&self, file: Dataset) -> Result<Dataset> {
        let mut meta = file.meta().clone();
        if let Some(letters) = &self.input_axes {
            meta = meta.renamed(&letters.replace(',', "").to_lowercase());
            meta.check(file.meta().axes.len()).map_err(|error| Error::argument("input-axes", problem(error)))?;
        }
        if !self.spacing.is_empty() {
            meta = meta.with_voxels(&self.spacing)?;
        }
        file.with_meta(meta)
    }
}
