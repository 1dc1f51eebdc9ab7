//! Texture matrices and their features, as the IBSI defines them, under `local` and `regions`.
//!
//! Values become grey *levels*, from 1 up. A window or a region then becomes a *patch*: its box as a dense array of levels,
//! with 0 where no voxel takes part, and so much padding that every neighbour lies at a constant offset. All that follows
//! is the same for both jobs.

pub(crate) mod cpu;
pub(crate) mod cuda;
mod features;
mod levels;
mod patch;
#[cfg(test)]
mod tests;

pub use features::Texture;
pub(crate) use features::{Matrix, Request};
pub(crate) use levels::{Binning, MOST_LEVELS, Scale};
pub(crate) use patch::PatchLayout;

use std::fmt;

use crate::stat::{Basis, check_bin_width};
use crate::{DType, Error, Result, Stat};

/// The greatest distance between the voxels of a pair, and to the edge of a neighbourhood.
const FARTHEST: [usize; 2] = [100, 10];

/// The arguments that only texture has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub bin_start: Option<f64>,
    pub bins: Option<usize>,
    pub distance: Option<usize>,
    pub merges: bool,
}

/// The builder's methods of a job that has [`Settings`] in its field `texture`.
macro_rules! texture_setters {
    () => {
        /// The first grey level of [texture](crate::Texture) is the bin of this value, in place of that of the least.
        pub fn bin_start(mut self, start: f64) -> Self {
            self.texture.bin_start = Some(start);
            self
        }

        /// Texture, entropy and uniformity have so many equal bins from the least value to the greatest, in place of bins
        /// of a width.
        pub fn bins(mut self, count: usize) -> Self {
            self.texture.bins = Some(count);
            self
        }

        /// How many voxels apart the pairs of the GLCM are, and how far the neighbourhoods of the NGTDM and the NGLDM
        /// reach; by default 1.
        pub fn distance(mut self, voxels: usize) -> Self {
            self.texture.distance = Some(voxels);
            self
        }

        /// Whether the GLCM and the GLRLM add up the matrices of all directions, in place of averaging their features.
        pub fn merge_directions(mut self, merges: bool) -> Self {
            self.texture.merges = merges;
            self
        }
    };
}
pub(crate) use texture_setters;

/// A line of the form `name: value` for each that is set, after a line break.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bin_start.iter().try_for_each(|start| write!(f, "\nbin_start: {start}"))?;
        self.bins.iter().try_for_each(|count| write!(f, "\nbins: {count}"))?;
        self.distance.iter().try_for_each(|voxels| write!(f, "\ndistance: {voxels}"))?;
        f.write_str(if self.merges { "\ndirections: merged" } else { "" })
    }
}

impl Settings {
    /// The feature that a statistic is, if it is made from levels.
    pub fn feature(&self, stat: Stat) -> Option<Texture> {
        match stat {
            Stat::Texture(feature) => Some(feature),
            _ => Texture::of_histogram(stat).filter(|_| self.bins.is_some()),
        }
    }

    /// Checks them against a job's statistics. None if no statistic is made from levels.
    pub fn check(&self, stats: &[Stat], bin_width: Option<f64>, dtype: DType) -> Result<Option<Spec>> {
        check_bin_width(bin_width, stats)?;
        let features = Vec::from_iter(stats.iter().filter_map(|&stat| self.feature(stat)));
        let requests = Request::of(&features);
        let has = |matrices: &[Matrix]| requests.iter().any(|request| matrices.contains(&request.matrix));
        let has_neighbourhoods = has(&[Matrix::Ngtdm, Matrix::Ngldm]);
        let unused = [
            (
                "bins",
                self.bins.is_some() && !stats.iter().any(|stat| stat.basis() == Basis::Bins),
                "texture, entropy and uniformity",
            ),
            ("bin_start", self.bin_start.is_some() && features.is_empty(), "texture"),
            (
                "distance",
                self.distance.is_some() && !has_neighbourhoods && !has(&[Matrix::Glcm]),
                "glcm, ngtdm and ngldm",
            ),
            ("merge_directions", self.merges && !has(&[Matrix::Glcm, Matrix::Glrlm]), "glcm and glrlm"),
        ];
        if let Some((name, _, users)) = unused.into_iter().find(|(_, is_unused, _)| *is_unused) {
            return Err(Error::argument(name, format!("it would have no effect, as it is for {users}; leave it out")));
        }
        if features.is_empty() {
            return Ok(None);
        }
        let (distance, farthest) = (self.distance.unwrap_or(1), FARTHEST[usize::from(has_neighbourhoods)]);
        if !(1..=farthest).contains(&distance) {
            let reason = if has_neighbourhoods { " for ngtdm and ngldm" } else { "" };
            return Err(Error::argument(
                "distance",
                format!("{distance} will not do; use 1 to {farthest} voxels{reason}"),
            ));
        }
        let binning = Binning::new(bin_width, self.bins, self.bin_start, dtype)?;
        Ok(Some(Spec { features, requests, binning, distance, merges: self.merges }))
    }
}

/// The checked features of a job.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    /// In the order of the job's statistics.
    pub features: Vec<Texture>,
    /// Those of each matrix.
    pub requests: Vec<Request>,
    pub binning: Binning,
    pub distance: usize,
    pub merges: bool,
}

impl Spec {
    /// Rough seconds for each voxel of a patch, on one core and on a large GPU.
    pub fn seconds(&self) -> [f64; 2] {
        let neighbours = (2.0 * self.distance as f64 + 1.0).powi(3) / 27.0;
        let nanoseconds = |request: &Request| match request.matrix {
            Matrix::Glcm | Matrix::Glrlm => 20.0,
            Matrix::Ngtdm | Matrix::Ngldm => 4.0 + 2.0 * neighbours,
            Matrix::Glszm | Matrix::Histogram => 6.0,
        };
        let seconds = 1e-9 * self.requests.iter().map(nanoseconds).sum::<f64>();
        [seconds, seconds / 150.0]
    }
}
