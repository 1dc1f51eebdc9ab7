//! Remapping the frames of an image, whose channels may lie anywhere.

use sha2::{Digest, Sha256};

use super::job::Way;
use super::{GpuOperands, Remapping};
use crate::array::pick;
use crate::job::Unread;
use crate::{Arranged, Arrays, Call, Device, Error, GpuStream, GpuView, Job, Meta, Options, Outline, Output};
use crate::{Plan, Result, Sink, Source, Take, Work};

impl Job for Remapping<'static> {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("remapping", &["mask", "weights", "index"])?;
        let target = self.grids().1;
        let (image, frame) = self.frame(call)?;
        let alignments = call.align(&image, &frame)?;
        let frame = alignments.index.as_ref().map_or(frame, |index| index.spanned());
        let order = image.order_with(&frame);
        let mut job = self.clone();
        if let (Way::Indexed { source, .. }, Some(_)) = (&mut job.way, &alignments.index) {
            *source = pick(&image.shape, &frame);
        }
        let unread = call.arrays.try_map(|name, own| {
            let shape = alignments.get(name).map(|alignment| alignment.reordered(&order).shape()).unwrap_or_default();
            Ok::<_, Error>(Unread(
                shape[if name == "index" { order.len() - frame.len() } else { 0 }..].into(),
                own.dtype,
            ))
        })?;
        let checked = job.with(unread.map(|own| own as &dyn Source));
        let (shape, types) =
            (checked.result_shape(&unread.input.0)?, checked.result_types(&unread.input.0, image.dtype)?);

        let leading = &order[..order.len() - frame.len()];
        let meta = image.meta.as_ref().map(|meta| with_frame(meta, leading, target.len(), self.cell_size));
        let name = |axis: usize| match (&self.way, target.len()) {
            (Way::Planned(_), count) => "zyx"[3 - count + axis..][..1].into(),
            (_, 1) => "cell".into(),
            _ => format!("cell_{axis}"),
        };
        let output = |(number, dtype): (usize, _)| {
            let outline = Outline { shape: shape.clone(), dtype, meta: meta.clone() };
            let output = Output::of_frames("gather", outline, &order, leading.len(), name);
            self.stats.iter().fold(output, |output, stats| output.of(stats[number]))
        };
        let outputs = types.into_iter().enumerate().map(output).collect();
        let mut plan = Plan::new("remap", image, alignments, job).framed(order, frame.len());
        plan.outputs = outputs;
        Ok(plan)
    }
}

/// The `leading` axes of an image, and then a frame of so many axes, which has no unit and no place.
pub(super) fn with_frame(image: &Meta, leading: &[usize], count: usize, step: f64) -> Meta {
    let (kept, frame) = (image.keeping(leading), Meta::plain(count.min(3)));
    Meta {
        axes: kept.axes.replace(|letter| frame.axes.contains(letter), "q")
            + &"q".repeat(count.saturating_sub(3))
            + &frame.axes,
        spacing: [kept.spacing, vec![step; count]].concat(),
        time_unit: kept.time_unit,
        times: kept.times,
        channels: kept.channels,
        ..frame
    }
}

impl Remapping<'static> {
    /// The input, and its axes that are the source. The source's shape settles those of a bare array.
    fn frame(&self, call: &Call<'_>) -> Result<(Outline, Vec<usize>)> {
        let (input, source) = (&call.arrays.input, self.grids().0);
        let is_colour = input.may_be_colour()
            && !input.shape.ends_with(source)
            && input.shape[..input.shape.len() - 1].ends_with(source);
        let image = match (&call.axes, &call.channel_axis) {
            (None, None) if is_colour => input.with_channels(input.shape.len() - 1),
            _ => call.image(true)?,
        };
        let frame = call.named_axes(&image, None)?.unwrap_or_else(|| image.frame_axes(source.len()));
        if call.axes.is_some() && frame.len() != source.len() {
            return Err(Error::argument(
                "axes",
                format!("it names {}, but a frame has {}; name each", frame.len(), source.len()),
            ));
        }
        Ok((image, frame))
    }

    fn with<'a>(&self, arrays: Arrays<&'a dyn Source>) -> Remapping<'a> {
        Remapping { mask: arrays.mask, weights: arrays.weights, index: arrays.index, ..self.clone() }
    }
}

impl Work for Remapping<'static> {
    fn fingerprint(&self) -> Option<String> {
        let Self { way, stats, interpolation, rules, keeps_type, .. } = self;
        let maps = if let Way::Planned(plan) = way { plan.fingerprint() } else { String::new() };
        let moves = self.moves.as_ref().map_or_else(String::new, |moves| {
            let digest = moves
                .matrices
                .iter()
                .fold(Sha256::new(), |sum, own| sum.chain_update(bytemuck::bytes_of(&own.factors())));
            format!("\nmatrices: {:02x?}, in steps of {:?}", &digest.finalize()[..], moves.steps)
        });
        let how =
            format!("stat: {stats:?}\ninterpolation: {interpolation:?}\nrules: {rules:?}\nkeep_type: {keeps_type}");
        Some(format!("job: remap\ngrids: {:?}\n{how}{maps}{moves}", self.grids()))
    }

    fn on_host(
        &self,
        arrays: Arrays<&dyn Source>,
        outputs: &mut [&mut dyn Sink],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<Device> {
        let index = arrays.index.map(|index| Arranged::last_axes(index, self.grids().0.len()));
        let job = self.with(Arrays { index: index.as_ref().map(|own| own as &dyn Source), ..arrays });
        job.options(options).run_into(arrays.input, outputs)
    }

    fn on_gpu(
        &self,
        stream: &GpuStream,
        arrays: Arrays<&GpuView>,
        outputs: &[GpuView],
        _: Take<'_>,
        options: Options<'_>,
    ) -> Result<()> {
        let index = arrays
            .index
            .and_then(|index| crate::Arrangement::last_axes(index.shape(), self.grids().0.len()).on_gpu(index));
        let others = GpuOperands { mask: arrays.mask, weights: arrays.weights, index: index.as_ref() };
        self.clone().options(options).run_on_gpu(stream, arrays.input, others, outputs)
    }
}
