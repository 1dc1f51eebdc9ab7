//! Writing labels, and drawing their outlines on the input.

use std::path::PathBuf;

use voxlane::{DType, Device, Options, Outline, Result, Sink, View};

use super::Common;
use crate::flags::{OutputFlags, PreviewFlag};
use crate::outputs::Outputs;
use crate::planning::{self, Files};
use crate::preview::{Drawing, Outlines, Overlay, Palette, Panel};
use crate::task::Task;

#[derive(clap::Args)]
pub(super) struct LabelOutput {
    /// The labels to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    files: OutputFlags,

    #[command(flatten)]
    preview: PreviewFlag,
}

/// A sink that notes the highest label, and keeps the preview's slices.
struct Noting<'a> {
    sink: &'a mut dyn Sink,
    panel: Option<&'a Panel>,
    /// None once a box is left to an earlier run.
    highest: std::cell::Cell<Option<i32>>,
}

impl Sink for Noting<'_> {
    fn shape(&self) -> &[usize] {
        self.sink.shape()
    }

    fn dtype(&self) -> DType {
        self.sink.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        let dense = from.as_bytes().is_none().then(|| from.to_array()).transpose()?;
        let bytes = from.as_bytes().or(dense.as_ref().map(|own| own.as_bytes())).unwrap_or_default();
        let highest = bytes.as_chunks().0.iter().map(|&label| i32::from_ne_bytes(label)).max();
        self.highest.set(self.highest.get().and(self.highest.get().max(highest)));
        self.panel.iter().for_each(|panel| panel.record(start, from));
        self.sink.write(start, from)
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.sink.chunk_shape()
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        let holds = self.sink.holds(start, shape) && !self.panel.is_some_and(|panel| panel.shows(start, shape));
        self.highest.set(self.highest.get().filter(|_| !holds));
        holds
    }
}

/// What a command that writes labels of `i32` knows before it computes.
pub(super) struct Labelling<'a> {
    pub task: &'a Task<'a>,
    pub common: &'a Common,
    pub files: &'a Files,
    /// Further files that it reads.
    pub others: &'a [&'a std::path::Path],
    pub outline: &'a Outline,
    pub fingerprint: Option<String>,
}

/// Computes labels into a sink. It is called once the outputs are known to be writable.
type Work<'a> = &'a dyn Fn(&mut dyn Sink, Options<'_>) -> Result<Device>;

impl LabelOutput {
    pub fn write(
        &self,
        Labelling { task, common, files, others, outline, fingerprint }: Labelling<'_>,
        work: Work<'_>,
    ) -> Result<()> {
        let outputs = Outputs::new(task, &planning::named(files), others, self.preview.preview.as_deref())?;
        let (mut outputs, meta) = (outputs.resumable(fingerprint, &common.described), outline.meta());
        outputs.add(&self.output, outline.dtype, &outline.shape, &meta, self.files)?;
        let panels = outputs
            .has_preview()
            .then(|| ["input", "objects", ""].map(|title| Panel::new(title, Palette::Grey, &outline.shape, &meta)));
        let mut sink = Noting {
            sink: outputs.sinks().swap_remove(0),
            panel: panels.as_ref().map(|own| &own[2]),
            highest: Some(0).into(),
        };
        let device = task.compute(common.device.device, |options| work(&mut sink, options))?;
        let found = sink.highest.get().map_or("labels".into(), |highest| format!("labels up to {highest}"));

        panels.iter().flat_map(|own| &own[..2]).try_for_each(|panel| panel.complete(&files.input))?;
        let overlay =
            panels.as_ref().map(|[_, image, labels]| Overlay { image, outlines: Outlines::all_labels(labels) });
        let drawings = panels.iter().map(|own| &own[0] as &dyn Drawing).chain(overlay.iter().map(|own| own as _));
        task.finish(format_args!("{found} on {device}"), &outputs.commit(&Vec::from_iter(drawings))?);
        Ok(())
    }
}
