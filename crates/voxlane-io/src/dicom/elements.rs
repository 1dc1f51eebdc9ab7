//! Walks a file's data elements up to its pixels, and keeps the few that describe them.

use std::ops::Range;
use std::path::Path;

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};
use voxlane::{Error, Result};

use super::attributes::{Attributes, Kind};
use super::source::Source;
use crate::stop::Stop;

const ITEM: Tag = Tag(0xfffe, 0xe000);
const ITEM_END: Tag = Tag(0xfffe, 0xe00d);
const SEQUENCE_END: Tag = Tag(0xfffe, 0xe0dd);
const MAX_DEPTH: usize = 32;
/// The most frames or fragments in a file.
pub(super) const MAX_FRAMES: usize = 1 << 20;
/// Real files have a few hundred elements for each frame.
const MAX_ELEMENTS: usize = 20_000_000;
/// The most bytes of one value that is kept, and of all.
const MAX_VALUE: u64 = 1 << 20;
const MAX_KEPT: u64 = 256 << 20;
/// About the memory that a value takes beside its bytes, and that an item does with the frame that it describes.
const VALUE_COST: u64 = 64;
const ITEM_COST: u64 = 768;

/// Where the elements start, if `head` is DICOM: after the preamble, or at once in old files.
pub(super) fn first_offset(head: &[u8]) -> Option<u64> {
    if head.get(128..132) == Some(b"DICM") {
        return Some(132);
    }
    let &[group @ (2 | 8), 0, element @ ..=0x16, 0, a, b, c, 0] = head.first_chunk()? else { return None };
    let len = match (a, b, c) {
        (b'A'..=b'Z', b'A'..=b'Z', len) | (len, 0, 0) => usize::from(len),
        _ => return None,
    };
    let &[next_group, 0, next, 0] = head.get(8 + len..)?.first_chunk()? else { return None };
    (next_group == group && next > element).then_some(0)
}

#[derive(Clone, Copy)]
struct Syntax {
    explicit: bool,
    big_endian: bool,
}

struct Element {
    tag: Tag,
    /// None if a delimiter ends it.
    len: Option<u64>,
    /// That of its content.
    syntax: Syntax,
    /// Whether it is marked as 16-bit words.
    is_words: bool,
}

/// How the pixels lie in the file.
pub(super) enum PixelData {
    Native {
        bytes: Range<u64>,
        is_float: bool,
    },
    /// The table of each frame's offset, which may be empty, and the fragments.
    Encapsulated(Vec<u8>, Vec<Fragment>),
}

pub(super) struct Fragment {
    pub bytes: Range<u64>,
    /// Whether it starts as a stream of the JPEG family does.
    pub starts_stream: bool,
}

#[derive(Default)]
pub(super) struct Elements {
    pub syntax: String,
    pub big_endian: bool,
    /// Whether the pixels are big-endian words, which swaps those of 8 bits in pairs.
    pub swapped_words: bool,
    /// Where a deflated file's stream starts.
    pub deflated: Option<u64>,
    pub top: Attributes,
    pub pixels: Option<PixelData>,
}

struct Walker<'a> {
    source: Source<'a>,
    count: usize,
    kept: u64,
}

impl Elements {
    /// Adds what the file holds. After an error, it has what came before the fault.
    pub fn read(&mut self, path: &Path, stop: &Stop) -> Result<()> {
        let mut walker = Walker { source: Source::open(path, None, stop)?, count: 0, kept: 0 };
        let start = first_offset(&walker.source.input.head(crate::format::HEAD)?).unwrap_or(0);
        walker.source.skip(start)?;
        // The file's own group is always explicit and little-endian, and names the syntax of the rest.
        let (start, first) = loop {
            let (at, bytes) = (walker.source.at, walker.source.take_up_to(8)?);
            if !bytes.starts_with(&[2, 0]) {
                break (at, bytes);
            }
            let element = walker.parse(&bytes, Syntax { explicit: true, big_endian: false })?;
            walker.value(&element, Some(&mut self.top), 0)?;
        };
        self.syntax = self.top.text(tags::TRANSFER_SYNTAX_UID).unwrap_or(uids::IMPLICIT_VR_LITTLE_ENDIAN.into());
        self.big_endian = self.syntax == "1.2.840.10008.1.2.2";
        let mut bytes = first;
        if self.syntax == uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN {
            self.deflated = Some(start);
            walker.source = Source::open(path, self.deflated, stop)?;
            bytes = walker.source.take_up_to(8)?;
        }
        // Some writers name the wrong one of implicit and explicit, so the first element decides.
        let explicit = bytes.get(4..6).is_some_and(|kind| kind.iter().all(u8::is_ascii_uppercase));
        let syntax = Syntax { explicit, big_endian: self.big_endian };
        while !bytes.is_empty() {
            let element = walker.parse(&bytes, syntax)?;
            if [tags::PIXEL_DATA, tags::FLOAT_PIXEL_DATA, tags::DOUBLE_FLOAT_PIXEL_DATA].contains(&element.tag) {
                self.swapped_words = self.big_endian && element.is_words;
                self.pixels = Some(walker.pixels(&element)?);
                break;
            }
            walker.value(&element, Some(&mut self.top), 0)?;
            bytes = walker.source.take_up_to(8)?;
        }
        Ok(())
    }
}

impl Walker<'_> {
    fn damaged(&self, problem: &str) -> Error {
        self.source.input.damaged(format!("{problem} at byte {}", self.source.at))
    }

    fn check_frames(&self, count: usize) -> Result<()> {
        if count < MAX_FRAMES { Ok(()) } else { Err(self.damaged("there are over a million frames")) }
    }

    /// The element whose first eight bytes have just been read.
    fn parse(&mut self, bytes: &[u8], mut syntax: Syntax) -> Result<Element> {
        let bytes: &[u8; 8] = bytes.first_chunk().ok_or_else(|| self.damaged("the data ends early"))?;
        let big_endian = syntax.big_endian;
        let number = |bytes: &[u8]| {
            let push = |number: u32, byte: &u8| (number << 8) | u32::from(*byte);
            if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
        };
        let tag = Tag(number(&bytes[..2]) as u16, number(&bytes[2..4]) as u16);
        self.count += 1;
        if self.count > MAX_ELEMENTS || *bytes == [0; 8] {
            return Err(self.damaged("the elements stop making sense"));
        }
        let len = match &bytes[4..6] {
            _ if !syntax.explicit || tag.0 == ITEM.0 => number(&bytes[4..]),
            b"OB" | b"OD" | b"OF" | b"OL" | b"OV" | b"OW" | b"SQ" | b"SV" | b"UC" | b"UR" | b"UT" | b"UV" => {
                number(&self.source.take(4)?)
            }
            b"UN" => {
                syntax = Syntax { explicit: false, big_endian: false };
                number(&self.source.take(4)?)
            }
            _ => number(&bytes[6..]),
        };
        Ok(Element { tag, len: (len != u32::MAX).then_some(len.into()), syntax, is_words: bytes[4..6] == *b"OW" })
    }

    /// Gives `work` each element inside `outer`, which ends after its length or at the delimiter `last`.
    fn inside(
        &mut self,
        outer: &Element,
        last: Tag,
        mut work: impl FnMut(&mut Self, &Element) -> Result<()>,
    ) -> Result<()> {
        let end = outer.len.map(|len| self.source.at + len);
        while end.is_none_or(|end| self.source.at < end) {
            let bytes = self.source.take_up_to(8)?;
            let element = self.parse(&bytes, outer.syntax)?;
            if element.tag == last {
                break;
            }
            work(self, &element)?;
        }
        Ok(())
    }

    fn items(&mut self, sequence: &Element, mut work: impl FnMut(&mut Self, &Element) -> Result<()>) -> Result<()> {
        self.inside(sequence, SEQUENCE_END, |walker, item| match item.tag {
            ITEM => work(walker, item),
            _ => Err(walker.damaged("a sequence holds something other than items")),
        })
    }

    fn item(&mut self, item: &Element, mut values: Option<&mut Attributes>, depth: usize) -> Result<()> {
        match item.len {
            _ if depth > MAX_DEPTH => Err(self.damaged("the sequences are nested too deeply")),
            Some(len) if values.is_none() => self.source.skip(len),
            _ => self.inside(item, ITEM_END, |walker, element| walker.value(element, values.as_deref_mut(), depth)),
        }
    }

    /// Passes an element's value, and adds what is wanted of it to `values`.
    fn value(&mut self, element: &Element, values: Option<&mut Attributes>, depth: usize) -> Result<()> {
        let wanted = values.and_then(|values| Some((values.wanted(element.tag)?, values)));
        match (element.len, wanted) {
            (_, Some(((_, Kind::Macro), values))) => {
                self.items(element, |walker, item| walker.item(item, Some(&mut *values), depth + 1))
            }
            (_, Some(((tag, Kind::List), values))) => {
                let mut items = Vec::new();
                self.items(element, |walker, item| {
                    walker.keep(ITEM_COST)?;
                    items.push(Attributes::default());
                    walker.item(item, items.last_mut(), depth + 1)
                })?;
                values.insert_list(tag, items);
                Ok(())
            }
            (None, _) => self.items(element, |walker, item| walker.item(item, None, depth + 1)),
            (Some(len), Some(((tag, _), _))) if len > MAX_VALUE => {
                Err(self.damaged(&format!("the element {tag} claims {len} bytes")))
            }
            (Some(len), Some(((tag, kind), values))) => {
                self.keep(len + VALUE_COST)?;
                values.insert(tag, kind, self.source.take(len)?, element.syntax.big_endian);
                Ok(())
            }
            (Some(len), None) => self.source.skip(len),
        }
    }

    fn keep(&mut self, bytes: u64) -> Result<()> {
        self.kept += bytes;
        if self.kept <= MAX_KEPT { Ok(()) } else { Err(self.damaged("the header takes over 256 MiB")) }
    }

    fn pixels(&mut self, element: &Element) -> Result<PixelData> {
        if let Some(len) = element.len {
            self.source.check_holds(len)?;
            let bytes = self.source.at..self.source.at + len;
            return Ok(PixelData::Native { bytes, is_float: element.tag != tags::PIXEL_DATA });
        }
        let (mut table, mut fragments) = (None, Vec::new());
        self.items(element, |walker, item| {
            let len = item.len.ok_or_else(|| walker.damaged("a fragment has no length"))?;
            if table.is_none() {
                walker.check_frames(len as usize / 4)?;
                table = Some(walker.source.take(len)?);
                return Ok(());
            }
            walker.check_frames(fragments.len())?;
            walker.source.check_holds(len)?;
            let bytes = walker.source.at..walker.source.at + len;
            let head = walker.source.take(len.min(8))?;
            let starts_stream = head.starts_with(&[0xff, 0xd8, 0xff]) || crate::jpeg2000::recognises(&head);
            fragments.push(Fragment { bytes, starts_stream });
            walker.source.skip(len - head.len() as u64)
        })?;
        Ok(PixelData::Encapsulated(table.unwrap_or_default(), fragments))
    }
}
