//! The images that a chain subtracts or divides by, cut to its windows.

use std::ops::ControlFlow;

use super::Operand;
use super::cuts::{Cut, Cuts};
use super::plan::Plan;
use crate::cpu::{Level, catching, floats, memory};
use crate::cuda::Buffer;
use crate::run::Input;
use crate::{Array, Error, GpuStream, GpuView, Layout, Options, Progress, Reduce, Result, Stat};

/// For each of a plan's images, one dense window that serves all, or one for each.
pub(super) struct Operands(pub Vec<Vec<f32>>);

impl Operands {
    /// An input on a GPU comes with its stream.
    pub fn new(plan: &Plan<'_>, input: Input<'_>, stream: Option<&GpuStream>, options: Options<'_>) -> Result<Self> {
        let is_shared = |operand: &Operand| matches!(operand, Operand::Image(image) | Operand::Placed(image, _) if image.shape() == plan.size);
        let copies = plan.images.iter().filter(|operand| !is_shared(operand)).count() * plan.corners.len();
        let bytes = copies.saturating_mul(4 * plan.pixels());
        if options.memory.is_some_and(|budget| bytes as u64 > budget.max(1 << 20)) {
            return Err(Error::too_little_memory(bytes));
        }
        let level = Level::chosen()?;
        let cut = |image: &Array, corner: &[usize; 2]| floats::of(level, &image.view().slice(corner, &plan.size));
        let windows = |operand: &&Operand| match operand {
            Operand::Image(image) | Operand::Placed(image, _) if image.shape() == plan.size => Ok(cut(image, &[0, 0])),
            Operand::Image(image) | Operand::Placed(image, _) => {
                Ok(memory::concat(plan.corners.iter().map(|corner| cut(image, corner))))
            }
            _ => {
                let cuts = Cuts::new(plan, input, false);
                let median = |corner: &[usize; 2]| median(plan, input, stream, (*corner, cuts.size), options);
                let medians = cuts.corners.iter().map(median).collect::<Result<Vec<_>>>()?;
                Ok(memory::concat(cuts.windows.iter().map(|(number, corner)| cut(&medians[*number], corner))))
            }
        };
        catching(|| plan.images.iter().map(windows).collect()).map(Self)
    }
}

/// The median of each pixel of a box over the frames.
fn median(
    plan: &Plan<'_>,
    input: Input<'_>,
    stream: Option<&GpuStream>,
    (corner, size): ([usize; 2], [usize; 2]),
    options: Options<'_>,
) -> Result<Array> {
    let waiting = Progress { done: 0, total: plan.frames() as u64 };
    let may_cancel = |_| options.progress.map_or(ControlFlow::Continue(()), |report| report(waiting));
    let axes = Vec::from_iter(0..plan.leading.len() as isize);
    let job = Reduce::new(&[Stat::Median]).axes(&axes).options(Options { progress: Some(&may_cancel), ..options });
    let (start, shape) = ([&vec![0; axes.len()][..], &corner].concat(), [&plan.leading[..], &size].concat());
    match (input, stream) {
        (Input::Host(source), _) => Ok(job.run(&Cut { source, start, shape })?.remove(0)),
        (Input::Gpu(frames), Some(given)) => {
            let (stream, mut result) = (given.open()?, Array::zeros(job.result_types(&shape, plan.dtype)?[0], &size)?);
            let _current = stream.gpu().enter()?;
            let buffer = Buffer::pooled(&stream, result.as_bytes().len())?;
            let output = GpuView { address: buffer.address, layout: Layout::c_order(result.dtype(), &size)? };
            job.run_on_gpu(given, &frames.slice(&start, &shape), None, &[output])?;
            // SAFETY: the buffer has the result's size.
            unsafe { stream.download(buffer.address, result.as_bytes_mut()) }.map(|()| result)
        }
        (Input::Gpu(_), None) => unreachable!("frames on a GPU come with their stream"),
    }
}
