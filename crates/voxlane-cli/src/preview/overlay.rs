//! Outlines on the slices of an image.

use std::ops::Range;

use super::Panel;
use super::canvas::{Canvas, category};
use super::figure::Drawing;
use super::plane::{Plane, Side};

/// What is outlined. The regions take the colours of a chart's series in turn.
pub(crate) enum Outlines<'a> {
    /// The slices of a label image, and its labels in ascending order.
    Labels(&'a Panel, Vec<f64>),
    /// Boxes over the last axes: for each, its starts and then its stops.
    Boxes(Vec<Vec<usize>>),
}

impl<'a> Outlines<'a> {
    /// Those of every label in the slices.
    pub fn all_labels(panel: &'a Panel) -> Self {
        let mut known = Vec::from_iter(panel.values().iter().flatten().copied().filter(|label| label.abs() > 0.0));
        known.sort_unstable_by(f64::total_cmp);
        known.dedup();
        Self::Labels(panel, known)
    }
}

/// An image with outlines.
pub(crate) struct Overlay<'a> {
    pub image: &'a Panel,
    pub outlines: Outlines<'a>,
}

impl Overlay<'_> {
    /// Whether the slices miss every region.
    pub fn is_blank(&self) -> bool {
        let Panel { planes, centre, .. } = self.image;
        match &self.outlines {
            Outlines::Labels(labels, known) => !labels.values().iter().flatten().any(|&x| rank(known, x).is_some()),
            Outlines::Boxes(boxes) => !boxes.iter().any(|own| planes.iter().any(|plane| cuts(plane, centre, own))),
        }
    }
}

impl Drawing for Overlay<'_> {
    fn title(&self) -> &str {
        self.image.title()
    }

    fn size(&self) -> (usize, usize) {
        self.image.size()
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, top: usize) {
        self.image.draw(canvas, left, top);
        for (number, (plane, (x, y))) in self.image.planes.iter().zip(self.image.corners(left, top)).enumerate() {
            match &self.outlines {
                Outlines::Labels(labels, known) => draw_labels(canvas, (x, y), plane, &labels.values()[number], known),
                Outlines::Boxes(boxes) => draw_boxes(canvas, (x, y), plane, &self.image.centre, boxes),
            }
        }
    }
}

fn rank(known: &[f64], label: f64) -> Option<usize> {
    known.binary_search_by(|other| other.total_cmp(&label)).ok()
}

/// The indices of a box along one of an image's `ndim` axes.
fn extent(corners: &[usize], axis: usize, ndim: usize) -> Range<usize> {
    let (starts, stops) = corners.split_at(corners.len() / 2);
    (axis + starts.len()).checked_sub(ndim).map_or(0..usize::MAX, |own| starts[own]..stops[own])
}

/// Whether the slice through `centre` cuts a box.
fn cuts(plane: &Plane, centre: &[usize], corners: &[usize]) -> bool {
    centre.iter().enumerate().all(|(axis, index)| {
        let range = extent(corners, axis, centre.len());
        if [plane.rows.axis, plane.columns.axis].contains(&Some(axis)) {
            !range.is_empty()
        } else {
            range.contains(index)
        }
    })
}

/// Colours the rim of each label: two pixels, or one where that would hide the objects. Where two labels touch, the greater
/// one gets the line.
fn draw_labels(canvas: &mut Canvas, (left, top): (usize, usize), plane: &Plane, labels: &[f64], known: &[f64]) {
    let (width, height) = (plane.columns.indices.len(), plane.rows.indices.len());
    let is_within = |rim: usize, i: usize| {
        let (x, y) = (i % width, i / width);
        let is_outside = |beside: usize| labels[beside] == 0.0 || labels[beside] < labels[i];
        let mut steps = (1..=rim).flat_map(|step| [step, step * width]);
        x < rim
            || y < rim
            || x + rim >= width
            || y + rim >= height
            || steps.any(|step| is_outside(i - step) || is_outside(i + step))
    };
    let inside = Vec::from_iter((0..labels.len()).filter_map(|i| Some((i, rank(known, labels[i])?))));
    let rim = if 3 * inside.iter().filter(|&&(i, _)| is_within(2, i)).count() > inside.len() { 1 } else { 2 };
    for (i, rank) in inside.into_iter().filter(|&(i, _)| is_within(rim, i)) {
        canvas.put(left + i % width, top + i / width, category(rank));
    }
}

/// Frames the boxes that the slice through `centre` cuts.
fn draw_boxes(canvas: &mut Canvas, (left, top): (usize, usize), plane: &Plane, centre: &[usize], boxes: &[Vec<usize>]) {
    for (number, corners) in boxes.iter().enumerate().filter(|(_, corners)| cuts(plane, centre, corners)) {
        // The first and last pixel. A box that lies between two pixels takes the one beside it.
        let ends = |Side { axis, indices }: &Side| {
            let (range, last) = (axis.map_or(0..1, |axis| extent(corners, axis, centre.len())), indices.len() - 1);
            let before = |edge: usize| match indices[0] <= indices[last] {
                true => indices.partition_point(|&index| index < edge),
                false => indices.partition_point(|&index| index >= edge),
            };
            let (a, b) = (before(range.start), before(range.end));
            let first = a.min(b).min(last);
            (first, a.max(b).saturating_sub(1).max(first))
        };
        let ((x0, x1), (y0, y1)) = (ends(&plane.columns), ends(&plane.rows));
        canvas.frame((left + x0, top + y0), (left + x1, top + y1), category(number));
    }
}
