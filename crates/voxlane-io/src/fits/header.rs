//! The headers of a FITS file: cards of 80 bytes in blocks of 2880, each header before its data.

use std::fs::File;
use std::io::{self, Read};

use voxlane::{DType, Result};

use crate::fields::Fields;
use crate::input::{At, Input};
use crate::stop::Stop;
use crate::{Format, spool};

const CARD: usize = 80;
const BLOCK: u64 = 2880;
/// Headers with a long history have some hundreds.
const MAX_BLOCKS: u64 = 8192;
/// Bytes that are inflated at a time.
const PIECE: u64 = 1 << 20;

/// A header and data unit.
pub(super) struct Hdu {
    pub cards: Fields,
    /// Where its data starts.
    pub data_start: u64,
}

impl Hdu {
    /// The unit at `start`, unless no header is there.
    pub fn read(content: &mut Content<'_>, start: u64) -> Result<Option<Self>> {
        let mut cards = Fields::new(&content.input.path, Format::Fits);
        for offset in (0..MAX_BLOCKS).map(|block| start.saturating_add(block * BLOCK)) {
            let block = content.block(offset)?;
            if offset == start && start > 0 && !block.starts_with(b"XTENSION") {
                return Ok(None);
            }
            for card in block.as_chunks::<CARD>().0 {
                let name = String::from_utf8_lossy(card[..8].trim_ascii());
                if name == "END" {
                    return Ok(Some(Self { cards, data_start: offset + BLOCK }));
                }
                // Of a repeated keyword the first counts, as in astropy.
                if card[8] == b'='
                    && cards.get(&name).is_none()
                    && let Some(value) = value(&String::from_utf8_lossy(&card[9..]))
                {
                    cards.insert(&name, &value);
                }
            }
            if block.len() < BLOCK as usize {
                break;
            }
        }
        Err(content.input.damaged(format!("the FITS header at byte {start} does not end")))
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.cards.get(name) == Some("T")
    }

    /// A real number, whose exponent may follow a `D`.
    pub fn real(&self, name: &str) -> Result<Option<f64>> {
        let parse = |text: &str| text.replace(['D', 'd'], "E").parse().map_err(|_| self.cards.invalid(name));
        self.cards.get(name).map(parse).transpose()
    }

    /// The type that `BITPIX` names, with a `prefix` before that keyword.
    pub fn dtype(&self, prefix: &str) -> Result<DType> {
        let name = format!("{prefix}BITPIX");
        Ok(match self.cards.required_number(&name)? {
            8 => DType::U8,
            16 => DType::I16,
            32 => DType::I32,
            64 => DType::I64,
            -32 => DType::F32,
            -64 => DType::F64,
            _ => return Err(self.cards.invalid(&name)),
        })
    }

    /// The lengths that `NAXIS` and its kin give, slowest first.
    pub fn shape(&self, prefix: &str) -> Result<Vec<usize>> {
        let ndim: u16 = self.cards.required_number(&format!("{prefix}NAXIS"))?;
        (1..=ndim).rev().map(|axis| self.cards.required_number(&format!("{prefix}NAXIS{axis}"))).collect()
    }

    /// The bytes of its data, without their padding.
    pub fn data_len(&self) -> Result<u64> {
        let shape = self.shape("")?;
        let elements = shape.iter().fold(u64::from(!shape.is_empty()), |count, &len| count.saturating_mul(len as u64));
        let group = elements.saturating_add(self.cards.number("PCOUNT")?.unwrap_or(0));
        let groups: u64 = self.cards.number("GCOUNT")?.unwrap_or(1);
        Ok(group.saturating_mul(groups.max(1)).saturating_mul(self.dtype("")?.size() as u64))
    }

    /// Where the next unit starts.
    pub fn end(&self) -> Result<u64> {
        Ok(self.data_start.saturating_add(self.data_len()?.div_ceil(BLOCK).saturating_mul(BLOCK)))
    }
}

/// A card's value without its quotes and its comment; none if it is left undefined.
fn value(text: &str) -> Option<String> {
    let Some(quoted) = text.trim_start().strip_prefix('\'') else {
        return text.split('/').next().map(str::trim).filter(|value| !value.is_empty()).map(Into::into);
    };
    // A quote within a string is doubled.
    Some(quoted.replace("''", "\0").split('\'').next()?.replace('\0', "'"))
}

/// The bytes of a file. A gzipped one is inflated into a temporary file, as far as its headers lead.
pub(super) struct Content<'a> {
    input: &'a Input,
    stop: &'a Stop,
    stream: Box<dyn Read + 'a>,
    inflated: Option<File>,
    /// The bytes that can be read so far.
    len: u64,
}

impl<'a> Content<'a> {
    pub fn new(input: &'a Input, stop: &'a Stop) -> Result<Self> {
        let inflated = input.gzipped.then(|| spool::create(&input.path)).transpose()?;
        Ok(Self { input, stop, stream: input.stream(), len: if input.gzipped { 0 } else { input.len }, inflated })
    }

    /// The block at `offset`, or as much of it as there is.
    fn block(&mut self, offset: u64) -> Result<Vec<u8>> {
        self.stop.check()?;
        self.inflate_to(offset.saturating_add(BLOCK))?;
        let mut block = vec![0; self.len.saturating_sub(offset).min(BLOCK) as usize];
        let file = self.inflated.as_ref().unwrap_or(&self.input.file);
        At::new(file, offset).read_exact(&mut block).map_err(|error| self.input.error(error))?;
        Ok(block)
    }

    fn inflate_to(&mut self, end: u64) -> Result<()> {
        let Some(file) = &mut self.inflated else { return Ok(()) };
        let mut piece = Vec::new();
        while self.len < end {
            self.stop.check()?;
            piece.clear();
            let mut next = self.stream.by_ref().take(PIECE);
            if next.read_to_end(&mut piece).map_err(|error| self.input.error(error))? == 0 {
                break;
            }
            io::Write::write_all(file, &piece).map_err(|error| spool::no_room(&self.input.path, error))?;
            self.len += piece.len() as u64;
        }
        Ok(())
    }

    /// Checks that the data of `hdu` is all there.
    pub fn check_holds(&mut self, hdu: &Hdu) -> Result<()> {
        let end = hdu.data_start.saturating_add(hdu.data_len()?);
        self.input.check_holds(end.into(), &format!("data of the shape {:?}", hdu.shape("")?))?;
        self.inflate_to(end)?;
        if self.len < end { Err(self.input.damaged("the data ends early")) } else { Ok(()) }
    }

    /// The temporary file, if there is one.
    pub fn into_inflated(self) -> Result<Option<Input>> {
        let input = self.input;
        input.check_unchanged()?;
        self.inflated.map(|file| Input::spooled(&input.path, file).map_err(|error| input.error(error))).transpose()
    }
}
