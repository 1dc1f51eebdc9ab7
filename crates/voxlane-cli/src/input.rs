//! The flags that say what an input's file does not: the layout of raw data, the axes, and the spacing.

use clap::{ArgAction, Args};
use voxlane::{DType, Error, Result};
use voxlane_io::internal::convert_length;
use voxlane_io::{Dataset, OpenOptions};

use crate::flags::parse;
use crate::radius::Length;
use crate::{axes, text};

#[derive(Args, Debug)]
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
    spacing: Vec<Length>,
}

impl InputFlags {
    pub fn options(&self) -> OpenOptions {
        let options = OpenOptions::new().offset(self.offset.unwrap_or(0)).big_endian(self.big_endian);
        self.dtype.iter().fold(options, |options, &dtype| options.raw(&self.shape, dtype))
    }

    /// Gives a file the axes and spacing of the flags.
    pub fn relabel(&self, mut file: Dataset) -> Result<Dataset> {
        if let Some(letters) = self.input_axes.as_ref().map(|letters| letters.replace(',', "").to_lowercase()) {
            let mut meta = file.meta().clone();
            if letters != meta.axes {
                // A step in time is none in space, and the affine is for the former axes.
                let pairs = letters.chars().zip(meta.axes.chars()).zip(&mut meta.spacing);
                pairs
                    .filter(|((new, old), _)| "zyx".contains(*new) != "zyx".contains(*old))
                    .for_each(|(_, step)| *step = 1.0);
                meta.time_unit = meta.time_unit.filter(|_| letters.contains('t'));
                (meta.axes, meta.affine) = (letters, None);
            }
            file = file.with_meta(meta).map_err(|error| match error {
                Error::Argument { problem, .. } => Error::argument("input-axes", problem),
                other => other,
            })?;
        }
        if self.spacing.is_empty() {
            return Ok(file);
        }
        let (mut meta, spatial) = (file.meta().clone(), axes::spatial(file.meta()));
        if ![1, spatial.len()].contains(&self.spacing.len()) {
            let (given, letters) = (text::join(&self.spacing, ","), axes::letters(&meta, &spatial));
            let remedy = "give one for all or one each, or name the axes with --input-axes";
            return Err(Error::argument(
                "spacing",
                format!("{given} does not fit the spatial axes {letters}; {remedy}"),
            ));
        }
        // The last unit serves the numbers that have none.
        let unit = self.spacing.iter().rev().find_map(|length| length.unit.clone()).or(meta.unit.clone());
        let in_unit = |value: f64, own: &Option<String>| {
            own.as_ref().zip(unit.as_ref()).and_then(|(own, unit)| convert_length(value, own, unit)).unwrap_or(value)
        };
        for (length, &axis) in self.spacing.iter().cycle().zip(&spatial) {
            let (step, column) = (in_unit(length.value, &length.unit), "xyz".find(axes::letter(&meta, axis)));
            if let (Some(affine), Some(column)) = (&mut meta.affine, column) {
                affine[..3].iter_mut().for_each(|row| row[column] *= step / meta.spacing[axis]);
            }
            meta.spacing[axis] = step;
        }
        meta.affine.iter_mut().flat_map(|affine| &mut affine[..3]).for_each(|row| row[3] = in_unit(row[3], &meta.unit));
        meta.unit = unit.map(|unit| unit.replace(['\u{b5}', '\u{3bc}'], "u"));
        file.with_meta(meta)
    }
}
