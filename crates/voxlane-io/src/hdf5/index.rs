//! Where each chunk of a variable lies, from any of HDF5's six kinds of index.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{ChunkEntry, collect_v2_chunk_entries_storage};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::layout::ChunkIndexing;
use once_cell::race::OnceBox;
use voxlane::internal::PerProcess;

use super::file::{File, Parsed, invalid};
use super::variable::Variable;

/// The bytes of a chunk in the file.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub address: u64,
    /// It is 0 if the variable has no filters and the index therefore no lengths.
    pub len: u64,
    /// A bit for each filter that was not applied to it.
    pub skipped: u32,
}

pub(super) struct Index {
    address: u64,
    /// There is none for the B-tree of old files.
    kind: Option<ChunkIndexing>,
    shape: Vec<u64>,
    max_shape: Vec<u64>,
    chunk: Vec<u32>,
    /// The chunks that were written, after their number in C order. The first read sets it, without a lock that a
    /// forked child could find taken.
    table: OnceBox<Vec<(u64, Stored)>>,
    loading: PerProcess<()>,
}

impl Index {
    pub fn new(variable: &Variable, address: u64, chunk: Vec<u32>, kind: Option<ChunkIndexing>) -> Self {
        let shape = variable.shape.iter().map(|&len| len as u64).collect();
        let max_shape = variable.max_shape.clone();
        Self { address, kind, shape, max_shape, chunk, table: OnceBox::new(), loading: PerProcess::new() }
    }

    /// The number of the chunk at `index` among those of an array of `shape`, if it is one of them.
    fn number(&self, index: impl Iterator<Item = u64>, shape: &[u64]) -> Option<u64> {
        let counts = shape.iter().zip(&self.chunk).map(|(len, &side)| len.div_ceil(side.into()));
        index.zip(counts).try_fold(0u64, |number, (place, count)| {
            number.checked_mul(count)?.checked_add(place).filter(|_| place < count)
        })
    }

    fn entries(&self, file: &File) -> Parsed<Vec<ChunkEntry>> {
        let File { offset_size: offsets, length_size: lengths, .. } = *file;
        let Self { address, ref shape, ref max_shape, ref chunk, .. } = *self;
        let ndim = shape.len() as u32;
        match self.kind {
            Some(ChunkIndexing::BTreeV2) => {
                collect_v2_chunk_entries_storage(file, address, offsets, lengths, ndim, chunk, None)
            }
            // It has room for every chunk that the variable may grow to.
            Some(ChunkIndexing::FixedArray { .. }) => {
                collect_fixed_array_chunk_entries_storage(file, address, offsets, lengths, max_shape, chunk, None)
            }
            Some(ChunkIndexing::ExtensibleArray { .. }) => {
                let most = Some(&max_shape[..]);
                collect_extensible_array_chunk_entries_storage(
                    file, address, offsets, lengths, shape, most, chunk, None,
                )
            }
            _ => {
                let leaves = collect_btree_v1_leaves_storage(file, address, offsets, lengths, Some(ndim), chunk, None)?;
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, offsets } => {
                        Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    BTreeV1Key::Group { .. } => invalid("an index of chunks holds names"),
                };
                leaves.into_iter().map(entry).collect()
            }
        }
    }

    fn load(&self, file: &File) -> Parsed<Vec<(u64, Stored)>> {
        let mut table = Vec::new();
        for ChunkEntry { address, size, filter_mask, offsets } in self.entries(file)? {
            let corner = || offsets.iter().zip(&self.chunk).map(|(&offset, &side)| (offset, u64::from(side)));
            if corner().any(|(offset, side)| offset % side != 0) {
                return invalid(format!("a chunk of {:?} cannot start at {offsets:?}", self.chunk));
            }
            let number = self.number(corner().map(|(offset, side)| offset / side), &self.shape);
            table.extend(number.map(|number| (number, Stored { address, len: size, skipped: filter_mask })));
        }
        table.sort_unstable_by_key(|&(number, _)| number);
        if table.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return invalid("two chunks have the same place");
        }
        table.shrink_to_fit();
        Ok(table)
    }

    fn table(&self, file: &File) -> Parsed<&Vec<(u64, Stored)>> {
        let _alone = self.table.get().is_none().then(|| self.loading.lock());
        self.table.get_or_try_init(|| self.load(file).map(Box::new))
    }

    /// The chunk at `index`, which has `bytes` when it is decoded, unless it was never written.
    pub fn locate(&self, file: &File, index: &[usize], bytes: usize) -> Parsed<Option<Stored>> {
        let places = || index.iter().map(|&place| place as u64);
        let Some(number) = self.number(places(), &self.shape) else { return Ok(None) };
        Ok(match self.kind {
            Some(ChunkIndexing::SingleChunk { filtered_size, filters }) if number == 0 => {
                Some(Stored { address: self.address, len: filtered_size, skipped: filters })
            }
            Some(ChunkIndexing::SingleChunk { .. }) => return invalid("its only chunk is too small"),
            Some(ChunkIndexing::Implicit) => {
                let offset = self.number(places(), &self.max_shape).unwrap_or(u64::MAX).saturating_mul(bytes as u64);
                Some(Stored { address: self.address.saturating_add(offset), len: 0, skipped: 0 })
            }
            _ => {
                let table = self.table(file)?;
                table.binary_search_by_key(&number, |&(number, _)| number).ok().map(|at| table[at].1)
            }
        })
    }
}
