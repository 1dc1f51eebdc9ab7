//! Pipelines as TOML files.
//!
//! ```
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("chain.toml");
//! let text = "version = 1\n[[step]]\nop = 'threshold'\nvalue = 'otsu'\n[[step]]\nop = 'blobs'\nkeep = 1\n";
//! std::fs::write(&path, text).unwrap();
//! assert!(voxlane_io::pipeline::read(&path, false)?.has_measurements());
//! # Ok::<(), voxlane::Error>(())
//! ```

mod document;
mod keys;
mod steps;

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use voxlane::{Code, CodeFile, Error, Pipeline, Result};

use crate::Dataset;
use document::Document;
use keys::Keys;

/// The latest version of the format. A new step or key does not raise it.
const VERSION: usize = 1;

/// Reads and checks a pipeline, with the images and sources that it names. One that holds C is refused unless
/// `allow_code` is set, since that code runs with the caller's rights.
pub fn read(path: impl AsRef<Path>, allow_code: bool) -> Result<Pipeline> {
    Ok(PipelineFile::read(path, allow_code)?.pipeline)
}

/// Reads a file of C, in the encodings of a pipeline's file.
pub fn read_source(path: impl AsRef<Path>) -> Result<String> {
    Ok(Document::read_c(path.as_ref())?.text)
}

/// Reads the sources of a C program, and the headers that they include from beside them or from `include_dirs`.
pub fn read_code(sources: &[impl AsRef<Path>], include_dirs: &[PathBuf]) -> Result<Code> {
    let source = |path: &Path| Ok(CodeFile::source(&path.to_string_lossy(), Some(path.into()), &read_source(path)?));
    let files = sources.iter().map(|path| source(path.as_ref())).collect::<Result<_>>()?;
    Code::from_files(files)?.with_headers(include_dirs, |path| read_source(path))
}

/// A pipeline, and the files that it was made from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineFile {
    /// The steps, which have been checked.
    pub pipeline: Pipeline,
    /// The pipeline's own file, and those of its C sources and headers.
    pub texts: Vec<PathBuf>,
    /// The images that it subtracts or divides by.
    pub images: Vec<Dataset>,
}

impl PipelineFile {
    /// Reads a file as [`read`] does.
    pub fn read(path: impl AsRef<Path>, allow_code: bool) -> Result<Self> {
        let document = Document::read(path.as_ref())?;
        let table = document.parse()?;
        let steps = list_steps(&document, &table)?;
        let ops = steps.iter().map(steps::identify).collect::<Result<Vec<_>>>()?;
        if let Some((step, _)) = steps.iter().zip(&ops).find(|(_, op)| **op == "c" && !allow_code) {
            let problem = format!(
                "{} has C code at line {}, which would run with your rights; if you trust the file, pass \
                 --allow-code, or allow_code=True in Python",
                document.path.display(),
                step.line()
            );
            return Err(Error::argument("allow_code", problem));
        }
        let mut file = Self { pipeline: Pipeline::new(), texts: vec![document.path.clone()], images: Vec::new() };
        for (step, op) in steps.iter().zip(ops) {
            file.pipeline = steps::append(std::mem::take(&mut file.pipeline), op, step, &mut file)?;
        }
        file.pipeline.check().map_err(|error| locate(error, &document, &steps))?;
        Ok(file)
    }
}

/// Checks the top of the file.
fn list_steps<'a>(document: &'a Document, table: &'a DeTable<'a>) -> Result<Vec<Keys<'a>>> {
    let top = Keys::top(document, table);
    // A later version may have any keys, so this comes first.
    match top.whole("version")? {
        None => return Err(top.error("the version is missing; start the file with the line: version = 1")),
        Some(VERSION) => {}
        Some(0) => return Err(top.wrong("version", "1")),
        Some(later) => {
            let problem = format!("the file is of version {later}, but this release reads up to {VERSION}");
            return Err(top.error_at("version", format!("{problem}; upgrade Voxlane")));
        }
    }
    top.check_known("the top of the file", &["version", "step"])?;
    let remedy = "start each with the line [[step]], followed by one such as op = \"gaussian\"";
    let not_a_list = || top.error_at("step", format!("step is not a list of steps; {remedy}"));
    let items = match top.get("step") {
        Some(DeValue::Array(items)) if !items.is_empty() => items,
        Some(DeValue::Array(_)) | None => return Err(top.error(format!("there are no steps; {remedy}"))),
        Some(_) => return Err(not_a_list()),
    };
    let step = |item| Keys::of_step(document, item).ok_or_else(not_a_list);
    items.iter().map(step).collect()
}

/// Gives an error of [`Pipeline::check`] the line of the step that it names first.
fn locate(error: Error, document: &Document, steps: &[Keys<'_>]) -> Error {
    let Error::Argument { problem, .. } = &error else { return error };
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
    match problem.split("step ").skip(1).find_map(number).and_then(|number| steps.get(number.checked_sub(1)?)) {
        Some(step) => step.error(error),
        None => Error::format(&document.path, error.to_string()),
    }
}
