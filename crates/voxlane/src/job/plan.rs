//! A job that is checked against its arrays, and running it.

use super::{Arrays, Naming};
use crate::array::pick;
use crate::chain::Fusion;
use crate::cuda::{Buffer, copy_dense};
use crate::image::ArrangedSink;
use crate::run::into_new;
use crate::stat::check_results;
use crate::{Arranged, Arrangement, Array, Device, Error, Features, GpuStream, GpuView, Layout, Options, Outline};
use crate::{Result, Sink, Source, Stat, Table};

/// What a job gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Yields {
    /// The plan's [outputs](Plan::outputs).
    Arrays,
    /// One table, in one batch of rows or several.
    Table,
    /// The features of each frame, in C order of the axes of these lengths.
    Features(Vec<usize>),
}

/// A part of a result that is no array.
#[derive(Debug)]
#[non_exhaustive]
pub enum Finding {
    /// The next rows of the table.
    Rows(Table),
    /// Those of the next frame.
    Features(Features),
}

/// What is handed a job's findings in order.
pub type Take<'a> = &'a mut (dyn FnMut(Finding) -> Result<()> + Send);

/// How far a result depends on the input along one of its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// So many voxels to each side. With 0, parts along it can be computed apart.
    Halo(usize),
    /// The same, and the halo goes on at the opposite edge.
    Around(usize),
    /// On all of it.
    Whole,
}

/// Where an axis of a result comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Its index `i` lies at `first + i * step` of this axis of the input.
    #[allow(missing_docs)]
    Input { axis: usize, first: usize, step: usize },
    /// This axis of the input, reduced to the length 1.
    Collapsed(usize),
    /// It is new, and this is a name for it.
    New(String),
}

impl Origin {
    /// An axis of the input as it stands.
    pub fn same(axis: usize) -> Self {
        Self::Input { axis, first: 0, step: 1 }
    }
}

/// A result that is an array.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// That of its statistic, or else of the job.
    pub name: String,
    /// Its statistic, if it is one.
    pub stat: Option<Stat>,
    /// Its shape, type, axes and geometry.
    pub outline: Outline,
    /// For each of its axes.
    pub origins: Vec<Origin>,
    /// Whether its values are in the unit of the input's.
    pub keeps_unit: bool,
    /// Its axes as the [work](Work) writes them, if that is not all in their order.
    pub(crate) order: Option<Vec<usize>>,
}

impl Output {
    /// One that is no statistic, and has the input's unit.
    pub fn new(name: &str, outline: Outline, origins: Vec<Origin>) -> Self {
        Self { name: name.into(), stat: None, outline, origins, keeps_unit: true, order: None }
    }

    /// The same as a statistic.
    pub fn of(self, stat: Stat) -> Self {
        Self { name: stat.to_string(), stat: Some(stat), keeps_unit: stat.unit_power() == 1, ..self }
    }

    /// One that is `written` as the first `leading` of the input's axes in `order`, and then new ones, which `name`
    /// names. If those are as many as they replace, they take their places.
    pub(crate) fn of_frames(
        title: &str,
        written: Outline,
        order: &[usize],
        leading: usize,
        name: impl Fn(usize) -> String,
    ) -> Self {
        let ndim = written.shape.len();
        let places = if ndim == order.len() { order.to_vec() } else { Vec::from_iter(0..ndim) };
        let back = Vec::from_iter((0..ndim).filter_map(|axis| places.iter().position(|&own| own == axis)));
        let origin = |&place: &usize| {
            if place < leading { Origin::same(order[place]) } else { Origin::New(name(place - leading)) }
        };
        let outline = Outline {
            shape: pick(&written.shape, &back),
            meta: written.meta.map(|meta| meta.keeping(&back)),
            ..written
        };
        Self::new(title, outline, back.iter().map(origin).collect()).written_as(places)
    }

    pub(crate) fn written_as(self, order: Vec<usize>) -> Self {
        Self { order: Some(order).filter(|order| !order.iter().copied().eq(0..self.origins.len())), ..self }
    }

    fn arrangement(&self) -> Option<Arrangement> {
        Some(Arrangement::reordering(&self.outline.shape, self.order.as_ref()?.iter().copied().map(Some)))
    }
}

/// The computing of a plan. Each array comes with the input's axes in the plan's [order](Plan::order), and has the
/// length 1 where it repeats. The outputs have been checked.
pub trait Work: Send + Sync {
    /// Returns the device that did the work.
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device>;

    /// It may return before the outputs are written.
    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()>;

    /// Lines of the form `name: value` with all that the results depend on besides the arrays. None if it cannot go on
    /// from a sink that [holds](Sink::holds) some of them.
    fn fingerprint(&self) -> Option<String> {
        None
    }
}

/// A job that is checked against the outlines of its arrays.
#[non_exhaustive]
pub struct Plan {
    /// Such as `local` or `reduce`.
    pub job: &'static str,
    /// The input, with the axes that the job takes it to have.
    pub input: Outline,
    /// How each array lies on the input.
    pub alignments: Arrays<Arrangement>,
    /// The input's axes as the work takes them. Those of a frame or a region come last.
    pub order: Vec<usize>,
    /// For each axis of the input.
    pub reach: Vec<Reach>,
    /// The kind of its results.
    pub yields: Yields,
    /// The results that are arrays.
    pub outputs: Vec<Output>,
    /// Whether the work wants outputs on a GPU dense and in C order.
    pub needs_dense_outputs: bool,
    /// What the user should know about the defaults that it took.
    pub warnings: Vec<String>,
    pub(crate) naming: Option<Naming>,
    pub(crate) fusion: Fusion,
    work: Box<dyn Work>,
}

impl Plan {
    /// One that takes all of the input's axes whole and in their order, and has no outputs yet.
    pub fn new(job: &'static str, input: Outline, alignments: Arrays<Arrangement>, work: impl Work + 'static) -> Self {
        Self {
            job,
            order: (0..input.shape.len()).collect(),
            reach: vec![Reach::Whole; input.shape.len()],
            input,
            alignments,
            yields: Yields::Arrays,
            outputs: Vec::new(),
            needs_dense_outputs: true,
            warnings: Vec::new(),
            naming: None,
            fusion: Fusion::Apart,
            work: Box::new(work),
        }
    }

    /// Makes the last `count` axes of `order` a frame, of which each is computed alone.
    pub(crate) fn framed(mut self, order: Vec<usize>, count: usize) -> Self {
        order[..order.len() - count].iter().for_each(|&axis| self.reach[axis] = Reach::Halo(0));
        Self { order, ..self }
    }

    /// How the work sees the array of this name, if there is one.
    pub fn arrangement(&self, name: &str) -> Option<Arrangement> {
        Some(self.alignments.get(name)?.reordered(&self.order))
    }

    /// As [`Work::fingerprint`], with how the arrays lie on each other.
    pub fn fingerprint(&self) -> Option<String> {
        let moved = self.alignments.iter().filter(|(_, own)| !own.is_identity());
        let order = if self.order.is_sorted() { String::new() } else { format!("\norder: {:?}", self.order) };
        Some(moved.fold(self.work.fingerprint()? + &order, |text, (name, own)| {
            format!("{text}\n{name} lies: {:?}", own.axes())
        }))
    }

    /// Gives rows of the work's table the columns and the names that follow from the input's axes. [`Self::run`] has
    /// done that, unless the input was only a part of an array.
    pub fn name_columns(&self, rows: Table) -> Result<Table> {
        match &self.naming {
            Some(naming) => naming.apply(rows),
            None => Ok(rows),
        }
    }

    /// Where the voxels of a table's regions lie.
    #[doc(hidden)]
    pub fn lattice(&self) -> Option<&crate::regions::Lattice> {
        self.naming.as_ref()?.lattice.as_ref()
    }

    /// How the work sees the array `name`, or none if as it is.
    fn change(&self, name: &'static str, shape: &[usize]) -> Result<Option<Arrangement>> {
        let alignment = self.alignments.get(name).filter(|alignment| alignment.source() == shape);
        let alignment = alignment.ok_or_else(|| Error::argument(name, "it is not what was planned for; plan again"))?;
        // A chain aligns its arrays itself.
        let is_changed =
            !(alignment.is_identity() && self.order.is_sorted() || matches!(self.fusion, Fusion::Expands(_)));
        Ok(is_changed.then(|| alignment.reordered(&self.order)))
    }

    fn check<'a>(
        &self,
        arrays: usize,
        input: crate::DType,
        outputs: impl ExactSizeIterator<Item = (crate::DType, &'a [usize])>,
    ) -> Result<()> {
        if arrays != self.alignments.iter().count() || input != self.input.dtype || outputs.len() != self.outputs.len()
        {
            return Err(Error::argument("array", "the arrays are not those that were planned for; plan again"));
        }
        self.outputs.iter().zip(outputs).try_for_each(|(Output { name, outline, .. }, given)| {
            check_results([(name, outline.dtype)].into_iter(), &outline.shape, [given].into_iter())
        })
    }

    fn named<'a>(&'a self, take: Take<'a>, options: &Options<'_>) -> impl FnMut(Finding) -> Result<()> + Send + 'a {
        let is_part = options.part.is_some();
        move |finding| match finding {
            Finding::Rows(rows) if !is_part => take(Finding::Rows(self.name_columns(rows)?)),
            other => take(other),
        }
    }

    /// Computes the [outputs](Self::outputs) into sinks of their outlines, and hands any other results to `take`.
    /// Returns the device that did the work.
    pub fn run(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        self.check(
            arrays.iter().count(),
            arrays.input.dtype(),
            outputs.iter().map(|sink| (sink.dtype(), sink.shape())),
        )?;
        let arranged = arrays.try_map(|name, &source| {
            Ok::<_, Error>((source, self.change(name, source.shape())?.map(|change| Arranged::new(source, change))))
        })?;
        let arrays = arranged.map(|(source, arranged)| arranged.as_ref().map_or(*source, |arranged| arranged));
        let take = &mut self.named(take, &options);
        let Some(changes) = self.outputs.iter().map(Output::arrangement).collect::<Option<Vec<_>>>() else {
            return self.work.on_host(arrays, outputs, take, options);
        };
        let mut sinks =
            Vec::from_iter(outputs.iter_mut().zip(changes).map(|(sink, own)| ArrangedSink::new(*sink, own)));
        self.work.on_host(
            arrays,
            &mut Vec::from_iter(sinks.iter_mut().map(|sink| sink as &mut dyn Sink)),
            take,
            options,
        )
    }

    /// Computes the outputs into new arrays.
    pub fn arrays(&self, arrays: Arrays<&dyn Source>, options: Options<'_>) -> Result<Vec<Array>> {
        let outlines = self.outputs.iter().map(|output| (output.outline.dtype, &output.outline.shape[..]));
        into_new(outlines, |sinks| self.run(arrays, sinks, &mut |_| Ok(()), options))
    }

    /// Computes the table.
    pub fn table(&self, arrays: Arrays<&dyn Source>, options: Options<'_>) -> Result<Table> {
        if self.yields != Yields::Table {
            return Err(Error::argument("job", format!("{} gives no table; run it for its other results", self.job)));
        }
        Table::gather(|each| {
            let take = &mut |finding| if let Finding::Rows(rows) = finding { each(rows) } else { Ok(()) };
            self.run(arrays, &mut [], take, options).map(drop)
        })
    }

    /// As [`Self::run`], on `stream`, for arrays that are on its GPU. It may return before the outputs are written.
    pub fn run_on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        self.check(
            arrays.iter().count(),
            arrays.input.dtype(),
            outputs.iter().map(|view| (view.dtype(), view.shape())),
        )?;
        let arranged = arrays.try_map(|name, &view| {
            let cropped = || Error::argument(name, "it covers only a part of the input, on a GPU; pad it with 0");
            let changed = self.change(name, view.shape())?.map(|change| change.on_gpu(view).ok_or_else(cropped));
            Ok::<_, Error>((view, changed.transpose()?))
        })?;
        let arrays = arranged.map(|(view, arranged)| arranged.as_ref().unwrap_or(view));
        let take = &mut self.named(take, &options);
        let Some(changes) = self.outputs.iter().map(Output::arrangement).collect::<Option<Vec<_>>>() else {
            return self.work.on_gpu(stream, arrays, outputs, take, options);
        };
        let views = Vec::from_iter(changes.iter().zip(outputs).filter_map(|(change, view)| change.on_gpu(view)));
        if views.iter().all(|view| view.layout.is_standard()) {
            return self.work.on_gpu(stream, arrays, &views, take, options);
        }
        through_temporaries(stream, outputs, &changes, |views| self.work.on_gpu(stream, arrays, views, take, options))
    }
}

/// Lets `work` fill a dense array for each arrangement of `outputs`, and copies those back.
fn through_temporaries(
    given: &GpuStream,
    outputs: &[GpuView],
    changes: &[Arrangement],
    work: impl FnOnce(&[GpuView]) -> Result<()>,
) -> Result<()> {
    outputs.iter().try_for_each(GpuView::check_dense)?;
    let stream = given.open()?;
    let _current = stream.gpu().enter()?;
    let (mut buffers, mut views) = (Vec::new(), Vec::new());
    for (output, change) in outputs.iter().zip(changes) {
        let buffer = Buffer::pooled(&stream, output.layout.len() * output.dtype().size())?;
        views.push(GpuView { address: buffer.address, layout: Layout::c_order(output.dtype(), &change.shape())? });
        buffers.push(buffer);
    }
    work(&views)?;
    for ((output, change), view) in outputs.iter().zip(changes).zip(&views).filter(|(_, view)| !view.layout.is_empty())
    {
        let back = change.inverse().and_then(|inverse| inverse.on_gpu(view)).expect("an order skips no element");
        // SAFETY: the output is dense and has the shape of `back`, whose buffer is freed in the stream's order.
        unsafe { copy_dense(&stream, &back, output.dtype(), output.address) }?;
    }
    Ok(())
}
