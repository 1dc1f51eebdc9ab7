//! Statistics along axes.

mod columns;
mod job;
mod steps;
#[cfg(test)]
mod tests;

use crate::array::axes::axis_numbers;
use crate::group::{Rules, Spec, rule_setters};
use crate::run::{Cost, Input, Once, Results, Session, check_broadcast, into_new};
use crate::stat::check_results;
use crate::{Array, Clip, DType, Device, Error, GpuStream, GpuView, Layout, Options, Result, Sink, Source, Stat};

/// Statistics of the values along some axes, for every index of the others.
///
/// ```
/// use voxlane::{Reduce, Stat, View};
///
/// let frames = [1u16, 10, 2, 20, 90, 30];
/// let results = Reduce::new(&[Stat::Median, Stat::ArgMax]).axes(&[0]).run(&View::from_slice(&frames, &[3, 2])?)?;
/// assert_eq!(results[0].as_slice::<f32>().unwrap(), [2.0, 20.0]);
/// assert_eq!(results[1].as_slice::<i64>().unwrap(), [2, 2]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Reduce<'a> {
    stats: Vec<Stat>,
    axes: Option<Vec<isize>>,
    keepdims: bool,
    mask: Option<&'a dyn Source>,
    rules: Rules,
    clip: Option<Clip>,
    options: Options<'a>,
}

/// A checked job on an input of one shape and type.
pub(crate) struct Plan {
    spec: Spec,
    shape: Vec<usize>,
    is_reduced: Vec<bool>,
}

/// The entries of a list by axis that belong to the axes that are, or are not, reduced.
fn side(by_axis: &[usize], is_reduced: &[bool], reduced: bool) -> Vec<usize> {
    by_axis.iter().zip(is_reduced).filter(|(_, own)| **own == reduced).map(|(entry, _)| *entry).collect()
}

impl Plan {
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn is_reduced(&self) -> &[bool] {
        &self.is_reduced
    }

    pub fn cost(&self, values: usize) -> Cost {
        self.spec.cost(values)
    }

    fn check_outputs<'s>(&self, given: impl ExactSizeIterator<Item = (DType, &'s [usize])>) -> Result<()> {
        let wanted = self.spec.outputs.iter().map(|output| (output.stat, output.dtype));
        check_results(wanted, &side(&self.shape, &self.is_reduced, false), given)
    }

    fn run_into(
        &self,
        input: &dyn Source,
        mask: Option<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        options: &Options<'_>,
    ) -> Result<Device> {
        let voxels = self.shape.iter().product();
        let in_memory = input.as_view().is_some() && mask.is_none_or(|mask| mask.as_view().is_some());
        let (input, mask) = (Input::Host(input), mask.map(Input::Host));
        let mut outputs = Once::all(outputs);
        let work = |session: &Session<'_>| {
            steps::run(session, self, input, mask, Results::Sinks(&mut Once::again(&mut outputs)))
        };
        Session::on_host(options, (voxels, self.spec.cost(voxels), in_memory), work).map(|((), device)| device)
    }

    fn run_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        mask: Option<&GpuView>,
        outputs: &[GpuView],
        options: &Options<'_>,
    ) -> Result<()> {
        GpuView::check_apart(outputs, input, mask)?;
        outputs.iter().try_for_each(GpuView::check_dense)?;
        let voxels = input.layout.len();
        Session::on_gpu(options, stream, (voxels, self.spec.cost(voxels)), |session| {
            steps::run(session, self, Input::Gpu(input), mask.map(Input::Gpu), Results::on_gpu(outputs))
        })
    }
}

impl<'a> Reduce<'a> {
    /// A job with one result for each of `stats`. Arguments are checked when it runs.
    pub fn new(stats: &[Stat]) -> Self {
        Self {
            stats: stats.to_vec(),
            axes: None,
            keepdims: false,
            mask: None,
            rules: Rules::default(),
            clip: None,
            options: Options::new(),
        }
    }

    /// The axes to reduce, negative ones counted from the end; by default all. The arg statistics count the values
    /// along them in C order.
    pub fn axes(mut self, axes: &[isize]) -> Self {
        self.axes = Some(axes.to_vec());
        self
    }

    /// Whether the outputs of its [plan](crate::Job) keep the reduced axes, with the length 1.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Self { keepdims, ..self }
    }

    /// Leaves each column's outliers out of all its statistics, as a mask would.
    pub fn clip(self, clip: Clip) -> Self {
        Self { clip: Some(clip), ..self }
    }

    rule_setters!('a);

    fn reduced(&self, shape: &[usize]) -> Result<Vec<bool>> {
        let Some(asked) = &self.axes else { return Ok(vec![true; shape.len()]) };
        let mut is_reduced = vec![false; shape.len()];
        for axis in axis_numbers("axis", asked, shape)? {
            if std::mem::replace(&mut is_reduced[axis], true) {
                return Err(Error::argument("axis", format!("{asked:?} has the axis {axis} twice; name each once")));
            }
        }
        Ok(is_reduced)
    }

    fn checked(&self, shape: &[usize], dtype: DType, mask: Option<&[usize]>) -> Result<Plan> {
        Layout::c_order(DType::F64, shape)?;
        Stat::check_list(&self.stats)?;
        let is_reduced = self.reduced(shape)?;
        mask.map(|mask| check_broadcast("mask", mask, shape)).transpose()?;
        let longest = side(shape, &is_reduced, true).iter().product();
        Ok(Plan {
            spec: Spec::new(&self.stats, &self.rules, dtype, longest, false)?.clipped(self.clip)?,
            shape: shape.to_vec(),
            is_reduced,
        })
    }

    /// The shape of each result: the input's, without the reduced axes.
    pub fn result_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(side(shape, &self.reduced(shape)?, false))
    }

    /// Checks the arguments against an input, and gives the type of each result.
    pub fn result_types(&self, shape: &[usize], dtype: DType) -> Result<Vec<DType>> {
        let plan = self.checked(shape, dtype, self.mask.map(Source::shape))?;
        Ok(plan.spec.outputs.iter().map(|output| output.dtype).collect())
    }

    /// Computes the results into new arrays.
    pub fn run(&self, input: &dyn Source) -> Result<Vec<Array>> {
        let (types, shape) = (self.result_types(input.shape(), input.dtype())?, self.result_shape(input.shape())?);
        into_new(types.into_iter().map(|dtype| (dtype, &shape[..])), |sinks| self.run_into(input, sinks))
    }

    /// Computes the results into `outputs`, which have the [result shape](Self::result_shape) and
    /// [types](Self::result_types). Returns the device that did the work.
    pub fn run_into(&self, input: &dyn Source, outputs: &mut [&mut dyn Sink]) -> Result<Device> {
        let plan = self.checked(input.shape(), input.dtype(), self.mask.map(Source::shape))?;
        plan.check_outputs(outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        plan.run_into(input, self.mask, outputs, &self.options)
    }

    /// Runs the job on `stream`, for arrays that are on its GPU; it may return before the results are written. The
    /// outputs must be dense and in C order. The mask is given here, not by [`Self::mask`].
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
        let plan = self.checked(input.shape(), input.dtype(), mask.map(GpuView::shape))?;
        plan.check_outputs(outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        plan.run_on_gpu(stream, input, mask, outputs, &self.options)
    }
}

/// Every argument that the results depend on, apart from the arrays, as lines of the form `name: value`.
impl std::fmt::Display for Reduce<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (stats, Rules { nan, ddof, method, fill, bin_width }) =
            (self.stats.iter().map(Stat::to_string), self.rules);
        writeln!(f, "job: reduce\nstat: {}\naxis: {:?}", stats.collect::<Vec<_>>().join(","), self.axes)?;
        write!(f, "nan: {nan:?}\nddof: {ddof}\nmethod: {method:?}\nfill: {fill:?}\nbin_width: {bin_width:?}")?;
        self.clip.map_or(Ok(()), |Clip { lower, upper, spread, rounds }| {
            write!(f, "\nclip: {lower:?},{upper:?}\nclip_spread: {spread:?}\nclip_rounds: {rounds:?}")
        })
    }
}
