//! The header of a group or dataset, as a list of messages.
//!
//! `hdf5_reader` parses all of a header or fails, and drops the bit layout of types. Here each message is parsed when
//! it is needed, so that an attribute or a dataset of a rare kind does not hide the rest of the file.

use std::path::PathBuf;
use std::sync::Arc;

use hdf5_reader::Storage;
use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::checksum::jenkins_lookup3;
use hdf5_reader::fractal_heap::{FractalHeap, FractalHeapDirectBlockCache};
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::shared::{self, SharedMessage};
use hdf5_reader::messages::{MSG_CONTINUATION, MSG_DATA_LAYOUT, MSG_NIL};
use voxlane::Result;

use super::file::{File, Parsed, invalid, unsupported};

/// The most bytes of a header, which also ends a cycle of its blocks.
const MAX_HEADER: u64 = 16 << 20;
/// The flag of a message that only says where the real one is.
const SHARED: u8 = 2;
const SHARED_HEAP: &str = "a heap of shared header messages";

/// One of `hdf5_reader`'s parsers of a message, which take the sizes of an address, a length and the message.
pub(super) type Parser<T> = fn(&mut Cursor<'_>, u8, u8, usize) -> Parsed<T>;

struct Message {
    kind: u16,
    is_shared: bool,
    body: Vec<u8>,
}

/// A stretch of the file that holds messages.
struct Block {
    address: u64,
    len: u64,
    /// The bytes before the first message.
    prefix: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Version {
    First,
    /// Its blocks have checksums, and its messages may be numbered.
    Second {
        is_numbered: bool,
    },
}

#[derive(Clone)]
pub(super) struct Object {
    pub file: Arc<File>,
    pub address: u64,
    messages: Arc<Vec<Message>>,
}

fn first_block(file: &File, address: u64) -> Parsed<(Version, Block)> {
    let start = file.read(address, file.len().saturating_sub(address).min(40))?;
    let mut cursor = Cursor::new(&start);
    match cursor.read_bytes(6)? {
        [1, ..] => {
            cursor.skip(2)?;
            Ok((Version::First, Block { address, len: 16 + u64::from(cursor.read_u32_le()?), prefix: 16 }))
        }
        &[b'O', b'H', b'D', b'R', 2, flags] => {
            let times = if flags & 0x20 != 0 { 16 } else { 0 };
            let attribute_limits = if flags & 0x10 != 0 { 4 } else { 0 };
            cursor.skip(times + attribute_limits)?;
            let len = cursor.read_uvar(1 << (flags & 3))?.saturating_add(cursor.position() + 4);
            let block = Block { address, len, prefix: cursor.position() as usize };
            Ok((Version::Second { is_numbered: flags & 4 != 0 }, block))
        }
        _ => invalid(format!("there is no object at {address}")),
    }
}

fn messages_in(file: &File, block: &Block, version: Version) -> Parsed<Vec<Message>> {
    let bytes = file.read(block.address, block.len)?;
    let content = match (version, bytes.split_last_chunk()) {
        (Version::First, _) => &bytes[..],
        (_, Some((content, checksum))) if jenkins_lookup3(content) == u32::from_le_bytes(*checksum) => content,
        _ => return invalid(format!("the header at {} has a wrong checksum", block.address)),
    };
    let (kind_size, padding) = match version {
        Version::First => (2, 3),
        Version::Second { is_numbered } => (1, 2 * usize::from(is_numbered)),
    };
    let mut cursor = Cursor::new(content);
    cursor.skip(block.prefix)?;
    let mut messages = Vec::new();
    while cursor.remaining() as usize >= kind_size + 3 + padding {
        let kind = cursor.read_uvar(kind_size)? as u16;
        let len = cursor.read_u16_le()?;
        let is_shared = cursor.read_u8()? & SHARED != 0;
        cursor.skip(padding)?;
        let body = cursor.read_bytes(len.into())?;
        if kind != MSG_NIL {
            messages.push(Message { kind, is_shared, body: body.into() });
        }
    }
    Ok(messages)
}

fn all_messages(file: &File, address: u64) -> Parsed<Vec<Message>> {
    let (version, first) = first_block(file, address)?;
    let mut pending = vec![first];
    let mut messages = Vec::new();
    let mut room = MAX_HEADER.min(file.len());
    while let Some(block) = pending.pop() {
        let Some(left) = room.checked_sub(block.len) else {
            return invalid(format!("the header at {address} has no end"));
        };
        room = left;
        for message in messages_in(file, &block, version)? {
            if message.kind != MSG_CONTINUATION {
                messages.push(message);
                continue;
            }
            let mut cursor = Cursor::new(&message.body);
            let address = cursor.read_offset(file.offset_size)?;
            let len = cursor.read_length(file.length_size)?;
            pending.push(Block { address, len, prefix: if version == Version::First { 0 } else { 4 } });
        }
    }
    Ok(messages)
}

impl Object {
    pub fn open(file: &Arc<File>, address: u64) -> Result<Self> {
        file.stop.check()?;
        let messages = file.parse(|| all_messages(file, address))?;
        Ok(Self { file: file.clone(), address, messages: messages.into() })
    }

    /// What is the same for every path that leads to it.
    pub fn identity(&self) -> (PathBuf, u64) {
        (self.file.true_path.clone(), self.address)
    }

    pub fn has(&self, kind: u16) -> bool {
        self.messages.iter().any(|message| message.kind == kind)
    }

    pub fn is_dataset(&self) -> bool {
        self.has(MSG_DATA_LAYOUT)
    }

    /// The message of this kind that `pointer` refers to, such as a named type.
    pub fn shared(&self, kind: u16, pointer: &[u8]) -> Parsed<Vec<u8>> {
        let File { offset_size, length_size, .. } = *self.file;
        let pointer = shared::parse(&mut Cursor::new(pointer), kind, offset_size, length_size, pointer.len())?;
        let SharedMessage::SharedInOhdr { address, .. } = pointer else { return unsupported(SHARED_HEAP) };
        let found = all_messages(&self.file, address)?.into_iter().find(|own| own.kind == kind && !own.is_shared);
        found.map_or_else(|| invalid(format!("the object at {address} lacks a shared message")), |own| Ok(own.body))
    }

    /// The bytes of each of its messages of a kind.
    pub fn bodies(&self, kind: u16) -> Parsed<Vec<Vec<u8>>> {
        let body = |own: &Message| if own.is_shared { self.shared(kind, &own.body) } else { Ok(own.body.clone()) };
        self.messages.iter().filter(|message| message.kind == kind).map(body).collect()
    }

    pub fn parsed<T>(&self, body: &[u8], parser: Parser<T>) -> Parsed<T> {
        parser(&mut Cursor::new(body), self.file.offset_size, self.file.length_size, body.len())
    }

    /// Its message of a kind that it has at most once.
    pub fn message<T>(&self, kind: u16, parser: Parser<T>) -> Parsed<Option<T>> {
        self.bodies(kind)?.first().map(|body| self.parsed(body, parser)).transpose()
    }

    /// The bytes of the links or attributes that were too many for the header, from a heap and its index.
    pub fn dense_bodies(&self, heap: u64, index: u64) -> Parsed<Vec<Vec<u8>>> {
        let file = &*self.file;
        if !file.is_defined(heap) {
            return Ok(Vec::new());
        }
        let File { offset_size, length_size, .. } = *file;
        let heap = FractalHeap::parse_at_storage(file, heap, offset_size, length_size)?;
        let index = BTreeV2Header::parse_at_storage(file, index, offset_size, length_size)?;
        let records = collect_btree_v2_records_storage(file, &index, offset_size, length_size, None, &[], None)?;
        let mut blocks = FractalHeapDirectBlockCache::default();
        let body = |record: &BTreeV2Record| match record {
            BTreeV2Record::AttributeNameHash { flags, .. } if flags & SHARED != 0 => unsupported(SHARED_HEAP),
            BTreeV2Record::LinkNameHash { heap_id, .. } | BTreeV2Record::AttributeNameHash { heap_id, .. } => {
                heap.get_object_storage_cached(heap_id, file, offset_size, length_size, &mut blocks)
            }
            _ => invalid("an index of names holds something else"),
        };
        records.iter().map(body).collect()
    }
}
