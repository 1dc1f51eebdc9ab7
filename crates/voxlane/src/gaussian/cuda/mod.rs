//! Gaussian filters on a GPU, in pieces whose intermediate results fit the budget.

mod passes;

#[cfg(test)]
pub(crate) use passes::design;
use passes::{Array, Weights};
pub(crate) use passes::{Kind, Pass, Passes};

use super::plan::{Channel, Plan};
use super::taps::{Filter, Taps, response};
use crate::array::Indices;
use crate::cuda::{Buffer, GpuView, Kernel, Stream};
use crate::run::{Block, Tiling};
use crate::{Border, DType, Result};

pub(super) fn run(plan: &Plan, block: &Block<GpuView>, output: &GpuView, stream: &Stream) -> Result<()> {
    let (input, real, omits, border) = (plan.input, plan.real, plan.omits, plan.border);
    let (mask, is_thin) = (block.mask.as_ref().map(GpuView::dtype), plan.axes.zyx(output.shape(), 1)[1] < 8);
    let is_large = output.layout.len() >= 1 << 22 && plan.axes.zyx(output.shape(), 1)[1] > 128;
    let kind = Kind {
        input,
        mask,
        real,
        output: plan.output,
        border,
        channel: Channel::Plain,
        omits,
        is_shrunk: plan.unit.is_some(),
        is_thin,
        is_large,
    };
    let job = GpuFilter { plan, block, output, stream };
    if mask.is_none() && border != Border::Drop {
        let passes = Passes::new(stream, &plan.filter, kind)?;
        let plainly = |has_nan| {
            // SAFETY: the piece lies within the block and the output.
            job.each_piece(|shape| passes.scratch(shape), |pass| unsafe { passes.run(Pass { has_nan, ..pass }) })
        };
        if !if omits { stream.with_host_flag(plainly)? } else { plainly(0).map(|()| false)? } {
            return Ok(());
        }
    }
    job.carefully(kind)
}

struct GpuFilter<'a> {
    plan: &'a Plan,
    block: &'a Block<GpuView>,
    output: &'a GpuView,
    stream: &'a Stream,
}

impl GpuFilter<'_> {
    /// Calls `work` with pieces for which `scratch` is within the budget. A kernel takes the longest batch axis.
    fn each_piece(&self, scratch: impl Fn(&[usize]) -> usize, work: impl Fn(Pass) -> Result<()>) -> Result<()> {
        let (Self { plan, block, output, .. }, shape) = (self, self.output.shape());
        let longest = plan.axes.batch.iter().copied().max_by_key(|&axis| shape[axis]);
        let axes = [longest, plan.axes.kernel[0], plan.axes.kernel[1], plan.axes.kernel[2]];
        let four = |list: &[usize], missing| axes.map(|axis| axis.map_or(missing, |axis| list[axis]));
        let [rz, ry, rx] = plan.filter.each_ref().map(Taps::radius);
        // Smaller pieces than this would be nearly all halo.
        let room = plan.gpu_scratch.max(scratch(&[1, 1 + rz / 8, 1 + ry / 8, 32 + rx / 8]));
        let mut tiling = Tiling::new(&four(shape, 1), &four(shape, 1));
        tiling.shrink_until(&[0, rz, ry, rx / 4], |tile| scratch(tile) <= room);
        let others = (0..shape.len()).map(|axis| if axes.contains(&Some(axis)) { 1 } else { shape[axis] });
        for index in Indices(others.collect()).iter() {
            let array = |view: &GpuView, index: &[usize]| Array {
                address: view.address.wrapping_add_signed(view.layout.offset(index) as i64),
                strides: axes.map(|axis| axis.map_or(0, |axis| view.layout.strides[axis])),
            };
            let within = |axis: usize| if axes.contains(&Some(axis)) { 0 } else { block.start[axis] + index[axis] };
            let within = Vec::from_iter((0..shape.len()).map(within));
            let (from, mask) = (array(&block.input, &within), block.mask.as_ref().map(|mask| array(mask, &within)));
            for (corner, own) in tiling.iter() {
                let mut to = array(output, &index);
                let offset = corner.iter().zip(to.strides).map(|(&at, stride)| at as i64 * stride as i64).sum();
                to.address = to.address.wrapping_add_signed(offset);
                work(Pass {
                    from,
                    mask: mask.unwrap_or_default(),
                    to,
                    whole: four(block.input.shape(), 1),
                    start: std::array::from_fn(|axis| (four(&block.start, 0)[axis] + corner[axis]) as isize),
                    shape: std::array::from_fn(|axis| own[axis] as u32),
                    outside: plan.cval,
                    unit: plan.unit.unwrap_or(1.0),
                    fill: plan.fill,
                    ..Pass::default()
                })?;
            }
        }
        Ok(())
    }

    fn carefully(&self, kind: Kind) -> Result<()> {
        let (Self { plan, stream, .. }, wanted, size) = (self, self.plan.careful_passes(), kind.real.size());
        let ready = |&(filter, channel): &(&Filter, Channel)| {
            Passes::new(stream, filter, Kind { channel, output: kind.real, ..kind })
        };
        let passes = wanted.iter().map(ready).collect::<Result<Vec<_>>>()?;
        let of_ones = |filter: &Filter| match kind.real {
            DType::F32 => response(&filter.each_ref().map(Taps::rounded::<f32>)).into(),
            _ => response(&filter.each_ref().map(Taps::rounded::<f64>)),
        };
        let responses = Taps { weights: vec![of_ones(wanted[0].0), of_ones(&plan.filter)], is_odd: false };
        let weights = [Weights::new(stream, &responses, kind.real, &mut Vec::new())?; 2];
        let (program, covers) = kind.blend(plan.smooth.is_some());
        let (blend, bytes) =
            (Kernel::get(stream.gpu(), &program)?, |shape: &[usize]| shape.iter().product::<usize>() * size);
        self.each_piece(
            |shape| passes[0].scratch(shape) + passes.len() * bytes(shape),
            |piece| {
                let shape = piece.shape.map(|len| len as usize);
                let kept = Buffer::pooled(stream, passes.len() * bytes(&shape))?;
                let part = |number: usize| Array::dense(kept.address + (number * bytes(&shape)) as u64, shape, size);
                for (number, (own, &(_, channel))) in passes.iter().zip(&wanted).enumerate() {
                    // SAFETY: the piece lies within the block, and each pass has its part of the buffer.
                    unsafe { own.run(Pass { to: part(number), outside: plan.outside(channel), ..piece }) }?;
                }
                // SAFETY: as above, and the piece lies within the output.
                unsafe { passes::launch(stream, blend, covers, Pass { from: part(0), weights, ..piece }) }
            },
        )
    }
}

#[cfg(test)]
pub(super) fn to_test() -> Vec<crate::cuda::Program> {
    use DType::*;
    let cases = [
        (F32, F32, F32, [6, 16, 16]),
        (U8, F32, U8, [0, 32, 32]),
        (F16, F64, I64, [40, 8, 16]),
        (F64, F64, F64, [0, 0, 256]),
        (I32, F64, F32, [1, 9, 300]),
    ];
    let programs = cases.into_iter().enumerate().flat_map(|(i, (input, real, output, radii))| {
        let (border, channel) =
            ([Border::Reflect, Border::Drop, Border::Wrap][i % 3], [Channel::Plain, Channel::Values][i % 2]);
        let kind = Kind {
            input,
            mask: (i == 1).then_some(F64),
            real,
            output,
            border,
            channel,
            omits: true,
            is_shrunk: input == real || i == 2,
            is_thin: i == 3,
            is_large: i == 0,
        };
        let filter = radii.map(|radius| Taps::new(9.0, i % 3, radius, (border, 999)));
        design(&filter, kind).into_iter().map(|design| design.program).chain([kind.blend(i % 2 == 0).0])
    });
    programs.chain([super::scale_space::difference_program(F32)]).collect()
}
