//! Random statistics of groups, and their check against the reference.

use fastrand::Rng;

use super::reference::{Meaning, agrees, order};
use super::{MASK_TYPES, array, element, is_outside, mask_element, pick};
use crate::array::Indices;
use crate::cuda::{Limits, Nvrtc, Program};
use crate::group::Rules;
use crate::{Array, Clip, DType, Method, NanRule, Options, Result, Scalar, Source, Spread, Stat, View, ViewMut};

pub(crate) const ALL_STATS: [Stat; 25] = {
    use Stat::*;
    [
        Count,
        Sum,
        Mean,
        Var,
        Std,
        Min,
        Max,
        Range,
        Median,
        Percentile(2.5),
        Iqr,
        Mad,
        Skew,
        Kurtosis,
        Mode,
        Entropy,
        Uniformity,
        Energy,
        Rms,
        MeanAbsoluteDeviation,
        RobustMeanAbsoluteDeviation,
        ArgMin,
        ArgMax,
        First,
        Last,
    ]
};

/// An array in a random layout, with a mask, statistics and rules.
#[derive(Debug)]
pub(crate) struct Sample {
    stored: Array,
    /// From the stored axes to the array's.
    axes: Vec<usize>,
    pub mask: Option<Array>,
    pub stats: Vec<Stat>,
    pub rules: Rules,
    pub clip: Option<Clip>,
}

pub(crate) fn random_clip(random: &mut Rng) -> Clip {
    let sigmas = [0.5, 1.0, 1.0, 1.5, 1.5, 2.0, 3.0, f64::INFINITY];
    Clip::between(pick(random, &sigmas), pick(random, &sigmas))
        .spread(pick(random, &[Spread::Std, Spread::Mad]))
        .rounds(pick(random, &[Some(1), Some(2), Some(5), None]))
}

impl Sample {
    pub fn new(random: &mut Rng, seed: u64, shape: &[usize]) -> Self {
        let dtype = DType::ALL[seed as usize % DType::ALL.len()];
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        if random.u8(..3) == 0 {
            random.shuffle(&mut axes);
        }
        let mut stored_shape = shape.to_vec();
        axes.iter().zip(shape).for_each(|(&axis, &len)| stored_shape[axis] = len);
        let (kind, specials, len) = (random.u8(..4), random.u8(..3) == 0, shape.iter().product::<usize>());
        // Long runs, and values that repeat with a period, mislead a sample.
        let pattern: Vec<u64> =
            (0..pick(random, &[1, 2, 31, 64])).map(|_| element(random, dtype, kind, specials)).collect();
        let style = random.u8(..8);
        let stored = array(dtype, &stored_shape, |i| match style {
            0 => pattern[i % pattern.len()],
            1 => pattern[i * pattern.len() / len],
            _ => element(random, dtype, kind, specials),
        });
        let mask = (random.u8(..3) == 0).then(|| {
            let (dtype, density) = (pick(random, &MASK_TYPES), random.f64());
            let skipped = random.usize(..=shape.len()) / 2;
            let own: Vec<usize> =
                shape[skipped..].iter().map(|&len| if random.u8(..6) == 0 { 1 } else { len }).collect();
            array(dtype, &own, |i| mask_element(dtype, i, random.f64() < density))
        });
        let mut stats = ALL_STATS.to_vec();
        stats[9] = Stat::Percentile(pick(random, &[0.0, 2.5, 10.0, 99.9, 100.0]));
        // Sums of 64-bit integers overflow unless they are small.
        stats.retain(|&stat| {
            stat != Stat::Sum || dtype.is_float() || dtype.size() < 8 || (kind, dtype) == (1, DType::I64)
        });
        random.shuffle(&mut stats);
        stats.truncate(pick(random, &[1, 1, 2, 4, 8, 25]));
        if random.bool() && !stats.contains(&Stat::Median) {
            stats.push(Stat::Median);
        }
        let methods = [Method::Linear, Method::Lower, Method::Higher, Method::Nearest, Method::Midpoint];
        let rules = Rules {
            nan: pick(random, &[NanRule::Omit, NanRule::Omit, NanRule::Propagate]),
            ddof: pick(random, &[0, 0, 1, 3]),
            method: methods[random.usize(..7).saturating_sub(2)],
            fill: random.bool().then_some(Scalar::Int(1)),
            bin_width: (stats.iter().any(|stat| stat.basis() == crate::stat::Basis::Bins) && random.bool())
                .then(|| pick(random, &[0.3, 25.0])),
        };
        Self { stored, axes, mask, stats, rules, clip: None }
    }

    pub fn clipped_if(self, clips: bool, random: &mut Rng) -> Self {
        Self { clip: clips.then(|| random_clip(random)), ..self }
    }

    pub fn input(&self) -> View<'_> {
        self.stored.view().permuted(&self.axes)
    }

    /// The value at `index`, if it takes part.
    pub fn value(&self, input: &View<'_>, index: &[usize]) -> Option<Scalar> {
        let is_masked = self.mask.as_ref().is_some_and(|mask| {
            let own = index[index.len() - mask.shape().len()..].iter().zip(mask.shape());
            is_outside(mask.view().get(&own.map(|(&i, &len)| i % len).collect::<Vec<_>>()).to_f64())
        });
        let value = input.get(index);
        (!is_masked && (self.rules.nan == NanRule::Propagate || !value.to_f64().is_nan())).then_some(value)
    }

    /// Checks the results at `index` against a group's values, which come with their indices in rising order.
    pub fn check(&self, values: &[(usize, Scalar)], results: &[&Array], index: &[usize], job: &dyn std::fmt::Debug) {
        let Rules { ddof, method, bin_width, fill, .. } = self.rules;
        let meaning = Meaning { dtype: self.stored.dtype(), ddof, method, bin_width };
        let values = &self.clip.map_or_else(|| values.to_vec(), |clip| meaning.clipped(clip, values));
        let mut sorted: Vec<Scalar> = values.iter().map(|(_, value)| *value).collect();
        sorted.sort_by(order);
        let nan = values.iter().find(|(_, value)| value.to_f64().is_nan());
        let place = |key: Option<&Scalar>| {
            nan.or(values.iter().find(|(_, value)| Some(value) == key)).map_or(-1, |(i, _)| *i as i128)
        };
        for (&stat, result) in self.stats.iter().zip(results) {
            let expected = match (stat, fill) {
                (Stat::ArgMin, _) => (Scalar::Int(place(sorted.first())), 0.0),
                (Stat::ArgMax, _) => (Scalar::Int(place(sorted.last())), 0.0),
                (Stat::First, _) if !values.is_empty() => (nan.unwrap_or(&values[0]).1, 0.0),
                (Stat::Last, _) if !values.is_empty() => (nan.unwrap_or(&values[values.len() - 1]).1, 0.0),
                _ if !values.is_empty() => meaning.statistic(stat, &sorted),
                (_, Some(fill)) if stat != Stat::Count => (fill, 0.0),
                _ => (if result.dtype().is_float() { Scalar::Float(f64::NAN) } else { Scalar::Int(0) }, 0.0),
            };
            let found = result.view().get(index);
            assert!(
                agrees(stat, result.dtype(), found, expected),
                "{stat} at {index:?} is {found}, not {expected:?}, in {job:?} on {self:?}"
            );
        }
    }

    /// Checks that two runs gave the same bits; for the entropy, whose logarithm differs between devices, nearly.
    pub fn check_same(&self, ours: &[&Array], theirs: &[&Array], job: &dyn std::fmt::Debug) {
        for ((&stat, ours), theirs) in
            self.stats.iter().zip(ours).zip(theirs).filter(|((_, a), b)| a.as_bytes() != b.as_bytes())
        {
            for (index, bytes) in Indices(ours.shape().to_vec())
                .iter()
                .zip(ours.as_bytes().chunks(ours.dtype().size()).zip(theirs.as_bytes().chunks(ours.dtype().size())))
            {
                let (a, b) = (ours.view().get(&index), theirs.view().get(&index));
                let slack = if ours.dtype() == DType::F32 { 2e-7 } else { 1e-12 };
                let is_near = stat == Stat::Entropy && (a.to_f64() - b.to_f64()).abs() <= slack * b.to_f64();
                assert!(
                    bytes.0 == bytes.1 || is_near,
                    "{stat} at {index:?} is {a}, but {b} in the first run, in {job:?} on {self:?}"
                );
            }
        }
    }
}

/// The limits and the kind of source of each run of a random job: as it is, and with little memory from a file.
pub(crate) fn variants<'a>(
    random: &mut Rng,
    backends: &[Options<'a>],
    bytes: usize,
) -> Vec<(Options<'a>, Option<usize>)> {
    let mut variants: Vec<_> = backends.iter().map(|&options| (options, None)).collect();
    for chunk in [None, Some(pick(random, &[1, 5, 1000]))] {
        let memory = (bytes / pick(random, &[1, 4, 12])).max(1 << 10) as u64;
        variants.push((pick(random, backends).memory(memory).threads(random.usize(1..5)), chunk));
    }
    variants
}

/// An array that is in memory, or else behaves as a file with chunks of so many elements along each axis.
pub(crate) struct Stored<'a>(pub View<'a>, pub Option<usize>);

impl Source for Stored<'_> {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.0.read(start, into)
    }

    fn as_view(&self) -> Option<View<'_>> {
        self.1.is_none().then(|| self.0.clone())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.1.map(|side| vec![side; self.shape().len()])
    }
}

/// Compiles the programs that `make` gives for an old, a large and a new GPU, each a third of them in turn.
pub(crate) fn compile_all(make: impl Fn(Limits) -> Vec<Program>) {
    use rayon::prelude::*;
    for (turn, (arch, shared)) in [(75, 64 << 10), (90, 227 << 10), (120, 99 << 10)].into_iter().enumerate() {
        let nvrtc = Nvrtc::find(13, arch).unwrap();
        make(Limits { arch, shared, multiprocessors: 40 }).par_iter().skip(turn).step_by(3).for_each(|program| {
            assert!(program.shared <= shared);
            let code = nvrtc.compile(&program.all_files(), arch).unwrap_or_else(|error| panic!("{error}"));
            assert!(code.starts_with(b"\x7fELF"));
        });
    }
}
