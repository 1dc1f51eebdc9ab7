//! The flags that say how statistics are taken.

use std::path::PathBuf;

use clap::Args;
use voxlane::{Error, Method, NanRule, Result, Scalar, Stat};

use crate::flags::parse;

/// Flags of every command that can leave voxels out.
#[derive(Args)]
pub(crate) struct MissingFlags {
    /// Only where it is neither 0 nor NaN do voxels take part: an image on the input's grid
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,

    /// What a NaN does: omit or propagate
    #[arg(long, value_name = "RULE", default_value = "omit", value_parser = parse::<NanRule>)]
    pub nan: NanRule,

    /// The result where no voxel takes part [default: NaN, or 0 in integers]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    pub fill: Option<Scalar>,
}

/// Flags of every command that computes statistics.
#[derive(Args)]
#[command(next_help_heading = "Statistics")]
pub(crate) struct StatFlags {
    #[command(flatten)]
    pub missing: MissingFlags,

    /// Var and std divide by the count minus this
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    pub ddof: u32,

    /// A quantile between two values: linear, lower, higher, nearest or midpoint
    #[arg(long, default_value = "linear", value_parser = parse::<Method>)]
    pub method: Method,

    /// Entropy counts values in bins of this width [default: each distinct value]
    #[arg(long, value_name = "WIDTH", allow_negative_numbers = true)]
    pub bin_width: Option<f64>,
}

/// The help of `--stat`.
pub(crate) fn stat_help(for_windows: bool) -> String {
    format!("Statistics, with commas: {}", Stat::list(for_windows))
}

/// Gives a job's builder the [`StatFlags`].
macro_rules! with_stat_flags {
    ($job:expr, $flags:expr) => {{
        let flags: &$crate::stat_flags::StatFlags = $flags;
        let job = $job.nan(flags.missing.nan).ddof(flags.ddof).method(flags.method);
        let job = flags.missing.fill.into_iter().fold(job, |job, fill| job.fill(fill));
        flags.bin_width.into_iter().fold(job, |job, width| job.bin_width(width))
    }};
}
pub(crate) use with_stat_flags;

/// Checks the list that `--stat` gives.
pub(crate) fn check_distinct<T: PartialEq + std::fmt::Display>(stats: &[T]) -> Result<()> {
    match stats.iter().enumerate().find(|(i, stat)| stats[..*i].contains(stat)) {
        Some((_, stat)) => Err(Error::argument("stat", format!("{stat} is listed twice; list each statistic once"))),
        None => Ok(()),
    }
}
