//! Random images with a job's arguments, and what the reference makes of some of their voxels.

use fastrand::Rng;

use super::reference::{self, Voxel};
use crate::testing::{array, pick};
use crate::texture::{Settings, Texture};
use crate::{Array, DType, Local, NanRule, Regions, Scalar, Stat};

/// Two frames of a volume.
#[derive(Debug)]
pub(super) struct Scene {
    pub input: Array,
    pub mask: Option<Array>,
    pub stats: Vec<Stat>,
    pub settings: Settings,
    pub bin_width: Option<f64>,
    pub nan: NanRule,
}

impl Scene {
    /// Its values are constant in patches, or noise over few or many levels. Few sets of statistics recur, as each needs
    /// kernels of its own.
    pub fn new(random: &mut Rng, seed: u64, sides: [usize; 3]) -> Self {
        let dtype =
            [DType::I16, DType::F32, DType::U8, DType::F64, DType::I64, DType::F16, DType::U32][seed as usize % 7];
        let (spread, patch) = (
            pick(random, &[1, 2, 3, 8, 70, 250, 2000]).min(if dtype.size() == 1 { 250 } else { 2000 }),
            pick(random, &[1, 1, 3, 40]),
        );
        let least = if dtype.is_float() || dtype.is_signed_integer() { -30 } else { 3 };
        let (shape, nans) = ([&[2][..], &sides].concat(), pick(random, &[0.0, 0.0, 0.01, 0.3]));
        let input = array(dtype, &shape, |i| {
            let place = [i / sides[2] / sides[1] / patch, i / sides[2] % sides[1] / patch, i % sides[2] / patch];
            let mut own = Rng::with_seed(place.into_iter().fold(seed, |all, at| all * 1000 + at as u64));
            let value = least + if random.u8(..8) == 0 { random.i32(0..spread) } else { own.i32(0..spread) };
            Scalar::Float(if dtype.is_float() && random.f64() < nans { f64::NAN } else { value.into() })
                .to_bits(dtype)
                .unwrap()
        });
        let density = pick(random, &[1.0, 1.0, 0.9, 0.5, 0.1]);
        let mask = (density < 1.0).then(|| array(DType::U8, &shape, |_| u64::from(random.f64() < density)));
        let few = [
            "glcm_contrast",
            "glcm_inverse_variance",
            "glcm_cluster_shade",
            "glrlm_long_runs",
            "glszm_entropy",
            "ngtdm_strength",
        ];
        let names = if seed % 4 == 1 { few.to_vec() } else { Texture::families().to_vec() };
        let bins = (seed % 5 == 2).then(|| pick(random, &[1, 7, 64]));
        let settings = Settings {
            bin_start: random.bool().then_some(f64::from(least - 3)),
            bins,
            distance: pick(random, &[None, None, Some(2), Some(3)]),
            merges: seed % 4 == 3,
        };
        let stats =
            Stat::named(names.into_iter().chain(bins.into_iter().flat_map(|_| ["uniformity", "entropy"]))).unwrap();
        let bin_width = (bins.is_none() && (dtype.is_float() || random.bool())).then(|| pick(random, &[1.0, 0.7, 2.5]));
        Self {
            input,
            mask,
            stats,
            settings,
            bin_width,
            nan: pick(random, &[NanRule::Omit, NanRule::Omit, NanRule::Propagate]),
        }
    }

    /// The value of a voxel inside the image, unless it is masked out or a NaN that is omitted.
    pub fn value(&self, frame: usize, [z, y, x]: Voxel) -> Option<f64> {
        let index = [frame, z as usize, y as usize, x as usize];
        let is_inside = self.mask.as_ref().is_none_or(|mask| mask.view().get(&index).is_set());
        Some(self.input.view().get(&index).to_f64())
            .filter(|value| is_inside && (self.nan == NanRule::Propagate || !value.is_nan()))
    }

    /// Checks the results for some voxels, whose levels are those of the values in a range.
    pub fn check(
        &self,
        values: &[(Voxel, f64)],
        [least, most]: [f64; 2],
        found: impl Fn(usize) -> f64,
        is_narrow: bool,
        what: &str,
    ) {
        let start = self.settings.bin_start.unwrap_or(least);
        let level = |value: f64| match (self.settings.bins.map(|bins| bins as f64), self.bin_width.unwrap_or(1.0)) {
            (Some(_), _) if most == start => 1.0,
            (Some(bins), _) => ((bins * (value - start) / (most - start)).floor() + 1.0).min(bins),
            (None, width) => (value / width).floor() - (start / width).floor() + 1.0,
        };
        let features = Vec::from_iter(self.stats.iter().map(|&stat| self.settings.feature(stat).unwrap()));
        let expected = match values {
            [] => vec![(FILL, 0.0); features.len()],
            _ if values.iter().any(|(_, value)| value.is_nan()) => vec![(f64::NAN, 0.0); features.len()],
            _ => {
                let levels = values.iter().map(|&(voxel, value)| (voxel, level(value) as i64)).collect();
                reference::features(&features, &levels, self.settings.distance.unwrap_or(1), self.settings.merges)
            }
        };
        for (i, (expected, slack)) in expected.into_iter().enumerate() {
            let (found, slack) = (found(i), slack + if is_narrow { 6e-8 * expected.abs() } else { 0.0 });
            let is_right = (found - expected).abs() <= slack || (found.is_nan() && expected.is_nan());
            assert!(
                is_right,
                "{} is {found}, not {expected}, {what} of {} voxels in {:?}",
                self.stats[i],
                values.len(),
                self.brief()
            );
        }
    }

    fn brief(&self) -> impl std::fmt::Debug {
        (&self.input, &self.mask, self.settings, self.bin_width, self.nan)
    }
}

const FILL: f64 = -7.0;

macro_rules! configure {
    ($name:ident, $job:ident) => {
        impl Scene {
            pub fn $name<'a>(&'a self, job: $job<'a>) -> $job<'a> {
                let Settings { bin_start, bins, distance, merges } = self.settings;
                let job = job.merge_directions(merges).nan(self.nan).fill(Scalar::Float(FILL));
                let job = bins.into_iter().fold(bin_start.into_iter().fold(job, $job::bin_start), $job::bins);
                let job =
                    self.bin_width.into_iter().fold(distance.into_iter().fold(job, $job::distance), $job::bin_width);
                self.mask.iter().fold(job, |job, mask| job.mask(mask))
            }
        }
    };
}
configure!(local, Local);
configure!(regions, Regions);

/// The least and the greatest that is a number.
pub(super) fn range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[least, most], value| [least.min(value), most.max(value)])
}
