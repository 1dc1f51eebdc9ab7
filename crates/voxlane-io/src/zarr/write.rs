//! Writes an array of version 3, alone or as the finest level of an OME-Zarr image.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Array, Error, Result, View};

use super::grid::{Grid, Overlap};
use super::journal::{self, Entry};
use super::level::Level;
use super::partial::{self, Rows};
use super::pyramid::{self, Pyramid};
use super::{StagedFolder, ome, omero};
use crate::arrange;
use crate::format::{Target, has_ending};
use crate::staging::StagedFile;
use crate::stop::Stop;
use crate::writer::Encoder;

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
    finest: Level,
    pyramid: Pyramid,
    /// By number; chunks that nothing was written to are absent.
    states: HashMap<usize, State>,
    is_ome: bool,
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
        let factors = pyramid::factors(shape, meta, options.levels)?;
        let (folder, claimed) = if let Some(job) = &options.job {
            let layout = format!("{shape:?} along {} in chunks of {:?}", meta.axes, grid.chunk);
            let job = format!("{job}\noutput shape: {layout}\noutput type: {dtype}\ncompress: {compress}");
            let job = if factors.is_empty() { job } else { format!("{job}\nlevels: {}", factors.len() + 1) };
            let mut folder = StagedFolder::lasting(&path)?;
            let claimed = journal::begin(&mut folder, &job, options)?;
            (folder, claimed)
        } else {
            let mut folder = StagedFolder::temporary(&path)?;
            folder.prepare(false).map_err(|error| Error::io(&path, error))?;
            (folder, Vec::new())
        };
        let inner = folder.chunks().join(if is_ome { "0" } else { "" });
        let finest = Level { folder: inner, dtype, grid, meta: meta.clone(), compress };
        let mut writer = Self {
            pyramid: Pyramid::new(&path, &finest, factors),
            target: path,
            folder,
            finest,
            states: HashMap::new(),
            is_ome,
            overwrite: options.overwrite,
            has_job: options.job.is_some(),
        };
        for batch in claimed.chunks(writer.finest.batch()) {
            options.stop.check()?;
            let intact: Vec<&Entry> =
                in_pool(|| batch.par_iter().filter(|entry| writer.finest.is_intact(entry)).collect());
            writer.states.extend(intact.iter().map(|entry| (entry.number, State::Kept)));
        }
        Ok(Box::new(writer))
    }

    /// Adds `part` of the box `from` to its chunk. Returns the chunk's state, and its entry if it is complete.
    fn put(&self, part: &Overlap, from: &View<'_>) -> Result<(State, Option<Entry>)> {
        let failed = |error| Error::io(&self.target, error);
        let (values, state) = (from.slice(&part.in_box, &part.shape), self.states.get(&part.number));
        let is_whole = part.shape.iter().product::<usize>() == part.whole;
        let mut chunk;
        if is_whole || state == Some(&State::Written) {
            chunk = Array::zeros(self.finest.dtype, &self.finest.grid.chunk)?;
            if !is_whole {
                self.finest.load(part.number, &mut chunk).map_err(failed)?;
            }
            chunk.view_mut().slice_mut(&part.in_chunk, &part.shape).copy_from(&values);
        } else {
            let (scratch, dense) = (self.folder.scratch(&part.number.to_string()), values.to_array()?);
            let rows =
                Rows { starts: &self.finest.grid.rows(part), bytes: dense.as_bytes(), size: self.finest.dtype.size() };
            let before = if let Some(State::Partial(count)) = state { *count } else { 0 };
            let count =
                before + partial::add(&scratch, self.finest.grid.chunk.iter().product(), &rows).map_err(failed)?;
            if count < part.whole {
                return Ok((State::Partial(count), None));
            }
            chunk = Array::zeros(self.finest.dtype, &self.finest.grid.chunk)?;
            partial::take(&scratch, chunk.as_bytes_mut()).map_err(failed)?;
        }
        Ok((State::Written, Some(self.finest.store(part.number, chunk.as_bytes_mut()).map_err(failed)?)))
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

    fn is_complete(states: &HashMap<usize, State>, number: usize) -> bool {
        matches!(states.get(&number), Some(State::Written | State::Kept))
    }
}

impl Encoder for ArrayWriter {
    fn write(&mut self, start: &[usize], from: &View<'_>, stop: &Stop) -> Result<()> {
        let grid = self.finest.grid.clone();
        let mut parts = grid.overlaps(start, from.shape()).peekable();
        while parts.peek().is_some() {
            stop.check()?;
            let batch =
                Vec::from_iter(parts.by_ref().filter(|part| !self.is_kept(part.number)).take(self.finest.batch()));
            let results: Vec<_> = in_pool(|| batch.par_iter().map(|part| self.put(part, from)).collect());
            // Chunks that were finished beside a failed one are worth keeping.
            let mut outcome = Ok(());
            for (part, result) in batch.iter().zip(results) {
                let noted = result.and_then(|(state, entry)| self.note(part.number, state, entry));
                outcome = outcome.and(noted);
            }
            outcome?;
            let is_complete = |number| Self::is_complete(&self.states, number);
            self.pyramid.update(batch.iter().map(|part| part.number), &is_complete, stop)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, stop: &Stop) -> Result<Vec<StagedFile>> {
        let count = self.finest.grid.count();
        let missing = count - self.states.values().filter(|state| !matches!(state, State::Partial(_))).count();
        if missing > 0 {
            let problem = format!("{:?} lacks {missing} of its {count} chunks; write every box first", self.target);
            return Err(Error::argument("writer", problem));
        }
        self.pyramid.complete(stop)?;
        let levels = Vec::from_iter(self.pyramid.levels());
        let mut files = Vec::new();
        for level in &levels {
            // An empty array has no chunk that would have made its folder.
            fs::create_dir_all(&level.folder).map_err(|error| Error::io(&self.target, error))?;
            let name = level.folder.strip_prefix(self.folder.chunks()).unwrap_or(Path::new(""));
            files.push((name.join("zarr.json"), level.metadata()));
        }
        if self.is_ome {
            let mut group = ome::group(&Vec::from_iter(levels.iter().map(|level| &level.meta)));
            omero::add(&mut group, levels[levels.len() - 1], &self.target)?;
            files.push(("zarr.json".into(), group));
        }
        for (name, json) in files {
            self.folder.add_metadata(name, &format!("{json:#}\n")).map_err(|error| Error::io(&self.target, error))?;
        }
        Ok(vec![StagedFile::of_folder(self.folder, self.target, self.overwrite)])
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some(self.finest.grid.chunk.clone())
    }

    fn holds(&self, start: &[usize], shape: &[usize]) -> bool {
        self.finest.grid.overlaps(start, shape).all(|part| self.is_kept(part.number))
    }
}
