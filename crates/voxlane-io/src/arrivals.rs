//! Raw frames on standard input, taken as they come.

use std::path::Path;

use voxlane::{Array, DType, Result, Source, ViewMut};

use crate::dataset::Decoder;
use crate::headerless::{self, RawFrame, STANDARD_INPUT};
use crate::spool::Pipe;
use crate::stop::Stop;
use crate::{Dataset, Format, OpenOptions};

/// With so many bytes at hand, no more are gathered for a part.
const PART: usize = 8 << 20;

/// The frames of standard input in parts, from [`OpenOptions::arrivals`]. Each part has the whole frames that have come
/// since the one before, at least one, along a first axis `t`. Only the next frame is ever waited for.
pub struct Arrivals {
    pipe: Pipe,
    frame: RawFrame,
    big_endian: bool,
    stop: Stop,
    /// The bytes that have come in all, and those that are in no part yet.
    received: u64,
    pending: Vec<u8>,
}

impl OpenOptions {
    /// Starts reading [raw](Self::raw) frames from standard input, without waiting for its end.
    pub fn arrivals(&self) -> Result<Arrivals> {
        let frame = RawFrame::of(self)?;
        let (pipe, stop) = (headerless::standard_pipe()?, self.stop.clone());
        Ok(Arrivals { pipe, frame, big_endian: self.big_endian, stop, received: 0, pending: Vec::new() })
    }
}

impl Arrivals {
    /// The next part, or none at the end. It is an error if the input ends within a frame, or before the first.
    pub fn wait(&mut self) -> Result<Option<Dataset>> {
        let name = Path::new(STANDARD_INPUT);
        while (self.pending.len() as u64) < self.frame.bytes {
            let Some(piece) = self.pipe.next(name, &self.stop)? else {
                return self.frame.count_in(name, self.received).map(|_| None);
            };
            self.keep(&piece)?;
        }
        while self.pending.len() < PART {
            let Some(piece) = self.pipe.next_if_ready(name)? else { break };
            self.keep(&piece)?;
        }

        let (shape, meta) = self.frame.stacked(self.pending.len() as u64 / self.frame.bytes)?;
        let mut frames = Array::zeros(self.frame.dtype, &shape)?;
        let bytes = frames.as_bytes_mut();
        bytes.copy_from_slice(&self.pending[..bytes.len()]);
        self.pending.drain(..bytes.len());
        if self.big_endian != cfg!(target_endian = "big") {
            bytes.chunks_exact_mut(self.frame.dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(Some(Dataset::new(Format::Raw, meta, Part(frames)).with_stop(self.stop.clone())))
    }

    fn keep(&mut self, piece: &[u8]) -> Result<()> {
        let skipped = self.frame.offset.saturating_sub(self.received).min(piece.len() as u64) as usize;
        self.received += piece.len() as u64;
        self.pending.try_reserve(piece.len()).map_err(|_| crate::memory::no_memory(Path::new(STANDARD_INPUT)))?;
        self.pending.extend_from_slice(&piece[skipped..]);
        Ok(())
    }
}

struct Part(Array);

impl Decoder for Part {
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, _: &Stop) -> Result<()> {
        self.0.read(start, into)
    }
}
