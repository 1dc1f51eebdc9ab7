//! The members of groups, and where paths and links lead.

use std::collections::BTreeMap;
use std::sync::Arc;

use hdf5_reader::Storage;
use hdf5_reader::btree_v1::collect_btree_v1_leaves_storage;
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::link::{self, LinkTarget};
use hdf5_reader::messages::symbol_table_msg::{self, SymbolTableMessage};
use hdf5_reader::messages::{MSG_LINK, MSG_LINK_INFO, MSG_SYMBOL_TABLE, link_info};
use hdf5_reader::symbol_table::SymbolTableNode;
use voxlane::{Error, Result};

use super::element::text;
use super::file::{File, Parsed, USE_H5PY, invalid};
use super::object::Object;
use crate::input::Input;

/// The most soft and external links in one path, as in the HDF5 library. It ends a cycle.
const MAX_HOPS: u32 = 16;
/// The kind of entry of a symbol table that is a soft link.
const SOFT_ENTRY: u32 = 2;

/// The members of a group, by name.
pub(super) type Links = BTreeMap<String, LinkTarget>;

/// The members of a group of the old kind.
fn symbols(file: &File, table: &SymbolTableMessage) -> Parsed<Links> {
    let File { offset_size, length_size, .. } = *file;
    let heap = LocalHeap::parse_at_storage(file, table.heap_address, offset_size, length_size)?;
    let names = file.read_range(heap.data_segment_address, heap.data_segment_size as usize)?;
    let name_at = |at: u64| names.get(at as usize..).map_or_else(|| invalid("a name is lost"), |rest| Ok(text(rest)));
    let nodes = collect_btree_v1_leaves_storage(file, table.btree_address, offset_size, length_size, None, &[], None)?;
    let mut links = Links::new();
    for (_, address) in nodes {
        let count = Cursor::new(&file.read(address, 8)?[6..]).read_u16_le()?;
        let node = file.read(address, 8 + u64::from(count) * u64::from(offset_size + length_size + 24))?;
        for entry in SymbolTableNode::parse(&mut Cursor::new(&node), offset_size, length_size)?.entries {
            let target = match entry.cache_type {
                SOFT_ENTRY => LinkTarget::Soft { path: name_at(Cursor::new(&entry.scratch).read_u32_le()?.into())? },
                _ => LinkTarget::Hard { address: entry.object_header_address },
            };
            if links.insert(name_at(entry.link_name_offset)?, target).is_some() {
                return invalid("two members of a group have the same name");
            }
        }
    }
    Ok(links)
}

/// The file that an external link of `file` names. Like the HDF5 library, it looks beside `file` for one whose
/// absolute path is gone.
fn linked_file(file: &File, name: &str) -> Result<Arc<File>> {
    let refuse = |problem: &str| Error::format(file.path(), format!("it links to {name:?}, which {problem}"));
    // The link may have been made on another system.
    let is_absolute = name.starts_with(['/', '\\']) || matches!(name.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    let beside = name.rsplit(['/', '\\']).next().filter(|_| is_absolute);
    let folder = file.true_path.parent().unwrap_or(&file.true_path);
    let found = [name].into_iter().chain(beside).find_map(|name| folder.join(name).canonicalize().ok());
    let path = found.ok_or_else(|| refuse("is missing; put that file there"))?;
    if !file.origin.parent().is_some_and(|home| path.starts_with(home)) {
        return Err(refuse(&format!("lies outside its folder; open that file itself, or {USE_H5PY}")));
    }
    if let Some(latest) = file.cache.lock().linked.clone().filter(|latest| latest.path() == path) {
        return Ok(latest);
    }
    let linked = File::open(Input::open_plain(&path)?, path, file.origin.clone(), &file.stop)?;
    file.cache.lock().linked = Some(linked.clone());
    Ok(linked)
}

impl Object {
    fn read_links(&self) -> Parsed<Links> {
        if let Some(table) = self.message(MSG_SYMBOL_TABLE, symbol_table_msg::parse)? {
            return symbols(&self.file, &table);
        }
        let mut bodies = self.bodies(MSG_LINK)?;
        if let Some(dense) = self.message(MSG_LINK_INFO, link_info::parse)? {
            bodies.extend(self.dense_bodies(dense.fractal_heap_address, dense.btree_name_index_address)?);
        }
        bodies.iter().map(|body| self.parsed(body, link::parse).map(|link| (link.name, link.target))).collect()
    }

    /// Its members; none unless it is a group.
    pub fn links(&self) -> Result<Arc<Links>> {
        if let Some(links) = self.file.cache.lock().links.get(&self.address) {
            return Ok(links.clone());
        }
        let links = Arc::new(self.file.parse(|| self.read_links())?);
        self.file.cache.lock().links.insert(self.address, links.clone());
        Ok(links)
    }

    /// The object at `path`, which starts here unless it starts with a slash. A link that leads nowhere or in a circle
    /// gives none, but one to a file that is missing or out of bounds is an error.
    pub fn find(&self, path: &str) -> Result<Option<Self>> {
        self.resolve(path, &mut 0)
    }

    /// As [`Self::find`], for an object that the file's convention requires.
    pub fn get(&self, path: &str) -> Result<Self> {
        self.find(path)?.ok_or_else(|| self.file.input.damaged(format!("{path:?} is missing")))
    }

    /// The members whose name is `prefix` and a number, in the order of that.
    pub fn numbered(&self, prefix: &str) -> Result<Vec<String>> {
        let number = |name: &str| name.strip_prefix(prefix)?.parse::<u64>().ok();
        let mut names = Vec::from_iter(self.links()?.keys().filter(|name| number(name).is_some()).cloned());
        names.sort_by_key(|name| number(name));
        Ok(names)
    }

    fn resolve(&self, path: &str, hops: &mut u32) -> Result<Option<Self>> {
        let mut object = if path.starts_with('/') { Self::open(&self.file, self.file.root)? } else { self.clone() };
        for name in path.split('/').filter(|name| !["", "."].contains(name)) {
            let links = object.links()?;
            let Some(target) = links.get(name) else { return Ok(None) };
            let Some(member) = object.follow(target, hops)? else { return Ok(None) };
            object = member;
        }
        Ok(Some(object))
    }

    fn follow(&self, target: &LinkTarget, hops: &mut u32) -> Result<Option<Self>> {
        *hops += u32::from(!matches!(target, LinkTarget::Hard { .. }));
        match target {
            _ if *hops > MAX_HOPS => Ok(None),
            LinkTarget::Hard { address } => Self::open(&self.file, *address).map(Some),
            LinkTarget::Soft { path } => self.resolve(path, hops),
            LinkTarget::External { filename, path } => {
                let file = linked_file(&self.file, filename)?;
                Self::open(&file, file.root)?.resolve(path, hops)
            }
        }
    }
}
