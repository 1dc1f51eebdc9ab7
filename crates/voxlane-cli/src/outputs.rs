//! The files that a command makes: their names, and their appearing all together.

use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result, Sink, Stat, View};
use voxlane_io::internal::{StagedFile, check_spares, commit_all_with, resumable};
use voxlane_io::{Dataset, Meta, Writer};

use crate::flags::OutputFlags;
use crate::preview::{self, Panel};
use crate::task::Task;

/// What stands for the statistic's name in `--output`.
const PLACEHOLDER: &str = "{stat}";

/// The file for each statistic.
pub(crate) fn name_each(pattern: &Path, stats: &[Stat]) -> Result<Vec<PathBuf>> {
    if let Some((_, stat)) = stats.iter().enumerate().find(|(i, stat)| stats[..*i].contains(stat)) {
        return Err(Error::argument("stat", format!("{stat} is listed twice; list each statistic once")));
    }
    match pattern.to_str().filter(|text| text.contains(PLACEHOLDER)) {
        Some(text) => Ok(stats.iter().map(|stat| text.replace(PLACEHOLDER, &stat.to_string()).into()).collect()),
        None if stats.len() == 1 => Ok(vec![pattern.into()]),
        None => {
            let remedy = format!("put {PLACEHOLDER} in it, as in out_{PLACEHOLDER}.nii.gz");
            Err(Error::argument("output", format!("{pattern:?} is one name for {} statistics; {remedy}", stats.len())))
        }
    }
}

/// Files in the making. Dropping it removes them.
pub(crate) struct Outputs<'a> {
    task: &'a Task<'a>,
    flags: OutputFlags,
    inputs: Vec<(&'static str, &'a Dataset)>,
    parameters: String,
    images: Vec<Output>,
    preview: Option<StagedFile>,
}

/// An image in the making, whose central slices are kept if there is a preview.
struct Output {
    path: PathBuf,
    writer: Writer,
    panel: Option<Panel>,
}

impl<'a> Outputs<'a> {
    /// Starts the outputs of a command that reads `inputs`, each under the name of its argument. `parameters` are
    /// lines of the form `name: value` with all else that the results depend on.
    pub fn new(
        task: &'a Task<'a>,
        flags: OutputFlags,
        inputs: &[(&'static str, &'a Dataset)],
        parameters: String,
        preview: Option<&Path>,
    ) -> Result<Self> {
        let mut outputs = Self { task, flags, inputs: inputs.to_vec(), parameters, images: Vec::new(), preview: None };
        if let Some(path) = preview {
            if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
                return Err(Error::argument("preview", format!("{path:?} will be a PNG picture; end it in .png")));
            }
            check_spares("preview", path, inputs)?;
            outputs.preview = Some(StagedFile::create(path, &task.write_options())?);
        }
        Ok(outputs)
    }

    /// Starts an image. `panel` is its column in the preview.
    pub fn add(&mut self, path: &Path, dtype: DType, shape: &[usize], meta: &Meta, panel: Option<Panel>) -> Result<()> {
        check_spares("path", path, &self.inputs)?;
        let parameters = format!("{}\nresult: {}", self.parameters, self.images.len());
        let options = resumable(self.flags.apply(self.task.write_options()), path, &self.inputs, &parameters)?;
        let writer = voxlane_io::create(path, dtype, shape, meta, &options)?;
        self.images.push(Output { path: path.into(), writer, panel });
        Ok(())
    }

    /// The images, in the order in which they were added.
    pub fn sinks(&mut self) -> Vec<&mut dyn Sink> {
        self.images.iter_mut().map(|image| image as &mut dyn Sink).collect()
    }

    /// Draws the preview, with `input` in its first column, and publishes every file. Returns their names.
    pub fn commit(self, input: Option<&Panel>) -> Result<Vec<PathBuf>> {
        let Self { task, images, mut preview, .. } = self;
        task.show_step("writing");
        let mut paths: Vec<PathBuf> = images.iter().map(|image| image.path.clone()).collect();
        if let Some(file) = &mut preview {
            let panels = input.into_iter().chain(images.iter().filter_map(|image| image.panel.as_ref()));
            preview::draw(&Vec::from_iter(panels), file).map_err(|error| Error::io(file.path(), error))?;
            paths.push(file.path().into());
        }
        let writers = images.into_iter().map(|image| image.writer).collect();
        task.with_threads(|| commit_all_with(writers, Vec::from_iter(preview)))?;
        Ok(paths)
    }
}

impl Sink for Output {
    fn shape(&self) -> &[usize] {
        self.writer.shape()
    }

    fn dtype(&self) -> DType {
        self.writer.dtype()
    }

    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
        self.writer.write(start, from)?;
        self.panel.iter().for_each(|panel| panel.record(start, from));
        Ok(())
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.writer.chunk_shape()
    }

    /// What the preview shows is computed again.
    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.writer.holds(start, shape) && !self.panel.as_ref().is_some_and(|panel| panel.shows(start, shape))
    }
}
