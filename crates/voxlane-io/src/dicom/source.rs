//! A DICOM file's bytes from front to back, inflated if need be.

use std::io::{BufReader, Read};
use std::path::Path;

use flate2::read::DeflateDecoder;
use voxlane::{Error, Result};

use crate::gzip::{Inflater, MAX_RATIO};
use crate::input::{Input, Position};
use crate::stop::Stop;

/// The bytes that are inflated between two tests of whether to stop.
const PIECE: u64 = 1 << 20;

enum Bytes {
    Plain(BufReader<Position<Input>>),
    Packed(Box<dyn Read>),
}

pub(super) struct Source<'a> {
    pub input: Input,
    /// The bytes of content that have been passed.
    pub at: u64,
    bytes: Bytes,
    stop: &'a Stop,
}

impl<'a> Source<'a> {
    /// Opens a file, which is a deflate stream from the offset `deflated` on, if that is given.
    pub fn open(path: &Path, deflated: Option<u64>, stop: &'a Stop) -> Result<Self> {
        let input = Input::open(path)?;
        let file = Position::new(input.try_clone()?, deflated.unwrap_or(0));
        let bytes = match (input.gzipped, deflated) {
            (false, None) => Bytes::Plain(BufReader::new(file)),
            (true, None) => Bytes::Packed(Box::new(BufReader::new(Inflater::new(file)))),
            (false, Some(_)) => Bytes::Packed(Box::new(BufReader::new(DeflateDecoder::new(file)))),
            (true, Some(_)) => return Err(Error::format(path, "the file is compressed twice; unpack it with gunzip")),
        };
        Ok(Self { input, at: deflated.unwrap_or(0), bytes, stop })
    }

    /// Whether reaching an offset means inflating all that comes before it.
    pub fn is_packed(&self) -> bool {
        matches!(self.bytes, Bytes::Packed(_))
    }

    /// Checks that `len` more bytes can follow.
    pub fn check_holds(&self, len: u64) -> Result<()> {
        let (at, size) = (self.at, self.input.len);
        if u128::from(at) + u128::from(len) > u128::from(size) * if self.is_packed() { MAX_RATIO } else { 1 } {
            let problem = format!("an element at byte {at} claims {len} bytes, but the file has only {size} in all");
            return Err(self.input.damaged(problem));
        }
        Ok(())
    }

    /// Adds the next `len` bytes to `bytes`, or as many as there are.
    fn append_up_to(&mut self, len: u64, bytes: &mut Vec<u8>) -> Result<()> {
        self.stop.check()?;
        bytes.try_reserve(len.min(PIECE) as usize).map_err(|error| self.input.error(error.into()))?;
        let read = match &mut self.bytes {
            Bytes::Plain(file) => file.take(len).read_to_end(bytes),
            Bytes::Packed(stream) => stream.take(len).read_to_end(bytes),
        };
        self.at += read.map_err(|error| self.input.error(error))? as u64;
        Ok(())
    }

    /// Adds the next `len` bytes to `bytes`.
    pub fn append(&mut self, len: u64, bytes: &mut Vec<u8>) -> Result<()> {
        self.check_holds(len)?;
        let end = self.at + len;
        self.append_up_to(len, bytes)?;
        if self.at == end { Ok(()) } else { Err(self.input.damaged("the data ends early")) }
    }

    /// The next `len` bytes, or as many as there are.
    pub fn take_up_to(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_up_to(len, &mut bytes).map(|()| bytes)
    }

    pub fn take(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append(len, &mut bytes).map(|()| bytes)
    }

    pub fn skip(&mut self, len: u64) -> Result<()> {
        self.check_holds(len)?;
        if let Bytes::Plain(file) = &mut self.bytes {
            self.at += len;
            return file.seek_relative(len as i64).map_err(|error| self.input.error(error));
        }
        self.pass(len, |_| Ok(()))
    }

    /// Gives `work` the next `len` bytes, piece by piece.
    pub fn pass(&mut self, len: u64, mut work: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        (0..len.div_ceil(PIECE)).try_for_each(|piece| work(&self.take(PIECE.min(len - piece * PIECE))?))
    }
}
