//! The files of a program: its sources, and the headers of its own that they include.

use std::path::{Path, PathBuf};

use super::Code;
use super::translate::possible_headers;
use crate::{Error, Result};

/// The most files of a program.
const MOST_FILES: usize = 4096;

/// A source or a header of a [`Code`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeFile {
    /// What messages call it.
    pub name: String,
    /// Where it was read, which is where its headers are looked for first.
    pub path: Option<PathBuf>,
    /// Its C.
    pub text: String,
    /// Whether it is compiled, rather than only included.
    pub is_source: bool,
    /// The names after its `#include`s, with their quotes or brackets, and the numbers of those files.
    pub includes: Vec<(String, usize)>,
}

impl CodeFile {
    /// A source with this name and text.
    pub fn source(name: &str, path: Option<PathBuf>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { name: name.into(), path, text, is_source: true, includes: Vec::new() }
    }

    /// The header that this file means by `name`, unless that is one of the system's.
    fn find(&self, name: &str, include_dirs: &[PathBuf]) -> Option<PathBuf> {
        let bare = PathBuf::from(name[1..name.len() - 1].replace('\\', "/"));
        let beside = self.path.as_deref().and_then(Path::parent).filter(|_| name.starts_with('"'));
        let folders = beside.into_iter().chain(include_dirs.iter().map(PathBuf::as_path));
        let absolute = bare.is_absolute().then(|| bare.clone());
        absolute.into_iter().chain(folders.map(|folder| folder.join(&bare))).find(|path| path.is_file())
    }
}

impl Code {
    /// Code of several files, such as those of [`Self::files`].
    pub fn from_files(files: Vec<CodeFile>) -> Result<Self> {
        if !files.iter().any(|file| file.is_source) {
            return Err(Error::argument("source", "there is none; give C, or at least one file of it"));
        }
        match files.iter().flat_map(|file| &file.includes).find(|include| include.1 >= files.len()) {
            Some((name, _)) => {
                Err(Error::argument("source", format!("the header {name} is missing; read the code again")))
            }
            None => Ok(Self::of(files)),
        }
    }

    /// Its sources and headers.
    pub fn files(&self) -> &[CodeFile] {
        &self.files
    }

    /// Adds the headers that the code includes, which `read` reads now. They are looked for as a compiler does: a name in
    /// quotes beside the file that has it, and then any name in `include_dirs`.
    pub fn with_headers(self, include_dirs: &[PathBuf], read: impl Fn(&Path) -> Result<String>) -> Result<Self> {
        if let Some(folder) = include_dirs.iter().find(|folder| !folder.is_dir()) {
            let problem = format!("{} is not a folder; name the folders that hold the headers", folder.display());
            return Err(Error::argument("include_dirs", problem));
        }
        let mut files = self.files.to_vec();
        let mut identities = Vec::from_iter(files.iter().map(|file| file.path.as_ref()?.canonicalize().ok()));
        for number in 0.. {
            let Some(file) = files.get(number) else { break };
            let found = |name: String| Some((file.find(&name, include_dirs)?, name));
            let mut includes = Vec::new();
            for (path, name) in Vec::from_iter(possible_headers(&file.text).into_iter().filter_map(found)) {
                let identity = Some(path.canonicalize().map_err(|error| Error::io(&path, error))?);
                let known = identities.iter().position(|known| *known == identity);
                includes.push((name, known.unwrap_or(files.len())));
                if known.is_none() {
                    let header = CodeFile::source(&path.to_string_lossy(), Some(path.clone()), &read(&path)?);
                    files.push(CodeFile { is_source: false, ..header });
                    identities.push(identity);
                }
            }
            files[number].includes = includes;
            if files.len() > MOST_FILES {
                let problem = format!("it has over {MOST_FILES} files; leave the system's folders out of include_dirs");
                return Err(Error::argument("source", problem));
            }
        }
        Ok(Self { params: self.params, heap: self.heap, ..Self::of(files) })
    }
}
