//! Plans between sweeps `(beams, bins)` and pictures `(y, x)`.

use super::Remap;
use super::beams::Beams;
use super::plan::{land, tabulate};
use crate::array::shape_text;
use crate::cpu::{catching, memory};
use crate::{Error, Result};

/// The geometry of a sweep, and where it lies in a picture. Angles are in degrees from up.
///
/// By default it is a full circle, clockwise from up, whose disc fills the picture.
///
/// ```
/// use voxlane::{Interpolation, Polar, Stat, View};
///
/// let plan = Polar::new().to_cartesian([64, 512], [150, 150])?;
/// let sweep = vec![200u8; 64 * 512];
/// let picture = plan.resample(&[Stat::Max], Interpolation::Linear).run(&View::from_slice(&sweep, &[64, 512])?)?;
/// assert_eq!(picture[0].view().get(&[10, 75]).to_f64(), 200.0);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Polar {
    start: Option<f64>,
    span: Option<f64>,
    is_counterclockwise: bool,
    angles: Option<Vec<f64>>,
    ranges: Option<[f64; 2]>,
    center: Option<[f64; 2]>,
    cell_size: Option<f64>,
}

impl Polar {
    /// The default geometry.
    pub fn new() -> Self {
        Self::default()
    }

    /// The angle of the first beam.
    pub fn start(self, degrees: f64) -> Self {
        Self { start: Some(degrees), ..self }
    }

    /// The angle from the first beam to the last. With 360, the beams share the circle evenly instead.
    pub fn span(self, degrees: f64) -> Self {
        Self { span: Some(degrees), ..self }
    }

    /// Whether angles grow clockwise, as they do by default.
    pub fn clockwise(self, clockwise: bool) -> Self {
        Self { is_counterclockwise: !clockwise, ..self }
    }

    /// The measured angle of each beam, in place of a start and a span. They keep one direction, and may pass 360.
    /// A step of over 2.5 times those around it is a gap, in which nothing is read or lands; so may be that from the
    /// last back to the first.
    pub fn angles(self, degrees: &[f64]) -> Self {
        Self { angles: Some(degrees.to_vec()), ..self }
    }

    /// The distances of the first and the last bin, in any unit; by default their indices.
    pub fn ranges(self, first: f64, last: f64) -> Self {
        Self { ranges: Some([first, last]), ..self }
    }

    /// Where in the picture the beams start; by default its middle.
    pub fn center(self, y: f64, x: f64) -> Self {
        Self { center: Some([y, x]), ..self }
    }

    /// The side of a pixel, in the unit of the ranges. By default the last bin ends at half the picture's shorter side.
    pub fn cell_size(self, size: f64) -> Self {
        Self { cell_size: Some(size), ..self }
    }

    /// The plan from sweeps to pictures.
    pub fn to_cartesian(&self, sweep: [usize; 2], picture: [usize; 2]) -> Result<Remap> {
        Remap::empty(&sweep, &picture)?.check_counts()?;
        let fan = catching(|| self.fan(sweep, picture))?;
        let cells = land(&sweep, &picture, false, |sample, place| fan.in_picture(sample, place))?;
        let inverse = tabulate(&sweep, &picture, |pixel, place| fan.in_sweep(pixel, place))?;
        Remap::from_tables(&sweep, &picture, Some(cells), Some(inverse), if fan.beams.is_closed { &[0] } else { &[] })
    }

    /// The plan from pictures to sweeps.
    pub fn to_polar(&self, picture: [usize; 2], sweep: [usize; 2]) -> Result<Remap> {
        Remap::empty(&picture, &sweep)?.check_counts()?;
        let fan = catching(|| self.fan(sweep, picture))?;
        let cells = land(&picture, &sweep, fan.beams.is_closed, |pixel, place| fan.in_sweep(pixel, place))?;
        let inverse = tabulate(&picture, &sweep, |sample, place| fan.in_picture(sample, place))?;
        Remap::from_tables(&picture, &sweep, Some(cells), Some(inverse), &[])
    }

    /// The side of a pixel that the plans between these grids use, in the unit of the ranges.
    pub fn cell_size_for(&self, sweep: [usize; 2], picture: [usize; 2]) -> Result<f64> {
        let ([_, last], step) = self.bins(sweep[1])?;
        match self.cell_size.unwrap_or((2.0 * last + step) / picture[0].min(picture[1]) as f64) {
            size if size.is_finite() && size > 0.0 => Ok(size),
            size => Err(Error::argument("cell_size", format!("{size} will not do; use a finite number above 0"))),
        }
    }

    /// The first and last range, and the step between bins.
    fn bins(&self, bins: usize) -> Result<([f64; 2], f64)> {
        let [first, last] = self.ranges.unwrap_or([0.0, bins as f64 - 1.0]);
        if !(first >= 0.0 && last.is_finite() && if bins == 1 { first == last } else { first < last }) {
            let remedy = "give the distances of the first and the last bin, finite, rising and from 0 up";
            return Err(Error::argument("ranges", format!("({first}, {last}) will not do for {bins} bins; {remedy}")));
        }
        Ok(([first, last], if bins == 1 { 1.0 } else { (last - first) / (bins - 1) as f64 }))
    }

    /// The first beam's angle, and each beam's turn from there.
    fn beams(&self, sweep: [usize; 2]) -> Result<(f64, Beams)> {
        let (beams, start, span) = (sweep[0], self.start.unwrap_or(0.0), self.span.unwrap_or(360.0));
        let Some(angles) = &self.angles else {
            if !start.is_finite() {
                return Err(Error::argument("start", format!("{start} will not do; give a finite angle in degrees")));
            }
            if !(span > 0.0 && span <= 360.0) || (beams == 1 && span < 360.0) {
                let remedy = "give more than 0 and at most 360 degrees, and two or more beams for a sector";
                return Err(Error::argument("span", format!("{span} will not do; {remedy}")));
            }
            return Ok((start, Beams::even(beams, span)));
        };
        let refuse = |problem: String| Err(Error::argument("angles", problem));
        if self.start.or(self.span).is_some() {
            return refuse("they take the place of start and span; leave those out".into());
        }
        if angles.len() != beams || beams < 2 {
            let (count, shape) = (angles.len(), shape_text(&sweep));
            return refuse(format!("there are {count} for a sweep of {shape}; give one for each of two or more beams"));
        }
        Ok((angles[0], Beams::measured(angles)?))
    }

    fn fan(&self, sweep: [usize; 2], picture: [usize; 2]) -> Result<Fan> {
        let ((start, beams), ([first, _], step)) = (self.beams(sweep)?, self.bins(sweep[1])?);
        let center = self.center.unwrap_or(picture.map(|len| (len as f64 - 1.0) / 2.0));
        if !center.iter().all(|value| value.is_finite()) {
            return Err(Error::argument("center", format!("{center:?} will not do; give a finite y and x")));
        }
        let (size, hand) = (self.cell_size_for(sweep, picture)?, if self.is_counterclockwise { -1.0 } else { 1.0 });
        let sense = if beams.is_reversed { -1.0 } else { 1.0 };
        let turns = beams.turns[..sweep[0]].iter();
        let directions = memory::collect(turns.map(|turn| direction(hand * (start + sense * turn))));
        let (start, bins, width) = (hand * start, sweep[1], picture[1]);
        Ok(Fan {
            directions,
            start,
            sense: hand * sense,
            beams,
            first: first / size,
            step: step / size,
            center,
            bins,
            width,
        })
    }
}

/// The step `[y, x]` along a beam at this angle clockwise from up, exact along the axes.
fn direction(degrees: f64) -> [f64; 2] {
    let quarters = (degrees / 90.0).round();
    let (sin, cos) = (degrees - 90.0 * quarters).to_radians().sin_cos();
    [[-cos, sin], [sin, cos], [cos, -sin], [-sin, -cos]][quarters.rem_euclid(4.0) as usize % 4]
}

/// A checked geometry, in pixels and in degrees clockwise from up.
struct Fan {
    directions: Vec<[f64; 2]>,
    start: f64,
    /// 1 if later beams lie clockwise, else -1.
    sense: f64,
    beams: Beams,
    first: f64,
    step: f64,
    center: [f64; 2],
    bins: usize,
    width: usize,
}

impl Fan {
    fn in_picture(&self, sample: usize, place: &mut [f64]) {
        let (direction, radius) =
            (self.directions[sample / self.bins], self.first + self.step * (sample % self.bins) as f64);
        (0..2).for_each(|axis| place[axis] = self.center[axis] + radius * direction[axis]);
    }

    fn in_sweep(&self, pixel: usize, place: &mut [f64]) {
        let (up, right) = (self.center[0] - (pixel / self.width) as f64, (pixel % self.width) as f64 - self.center[1]);
        let radius = (up * up + right * right).sqrt();
        let turn = (self.sense * (right.atan2(up).to_degrees() - self.start)).rem_euclid(360.0);
        place[0] = self.beams.index(if radius == 0.0 { 0.0 } else { turn });
        place[1] = (radius - self.first) / self.step;
    }
}
