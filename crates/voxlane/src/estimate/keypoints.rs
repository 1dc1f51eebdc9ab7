//! The keypoints that pictures are registered by: SIFT's, at each frame's own contrast.

use crate::array::{Indices, shape_text};
use crate::cpu::memory;
use crate::{Arranged, Arrangement, Arrays, Call, Device, Finding, GpuStream, GpuView, Job, Layout, Options, Plan};
use crate::{Array, Error, Features, Outline, Progress, Report, Result, Sift, Sink, Source, Take, View, Work};

/// The time of matching grows with the square of the keypoints, and more would add little accuracy.
const MOST_KEYPOINTS: usize = 8000;
/// The pixels from which a frame's range is judged; and more of them if those are all alike.
const SAMPLES: [usize; 2] = [1 << 15, 1 << 22];
/// The share of the pixels at each end that is no part of the usual range.
const TAIL: f64 = 0.005;
/// White lies so many times as far above black as the brightest of those pixels, as they may miss small spots.
const HEADROOM: f64 = 4.0;

/// The job that finds the [`Features`] of each frame for an [`Estimator`](super::Estimator).
///
/// It takes images as [`Sift`] does. But black, white and the least contrast follow from each frame's own values, so
/// floats of any range, dim pictures and films that bleach need no settings. It keeps the 8000 strongest keypoints.
#[derive(Clone, Copy, Debug, Default)]
pub struct Landmarks;

impl Landmarks {
    /// Those of one picture, which is `(y, x)` or `(y, x, channel)`.
    pub fn of(self, picture: &dyn Source, options: Options<'_>) -> Result<Features> {
        if !matches!(picture.shape(), [_, _] | [_, _, 1..=4]) {
            let problem = format!("its shape is {}; pass one picture", shape_text(picture.shape()));
            return Err(Error::argument("picture", problem));
        }
        let mut found = Features::default();
        let keep = &mut |finding| {
            if let Finding::Features(features) = finding {
                found = features;
            }
            Ok(())
        };
        self.plan(&Call::new(Outline::of(picture, None)))?.run(Arrays::of(picture), &mut [], keep, options)?;
        Ok(found)
    }
}

impl Job for Landmarks {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("estimate", &[])?;
        let sift = Sift::new().plan(call)?;
        let crate::Yields::Features(batch) = &sift.yields else { unreachable!("SIFT gives features") };
        let mut plan = Plan::new("estimate", sift.input, sift.alignments, EachFrame { batch: batch.clone() });
        (plan.order, plan.yields) = (sift.order, sift.yields);
        Ok(plan)
    }
}

struct EachFrame {
    /// The lengths of the axes that count frames.
    batch: Vec<usize>,
}

impl EachFrame {
    /// Calls `find` with each frame of an array of this shape as `(y, x, channel)`, without an alpha; and with options
    /// whose progress counts all frames.
    fn run(
        &self,
        shape: &[usize],
        options: Options<'_>,
        mut find: impl FnMut(Arrangement, Options<'_>) -> Result<()>,
    ) -> Result<()> {
        let (frames, leading) = (Indices(self.batch.clone()), self.batch.len());
        let mut sides = [&vec![1; leading], &shape[leading..]].concat();
        sides.iter_mut().skip(leading + 2).for_each(|channels| *channels = if *channels < 3 { 1 } else { 3 });
        for (number, mut start) in frames.iter().enumerate() {
            start.resize(shape.len(), 0);
            let frame = Arrangement::cutting(shape, &start, &sides).reordered(&Vec::from_iter(leading..shape.len()));
            let progress = |own: Progress| {
                let whole = Progress { done: number as u64 + own.done, total: frames.len() as u64 };
                options.progress.map_or(std::ops::ControlFlow::Continue(()), |callback| callback(whole))
            };
            let report = |report: &Report| {
                options.report.iter().filter(|_| number == 0 || report.warning.is_some()).for_each(|tell| tell(report));
            };
            let report = options.report.map(|_| &report as _);
            find(frame, Options { report, ..options }.progress(&progress))?;
        }
        Ok(())
    }
}

impl Work for EachFrame {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let mut device = Device::Cpu;
        self.run(arrays.input.shape(), options, |frame, options| {
            let frame = Arranged::new(arrays.input, frame);
            let is_copied = frame.as_view().is_none();
            let held = usize::from(is_copied) * frame.shape().iter().product::<usize>() * frame.dtype().size();
            let rest = |bytes: u64| bytes.checked_sub(held as u64).ok_or_else(|| Error::too_little_memory(2 * held));
            let options = Options { memory: options.memory.map(rest).transpose()?, ..options };
            let copy = is_copied.then(|| frame.to_array()).transpose()?;
            let view = copy.as_ref().map(|copy| copy.view()).or(frame.as_view()).expect("it is in memory");
            // SAFETY: a thinned layout has only elements of the view.
            let sample = |layout| unsafe { View::from_raw_parts(view.ptr, layout) }.to_array();
            let job = tuned(&view.layout, sample)?.options(options);
            device = job.run_each(&view, &mut |features| take(Finding::Features(features)))?;
            Ok(())
        })?;
        Ok(device)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        _: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.run(arrays.input.shape(), options, |frame, options| {
            let view = frame.on_gpu(arrays.input).expect("the frame lies within the input");
            let sample = |layout| GpuView { address: view.address, layout }.to_host(stream);
            let job = tuned(&view.layout, sample)?.options(options);
            job.run_on_gpu(stream, &view)?.into_iter().map(Finding::Features).try_for_each(&mut *take)
        })
    }
}

/// An even grid of about `most` elements of a frame.
fn thinned(frame: &Layout, most: usize) -> Layout {
    let step = (frame.len() / most).isqrt() | 1;
    let mut layout = frame.clone();
    for axis in 0..2 {
        layout.shape[axis] = frame.shape[axis].div_ceil(step);
        layout.strides[axis] *= step as isize;
    }
    layout
}

/// The finite values of a frame, with colours made grey as SIFT does.
fn greys(frame: &Array) -> Result<Vec<f64>> {
    let weights: &[f64] = if frame.shape().get(2) == Some(&3) { &[0.299, 0.587, 0.114] } else { &[1.0] };
    let flat = View::from_bytes(frame.as_bytes(), Layout::c_order(frame.dtype(), &[frame.shape().iter().product()])?)?;
    let grey = |first: usize| weights.iter().zip(first..).map(|(weight, at)| weight * flat.get(&[at]).to_f64()).sum();
    Ok(memory::collect((0..flat.shape()[0]).step_by(weights.len()).map(grey).filter(|value: &f64| value.is_finite())))
}

/// That of all but the tails, unless those values are all alike.
fn usual_range(values: &mut [f64]) -> Option<[f64; 2]> {
    let last = values.len().checked_sub(1)?;
    let tail = (TAIL * last as f64) as usize;
    let [low, high] = [tail, last - tail].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    (low < high).then_some([low, high])
}

/// SIFT for a frame, of which `sample` fetches some elements. Its usual range counts as that from black to white would.
fn tuned<'a>(frame: &Layout, sample: impl Fn(Layout) -> Result<Array>) -> Result<Sift<'a>> {
    let job = Sift::new().max_features(MOST_KEYPOINTS);
    let job = if frame.shape.len() > 2 { job.channel_axis(-1) } else { job };
    for most in SAMPLES {
        let mut values = greys(&sample(thinned(frame, most))?)?;
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let greatest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        // A frame's padding, or an area that is saturated, says nothing of its contrast.
        values.retain(|&value| least < value && value < greatest);
        let [low, high] = usual_range(&mut values).unwrap_or([least, greatest]);
        let usual = high - low;
        if usual > 0.0 {
            // A value that marks missing data, or a hot pixel, must not take the digits of the rest.
            let black = least.max(low - 4.0 * usual);
            let span = HEADROOM * (greatest - black).min(1000.0 * usual);
            return Ok(job.intensity_range(black, black + span).contrast_threshold(0.04 * usual / span));
        }
    }
    Ok(job.intensity_range(0.0, 1.0))
}
