//! How one bead looks at known depths.

use std::sync::Arc;

use super::course::{Field, Fix};
use super::measure::{self, Scratch};
use super::pictures::Pictures;
use super::sighting::Sighting;
use super::tracker::{Eyes, Request, Tracker};
use super::{Beads, Loss, Point, SMALLEST_WINDOW, depth, numbers};
use crate::array::shape_text;
use crate::cpu::{Level, catching, memory, vectorized};
use crate::run::Input;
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
    /// spacing; there must be at least three different ones. The profiles of slices at the same depth are averaged.
    pub fn new(stack: &dyn Source, z: &[f64]) -> Result<Self> {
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
        Ok(Self::of_beads(stack, z, &[[(window / 2) as f64; 2]], window)?.remove(0))
    }

    /// As [`Self::new`], for each bead of a stack `(n, height, width)`, in a square of `window` pixels about each of
    /// `centers`. The results suit [`Beads::calibrations`].
    pub fn of_beads(stack: &dyn Source, z: &[f64], centers: &[[f64; 2]], window: usize) -> Result<Vec<Self>> {
        let &[slices, _, _] = stack.shape() else {
            let problem = format!("its shape is {}; pass (slices, height, width)", shape_text(stack.shape()));
            return Err(Error::argument("stack", problem));
        };
        slices_by_depth(z, slices)?;
        let field = Beads::new(centers, window).field(stack.shape())?;
        let profiles = catching(|| profiles_of(stack, z, centers, field))?;
        let restore = |own: &Vec<f32>| Self::from_profiles(z, &View::from_slice(own, &[slices, window / 2])?, window);
        profiles.iter().map(restore).collect()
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
        let (groups, level) = (slices_by_depth(z, profiles.shape()[0])?, Level::chosen()?);
        let given: Vec<f64> = numbers(&profiles.to_array()?).collect();
        let mean = |group: &[usize], bin: usize| {
            (group.iter().map(|slice| given[slice * bins + bin]).sum::<f64>() / group.len() as f64) as f32
        };
        let values = Vec::from_iter(groups.iter().flat_map(|group| (0..bins).map(|bin| mean(group, bin))));
        let z = Vec::from_iter(groups.iter().map(|group| z[group[0]]));
        let mut order = Vec::from_iter(0..z.len());
        order.sort_by(|&a, &b| z[a].total_cmp(&z[b]));
        let mut units = vec![Vec::new(); z.len()];
        for (unit, &slice) in units.iter_mut().zip(&order) {
            vectorized!(level, simd => depth::normalise(simd, &values[slice * bins..][..bins], unit));
            if !unit.iter().all(|value| value.is_finite()) {
                let problem = format!("that of slice {} is flat or not finite; leave that slice out", groups[slice][0]);
                return Err(Error::argument("profiles", problem));
            }
        }
        let table = depth::table(&order.iter().map(|&slice| z[slice]).collect::<Vec<_>>(), &units);
        let profiles = Array::from_slice(&values, &[z.len(), bins])?;
        Ok(Self(Arc::new(Slices { z, window, profiles, table })))
    }

    /// The different depths, in the order given.
    pub fn z(&self) -> &[f64] {
        &self.0.z
    }

    /// The side of the window, in pixels.
    pub fn window(&self) -> usize {
        self.0.window
    }

    /// The radial profile at each depth: `(depths, window / 2)` of `f32`.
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
    pub(crate) fn gpu_table(&self) -> &[f32] {
        &self.0.table
    }
}

impl std::fmt::Debug for BeadCalibration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "BeadCalibration({} slices, window {})", self.z().len(), self.window())
    }
}

/// The radial profiles of each bead, slice after slice. The beads are tracked as in a video, to tell them apart.
fn profiles_of(stack: &dyn Source, z: &[f64], centers: &[Point], field: Field) -> Result<Vec<Vec<f32>>> {
    let mut tracker = Tracker::new(centers, field);
    let mut profiler = Profiler {
        pictures: Pictures::new(Input::Host(stack), None, centers.len() * field.window.pow(2))?,
        window: field.window,
        scratch: Scratch::default(),
        latest: vec![vec![0.0; field.window / 2]; centers.len()],
    };
    let mut profiles = vec![Vec::new(); centers.len()];
    for (slice, depth) in z.iter().enumerate() {
        tracker.advance(slice..slice + 1, &mut profiler)?;
        for (bead, Fix { loss, .. }) in tracker.take_fixes().into_iter().enumerate() {
            let [y, x] = centers[bead];
            match loss {
                None => profiles[bead].extend_from_slice(&profiler.latest[bead]),
                Some(Loss::Edge) => {
                    let (window, size) = (field.window, shape_text(&field.size));
                    let problem = format!("{window} pixels around {y},{x} leave the frames of {size}");
                    return Err(Error::argument("window", format!("{problem}; use a smaller window, or another bead")));
                }
                Some(loss) => {
                    let problem = format!(
                        "no bead is found in slice {slice} (z = {depth}) around {y},{x} (reason: {loss}); choose a \
                         window about one bead, or leave that slice out"
                    );
                    return Err(Error::argument("stack", problem));
                }
            }
        }
    }
    Ok(profiles)
}

/// Keeps the profile of each bead that it has last looked at.
struct Profiler<'a> {
    pictures: Pictures<'a>,
    window: usize,
    scratch: Scratch,
    latest: Vec<Vec<f32>>,
}

impl<'a> Eyes<'a> for Profiler<'a> {
    fn look(&mut self, requests: &[Request]) -> Result<Vec<Sighting>> {
        let (level, shape) = (self.pictures.level, [self.window; 2]);
        let look = |&Request { frame, bead, aim }: &Request| {
            let mut pixels = self.pictures.read(frame, aim.corner, shape)?.pixels;
            let sighting = Sighting::of(measure::locate(level, &mut pixels, self.window, aim.hint, &mut self.scratch));
            measure::radial(level, &pixels, shape, sighting.centre, &mut self.latest[bead], &mut self.scratch);
            check_stop().map(|()| sighting)
        };
        requests.iter().map(look).collect()
    }

    fn pictures(&mut self) -> &mut Pictures<'a> {
        &mut self.pictures
    }
}

/// Checks the depths, and gives the slices at each different one, in the order of their first.
fn slices_by_depth(z: &[f64], slices: usize) -> Result<Vec<Vec<usize>>> {
    let refuse = |problem: String| Err(Error::argument("z", problem));
    if z.len() != slices {
        return refuse(format!("it has {} depths for {slices} slices; give one for each", z.len()));
    }
    if let Some(slice) = z.iter().position(|&depth| !(depth as f32).is_finite()) {
        return refuse(format!("the depth of slice {slice} is {:?}; give finite numbers below 1e38", z[slice]));
    }
    let mut order = memory::collect(0..slices);
    // Adding 0 makes -0 the same depth as 0.
    order.sort_by(|&a, &b| (z[a] + 0.0).total_cmp(&(z[b] + 0.0)));
    // Depths that were computed in two ways, as on the way up and down, may differ in their last digits.
    let slack = 1e-6 * order.first().zip(order.last()).map_or(0.0, |(&low, &high)| z[high] - z[low]);
    let mut groups = Vec::from_iter(order.chunk_by(|&a, &b| z[b] - z[a] <= slack).map(<[usize]>::to_vec));
    if groups.len() < 3 {
        return refuse(format!("it has {} depths; calibrate with 3 or more different ones", groups.len()));
    }
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort_by_key(|group| group[0]);
    Ok(groups)
}
