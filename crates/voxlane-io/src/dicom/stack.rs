//! Puts frames in order, checks that they make one evenly spaced volume, and finds its geometry.

use std::collections::BTreeMap;
use std::path::Path;

use voxlane::{Error, Result};

use super::scan::{Frame, Scan};
use crate::Meta;
use crate::meta::{Vector, affine_of, dot, flip_lps, norm, normal, valid_step};

/// Slices that are closer than this many millimetres are in the same place.
const SAME_PLACE: f64 = 1e-5;
/// The share of a step by which slices may be off an even grid. Files round their positions.
const TOLERANCE: f64 = 0.1;
const PICK: &str = "put one stack in a folder of its own, or name its files with a pattern";

pub(super) struct Stack {
    /// The file and the frame in it, for each slice.
    pub order: Vec<(usize, usize)>,
    pub shape: Vec<usize>,
    pub meta: Meta,
}

#[derive(Clone, Copy)]
struct Slice<'a> {
    scan: &'a Scan,
    frame: &'a Frame,
    place: (usize, usize),
}

impl Slice<'_> {
    fn name(&self) -> String {
        let file = self.scan.path.file_name().unwrap_or_default();
        if self.scan.frames.len() == 1 {
            format!("{file:?}")
        } else {
            format!("frame {} of {file:?}", self.place.1 + 1)
        }
    }
}

/// Stacks the frames of `scans`, of which there is at least one.
pub(super) fn build(path: &Path, scans: &[Scan]) -> Result<Stack> {
    let refused = |problem| Error::format(path, problem);
    let mut slices = Vec::new();
    for (file, scan) in scans.iter().enumerate() {
        slices.extend(scan.frames.iter().enumerate().map(|(i, frame)| Slice { scan, frame, place: (file, i) }));
    }
    check_series(scans).and_then(|()| check_alike(&slices)).map_err(refused)?;
    let up = slices[0].frame.orientation.map(|[x, y]| normal(x, y));
    let is_placed = slices.len() > 1 && slices.iter().all(|slice| slice.frame.position.is_some());
    let step = match up.filter(|_| is_placed) {
        Some(up) => Some(by_position(&mut slices, up).map_err(refused)?),
        None if scans.len() > 1 => by_number(&mut slices).map(|()| None).map_err(refused)?,
        None => None,
    };

    let Slice { scan, frame, .. } = slices[0];
    let [dy, dx] = frame.spacing.unwrap_or([1.0; 2]);
    let dz = step.map(norm).and_then(valid_step).or(scan.slice_step).unwrap_or(1.0);
    let time = scan.frame_time.filter(|_| step.is_none() && slices.len() > 1);
    let mut axes = vec![('y', scan.grid.rows, dy), ('x', scan.grid.columns, dx)];
    if slices.len() > 1 {
        axes.insert(0, (if time.is_some() { 't' } else { 'z' }, slices.len(), time.unwrap_or(dz)));
    }
    if scan.grid.samples > 1 {
        axes.push(('c', scan.grid.samples, 1.0));
    }
    let affine = || {
        let (origin, [x, y]) = (frame.position?, frame.orientation?);
        let z = step.unwrap_or(up?.map(|value| value * dz));
        affine_of([x.map(|value| value * dx), y.map(|value| value * dy), z, origin].map(flip_lps))
    };
    let meta = Meta {
        axes: axes.iter().map(|axis| axis.0).collect(),
        spacing: axes.iter().map(|axis| axis.2).collect(),
        unit: frame.spacing.map(|_| "mm".into()),
        time_unit: time.map(|_| "ms".into()),
        affine: affine(),
        ..Meta::plain(0)
    };
    Ok(Stack {
        order: slices.iter().map(|slice| slice.place).collect(),
        shape: axes.iter().map(|a| a.1).collect(),
        meta,
    })
}

/// A result, or the problem and its remedy.
type Checked<T> = std::result::Result<T, String>;

fn check_series(scans: &[Scan]) -> Checked<()> {
    let mut series = BTreeMap::new();
    for scan in scans {
        series.entry(&scan.series).or_insert((scan, 0)).1 += 1;
    }
    if series.len() == 1 {
        return Ok(());
    }
    let describe = |(scan, count): &(&Scan, usize)| {
        format!("{:?} with {count} of the files, such as {:?}", scan.title, scan.path.file_name().unwrap_or_default())
    };
    let some: Vec<String> = series.values().take(4).map(describe).collect();
    Err(format!("the files belong to {} series, among them {}; {PICK}", series.len(), some.join(", and ")))
}

fn check_alike(slices: &[Slice<'_>]) -> Checked<()> {
    fn close(a: Option<&[f64]>, b: Option<&[f64]>, limit: f64) -> bool {
        a.zip(b).map_or(a == b, |(a, b)| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= limit))
    }
    let size = |slice: &Slice<'_>| (slice.scan.grid.rows, slice.scan.grid.columns, slice.scan.grid.samples);
    let first = &slices[0];
    let limit = first.frame.spacing.map_or(0.0, |[step, _]| 1e-3 * step);
    for slice in slices {
        let [a, b] = [first.frame, slice.frame];
        let orientations = [a, b].map(|frame| frame.orientation.as_ref().map(|both| both.as_flattened()));
        let spacings = [a, b].map(|frame| frame.spacing.as_ref().map(|both| &both[..]));
        let difference = if size(first) != size(slice) {
            format!("rows, columns and samples: {:?} and {:?}", size(first), size(slice))
        } else if first.scan.grid.dtype != slice.scan.grid.dtype {
            format!("type: {} and {}", first.scan.grid.dtype, slice.scan.grid.dtype)
        } else if !close(orientations[0], orientations[1], 1e-3) {
            "orientation, as a localiser does".into()
        } else if !close(spacings[0], spacings[1], limit) {
            format!("pixel spacing: {:?} and {:?}", spacings[0].unwrap_or_default(), spacings[1].unwrap_or_default())
        } else {
            continue;
        };
        return Err(format!("{} and {} differ in {difference}; {PICK}", first.name(), slice.name()));
    }
    Ok(())
}

/// Sorts two or more slices along `up`, and finds the step between them, which a tilted gantry turns away from `up`.
fn by_position(slices: &mut [Slice<'_>], up: Vector) -> Checked<Vector> {
    let position = |slice: &Slice<'_>| slice.frame.position.unwrap_or_default();
    let height = |slice: &Slice<'_>| dot(position(slice), up);
    slices.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let gaps: Vec<f64> = slices.windows(2).map(|pair| height(&pair[1]) - height(&pair[0])).collect();
    let pair = |i: usize| format!("{} and {}", slices[i].name(), slices[i + 1].name());
    if let Some(i) = gaps.iter().position(|&gap| gap < SAME_PLACE) {
        let remedy = "move duplicates away, or convert a series of several echoes or times with dcm2niix";
        return Err(format!("{} are at the same position; {remedy}", pair(i)));
    }
    let mut sorted = gaps.clone();
    sorted.sort_by(f64::total_cmp);
    let usual = sorted[(sorted.len() - 1) / 2];
    if let Some(i) = gaps.iter().position(|gap| (gap - usual).abs() > TOLERANCE * usual) {
        let gap = format!("{} are {:.4} mm apart, and others {usual:.4} mm", pair(i), gaps[i]);
        return Err(format!(
            "slices are missing or unevenly spaced: {gap}; add the missing files, or name an even part"
        ));
    }
    let (first, last) = (position(&slices[0]), position(&slices[gaps.len()]));
    let step = [0, 1, 2].map(|i| (last[i] - first[i]) / gaps.len() as f64);
    for (count, slice) in slices.iter().enumerate() {
        let off = norm([0, 1, 2].map(|i| position(slice)[i] - first[i] - step[i] * count as f64));
        if off > TOLERANCE * norm(step) {
            return Err(format!("{} lies {off:.4} mm off the even grid of the other slices; {PICK}", slice.name()));
        }
    }
    Ok(step)
}

/// Sorts slices without positions by their files' instance numbers. Files without those too stay in their order.
fn by_number(slices: &mut [Slice<'_>]) -> Checked<()> {
    if slices.iter().any(|slice| slice.scan.instance.is_none()) {
        return Ok(());
    }
    let number = |slice: &Slice<'_>| slice.scan.instance.unwrap_or_default();
    slices.sort_by(|a, b| number(a).total_cmp(&number(b)));
    let is_off = |pair: &&[Slice<'_>]| pair[0].place.0 != pair[1].place.0 && number(&pair[1]) - number(&pair[0]) != 1.0;
    match slices.windows(2).find(is_off) {
        Some([a, b]) => {
            let numbers = format!("{} and {} are numbered {} and {}", a.name(), b.name(), number(a), number(b));
            Err(format!(
                "slices are missing or duplicated: {numbers}; add the missing files, or move the extra ones away"
            ))
        }
        _ => Ok(()),
    }
}
