//! The filters that a variable's chunks have passed, and undoing them.

use hdf5_reader::FilterRegistry;
use hdf5_reader::checksum::fletcher32;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use voxlane::{Error, Result};

use super::codecs::{lz4, lzf, unshuffle, unshuffle_bits};
use super::file::{Parsed, USE_H5PY, invalid};
use super::variable::Variable;
use crate::memory::Buffer;
use crate::zarr::codecs::{Compression, copy};

/// A chunk has a bit for each filter.
const MAX_FILTERS: usize = 32;

/// Undoes a filter from its first bytes into its second, and gives the length of the result.
type Undo = fn(&FilterDescription, &[u8], &mut [u8]) -> Parsed<usize>;

/// In the order in which they were applied.
pub(super) struct Filters(Vec<(FilterDescription, Undo)>);

/// That of the filter which The HDF Group has registered under `id`.
fn undo_of(id: u16) -> Option<Undo> {
    Some(match id {
        1 => |_, from, to| inflate(from, to),
        2 => |filter, from, to| unshuffle(filter.client_data.first().map_or(1, |&size| size as usize), from, to),
        3 => |_, from, to| match from.split_last_chunk() {
            Some((content, checksum)) if fletcher32(content) == u32::from_le_bytes(*checksum) => Ok(copy(content, to)?),
            _ => invalid("a chunk has a wrong checksum"),
        },
        // SZIP, N-bit and scale-offset.
        4..=6 => |filter, from, to| {
            let decoded = FilterRegistry::new().apply_with_limit(filter, from, 1, Some(to.len()))?;
            Ok(copy(&decoded, to)?)
        },
        307 => |_, from, to| Ok(Compression::Bzip2.decode(from, to)?),
        32000 => |_, from, to| lzf(from, to),
        32001 => |_, from, to| Ok(Compression::Blosc.decode(from, to)?),
        32004 => |_, from, to| lz4(from, to),
        32008 => |filter, from, to| unshuffle_bits(&filter.client_data, from, to),
        32015 => |_, from, to| Ok(Compression::Zstd.decode(from, to)?),
        _ => return None,
    })
}

fn inflate(from: &[u8], to: &mut [u8]) -> Parsed<usize> {
    libdeflater::Decompressor::new().zlib_decompress(from, to).or_else(|_| invalid("a chunk cannot be inflated"))
}

impl Filters {
    /// Refuses a filter that is not known here.
    pub fn new(variable: &Variable, filters: Vec<FilterDescription>) -> Result<Self> {
        let file = &variable.object.file;
        if filters.len() > MAX_FILTERS {
            return Err(file.input.damaged(format!("{:?} claims {} filters", variable.name, filters.len())));
        }
        let known = |filter: FilterDescription| {
            let Some(undo) = undo_of(filter.id) else {
                let title = filter.name.as_deref().unwrap_or("unnamed");
                let problem = format!("{:?} is compressed by filter {} ({title:?})", variable.name, filter.id);
                let remedy = format!("run h5repack -f GZIP=4 on it, or import hdf5plugin and, {USE_H5PY}");
                return Err(Error::format(file.path(), format!("{problem}, which is not supported; {remedy}")));
            };
            Ok((filter, undo))
        };
        filters.into_iter().map(known).collect::<Result<_>>().map(Self)
    }

    /// Those that a chunk has passed, from the last. `skipped` has a bit for each of the others.
    fn passed(&self, skipped: u32) -> impl Iterator<Item = &(FilterDescription, Undo)> {
        self.0.iter().enumerate().rev().filter(move |(place, _)| skipped >> place & 1 == 0).map(|(_, filter)| filter)
    }

    pub fn are_skipped(&self, skipped: u32) -> bool {
        self.passed(skipped).next().is_none()
    }

    /// Fills `chunk` from its stored `bytes`.
    pub fn undo(&self, mut bytes: Buffer, skipped: u32, chunk: &mut [u8]) -> Parsed<()> {
        let mut passed = self.passed(skipped).peekable();
        while let Some((filter, undo)) = passed.next() {
            if passed.peek().is_none() {
                let len = undo(filter, &bytes, chunk)?;
                if len != chunk.len() {
                    return invalid(format!("a chunk of {} bytes has {len}", chunk.len()));
                }
            } else {
                // An earlier filter may have added to the chunk.
                let mut decoded = Buffer::zeros(bytes.len().max(chunk.len() + chunk.len() / 8 + 1024))?;
                let len = undo(filter, &bytes, &mut decoded)?;
                decoded.truncate(len);
                bytes = decoded;
            }
        }
        Ok(())
    }
}
