//! What is gathered of a blob, and the columns that follow from it, as scikit-image's `regionprops` defines them.

use std::f64::consts::FRAC_PI_4;

use crate::cuda::mirrored;

mirrored! {
    /// Positions count within the window. Mirrors `cuda/blobs.cuh`.
    #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Blob {
        /// Of y, x, y², yx and x².
        pub sums: [u64; 5],
        /// The sums of the values, and of their products with y and x.
        pub weighted: [f64; 3],
        /// Room for the GPU's second digits of those.
        pub spare: [u64; 3],
        pub area: u32,
        /// Rises with the place of the first pixel in raster order.
        pub rank: u32,
        pub start: [u32; 2],
        pub stop: [u32; 2],
        pub least: f32,
        pub most: f32,
    }
}

/// How a column follows from a blob and the corner of its window.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Whole(fn(&Blob, [usize; 2]) -> i64),
    Real(fn(&Blob, [usize; 2]) -> f64),
    Value(fn(&Blob) -> f32),
}

pub(super) const COLUMNS: [(&str, Formula); 16] = [
    ("area", Formula::Whole(|blob, _| blob.area.into())),
    ("y", Formula::Real(|blob, [y, _]| y as f64 + blob.sums[0] as f64 / f64::from(blob.area))),
    ("x", Formula::Real(|blob, [_, x]| x as f64 + blob.sums[1] as f64 / f64::from(blob.area))),
    ("major", Formula::Real(|blob, _| 4.0 * blob.variances()[0].sqrt())),
    ("minor", Formula::Real(|blob, _| 4.0 * blob.variances()[1].sqrt())),
    ("eccentricity", Formula::Real(|blob, _| blob.eccentricity())),
    ("orientation", Formula::Real(|blob, _| blob.orientation())),
    ("start_y", Formula::Whole(|blob, [y, _]| y as i64 + i64::from(blob.start[0]))),
    ("start_x", Formula::Whole(|blob, [_, x]| x as i64 + i64::from(blob.start[1]))),
    ("stop_y", Formula::Whole(|blob, [y, _]| y as i64 + i64::from(blob.stop[0]))),
    ("stop_x", Formula::Whole(|blob, [_, x]| x as i64 + i64::from(blob.stop[1]))),
    ("intensity_mean", Formula::Real(|blob, _| blob.weighted[0] / f64::from(blob.area))),
    ("intensity_min", Formula::Value(|blob| blob.least)),
    ("intensity_max", Formula::Value(|blob| blob.most)),
    ("weighted_centroid_y", Formula::Real(|blob, [y, _]| y as f64 + blob.weighted_centroid(0))),
    ("weighted_centroid_x", Formula::Real(|blob, [_, x]| x as f64 + blob.weighted_centroid(1))),
];

impl Blob {
    /// NaN if the values add up to 0, or one is infinite.
    fn weighted_centroid(&self, axis: usize) -> f64 {
        let mass = self.weighted[0];
        if mass == 0.0 || !mass.is_finite() { f64::NAN } else { self.weighted[1 + axis] / mass }
    }

    /// The squared area times: the sum of the variances of y and x, their difference, and twice their covariance.
    /// They are exact until they are rounded here, so a symmetric blob is found to be so.
    fn moments(&self) -> [f64; 3] {
        let ([y, x, yy, yx, xx], area) = (self.sums.map(i128::from), i128::from(self.area));
        let (down, across) = (area * yy - y * y, area * xx - x * x);
        let round = |exact: i128| i64::try_from(exact).map_or_else(|_| exact as f64, |short| short as f64);
        [down + across, down - across, 2 * (area * yx - y * x)].map(round)
    }

    /// Along the major and the minor axis.
    fn variances(&self) -> [f64; 2] {
        let [sum, difference, mixed] = self.moments();
        let (gap, divisor) = ((difference * difference + mixed * mixed).sqrt(), 2.0 * f64::from(self.area).powi(2));
        [(sum + gap) / divisor, (sum - gap).max(0.0) / divisor]
    }

    fn eccentricity(&self) -> f64 {
        let [major, minor] = self.variances();
        if major == 0.0 { 0.0 } else { (1.0 - minor / major).sqrt() }
    }

    fn orientation(&self) -> f64 {
        match self.moments() {
            [_, 0.0, mixed] if mixed > 0.0 => FRAC_PI_4,
            [_, 0.0, _] => -FRAC_PI_4,
            [_, difference, mixed] => 0.5 * mixed.atan2(difference),
        }
    }
}
