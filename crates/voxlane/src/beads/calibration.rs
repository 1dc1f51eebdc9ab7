//! How one bead looks at known depths.

use std::sync::Arc;

use super::measure::{self, Scratch};
use super::{SMALLEST_WINDOW, depth, numbers};
use crate::array::shape_text;
use crate::cpu::{Level, catching, memory, vectorized};
use crate::{Array, Error, Result, Source, View, check_stop};

/// The radial profiles of one bead at known depths, against which [`Beads`](crate::Beads) finds `z`.
#[derive(Clone)]
pub struct BeadCalibration(Arc<Slices>);

struct Slices {
    z: Vec<f64>,
    window: usize,
    profiles: Array,
    table: Vec<f32>,
}

impl BeadCalibration {
    /// Measures a stack `(n, window, window)` of one bead at the depths `z`. These may be in any unit, order and
    /// spacing; there must be at least three, and no two the same.
    pub fn new(stack: &dyn Source, z: &[f64]) -> Result<Self> {
        catching(|| Self::measure(stack, z))
    }

    fn measure(stack: &dyn Source, z: &[f64]) -> Result<Self> {
        let window = match *stack.shape() {
            [_, height, width] if height == width && width >= SMALLEST_WINDOW => width,
            _ => {
                let shape = shape_text(stack.shape());
                let problem = format!(
                    "its shape is {shape}; pass (slices, window, window), cut about one bead, with a window of \
                     {SMALLEST_WINDOW} or more"
                );
                return Err(Error::argument("stack", problem));
            }
        };
        rising_order(z, stack.shape()[0])?;
        let (level, shape, mut scratch) = (Level::chosen()?, [window; 2], Scratch::default());
        let (mut slice, mut profiles) = (Array::zeros(stack.dtype(), &[1, window, window])?, Vec::new());
        for (number, depth) in z.iter().enumerate() {
            stack.read(&[number, 0, 0], &mut slice.view_mut())?;
            let mut pixels: Vec<f32> = memory::collect(numbers(&slice).map(|value| value as f32));
            let centre = measure::bead_centre(level, &mut pixels, shape, measure::default_band(shape), &mut scratch);
            if centre[0].is_nan() {
                let problem = format!(
                    "no bead is found in slice {number} (z = {depth}); cut the stack about one bead, or leave that \
                     slice out"
                );
                return Err(Error::argument("stack", problem));
            }
            let mut profile = vec![0.0; window / 2];
            measure::radial(level, &pixels, shape, centre, &mut profile, &mut scratch);
            profiles.extend(profile);
            check_stop()?;
        }
        Self::from_profiles(z, &View::from_slice(&profiles, &[z.len(), window / 2])?, window)
    }

    /// Restores a calibration from its [depths](Self::z), [profiles](Self::profiles) and [window](Self::window).
    pub fn from_profiles(z: &[f64], profiles: &View<'_>, window: usize) -> Result<Self> {
        super::check_window(window)?;
        let bins = window / 2;
        if !matches!(*profiles.shape(), [_, own] if own == bins) {
            let shape = shape_text(profiles.shape());
            let problem = format!("their shape is {shape}; a window of {window} needs (slices, {bins})");
            return Err(Error::argument("profiles", problem));
        }
        let (order, level) = (rising_order(z, profiles.shape()[0])?, Level::chosen()?);
        let values: Vec<f32> = numbers(&profiles.to_array()?).map(|value| value as f32).collect();
        let mut units = vec![Vec::new(); z.len()];
        for (unit, &slice) in units.iter_mut().zip(&order) {
            vectorized!(level, simd => depth::normalise(simd, &values[slice * bins..][..bins], unit));
            if !unit.iter().all(|value| value.is_finite()) {
                let problem = format!("that of slice {slice} is flat or not finite; leave that slice out");
                return Err(Error::argument("profiles", problem));
            }
        }
        let table = depth::table(&order.iter().map(|&slice| z[slice]).collect::<Vec<_>>(), &units);
        let profiles = Array::from_slice(&values, profiles.shape())?;
        Ok(Self(Arc::new(Slices { z: z.to_vec(), window, profiles, table })))
    }

    /// The depth of each slice, in the order given.
    pub fn z(&self) -> &[f64] {
        &self.0.z
    }

    /// The side of the window, in pixels.
    pub fn window(&self) -> usize {
        self.0.window
    }

    /// The radial profile of each slice: `(slices, window / 2)` of `f32`.
    pub fn profiles(&self) -> View<'_> {
        self.0.profiles.view()
    }

    pub(crate) fn bins(&self) -> usize {
        self.0.window / 2
    }

    /// The depth of a profile of [`Self::bins`] values, or NaN if it matches nowhere within the calibration.
    pub(crate) fn depth(&self, level: Level, profile: &[f32], scratch: &mut Scratch) -> f64 {
        vectorized!(level, simd => {
            depth::normalise(simd, &profile[..self.bins()], &mut scratch.unit);
            depth::matching(simd, &scratch.unit, &self.0.table, self.0.z.len())
        })
    }

    /// The table that `match_depth` of `beads.cuh` takes.
    pub(crate) fn gpu_table(&self) -> Vec<f32> {
        self.0.table.clone()
    }
}

impl std::fmt::Debug for BeadCalibration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "BeadCalibration({} slices, window {})", self.z().len(), self.window())
    }
}

/// Checks the depths, and gives the slices by rising depth.
fn rising_order(z: &[f64], slices: usize) -> Result<Vec<usize>> {
    let refuse = |problem: String| Err(Error::argument("z", problem));
    if z.len() != slices {
        return refuse(format!("it has {} depths for {slices} slices; give one for each", z.len()));
    }
    if slices < 3 {
        return refuse(format!("it has {slices} depths; calibrate with 3 or more"));
    }
    if let Some(slice) = z.iter().position(|&depth| !(depth as f32).is_finite()) {
        return refuse(format!("the depth of slice {slice} is {:?}; give finite numbers below 1e38", z[slice]));
    }
    let mut order: Vec<usize> = (0..slices).collect();
    order.sort_by(|&a, &b| z[a].total_cmp(&z[b]));
    match order.windows(2).find(|pair| z[pair[0]] == z[pair[1]]) {
        Some(&[a, b]) => refuse(format!("slices {a} and {b} are both at {}; average the frames of each depth", z[a])),
        _ => Ok(order),
    }
}
