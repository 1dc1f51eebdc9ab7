//! Tracking beads in an image, of which each channel is a frame wherever it lies.

use super::{Beads, FindBeads};
use crate::array::pick;
use crate::job::Naming;
use crate::{
    Arrays, Call, Device, Error, Finding, GpuStream, GpuView, Job, Options, Plan, Reach, Result, Sink, Source, Take,
    Work, Yields,
};

impl Job for Beads {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("tracking", &[])?;
        let (image, order) = call.pictures()?;
        self.field(&pick(&image.shape, &order))?;
        let (naming, alignments) = (Naming::of_frames(&image, &order[..order.len() - 2]), call.align(&image, &[])?);
        let mut plan = Plan::new("beads", image, alignments, self.clone()).framed(order, 2);
        (plan.yields, plan.naming) = (Yields::Table, Some(naming));
        // Where a bead is looked for depends on the frames before.
        plan.reach.fill(Reach::Whole);
        Ok(plan)
    }
}

impl Job for FindBeads {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("finding beads", &[])?;
        let (image, order) = call.pictures()?;
        self.check(&pick(&image.shape, &order))?;
        let alignments = call.align(&image, &[])?;
        let mut plan = Plan::new("find_beads", image, alignments, *self);
        (plan.yields, plan.order) = (Yields::Table, order);
        Ok(plan)
    }
}

impl Work for FindBeads {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        _: Options<'_>,
    ) -> Result<Device> {
        take(Finding::Rows(self.run(arrays.input)?)).map(|()| Device::Cpu)
    }

    fn on_gpu(&self, _: &GpuStream, _: Arrays<&GpuView>, _: &[GpuView], _: Take<'_>, _: Options<'_>) -> Result<()> {
        Err(Error::argument("frames", "they are on a GPU, but beads are proposed on the CPU; copy one frame there"))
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
