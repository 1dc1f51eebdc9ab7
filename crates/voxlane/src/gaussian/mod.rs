//! Gaussian filters and their derivatives, and pyramids of them.

pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod headroom;
mod job;
mod plan;
mod scale_space;
pub(crate) mod taps;
#[cfg(test)]
mod tests;

use plan::Plan;
pub use scale_space::{Octave, ScaleSpace};

use crate::image::with_units;
use crate::run::{self, Mask};
use crate::stat::check_results;
use crate::{
    Array, Border, DType, Device, Error, GpuStream, GpuView, Length, NanRule, Options, Result, Scalar, Sink, Source,
};

/// A Gaussian filter along 1 to 3 axes, with SciPy's kernel.
///
/// ```
/// use voxlane::{Gaussian, View};
///
/// let ramp = Vec::from_iter((0..20u8).map(|i| 3 * i));
/// let slope = Gaussian::new(&[1.5]).order(&[1]).run(&View::from_slice(&ramp, &[20])?)?;
/// assert!((slope.as_slice::<f32>().unwrap()[10] - 3.0).abs() < 0.01);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Gaussian<'a> {
    sigma: Vec<f64>,
    /// In place of `sigma`, if any has a unit.
    lengths: Vec<Length>,
    order: Vec<usize>,
    truncate: Vec<f64>,
    axes: Option<Vec<isize>>,
    spacing: Option<Vec<f64>>,
    mask: Option<&'a dyn Source>,
    border: Border,
    cval: f64,
    nan: NanRule,
    fill: Option<Scalar>,
    dtype: Option<DType>,
    options: Options<'a>,
}

impl<'a> Gaussian<'a> {
    /// A filter of one sigma, or of one for each of its axes. Arguments are checked when it runs.
    pub fn new(sigma: &[f64]) -> Self {
        Self {
            sigma: sigma.to_vec(),
            lengths: Vec::new(),
            order: vec![0],
            truncate: vec![4.0],
            axes: None,
            spacing: None,
            mask: None,
            border: Border::Reflect,
            cval: 0.0,
            nan: NanRule::default(),
            fill: None,
            dtype: None,
            options: Options::new(),
        }
    }

    /// As [`Self::new`], for sigmas that may have units. Those need a [plan](crate::Job) on an image.
    pub fn of_lengths(sigma: &[Length]) -> Self {
        Self { lengths: with_units(sigma), ..Self::new(&Vec::from_iter(sigma.iter().map(|own| own.value))) }
    }

    /// The derivative, 0 to 2, along all of its axes or along each. It is taken in the unit of the spacing.
    pub fn order(mut self, order: &[usize]) -> Self {
        self.order = order.to_vec();
        self
    }

    /// How many sigmas the kernel reaches along all of its axes or along each; by default 4.
    pub fn truncate(mut self, truncate: &[f64]) -> Self {
        self.truncate = truncate.to_vec();
        self
    }

    /// Its 1 to 3 axes, negative ones counted from the end; the others are a batch.
    /// By default the last three, or as many as there are sigmas or orders.
    pub fn axes(mut self, axes: &[isize]) -> Self {
        self.axes = Some(axes.to_vec());
        self
    }

    /// The distance between voxels, in the unit of sigma: one value, one for each axis of the array, or else one for
    /// each axis of the filter.
    pub fn spacing(mut self, spacing: &[f64]) -> Self {
        self.spacing = Some(spacing.to_vec());
        self
    }

    /// Only voxels where `mask` is neither 0 nor NaN take part and get a result. It has the input's shape, or that of
    /// the filter's axes alone.
    pub fn mask(mut self, mask: &'a dyn Source) -> Self {
        self.mask = Some(mask);
        self
    }

    /// What lies outside the array; by default its reflection.
    pub fn border(mut self, border: Border) -> Self {
        self.border = border;
        self
    }

    /// The value of a [`Border::Constant`]; by default 0.
    pub fn cval(mut self, cval: f64) -> Self {
        self.cval = cval;
        self
    }

    /// What a NaN does; by default it takes no part.
    pub fn nan(mut self, nan: NanRule) -> Self {
        self.nan = nan;
        self
    }

    /// The result outside the mask and where nothing takes part; by default NaN, or 0 in an integer result.
    pub fn fill(mut self, fill: Scalar) -> Self {
        self.fill = Some(fill);
        self
    }

    /// The result's type, in place of the input's real one. An integer is rounded once, halves to even, and clipped.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.dtype = Some(dtype);
        self
    }

    /// The device, limits and progress reports.
    pub fn options(mut self, options: Options<'a>) -> Self {
        self.options = options;
        self
    }

    /// Checks the arguments against an input, and gives the result's type.
    pub fn result_type(&self, shape: &[usize], dtype: DType) -> Result<DType> {
        let plan = Plan::new(self, shape, dtype)?;
        self.mask.map(|mask| plan.axes.of_mask(mask.shape(), shape)).transpose()?;
        Ok(plan.output)
    }

    /// Computes the result into a new array.
    pub fn run(&self, input: &dyn Source) -> Result<Array> {
        let mut result = Array::zeros(self.result_type(input.shape(), input.dtype())?, input.shape())?;
        self.run_into(input, &mut result).map(|_| result)
    }

    /// Computes the result into `output`, which has the input's shape and the [result type](Self::result_type).
    /// Returns the device that did the work.
    pub fn run_into(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<Device> {
        let (shape, plan) =
            (input.shape(), self.checked(input.shape(), input.dtype(), (output.dtype(), output.shape()))?);
        let mask = self.mask.map(|source| plan.axes.of_mask(source.shape(), shape).map(|axes| Mask { source, axes }));
        run::run(&plan, input, mask.transpose()?.as_ref(), &mut [output], &self.options)
    }

    /// Queues the job on `stream`, for arrays that are on its GPU. The mask is given here, not by [`Self::mask`].
    /// Floats that may hold a NaN to omit make it wait for the stream.
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        mask: Option<&GpuView>,
        output: &GpuView,
    ) -> Result<()> {
        if self.mask.is_some() {
            return Err(Error::on_host("mask"));
        }
        let (shape, plan) =
            (input.shape(), self.checked(input.shape(), input.dtype(), (output.dtype(), output.shape()))?);
        let outputs = std::slice::from_ref(output);
        GpuView::check_apart(outputs, input, mask)?;
        let mask = mask.map(|mask| plan.axes.of_mask(mask.shape(), shape).map(|axes| mask.repeated(&axes, shape)));
        run::run_resident(&plan, input, mask.transpose()?, outputs, stream, &self.options)
    }

    fn checked(&self, shape: &[usize], dtype: DType, output: (DType, &[usize])) -> Result<Plan> {
        let plan = Plan::new(self, shape, dtype)?;
        check_results([("the filter", plan.output)].into_iter(), shape, [output].into_iter()).map(|()| plan)
    }
}

/// Every argument that the result depends on, apart from the arrays, as lines of the form `name: value`.
impl std::fmt::Display for Gaussian<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            sigma,
            lengths: _,
            order,
            truncate,
            axes,
            spacing,
            mask: _,
            border,
            cval,
            nan,
            fill,
            dtype,
            options: _,
        } = self;
        writeln!(f, "job: gaussian\nsigma: {sigma:?}\norder: {order:?}\ntruncate: {truncate:?}")?;
        writeln!(f, "axes: {:?}\nspacing: {:?}", axes.as_deref().unwrap_or(&[]), spacing.as_deref().unwrap_or(&[1.0]))?;
        writeln!(f, "border: {border:?}\ncval: {cval}\nnan: {nan:?}\ndtype: {}", dtype.map_or("real", DType::name))?;
        write!(f, "fill: {}", fill.map_or("default".into(), |fill| fill.to_string()))
    }
}
