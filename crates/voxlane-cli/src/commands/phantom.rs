//! A made-up CT scan of a head, for the demo.

use voxlane::{Array, Result};
use voxlane_io::Meta;

const SHAPE: [usize; 3] = [64, 128, 112];
/// In mm. The slices are thick, as in most scans.
const SPACING: [f64; 3] = [2.0, 1.0, 1.0];
const AIR: i16 = -1000;

/// Ellipsoids, later ones on top: centre and half axes in mm as z, y, x, and the value in Hounsfield units.
const PARTS: &[([f64; 3], [f64; 3], i16)] = &[
    ([0.0, 0.0, 0.0], [58.0, 60.0, 50.0], 1000),  // skull
    ([0.0, 0.0, 0.0], [53.0, 55.0, 45.0], 200),   // brain
    ([4.0, 2.0, -11.0], [16.0, 24.0, 6.0], -150), // ventricle
    ([4.0, 2.0, 11.0], [16.0, 24.0, 6.0], -150),  // ventricle
    ([0.0, -34.0, 0.0], [10.0, 10.0, 10.0], 600), // lesion
    ([-28.0, 0.0, 0.0], [7.0, 14.0, 20.0], 450),  // lesion
    ([0.0, 43.0, 0.0], [9.0, 6.0, 12.0], AIR),    // sinus
];

/// The head, with noise and with the stray bright voxels that a median removes. It is the same on every run.
///
/// The second array labels the parts from 1.
pub(super) fn head() -> Result<(Array, Array, Meta)> {
    let origin: [f64; 3] = std::array::from_fn(|axis| -SPACING[axis] * (SHAPE[axis] / 2) as f64);
    let mut random = fastrand::Rng::with_seed(1);
    let voxel = |number: usize| {
        let index = [number / (SHAPE[1] * SHAPE[2]), number / SHAPE[2] % SHAPE[1], number % SHAPE[2]];
        let place = |axis: usize| origin[axis] + index[axis] as f64 * SPACING[axis];
        let inside = |(centre, half, _): &([f64; 3], [f64; 3], i16)| {
            (0..3).map(|axis| ((place(axis) - centre[axis]) / half[axis]).powi(2)).sum::<f64>() <= 1.0
        };
        let part = PARTS.iter().rposition(inside);
        let tissue = part.map_or(AIR, |part| PARTS[part].2);
        let noise: i16 = (0..3).map(|_| random.i16(-150..=150)).sum();
        (if random.u8(..100) == 0 { 1200 } else { tissue + noise }, part.map_or(0, |part| part as u8 + 1))
    };
    let (voxels, labels): (Vec<i16>, Vec<u8>) = (0..SHAPE.iter().product()).map(voxel).collect();

    let ([dz, dy, dx], [z, y, x]) = (SPACING, origin);
    let mut meta = Meta::plain(3);
    meta.spacing = SPACING.into();
    meta.unit = Some("mm".into());
    meta.affine = Some([[dx, 0.0, 0.0, x], [0.0, dy, 0.0, y], [0.0, 0.0, dz, z], [0.0, 0.0, 0.0, 1.0]]);
    Ok((Array::from_slice(&voxels, &SHAPE)?, Array::from_slice(&labels, &SHAPE)?, meta))
}
