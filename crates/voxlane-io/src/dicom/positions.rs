//! Sorts placed slices along their normal, and checks that they lie on an even grid.

use super::Checked;
use super::stack::Slice;
use crate::meta::{Vector, dot, norm, normal};

/// Slices that are closer than this share of a pixel are in the same place.
const SAME_PLACE: f64 = 0.01;
/// The same in millimetres, where pixels have no size.
const LEAST_GAP: f64 = 1e-5;
/// The share of a step by which slices may be off an even grid. Files round their positions.
pub(super) const TOLERANCE: f64 = 0.1;

/// The slices at one height.
pub(super) struct Level<'a> {
    pub height: f64,
    pub slices: Vec<Slice<'a>>,
}

fn position(slice: &Slice<'_>) -> Vector {
    slice.frame.position.unwrap_or_default()
}

fn pixel_size(slice: &Slice<'_>) -> Option<f64> {
    slice.frame.about.spacing.map(|[dy, dx]| dy.min(dx))
}

/// The levels of one or more slices, from the lowest.
pub(super) fn levels(mut slices: Vec<Slice<'_>>) -> Vec<Level<'_>> {
    let up = slices[0].frame.orientation.map_or([0.0; 3], |[x, y]| normal(x, y));
    let least = pixel_size(&slices[0]).map_or(LEAST_GAP, |size| SAME_PLACE * size);
    let height = |slice: &Slice<'_>| dot(position(slice), up);
    slices.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let runs = slices.chunk_by(|a, b| height(b) - height(a) < least);
    runs.map(|run| Level { height: height(&run[0]), slices: run.to_vec() }).collect()
}

pub(super) fn gaps(levels: &[Level<'_>]) -> Vec<f64> {
    levels.windows(2).map(|pair| pair[1].height - pair[0].height).collect()
}

/// The step between levels that follow each other without a gap; none if there is only one.
pub(super) fn even_step(levels: &[Level<'_>]) -> Checked<Option<Vector>> {
    let gaps = gaps(levels);
    let mut sorted = gaps.clone();
    sorted.sort_by(f64::total_cmp);
    let usual = sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    if let Some(i) = gaps.iter().position(|gap| (gap - usual).abs() > TOLERANCE * usual) {
        let [a, b] = [i, i + 1].map(|level| levels[level].slices[0].name());
        let gap = format!("{a} and {b} are {:.4} mm apart, and others {usual:.4} mm", gaps[i]);
        return Err(format!(
            "slices are missing or unevenly spaced: {gap}; add the missing files, or name an even part"
        ));
    }
    step(levels, &Vec::from_iter(0..levels.len()))
}

/// The step of the grid on which the levels have these `indices`. A tilted gantry turns it away from the normal.
pub(super) fn step(levels: &[Level<'_>], indices: &[usize]) -> Checked<Option<Vector>> {
    let first = &levels[0].slices[0];
    let (start, end) = (position(first), position(&levels[levels.len() - 1].slices[0]));
    let count = indices[levels.len() - 1];
    let step = [0, 1, 2].map(|i| (end[i] - start[i]) / count.max(1) as f64);
    let limit = TOLERANCE * if count == 0 { pixel_size(first).unwrap_or(1.0) } else { norm(step) };
    for (level, &index) in levels.iter().zip(indices) {
        for slice in &level.slices {
            let off = norm([0, 1, 2].map(|i| position(slice)[i] - start[i] - step[i] * index as f64));
            if off > limit || off.is_nan() {
                let remedy = "put one stack in a folder of its own, or name its files with a pattern";
                return Err(format!(
                    "{} lies {off:.4} mm off the even grid of the other slices; {remedy}",
                    slice.name()
                ));
            }
        }
    }
    Ok((count > 0).then_some(step))
}
