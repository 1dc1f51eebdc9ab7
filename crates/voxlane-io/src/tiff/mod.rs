//! TIFF and BigTIFF: a chain of directories, each of which describes one page, and a text that arranges the pages.

mod codec;
mod directory;
mod exact;
mod flavour;
mod imagej;
mod ome;
mod page;
mod pieces;
mod series;
mod write;

use voxlane::{Error, Result};

use self::directory::{Parser, tag};
use self::page::Page;
use self::series::Clues;
use crate::chunks::ChunkReader;
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, OpenOptions};

pub(crate) use self::flavour::{create, stored_type};

pub(crate) fn recognises(head: &[u8]) -> bool {
    matches!(head, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    if input.gzipped {
        return Err(Error::format(&input.path, "this is a gzipped TIFF; unpack it with gunzip first"));
    }
    let (parser, directories) = Parser::open(&input, &options.stop)?;
    let big_endian = parser.big_endian;
    let main = page::main_pages(&parser, &directories)?;
    let first = &directories[main[0]];
    let grid = Page::parse(&parser, first)?.grid;
    let clues = Clues {
        path: &input.path,
        description: &parser.text(first, tag::DESCRIPTION)?,
        grid,
        pages: main.len(),
        directories: directories.len(),
        resolution: [parser.ratio(first, tag::Y_RESOLUTION)?, parser.ratio(first, tag::X_RESOLUTION)?],
        resolution_unit: parser.number(first, tag::RESOLUTION_UNIT, 2)?,
    };
    let series = series::describe(&clues)?;
    let (shape, meta) =
        exact::recall(&parser.text(first, tag::VOXLANE)?, &series).unwrap_or_else(|| (series.shape(), series.meta()));

    let planes = shape.iter().fold(1usize, |count, &len| count.saturating_mul(len)) / grid.elements();
    let mut pages = Vec::new();
    for &number in series.directories.as_ref().unwrap_or(&main).iter().take(planes) {
        options.stop.check()?;
        let page = Page::parse(&parser, &directories[number])?;
        if page.grid != grid {
            let problem = format!("page {number} differs from the first in its size, type, strips or tiles");
            return Err(Error::format(&input.path, format!("{problem}; save the stack again with pages of one kind")));
        }
        pages.push(page);
    }
    // A stack with a single directory has its other planes right after the first.
    let start = page::dense_start(&pages).filter(|_| pages.len() == planes || directories.len() == 1);
    if let Some(offset) = start {
        let array = RawArray { dtype: grid.dtype, shape, offset, big_endian, fortran_order: false, scale: None };
        return Ok(Dataset::new(series.format, meta, RawReader::new(input, array)?));
    }
    if pages.len() < planes {
        return Err(input.damaged(format!("the shape {shape:?} needs {planes} pages, but there are {}", pages.len())));
    }
    let starts: Option<Vec<u64>> = pages.iter().map(Page::dense_start).collect();
    if let Some(starts) = starts.filter(|_| pieces::page_axes(&shape, &grid).is_some()) {
        let array = RawArray { dtype: grid.dtype, shape, offset: 0, big_endian, fortran_order: false, scale: None };
        return Ok(Dataset::new(series.format, meta, RawReader::new(input, array)?.in_pages(starts)));
    }
    let path = input.path.clone();
    let pieces = pieces::Pieces::new(input, pages, &shape, big_endian)?;
    Ok(Dataset::new(series.format, meta, ChunkReader::new(&path, grid.dtype, &shape, &pieces.chunk_shape(), pieces)?))
}
