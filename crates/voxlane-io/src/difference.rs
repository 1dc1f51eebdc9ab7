//! Whether the voxels of two files lie in the same places.

use crate::Meta;
use crate::meta::convert_length;

/// The share of a voxel that is put down to a header's rounding.
const TOLERANCE: f64 = 1e-3;

/// How the geometries of two files differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// The axes that both have are in different orders.
    Axes,
    /// Both are placed in the world, and differently.
    Affine,
    /// Both give the size of their voxels, and the sizes differ.
    Spacing,
}

impl Meta {
    /// The first way in which `other`, such as a mask or a label image, does not lie on the same grid.
    ///
    /// Only what both files state is compared, in a common unit and beyond a thousandth of a voxel. Shapes are not.
    ///
    /// ```
    /// use voxlane_io::{Difference, Meta};
    ///
    /// let (mut image, mut labels) = (Meta::plain(2), Meta::plain(2));
    /// (image.spacing, image.unit) = (vec![0.5, 0.5], Some("mm".into()));
    /// assert_eq!(image.difference(&labels), None);
    /// (labels.spacing, labels.unit) = (vec![500.0, 500.0], Some("um".into()));
    /// assert_eq!(image.difference(&labels), None);
    /// labels.spacing[0] = 250.0;
    /// assert_eq!(image.difference(&labels), Some(Difference::Spacing));
    /// ```
    pub fn difference(&self, other: &Self) -> Option<Difference> {
        let shared = |a: &Self, b: &Self| String::from_iter(a.axes.chars().filter(|&letter| b.axes.contains(letter)));
        let (own, others) = (shared(self, other), shared(other, self));
        // Unknown axes can be matched only if they are equally many.
        if if own.len() == others.len() { own != others } else { own.replace('q', "") != others.replace('q', "") } {
            return Some(Difference::Axes);
        }
        let units = other.unit.as_ref().zip(self.unit.as_ref());
        let converted = |length| units.and_then(|(from, to)| convert_length(length, from, to)).unwrap_or(length);
        if let (Some(first), Some(second)) = (self.affine, other.affine) {
            let step = self.spatial().map(|letter| self.step(letter)).fold(f64::INFINITY, f64::min);
            let mut pairs = first[..3].as_flattened().iter().zip(second[..3].as_flattened());
            return pairs.any(|(a, &b)| (a - converted(b)).abs() > TOLERANCE * step).then_some(Difference::Affine);
        }
        let differs = |letter| (converted(other.step(letter)) / self.step(letter) - 1.0).abs() > TOLERANCE;
        let mut letters = self.spatial().filter(|&letter| other.axes.contains(letter));
        (self.has_geometry() && other.has_geometry() && letters.any(differs)).then_some(Difference::Spacing)
    }

    /// Whether it gives the voxels a size or a place.
    pub fn has_geometry(&self) -> bool {
        self.affine.is_some() || self.unit.is_some() || self.spatial().any(|letter| self.step(letter) != 1.0)
    }

    fn spatial(&self) -> impl Iterator<Item = char> {
        self.axes.chars().filter(|&letter| "zyx".contains(letter))
    }
}
