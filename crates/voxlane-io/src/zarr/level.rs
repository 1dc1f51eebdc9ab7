//! The files of one array that is written.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use serde_json::{Value, json};
use voxlane::{Array, DType};

use super::codecs::{self, Codec, Compression};
use super::grid::Grid;
use super::journal::Entry;
use super::{ATTRIBUTE, axes};
use crate::memory::Buffer;
use crate::{Meta, staging};

/// The bytes of chunks that are compressed side by side.
const BATCH: usize = 32 << 20;
const ZSTD_LEVEL: i32 = 1;

#[derive(Clone)]
pub(super) struct Level {
    pub folder: PathBuf,
    pub dtype: DType,
    pub grid: Grid,
    pub meta: Meta,
    pub compress: bool,
}

impl Level {
    fn chunk_bytes(&self) -> usize {
        self.dtype.size() * self.grid.chunk.iter().product::<usize>()
    }

    fn codecs(&self) -> &[Codec] {
        if self.compress { &[Codec::Compression(Compression::Zstd)] } else { &[] }
    }

    /// How many chunks are worked on side by side.
    pub fn batch(&self) -> usize {
        (BATCH / self.chunk_bytes()).min(1024)
    }

    fn file(&self, number: usize) -> PathBuf {
        self.folder.join(self.grid.key(number))
    }

    /// Reads a chunk back.
    pub fn load(&self, number: usize, chunk: &mut Array) -> io::Result<()> {
        codecs::decode(self.codecs(), Buffer(self.stored(number)?), chunk.as_bytes_mut())
    }

    fn stored(&self, number: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), codecs::encoded_limit(self.codecs(), self.chunk_bytes()));
        File::open(self.file(number))?.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn is_intact(&self, entry: &Entry) -> bool {
        entry.number < self.grid.count()
            && self.stored(entry.number).is_ok_and(|bytes| Entry::new(entry.number, &bytes) == *entry)
    }

    pub fn store(&self, number: usize, bytes: &mut [u8]) -> io::Result<Entry> {
        if self.dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        let (mut bytes, mut compressed) = (&*bytes, Vec::new());
        if self.compress {
            let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
            compressor.include_checksum(true)?;
            compressed.try_reserve_exact(zstd::zstd_safe::compress_bound(bytes.len()))?;
            compressor.compress_to_buffer(bytes, &mut compressed)?;
            bytes = &compressed;
        }
        let file = self.file(number);
        fs::create_dir_all(staging::folder(&file))?;
        fs::write(file, bytes)?;
        Ok(Entry::new(number, bytes))
    }

    pub fn metadata(&self) -> Value {
        let endian = if cfg!(target_endian = "big") { "big" } else { "little" };
        let mut codecs = vec![json!({"name": "bytes", "configuration": {"endian": endian}})];
        if self.compress {
            codecs.push(json!({"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": true}}));
        }
        let names = self.meta.axes.chars().map(|letter| (letter != 'q').then_some(letter));
        json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.grid.shape,
            "data_type": self.dtype.numpy_name(),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.grid.chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": if self.dtype == DType::Bool { json!(false) } else { json!(0) },
            "codecs": codecs,
            "dimension_names": Vec::from_iter(names),
            "attributes": {ATTRIBUTE: axes::to_store(&self.meta)},
        })
    }
}
