//! PGM and PPM, binary or as text. Values are given as stored, whatever the header's maximum.

use std::io::{BufReader, Bytes, Read};

use voxlane::{Array, DType, Result};

use super::{Whole, layout};
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::stop::Stop;
use crate::{Dataset, Format};

/// The most bytes of space, comments and digits that make one number.
const MAX_WORD: usize = 1 << 20;

pub(super) fn recognises(head: &[u8]) -> bool {
    let [b'P', b'2' | b'3' | b'5' | b'6', rest @ ..] = head else { return false };
    let words = rest.trim_ascii_start();
    words.len() < rest.len() && matches!(words.first(), Some(b'#' | b'0'..=b'9'))
}

/// The decimal numbers after the signature.
struct Numbers<'a> {
    input: &'a Input,
    bytes: Bytes<BufReader<Box<dyn Read + 'a>>>,
    offset: u64,
}

impl<'a> Numbers<'a> {
    /// Also gives the digit of the signature.
    fn new(input: &'a Input) -> Result<(Self, u8)> {
        let (mut stream, mut signature) = (BufReader::new(input.stream()), [0; 2]);
        stream.read_exact(&mut signature).map_err(|error| input.error(error))?;
        Ok((Self { input, bytes: stream.bytes(), offset: 2 }, signature[1]))
    }

    /// Reads a number and the one byte of space after it.
    fn take(&mut self) -> Result<u32> {
        let (input, mut number, mut in_comment) = (self.input, None, false);
        for _ in 0..MAX_WORD {
            let Some(byte) = self.bytes.next().transpose().map_err(|error| input.error(error))? else {
                return number.ok_or_else(|| input.damaged("the data ends early"));
            };
            self.offset += 1;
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

    /// The width, the height and the largest value.
    fn header(&mut self) -> Result<[u32; 3]> {
        Ok([self.take()?, self.take()?, self.take()?])
    }
}

pub(super) fn open(input: Input) -> Result<Dataset> {
    let ([width, height, most], kind, offset) = {
        let (mut numbers, kind) = Numbers::new(&input)?;
        (numbers.header()?, kind, numbers.offset)
    };
    if width == 0 || height == 0 || !(1..=u16::MAX.into()).contains(&most) {
        return Err(input.damaged(format!("the header claims {height} by {width} pixels with values up to {most}")));
    }
    let dtype = if most > u8::MAX.into() { DType::U16 } else { DType::U8 };
    let (shape, meta) = layout(height as usize, width as usize, if matches!(kind, b'3' | b'6') { 3 } else { 1 });
    if matches!(kind, b'5' | b'6') {
        let array = RawArray { dtype, shape, offset, big_endian: true, fortran_order: false, scale: None };
        return Ok(Dataset::new(Format::Pnm, meta, RawReader::new(input, array)?));
    }
    let values: u128 = shape.iter().map(|&len| len as u128).product();
    input.check_holds(2 * values, &format!("the shape {shape:?}"))?;
    Whole { input, dtype, shape, fill: Box::new(fill) }.into_dataset(Format::Pnm, meta)
}

fn fill(input: &Input, array: &mut Array, stop: &Stop) -> Result<()> {
    let mut numbers = Numbers::new(input)?.0;
    let ([_, _, most], size) = (numbers.header()?, array.dtype().size());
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
    Ok(())
}
