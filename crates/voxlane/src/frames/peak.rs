//! What both devices share of locating particles: the disc that measures one, and what becomes of the measurements.

use std::ops::ControlFlow;

use super::Particles;
use crate::cpu::{memory, stop};
use crate::cuda::mirrored;
use crate::neighbours::Neighbours;

mirrored! {
    /// Its position counts within the window. Mirrors `cuda/peaks.cuh`.
    #[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Peak {
        pub position: [f64; 2],
        /// NaN if its disc holds a value that is not finite.
        pub mass: f64,
        pub size: f32,
        pub ecc: f32,
        pub signal: f32,
        /// The place of its maximum in raster order.
        pub rank: u32,
    }
}

pub(super) const COLUMNS: [&str; 7] = ["peak", "y", "x", "mass", "size", "ecc", "signal"];

/// The step `peaks` in a plan.
#[derive(Debug)]
pub(super) struct Search {
    pub particles: Particles,
    /// Whether values are first rounded down to 256 levels up to the greatest, as trackpy does for 8-bit frames.
    pub has_levels: bool,
    /// For the square around a disc, in rows of [`Self::pitch`]: 1 inside the disc and 0 outside, and then for those
    /// inside but the middle one the cosine and the sine of twice their angle.
    pub disc: Vec<f32>,
}

impl Search {
    pub fn new(particles: Particles, has_levels: bool) -> Self {
        let mut search = Self { particles, has_levels, disc: Vec::new() };
        let (radius, pitch) = (particles.radius() as f64, search.pitch());
        let plane = particles.diameter * pitch;
        search.disc = vec![0.0; 3 * plane];
        for at in 0..plane {
            let (y, x) = ((at / pitch) as f64 - radius, (at % pitch) as f64 - radius);
            let squared = y * y + x * x;
            if squared <= radius * radius {
                search.disc[at] = 1.0;
                search.disc[plane + at] = ((x * x - y * y) / squared.max(1.0)) as f32;
                search.disc[2 * plane + at] = (2.0 * x * y / squared.max(1.0)) as f32;
            }
        }
        search
    }

    pub fn pitch(&self) -> usize {
        self.particles.diameter.next_multiple_of(16)
    }

    /// Which of a window's `peaks` are particles, in raster order: the heavy ones without a heavier one too near.
    pub fn particles_among(&self, peaks: &[Peak], near: &mut Neighbours) -> Vec<u32> {
        let peak = |number: u32| &peaks[number as usize];
        let least = self.particles.min_mass.max(0.0);
        let heavy = memory::collect((0..peaks.len() as u32).filter(|&number| peak(number).mass > least));
        let place = |number: u32| [0.0, peak(number).position[0], peak(number).position[1]];
        // Two that lie just the separation apart both stay.
        near.fill(heavy.iter().copied().map(place), self.particles.least_distance() * (1.0 - 1e-7));
        // A flat top has several maxima of one mass, of which the last stays.
        let merit = |peak: &Peak| (peak.mass, peak.position[0] + peak.position[1], peak.rank);
        let is_unrivalled = |&number: &u32| {
            stop::poll_row(number as usize);
            let own = merit(peak(number));
            let judge = |rival: u32, _| {
                if merit(peak(heavy[rival as usize])) > own {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            near.near(place(number), judge).is_continue()
        };
        let mut kept = memory::collect(heavy.iter().copied().filter(is_unrivalled));
        stop::sort_by_key(&mut kept, |&number| peak(number).rank);
        kept
    }
}
