//! Frames whose results are known.

use crate::testing::array;
use crate::{Code, DType, Options, Pipeline, Rules, Stat, Table, Threshold};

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
