//! SIFT on an image, whose colours may lie anywhere.

use std::sync::Arc;

use super::{Keypoint, Sift};
use crate::array::{pick, shape_text};
use crate::{
    Arranged, Arrangement, Arrays, Axis, Call, Device, Error, Finding, GpuStream, GpuView, Job, Options, Plan,
};
use crate::{Result, Sink, Source, Take, Work, Yields};

/// Finding keypoints, or describing given ones.
#[derive(Clone)]
struct Describing {
    job: Sift<'static>,
    given: Option<Arc<[Keypoint]>>,
}

impl Sift<'static> {
    /// The job that gives these keypoints their descriptors, as [`Self::describe`] does.
    pub fn at(self, keypoints: &[Keypoint]) -> impl Job + use<> {
        Describing { job: self, given: Some(keypoints.into()) }
    }
}

impl Job for Sift<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        Describing { job: self.clone(), given: None }.plan(call)
    }
}

impl Job for Describing {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("sift", &["mask"])?;
        let mut image = call.image(true)?;
        let colours = |image: &crate::Outline| (0..image.shape.len()).find(|&axis| image.letter(axis) == 'c');
        // A format without names for its axes calls the colours x.
        let is_unnamed = call.axes.is_none() && ["zyx", "q"].iter().any(|last| image.meta().axes.ends_with(last));
        let guessed = (is_unnamed && matches!(image.shape[..], [.., _, _, 1..=4])).then_some(-1);
        if let Some(axis) = self.job.channel_axis.or(guessed).filter(|_| colours(&image).is_none()) {
            image = image.with_channels(image.find("channel_axis", &[Axis::Number(axis)])?[0]);
        }
        let frame = call.rows_and_columns(&image).map_err(|error| match error {
            Error::Argument { name: "frames", .. } => {
                Error::argument("image", format!("its shape is {}; pass one with y and x", shape_text(&image.shape)))
            }
            other => other,
        })?;
        let last = Vec::from_iter(frame.into_iter().chain(colours(&image).filter(|axis| !frame.contains(axis))));
        let order = image.order_with(&last);
        let alignments = call.align(&image, &order[..order.len() + 2 - last.len()])?;
        if alignments.mask.iter().zip(last.get(2)).any(|(mask, &axis)| mask.axes()[axis].len > 1) {
            return Err(Error::argument("mask", "it has channels; give one of a frame's size, or one for each frame"));
        }
        let work = Finder {
            job: Sift { channel_axis: Some(-1), ..self.job.clone() },
            given: self.given.clone(),
            has_colours: last.len() > 2,
        };
        let shape = work.with_colours(&pick(&image.shape, &order)).shape();
        let batch = work.job.checked(&shape, image.dtype, self.given.as_deref())?.batch;
        // Its plan leaves the reach whole, as the range of intensities is that of all frames.
        let mut plan = Plan::new("sift", image, alignments, work);
        (plan.order, plan.yields) = (order, Yields::Features(batch));
        Ok(plan)
    }
}

struct Finder {
    job: Sift<'static>,
    given: Option<Arc<[Keypoint]>>,
    has_colours: bool,
}

impl Finder {
    /// Grey frames get one channel, so that no narrow frame passes for colours.
    fn with_colours(&self, shape: &[usize]) -> Arrangement {
        Arrangement::reordering(shape, (0..shape.len()).map(Some).chain((!self.has_colours).then_some(None)))
    }

    fn grey<'a>(&self, mask: &'a dyn Source) -> Arranged<'a> {
        let axes = 0..mask.shape().len() - usize::from(self.has_colours);
        Arranged::new(mask, Arrangement::reordering(mask.shape(), axes.map(Some)))
    }
}

impl Work for Finder {
    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        _: &mut [&mut dyn Sink],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let (input, mask) = (
            Arranged::new(arrays.input, self.with_colours(arrays.input.shape())),
            arrays.mask.map(|mask| self.grey(mask)),
        );
        let job = Sift { mask: mask.as_ref().map(|mask| mask as &dyn Source), options, ..self.job.clone() };
        job.on_host(&input, self.given.as_deref(), &mut |features| take(Finding::Features(features)))
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        _: &[GpuView],
        take: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        let input = self.with_colours(arrays.input.shape()).on_gpu(arrays.input).expect("no axis is cut");
        let on_host = arrays.mask.map(|mask| mask.to_host(stream)).transpose()?;
        let mask = on_host.as_ref().map(|mask| self.grey(mask));
        let job = Sift { mask: mask.as_ref().map(|mask| mask as &dyn Source), options, ..self.job.clone() };
        job.on_gpu(stream, &input, self.given.as_deref())?.into_iter().map(Finding::Features).try_for_each(take)
    }
}
