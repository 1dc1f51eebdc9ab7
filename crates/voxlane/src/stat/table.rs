//! The one table of statistics. The enum, the names, the result types and the kernels' `enum Stat` follow from it.

/// What kind of number a result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// An `i64`, which is 0 where there are no values.
    Count,
    /// An `i64`, which is -1 where there are no values.
    Index,
    /// An integer of 64 bits for integers, and else real.
    Sum,
    /// One of the values.
    Element,
    /// One of the values if the method picks one, and else real.
    Quantile,
    /// A floating-point number.
    Real,
}

/// What must be gathered of the values, beside their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Nothing,
    Sum,
    /// The first two powers of the distances from a centre.
    TwoPowers,
    /// The first four of those.
    FourPowers,
    /// The first two, from which the sum of the squares follows.
    Squares,
    /// The distances from the mean.
    Deviations,
    /// The same among the values from the 10th to the 90th percentile.
    InnerDeviations,
    /// The smallest and the largest value.
    Extremes,
    /// Those, and their indices.
    Places,
    /// The first and the last value.
    Ends,
    /// Those of [`Stat::quantiles`].
    Quantiles,
    /// The median of the distances from the median.
    Distances,
    /// How often each value occurs.
    Values,
    /// How often each bin occurs, or each value if there are no bins.
    Bins,
}

/// Statistics that one pass over the windows computes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Moments,
    Extrema,
    Order,
    Shape,
    Mad,
    Mode,
    Entropy,
    Uniformity,
    Deviation,
    Texture,
}

/// All that is known of a statistic, but for its formula.
pub(super) struct Row {
    pub stat: Stat,
    pub name: &'static str,
    /// What kernels call it.
    constant: &'static str,
    pub outcome: Outcome,
    /// The power of the input's unit that the result has.
    pub unit_power: u8,
    pub basis: Basis,
    /// None if windows do not have it.
    pub family: Option<Family>,
}

macro_rules! statistics {
    ($(
        $(#[$doc:meta])*
        $stat:ident: $name:literal, $constant:ident, $outcome:ident, $unit_power:literal, $basis:ident, $family:expr;
    )*) => {
        /// A statistic of a set of values.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Stat {
            $($(#[$doc])* $stat,)*
            /// A percentile from 0 to 100, as `numpy.percentile`.
            Percentile(f64),
            /// A feature of a texture matrix, which `reduce` lacks, as it depends on the voxels' neighbours.
            Texture(crate::Texture),
        }

        pub(super) const TABLE: &[Row] = &[$(Row {
            stat: Stat::$stat,
            name: $name,
            constant: stringify!($constant),
            outcome: Outcome::$outcome,
            unit_power: $unit_power,
            basis: Basis::$basis,
            family: $family,
        }),*];

        impl Stat {
            /// The number of its row, which is its value in kernels. Percentiles share the median's, and texture has [`TEXTURE`].
            pub(crate) fn code(self) -> u8 {
                enum Code { $($stat),* }
                match self {
                    $(Self::$stat => Code::$stat as u8,)*
                    Self::Percentile(_) => Code::Median as u8,
                    Self::Texture(_) => u8::MAX,
                }
            }
        }
    };
}

statistics! {
    // The columns are those of `Row`.
    /// How many values take part.
    Count:    "count",    COUNT,    Count,    0, Nothing,    Some(Family::Moments);
    /// Their sum; exact for integers.
    Sum:      "sum",      SUM,      Sum,      1, Sum,        Some(Family::Moments);
    /// Their mean.
    Mean:     "mean",     MEAN,     Real,     1, Sum,        Some(Family::Moments);
    /// Their variance.
    Var:      "var",      VAR,      Real,     2, TwoPowers,  Some(Family::Moments);
    /// Their standard deviation.
    Std:      "std",      STD,      Real,     1, TwoPowers,  Some(Family::Moments);
    /// The smallest.
    Min:      "min",      MIN,      Element,  1, Extremes,   Some(Family::Extrema);
    /// The largest.
    Max:      "max",      MAX,      Element,  1, Extremes,   Some(Family::Extrema);
    /// The largest minus the smallest.
    Range:    "range",    RANGE,    Real,     1, Extremes,   Some(Family::Extrema);
    /// The 50th percentile.
    Median:   "median",   QUANTILE, Quantile, 1, Quantiles,  Some(Family::Order);
    /// The 75th percentile minus the 25th.
    Iqr:      "iqr",      IQR,      Real,     1, Quantiles,  Some(Family::Order);
    /// The median of the distances from the median, unscaled.
    Mad:      "mad",      MAD,      Real,     1, Distances,  Some(Family::Mad);
    /// The skewness, biased; 0 for constant values.
    Skew:     "skew",     SKEW,     Real,     0, FourPowers, Some(Family::Shape);
    /// The excess kurtosis, biased; 0 for constant values.
    Kurtosis: "kurtosis", KURTOSIS, Real,     0, FourPowers, Some(Family::Shape);
    /// The smallest of the most frequent values.
    Mode:     "mode",     MODE,     Element,  1, Values,     Some(Family::Mode);
    /// The entropy in bits, over distinct values or over bins.
    Entropy:  "entropy",  ENTROPY,  Real,     0, Bins,       Some(Family::Entropy);
    /// The sum of the squared shares of the distinct values, or of the bins.
    Uniformity: "uniformity", UNIFORMITY, Real, 0, Bins,     Some(Family::Uniformity);
    /// The sum of their squares.
    Energy:   "energy",   ENERGY,   Real,     2, Squares,    Some(Family::Moments);
    /// The root of the mean of their squares.
    Rms:      "rms",      RMS,      Real,     1, Squares,    Some(Family::Moments);
    /// The mean of the distances from the mean.
    MeanAbsoluteDeviation: "mean_absolute_deviation", DEVIATION, Real, 1, Deviations, Some(Family::Deviation);
    /// The same of the values from the 10th to the 90th percentile; NaN if there are none, as of two that differ.
    RobustMeanAbsoluteDeviation:
        "robust_mean_absolute_deviation", INNER_DEVIATION, Real, 1, InnerDeviations, Some(Family::Deviation);
    /// The lowest index of the smallest value, or -1 if there is none.
    ArgMin:   "argmin",   ARG_MIN,  Index,    0, Places,     None;
    /// The lowest index of the largest value, or -1 if there is none.
    ArgMax:   "argmax",   ARG_MAX,  Index,    0, Places,     None;
    /// The value with the lowest index.
    First:    "first",    FIRST,    Element,  1, Ends,       None;
    /// The value with the highest index.
    Last:     "last",     LAST,     Element,  1, Ends,       None;
}

/// What all features of texture have in common.
pub(super) const TEXTURE: Row = Row {
    stat: Stat::Count,
    name: "texture",
    constant: "",
    outcome: Outcome::Real,
    unit_power: 0,
    basis: Basis::Bins,
    family: Some(Family::Texture),
};

const _: () = assert!(TABLE.len() <= 64, "kernels take a set of statistics as the bits of a u64");

/// The generated header `stats.h`, which every kernel includes.
pub(crate) fn kernel_header() -> String {
    let constants = Vec::from_iter(TABLE.iter().map(|row| row.constant));
    format!("#pragma once\nenum Stat {{ {} }};\n", constants.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::groups::ALL_STATS;

    #[test]
    fn every_row_is_found_by_its_name_and_tested() {
        for (code, row) in TABLE.iter().enumerate() {
            assert_eq!(usize::from(row.stat.code()), code);
            assert_eq!(row.stat.to_string().parse::<Stat>().unwrap(), row.stat);
            assert!(ALL_STATS.contains(&row.stat), "{}", row.name);
        }
    }

    #[test]
    fn lists_name_what_each_job_has() {
        let of_windows = "count, sum, mean, var, std, min, max, range, median, p0 to p100, iqr, mad, skew, kurtosis, mode, \
            entropy, uniformity, energy, rms, mean_absolute_deviation, robust_mean_absolute_deviation";
        assert_eq!(Stat::list(true), of_windows);
        assert_eq!(Stat::list(false), format!("{of_windows}, argmin, argmax, first, last"));
    }

    #[test]
    fn a_change_of_unit_scales_each_result_by_its_power() {
        let results = |unit: f64| {
            let values = [3.0, 1.0, 8.0, 3.0, 20.0, 5.0].map(|value| value * unit);
            let results = crate::Reduce::new(&ALL_STATS).run(&crate::View::from_slice(&values, &[6]).unwrap());
            results.unwrap().into_iter().map(|result| result.view().get(&[]).to_f64())
        };
        for (stat, (plain, scaled)) in ALL_STATS.into_iter().zip(results(1.0).zip(results(4.0))) {
            assert_eq!(scaled / plain, 4f64.powi(stat.unit_power().into()), "{stat}");
        }
    }
}
