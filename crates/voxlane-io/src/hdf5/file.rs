//! An open HDF5 file, as `hdf5_reader` reads it: by position, and never past its end.

use std::collections::HashMap;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5_reader::error::Error as Fault;
use hdf5_reader::global_heap::GlobalHeapCollection;
use hdf5_reader::io::Cursor;
use hdf5_reader::superblock::{HDF5_MAGIC, Superblock};
use hdf5_reader::{Storage, StorageBuffer};
use voxlane::internal::PerProcess;
use voxlane::{Error, Result};

use super::links::Links;
use crate::input::{At, Input};
use crate::memory::Buffer;
use crate::stop::Stop;

/// The most bytes of one piece of the file's structure.
const MAX_STRUCTURE: usize = 256 << 20;

/// What to do about whatever only the HDF5 library can read.
pub(super) const USE_H5PY: &str = "in Python, pass h5py.File(...)[name] in place of the file's name";

/// The result of parsing, before [`File::parse`] has named the file in its error.
pub(super) type Parsed<T> = std::result::Result<T, Fault>;

pub(super) fn invalid<T>(problem: impl Into<String>) -> Parsed<T> {
    Err(Fault::InvalidData(problem.into()))
}

pub(super) fn unsupported<T>(what: impl Into<String>) -> Parsed<T> {
    Err(Fault::UnsupportedEncoding(what.into()))
}

/// What many objects would otherwise each read again.
#[derive(Default)]
pub(super) struct Cache {
    /// By the address of their group.
    pub links: HashMap<u64, Arc<Links>>,
    /// The latest heap of strings, and its address.
    pub heap: Option<(u64, GlobalHeapCollection)>,
    /// The latest file that an external link led to.
    pub linked: Option<Arc<File>>,
}

pub(super) struct File {
    pub input: Input,
    /// The file that the caller named, in its true folder, which external links must stay in.
    pub origin: PathBuf,
    /// Its own name in its true folder, which is the same however it was reached.
    pub true_path: PathBuf,
    /// Where addresses count from, which is after the user block.
    pub base: u64,
    /// The address of the root group.
    pub root: u64,
    /// The bytes of an address.
    pub offset_size: u8,
    /// The bytes of a length.
    pub length_size: u8,
    pub cache: PerProcess<Cache>,
    pub stop: Stop,
}

/// Where the superblock starts: at 0, or after a user block of 512 bytes or any doubling of that.
pub(super) fn find_superblock(input: &Input) -> Option<u64> {
    let places = std::iter::successors(Some(0u64), |&place| place.checked_mul(2).map(|next| next.max(512)));
    places.take_while(|&place| place < input.len).find(|&place| {
        let mut signature = [0; 8];
        At::new(&input.file, place).read_exact(&mut signature).is_ok() && signature == HDF5_MAGIC
    })
}

impl File {
    pub fn open(input: Input, true_path: PathBuf, origin: PathBuf, stop: &Stop) -> Result<Arc<Self>> {
        let base = find_superblock(&input).ok_or_else(|| input.damaged("it has no HDF5 signature"))?;
        let cache = PerProcess::new();
        let mut file =
            Self { input, origin, true_path, base, root: 0, offset_size: 8, length_size: 8, cache, stop: stop.clone() };
        let superblock = file.parse(|| Superblock::parse_from_storage(&file))?;
        file.root = file.parse(|| superblock.root_object_header_address())?;
        file.offset_size = superblock.offset_size;
        file.length_size = superblock.length_size;
        if ![file.offset_size, file.length_size].iter().all(|size| [2, 4, 8].contains(size)) {
            return Err(file.input.damaged("its addresses have an impossible size"));
        }
        if superblock.version < 2 && file.is_defined(superblock.driver_info_address) {
            return Err(file.refuse("it is one part of an HDF5 file that the family or multi driver split"));
        }
        file.input.check_holds(superblock.eof_address.into(), "a whole HDF5 file")?;
        Ok(Arc::new(file))
    }

    pub fn path(&self) -> &Path {
        &self.input.path
    }

    /// Its path, unless it is the file that the caller named.
    pub fn linked_path(&self) -> Option<PathBuf> {
        (self.true_path != self.origin).then(|| self.true_path.clone())
    }

    /// The error for something valid that is not read here.
    pub fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::format(self.path(), format!("{problem}, which is not supported; {USE_H5PY}"))
    }

    /// Runs a parser, and names the file in its error.
    pub fn parse<T>(&self, parser: impl FnOnce() -> Parsed<T>) -> Result<T> {
        let parsed = catch_unwind(AssertUnwindSafe(parser)).unwrap_or_else(|_| invalid("it cannot be parsed"));
        parsed.map_err(|fault| match fault {
            Fault::Io(error) => self.input.error(error),
            Fault::UnsupportedEncoding(what) => self.refuse(format!("it uses {what}")),
            Fault::InvalidData(problem) => self.input.damaged(problem),
            fault => self.input.damaged(fault),
        })
    }

    /// Whether an address is not the one that stands for none.
    pub fn is_defined(&self, address: u64) -> bool {
        !Cursor::is_undefined_offset(address, self.offset_size)
    }

    pub fn check_holds(&self, address: u64, len: u64) -> Parsed<()> {
        match address.checked_add(len) {
            Some(end) if end <= self.len() => Ok(()),
            _ => invalid(format!("{len} bytes at {address} lie beyond its end")),
        }
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> Parsed<()> {
        self.check_holds(address, bytes.len() as u64)?;
        Ok(At::new(&self.input.file, self.base + address).read_exact(bytes)?)
    }

    pub fn read(&self, address: u64, len: u64) -> Parsed<Buffer> {
        self.check_holds(address, len)?;
        let mut bytes = Buffer::zeros(len as usize)?;
        self.read_into(address, &mut bytes).map(|()| bytes)
    }
}

impl Storage for File {
    fn len(&self) -> u64 {
        self.input.len - self.base
    }

    fn read_range(&self, address: u64, len: usize) -> Parsed<StorageBuffer> {
        if len > MAX_STRUCTURE {
            return invalid(format!("its structure claims {len} bytes at {address}"));
        }
        Ok(StorageBuffer::from_vec(std::mem::take(&mut self.read(address, len as u64)?.0)))
    }
}
