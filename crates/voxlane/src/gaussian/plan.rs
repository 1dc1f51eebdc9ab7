//! Checks the arguments of a filter against an input, and settles all that both back ends share.
//!
//! Where voxels are missing, the smoothing kernel `G` and the derivative's `D` each filter the values `v`, with 0 for a
//! missing one, and the weights `w`, which are 1 or 0. The result is `m = Gv / Gw`, or `(Dv - m Dw) / Gw + m D1` for a
//! derivative. Where `Gw` is that of a whole window, it is `Gv` or `Dv` as it stands. That is also what the plain filter
//! gives, so each piece tries that first, and is computed again only if it has a NaN to omit.

use super::Gaussian;
use super::headroom::SHRINK;
use super::taps::{Filter, Taps};
use crate::array::axes::{WindowAxes, one_for_each, spacing};
use crate::cpu::catching;
use crate::cuda::{GpuView, Stream};
use crate::image::no_spacing;
use crate::run::{Block, Cpu, Stencil};
use crate::stat::fill_bits;
use crate::{Border, DType, Error, Layout, Method, NanRule, Options, Result, Stat, View, ViewMut};

/// The longest half of a kernel.
const MAX_RADIUS: f64 = (1 << 26) as f64;
/// Longer sums in `f32` could miss the promised accuracy.
const SINGLE_RADIUS: usize = 128;

/// What a pass takes from the input. `plane.cu` mirrors it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Plain,
    Values,
    Weights,
}

pub(super) struct Plan {
    pub input: DType,
    /// What the sums are in.
    pub real: DType,
    pub output: DType,
    pub axes: WindowAxes,
    halo: Vec<usize>,
    pub filter: Filter,
    /// The filter without its derivatives, if it has any.
    pub smooth: Option<Filter>,
    pub border: Border,
    /// What stands beyond a constant border, as the sums take it.
    pub cval: f64,
    /// If the input is [shrunk](super::headroom), what restores the results.
    pub unit: Option<f64>,
    /// Whether the input may have a NaN that takes no part.
    pub omits: bool,
    /// The bits of a result that there is none for.
    pub fill: u64,
    pub gpu_scratch: usize,
}

fn check_from_zero(name: &'static str, values: &[f64]) -> Result<()> {
    match values.iter().find(|value| !(value.is_finite() && **value >= 0.0)) {
        Some(value) => Err(Error::argument(name, format!("{value} will not do; use a finite number from 0 up"))),
        None => Ok(()),
    }
}

/// Takes the gain out of a filter's derivatives, so that no pass enlarges a value. Gives what restores its results.
fn make_headroom(filter: &mut Filter, smooth: &Filter) -> f64 {
    let mut unit = 1.0 / SHRINK;
    for (taps, _) in filter.iter_mut().zip(smooth).filter(|(taps, smooth)| *taps != *smooth) {
        let gain = taps.gain();
        *taps = taps.clone().scaled(1.0 / gain);
        unit *= gain;
    }
    unit
}

impl Plan {
    pub fn new(job: &Gaussian<'_>, shape: &[usize], input: DType) -> Result<Self> {
        Self::within(job, &job.options, shape, input)
    }

    /// With these options in place of the job's.
    pub fn within(job: &Gaussian<'_>, options: &Options<'_>, shape: &[usize], input: DType) -> Result<Self> {
        catching(|| Self::build(job, options, shape, input))
    }

    fn build(job: &Gaussian<'_>, options: &Options<'_>, shape: &[usize], input: DType) -> Result<Self> {
        if !job.lengths.is_empty() {
            return Err(no_spacing("sigma", &job.lengths));
        }
        Layout::c_order(DType::F64, shape)?;
        check_from_zero("sigma", &job.sigma).and(check_from_zero("truncate", &job.truncate))?;
        let listed = [("sigma", job.sigma.len()), ("order", job.order.len())].into_iter().find(|(_, len)| *len != 1);
        let axes = WindowAxes::new(job.axes.as_deref(), listed, options.whole(shape))?;
        let (count, spacing) = (axes.window.len(), spacing(job.spacing.as_deref(), &axes.window, shape.len())?);
        let (sigma, order) = (one_for_each("sigma", &job.sigma, count)?, one_for_each("order", &job.order, count)?);
        let (truncate, omits) = (one_for_each("truncate", &job.truncate, count)?, job.nan == NanRule::Omit);
        let border =
            if job.border == Border::Constant && job.cval.is_nan() && omits { Border::Drop } else { job.border };

        let mut filter = [(); 3].map(|()| Taps::identity());
        let (mut smooth, mut halo) = (filter.clone(), vec![0; shape.len()]);
        for (i, &axis) in axes.window.iter().enumerate() {
            let (steps, order) = (sigma[i] / spacing[i], order[i]);
            if order > 2 {
                return Err(Error::argument("order", format!("{order} will not do; use 0, 1 or 2")));
            }
            if order > 0 && steps < 1e-15 {
                return Err(Error::argument("sigma", format!("{:?} has no derivative; use a larger one", sigma[i])));
            }
            let radius = truncate[i] * steps + 0.5;
            if radius.is_nan() || radius > MAX_RADIUS {
                let problem = format!("{:e} makes a kernel of over 2^27 voxels; use a smaller one", sigma[i]);
                return Err(Error::argument("sigma", problem));
            }
            let (slot, taps) =
                (axes.slot(axis), |order| Taps::new(steps, order, radius as usize, (border, shape[axis])));
            let slot = slot.expect("the kernels see every axis of the window");
            smooth[slot] = taps(0);
            filter[slot] =
                if order == 0 { smooth[slot].copy() } else { taps(order).scaled(spacing[i].powi(-(order as i32))) };
            halo[axis] = filter[slot].radius();
        }

        let real_of = |dtype| Stat::Mean.result_type(dtype, Method::Linear);
        let output = job.dtype.unwrap_or(real_of(input));
        if matches!(output, DType::Bool | DType::F16) {
            return Err(Error::argument("dtype", format!("{output} will not do; use an integer type, f32 or f64")));
        }
        let is_single = [input, output].map(real_of) == [DType::F32; 2] && halo.iter().all(|&own| own <= SINGLE_RADIUS);
        let real = if is_single { DType::F32 } else { DType::F64 };
        let cval = if border == Border::Constant { job.cval } else { 0.0 };
        let is_derivative = smooth != filter;
        let may_overflow = (input == real || cval.abs() > 1e20) && halo.iter().any(|&own| own > 0);
        let unit = may_overflow.then(|| make_headroom(&mut filter, &smooth));
        Ok(Self {
            input,
            real,
            unit,
            output,
            axes,
            halo,
            smooth: is_derivative.then_some(smooth),
            filter,
            border,
            cval: if may_overflow { cval * SHRINK } else { cval },
            omits: omits && input.is_float(),
            fill: fill_bits(output, job.fill, &"the filter")?,
            gpu_scratch: options.gpu_scratch(),
        })
    }

    /// The passes for missing voxels: `Gv` and `Gw`, and for a derivative `Dv` and `Dw`.
    pub fn careful_passes(&self) -> Vec<(&Filter, Channel)> {
        let filters = self.smooth.iter().chain([&self.filter]);
        filters.flat_map(|filter| [(filter, Channel::Values), (filter, Channel::Weights)]).collect()
    }

    /// What a channel has beyond the edges, if no voxel stands there.
    pub fn outside(&self, channel: Channel) -> f64 {
        if channel == Channel::Weights { f64::from(self.border == Border::Constant) } else { self.cval }
    }

    /// Per voxel, in steps on `f32`.
    fn work(&self) -> f64 {
        (self.halo.iter().sum::<usize>() + 4) as f64 * (self.real.size() / 4) as f64
    }
}

impl Stencil for Plan {
    fn name(&self) -> &'static str {
        "gaussian"
    }

    fn halo(&self) -> &[usize] {
        &self.halo
    }

    fn wraps(&self) -> bool {
        self.border == Border::Wrap
    }

    fn cpu_seconds(&self) -> f64 {
        self.work() * 1.2e-10
    }

    fn gpu_seconds(&self) -> f64 {
        self.work() * 2e-13
    }

    fn on_cpu(&self, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()> {
        super::cpu::run(self, block, &mut outputs[0], cpu)
    }

    fn on_gpu(&self, block: &Block<GpuView>, outputs: &[GpuView], stream: &Stream) -> Result<()> {
        super::cuda::run(self, block, &outputs[0], stream)
    }
}
