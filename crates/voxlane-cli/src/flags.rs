//! The flags that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use voxlane::{Border, DType, Device, Error};
use voxlane_io::{Levels, WriteOptions};

/// Flags of every command that writes files.
#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct Shared {
    /// CPU threads [default: VOXLANE_THREADS, or every core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Working memory, such as 512M or 2G; files may be larger
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| voxlane::internal::parse_bytes(text).map_err(problem))]
    pub memory: Option<u64>,

    /// Tell why the device was chosen, and where the time went
    #[arg(long)]
    pub explain: bool,

    /// Replace outputs that exist
    #[arg(short, long)]
    pub force: bool,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,
}

/// Flags of every command that writes images.
#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Output files")]
pub(crate) struct OutputFlags {
    /// Compress TIFF and NRRD too; --compress=false leaves Zarr uncompressed
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub compress: Option<bool>,

    /// Store the outputs as this type, such as u16 or f32
    #[arg(long, value_name = "TYPE", value_parser = parse::<DType>)]
    pub output_dtype: Option<DType>,

    /// Round and clip values that the stored type cannot hold, rather than refuse
    #[arg(long)]
    pub lossy: bool,

    /// Give an OME-Zarr a pyramid: auto, or the number of its levels
    #[arg(long, value_name = "N", value_parser = parse::<Levels>)]
    pub levels: Option<Levels>,

    /// Continue an interrupted job whose outputs are Zarr
    #[arg(long)]
    pub resume: bool,
}

impl OutputFlags {
    pub fn apply(self, options: WriteOptions) -> WriteOptions {
        let options = options.levels(self.levels.unwrap_or_default()).resume(self.resume);
        let options = self.compress.into_iter().fold(options, WriteOptions::compress);
        self.output_dtype.into_iter().fold(options.lossy(self.lossy), WriteOptions::dtype)
    }

    /// Refuses those that are given, since the output is a table.
    pub fn check_unused(self) -> Result<(), Error> {
        let flags = [
            ("compress", self.compress.is_some()),
            ("output-dtype", self.output_dtype.is_some()),
            ("lossy", self.lossy),
            ("levels", self.levels.is_some()),
            ("resume", self.resume),
        ];
        match flags.into_iter().find(|(_, is_given)| *is_given) {
            Some((name, _)) => {
                Err(Error::argument(name, "it has no effect on a table; leave it out, or write an image"))
            }
            None => Ok(()),
        }
    }
}

/// The flag of every command that computes.
#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct DeviceFlag {
    /// Where to compute: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", value_parser = parse::<Device>)]
    pub device: Device,
}

/// The flag of every command that makes images.
#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub(crate) struct PreviewFlag {
    /// Also draw the input and the results in this PNG file
    #[arg(long, value_name = "FILE.png")]
    pub preview: Option<PathBuf>,
}

/// Reads a flag's value with the library's own parser.
pub(crate) fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(problem)
}

/// Reads a size in voxels.
pub(crate) fn parse_side(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&side| side > 0).ok_or("give a whole number of voxels from 1 up, such as 5")
}

/// The message without the argument's name, which clap prints itself.
pub(crate) fn problem(error: Error) -> String {
    match error {
        Error::Argument { problem, .. } => problem,
        other => other.to_string(),
    }
}

/// The value of `--cval`, which only a constant border has.
pub(crate) fn check_cval<T: std::fmt::Display>(cval: Option<T>, border: Border) -> Result<Option<T>, Error> {
    match cval {
        Some(cval) if border != Border::Constant => {
            Err(Error::argument("cval", format!("{cval} would have no effect; add --border constant")))
        }
        _ => Ok(cval),
    }
}
