//! The results that are wanted of each group, and what must be gathered for them.

use std::sync::Arc;

use super::{Groups, Rules};
use crate::run::Cost;
use crate::stat::Basis;
use crate::stat::deviation::INNER_ENDS;
use crate::{Clip, DType, Error, Method, NanRule, Result, Stat};

/// One result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub stat: Stat,
    pub dtype: DType,
    /// The bits that an empty group gets.
    pub fill: u64,
    /// The first and last of [`Spec::quantiles`] that it is made of.
    pub quantiles: [usize; 2],
}

/// What is gathered of a group, beside its count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    /// The smallest and the largest key.
    pub extremes: bool,
    /// The wrapping sum of the keys.
    pub key_sum: bool,
    /// The sum in digits: of floats, and of integers whose sum may not fit 64 bits.
    pub digit_sum: bool,
    /// Whether the digits only make results of `f32`, which the survey of a GPU mostly proves from plain sums.
    pub estimate: bool,
    /// The sums of this many powers of the distances from a centre: 0, 2 or 4.
    pub powers: usize,
    /// The indices of the least and of the greatest value.
    pub args: [bool; 2],
    /// Whether a key and its index fit one word, so that the survey of a GPU finds those on the way.
    pub marks: bool,
    /// The first and the last value.
    pub ends: bool,
    /// How often each value occurs.
    pub values: bool,
    /// How often each bin occurs.
    pub bins: bool,
    /// The distances from the mean: of all values, and of the inner ones.
    pub deviations: [bool; 2],
}

impl Needs {
    pub fn has_args(&self) -> bool {
        self.args != [false; 2]
    }
}

/// The checked statistics of an input of one type.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub dtype: DType,
    pub outputs: Vec<Output>,
    pub(super) quantiles: Vec<(f64, Method)>,
    /// Which of them is the median that the mad measures from.
    pub(super) mad: Option<usize>,
    /// Which of them are the ends of the inner values.
    pub(super) inner: Option<[usize; 2]>,
    pub(super) needs: Needs,
    /// Whether a NaN spreads to the results; never for integers.
    pub(super) propagate: bool,
    pub(super) ddof: f64,
    pub(super) bin_width: f64,
    /// If the values are clipped first, what each round of that gathers.
    pub(super) rounds: Option<Arc<Spec>>,
    /// Set if it is such a round, which writes bounds in place of its outputs.
    pub(super) round: Option<Clip>,
}

/// The place of a quantile in a list, to which it is added if it is new.
fn number_in(quantiles: &mut Vec<(f64, Method)>, quantile: (f64, Method)) -> usize {
    quantiles.iter().position(|known| *known == quantile).unwrap_or_else(|| {
        quantiles.push(quantile);
        quantiles.len() - 1
    })
}

impl Spec {
    /// For groups of at most `longest` values. In a table, every real result is an `f64`.
    pub fn new(stats: &[Stat], rules: &Rules, dtype: DType, longest: usize, in_table: bool) -> Result<Self> {
        use Basis::*;
        let wants = |basis: Basis| stats.iter().any(|stat| stat.basis() == basis);
        if let Some(stat) = stats.iter().find(|stat| matches!(stat, Stat::Texture(_))) {
            let remedy = "use local for a map, or regions for labels, boxes or a grid";
            return Err(Error::argument(
                "stat",
                format!("{stat} is texture, which needs each voxel's neighbours; {remedy}"),
            ));
        }
        crate::stat::check_bin_width(rules.bin_width, stats)?;
        let mut quantiles = Vec::new();
        let mut number = |quantile| number_in(&mut quantiles, quantile);
        let mad = wants(Distances).then(|| number((0.5, Method::Linear)));
        let inner = wants(InnerDeviations).then(|| INNER_ENDS.map(&mut number));
        let output = |&stat: &Stat| {
            let own: Vec<usize> = stat.quantiles().into_iter().map(|q| number((q, rules.method))).collect();
            let dtype = if in_table {
                stat.type_with(dtype, rules.method, DType::F64)
            } else {
                stat.result_type(dtype, rules.method)
            };
            let quantiles = [own.first(), own.last()].map(|number| number.copied().unwrap_or(0));
            Ok(Output { stat, dtype, fill: stat.fill_bits(dtype, rules.fill)?, quantiles })
        };
        let outputs = stats.iter().map(output).collect::<Result<_>>()?;

        let propagate = rules.nan == NanRule::Propagate && dtype.is_float();
        let may_overflow = (longest as u128) << (8 * dtype.size()) >= 1 << 63;
        let digit_sum = wants(Sum) && (dtype.is_float() || may_overflow);
        let powers = if wants(FourPowers) { 4 } else { 2 * usize::from(wants(TwoPowers) || wants(Squares)) };
        let has_single_results = Stat::Mean.result_type(dtype, rules.method) == DType::F32;
        let needs = Needs {
            extremes: propagate || digit_sum || powers > 0 || [Extremes, Places, Deviations].into_iter().any(wants),
            key_sum: wants(Sum) && !dtype.is_float(),
            digit_sum,
            estimate: (digit_sum || powers > 0) && powers < 4 && !wants(Squares) && has_single_results && !in_table,
            powers,
            args: [Stat::ArgMin, Stat::ArgMax].map(|stat| stats.contains(&stat)),
            // Outside a table, indices count within the group.
            marks: wants(Places) && !wants(Ends) && !in_table && dtype.size() <= 4 && longest < 1 << 31,
            ends: wants(Ends),
            values: wants(Values) || (wants(Bins) && rules.bin_width.is_none()),
            bins: rules.bin_width.is_some(),
            deviations: [Deviations, InnerDeviations].map(wants),
        };
        let (ddof, bin_width) = (rules.ddof.into(), rules.bin_width.unwrap_or(0.0));
        Ok(Self { dtype, outputs, quantiles, mad, inner, needs, propagate, ddof, bin_width, rounds: None, round: None })
    }

    /// The same of the values that `clip` leaves.
    pub fn clipped(self, clip: Option<Clip>) -> Result<Self> {
        let Some(clip) = clip else { return Ok(self) };
        clip.check()?;
        // The extremes tell whether a round drops anything. Nothing that it gathers depends on the groups' length.
        let round = Self::new(&[Stat::Median, clip.stat(), Stat::Range], &Rules::default(), self.dtype, 0, true)?;
        Ok(Self { rounds: Some(Arc::new(Self { round: Some(clip), ..round })), ..self })
    }

    /// What a round gathers, if these groups are still to be clipped.
    pub(super) fn rounds_for(&self, groups: &Groups<'_>) -> Option<&Self> {
        self.rounds.as_deref().filter(|_| groups.clipping.is_none())
    }

    /// How often a round is taken, for estimates.
    pub(super) fn usual_rounds(&self) -> usize {
        self.round.map_or(0, |clip| clip.most_rounds().min(4))
    }

    /// The same for some of its outputs, with only their quantiles.
    pub(super) fn part(&self, outputs: &[Output]) -> Self {
        let mut quantiles = Vec::new();
        let mut renumber = |old: usize| number_in(&mut quantiles, self.quantiles[old]);
        let wants = |basis: Basis| outputs.iter().any(|output| output.stat.basis() == basis);
        let mad = self.mad.filter(|_| wants(Basis::Distances)).map(&mut renumber);
        let inner = self.inner.filter(|_| wants(Basis::InnerDeviations)).map(|ends| ends.map(&mut renumber));
        let needs = Needs { deviations: [Basis::Deviations, Basis::InnerDeviations].map(wants), ..self.needs };
        let own = |&output: &Output| match output.stat.quantiles().is_empty() {
            true => output,
            false => Output { quantiles: output.quantiles.map(&mut renumber), ..output },
        };
        Self {
            outputs: outputs.iter().map(own).collect(),
            quantiles,
            mad,
            inner,
            needs,
            rounds: self.rounds.clone(),
            ..*self
        }
    }

    pub(super) fn key_bytes(&self) -> usize {
        self.dtype.widened().size()
    }

    /// The quantiles to select: those of the values, and then the median of the distances.
    pub(super) fn picks(&self) -> usize {
        self.quantiles.len() + usize::from(self.mad.is_some())
    }

    /// The picks among the values, or among their distances from the median.
    pub(super) fn pick_range(&self, distances: bool) -> std::ops::Range<usize> {
        if distances { self.quantiles.len()..self.picks() } else { 0..self.quantiles.len() }
    }

    pub(super) fn quantile(&self, pick: usize) -> (f64, Method) {
        self.quantiles.get(pick).copied().unwrap_or((0.5, Method::Linear))
    }

    /// Whether a second pass adds up digits.
    pub fn has_sums(&self) -> bool {
        self.needs.digit_sum || self.has_powers()
    }

    pub fn has_powers(&self) -> bool {
        self.needs.powers > 0
    }

    /// Whether the count, the extremes and the sums of a group settle its results, and none can be refused.
    pub fn is_tally_enough(&self) -> bool {
        self.picks() == 0
            && self.rounds.is_none()
            && !self.needs_columns()
            && !self.has_places()
            && !self.may_overflow()
    }

    pub fn has_census(&self) -> bool {
        self.needs.values || self.needs.bins
    }

    pub(super) fn has_deviations(&self) -> bool {
        self.needs.deviations != [false; 2]
    }

    /// Whether the CPU needs each group's values side by side, even if they are few.
    pub(super) fn needs_columns(&self) -> bool {
        self.has_census() || self.has_deviations()
    }

    /// Whether a result depends on the values' indices.
    pub fn has_places(&self) -> bool {
        self.needs.has_args() || self.needs.ends
    }

    /// Roughly what a value takes.
    fn nanoseconds(&self) -> f64 {
        let census = if self.has_census() { 12.0 } else { 2.0 * f64::from(self.has_deviations()) };
        let rounds = self.rounds.as_ref().map_or(0.0, |round| round.usual_rounds() as f64 * round.nanoseconds());
        0.5 + 0.5 * self.picks() as f64 + 0.3 * self.needs.powers as f64 + census + rounds
    }

    /// The estimate for this many values.
    pub fn cost(&self, values: usize) -> Cost {
        let nanoseconds = values as f64 * self.nanoseconds();
        let bytes = values.saturating_mul(self.dtype.size());
        Cost::new("reduce", [nanoseconds * 1.4e-9, nanoseconds * 1e-11], bytes, 8.0)
    }

    /// Whether a sum of integers is wanted that may not fit.
    pub(super) fn may_overflow(&self) -> bool {
        self.needs.key_sum && self.needs.digit_sum && self.outputs.iter().any(|output| output.stat == Stat::Sum)
    }

    pub(super) fn overflow_error(&self) -> Error {
        let wide = Stat::Sum.result_type(self.dtype, Method::Linear);
        Error::argument("stat", format!("a sum does not fit {wide}; ask for the mean, or convert the input to f64"))
    }
}
