//! Finds and decodes the chunks of an array.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use voxlane::internal::PerProcess;
use voxlane::{Array, Error, Layout, Result, View};

use super::array::{Description, Sharding};
use super::{codecs, damaged};
use crate::changes::{Since, Watched};
use crate::chunks::{ChunkReader, Chunks};
use crate::input::At;
use crate::memory::{Buffer, no_memory};
use crate::stop::Stop;

/// A chunk of more bytes than this must lie mostly inside the array.
const LARGE_CHUNK: usize = 128 << 20;
/// The bytes of a chunk's offset and length in the index of a shard.
const ENTRY: usize = 16;

pub(super) struct Store {
    folder: PathBuf,
    array: Description,
    /// The file that `array` is from.
    metadata: Watched,
    since: Since,
    /// The shards whose index has the right checksum.
    checked: PerProcess<HashSet<PathBuf>>,
}

/// The reader of the array in `folder`, which `metadata` describes. It takes no chunk that is newer than `since`.
pub(super) fn reader(
    folder: &Path,
    metadata: &Watched,
    array: Description,
    since: Since,
) -> Result<ChunkReader<Store>> {
    let file = &metadata.path;
    let (dtype, shape, chunk) = (array.dtype, array.shape.clone(), array.chunk.clone());
    let bytes = |shape: &[usize]| shape.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
    let inside: Vec<usize> = chunk.iter().zip(&shape).map(|(side, len)| *side.min(len)).collect();
    if bytes(&chunk) > LARGE_CHUNK && bytes(&chunk) / 16 > bytes(&inside) {
        let problem = format!("chunks of {chunk:?} are far larger than the shape {shape:?}");
        return Err(Error::format(file, format!("{problem}; if it is not damaged, save it in smaller chunks")));
    }
    let store = Store { folder: folder.into(), array, metadata: metadata.clone(), since, checked: PerProcess::new() };
    ChunkReader::new(file, dtype, &shape, &chunk, store)
}

/// The file of a chunk or a shard.
struct Piece {
    path: PathBuf,
    file: File,
    len: u64,
}

impl Piece {
    /// A missing file stands for the fill value, unless it may have been removed `since`.
    fn open(path: PathBuf, since: Since) -> Result<Option<Self>> {
        let len = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
                return since.check_missing(&path).map(|()| None);
            }
            Err(error) => return Err(Error::io(path, error)),
            Ok(status) if !status.is_file() => return Err(damaged(&path, "this chunk is a folder, pipe or device")),
            Ok(status) => status.len(),
        };
        let file = File::open(&path).map_err(|error| Error::io(&path, error))?;
        Ok(Some(Self { path, file, len }))
    }

    fn read(&self, offset: u64, len: u64) -> Result<Buffer> {
        if offset.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(damaged(&self.path, format!("{len} bytes at {offset} lie beyond its {} bytes", self.len)));
        }
        let mut bytes = Buffer::zeros(len as usize).map_err(|_| no_memory(&self.path))?;
        At::new(&self.file, offset).read_exact(&mut bytes).map_err(|error| Error::io(&self.path, error))?;
        Ok(bytes)
    }
}

impl Store {
    /// The offset and length, in its shard, of the chunk at `index`.
    fn locate(&self, shard: &Piece, sharding: &Sharding, index: &[usize]) -> Result<Option<(u64, u64)>> {
        let Sharding { counts, index: encoding, index_is_first } = sharding;
        let entries = ENTRY * counts.iter().product::<usize>();
        let len = (entries + 4 * encoding.codecs.len()) as u64;
        let start = if *index_is_first { 0 } else { shard.len.saturating_sub(len) };
        if !encoding.codecs.is_empty() {
            let mut checked = self.checked.lock();
            if !checked.contains(&shard.path) {
                codecs::decode(&encoding.codecs, shard.read(start, len)?, entries)
                    .map_err(|error| damaged(&shard.path, format!("the shard's index is wrong ({error})")))?;
                checked.insert(shard.path.clone());
            }
        }
        let number = index.iter().zip(counts).fold(0, |number, (place, count)| number * count + place % count);
        let entry = shard.read(start + (number * ENTRY) as u64, ENTRY as u64)?;
        let word = if encoding.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        let (words, _) = entry.as_chunks::<8>();
        Ok(Some((word(words[0]), word(words[1]))).filter(|&place| place != (u64::MAX, u64::MAX)))
    }

    /// The decoded bytes of the chunk at `index`, unless it was never written.
    fn bytes(&self, index: &[usize]) -> Result<Option<Buffer>> {
        let outer: Vec<usize> = match &self.array.sharding {
            Some(sharding) => index.iter().zip(&sharding.counts).map(|(place, count)| place / count).collect(),
            None => index.to_vec(),
        };
        let Some(piece) = Piece::open(self.folder.join(self.array.key(&outer)), self.since)? else { return Ok(None) };
        let bytes = self.bytes_in(&piece, index);
        let status = piece.file.metadata().map_err(|error| Error::io(&piece.path, error))?;
        self.since.check(&piece.path, &status).and(bytes)
    }

    /// As [`Self::bytes`], from the chunk's file.
    fn bytes_in(&self, piece: &Piece, index: &[usize]) -> Result<Option<Buffer>> {
        let Description { dtype, chunk, encoding, sharding, .. } = &self.array;
        let place = match sharding {
            Some(sharding) => self.locate(piece, sharding, index)?,
            None => Some((0, piece.len)),
        };
        let Some((offset, len)) = place else { return Ok(None) };
        let expected = dtype.size() * chunk.iter().product::<usize>();
        let wrong = |why: String| damaged(&piece.path, format!("a chunk should decode to {expected} bytes ({why})"));
        if len > codecs::encoded_limit(expected) as u64 {
            return Err(wrong(format!("it takes {len} encoded")));
        }
        let decoded = codecs::decode(&encoding.codecs, piece.read(offset, len)?, expected);
        decoded.map(Some).map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory => no_memory(&piece.path),
            _ => wrong(error.to_string()),
        })
    }
}

impl Chunks for Store {
    fn check_unchanged(&self) -> Result<()> {
        self.metadata.check()
    }

    fn decode(&self, index: &[usize], _stop: &Stop) -> Result<Array> {
        let Description { dtype, shape, chunk, encoding, fill, .. } = &self.array;
        let inside: Vec<usize> = (0..index.len()).map(|i| chunk[i].min(shape[i] - index[i] * chunk[i])).collect();
        let Some(bytes) = self.bytes(index)? else {
            let mut array = Array::zeros(*dtype, &inside)?;
            if fill.iter().any(|&byte| byte != 0) {
                array.as_bytes_mut().chunks_exact_mut(fill.len()).for_each(|element| element.copy_from_slice(fill));
            }
            return Ok(array);
        };
        let (mut strides, mut step) = (vec![0; index.len()], dtype.size());
        for &axis in encoding.order.iter().rev() {
            strides[axis] = step as isize;
            step *= chunk[axis];
        }
        let swapped = encoding.big_endian != cfg!(target_endian = "big");
        let stored = View::from_bytes(&bytes, Layout::strided(*dtype, chunk, &strides)?.byte_swapped(swapped))?;
        stored.slice(&vec![0; index.len()], &inside).to_array()
    }
}
