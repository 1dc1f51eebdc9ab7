//! From values to grey levels. `scale.cuh` mirrors [`Scale`].

use crate::cuda::mirrored;
use crate::{DType, Error, Result};

/// The work of the NGTDM grows with its square.
pub(crate) const MOST_LEVELS: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
enum Bins {
    Width(f64),
    Count(usize),
}

/// The user's choice of bins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binning {
    bins: Bins,
    start: Option<f64>,
}

mirrored! {
    /// The levels of the values in some range.
    #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
    pub(crate) struct Scale {
        origin: f64,
        factor: f64,
        width: f64,
        /// The number of the first level's bin.
        first: f64,
        highest: f64,
    }
}

impl Scale {
    #[inline(always)]
    pub fn level(&self, value: f64) -> u32 {
        let level = ((value - self.origin) * self.factor / self.width).floor() - self.first + 1.0;
        // The sum's low mantissa bits are the level; unlike a saturating cast, this vectorises.
        (level.max(1.0).min(self.highest) + (1u64 << 52) as f64).to_bits() as u32
    }
}

impl Binning {
    pub(super) fn new(width: Option<f64>, count: Option<usize>, start: Option<f64>, dtype: DType) -> Result<Self> {
        if let Some(start) = start.filter(|start| !start.is_finite()) {
            return Err(Error::argument("bin_start", format!("{start} will not do; use a finite number")));
        }
        let bins = match (width, count) {
            (Some(width), Some(count)) => {
                let problem = format!("{count} was given beside bin_width {width}; give either a count or a width");
                return Err(Error::argument("bins", problem));
            }
            (_, Some(count)) if !(1..=MOST_LEVELS).contains(&count) => {
                return Err(Error::argument("bins", format!("{count} will not do; use 1 to {MOST_LEVELS}")));
            }
            (_, Some(count)) => Bins::Count(count),
            (None, None) if dtype.is_float() => {
                let remedy = "give a width, such as 25 for CT, or a count with bins, such as 32";
                return Err(Error::argument("bin_width", format!("texture of {dtype} needs grey levels; {remedy}")));
            }
            (width, None) => Bins::Width(width.unwrap_or(1.0)),
        };
        Ok(Self { bins, start })
    }

    /// Whether a value's level does not depend on the other values.
    pub fn is_fixed(&self) -> bool {
        self.start.is_some() && matches!(self.bins, Bins::Width(_))
    }

    /// For values from `least` to `most`. Where those are the wrong way round, there are none.
    pub fn scale(&self, [least, most]: [f64; 2]) -> Result<Scale> {
        let unit = Scale { origin: 0.0, factor: 1.0, width: 1.0, first: 0.0, highest: MOST_LEVELS as f64 };
        let start = self.start.unwrap_or(least);
        if least > most {
            return Ok(unit);
        }
        if !(most - least).is_finite() {
            let remedy = "leave out the infinite ones with a mask";
            return Err(Error::argument(
                "array",
                format!("its values from {least} to {most} have no grey levels; {remedy}"),
            ));
        }
        let (scale, is_below) = match self.bins {
            Bins::Count(count) => {
                let (factor, width) = (count as f64, if most > start { most - start } else { 1.0 });
                (Scale { origin: start, factor, width, highest: factor, ..unit }, least < start)
            }
            Bins::Width(width) => {
                let [first, lowest, last] = [start, least, most].map(|value| (value / width).floor());
                let levels = last - first + 1.0;
                let problem = if levels > MOST_LEVELS as f64 {
                    format!(
                        "makes {levels} grey levels of the values from {start} to {most}, and {MOST_LEVELS} are the most"
                    )
                } else if first.abs().max(last.abs()) >= (1u64 << 53) as f64 {
                    format!("is too narrow to tell values as large as {most} apart")
                } else {
                    String::new()
                };
                if !problem.is_empty() {
                    let remedy = "give a wider one, or a count with bins, such as 32";
                    return Err(Error::argument("bin_width", format!("{width} {problem}; {remedy}")));
                }
                (Scale { width, first, ..unit }, lowest < first)
            }
        };
        if is_below {
            let remedy = "lower it, or leave out the values below it with a mask";
            return Err(Error::argument("bin_start", format!("{start} lies above the value {least}; {remedy}")));
        }
        Ok(scale)
    }
}
