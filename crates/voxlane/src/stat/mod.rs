//! The vocabulary of statistics: names, rules and result types.

pub(crate) mod clip;
pub(crate) mod deviation;
pub(crate) mod digits;
pub(crate) mod histogram;
pub(crate) mod moments;
pub(crate) mod network;
pub(crate) mod quantile;
mod table;

use std::{fmt, str::FromStr};

pub use clip::{Clip, Spread};
pub use histogram::Criterion;
pub use quantile::Method;
pub use table::Stat;
pub(crate) use table::{Basis, Family, kernel_header};
use table::{Outcome, Row, TABLE, TEXTURE};

use crate::array::shape_text;
use crate::{DType, Error, Result, Scalar, Texture};

impl Stat {
    fn row(self) -> &'static Row {
        TABLE.get(usize::from(self.code())).unwrap_or(&TEXTURE)
    }

    /// The names of the statistics, with commas between them: all, or only those that windows have.
    pub fn list(for_windows: bool) -> String {
        let mut names = Vec::new();
        for row in TABLE.iter().filter(|row| !for_windows || row.family.is_some()) {
            names.push(row.name);
            if row.outcome == Outcome::Quantile {
                names.push("p0 to p100");
            }
        }
        names.join(", ")
    }

    /// The statistics of these names, among which that of a [family](Texture::families) stands for all its features that are
    /// not named by themselves.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Self>> {
        Self::spell_out(names).iter().map(|name| name.parse()).collect()
    }

    /// The same names, with those of its features in place of a family's.
    pub fn spell_out(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
        let each = |name: &String| match &Texture::family(name)[..] {
            [] => vec![name.clone()],
            features => features.iter().map(Texture::to_string).filter(|own| !names.contains(own)).collect(),
        };
        names.iter().flat_map(each).collect()
    }

    /// The power of the input's unit that the result has: 2 for the variance and the energy, 0 for a pure number, and else 1.
    pub fn unit_power(self) -> u8 {
        self.row().unit_power
    }

    pub(crate) fn basis(self) -> Basis {
        self.row().basis
    }

    /// None if windows do not have it.
    pub(crate) fn family(self) -> Option<Family> {
        self.row().family
    }

    /// Whether the result is one of the values.
    pub(crate) fn is_element(self, method: Method) -> bool {
        let outcome = self.row().outcome;
        outcome == Outcome::Element || (outcome == Outcome::Quantile && method.picks_element())
    }

    /// The element type of this statistic's array result for an input of type `input`.
    pub fn result_type(self, input: DType, method: Method) -> DType {
        let is_narrow = input == DType::F32 || input.size() <= 2;
        self.type_with(input, method, if is_narrow { DType::F32 } else { DType::F64 })
    }

    /// The result's type, where `real` is that of a result that is neither an element nor an integer.
    pub(crate) fn type_with(self, input: DType, method: Method, real: DType) -> DType {
        let input = input.widened();
        match self.row().outcome {
            Outcome::Count | Outcome::Index => DType::I64,
            Outcome::Sum if input.is_signed_integer() || input == DType::Bool => DType::I64,
            Outcome::Sum if !input.is_float() => DType::U64,
            _ if self.is_element(method) => input,
            _ => real,
        }
    }

    /// The quantiles, from 0 to 1, that this statistic is made of.
    pub(crate) fn quantiles(self) -> Vec<f64> {
        match self {
            Self::Median => vec![0.5],
            Self::Percentile(percent) => vec![percent / 100.0],
            Self::Iqr => vec![0.25, 0.75],
            _ => Vec::new(),
        }
    }

    /// Checks that a job's list has a statistic, only valid ones, and none twice.
    pub(crate) fn check_list(stats: &[Self]) -> Result<()> {
        if stats.is_empty() {
            return Err(Error::argument("stat", "none was given; name at least one, such as median"));
        }
        for (i, stat) in stats.iter().enumerate() {
            if stats[..i].contains(&stat.check()?) {
                return Err(Error::argument("stat", format!("{stat} is asked for twice; name it once")));
            }
        }
        Ok(())
    }

    fn check(self) -> Result<Self> {
        match self {
            Self::Percentile(percent) if !(0.0..=100.0).contains(&percent) => {
                Err(Error::argument("stat", format!("{self} is not a percentile; use p0 to p100")))
            }
            _ => Ok(self),
        }
    }

    /// The bits of what an empty window gets in a result of type `dtype`.
    pub(crate) fn fill_bits(self, dtype: DType, fill: Option<Scalar>) -> Result<u64> {
        match self.row().outcome {
            Outcome::Index => Ok(u64::MAX),
            Outcome::Count => fill_bits(dtype, None, &self),
            _ => fill_bits(dtype, fill, &self),
        }
    }
}

/// Checks the width of the bins, if there is one.
pub(crate) fn check_bin_width(width: Option<f64>, stats: &[Stat]) -> Result<()> {
    let problem = match width {
        Some(width) if !(width > 0.0 && width.is_finite()) => {
            format!("{width} will not do; use a finite number above 0")
        }
        Some(width) if !stats.iter().any(|stat| stat.basis() == Basis::Bins) => {
            format!("{width} would have no effect, as only entropy, uniformity and texture have bins; leave it out")
        }
        _ => return Ok(()),
    };
    Err(Error::argument("bin_width", problem))
}

/// The bits of `fill`, or of its default, in the result of `job`.
pub(crate) fn fill_bits(dtype: DType, fill: Option<Scalar>, job: &dyn fmt::Display) -> Result<u64> {
    let fill = fill.unwrap_or(if dtype.is_float() { Scalar::Float(f64::NAN) } else { Scalar::Int(0) });
    fill.to_bits(dtype).ok_or_else(|| {
        let remedy = "choose a value that fits, or convert the input to a wider or floating-point type";
        Error::argument("fill", format!("{fill} does not fit the {dtype} result of {job}; {remedy}"))
    })
}

impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percentile(percent) => write!(f, "p{percent}"),
            Self::Texture(feature) => feature.fmt(f),
            _ => f.write_str(self.row().name),
        }
    }
}

impl FromStr for Stat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.strip_prefix('p').filter(|rest| rest.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
        if let Some(percent) = digits.and_then(|digits| digits.parse().ok()) {
            return Self::Percentile(percent).check();
        }
        if let Some(row) = TABLE.iter().find(|row| row.name == text) {
            return Ok(row.stat);
        }
        let (family, own_name) = text.split_once('_').unwrap_or((text, ""));
        let features = Texture::family(family);
        features
            .iter()
            .find(|feature| feature.own_name() == own_name)
            .map(|&feature| Self::Texture(feature))
            .ok_or_else(|| {
                let problem = if features.is_empty() {
                    let families = Texture::families().join(", ");
                    format!(
                        "is unknown; use one of {}; or in local and regions, the texture of {families}",
                        Self::list(false)
                    )
                } else {
                    let names = Vec::from_iter(features.iter().map(Texture::to_string)).join(", ");
                    format!("is no single feature; in local and regions, use {family} for all of {names}")
                };
                Error::argument("stat", format!("{text:?} {problem}"))
            })
    }
}

/// What a NaN in the input does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NanRule {
    /// It takes no part, as if masked out.
    #[default]
    Omit,
    /// It makes NaN of every result whose window holds it, but for the count, which includes it.
    Propagate,
}

impl FromStr for NanRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        choose("nan", text, &[("omit", Self::Omit), ("propagate", Self::Propagate)])
    }
}

/// Checks the types and shapes of the arrays that are `given` for the `wanted` results, which all have `shape`.
pub(crate) fn check_results<'s>(
    wanted: impl ExactSizeIterator<Item = (impl fmt::Display, DType)>,
    shape: &[usize],
    given: impl ExactSizeIterator<Item = (DType, &'s [usize])>,
) -> Result<()> {
    if given.len() != wanted.len() {
        let problem = format!("{} arrays for {} statistics; give one for each", given.len(), wanted.len());
        return Err(Error::argument("out", problem));
    }
    for ((dtype, own), (stat, wanted)) in given.zip(wanted) {
        if (dtype, own) != (wanted, shape) {
            let (own, shape) = (shape_text(own), shape_text(shape));
            return Err(Error::argument("out", format!("it is {own} of {dtype}; {stat} needs {shape} of {wanted}")));
        }
    }
    Ok(())
}

/// Looks up the value of the argument `name` among named choices.
pub(crate) fn choose<T: Copy>(name: &'static str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(choice, _)| *choice == text).map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(choice, _)| *choice).collect();
        Error::argument(name, format!("{text:?} is unknown; use one of {}", names.join(", ")))
    })
}
