//! The plan of a job whose results lie on the input's grid, and depend on it within a halo.

use std::fmt::Display;
use std::sync::Arc;

use super::{Arrays, Call, Plan, Reach, Take, Work};
use crate::chain::Fusion;
use crate::run::{self, Mask, Stencil};
use crate::{Arranged, Arrangement, Device, GpuStream, GpuView, Options, Outline, Result, Sink, Source};

/// A plan without outputs for `stencil` along these axes of `image`. `arguments` shows all that it was made from.
pub(crate) fn stencil_plan(
    call: &Call<'_>,
    image: Outline,
    axes: &[usize],
    stencil: impl Stencil + Send + 'static,
    arguments: impl Display + Send + Sync + 'static,
) -> Result<Plan> {
    let alignments = call.align(&image, axes)?;
    let reach = stencil.halo().iter().copied().map(if stencil.wraps() { Reach::Around } else { Reach::Halo }).collect();
    let stencil = Arc::new(stencil);
    let mut plan = Plan::new(stencil.name(), image, alignments, Sliding { stencil: stencil.clone(), arguments });
    (plan.reach, plan.needs_dense_outputs, plan.fusion) = (reach, false, Fusion::Stencil(stencil));
    Ok(plan)
}

pub(crate) struct Sliding<S, A> {
    pub stencil: Arc<S>,
    pub arguments: A,
}

/// The axes along which a mask does not repeat, and the mask with only those.
fn own_axes(mask: &[usize], input: &[usize]) -> (Vec<usize>, Arrangement) {
    let axes = Vec::from_iter((0..input.len()).filter(|&axis| mask[axis] == input[axis]));
    let without_the_rest = Arrangement::reordering(mask, axes.iter().copied().map(Some));
    (axes, without_the_rest)
}

impl<S: Stencil + Send, A: Display + Send + Sync> Work for Sliding<S, A> {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let Some(mask) = arrays.mask else { return run::run(&*self.stencil, arrays.input, None, outputs, &options) };
        let (axes, arrangement) = own_axes(mask.shape(), arrays.input.shape());
        let mask = Mask { source: &Arranged::new(mask, arrangement), axes };
        run::run(&*self.stencil, arrays.input, Some(&mask), outputs, &options)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        GpuView::check_apart(outputs, arrays.input, arrays.mask)?;
        let shape = arrays.input.shape();
        let mask = arrays.mask.and_then(|mask| {
            let (axes, arrangement) = own_axes(mask.shape(), shape);
            Some(arrangement.on_gpu(mask)?.repeated(&axes, shape))
        });
        run::run_resident(&*self.stencil, arrays.input, mask, outputs, stream, &options)
    }

    fn fingerprint(&self) -> Option<String> {
        Some(self.arguments.to_string())
    }
}
