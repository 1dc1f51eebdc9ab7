//! Opens an array with the geometry and the meaning that it and its groups give it.

use std::path::PathBuf;

use voxlane::Result;

use super::node::Node;
use super::store::Place;
use super::{axes, damaged, ome, omero, variable};
use crate::{Dataset, Format, Meta, OpenOptions};

/// Opens the chosen level of the entry `pyramid` in the `multiscales` of `group`.
pub(super) fn open_pyramid(group: &Node, pyramid: usize, root: &Place, options: &OpenOptions) -> Result<Dataset> {
    let image = ome::images(&group.attributes).get(pyramid).unwrap_or_default();
    let (mut levels, mut shapes) = (Vec::new(), Vec::new());
    for number in 0..ome::count_levels(image).max(1) {
        let level = ome::level(group, image, number).and_then(|place| Node::load(&place));
        match level.and_then(|level| Ok((level.description()?.shape, level.place))) {
            Ok((shape, place)) => {
                shapes.push(shape);
                levels.push(place);
            }
            Err(error) if number <= options.choice.level => return Err(error),
            // A pyramid whose coarse levels were never written still has its fine ones.
            Err(_) => break,
        }
    }
    let number = options.choice.level(&root.path, shapes)?;
    open_level(&Node::load(&levels[number])?, &ome::Level { group, image, number }, options)
}

fn open_level(array: &Node, level: &ome::Level<'_>, options: &OpenOptions) -> Result<Dataset> {
    let meta = |ndim| {
        let shape = array.shape().ok_or_else(|| damaged(&array.file, "it has no shape"))?;
        let meta = level.meta(&shape)?;
        // Our own attribute knows more, but is out of date once another program has changed OME's.
        let meta = axes::stored(array, ndim)?.filter(|stored| ome::agrees(stored, &meta)).unwrap_or(meta);
        Ok(Meta { channels: omero::channels(&level.group.attributes), ..meta })
    };
    variable::decoded(array, array.open(Format::OmeZarr, meta, options)?, false, options)
}

/// Opens an array that was named by itself, in or as the store `root`. It may still be a level or a variable.
pub(super) fn open_array(array: &Node, root: &Place, options: &OpenOptions) -> Result<Dataset> {
    let is_outside = |path: &PathBuf| root.archive.is_none() && !path.starts_with(&root.path);
    for group in array.ancestors().filter_map(|place| Node::load(&place).ok()) {
        if let Some(level) = ome::Level::find(&group, &array.place) {
            let dataset = open_level(array, &level, options)?;
            return Ok(dataset.with_files(Some(group.attributes_file).filter(is_outside)));
        }
    }
    let mut coordinates = Vec::new();
    let meta = |ndim| {
        if let Some(stored) = axes::stored(array, ndim)? {
            return Ok(stored);
        }
        let by_coordinates = variable::meta(array, &mut coordinates, options)?;
        Ok(by_coordinates.or_else(|| axes::named(array)).unwrap_or_else(|| Meta::guessed(ndim)))
    };
    let dataset = array.open(Format::Zarr, meta, options)?.with_files(coordinates.into_iter().filter(is_outside));
    variable::decoded(array, dataset, variable::fill_is_missing(array), options)
}
