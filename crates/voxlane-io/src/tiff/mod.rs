//! TIFF and BigTIFF: a chain of directories, each of which describes one page, and a text that arranges the pages.

mod codec;
mod colours;
mod dialects;
mod directory;
mod exact;
mod fax;
mod flavour;
mod geo;
mod grid;
mod image;
mod imagej;
mod jpeg;
mod levels;
mod ome;
mod page;
mod pieces;
mod predictor;
mod recode;
mod series;
mod shaped;
mod stacks;
mod tag;
mod values;
mod write;
mod xml;

use std::collections::HashSet;
use std::path::Path;

use voxlane::{Error, Result};

use self::directory::Tiff;
use self::image::Opened;
use crate::changes::Watched;
use crate::format::has_ending;
use crate::input::Input;
use crate::{Dataset, Format, OpenOptions};

pub(crate) use self::flavour::{create, stored_type};
pub(crate) use self::predictor::unpack;

fn has_signature(head: &[u8]) -> bool {
    matches!(head, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

/// Also the XML file that describes a set of OME-TIFFs.
pub(crate) fn recognises(head: &[u8]) -> bool {
    has_signature(head) || ome::is_companion(head)
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    if input.gzipped {
        return Err(Error::format(&input.path, "this is a gzipped TIFF; unpack it with gunzip first"));
    }
    let tiff = has_signature(&input.head(4)?).then(|| Tiff::open(&input, &options.stop)).transpose()?;
    let opened = Opened { input: &input, tiff: tiff.as_ref(), options };
    let image = match &tiff {
        Some(tiff) => dialects::choose(opened, tiff)?,
        None => ome::choose(opened, &ome::companion_text(&input)?)?,
    };
    image.load(opened)?.into_dataset(input, options)
}

/// Whether the `listed` files of a folder or pattern are the set that the `first` of them already stands for. Taking
/// each as a frame would repeat the image.
pub(crate) fn is_whole_set(path: &Path, first: &Dataset, listed: &[Watched]) -> Result<bool> {
    let set: HashSet<_> =
        first.files().iter().filter(|file| !has_ending(file, ".ome") && !has_ending(file, ".xml")).collect();
    match listed.iter().filter(|file| set.contains(&file.path)).count() {
        _ if first.format() != Format::OmeTiff || set.len() == 1 => Ok(false),
        shared if shared == set.len() && shared == listed.len() => Ok(true),
        1 => Ok(false),
        _ => {
            let problem = format!(
                "{:?} is one of a set of files that make one image, and these are not that set",
                listed[0].path
            );
            Err(Error::format(path, format!("{problem}; open that file alone")))
        }
    }
}
