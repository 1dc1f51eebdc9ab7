//! The images of a file that has no list of them: pages of one size and type, as their descriptions arrange them.

use std::collections::HashMap;

use voxlane::{MAX_AXES, Result};

use super::directory::Tiff;
use super::grid::Grid;
use super::image::{Image, Plane};
use super::levels::MAX_LEVELS;
use super::series::{Clues, Series};
use super::{geo, imagej, shaped, tag};

/// The pages that have one size and type.
pub(super) struct Group {
    pub grid: Grid,
    pub is_reduced: bool,
    pub pages: Vec<usize>,
}

/// Sorts the directories from `first` on, in the order of their first pages.
pub(super) fn groups(tiff: &Tiff<'_>, first: usize) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    let mut places = HashMap::new();
    for number in first..tiff.directories.len() {
        let tags = tiff.page(number);
        if !tags.has(tag::WIDTH) {
            continue;
        }
        let is_reduced = tags.is_reduced()?;
        let grid = match Grid::parse(tags) {
            Err(_) if is_reduced => continue,
            grid => grid?,
        };
        let place = *places.entry((grid.uncut(), is_reduced)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Group { grid, is_reduced, pages: Vec::new() });
        }
        groups[place].pages.push(number);
    }
    // Some programs mark every page as reduced.
    if groups.iter().all(|group| group.is_reduced) {
        groups.iter_mut().take(1).for_each(|group| group.is_reduced = false);
    }
    Ok(groups)
}

/// The pages that are neither thumbnails nor levels, of a dialect that has one kind of them.
pub(super) fn main_pages(tiff: &Tiff<'_>) -> Result<Vec<usize>> {
    let mut full = groups(tiff, 0)?.into_iter().filter(|group| !group.is_reduced);
    match (full.next(), full.next()) {
        (Some(only), None) => Ok(only.pages),
        _ => Err(tiff.input.damaged("its pages are not of one size and type, as its header says")),
    }
}

/// The stack that ImageJ or tifffile has described.
pub(super) fn described(clues: &Clues<'_>) -> Result<Option<Series>> {
    if imagej::recognises(clues.description) { imagej::describe(clues).map(Some) } else { Ok(shaped::describe(clues)) }
}

/// Whether `group` is a level of `image` that is not marked as one, as the tiled pages of slide scanners are.
fn is_unmarked_level(tiff: &Tiff<'_>, group: &Group, image: &Image) -> Result<bool> {
    let full = &image.series.grid;
    let is_like = group.grid.is_tiled && full.is_tiled && group.grid.is_level_of(full);
    let is_halved = group.grid.width <= full.width.div_ceil(2) && group.pages.len() == image.planes.len();
    Ok(is_like && is_halved && !tiff.page(group.pages[0]).text(tag::DESCRIPTION)?.starts_with('{'))
}

/// The images that the `groups` make.
pub(super) fn images(tiff: &Tiff<'_>, groups: Vec<Group>) -> Result<Vec<Image>> {
    let mut images: Vec<Image> = Vec::new();
    let (reduced, full): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.is_reduced);
    for group in full {
        match images.last_mut() {
            Some(image) if is_unmarked_level(tiff, &group, image)? => image.coarser.push(group.pages),
            _ => images.extend(joined(runs(tiff, &group.pages)?)),
        }
    }
    images.sort_by_key(|image| image.planes[0].directory);
    // A level belongs to the image that it follows, or else to the first.
    for pages in reduced.iter().map(|group| &group.pages) {
        let owner = |&page: &usize| images.partition_point(|image| image.planes[0].directory < page).saturating_sub(1);
        let owned = Vec::from_iter(pages.chunk_by(|a, b| owner(a) == owner(b)).map(|run| (owner(&run[0]), run)));
        for (owner, run) in owned {
            if images[owner].coarser.len() < MAX_LEVELS {
                images[owner].coarser.push(run.into());
            }
        }
    }
    Ok(images)
}

/// Cuts pages of one kind into the stacks that were written one after the other.
fn runs(tiff: &Tiff<'_>, mut pages: &[usize]) -> Result<Vec<Image>> {
    let mut runs = Vec::new();
    while let Some(&first) = pages.first() {
        let tags = tiff.page(first);
        let description = tags.text(tag::DESCRIPTION)?;
        let clues = Clues::of(tags, &description, pages.len())?;
        let unnamed = || Series::stacking(&[('i', if runs.is_empty() { pages.len() } else { 1 })], &clues);
        let mut series = described(&clues)?.unwrap_or_else(unnamed);
        series.is_packed |= tiff.directories.len() == 1;
        geo::set_pixel_size(tags, &mut series)?;
        let own;
        (own, pages) = pages.split_at(if series.is_packed { 1 } else { series.pages().clamp(1, pages.len()) });
        let is_picture = !imagej::recognises(&description) && !geo::is_raster(tags);
        runs.push(Image { is_picture, ..Image::of_pages(series, own) });
    }
    Ok(runs)
}

/// Whether two lists of axes have the same lengths, and no two names for one axis.
fn agree(a: &[(char, usize)], b: &[(char, usize)]) -> bool {
    let is_same = |(a, b): (&(char, usize), &(char, usize))| a.1 == b.1 && (a.0 == b.0 || a.0 == 'i' || b.0 == 'i');
    a.len() == b.len() && a.iter().zip(b).all(is_same)
}

/// The axes of stacks that continue each other: a new first one if they are alike, or else their own first.
fn joint_axes(runs: &[Image]) -> Option<Vec<(char, usize)>> {
    let all = || runs.iter().map(|run| &run.series.axes[..]);
    let first = all().next()?;
    if all().all(|axes| agree(axes, first)) {
        return (first.len() < MAX_AXES).then(|| [&[('i', runs.len())], first].concat());
    }
    let (&(letter, _), frame) = all().rev().max_by_key(|axes| axes.len())?.split_first()?;
    let frames = |axes: &[(char, usize)]| match axes.split_first()? {
        _ if agree(axes, frame) => Some(1),
        (&(_, len), _) => agree(axes, &[&[(letter, len)], frame].concat()).then_some(len),
    };
    let is_outer = frame.iter().map(|axis| axis.1).product::<usize>() >= runs[0].series.grid.elements();
    let len = all().map(frames).sum::<Option<usize>>().filter(|_| is_outer)?;
    Some([&[(letter, len)], frame].concat())
}

/// One image, if the `runs` are its parts.
fn joined(mut runs: Vec<Image>) -> Vec<Image> {
    let is_complete = |run: &Image| run.series.pages() == run.planes.len();
    let axes = (runs.len() > 1 && runs.iter().all(is_complete)).then(|| joint_axes(&runs)).flatten();
    if let Some(axes) = axes {
        let rest: Vec<Plane> = runs.drain(1..).flat_map(|run| run.planes).collect();
        runs[0].planes.extend(rest);
        runs[0].series.axes = axes;
    }
    runs
}
