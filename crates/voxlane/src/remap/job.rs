//! Applying a plan, or an index.

use std::sync::Arc;

use super::fold::Fold;
use super::moves::Moves;
use super::{Interpolation, Matrix, Remap, count, steps};
use crate::array::shape_text;
use crate::group::{Rules, Spec, rule_setters};
use crate::run::{Cost, Input, Once, Results, Session, check_broadcast};
use crate::stat::check_results;
use crate::{
    Array, DType, Device, Error, GpuStream, GpuView, Layout, Method, NanRule, Options, Result, Sink, Source, Stat,
};

/// What says where samples go.
#[derive(Clone, Debug)]
pub(super) enum Way {
    Planned(Remap),
    Indexed { source: Vec<usize>, target: Vec<usize> },
}

/// A way to take frames from one grid to another, from [`Remap`]'s methods or from [`Self::by_index`]. The input's
/// last axes are a frame, and any before them a batch.
///
/// ```
/// use voxlane::{Remapping, Stat, View};
///
/// let (cells, values) = (View::from_slice(&[0, 0, 0, 2], &[4])?, View::from_slice(&[-5, -2, -2, 7], &[4])?);
/// let results = Remapping::by_index(&[4], &[3], &[Stat::ArgMax]).index(&cells).run(&values)?;
/// assert_eq!(results[0].as_slice::<i64>().unwrap(), [1, -1, 3]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Remapping<'a> {
    pub(super) way: Way,
    /// The matrices that a gather takes in place of its plan's, if the frames differ.
    pub(super) moves: Option<Arc<Moves>>,
    pub(super) stats: Option<Vec<Stat>>,
    pub(super) interpolation: Option<Interpolation>,
    pub(super) index: Option<&'a dyn Source>,
    pub(super) weights: Option<&'a dyn Source>,
    pub(super) mask: Option<&'a dyn Source>,
    pub(super) rules: Rules,
    pub(super) cell_size: f64,
    pub(super) keeps_type: bool,
    /// Whether it serves [`Resample`](crate::Resample), whose progress counts cells in place of frames.
    pub(crate) is_resample: bool,
    pub(super) options: Options<'a>,
}

/// The arrays that go with an input on a GPU, in place of those of the builder.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct GpuOperands<'a> {
    pub mask: Option<&'a GpuView>,
    pub weights: Option<&'a GpuView>,
    pub index: Option<&'a GpuView>,
}

/// The arrays that go with an input.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub mask: Option<Input<'a>>,
    pub weights: Option<Input<'a>>,
    pub index: Option<Input<'a>>,
}

/// A checked job on an input of one shape and type.
pub(super) struct Checked<'a> {
    pub plan: Option<&'a Remap>,
    pub moves: Option<&'a Moves>,
    pub leading: Vec<usize>,
    pub source: &'a [usize],
    pub target: &'a [usize],
    /// The type in which the input is worked on.
    pub dtype: DType,
    /// Of each result.
    pub types: Vec<DType>,
    /// With the numbers of their results.
    pub folds: Vec<(usize, Fold)>,
    pub grouped: (Vec<usize>, Spec),
    pub gather: Option<Gather>,
    pub counts_cells: bool,
}

/// The interpolation of a job.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gather {
    pub interpolation: Interpolation,
    /// What it computes in: a real type, unless it picks integers.
    pub real: DType,
    pub output: DType,
    pub fill: u64,
    /// If it only writes to the cells that hold these bits.
    pub hole: Option<u64>,
    pub propagates: bool,
}

impl Gather {
    /// The least and the greatest integer result.
    pub fn limits(&self) -> [f64; 2] {
        let values = if self.output == DType::Bool { 2.0 } else { 256f64.powi(self.output.size() as i32) };
        if self.output.is_signed_integer() { [-values / 2.0, values / 2.0 - 1.0] } else { [0.0, values - 1.0] }
    }
}

/// The type of a gather's results.
pub(crate) fn gathered_type(input: DType, interpolation: Interpolation, keeps_type: bool) -> Result<DType> {
    match (interpolation, keeps_type) {
        (Interpolation::Nearest, _) => Ok(input.widened()),
        (_, false) => Ok(Stat::Mean.result_type(input, Method::Linear)),
        _ if input.size() < 8 || input.is_float() => Ok(input.widened()),
        _ => {
            let problem = format!("{} is interpolated in float64, which lacks its last digits", input.numpy_name());
            Err(Error::argument("keep_type", format!("{problem}; convert the input to 32 bits, or take the nearest")))
        }
    }
}

impl<'a> Remapping<'a> {
    pub(super) fn new(way: Way, stats: Option<&[Stat]>, interpolation: Option<Interpolation>) -> Self {
        let (stats, rules, options) = (stats.map(<[Stat]>::to_vec), Rules::default(), Options::new());
        Self {
            way,
            moves: None,
            stats,
            interpolation,
            index: None,
            weights: None,
            mask: None,
            rules,
            cell_size: 1.0,
            keeps_type: false,
            is_resample: false,
            options,
        }
    }

    /// Statistics of the samples in each cell of a grid of the shape `size`, for an [index](Self::index) of the shape
    /// `source` that is used once.
    pub fn by_index(source: &[usize], size: &[usize], stats: &[Stat]) -> Self {
        Self::new(Way::Indexed { source: source.to_vec(), target: size.to_vec() }, Some(stats), None)
    }

    /// The flat cell of each sample, as integers. A sample whose cell is outside the grid is dropped.
    pub fn index(self, index: &'a dyn Source) -> Self {
        Self { index: Some(index), ..self }
    }

    /// The samples' weights in the sum and the mean, which are then real. They broadcast to the input's shape, and a
    /// sample of weight 0 takes no part in those two.
    pub fn weights(self, weights: &'a dyn Source) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The spacing that the outputs of its [plan](crate::Job) get along the target's axes; by default 1.
    pub fn cell_size(self, cell_size: f64) -> Self {
        Self { cell_size, ..self }
    }

    /// Whether a gather of integers of up to 32 bits gives that type, with each result rounded, halves to even, and held to the type's
    /// range. By default only the nearest sample keeps its type.
    pub fn keep_type(self, keeps_type: bool) -> Self {
        Self { keeps_type, ..self }
    }

    rule_setters!('a);

    pub(super) fn grids(&self) -> (&[usize], &[usize]) {
        match &self.way {
            Way::Planned(plan) => (plan.source(), plan.target()),
            Way::Indexed { source, target } => (source, target),
        }
    }

    fn remap(&self) -> Option<&Remap> {
        if let Way::Planned(plan) = &self.way { Some(plan) } else { None }
    }

    fn operands(&self) -> Operands<'a> {
        let [mask, weights, index] = [self.mask, self.weights, self.index].map(|source| source.map(Input::Host));
        Operands { mask, weights, index }
    }

    /// The shape of each result: the input's, with the target in place of the source.
    pub fn result_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let (source, target) = self.grids();
        match self.remap() {
            Some(_) if self.stats.is_none() => {}
            Some(plan) => plan.check_counts()?,
            None => count("index", source).and(count("size", target)).map(drop)?,
        }
        if target.contains(&0) || target.is_empty() {
            return Err(Error::argument("size", format!("{} has no cells; give 1 or more", shape_text(target))));
        }
        let Some(leading) = shape.strip_suffix(source) else {
            let (name, owner) = if self.remap().is_some() { ("array", "plan's source") } else { ("values", "index") };
            let (own, source) = (shape_text(shape), shape_text(source));
            let problem = format!("its shape is {own}, but the {owner} is {source}; pass an array that ends in that");
            return Err(Error::argument(name, problem));
        };
        Ok(Layout::c_order(DType::F64, &[leading, target].concat())?.shape)
    }

    /// Checks the arguments against an input, and gives the type of each result.
    pub fn result_types(&self, shape: &[usize], dtype: DType) -> Result<Vec<DType>> {
        self.check(shape, dtype, self.operands()).map(|checked| checked.types)
    }

    fn check_operands(&self, shape: &[usize], operands: Operands<'_>) -> Result<()> {
        for (name, operand) in [("mask", operands.mask), ("weights", operands.weights)] {
            operand.map(|operand| check_broadcast(name, operand.shape(), shape)).transpose()?;
        }
        if operands.weights.is_some() {
            use Stat::*;
            let stats = self.stats.as_deref().unwrap_or_default();
            let is_plain = |stat: &Stat| matches!(stat, Count | Min | Max | Range | ArgMin | ArgMax | First | Last);
            if stats.iter().all(is_plain) || !stats.iter().all(|stat| is_plain(stat) || matches!(stat, Sum | Mean)) {
                let remedy =
                    "ask for one of them, and for statistics such as the median or var in a call without weights";
                return Err(Error::argument("weights", format!("only sum and mean are weighted; {remedy}")));
            }
        }
        match (self.remap(), operands.index) {
            (Some(_), Some(_)) => Err(Error::argument("index", "a plan has its own; leave it out")),
            (Some(plan), _) if self.stats.is_some() && plan.forward.is_none() => {
                Err(Error::argument("forward", "the plan has no forward map, so it can only gather; build it with one"))
            }
            (Some(plan), _) if self.interpolation.is_some() && plan.inverse.is_none() => Err(Error::argument(
                "inverse",
                "the plan has no inverse map, so it can only scatter; build it with one",
            )),
            (None, Some(index)) if index.dtype().is_float() || index.dtype() == DType::Bool => {
                let remedy = "pass integers, or give coordinates to a Remap";
                Err(Error::argument("index", format!("its type is {}; {remedy}", index.dtype().numpy_name())))
            }
            (None, Some(index)) if index.shape() != self.grids().0 => {
                let (own, wanted) = (shape_text(index.shape()), shape_text(self.grids().0));
                Err(Error::argument("index", format!("its shape is {own}; pass one of {wanted}")))
            }
            _ => Ok(()),
        }
    }

    fn check(&self, shape: &[usize], dtype: DType, operands: Operands<'_>) -> Result<Checked<'_>> {
        self.result_shape(shape)?;
        self.stats.as_deref().map(Stat::check_list).transpose()?;
        self.check_operands(shape, operands)?;
        if self.keeps_type && self.stats.is_some() {
            return Err(Error::argument(
                "keep_type",
                "it is for a gather, as each statistic has its type; leave it out",
            ));
        }
        let ((source, target), stats) = (self.grids(), self.stats.as_deref().unwrap_or_default());
        let (samples, real) = (source.iter().product(), Stat::Mean.result_type(dtype, Method::Linear));
        let (propagates, is_weighted) = (self.rules.nan == NanRule::Propagate, operands.weights.is_some());

        // To resample, the statistics mark their empty cells with a NaN that no arithmetic makes.
        let resamples = self.stats.is_some() && self.interpolation.is_some();
        let hole = resamples.then_some(if real == DType::F32 { 0x7fc5_a5a5 } else { 0x7ff8_5a5a_5a5a_5a5a });
        if let Some(stat) = stats.iter().find(|stat| resamples && !stat.result_type(real, Method::Linear).is_float()) {
            return Err(Error::argument(
                "stat",
                format!("{stat} cannot be mixed with interpolated values; scatter it"),
            ));
        }
        let input = if resamples { real } else { dtype };
        let (mut types, mut folds, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for (number, &stat) in stats.iter().enumerate() {
            let output =
                if is_weighted && stat == Stat::Sum { real } else { stat.result_type(input, self.rules.method) };
            types.push(output);
            if Fold::serves(stat, input, samples, is_weighted) {
                let fill = hole.map_or_else(|| stat.fill_bits(output, self.rules.fill), Ok)?;
                folds.push((number, Fold { stat, input, output, fill, propagates }));
            } else {
                numbers.push(number);
            }
        }
        let mut spec =
            Spec::new(&Vec::from_iter(numbers.iter().map(|&i| stats[i])), &self.rules, input, samples, false)?;
        spec.outputs.iter_mut().for_each(|output| output.fill = hole.unwrap_or(output.fill));
        let gather = self.interpolation.map(|interpolation| {
            let [real, output] = [false, self.keeps_type].map(|keeps| gathered_type(input, interpolation, keeps));
            let (real, output) = (real?, output?);
            types.extend((!resamples).then_some(output));
            let fill = crate::stat::fill_bits(output, self.rules.fill, &"gather")?;
            Ok(Gather { interpolation, real, output, fill, hole, propagates })
        });
        let (gather, leading) = (gather.transpose()?, shape[..shape.len() - source.len()].to_vec());
        Ok(Checked {
            plan: self.remap(),
            moves: self.moves.as_deref(),
            leading,
            source,
            target,
            dtype: input,
            types,
            folds,
            grouped: (numbers, spec),
            gather,
            counts_cells: self.is_resample,
        })
    }

    fn check_run<'s>(
        &self,
        input: Input<'_>,
        operands: Operands<'_>,
        outputs: impl ExactSizeIterator<Item = (DType, &'s [usize])>,
    ) -> Result<Checked<'_>> {
        if self.remap().is_none() && operands.index.is_none() {
            return Err(Error::argument("index", "none was given; give the cell of each sample"));
        }
        let checked = self.check(input.shape(), input.dtype(), operands)?;
        let name = |number: usize| self.stats.as_ref().map_or("gather".into(), |stats| stats[number].to_string());
        let wanted = checked.types.iter().enumerate().map(|(number, &dtype)| (name(number), dtype));
        check_results(wanted, &self.result_shape(input.shape())?, outputs).map(|()| checked)
    }

    /// Computes the results into new arrays: one for each statistic, or one that is gathered.
    pub fn run(&self, input: &dyn Source) -> Result<Vec<Array>> {
        let (types, shape) = (self.result_types(input.shape(), input.dtype())?, self.result_shape(input.shape())?);
        crate::run::into_new(types.into_iter().map(|dtype| (dtype, &shape[..])), |sinks| self.run_into(input, sinks))
    }

    /// Computes the results into `outputs`, which have the [result shape](Self::result_shape) and
    /// [types](Self::result_types). Returns the device that did the work.
    pub fn run_into(&self, input: &dyn Source, outputs: &mut [&mut dyn Sink]) -> Result<Device> {
        let others = [self.mask, self.weights, self.index].into_iter().flatten();
        let in_memory = [input].into_iter().chain(others).all(|source| source.as_view().is_some());
        let (input, operands) = (Input::Host(input), self.operands());
        let job = self.check_run(input, operands, outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        let mut outputs = Once::all(outputs);
        let work = |session: &Session<'_>| {
            steps::run(session, &job, input, operands, Results::Sinks(&mut Once::again(&mut outputs)))
        };
        Session::on_host(&self.options, (job.steps(job.frames()), job.cost(), in_memory), work)
            .map(|((), device)| device)
    }

    /// Runs the job on `stream`, for arrays that are on its GPU; it may return before the results are written. The
    /// outputs must be dense and in C order.
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        input: &GpuView,
        others: GpuOperands<'_>,
        outputs: &[GpuView],
    ) -> Result<()> {
        for (name, given) in [("mask", self.mask), ("weights", self.weights), ("index", self.index)] {
            if given.is_some() {
                return Err(Error::on_host(name));
            }
        }
        let views = [others.mask, others.weights, others.index];
        let [mask, weights, index] = views.map(|view| view.map(Input::Gpu));
        let operands = Operands { mask, weights, index };
        let job =
            self.check_run(Input::Gpu(input), operands, outputs.iter().map(|output| (output.dtype(), output.shape())))?;
        views.into_iter().try_for_each(|other| GpuView::check_apart(outputs, input, other))?;
        outputs.iter().try_for_each(GpuView::check_dense)?;
        job.plan.map(Remap::check_counts).transpose()?;
        let results = Results::on_gpu(outputs);
        Session::on_gpu(&self.options, stream, (job.steps(job.frames()), job.cost()), |session| {
            steps::run(session, &job, Input::Gpu(input), operands, results)
        })
    }
}

impl Checked<'_> {
    pub fn frames(&self) -> usize {
        self.leading.iter().product()
    }

    /// What so many frames count in the progress.
    pub fn steps(&self, frames: usize) -> usize {
        frames * if self.counts_cells { self.cells() } else { 1 }
    }

    /// The matrix, if it does nothing but gather through one.
    pub fn warp(&self) -> Option<(Gather, &Matrix)> {
        let gather = self.gather.filter(|gather| gather.hole.is_none())?;
        Some((gather, self.plan?.inverse.as_ref()?.matrix()?))
    }

    pub fn samples(&self) -> usize {
        self.source.iter().product()
    }

    pub fn cells(&self) -> usize {
        self.target.iter().product()
    }

    pub fn result_bytes(&self) -> usize {
        self.cells() * self.types.iter().map(|dtype| dtype.size()).sum::<usize>()
    }

    pub fn cost(&self) -> Cost {
        let (samples, cells, spec) = (self.samples() as f64, self.cells() as f64, &self.grouped.1);
        let grouped = if spec.outputs.is_empty() { 0.0 } else { 3.0 * samples + 30.0 * cells };
        let taps = self
            .gather
            .map_or(0, |gather| gather.interpolation.taps().pow(self.source.len() as u32) * self.types.len());
        let nanoseconds = 0.4 * (samples + cells) * self.folds.len() as f64 + grouped + 0.25 * cells * taps as f64;
        let seconds = 2e-9 * nanoseconds * self.frames() as f64;
        let bytes = (self.samples() * self.dtype.size() + self.result_bytes()).saturating_mul(self.frames());
        Cost::new(if self.counts_cells { "resample" } else { "remap" }, [seconds, seconds / 300.0], bytes, 3.0)
    }
}
