//! Computes the blocks of a chain, as its schedule says.

use super::schedule::{Action, Item, Schedule};
use crate::run::{Block, Blockwise, Cost, Memory, Read, Region, Resident, Room, Session, compute_block, gpu_step};
use crate::{Arrangement, Layout, Result};

/// On the CPU, blocks whose buffers take more than this are slower, as the system must first clear their memory; unless
/// smaller ones would spend more than this share of their time on halos.
const BRISK_BYTES: usize = 24 << 20;
const BRISK_WASTE: f64 = 1.08;
/// The seconds that a large GPU takes to read or write a voxel.
const GPU_PASS: f64 = 3e-12;

impl Item {
    /// The seconds on one core and on a large GPU, for blocks of the shape `tile`.
    fn seconds(&self, items: &[Item], tile: &[usize]) -> [f64; 2] {
        let voxels = |item: &Item| item.need.largest(tile).iter().map(|&len| len as f64).product::<f64>();
        match &self.action {
            Action::Read(_) | Action::View(_) => [0.0; 2],
            Action::Pass(pass) => {
                [pass.cpu_seconds(), GPU_PASS * (1 + self.operands.len()) as f64].map(|each| each * voxels(self))
            }
            Action::Stencil(stencil) => [stencil.cpu_seconds(), stencil.gpu_seconds()].map(|each| each * voxels(self)),
            Action::Columns(plan) => {
                let Cost { cpu_seconds, gpu_seconds, .. } = plan.cost(voxels(&items[self.operands[0].0]) as usize);
                [cpu_seconds, gpu_seconds]
            }
        }
    }
}

impl Schedule {
    fn seconds(&self, tile: &[usize]) -> [f64; 2] {
        self.items.iter().map(|item| item.seconds(&self.items, tile)).fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]])
    }

    /// The bytes that a block of the shape `tile` reads and writes.
    pub fn moved(&self, tile: &[usize]) -> usize {
        let bytes = |shape: Vec<usize>, size: usize| shape.into_iter().fold(size, usize::saturating_mul);
        let read =
            self.readers().map(|(source, item)| bytes(item.need.largest(tile), self.sources[source].dtype().size()));
        let written = self.items[self.items.len() - 1].results.iter().filter(|(_, buffer)| buffer.is_none());
        read.chain(written.map(|(dtype, _)| bytes(tile.into(), dtype.size()))).fold(0, usize::saturating_add)
    }

    pub fn held(&self, tile: &[usize]) -> usize {
        self.buffer_bytes(tile).into_iter().fold(0, usize::saturating_add)
    }

    /// That of a box of the result of this shape.
    pub fn cost(&self, shape: &[usize]) -> Cost {
        let [cpu_seconds, gpu_seconds] = self.seconds(shape);
        let kernels = self.items.iter().map(|item| match item.action {
            Action::Read(_) | Action::View(_) => 0.0,
            Action::Pass(_) => 1.0,
            Action::Stencil(_) | Action::Columns(_) => 4.0,
        });
        Cost::new("chain", [cpu_seconds, gpu_seconds], self.moved(shape), kernels.sum())
    }
}

/// A schedule at work on a box of its result.
pub(super) struct Blocks<'a> {
    schedule: &'a Schedule,
    part: &'a Region,
    chunk: Option<Vec<usize>>,
    buffers: Vec<(Memory, usize)>,
}

/// Where the box of an item's result is.
#[derive(Clone)]
enum Value {
    /// In the input or the buffer of this number, so many bytes on.
    Read(usize, isize, Layout),
    Held(usize, isize, Layout),
}

impl<'a> Blocks<'a> {
    pub fn new(schedule: &'a Schedule, part: &'a Region, chunk: Option<Vec<usize>>) -> Self {
        Self { schedule, part, chunk, buffers: Vec::new() }
    }

    fn placed(&self, block: &Region) -> Region {
        Region {
            start: block.start.iter().zip(&self.part.start).map(|(a, b)| a + b).collect(),
            shape: block.shape.clone(),
        }
    }
}

impl Value {
    /// The box `wanted` of an arrangement, whose source's box `held` this is.
    fn viewed(&self, arrangement: &Arrangement, wanted: &Region, held: &Region) -> Result<Self> {
        let (Self::Read(_, first, source) | Self::Held(_, first, source), part) =
            (self, arrangement.cut(&wanted.start, &wanted.shape));
        let skipped = |axis: usize| (part.of_source(axis).first - held.start[axis] as isize) * source.strides[axis];
        let offset = first + (0..held.shape.len()).map(skipped).sum::<isize>();
        let strides = Vec::from_iter(
            part.axes().iter().map(|along| along.from.map_or(0, |axis| along.step * source.strides[axis])),
        );
        let layout = Layout::strided(source.dtype, &wanted.shape, &strides)?;
        Ok(match *self {
            Self::Read(input, ..) => Self::Read(input, offset, layout),
            Self::Held(buffer, ..) => Self::Held(buffer, offset, layout),
        })
    }
}

/// The box `wanted` of an operand whose box `held` is `array`. It repeats along any axis of which that has only index 0.
fn operand<'r>(array: &Resident<'r>, held: &Region, wanted: &Region) -> Result<Resident<'r>> {
    let side = |axis: usize| match (held.start[axis], held.shape[axis]) {
        (0, 1) => (0, 1),
        (first, _) => (wanted.start[axis] - first, wanted.shape[axis]),
    };
    let (start, shape) = (0..held.shape.len()).map(side).unzip();
    array.slice(&Region { start, shape }).repeated(&wanted.shape)
}

impl Item {
    /// Computes its box `own` for a `block` of the result, from the boxes that are held of its operands.
    fn compute(
        &self,
        session: &Session<'_>,
        block: &Region,
        operands: &[(Resident<'_>, &Region)],
        rooms: &mut [Room<'_>],
    ) -> Result<()> {
        let own = self.need.region(block);
        let boxes = |wanted: &Region| {
            operands.iter().map(|(array, held)| operand(array, held, wanted)).collect::<Result<Vec<_>>>()
        };
        match &self.action {
            Action::Pass(pass) => pass.run(session, &boxes(&own)?, &mut rooms[0]),
            Action::Stencil(stencil) => {
                let wanted = self.need.around(stencil.halo()).region(block);
                let (start, mut arrays) =
                    (own.start.iter().zip(&wanted.start).map(|(a, b)| a - b).collect(), boxes(&wanted)?);
                let arrays = Block { input: arrays.remove(0), mask: arrays.pop(), start, origin: own.start };
                compute_block(&**stencil, (session.engine, session.cpu()), arrays, rooms)
            }
            Action::Columns(plan) => {
                let arrays = boxes(&self.need.of_columns(plan.shape(), plan.is_reduced()).region(block))?;
                plan.summarize_densely(session, (&arrays[0], arrays.get(1)), rooms)
            }
            Action::Read(_) | Action::View(_) => Ok(()),
        }
    }
}

impl Blockwise for Blocks<'_> {
    fn shape(&self) -> &[usize] {
        &self.part.shape
    }

    fn halo(&self) -> Vec<usize> {
        self.schedule.halo()
    }

    fn least(&self) -> Vec<usize> {
        self.schedule.least().into_iter().zip(&self.part.shape).map(|(side, &len)| side.min(len)).collect()
    }

    fn chunk(&self) -> Option<Vec<usize>> {
        self.chunk.clone()
    }

    fn reads(&self, block: &Region) -> Vec<Read> {
        self.schedule.reads(&self.placed(block))
    }

    fn largest_reads(&self, tile: &[usize]) -> Vec<(usize, Vec<usize>)> {
        self.schedule.readers().map(|(source, item)| (source, item.need.largest(tile))).collect()
    }

    fn held(&self, tile: &[usize]) -> usize {
        self.schedule.held(tile)
    }

    fn allows(&self, session: &Session<'_>, tile: &[usize]) -> bool {
        let voxels: usize = tile.iter().product();
        session.engine.gpu().is_none() || voxels <= gpu_step(self.schedule.seconds(tile)[1] / voxels as f64)
    }

    fn prefers_smaller(&self, session: &Session<'_>, tile: &[usize]) -> bool {
        let each = |tile: &[usize]| self.schedule.seconds(tile)[0] / tile.iter().product::<usize>() as f64;
        let brisk = BRISK_BYTES * session.engine.threads().div_ceil(4);
        session.engine.gpu().is_none() && self.held(tile) > brisk && each(tile) < BRISK_WASTE * each(self.shape())
    }

    fn prepare(&mut self, session: &Session<'_>, tile: &[usize]) -> Result<()> {
        self.buffers.clear();
        let buffer = |bytes: usize| Ok((session.allocate(crate::DType::U8, bytes.max(1))?, bytes));
        self.buffers = self.schedule.buffer_bytes(tile).into_iter().map(buffer).collect::<Result<_>>()?;
        Ok(())
    }

    fn compute(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        inputs: &[Resident<'_>],
        outputs: &mut [Room<'_>],
    ) -> Result<()> {
        let (placed, mut read) = (self.placed(block), inputs.iter().enumerate());
        let regions = Vec::from_iter(self.schedule.items.iter().map(|item| item.need.region(&placed)));
        let (mut values, muted) = (Vec::<Vec<Value>>::new(), session.monitor.muted());
        for (item, region) in self.schedule.items.iter().zip(&regions) {
            session.monitor.check()?;
            let value = |&(item, output): &(usize, usize)| &values[item][output];
            let results = match &item.action {
                Action::Read(_) => {
                    Vec::from_iter(read.next().map(|(input, array)| Value::Read(input, 0, array.layout.clone())))
                }
                Action::View(arrangement) => {
                    vec![value(&item.operands[0]).viewed(arrangement, region, &regions[item.operands[0].0])?]
                }
                _ => {
                    // Each buffer is lent either to a result or to the operands that lie in it.
                    let mut buffers = self
                        .buffers
                        .iter_mut()
                        .map(|(memory, bytes)| memory.room(*bytes).map(Some))
                        .collect::<Result<Vec<_>>>()?;
                    let mut taken = Vec::from_iter(
                        item.results.iter().map(|(_, buffer)| buffer.and_then(|own| buffers[own].take())),
                    );
                    let (mut rooms, mut chain) = (Vec::new(), outputs.iter_mut());
                    for (buffer, (dtype, _)) in taken.iter_mut().zip(&item.results) {
                        rooms.push(match buffer {
                            Some(buffer) => buffer.holding(*dtype, &region.shape)?,
                            None => chain.next().expect("the chain has a result").reborrow(),
                        });
                    }
                    let array = |own: &(usize, usize)| match value(own).clone() {
                        Value::Read(input, offset, layout) => inputs[input].part(offset, layout),
                        Value::Held(buffer, offset, layout) => {
                            buffers[buffer].as_ref().expect("it is no result's").written().part(offset, layout)
                        }
                    };
                    let operands = Vec::from_iter(item.operands.iter().map(|own| (array(own), &regions[own.0])));
                    item.compute(session, &placed, &operands, &mut rooms)?;
                    let held = |(room, (_, buffer)): (&Room<'_>, &(_, Option<usize>))| {
                        Value::Held(buffer.unwrap_or(0), 0, room.layout().clone())
                    };
                    rooms.iter().zip(&item.results).map(held).collect()
                }
            };
            values.push(results);
        }
        drop(muted);
        // A long chain on a GPU is waited for, so that it can be stopped.
        if self.schedule.seconds(self.shape())[1] > 0.05 {
            session.engine.wait()?;
        }
        session.count(block.len())
    }
}
