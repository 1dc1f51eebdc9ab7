//! The frames of one image along its axes, and its geometry.

use std::sync::Arc;

use super::frame::Frame;
use super::marks::Mark;
use super::scan::Scan;
use super::{Checked, positions, volumes};
use crate::Meta;
use crate::meta::{Vector, affine_of, flip_lps, norm, normal, valid_step};

/// A frame among those of all files.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub file: usize,
    pub frame: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Slice<'a> {
    pub scan: &'a Scan,
    pub frame: &'a Frame,
    pub place: Place,
}

impl<'a> Slice<'a> {
    pub fn all(scans: &'a [Scan], file: usize) -> impl Iterator<Item = Self> {
        (0..scans[file].frames.len()).map(move |frame| Self::at(scans, Place { file, frame }))
    }

    pub fn at(scans: &'a [Scan], place: Place) -> Self {
        Self { scan: &scans[place.file], frame: &scans[place.file].frames[place.frame], place }
    }

    pub fn name(&self) -> String {
        let file = self.scan.file.path.file_name().unwrap_or_default();
        if self.scan.frames.len() == 1 {
            format!("{file:?}")
        } else {
            format!("frame {} of {file:?}", self.place.frame + 1)
        }
    }

    pub fn mark(&self, mark: Mark) -> Option<f64> {
        self.frame.about.marks.get(mark)
    }

    pub fn is_placed(&self) -> bool {
        self.frame.position.is_some() && self.frame.orientation.is_some()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub letter: char,
    pub len: usize,
}

impl Axis {
    pub fn new(letter: char, len: usize) -> Self {
        Self { letter, len }
    }
}

#[derive(Clone)]
pub(super) struct Timing {
    pub step: f64,
    pub unit: &'static str,
    /// In seconds from the first, where they are uneven.
    pub times: Option<Arc<[f64]>>,
}

impl Timing {
    /// The mean step of two or more times in seconds, if they rise.
    pub fn measured(seconds: &[f64]) -> Option<Self> {
        let [first, .., last] = *seconds else { return None };
        // Clocks have microseconds, and a date leaves a float little more.
        let times: Arc<[f64]> = seconds.iter().map(|time| ((time - first) * 1e6).round() / 1e6).collect();
        let step = valid_step(((last - first) * 1e6).round() / (seconds.len() - 1) as f64 / 1e6)?;
        let is_even = times.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() <= 0.01 * step);
        times.is_sorted_by(|a, b| a < b).then(|| Self { step, unit: "s", times: (!is_even).then_some(times) })
    }

    pub fn in_milliseconds(self) -> Self {
        Self { step: (self.step * 1e9).round().max(1.0) / 1e6, unit: "ms", ..self }
    }
}

/// How planes make an image.
#[derive(Clone)]
pub(super) struct Layout<Plane = usize> {
    /// Those before y and x.
    pub axes: Vec<Axis>,
    /// What each plane holds, in C order.
    pub planes: Vec<Plane>,
    /// From one slice to the next, in LPS.
    pub step: Option<Vector>,
    pub timing: Option<Timing>,
}

impl<Plane> Layout<Plane> {
    /// Axes of length 1 are left out.
    pub fn new(mut axes: Vec<Axis>, planes: impl IntoIterator<Item = Plane>) -> Self {
        axes.retain(|axis| axis.len > 1);
        Self { axes, planes: planes.into_iter().collect(), step: None, timing: None }
    }

    pub fn map<Other>(self, change: impl FnMut(Plane) -> Other) -> Layout<Other> {
        let Self { axes, planes, step, timing } = self;
        Layout { axes, planes: planes.into_iter().map(change).collect(), step, timing }
    }

    /// That of the image, if its frames are like those of `scan`, with so many samples in a pixel.
    pub fn shape(&self, scan: &Scan, samples: usize) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).chain(scan.size).chain((samples > 1).then_some(samples)).collect()
    }

    /// That of the image whose lowest slice is `first`.
    pub fn meta(&self, first: Slice<'_>, samples: usize) -> Meta {
        let Slice { scan, frame, .. } = first;
        let [dy, dx] = frame.about.spacing.unwrap_or([1.0; 2]);
        let dz = self.step.map(norm).and_then(valid_step).or(scan.slice_step).or(scan.thickness).unwrap_or(1.0);
        let letter = |axis: &Axis| if axis.letter == 'c' && samples > 1 { 'q' } else { axis.letter };
        let axes = String::from_iter(self.axes.iter().map(letter)) + if samples > 1 { "yxc" } else { "yx" };
        let step = |letter| match (letter, &self.timing) {
            ('t', Some(timing)) => timing.step,
            ('z', _) => dz,
            ('y', _) => dy,
            ('x', _) => dx,
            _ => 1.0,
        };
        let affine = || {
            let (origin, [x, y]) = (frame.position?, frame.orientation?);
            let z = self.step.unwrap_or(normal(x, y).map(|value| value * dz));
            affine_of([x.map(|value| value * dx), y.map(|value| value * dy), z, origin].map(flip_lps))
        };
        Meta {
            spacing: axes.chars().map(step).collect(),
            axes,
            unit: frame.about.spacing.map(|_| "mm".into()),
            time_unit: self.timing.as_ref().map(|timing| timing.unit.into()),
            times: self.timing.as_ref().and_then(|timing| timing.times.clone()),
            affine: affine(),
            ..Meta::plain(0)
        }
    }
}

/// Arranges slices of one size and orientation, of which there is at least one.
pub(super) fn arrange(mut slices: Vec<Slice<'_>>) -> Checked<Layout<Place>> {
    if slices.len() > 1 && slices.iter().all(Slice::is_placed) {
        let levels = positions::levels(slices);
        let step = positions::even_step(&levels)?;
        return Ok(Layout { step, ..volumes::arrange(levels)? });
    }
    sort_by_number(&mut slices)?;
    Ok(Layout::new(vec![Axis::new('z', slices.len())], slices.iter().map(|slice| slice.place)))
}

/// Sorts slices without positions by their files' instance numbers. Files without those too stay in their order.
fn sort_by_number(slices: &mut [Slice<'_>]) -> Checked<()> {
    if slices.iter().any(|slice| slice.mark(Mark::Instance).is_none()) {
        return Ok(());
    }
    let number = |slice: &Slice<'_>| slice.mark(Mark::Instance).unwrap_or_default();
    slices.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.scan.frames_before.cmp(&b.scan.frames_before)));
    let follows = |a: &Slice<'_>, b: &Slice<'_>| match b.scan.frames_before {
        0 => number(b) - number(a) == 1.0,
        before => before == a.scan.frames_before + a.scan.frames.len(),
    };
    match slices.windows(2).find(|pair| pair[0].place.file != pair[1].place.file && !follows(&pair[0], &pair[1])) {
        Some([a, b]) => {
            let numbers = format!("{} and {} are numbered {} and {}", a.name(), b.name(), number(a), number(b));
            Err(format!(
                "slices are missing or duplicated: {numbers}; add the missing files, or move the extra ones away"
            ))
        }
        _ => Ok(()),
    }
}
