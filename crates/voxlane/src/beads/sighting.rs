//! What a device is asked about a window, and what it answers.

use super::measure::Spot;
use crate::Result;
use crate::cuda::mirrored;

mirrored! {
    /// A window to measure. Mirrors `cuda/track.cu`.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Glance {
        /// The address of its first pixel.
        pub window: u64,
        /// The parts of a [`Hint`](super::measure::Hint).
        pub expected: [f32; 2],
        pub limit: f32,
        /// The number of its calibration.
        pub calibration: u32,
    }
}

mirrored! {
    /// What a window shows. Mirrors `cuda/track.cu`.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Sighting {
        /// NaN without a calibration, or a match.
        pub z: f64,
        /// In the window; NaN if nothing is round.
        pub centre: [f32; 2],
        pub strength: f32,
        /// 0 if a pixel is not finite, or too many are hot.
        pub is_usable: u32,
    }
}

impl Sighting {
    /// What [`locate`](super::measure::locate) gave, without a depth.
    pub fn of(located: Option<Spot>) -> Self {
        let Spot { centre, strength, .. } = located.unwrap_or(Spot::NONE);
        Self { z: f64::NAN, centre, strength, is_usable: located.is_some().into() }
    }
}

/// Measures windows on one device.
pub(super) trait Gauge {
    /// So many windows take hardly longer than one.
    fn breadth(&self) -> usize;

    /// # Safety
    /// The windows, whose `strides` are in bytes, must be readable by the device, and their calibrations exist.
    unsafe fn measure(&self, glances: &[Glance], strides: [isize; 2]) -> Result<Vec<Sighting>>;
}
