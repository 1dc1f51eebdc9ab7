//! The files that a command makes: their names, and their appearing all together.

use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};

use voxlane::{DType, Error, Result, Sink, Stat, View};
use voxlane_io::internal::{
    Schema, StagedFile, StagedTable, TakeBatch, WriteBatch, check_spares, commit_all_with, print_batches,
    print_in_parts, print_table, resumable,
};
use voxlane_io::table::Column;
use voxlane_io::{Dataset, Meta, Writer};

use crate::flags::OutputFlags;
use crate::input::InputFlags;
use crate::preview::{self, Drawing, Panel};
use crate::stat_flags::check_distinct;
use crate::table::{self, Printer};
use crate::task::Task;
use crate::text::STDOUT;

/// What stands for the statistic's name in `--output`.
const PLACEHOLDER: &str = "{stat}";

/// Whether `pattern` names a file for each statistic.
pub(crate) fn is_pattern(pattern: &Path) -> bool {
    pattern.to_str().is_some_and(|text| text.contains(PLACEHOLDER))
}

/// The file for each statistic.
pub(crate) fn name_each(pattern: &Path, stats: &[Stat]) -> Result<Vec<PathBuf>> {
    check_distinct(stats)?;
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
    inputs: Vec<(&'static str, &'a Dataset)>,
    /// Inputs that are not images.
    others: &'a [&'a Path],
    /// All that the images depend on besides the inputs, if they can be resumed.
    parameters: Option<String>,
    images: Vec<Output>,
    /// Without one, a table is printed.
    table: Option<StagedTable>,
    /// Files that are complete.
    finished: Vec<StagedFile>,
    preview: Option<StagedFile>,
}

/// An image in the making, whose central slices are kept if there is a preview.
struct Output {
    path: PathBuf,
    writer: Writer,
    panel: Option<Panel>,
}

impl<'a> Outputs<'a> {
    /// Starts the outputs of a command that reads `inputs`, each under the name of its argument, and `others`.
    pub fn new(
        task: &'a Task<'a>,
        inputs: &[(&'static str, Option<&'a Dataset>)],
        others: &'a [&'a Path],
        preview: Option<&Path>,
    ) -> Result<Self> {
        let inputs = inputs.iter().filter_map(|&(name, file)| Some((name, file?))).collect();
        let mut outputs = Self {
            task,
            inputs,
            others,
            parameters: None,
            images: Vec::new(),
            table: None,
            finished: Vec::new(),
            preview: None,
        };
        if let Some(path) = preview {
            if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
                return Err(Error::argument("preview", format!("{path:?} will be a PNG picture; end it in .png")));
            }
            outputs.check_spares("preview", path)?;
            outputs.preview = Some(StagedFile::create(path, &task.write_options())?);
        }
        Ok(outputs)
    }

    /// Lets the images be resumed. `parameters` are lines of the form `name: value` with all that the results depend
    /// on besides the inputs.
    pub fn resumable(self, parameters: Option<String>, input: &InputFlags) -> Self {
        Self { parameters: parameters.map(|lines| format!("{lines}\ninput flags: {input:?}")), ..self }
    }

    pub fn has_preview(&self) -> bool {
        self.preview.is_some()
    }

    /// Refuses an output that would replace an input.
    pub fn check_spares(&self, argument: &'static str, path: &Path) -> Result<()> {
        let files = self.inputs.iter().flat_map(|(_, input)| input.files()).map(PathBuf::as_path);
        // The shell may have connected standard input to a file.
        let piped = self.inputs.iter().any(|(_, input)| input.files().is_empty()).then_some(Path::new("/dev/stdin"));
        check_spares(argument, path, files.chain(self.others.iter().copied()).chain(piped))
    }

    /// Starts an image.
    pub fn add(&mut self, path: &Path, dtype: DType, shape: &[usize], meta: &Meta, flags: OutputFlags) -> Result<()> {
        self.check_spares("path", path)?;
        let mut options = flags.apply(self.task.write_options());
        if let Some(parameters) = &self.parameters {
            let parameters = format!("{parameters}\nresult: {}", self.images.len());
            options = resumable(options, path, &self.inputs, &parameters)?;
        }
        let writer = voxlane_io::create(path, dtype, shape, meta, &options)?;
        self.images.push(Output { path: path.into(), writer, panel: None });
        Ok(())
    }

    /// Gives the last image a column in the preview.
    pub fn show(&mut self, panel: Option<Panel>) {
        if let Some(image) = self.images.last_mut() {
            image.panel = panel;
        }
    }

    /// The images' columns in the preview.
    pub fn panels(&mut self) -> impl Iterator<Item = &mut Panel> {
        self.images.iter_mut().filter_map(|image| image.panel.as_mut())
    }

    /// Starts the table, unless it is to be printed.
    pub fn add_table(&mut self, path: &Path) -> Result<()> {
        if !table::is_printed(path) {
            self.check_spares("path", path)?;
            self.table = Some(StagedTable::create(path, &self.task.write_options())?);
        }
        Ok(())
    }

    /// Writes or prints the table while `job` makes it, batch by batch.
    pub fn stream_table<T>(&mut self, job: impl FnOnce(TakeBatch<'_>) -> Result<T>) -> Result<T> {
        let Some(table) = self.table.take() else {
            return print_batches(&mut self.printer(), STDOUT, &self.task.write_options(), job);
        };
        let (file, made) = table.stream(job)?;
        self.attach(file);
        Ok(made)
    }

    /// As [`Self::stream_table`], for columns of these names and types, which may hold text.
    pub fn stream_columns(
        &mut self,
        schema: &Schema<'_>,
        job: impl FnOnce(WriteBatch<'_>) -> Result<()>,
    ) -> Result<()> {
        match self.table.take() {
            Some(table) => table.fill_in_parts(schema, job).map(|file| self.attach(file)),
            None => print_in_parts(&mut self.printer(), STDOUT, schema, &self.task.write_options(), job),
        }
    }

    fn printer(&self) -> Printer {
        if io::stdout().is_terminal() {
            self.task.clear_bar();
        }
        Printer { outlasts_reader: self.has_preview() }
    }

    /// Publishes a complete file together with the rest.
    pub fn attach(&mut self, file: StagedFile) {
        self.finished.push(file);
    }

    /// The images, in the order in which they were added.
    pub fn sinks(&mut self) -> Vec<&mut dyn Sink> {
        self.images.iter_mut().map(|image| image as &mut dyn Sink).collect()
    }

    /// As [`Self::commit`], and writes or prints the table.
    pub fn commit_table(mut self, columns: &[(&str, Column<'_>)], drawings: &[&dyn Drawing]) -> Result<Vec<PathBuf>> {
        self.task.show_step("writing");
        let file = self.table.take().map(|table| table.fill(columns)).transpose()?;
        if file.is_none() {
            self.task.clear_bar();
            match print_table(&mut io::stdout().lock(), STDOUT, columns, &self.task.write_options()) {
                // A reader that has left, such as `head`, is no failure.
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => {}
                printed => printed?,
            }
        }
        self.finished.extend(file);
        self.commit(drawings)
    }

    /// Draws the preview, with `drawings` before the images' columns, and publishes every file. Returns their names.
    pub fn commit(self, drawings: &[&dyn Drawing]) -> Result<Vec<PathBuf>> {
        let Self { task, images, finished, mut preview, .. } = self;
        task.show_step("writing");
        if let Some(file) = &mut preview {
            let panels = images.iter().filter_map(|image| Some(image.panel.as_ref()? as &dyn Drawing));
            let drawings = Vec::from_iter(drawings.iter().copied().chain(panels));
            preview::draw(&drawings, file).map_err(|error| Error::io(file.path(), error))?;
        }
        let others = Vec::from_iter(finished.into_iter().chain(preview));
        let paths = images.iter().map(|image| image.path.as_path()).chain(others.iter().map(StagedFile::path));
        let paths = paths.map(Into::into).collect();
        let writers = images.into_iter().map(|image| image.writer).collect();
        task.with_threads(|| commit_all_with(writers, others))?;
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
