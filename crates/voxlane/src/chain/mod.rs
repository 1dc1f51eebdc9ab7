//! Chains of jobs and arithmetic, which run block by block.
//!
//! A [`Deferred`] is a node of a graph, and is checked when it is made. To run one, `schedule` works out which box of each
//! node a block of the result needs, `block` computes those in turn, and `stages` settles the jobs that cannot take part in
//! that.

mod block;
mod function;
mod graph;
mod need;
mod pointwise;
mod resident;
mod schedule;
mod stages;
#[cfg(test)]
mod tests;
mod types;

use std::sync::Arc;

pub use function::{Function, Term};
pub(crate) use graph::Fusion;
use graph::{Kind, Node};
use schedule::Schedule;

use crate::run::{Budget, Region, Store};
use crate::{
    Arrangement, Array, Arrays, Axis, Call, DType, Device, Error, GpuStream, GpuView, Job, Meta, Options, Outline,
};
use crate::{Pick, Plan, Result, Sink, Source, Yields};

/// An image that is yet to be computed: an input, or the result of a job or a function of others.
///
/// Computing it takes no full-size intermediate, and a part that is used twice is computed once. It has the bits that its
/// steps give one by one.
///
/// ```
/// use voxlane::{Array, Deferred, Function, Local, Options, Stat, Window};
///
/// let raw = Deferred::of(Array::from_slice(&[10u8, 12, 90, 11, 13], &[5])?, None);
/// let smooth = raw.apply(&Local::new(Window::cube(3), &[Stat::Median]))?;
/// let spikes = Function::Greater.of([(&raw - &smooth)?.into(), 50.into()])?;
/// assert_eq!(spikes.compute(Options::new())?.as_bytes(), [0, 0, 1, 0, 0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone)]
pub struct Deferred {
    node: Arc<Node>,
    /// Which of the node's results it is.
    output: usize,
}

/// The array that an [input](Deferred::input) of a chain stands for.
pub type Given<'a, A> = (&'a Deferred, &'a A);

impl Deferred {
    /// An array or a file, which is an image if it comes with `meta`.
    pub fn of(source: impl Source + 'static, meta: Option<Meta>) -> Self {
        let outline = Outline::of(&source, meta);
        Self::leaf(Some(Arc::new(source)), outline)
    }

    /// Stands for an array that is given only when the chain is run, as one on a GPU must be.
    pub fn input(outline: Outline) -> Self {
        Self::leaf(None, outline)
    }

    /// Its shape, type, axes and geometry.
    pub fn outline(&self) -> &Outline {
        &self.node.outlines[self.output]
    }

    /// The first result of a job on it, with every default.
    pub fn apply(&self, job: &dyn Job) -> Result<Self> {
        let plan = job.plan(&Call::new(self.outline().clone()))?;
        Ok(Self::planned(Arc::new(plan), &Arrays::of(self.clone()))?.swap_remove(0))
    }

    /// The results of a plan that was made for the outlines of these arrays.
    pub fn planned(plan: Arc<Plan>, arrays: &Arrays<Self>) -> Result<Vec<Self>> {
        if plan.yields != Yields::Arrays {
            return Err(Error::argument("job", format!("{} gives no image; run it on the chain's source", plan.job)));
        }
        let is_planned =
            |(name, own): (&str, &Self)| plan.alignments.get(name).is_some_and(|lies| lies.source() == own.shape());
        let is_whole =
            arrays.iter().count() == plan.alignments.iter().count() && arrays.input.dtype() == plan.input.dtype;
        if !(is_whole && arrays.iter().all(is_planned)) {
            return Err(Error::argument("array", "the arrays are not those that were planned for; plan again"));
        }
        if let Fusion::Expands(expand) = &plan.fusion {
            return Ok(vec![expand(arrays)?]);
        }
        let align = |(name, own): (&str, &Self)| {
            own.arranged(plan.alignments.get(name).expect("that was checked").clone(), None)
        };
        let aligned =
            if plan.fusion.is_apart() { Vec::new() } else { arrays.iter().map(align).collect::<Result<_>>()? };
        let outlines = plan.outputs.iter().map(|output| output.outline.clone()).collect();
        Self::results(Kind::Job(plan, arrays.clone()), aligned, outlines)
    }

    /// Some indices along some axes, with their geometry.
    pub fn select(&self, picks: &[(Axis, Pick)]) -> Result<Self> {
        let arrangement = Arrangement::selecting(self.outline(), picks)?;
        let meta = self.outline().meta.as_ref().map(|meta| meta.arranged(&arrangement));
        self.arranged(arrangement, meta)
    }

    /// Computes it into a new array.
    pub fn compute(&self, options: Options<'_>) -> Result<Array> {
        let mut array = Array::zeros(self.dtype(), self.shape())?;
        self.run(&[], &mut array, options).map(|_| array)
    }

    /// Computes it into a sink of its shape and type. Returns the device that did the work.
    pub fn run(
        &self,
        given: &[Given<'_, dyn Source + '_>],
        sink: &mut dyn Sink,
        options: Options<'_>,
    ) -> Result<Device> {
        self.check_output(sink.dtype(), sink.shape())?;
        stages::Stages::new(given).run(self, sink, options)
    }

    /// Computes it once for several later uses: into memory if it is small, and else into a temporary file.
    pub fn stored(&self, given: &[Given<'_, dyn Source + '_>], options: Options<'_>) -> Result<Self> {
        let store = Store::new(self.dtype(), self.shape(), Budget::new(options.memory, None).total() / 16)?;
        self.run(given, &mut &store, options).map(|_| Self::of(store, self.outline().meta.clone()))
    }

    /// It as the input of any job, which computes the boxes that are read. That job and it should each have
    /// [half](Options::halved) of the memory.
    pub fn source<'a>(
        &self,
        given: Vec<(&Self, Arc<dyn Source + 'a>)>,
        options: Options<'_>,
    ) -> Result<impl Source + use<'a>> {
        stages::Computed::new(stages::Stages::owning(given), self, &options)
    }

    /// As [`Self::run`], on `stream`, for arrays that are on its GPU; it may return before the output is written.
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        given: &[Given<'_, GpuView>],
        output: &GpuView,
        options: Options<'_>,
    ) -> Result<()> {
        self.check_output(output.dtype(), output.shape())?;
        given.iter().try_for_each(|(_, input)| GpuView::check_apart(std::slice::from_ref(output), input, None))?;
        output.check_dense()?;
        resident::run(self, stream, given, output, options)
    }

    /// The start and the shape of the box of each of these `inputs` that its box of `shape` at `start` depends on.
    pub fn reads(&self, inputs: &[&Self], start: &[usize], shape: &[usize]) -> Vec<(Vec<usize>, Vec<usize>)> {
        let (schedule, block) = (Schedule::new(self, false), Region::new(start, shape));
        let is_apart = schedule.sources.iter().any(|source| !matches!(source.node.kind, Kind::Input(_)));
        let hull = |input: &&Self| {
            let boxes = schedule.reads(&block).into_iter().filter(|(number, _)| schedule.sources[*number].is(input));
            let hull = boxes.map(|(_, region)| region).reduce(|a, b| a.hull(&b)).filter(|_| !is_apart);
            let Region { start, shape } = hull.unwrap_or_else(|| Region::whole(input.shape()));
            (start, shape)
        };
        inputs.iter().map(hull).collect()
    }

    /// Whether every step computes a box from boxes around it, so that [`Self::reads`] are no larger than need be.
    pub fn is_local(&self) -> bool {
        Schedule::new(self, false).sources.iter().all(|source| matches!(source.node.kind, Kind::Input(_)))
    }

    /// Lines of the form `name: value` with all that it depends on besides these `inputs`, which are all that it has. None
    /// if one of its jobs cannot say.
    pub fn fingerprint(&self, inputs: &[&Self]) -> Option<String> {
        graph::fingerprint(self, inputs)
    }

    fn shape(&self) -> &[usize] {
        &self.outline().shape
    }

    fn dtype(&self) -> DType {
        self.outline().dtype
    }

    fn check_output(&self, dtype: DType, shape: &[usize]) -> Result<()> {
        crate::stat::check_results(
            [("the chain", self.dtype())].into_iter(),
            self.shape(),
            [(dtype, shape)].into_iter(),
        )
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $function:ident),*) => {$(
        impl<T: Into<Term>> std::ops::$trait<T> for &Deferred {
            type Output = Result<Deferred>;

            fn $method(self, other: T) -> Result<Deferred> {
                Function::$function.of([self.into(), other.into()])
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, BitAnd bitand BitwiseAnd, BitOr bitor BitwiseOr);
