//! Bare elements in a file or on standard input, whose shape and type the caller gives.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use voxlane::{Error, Layout, MAX_AXES, Result};

use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::spool::{self, Pipe};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Dataset> {
    let Some((mut shape, dtype)) = options.raw.clone() else {
        return Err(Error::argument("shape", "standard input is read as raw frames; give their shape and dtype"));
    };
    let frame = (Layout::c_order(dtype, &shape)?.len() * dtype.size()) as u64;
    if frame == 0 {
        return Err(Error::argument("shape", format!("{shape:?} has no elements; give lengths of at least 1")));
    }
    let is_file = path != Path::new("-");
    let input = if is_file { Input::open_plain(path)? } else { standard_input(&options.stop)? };

    let OpenOptions { offset, big_endian, .. } = *options;
    let bytes = input.len.saturating_sub(offset);
    let (frames, rest) = (bytes / frame, bytes % frame);
    if frames == 0 || rest > 0 {
        let after = if offset > 0 { format!(", {bytes} of them after the offset of {offset}") } else { String::new() };
        let problem = format!(
            "there are {} bytes{after}, but a frame of the shape {shape:?} of {dtype} takes {frame}, which makes \
             {frames} whole frames and {rest} bytes over; check the shape, dtype and offset, and that the data is \
             complete and not compressed",
            input.len
        );
        return Err(Error::format(&input.path, problem));
    }
    let mut meta = Meta::guessed(shape.len());
    if frames > 1 {
        if shape.len() == MAX_AXES {
            let problem = format!("{frames} frames of {shape:?} need more than {MAX_AXES} axes; give fewer");
            return Err(Error::argument("shape", problem));
        }
        shape.insert(0, usize::try_from(frames).unwrap_or(usize::MAX));
        meta.axes.insert(0, 't');
        meta.spacing.insert(0, 1.0);
    }
    let reader = RawReader::new(input, RawArray { offset, big_endian, ..RawArray::native(dtype, shape) })?;
    Ok(Dataset::new(Format::Raw, meta, reader).with_files(is_file.then(|| path.into())))
}

/// Copies all of standard input to a temporary file.
fn standard_input(stop: &Stop) -> Result<Input> {
    let name = Path::new("standard input");
    if io::stdin().is_terminal() {
        return Err(Error::format(name, "this is a terminal; pipe the frames in, or name a file"));
    }
    let mut file = spool::create(name)?;
    // A descriptor of its own, as a thread that waits in `Stdin` holds a lock that a forked child could never take.
    #[cfg(unix)]
    let stream = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(std::fs::File::from);
    #[cfg(not(unix))]
    let stream = io::Result::Ok(io::stdin());
    let pipe = stream.and_then(Pipe::new).map_err(|error| Error::io(name, error))?;
    while let Some(piece) = pipe.next(name, stop)? {
        file.write_all(&piece).map_err(|error| spool::no_room(name, error))?;
    }
    Input::spooled(name, file).map_err(|error| Error::io(name, error))
}
