//! An open file that may be gzipped, and positioned reads and writes.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use voxlane::{Error, Result};

use crate::changes::Stamp;
use crate::{gzip, memory};

/// The error for content that cannot be right.
pub(crate) fn damaged(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::format(path, format!("{problem}; the file is truncated or damaged, so copy or export it again"))
}

/// How an array is compressed after its header.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Gzip,
    Zlib,
    Bzip2,
    /// As a member of a ZIP archive, even a stored one, whose checksum is then tested.
    Zip(crate::archive::Member),
}

/// A block of bzip2 takes over 23 bytes, and gives under 46 MB.
const MAX_BZIP2_RATIO: u128 = 2_000_000;

/// A file to read.
pub(crate) struct Input {
    pub path: PathBuf,
    pub file: File,
    /// The size on disk.
    pub len: u64,
    pub gzipped: bool,
    /// The kind of the compressed stream, if it is not the whole file.
    packing: Option<Packing>,
    /// Where the compressed stream starts.
    packed_start: u64,
    /// Its state when it was opened; none for a temporary file.
    stamp: Option<Stamp>,
}

impl Input {
    /// Opens a file, and finds from its first bytes whether it is gzipped.
    pub fn open(path: &Path) -> Result<Self> {
        let mut input = Self::open_plain(path)?;
        input.gzipped = input.head(gzip::SIGNATURE.len())? == gzip::SIGNATURE;
        Ok(input)
    }

    /// Opens a file whose bytes are to be taken as they are.
    pub fn open_plain(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for its writer, so look first.
        let status = path.metadata().map_err(|error| Error::io(path, error))?;
        if !status.is_file() {
            let kind = if status.is_dir() { "a folder" } else { "a pipe or device" };
            return Err(Error::format(path, format!("this is {kind}; name an ordinary file")));
        }
        let file = File::open(path).map_err(|error| Error::io(path, error))?;
        let status = file.metadata().map_err(|error| Error::io(path, error))?;
        Ok(Self {
            path: path.into(),
            file,
            len: status.len(),
            gzipped: false,
            packing: None,
            packed_start: 0,
            stamp: Some(Stamp::of(&status)),
        })
    }

    /// A temporary file with the plain content of `path`.
    pub fn spooled(path: &Path, file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { path: path.into(), len, file, gzipped: false, packing: None, packed_start: 0, stamp: None })
    }

    /// Another handle to the same open file.
    pub fn try_clone(&self) -> Result<Self> {
        let file = self.file.try_clone().map_err(|error| self.error(error))?;
        Ok(Self { path: self.path.clone(), file, ..*self })
    }

    /// Takes the compressed stream that starts `offset` bytes into the file as the content.
    pub fn packed_from(self, offset: u64, packing: Packing) -> Self {
        let gzipped = packing == Packing::Gzip;
        Self { len: self.len.saturating_sub(offset), gzipped, packing: Some(packing), packed_start: offset, ..self }
    }

    /// Whether the content is compressed, so that it can only be read from its start.
    pub fn is_packed(&self) -> bool {
        self.gzipped || self.packing.is_some()
    }

    /// The content from its start, inflated if need be.
    pub fn stream(&self) -> Box<dyn Read + '_> {
        let bytes = At::new(&self.file, self.packed_start);
        match self.packing {
            Some(Packing::Zlib) => Box::new(flate2::read::ZlibDecoder::new(bytes)),
            Some(Packing::Bzip2) => Box::new(bzip2::read::MultiBzDecoder::new(bytes)),
            Some(Packing::Zip(member)) => Box::new(member.content(&self.file)),
            _ if self.gzipped => Box::new(gzip::Inflater::new(bytes)),
            _ => Box::new(bytes),
        }
    }

    /// The first `len` bytes of the content, or all of it if it is shorter.
    pub fn head(&self, len: usize) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        head.try_reserve_exact(self.len.min(len as u64) as usize).map_err(|error| self.error(error.into()))?;
        self.stream().take(len as u64).read_to_end(&mut head).map_err(|error| self.error(error))?;
        Ok(head)
    }

    /// Checks that the content can be `needed` bytes long; `what` says who needs them.
    pub fn check_holds(&self, needed: u128, what: &str) -> Result<()> {
        let len = self.len;
        let (codec, ratio) = match self.packing {
            Some(Packing::Bzip2) => ("bzip2", MAX_BZIP2_RATIO),
            Some(Packing::Zlib) => ("zlib", gzip::MAX_RATIO),
            _ => ("gzip", gzip::MAX_RATIO),
        };
        let holds = match self.is_packed() {
            false if needed > len.into() => format!("the file has {len}"),
            true if needed > u128::from(len) * ratio => format!("{len} bytes of {codec} cannot hold that"),
            _ => return Ok(()),
        };
        Err(self.damaged(format!("the header claims {what}, which needs {needed} bytes, but {holds}")))
    }

    /// Checks that nothing has written to it since it was opened. One that was replaced or removed stays as it was.
    pub fn check_unchanged(&self) -> Result<()> {
        let Some(stamp) = &self.stamp else { return Ok(()) };
        stamp.check(&self.path, &self.file.metadata().map_err(|error| self.error(error))?)
    }

    /// [`damaged`] for this file.
    pub fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        damaged(&self.path, problem)
    }

    /// Tells damaged content from the system's failure to read it.
    pub fn error(&self, error: io::Error) -> Error {
        match error.kind() {
            _ if error.raw_os_error().is_some() => Error::io(&self.path, error),
            io::ErrorKind::OutOfMemory => memory::no_memory(&self.path),
            io::ErrorKind::UnexpectedEof => self.damaged("the data ends early"),
            _ => self.damaged(error),
        }
    }
}

/// A position in a file that is independent of every other, so that threads and processes can share the file.
///
/// On Windows it moves the file's own cursor, so nothing else may rely on that.
pub(crate) struct At<'a> {
    file: &'a File,
    offset: u64,
}

impl<'a> At<'a> {
    pub fn new(file: &'a File, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl Read for At<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(self.file, bytes, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl io::Write for At<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::write_at(self.file, bytes, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_write(self.file, bytes, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// As [`At`], for a reader that must be able to seek.
pub(crate) struct Position<I> {
    input: I,
    offset: u64,
}

impl<I> Position<I> {
    pub fn new(input: I, offset: u64) -> Self {
        Self { input, offset }
    }
}

impl<I: Borrow<Input>> Read for Position<I> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let input = self.input.borrow();
        // The system refuses an offset that is negative as a signed number.
        let offset = self.offset.min(input.packed_start + input.len);
        At::new(&input.file, offset).read(bytes).inspect(|&len| self.offset += len as u64)
    }
}

impl<I: Borrow<Input>> Seek for Position<I> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(by) => self.input.borrow().len.checked_add_signed(by),
            SeekFrom::Current(by) => self.offset.checked_add_signed(by),
        };
        self.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}
