//! Runs a chain on the host, with the jobs that take no part in its blocks.
//!
//! Such a job's results are computed first if they are small, as most reductions' are. Otherwise it is a source: to read a
//! box, it runs with sinks that claim to hold everything else. One that cannot compute a box alone runs into a [`Store`].

use std::collections::HashMap;
use std::ops::{ControlFlow, Deref};
use std::sync::{Arc, Mutex, PoisonError};

use super::block::Blocks;
use super::graph::{Fusion, Kind};
use super::schedule::{Action, Schedule, takes_part};
use super::{Deferred, Given};
use crate::run::{Budget, Executor, Input, Once, Region, Results, Session, Store, suits_kernels};
use crate::{
    Arrangement, Arrays, DType, Device, Error, Options, Plan, Progress, Result, Sink, Source, View, ViewMut, check_stop,
};

/// Rows of a block that are shorter than this are read slowly.
const SHORTEST_ROW: usize = 512;

#[derive(Clone)]
enum Shared<'a> {
    Lent(&'a dyn Source),
    Own(Arc<dyn Source + 'a>),
}

impl<'a> Deref for Shared<'a> {
    type Target = dyn Source + 'a;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Lent(source) => *source,
            Self::Own(source) => &**source,
        }
    }
}

/// The arrays that are at hand for the nodes of a chain: those that were given, and those that have been computed.
#[derive(Clone)]
pub(super) struct Stages<'a>(Arc<Mutex<Known<'a>>>);

struct Known<'a> {
    /// By node and result. The node is kept, so that no other gets its key.
    arrays: HashMap<(usize, usize), (Deferred, Shared<'a>)>,
    computed: usize,
}

/// Runs a job within a read, which stops with the job that reads and tells nothing.
fn within_read<T>(options: Options<'static>, work: impl FnOnce(Options<'_>) -> Result<T>) -> Result<T> {
    let heed = |_: Progress| if check_stop().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    work(options.progress(&heed).report(&|_| {}))
}

/// The schedule in which reductions take part, if a block within the `budget` can hold their columns in whole `chunks`.
pub(super) fn choose(result: &Deferred, budget: &Budget, chunks: impl Fn(&Schedule) -> Option<Vec<usize>>) -> Schedule {
    let schedule = Schedule::new(result, true);
    let (mut tile, chunk) = (schedule.least(), chunks(&schedule).unwrap_or_default());
    tile.iter_mut().zip(chunk).for_each(|(side, chunk)| *side = chunk.max(*side));
    tile.last_mut().into_iter().for_each(|row| *row = SHORTEST_ROW.max(*row));
    tile.iter_mut().zip(&schedule.shape).for_each(|(side, &len)| *side = len.min(*side));
    let has_columns = schedule.items.iter().any(|item| matches!(item.action, Action::Columns(_)));
    let fits = schedule.moved(&tile).saturating_add(schedule.held(&tile)) <= budget.for_steps();
    if has_columns && !fits { Schedule::new(result, false) } else { schedule }
}

impl<'a> Stages<'a> {
    pub fn new(given: &[Given<'a, dyn Source + 'a>]) -> Self {
        Self::of(given.iter().map(|&(input, source)| (input, Shared::Lent(source))))
    }

    pub fn owning(given: Vec<(&Deferred, Arc<dyn Source + 'a>)>) -> Self {
        Self::of(given.into_iter().map(|(input, source)| (input, Shared::Own(source))))
    }

    fn of<'d>(given: impl Iterator<Item = (&'d Deferred, Shared<'a>)>) -> Self {
        let arrays = given.map(|(input, source)| ((input.key(), 0), (input.clone(), source)));
        Self(Arc::new(Mutex::new(Known { arrays: arrays.collect(), computed: 0 })))
    }

    fn known(&self) -> std::sync::MutexGuard<'_, Known<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn at_hand(&self, own: &Deferred) -> Option<Shared<'a>> {
        let known = self.known().arrays.get(&(own.key(), own.output)).map(|(_, source)| source.clone());
        known.or_else(
            || if let Kind::Input(source) = &own.node.kind { Some(Shared::Own(source.clone()?)) } else { None },
        )
    }

    fn chunk(&self, schedule: &Schedule) -> Option<Vec<usize>> {
        schedule.chunk(&Vec::from_iter(schedule.sources.iter().map(|own| self.at_hand(own)?.chunk_shape())))
    }

    /// It fails if the least block is beyond the budget.
    fn schedule(&self, result: &Deferred, options: &Options<'_>) -> Result<Schedule> {
        let budget = Budget::new(options.memory, None);
        let schedule = choose(result, &budget, |schedule| self.chunk(schedule));
        let (least, halo) = (schedule.least(), crate::array::shape_text(&schedule.halo()));
        let needed = schedule.moved(&least).saturating_add(schedule.held(&least));
        match Error::too_little_memory(needed.saturating_mul(2)) {
            Error::Argument { name, problem } if needed > budget.most_claimable() && budget.is_set => {
                Err(Error::argument(name, format!("the chain's windows reach {halo} voxels together, so {problem}")))
            }
            _ => Ok(schedule),
        }
    }

    /// Any node as a source. It tells whether reading that computes.
    fn source(&self, own: &Deferred, options: Options<'_>) -> Result<(Shared<'a>, bool)> {
        if let Some(source) = self.at_hand(own) {
            if (source.shape(), source.dtype()) != (own.shape(), own.dtype()) {
                return Err(Error::argument("array", "it is not what the chain was written for; write it again"));
            }
            return Ok((source, false));
        }
        match &own.node.kind {
            Kind::Input(_) => {
                Err(Error::argument("array", "an input of the chain was not given; pass an array for each"))
            }
            Kind::Arranged(arrangement) if !arrangement.is_inside() => {
                let (source, computes) = self.source(&own.node.operands[0], options)?;
                Ok((
                    Shared::Own(Arc::new(Padded {
                        source,
                        shape: arrangement.shape(),
                        arrangement: arrangement.clone(),
                    })),
                    computes,
                ))
            }
            Kind::Job(plan, arrays) if !takes_part(&own.node, false) => {
                let bytes = plan
                    .outputs
                    .iter()
                    .map(|output| output.outline.shape.iter().fold(output.outline.dtype.size(), |a, &b| a * b));
                let (bytes, budget) = (bytes.sum::<usize>(), Budget::new(options.memory, None));
                let is_large = self.known().computed.saturating_add(bytes) > budget.least_scratch();
                if is_large && matches!(plan.fusion, Fusion::Stored) {
                    let store = Store::new(own.dtype(), own.shape(), 0)?;
                    self.run(own, &mut &store, options)?;
                    let source = Shared::Own(Arc::new(store));
                    self.known().arrays.insert((own.key(), own.output), (own.clone(), source.clone()));
                    return Ok((source, false));
                }
                if is_large {
                    let (arrays, options) = self.sources(arrays, options.halved())?;
                    let planned =
                        Planned { result: own.clone(), plan: plan.clone(), arrays, options: options.limits() };
                    return Ok((Shared::Own(Arc::new(planned)), true));
                }
                let (arrays, options) = self.sources(arrays, options)?;
                let results = plan.arrays(arrays.map(|source| &**source), self.beside_computed(options))?;
                let mut known = self.known();
                known.computed += bytes;
                for (output, array) in results.into_iter().enumerate() {
                    known.arrays.insert((own.key(), output), (own.clone(), Shared::Own(Arc::new(array))));
                }
                Ok((known.arrays[&(own.key(), own.output)].1.clone(), false))
            }
            _ => Ok((Shared::Own(Arc::new(Computed::new(self.clone(), own, &options.halved())?)), true)),
        }
    }

    /// The arrays of a job, and the options that are left for it.
    fn sources<'o>(
        &self,
        arrays: &Arrays<Deferred>,
        options: Options<'o>,
    ) -> Result<(Arrays<Shared<'a>>, Options<'o>)> {
        let found = arrays.try_map(|_, own| self.source(own, options))?;
        let computes = found.iter().any(|(_, (_, computes))| *computes);
        Ok((found.map(|(source, _)| source.clone()), if computes { options.halved() } else { options }))
    }

    fn beside_computed<'o>(&self, options: Options<'o>) -> Options<'o> {
        let computed = self.known().computed as u64;
        Options { memory: options.memory.map(|bytes| bytes - computed.min(bytes / 2)), ..options }
    }

    fn prepare(&self, schedule: Schedule, options: Options<'_>) -> Result<Prepared<'a>> {
        let found = schedule.sources.iter().map(|own| self.source(own, options)).collect::<Result<Vec<_>>>()?;
        let (computes, chunk) = (found.iter().any(|(_, computes)| *computes), self.chunk(&schedule));
        let memory = self.beside_computed(if computes { options.halved() } else { options }).memory;
        Ok(Prepared { schedule, sources: found.into_iter().map(|(source, _)| source).collect(), chunk, memory })
    }

    pub fn run(&self, result: &Deferred, sink: &mut dyn Sink, options: Options<'_>) -> Result<Device> {
        let (schedule, whole) = (self.schedule(result, &options)?, Region::whole(result.shape()));
        // A job that ends the chain, and is no part of it, writes the result itself.
        if let (Kind::Job(plan, arrays), true) = (&result.node.kind, schedule.sources.iter().any(|own| own.is(result)))
        {
            let (arrays, options) = self.sources(arrays, options)?;
            let planned = Planned { result: result.clone(), plan: plan.clone(), arrays, options: options.limits() };
            return planned.run(&whole, sink, self.beside_computed(options));
        }
        self.prepare(schedule, options)?.run(&whole, sink, options)
    }
}

/// A schedule whose sources can all be read.
struct Prepared<'a> {
    schedule: Schedule,
    sources: Vec<Shared<'a>>,
    chunk: Option<Vec<usize>>,
    memory: Option<u64>,
}

impl Prepared<'_> {
    /// Computes a `part` of the result into a sink of that shape.
    fn run(&self, part: &Region, sink: &mut dyn Sink, options: Options<'_>) -> Result<Device> {
        let in_memory = self.sources.iter().all(|source| source.as_view().is_some()) && sink.as_view_mut().is_some();
        let (options, mut sinks) = (Options { memory: self.memory, ..options }, [Once::new(sink)]);
        let attempt = |session: &Session<'_>| {
            let mut executor = Executor::new(session, self.sources.iter().map(|source| Input::Host(&**source)));
            executor.copy_unless(suits_kernels);
            let mut sinks = Once::again(&mut sinks);
            let mut results = Results::Sinks(&mut sinks).in_place_if(session, suits_kernels);
            executor.blocks(&mut Blocks::new(&self.schedule, part, self.chunk.clone()), &mut results)
        };
        Session::on_host(&options, (part.len(), self.schedule.cost(&part.shape), in_memory), attempt)
            .map(|((), device)| device)
    }
}

/// A chain as a source. The jobs that it needs are run at the first read.
pub(super) struct Computed<'a> {
    result: Deferred,
    stages: Stages<'a>,
    options: Options<'static>,
    chunk: Vec<usize>,
    prepared: Mutex<Option<Prepared<'a>>>,
}

impl<'a> Computed<'a> {
    pub fn new(stages: Stages<'a>, result: &Deferred, options: &Options<'_>) -> Result<Self> {
        let schedule = stages.schedule(result, options)?;
        let (least, halo, read) = (schedule.least(), schedule.halo(), stages.chunk(&schedule));
        // A box should be no smaller than its halos.
        let side = |axis: usize| least[axis].max(2 * halo[axis]).max(read.as_ref().map_or(1, |chunk| chunk[axis]));
        let mut chunk = Vec::from_iter((0..least.len()).map(side));
        chunk.last_mut().into_iter().for_each(|row| *row = SHORTEST_ROW.max(*row));
        chunk.iter_mut().zip(result.shape()).for_each(|(side, &len)| *side = len.min(*side).max(1));
        Ok(Self { result: result.clone(), stages, options: options.limits(), chunk, prepared: Mutex::new(None) })
    }
}

impl Source for Computed<'_> {
    fn shape(&self) -> &[usize] {
        self.result.shape()
    }

    fn dtype(&self) -> DType {
        self.result.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        // One box is computed at a time, as each may take the whole budget.
        let mut prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        within_read(self.options, |options| {
            let prepared = match &mut *prepared {
                Some(prepared) => prepared,
                none => none.insert(self.stages.prepare(self.stages.schedule(&self.result, &options)?, options)?),
            };
            prepared.run(&Region::new(start, ViewMut::shape(into)), into, options).map(drop)
        })
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.chunk.clone())
    }
}

/// A source through an arrangement that reaches beyond it.
struct Padded<'a> {
    source: Shared<'a>,
    arrangement: Arrangement,
    shape: Vec<usize>,
}

impl Source for Padded<'_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.arrangement.read(&*self.source, start, into)
    }
}

/// One result of a job as a source.
struct Planned<'a> {
    result: Deferred,
    plan: Arc<Plan>,
    arrays: Arrays<Shared<'a>>,
    options: Options<'static>,
}

impl Planned<'_> {
    /// Computes a `part` of the result into a sink of that shape.
    fn run(&self, part: &Region, sink: &mut dyn Sink, options: Options<'_>) -> Result<Device> {
        let (arrays, take) = (self.arrays.map(|source| &**source), &mut |_| Ok(()));
        if self.plan.outputs.len() == 1 && part.shape == self.result.shape() {
            return self.plan.run(arrays, &mut [sink], take, options);
        }
        let mut sink = Some(sink);
        let sieve = |(number, output): (usize, &crate::Output)| {
            let (shape, dtype) = (output.outline.shape.clone(), output.outline.dtype);
            Sieve { shape, dtype, part, sink: sink.take_if(|_| number == self.result.output) }
        };
        let mut sieves = Vec::from_iter(self.plan.outputs.iter().enumerate().map(sieve));
        self.plan.run(arrays, &mut Vec::from_iter(sieves.iter_mut().map(|own| own as &mut dyn Sink)), take, options)
    }
}

impl Source for Planned<'_> {
    fn shape(&self) -> &[usize] {
        self.result.shape()
    }

    fn dtype(&self) -> DType {
        self.result.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        within_read(self.options, |options| {
            self.run(&Region::new(start, ViewMut::shape(into)), into, options).map(drop)
        })
    }
}

/// A sink that passes on only a part of what it gets, if any, and claims to hold the rest.
struct Sieve<'a, 's> {
    shape: Vec<usize>,
    dtype: DType,
    part: &'a Region,
    sink: Option<&'a mut (dyn Sink + 's)>,
}

impl Sink for Sieve<'_, '_> {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        let Some(sink) = &mut self.sink else { return Ok(()) };
        let Some(both) = self.part.overlap(&Region::new(start, from.shape())) else { return Ok(()) };
        sink.write(&both.start_in(&self.part.start), &from.slice(&both.start_in(start), &both.shape))
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.sink.as_ref().and_then(|sink| sink.chunk_shape()).unwrap_or_else(|| vec![1; self.shape.len()]))
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        let Some(sink) = &self.sink else { return true };
        let both = self.part.overlap(&Region::new(start, shape));
        both.is_none_or(|both| sink.holds(&both.start_in(&self.part.start), &both.shape))
    }
}
