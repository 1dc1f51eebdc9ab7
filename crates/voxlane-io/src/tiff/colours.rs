//! Palettes, YCbCr and inks, which all become red, green and blue.

use std::cell::Cell;
use std::path::Path;

use voxlane::{DType, Error, Result};

use super::directory::Tags;
use super::grid::Grid;
use super::recode::Recoding;
use super::tag::{self, colours};
use crate::{Dataset, OpenOptions};

#[derive(PartialEq)]
pub(super) enum Colours {
    /// Grey, RGB or any other channels. Where 0 is shown as white, the numbers measure darkness, and stay.
    Stored,
    /// All reds, then all greens, then all blues; and whether some page has others.
    Palette {
        entries: Vec<u64>,
        varies: Cell<bool>,
    },
    /// The weights of red, green and blue in luma, and the stored numbers of no and full signal for each component.
    YCbCr {
        weights: [f64; 3],
        ranges: [f64; 6],
    },
    Cmyk,
}

impl Colours {
    pub fn of(tags: Tags<'_>, is_picture: bool) -> Result<Self> {
        const JPEG: u64 = 7;
        let photometric = tags.number(tag::PHOTOMETRIC, colours::GREY)?;
        if photometric <= colours::RGB || (photometric == colours::PALETTE && !is_picture) {
            return Ok(Self::Stored);
        }
        let grid = Grid::parse(tags)?;
        let is_bytes = |samples| (grid.dtype, grid.bits, grid.samples) == (DType::U8, 8, samples);
        let name = match photometric {
            colours::PALETTE => return Self::palette(tags, &grid),
            4 => return Ok(Self::Stored),
            colours::INKS if tags.number(tag::INK_SET, 1)? != 1 => return Ok(Self::Stored),
            colours::INKS if is_bytes(4) => return Ok(Self::Cmyk),
            colours::INKS => "CMYK colours that are not four bytes side by side",
            colours::YCBCR if grid.planes * grid.samples == 1 => return Ok(Self::Stored),
            colours::YCBCR if !is_bytes(3) => "YCbCr colours that are not three bytes side by side",
            colours::YCBCR if tags.number(tag::COMPRESSION, 1)? == JPEG => return Ok(Self::Stored),
            colours::YCBCR if tags.numbers(tag::SUBSAMPLING, 2)? != [1, 1] => "subsampled YCbCr colours",
            colours::YCBCR => {
                let weights = tags.reals(tag::LUMA_WEIGHTS)?.unwrap_or([0.299, 0.587, 0.114]);
                let ranges = tags.reals(tag::BLACK_AND_WHITE)?.unwrap_or([0.0, 255.0, 128.0, 255.0, 128.0, 255.0]);
                let is_valid = weights[1] > 0.0 && ranges.chunks(2).all(|range| range[0] < range[1]);
                if is_valid && weights.iter().all(|weight| weight.is_finite()) {
                    return Ok(Self::YCbCr { weights, ranges });
                }
                "YCbCr colours of no valid range"
            }
            8..=10 => "Lab colours",
            32803 | 34892 => "a camera's raw colours (CFA)",
            32844 | 32845 => "LogLuv colours",
            other => &format!("colours of the unknown kind {other}"),
        };
        Err(tags.tiff.refuse(format!("the TIFF has {name}; save it as RGB or grey")))
    }

    fn palette(tags: Tags<'_>, grid: &Grid) -> Result<Self> {
        if !tags.has(tag::COLOUR_MAP) {
            return Ok(Self::Stored);
        }
        let is_index = matches!(grid.dtype, DType::Bool | DType::U8 | DType::U16) && grid.planes * grid.samples == 1;
        if !is_index {
            return Err(tags.tiff.refuse("the TIFF has a palette with alpha or wide indices; save it as RGB or grey"));
        }
        let entries = tags.numbers(tag::COLOUR_MAP, 3 << 16)?;
        if entries.len() < 3 << grid.bits {
            let problem = format!("the palette has {} numbers for indices of {} bits", entries.len(), grid.bits);
            return Err(tags.tiff.input.damaged(problem));
        }
        // A ramp from black to white, or back, is how some programs say "grey".
        let top = (1 << grid.bits) - 1;
        let is_ramp = |index: &dyn Fn(u64) -> u64| {
            let is_step =
                |(place, &entry): (u64, &u64)| entry == index(place) || entry >> (16 - grid.bits) == index(place);
            entries.chunks_exact(entries.len() / 3).all(|colour| (0..=top).zip(colour).all(is_step))
        };
        let is_grey = is_ramp(&|place| place) || is_ramp(&|place| top - place);
        Ok(if is_grey { Self::Stored } else { Self::Palette { entries, varies: Cell::new(false) } })
    }

    /// Whether a page with the `other` colours can be in the same stack. Another palette is noted.
    pub fn suit(&self, other: &Self) -> bool {
        let (Self::Palette { entries, varies }, Self::Palette { entries: own, .. }) = (self, other) else {
            return self == other;
        };
        varies.set(varies.get() || entries != own);
        true
    }

    pub fn apply(self, path: &Path, stored: Dataset, grid: &Grid, options: &OpenOptions) -> Result<Dataset> {
        let recoding = match self {
            Self::Stored => return Ok(stored),
            Self::Palette { .. } if options.choice.wants_labels() => return Ok(stored),
            Self::Palette { varies, .. } if varies.get() => {
                let remedy = "open it as labels for the indices, or save it as RGB";
                return Err(Error::format(path, format!("its pages have different palettes; {remedy}")));
            }
            Self::Palette { entries, .. } => palette(&entries, grid),
            Self::YCbCr { weights, ranges } => Recoding::pixels(move |pixel| from_ycbcr(pixel, weights, ranges)),
            Self::Cmyk => Recoding::pixels(from_cmyk),
        };
        Ok(recoding.apply(path, stored)?.with_part(" as RGB"))
    }
}

/// The entries have 16 bits, but most are bytes that were scaled up, or that old programs left as they were.
fn palette(entries: &[u64], grid: &Grid) -> Recoding {
    let colour = |index: usize| [0, 1, 2].map(|part| *entries.get(part * (entries.len() / 3) + index).unwrap_or(&0));
    let table = (0..1 << (8 * grid.dtype.size())).map(colour);
    let is_bytes = |factor: &u64| entries.iter().all(|entry| entry % factor == 0 && entry / factor < 256);
    match [1, 257, 256].into_iter().find(is_bytes) {
        Some(factor) => Recoding::table(DType::U8, table.map(|rgb| rgb.map(|part| (part / factor) as u8)).collect()),
        None => Recoding::table(DType::U16, table.map(|rgb| rgb.map(|part| part as u16)).collect()),
    }
}

fn from_ycbcr(pixel: [u8; 3], [of_red, of_green, of_blue]: [f64; 3], ranges: [f64; 6]) -> [u8; 3] {
    let signal = |part: usize, full: f64| {
        (f64::from(pixel[part]) - ranges[2 * part]) * full / (ranges[2 * part + 1] - ranges[2 * part])
    };
    let luma = signal(0, 255.0);
    let blue = luma + signal(1, 127.0) * (2.0 - 2.0 * of_blue);
    let red = luma + signal(2, 127.0) * (2.0 - 2.0 * of_red);
    [red, (luma - of_red * red - of_blue * blue) / of_green, blue].map(|value| (value + 0.5) as u8)
}

/// What light the inks leave, without any colour profile.
fn from_cmyk([cyan, magenta, yellow, black]: [u8; 4]) -> [u8; 3] {
    [cyan, magenta, yellow].map(|ink| ((u32::from(!ink) * u32::from(!black) + 127) / 255) as u8)
}
