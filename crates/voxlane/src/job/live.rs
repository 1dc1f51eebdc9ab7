//! A job on frames that come one after another.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Arrays, Call, Finding, Job, Plan, Take, Work, Yields};
use crate::array::{pick, shape_text};
use crate::{Arrangement, DType, Device, Error, GpuStream, GpuView, Options, Outline, Result, Sink, Source, Table};

/// A pipeline or a bead tracker that takes frames as they come, from [`Pipeline::live`](crate::Pipeline::live) or
/// [`Beads::live`](crate::Beads::live). The column `frame` counts on from one call to the next. No pixel is read after
/// its call, so a camera may fill the same buffer again.
///
/// It is also a [`Job`], for frames that are images or on a GPU. Each run of a plan is then the next part of the film.
///
/// ```
/// use voxlane::{Options, Pipeline, View};
///
/// let mut live = Pipeline::new().centroid().live()?;
/// for number in 0..3 {
///     let rows = live.push(&View::from_slice(&[0u8, 9, 0, 0], &[2, 2])?, Options::new())?;
///     assert_eq!(rows.column("frame").unwrap().as_slice::<i64>().unwrap(), [number]);
/// }
/// # Ok::<(), voxlane::Error>(())
/// ```
pub struct Live {
    job: Box<dyn Job>,
    past: Arc<Mutex<Past>>,
}

/// What has come so far.
#[derive(Default)]
struct Past {
    /// The size and type of the first frame.
    kind: Option<(Vec<usize>, DType)>,
    /// The frames, and the steps along their axis of time.
    frames: usize,
    moments: usize,
}

fn lock(past: &Mutex<Past>) -> MutexGuard<'_, Past> {
    past.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Live {
    pub(crate) fn new(job: impl Job + 'static) -> Self {
        Self { job: Box::new(job), past: Arc::default() }
    }

    /// The rows of the next frame, or of a stack of the next few.
    pub fn push(&mut self, frames: &dyn Source, options: Options<'_>) -> Result<Table> {
        let mut call = Call::new(Outline::of(frames, None));
        call.options = options;
        self.plan(&call)?.table(Arrays::of(frames), options)
    }
}

impl Job for Live {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        let plan = self.job.plan(call)?;
        let (leading, sides) = plan.order.split_at(plan.order.len() - 2);
        let kind = (pick(&plan.input.shape, sides), plan.input.dtype);
        let mut past = lock(&self.past);
        let first = past.kind.get_or_insert_with(|| kind.clone());
        if *first != kind {
            let [first, own] = [&*first, &kind].map(|(size, dtype)| format!("{} of {dtype}", shape_text(size)));
            let problem = format!("one is {own}, but the first was {first}; start again for frames of another kind");
            return Err(Error::argument("frames", problem));
        }
        if plan.yields != Yields::Table {
            return Ok(plan);
        }
        let time = leading.iter().find(|&&axis| plan.input.meta.is_some() && plan.input.letter(axis) == 't');
        let moments = time.map_or(0, |&axis| plan.input.shape[axis]);
        let frames = pick(&plan.input.shape, leading).iter().product();
        let (job, input, warnings) = (plan.job, plan.input.clone(), plan.warnings.clone());
        let alignments = Arrays::of(Arrangement::identity(&input.shape));
        let mut whole = Plan::new(job, input, alignments, Part { plan, past: self.past.clone(), frames, moments });
        whole.yields = Yields::Table;
        // Once is enough.
        whole.warnings = if past.frames == 0 { warnings } else { Vec::new() };
        Ok(whole)
    }
}

/// The next frames.
struct Part {
    plan: Plan,
    past: Arc<Mutex<Past>>,
    frames: usize,
    moments: usize,
}

impl Part {
    /// Lets `run` make the rows, and numbers them after those before.
    fn counted<T>(&self, take: Take<'_>, run: impl FnOnce(Take<'_>) -> Result<T>) -> Result<T> {
        let before = {
            let past = lock(&self.past);
            [("frame", past.frames), ("t", if self.moments > 0 { past.moments } else { 0 })]
        };
        let result = run(&mut |mut finding| {
            if let Finding::Rows(rows) = &mut finding {
                before.into_iter().for_each(|(name, count)| add(rows, name, count));
            }
            take(finding)
        })?;
        let mut past = lock(&self.past);
        past.frames += self.frames;
        past.moments += self.moments;
        Ok(result)
    }
}

/// Adds to a column of indices, which has a longer name if one of the user's has taken its own.
fn add(rows: &mut Table, name: &str, count: usize) {
    let is_it = |own: &str| own.strip_suffix("_index").unwrap_or(own) == name;
    if let Some((_, column)) = rows.columns.iter_mut().find(|(own, column)| is_it(own) && column.dtype() == DType::I64)
    {
        bytemuck::cast_slice_mut::<_, i64>(column.as_bytes_mut()).iter_mut().for_each(|index| *index += count as i64);
    }
}

impl Work for Part {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.counted(take, |take| self.plan.run(arrays, outputs, take, options))
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.counted(take, |take| self.plan.run_on_gpu(stream, arrays, outputs, take, options))
    }
}
