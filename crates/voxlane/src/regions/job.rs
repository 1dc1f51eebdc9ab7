//! `regions` on an image, whose other axes are frames wherever they lie.

use std::sync::Arc;

use super::{Lattice, Partition, Regions};
use crate::array::{Indices, axes, shape_text};
use crate::job::{Extents, Naming};
use crate::run::Region;
use crate::{Arranged, Arrangement, Array, Arrays, Call, DType, Device, Error, Finding, GpuStream, GpuView, Job};
use crate::{Meta, Options, Outline, Plan, Result, Sink, Source, Table, Take, Work, Yields};

/// A length in voxels for the axes of a grid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sides {
    /// One for all.
    All(usize),
    /// One each.
    Each(Vec<usize>),
}

impl Sides {
    fn count(&self) -> Option<usize> {
        if let Self::Each(sides) = self { Some(sides.len()) } else { None }
    }

    fn for_axes(&self, count: usize) -> Vec<usize> {
        match self {
            Self::All(side) => vec![*side; count],
            Self::Each(sides) => sides.clone(),
        }
    }
}

/// The regions of a [planned](Job) job that has no labels.
#[derive(Clone)]
pub enum Tiles {
    /// As [`Partition::Boxes`].
    Boxes {
        /// An array in memory.
        corners: Arc<dyn Source>,
        /// The letters of their axes, if they are known.
        axes: Option<String>,
    },
    /// As [`Partition::Grid`].
    Grid {
        /// Of a window. One number serves the spatial axes.
        size: Sides,
        /// By default the size.
        step: Option<Sides>,
    },
}

impl Tiles {
    /// The argument, and its number of axes if that is fixed.
    fn count(&self) -> (&'static str, Option<usize>) {
        match self {
            Self::Boxes { corners, .. } => ("boxes", corners.shape().get(1).map(|numbers| numbers / 2)),
            Self::Grid { size, step } => ("grid", size.count().or(step.as_ref().and_then(Sides::count))),
        }
    }

    /// The axes that they span.
    fn axes(&self, image: &Outline, named: Option<Vec<usize>>) -> Result<Vec<usize>> {
        let (name, count) = self.count();
        let spanned = match (named, count) {
            (Some(named), Some(count)) if named.len() != count => {
                return Err(Error::argument(
                    name,
                    format!("it has {count} axes, but axes= names {}; make them agree", named.len()),
                ));
            }
            (Some(named), _) => named,
            (None, Some(count)) if name == "boxes" || image.stated().is_none() => image.frame_axes(count),
            (None, _) => match (self, count) {
                (Self::Grid { size, .. }, Some(count)) => {
                    Extents { name, is_flat: size.for_axes(count).iter().map(|&side| side == 1).collect() }
                        .axes(image)?
                }
                _ => image.default_axes(None)?,
            },
        };
        // The first axis of a stack may go by another name, as t for z, but x is never y.
        let Self::Boxes { axes: Some(letters), .. } = self else { return Ok(spanned) };
        let own = String::from_iter(spanned.iter().map(|&axis| image.letter(axis)));
        if letters.chars().rev().zip(own.chars().rev()).any(|(named, own)| named != own && "zyx".contains(own)) {
            let remedy = "give the input's axes their names, or remove the header and keep the input's order";
            return Err(Error::argument(
                name,
                format!("they lie along {letters}, but the input's axes are {own}; {remedy}"),
            ));
        }
        Ok(spanned)
    }
}

/// Of the axes that labels have, those that their regions span: the `named` ones, or else all but channels and time. Along the
/// others, each frame has labels of its own.
fn labelled_axes(image: &Outline, named: Option<&[usize]>, own: Vec<usize>) -> Vec<usize> {
    let is_spanned = |axis: &usize| named.map_or(!"tc".contains(image.letter(*axis)), |named| named.contains(axis));
    Some(Vec::from_iter(own.iter().copied().filter(is_spanned))).filter(|spanned| !spanned.is_empty()).unwrap_or(own)
}

impl Regions<'_> {
    /// By the spacing, else by the image's geometry, else by that of the `labels` as they lie on it.
    fn lattice_of(&self, image: &Outline, labels: Option<Meta>, spanned: &[usize]) -> Result<Lattice> {
        if let Some(lattice) = &self.lattice {
            return Ok(lattice.clone());
        }
        let meta = labels
            .filter(|own| own.has_geometry() && !image.meta().has_geometry())
            .unwrap_or_else(|| image.meta().into_owned());
        let mut lattice = match &self.spacing {
            Some(spacing) => Lattice::upright(&axes::spacing(Some(spacing), spanned, image.shape.len())?),
            None if meta.is_guessed => Lattice::upright(&vec![1.0; spanned.len()]),
            None => Lattice::of(&meta, spanned),
        };
        if meta.affine.is_some() && meta.spatial().iter().any(|axis| !spanned.contains(axis) && image.shape[*axis] > 1)
        {
            lattice.places.clear();
        }
        Ok(lattice)
    }
}

impl Job for Regions<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("regions", if self.tiles.is_some() { &["mask"] } else { &["mask", "labels"] })?;
        let input = &call.arrays.input;
        self.specs(input.dtype, 1, 1)?;
        let image = call.image(match (&self.tiles, &call.arrays.labels) {
            (Some(tiles), _) => tiles.count().1.is_some_and(|count| count >= input.shape.len()),
            (_, Some(labels)) => input.shape.ends_with(&labels.shape),
            _ => return Err(Error::argument("labels", "there are no regions; give labels, boxes or a grid")),
        })?;
        let named = call.named_axes(&image, None)?;
        let tiled = self.tiles.as_ref().map(|tiles| tiles.axes(&image, named.clone())).transpose()?;
        let alignments = call.align(&image, named.as_deref().unwrap_or_default())?;
        let spanned = match (tiled, &alignments.labels) {
            (Some(axes), _) => axes,
            (None, labels) => {
                labelled_axes(&image, named.as_deref(), labels.iter().flat_map(Arrangement::spanned).collect())
            }
        };
        self.features.iter().try_for_each(|feature| feature.check(spanned.len(), self.tiles.is_none()))?;
        if let Some(labels) = call.arrays.labels.as_ref().filter(|_| spanned.is_empty()) {
            let problem = format!(
                "its shape is {}; give one of the input's shape, or of some of its axes",
                shape_text(&labels.shape)
            );
            return Err(Error::argument("labels", problem));
        }
        let measured = |outline: &Outline| outline.meta.clone().filter(|own| own.has_geometry() && !own.counts_voxels);
        let voxel = match (&self.spacing, measured(&image), call.arrays.labels.as_ref().and_then(measured)) {
            (Some(spacing), ..) => axes::spacing(Some(spacing), &spanned, image.shape.len())?.iter().product(),
            (_, Some(meta), _) => meta.voxel_size(&spanned),
            (.., labels) => labels.map_or(1.0, |own| own.voxel_size(&own.spatial())),
        };
        let order = image.order_with(&spanned);
        let lying = call
            .arrays
            .labels
            .as_ref()
            .and_then(|labels| Some(labels.meta.as_ref()?.arranged(alignments.labels.as_ref()?)));
        let lattice = self.lattice_of(&image, lying, &spanned)?;
        let naming = Naming::of_frames(&image, &order[..order.len() - spanned.len()]).with_regions(
            &image,
            &spanned,
            voxel,
            lattice.clone(),
        );
        let work = Measuring {
            job: Self { spacing: None, lattice: Some(lattice), mask: None, ..self.clone() },
            ndim: spanned.len(),
        };
        let mut plan = Plan::new("regions", image, alignments, work).framed(order, spanned.len());
        (plan.yields, plan.naming) = (Yields::Table, Some(naming));
        Ok(plan)
    }
}

struct Measuring {
    job: Regions<'static>,
    /// The number of the regions' axes.
    ndim: usize,
}

impl Measuring {
    fn with_partition<A: ?Sized, T>(
        &self,
        labels: Option<&A>,
        work: impl FnOnce(Partition<'_, A>) -> Result<T>,
    ) -> Result<T> {
        match (&self.job.tiles, labels) {
            (Some(Tiles::Boxes { corners, .. }), _) if corners.shape() == [0] => {
                work(Partition::Boxes(Array::zeros(DType::I64, &[0, 2 * self.ndim])?.view()))
            }
            (Some(Tiles::Boxes { corners, .. }), _) => {
                let in_memory =
                    corners.as_view().ok_or_else(|| Error::argument("boxes", "they are not in memory; read them"));
                work(Partition::Boxes(in_memory?))
            }
            (Some(Tiles::Grid { size, step }), _) => work(Partition::Grid {
                size: &size.for_axes(self.ndim),
                step: &step.as_ref().unwrap_or(size).for_axes(self.ndim),
            }),
            (None, labels) => work(Partition::Labels(labels.expect("a plan has tiles or labels"))),
        }
    }
}

/// The box of an array that is one frame of the input, or else all of it.
fn frame_of(frame: Option<&[usize]>, shape: &[usize]) -> Region {
    let mut own = Region::whole(shape);
    for (axis, &at) in frame.unwrap_or_default().iter().enumerate() {
        (own.start[axis], own.shape[axis]) = (at.min(shape[axis] - 1), 1);
    }
    own
}

impl Measuring {
    /// One table of what `measure` gives for all frames, or for each in turn if each has labels of its own.
    fn by_frames(
        &self,
        labels: Option<&[usize]>,
        input: &[usize],
        measure: impl Fn(Option<&[usize]>) -> Result<Table>,
    ) -> Result<Table> {
        let frames = Indices(input[..input.len() - self.ndim].into());
        if labels.is_none_or(|shape| shape[..frames.0.len()].iter().all(|&len| len == 1)) {
            return measure(None);
        }
        if frames.len() == 0 {
            return Err(Error::argument("labels", "they have no frames; give at least one"));
        }
        let numbered = |(number, frame): (usize, Vec<usize>)| {
            let mut table = measure(Some(&frame))?;
            table.columns[0].1 = super::columns::numbers(table.len(), |_| number as i64)?;
            Ok(table)
        };
        Table::join(frames.iter().enumerate().map(numbered).collect::<Result<_>>()?)
    }
}

impl Work for Measuring {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let measure = |arrays: Arrays<&dyn Source>| {
            let labels = arrays.labels.map(|labels| Arranged::last_axes(labels, self.ndim));
            let job = Regions { mask: arrays.mask, options, ..self.job.clone() };
            self.with_partition(labels.as_ref().map(|own| own as &dyn Source), |by| job.run(arrays.input, by))
        };
        let table = self.by_frames(arrays.labels.map(Source::shape), arrays.input.shape(), |frame| match frame {
            None => measure(arrays),
            Some(_) => {
                let parts = arrays.map(|&own| (own, frame_of(frame, own.shape())));
                measure(parts.map(|(own, part)| Arranged::cutting(*own, &part.start, &part.shape)).map(|own| own as _))
            }
        })?;
        let device = table.device();
        take(Finding::Rows(table)).map(|()| device)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        _: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        let job = self.job.clone().options(options);
        take(Finding::Rows(self.by_frames(arrays.labels.map(GpuView::shape), arrays.input.shape(), |frame| {
            let parts = arrays.map(|&own| (own, frame_of(frame, own.shape())));
            let Arrays { input, mask, labels, .. } = parts.map(|(own, part)| own.slice(&part.start, &part.shape));
            let labels = labels.and_then(|labels| Arrangement::last_axes(labels.shape(), self.ndim).on_gpu(&labels));
            self.with_partition(labels.as_ref(), |by| job.run_on_gpu(stream, &input, mask.as_ref(), by))
        })?))
    }
}
