//! Which voxel each pixel of a slice shows.

use std::ops::Range;

use voxlane_io::Meta;

use crate::text;

/// Pixels along the volume's longest side.
pub(super) const SIDE: usize = 320;
/// Pixels across a line, or a slice so thin that it would vanish.
const MIN_SIDE: usize = 8;

/// One direction of a slice.
pub(super) struct Side {
    /// The array's axis; `None` across a one-dimensional image.
    pub axis: Option<usize>,
    /// The index along that axis for each pixel.
    pub indices: Vec<usize>,
}

/// A slice through the centre.
pub(super) struct Plane {
    pub label: String,
    pub rows: Side,
    pub columns: Side,
}

/// The slices through `centre` along each pair of spatial axes, which show these `ranges` at one scale. Axes of length 1 are left out.
pub(super) fn through(centre: &[usize], ranges: &[Range<usize>], meta: &Meta, names: &[String]) -> Vec<Plane> {
    let shape = Vec::from_iter(ranges.iter().map(Range::len));
    if shape.contains(&0) {
        return Vec::new();
    }
    let shown: Vec<usize> = meta.spatial().into_iter().filter(|&axis| shape[axis] > 1).collect();
    let extent = |axis: usize| shape[axis] as f64 * meta.spacing[axis];
    let longest = shown.iter().map(|&axis| extent(axis)).fold(0.0, f64::max);
    let side = |axis: Option<usize>| {
        let Some(along) = axis else { return Side { axis, indices: vec![0; 4 * MIN_SIDE] } };
        let pixels = ((extent(along) / longest * SIDE as f64).round() as usize).clamp(MIN_SIDE, SIDE);
        Side {
            axis,
            indices: (0..pixels)
                .map(|pixel| ranges[along].start + (2 * pixel + 1) * shape[along] / (2 * pixels))
                .collect(),
        }
    };
    let plane = |down: Option<usize>, across: Option<usize>| {
        let (mut rows, letter) = (side(down), |axis: usize| &names[axis]);
        let upward = down.is_some_and(|axis| points_up(meta, axis));
        if upward {
            rows.indices.reverse();
        }
        let fixed = (0..shape.len()).filter(|&axis| shape[axis] > 1 && ![down, across].contains(&Some(axis)));
        let mut parts: Vec<String> = fixed.map(|axis| format!("{}={}", letter(axis), centre[axis])).collect();
        parts.extend(across.map(|axis| format!("{} right", letter(axis))));
        parts.extend(down.map(|axis| format!("{} {}", letter(axis), if upward { "up" } else { "down" })));
        Plane { label: text::join(parts, ", "), rows, columns: side(across) }
    };
    match shown[..] {
        [.., z, y, x] => vec![plane(Some(y), Some(x)), plane(Some(z), Some(x)), plane(Some(z), Some(y))],
        [y, x] => vec![plane(Some(y), Some(x))],
        _ => vec![plane(None, shown.first().copied())],
    }
}

/// Whether a spatial axis runs mostly toward right, anterior or superior, which scans show at the top.
fn points_up(meta: &Meta, axis: usize) -> bool {
    let (Some(affine), Some(column)) = (meta.affine, "xyz".find(meta.letter(axis))) else { return false };
    let is_scan = meta.unit.as_deref() == Some("mm") || meta.usual_unit.is_some();
    is_scan && affine[..3].iter().map(|row| row[column]).max_by(|a, b| a.abs().total_cmp(&b.abs())) > Some(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_keep_the_true_aspect() {
        let mut meta = Meta::plain(4);
        meta.spacing = vec![1.0, 4.0, 1.0, 0.5];
        let planes =
            through(&[1, 5, 40, 20], &[0..3, 0..10, 0..80, 0..40], &meta, &["q", "z", "y", "x"].map(String::from));
        let sizes = Vec::from_iter(planes.iter().map(|plane| (plane.rows.indices.len(), plane.columns.indices.len())));
        assert_eq!(sizes, [(320, 80), (160, 80), (160, 320)]);
        assert_eq!(planes[0].label, "q=1, z=5, x right, y down");
        assert_eq!((planes[2].rows.indices[0], planes[2].rows.indices[159]), (0, 9));
    }
}
