//! Takes each frame through its octaves.
//!
//! An octave whose levels outgrow the memory for them is taken tile by tile, with halos wide enough that no bit changes,
//! and leaves the first level of the next. Once the remaining octaves fit, they are built and searched together.

use std::cell::Cell;
use std::sync::Mutex;

use super::depth::Extremes;
use super::features::strongest;
use super::geometry::{EDGE, Frame, Grey, Octave, Patch, Plane, Steps};
use super::plan::Plan;
use super::{Features, Keypoint, cpu, cuda};
use crate::array::Indices;
use crate::cpu::{Grow, memory};
use crate::cuda::Buffer;
use crate::run::clock::{Phase, timed};
use crate::run::{Engine, Executor, Input, Memory, Region, Session, Tiling};
use crate::{Array, DType, Error, Layout, Result, View};

/// The bytes of levels on the CPU, where more would only miss the cache; and on a GPU, unless the user sets a budget.
const ROOMS: [usize; 2] = [64 << 20, 384 << 20];

/// Gets the features of each frame in turn.
pub(super) type Take<'a> = &'a mut (dyn FnMut(Features) -> Result<()> + Send);

/// Starts after the frames that are `done`, and counts on.
pub(super) fn run(
    session: &Session<'_>,
    plan: &Plan<'_>,
    input: Input<'_>,
    (done, take): (&mut usize, Take<'_>),
) -> Result<()> {
    let blank = || {
        let keypoints = memory::copy(plan.given.unwrap_or_default());
        Features { descriptors: memory::zeros(keypoints.len()), keypoints, device: session.device() }
    };
    if plan.size.contains(&0) {
        return (0..plan.frames()).try_for_each(|_| take(blank()));
    }
    let steps: Box<dyn Steps> = match session.engine {
        Engine::Cpu(level, _) => Box::new(cpu::Cpu::new(session, plan, level)),
        Engine::Gpu(stream) => Box::new(cuda::Cuda::new(stream, plan)?),
    };
    let mut executor = Executor::new(session, [input]);
    let copied = if input.in_place(session.engine).is_some() { 0 } else { plan.cost().bytes / plan.frames().max(1) };
    let (tilings, elements) = divide(session, plan, copied)?;
    let _levels = session.budget.claim(4 * elements);
    executor.room(copied, copied.saturating_mul(plan.frames()).min(4 * copied));
    let memory = Levels::new(session, elements + 64)?;
    let job = Extractor { session, plan, steps: &*steps, tilings, address: memory.address.next_multiple_of(128) };
    let first = *done;
    session.count(first)?;
    // A single frame is surveyed where it is, so that it is fetched once.
    let of_stack =
        (plan.grey.needs_depth && plan.frames() > 1).then(|| job.survey(&mut executor, input)).transpose()?;
    let indices = Indices(plan.batch.clone());
    each_frame(&mut executor, (session, plan, input), indices.iter().skip(first), |index, frame| {
        let (mut features, mask) = (blank(), plan.job.mask.map(|mask| Mask::new(mask, index)).transpose()?);
        job.frame(frame, job.grey(frame, of_stack)?, mask.as_ref(), &mut features)?;
        *done += 1;
        timed(Phase::Write, || take(features)).and_then(|()| session.count(1))
    })
}

/// The memory for levels. The host's is kept for the next call, as the system takes a tenth of the job to clear it.
struct Levels {
    memory: Option<Memory>,
    address: u64,
}

static SPARE: Mutex<Option<Array>> = Mutex::new(None);

impl Levels {
    fn new(session: &Session<'_>, elements: usize) -> Result<Self> {
        let spare = SPARE.try_lock().ok().filter(|_| session.engine.gpu().is_none()).and_then(|mut spare| spare.take());
        let spare = spare.filter(|array| array.shape()[0] >= elements).map(Memory::Host);
        let mut memory = spare.map_or_else(|| session.allocate(DType::F32, elements), Ok)?;
        Ok(Self { address: memory.address(), memory: Some(memory) })
    }
}

impl Drop for Levels {
    fn drop(&mut self) {
        if let (Some(Memory::Host(array)), Ok(mut spare)) = (self.memory.take(), SPARE.try_lock()) {
            *spare = Some(array);
        }
    }
}

/// The elements of an image of this size, with a row to spare.
fn elements([height, width]: [usize; 2], levels: usize) -> usize {
    (levels * height + 1) * Plane::pitch_for(width)
}

/// The tiles of each octave that needs them, and the elements that the levels take at the most, beside a frame
/// of so many `copied` bytes.
fn divide(session: &Session<'_>, plan: &Plan<'_>, copied: usize) -> Result<(Vec<Tiling>, usize)> {
    let (levels, halo, sizes) = (plan.blurs.len(), plan.halo(), &plan.octaves);
    let rest = |first: usize| sizes[first..].iter().map(|&size| elements(size, levels)).sum::<usize>();
    let mut room = ROOMS[usize::from(session.engine.gpu().is_some())];
    if session.budget.is_set && 4 * rest(0) + copied > session.budget.total().min(room) {
        let kept = copied + sizes.iter().skip(1).take(2).map(|&size| 4 * elements(size, 1)).sum::<usize>();
        session.require(kept + 4 * rest(0).min(elements([3 * halo; 2], levels)))?;
        room = room.min(session.budget.total().saturating_sub(kept));
    }
    let (mut tilings, mut most) = (Vec::new(), 0);
    while tilings.len() + 1 < sizes.len() && 4 * rest(tilings.len()) > room {
        let size = sizes[tilings.len()];
        let needed = |tile: &[usize]| elements([0, 1].map(|axis| size[axis].min(tile[axis] + 2 * halo)), levels);
        let mut counts = [1, 1];
        let tile = |counts: [usize; 2]| [0, 1].map(|axis| size[axis].div_ceil(counts[axis]).next_multiple_of(2));
        while 4 * needed(&tile(counts)) > room && tile(counts).iter().any(|&len| len > halo) {
            counts[usize::from(tile(counts)[1] > tile(counts)[0])] += 1;
        }
        let mut tiling = Tiling::new(&size, &size);
        (tiling.tile, most) = (tile(counts).to_vec(), most.max(needed(&tile(counts))));
        tilings.push(tiling);
    }
    let most = most.max(rest(tilings.len()));
    Ok((tilings, most))
}

/// Calls `work` with each of these frames in the engine's memory.
fn each_frame(
    executor: &mut Executor<'_>,
    (session, plan, input): (&Session<'_>, &Plan<'_>, Input<'_>),
    indices: impl Iterator<Item = Vec<usize>>,
    mut work: impl FnMut(&[usize], Frame) -> Result<()>,
) -> Result<()> {
    let frame = |address: u64, layout: &Layout| {
        let ([y, x], channels) = plan.axes;
        let strides = [layout.strides[y], layout.strides[x], channels.map_or(0, |axis| layout.strides[axis])];
        Frame { address, size: plan.size, strides }
    };
    let mut reads = indices.map(|index| {
        let mut region = Region::whole(input.shape());
        plan.batch_axes.iter().zip(&index).for_each(|(&axis, &at)| (region.start[axis], region.shape[axis]) = (at, 1));
        (index, vec![(0, region)])
    });
    // A lone picture reaches a GPU soonest without a pinned buffer.
    if let (Input::Host(source), Engine::Gpu(stream), 1) = (input, session.engine, plan.frames())
        && let Some(view) = source.as_view()
        && let Some(bytes) = view.as_bytes()
    {
        return reads.try_for_each(|(index, _)| {
            let buffer = Buffer::filled(stream, bytes)?;
            work(&index, frame(buffer.address, &view.layout))
        });
    }
    executor.scan(reads, |index, read| work(&index, frame(read[0].address, &read[0].layout)))
}

/// One frame's mask.
enum Mask<'a> {
    Viewed(View<'a>),
    Read(Array),
}

impl<'a> Mask<'a> {
    fn new(source: &'a dyn crate::Source, frame: &[usize]) -> Result<Self> {
        let (mut shape, leading) = (source.shape().to_vec(), source.shape().len().saturating_sub(2));
        let mut start = vec![0; shape.len()];
        for (axis, &at) in frame[frame.len() - leading..].iter().enumerate() {
            (start[axis], shape[axis]) = (at.min(shape[axis] - 1), 1);
        }
        if let Some(view) = source.as_view() {
            return Ok(Self::Viewed(view.slice(&start, &shape)));
        }
        let mut copy = Array::zeros(source.dtype(), &shape)?;
        source.read(&start, &mut copy.view_mut()).map(|()| Self::Read(copy))
    }

    fn sift(&self, points: &mut Vec<Keypoint>) {
        let view = match self {
            Self::Viewed(view) => view.clone(),
            Self::Read(array) => array.view(),
        };
        let mut index = vec![0; view.shape().len()];
        points.retain(|point| {
            for ((index, len), at) in index.iter_mut().zip(view.shape()).rev().zip([point.x, point.y]) {
                *index = ((at + 0.5) as usize).min(len - 1);
            }
            view.get(&index).is_set()
        });
    }
}

struct Extractor<'a> {
    session: &'a Session<'a>,
    plan: &'a Plan<'a>,
    steps: &'a dyn Steps,
    tilings: Vec<Tiling>,
    /// Of the memory for levels.
    address: u64,
}

impl Extractor<'_> {
    /// The extremes of all frames, which share one camera and so one white.
    fn survey(&self, executor: &mut Executor<'_>, input: Input<'_>) -> Result<Extremes> {
        let (all, indices) = (Cell::new(Extremes::default()), Indices(self.plan.batch.clone()));
        let open = indices.iter().take_while(|_| !all.get().are_final(self.plan.grey.dtype));
        each_frame(executor, (self.session, self.plan, input), open, |_, frame| {
            // SAFETY: the frame is in the engine's memory during the call.
            all.set(all.get().join(unsafe { self.steps.extremes(frame) }?));
            self.session.advance(0.0)
        })?;
        Ok(all.get())
    }

    fn grey(&self, frame: Frame, of_stack: Option<Extremes>) -> Result<Grey> {
        let grey = self.plan.grey;
        if !grey.needs_depth {
            return Ok(grey);
        }
        // SAFETY: the frame is in the engine's memory.
        let extremes = of_stack.map_or_else(|| unsafe { self.steps.extremes(frame) }, Ok)?;
        Ok(Grey { gain: 255.0 / extremes.white(grey.dtype)?, needs_depth: false, ..grey })
    }

    fn frame(&self, frame: Frame, grey: Grey, mask: Option<&Mask<'_>>, features: &mut Features) -> Result<()> {
        let (sizes, halo, mut base) = (&self.plan.octaves, self.plan.halo(), None);
        for (number, tiling) in self.tilings.iter().enumerate() {
            let mut memory = self.session.allocate(DType::F32, elements(sizes[number + 1], 1))?;
            let next = Plane::new(memory.address(), sizes[number + 1]);
            for (start, shape) in tiling.iter() {
                let corner = [0, 1].map(|axis| start[axis].saturating_sub(halo));
                let size = [0, 1].map(|axis| sizes[number][axis].min(start[axis] + shape[axis] + halo) - corner[axis]);
                let [inner, shape] = [[start[0] - corner[0], start[1] - corner[1]], [shape[0], shape[1]]];
                let octave = octave(Plane::new(self.address, size), number, corner, (inner, shape));
                self.build(
                    &octave,
                    frame,
                    grey,
                    base.as_ref().map(|(_, plane): &(_, Plane)| (plane.part(corner, size), 1)),
                )?;
                let to = next.part([start[0] / 2, start[1] / 2], shape.map(|len| len / 2));
                // SAFETY: both are parts of our planes, the first twice as large.
                unsafe { self.steps.copy(octave.level(self.plan.job.levels).part(inner, shape), 2, to) }?;
                self.harvest(&[octave], Some(([start[0], start[1]], shape)), mask, features)?;
            }
            base = Some((memory, next));
        }
        let (mut octaves, mut address) = (Vec::<Octave>::new(), self.address);
        for (number, &size) in sizes.iter().enumerate().skip(self.tilings.len()) {
            let (own, before) = (octave(Plane::new(address, size), number, [0; 2], ([0; 2], size)), octaves.last());
            let before = before.map(|octave| (octave.level(self.plan.job.levels), 2));
            self.build(&own, frame, grey, before.or(base.as_ref().map(|(_, plane)| (*plane, 1))))?;
            octaves.push(own);
            address += 4 * elements(size, self.plan.blurs.len()) as u64;
        }
        self.harvest(&octaves, None, mask, features)?;
        if self.plan.given.is_none() && !self.tilings.is_empty() {
            self.keep_strongest(features);
        }
        Ok(())
    }

    fn keep_strongest(&self, features: &mut Features) {
        let kept = strongest(&features.keypoints, self.plan.job.max_features.unwrap_or(usize::MAX));
        features.descriptors = memory::collect(kept.iter().map(|&index| features.descriptors[index as usize]));
        features.keypoints = memory::collect(kept.iter().map(|&index| features.keypoints[index as usize]));
    }

    /// Makes an octave's levels from the frame, or else from every first or second pixel of a plane.
    fn build(&self, octave: &Octave, frame: Frame, grey: Grey, from: Option<(Plane, usize)>) -> Result<()> {
        // SAFETY: the levels lie in the memory that `divide` sized, and what they are made from covers them.
        unsafe {
            if let Some((plane, step)) = from {
                self.steps.copy(plane, step, octave.level(0))?;
            } else if let Some(value) =
                self.steps.double(frame, grey, octave.corner.map(|at| at as usize), octave.level(1))?
            {
                let problem = format!(
                    "floats are taken to be 0 to 1, but a pixel is {value}; give the values of black and white"
                );
                return Err(Error::argument("intensity_range", problem));
            } else {
                self.steps.blur(0, octave.level(1), octave.level(0))?;
            }
            (1..self.plan.blurs.len())
                .try_for_each(|level| self.steps.blur(level, octave.level(level - 1), octave.level(level)))
        }
    }

    /// Adds the keypoints of consecutive octaves to `features`, or describes those of the given ones that lie there.
    fn harvest(
        &self,
        octaves: &[Octave],
        tile: Option<([usize; 2], [usize; 2])>,
        mask: Option<&Mask<'_>>,
        features: &mut Features,
    ) -> Result<()> {
        let patch = |point: &Keypoint| {
            let (number, level) = self.plan.level_of(point.size);
            let octave = octaves.get(number.checked_sub(octaves[0].number as usize)?)?;
            let shrink = 2.0 / (1 << number) as f32;
            let [y, x] = [point.y, point.x].map(|at| (at * shrink).clamp(-1e6, 1e6).round_ties_even() as i32);
            let (turn, scale) = (-point.angle / 360.0, (0.5 * point.size * shrink).clamp(1e-3, 1e4));
            let [top, left] = octave.corner.map(|at| at as i32);
            let patch = Patch { level: octave.level(level), y: y - top, x: x - left, scale, turn: turn - turn.floor() };
            Some((
                patch,
                [(0, y), (1, x)].map(|(axis, at)| (at.max(0) as usize).min(self.plan.octaves[number][axis] - 1)),
            ))
        };
        if let Some(given) = self.plan.given {
            let is_own = |at: [usize; 2]| {
                tile.is_none_or(|(start, shape)| (0..2).all(|i| at[i].wrapping_sub(start[i]) < shape[i]))
            };
            let own = given
                .iter()
                .enumerate()
                .filter_map(|(index, point)| Some((index, patch(point).filter(|(_, at)| is_own(*at))?.0)));
            let (indices, patches) = memory::unzip(own);
            // SAFETY: each patch is of a level that has been built.
            let descriptors = unsafe { self.steps.describe(&patches) }?;
            indices.into_iter().zip(descriptors).for_each(|(index, own)| features.descriptors[index] = own);
            return self.session.advance(0.0);
        }
        // SAFETY: the octaves have been built.
        let mut points = unsafe { self.steps.detect(octaves) }?;
        mask.iter().for_each(|mask| mask.sift(&mut points));
        let kept = strongest(&points, self.plan.job.max_features.unwrap_or(usize::MAX));
        let kept = kept.iter().map(|&index| points[index as usize]).filter_map(|point| Some((point, patch(&point)?.0)));
        let (points, patches) = memory::unzip(kept);
        // SAFETY: as above.
        let descriptors = unsafe { self.steps.describe(&patches) }?;
        if features.keypoints.is_empty() {
            (features.keypoints, features.descriptors) = (points, descriptors);
        } else {
            features.keypoints.add_all(points);
            features.descriptors.add_all(descriptors);
        }
        self.session.advance(0.0)
    }
}

/// An octave or a tile of it at `corner`, which is searched in a box as far as that keeps from its edges.
fn octave(first: Plane, number: usize, corner: [usize; 2], (start, shape): ([usize; 2], [usize; 2])) -> Octave {
    let stop = [0, 1].map(|axis| (start[axis] + shape[axis]).min(first.size()[axis].saturating_sub(EDGE)));
    let start = start.map(|at| at.max(EDGE));
    let [corner, start, stop] =
        [corner, start, [0, 1].map(|axis| stop[axis].max(start[axis]))].map(|pair| pair.map(|at| at as u32));
    Octave { first, corner, start, stop, number: number as u32, block: 0 }
}
