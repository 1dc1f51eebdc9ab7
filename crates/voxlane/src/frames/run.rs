//! The ways to run a pipeline.

use super::Pipeline;
use super::operands::Operands;
use super::plan::Plan;
use super::steps::{self, Output};
use crate::array::shape_text;
use crate::cpu::catching;
use crate::image::no_spacing;
use crate::run::{Input, Once, Results, Session};
use crate::{Array, DType, Device, Error, GpuStream, GpuView, Layout, Options, Result, Sink, Source, Table};

/// In all of these, the last two axes of the frames are y and x, and progress counts frames.
impl Pipeline {
    /// Measures every window. The table begins with `frame`, which counts through the leading axes in C order, and
    /// `window`. Positions are in the whole frame.
    pub fn run(&self, frames: &dyn Source, options: Options<'_>) -> Result<Table> {
        Table::gather(|each| self.run_each(frames, options, each).map(drop))
    }

    /// As [`Self::run`], but hands the rows to `each` in order, in at least one batch, so that memory does not grow
    /// with the frames. Returns the device that did the work.
    pub fn run_each(
        &self,
        frames: &dyn Source,
        options: Options<'_>,
        each: &mut (dyn FnMut(Table) -> Result<()> + Send),
    ) -> Result<Device> {
        let (plan, mut done) = (self.checked(frames.shape(), frames.dtype(), true)?, 0);
        on_host(&plan, frames, options, &mut |run| run(Output::Rows(each, &mut done)))
    }

    /// As [`Self::run`], on `stream`, for frames that are on its GPU.
    pub fn run_on_gpu(&self, stream: &GpuStream, frames: &GpuView, options: Options<'_>) -> Result<Table> {
        let plan = self.checked(frames.shape(), frames.dtype(), true)?;
        Table::gather(|each| on_gpu(&plan, stream, frames, Output::Rows(each, &mut 0), options))
    }

    /// The shape of the `f32` frames that a pipeline without measurements gives: the leading axes, one for the windows
    /// if there are several, and y and x.
    pub fn result_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        // Every step suits this type, and none's shape depends on it.
        let plan = self.checked(shape, DType::U8, false)?;
        Ok(Layout::c_order(DType::F32, &plan.result_shape(&plan.leading))?.shape)
    }

    /// The frames that a pipeline without measurements gives.
    pub fn run_frames(&self, frames: &dyn Source, options: Options<'_>) -> Result<Array> {
        let mut result = Array::zeros(DType::F32, &self.result_shape(frames.shape())?)?;
        self.run_into(frames, &mut result, options).map(|_| result)
    }

    /// As [`Self::run_frames`], into `output`. Returns the device that did the work.
    pub fn run_into(&self, frames: &dyn Source, output: &mut dyn Sink, options: Options<'_>) -> Result<Device> {
        let plan = self.checked(frames.shape(), frames.dtype(), false)?;
        check_output(&plan, output.dtype(), output.shape())?;
        let mut output = [Once::new(output)];
        on_host(&plan, frames, options, &mut |run| run(Output::Frames(Results::Sinks(&mut Once::again(&mut output)))))
    }

    /// As [`Self::run_into`], on `stream`, for arrays that are on its GPU; it may return before the frames are written.
    /// The output must be dense and in C order.
    pub fn run_into_on_gpu(
        &self,
        stream: &GpuStream,
        frames: &GpuView,
        output: &GpuView,
        options: Options<'_>,
    ) -> Result<()> {
        let plan = self.checked(frames.shape(), frames.dtype(), false)?;
        check_output(&plan, output.dtype(), output.shape())?;
        GpuView::check_apart(std::slice::from_ref(output), frames, None)?;
        output.check_dense()?;
        on_gpu(&plan, stream, frames, Output::Frames(Results::on_gpu(std::slice::from_ref(output))), options)
    }

    fn checked(&self, shape: &[usize], dtype: DType, for_table: bool) -> Result<Plan<'_>> {
        if let Some((index, _, length)) = self.lengths.first() {
            return Err(no_spacing(self.steps[*index].name(), std::slice::from_ref(length)));
        }
        let plan = catching(|| Plan::new(self, shape, dtype))?;
        match (for_table, plan.gives_frames()) {
            (true, true) => {
                Err(Error::argument("pipeline", "it measures nothing; add a measurement, or use run_frames"))
            }
            (false, false) => Err(Error::argument("pipeline", "it has measurements, so it gives a table; use run")),
            _ => Ok(plan),
        }
    }
}

fn check_output(plan: &Plan<'_>, dtype: DType, shape: &[usize]) -> Result<()> {
    let wanted = plan.result_shape(&plan.leading);
    if (dtype, shape) == (DType::F32, &wanted) {
        return Ok(());
    }
    let (shape, wanted) = (shape_text(shape), shape_text(&wanted));
    Err(Error::argument("out", format!("it is {shape} of {dtype}; the frames need {wanted} of f32")))
}

/// Gives an attempt its output.
type Lend<'a> = &'a mut (dyn FnMut(&dyn Fn(Output<'_, '_>) -> Result<()>) -> Result<()> + Send);

fn on_host(plan: &Plan<'_>, frames: &dyn Source, options: Options<'_>, lend: Lend<'_>) -> Result<Device> {
    let (input, in_memory) = (Input::Host(frames), frames.as_view().is_some());
    let operands = Operands::new(plan, input, None, options)?;
    let work = |session: &Session<'_>| lend(&|output| steps::run(session, plan, &operands, input, output));
    Session::on_host(&options, (plan.frames(), plan.cost(), in_memory), work).map(|((), device)| device)
}

fn on_gpu(
    plan: &Plan<'_>,
    stream: &GpuStream,
    frames: &GpuView,
    output: Output<'_, '_>,
    options: Options<'_>,
) -> Result<()> {
    let input = Input::Gpu(frames);
    let operands = Operands::new(plan, input, Some(stream), options)?;
    let work = |session: &Session<'_>| steps::run(session, plan, &operands, input, output);
    Session::on_gpu(&options, stream, (plan.frames(), plan.cost()), work)
}
