//! Turns a tally into results. `cuda/tally.cuh` does the same operations in the same order.

use super::clip::end_round;
use super::tally::Tally;
use crate::array::key::{Coding, Key};
use crate::group::spec::Output;
use crate::group::{Groups, Spec, Task};
use crate::stat::digits::{self, ENTROPY_UNIT};
use crate::stat::quantile::{between, between_integers, integer_spread};
use crate::{DType, Result, Stat};

/// The part of a task that its threads share.
#[derive(Clone, Copy)]
pub(super) struct Results<'a> {
    pub spec: &'a Spec,
    pub outputs: &'a [u64],
}

impl<'a> Results<'a> {
    pub fn of(task: &Task<'a>) -> Self {
        Self { spec: task.spec, outputs: task.outputs }
    }
}

/// The slots of the groups with these numbers.
pub(super) fn slots(groups: &Groups<'_>, numbers: &std::ops::Range<usize>) -> Vec<usize> {
    let mut slots = Vec::with_capacity(numbers.len());
    let row = groups.batch.last().filter(|_| groups.boxes.is_none()).map_or((1, 0), |axis| (axis.len, axis.weight));
    while slots.len() < numbers.len() {
        let next = numbers.start + slots.len();
        let first = groups.locate(next).slot;
        slots.extend((0..(row.0 - next % row.0).min(numbers.end - next)).map(|i| first + i * row.1));
    }
    slots
}

/// Writes the results of the groups with these numbers, which are the tally's first lanes.
pub(super) fn finish<K: Key>(
    Results { spec, outputs }: Results<'_>,
    tally: &Tally<K>,
    groups: &Groups<'_>,
    numbers: std::ops::Range<usize>,
) -> Result<()> {
    if let Some(clipping) = groups.clipping.filter(|_| spec.round.is_some()) {
        end_round(spec, tally, clipping, numbers);
        return Ok(());
    }
    let slots = slots(groups, &numbers);
    if spec.may_overflow() && !(0..slots.len()).all(|lane| tally.whole_sum(spec, lane).is_some()) {
        return Err(spec.overflow_error());
    }
    for (output, &address) in spec.outputs.iter().zip(outputs) {
        Column { spec, tally, output, address, slots: &slots }.write();
    }
    Ok(())
}

impl<K: Key> Tally<K> {
    /// The sum of the scaled values.
    #[inline(always)]
    fn scaled_sum(&self, lane: usize) -> f64 {
        digits::total([self.digit_sum[0][lane], self.digit_sum[1][lane]], self.count[0][lane])
    }

    /// The bits and the value of a sum of integers, if it fits them.
    #[inline(always)]
    fn whole_sum(&self, spec: &Spec, lane: usize) -> Option<(u64, f64)> {
        let bits = self.key_sum[0][lane].wrapping_sub(self.count[0][lane].wrapping_mul(self.coding.bias.widen()));
        let value = if self.coding.bias == K::ZERO { bits as f64 } else { bits as i64 as f64 };
        let fits = !spec.needs.digit_sum || (self.scaled_sum(lane) / self.scale(lane)[0] - value).abs() < 9e18;
        fits.then_some((bits, value))
    }

    /// The sum divided by `divisor`, through digits.
    #[inline(always)]
    fn divided_sum(&self, lane: usize, divisor: f64) -> f64 {
        let (min, max) = self.extremes(lane);
        let (min, max) = (self.coding.value(min), self.coding.value(max));
        if min.is_finite() && max.is_finite() {
            self.scaled_sum(lane) / divisor / self.scale(lane)[0]
        } else {
            min + max
        }
    }

    #[inline(always)]
    fn mean(&self, spec: &Spec, lane: usize) -> f64 {
        let count = self.count[0][lane] as i64 as f64;
        if let Some((_, sum)) = spec.needs.key_sum.then(|| self.whole_sum(spec, lane)).flatten() {
            return sum / count;
        }
        let (min, max) = self.extremes(lane);
        if min == max { self.coding.value(min) } else { self.divided_sum(lane, count) }
    }

    /// `of` the central moments of the scaled values; 0 if they are constant, and NaN if one is infinite.
    #[inline(always)]
    fn of_moments(&self, spec: &Spec, lane: usize, of: impl Fn([f64; 3]) -> f64) -> f64 {
        if !self.varies(lane) {
            let (min, max) = self.extremes(lane);
            return if min == max && self.coding.value(min).is_finite() { 0.0 } else { f64::NAN };
        }
        of(digits::central(std::array::from_fn(|i| if i < spec.needs.powers { self.moment(lane, i + 1) } else { 0.0 })))
    }

    /// The variance, or else its root.
    #[inline(always)]
    pub fn spread(&self, spec: &Spec, lane: usize, is_variance: bool) -> f64 {
        let (count, scale) = (self.count[0][lane] as f64, self.scale(lane)[1]);
        let spread = self.of_moments(spec, lane, |[second, ..]| {
            let scaled = second * (count / (count - spec.ddof));
            if is_variance { scaled / scale / scale } else { scaled.sqrt() / scale }
        });
        if count > spec.ddof { spread } else { f64::NAN }
    }

    #[inline(always)]
    fn pick(&self, pick: usize, lane: usize) -> (K, K, f64) {
        let picks = &self.picks[pick];
        (picks.low[lane], picks.high[lane], picks.weight[lane])
    }

    #[inline(always)]
    fn quantile(&self, pick: usize, lane: usize) -> f64 {
        let (low, high, weight) = self.pick(pick, lane);
        between(self.coding, low, high, weight)
    }

    pub fn mad(&self, spec: &Spec, lane: usize) -> f64 {
        let median = self.median(spec.mad.unwrap_or(0), lane);
        if self.coding.is_float() {
            return if median.value.is_finite() { self.quantile(spec.quantiles.len(), lane) } else { f64::NAN };
        }
        let (low, high, weight) = self.pick(spec.quantiles.len(), lane);
        between_integers(Coding::UNSIGNED, low, high, weight)
            + median.high.wrapping_sub(median.low).widen() as f64 * 0.5
    }
}

/// One result of some groups.
struct Column<'a, K> {
    spec: &'a Spec,
    tally: &'a Tally<K>,
    output: &'a Output,
    address: u64,
    slots: &'a [usize],
}

impl<K: Key> Column<'_, K> {
    /// Stores `value` of each lane that is not empty.
    #[inline(always)]
    fn store<T: Key>(&self, value: impl Fn(usize) -> T) {
        for (lane, (&slot, &count)) in self.slots.iter().zip(&self.tally.count[0]).enumerate() {
            let value = if count == 0 { T::truncate(self.output.fill) } else { value(lane) };
            // SAFETY: the task has an element of this type for each slot, and one thread finishes each group.
            unsafe { (self.address as *mut T).add(slot).write(value) };
        }
    }

    #[inline(always)]
    fn elements(&self, key: impl Fn(usize) -> K) {
        self.store(|lane| {
            self.tally.coding.bits(if self.tally.is_spoiled(self.spec, lane) { K::MAX } else { key(lane) })
        });
    }

    #[inline(always)]
    fn reals(&self, value: impl Fn(usize) -> f64) {
        let (fill, is_narrow) = (self.output.fill, self.output.dtype == DType::F32);
        for (lane, (&slot, &count)) in self.slots.iter().zip(&self.tally.count[0]).enumerate() {
            let value = if count == 0 || self.tally.is_spoiled(self.spec, lane) { f64::NAN } else { value(lane) };
            let missing = if count == 0 {
                fill
            } else if is_narrow {
                f32::NAN.to_bits().into()
            } else {
                f64::NAN.to_bits()
            };
            // SAFETY: as in `store`.
            unsafe {
                if is_narrow {
                    (self.address as *mut u32).add(slot).write(if value.is_nan() {
                        missing as u32
                    } else {
                        (value as f32).to_bits()
                    });
                } else {
                    (self.address as *mut u64).add(slot).write(if value.is_nan() { missing } else { value.to_bits() });
                }
            }
        }
    }

    fn write(&self) {
        let Self { spec, tally, output, .. } = *self;
        let (coding, [first, second]) = (tally.coding, output.quantiles);
        match output.stat {
            Stat::Count => self.store(|lane| tally.count[0][lane]),
            Stat::Sum if coding.is_float() => self.reals(|lane| tally.divided_sum(lane, 1.0)),
            Stat::Sum => self.store(|lane| tally.whole_sum(spec, lane).map_or(0, |(bits, _)| bits)),
            Stat::Mean => self.reals(|lane| tally.mean(spec, lane)),
            Stat::Var | Stat::Std => self.reals(|lane| tally.spread(spec, lane, output.stat == Stat::Var)),
            Stat::Skew | Stat::Kurtosis => self.reals(|lane| {
                tally.of_moments(spec, lane, |[second, third, fourth]| {
                    if output.stat == Stat::Skew {
                        third / (second * second.sqrt())
                    } else {
                        fourth / (second * second) - 3.0
                    }
                })
            }),
            Stat::Min => self.elements(|lane| tally.extremes(lane).0),
            Stat::Max => self.elements(|lane| tally.extremes(lane).1),
            Stat::Range => self.reals(|lane| {
                let (min, max) = tally.extremes(lane);
                digits::measured(coding, max, min) - digits::measured(coding, min, min)
            }),
            Stat::Median | Stat::Percentile(_) if spec.quantiles[first].1.picks_element() => {
                self.elements(|lane| tally.picks[first].low[lane]);
            }
            Stat::Median | Stat::Percentile(_) => self.reals(|lane| tally.quantile(first, lane)),
            Stat::Iqr if coding.is_float() || K::BYTES < 8 => {
                self.reals(|lane| tally.quantile(second, lane) - tally.quantile(first, lane));
            }
            Stat::Iqr => self.reals(|lane| integer_spread(tally.pick(first, lane), tally.pick(second, lane))),
            Stat::Mad => self.reals(|lane| tally.mad(spec, lane)),
            Stat::Mode => self.elements(|lane| tally.mode[lane].1),
            Stat::Entropy => self.reals(|lane| tally.shares[lane][0] as f64 * ENTROPY_UNIT),
            Stat::Uniformity => self.reals(|lane| digits::uniformity(tally.shares[lane][1], tally.count[0][lane])),
            Stat::Energy => self.reals(|lane| {
                let [square, factor] = tally.mean_square(lane);
                let energy = square * tally.count[0][lane] as f64 / factor / factor;
                if coding.is_float() { energy } else { energy.round_ties_even() }
            }),
            Stat::Rms => self.reals(|lane| {
                let [square, factor] = tally.mean_square(lane);
                square.sqrt() / factor
            }),
            Stat::MeanAbsoluteDeviation => self.reals(|lane| tally.deviations[0][lane].value()),
            Stat::RobustMeanAbsoluteDeviation => self.reals(|lane| tally.deviations[1][lane].value()),
            Stat::Texture(_) => unreachable!("groups have no texture"),
            Stat::ArgMin | Stat::ArgMax => {
                self.store(|lane| !tally.args[usize::from(output.stat == Stat::ArgMax)][lane])
            }
            Stat::First | Stat::Last => self.elements(|lane| tally.ends[usize::from(output.stat == Stat::Last)][lane]),
        }
    }
}
