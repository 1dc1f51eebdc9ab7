//! Measures the machine, in about a tenth of a second.

use std::time::Instant;

use super::calibration::Machine;
use crate::cuda::{Config, Gpu, Kernel, Mirrored, Program, Staging, Stream, mirrored};
use crate::{Array, DType, Device, Local, Options, Result, Stat, Window};

const THREADS: usize = 256;
const BYTES: usize = 16 << 20;
/// What the two probes take on the core and the GPU that costs are stated for: a Xeon with AVX-512, and an H200.
const REFERENCE: [f64; 2] = [9e-4, 2.8e-4];

mirrored! {
    /// `probe.cu` mirrors it.
    struct Probe {
        never: u64,
    }
}

pub(super) fn program() -> Program {
    let mut config = Config::for_input(DType::U32);
    config.set("THREADS", THREADS).set("STEPS", 512);
    Program {
        files: vec![("probe.cu", include_str!("probe.cu"))],
        config,
        mirrors: &[Probe::MIRROR],
        threads: THREADS,
        shared: 0,
        user: Vec::new(),
    }
}

/// The seconds of the quickest of a few runs.
fn best(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..4).try_fold(f64::INFINITY, |least, _| {
        let started = Instant::now();
        work().map(|()| least.min(started.elapsed().as_secs_f64()).max(1e-6))
    })
}

pub(super) fn measure(gpu: &'static Gpu) -> Result<Machine> {
    let noise = Vec::from_iter((0..1u32 << 16).map(|i| (i.wrapping_mul(0x9e37_79b9) >> 16) as i16));
    let (volume, options) = (Array::from_slice(&noise, &[16, 32, 128])?, Options::new().device(Device::Cpu).threads(1));
    let cpu = best(|| Local::new(Window::ball(2.0), &[Stat::Median]).options(options).run(&volume).map(drop))?;

    let (_current, started) = (gpu.enter()?, Instant::now());
    let kernel = Kernel::fresh(gpu, &program())?;
    let (compile, stream) = (started.elapsed().as_secs_f64(), Stream::new(gpu)?);
    let (mut staging, source) = (Staging::new(gpu, BYTES)?, vec![1; BYTES]);
    let copy = best(|| {
        staging.host().copy_from_slice(&source);
        Ok(())
    })?;
    let bus = best(|| staging.upload(0..BYTES).and_then(|()| staging.download(0..BYTES)))?;
    let probe = Probe { never: staging.address() };
    // SAFETY: the kernel writes at most one word, which the buffer holds.
    let work = best(|| unsafe { kernel.launch(&stream, 4096, &probe) }.and_then(|()| stream.synchronize()))?;
    Ok(Machine {
        cpu_speed: REFERENCE[0] / cpu,
        gpu_speed: REFERENCE[1] / work,
        copy_rate: BYTES as f64 / copy,
        bus_rate: 2.0 * BYTES as f64 / bus,
        // Another library may have done most of it for this process.
        start: gpu.opening.max(0.15),
        // The probe is half as long as the shortest real kernel.
        compile: 2.0 * compile,
    })
}
