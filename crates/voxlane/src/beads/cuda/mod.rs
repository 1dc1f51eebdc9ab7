//! Measures windows on CUDA, with a block for each.

use super::BeadCalibration;
use super::measure::{HEADER, gpu_scratch};
use super::sighting::{Gauge, Glance, Sighting};
use crate::cpu::memory;
use crate::cuda::{Buffer, Config, Kernel, Limits, Mirrored, Program, Stream, mirrored};
use crate::run::Session;
use crate::{DType, Result};

mirrored! {
    /// A calibration. Mirrors `track.cu`.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    struct Depths {
        table: u64,
        slices: u64,
    }
}

mirrored! {
    /// Mirrors `track.cu`.
    struct TrackLaunch {
        glances: u64,
        sightings: u64,
        calibrations: u64,
        memory: u64,
        strides: [isize; 2],
        count: usize,
    }
}

/// The kernel for windows of this side, and the bytes of global memory that a block needs if they do not fit on chip.
pub(super) fn program(dtype: DType, side: usize, has_depth: bool, limits: Limits) -> (Program, usize) {
    let image = |on_chip: bool| (side * if on_chip { side | 1 } else { side }).next_multiple_of(4);
    let scratch = |threads: usize| (side / 2).next_multiple_of(4) + gpu_scratch([side; 2], side / 2, threads);
    // Beside its window, a block has a word for each thread, the rings' sums, and the driver's share.
    let fits = |&(threads, resident): &(usize, usize)| {
        resident * (4 * (image(true) + scratch(threads)) + 8 * threads + 2048) <= limits.shared
    };
    let fitting = [(256, 4), (256, 3), (512, 2), (1024, 1)].into_iter().find(fits);
    let (on_chip, (threads, resident)) = (fitting.is_some(), fitting.unwrap_or((512, 2)));
    let bytes = 4 * (image(on_chip) + scratch(threads));

    let mut config = Config::for_input(DType::F32);
    config.pixel(dtype).set("HEIGHT", side).set("WIDTH", side).flag("ON_CHIP", on_chip).flag("HAS_DEPTH", has_depth);
    config.set("THREADS", threads).set("BLOCKS", 1).set("RESIDENT", resident);
    config.set("IMAGE_FLOATS", image(on_chip)).set("SCRATCH_FLOATS", scratch(threads));
    let files = vec![
        ("track.cu", include_str!("track.cu")),
        ("locate.cuh", include_str!("locate.cuh")),
        ("crew.cuh", include_str!("../../frames/cuda/crew.cuh")),
        ("load.cuh", include_str!("../../frames/cuda/load.cuh")),
        HEADER,
    ];
    let mirrors = &[TrackLaunch::MIRROR, Glance::MIRROR, Sighting::MIRROR, Depths::MIRROR];
    let shared = if on_chip { bytes } else { 0 };
    (Program { files, config, mirrors, threads, shared, user: Vec::new() }, bytes - shared)
}

pub(super) struct Card<'a> {
    stream: &'a Stream,
    kernel: Kernel,
    /// The most that are launched, and their memory.
    blocks: usize,
    memory: Buffer,
    calibrations: Buffer,
    _tables: Buffer,
}

impl<'a> Card<'a> {
    pub fn new(
        session: &Session<'_>,
        stream: &'a Stream,
        dtype: DType,
        side: usize,
        calibrations: &[BeadCalibration],
    ) -> Result<Self> {
        let (program, bytes) = program(dtype, side, !calibrations.is_empty(), stream.gpu().limits);
        let kernel = Kernel::get(stream.gpu(), &program)?;
        let blocks = kernel.resident_blocks.min(session.budget.beside_steps() / bytes.max(1)).max(1);

        // Neither list may be empty.
        let floats = calibrations.iter().flat_map(BeadCalibration::gpu_table).copied().chain([0.0]);
        let tables = Buffer::filled(stream, &memory::collect(floats))?;
        let (mut table, mut list) = (tables.address, Vec::new());
        for calibration in calibrations {
            list.push(Depths { table, slices: calibration.z().len() as u64 });
            table += size_of_val(calibration.gpu_table()) as u64;
        }
        list.push(Depths { table, slices: 0 });
        let (memory, calibrations) = (Buffer::pooled(stream, blocks * bytes)?, Buffer::filled(stream, &list)?);
        Ok(Self { stream, kernel, blocks, memory, calibrations, _tables: tables })
    }
}

impl Gauge for Card<'_> {
    fn breadth(&self) -> usize {
        self.blocks
    }

    unsafe fn measure(&self, glances: &[Glance], strides: [isize; 2]) -> Result<Vec<Sighting>> {
        let (stream, count) = (self.stream, glances.len());
        let (list, results) =
            (Buffer::filled(stream, glances)?, Buffer::pooled(stream, count * size_of::<Sighting>())?);
        let launch = TrackLaunch {
            glances: list.address,
            sightings: results.address,
            calibrations: self.calibrations.address,
            memory: self.memory.address,
            strides,
            count,
        };
        // SAFETY: `TrackLaunch` mirrors the kernel's parameter, the caller vouches for the windows, no more blocks are
        // launched than have memory, and our buffers are freed in the stream's order.
        unsafe { self.kernel.launch(stream, self.blocks.min(count), &launch) }?;
        let mut sightings = memory::zeros(count);
        // SAFETY: the buffer has a sighting for each window.
        unsafe { stream.download(results.address, &mut sightings) }.map(|()| sightings)
    }
}
