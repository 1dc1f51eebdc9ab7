//! One of a file's images: where its planes are, and how they become a dataset.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use voxlane::{Error, Result};

use super::directory::{Tags, Tiff};
use super::grid::Grid;
use super::page::{self, Page};
use super::pieces::{Pages, Pieces};
use super::series::Series;
use super::values::Values;
use super::{exact, levels, tag};
use crate::changes::Watched;
use crate::input::Input;
use crate::raw::{RawArray, RawReader};
use crate::{Dataset, Meta, OpenOptions};

/// The place of one page.
#[derive(Clone, Default)]
pub(super) struct Plane {
    /// None for the file that was opened.
    pub file: Option<Arc<Watched>>,
    /// The number of its directory.
    pub directory: usize,
    /// As for [`Page::parse`].
    pub after: Option<u64>,
}

impl Plane {
    pub fn own(directory: usize) -> Self {
        Self { directory, ..Self::default() }
    }
}

pub(super) struct Image {
    pub series: Series,
    /// In C order. There is at least one, and the directory of each exists.
    pub planes: Vec<Plane>,
    /// The directories of its coarser levels, if they are in the same chain.
    pub coarser: Vec<Vec<usize>>,
    /// The other files that belong with the opened one.
    pub set: Vec<PathBuf>,
    /// Whether a palette gives its colours, rather than only showing measured numbers.
    pub is_picture: bool,
}

/// The file that was opened, which may also be an XML file that names the TIFFs.
#[derive(Clone, Copy)]
pub(super) struct Opened<'a> {
    pub input: &'a Input,
    pub tiff: Option<&'a Tiff<'a>>,
    pub options: &'a OpenOptions,
}

impl Opened<'_> {
    /// Lets `work` have a file, which is closed again unless it is the opened one.
    pub fn visit<T>(&self, file: Option<&Watched>, work: impl FnOnce(&Tiff<'_>) -> Result<T>) -> Result<T> {
        let Some(file) = file else {
            return work(self.tiff.ok_or_else(|| self.input.damaged("it names no file for the image's planes"))?);
        };
        let input = Input::open_plain(&file.path)?;
        let done = Tiff::open(&input, &self.options.stop).and_then(|tiff| work(&tiff));
        file.check().and(done)
    }

    /// The image that the caller has asked for.
    pub fn choose(&self, mut images: Vec<Image>) -> Result<Image> {
        let listed = images.iter().map(|image| image.series.listed()).collect();
        Ok(images.swap_remove(self.options.choice.series(&self.input.path, listed)?))
    }
}

/// An image at the chosen level, with its pages parsed.
pub(super) struct Loaded {
    series: Series,
    shape: Vec<usize>,
    meta: Meta,
    pages: Pages,
    values: Values,
    set: Vec<PathBuf>,
}

impl Image {
    /// One whose planes are these directories of the opened file.
    pub fn of_pages(series: Series, pages: &[usize]) -> Self {
        Self::new(series, pages.iter().copied().map(Plane::own).collect())
    }

    pub fn new(series: Series, planes: Vec<Plane>) -> Self {
        Self { series, planes, coarser: Vec::new(), set: Vec::new(), is_picture: false }
    }

    fn check_count(&self, input: &Input) -> Result<()> {
        let (needed, found) = (self.series.pages(), self.planes.len());
        if needed == found || (self.series.is_packed && found == 1) {
            return Ok(());
        }
        Err(input.damaged(format!("the shape {:?} needs {needed} pages, but there are {found}", self.series.shape())))
    }

    pub fn load(self, opened: Opened<'_>) -> Result<Loaded> {
        self.check_count(opened.input)?;
        let first = &self.planes[0];
        let (levels, values, record) = opened.visit(first.file.as_deref(), |tiff| {
            let tags = tiff.page(first.directory);
            Ok((levels::list(&self, tags)?, Values::of(tags, self.is_picture)?, tags.text(tag::VOXLANE)?))
        })?;
        let reduced = Vec::from_iter(levels.iter().map(|level| self.series.reduced(level.grid)));
        let mut shapes = Vec::from_iter([&self.series].into_iter().chain(&reduced).map(Series::shape));
        let exact = exact::recall(&record, &self.series);
        if let Some((shape, _)) = &exact {
            shapes[0].clone_from(shape);
        }
        let coarser = opened.options.choice.level(&opened.input.path, shapes)?.checked_sub(1);
        let series = coarser.map_or(&self.series, |index| &reduced[index]).clone();
        let (shape, meta) = exact.filter(|_| coarser.is_none()).unwrap_or_else(|| (series.shape(), series.meta()));
        let parse = |tags: Tags<'_>, number: usize| {
            values.check_shared(tags, self.is_picture)?;
            let page = match coarser {
                Some(index) => levels[index].page(tags, number)?,
                None => Page::parse(tags, self.planes[number].after)?,
            };
            check_stackable(tags, &page.grid, &series.grid).map(|()| page)
        };
        let pages = Pages {
            pages: self.parse_pages(opened, &parse)?,
            files: self.planes.iter().map(|plane| plane.file.clone()).collect(),
            absent: values.absent(series.grid.dtype, &opened.input.path),
        };
        Ok(Loaded { series, shape, meta, pages, values, set: self.set })
    }

    /// Visits each file once.
    fn parse_pages(&self, opened: Opened<'_>, parse: &dyn Fn(Tags<'_>, usize) -> Result<Page>) -> Result<Vec<Page>> {
        let mut by_file = BTreeMap::<_, Vec<usize>>::new();
        for (number, plane) in self.planes.iter().enumerate() {
            by_file.entry(plane.file.as_ref().map(|file| &file.path)).or_default().push(number);
        }
        let mut pages = Vec::new();
        for numbers in by_file.values() {
            opened.visit(self.planes[numbers[0]].file.as_deref(), |tiff| {
                let mut least = 0;
                for &number in numbers {
                    tiff.stop.check()?;
                    let page = parse(tiff.page(self.planes[number].directory), number)?;
                    // Pieces may share their bytes, so each can be possible while the whole is not.
                    least += page.least_bytes();
                    tiff.input.check_holds(least, "pages of pixels")?;
                    pages.push((number, page));
                }
                Ok(())
            })?;
        }
        pages.sort_by_key(|page| page.0);
        Ok(pages.into_iter().map(|page| page.1).collect())
    }
}

fn check_stackable(tags: Tags<'_>, own: &Grid, first: &Grid) -> Result<()> {
    if own.uncut() == first.uncut() {
        return Ok(());
    }
    let problem = format!("the page at byte {} differs from the first in its size or type", tags.directory.offset);
    Err(tags.tiff.refuse(format!("{problem}; save the stack again with pages of one kind")))
}

impl Loaded {
    pub fn into_dataset(self, input: Input, options: &OpenOptions) -> Result<Dataset> {
        let Self { series, shape, meta, pages, values, set } = self;
        let path = input.path.clone();
        let own_pages = pages.files.iter().all(Option::is_none).then_some(&pages.pages[..]);
        let starts = own_pages.and_then(|pages| pages.iter().map(Page::dense_start).collect::<Option<Vec<_>>>());
        let big_endian = pages.pages[0].big_endian;
        let raw = |offset| {
            let shape = shape.clone();
            RawArray { offset, big_endian, ..RawArray::native(series.grid.dtype, shape) }
        };
        let stored = if let Some(offset) = own_pages.and_then(page::dense_start) {
            Dataset::new(series.format, meta, RawReader::new(input, raw(offset))?)
        } else if pages.pages.len() < series.pages() {
            let problem = format!("the shape {shape:?} needs {} pages, but there is one", series.pages());
            return Err(Error::format(&path, format!("{problem}, and no plain stack follows it; save it again")));
        } else if let Some(starts) = starts {
            Dataset::new(series.format, meta, RawReader::new(input, raw(0))?.in_pages(starts))
        } else {
            Dataset::new(series.format, meta, Pieces::reader(input, pages, &shape)?)
        };
        values.apply(&path, stored.with_files(set), &series.grid, options)
    }
}
