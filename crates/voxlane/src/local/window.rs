//! Windows as users describe them.

use sha2::{Digest, Sha256};

use super::footprint::Footprint;
use crate::array::shape_text;
use crate::cpu::{catching, memory};
use crate::image::{InVoxels, no_spacing};
use crate::job::Extents;
use crate::{Error, Layout, Length, Outline, Result, View};

/// The most voxels in a window.
const MAX_VOXELS: usize = 1 << 21;
/// The most voxels in the box around a window. Any ball or box within [`MAX_VOXELS`] keeps to it.
const MAX_BOX: usize = 1 << 23;
/// Lets a ball hold the voxels on its surface, though headers store spacings as `f32`.
const SLACK: f64 = 1e-6;

/// The neighbourhood of a voxel, in 1 to 3 dimensions and of at most 2^21 voxels.
#[derive(Clone, Debug)]
pub struct Window(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Ball(f64),
    Ellipsoid(Vec<f64>),
    /// One for all axes or one each, until an image says what they come to.
    Lengths {
        radii: Vec<Length>,
        is_one_for_all: bool,
    },
    /// The radii, and the cosine between each two axes.
    Sheared(Vec<f64>, Vec<Vec<f64>>),
    Cube(usize),
    Cuboid(Vec<usize>),
    Footprint(Vec<usize>, Vec<bool>),
}

impl Window {
    /// The offsets `d` with `sum((d[i] * spacing[i] / radius)^2) <= 1 + 1e-6`.
    pub fn ball(radius: f64) -> Self {
        Self(Kind::Ball(radius))
    }

    /// A ball with a radius for each of the window's axes. A radius of 0 keeps it flat along that axis.
    pub fn ellipsoid(radii: &[f64]) -> Self {
        Self(Kind::Ellipsoid(radii.to_vec()))
    }

    /// A ball, or else an ellipsoid, whose radii may have units. Those need a [plan](crate::Job) on an image, on whose
    /// grid the ball is then round, even if that is sheared.
    pub fn reaching(radii: &[Length], is_one_for_all: bool) -> Self {
        match radii {
            _ if radii.iter().any(|radius| radius.unit.is_some()) => {
                Self(Kind::Lengths { radii: radii.into(), is_one_for_all })
            }
            [radius] if is_one_for_all => Self::ball(radius.value),
            _ => Self(Kind::Ellipsoid(radii.iter().map(|radius| radius.value).collect())),
        }
    }

    /// Turns lengths with units into those of `image`, and gives the spacing along `axes` that goes with them.
    pub(super) fn measure(
        &mut self,
        axes: &[usize],
        image: &Outline,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Vec<f64>>> {
        let Kind::Lengths { radii, .. } = &self.0 else { return Ok(None) };
        let InVoxels { values, steps, cosines } = InVoxels::new("radius", radii, axes, &image.meta(), warnings)?;
        let is_upright = cosines.iter().flatten().all(|&cosine| cosine == 0.0);
        if is_upright && values.iter().zip(&steps).all(|(radius, step)| (step / radius).powi(2) > 1.0 + SLACK) {
            warnings
                .push(format!("the radius {} is less than the spacing, so each window holds one voxel", self.value()));
        }
        self.0 = if is_upright { Kind::Ellipsoid(values) } else { Kind::Sheared(values, cosines) };
        Ok(Some(steps))
    }

    /// A box of `size` voxels along every axis. Its centre is at index `size / 2`.
    pub fn cube(size: usize) -> Self {
        Self(Kind::Cube(size))
    }

    /// A box with a size for each of the window's axes.
    pub fn cuboid(sizes: &[usize]) -> Self {
        Self(Kind::Cuboid(sizes.to_vec()))
    }

    /// The elements of `footprint` that are neither 0 nor NaN. Its centre is at index `len / 2` of each axis.
    pub fn footprint(footprint: &View<'_>) -> Result<Self> {
        let shape = footprint.shape();
        let problem = if !(1..=3).contains(&shape.len()) {
            "it needs 1 to 3 axes"
        } else if shape.iter().fold(1usize, |voxels, &len| voxels.saturating_mul(len)) > MAX_BOX {
            "that is more than 2^23 elements; use a smaller one"
        } else {
            let dense = footprint.to_array()?;
            let flat = View::from_bytes(dense.as_bytes(), Layout::c_order(dense.dtype(), &[shape.iter().product()])?)?;
            let is_set = |at: usize| flat.get(&[at]).is_set();
            let inside = catching(|| Ok(memory::collect((0..flat.shape()[0]).map(is_set))))?;
            if inside.contains(&true) {
                return Ok(Self(Kind::Footprint(shape.to_vec(), inside)));
            }
            "none of its elements is true; set at least one"
        };
        Err(Error::argument("footprint", format!("its shape is {}, and {problem}", shape_text(shape))))
    }

    /// The argument that describes this window.
    pub(super) fn name(&self) -> &'static str {
        match self.0 {
            Kind::Ball(_) | Kind::Ellipsoid(_) | Kind::Lengths { .. } | Kind::Sheared(..) => "radius",
            Kind::Cube(_) | Kind::Cuboid(_) => "size",
            Kind::Footprint(..) => "footprint",
        }
    }

    /// The number of axes, unless the window suits any.
    pub(super) fn ndim(&self) -> Option<usize> {
        match &self.0 {
            Kind::Ball(_) | Kind::Cube(_) => None,
            Kind::Ellipsoid(radii) | Kind::Sheared(radii, _) => Some(radii.len()),
            Kind::Lengths { radii, is_one_for_all } => Some(radii.len()).filter(|_| !is_one_for_all),
            Kind::Cuboid(shape) | Kind::Footprint(shape, _) => Some(shape.len()),
        }
    }

    pub(crate) fn extents(&self) -> Option<Extents> {
        let is_flat = match &self.0 {
            Kind::Ball(_) | Kind::Cube(_) | Kind::Lengths { is_one_for_all: true, .. } => return None,
            Kind::Ellipsoid(radii) | Kind::Sheared(radii, _) => radii.iter().map(|&radius| radius == 0.0).collect(),
            Kind::Lengths { radii, .. } => radii.iter().map(|radius| radius.value == 0.0).collect(),
            Kind::Cuboid(shape) | Kind::Footprint(shape, _) => shape.iter().map(|&len| len == 1).collect(),
        };
        Some(Extents { name: self.name(), is_flat })
    }

    fn value(&self) -> String {
        match &self.0 {
            Kind::Ball(radius) => format!("{radius:?}"),
            Kind::Ellipsoid(radii) => format!("{radii:?}"),
            Kind::Lengths { radii, .. } => Length::list(radii),
            Kind::Sheared(radii, cosines) => format!("{radii:?} at the cosines {cosines:?}"),
            Kind::Cube(size) => size.to_string(),
            Kind::Cuboid(sizes) => format!("{sizes:?}"),
            Kind::Footprint(shape, _) => format!("the array {}", shape_text(shape)),
        }
    }

    /// Text that differs between different windows.
    pub(super) fn identity(&self) -> String {
        let Kind::Footprint(_, inside) = &self.0 else { return self.value() };
        let hash = Sha256::digest(bytemuck::cast_slice::<_, u8>(inside));
        hash[..8].iter().fold(self.value() + " ", |text, byte| format!("{text}{byte:02x}"))
    }

    fn error(&self, problem: &str) -> Error {
        Error::argument(self.name(), format!("{} {problem}", self.value()))
    }

    /// The window's voxels. `slots` says which of its axes, if any, runs along z, y and x.
    pub(super) fn rasterize(&self, spacing: &[f64], slots: [Option<usize>; 3]) -> Result<Footprint> {
        let too_large =
            || self.error("gives a window of more than 2^21 voxels, a ball of radius 79; use a smaller one");
        let bounded = |size: [usize; 3]| match size.iter().fold(1usize, |voxels, &len| voxels.saturating_mul(len)) {
            0 => Err(self.error("gives an empty window; use 1 or more")),
            1..=MAX_BOX => Ok(size),
            _ => Err(too_large()),
        };
        let sizes = |size: &dyn Fn(usize) -> usize| bounded(slots.map(|slot| slot.map_or(1, size)));
        let ball = |radius: &dyn Fn(usize) -> f64| {
            if !(0..spacing.len()).all(|axis| radius(axis) >= 0.0) {
                return Err(self.error("is not a length; use a number of 0 or more"));
            }
            let reach = |axis: usize| (radius(axis) / spacing[axis] * (1.0 + SLACK)) as usize;
            let size = sizes(&|axis| reach(axis).saturating_mul(2).saturating_add(1))?;
            let terms: [Vec<f64>; 3] = std::array::from_fn(|i| {
                let term = |at: usize| match (slots[i], at.abs_diff(size[i] / 2)) {
                    (Some(axis), offset @ 1..) => (offset as f64 * spacing[axis] / radius(axis)).powi(2),
                    _ => 0.0,
                };
                memory::collect((0..size[i]).map(term))
            });
            Ok(Footprint::centred(size, |[z, y, x]| terms[0][z] + terms[1][y] + terms[2][x] <= 1.0 + SLACK))
        };
        let footprint = match &self.0 {
            Kind::Ball(radius) => ball(&|_| *radius)?,
            Kind::Ellipsoid(radii) => ball(&|axis| radii[axis])?,
            Kind::Lengths { radii, .. } => return Err(no_spacing("radius", radii)),
            Kind::Sheared(radii, cosines) => {
                let cosine = |i: usize, j: usize| slots[i].zip(slots[j]).map_or(0.0, |(a, b)| cosines[a][b]);
                let [zy, zx, yx] = [cosine(0, 1), cosine(0, 2), cosine(1, 2)];
                // A ball reaches farther along slanted axes, by the diagonal of the inverse of their scalar products.
                let determinant = 1.0 + 2.0 * zy * zx * yx - zy * zy - zx * zx - yx * yx;
                let farther = [yx, zx, zy].map(|opposite| ((1.0 - opposite * opposite) / determinant).sqrt());
                let radius = slots.map(|slot| slot.map_or(0.0, |axis| radii[axis] / spacing[axis]));
                let reach: [usize; 3] = std::array::from_fn(|i| (radius[i] * farther[i] * (1.0 + SLACK)) as usize);
                Footprint::centred(bounded(reach.map(|reach| reach.saturating_mul(2).saturating_add(1)))?, |at| {
                    let share =
                        |i: usize| if at[i] == reach[i] { 0.0 } else { (at[i] as f64 - reach[i] as f64) / radius[i] };
                    let [z, y, x] = [0, 1, 2].map(share);
                    z * z + y * y + x * x + 2.0 * (z * y * zy + z * x * zx + y * x * yx) <= 1.0 + SLACK
                })
            }
            Kind::Cube(size) => Footprint::centred(sizes(&|_| *size)?, |_| true),
            Kind::Cuboid(size) => Footprint::centred(sizes(&|axis| size[axis])?, |_| true),
            Kind::Footprint(shape, inside) => {
                let steps = slots.map(|slot| slot.map_or(0, |axis| shape[axis + 1..].iter().product()));
                let holds = |[z, y, x]: [usize; 3]| inside[z * steps[0] + y * steps[1] + x * steps[2]];
                Footprint::centred(sizes(&|axis| shape[axis])?, holds)
            }
        };
        if footprint.count > MAX_VOXELS { Err(too_large()) } else { Ok(footprint) }
    }
}
