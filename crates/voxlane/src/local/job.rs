//! `local` on an image.

use super::survey::Surveying;
use super::{Local, plan};
use crate::array::axes::spacing;
use crate::chain::Fusion;
use crate::cpu::catching;
use crate::job::stencil_plan;
use crate::{Call, Error, Job, Origin, Outline, Output, Plan, Result};

impl Local<'static> {
    /// The input, the window's axes, and the job with those and with any lengths in the image's spacing.
    fn measured(&self, call: &Call<'_>, warnings: &mut Vec<String>) -> Result<(Outline, Vec<usize>, Self)> {
        let (image, axes) = call.window(self.axes.as_deref(), self.window.extents(), self.spacing.as_deref())?;
        let mut job = Self { axes: Some(axes.iter().map(|&axis| axis as isize).collect()), mask: None, ..self.clone() };
        if let Some(steps) = job.window.measure(&axes, &image, warnings)? {
            if job.spacing.is_some() {
                return Err(Error::argument("spacing", "a radius with a unit takes the image's; leave it out"));
            }
            job.spacing = Some(call.spread(&axes, &steps));
        }
        Ok((image, axes, job))
    }

    /// Tells whether an offset along the last three axes lies in its window, which must be on those.
    pub(crate) fn footprint(&self, call: &Call<'_>) -> Result<impl Fn([isize; 3]) -> bool + use<>> {
        let (image, axes, job) = self.measured(call, &mut Vec::new())?;
        let slots = [3, 2, 1].map(|back| axes.iter().position(|&axis| axis + back == image.shape.len()));
        let spacing = spacing(job.spacing.as_deref(), &axes, image.shape.len())?;
        let footprint = catching(|| job.window.rasterize(&spacing, slots))?;
        Ok(move |offset: [isize; 3]| {
            footprint.holds(std::array::from_fn(|i| footprint.centre[i].wrapping_add_signed(offset[i])))
        })
    }
}

impl Job for Local<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("local", &["mask"])?;
        let mut warnings = Vec::new();
        let (image, axes, job) = self.measured(call, &mut warnings)?;
        let stencil = plan::Plan::within(&job, &call.options, &image.shape, image.dtype)?;
        let output = |own: &plan::Output| {
            let origins = (0..image.shape.len()).map(Origin::same).collect();
            Output::new("", Outline { dtype: own.dtype, ..image.clone() }, origins).of(own.stat)
        };
        let outputs = stencil.outputs.iter().map(output).collect();
        let mut plan = if stencil.needs_survey() {
            let alignments = call.align(&image, &axes)?;
            let mut plan = Plan::new("local", image, alignments, Surveying { stencil, arguments: job.to_string() });
            (plan.needs_dense_outputs, plan.fusion) = (false, Fusion::Stored);
            plan
        } else {
            stencil_plan(call, image, &axes, stencil, job)?
        };
        (plan.outputs, plan.warnings) = (outputs, warnings);
        Ok(plan)
    }
}
