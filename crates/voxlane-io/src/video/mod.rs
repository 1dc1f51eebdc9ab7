//! Video, which the user's `ffmpeg` decodes on demand, front to back, into a temporary file.

mod container;
mod probe;
mod process;

use std::fs::File;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use voxlane::{DType, Error, Layout, Result, ViewMut};

use crate::dataset::Decoder;
use crate::input::{At, Input};
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions, spool};
use container::Container;
use probe::Stream;
use process::Process;

pub(crate) fn recognises(head: &[u8]) -> bool {
    // A big-endian MRC file starts with its width, which can spell an MPEG start code.
    container::demuxer(head).is_some() && !crate::mrc::recognises(head)
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let container = Container::new(input)?;
    let stream = probe::stream(&container, &options.stop)?;
    let path = &container.input.path;

    let mut shape = vec![stream.frames, stream.height, stream.width];
    shape.extend(stream.rgb.then_some(3));
    let mut meta = Meta::plain(shape.len());
    meta.axes = "tyxc"[..shape.len()].into();
    if let Some(interval) = stream.interval {
        (meta.spacing[0], meta.time_unit) = (interval, Some("s".into()));
    }
    let dtype = if stream.bits > 8 { DType::U16 } else { DType::U8 };
    let too_large = |_| container.input.damaged(format!("the video claims the shape {shape:?}"));
    let bytes = (Layout::c_order(dtype, &shape).map_err(too_large)?.len() * dtype.size()) as u64;

    // The file takes room only as it is filled.
    let file = spool::create(path)?;
    let sized = file.set_len(bytes).and_then(|()| Input::spooled(path, file.try_clone()?));
    let array = RawArray { big_endian: false, ..RawArray::native(dtype, shape) };
    let reader = RawReader::new(sized.map_err(|error| spool::no_room(path, error))?, array)?;
    let video = Video { container, stream, bytes, file, reader, progress: Mutex::default() };
    Ok(Dataset::new(Format::Video, meta, video))
}

struct Video {
    container: Container,
    stream: Stream,
    /// The size of all frames, decoded.
    bytes: u64,
    file: File,
    /// Of `file`.
    reader: RawReader,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The bytes at the start of the temporary file that may be read.
    ready: u64,
    run: Option<Run>,
}

/// A running `ffmpeg`.
struct Run {
    process: Process,
    stored: u64,
    /// What came after the stored bytes: at most half an element.
    pending: Vec<u8>,
}

impl Video {
    fn start(&self) -> Result<Run> {
        let Stream { rgb, bits, has_luma, modern, .. } = self.stream;
        let pixels = match (rgb, bits) {
            (true, ..=8) => "rgb24".into(),
            (true, _) => "rgb48le".into(),
            (false, ..=8) => "gray".into(),
            (false, _) => format!("gray{bits}le"),
        };
        // A plain conversion to grey would stretch the luma's range. Fresh time stamps keep odd ones from being errors.
        let plane = if has_luma { "extractplanes=y," } else { "" };
        let filters = format!("{plane}setparams=range=pc,settb=1,setpts=N");
        let filters = if rgb { "settb=1,setpts=N" } else { &filters };
        let mut command = self.container.command("ffmpeg", &["-nostdin", "-xerror", "-noautorotate"]);
        command.args(["-map", "0:V:0", if modern { "-fps_mode" } else { "-vsync" }, "passthrough"]);
        command.args(["-vf", filters, "-autoscale", "0", "-enc_time_base", "1/1000"]);
        command.args(["-pix_fmt", &pixels, "-f", "rawvideo", "pipe:1"]);
        Ok(Run { process: Process::start(command, &self.container.input.path)?, stored: 0, pending: Vec::new() })
    }

    /// Decodes until the temporary file holds the first `frames` frames.
    fn decode(&self, frames: usize, stop: &Stop) -> Result<()> {
        let frame = self.bytes / self.stream.frames as u64;
        let needed = frame * frames as u64;
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        if needed <= progress.ready {
            return Ok(());
        }
        // Any failure drops the run, which kills its process. A later read starts again.
        let mut run = progress.run.take().map_or_else(|| self.start(), Ok)?;
        let miscounted = |found: String| {
            let problem = format!(
                "the video lists {} frames of {} x {} pixels, but ffmpeg delivers {found}; it is damaged or changes \
                 its size, so export it again",
                self.stream.frames, self.stream.width, self.stream.height
            );
            Error::format(&self.container.input.path, problem)
        };
        // The last frame counts only when ffmpeg has ended well.
        while run.stored < needed || run.stored == self.bytes {
            let Some(piece) = run.process.next(stop)? else {
                if run.stored < self.bytes {
                    return Err(miscounted(format!("only {}", run.stored / frame)));
                }
                progress.ready = self.bytes;
                return Ok(());
            };
            run.pending.extend(piece);
            if run.stored + run.pending.len() as u64 > self.bytes {
                return Err(miscounted("more".into()));
            }
            self.store(&mut run)?;
        }
        *progress = Progress { ready: run.stored, run: Some(run) };
        Ok(())
    }

    /// Moves the whole elements that are pending to the temporary file.
    fn store(&self, run: &mut Run) -> Result<()> {
        let Stream { rgb, bits, .. } = self.stream;
        let len = run.pending.len() - run.pending.len() % self.dtype().size();
        let whole = &mut run.pending[..len];
        if rgb && (9..16).contains(&bits) {
            // ffmpeg widens colours to 16 bits by repeating their bits.
            for element in whole.as_chunks_mut().0 {
                *element = (u16::from_le_bytes(*element) >> (16 - bits)).to_le_bytes();
            }
        }
        let written = At::new(&self.file, run.stored).write_all(whole);
        written.map_err(|error| spool::no_room(&self.container.input.path, error))?;
        run.pending.drain(..len);
        run.stored += len as u64;
        Ok(())
    }
}

impl Decoder for Video {
    fn shape(&self) -> &[usize] {
        self.reader.shape()
    }

    fn dtype(&self) -> DType {
        self.reader.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        self.decode(start[0] + into.shape()[0], stop)?;
        self.reader.read(start, into, stop)
    }
}
