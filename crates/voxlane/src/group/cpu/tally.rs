//! What is known of some groups, with an array for each quantity and a lane for each group.

use std::array::from_fn;

use super::piece::{Piece, Shape};
use crate::array::key::{Coding, Key};
use crate::cpu::{Level, vectorized};
use crate::group::Spec;
use crate::stat::deviation::Deviation;
use crate::stat::digits::{self, digits};
use crate::stat::quantile::between_floats;

/// A quantile: the keys on both sides, and the weight of the higher.
#[derive(Clone, Default)]
pub(super) struct Picks<K> {
    pub low: Vec<K>,
    pub high: Vec<K>,
    pub weight: Vec<f64>,
}

/// Arrays that no statistic needs are empty. Every quantity starts at zero, so a minimum is kept as the maximum of
/// the complements.
#[derive(Clone)]
pub(super) struct Tally<K> {
    level: Level,
    pub coding: Coding<K>,
    pub count: [Vec<u64>; 1],
    /// The complement of the smallest key, and the largest.
    extremes: [Vec<K>; 2],
    pub key_sum: [Vec<u64>; 1],
    /// The complement of the first index, and the last.
    span: [Vec<u64>; 2],
    /// The keys at these.
    pub ends: [Vec<K>; 2],
    /// The complements of the indices of the extremes.
    pub args: [Vec<u64>; 2],
    /// The keys that these look for.
    sought: [Vec<K>; 2],
    pub digit_sum: [Vec<u64>; 2],
    /// Two digits for each of the first and second, and of the third and fourth power.
    pub powers: [[Vec<u64>; 4]; 2],
    /// As bits: two rounders, the scale of the sum, the smallest key, and the scale and centre of the powers.
    scales: [Vec<u64>; 6],
    pub picks: Vec<Picks<K>>,
    /// How often the mode occurs, and its key.
    pub mode: Vec<(u64, K)>,
    /// The terms of the entropy and of the uniformity.
    pub shares: Vec<[u64; 2]>,
    /// Of all values, and of the inner ones.
    pub deviations: [Vec<Deviation<K>>; 2],
}

fn join<A: Copy>(own: &mut [Vec<A>], other: &[Vec<A>], with: impl Fn(A, A) -> A) {
    for (own, other) in own.iter_mut().zip(other) {
        own.iter_mut().zip(other).for_each(|(own, other)| *own = with(*own, *other));
    }
}

fn clear<A: bytemuck::Zeroable + Copy>(arrays: &mut [Vec<A>]) {
    // Clearing no bytes at an address that is not mapped takes some processors longer than a thousand.
    arrays.iter_mut().filter(|array| !array.is_empty()).for_each(|array| array.fill(A::zeroed()));
}

/// `term` if the value takes part, and else 0.
#[inline(always)]
fn kept_term<K: Key>(term: f64, kept: K) -> f64 {
    if kept == K::ZERO { 0.0 } else { term }
}

#[inline(always)]
fn add_digits<const N: usize>(sums: [u64; N], terms: [f64; 2], rounders: [u64; 2]) -> [u64; N] {
    let rounders = [f64::from_bits(rounders[0]), f64::from_bits(rounders[1])];
    from_fn(|i| sums[i].wrapping_add(digits(terms[i / 2], rounders)[i % 2]))
}

impl<K: Key> Tally<K> {
    pub fn new(level: Level, spec: &Spec, lanes: usize) -> Self {
        fn arrays<A: bytemuck::Zeroable, const N: usize>(needed: bool, lanes: usize) -> [Vec<A>; N] {
            from_fn(|_| bytemuck::zeroed_vec(if needed { lanes } else { 0 }))
        }
        let (needs, counted) = (spec.needs, if spec.has_census() { lanes } else { 0 });
        let picks = Picks { low: vec![K::ZERO; lanes], high: vec![K::ZERO; lanes], weight: vec![0.0; lanes] };
        let unset = Deviation::new(Coding::new(spec.dtype), (K::ZERO, K::ZERO), 0);
        Self {
            level,
            coding: Coding::new(spec.dtype),
            count: arrays(true, lanes),
            extremes: arrays(needs.extremes, lanes),
            key_sum: arrays(needs.key_sum, lanes),
            span: arrays(needs.ends, lanes),
            ends: arrays(needs.ends, lanes),
            args: arrays(needs.has_args(), lanes),
            sought: arrays(needs.has_args(), lanes),
            digit_sum: arrays(needs.digit_sum, lanes),
            powers: [arrays(needs.powers >= 2, lanes), arrays(needs.powers == 4, lanes)],
            scales: arrays(spec.has_sums(), lanes),
            picks: vec![picks; spec.picks()],
            mode: vec![(0, K::ZERO); counted],
            shares: vec![[0; 2]; counted],
            deviations: needs.deviations.map(|needed| vec![unset; if needed { lanes } else { 0 }]),
        }
    }

    /// Readies the lanes for other groups.
    pub fn clear(&mut self) {
        [&mut self.count[..], &mut self.key_sum, &mut self.span, &mut self.args].into_iter().for_each(clear);
        [&mut self.extremes[..], &mut self.ends].into_iter().for_each(clear);
        self.clear_sums();
        if !self.mode.is_empty() {
            self.mode.fill((0, K::ZERO));
            self.shares.fill([0; 2]);
        }
    }

    fn clear_sums(&mut self) {
        clear(&mut self.digit_sum);
        clear(self.powers.as_flattened_mut());
    }

    #[inline(always)]
    pub fn extremes(&self, lane: usize) -> (K, K) {
        (!self.extremes[0][lane], self.extremes[1][lane])
    }

    /// Whether a NaN has reached the group's results.
    #[inline(always)]
    pub fn is_spoiled(&self, spec: &Spec, lane: usize) -> bool {
        spec.propagate && self.extremes[1][lane] == K::MAX
    }

    pub fn survey(&mut self, spec: &Spec, piece: &Piece<'_, K>) {
        let nothing: [&[u8]; 0] = [];
        vectorized!(self.level, {
            match piece.shape {
                Shape::Along { lane, len } if piece.is_clean => self.count[0][lane] += len as u64,
                Shape::Across { rows, width, .. } if piece.is_clean => {
                    self.count[0][..width].iter_mut().for_each(|count| *count += rows as u64);
                }
                _ => piece.fold(
                    &mut self.count,
                    nothing,
                    #[inline(always)]
                    |[count], _, _, kept, _| [count.wrapping_add(kept.widen() & 1)],
                ),
            }
            if spec.needs.extremes {
                piece.fold(
                    &mut self.extremes,
                    nothing,
                    #[inline(always)]
                    |[least, most], _, key, kept, _| [least.max(!key), most.max(key & kept)],
                );
            }
            match piece.shape {
                _ if !spec.needs.key_sum => {}
                // Narrower sums fit more to a vector.
                Shape::Along { lane, len } if piece.is_clean && K::BYTES <= 2 => {
                    for keys in piece.keys[..len].chunks(1 << 16) {
                        self.key_sum[0][lane] += u64::from(keys.iter().map(|key| key.widen() as u32).sum::<u32>());
                    }
                }
                _ => piece.fold(
                    &mut self.key_sum,
                    nothing,
                    #[inline(always)]
                    |[sum], _, key, kept, _| [sum.wrapping_add((key & kept).widen())],
                ),
            }
            if spec.needs.ends {
                piece.fold(
                    &mut self.span,
                    nothing,
                    #[inline(always)]
                    |[first, last], _, _, kept, index| {
                        let kept = (kept.widen() & 1).wrapping_neg();
                        [first.max(!index & kept), last.max(index & kept)]
                    },
                );
            }
        });
    }

    pub fn join_survey(&mut self, other: &Self) {
        join(&mut self.count, &other.count, u64::wrapping_add);
        join(&mut self.key_sum, &other.key_sum, u64::wrapping_add);
        join(&mut self.extremes, &other.extremes, K::max);
        join(&mut self.span, &other.span, u64::max);
    }

    /// Derives from the survey what the sums and places need.
    pub fn prepare(&mut self, spec: &Spec, lanes: std::ops::Range<usize>) {
        for lane in lanes.clone().filter(|_| spec.has_sums()) {
            let ((min, max), [first, second]) = (self.extremes(lane), digits::rounders(self.count[0][lane]));
            (self.scales[0][lane], self.scales[1][lane]) = (first.to_bits(), second.to_bits());
            self.scales[2][lane] = digits::sum_scale(self.coding, min, max).to_bits();
            if spec.needs.powers > 0 {
                let [scale, centre] = digits::spread_scale(self.coding, min, max).map(f64::to_bits);
                (self.scales[3][lane], self.scales[4][lane], self.scales[5][lane]) = (min.widen(), scale, centre);
            }
        }
        for lane in lanes.filter(|_| spec.needs.has_args()) {
            let (min, max) = self.extremes(lane);
            (self.sought[0][lane], self.sought[1][lane]) = (if self.is_spoiled(spec, lane) { max } else { min }, max);
        }
    }

    /// The scales of the sum and of the powers.
    #[inline(always)]
    pub fn scale(&self, lane: usize) -> [f64; 2] {
        [f64::from_bits(self.scales[2][lane]), f64::from_bits(self.scales[4][lane])]
    }

    pub fn sums(&mut self, spec: &Spec, piece: &Piece<'_, K>) {
        let (coding, [first, second, sum_scale, min, scale, centre]) = (self.coding, &self.scales);
        let [squares, fourths] = &mut self.powers;
        vectorized!(self.level, {
            if spec.needs.digit_sum {
                piece.fold(
                    &mut self.digit_sum,
                    [&first[..], second, sum_scale],
                    #[inline(always)]
                    move |sums, [first, second, scale], key, kept, _| {
                        add_digits(
                            sums,
                            [kept_term(coding.value(key) * f64::from_bits(scale), kept), 0.0],
                            [first, second],
                        )
                    },
                );
            }
            for (sums, is_higher) in
                [(&mut *squares, false), (&mut *fourths, true)].into_iter().take(spec.needs.powers / 2)
            {
                piece.fold(
                    sums,
                    [&first[..], second, min, scale, centre],
                    #[inline(always)]
                    move |sums, [first, second, min, scale, centre], key, kept, _| {
                        let distance = digits::measured(coding, key, K::truncate(min)) * f64::from_bits(scale)
                            - f64::from_bits(centre);
                        let distance = kept_term(distance, kept);
                        let square = distance * distance;
                        let factor = if is_higher { square } else { 1.0 };
                        add_digits(sums, [distance * factor, square * factor], [first, second])
                    },
                );
            }
        });
    }

    pub fn join_sums(&mut self, other: &mut Self) {
        join(&mut self.digit_sum, &other.digit_sum, u64::wrapping_add);
        join(self.powers.as_flattened_mut(), other.powers.as_flattened(), u64::wrapping_add);
        other.clear_sums();
    }

    /// The mean of the distances to the power of `power`, from 1 to 4.
    #[inline(always)]
    pub fn moment(&self, lane: usize, power: usize) -> f64 {
        let (sums, count) = (&self.powers.as_flattened()[2 * power - 2..], self.count[0][lane]);
        digits::total([sums[0][lane], sums[1][lane]], count) / count as f64
    }

    /// Whether a group has finite values that differ.
    #[inline(always)]
    pub fn varies(&self, lane: usize) -> bool {
        let (min, max) = self.extremes(lane);
        min < max && self.coding.value(min).is_finite() && self.coding.value(max).is_finite()
    }

    /// Moves the centres that lie far from their mean onto it. If there is any, all sums start again.
    pub fn recentre(&mut self) -> bool {
        let mut has_moved = false;
        for lane in 0..self.count[0].len() {
            let mean = self.moment(lane, 1);
            if self.varies(lane) && digits::is_off_centre(mean, self.moment(lane, 2)) {
                self.scales[5][lane] = (f64::from_bits(self.scales[5][lane]) + mean).to_bits();
                has_moved = true;
            }
        }
        if has_moved {
            self.clear_sums();
        }
        has_moved
    }

    /// Takes over what another tally of the same groups has settled, and none of its sums.
    pub fn follow(&mut self, other: &Self) {
        self.span.clone_from(&other.span);
        self.sought.clone_from(&other.sought);
        self.scales.clone_from(&other.scales);
        self.picks.clone_from(&other.picks);
    }

    /// Starts a lane's deviations, from its extremes and its quantiles.
    pub fn start_deviations(&mut self, spec: &Spec, lane: usize) {
        let inner = spec.inner.map(|[low, high]| (self.picks[low].low[lane], self.picks[high].low[lane]));
        let bands = [spec.needs.deviations[0].then(|| self.extremes(lane)), inner];
        for (deviations, band) in self.deviations.iter_mut().zip(bands) {
            band.into_iter().for_each(|band| deviations[lane] = Deviation::new(self.coding, band, self.count[0][lane]));
        }
    }

    /// Those of a lane that are needed.
    #[inline(always)]
    pub fn deviations_of(&mut self, lane: usize) -> impl Iterator<Item = &mut Deviation<K>> {
        self.deviations.iter_mut().filter_map(move |all| all.get_mut(lane))
    }

    /// The mean of the squares of the values times a power of two, and that power.
    pub fn mean_square(&self, lane: usize) -> [f64; 2] {
        let ((min, max), scale) = (self.extremes(lane), self.scale(lane)[1]);
        let ([least, most], factor) = ([min, max].map(|key| self.coding.value(key)), self.scale(lane)[0]);
        if !self.varies(lane) {
            return [(least * factor).powi(2).max((most * factor).powi(2)), factor];
        }
        let [mean, square] = [1, 2].map(|power| self.moment(lane, power));
        let spread = digits::central([mean, square, 0.0, 0.0])[0].sqrt() / scale * factor;
        let origin = if self.coding.is_float() { 0.0 } else { least };
        let mean = ((f64::from_bits(self.scales[5][lane]) + mean) / scale + origin) * factor;
        [mean * mean + spread * spread, factor]
    }

    pub fn places(&mut self, spec: &Spec, piece: &Piece<'_, K>) {
        vectorized!(self.level, {
            for end in (0..2).filter(|&end| spec.needs.args[end]) {
                piece.find(&self.sought[end], &mut self.args[end]);
            }
            if spec.needs.ends {
                piece.fold(
                    &mut self.ends,
                    [&self.span[0][..], &self.span[1]],
                    #[inline(always)]
                    |ends, [first, last], key, _, index| {
                        [
                            ends[0] | if index == !first { key } else { K::ZERO },
                            ends[1] | if index == last { key } else { K::ZERO },
                        ]
                    },
                );
            }
        });
    }

    pub fn join_places(&mut self, other: &Self) {
        join(&mut self.args, &other.args, u64::max);
        join(&mut self.ends, &other.ends, K::max);
    }

    /// The median that a lane's mad measures from.
    #[inline(always)]
    pub fn median(&self, pick: usize, lane: usize) -> Median<K> {
        let (picks, coding) = (&self.picks[pick], self.coding);
        let (low, weight) = (picks.low[lane], picks.weight[lane]);
        let high = if weight == 0.0 { low } else { picks.high[lane] };
        let value = if coding.is_float() { between_floats(coding.float(low), coding.float(high), weight) } else { 0.0 };
        Median { coding, low, high, value }
    }
}

/// A median, between two keys with no value in between.
#[derive(Clone, Copy)]
pub(super) struct Median<K> {
    coding: Coding<K>,
    pub low: K,
    pub high: K,
    /// Of floats.
    pub value: f64,
}

impl<K: Key> Median<K> {
    /// A key in the order of the distance from the median: of that distance as a float of the same width, or for
    /// integers the distance from the nearer of the two keys.
    #[inline(always)]
    pub fn distance(&self, key: K) -> K {
        if !self.coding.is_float() {
            return if key >= self.high { key.wrapping_sub(self.high) } else { self.low.wrapping_sub(key) };
        }
        let distance = (self.coding.float(key) - self.value).abs();
        K::truncate(if K::BYTES == 4 { (distance as f32).to_bits().into() } else { distance.to_bits() }) | K::SIGN
    }

    /// Turns the keys of values that all take part into those of their distances.
    pub fn measure(&self, level: Level, keys: &mut [K]) {
        vectorized!(
            level,
            keys.iter_mut().for_each(
                #[inline(always)]
                |key| *key = self.distance(*key)
            )
        );
    }
}
