//! `frame` on a GPU against one core, and the memory that it holds.

use std::time::Duration;

use super::gpu_memory::{noise, on_the_cpu, run};
use super::*;
use crate::cuda::{Buffer, Gpu, LocalMemory};

#[test]
#[ignore = "a measurement, which needs a GPU to itself; run it with --nocapture"]
fn a_serial_chain_on_60000_windows() {
    let (gpu, code, shape) = (Gpu::open(0).unwrap(), Code::new(CHAIN).params(&[1.0]), [60_000, 128, 128]);
    let (_current, data) = (gpu.enter().unwrap(), noise(shape));
    let (expected, one_core) = on_the_cpu(&code, &data, shape);
    let (data, free) = (Buffer::constant(gpu, &data).unwrap(), || LocalMemory::of(gpu).unwrap().free().unwrap() >> 20);
    let before = free();
    println!("one core: {one_core:?}; {before} MiB free");
    for budget in [None, None, None, Some(1 << 30), Some(1 << 30)] {
        let (values, time) = run(&code, &data, DType::U8, shape, budget).unwrap();
        println!(
            "budget {budget:?}: {time:?}, {:.0} times as fast; {} MiB free",
            one_core.div_duration_f64(time),
            free()
        );
        assert!(values == expected);
    }
    std::thread::sleep(Duration::from_secs(3));
    println!("idle: {} MiB free; then {:?}", free(), run(&code, &data, DType::U8, shape, None).unwrap().1);
}
