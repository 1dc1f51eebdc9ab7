//! The coarser levels of a pyramid: directories below each page, or further pages of the chain.

use std::cmp::Reverse;

use voxlane::Result;

use super::directory::Tags;
use super::grid::Grid;
use super::image::Image;
use super::page::Page;
use super::tag;

/// Each level is at most about half as wide as the one before.
pub(super) const MAX_LEVELS: usize = 64;

pub(super) struct Level<'a> {
    pub grid: Grid,
    place: Place<'a>,
}

enum Place<'a> {
    /// The index among the directories below each plane's.
    Below(usize),
    /// A directory for each plane.
    InChain(&'a [usize]),
}

/// Those of an image whose first plane has these `tags`, from the finest.
pub(super) fn list<'a>(image: &'a Image, tags: Tags<'_>) -> Result<Vec<Level<'a>>> {
    let mut levels = Vec::new();
    let mut add = |tags: Tags<'_>, place| {
        // One that cannot be read leaves the image itself readable.
        let grid = Grid::parse(tags).ok().filter(|grid| grid.is_level_of(&image.series.grid));
        levels.extend(grid.filter(|_| matches!(tags.is_mask(), Ok(false))).map(|grid| Level { grid, place }));
    };
    for (index, offset) in tags.numbers(tag::SUB_DIRECTORIES, MAX_LEVELS)?.into_iter().enumerate() {
        if let Ok(directory) = &tags.tiff.directory(offset) {
            add(Tags { directory, ..tags }, Place::Below(index));
        }
    }
    for pages in image.coarser.iter().filter(|pages| pages.len() == image.planes.len()) {
        add(tags.tiff.page(pages[0]), Place::InChain(pages));
    }
    levels.sort_by_key(|level| Reverse(level.grid.elements()));
    Ok(levels)
}

impl Level<'_> {
    /// The page that stands for the plane `number`, which has the tags `full`.
    pub fn page(&self, full: Tags<'_>, number: usize) -> Result<Page> {
        match self.place {
            Place::InChain(pages) => Page::parse(full.tiff.page(pages[number]), None),
            Place::Below(index) => {
                let offset = full.numbers(tag::SUB_DIRECTORIES, MAX_LEVELS)?.get(index).copied();
                let offset =
                    offset.ok_or_else(|| full.tiff.input.damaged(format!("plane {number} lacks this level")))?;
                Page::parse(Tags { directory: &full.tiff.directory(offset)?, ..full }, None)
            }
        }
    }
}
