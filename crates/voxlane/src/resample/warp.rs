//! Gathers through a matrix block by block. Each block reads only the box around its corners.

use std::ops::ControlFlow;

use super::Resample;
use crate::image::ArrangedSink;
use crate::run::Tiling;
use crate::{Arranged, Arrangement, Arrays, Device, Error, GpuStream, GpuView, Options, Progress, Remap, Result, Sink};
use crate::{Source, Take, View, Work};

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
fn snapped(position: f64) -> f64 {
    let half = (2.0 * position + 0.5).floor() / 2.0;
    if (position - half).abs() < 1e-6 { half } else { position }
}

impl Warp {
    /// The start and the shape of the box of a source that a block reads.
    fn needed(&self, source: &[usize], start: &[usize], shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let side = |(row, &len): (&Vec<f64>, &usize)| {
            let [low, high] = span(row, start, shape);
            let [first, last] =
                [low.floor() - MARGIN, high.ceil() + MARGIN].map(|at| (at.max(0.0) as usize).min(len - 1));
            (first, last - first + 1)
        };
        self.matrix.iter().zip(source).map(side).unzip()
    }

    /// Where each cell of a block reads in the source's box that starts at `corner`.
    fn coordinates(&self, corner: &[usize], start: &[usize], shape: &[usize], into: &mut Vec<f64>) {
        let (last, lines) = (shape.len() - 1, crate::array::Indices(shape[..shape.len() - 1].into()));
        into.clear();
        for (row, &origin) in self.matrix.iter().zip(corner) {
            for line in lines.iter() {
                let terms =
                    row.iter().zip(start).zip(&line).map(|((factor, first), index)| factor * (first + index) as f64);
                let base = row[shape.len()] + terms.sum::<f64>();
                let cells = start[last]..start[last] + shape[last];
                into.extend(cells.map(|cell| snapped(base + row[last] * cell as f64) - origin as f64));
            }
        }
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
        let (result, zeros) = (output.shape().to_vec(), vec![0; leading.len()]);
        let target = &result[leading.len()..];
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

        let (mut coordinates, mut device) = (Vec::new(), Device::Cpu);
        for (number, (start, shape)) in blocks.iter().enumerate() {
            let (corner, sides) = self.needed(source, &start, &shape);
            self.coordinates(&corner, &start, &shape, &mut coordinates);
            let inverse = View::from_slice(&coordinates, &[&[source.len()], &shape[..]].concat())?;
            let gather = Remap::new(&sides, &shape, None, Some(&inverse), &[])?.gather(self.job.interpolation);
            let gather = self.job.fill.into_iter().fold(gather.nan(self.job.nan), |job, fill| job.fill(fill));

            let (first, lens) = ([&zeros[..], &corner].concat(), [leading, &sides].concat());
            let mask = arrays.mask.map(|mask| {
                let part = |axis: usize| if mask.shape()[axis] == 1 { (0, 1) } else { (first[axis], lens[axis]) };
                let (first, lens): (Vec<_>, Vec<_>) = (0..whole.len()).map(part).unzip();
                Arranged::cutting(mask, &first, &lens)
            });
            let told = |own: Progress| {
                let done = number + usize::from(own.done == own.total);
                options.progress.map_or(ControlFlow::Continue(()), |report| {
                    report(Progress { done: done as u64, total: blocks.len() as u64 })
                })
            };
            let gather = mask.iter().fold(gather, |job, mask| job.mask(mask)).options(options.progress(&told));
            let block = Arrangement::cutting(&result, &[&zeros[..], &start].concat(), &[leading, &shape].concat());
            device = gather.run_into(
                &Arranged::cutting(arrays.input, &first, &lens),
                &mut [&mut ArrangedSink::new(output, block)],
            )?;
        }
        Ok(device)
    }

    fn on_gpu(&self, _: &GpuStream, _: Arrays<&GpuView>, _: &[GpuView], _: Take<'_>, _: Options<'_>) -> Result<()> {
        Err(Error::argument("input", "it is on a GPU, where an array has no geometry; pass an image, with device=cuda"))
    }
}
