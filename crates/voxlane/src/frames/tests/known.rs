//! Frames whose results are known.

use super::reference::Image;
use crate::testing::array;
use crate::{Array, Code, DType, Options, Pipeline, Rules, Stat, Table, Threshold};

pub(super) const PIXEL: &str =
    "float pixel(float value, int y, int x, const float *params) { return value + params[0] * y + x; }";
const LAST: &str =
    "void frame(const float *p, int h, int w, const float *params, float *out) { out[0] = p[h * w - 1]; }";

fn whole<'a>(table: &'a Table, name: &str) -> &'a [i64] {
    table.column(name).unwrap().as_slice().unwrap()
}

pub(super) fn winding_blobs_are_whole(backends: &[Options<'_>]) {
    for side in [65, 321] {
        let shapes: [&dyn Fn(usize, usize) -> bool; 4] = [
            &|_, _| true,
            &|y, x| x % 2 == 0 || y == if x % 4 == 1 { side - 1 } else { 0 },
            &|y, x| y % 2 == 0 || x == if y % 4 == 1 { side - 1 } else { 0 },
            &|y, x| (y + x) % 2 == 0,
        ];
        let frames = array(DType::U8, &[4, side, side], |i| shapes[i / side / side](i / side % side, i % side).into());
        let (full, snake) = ((side * side) as i64, (side * side.div_ceil(2) + side / 2) as i64);
        for &options in backends {
            let table = Pipeline::new().blobs(None, 8).run(&frames, options).unwrap();
            assert_eq!(whole(&table, "area"), [full, snake, snake, (full + 1) / 2]);
        }
    }
}

pub(super) fn too_many_blobs_take_more_batches(backends: &[Options<'_>]) {
    let frames = array(DType::U8, &[9, 64, 64], |i| ((i / 64 + i % 64) % 2) as u64);
    let expected = Vec::from_iter((0..9 * 2048).map(|row| row / 2048));
    for &options in backends {
        for options in [options, options.memory(1 << 20), options.memory(4 << 20)] {
            assert_eq!(whole(&Pipeline::new().blobs(None, 4).run(&frames, options).unwrap(), "frame"), expected);
        }
    }
}

pub(super) fn the_user_s_code_runs_between_other_steps(backends: &[Options<'_>]) {
    let (frames, last) = (array(DType::U16, &[70, 6, 7], |i| (i / 42) as u64), || Code::new(LAST));
    let chain = Pipeline::new().crop(&[[0, 0], [1, 2]], 5, 4).frame_code(last(), &["input"]);
    let chain = chain.pixel_code(Code::new(PIXEL).params(&[10.0])).frame_code(last(), &["ramp"]).scale(2.0);
    let chain = chain.stats(&[Stat::Max], Rules::default()).frame_code(last(), &["twice"]);
    let chain = chain.threshold(Threshold::Value(-1.0)).blobs(None, 4);
    for &options in backends {
        let table = chain.run(&frames, options).unwrap();
        for (name, gain, offset) in [("input", 1, 0), ("ramp", 1, 43), ("max", 2, 86), ("twice", 2, 86)] {
            let expected = Vec::from_iter((0..140).map(|row| (gain * (row / 2) + offset) as f32));
            assert_eq!(table.column(name).unwrap().as_slice::<f32>().unwrap(), expected, "{name}");
        }
    }
}

/// The sizes are those of a block of each width, and of a crew of several.
pub(super) fn otsu_resolves_wide_ranges_and_hot_pixels(backends: &[Options<'_>]) {
    let random = &mut fastrand::Rng::with_seed(0);
    for size in [[9, 13], [70, 90], [128, 128], [200, 210], [400, 420]] {
        let mut frames = Vec::new();
        for kind in 0..8 {
            let mut values = Vec::from_iter((0..size[0] * size[1]).map(|i| {
                let noise = (0..4).map(|_| random.f32()).sum::<f32>() - 2.0;
                let spots = if i % 4 == 0 { 200.0 } else { 100.0 } + 9.0 * noise;
                match kind {
                    0 => spots.round(),
                    1 => (16.0 * spots).round(),
                    2 => (32000.0 + 16000.0 * noise).round(),
                    3 => random.i16(..).into(),
                    4 => [0.0, 255.0, 256.0, 65535.0][i % 4],
                    _ => spots,
                }
            }));
            values[5] = [4095.0, 65535.0, f32::NAN, f32::INFINITY, 511.0, 6000.5, 1e30, -3000.0][kind];
            frames.push(Image { values, size });
        }
        let values = Vec::from_iter(frames.iter().flat_map(|frame| frame.values.clone()));
        let stack = Array::from_slice(&values, &[frames.len(), size[0], size[1]]).unwrap();
        let levels = Vec::from_iter(frames.iter().map(|frame| frame.level(Threshold::Otsu)));
        for &options in backends {
            let kept = Pipeline::new().threshold(Threshold::Otsu).run_frames(&stack, options).unwrap();
            for (i, (&kept, &value)) in kept.as_slice::<f32>().unwrap().iter().zip(&values).enumerate() {
                let frame = i / (size[0] * size[1]);
                assert_eq!(kept, if value > levels[frame] { value } else { 0.0 }, "frame {frame} of {size:?}");
            }
        }
    }
}

pub(super) fn huge_values_are_blurred(backends: &[Options<'_>]) {
    let (ones, largest) =
        (array(DType::U8, &[9, 70], |_| 1), array(DType::F32, &[9, 70], |_| f32::MAX.to_bits().into()));
    for &options in backends {
        for (frame, factor, expected) in [(&ones, 2e38, 2e38), (&largest, -1.0, f32::MIN)] {
            let blurred = Pipeline::new().scale(factor).gaussian(1.3).run_frames(frame, options).unwrap();
            assert!(blurred.as_slice::<f32>().unwrap().iter().all(|value| (value / expected - 1.0).abs() < 1e-6));
        }
    }
}
