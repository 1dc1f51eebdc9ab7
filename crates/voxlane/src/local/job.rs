//! `local` on an image.

use super::{Local, plan};
use crate::job::stencil_plan;
use crate::{Call, Error, Job, Origin, Outline, Output, Plan, Result};

impl Job for Local<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("local", &["mask"])?;
        let (image, axes) = call.window(self.axes.as_deref(), self.window.extents(), self.spacing.as_deref())?;
        let mut job = Self { axes: Some(axes.iter().map(|&axis| axis as isize).collect()), mask: None, ..self.clone() };
        let mut warnings = Vec::new();
        if let Some(steps) = job.window.measure(&axes, &image, &mut warnings)? {
            if job.spacing.is_some() {
                return Err(Error::argument("spacing", "a radius with a unit takes the image's; leave it out"));
            }
            job.spacing = Some(call.spread(&axes, &steps));
        }
        let stencil = plan::Plan::within(&job, &call.options, &image.shape, image.dtype)?;
        let output = |own: &plan::Output| {
            let origins = (0..image.shape.len()).map(Origin::same).collect();
            Output::new("", Outline { dtype: own.dtype, ..image.clone() }, origins).of(own.stat)
        };
        let outputs = stencil.outputs.iter().map(output).collect();
        let mut plan = stencil_plan(call, image, &axes, stencil, job)?;
        (plan.outputs, plan.warnings) = (outputs, warnings);
        Ok(plan)
    }
}
