//! `regions` on an image, whose other axes are frames wherever they lie.

use std::sync::Arc;

use super::{Partition, Regions};
use crate::array::{axes, shape_text};
use crate::group::Spec;
use crate::job::{Extents, Naming};
use crate::{Arranged, Arrangement, Array, Arrays, Call, DType, Device, Error, Finding, GpuStream, GpuView, Job};
use crate::{Options, Outline, Plan, Result, Sink, Source, Take, Work, Yields};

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

impl Job for Regions<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("regions", if self.tiles.is_some() { &["mask"] } else { &["mask", "labels"] })?;
        let input = &call.arrays.input;
        Spec::new(&self.stats()?, &self.rules, input.dtype, 1, true)?;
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
            (None, labels) => labels.iter().flat_map(Arrangement::spanned).collect(),
        };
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
        let naming =
            Naming::of_frames(&image, &order[..order.len() - spanned.len()]).with_regions(&image, &spanned, voxel);
        let work = Measuring { job: Self { spacing: None, mask: None, ..self.clone() }, ndim: spanned.len() };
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

impl Work for Measuring {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let labels = arrays.labels.map(|labels| Arranged::last_axes(labels, self.ndim));
        let job = Regions { mask: arrays.mask, options, ..self.job.clone() };
        let table =
            self.with_partition(labels.as_ref().map(|own| own as &dyn Source), |by| job.run(arrays.input, by))?;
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
        let labels = arrays.labels.and_then(|labels| Arrangement::last_axes(labels.shape(), self.ndim).on_gpu(labels));
        let job = self.job.clone().options(options);
        take(Finding::Rows(
            self.with_partition(labels.as_ref(), |by| job.run_on_gpu(stream, arrays.input, arrays.mask, by))?,
        ))
    }
}
