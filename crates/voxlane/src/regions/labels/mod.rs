//! Regions by label.
//!
//! A first pass over the labels finds them, with their sizes and shapes. Then the values are *gathered*: sorted by
//! label into a buffer, where each region is one segment. The order within a segment is left to chance, as no result
//! depends on it. What does not fit the buffer at once goes in batches, each of which reads only the blocks that have
//! its labels; and large regions are swept, with each block gathered in its turn. A GPU needs no buffer for
//! [tallies] of a single frame.

mod cpu;
mod cuda;
mod found;
mod segments;
mod surface;
mod tallies;

use std::ops::Range;

use found::Found;
use segments::{Block, Gatherer, Segments};

#[cfg(test)]
pub(crate) use cuda::programs_to_test;

use super::feature::Detail;
use crate::array::{Indices, flat_steps, shape_text};
use crate::cpu::{Grow, memory, stop};
use crate::group::{Sizing, Spec, Task, Values, sweep};
use crate::run::{Claim, Engine, Input, Region, Resident, Session, Tiling};
use crate::{Error, Result, Scalar};

/// The share of a job that finding the labels stands for.
const SURVEY_SHARE: f64 = 0.2;
/// From this many bytes on, a region is swept unless all regions fit the buffer.
const LARGE: usize = 1 << 20;

/// A label image, and the regions in it.
pub(super) struct Labels<'a> {
    session: &'a Session<'a>,
    /// The input's lengths before the labels' axes.
    frames: &'a [usize],
    shape: &'a [usize],
    blocks: Tiling,
    /// The bytes for a block, and those for the gathered values or the tallies.
    room: usize,
    kept: Claim<'a>,
    /// Whether the values go straight to [`tallies`].
    is_tallied: bool,
    pub found: Found,
}

/// For each label of a block but 0, in any order and perhaps several times: its bits as a 64-bit integer, its voxels,
/// and any further `detail`.
fn inventory(session: &Session<'_>, labels: &Resident<'_>, start: &[usize], detail: Detail) -> Result<Vec<u64>> {
    let found = match session.engine {
        Engine::Cpu(level, _) => cpu::inventory(labels, detail, level, session.monitor),
        Engine::Gpu(stream) => cuda::inventory(labels, detail, stream),
    }?;
    found.map_err(|(number, bits)| {
        let index: Vec<usize> =
            Indices(labels.layout.shape.clone()).get(number).iter().zip(start).map(|(a, b)| a + b).collect();
        let (value, index) = (Scalar::from_bits(labels.layout.dtype, bits), shape_text(&index));
        let remedy = "give whole numbers: resample labels by nearest neighbour, or round them";
        Error::argument("labels", format!("the voxel {index} has {value}, which is no label; {remedy}"))
    })
}

impl<'a> Labels<'a> {
    /// Finds the regions of `labels`, which cover the last axes of values of the shape `whole`.
    pub fn survey(
        session: &'a Session<'a>,
        labels: Input<'a>,
        (spec, values): (&Spec, &mut Values<'_>),
        whole: &'a [usize],
        detail: Detail,
    ) -> Result<Self> {
        let (frames, shape) = whole.split_at(whole.len() - labels.shape().len());
        let single = vec![1; frames.len()];
        let frame = Self::bytes(values, &single, shape);
        let room = values
            .executor
            .room(if frame <= session.budget.for_steps() { frame } else { 0 }, Self::bytes(values, frames, shape));
        let (kept, bytes) = (session.budget.claim(usize::MAX), |tile: &[usize]| Self::bytes(values, &single, tile));
        // Tallies of sums read the values twice, which gathering does not.
        let is_tallied = session.engine.gpu().is_some()
            && frames == single
            && spec.is_tally_enough()
            && (bytes(shape) <= room || !spec.has_sums());
        // A sweep gathers a whole block.
        let gathered = if is_tallied { usize::MAX } else { kept.bytes / Segments::bytes(spec, values, 1) };
        let most_voxels = gathered.min(1 << 30);
        let fits = |tile: &[usize]| {
            let (voxels, longest) =
                (tile.iter().product::<usize>(), tile.iter().fold(1, |most, &len| most.max(len as u128)));
            bytes(tile) <= room
                && voxels <= most_voxels
                && (detail < Detail::Products || voxels as u128 * longest * longest < 1 << 64)
        };
        let blocks = Tiling::fitting(shape, &values.chunk()[frames.len()..], &vec![1; shape.len()], fits);
        let mut found = Found::new(labels.dtype(), detail.sizes(shape.len()));
        if blocks.len() == 1 {
            // The arrays' starts are aligned.
            values.executor.expect(if room > 0 { room + 1024 } else { 0 })?;
        }
        let input = values.inputs().labels();
        let reads =
            blocks.regions().enumerate().map(|(number, block)| ((number, block.start.clone()), vec![(input, block)]));
        values.executor.scan(reads, |(number, start), read| {
            found.add(&inventory(session, &read[0], &start, detail)?, &start, number);
            session.advance(SURVEY_SHARE / blocks.len() as f64)
        })?;
        found.settle();
        Ok(Self { session, frames, shape, blocks, room, kept, is_tallied, found })
    }

    /// Gives back its memory.
    pub fn into_found(self) -> Found {
        self.found
    }

    /// The buffers for so many frames of a block of this shape.
    fn bytes(values: &Values<'_>, frames: &[usize], tile: &[usize]) -> usize {
        values.executor.input(values.inputs().labels()).bytes(tile) + values.bytes(&[frames, tile].concat())
    }

    /// Computes the statistics. `weights` are those of the input's axes.
    pub fn measure(&self, task: &Task<'_>, values: &mut Values<'_>, weights: &[usize]) -> Result<()> {
        if let (true, Engine::Gpu(stream)) = (self.is_tallied, self.session.engine) {
            return self.tally(task, values, stream);
        }
        let (each, room) = (Segments::bytes(task.spec, values, 1), self.kept.bytes);
        let all: usize = (0..self.found.len()).map(|region| self.found.voxels_of(region)).sum();
        let mut job = LabelScan { task, values, weights, all, corners: memory::zeros(2 * self.found.len()) };
        let bytes = |voxels: usize| voxels * each;
        if bytes(all) <= room {
            return self.gather_batch(&mut job, None);
        }
        let is_large = |&region: &usize| bytes(self.found.voxels_of(region)) > LARGE.min(room / 4);
        let [mut large, mut small] = [true, false]
            .map(|wanted| memory::collect((0..self.found.len()).filter(|region| is_large(region) == wanted)));
        for regions in [&mut large, &mut small] {
            stop::sort_runs_by_key(regions, |&region| (self.found.blocks_of(region).start, region));
        }
        let mut rest = &mut small[..];
        while !rest.is_empty() {
            let mut voxels = 0;
            let fits = |region: &&usize| {
                voxels += self.found.voxels_of(**region);
                bytes(voxels) <= room
            };
            let len = rest.iter().take_while(fits).count().max(1);
            let batch = rest.split_off_mut(..len).expect("it is part of the rest");
            stop::sort_runs_by_key(batch, |&region| region);
            self.gather_batch(&mut job, Some(batch))?;
        }
        let longest = large.iter().map(|&region| self.found.voxels_of(region)).max().unwrap_or(0);
        let sizing = Sizing::new(task.spec, longest, false, task.scratch);
        large.chunks_mut(sizing.groups).try_for_each(|batch| {
            batch.sort_unstable();
            self.sweep_batch(&mut job, batch, sizing)
        })
    }

    /// The blocks from the first to the last that has any of these regions.
    fn blocks_with(&self, regions: impl Iterator<Item = usize>) -> Range<usize> {
        let ranges = regions.map(|region| self.found.blocks_of(region));
        ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
    }

    /// As many frames at once as fit, with so many gathered values of each and at most so many frames.
    fn frame_tiling(&self, job: &LabelScan<'_, '_>, voxels: usize, most: usize) -> Tiling {
        let values = &*job.values;
        Tiling::fitting(self.frames, &values.chunk()[..self.frames.len()], &vec![1; self.frames.len()], |tile| {
            let frames = tile.iter().product::<usize>();
            frames <= most
                && voxels * Segments::bytes(job.task.spec, values, frames) <= self.kept.bytes
                && Self::bytes(values, tile, &self.blocks.tile) <= self.room
        })
    }

    /// Calls `work` with each item, and with its frames of the block of its number.
    fn scan<T>(
        &self,
        values: &mut Values<'_>,
        blocks: impl Iterator<Item = (T, Region, usize)>,
        mut work: impl FnMut(T, &Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let inputs = values.inputs();
        // The labels come first, as a lane keeps them for further frames.
        let reads = blocks.map(|(own, frames, number)| {
            let (start, shape) = self.blocks.get(number);
            let block = Region { start, shape };
            let reads = [vec![(inputs.labels(), block.clone())], inputs.of(&frames.and(&block))].concat();
            ((own, block.start), reads)
        });
        values.executor.scan(reads, |(own, start), read| {
            let (labels, data, mask) = (read[0].clone(), read[1].clone(), read.get(2).cloned());
            work(own, &Block { labels, data, mask, start, weights: flat_steps(self.shape) })?;
            self.session.advance(0.0)
        })
    }

    /// Gathers and measures some regions, in rising order, or all.
    fn gather_batch(&self, job: &mut LabelScan<'_, '_>, rows: Option<&[usize]>) -> Result<()> {
        let regions = (0..rows.map_or(self.found.len(), <[usize]>::len)).map(|i| rows.map_or(i, |rows| rows[i]));
        let labels: Vec<u64> = memory::collect(regions.clone().map(|region| self.found.label(region)));
        let ends = lay_out(&mut job.corners, regions.clone().map(|region| (region, self.found.voxels_of(region))));
        let voxels = ends[labels.len()];
        let frames = self.frame_tiling(job, voxels, usize::MAX);
        let (blocks, has_mask) = (self.blocks_with(regions), job.values.has_mask());
        let share = (1.0 - SURVEY_SHARE) * voxels as f64 / (job.all * frames.len()) as f64;
        let steps = frames
            .regions()
            .flat_map(|frame| blocks.clone().map(move |number| ((frame.clone(), number), frame.clone(), number)));
        let mut open = None;
        self.scan(job.values, steps, |(frame, number), block| {
            let (segments, gatherer) = match open.take() {
                Some(open) => open,
                None => (
                    Segments::new(job.task, has_mask, frame, voxels)?,
                    Gatherer::new(self.session, &labels, &ends, self.found.flip())?,
                ),
            };
            gatherer.gather(self.session, block, &segments)?;
            if number + 1 < blocks.end {
                open = Some((segments, gatherer));
                return Ok(());
            }
            gatherer.check_full()?;
            job.task.summarize(&segments.groups(job.weights, &job.corners, rows)?, share)
        })
    }

    /// Sweeps some regions, in rising order.
    fn sweep_batch(&self, job: &mut LabelScan<'_, '_>, rows: &[usize], sizing: Sizing) -> Result<()> {
        let labels: Vec<u64> = rows.iter().map(|&region| self.found.label(region)).collect();
        let (blocks, flip, task) = (self.blocks_with(rows.iter().copied()), self.found.flip(), job.task);
        // The ends of the segments in each block.
        let mut all_ends = Vec::new();
        let input = job.values.inputs().labels();
        let reads = self
            .blocks
            .regions()
            .skip(blocks.start)
            .take(blocks.len())
            .map(|block| (block.start.clone(), vec![(input, block)]));
        job.values.executor.scan(reads, |start, read| {
            let mut ends = memory::zeros::<usize>(labels.len() + 1);
            for entry in inventory(self.session, &read[0], &start, Detail::Count)?.chunks_exact(2) {
                labels
                    .binary_search_by_key(&(entry[0] ^ flip), |label| label ^ flip)
                    .iter()
                    .for_each(|&i| ends[i + 1] += entry[1] as usize);
            }
            (1..ends.len()).for_each(|i| ends[i] += ends[i - 1]);
            all_ends.push(ends);
            Ok(())
        })?;
        let most = all_ends.iter().map(|ends| ends[labels.len()]).max().unwrap_or(0);
        let frames = self.frame_tiling(job, most, sizing.groups / rows.len());
        let voxels: usize = rows.iter().map(|&region| self.found.voxels_of(region)).sum();
        let share = (1.0 - SURVEY_SHARE) * voxels as f64 / (job.all * frames.len()) as f64;
        let empty = memory::zeros(job.corners.len());
        let LabelScan { values, weights, corners, .. } = job;
        for frame in frames.regions() {
            let segments = Segments::new(task, values.has_mask(), frame.clone(), most)?;
            let outline = segments.groups(weights, &empty, Some(rows))?;
            sweep(task, sizing, &outline, share, &mut |scan| {
                let steps = blocks.clone().zip(&all_ends).filter(|(_, ends)| ends[labels.len()] > 0);
                self.scan(values, steps.map(|(number, ends)| (ends, frame.clone(), number)), |ends, block| {
                    let gatherer = Gatherer::new(self.session, &labels, ends, flip)?;
                    gatherer.gather(self.session, block, &segments)?;
                    gatherer.check_full()?;
                    lay_out(corners, rows.iter().copied().zip(ends.windows(2).map(|pair| pair[1] - pair[0])));
                    scan(&segments.groups(weights, corners, Some(rows))?, ends[labels.len()] as f64 / voxels as f64)
                })
            })?;
        }
        Ok(())
    }
}

/// What the batches of one job share.
struct LabelScan<'a, 'v> {
    task: &'a Task<'a>,
    values: &'a mut Values<'v>,
    weights: &'a [usize],
    /// The labelled voxels of a frame.
    all: usize,
    /// For each region of the batch at hand, the start and the stop of its segment.
    corners: Vec<i64>,
}

/// Puts regions with so many voxels one after another, and notes their `corners`. Gives 0, and the end of each.
fn lay_out(corners: &mut [i64], regions: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let (mut ends, mut end) = (vec![0], 0);
    ends.add_all(regions.map(|(region, voxels)| {
        corners[2 * region..][..2].copy_from_slice(&[end as i64, (end + voxels) as i64]);
        end += voxels;
        end
    }));
    ends
}
