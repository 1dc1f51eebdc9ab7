//! A made-up scene for the demo.

use voxlane::{Array, Result};

const SIZE: [usize; 2] = [300, 400];
const PEBBLES: u32 = 260;

/// A number from 0 to 1 that looks random.
fn scatter(seed: u32) -> f32 {
    let mixed = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9);
    ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 8) as f32 / (1 << 24) as f32
}

/// Overlapping pebbles, seen by a camera that is turned by `degrees` and zoomed.
pub(super) fn pebbles(degrees: f32, zoom: f32) -> Result<Array> {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let mut pixels = vec![110.0; SIZE[0] * SIZE[1]];
    for pebble in 0..PEBBLES {
        let [y, x, long, short, grey] = [0, 1, 2, 3, 4].map(|i| scatter(5 * pebble + i));
        for (at, pixel) in pixels.iter_mut().enumerate() {
            let (down, across) = ((at / SIZE[1]) as f32 - 150.0, (at % SIZE[1]) as f32 - 200.0);
            let dy = ((cos * down - sin * across) / zoom - 440.0 * (y - 0.5)) / (4.0 + 16.0 * long);
            let dx = ((sin * down + cos * across) / zoom - 500.0 * (x - 0.5)) / (4.0 + 16.0 * short);
            *pixel += (4.0 * (1.0 - dy * dy - dx * dx)).clamp(0.0, 1.0) * (235.0 * grey + 15.0 * dy - *pixel);
        }
    }
    Array::from_slice(&Vec::from_iter(pixels.into_iter().map(|pixel| pixel as u8)), &SIZE)
}
