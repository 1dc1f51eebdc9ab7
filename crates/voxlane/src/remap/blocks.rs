//! Gathers through a matrix block by block, for frames that are too large to take whole.

use super::frames::{Frames, gather};
use super::interpolate::{Coordinates, Map};
use super::job::{Checked, Gather};
use super::matrix::Matrix;
use crate::Result;
use crate::run::{Blockwise, Dense, Executor, Input, Read, Region, Resident, Results, Room, Session};

/// The most samples or cells in a block.
const LARGEST: usize = 1 << 24;

struct Warp<'a> {
    job: &'a Checked<'a>,
    how: Gather,
    matrix: &'a Matrix,
    /// That of the result.
    shape: Vec<usize>,
    /// The bytes of a sample of each input.
    sizes: Vec<usize>,
}

pub(super) fn run(
    session: &Session<'_>,
    (job, how, matrix): (&Checked<'_>, Gather, &Matrix),
    (input, mask): (Input<'_>, Option<Input<'_>>),
    results: &mut Results<'_, '_>,
) -> Result<()> {
    let inputs = || [input].into_iter().chain(mask);
    let (shape, sizes) = ([&job.leading, job.target].concat(), inputs().map(|own| own.dtype().size()).collect());
    Executor::new(session, inputs()).blocks(&mut Warp { job, how, matrix, shape, sizes }, results)
}

impl Warp<'_> {
    /// A block's frames, and the matrix of its cells with the box of a frame that they read.
    fn part(&self, block: &Region) -> (Region, Matrix, Region) {
        let leading = self.job.leading.len();
        let matrix = self.job.moves.map_or(self.matrix, |moves| moves.at(&block.start[..leading]));
        let (part, sides) = matrix.part(self.job.source, &block.start[leading..], &block.shape[leading..]);
        let read = Region::new(&part.corner, &sides);
        (Region::new(&block.start[..leading], &block.shape[..leading]), part, read)
    }

    fn largest_read(&self, tile: &[usize]) -> Vec<usize> {
        let (frames, cells) = tile.split_at(self.job.leading.len());
        let matrices = self.job.moves.map_or(std::slice::from_ref(self.matrix), |moves| &moves.matrices);
        let reaches = matrices.iter().map(|matrix| matrix.reach(self.job.source, cells));
        let widest = reaches.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect());
        [frames, &widest.unwrap_or_default()].concat()
    }
}

impl Blockwise for Warp<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn halo(&self) -> Vec<usize> {
        (0..self.shape.len()).map(|axis| usize::from(axis >= self.job.leading.len())).collect()
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        None
    }

    fn reads(&self, block: &Region) -> Vec<Read> {
        let (frames, _, read) = self.part(block);
        std::iter::repeat_n(frames.and(&read), self.sizes.len()).enumerate().collect()
    }

    fn largest_reads(&self, tile: &[usize]) -> Vec<(usize, Vec<usize>)> {
        std::iter::repeat_n(self.largest_read(tile), self.sizes.len()).enumerate().collect()
    }

    /// A box may be copied to make it dense, and so may the results.
    fn held(&self, tile: &[usize]) -> usize {
        let bytes = |shape: &[usize], each: usize| shape.iter().fold(each, |bytes, &len| bytes.saturating_mul(len));
        bytes(&self.largest_read(tile), self.sizes.iter().sum()).saturating_add(bytes(tile, self.how.output.size()))
    }

    /// The frames of a block share a matrix.
    fn allows(&self, _: &Session<'_>, tile: &[usize]) -> bool {
        let steps = self.job.moves.map_or(&[][..], |moves| &moves.steps);
        steps.iter().zip(tile).all(|(&step, &len)| step == 0 || len == 1)
            && [tile, &self.largest_read(tile)].iter().all(|shape| shape.iter().product::<usize>() <= LARGEST)
    }

    /// Unless cells are counted, the block that ends a frame stands for it.
    fn units(&self, block: &Region) -> usize {
        let leading = self.job.leading.len();
        let is_last = (leading..self.shape.len()).all(|axis| block.start[axis] + block.shape[axis] == self.shape[axis]);
        if self.job.counts_cells { block.len() } else { usize::from(is_last) * self.part(block).0.len() }
    }

    fn compute(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        inputs: &[Resident<'_>],
        outputs: &mut [Room<'_>],
    ) -> Result<()> {
        let ((frames, part, read), room) = (self.part(block), &mut outputs[0]);
        let dense = |own: &Resident<'_>| own.layout.dtype;
        let values = Dense::new(session, inputs[0].clone(), frames.shape.len(), dense(&inputs[0]))?;
        let mask =
            inputs.get(1).map(|mask| Dense::new(session, mask.clone(), frames.shape.len(), dense(mask))).transpose()?;
        let frames = Frames {
            count: frames.len(),
            samples: read.len(),
            cells: block.len() / frames.len(),
            values,
            mask,
            weights: None,
        };
        let inverse = [Coordinates::new(Map::Matrix(part), &read.shape, &[])];
        if room.layout().is_standard() {
            gather(session, &frames, &inverse, self.how, room)?;
        } else {
            // Only the CPU writes a part of an array in place.
            let mut memory = session.allocate(self.how.output, block.len())?;
            let mut bytes = memory.room(block.len() * self.how.output.size())?;
            let mut dense = bytes.holding(self.how.output, &block.shape)?;
            gather(session, &frames, &inverse, self.how, &mut dense)?;
            room.on_host()?.copy_from(&dense.written().on_host());
        }
        session.count(self.units(block))
    }
}
