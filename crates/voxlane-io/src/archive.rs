//! ZIP archives: what they hold, and reading their members from any thread or process.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use voxlane::{Error, Result};
use zip::CompressionMethod;
use zip::read::{ArchiveOffset, Config, OwnedZipFileEntry, ZipReadOptions};
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;

use crate::format::ZARR_METADATA;
use crate::input::{At, Input, Position};
use crate::{Dataset, OpenOptions, gzip, npz};

/// The end of a member's name that gives away other kinds of file, what those are, and what to do.
const OTHER_KINDS: &[[&str; 3]] = &[
    ["xl/workbook.xml", "an Excel workbook", "save the sheet as CSV"],
    ["word/document.xml", "a Word document", "save its picture or table as a file"],
    ["ppt/presentation.xml", "a PowerPoint presentation", "save its picture or table as a file"],
    ["content.xml", "an OpenDocument file", "save the sheet as CSV"],
    ["/data.pkl", "a PyTorch file", "load it in Python and pass the tensor"],
    [".roi", "a set of ImageJ's ROIs", "save them as a label image"],
];

/// The first member's signature, or that of an empty archive.
pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Opens an archive that is Zarr or NPZ.
pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    if input.is_packed() {
        return Err(Error::format(&input.path, "this is a ZIP archive in gzip; unpack it with gunzip"));
    }
    let zip = Zip::new(input)?;
    if zip.names().any(|name| zarr_folder(name).is_some()) {
        #[cfg(feature = "zarr")]
        return crate::zarr::open_zipped(zip, options);
        #[cfg(not(feature = "zarr"))]
        return Err(crate::format::left_out(&zip.input.path, "zarr"));
    }
    if npz::names(&zip).next().is_some() {
        return npz::open(&zip, options);
    }
    let kind = OTHER_KINDS.iter().find(|[member, ..]| zip.names().any(|name| name.ends_with(member)));
    let problem = match (kind, zip.names().next()) {
        (Some([_, kind, remedy]), _) => format!("this is {kind}; {remedy}"),
        (None, Some(name)) => format!("this ZIP archive holds neither Zarr nor NPY, but {name:.120?}; unpack it first"),
        (None, None) => "this ZIP archive is empty; name another file".into(),
    };
    Err(Error::format(&zip.input.path, problem))
}

/// The folder of the Zarr array or group that the member `name` describes, if it does.
pub(crate) fn zarr_folder(name: &str) -> Option<&Path> {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    ZARR_METADATA.contains(&file).then(|| Path::new(folder))
}

/// An open archive.
pub(crate) struct Zip {
    pub input: Input,
    /// Of its files, in its order.
    names: Vec<String>,
    entries: HashMap<String, OwnedZipFileEntry>,
}

impl Zip {
    /// Reads the directory. Of several members with one name the last counts, as in Python.
    pub fn new(input: Input) -> Result<Self> {
        let failed = |error| failure(&input, error);
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let mut directory = ZipIterable::try_new(BufReader::new(Position::new(&input, 0)), config).map_err(failed)?;
        let (mut names, mut entries) = (Vec::new(), HashMap::new());
        for entry in directory.files().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let name = name.trim_start_matches("./").trim_start_matches('/');
            // macOS adds a twin of each file.
            if !entry.is_dir() && !name.starts_with("__MACOSX/") && entries.insert(name.into(), entry.into()).is_none()
            {
                names.push(name.into());
            }
        }
        Ok(Self { input, names, entries })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Finds a member. A length that the file cannot hold is refused, so that memory may be set aside for it.
    pub fn member(&self, name: &str) -> Result<Option<Member>> {
        let Some(entry) = self.entries.get(name).map(OwnedZipFileEntry::as_ref) else { return Ok(None) };
        let input = &self.input;
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        if entry.encrypted() || !(is_deflated || entry.compression() == CompressionMethod::STORE) {
            let problem = format!("{name:?} is encrypted, or neither stored nor deflated; unpack the archive first");
            return Err(Error::format(&input.path, problem));
        }
        let (len, stored_len, crc) = (entry.size(), entry.compressed_size(), entry.crc32());
        let mut cursor = Position::new(input, 0);
        let opened = entry.with_reader(&mut cursor, ZipReadOptions::new()).map_err(|error| failure(input, error))?;
        let start = opened.data_start().filter(|start| start.saturating_add(stored_len) <= input.len);
        let fits =
            if is_deflated { u128::from(len) <= u128::from(stored_len) * gzip::MAX_RATIO } else { len == stored_len };
        match start.filter(|_| fits) {
            Some(start) => Ok(Some(Member { start, len, is_deflated, stored_len, crc })),
            None => Err(input.damaged(format!("{name:?} claims {len} bytes, which the archive cannot hold"))),
        }
    }
}

fn failure(input: &Input, error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => input.error(error),
        other => input.damaged(format!("the ZIP archive cannot be read ({other})")),
    }
}

/// Where a member's data lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub start: u64,
    /// Once extracted.
    pub len: u64,
    pub is_deflated: bool,
    stored_len: u64,
    crc: u32,
}

impl Member {
    /// Its content in the archive `file`. The checksum is tested with the last byte.
    pub fn content(self, file: &File) -> impl Read + '_ {
        let stored = At::new(file, self.start).take(self.stored_len);
        let buffer = self.stored_len.min(128 << 10) as usize;
        let bytes: Box<dyn Read> = match self.is_deflated {
            true => Box::new(DeflateDecoder::new(BufReader::with_capacity(buffer, stored))),
            false => Box::new(stored),
        };
        Checked { bytes: CrcReader::new(bytes).take(self.len), crc: self.crc }
    }
}

struct Checked<R> {
    bytes: io::Take<CrcReader<R>>,
    crc: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(bytes)?;
        match self.bytes.limit() {
            0 if self.bytes.get_ref().crc().sum() != self.crc => Err(io::Error::other("a member fails its checksum")),
            1.. if len == 0 && !bytes.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(len),
        }
    }
}
