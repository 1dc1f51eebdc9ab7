//! The CPU's measurements against their definitions, in windows of any shape.

use fastrand::Rng;

use crate::beads::measure::{Scratch, centre, default_band, projections, radial};
use crate::cpu::Level;

/// The mean of a window under the weights that `weight` gives to each `(y, x)`.
fn weighted_mean(pixels: &[f32], width: usize, weight: impl Fn(f64, f64) -> f64) -> f64 {
    let weights = (0..pixels.len()).map(|i| weight((i / width) as f64, (i % width) as f64));
    weights.clone().zip(pixels).map(|(weight, &value)| weight * f64::from(value)).sum::<f64>() / weights.sum::<f64>()
}

#[test]
fn profiles_and_bands_follow_their_definitions_with_the_same_bits_at_every_level() {
    let (mut random, mut scratch) = (Rng::with_seed(0), Scratch::default());
    for _ in 0..200 {
        let shape @ [height, width] = [random.usize(1..40), random.usize(1..40)];
        let pixels: Vec<f32> = (0..height * width).map(|_| random.f32()).collect();
        let (about, bins) = (shape.map(|len| random.usize(..4 * len - 3) as f32 / 4.0), random.usize(1..50));
        let band = crate::testing::pick(&mut random, &[0.5, 1.0, 2.5, 19.0, f32::INFINITY]);
        let [cy, cx] = about.map(f64::from);
        let part = |offset: f64| {
            ((offset + 0.5).min(f64::from(band) / 2.0) - (offset - 0.5).max(f64::from(-band) / 2.0)).max(0.0)
        };
        let ring = |bin: usize| move |y: f64, x: f64| (1.0 - ((y - cy).hypot(x - cx) - bin as f64).abs()).max(0.0);
        let mut expected: Vec<_> = (0..bins).map(|bin| weighted_mean(&pixels, width, ring(bin))).collect();
        expected
            .extend((0..height).map(|i| weighted_mean(&pixels, width, |y, x| f64::from(y == i as f64) * part(x - cx))));
        expected
            .extend((0..width).map(|i| weighted_mean(&pixels, width, |y, x| f64::from(x == i as f64) * part(y - cy))));
        let mut first = None;
        for level in Level::available() {
            let mut found = vec![0.0; expected.len()];
            let (profile, lines) = found.split_at_mut(bins);
            let (along_y, along_x) = lines.split_at_mut(height);
            radial(level, &pixels, shape, about, profile, &mut scratch);
            projections(level, &pixels, shape, about, band, along_y, along_x);
            for (&a, b) in found.iter().zip(&expected) {
                assert!((f64::from(a) - b).abs() < 1e-4 || (a.is_nan() && b.is_nan()), "{shape:?}: {a} for {b}");
            }
            found.extend(centre(level, &pixels, shape, band, &mut scratch));
            let text = format!("{found:?}");
            assert_eq!(first.get_or_insert(text.clone()), &text);
        }
    }
}

#[test]
fn plain_shapes_have_a_centre_under_uneven_light_and_beside_a_neighbour() {
    let (shape @ [height, width], [cy, cx]) = ([70, 101], [40.3f32, 37.85]);
    let spot = |y: f32, x: f32| (-(y * y + x * x) / 18.0).exp();
    let images: [&dyn Fn(f32, f32) -> f32; 4] = [
        &|y, x| 5.0 - spot(y, x),
        &|y, x| (12.0 - y.hypot(x)).clamp(0.0, 1.0),
        &|y, x| spot(y, x) + 0.004 * (x - y),
        &|y, x| spot(y, x) + spot(y + 5.0, x - 58.0),
    ];
    for (number, image) in images.iter().enumerate() {
        let pixels: Vec<_> =
            (0..height * width).map(|i| image((i / width) as f32 - cy, (i % width) as f32 - cx)).collect();
        let [y, x] = centre(Level::available()[0], &pixels, shape, default_band(shape), &mut Scratch::default());
        assert!((y - cy).hypot(x - cx) < 0.02, "image {number}: ({y}, {x})");
    }
}
