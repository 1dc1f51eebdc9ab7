//! A file for each frame: the files of a folder, or those that a pattern matches.

use std::path::{Path, PathBuf};

use voxlane::{Array, DType, Error, Layout, MAX_AXES, Result, Source, View, ViewMut};

use crate::changes::Watched;
use crate::chunks::{ChunkReader, Chunks};
use crate::dataset::Decoder;
use crate::format::{self, has_ending};
use crate::memory::release;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::{Dataset, Format, OpenOptions};

/// The endings of files that lie beside frames.
const SIDECARS: &[&str] = &[
    ".db", ".ini", ".xml", ".json", ".yaml", ".yml", ".toml", ".md", ".log", ".html", ".pdf", ".xlsx", ".zip", ".py",
    ".bak", ".tmp", ".ome", "~",
];
/// The endings of files that are frames only where there is nothing else.
const TEXTS: &[&str] = &[".txt", ".csv", ".tsv"];
/// About this many frames are compared on opening. The others are when they are read.
const SAMPLED: usize = 32;
/// Frames up to this many bytes are decoded whole and side by side, larger ones one by one and in parts of this size.
const SMALL: usize = 16 << 20;
/// The same for frames that are compressed in one piece, whose every part would cost as much as the whole.
const SMALL_PIECE: usize = 40 << 20;

/// The files in natural order, if `path` is a folder, or a pattern that is not itself the name of a file.
pub(crate) fn list(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']) && path.symlink_metadata().is_err());
    let (mut files, lack): (Vec<PathBuf>, _) = if let Some(pattern) = pattern {
        let invalid = |error| Error::format(path, format!("no file has this name, and it is no pattern ({error})"));
        let unreadable = |error: glob::GlobError| Error::io(error.path().to_owned(), error.into());
        let matches = glob::glob(pattern).map_err(invalid)?.collect::<Result<_, _>>().map_err(unreadable)?;
        (matches, "no image file matches this pattern; check the folder and the ending")
    } else if path.is_dir() {
        let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let lack = "the folder holds no image files; name the folder that the frames are directly in";
        (entries.map_err(|error| Error::io(path, error))?, lack)
    } else {
        return Ok(None);
    };
    let is_among = |file: &Path, endings: &[&str]| endings.iter().any(|ending| has_ending(file, ending));
    let is_hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| !is_hidden(file) && !is_among(file, SIDECARS) && !file.is_dir());
    if !files.iter().all(|file| is_among(file, TEXTS)) {
        files.retain(|file| !is_among(file, TEXTS));
    }
    if files.is_empty() {
        return Err(Error::format(path, lack));
    }
    files.sort_by_cached_key(|file| (natural_key(file), file.clone()));
    Ok(Some(files))
}

/// Bytes that sort as people sort names: letters without regard to case, and runs of digits by their value.
fn natural_key(path: &Path) -> Vec<u8> {
    let mut key = Vec::new();
    for run in path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.extend([b'0', u8::try_from(digits.len()).unwrap_or(u8::MAX)].iter().chain(digits));
        } else {
            key.extend(run.to_ascii_lowercase());
        }
    }
    key
}

/// The ending that tells a file's kind; empty if it has none, or a frame number in its place.
fn kind(file: &Path) -> String {
    match file.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "tiff" => "tif".into(),
        "jpeg" => "jpg".into(),
        number if number.bytes().all(|byte| byte.is_ascii_digit()) => String::new(),
        other => other.into(),
    }
}

/// Stacks `files`, of which there is at least one, along a new first axis.
pub(crate) fn open(path: &Path, files: Vec<PathBuf>, options: &OpenOptions) -> Result<Dataset> {
    if let Some(other) = files.iter().find(|file| kind(file) != kind(&files[0])) {
        let problem = format!("the files have different endings, such as {:?} and {other:?}", files[0]);
        return Err(Error::format(path, format!("{problem}; choose one kind with a pattern, such as \"*.tif\"")));
    }
    let files = files.iter().map(|file| Watched::new(file)).collect::<Result<Vec<_>>>()?;
    let first = format::open_file(&files[0].path, options)?;
    if crate::tiff::is_whole_set(path, &first, &files)? {
        return Ok(first);
    }
    if first.shape().len() >= MAX_AXES {
        return Err(Error::format(path, format!("each file already has {MAX_AXES} axes; open them one by one")));
    }
    let mut meta = first.meta().clone();
    meta.axes.insert(0, if meta.axes.contains('t') { 'q' } else { 't' });
    meta.spacing.insert(0, 1.0);
    meta.times = None;
    let (dtype, shape) = (first.dtype(), [&[files.len()], first.shape()].concat());
    Layout::c_order(dtype, &shape)?;

    let piece = first.chunk_shape().map(|piece| [&[1], &piece[..]].concat());
    let frames = Frames { files: files.clone(), options: options.clone(), dtype, shape: shape.clone(), piece };
    for number in (1..files.len()).rev().step_by(files.len().div_ceil(SAMPLED)) {
        frames.open(number, &options.stop)?;
    }
    let chunk = [&[1], first.shape()].concat();
    let most = if frames.piece.as_ref() == Some(&chunk) { SMALL_PIECE } else { SMALL };
    let dataset = if (1..=most).contains(&(chunk.iter().product::<usize>() * dtype.size())) {
        Dataset::new(Format::Frames, meta, ChunkReader::new(path, dtype, &shape, &chunk, frames)?)
    } else {
        Dataset::new(Format::Frames, meta, frames)
    };
    Ok(dataset.with_watched(&files))
}

/// Holds no file open between reads.
struct Frames {
    files: Vec<Watched>,
    options: OpenOptions,
    dtype: DType,
    shape: Vec<usize>,
    /// What the first file decodes whole.
    piece: Option<Vec<usize>>,
}

impl Frames {
    fn open(&self, number: usize, stop: &Stop) -> Result<Dataset> {
        stop.check()?;
        let (file, first, shape) = (&self.files[number].path, &self.files[0].path, &self.shape[1..]);
        let frame = format::open_file(file, &self.options)?;
        if frame.shape() != shape || frame.dtype() != self.dtype {
            let own = format!("this frame is {:?} of {}", frame.shape(), frame.dtype());
            let remedy = "move it away, or choose the frames with a pattern";
            return Err(Error::format(file, format!("{own}, but {first:?} is {shape:?} of {}; {remedy}", self.dtype)));
        }
        Ok(frame.with_stop(stop.clone()).for_last_read())
    }

    /// Lets `read` have a frame, and checks that this is still the one that was listed.
    fn with_frame(&self, number: usize, stop: &Stop, read: impl FnOnce(Dataset) -> Result<()>) -> Result<()> {
        let outcome = self.open(number, stop).and_then(read);
        self.files[number].check().and(outcome)
    }
}

impl Chunks for Frames {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let shape = &self.shape[1..];
        let mut array = Array::zeros(self.dtype, &[&[1], shape].concat())?;
        let mut into = ViewMut::from_bytes(array.as_bytes_mut(), Layout::c_order(self.dtype, shape)?)?;
        self.with_frame(index[0], stop, |frame| frame.read(&index[1..], &mut into))?;
        Ok(array)
    }
}

impl Decoder for Frames {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        self.piece.clone()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let shape = into.shape().to_vec();
        for number in 0..shape[0] {
            self.with_frame(start[0] + number, stop, |frame| {
                for slab in slabs(&shape[1..], SMALL / self.dtype.size()) {
                    let mut part = Array::zeros(self.dtype, &slab.shape)?;
                    frame.read(&slab.start_from(&start[1..]), &mut part.view_mut())?;
                    let (at, extent) = ([&[number], &slab.start[..]].concat(), [&[1], &slab.shape[..]].concat());
                    let from = View::from_bytes(part.as_bytes(), Layout::c_order(self.dtype, &extent)?)?;
                    into.slice_mut(&at, &extent).copy_from(&from);
                    release(part.as_bytes_mut());
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
