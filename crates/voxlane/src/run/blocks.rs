//! The traversal in blocks: boxes of the results, each with the input around it.

use super::feed::{Resident, Room};
use super::lane::{Lane, Read, padded_bytes};
use super::{Executor, Region, Results, Session, Step, Tiling};
use crate::{Error, Result};

/// Beyond this, larger blocks save little halo, and leave less to overlap.
const LARGEST_BLOCK: usize = 256 << 20;

/// A job that computes any box of its results from boxes of its inputs.
pub(crate) trait Blockwise {
    /// That of every result.
    fn shape(&self) -> &[usize];

    /// How much further than a block its inputs reach along each of its axes, which is the price of a cut.
    fn halo(&self) -> Vec<usize>;

    /// The smallest block that is worth computing.
    fn least(&self) -> Vec<usize> {
        vec![1; self.shape().len()]
    }

    /// The shape of the blocks that read whole chunks of an input, if it has such.
    fn chunk(&self) -> Option<Vec<usize>>;

    fn reads(&self, block: &Region) -> Vec<Read>;

    /// The number of the input and the largest shape of each box that a block of this shape reads.
    fn largest_reads(&self, tile: &[usize]) -> Vec<(usize, Vec<usize>)>;

    /// The bytes of its intermediate results.
    fn held(&self, _tile: &[usize]) -> usize {
        0
    }

    /// Whether a block of this shape is within the job's own limits.
    fn allows(&self, session: &Session<'_>, tile: &[usize]) -> bool;

    /// Whether smaller blocks than this would be faster.
    fn prefers_smaller(&self, _session: &Session<'_>, _tile: &[usize]) -> bool {
        false
    }

    /// Is told the shape of the largest block, before the first.
    fn prepare(&mut self, _session: &Session<'_>, _tile: &[usize]) -> Result<()> {
        Ok(())
    }

    /// The progress that a block stands for.
    fn units(&self, block: &Region) -> usize {
        block.len()
    }

    /// Computes a block, and reports that progress.
    fn compute(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        inputs: &[Resident<'_>],
        outputs: &mut [Room<'_>],
    ) -> Result<()>;
}

impl Executor<'_> {
    /// Computes the results in the largest blocks that the budget holds, or that a GPU has room for.
    pub fn blocks(&mut self, job: &mut dyn Blockwise, results: &mut Results<'_, '_>) -> Result<()> {
        if job.shape().contains(&0) {
            return Ok(());
        }
        let (session, budget) = (self.session, &self.session.budget);
        let usual = if job.held(job.shape()) > 0 { budget.claimable() } else { budget.for_steps() };
        let (mut room, mut shortage) = (usual, None);
        let tiling = loop {
            let tiling = match self.cut(job, results, room) {
                // A default gives way to a job that cannot do with so little.
                Err(_) if shortage.is_none() && room < budget.most_claimable() && !budget.is_set => {
                    room = budget.most_claimable().min(2 * room);
                    continue;
                }
                tiling => tiling.map_err(|error| shortage.take().unwrap_or(error))?,
            };
            let (lanes, bytes) = (self.lanes.min(tiling.len()), self.lane_bytes(job, results, &tiling.tile));
            let used = lanes * bytes + job.held(&tiling.tile);
            self.idle = (0..lanes).map(|_| Lane::default()).collect();
            let grown = self.idle.iter_mut().try_for_each(|lane| lane.grow(session.engine.gpu(), bytes));
            match grown.and_then(|()| job.prepare(session, &tiling.tile)) {
                Err(error @ Error::Memory(_)) => (shortage, room, self.idle) = (Some(error), used / 2, Vec::new()),
                outcome => break outcome.map(|()| (self.claim = Some(budget.claim(used)), tiling).1)?,
            }
        };
        let job = std::cell::RefCell::new(job);
        let step = |block: Region| {
            let (reads, units) = (job.borrow().reads(&block), job.borrow().units(&block));
            Step { reads, units, write: Some(block.clone()), own: block }
        };
        self.run(tiling.regions().map(step), results, |block, inputs, outputs| {
            job.borrow_mut().compute(session, &block, inputs, outputs)
        })
    }

    fn lane_bytes(&self, job: &dyn Blockwise, results: &Results<'_, '_>, tile: &[usize]) -> usize {
        let reads = job.largest_reads(tile).into_iter().map(|(input, shape)| self.feeds[input].padded_bytes(&shape));
        reads.chain(results.buffered().map(|dtype| padded_bytes(dtype, tile))).fold(0, usize::saturating_add)
    }

    /// Sizes the blocks so that all lanes together keep to `room`: in whole chunks of the sinks or else of the input, if
    /// that fits, and with fewer lanes if nothing else does.
    fn cut(&mut self, job: &dyn Blockwise, results: &Results<'_, '_>, room: usize) -> Result<Tiling> {
        let (whole, halo, least) = (job.shape(), job.halo(), job.least());
        let bytes = |lanes: usize, tile: &[usize]| {
            self.lane_bytes(job, results, tile).saturating_mul(lanes).saturating_add(job.held(tile))
        };
        let most = Self::most_lanes(self.session);
        let Some(lanes) = (1..=most).rev().find(|&lanes| bytes(lanes, &least) <= room) else {
            return Err(Error::too_little_memory(bytes(most, &least).saturating_mul(2)));
        };
        let fits = |tile: &[usize]| {
            bytes(lanes, tile) <= room
                && self.lane_bytes(job, results, tile) <= LARGEST_BLOCK
                && job.allows(self.session, tile)
        };
        let chunks = results.chunk().into_iter().chain(job.chunk());
        let chunks = chunks.filter(|chunk| chunk.len() == whole.len() && !chunk.contains(&0));
        let mut chunks = chunks
            .map(|chunk| Vec::from_iter(chunk.iter().zip(&least).map(|(&side, least)| least.next_multiple_of(side))));
        let found = chunks.find_map(|chunk| Some((Tiling::of_chunks(whole, &chunk, &halo, fits)?, chunk)));
        let (mut tiling, step) = found.unwrap_or_else(|| {
            let mut tiling = Tiling::new(whole, whole);
            tiling.shrink_in_steps(&least, &halo, fits);
            (Tiling::new(whole, &tiling.tile), least)
        });
        tiling.shrink_in_steps(&step, &halo, |tile| !job.prefers_smaller(self.session, tile));
        self.lanes = lanes;
        Ok(tiling)
    }
}
