//! The array that a text header of NRRD or MetaImage describes: after the header, in another file, or in many.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use voxlane::{Array, DType, Error, Result};

use crate::changes::Watched;
use crate::chunks::{ChunkReader, Chunks};
use crate::dataset::Decoder;
use crate::input::{At, Input, Packing, damaged};
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, ascii, gzip};

/// The most bytes of lines that are passed over.
const MAX_SKIPPED: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Raw,
    Packed(Packing),
    Ascii,
}

/// Where the elements start, after any lines that are passed over.
#[derive(Clone, Copy)]
pub(crate) enum Skip {
    /// After so many bytes, which are counted when unpacked.
    Bytes(u64),
    /// So that they end with the file.
    ToLast,
}

/// How each data file holds its elements.
#[derive(Clone)]
pub(crate) struct Storage {
    pub dtype: DType,
    /// Of the array in one file.
    pub shape: Vec<usize>,
    pub big_endian: bool,
    pub encoding: Encoding,
    pub lines: u64,
    pub skip: Skip,
}

/// The data files that a header names.
pub(crate) struct Names<'a> {
    pub header: &'a Path,
    pub names: Box<dyn Iterator<Item = String> + 'a>,
    /// How many of the array's slowest axes run over the files. With none, the files are equal runs of the slowest.
    pub outer_axes: usize,
}

impl Storage {
    /// The reader of the array that is stored from `start` bytes into `data`.
    pub fn reader(&self, data: Input, start: u64, stop: &Stop) -> Result<RawReader> {
        let start = skip_lines(&data, start, self.lines)?;
        let native = || RawArray::native(self.dtype, self.shape.clone());
        let at = |offset| RawArray { offset, big_endian: self.big_endian, ..native() };
        let refuse = |problem: &str| Err(Error::format(&data.path, problem));
        match (self.encoding, self.skip) {
            (Encoding::Packed(_), _) if data.gzipped => refuse("it is compressed twice; unpack it once with gunzip"),
            (Encoding::Packed(packing), Skip::Bytes(skip)) => {
                let packing = if packing == Packing::Zlib && is_gzip(&data, start) { Packing::Gzip } else { packing };
                RawReader::new(data.packed_from(start, packing), at(skip))
            }
            (Encoding::Raw, Skip::Bytes(skip)) => RawReader::new(data, at(start.saturating_add(skip))),
            (Encoding::Ascii, Skip::Bytes(skip)) => {
                RawReader::new(ascii::to_binary(&data, &at(start.saturating_add(skip)), stop)?, native())
            }
            (Encoding::Raw, Skip::ToLast) if !data.gzipped => {
                let bytes = self.shape.iter().fold(self.dtype.size(), |bytes, &len| bytes.saturating_mul(len));
                let offset = data.len.saturating_sub(bytes as u64).max(start);
                RawReader::new(data, at(offset))
            }
            _ => refuse("a skip of -1 is not supported unless the data is raw; give the number of bytes before it"),
        }
    }

    /// The image whose array is stored from `start` bytes into the file at `path`.
    pub fn in_file(&self, format: Format, meta: Meta, path: PathBuf, start: u64, stop: &Stop) -> Result<Dataset> {
        let reader = self.reader(Input::open_plain(&path)?, start, stop)?;
        Ok(Dataset::new(format, meta, reader).with_files([path]))
    }

    /// The image whose array is spread evenly over several files, from `start` bytes into each.
    pub fn in_files(&self, format: Format, meta: Meta, files: Names<'_>, start: u64, stop: &Stop) -> Result<Dataset> {
        let Names { header, names, outer_axes } = files;
        let most = self.shape[..outer_axes.max(1)].iter().fold(1usize, |count, &len| count.saturating_mul(len));
        let watch = |name: String| stop.check().and_then(|()| Watched::new(&data_file(header, &name)?));
        let files: Vec<Watched> = names.take(most.saturating_add(1)).map(watch).collect::<Result<_>>()?;
        if files.len() != most && (outer_axes > 0 || !most.is_multiple_of(files.len())) {
            let count = if files.len() > most { format!("over {most}") } else { files.len().to_string() };
            return Err(damaged(header, format!("it names {count} data files for {most} slices")));
        }
        let mut part = self.clone();
        part.shape[0] /= files.len();
        part.shape[..outer_axes].fill(1);
        let grid = Vec::from_iter(self.shape.iter().zip(&part.shape).map(|(whole, part)| whole / part));
        let parts = Parts { files: files.clone(), storage: part.clone(), start, grid };
        files.iter().try_for_each(|file| parts.reader(file, stop).map(drop))?;
        let reader = ChunkReader::new(header, self.dtype, &self.shape, &part.shape, parts)?;
        Ok(Dataset::new(format, meta, reader).with_watched(&files))
    }
}

/// The chunks of an array that has a file for each.
struct Parts {
    files: Vec<Watched>,
    storage: Storage,
    start: u64,
    /// How many there are along each axis.
    grid: Vec<usize>,
}

impl Parts {
    fn reader(&self, file: &Watched, stop: &Stop) -> Result<RawReader> {
        stop.check()?;
        self.storage.reader(Input::open_plain(&file.path)?, self.start, stop)
    }
}

impl Chunks for Parts {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let file = &self.files[index.iter().zip(&self.grid).fold(0, |number, (at, count)| number * count + at)];
        let mut array = Array::zeros(self.storage.dtype, &self.storage.shape)?;
        let read = self.reader(file, stop).and_then(|all| all.read(&vec![0; index.len()], &mut array.view_mut(), stop));
        file.check().and(read).map(|()| array)
    }
}

/// The data file that `header` calls `name`.
pub(crate) fn data_file(header: &Path, name: &str) -> Result<PathBuf> {
    let path = header.parent().unwrap_or(Path::new("")).join(name);
    match path.is_file() {
        true => Ok(path),
        false => Err(Error::format(header, format!("its data file {path:?} is missing, or no file; put it there"))),
    }
}

/// The names that a pattern with one `%d` or `%03d` gives, for the numbers from `first` to `last`.
pub(crate) fn numbered(pattern: &str, [first, last, step]: [i32; 3]) -> Option<impl Iterator<Item = String>> {
    let (before, rest) = pattern.split_once('%')?;
    let (flags, after) = rest.split_once(['d', 'i', 'u'])?;
    let width = usize::from(if flags.is_empty() { 0 } else { flags.trim_start_matches(['.']).parse::<u8>().ok()? });
    let has_zeros = flags.starts_with(['0', '.']);
    let count = (i64::from(last) - i64::from(first)).checked_div(step.into())? + 1;
    Some((0..count).map(move |i| match i64::from(first) + i * i64::from(step) {
        number if has_zeros => format!("{before}{number:0width$}{after}"),
        number => format!("{before}{number:width$}{after}"),
    }))
}

/// MetaImage's readers take gzip where the format has zlib.
fn is_gzip(data: &Input, start: u64) -> bool {
    let mut signature = [0; gzip::SIGNATURE.len()];
    At::new(&data.file, start).read_exact(&mut signature).is_ok() && signature == gzip::SIGNATURE
}

/// The offset that lies `lines` lines after `start`.
fn skip_lines(data: &Input, start: u64, lines: u64) -> Result<u64> {
    if lines == 0 {
        return Ok(start);
    }
    let mut stream = BufReader::new(data.stream().take(start + MAX_SKIPPED));
    let mut at = std::io::copy(&mut stream.by_ref().take(start), &mut std::io::sink()).map_err(|e| data.error(e))?;
    for _ in 0..lines {
        match stream.skip_until(b'\n').map_err(|error| data.error(error))? {
            0 => return Err(data.damaged(format!("the header skips {lines} lines, which are not there"))),
            len => at += len as u64,
        }
    }
    if at == start + MAX_SKIPPED {
        return Err(data.damaged(format!("the {lines} lines that the header skips do not end")));
    }
    Ok(at)
}
