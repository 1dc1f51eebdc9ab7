//! Video, which the user's `ffmpeg` decodes on demand, front to back, into a temporary file, unless all of it is
//! read at once.
//!
//! Forked processes share that file. Each runs its own `ffmpeg`, and they all write the same bytes to the same places.

mod container;
mod framing;
mod header;
mod pixels;
mod probe;
mod process;
mod timing;

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use voxlane::internal::PerProcess;
use voxlane::{DType, Error, Layout, Result, ViewMut};

use crate::dataset::Decoder;
use crate::input::{At, Input};
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions, spool};
use container::Container;
use probe::Stream;
use process::Process;

/// The version of libavformat from which ffmpeg prefers `-fps_mode` to `-vsync`: that of ffmpeg 6.
const HAS_FPS_MODE: [u64; 2] = [60, 0];
/// That from which it applies a container's cropping, unless it is told not to: shortly before ffmpeg 7.1.
const CROPS_BY_ITSELF: [u64; 2] = [61, 5];

pub(crate) fn recognises(head: &[u8]) -> bool {
    // A big-endian MRC file starts with its width, which can spell an MPEG start code.
    container::demuxer(head).is_some() && !crate::mrc::recognises(head)
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let container = Container::new(input)?;
    let stream = probe::stream(&container, options)?;
    let path = &container.input.path;

    let mut shape = [&[stream.timing.frames][..], &stream.framing.size()].concat();
    shape.extend(stream.pixels.is_color().then_some(3));
    let mut meta = Meta::plain(shape.len());
    meta.axes = "tyxc"[..shape.len()].into();
    if let Some(interval) = stream.timing.interval {
        (meta.spacing[0], meta.time_unit) = (interval, Some("s".into()));
    }
    let dtype = stream.pixels.dtype();
    let too_large = |_| container.input.damaged(format!("the video claims the shape {shape:?}"));
    let bytes = Layout::c_order(dtype, &shape).map_err(too_large)?.len() * dtype.size();

    // The file takes room only as it is filled.
    let file = spool::create(path)?;
    let sized = file.set_len(bytes as u64).and_then(|()| Input::spooled(path, file.try_clone()?));
    let array = RawArray { big_endian: false, ..RawArray::native(dtype, shape) };
    let reader = RawReader::new(sized.map_err(|error| spool::no_room(path, error))?, array)?;
    let frame_len = bytes / stream.timing.frames;
    meta.times = stream.timing.times.clone();
    let video = Video { container, stream, frame_len, file, reader, ready: 0.into(), run: PerProcess::new() };
    Ok(Dataset::new(Format::Video, meta, video))
}

struct Video {
    container: Container,
    stream: Stream,
    /// The bytes of a decoded frame.
    frame_len: usize,
    file: File,
    /// Of `file`.
    reader: RawReader,
    /// The frames at the start of `file` that may be read.
    ready: AtomicUsize,
    run: PerProcess<Option<Run>>,
}

/// A running `ffmpeg`.
struct Run {
    process: Process,
    /// The frames that it has delivered.
    done: usize,
    /// What came after those: less than a frame.
    pending: Vec<u8>,
    scratch: Vec<u8>,
}

impl Video {
    fn start(&self) -> Result<Run> {
        let Stream { pixels, framing, timing, library } = &self.stream;
        let mut options = vec!["-nostdin", "-xerror", "-noautorotate"];
        if *library >= CROPS_BY_ITSELF {
            options.extend(["-apply_cropping", "codec"]);
        }
        // Fresh time stamps keep odd ones from being errors.
        let filters = format!("{},{},settb=1,setpts=N", pixels.filters(), framing.filters());
        let mut command = self.container.command("ffmpeg", &options);
        command.args(["-map", "0:V:0", if *library >= HAS_FPS_MODE { "-fps_mode" } else { "-vsync" }, "passthrough"]);
        command.args(["-vf", &filters, "-noautoscale", "-enc_time_base", "1/1000"]);
        command.args(["-pix_fmt", &pixels.format(), "-f", "rawvideo", "pipe:1"]);
        let process = Process::start(command, &self.container.input.path, timing.may_be_cut)?;
        Ok(Run { process, done: 0, pending: Vec::new(), scratch: Vec::new() })
    }

    /// Decodes until the temporary file holds the first `needed` frames.
    fn decode(&self, needed: usize, stop: &Stop) -> Result<()> {
        let is_ready = || needed <= self.ready.load(Ordering::Acquire);
        if is_ready() {
            return Ok(());
        }
        let mut kept = self.run.lock();
        if is_ready() {
            return Ok(());
        }
        // Any failure drops the run, which kills its process. A later read starts again.
        let mut run = kept.take().map_or_else(|| self.start(), Ok)?;
        let frames = self.stream.timing.frames;
        // The last frame counts only when ffmpeg has ended well.
        while run.done < needed || run.done == frames {
            let Some(piece) = run.process.next(stop)? else {
                self.check_complete(run.done)?;
                self.ready.store(frames, Ordering::Release);
                return Ok(());
            };
            run.pending.extend(piece);
            if run.pending.len() > (frames - run.done) * self.frame_len {
                return Err(self.miscounted("more"));
            }
            if run.pending.len() >= self.frame_len {
                self.store(&mut run)?;
            }
        }
        self.ready.store(run.done, Ordering::Release);
        *kept = Some(run);
        Ok(())
    }

    /// Moves the whole frames that are pending to the temporary file, but for those that it has.
    fn store(&self, run: &mut Run) -> Result<()> {
        self.container.watched.check()?;
        let count = run.pending.len() / self.frame_len;
        let known = self.ready.load(Ordering::Acquire).saturating_sub(run.done).min(count);
        let new = &mut run.pending[known * self.frame_len..count * self.frame_len];
        for frame in new.chunks_exact_mut(self.frame_len) {
            self.stream.pixels.convert(frame, &mut run.scratch);
        }
        let written = At::new(&self.file, ((run.done + known) * self.frame_len) as u64).write_all(new);
        written.map_err(|error| spool::no_room(&self.container.input.path, error))?;
        run.pending.drain(..count * self.frame_len);
        run.done += count;
        Ok(())
    }

    /// Decodes all frames straight into `whole`.
    fn decode_into(&self, whole: &mut [u8], stop: &Stop) -> Result<()> {
        let (mut run, mut filled) = (self.start()?, 0);
        while let Some(piece) = run.process.next(stop)? {
            let room = whole.get_mut(filled..filled + piece.len()).ok_or_else(|| self.miscounted("more"))?;
            room.copy_from_slice(&piece);
            filled += piece.len();
            for frame in whole[run.done * self.frame_len..filled].chunks_exact_mut(self.frame_len) {
                self.stream.pixels.convert(frame, &mut run.scratch);
                run.done += 1;
            }
        }
        self.check_complete(run.done)?;
        self.container.watched.check()
    }

    fn check_complete(&self, done: usize) -> Result<()> {
        if done < self.stream.timing.frames { Err(self.miscounted(&format!("only {done}"))) } else { Ok(()) }
    }

    fn miscounted(&self, found: &str) -> Error {
        let (frames, [height, width]) = (self.stream.timing.frames, self.stream.framing.size());
        let problem = format!(
            "the video lists {frames} frames of {width} x {height} pixels, but ffmpeg delivers {found}; it is damaged \
             or changes its size, so export it again"
        );
        Error::format(&self.container.input.path, problem)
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
        // A change of the file explains a failure better than ffmpeg can.
        let explained = |error| self.container.watched.check().and(Err(error));
        let is_first_and_whole = into.shape() == self.shape() && self.ready.load(Ordering::Acquire) == 0;
        if let Some(whole) = into.as_bytes_mut().filter(|_| is_first_and_whole && cfg!(target_endian = "little")) {
            return self.decode_into(whole, stop).or_else(explained);
        }
        self.decode(start[0] + into.shape()[0], stop).or_else(explained)?;
        self.reader.read(start, into, stop)
    }
}
