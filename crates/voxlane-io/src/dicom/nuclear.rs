//! The frames of a gamma camera, which vectors of indices assign to energies, detectors, times, angles and slices.

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::Checked;
use super::attributes::Attributes;
use super::frame::orientation;
use super::scan::Scan;
use super::stack::{Axis, Layout, Timing};
use crate::meta::{Vector, normal, valid_step};

/// Each axis from the slowest, and the vectors that index it together.
const AXES: [(char, &[Tag]); 7] = [
    ('c', &[tags::ENERGY_WINDOW_VECTOR]),
    ('q', &[tags::DETECTOR_VECTOR]),
    ('q', &[tags::ROTATION_VECTOR]),
    ('q', &[tags::RR_INTERVAL_VECTOR]),
    ('t', &[tags::PHASE_VECTOR, tags::TIME_SLICE_VECTOR, tags::TIME_SLOT_VECTOR]),
    ('z', &[tags::SLICE_VECTOR]),
    ('q', &[tags::ANGULAR_VIEW_VECTOR]),
];

/// That of a file with such vectors. Reconstructed slices also get their place.
pub(super) fn layout(top: &Attributes, scan: &mut Scan) -> Checked<Option<Layout>> {
    let count = scan.frames.len();
    let mut axes = Vec::new();
    let mut places = vec![0usize; count];
    let garbled = || format!("its vectors do not put its {count} frames on a whole grid; export each part on its own");
    for (letter, tags) in AXES {
        let vectors = Vec::from_iter(tags.iter().filter_map(|&tag| top.numbers(tag)));
        if vectors.iter().any(|vector| vector.len() != count) {
            return Err(garbled());
        }
        let key = |frame: usize| vectors.iter().fold(0, |key, vector| (key << 16) | vector[frame] as u64);
        let mut keys = Vec::from_iter((0..count).map(key));
        keys.sort_unstable();
        keys.dedup();
        for (frame, place) in places.iter_mut().enumerate() {
            *place = place.saturating_mul(keys.len()).saturating_add(keys.partition_point(|&own| own < key(frame)));
        }
        axes.extend((keys.len() > 1).then(|| Axis::new(letter, keys.len())));
    }
    if axes.is_empty() {
        return Ok(None);
    }
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&frame| places[frame]);
    let cells = axes.iter().fold(1usize, |cells, axis| cells.saturating_mul(axis.len));
    if cells != count || order.iter().enumerate().any(|(place, &frame)| places[frame] != place) {
        return Err(garbled());
    }
    let len_of = |letter| axes.iter().find(|axis| axis.letter == letter).map(|axis| axis.len);
    let timing = len_of('t').and_then(|len| timing(top, len));
    let step = len_of('z').and_then(|_| place(top, scan, order[0]));
    Ok(Some(Layout { timing, step, ..Layout::new(axes, order) }))
}

/// Gives the frame `first` its place, and finds the step to the next slice, which may be against the normal.
fn place(top: &Attributes, scan: &mut Scan, first: usize) -> Option<Vector> {
    let detector = top.items(tags::DETECTOR_INFORMATION_SEQUENCE).first().unwrap_or(top);
    let [x, y] = orientation(detector).or(orientation(top))?;
    let position = detector.array(tags::IMAGE_POSITION_PATIENT).or(top.array(tags::IMAGE_POSITION_PATIENT))?;
    let step = top.number(tags::SPACING_BETWEEN_SLICES).filter(|&step| step != 0.0).or(scan.thickness)?;
    scan.frames[first].orientation = Some([x, y]);
    scan.frames[first].position = Some(position);
    Some(normal(x, y).map(|value| value * step))
}

/// That of the slots of a heart's beat, or of the starts of the frames in all phases.
fn timing(top: &Attributes, len: usize) -> Option<Timing> {
    if let Some(step) = top.number(tags::FRAME_TIME).and_then(valid_step) {
        return Some(Timing { step, unit: "ms", times: None });
    }
    let mut starts = Vec::new();
    let mut time = 0.0;
    for phase in top.items(tags::PHASE_INFORMATION_SEQUENCE) {
        let seconds = |tag| phase.number(tag).unwrap_or(0.0) / 1e3;
        let pause = seconds(tags::PAUSE_BETWEEN_FRAMES);
        let step = seconds(tags::ACTUAL_FRAME_DURATION) + pause;
        let count =
            phase.number(tags::NUMBER_OF_FRAMES_IN_PHASE).filter(|&count| starts.len() + count as usize <= len)?;
        time += seconds(tags::PHASE_DELAY);
        starts.extend((0..count as usize).map(|frame| time + frame as f64 * step));
        time += count * step - pause;
    }
    Timing::measured(&starts).filter(|_| starts.len() == len).map(Timing::in_milliseconds)
}
