//! Images that are compressed tile by tile, as `fpack` writes them.

use std::io::Read;

use bytemuck::Pod;
use voxlane::{Array, DType, Error, Result};

use super::header::Hdu;
use super::quantized::Quantized;
use super::rice;
use super::table::Table;
use crate::chunks::{ChunkReader, Chunks};
use crate::gzip;
use crate::input::Input;
use crate::memory::{Buffer, no_memory};
use crate::raw::swap_bytes;
use crate::stop::Stop;

const REMEDY: &str = "unpack it with funpack, or read it with astropy and pass the array";

#[derive(Clone, Copy)]
enum Codec {
    /// Integers of `size` bytes.
    Rice {
        size: usize,
        block_len: usize,
    },
    Gzip,
    /// Gzip of every element's first byte, then every second one, and so on.
    ShuffledGzip,
    Plain,
}

impl Codec {
    fn read(hdu: &Hdu) -> Result<Self> {
        let cards = &hdu.cards;
        let setting = |name: &str, default: usize, is_valid: fn(usize) -> bool| {
            let names = (1..).map_while(|number| Some((number, cards.get(&format!("ZNAME{number}"))?)));
            let Some((number, _)) = names.into_iter().find(|(_, own)| own.eq_ignore_ascii_case(name)) else {
                return Ok(default);
            };
            let key = format!("ZVAL{number}");
            Some(cards.required_number(&key)?)
                .filter(|&value| is_valid(value))
                .ok_or_else(|| cards.unsupported(&key, REMEDY))
        };
        Ok(match cards.required("ZCMPTYPE")? {
            "RICE_1" | "RICE_ONE" => Self::Rice {
                size: setting("BYTEPIX", 4, |size| matches!(size, 1 | 2 | 4))?,
                block_len: setting("BLOCKSIZE", 32, |len| (1..=256).contains(&len))?,
            },
            "GZIP_1" => Self::Gzip,
            "GZIP_2" => Self::ShuffledGzip,
            "NOCOMPRESS" => Self::Plain,
            _ => return Err(cards.unsupported("ZCMPTYPE", REMEDY)),
        })
    }
}

pub(super) struct Tiles {
    table: Table,
    codec: Codec,
    quantized: Option<Quantized>,
    dtype: DType,
    shape: Vec<usize>,
    tile: Vec<usize>,
}

pub(super) fn reader(input: Input, hdu: &Hdu, dtype: DType, shape: &[usize]) -> Result<ChunkReader<Tiles>> {
    let cards = &hdu.cards;
    let codec = Codec::read(hdu)?;
    let table = Table::new(input, hdu)?;
    let quantized = Quantized::read(hdu, &table)?;
    let is_float = matches!(dtype, DType::F32 | DType::F64);
    let has_own_numbers = quantized.is_some() || table.column("ZBLANK").is_some();
    if (!is_float && has_own_numbers) || table.column("NULL_PIXEL_MASK").is_some() {
        let problem = "FITS tiles with a mask, or of integers with a scale or a blank of their own, are not supported";
        return Err(Error::format(&cards.path, format!("{problem}; {REMEDY}")));
    }
    // Tiles are rows unless the header says otherwise.
    let side = |(axis, &len): (usize, &usize)| {
        let name = format!("ZTILE{}", shape.len() - axis);
        let side: usize = cards.number(&name)?.unwrap_or(if axis + 1 == shape.len() { len } else { 1 });
        if side == 0 { Err(cards.invalid(&name)) } else { Ok(side.min(len)) }
    };
    let tile: Vec<usize> = shape.iter().enumerate().map(side).collect::<Result<_>>()?;
    let count = shape.iter().zip(&tile).fold(1usize, |count, (len, side)| count.saturating_mul(len.div_ceil(*side)));
    let elements = shape.iter().fold(1u128, |count, &len| count.saturating_mul(len as u128));
    if count != table.rows || elements > u128::from(hdu.data_len()?) * gzip::MAX_RATIO {
        let claim = format!("the header claims the shape {shape:?} in tiles of {tile:?}");
        return Err(table.input.damaged(format!("{claim}, but has {} in {} bytes", table.rows, hdu.data_len()?)));
    }
    let tiles = Tiles { table, codec, quantized, dtype, shape: shape.into(), tile: tile.clone() };
    ChunkReader::new(&cards.path, dtype, shape, &tile, tiles)
}

/// What a tile's bytes are decoded to.
enum Decoded {
    Integers(Vec<i32>),
    /// Big-endian elements.
    Bytes(Buffer),
}

impl Tiles {
    fn damaged(&self, tile: usize) -> Error {
        self.table.input.damaged(format!("tile {} does not hold its pixels", tile + 1))
    }

    fn unpack(&self, codec: Codec, packed: Buffer, tile: usize, count: usize) -> Result<Decoded> {
        let input = &self.table.input;
        if let Codec::Rice { size, block_len } = codec {
            let mut numbers = bytemuck::allocation::try_zeroed_vec(count).map_err(|()| no_memory(&input.path))?;
            rice::decode(&packed, size, block_len, &mut numbers).ok_or_else(|| self.damaged(tile))?;
            return Ok(Decoded::Integers(numbers));
        }
        if let Codec::Plain = codec {
            return Ok(Decoded::Bytes(packed));
        }
        let most = count * self.dtype.size().max(4) + 1;
        let mut bytes = Buffer::with_capacity(most).map_err(|error| input.error(error))?;
        let mut stream = flate2::bufread::GzDecoder::new(&packed[..]).take(most as u64);
        stream.read_to_end(&mut bytes).map_err(|error| input.error(error))?;
        if matches!(codec, Codec::Gzip) || !bytes.len().is_multiple_of(count) {
            return Ok(Decoded::Bytes(bytes));
        }
        let mut elements = Buffer::zeros(bytes.len()).map_err(|error| input.error(error))?;
        for (place, plane) in bytes.chunks_exact(count).enumerate() {
            elements.chunks_exact_mut(bytes.len() / count).zip(plane).for_each(|(to, &byte)| to[place] = byte);
        }
        Ok(Decoded::Bytes(elements))
    }

    /// The bytes of a tile's row, and whether they are quantized. A tile that would not quantize has another column.
    fn fetch(&self, tile: usize, row: &[u8], count: usize) -> Result<(Decoded, Option<&Quantized>)> {
        let columns = [
            ("COMPRESSED_DATA", self.codec, self.quantized.as_ref()),
            ("GZIP_COMPRESSED_DATA", Codec::Gzip, None),
            ("UNCOMPRESSED_DATA", Codec::Plain, None),
        ];
        for (name, codec, quantized) in columns {
            if let Some(packed) = self.table.heap(row, self.table.column(name), 16 * count + 1024)? {
                return Ok((self.unpack(codec, packed, tile, count)?, quantized));
            }
        }
        Err(self.damaged(tile))
    }
}

/// The `count` integers that `bytes` hold, however wide their writer made them.
fn integers(bytes: &[u8], count: usize) -> Option<Vec<i32>> {
    Some(match bytes.len() {
        len if len == count => bytes.iter().map(|&byte| byte.into()).collect(),
        len if len == 2 * count => bytes.as_chunks().0.iter().map(|&pair| i16::from_be_bytes(pair).into()).collect(),
        len if len == 4 * count => bytes.as_chunks().0.iter().map(|&word| i32::from_be_bytes(word)).collect(),
        _ => return None,
    })
}

fn elements<T: Pod>(array: &mut Array) -> &mut [T] {
    bytemuck::cast_slice_mut(array.as_bytes_mut())
}

fn fill<T: Pod>(array: &mut Array, numbers: &[i32], convert: impl Fn(i32) -> T) {
    elements(array).iter_mut().zip(numbers).for_each(|(element, &number)| *element = convert(number));
}

impl Chunks for Tiles {
    fn decode(&self, index: &[usize], _: &Stop) -> Result<Array> {
        let axes = || self.shape.iter().zip(&self.tile).zip(index);
        let tile = axes().fold(0, |tile, ((len, side), at)| tile * len.div_ceil(*side) + at);
        let shape = Vec::from_iter(axes().map(|((len, side), at)| (len - at * side).min(*side)));
        let count = shape.iter().product();
        let row = self.table.row(tile)?;
        let (decoded, quantized) = self.fetch(tile, &row, count)?;
        let mut array = Array::zeros(self.dtype, &shape)?;
        let numbers = match decoded {
            Decoded::Bytes(bytes) if quantized.is_none() && bytes.len() == array.as_bytes().len() => {
                array.as_bytes_mut().copy_from_slice(&bytes);
                if cfg!(target_endian = "little") {
                    swap_bytes(array.as_bytes_mut(), self.dtype.size());
                }
                return Ok(array);
            }
            Decoded::Bytes(bytes) => integers(&bytes, count).ok_or_else(|| self.damaged(tile))?,
            Decoded::Integers(numbers) => numbers,
        };
        match (self.dtype, quantized) {
            (DType::F32, Some(quantized)) => {
                let values = elements(&mut array);
                quantized.restore(tile, &row, &numbers, |index, value| values[index] = value as f32);
            }
            (DType::F64, Some(quantized)) => {
                let values = elements(&mut array);
                quantized.restore(tile, &row, &numbers, |index, value| values[index] = value);
            }
            (DType::U8, _) => fill(&mut array, &numbers, |number| number as u8),
            (DType::I16, _) => fill(&mut array, &numbers, |number| number as i16),
            (DType::I32, _) => fill(&mut array, &numbers, |number| number),
            (DType::I64, _) => fill(&mut array, &numbers, i64::from),
            _ => return Err(self.damaged(tile)),
        }
        Ok(array)
    }

    fn check_unchanged(&self) -> Result<()> {
        self.table.input.check_unchanged()
    }
}
