//! The files of a set of OME-TIFFs, which name each other.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use roxmltree::Node;
use voxlane::{Error, Result};

use crate::changes::Watched;
use crate::input::Input;
use crate::tiff::directory::{self, Tiff};
use crate::tiff::image::Opened;
use crate::tiff::{has_signature, tag};

/// The root element, with a file's own UUID, lies within so many bytes of its description.
const HEAD: u64 = 4096;

/// A file that holds planes.
#[derive(Clone)]
pub(super) struct Member {
    /// None for the opened one.
    pub file: Option<Arc<Watched>>,
    pub pages: usize,
}

pub(super) struct Files<'a> {
    pub opened: Opened<'a>,
    own_id: Option<String>,
    /// The names of the others.
    names: BTreeSet<String>,
    visited: HashMap<String, Member>,
}

fn id<'a>(reference: Node<'a, '_>) -> &'a str {
    reference.text().unwrap_or_default().trim()
}

/// The UUID that a file claims for itself.
fn claimed_id(tiff: &Tiff<'_>) -> Result<Option<String>> {
    let head = directory::text(&tiff.page(0).bytes(tag::DESCRIPTION, HEAD)?);
    let root = head.split_once("<OME ").and_then(|(_, rest)| rest.split('>').next());
    Ok(root.and_then(|root| Some(root.split_once("UUID=\"")?.1.split_once('"')?.0.into())))
}

impl<'a> Files<'a> {
    pub fn new(opened: Opened<'a>, own_id: Option<&str>) -> Self {
        Self { opened, own_id: own_id.map(|id| id.trim().into()), names: BTreeSet::new(), visited: HashMap::new() }
    }

    pub fn path(&self) -> &'a Path {
        &self.opened.input.path
    }

    /// Notes the files that a document names.
    pub fn survey(&mut self, root: Node<'_, '_>) {
        let references = Vec::from_iter(root.descendants().filter(|node| node.tag_name().name() == "UUID"));
        // A lone file may have been renamed, so its name says nothing.
        let is_lone = references.windows(2).all(|pair| id(pair[0]) == id(pair[1]));
        if self.own_id.is_none() && self.names.is_empty() && self.opened.tiff.is_some() && is_lone {
            self.own_id = references.first().map(|reference| id(*reference).into());
        }
        for reference in references {
            if !self.is_own(reference) {
                self.names.insert(reference.attribute("FileName").unwrap_or_default().into());
            }
        }
    }

    fn is_own(&self, reference: Node<'_, '_>) -> bool {
        let is_named =
            || reference.attribute("FileName").is_some_and(|name| self.path().ends_with(name) && !name.is_empty());
        self.opened.tiff.is_some() && self.own_id.as_ref().map_or_else(is_named, |own| own == id(reference))
    }

    pub fn is_alone(&self) -> bool {
        self.names.is_empty()
    }

    /// The path of a name, unless that leads out of the opened file's folder.
    fn beside(&self, name: &str) -> Option<PathBuf> {
        let is_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        is_inside.then(|| self.path().with_file_name(name))
    }

    fn watch(&self, name: &str) -> Result<Watched> {
        let Some(path) = self.beside(name).filter(|path| !name.is_empty() && path.is_file()) else {
            let problem = format!("this OME-TIFF is one of a set of files, with {name:?}, which is not in its folder");
            return Err(Error::format(self.path(), format!("{problem}; put that there, under this name")));
        };
        Watched::new(&path)
    }

    /// The other files of the set that are there.
    pub fn existing(&self) -> Vec<PathBuf> {
        self.names.iter().filter_map(|name| self.beside(name)).filter(|path| path.is_file()).collect()
    }

    /// The XML in a companion file, or in another of the TIFFs.
    pub fn description(&mut self, name: &str) -> Result<String> {
        let file = self.watch(name)?;
        self.names.insert(name.into());
        let input = Input::open_plain(&file.path)?;
        if has_signature(&input.head(4)?) {
            return self.opened.visit(Some(&file), |tiff| tiff.page(0).text(tag::DESCRIPTION));
        }
        super::companion_text(&input)
    }

    /// The file that a `UUID` element names. Without one, that is the opened file.
    pub fn member(&mut self, reference: Option<Node<'_, '_>>) -> Result<Member> {
        let Some(reference) = reference.filter(|&reference| !self.is_own(reference)) else {
            return self.opened.visit(None, |tiff| Ok(Member { file: None, pages: tiff.directories.len() }));
        };
        let name = reference.attribute("FileName").unwrap_or(id(reference));
        if let Some(member) = self.visited.get(name) {
            return Ok(member.clone());
        }
        let file = self.watch(name)?;
        let pages = self.opened.visit(Some(&file), |tiff| match claimed_id(tiff)? {
            Some(claimed) if claimed != id(reference) => {
                let problem = format!("its UUID shows that it is not the file that {:?} names", self.path());
                Err(tiff.refuse(format!("{problem}; put the files of one export together")))
            }
            _ => Ok(tiff.directories.len()),
        })?;
        Ok(self.visited.entry(name.into()).or_insert(Member { file: Some(Arc::new(file)), pages }).clone())
    }
}
