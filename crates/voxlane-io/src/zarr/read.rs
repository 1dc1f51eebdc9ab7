//! Finds and decodes the chunks of an array.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use voxlane::{Array, Error, Layout, Result, View};

use super::array::{Description, Sharding};
use super::{codecs, damaged};
use crate::chunks::{ChunkReader, Chunks};
use crate::format::is_zarr;
use crate::input::At;
use crate::stop::Stop;

/// A chunk of more bytes than this must lie mostly inside the array.
const LARGE_CHUNK: usize = 128 << 20;
/// The bytes of a chunk's offset and length in the index of a shard.
const ENTRY: usize = 16;

pub(super) struct Store {
    folder: PathBuf,
    array: Description,
    /// The shards whose index has the right checksum.
    checked: Mutex<HashSet<PathBuf>>,
}

/// The reader of the array in `folder`, which `file` describes.
pub(super) fn reader(folder: &Path, file: &Path, array: Description) -> Result<ChunkReader<Store>> {
    let (dtype, shape, chunk) = (array.dtype, array.shape.clone(), array.chunk.clone());
    let bytes = |shape: &[usize]| shape.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
    let inside: Vec<usize> = chunk.iter().zip(&shape).map(|(side, len)| *side.min(len)).collect();
    if bytes(&chunk) > LARGE_CHUNK && bytes(&chunk) / 16 > bytes(&inside) {
        let problem = format!("chunks of {chunk:?} are far larger than the shape {shape:?}");
        return Err(Error::format(file, format!("{problem}; if it is not damaged, save it in smaller chunks")));
    }
    ChunkReader::new(file, dtype, &shape, &chunk, Store { folder: folder.into(), array, checked: Mutex::default() })
}

/// The file of a chunk or a shard.
struct Piece {
    path: PathBuf,
    file: File,
    len: u64,
}

impl Piece {
    /// A missing file stands for the fill value, unless the array's whole `folder` is gone.
    fn open(folder: &Path, path: PathBuf) -> Result<Option<Self>> {
        let len = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() && is_zarr(folder) => {
                return Ok(None);
            }
            Err(error) => return Err(Error::io(path, error)),
            Ok(status) if !status.is_file() => return Err(damaged(&path, "this chunk is a folder, pipe or device")),
            Ok(status) => status.len(),
        };
        let file = File::open(&path).map_err(|error| Error::io(&path, error))?;
        Ok(Some(Self { path, file, len }))
    }

    fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        if offset.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(damaged(&self.path, format!("{len} bytes at {offset} lie beyond its {} bytes", self.len)));
        }
        let mut bytes = vec![0; len as usize];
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
            let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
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
    fn bytes(&self, index: &[usize]) -> Result<Option<Vec<u8>>> {
        let Description { dtype, chunk, encoding, sharding, .. } = &self.array;
        let outer: Vec<usize> = match sharding {
            Some(sharding) => index.iter().zip(&sharding.counts).map(|(place, count)| place / count).collect(),
            None => index.to_vec(),
        };
        let Some(piece) = Piece::open(&self.folder, self.folder.join(self.array.key(&outer)))? else { return Ok(None) };
        let place = match sharding {
            Some(sharding) => self.locate(&piece, sharding, index)?,
            None => Some((0, piece.len)),
        };
        let Some((offset, len)) = place else { return Ok(None) };
        let expected = dtype.size() * chunk.iter().product::<usize>();
        let wrong = |why: String| damaged(&piece.path, format!("a chunk should decode to {expected} bytes ({why})"));
        if len > codecs::encoded_limit(expected) as u64 {
            return Err(wrong(format!("it takes {len} encoded")));
        }
        let decoded = codecs::decode(&encoding.codecs, piece.read(offset, len)?, expected);
        decoded.map(Some).map_err(|error| wrong(error.to_string()))
    }
}

impl Chunks for Store {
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
