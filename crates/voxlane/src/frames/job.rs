//! A pipeline on an image, of which each channel is a frame wherever it lies.

use std::sync::Arc;

use super::particles::odd_above;
use super::step::Step;
use super::{Bandpass, Brush, Operand, Particles, Pipeline, plan};
use crate::array::pick;
use crate::cpu::catching;
use crate::image::InVoxels;
use crate::job::Naming;
use crate::{Arrangement, Array, Arrays, Call, DType, Device, Error, Finding, Fit, GpuStream, GpuView, Job, Layout};
use crate::{
    Length, Meta, Options, Origin, Outline, Output, Plan, Reach, Result, Sink, Source, Take, View, Work, Yields,
};

/// The frames that a pipeline is planned for.
struct Frames<'a> {
    call: &'a Call<'a>,
    image: Outline,
    /// The image's axes, with the rows and the columns last.
    order: Vec<usize>,
}

impl Frames<'_> {
    fn leading(&self) -> &[usize] {
        &self.order[..self.order.len() - 2]
    }

    fn axes(&self) -> &[usize] {
        &self.order[self.order.len() - 2..]
    }

    /// The image, cut to the window of `size` at `corner`.
    fn window(&self, corner: [usize; 2], size: [usize; 2]) -> Outline {
        let mut window = self.image.clone();
        for (side, &axis) in self.axes().iter().enumerate() {
            window.shape[axis] = size[side];
            window.meta.iter_mut().for_each(|meta| meta.shift(axis, corner[side] as f64, 1.0));
        }
        window
    }

    /// An operand that knows its axes, as a bare one of the size of a frame or of the windows. None if it is that already.
    fn aligned(&self, name: &'static str, array: &Array, meta: &Meta, pipeline: &Pipeline) -> Result<Option<Array>> {
        let own = Outline::of(array, Some(meta.clone()));
        let onto = |image: &Outline, ignores_geometry: bool| {
            let fit = Fit { name, axes: self.axes(), may_be_cropped: false, ignores_geometry };
            let alignment = fit.align(&own, image)?;
            if self.leading().iter().any(|&axis| alignment.axes()[axis].len > 1) {
                return Err(Error::argument(name, format!("its axes are {}; give one grey frame", meta.axes)));
            }
            let alignment = alignment.reordered(self.axes());
            if alignment.is_identity() && array.shape() == pick(&image.shape, self.axes()) {
                return Ok(None);
            }
            let view = alignment.view(&array.view()).expect("an operand covers the input");
            let layout = Layout { shape: pick(&image.shape, self.axes()), ..view.layout.clone() };
            // SAFETY: only axes that repeat, by a stride of 0, have become longer.
            unsafe { View::from_raw_parts(view.ptr, layout) }.to_array().map(Some)
        };
        onto(&self.image, self.call.ignore_geometry).or_else(|error| match pipeline.windows() {
            Some((corners @ [corner, ..], size)) => {
                onto(&self.window(*corner, size), self.call.ignore_geometry || corners.len() > 1).map_err(|_| error)
            }
            _ => Err(error),
        })
    }

    /// A sigma or radius in pixels.
    fn pixels(&self, name: &'static str, length: &Length, warnings: &mut Vec<String>) -> Result<f64> {
        let size = InVoxels::new(name, std::slice::from_ref(length), self.axes(), &self.image.meta(), warnings)?;
        size.check_upright(name)?;
        if (size.steps[0] / size.steps[1] - 1.0).abs() > 1e-3 {
            let problem = format!("{length} needs square pixels, but they are {} by {}", size.steps[0], size.steps[1]);
            return Err(Error::argument(name, format!("{problem}; resample the frames, or give a bare number")));
        }
        Ok(size.values[1] / size.steps[1])
    }

    /// The pipeline with bare operands, and its sizes in pixels.
    fn resolved(&self, pipeline: &Pipeline, warnings: &mut Vec<String>) -> Result<Pipeline> {
        let mut steps = pipeline.steps.clone();
        for step in &mut steps {
            let (Step::Subtract(Operand::Placed(array, meta)) | Step::Divide(Operand::Placed(array, meta))) = &**step
            else {
                continue;
            };
            let Some(operand) = self.aligned(step.name(), array, meta, pipeline)?.map(Operand::Image) else { continue };
            *step =
                Arc::new(if let Step::Subtract(_) = **step { Step::Subtract(operand) } else { Step::Divide(operand) });
        }
        for (index, name, length) in &pipeline.lengths {
            let step = &mut steps[*index];
            let pixels = self.pixels(step.name(), length, warnings)?;
            let brush = |brush: &Brush| match brush {
                Brush::Disc(_) => Brush::Disc(pixels),
                Brush::Square(_) => Brush::Square((pixels * (1.0 + 1e-6)) as usize),
            };
            *step = Arc::new(match (&**step, *name) {
                (Step::Gaussian(_), _) => Step::Gaussian(pixels),
                (Step::Erode(own), _) => Step::Erode(brush(own)),
                (Step::Dilate(own), _) => Step::Dilate(brush(own)),
                (Step::Open(own), _) => Step::Open(brush(own)),
                (Step::Close(own), _) => Step::Close(brush(own)),
                (Step::Bandpass(own), "sigma") => Step::Bandpass(Bandpass { sigma: pixels, ..*own }),
                (Step::Bandpass(own), "size") => Step::Bandpass(Bandpass { size: odd_above(pixels), ..*own }),
                (Step::Peaks(own), "diameter") => Step::Peaks(Particles { diameter: odd_above(pixels), ..*own }),
                (Step::Peaks(own), "separation") => Step::Peaks(own.separation(Some(pixels))),
                (other, _) => {
                    return Err(other.error(*index, format!("there is no such size as {length}; leave it out")));
                }
            });
        }
        Ok(Pipeline { steps, lengths: Vec::new(), ..*pipeline })
    }

    /// One window keeps its place in the world. Several lie along a new axis before the frame's, and have none.
    fn output(&self, corners: &[[usize; 2]], size: [usize; 2]) -> Output {
        let mut outline = Outline { dtype: DType::F32, ..self.window(corners[0], size) };
        let (mut origins, mut order) = (Vec::from_iter((0..self.order.len()).map(Origin::same)), self.order.clone());
        for (side, &axis) in self.axes().iter().enumerate() {
            origins[axis] = match corners {
                [corner] => Origin::Input { axis, first: corner[side], step: 1 },
                _ => Origin::Collapsed(axis),
            };
        }
        if corners.len() > 1 {
            let place = self.axes()[0].min(self.axes()[1]);
            outline.shape.insert(place, corners.len());
            origins.insert(place, Origin::New("window".into()));
            order.iter_mut().for_each(|axis| *axis += usize::from(*axis >= place));
            order.insert(self.leading().len(), place);
            outline.meta.iter_mut().for_each(|meta| (meta.affine, _) = (None, meta.insert_unknown(place)));
        }
        Output::new("frames", outline, origins).written_as(order)
    }
}

impl Job for Pipeline {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("a pipeline", &[])?;
        let (image, order) = call.pictures()?;
        let (frames, mut warnings) = (Frames { call, image, order }, Vec::new());
        let pipeline = frames.resolved(self, &mut warnings)?;
        let checked =
            catching(|| plan::Plan::new(&pipeline, &pick(&frames.image.shape, &frames.order), frames.image.dtype))?;
        let has_median = checked.images.iter().any(|operand| matches!(operand, Operand::Median));
        if has_median
            && frames.leading().iter().any(|&axis| frames.image.letter(axis) == 'c' && frames.image.shape[axis] > 1)
        {
            return Err(Error::argument("frames", "the median over the stack would mix their channels; select one"));
        }
        let mut outputs = Vec::from_iter(checked.gives_frames().then(|| frames.output(&checked.corners, checked.size)));
        outputs.iter_mut().for_each(|output| output.keeps_unit = pipeline.steps.iter().all(|step| step.keeps_unit()));
        let naming = Naming::of_frames(&frames.image, frames.leading());
        let alignments = Arrays::of(Arrangement::identity(&frames.image.shape));
        let mut plan = Plan::new("frames", frames.image, alignments, pipeline).framed(frames.order, 2);
        if has_median {
            plan.reach.fill(Reach::Whole);
        }
        if outputs.is_empty() {
            (plan.yields, plan.naming) = (Yields::Table, Some(naming));
        }
        (plan.outputs, plan.warnings) = (outputs, warnings);
        Ok(plan)
    }
}

impl Work for Pipeline {
    fn fingerprint(&self) -> Option<String> {
        let line = |(number, step): (usize, &Arc<Step>)| match &**step {
            Step::Subtract(Operand::Image(array) | Operand::Placed(array, _))
            | Step::Divide(Operand::Image(array) | Operand::Placed(array, _)) => {
                format!("\nstep {number}: {} {}", step.name(), array.digest())
            }
            _ => format!("\nstep {number}: {step:?}"),
        };
        Some(format!("job: frames{}", String::from_iter(self.steps.iter().enumerate().map(line))))
    }

    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        match outputs {
            [output] => self.run_into(arrays.input, *output, options),
            _ => self.run_each(arrays.input, options, &mut |rows| take(Finding::Rows(rows))),
        }
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        match outputs {
            [output] => self.run_into_on_gpu(stream, arrays.input, output, options),
            _ => take(Finding::Rows(self.run_on_gpu(stream, arrays.input, options)?)),
        }
    }
}
