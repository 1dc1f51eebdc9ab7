//! Finds and decodes the chunks of an array.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use voxlane::internal::PerProcess;
use voxlane::{Array, Error, Layout, Result, View};

use super::array::{Description, Sharding};
use super::node::Node;
use super::store::{Piece, Place};
use super::{codecs, damaged};
use crate::changes::{Since, Watched};
use crate::chunks::{ChunkReader, Chunks};
use crate::memory::{Buffer, no_memory, release};
use crate::stop::Stop;

/// A chunk of more bytes than this must lie mostly inside the array.
const LARGE_CHUNK: usize = 128 << 20;
/// The bytes of a chunk's offset and length in the index of a shard.
const ENTRY: usize = 16;

pub(super) struct StoredChunks {
    folder: Place,
    array: Description,
    /// The file that `array` is from, unless it is in an archive.
    metadata: Option<Watched>,
    since: Since,
    /// The shards whose index has the right checksum.
    checked: PerProcess<HashSet<PathBuf>>,
}

/// The reader of the array `node`. It takes no chunk that is newer than `since`.
pub(super) fn reader(node: &Node, array: Description, since: Since) -> Result<ChunkReader<StoredChunks>> {
    let (dtype, shape, chunk) = (array.dtype, array.shape.clone(), array.chunk.clone());
    let bytes = |shape: &[usize]| shape.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
    let inside: Vec<usize> = chunk.iter().zip(&shape).map(|(side, len)| *side.min(len)).collect();
    if bytes(&chunk) > LARGE_CHUNK && bytes(&chunk) / 16 > bytes(&inside) {
        let problem = format!("chunks of {chunk:?} are far larger than the shape {shape:?}");
        return Err(Error::format(&node.file, format!("{problem}; if it is not damaged, save it in smaller chunks")));
    }
    let (folder, metadata) = (node.place.clone(), node.watched.clone());
    let chunks = StoredChunks { folder, array, metadata, since, checked: PerProcess::new() };
    ChunkReader::new(&node.file, dtype, &shape, &chunk, chunks)
}

impl StoredChunks {
    /// The offset and length, in its shard, of the chunk at `index`.
    fn locate(&self, shard: &Piece, sharding: &Sharding, index: &[usize], stop: &Stop) -> Result<Option<(u64, u64)>> {
        let Sharding { counts, index: encoding, index_is_first } = sharding;
        let entries = ENTRY * counts.iter().product::<usize>();
        let len = codecs::encoded_limit(&encoding.codecs, entries) as u64;
        let start = if *index_is_first { 0 } else { shard.len.saturating_sub(len) };
        if !encoding.codecs.is_empty() {
            let mut checked = self.checked.lock();
            if !checked.contains(&shard.path) {
                let stored = shard.read(start, len, stop)?;
                let mut room = Buffer::zeros(entries).map_err(|_| no_memory(&shard.path))?;
                codecs::decode(&encoding.codecs, stored, &mut room)
                    .map_err(|error| damaged(&shard.path, format!("the shard's index is wrong ({error})")))?;
                checked.insert(shard.path.clone());
            }
        }
        let number = index.iter().zip(counts).fold(0, |number, (place, count)| number * count + place % count);
        let entry = shard.read(start + (number * ENTRY) as u64, ENTRY as u64, stop)?;
        let word = if encoding.big_endian { u64::from_be_bytes } else { u64::from_le_bytes };
        let (words, _) = entry.as_chunks::<8>();
        Ok(Some((word(words[0]), word(words[1]))).filter(|&place| place != (u64::MAX, u64::MAX)))
    }

    /// The chunk at `index`, with its elements as they were before any codec, unless it was never written.
    fn stored(&self, index: &[usize], stop: &Stop) -> Result<Option<Array>> {
        let outer: Vec<usize> = match &self.array.sharding {
            Some(sharding) => index.iter().zip(&sharding.counts).map(|(place, count)| place / count).collect(),
            None => index.to_vec(),
        };
        let file = self.folder.join(&self.array.key(&outer));
        let Some(piece) = file.open()? else {
            // A missing file stands for the fill value, unless it may have been removed since.
            return if file.archive.is_some() { Ok(None) } else { self.since.check_missing(&file.path).map(|()| None) };
        };
        let stored = self.stored_in(&piece, index, stop);
        piece.check(self.since).and(stored)
    }

    /// As [`Self::stored`], from the chunk's file.
    fn stored_in(&self, piece: &Piece, index: &[usize], stop: &Stop) -> Result<Option<Array>> {
        let Description { dtype, chunk, encoding, sharding, .. } = &self.array;
        let place = match sharding {
            Some(sharding) => self.locate(piece, sharding, index, stop)?,
            None => Some((0, piece.len)),
        };
        let Some((offset, len)) = place else { return Ok(None) };
        let expected = dtype.size() * chunk.iter().product::<usize>();
        let wrong = |error: io::Error| match error.kind() {
            ErrorKind::OutOfMemory => no_memory(&piece.path),
            _ => damaged(&piece.path, format!("a chunk should decode to {expected} bytes ({error})")),
        };
        if len > codecs::encoded_limit(&encoding.codecs, expected) as u64 {
            return Err(wrong(io::Error::other(format!("it takes {len} encoded"))));
        }
        let mut array = Array::zeros(*dtype, chunk).map_err(|_| no_memory(&piece.path))?;
        if encoding.codecs.is_empty() && sharding.is_none() && len == expected as u64 {
            piece.fill(0, array.as_bytes_mut(), stop)?;
        } else {
            codecs::decode(&encoding.codecs, piece.read(offset, len, stop)?, array.as_bytes_mut()).map_err(wrong)?;
        }
        Ok(Some(array))
    }
}

impl Chunks for StoredChunks {
    fn check_unchanged(&self) -> Result<()> {
        self.folder.archive.iter().try_for_each(|archive| archive.zip.input.check_unchanged())?;
        self.metadata.iter().try_for_each(Watched::check)
    }

    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        let Description { dtype, shape, chunk, encoding, fill, .. } = &self.array;
        let inside: Vec<usize> = (0..index.len()).map(|i| chunk[i].min(shape[i] - index[i] * chunk[i])).collect();
        let Some(mut stored) = self.stored(index, stop)? else {
            let mut array = Array::zeros(*dtype, &inside)?;
            if fill.iter().any(|&byte| byte != 0) {
                array.as_bytes_mut().chunks_exact_mut(fill.len()).for_each(|element| element.copy_from_slice(fill));
            }
            return Ok(array);
        };
        let swapped = encoding.big_endian != cfg!(target_endian = "big");
        if !swapped && encoding.order.is_sorted() {
            return Ok(stored);
        }
        let (mut strides, mut step) = (vec![0; index.len()], dtype.size());
        for &axis in encoding.order.iter().rev() {
            strides[axis] = step as isize;
            step *= chunk[axis];
        }
        let layout = Layout::strided(*dtype, chunk, &strides)?.byte_swapped(swapped);
        let array = View::from_bytes(stored.as_bytes(), layout)?.slice(&vec![0; index.len()], &inside).to_array();
        release(stored.as_bytes_mut());
        array
    }
}
