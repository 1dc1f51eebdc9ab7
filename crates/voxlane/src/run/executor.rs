//! The executor, which moves the data of every job.
//!
//! A job is a row of *steps*, each of which reads some boxes of its inputs, computes, and may write a box of its results.
//! The job's own thread computes the steps in their order. Meanwhile a few *lanes* write the results of earlier steps and
//! read the inputs of later ones, each on a thread and in a buffer of its own. What the engine can reach where it is, is
//! not copied. A step whose results the sinks hold from an earlier run is left out.
//!
//! Three traversals make the steps: [blocks](Executor::blocks) with halos, [batches](Executor::batches) of frames, and
//! [scans](Executor::scan), which only read.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};

use super::budget::Claim;
use super::clock::{self, Phase, timed};
use super::feed::{Feed, Input, Resident, Room};
use super::lane::{Cargo, Lane, Outlets, Read};
use super::{Region, Results, Session};
use crate::cpu::{catching, threads};
use crate::cuda::Gpu;
use crate::{Error, Layout, Result};

/// One step of a job.
pub(crate) struct Step<T> {
    /// What the job wants to be told of it.
    pub own: T,
    pub reads: Vec<Read>,
    /// Its box of every result.
    pub write: Option<Region>,
    /// The progress that it stands for if it is left out.
    pub units: usize,
}

pub(crate) struct Executor<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) feeds: Vec<Feed<'a>>,
    /// How many steps may be under way at once.
    pub(super) lanes: usize,
    pub(super) idle: Vec<Lane>,
    pub(super) claim: Option<Claim<'a>>,
}

/// Lets threads do something in the order in which they were given their turns.
#[derive(Default)]
struct Queue(Option<Receiver<()>>);

/// Dropping it lets the next one in.
struct Turn(Option<Receiver<()>>, #[expect(dead_code, reason = "only its end is heard")] Sender<()>);

impl Queue {
    fn next(&mut self) -> Turn {
        let (done, after) = channel();
        Turn(self.0.replace(after), done)
    }
}

impl Turn {
    fn take<T>(self, work: impl FnOnce() -> T) -> T {
        let _ = self.0.as_ref().map(Receiver::recv);
        work()
    }
}

impl<'a> Executor<'a> {
    pub fn new(session: &'a Session<'a>, inputs: impl IntoIterator<Item = Input<'a>>) -> Self {
        let feeds = inputs.into_iter().map(|input| Feed::new(input, session.engine)).collect();
        Self { session, feeds, lanes: Self::most_lanes(session), idle: Vec::new(), claim: None }
    }

    /// One for each stage that can work beside the others.
    pub(super) fn most_lanes(session: &Session<'_>) -> usize {
        if session.engine.gpu().is_some() { 4 } else { 3 }
    }

    /// Has those arrays in the host's memory copied whose layout is not one that `suits` the job.
    pub fn copy_unless(&mut self, suits: impl Fn(&Layout) -> bool) {
        self.feeds.iter_mut().for_each(|feed| feed.copy_unless(&suits));
    }

    pub fn input(&self, number: usize) -> &Feed<'a> {
        &self.feeds[number]
    }

    pub fn session(&self) -> &'a Session<'a> {
        self.session
    }

    /// What a step's buffer takes at the most for each voxel, if it reads and writes the same box of every array.
    pub fn bytes_per_voxel(&self, results: &Results<'_, '_>) -> usize {
        let inputs = self.feeds.iter().map(|feed| feed.bytes(&[1; crate::MAX_AXES]));
        inputs.chain(results.buffered().map(crate::DType::size)).sum()
    }

    /// Claims memory for steps of at `least` so many bytes, and gives the most that one may take. If the `whole` job fits
    /// one step, that is its only one, and further passes need not read it again.
    pub fn room(&mut self, least: usize, whole: usize) -> usize {
        self.claim = None;
        let usual = self.session.budget.for_steps();
        let claim = self.claim.insert(self.session.budget.claim(whole.min(usual.max(least))));
        self.lanes = if whole <= claim.bytes {
            1
        } else {
            (claim.bytes / least.max(1)).clamp(1, Self::most_lanes(self.session))
        };
        claim.bytes / self.lanes
    }

    /// Makes room at once for a lone step of so many bytes, so that what an earlier pass has read stays there.
    pub fn expect(&mut self, bytes: usize) -> Result<()> {
        let mut lane = self.idle.pop().unwrap_or_default();
        lane.grow(self.session.engine.gpu(), bytes).map(|()| self.idle.push(lane))
    }

    /// One pass that only reads: calls `work` with each item and its boxes.
    pub fn scan<T>(
        &mut self,
        reads: impl Iterator<Item = (T, Vec<Read>)>,
        mut work: impl FnMut(T, &[Resident<'_>]) -> Result<()>,
    ) -> Result<()> {
        let steps = reads.map(|(own, reads)| Step { own, reads, write: None, units: 0 });
        self.run(steps, &mut Results::none(), |own, inputs, _| work(own, inputs))
    }

    /// Calls `work` for each step, with its inputs and the room for its results.
    pub fn run<T>(
        &mut self,
        steps: impl Iterator<Item = Step<T>>,
        results: &mut Results<'_, '_>,
        mut work: impl FnMut(T, &[Resident<'_>], &mut [Room<'_>]) -> Result<()>,
    ) -> Result<()> {
        // Only numbers go further, so that the lanes are compiled once.
        let (mut steps, owns) = (steps, std::cell::RefCell::new(VecDeque::new()));
        let mut next = |is_held: &dyn Fn(&Step<()>) -> bool| {
            steps.by_ref().find_map(|Step { own, reads, write, units }| {
                let step = Step { own: (), reads, write, units };
                (!is_held(&step)).then(|| (owns.borrow_mut().push_back(own), step).1)
            })
        };
        self.drive(&mut next, results, &mut |inputs, outputs| {
            let own = owns.borrow_mut().pop_front().expect("steps are computed in their order");
            work(own, inputs, outputs)
        })
    }

    fn drive(&mut self, next: Next<'_>, results: &mut Results<'_, '_>, work: Work<'_>) -> Result<()> {
        let Self { session, ref feeds, lanes, ref mut idle, .. } = *self;
        let (in_place, outlets) = match results {
            Results::InPlace(rooms) => (&mut rooms[..], Outlets::new(&mut [])),
            Results::Sinks(sinks) => (&mut [][..], Outlets::new(sinks)),
        };
        let is_held = |step: &Step<()>| {
            let is_held = step.write.as_ref().is_some_and(|region| outlets.hold(region));
            session.monitor.advance(if is_held { step.units } else { 0 });
            is_held
        };
        let load = |Step { reads, write, .. }| (Cargo::new(feeds, reads, &outlets.types, write.as_ref()), write);
        let mut steps = std::iter::from_fn(|| next(&is_held)).map(load).fuse().peekable();
        let mut compute = |lane: &mut Lane, cargo: &Cargo, write: Option<Region>, sleeps: bool| {
            session.monitor.check()?;
            let (inputs, mut outputs) = lane.open(feeds, cargo, &outlets.types)?;
            if let Some(region) = &write {
                outputs.extend(in_place.iter_mut().map(|room| room.slice(region)));
            }
            let outcome = catching(|| work(&inputs, &mut outputs));
            // A buffer may be filled again, or freed, only once no kernel uses it.
            if cargo.is_empty() { outcome } else { outcome.and(session.engine.rest(sleeps)) }
        };
        let (Some(first), gpu) = (steps.next(), session.engine.gpu()) else { return Ok(()) };

        // A thread of the pool must not wait for a lane that may need the pool.
        if first.0.is_empty() || steps.peek().is_none() || lanes == 1 || threads::is_worker() {
            let mut lane = idle.pop().unwrap_or_default();
            for (cargo, write) in [first].into_iter().chain(steps) {
                lane.read(feeds, &cargo, gpu).and_then(|first| lane.upload(&cargo, first))?;
                compute(&mut lane, &cargo, write, false)?;
                lane.download(&cargo).and_then(|()| lane.write(&cargo, &outlets))?;
            }
            idle.push(lane);
            return Ok(());
        }

        let (monitor, pool, clock, has_failed) =
            (session.monitor, threads::current(), clock::current(), AtomicBool::new(false));
        let go_on = || if has_failed.load(Relaxed) { Err(Error::Cancelled) } else { monitor.check() };
        // A lane's trip: it writes what was `done` in it, and reads what is `coming`.
        let trip = |mut lane: Lane, done: Option<Cargo>, coming: Option<Cargo>, [writing, reading]: [Turn; 2]| {
            let _current = gpu.map(Gpu::enter).transpose()?;
            let downloaded = done.as_ref().map_or(Ok(()), |cargo| lane.download(cargo));
            let write = || done.iter().try_for_each(|cargo| monitor.check().and_then(|()| lane.write(cargo, &outlets)));
            writing.take(|| downloaded.and_then(|()| ({ write })()))?;
            let read = || coming.as_ref().map(|cargo| go_on().and_then(|()| lane.read(feeds, cargo, gpu))).transpose();
            if let Some((cargo, first)) = coming.as_ref().zip(reading.take(read)?) {
                lane.upload(cargo, first)?;
            }
            Ok((lane, coming))
        };
        let trip = |lane, done, coming, turns| {
            let heeded =
                || clock::using(clock.clone(), Phase::Idle, || monitor.heeded(|| trip(lane, done, coming, turns)));
            if let Some(pool) = &pool { threads::using(pool, heeded) } else { heeded() }
        };
        let (mut steps, mut queues) = ([first].into_iter().chain(steps), [Queue::default(), Queue::default()]);
        std::thread::scope(|scope| {
            let mut send = |lane: Lane, done: Option<Cargo>, step: Option<(Cargo, Option<Region>)>| {
                let ((coming, write), turns, trip) = (step.unzip(), queues.each_mut().map(Queue::next), &trip);
                threads::spawn(scope, move || trip(lane, done, coming, turns)).map(|thread| (thread, write.flatten()))
            };
            let outcome = catching(|| {
                let mut trips = VecDeque::new();
                for step in steps.by_ref().take(lanes) {
                    trips.push_back(send(idle.pop().unwrap_or_default(), None, Some(step))?);
                }
                while let Some((thread, write)) = trips.pop_front() {
                    let (mut lane, cargo) = timed(Phase::Idle, || threads::join(thread))?;
                    let Some(cargo) = cargo else {
                        idle.push(lane);
                        continue;
                    };
                    compute(&mut lane, &cargo, write, true)?;
                    trips.push_back(send(lane, Some(cargo), steps.next())?);
                }
                Ok(())
            });
            outcome.inspect_err(|_| has_failed.store(true, Relaxed))
        })
    }
}

/// Gives the next step that is not held.
type Next<'a> = &'a mut dyn FnMut(&dyn Fn(&Step<()>) -> bool) -> Option<Step<()>>;
type Work<'a> = &'a mut dyn FnMut(&[Resident<'_>], &mut [Room<'_>]) -> Result<()>;
