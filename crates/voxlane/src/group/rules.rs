//! The arguments that say what the statistics of a group mean.

use crate::{Method, NanRule, Scalar};

/// What the statistics of a [`Pipeline`](crate::Pipeline) mean. The methods are those of [`Reduce`](crate::Reduce).
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub(crate) nan: NanRule,
    pub(crate) ddof: u32,
    pub(crate) method: Method,
    pub(crate) fill: Option<Scalar>,
    pub(crate) bin_width: Option<f64>,
}

impl Rules {
    rule_setters!(rules in);
}

/// The builder's methods of a job that has the fields `mask`, `rules` and `options`.
macro_rules! rule_setters {
    (rules in $($field:ident)?) => {
        /// What a NaN does; by default it takes no part.
        pub fn nan(mut self, nan: $crate::NanRule) -> Self {
            self$(.$field)?.nan = nan;
            self
        }

        /// Variances divide by the count minus `ddof`, and are NaN unless that is positive.
        pub fn ddof(mut self, ddof: u32) -> Self {
            self$(.$field)?.ddof = ddof;
            self
        }

        /// How quantiles between two values are formed.
        pub fn method(mut self, method: $crate::Method) -> Self {
            self$(.$field)?.method = method;
            self
        }

        /// The result where no value takes part; by default NaN, or 0 in an integer result.
        pub fn fill(mut self, fill: $crate::Scalar) -> Self {
            self$(.$field)?.fill = Some(fill);
            self
        }

        /// The entropy and the uniformity count bins of this width, with an edge at 0, in place of distinct values.
        pub fn bin_width(mut self, width: f64) -> Self {
            self$(.$field)?.bin_width = Some(width);
            self
        }
    };
    ($life:lifetime) => {
        /// Only voxels where `mask` is neither 0 nor NaN take part. It has the input's shape, or one that broadcasts to
        /// it.
        pub fn mask(mut self, mask: &$life dyn $crate::Source) -> Self {
            self.mask = Some(mask);
            self
        }

        $crate::group::rule_setters!(rules in rules);

        /// The device, limits and progress reports.
        pub fn options(mut self, options: $crate::Options<$life>) -> Self {
            self.options = options;
            self
        }
    };
}
pub(crate) use rule_setters;
