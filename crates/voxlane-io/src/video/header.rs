//! The cropping in MP4 and Matroska, and Matroska's rotation, which older versions of ffmpeg do not report.

use std::io::Read;
use std::ops::Range;

use super::container::Container;
use crate::input::{At, Input};

/// What a container says about showing its first video track.
#[derive(Default)]
pub(super) struct Header {
    /// The rows and the columns that are shown.
    pub window: Option<[Range<u64>; 2]>,
    /// As [`Orientation::of_matrix`](crate::orientation::Orientation::of_matrix) takes it.
    pub matrix: Option<[f64; 4]>,
}

/// `size` is the height and width of the decoded frames. Damage is for ffmpeg to report, so it only ends the search.
pub(super) fn read(container: &Container, size: [usize; 2]) -> Header {
    let root = |syntax| Node { input: &container.input, syntax, id: 0, body: 0..container.input.len };
    let size = size.map(|len| len as u64);
    match container.demuxer {
        "matroska" => matroska(&root(ebml_element), size).unwrap_or_default(),
        "mov" => Header { window: clean_aperture(&root(mp4_box), size), matrix: None },
        _ => Header::default(),
    }
}

fn matroska(file: &Node<'_>, size: [u64; 2]) -> Option<Header> {
    const SEGMENT: u32 = 0x1853_8067;
    const TRACKS: u32 = 0x1654_ae6b;
    const TRACK_TYPE: u32 = 0x83;
    const VIDEO: u32 = 0xe0;
    /// The height with the crops at the top and bottom, and the width with those at the left and right.
    const EXTENTS: [[u32; 3]; 2] = [[0xba, 0x54bb, 0x54aa], [0xb0, 0x54cc, 0x54dd]];
    const PROJECTION: u32 = 0x7670;
    const PROJECTION_TYPE: u32 = 0x7671;
    const YAW_PITCH_ROLL: [u32; 3] = [0x7673, 0x7674, 0x7675];

    let integer = |parent: &Node<'_>, id| parent.child(id).and_then(|node| node.bytes(8)).map_or(0, |own| number(&own));
    let tracks = file.path(&[SEGMENT, TRACKS])?;
    let video = tracks.children().find(|track| integer(track, TRACK_TYPE) == 1)?.child(VIDEO)?;

    let window = [0, 1].map(|axis| {
        let [stored, before, after] = EXTENTS[axis].map(|id| integer(&video, id));
        // Some writers repeat the cropping that the codec does itself.
        let is_done = stored.saturating_sub(before).saturating_sub(after) == size[axis];
        if is_done { 0..size[axis] } else { before..size[axis].saturating_sub(after) }
    });
    let flat = video.child(PROJECTION).filter(|projection| integer(projection, PROJECTION_TYPE) == 0);
    let matrix = flat.and_then(|projection| {
        let [yaw, pitch, roll] = YAW_PITCH_ROLL.map(|id| match projection.child(id).and_then(|node| node.bytes(8)) {
            Some(bytes) if bytes.len() == 4 => f32::from_bits(number(&bytes) as u32).into(),
            bytes => f64::from_bits(number(&bytes.unwrap_or_default())),
        });
        // Half a turn of yaw mirrors the picture, which then rolls anticlockwise. Players ignore other poses.
        let (mirror, (sin, cos)) = (if yaw == 0.0 { 1.0 } else { -1.0 }, roll.to_radians().sin_cos());
        (pitch == 0.0 && [0.0, 180.0].contains(&yaw.abs())).then_some([mirror * cos, -mirror * sin, sin, cos])
    });
    Some(Header { window: Some(window), matrix })
}

fn clean_aperture(file: &Node<'_>, size: [u64; 2]) -> Option<[Range<u64>; 2]> {
    /// The bytes before the boxes in a table of sample descriptions, and in a description of video.
    const TABLE_FIELDS: u64 = 8;
    const VIDEO_FIELDS: u64 = 78;

    let id = |name: &[u8; 4]| u32::from_be_bytes(*name);
    let is_video = |media: &Node<'_>| {
        let handler = media.child(id(b"hdlr")).and_then(|handler| handler.bytes(12));
        handler.is_some_and(|bytes| bytes.ends_with(b"vide"))
    };
    let movie = file.child(id(b"moov"))?;
    let tracks = movie.children().filter(|track| track.id == id(b"trak"));
    let media = tracks.filter_map(|track| track.child(id(b"mdia"))).find(is_video)?;
    let description = media.path(&[b"minf", b"stbl", b"stsd"].map(id))?.after(TABLE_FIELDS).children().next()?;
    let fields = description.after(VIDEO_FIELDS).child(id(b"clap"))?.bytes(32)?;

    // The width, the height, and the centre's offsets along x and y, each as a fraction.
    let fraction = |i: usize| {
        let (above, below) = fields.get(8 * i..8 * i + 8)?.split_at(4);
        Some(f64::from(number(above) as i32) / number(below) as f64)
    };
    let span = |len: u64, extent: f64, offset: f64| {
        let first = (len as f64 - extent) / 2.0 + offset;
        // Players ignore an aperture that leaves the picture.
        (extent >= 1.0 && first >= 0.0 && first + extent <= len as f64).then_some(first as u64..(first + extent) as u64)
    };
    Some([span(size[0], fraction(1)?, fraction(3)?)?, span(size[1], fraction(0)?, fraction(2)?)?])
}

/// A big-endian integer.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |high, &low| high << 8 | u64::from(low))
}

/// How a node starts.
struct Prefix {
    id: u32,
    len: usize,
    /// The bytes that follow. One that runs to its parent's end has more than there are.
    body: u64,
}

fn ebml_element(bytes: &[u8]) -> Option<Prefix> {
    let width = |at: usize| Some(bytes.get(at)?.leading_zeros() as usize + 1).filter(|&width| width <= 8);
    let id_len = width(0)?;
    let size_len = width(id_len)?;
    let unknown = (1 << (7 * size_len)) - 1;
    let size = number(bytes.get(id_len..id_len + size_len)?) & unknown;
    let body = if size == unknown { u64::MAX } else { size };
    Some(Prefix { id: number(&bytes[..id_len]) as u32, len: id_len + size_len, body })
}

fn mp4_box(bytes: &[u8]) -> Option<Prefix> {
    let id = number(bytes.get(4..8)?) as u32;
    let (len, size) = match number(&bytes[..4]) {
        0 => (8, u64::MAX),
        1 => (16, number(bytes.get(8..16)?)),
        size => (8, size),
    };
    Some(Prefix { id, len, body: size.checked_sub(len as u64)? })
}

/// A box of MP4, or an element of Matroska.
#[derive(Clone)]
struct Node<'a> {
    input: &'a Input,
    syntax: fn(&[u8]) -> Option<Prefix>,
    id: u32,
    body: Range<u64>,
}

impl Node<'_> {
    /// The first bytes of the body.
    fn bytes(&self, most: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; most.min(self.body.end - self.body.start) as usize];
        At::new(&self.input.file, self.body.start).read_exact(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Without the first `len` bytes of the body.
    fn after(&self, len: u64) -> Self {
        Self { body: self.body.start.saturating_add(len).min(self.body.end)..self.body.end, ..*self }
    }

    fn children(&self) -> impl Iterator<Item = Self> {
        let mut rest = self.clone();
        std::iter::from_fn(move || {
            let prefix = (rest.syntax)(&rest.bytes(16)?)?;
            let inside = rest.after(prefix.len as u64);
            rest = inside.after(prefix.body);
            Some(Self { id: prefix.id, body: inside.body.start..rest.body.start, ..inside })
        })
    }

    fn child(&self, id: u32) -> Option<Self> {
        self.children().find(|child| child.id == id)
    }

    fn path(&self, ids: &[u32]) -> Option<Self> {
        ids.iter().try_fold(self.clone(), |node, &id| node.child(id))
    }
}
