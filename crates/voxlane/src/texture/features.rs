//! The names of the features. Their numbers within a matrix are those of the formulas on both devices.

use std::fmt;

use crate::Stat;

// The three matrices of levels and sizes share their formulas, and so their order.
const GLCM: &[&str] = &[
    "joint_maximum",
    "joint_average",
    "joint_variance",
    "joint_entropy",
    "difference_average",
    "difference_variance",
    "difference_entropy",
    "sum_average",
    "sum_variance",
    "sum_entropy",
    "energy",
    "contrast",
    "dissimilarity",
    "inverse_difference",
    "inverse_difference_normalized",
    "inverse_difference_moment",
    "inverse_difference_moment_normalized",
    "inverse_variance",
    "correlation",
    "autocorrelation",
    "cluster_tendency",
    "cluster_shade",
    "cluster_prominence",
    "information_correlation_1",
    "information_correlation_2",
];
const GLRLM: &[&str] = &[
    "short_runs",
    "long_runs",
    "low_levels",
    "high_levels",
    "short_runs_low_levels",
    "short_runs_high_levels",
    "long_runs_low_levels",
    "long_runs_high_levels",
    "level_nonuniformity",
    "level_nonuniformity_normalized",
    "length_nonuniformity",
    "length_nonuniformity_normalized",
    "run_percentage",
    "level_variance",
    "length_variance",
    "entropy",
];
const GLSZM: &[&str] = &[
    "small_zones",
    "large_zones",
    "low_levels",
    "high_levels",
    "small_zones_low_levels",
    "small_zones_high_levels",
    "large_zones_low_levels",
    "large_zones_high_levels",
    "level_nonuniformity",
    "level_nonuniformity_normalized",
    "size_nonuniformity",
    "size_nonuniformity_normalized",
    "zone_percentage",
    "level_variance",
    "size_variance",
    "entropy",
];
const NGLDM: &[&str] = &[
    "low_dependence",
    "high_dependence",
    "low_levels",
    "high_levels",
    "low_dependence_low_levels",
    "low_dependence_high_levels",
    "high_dependence_low_levels",
    "high_dependence_high_levels",
    "level_nonuniformity",
    "level_nonuniformity_normalized",
    "dependence_nonuniformity",
    "dependence_nonuniformity_normalized",
    "dependence_percentage",
    "level_variance",
    "dependence_variance",
    "entropy",
    "energy",
];
const NGTDM: &[&str] = &["coarseness", "contrast", "busyness", "complexity", "strength"];
const HISTOGRAM: &[&str] = &["entropy", "uniformity"];

/// What a family of features is computed from. `texture.cuh` mirrors it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Matrix {
    /// Co-occurrence: the pairs of levels in a direction.
    Glcm,
    /// Run length: the runs of one level in a direction.
    Glrlm,
    /// Size zone: the connected zones of one level.
    Glszm,
    /// Neighbourhood grey tone difference: how far each level is from the mean around it.
    Ngtdm,
    /// Neighbouring grey level dependence: how many neighbours have a voxel's level.
    Ngldm,
    /// How often each level occurs, which is no family that users name.
    Histogram,
}

impl Matrix {
    pub const FAMILIES: [Self; 5] = [Self::Glcm, Self::Glrlm, Self::Glszm, Self::Ngtdm, Self::Ngldm];

    fn name(self) -> &'static str {
        ["glcm", "glrlm", "glszm", "ngtdm", "ngldm", "histogram"][self as usize]
    }

    pub fn features(self) -> &'static [&'static str] {
        [GLCM, GLRLM, GLSZM, NGTDM, NGLDM, HISTOGRAM][self as usize]
    }
}

/// A feature of one of the IBSI's texture matrices, for [`Local`](crate::Local) and [`Regions`](crate::Regions).
///
/// ```
/// use voxlane::{Local, Stat, View, Window};
///
/// let stripes = View::from_slice(&[10i16, 60, 10, 60, 10], &[5])?;
/// let maps = Local::new(Window::cube(3), &["glcm_contrast".parse()?]).bin_width(25.0).run(&stripes)?;
/// assert_eq!(maps[0].as_slice::<f32>().unwrap(), [4.0; 5]);
/// assert_eq!(Stat::named(["glszm", "mean"])?.len(), 17);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    pub(crate) matrix: Matrix,
    number: u8,
}

impl Texture {
    /// The names that each stand for all the features of a matrix.
    pub fn families() -> [&'static str; 5] {
        Matrix::FAMILIES.map(Matrix::name)
    }

    /// The features of the family of this name, or none.
    pub fn family(name: &str) -> Vec<Self> {
        let all = |matrix: Matrix| (0..matrix.features().len() as u8).map(move |number| Self { matrix, number });
        Matrix::FAMILIES.into_iter().filter(|matrix| matrix.name() == name).flat_map(all).collect()
    }

    pub(super) fn of_histogram(stat: Stat) -> Option<Self> {
        let number = [Stat::Entropy, Stat::Uniformity].iter().position(|&own| own == stat)?;
        Some(Self { matrix: Matrix::Histogram, number: number as u8 })
    }

    /// Among those of its matrix.
    pub(crate) fn number(self) -> usize {
        self.number.into()
    }

    /// Without that of its family.
    pub(crate) fn own_name(self) -> &'static str {
        self.matrix.features()[self.number()]
    }
}

impl fmt::Display for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.matrix.name(), self.own_name())
    }
}

/// What must be counted or added up for the features of a matrix, besides what all need.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    /// The counts of its cells.
    pub cells: bool,
    /// Its sums by level.
    pub levels: bool,
    /// Its sums by size, or by the difference of two levels.
    pub sizes: bool,
    /// Its sums by the sum of two levels.
    pub sums: bool,
    /// The third and fourth moments of that sum.
    pub clusters: bool,
    /// Each of the five inverse differences.
    pub inverses: [bool; 5],
}

/// The features that are wanted of one matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub matrix: Matrix,
    /// A bit for each.
    pub wanted: u32,
    pub needs: Needs,
}

impl Request {
    pub(super) fn of(features: &[Texture]) -> Vec<Self> {
        let request = |matrix: Matrix| {
            let own = || features.iter().filter(move |feature| feature.matrix == matrix);
            let has =
                |parts: &[&str]| own().any(|feature| parts.iter().any(|part| feature.own_name().starts_with(part)));
            let inverses = std::array::from_fn(|i| own().any(|feature| feature.own_name() == GLCM[13 + i]));
            let needs = Needs {
                cells: has(&["joint_maximum", "joint_entropy", "entropy", "energy", "information"]),
                levels: has(&["information", "level_nonuniformity"]),
                sizes: has(&[
                    "difference_entropy",
                    "length_nonuniformity",
                    "size_nonuniformity",
                    "dependence_nonuniformity",
                ]),
                sums: has(&["sum_entropy"]),
                clusters: has(&["cluster_shade", "cluster_prominence"]),
                inverses,
            };
            Self { matrix, wanted: own().fold(0, |bits, feature| bits | 1 << feature.number), needs }
        };
        Matrix::FAMILIES.into_iter().chain([Matrix::Histogram]).map(request).filter(|own| own.wanted != 0).collect()
    }

    pub fn len(&self) -> usize {
        self.wanted.count_ones() as usize
    }

    /// The place of a feature among those that are wanted, if it is one of this matrix.
    pub fn place(&self, feature: Texture) -> Option<usize> {
        (feature.matrix == self.matrix).then(|| (self.wanted & ((1 << feature.number) - 1)).count_ones() as usize)
    }
}
