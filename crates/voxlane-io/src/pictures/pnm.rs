//! PGM and PPM, binary or as text. Values are given as stored, whatever the header's maximum.

use std::io::{self, BufReader, Bytes, Read};

use voxlane::{Array, DType, Error, Result};

use super::{Whole, in_frames, layout, stream_from};
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions, Series};

/// The most bytes of space, comments and digits that make one number.
const MAX_WORD: usize = 1 << 20;

pub(super) fn recognises(head: &[u8]) -> bool {
    let [b'P', b'2' | b'3' | b'5' | b'6', rest @ ..] = head else { return false };
    let words = rest.trim_ascii_start();
    words.len() < rest.len() && matches!(words.first(), Some(b'#' | b'0'..=b'9'))
}

/// The signatures and decimal numbers of a file.
struct Numbers<'a> {
    input: &'a Input,
    bytes: Bytes<BufReader<Box<dyn Read + 'a>>>,
    offset: u64,
}

impl<'a> Numbers<'a> {
    /// Those from `offset` on, which in a gzipped file is reached by inflating.
    fn new(input: &'a Input, offset: u64) -> Result<Self> {
        let mut stream = if input.gzipped { input.stream() } else { Box::new(stream_from(input, offset).into_inner()) };
        let skipped = if input.gzipped { offset } else { 0 };
        io::copy(&mut stream.by_ref().take(skipped), &mut io::sink()).map_err(|error| input.error(error))?;
        Ok(Self { input, bytes: BufReader::with_capacity(1024, stream).bytes(), offset })
    }

    fn byte(&mut self) -> Result<Option<u8>> {
        self.offset += 1;
        self.bytes.next().transpose().map_err(|error| self.input.error(error))
    }

    /// The digit of the signature, if one comes next.
    fn signature(&mut self) -> Result<Option<u8>> {
        for _ in 0..MAX_WORD {
            match self.byte()? {
                Some(b'P') => return Ok(self.byte()?.filter(u8::is_ascii_digit)),
                Some(byte) if byte.is_ascii_whitespace() => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Reads a number and the one byte of space after it.
    fn take(&mut self) -> Result<u32> {
        let (input, mut number, mut in_comment) = (self.input, None, false);
        for _ in 0..MAX_WORD {
            let Some(byte) = self.byte()? else {
                return number.ok_or_else(|| input.damaged("the data ends early"));
            };
            in_comment = byte == b'#' || (in_comment && !matches!(byte, b'\n' | b'\r'));
            match (byte, number) {
                _ if in_comment => {}
                (b'0'..=b'9', None | Some(..400_000_000)) => {
                    number = Some(number.unwrap_or(0) * 10 + u32::from(byte - b'0'))
                }
                (_, Some(number)) if byte.is_ascii_whitespace() => return Ok(number),
                _ if byte.is_ascii_whitespace() => {}
                _ => break,
            }
        }
        Err(input.damaged(format!("there is no valid number at byte {}", self.offset - 1)))
    }

    /// That of the next picture, if there is one.
    fn header(&mut self) -> Result<Option<Header>> {
        let Some(kind) = self.signature()? else { return Ok(None) };
        let [width, height, most] = [self.take()?, self.take()?, self.take()?];
        if width == 0 || height == 0 || !(1..=u16::MAX.into()).contains(&most) || !b"2356".contains(&kind) {
            let claim =
                format!("{height} by {width} pixels of the kind P{} with values up to {most}", char::from(kind));
            return Err(self.input.damaged(format!("the header claims {claim}")));
        }
        Ok(Some(Header { kind, height, width, most }))
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Header {
    /// The digit of the signature.
    kind: u8,
    height: u32,
    width: u32,
    /// The largest value.
    most: u32,
}

impl Header {
    fn dtype(self) -> DType {
        if self.most > u8::MAX.into() { DType::U16 } else { DType::U8 }
    }

    fn layout(self) -> (Vec<usize>, Meta) {
        layout(self.height as usize, self.width as usize, if matches!(self.kind, b'3' | b'6') { 3 } else { 1 })
    }

    fn is_text(self) -> bool {
        self.kind < b'5'
    }
}

/// A header, and where its values start.
struct Picture {
    header: Header,
    offset: u64,
}

fn several(input: &Input) -> Error {
    Error::format(&input.path, "it holds several pictures, and is gzipped or text; store them plain and binary")
}

/// Binary pictures may follow each other, as in a stream from a camera or from ffmpeg.
fn pictures(input: &Input, stop: &Stop) -> Result<Vec<Picture>> {
    let mut pictures = Vec::new();
    let mut numbers = Numbers::new(input, 0)?;
    while let Some(header) = numbers.header()? {
        stop.check()?;
        if !pictures.is_empty() && (input.gzipped || header.is_text()) {
            return Err(several(input));
        }
        let shape = header.layout().0;
        let size = if header.is_text() { 2 } else { header.dtype().size() };
        let bytes: u128 = shape.iter().map(|&len| len as u128).product::<u128>() * size as u128;
        let start = if header.is_text() { 0 } else { numbers.offset };
        input.check_holds(u128::from(start) + bytes, &format!("the shape {shape:?}"))?;
        pictures.push(Picture { header, offset: numbers.offset });
        if header.is_text() {
            break;
        }
        numbers = Numbers::new(input, start + bytes as u64)?;
    }
    Ok(pictures)
}

/// Pictures that are alike are frames, and others are images of their own.
pub(super) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let mut pictures = pictures(&input, &options.stop)?;
    if pictures.is_empty() || pictures.iter().any(|picture| picture.header != pictures[0].header) {
        let listed = |&Picture { header, .. }| Series::of_array("", &header.layout().0, header.dtype());
        pictures =
            vec![pictures.swap_remove(options.choice.series(&input.path, pictures.iter().map(listed).collect())?)];
    }
    let Picture { header, offset } = pictures[0];
    let (shape, meta) = if pictures.len() > 1 { in_frames(pictures.len(), header.layout()) } else { header.layout() };
    if header.is_text() {
        let fill =
            Box::new(move |input: &Input, array: &mut Array, stop: &Stop| fill(input, &pictures[0], array, stop));
        return Whole { input, dtype: header.dtype(), shape, fill }.into_dataset(Format::Pnm, meta);
    }
    let mut reader =
        RawReader::new(input, RawArray { offset, big_endian: true, ..RawArray::native(header.dtype(), shape) })?;
    if pictures.len() > 1 {
        reader = reader.in_pages(pictures.iter().map(|picture| picture.offset).collect());
    }
    Ok(Dataset::new(Format::Pnm, meta, reader))
}

fn fill(input: &Input, picture: &Picture, array: &mut Array, stop: &Stop) -> Result<()> {
    let mut numbers = Numbers::new(input, picture.offset)?;
    let (most, size) = (picture.header.most, array.dtype().size());
    for (index, element) in array.as_bytes_mut().chunks_exact_mut(size).enumerate() {
        if index % (1 << 18) == 0 {
            stop.check()?;
        }
        match (numbers.take()?, element) {
            (value, _) if value > most => {
                return Err(input.damaged(format!("the value {value} is above the maximum {most}")));
            }
            (value, [byte]) => *byte = value as u8,
            (value, element) => element.copy_from_slice(&(value as u16).to_ne_bytes()),
        }
    }
    numbers.signature()?.map_or(Ok(()), |_| Err(several(input)))
}
