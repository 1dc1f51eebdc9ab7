//! Gaussian filters and pyramids of an image.

use super::{Gaussian, ScaleSpace, plan};
use crate::image::InVoxels;
use crate::job::{Extents, stencil_plan};
use crate::{Arrays, Call, Device, Error, GpuStream, GpuView, Job, Options, Origin, Outline, Output, Plan, Result};
use crate::{Sink, Source, Take, Work};

impl Gaussian<'static> {
    /// The same along `axes` of `image`, with a sigma that has a unit in terms of the image's spacing.
    fn along(&self, call: &Call<'_>, image: &Outline, axes: &[usize], warnings: &mut Vec<String>) -> Result<Self> {
        let mut job = Self { axes: Some(axes.iter().map(|&axis| axis as isize).collect()), mask: None, ..self.clone() };
        if self.lengths.is_empty() {
            return Ok(job);
        }
        if self.spacing.is_some() {
            return Err(Error::argument("spacing", "a sigma with a unit takes the image's; leave it out"));
        }
        let sigma = InVoxels::new("sigma", &std::mem::take(&mut job.lengths), axes, &image.meta(), warnings)?;
        sigma.check_upright("sigma")?;
        Ok(Self { spacing: Some(call.spread(axes, &sigma.steps)), sigma: sigma.values, ..job })
    }
}

impl Job for Gaussian<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("gaussian", &["mask"])?;
        let counted = [("sigma", self.sigma.len()), ("order", self.order.len())].into_iter().find(|(_, len)| *len != 1);
        let is_flat = |count| self.sigma.iter().cycle().take(count).map(|&sigma| sigma == 0.0).collect();
        let extents = counted.map(|(name, count)| Extents { name, is_flat: is_flat(count) });
        let (image, axes) = call.window(self.axes.as_deref(), extents, self.spacing.as_deref())?;
        let mut warnings = Vec::new();
        let job = self.along(call, &image, &axes, &mut warnings)?;
        let stencil = plan::Plan::within(&job, &call.options, &image.shape, image.dtype)?;
        let (dtype, is_derivative) = (stencil.output, self.order.iter().any(|&order| order > 0));
        if is_derivative && !(dtype.is_float() || dtype.is_signed_integer()) {
            warnings.push(format!("negative derivatives become 0 in {dtype}; to keep them, choose a signed type"));
        }
        let origins = (0..image.shape.len()).map(Origin::same).collect();
        let mut output = Output::new("gaussian", Outline { dtype, ..image.clone() }, origins);
        output.keeps_unit = !is_derivative;
        let mut plan = stencil_plan(call, image, &axes, stencil, job)?;
        (plan.outputs, plan.warnings) = (vec![output], warnings);
        Ok(plan)
    }
}

/// The outputs are the Gaussians and the differences of each octave in turn. On the host they must be in memory.
impl Job for ScaleSpace<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("scale_space", &[])?;
        let (image, axes) = call.window(self.blur.axes.as_deref(), None, self.blur.spacing.as_deref())?;
        let mut warnings = Vec::new();
        let blur = self.blur.along(call, &image, &axes, &mut warnings)?;
        let mut job = self.clone();
        job.sigma = if self.blur.lengths.is_empty() { self.sigma } else { blur.sigma[0] };
        job.blur = Gaussian { sigma: vec![1.0], ..blur };
        let (dtype, shapes) = job.results(&image.shape, image.dtype)?;
        let output = |(number, shape): (usize, Vec<usize>)| {
            let step = |axis: usize| if axes.contains(&axis) { 1usize << (number / 2).min(62) } else { 1 };
            let meta = image.meta.clone().map(|mut meta| {
                axes.iter().for_each(|&axis| meta.shift(axis, 0.0, step(axis) as f64));
                meta.insert_unknown(0);
                meta
            });
            let kept = (0..image.shape.len()).map(|axis| Origin::Input { axis, first: 0, step: step(axis) });
            let name = format!("{} {}", ["gaussian", "dog"][number % 2], number / 2);
            Output::new(
                &name,
                Outline { shape, dtype, meta },
                [Origin::New("level".into())].into_iter().chain(kept).collect(),
            )
        };
        let outputs = shapes.into_iter().enumerate().map(output).collect();
        let mut plan = Plan::new("scale_space", image.clone(), call.align(&image, &axes)?, job);
        (plan.outputs, plan.warnings) = (outputs, warnings);
        Ok(plan)
    }
}

impl Work for ScaleSpace<'static> {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.clone().options(options).run_into(arrays.input, outputs)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.clone().options(options).run_on_gpu(stream, arrays.input, outputs)
    }
}
