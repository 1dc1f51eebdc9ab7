//! Checks the arguments of a job against an input, and settles all that both back ends share.

use std::sync::OnceLock;

use super::Local;
use super::footprint::{Coverage, Footprint};
use super::formulas::CountTerms;
use crate::array::axes::{Axes, WindowAxes, spacing};
use crate::cpu::catching;
use crate::cuda::{GpuView, Stream};
use crate::run::{Block, Cpu, Stencil};
use crate::stat::Family;
use crate::texture::{self, PatchLayout, Scale};
use crate::{Border, DType, Error, Layout, Method, NanRule, Options, Result, Scalar, Stat, View, ViewMut};

/// One result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Output {
    pub stat: Stat,
    pub family: Family,
    pub dtype: DType,
    /// The bits that an empty window gets.
    pub fill: u64,
}

impl Family {
    pub const PLAIN: [Self; 3] = [Self::Moments, Self::Extrema, Self::Order];
    /// Those that work on a padded copy.
    pub const PADDED: [Self; 6] =
        [Self::Shape, Self::Entropy, Self::Uniformity, Self::Mode, Self::Mad, Self::Deviation];
}

/// A checked job on an input of one shape and type.
#[derive(Clone)]
pub(super) struct Plan {
    pub dtype: DType,
    pub axes: WindowAxes,
    /// The axes for z, y and x before any were exchanged, with their lengths and starts.
    natural: (Axes, [usize; 3], [isize; 3]),
    /// The whole array's lengths along z, y and x.
    pub shape: [usize; 3],
    /// Where the input starts in the whole array, along z, y and x.
    pub start: [isize; 3],
    halo: Vec<usize>,
    pub footprint: Footprint,
    coverage: OnceLock<Coverage>,
    pub border: Border,
    /// The bits of a constant border, in the widened type.
    pub cval: u64,
    /// Whether a NaN spreads to the results; never for integers.
    pub propagate: bool,
    pub ddof: u32,
    pub method: Method,
    pub bin_width: Option<f64>,
    terms: [OnceLock<CountTerms>; 2],
    pub texture: Option<texture::Spec>,
    /// The least and the greatest value that takes part, if the texture's levels depend on them and they are known.
    range: Option<[f64; 2]>,
    /// A GPU's memory for padded copies.
    pub gpu_scratch: usize,
    pub outputs: Vec<Output>,
}

/// Exchanges axes where a large window needs it, and gives the footprint that `place` makes for them.
fn orient(mut axes: Axes, place: impl Fn(Axes) -> Result<Footprint>) -> Result<(Axes, Footprint)> {
    let mut footprint = place(axes)?;
    // A run costs little however long it is, which beyond some hundred runs repays reading across the array.
    let longest = if footprint.size[0] > footprint.size[1] { 0 } else { 1 };
    if footprint.runs.len() > 512 && footprint.size[longest] > 4 * footprint.size[2] {
        axes.swap(longest, 2);
        footprint = place(axes)?;
    }
    // Chords are kept for a whole plane, so a large flat window marches along its rows.
    if footprint.size[0] == 1 && footprint.size[1] > 64 && footprint.size[2] > 1 {
        axes.swap(0, 1);
        footprint = place(axes)?;
    }
    Ok((axes, footprint))
}

fn outputs(job: &Local<'_>, dtype: DType) -> Result<Vec<Output>> {
    Stat::check_list(&job.stats)?;
    let output = |&stat: &Stat| {
        let dtype = stat.result_type(dtype, job.method);
        let family = job.texture.feature(stat).map(|_| Family::Texture).or(stat.family()).ok_or_else(|| {
            let problem = format!("{stat} is for reduce and regions, as a window's values have no order; leave it out");
            Error::argument("stat", problem)
        })?;
        Ok(Output { stat, family, dtype, fill: stat.fill_bits(dtype, job.fill)? })
    };
    job.stats.iter().map(output).collect()
}

impl Plan {
    pub fn new(job: &Local<'_>, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::within(job, &job.options, shape, dtype)
    }

    /// With these options in place of the job's.
    pub fn within(job: &Local<'_>, options: &Options<'_>, shape: &[usize], dtype: DType) -> Result<Self> {
        catching(|| Self::build(job, options, shape, dtype))
    }

    fn build(job: &Local<'_>, options: &Options<'_>, shape: &[usize], dtype: DType) -> Result<Self> {
        Layout::c_order(DType::F64, shape)?;
        let outputs = outputs(job, dtype)?;
        let texture = job.texture.check(&job.stats, job.bin_width, dtype)?;
        let own = job.window.ndim().map(|count| (job.window.name(), count));
        let whole = options.whole(shape);
        let WindowAxes { window: window_axes, kernel, .. } = WindowAxes::new(job.axes.as_deref(), own, whole)?;
        let spacing = spacing(job.spacing.as_deref(), &window_axes, shape.len())?;
        let lens = |axes: Axes| axes.map(|axis| axis.map_or(1, |axis| whole[axis]));
        let starts = |axes: Axes| axes.map(|axis| axis.map_or(0, |axis| options.start(axis)));
        let (axes, footprint) = orient(kernel, |axes| {
            let slots = axes.map(|axis| window_axes.iter().position(|&own| Some(own) == axis));
            let footprint = job.window.rasterize(&spacing, slots)?;
            let footprint = if job.is_turned_round { footprint.turned_round() } else { footprint };
            Ok(if job.border == Border::Drop { footprint.clipped(lens(axes)) } else { footprint })
        })?;
        let axes = WindowAxes::with_kernel(window_axes, axes, shape.len());
        let cval = if job.border == Border::Constant { job.cval.to_bits(dtype.widened()) } else { Some(0) };
        let cval = cval.ok_or_else(|| {
            let remedy = "choose a value that fits, or convert the input to a wider or floating-point type";
            Error::argument("cval", format!("{} does not fit the input's type {dtype}; {remedy}", job.cval))
        })?;
        texture.iter().try_for_each(|spec| PatchLayout::new(footprint.size, spec.distance).map(drop))?;
        let plan = Self {
            dtype,
            natural: (kernel, lens(kernel), starts(kernel)),
            shape: lens(axes.kernel),
            start: starts(axes.kernel),
            halo: (0..shape.len()).map(|axis| axes.slot(axis).map_or(0, |slot| footprint.halo(slot))).collect(),
            axes,
            footprint,
            coverage: OnceLock::new(),
            border: job.border,
            cval,
            propagate: job.nan == NanRule::Propagate && dtype.is_float(),
            ddof: job.ddof,
            method: job.method,
            bin_width: job.bin_width,
            terms: Default::default(),
            texture,
            range: None,
            gpu_scratch: options.gpu_scratch(),
            outputs,
        };
        match job.range {
            Some(range) => plan.surveyed(|| Ok(range)),
            None => Ok(plan),
        }
    }

    /// Whether the range of all values must be found before any result.
    pub fn needs_survey(&self) -> bool {
        self.range.is_none() && self.texture.as_ref().is_some_and(|spec| !spec.binning.is_fixed())
    }

    /// The same with the range that `survey` finds, if it needs one. A constant border is among the values.
    pub fn surveyed(mut self, survey: impl FnOnce() -> Result<[f64; 2]>) -> Result<Self> {
        if self.needs_survey() {
            let (range @ [least, most], cval) =
                (survey()?, Scalar::from_bits(self.dtype.widened(), self.cval).to_f64());
            self.range = Some(if self.border == Border::Constant { [least.min(cval), most.max(cval)] } else { range });
            self.scale(range)?;
        }
        Ok(self)
    }

    /// The levels of a part of the input whose values have this range.
    pub fn scale(&self, range: [f64; 2]) -> Result<Scale> {
        self.texture.as_ref().expect("only texture has levels").binning.scale(self.range.unwrap_or(range))
    }

    /// The same job on a box whose axes are in the array's order, if they are not. If it `marches`, a long side lies along
    /// z, where the CPU folds it best.
    pub fn turned(&self, marches: bool) -> Option<Self> {
        let (mut kernel, mut shape, mut start) = self.natural;
        let along = |axis: Option<usize>, values: [usize; 3], missing: usize| {
            axis.and_then(|axis| self.axes.slot(axis)).map_or(missing, |slot| values[slot])
        };
        let Footprint { size, centre, .. } = self.footprint;
        if marches && along(kernel[0], size, 1) == 1 && along(kernel[1], size, 1) >= Footprint::LONG_SIDE {
            kernel.swap(0, 1);
            shape.swap(0, 1);
            start.swap(0, 1);
        }
        (self.footprint.is_box() && kernel != self.axes.kernel).then(|| Self {
            axes: WindowAxes::with_kernel(self.axes.window.clone(), kernel, self.halo.len()),
            shape,
            start,
            halo: self.halo.clone(),
            footprint: Footprint::cuboid(
                kernel.map(|axis| along(axis, size, 1)),
                kernel.map(|axis| along(axis, centre, 0)),
            ),
            coverage: OnceLock::new(),
            terms: Default::default(),
            texture: None,
            outputs: self.outputs.clone(),
            ..*self
        })
    }

    /// Whether x is the axis that the array's shape suggests.
    pub fn keeps_x(&self) -> bool {
        self.axes.kernel[2] == self.natural.0[2]
    }

    pub fn coverage(&self) -> &Coverage {
        self.coverage.get_or_init(|| Coverage::new(&self.footprint))
    }

    /// While a window slides, it may hold the voxels of its next place too.
    pub fn terms(&self, family: Family) -> &CountTerms {
        let is_entropy = family == Family::Entropy;
        self.terms[usize::from(is_entropy)].get_or_init(|| CountTerms::new(2 * self.footprint.count, is_entropy))
    }

    /// The indices of the outputs in `family`.
    pub fn members(&self, family: Family) -> Vec<usize> {
        (0..self.outputs.len()).filter(|&i| self.outputs[i].family == family).collect()
    }

    pub fn has(&self, family: Family) -> bool {
        self.outputs.iter().any(|output| output.family == family)
    }

    pub fn wants(&self, stats: &[Stat]) -> bool {
        self.outputs.iter().any(|output| stats.contains(&output.stat))
    }

    /// The distinct quantiles that these outputs are made of.
    pub fn quantiles(&self, members: &[usize]) -> Vec<f64> {
        let mut quantiles: Vec<f64> = members.iter().flat_map(|&i| self.outputs[i].stat.quantiles()).collect();
        quantiles.sort_by(f64::total_cmp);
        quantiles.dedup();
        quantiles
    }

    pub fn overflow_error(&self) -> Error {
        let problem =
            format!("a window's sum does not fit {}; ask for the mean, or convert the input to f64", self.dtype);
        Error::argument("stat", problem)
    }

    /// Per voxel: the runs that are folded, and the bits that order statistics look at.
    fn work(&self) -> (f64, f64) {
        let bytes = self.dtype.widened().size();
        let quantiles = self.quantiles(&self.members(Family::Order)).len();
        let folds = self.members(Family::Moments).len() + self.members(Family::Extrema).len();
        let (runs, count) = (self.footprint.runs.len(), self.footprint.count);
        ((folds * bytes * (runs + 16)) as f64, (quantiles * 8 * bytes) as f64 * (count + 16) as f64)
    }

    /// Per voxel, the seconds of quantiles that take so long `each` in a tile of ranks; infinite unless the window suits one.
    fn by_ranks(&self, each: f64) -> f64 {
        let [deep, high, wide] = self.footprint.size;
        let suits = deep.min(high) == 1 && deep.max(high).max(wide) <= 112 && self.dtype.size() <= 4;
        if suits { each * self.outputs.len() as f64 } else { f64::INFINITY }
    }

    /// Per voxel, the seconds of the statistics on padded copies, on one core and on a large GPU.
    fn padded_seconds(&self) -> [f64; 2] {
        let (runs, count, bytes) =
            (self.footprint.runs.len() as f64, self.footprint.count as f64, self.dtype.size() as f64);
        let each = |family| match family {
            Family::Shape => [1e-8 + 4e-10 * count, 6e-13 * count],
            Family::Deviation => [5e-8 + 4e-9 * count, 3e-12 * count * bytes],
            Family::Mad => [(4e-8 + 1e-10 * count * bytes * bytes).min(1e-6 + 6e-9 * runs), 2e-12 * count * bytes],
            _ => [2e-8 * bytes + 4e-9 * runs, (runs + 16.0) * if bytes > 1.0 { 2e-11 } else { 3e-12 }],
        };
        let wanted = Family::PADDED.into_iter().filter(|&family| self.has(family));
        let texture = self.texture.as_ref().map_or([0.0; 2], |spec| spec.seconds().map(|each| each * (count + 30.0)));
        wanted.map(each).fold(texture, |[cpu, gpu], own| [cpu + own[0], gpu + own[1]])
    }
}

impl Stencil for Plan {
    fn name(&self) -> &'static str {
        "local"
    }

    fn halo(&self) -> &[usize] {
        &self.halo
    }

    fn wraps(&self) -> bool {
        self.border == Border::Wrap
    }

    fn takes_interleaved(&self, has_mask: bool) -> bool {
        !has_mask && super::cpu::takes_interleaved(self)
    }

    fn cpu_seconds(&self) -> f64 {
        let (runs, bits) = self.work();
        // A box takes no longer for its further rows.
        let rows = self.footprint.runs.len() as f64 + 16.0;
        let runs = if self.footprint.is_box() { runs * (32.0 / rows).min(1.0) } else { runs };
        // Small windows have networks and ways of their own.
        let (least, per_bit) = if self.footprint.count <= 49 { (2e-10, 2e-12) } else { (2e-9, 7e-12) };
        least + runs * 2e-11 + (bits * per_bit).min(self.by_ranks(9e-8)) + self.padded_seconds()[0]
    }

    fn gpu_seconds(&self) -> f64 {
        let (runs, bits) = self.work();
        // Large windows take other kernels.
        let slowdown = |beyond: usize, factor: f64| if self.footprint.count > beyond { factor } else { 1.0 };
        let order = (bits * 2e-14 * slowdown(5000, 0.7)).min(self.by_ranks(2e-9));
        2e-12 + runs * 3e-14 * slowdown(30_000, 2.0) + order + self.padded_seconds()[1]
    }

    fn on_cpu(&self, block: &Block<View<'_>>, outputs: &mut [ViewMut<'_>], cpu: &Cpu<'_>) -> Result<()> {
        super::cpu::run(self, block, outputs, cpu)
    }

    fn on_gpu(&self, block: &Block<GpuView>, outputs: &[GpuView], stream: &Stream) -> Result<()> {
        super::cuda::run(self, block, outputs, stream)
    }
}
