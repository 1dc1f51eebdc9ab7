//! Tracking beads in an image, of which each channel is a frame wherever it lies.

use super::Beads;
use crate::array::pick;
use crate::job::Naming;
use crate::{
    Arrays, Call, Device, Finding, GpuStream, GpuView, Job, Options, Plan, Result, Sink, Source, Take, Work, Yields,
};

impl Job for Beads {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("tracking", &[])?;
        let (image, order) = call.pictures()?;
        self.checked(&pick(&image.shape, &order))?;
        let (naming, alignments) = (Naming::of_frames(&image, &order[..order.len() - 2]), call.align(&image, &[])?);
        let mut plan = Plan::new("beads", image, alignments, self.clone()).framed(order, 2);
        (plan.yields, plan.naming) = (Yields::Table, Some(naming));
        Ok(plan)
    }
}

impl Work for Beads {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.run_each(arrays.input, options, &mut |rows| take(Finding::Rows(rows)))
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        _: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        take(Finding::Rows(self.run_on_gpu(stream, arrays.input, options)?))
    }
}
