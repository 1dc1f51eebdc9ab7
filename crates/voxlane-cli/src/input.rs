//! The flags that say what an input's file does not: the layout of raw data, the axes, and the spacing.

use std::path::Path;

use clap::{ArgAction, Args};
use voxlane::{Arrays, DType, Error, Length, Result};
use voxlane_io::{Dataset, OpenOptions};

use crate::flags::{parse, problem};
use crate::planning::Files;
use crate::task::Task;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputFlags {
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

impl InputFlags {
    pub fn options(&self) -> OpenOptions {
        let options = OpenOptions::new().offset(self.offset.unwrap_or(0)).big_endian(self.big_endian);
        self.dtype.iter().fold(options, |options, &dtype| options.raw(&self.shape, dtype))
    }

    /// Opens the files of a job. One on the input's very grid stays on it when the flags change that.
    pub fn open(&self, paths: Arrays<&Path>, task: &Task<'_>) -> Result<Files> {
        let input = task.open_with(paths.input, self.options())?;
        let grid = |file: &Dataset| (file.meta().keeping(&file.meta().spatial()).spacing, file.meta().affine);
        paths.try_map(|name, path| {
            if name == "input" {
                return self.relabel(input.clone());
            }
            let file = task.open(path)?;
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
