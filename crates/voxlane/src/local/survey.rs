//! Grey levels that start at the least value need a pass over all of the input first.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::plan::Plan;
use crate::cuda::Buffer;
use crate::job::Sliding;
use crate::{
    Array, Arrays, Device, GpuStream, GpuView, Layout, Options, Progress, Reduce, Result, Sink, Source, Stat, Take,
    Work,
};

const STATS: [Stat; 3] = [Stat::Count, Stat::Min, Stat::Max];

/// Runs a reduction of [`STATS`] over so many voxels, which can be cancelled but tells nothing. It gives the least and the
/// greatest value, the wrong way round if there is none.
fn survey(voxels: usize, options: Options<'_>, run: impl FnOnce(Reduce<'_>) -> Result<Vec<Array>>) -> Result<[f64; 2]> {
    let waiting = Progress { done: 0, total: voxels as u64 };
    let may_cancel = |_| options.progress.map_or(ControlFlow::Continue(()), |report| report(waiting));
    let found = run(Reduce::new(&STATS).options(options.limits().progress(&may_cancel).report(&|_| {})))?;
    let [count, least, most] = [0, 1, 2].map(|i| found[i].view().get(&[]).to_f64());
    Ok(if count > 0.0 { [least, most] } else { [f64::INFINITY, f64::NEG_INFINITY] })
}

/// The mask broadcasts to the input.
pub(super) fn on_host(input: &dyn Source, mask: Option<&dyn Source>, options: Options<'_>) -> Result<[f64; 2]> {
    survey(input.shape().iter().product(), options, |job| mask.into_iter().fold(job, Reduce::mask).run(input))
}

pub(super) fn on_gpu(
    given: &GpuStream,
    input: &GpuView,
    mask: Option<&GpuView>,
    options: Options<'_>,
) -> Result<[f64; 2]> {
    survey(input.layout.len(), options, |job| {
        let (stream, types) = (given.open()?, job.result_types(input.shape(), input.dtype())?);
        let _current = stream.gpu().enter()?;
        let buffer = Buffer::pooled(&stream, 16 * STATS.len())?;
        let view =
            |(dtype, at)| Ok(GpuView { address: buffer.address + 16 * at, layout: Layout::c_order(dtype, &[])? });
        let views = types.into_iter().zip(0u64..).map(view).collect::<Result<Vec<_>>>()?;
        job.run_on_gpu(given, input, mask, &views)?;
        let fetch = |view: &GpuView| {
            let mut result = Array::zeros(view.dtype(), &[])?;
            // SAFETY: the view has this element.
            unsafe { stream.download(view.address, result.as_bytes_mut()) }.map(|()| result)
        };
        views.iter().map(fetch).collect()
    })
}

/// The work of a plan that [needs](Plan::needs_survey) that pass.
pub(super) struct Surveying {
    pub stencil: Plan,
    pub arguments: String,
}

impl Surveying {
    fn then(&self, survey: impl FnOnce() -> Result<[f64; 2]>) -> Result<impl Work> {
        Ok(Sliding { stencil: Arc::new(self.stencil.clone().surveyed(survey)?), arguments: "" })
    }
}

impl Work for Surveying {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.then(|| on_host(arrays.input, arrays.mask, options))?.on_host(arrays, outputs, take, options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.then(|| on_gpu(stream, arrays.input, arrays.mask, options))?.on_gpu(stream, arrays, outputs, take, options)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.arguments.clone())
    }
}
