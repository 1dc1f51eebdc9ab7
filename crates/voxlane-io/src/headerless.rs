//! Bare elements in a file or on standard input, whose shape and type the caller gives.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use voxlane::{DType, Error, Layout, MAX_AXES, Result};

use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::spool::{self, Pipe};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

/// Its name in errors.
pub(crate) const STANDARD_INPUT: &str = "standard input";

/// One of the frames that the caller has described.
pub(crate) struct RawFrame {
    shape: Vec<usize>,
    pub dtype: DType,
    pub bytes: u64,
    /// The bytes before the first.
    pub offset: u64,
}

impl RawFrame {
    pub fn of(options: &OpenOptions) -> Result<Self> {
        let Some((shape, dtype)) = options.raw.clone() else {
            return Err(Error::argument("shape", "standard input is read as raw frames; give their shape and dtype"));
        };
        let bytes = (Layout::c_order(dtype, &shape)?.len() * dtype.size()) as u64;
        if bytes == 0 {
            return Err(Error::argument("shape", format!("{shape:?} has no elements; give lengths of at least 1")));
        }
        Ok(Self { shape, dtype, bytes, offset: options.offset })
    }

    /// How many an input of `len` bytes has. It is an error unless it has some, and nothing after them.
    pub fn count_in(&self, path: &Path, len: u64) -> Result<u64> {
        let &Self { ref shape, dtype, bytes: frame, offset } = self;
        let bytes = len.saturating_sub(offset);
        let (frames, rest) = (bytes / frame, bytes % frame);
        if frames > 0 && rest == 0 {
            return Ok(frames);
        }
        let after = if offset > 0 { format!(", {bytes} of them after the offset of {offset}") } else { String::new() };
        let problem = format!(
            "there are {len} bytes{after}, but a frame of the shape {shape:?} of {dtype} takes {frame}, which makes \
             {frames} whole frames and {rest} bytes over; check the shape, dtype and offset, and that the data is \
             complete and not compressed"
        );
        Err(Error::format(path, problem))
    }

    /// The shape and the axes of so many, along a first axis `t`.
    pub fn stacked(&self, frames: u64) -> Result<(Vec<usize>, Meta)> {
        if self.shape.len() == MAX_AXES {
            let problem = format!("{frames} frames of {:?} need more than {MAX_AXES} axes; give fewer", self.shape);
            return Err(Error::argument("shape", problem));
        }
        let mut meta = Meta::guessed(self.shape.len());
        meta.axes.insert(0, 't');
        meta.spacing.insert(0, 1.0);
        Ok(([&[usize::try_from(frames).unwrap_or(usize::MAX)], &self.shape[..]].concat(), meta))
    }
}

pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    let frame = RawFrame::of(options)?;
    let is_file = path != Path::new("-");
    let input = if is_file { Input::open_plain(path)? } else { standard_input(&standard_pipe()?, &options.stop)? };
    let (shape, meta) = match frame.count_in(&input.path, input.len)? {
        1 => (frame.shape.clone(), Meta::guessed(frame.shape.len())),
        frames => frame.stacked(frames)?,
    };
    let OpenOptions { offset, big_endian, .. } = *options;
    let reader = RawReader::new(input, RawArray { offset, big_endian, ..RawArray::native(frame.dtype, shape) })?;
    Ok(Dataset::new(Format::Raw, meta, reader).with_files(is_file.then(|| path.into())))
}

/// Starts reading standard input.
pub(crate) fn standard_pipe() -> Result<Pipe> {
    if io::stdin().is_terminal() {
        return Err(Error::format(STANDARD_INPUT, "this is a terminal; pipe the data in, or name a file"));
    }
    // A descriptor of its own, as a thread that waits in `Stdin` holds a lock that a forked child could never take.
    #[cfg(unix)]
    let stream = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(std::fs::File::from);
    #[cfg(not(unix))]
    let stream = io::Result::Ok(io::stdin());
    stream.and_then(Pipe::new).map_err(|error| Error::io(STANDARD_INPUT, error))
}

/// Copies all of standard input, which `pipe` reads, to a temporary file.
pub(crate) fn standard_input(pipe: &Pipe, stop: &Stop) -> Result<Input> {
    let name = Path::new(STANDARD_INPUT);
    let mut file = spool::create(name)?;
    while let Some(piece) = pipe.next(name, stop)? {
        file.write_all(&piece).map_err(|error| spool::no_room(name, error))?;
    }
    Input::spooled(name, file).map_err(|error| Error::io(name, error))
}
