//! Connected components.
//!
//! Within a block, each run along x is a node of a *forest*, whose root is a component's first run. So counting the roots in
//! their order numbers the components as SciPy does. The parents are kept in the block's result, in *slots* that are
//! painted over at the end. A frame of several blocks takes two passes, with the `seams` joined in between.

mod cpu;
pub(super) mod cuda;
mod seams;

use super::bits::Runs;
use super::connectivity::Neighbours;
use super::cutting::{Cutting, Needs, reads};
use super::{Connectivity, Framing, Running, Stack, Task, rows_of};
use crate::array::Rows;
use crate::cpu::memory;
use crate::run::{Cost, Engine, Executor, Input, Memory, Region, Resident, Results, Room, Session, Step};
use crate::{Arrays, Call, DType, Error, Job, Plan, Result, Table};
use seams::Seams;

/// Numbers the connected components of equal values, other than 0 and NaN. In each frame they count from 1, in the order
/// of their first voxels.
///
/// ```
/// use voxlane::{Array, Deferred, Label, Options};
///
/// let mask = Deferred::of(Array::from_slice(&[true, true, false, true, false, true, true], &[7])?, None);
/// let labels = mask.apply(&Label::new().min_size(2))?.compute(Options::new())?;
/// assert_eq!(labels.as_slice::<i32>().unwrap(), [1, 1, 0, 0, 0, 2, 2]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Label {
    connectivity: Connectivity,
    is_binary: bool,
    min_size: u64,
    dtype: DType,
}

impl Default for Label {
    fn default() -> Self {
        Self { connectivity: Connectivity::Full, is_binary: false, min_size: 1, dtype: DType::I32 }
    }
}

impl Label {
    /// With full connectivity, and a result of `i32`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which voxels touch.
    pub fn connectivity(self, connectivity: Connectivity) -> Self {
        Self { connectivity, ..self }
    }

    /// Whether neighbours are joined whatever their values.
    pub fn binary(self, is_binary: bool) -> Self {
        Self { is_binary, ..self }
    }

    /// Components of fewer voxels become 0, and get no number.
    pub fn min_size(self, min_size: u64) -> Self {
        Self { min_size, ..self }
    }

    /// The type of the result, which must be one of integers. More components than it holds are an error.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }
}

impl Job for Label {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("label", &[])?;
        if self.dtype.is_float() || self.dtype == DType::Bool {
            return Err(Error::argument("dtype", format!("{} holds no labels; use a type of integers", self.dtype)));
        }
        let framing = Framing::new(call, None)?;
        let neighbours = Neighbours::new(&self.connectivity, framing.axes.len())?;
        let rule = Rule { neighbours, needs_equal: !self.is_binary && framing.image.dtype != DType::Bool };
        let task = Labelling { stack: framing.stack(), rule, min_size: self.min_size, dtype: self.dtype };
        let mut plan = framing.plan(call, "label", Running(task))?;
        plan.outputs = vec![framing.output("label", self.dtype)];
        Ok(plan)
    }
}

/// What joins two voxels that are inside.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub neighbours: Neighbours,
    pub needs_equal: bool,
}

impl Rule {
    fn runs(self) -> Runs {
        match (self.neighbours.has_x(), self.needs_equal) {
            (false, _) => Runs::Single,
            (true, false) => Runs::Inside,
            (true, true) => Runs::Equal,
        }
    }
}

/// A block to label.
struct Block {
    input: Rows,
    dtype: DType,
    /// Those of its frames.
    sides: [usize; 3],
    rule: Rule,
    /// The address of a `u32` for each voxel.
    slots: u64,
}

/// A component of a block.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Component {
    /// The complement of the number of its first voxel.
    not_first: u32,
    size: u32,
}

impl Component {
    fn first(self) -> usize {
        !self.not_first as usize
    }
}

/// The components of a block, numbered from 1 through all its frames.
trait Forest {
    fn count(&self) -> Result<usize>;

    fn components(&self) -> Result<Vec<Component>>;

    /// Writes the labels, which by default are the components' own numbers. That may be over the slots, and is the last use.
    ///
    /// # Safety
    /// `output` must be writable rows of the block's shape and of `dtype`, with neighbours along x adjacent. There must be a
    /// number for each component.
    unsafe fn paint(&self, output: (&Rows, DType), numbers: Option<&[u64]>) -> Result<()>;
}

/// # Safety
/// `slots` must be a dense array of 4 bytes for each voxel of `input`, which is the forest's alone. Both must outlive it.
unsafe fn grow<'a>(
    session: &'a Session<'a>,
    (input, stack): (&Resident<'_>, &Stack),
    rule: Rule,
    slots: u64,
) -> Result<Box<dyn Forest + 'a>> {
    let sides = stack.of(input.shape()).sides();
    let block = Block { input: rows_of(input), dtype: input.layout.dtype, sides, rule, slots };
    // SAFETY: the caller vouches for both arrays.
    unsafe {
        Ok(match session.engine {
            Engine::Cpu(level, _) => Box::new(cpu::Forest::grow(session, level, block)?),
            Engine::Gpu(stream) => Box::new(cuda::Forest::grow(stream, block)?),
        })
    }
}

/// Labels a block into a dense room of `i32`, counting on through its frames.
pub(super) fn label_block(
    session: &Session<'_>,
    input: (&Resident<'_>, &Stack),
    rule: Rule,
    room: &mut Room<'_>,
) -> Result<()> {
    let slots = room.dense(DType::I32, input.0.layout.len());
    // SAFETY: the room is dense, has the block's voxels, and is borrowed until the end.
    unsafe { grow(session, input, rule, slots)?.paint((&rows_of(&room.written()), DType::I32), None) }
}

#[derive(Debug)]
struct Labelling {
    stack: Stack,
    rule: Rule,
    min_size: u64,
    dtype: DType,
}

/// Slots for the blocks whose result cannot hold them.
#[derive(Default)]
struct Spare(Option<(Memory, usize)>);

impl Spare {
    fn room(&mut self, session: &Session<'_>, voxels: usize) -> Result<Room<'_>> {
        self.0.take_if(|(_, len)| *len < voxels);
        match &mut self.0 {
            Some((memory, _)) => memory,
            none => &mut none.insert((session.allocate(DType::U32, voxels)?, voxels)).0,
        }
        .room(4 * voxels)
    }
}

impl Labelling {
    fn most(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.dtype.size() + usize::from(self.dtype.is_signed_integer()))
    }

    fn check(&self, count: u64) -> Result<()> {
        if count <= self.most() {
            return Ok(());
        }
        let wider = if count < 1 << 31 { "int32" } else { "int64" };
        let problem = format!("there are {count} objects, but {} holds {}", self.dtype, self.most());
        Err(Error::argument("dtype", format!("{problem}; use {wider}, or leave out small ones with min_size")))
    }

    /// Labels a block with the numbers that `numbers` gives for its forest.
    fn paint(
        &self,
        session: &Session<'_>,
        (input, output): (&Resident<'_>, &mut Room<'_>),
        spare: &mut Spare,
        numbers: impl FnOnce(&dyn Forest) -> Result<Option<Vec<u64>>>,
    ) -> Result<()> {
        let is_own = self.dtype.size() == 4 && output.layout().is_standard();
        let slots = if is_own { output.address() } else { spare.room(session, input.layout.len())?.address() };
        // SAFETY: either place has 4 bytes for each voxel, and is borrowed until the end. Rooms have adjacent neighbours, and
        // `numbers` gives one for each component.
        unsafe {
            let forest = grow(session, (input, &self.stack), self.rule, slots)?;
            forest.paint((&rows_of(&output.written()), self.dtype), numbers(&*forest)?.as_deref())
        }
    }

    /// The numbers of the components of a block of so many whole frames, unless they are their own.
    fn numbers_in_frames(&self, forest: &dyn Forest, frames: usize) -> Result<Option<Vec<u64>>> {
        let voxels = self.stack.frame().iter().product::<usize>();
        if frames == 1 && self.min_size <= 1 {
            return self.check(if voxels as u64 > self.most() { forest.count()? as u64 } else { 0 }).map(|()| None);
        }
        let (mut frame, mut count, mut most) = (0, 0, 0);
        let numbers = memory::collect(forest.components()?.into_iter().map(|component| {
            if component.first() >= (frame + 1) * voxels {
                (frame, count) = (component.first() / voxels, 0);
            }
            let is_kept = u64::from(u64::from(component.size) >= self.min_size);
            (count, most) = (count + is_kept, most.max(count + is_kept));
            count * is_kept
        }));
        self.check(most).map(|()| Some(numbers))
    }

    /// The first pass over a frame of several blocks.
    fn join(
        &self,
        executor: &mut Executor<'_>,
        blocks: impl Iterator<Item = Region>,
        spare: &mut Spare,
    ) -> Result<Seams> {
        let (session, mut seams) = (executor.session(), Seams::new(&self.stack, self.rule, self.min_size));
        executor.scan(blocks.map(|block| (block.clone(), reads(&block, 1))), |block, read| {
            let mut room = spare.room(session, block.len())?;
            let labels = room.holding(DType::U32, &block.shape)?;
            // SAFETY: the room is dense, has the block's shape, and is borrowed until the end.
            let components = unsafe {
                let forest = grow(session, (&read[0], &self.stack), self.rule, labels.address())?;
                (forest.components()?, forest.paint((&rows_of(&labels.written()), DType::U32), None)?).0
            };
            seams.add(session, &block, &components, [&labels.written(), &read[0]])?;
            session.count(block.len() / 2)
        })?;
        self.check(seams.settle()).map(|()| seams)
    }
}

impl Task for Labelling {
    fn stack(&self) -> &Stack {
        &self.stack
    }

    fn cost(&self) -> Cost {
        self.stack.cost("label", [2.5e-9, 2e-11], 2 + self.dtype.size())
    }

    fn fingerprint(&self) -> Option<String> {
        let Self { stack, rule, min_size, dtype } = self;
        Some(format!("job: label\naxes: {}\nconnectivity: {rule:?}\nmin_size: {min_size}\ndtype: {dtype}", stack.ndim))
    }

    fn run(
        &self,
        session: &Session<'_>,
        arrays: Arrays<Input<'_>>,
        mut results: Results<'_, '_>,
    ) -> Result<Option<Table>> {
        if self.stack.voxels() == 0 {
            return Ok(None);
        }
        let scratch = |frames: usize, part: &[usize]| {
            let (voxels, width) = (frames * part.iter().product::<usize>(), part[part.len() - 1]);
            let has_slots = self.dtype.size() == 4 && part == self.stack.frame();
            // The bits, and then the slots with the list of components.
            voxels / width * (width.div_ceil(64) + 1) * 20 + if has_slots { 0 } else { 8 * voxels }
        };
        let (mut executor, spare) = (Executor::new(session, [arrays.input]), &mut Spare::default());
        let needs = Needs { least: vec![1; self.stack.ndim], scratch: &scratch };
        let cutting = Cutting::new(&self.stack, &mut executor, &results, needs);
        let step = |(own, block): (usize, Region)| Step {
            own,
            reads: reads(&block, 1),
            units: block.len(),
            write: Some(block),
        };
        if cutting.parts.len() == 1 {
            executor.run(cutting.all().map(step), &mut results, |_, read, rooms| {
                let frames = self.stack.of(read[0].shape()).frames();
                self.paint(session, (&read[0], &mut rooms[0]), spare, |forest| self.numbers_in_frames(forest, frames))?;
                session.count(read[0].layout.len())
            })?;
            return Ok(None);
        }
        for frames in cutting.batches() {
            let seams = self.join(&mut executor, cutting.blocks(&frames.region), spare)?;
            let steps =
                cutting.blocks(&frames.region).enumerate().map(step).map(|own| Step { units: own.units / 2, ..own });
            executor.run(steps, &mut results, |number, read, rooms| {
                let numbers = |forest: &dyn Forest| seams.numbers(number, &forest.components()?).map(Some);
                self.paint(session, (&read[0], &mut rooms[0]), spare, numbers)?;
                session.count(read[0].layout.len() / 2)
            })?;
        }
        Ok(None)
    }
}
