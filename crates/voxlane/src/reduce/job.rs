//! `reduce` on an image.

use std::sync::Arc;

use super::Reduce;
use crate::chain::Fusion;
use crate::{Arrays, Axis, Call, Device, GpuStream, GpuView, Job, Meta, Options, Origin, Outline, Output, Plan, Reach};
use crate::{Result, Sink, Source, Take, Work};

impl Job for Reduce<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("reduce", &["mask"])?;
        let image = call.image(true)?;
        let all = Vec::from_iter(0..image.shape.len());
        let own = self.axes.as_ref().map(|axes| Vec::from_iter(axes.iter().copied().map(Axis::Number)));
        let reduced =
            call.axes.as_ref().or(own.as_ref()).map_or_else(|| Ok(all.clone()), |axes| image.find("axis", axes))?;
        let job = self.clone().axes(&Vec::from_iter(reduced.iter().map(|&axis| axis as isize)));
        let checked = Arc::new(job.checked(&image.shape, image.dtype, None)?);

        let kept = Vec::from_iter(all.iter().copied().filter(|axis| !reduced.contains(axis)));
        let axes = if self.keepdims { &all } else { &kept };
        let origins =
            axes.iter().map(|&axis| if kept.contains(&axis) { Origin::same(axis) } else { Origin::Collapsed(axis) });
        let shape = Vec::from_iter(axes.iter().map(|&axis| if kept.contains(&axis) { image.shape[axis] } else { 1 }));
        let meta = image.meta.as_ref().map(|meta| {
            let has_times = meta.axes.find('t').is_some_and(|axis| kept.contains(&axis));
            let meta = meta.keeping(axes);
            Meta { times: meta.times.clone().filter(|_| has_times), ..meta }
        });
        let order = if self.keepdims { kept.clone() } else { Vec::from_iter(0..kept.len()) };
        let output = |own: &crate::group::Output| {
            let outline = Outline { shape: shape.clone(), dtype: own.dtype, meta: meta.clone() };
            Output::new("", outline, origins.clone().collect()).of(own.stat).written_as(order.clone())
        };
        let outputs = checked.spec.outputs.iter().map(output).collect();
        let alignments = call.align(&image, &[])?;
        let mut plan = Plan::new("reduce", image, alignments, Reducing { job, checked: checked.clone() });
        kept.iter().for_each(|&axis| plan.reach[axis] = Reach::Halo(0));
        (plan.outputs, plan.fusion) = (outputs, Fusion::Columns(checked));
        Ok(plan)
    }
}

struct Reducing {
    job: Reduce<'static>,
    checked: Arc<super::Plan>,
}

impl Work for Reducing {
    fn fingerprint(&self) -> Option<String> {
        Some(self.job.to_string())
    }

    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.checked.run_into(arrays.input, arrays.mask, outputs, &options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.checked.run_on_gpu(stream, arrays.input, arrays.mask, outputs, &options)
    }
}
