//! Statistics in a window around every voxel.

mod cpu;
mod cuda;
mod footprint;
mod formulas;
mod job;
mod morphology;
mod plan;
#[cfg(test)]
mod reference;
mod selection;
mod survey;
#[cfg(test)]
mod tests;
mod window;

pub use morphology::{Filter, Morphology};
use plan::Plan;
pub use window::Window;

use crate::run::{self, Mask};
use crate::texture::{Settings, texture_setters};
use crate::{Array, Border, DType, Device, Error, GpuStream, GpuView, Method, NanRule, Options, Result};
use crate::{Scalar, Sink, Source, Stat};

/// Statistics of the values in a [`Window`] around every voxel.
///
/// ```
/// use voxlane::{Border, Local, Stat, View, Window};
///
/// let values = [1.0f32, 2.0, 30.0, 4.0];
/// let job = Local::new(Window::ball(0.5), &[Stat::Median]).spacing(&[0.5]).border(Border::Nearest);
/// let results = job.run(&View::from_slice(&values, &[4])?)?;
/// assert_eq!(results[0].as_slice::<f32>().unwrap(), [1.0, 2.0, 4.0, 4.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Local<'a> {
    window: Window,
    stats: Vec<Stat>,
    axes: Option<Vec<isize>>,
    spacing: Option<Vec<f64>>,
    mask: Option<&'a dyn Source>,
    border: Border,
    cval: Scalar,
    nan: NanRule,
    ddof: u32,
    method: Method,
    fill: Option<Scalar>,
    bin_width: Option<f64>,
    texture: Settings,
    /// The least and the greatest value that takes part, if they are known.
    range: Option<[f64; 2]>,
    /// Whether the window is mirrored through its centre, as in the second half of an opening.
    is_turned_round: bool,
    options: Options<'a>,
}

impl<'a> Local<'a> {
    /// A job with one result for each of `stats`. Arguments are checked when it runs.
    pub fn new(window: Window, stats: &[Stat]) -> Self {
        Self {
            window,
            stats: stats.to_vec(),
            axes: None,
            spacing: None,
            mask: None,
            border: Border::Drop,
            cval: Scalar::Int(0),
            nan: NanRule::default(),
            ddof: 0,
            method: Method::default(),
            fill: None,
            bin_width: None,
            texture: Settings::default(),
            range: None,
            is_turned_round: false,
            options: Options::new(),
        }
    }

    /// The window's 1 to 3 axes, negative ones counted from the end; the others are a batch.
    /// By default the last three, or as many as the window has.
    pub fn axes(mut self, axes: &[isize]) -> Self {
        self.axes = Some(axes.to_vec());
        self
    }

    /// The distance between voxels, in the unit of a ball's radius: one value, one for each axis of the array, or
    /// else one for each axis of the window.
    pub fn spacing(mut self, spacing: &[f64]) -> Self {
        self.spacing = Some(spacing.to_vec());
        self
    }

    /// Only voxels where `mask` is neither 0 nor NaN take part and get a result. It has the input's shape, or that of
    /// the window's axes alone.
    pub fn mask(mut self, mask: &'a dyn Source) -> Self {
        self.mask = Some(mask);
        self
    }

    /// What lies outside the array; by default nothing.
    pub fn border(mut self, border: Border) -> Self {
        self.border = border;
        self
    }

    /// The value of a [`Border::Constant`]; by default 0. It must fit the input's type.
    pub fn cval(mut self, cval: Scalar) -> Self {
        self.cval = cval;
        self
    }

    /// What a NaN does; by default it takes no part.
    pub fn nan(mut self, nan: NanRule) -> Self {
        self.nan = nan;
        self
    }

    /// Variances divide by the count minus `ddof`, and are NaN unless that is positive.
    pub fn ddof(mut self, ddof: u32) -> Self {
        self.ddof = ddof;
        self
    }

    /// How quantiles between two values are formed.
    pub fn method(mut self, method: Method) -> Self {
        self.method = method;
        self
    }

    /// The result outside the mask and for an empty window; by default NaN, or 0 in an integer result.
    pub fn fill(mut self, fill: Scalar) -> Self {
        self.fill = Some(fill);
        self
    }

    /// Texture, entropy and uniformity count the bins `floor(value / width)`, in place of distinct values.
    pub fn bin_width(mut self, width: f64) -> Self {
        self.bin_width = Some(width);
        self
    }

    texture_setters!();

    /// For a part of an image, the least and the greatest value under the mask of the whole.
    #[doc(hidden)]
    pub fn range(self, least: f64, most: f64) -> Self {
        Self { range: Some([least, most]), ..self }
    }

    /// The device, limits and progress reports.
    pub fn options(mut self, options: Options<'a>) -> Self {
        self.options = options;
        self
    }

    /// Checks the arguments against an input, and gives the type of each result.
    pub fn result_types(&self, shape: &[usize], dtype: DType) -> Result<Vec<DType>> {
        let plan = Plan::new(self, shape, dtype)?;
        self.mask.map(|mask| plan.axes.of_mask(mask.shape(), shape)).transpose()?;
        Ok(plan.outputs.iter().map(|output| output.dtype).collect())
    }

    /// Computes the results into new arrays.
    pub fn run(&self, input: &dyn Source) -> Result<Vec<Array>> {
        let types = self.result_types(input.shape(), input.dtype())?;
        run::into_new(types.into_iter().map(|dtype| (dtype, input.shape())), |sinks| self.run_into(input, sinks))
    }

    /// Computes the results into `outputs`, which have the input's shape and the [result types](Self::result_types).
    /// Returns the device that did the work.
    pub fn run_into(&self, input: &dyn Source, outputs: &mut [&mut dyn Sink]) -> Result<Device> {
        let shape = input.shape();
        let plan = Plan::new(self, shape, input.dtype())?;
        check_outputs(&plan, shape, outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        let mask = self.mask.map(|source| plan.axes.of_mask(source.shape(), shape).map(|axes| Mask { source, axes }));
        let mask = mask.transpose()?;
        let plan = plan.surveyed(|| {
            survey::on_host(
                input,
                mask.as_ref().map(|own| own.spread(shape)).as_ref().map(|own| own as _),
                self.options,
            )
        })?;
        run::run(&plan, input, mask.as_ref(), outputs, &self.options)
    }

    /// Queues the job on `stream`, for arrays that are on its GPU. The mask is given here, not by [`Self::mask`].
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        mask: Option<&GpuView>,
        outputs: &[GpuView],
    ) -> Result<()> {
        if self.mask.is_some() {
            return Err(Error::on_host("mask"));
        }
        let shape = input.shape();
        let plan = Plan::new(self, shape, input.dtype())?;
        check_outputs(&plan, shape, outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        GpuView::check_apart(outputs, input, mask)?;
        let mask = mask.map(|mask| plan.axes.of_mask(mask.shape(), shape).map(|axes| mask.repeated(&axes, shape)));
        let mask = mask.transpose()?;
        let plan = plan.surveyed(|| survey::on_gpu(stream, input, mask.as_ref(), self.options))?;
        run::run_resident(&plan, input, mask, outputs, stream, &self.options)
    }
}

/// Every argument that the results depend on, apart from the arrays, as lines of the form `name: value`.
impl std::fmt::Display for Local<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            window,
            stats,
            axes,
            spacing,
            mask: _,
            border,
            cval,
            nan,
            ddof,
            method,
            fill,
            bin_width,
            texture,
            range,
            is_turned_round,
            options: _,
        } = self;
        let stats: Vec<String> = stats.iter().map(Stat::to_string).collect();
        writeln!(f, "job: local\nstat: {}\n{}: {}", stats.join(","), window.name(), window.identity())?;
        writeln!(f, "axes: {:?}\nspacing: {:?}", axes.as_deref().unwrap_or(&[]), spacing.as_deref().unwrap_or(&[1.0]))?;
        writeln!(f, "border: {border:?}\ncval: {cval}\nnan: {nan:?}\nddof: {ddof}\nmethod: {method:?}")?;
        write!(f, "fill: {}", fill.map_or("default".into(), |fill| fill.to_string()))?;
        bin_width.iter().try_for_each(|width| write!(f, "\nbin_width: {width}"))?;
        range.iter().try_for_each(|range| write!(f, "\nrange: {range:?}"))?;
        texture.fmt(f)?;
        f.write_str(if *is_turned_round { "\nturned: round" } else { "" })
    }
}

fn check_outputs<'s>(
    plan: &Plan,
    shape: &[usize],
    given: impl ExactSizeIterator<Item = (DType, &'s [usize])>,
) -> Result<()> {
    crate::stat::check_results(plan.outputs.iter().map(|output| (output.stat, output.dtype)), shape, given)
}
