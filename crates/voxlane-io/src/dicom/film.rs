//! Frames that follow each other in time, as in ultrasound and angiography.

use dicom_dictionary_std::tags;

use super::attributes::Attributes;
use super::marks::Mark;
use super::scan::Scan;
use super::stack::{Axis, Layout, Timing};
use crate::meta::valid_step;

/// That of a file whose frames have times.
pub(super) fn layout(top: &Attributes, scan: &Scan) -> Option<Layout> {
    let count = scan.frames.len();
    let even = |milliseconds: f64| Some(Timing { step: valid_step(milliseconds.abs())?, unit: "ms", times: None });
    let by_increments = || {
        let increments = top.numbers(tags::FRAME_TIME_VECTOR).filter(|all| all.len() == count)?;
        let add = |time: &mut f64, milliseconds: &f64| {
            *time += milliseconds / 1e3;
            Some(*time)
        };
        Timing::measured(&Vec::from_iter(increments.iter().scan(0.0, add)))
    };
    // The frames of a volume have clocks too, and a distance between them.
    let by_clock = || {
        let times: Option<Vec<f64>> = scan.frames.iter().map(|frame| frame.about.marks.get(Mark::Clock)).collect();
        Timing::measured(&times.filter(|_| scan.slice_step.or(scan.thickness).is_none())?)
    };
    let timing = (top.number(tags::FRAME_TIME).and_then(even))
        .or_else(|| by_increments().map(Timing::in_milliseconds))
        .or_else(|| even(1e3 / top.number(tags::CINE_RATE)?))
        .or_else(|| by_clock().map(Timing::in_milliseconds))?;
    Some(Layout { timing: Some(timing), ..Layout::new(vec![Axis::new('t', count)], 0..count) })
}
