//! Gathers through a matrix block by block. Each block reads only the box around its corners.

use std::ops::ControlFlow;

use super::Resample;
use super::direct::Direct;
use crate::array::Indices;
use crate::image::ArrangedSink;
use crate::run::{Cost, Engine, Session, Tiling};
use crate::{
    Arranged, Arrangement, Array, Arrays, Device, Error, GpuStream, GpuView, Options, Progress, Remap, Report,
};
use crate::{Result, Sink, Source, Take, View, Work};

/// The most cells in a block.
const MOST_CELLS: usize = 1 << 19;
/// The bytes that a cell takes for its coordinates, their copy and the gather's tables.
const CELL_BYTES: usize = 96;
/// How far the cubic kernel reads beyond a position.
const MARGIN: f64 = 2.0;

pub(super) struct Warp {
    /// For each axis of the source, the factors of the target's index and last the offset.
    pub matrix: Vec<Vec<f64>>,
    pub job: Resample,
    /// The bits of a cell outside the source.
    pub fill: u64,
}

/// A box of the target, and the box of the source that it reads.
pub(super) struct Block {
    start: Vec<usize>,
    pub shape: Vec<usize>,
    corner: Vec<usize>,
    sides: Vec<usize>,
}

/// The least and the greatest value of a row of the matrix in the box of `shape` at `start`.
pub(super) fn span(row: &[f64], start: &[usize], shape: &[usize]) -> [f64; 2] {
    let sides = row.iter().zip(start).zip(shape);
    sides.fold([row[shape.len()]; 2], |[low, high], ((factor, &first), &len)| {
        let [a, b] = [first, first + len - 1].map(|index| factor * index as f64);
        [low + a.min(b), high + a.max(b)]
    })
}

/// Rounding must not blend a voxel that is hit exactly, nor decide which of two is nearer.
#[inline(always)]
fn snapped(position: f64) -> f64 {
    let half = (2.0 * position + 0.5).floor() / 2.0;
    if (position - half).abs() < 1e-6 { half } else { position }
}

impl Warp {
    /// Blocks of the target that keep to the budget.
    fn tiling(&self, source: &[usize], target: &[usize], options: &Options<'_>) -> Tiling {
        let budget = options.memory.map_or(192 << 20, |bytes| bytes as usize).max(1 << 20);
        let mut blocks = Tiling::new(target, target);
        blocks.shrink_until(&vec![1; target.len()], |tile| {
            let reach = |(row, &len): (&Vec<f64>, &usize)| {
                let [low, high] = span(row, &vec![0; tile.len()], tile);
                ((high - low + 2.0 * MARGIN + 3.0) as usize).min(len)
            };
            let (cells, samples) =
                (tile.iter().product::<usize>(), self.matrix.iter().zip(source).map(reach).product::<usize>());
            cells <= MOST_CELLS && cells * CELL_BYTES + samples * 16 <= budget / 2
        });
        blocks
    }

    fn block(&self, source: &[usize], (start, shape): (Vec<usize>, Vec<usize>)) -> Block {
        let side = |(row, &len): (&Vec<f64>, &usize)| {
            let [low, high] = span(row, &start, &shape);
            let [first, last] =
                [low.floor() - MARGIN, high.ceil() + MARGIN].map(|at| (at.max(0.0) as usize).min(len - 1));
            (first, last - first + 1)
        };
        let (corner, sides) = self.matrix.iter().zip(source).map(side).unzip();
        Block { start, shape, corner, sides }
    }

    /// Where the cells from `first` on of a block's `line` read along an axis of the source, counted from an origin.
    #[inline(always)]
    pub fn trace(&self, block: &Block, line: &[usize], first: usize, (axis, origin): (usize, usize), into: &mut [f64]) {
        let (row, last) = (&self.matrix[axis], line.len());
        let terms =
            row.iter().zip(&block.start).zip(line).map(|((factor, start), index)| factor * (start + index) as f64);
        let (base, step, first) = (row[last + 1] + terms.sum::<f64>(), row[last], (block.start[last] + first) as f64);
        for (to, cell) in into.iter_mut().zip(0i32..) {
            *to = snapped(base + step * (first + f64::from(cell))) - origin as f64;
        }
    }

    /// Computes a block of every frame through a gather, which knows all about missing samples and devices.
    fn gather(
        &self,
        block: &Block,
        arrays: Arrays<&dyn Source>,
        output: &mut dyn Sink,
        options: Options<'_>,
    ) -> Result<Device> {
        let (whole, Block { start, shape, corner, sides }) = (arrays.input.shape(), block);
        let (leading, lines) = (&whole[..whole.len() - sides.len()], Indices(shape[..shape.len() - 1].into()));
        let mut coordinates = Array::zeros(crate::DType::F64, &[&[sides.len()], &shape[..]].concat())?;
        let mut rows = bytemuck::cast_slice_mut(coordinates.as_bytes_mut()).chunks_mut(shape[shape.len() - 1]);
        for origin in corner.iter().copied().enumerate() {
            lines.iter().zip(&mut rows).for_each(|(line, into)| self.trace(block, &line, 0, origin, into));
        }
        let gather = Remap::from_tables(sides, shape, None, Some(coordinates), &[])?.gather(self.job.interpolation);
        let gather = self.job.fill.into_iter().fold(gather.nan(self.job.nan), |job, fill| job.fill(fill));

        let zeros = vec![0; leading.len()];
        let (first, lens) = ([&zeros[..], corner].concat(), [leading, sides].concat());
        let mask = arrays.mask.map(|mask| {
            let part = |axis: usize| if mask.shape()[axis] == 1 { (0, 1) } else { (first[axis], lens[axis]) };
            let (first, lens): (Vec<_>, Vec<_>) = (0..whole.len()).map(part).unzip();
            Arranged::cutting(mask, &first, &lens)
        });
        let gather = mask.iter().fold(gather, |job, mask| job.mask(mask)).options(options);
        let cells = Arrangement::cutting(output.shape(), &[&zeros[..], start].concat(), &[leading, shape].concat());
        gather.run_into(&Arranged::cutting(arrays.input, &first, &lens), &mut [&mut ArrangedSink::new(output, cells)])
    }

    /// Computes a block of one frame on the CPU, by the short way if that serves.
    fn on_cpu(
        &self,
        block: &Block,
        frame: Arrays<&dyn Source>,
        cells: &mut Array,
        session: &Session<'_>,
    ) -> Result<bool> {
        let (Engine::Cpu(level, _), None) = (session.engine, frame.mask) else { return Ok(false) };
        let direct = |samples: View<'_>, corner: &[usize], cells: &mut Array| {
            Direct { warp: self, block, level, samples, corner }.run(cells)
        };
        if let Some(whole) = frame.input.as_view().filter(|view| view.layout.is_standard()) {
            return Ok(direct(whole, &vec![0; block.corner.len()], cells));
        }
        let mut samples = Array::zeros(frame.input.dtype(), &block.sides)?;
        frame.input.read(&block.corner, &mut samples.view_mut())?;
        Ok(direct(samples.view(), &block.corner, cells))
    }

    /// Computes every block of every frame on the CPU.
    fn run(
        &self,
        blocks: &Tiling,
        arrays: Arrays<&dyn Source>,
        output: &mut dyn Sink,
        session: &Session<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        let (whole, result) = (arrays.input.shape(), output.shape().to_vec());
        let (leading, source) = whole.split_at(whole.len() - self.matrix.len());
        let heed = |_| if session.monitor.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = options.progress(&heed).report(&|_: &Report| ());
        for index in Indices(leading.into()).iter() {
            let frame = arrays.map(|&array| Arranged::frame(array, &index));
            let frame = frame.map(|own| own as &dyn Source);
            let mut sink = ArrangedSink::new(output, Arrangement::frame(&result, &index));
            for block in blocks.iter().map(|cells| self.block(source, cells)) {
                let mut cells = Array::zeros(sink.dtype(), &block.shape)?;
                if self.on_cpu(&block, frame, &mut cells, session)? {
                    sink.write(&block.start, &cells.view())?;
                } else {
                    self.gather(&block, frame, &mut sink, options)?;
                }
                session.count(block.shape.iter().product())?;
            }
        }
        Ok(())
    }
}

impl Work for Warp {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let (whole, output) = (arrays.input.shape(), &mut *outputs[0]);
        let (leading, source) = whole.split_at(whole.len() - self.matrix.len());
        let blocks = self.tiling(source, &output.shape()[leading.len()..], &options);
        // A GPU gets its coordinates from the host, so it never pays unless it is asked for.
        if let Device::Cuda(_) = options.device {
            for (number, cells) in blocks.iter().enumerate() {
                let told = |own: Progress| {
                    let progress =
                        Progress { done: number as u64 + u64::from(own.done == own.total), total: blocks.len() as u64 };
                    options.progress.map_or(ControlFlow::Continue(()), |report| report(progress))
                };
                self.gather(&self.block(source, cells), arrays, output, options.progress(&told))?;
            }
            return Ok(options.device);
        }
        let (cells, options) = (output.shape().iter().product::<usize>(), options.device(Device::Cpu));
        let (seconds, bytes) = (1e-8 * cells as f64, cells.saturating_mul(output.dtype().size()));
        let cost = Cost { job: "resample", kernels: 0.0, cpu_seconds: seconds, gpu_seconds: seconds, bytes };
        let in_memory = arrays.input.as_view().is_some() && output.as_view_mut().is_some();
        let work = |session: &Session<'_>| self.run(&blocks, arrays, output, session, options);
        Session::on_host(&options, (cells, cost, in_memory), work).map(|((), device)| device)
    }

    fn on_gpu(&self, _: &GpuStream, _: Arrays<&GpuView>, _: &[GpuView], _: Take<'_>, _: Options<'_>) -> Result<()> {
        Err(Error::argument("input", "it is on a GPU, where an array has no geometry; pass an image, with device=cuda"))
    }
}
