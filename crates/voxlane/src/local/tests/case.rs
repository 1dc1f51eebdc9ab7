//! Seeded random jobs, and their check against the reference.

use fastrand::Rng;

use crate::array::Indices;
use crate::local::reference::Reference;
use crate::testing::reference::{Meaning, agrees};
use crate::testing::{MASK_TYPES, array, element, mask_element, pick};
use crate::{Array, Border, DType, Local, Method, NanRule, Options, Scalar, Stat, Window};

#[derive(Debug)]
pub(super) struct Case {
    pub seed: u64,
    pub input: Array,
    pub mask: Option<Array>,
    pub axes: Vec<usize>,
    window: Window,
    spacing: Vec<f64>,
    pub stats: Vec<Stat>,
    border: Border,
    cval: Scalar,
    nan: NanRule,
    ddof: u32,
    method: Method,
    fill: Option<Scalar>,
    bin_width: Option<f64>,
    /// The window's voxels, by axis of the window.
    offsets: Offsets,
}

struct Offsets(Vec<Vec<isize>>);

impl std::fmt::Debug for Offsets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} voxels", self.0.len())
    }
}

/// A ball, a box or a ragged footprint of about `voxels` voxels, with its offsets.
fn window(random: &mut Rng, spacing: &[f64], voxels: usize) -> (Window, Offsets) {
    let side = (voxels as f64).powf(1.0 / spacing.len() as f64);
    let mut sizes: Vec<usize> = spacing.iter().map(|_| (side * (0.7 + 0.6 * random.f64())).ceil() as usize).collect();
    let radius = side * (0.4 + 0.2 * random.f64());
    let kind = random.u8(..4);
    if kind < 2 {
        sizes = spacing.iter().map(|step| 2 * (radius / step) as usize + 3).collect();
    }
    let centred =
        |index: Vec<usize>| index.iter().zip(&sizes).map(|(&i, size)| i as isize - *size as isize / 2).collect();
    let offsets: Vec<Vec<isize>> = Indices(sizes.clone()).iter().map(centred).collect();
    let in_ball = |offset: &Vec<isize>| {
        offset.iter().zip(spacing).map(|(&d, step)| (d as f64 * step / radius).powi(2)).sum::<f64>() <= 1.0 + 1e-6
    };
    let (density, one) = (pick(random, &[0.2, 0.6, 0.97]), random.usize(..offsets.len()));
    let inside: Vec<bool> = match kind {
        0 | 1 => offsets.iter().map(in_ball).collect(),
        2 => vec![true; offsets.len()],
        _ => (0..offsets.len()).map(|i| i == one || random.f64() < density).collect(),
    };
    let window = match kind {
        0 | 1 => Window::ball(radius),
        2 => Window::cuboid(&sizes),
        _ => {
            let dtype = MASK_TYPES[one % MASK_TYPES.len()];
            Window::footprint(&array(dtype, &sizes, |i| mask_element(dtype, i, inside[i])).view()).unwrap()
        }
    };
    (window, Offsets(offsets.into_iter().zip(inside).filter_map(|(offset, inside)| inside.then_some(offset)).collect()))
}

impl Case {
    /// A job on about `voxels` voxels, with a window whose size lies about in `window_voxels`.
    pub fn new(seed: u64, voxels: usize, window_voxels: std::ops::Range<usize>) -> Self {
        use Stat::*;
        let random = &mut Rng::with_seed(seed);
        let dtype = DType::ALL[seed as usize % DType::ALL.len()];
        let ndim = pick(random, &[1, 2, 2, 3, 3, 3, 3, 4, 5]);
        let mut shares: Vec<f64> = (0..ndim).map(|_| pick(random, &[0.05, 0.7, 1.0, 1.0, 1.3])).collect();
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let shape: Vec<usize> =
            shares.iter().map(|&share| (voxels as f64).powf(share) as usize + random.usize(..2)).collect();
        let mut axes: Vec<usize> = (0..ndim).rev().collect();
        if random.bool() {
            random.shuffle(&mut axes);
        }
        axes.truncate(pick(random, &[1, 2, 3, 3, 3]));
        let by_axis: Vec<f64> = shape.iter().map(|_| pick(random, &[1.0, 1.0, 0.8, 1.25])).collect();
        let window_voxels = random.usize(window_voxels);
        let (window, offsets) =
            window(random, &axes.iter().map(|&axis| by_axis[axis]).collect::<Vec<_>>(), window_voxels);

        let (kind, specials) = (random.u8(..4), random.bool());
        let input = array(dtype, &shape, |_| element(random, dtype, kind, specials));
        let cval = Scalar::from_bits(dtype, element(random, dtype, kind, specials));
        let mask = (random.u8(..3) == 0).then(|| {
            let (dtype, density) = (pick(random, &MASK_TYPES), random.f64());
            let gap = random.usize(..voxels);
            array(dtype, &shape, |i| mask_element(dtype, i, i > gap / 2 && random.f64() < density))
        });
        let percent = pick(random, &[0.0, 2.5, 10.0, 90.0, 100.0]);
        let mut stats =
            vec![Count, Sum, Mean, Var, Std, Min, Max, Range, Median, Percentile(percent), Iqr, Energy, Rms];
        // Sums of 64-bit integers overflow unless they are small.
        stats.retain(|&stat| stat != Sum || dtype.is_float() || dtype.size() < 8 || (kind, dtype) == (1, DType::I64));
        random.shuffle(&mut stats);
        stats.truncate(pick(random, &[2, 4, 6, 13]));
        let borders = [Border::Drop, Border::Reflect, Border::Mirror, Border::Nearest, Border::Wrap, Border::Constant];
        let methods = [Method::Linear, Method::Lower, Method::Higher, Method::Nearest, Method::Midpoint];
        Self {
            seed,
            input,
            mask,
            axes,
            window,
            spacing: by_axis,
            stats,
            border: borders[random.usize(..8).saturating_sub(2)],
            cval,
            nan: pick(random, &[NanRule::Omit, NanRule::Propagate]),
            ddof: pick(random, &[0, 0, 1, 3]),
            method: methods[random.usize(..7).saturating_sub(2)],
            fill: random.bool().then_some(Scalar::Int(1)),
            bin_width: None,
            offsets,
        }
    }

    /// The same job in a box of these sides, on the first axes of an array of `shape`.
    pub fn in_box(self, shape: &[usize], sides: &[usize]) -> Self {
        let (random, dtype) = (&mut Rng::with_seed(!self.seed), self.input.dtype());
        let (kind, specials) = (random.u8(..4), random.u8(..3) == 0);
        let input = array(dtype, shape, |_| element(random, dtype, kind, specials));
        let mask = self.mask.map(|_| array(DType::U8, shape, |i| u64::from(i % 1000 > 30)));
        let centred =
            |index: Vec<usize>| index.iter().zip(sides).map(|(&i, &side)| i as isize - side as isize / 2).collect();
        let offsets = Offsets(Indices(sides.into()).iter().map(centred).collect());
        let mut stats = self.stats;
        stats.retain(|&stat| stat != Stat::Sum || dtype.is_float() || dtype.size() < 8);
        let (axes, spacing) = (Vec::from_iter(0..sides.len()), vec![1.0; shape.len()]);
        Self { input, mask, axes, spacing, window: Window::cuboid(sides), offsets, stats, ..self }
    }

    /// The same with some of the statistics that work on padded copies.
    pub fn with_padded(self) -> Self {
        let random = &mut Rng::with_seed(!self.seed);
        let mut stats = vec![Stat::Mad, Stat::Skew, Stat::Kurtosis, Stat::Mode, Stat::Entropy, Stat::Uniformity];
        stats.extend([Stat::MeanAbsoluteDeviation, Stat::RobustMeanAbsoluteDeviation]);
        random.shuffle(&mut stats);
        stats.truncate(pick(random, &[4, 8]));
        let bin_width =
            (stats.contains(&Stat::Entropy) && random.bool()).then(|| pick(random, &[1e-3, 2.5, 300.0, 1e17]));
        Self { stats, bin_width, ..self }
    }

    pub fn job<'a>(&'a self, options: Options<'a>) -> Local<'a> {
        let axes: Vec<isize> = self.axes.iter().map(|&axis| axis as isize).collect();
        let job = Local::new(self.window.clone(), &self.stats).axes(&axes).spacing(&self.spacing).options(options);
        let job = job.border(self.border).cval(self.cval).nan(self.nan).ddof(self.ddof).method(self.method);
        Local { fill: self.fill, bin_width: self.bin_width, mask: self.mask.as_ref().map(|mask| mask as _), ..job }
    }

    pub fn run(&self, options: Options<'_>) -> Vec<Array> {
        self.job(options).run(&self.input).unwrap_or_else(|error| panic!("{error} in {}", self.describe()))
    }

    pub fn describe(&self) -> String {
        let text = format!("{self:?}");
        text.replace("true, ", "").replace("false, ", "")
    }

    /// Checks the first and last voxel, and about `samples` others, of each back end's results.
    pub fn check(&self, results: &[Vec<Array>], samples: usize) {
        let widen = |offset: &Vec<isize>| {
            let mut wide = vec![0; self.input.shape().len()];
            self.axes.iter().zip(offset).for_each(|(&axis, &d)| wide[axis] = d);
            wide
        };
        let reference = Reference {
            input: self.input.view(),
            mask: self.mask.as_ref().map(Array::view),
            offsets: self.offsets.0.iter().map(widen).collect(),
            border: self.border,
            cval: self.cval,
            nan: self.nan,
        };
        let meaning =
            Meaning { dtype: self.input.dtype(), ddof: self.ddof, method: self.method, bin_width: self.bin_width };
        let (indices, mut random) = (Indices(self.input.shape().to_vec()), Rng::with_seed(self.seed));
        let last = indices.len() - 1;
        for number in (0..=last).filter(|&i| i == 0 || i == last || random.usize(..last) < samples) {
            let (values, index) = (reference.window(number), indices.get(number));
            for (i, &stat) in self.stats.iter().enumerate() {
                let dtype = results[0][i].dtype();
                let expected = match self.fill {
                    _ if !values.is_empty() => meaning.statistic(stat, &values),
                    Some(fill) if stat != Stat::Count => (fill, 0.0),
                    _ => (if dtype.is_float() { Scalar::Float(f64::NAN) } else { Scalar::Int(0) }, 0.0),
                };
                for (backend, results) in results.iter().enumerate() {
                    let found = results[i].view().get(&index);
                    let is_right = agrees(stat, dtype, found, expected);
                    assert!(
                        is_right,
                        "back end {backend}: {stat} at {index:?} is {found}, not {expected:?}, in {}",
                        self.describe()
                    );
                }
            }
        }
    }
}
