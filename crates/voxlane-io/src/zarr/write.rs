//! Writes an array of version 3, alone or as the only level of an OME-Zarr image.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value, json};
use voxlane::internal::in_pool;
use voxlane::{Array, DType, Error, Result, View};

use super::codecs::{self, Codec, Compression};
use super::grid::{Grid, Overlap};
use super::journal::{self, Entry};
use super::partial::{self, Rows};
use super::{ATTRIBUTE, StagedFolder, axes, ome};
use crate::format::{Target, has_ending};
use crate::memory::Buffer;
use crate::staging::{self, StagedFile};
use crate::stop::Stop;
use crate::writer::Encoder;
use crate::{Meta, arrange};

/// The bytes of chunks that are compressed side by side.
const BATCH: usize = 32 << 20;
const ZSTD_LEVEL: i32 = 1;
/// The folder of an OME image's array.
const LEVEL: &str = "0";

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// This many elements wait in a scratch file.
    Partial(usize),
    Written,
    /// Finished by an earlier run.
    Kept,
}

struct ArrayWriter {
    target: PathBuf,
    folder: StagedFolder,
    dtype: DType,
    grid: Grid,
    meta: Meta,
    /// By number; chunks that nothing was written to are absent.
    states: HashMap<usize, State>,
    is_ome: bool,
    compress: bool,
    overwrite: bool,
    has_job: bool,
}

pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    if !has_ending(target.path, ".ome.zarr") {
        return ArrayWriter::create(target, false);
    }
    let is_needed = |letter: &char| "yx".contains(*letter) || target.meta.axes.contains(*letter);
    let letters: String = "tczyx".chars().filter(is_needed).collect();
    arrange::create(target, &letters, |target| ArrayWriter::create(target, true))
}

impl ArrayWriter {
    fn create(target: &Target<'_>, is_ome: bool) -> Result<Box<dyn Encoder>> {
        let Target { path, dtype, shape, meta, options } = *target;
        // Without any slash at its end, the name can be extended.
        let path = path.components().as_path().to_path_buf();
        StagedFolder::is_replacing(&path, options.overwrite)?;
        let (grid, compress) = (Grid::new(shape, &meta.axes), options.compress != Some(false));
        let (folder, claimed) = if let Some(job) = &options.job {
            let layout = format!("{shape:?} along {} in chunks of {:?}", meta.axes, grid.chunk);
            let job = format!("{job}\noutput shape: {layout}\noutput type: {dtype}\ncompress: {compress}");
            let mut folder = StagedFolder::lasting(&path)?;
            let claimed = journal::begin(&mut folder, &job, options)?;
            (folder, claimed)
        } else {
            let mut folder = StagedFolder::temporary(&path)?;
            folder.prepare(false).map_err(|error| Error::io(&path, error))?;
            (folder, Vec::new())
        };
        let mut writer = Self {
            target: path,
            folder,
            dtype,
            grid,
            meta: meta.clone(),
            states: HashMap::new(),
            is_ome,
            compress,
            overwrite: options.overwrite,
            has_job: options.job.is_some(),
        };
        for batch in claimed.chunks(writer.batch()) {
            options.stop.check()?;
            let intact: Vec<&Entry> = in_pool(|| batch.par_iter().filter(|entry| writer.is_intact(entry)).collect());
            writer.states.extend(intact.iter().map(|entry| (entry.number, State::Kept)));
        }
        Ok(Box::new(writer))
    }

    fn chunk_bytes(&self) -> usize {
        self.dtype.size() * self.grid.chunk.iter().product::<usize>()
    }

    fn codecs(&self) -> &[Codec] {
        if self.compress { &[Codec::Compression(Compression::Zstd)] } else { &[] }
    }

    fn batch(&self) -> usize {
        (BATCH / self.chunk_bytes()).min(1024)
    }

    /// The array's folder within the output.
    fn level(&self) -> &Path {
        Path::new(if self.is_ome { LEVEL } else { "" })
    }

    fn file(&self, number: usize) -> PathBuf {
        self.folder.chunks().join(self.level()).join(self.grid.key(number))
    }

    fn stored(&self, number: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, limit) = (Vec::new(), codecs::encoded_limit(self.codecs(), self.chunk_bytes()));
        File::open(self.file(number))?.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn is_intact(&self, entry: &Entry) -> bool {
        entry.number < self.grid.count()
            && self.stored(entry.number).is_ok_and(|bytes| Entry::new(entry.number, &bytes) == *entry)
    }

    fn store(&self, number: usize, bytes: &mut [u8]) -> io::Result<Entry> {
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

    /// Adds `part` of the box `from` to its chunk. Returns the chunk's state, and its entry if it is complete.
    fn put(&self, part: &Overlap, from: &View<'_>) -> Result<(State, Option<Entry>)> {
        let failed = |error| Error::io(&self.target, error);
        let (values, state) = (from.slice(&part.in_box, &part.shape), self.states.get(&part.number));
        let is_whole = part.shape.iter().product::<usize>() == part.whole;
        let mut chunk;
        if is_whole || state == Some(&State::Written) {
            chunk = Array::zeros(self.dtype, &self.grid.chunk)?;
            if !is_whole {
                let stored = Buffer(self.stored(part.number).map_err(failed)?);
                codecs::decode(self.codecs(), stored, chunk.as_bytes_mut()).map_err(failed)?;
            }
            chunk.view_mut().slice_mut(&part.in_chunk, &part.shape).copy_from(&values);
        } else {
            let (scratch, dense) = (self.folder.scratch(&part.number.to_string()), values.to_array()?);
            let rows = Rows { starts: &self.grid.rows(part), bytes: dense.as_bytes(), size: self.dtype.size() };
            let before = if let Some(State::Partial(count)) = state { *count } else { 0 };
            let count = before + partial::add(&scratch, self.grid.chunk.iter().product(), &rows).map_err(failed)?;
            if count < part.whole {
                return Ok((State::Partial(count), None));
            }
            chunk = Array::zeros(self.dtype, &self.grid.chunk)?;
            partial::take(&scratch, chunk.as_bytes_mut()).map_err(failed)?;
        }
        Ok((State::Written, Some(self.store(part.number, chunk.as_bytes_mut()).map_err(failed)?)))
    }

    fn note(&mut self, number: usize, state: State, entry: Option<Entry>) -> Result<()> {
        self.states.insert(number, state);
        if let Some(entry) = entry.filter(|_| self.has_job) {
            entry.append_to(self.folder.journal()).map_err(|error| Error::io(&self.target, error))?;
            self.folder.stays = true;
        }
        Ok(())
    }

    fn is_kept(&self, number: usize) -> bool {
        self.states.get(&number) == Some(&State::Kept)
    }

    fn metadata(&self) -> Value {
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

impl Encoder for ArrayWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        let grid = self.grid.clone();
        let mut parts = grid.overlaps(start, from.shape()).peekable();
        while parts.peek().is_some() {
            stop.check()?;
            let batch = Vec::from_iter(parts.by_ref().filter(|part| !self.is_kept(part.number)).take(self.batch()));
            let results: Vec<_> = in_pool(|| batch.par_iter().map(|part| self.put(part, from)).collect());
            // Chunks that were finished beside a failed one are worth keeping.
            let mut outcome = Ok(());
            for (part, result) in batch.iter().zip(results) {
                let noted = result.and_then(|(state, entry)| self.note(part.number, state, entry));
                outcome = outcome.and(noted);
            }
            outcome?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, _stop: &Stop) -> Result<Vec<StagedFile>> {
        let count = self.grid.count();
        let missing = count - self.states.values().filter(|state| !matches!(state, State::Partial(_))).count();
        if missing > 0 {
            let problem = format!("{:?} lacks {missing} of its {count} chunks; write every box first", self.target);
            return Err(Error::argument("writer", problem));
        }
        let mut files = vec![(self.level().join("zarr.json"), self.metadata())];
        files.extend(self.is_ome.then(|| ("zarr.json".into(), ome::group(&self.meta, LEVEL))));
        // An empty array has no chunk that would have made its folder.
        fs::create_dir_all(self.folder.chunks().join(self.level())).map_err(|error| Error::io(&self.target, error))?;
        for (name, json) in files {
            self.folder.add_metadata(name, &format!("{json:#}\n")).map_err(|error| Error::io(&self.target, error))?;
        }
        Ok(vec![StagedFile::of_folder(self.folder, self.target, self.overwrite)])
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.grid.chunk.clone())
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.grid.overlaps(start, shape).all(|part| self.is_kept(part.number))
    }
}
