//! A threshold for each frame, from its histogram.

pub(super) mod tallies;

use super::cutting::{Cutting, Needs, reads};
use super::keys::{Keys, Reader};
use super::{Framing, Running, Stack, Task};
use crate::cpu::memory;
use crate::cuda::{Buffer, GpuView, copy_dense};
use crate::run::{Cost, Engine, Executor, Input, Region, Results, Session};
use crate::stat::histogram::{Bins, FINE_BINS, Sample, Tally};
use crate::{
    Arrays, Call, Criterion, DType, Error, Job, Layout, Meta, Origin, Outline, Output, Plan, Result, Table, View,
};
use tallies::{Histogram, Survey};

/// Integers within such a range get a bin each.
const EXACT_BINS: u64 = 1 << 22;

/// The level above which the values of each frame are objects, as an `f64`. NaN and infinities take no part, and a frame
/// without any other value gives NaN.
///
/// ```
/// use voxlane::{Array, Criterion, Deferred, Options, Thresholding};
///
/// let image = Deferred::of(Array::from_slice(&[10u8, 12, 11, 90, 95], &[5])?, None);
/// let level = image.apply(&Thresholding::new(Criterion::Otsu))?.compute(Options::new())?;
/// assert_eq!(level.as_slice::<f64>().unwrap(), [12.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Thresholding {
    criterion: Criterion,
    keepdims: bool,
}

impl Thresholding {
    /// Its plan may have a mask.
    pub fn new(criterion: Criterion) -> Self {
        Self { criterion, keepdims: false }
    }

    /// Whether the axes of a frame stay in the result, with the length 1.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Self { keepdims, ..self }
    }
}

impl Job for Thresholding {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("threshold", &["mask"])?;
        let (image, axes) = call.window(None, None, None)?;
        Layout::c_order(DType::F64, &image.shape)?;
        let framing = Framing::along(image, axes);
        let (image, leading) = (&framing.image, framing.split().0);
        let kept = Vec::from_iter((0..image.shape.len()).filter(|axis| self.keepdims || leading.contains(axis)));
        let along = |&axis: &usize| {
            if leading.contains(&axis) { (image.shape[axis], Origin::same(axis)) } else { (1, Origin::Collapsed(axis)) }
        };
        let (shape, origins) = kept.iter().map(along).unzip();
        let meta = image.meta.as_ref().map(|meta| Meta { affine: None, ..meta.keeping(&kept) });
        let order = (0..kept.len()).filter(|&place| leading.contains(&kept[place])).collect();
        let mut plan =
            framing.plan(call, "threshold", Running(Choosing { stack: framing.stack(), criterion: self.criterion }))?;
        plan.outputs =
            vec![Output::new("threshold", Outline { shape, dtype: DType::F64, meta }, origins).written_as(order)];
        Ok(plan)
    }
}

/// The blocks of an input and of its mask.
pub(super) struct Scans<'a> {
    executor: Executor<'a>,
    stack: &'a Stack,
    cutting: Cutting,
    inputs: usize,
    keys: Keys,
}

impl<'a> Scans<'a> {
    /// For a stack that has voxels.
    pub fn new(session: &'a Session<'a>, stack: &'a Stack, arrays: &Arrays<Input<'a>>) -> Self {
        let mut executor = Executor::new(session, [arrays.input].into_iter().chain(arrays.mask));
        let needs = Needs { least: vec![1; stack.ndim], scratch: &|frames, _| frames * size_of::<Survey>() };
        let cutting = Cutting::new(stack, &mut executor, &Results::none(), needs);
        Self {
            executor,
            stack,
            cutting,
            inputs: 1 + usize::from(arrays.mask.is_some()),
            keys: Keys(arrays.input.dtype()),
        }
    }

    /// That of each frame, with or without its infinities.
    pub fn survey(&mut self, is_finite: bool, share: f64) -> Result<Vec<Survey>> {
        let (session, mut all) = (self.executor.session(), memory::zeros::<Survey>(self.stack.frames()));
        self.executor.scan(
            self.cutting.all().map(|(first, block)| (first, reads(&block, self.inputs))),
            |first, read| {
                let block = self.stack.of(read[0].shape());
                // SAFETY: the block is resident, and has so many frames.
                unsafe {
                    tallies::survey(
                        session,
                        &Reader::new(&read[0], read.get(1)),
                        is_finite,
                        &mut all[first..][..block.frames()],
                    )
                }?;
                session.advance(share * block.voxels() as f64 / self.stack.voxels() as f64)
            },
        )?;
        Ok(all)
    }
}

/// One frame as a sample.
struct Frame<'s, 'a> {
    scans: &'s mut Scans<'a>,
    /// Along the axes of the batch.
    place: Region,
    least: u64,
}

impl Frame<'_, '_> {
    fn histogram(&mut self, bins: Bins, watched: Option<usize>) -> Result<Histogram> {
        let Scans { executor, cutting, inputs, .. } = self.scans;
        let (session, mut histogram) = (executor.session(), Histogram::new(bins, self.least, watched));
        executor.scan(cutting.blocks(&self.place).map(|block| ((), reads(&block, *inputs))), |(), read| {
            // SAFETY: the block is resident.
            unsafe { histogram.add(session, &Reader::new(&read[0], read.get(1))) }?;
            session.advance(0.0)
        })?;
        Ok(histogram)
    }
}

impl Sample for Frame<'_, '_> {
    fn count(&mut self, bins: Bins) -> Result<Vec<Tally>> {
        Ok(memory::collect((0..).zip(self.histogram(bins, None)?.counts).filter(|&(_, count)| count > 0)))
    }

    fn highest(&mut self, bins: Bins, bin: usize) -> Result<f64> {
        let key = self.histogram(bins, Some(bin))?.highest;
        Ok(self.scans.keys.value(key))
    }
}

struct Choosing {
    stack: Stack,
    criterion: Criterion,
}

impl Choosing {
    fn levels(&self, session: &Session<'_>, arrays: &Arrays<Input<'_>>) -> Result<Vec<f64>> {
        if self.stack.voxels() == 0 {
            return Ok(memory::filled(f64::NAN, self.stack.frames()));
        }
        let (scans, mut levels) = (&mut Scans::new(session, &self.stack, arrays), Vec::new());
        let (keys, frames) = (scans.keys, crate::array::Indices(self.stack.leading().into()));
        for (number, survey) in scans.survey(true, 0.4)?.into_iter().enumerate() {
            let [least, most] =
                [survey.least(), survey.most].map(|key| if survey.most == 0 { f64::NAN } else { keys.value(key) });
            let range =
                if keys.0.is_float() { most - least } else { survey.most.saturating_sub(survey.least()) as f64 };
            if range == f64::INFINITY || (range > 0.0 && (FINE_BINS as f64 / range).is_infinite()) {
                return Err(Error::argument(
                    "array",
                    format!("no bins fit its values from {least:e} to {most:e}; scale or clip them"),
                ));
            }
            let is_exact = survey.has_fractions == 0
                && range < if keys.0.is_float() { FINE_BINS as f64 } else { EXACT_BINS as f64 };
            let place = Region { start: frames.get(number), shape: vec![1; frames.0.len()] };
            let frame = &mut Frame { scans, place, least: survey.least() };
            levels.push(if range > 0.0 { self.criterion.level(frame, [least, range], is_exact)? } else { least });
            session.advance(0.6 / frames.len() as f64)?;
        }
        Ok(levels)
    }
}

impl Task for Choosing {
    fn stack(&self) -> &Stack {
        &self.stack
    }

    fn cost(&self) -> Cost {
        let cost = self.stack.cost("threshold", [2e-9, 5e-12], 4);
        Cost { gpu_seconds: cost.gpu_seconds + 4e-5 * self.stack.frames() as f64, ..cost }
    }

    fn run(&self, session: &Session<'_>, arrays: Arrays<Input<'_>>, results: Results<'_, '_>) -> Result<Option<Table>> {
        let levels = self.levels(session, &arrays)?;
        let view = View::from_slice(&levels, self.stack.leading())?;
        match (results, session.engine) {
            _ if levels.is_empty() => {}
            (Results::Sinks(sinks), _) => sinks[0].write(&vec![0; view.shape().len()], &view)?,
            (Results::InPlace(mut rooms), Engine::Cpu(..)) => rooms[0].on_host()?.copy_from(&view),
            (Results::InPlace(mut rooms), Engine::Gpu(stream)) => {
                let buffer = Buffer::filled(stream, &levels)?;
                let from = GpuView { address: buffer.address, layout: view.layout };
                // SAFETY: the room is checked to be dense, with a place for each level.
                unsafe { copy_dense(stream, &from, DType::F64, rooms[0].dense(DType::F64, levels.len())) }?;
            }
        }
        Ok(None)
    }
}
