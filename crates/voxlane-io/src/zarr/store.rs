//! Where the files of a store are: in a folder, or in a ZIP archive.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use voxlane::internal::PerProcess;
use voxlane::{Error, Result};

use super::damaged;
use crate::archive::{self, Member, Zip};
use crate::changes::Since;
use crate::format::is_zarr;
use crate::input::At;
use crate::memory::{Buffer, no_memory};
use crate::spool;
use crate::stop::Stop;

/// The bytes that are inflated between two chances to stop.
const PIECE: u64 = 1 << 20;

pub(super) struct Zipped {
    pub zip: Zip,
    /// The folders of its arrays and groups, as if the archive were a folder.
    nodes: BTreeSet<PathBuf>,
    inflated: PerProcess<Inflated>,
}

/// Deflated shards, which have no random access, one after another in a temporary file.
#[derive(Default)]
struct Inflated {
    file: Option<Arc<File>>,
    starts: HashMap<Member, u64>,
    len: u64,
}

/// A file or folder of a store.
#[derive(Clone)]
pub(super) struct Place {
    /// In an archive, it goes on from the archive's name.
    pub path: PathBuf,
    pub archive: Option<Arc<Zipped>>,
}

impl Place {
    pub fn on_disk(path: &Path) -> Self {
        Self { path: path.into(), archive: None }
    }

    /// The top of an archive.
    pub fn zipped(zip: Zip) -> Self {
        let path = zip.input.path.clone();
        let nodes = zip.names().filter_map(archive::zarr_folder).map(|folder| path.join(folder)).collect();
        Self { path, archive: Some(Arc::new(Zipped { zip, nodes, inflated: PerProcess::new() })) }
    }

    fn at(&self, path: PathBuf) -> Self {
        Self { path, archive: self.archive.clone() }
    }

    pub fn join(&self, name: &str) -> Self {
        self.at(self.path.join(name))
    }

    /// The array or group at a path that a file gives, if that is one below this folder.
    pub fn node(&self, name: &str) -> Option<Self> {
        let is_below =
            !name.is_empty() && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        is_below.then(|| self.join(name)).filter(Self::is_node)
    }

    /// Whether it is the folder of an array or a group.
    pub fn is_node(&self) -> bool {
        self.archive.as_ref().map_or_else(|| is_zarr(&self.path), |archive| archive.nodes.contains(&self.path))
    }

    /// The array or group in whose folder it lies, by its name or else by where that leads.
    pub fn parent(&self) -> Option<Self> {
        let above =
            |path: &Path| path.file_name().and(path.parent()).map(|path| self.at(path.into())).filter(Self::is_node);
        let by_name = above(&self.path).filter(|parent| parent.path != Path::new(""));
        by_name.or_else(|| above(&self.path.canonicalize().ok().filter(|_| self.archive.is_none())?))
    }

    /// Whether both are one folder, under whatever name.
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path || (self.archive.is_none() && crate::spare::is_same(&self.path, &other.path))
    }

    /// The nearest arrays and groups below it. Those whose names are numbers come first, by value.
    pub fn members(&self) -> Result<Vec<Self>> {
        let mut paths: Vec<PathBuf> = Vec::new();
        if let Some(archive) = &self.archive {
            let later = archive.nodes.range::<Path, _>((Bound::Excluded(&*self.path), Bound::Unbounded));
            for path in later.take_while(|path| path.starts_with(&self.path)) {
                if paths.last().is_none_or(|last| !path.starts_with(last)) {
                    paths.push(path.clone());
                }
            }
        } else {
            let entries = self.path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            paths = entries.map_err(|error| Error::io(&self.path, error))?;
            paths.retain(|path| is_zarr(path));
        }
        let number = |path: &Path| path.file_name()?.to_str()?.parse::<u64>().ok();
        paths.sort_by_cached_key(|path| (number(path).unwrap_or(u64::MAX), path.clone()));
        Ok(paths.into_iter().map(|path| self.at(path)).collect())
    }

    /// Its path from the folder `outer`, with slashes.
    pub fn name_within(&self, outer: &Path) -> String {
        let parts = self.path.strip_prefix(outer).unwrap_or(&self.path).iter();
        Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/")
    }

    /// Opens the file, if there is one.
    pub fn open(&self) -> Result<Option<Piece>> {
        let path = self.path.clone();
        if let Some(archive) = &self.archive {
            let member = archive.zip.member(&self.name_within(&archive.zip.input.path))?;
            return Ok(member.map(|member| Piece {
                path,
                len: member.len,
                at: Origin::Member(archive.clone(), member),
            }));
        }
        let len = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
            Err(error) => return Err(Error::io(path, error)),
            Ok(status) if !status.is_file() => return Err(damaged(&path, "this is a folder, pipe or device")),
            Ok(status) => status.len(),
        };
        let file = File::open(&path).map_err(|error| Error::io(&path, error))?;
        Ok(Some(Piece { path, len, at: Origin::File(file) }))
    }
}

/// An open file of metadata, or that of a chunk or a shard.
pub(super) struct Piece {
    pub path: PathBuf,
    pub len: u64,
    at: Origin,
}

enum Origin {
    File(File),
    Member(Arc<Zipped>, Member),
}

impl Piece {
    pub fn read(&self, offset: u64, len: u64, stop: &Stop) -> Result<Buffer> {
        if offset.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(damaged(&self.path, format!("{len} bytes at {offset} lie beyond its {} bytes", self.len)));
        }
        let mut bytes = Buffer::zeros(len as usize).map_err(|_| no_memory(&self.path))?;
        self.fill(offset, &mut bytes, stop).map(|()| bytes)
    }

    /// Reads bytes that it is known to have.
    pub fn fill(&self, offset: u64, bytes: &mut [u8], stop: &Stop) -> Result<()> {
        let (archive, member) = match &self.at {
            Origin::File(file) => return At::new(file, offset).read_exact(bytes).map_err(|e| Error::io(&self.path, e)),
            Origin::Member(archive, member) => (archive, *member),
        };
        let input = &archive.zip.input;
        let read = if bytes.len() as u64 == self.len {
            member.content(&input.file).read_exact(bytes)
        } else if member.is_deflated {
            let (file, start) = archive.inflate(member, stop)?;
            At::new(&file, start + offset).read_exact(bytes)
        } else {
            At::new(&input.file, member.start + offset).read_exact(bytes)
        };
        read.map_err(|error| input.error(error))
    }

    /// Checks that a file of its own is older. An archive is checked as a whole.
    pub fn check(&self, since: Since) -> Result<()> {
        let Origin::File(file) = &self.at else { return Ok(()) };
        since.check(&self.path, &file.metadata().map_err(|error| Error::io(&self.path, error))?)
    }
}

impl Zipped {
    /// A file that holds the content of `member`, and where that starts.
    fn inflate(&self, member: Member, stop: &Stop) -> Result<(Arc<File>, u64)> {
        let (input, inflated) = (&self.zip.input, &mut *self.inflated.lock());
        let file = match &inflated.file {
            Some(file) => file.clone(),
            None => inflated.file.insert(Arc::new(spool::create(&input.path)?)).clone(),
        };
        if let Some(&start) = inflated.starts.get(&member) {
            return Ok((file, start));
        }
        let (start, mut content) = (inflated.len, member.content(&input.file));
        let mut buffer = vec![0; PIECE.min(member.len) as usize];
        for done in (0..member.len).step_by(PIECE as usize) {
            stop.check()?;
            let piece = &mut buffer[..PIECE.min(member.len - done) as usize];
            content.read_exact(piece).map_err(|error| input.error(error))?;
            At::new(&file, start + done).write_all(piece).map_err(|error| spool::no_room(&input.path, error))?;
        }
        inflated.starts.insert(member, start);
        inflated.len += member.len;
        Ok((file, start))
    }
}
