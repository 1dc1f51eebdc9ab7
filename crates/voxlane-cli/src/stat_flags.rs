//! The flags that say how statistics are taken.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use voxlane::{Clip, Error, Method, NanRule, Result, Scalar, Spread, Stat, Texture};

use crate::flags::{parse, problem};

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

    /// Texture, entropy and uniformity count values in bins of this width [default: each distinct value]
    #[arg(long, value_name = "WIDTH", allow_negative_numbers = true)]
    pub bin_width: Option<f64>,
}

/// Flags of the commands that can leave outliers out.
#[derive(Args)]
#[command(next_help_heading = "Sigma clipping")]
pub(crate) struct ClipFlags {
    /// First leave out the values beyond so many standard deviations from the median: one number, or LOWER,UPPER
    #[arg(long, value_name = "SIGMA", allow_hyphen_values = true, value_parser = parse_sigmas)]
    clip: Option<Clip>,

    /// What stands for the standard deviation: std, or mad, which is scaled by 1.4826 [default: std]
    #[arg(long, value_name = "SPREAD", requires = "clip", value_parser = parse::<Spread>)]
    clip_spread: Option<Spread>,

    /// The most rounds of clipping, or all to go on until one drops nothing [default: 5]
    #[arg(long, value_name = "N", requires = "clip", allow_negative_numbers = true, value_parser = parse_rounds)]
    clip_rounds: Option<Rounds>,
}

#[derive(Clone, Copy)]
struct Rounds(Option<u32>);

impl ClipFlags {
    pub fn clip(&self) -> Option<Clip> {
        let clip = self.clip?.spread(self.clip_spread.unwrap_or_default());
        Some(self.clip_rounds.map_or(clip, |Rounds(rounds)| clip.rounds(rounds)))
    }
}

fn parse_sigmas(text: &str) -> Result<Clip, String> {
    let (lower, upper) = text.split_once(',').unwrap_or((text, text));
    match (lower.trim().parse(), upper.trim().parse()) {
        (Ok(lower), Ok(upper)) => Ok(Clip::between(lower, upper)),
        _ => {
            Err("give a number of standard deviations such as 3, or those below and above the median, as in 4,2.5"
                .into())
        }
    }
}

fn parse_rounds(text: &str) -> Result<Rounds, String> {
    let rounds = if text == "all" { Ok(None) } else { text.parse().map(Some) };
    rounds.map(Rounds).map_err(|_| "give a whole number of 1 or more, or all".into())
}

/// Flags of the commands that have texture.
#[derive(Args)]
#[command(next_help_heading = "Texture")]
pub(crate) struct TextureFlags {
    /// The value whose bin is the grey level 1 [default: the least under the mask, or of each region]
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    pub bin_start: Option<f64>,

    /// So many equal bins from there to the greatest value, in place of --bin-width
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub bins: Option<usize>,

    /// How far apart the pairs of glcm are, and how far the neighbours of ngtdm and ngldm reach [default: 1]
    #[arg(long, value_name = "VOXELS", allow_negative_numbers = true)]
    pub distance: Option<usize>,

    /// Add up the directions' matrices of glcm and glrlm, in place of averaging their features
    #[arg(long)]
    pub merge_directions: bool,
}

/// Gives a job's builder the [`TextureFlags`].
macro_rules! with_texture_flags {
    ($job:expr, $flags:expr) => {{
        let $crate::stat_flags::TextureFlags { bin_start, bins, distance, merge_directions } = *$flags;
        let job =
            bin_start.into_iter().fold($job.merge_directions(merge_directions), |job, start| job.bin_start(start));
        let job = bins.into_iter().fold(job, |job, count| job.bins(count));
        distance.into_iter().fold(job, |job, voxels| job.distance(voxels))
    }};
}
pub(crate) use with_texture_flags;

/// Checks a word of `--stat`, which may name a family of texture.
pub(crate) fn parse_name<T: FromStr<Err = Error>>(text: &str) -> Result<String, String> {
    spelled_out::<T>(&[text.trim().into()]).map(|_| text.trim().into()).map_err(problem)
}

/// What those words stand for.
pub(crate) fn spelled_out<T: FromStr<Err = Error>>(names: &[String]) -> Result<Vec<T>> {
    Stat::spell_out(names).iter().map(|name| name.parse()).collect()
}

/// The end of the help of `--stat` where there is texture.
pub(crate) fn texture_help() -> String {
    format!("; all texture of {}, or one feature, such as glcm_contrast", Texture::families().join(", "))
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
