//! FITS images, plain or compressed in tiles.

mod axes;
mod header;
mod quantized;
mod rice;
mod table;
mod tiles;

use std::collections::HashMap;

use header::{Content, Hdu};
use voxlane::{DType, Error, MAX_AXES, Result, Scalar};

use crate::input::Input;
use crate::meaning::Meaning;
use crate::raw::{RawArray, RawReader, Scale};
use crate::{Dataset, Format, OpenOptions, Series, foreign};

pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"SIMPLE  =")
}

pub(crate) fn open(input: Input, options: &OpenOptions) -> Result<Dataset> {
    let path = input.path.clone();
    let mut content = Content::new(&input, &options.stop)?;
    let images = images(&mut content)?;
    if images.is_empty() {
        return Err(foreign::refusal(&path, "a FITS file without an image, such as a table", "astropy"));
    }
    let image = &images[options.choice.series(&path, series(&images))?];
    let hdu = Hdu::read(&mut content, image.start)?.ok_or_else(|| crate::changes::changed(&path))?;
    if image.shape.len() > MAX_AXES {
        return Err(Error::format(
            &path,
            format!("it has {} axes; save it with at most {MAX_AXES}", image.shape.len()),
        ));
    }
    let input = content.into_inflated()?.unwrap_or(input);
    let meta = axes::read(&hdu, image.shape.len());
    let stored = if image.is_tiled {
        Dataset::new(Format::Fits, meta, tiles::reader(input, &hdu, image.dtype, &image.shape)?)
    } else {
        let array = RawArray::native(image.dtype, image.shape.clone());
        let array = RawArray { offset: hdu.data_start, big_endian: true, ..array };
        Dataset::new(Format::Fits, meta, RawReader::new(input, array)?)
    };
    meaning(&hdu, image)?.apply(&path, stored, options)
}

/// A unit that holds an image.
struct Image {
    /// Its place among all units, from 0.
    number: usize,
    /// Where its header starts.
    start: u64,
    name: String,
    version: String,
    dtype: DType,
    shape: Vec<usize>,
    is_tiled: bool,
}

fn images(content: &mut Content<'_>) -> Result<Vec<Image>> {
    let mut images = Vec::new();
    let mut start = 0;
    for number in 0.. {
        let Some(hdu) = Hdu::read(content, start)? else { break };
        if hdu.is_set("GROUPS") && hdu.shape("")?.last() == Some(&0) {
            return Err(foreign::refusal(&hdu.cards.path, "FITS with random groups", "astropy"));
        }
        content.check_holds(&hdu)?;
        let kind = if number == 0 { "IMAGE" } else { hdu.cards.required("XTENSION")? };
        let is_tiled = kind == "BINTABLE" && hdu.is_set("ZIMAGE");
        let prefix = if is_tiled { "Z" } else { "" };
        let shape = hdu.shape(prefix)?;
        if (is_tiled || matches!(kind, "IMAGE" | "IUEIMAGE")) && !shape.is_empty() && !shape.contains(&0) {
            let name = hdu.cards.get("EXTNAME").unwrap_or(if number == 0 { "PRIMARY" } else { "" }).into();
            let version = hdu.cards.get("EXTVER").unwrap_or("1").into();
            images.push(Image { number, start, name, version, dtype: hdu.dtype(prefix)?, shape, is_tiled });
        }
        start = hdu.end()?;
    }
    Ok(images)
}

/// Images that share a name are told apart by their versions, as in `SCI,2`.
fn series(images: &[Image]) -> Vec<Series> {
    let mut counts = HashMap::<&str, usize>::new();
    images.iter().for_each(|image| *counts.entry(&image.name).or_default() += 1);
    let describe = |Image { number, name, version, dtype, shape, .. }: &Image| {
        let is_shared = !name.is_empty() && counts[name.as_str()] > 1;
        let name = if is_shared { format!("{name},{version}") } else { name.clone() };
        Series::of_array(name, shape, format!("{dtype} in HDU {number}"))
    };
    images.iter().map(describe).collect()
}

/// Floats have NaN for no data, and so no use for `BLANK`.
fn meaning(hdu: &Hdu, image: &Image) -> Result<Meaning> {
    let scale = Scale { slope: hdu.real("BSCALE")?.unwrap_or(1.0), intercept: hdu.real("BZERO")?.unwrap_or(0.0) };
    let mut missing = Vec::new();
    if !matches!(image.dtype, DType::F32 | DType::F64) {
        for name in ["BLANK"].into_iter().chain(image.is_tiled.then_some("ZBLANK")) {
            let whole = hdu.cards.number(name).map(|blank| blank.map(Scalar::Int));
            missing.extend(whole.or_else(|_| hdu.real(name).map(|blank| blank.map(Scalar::Float)))?);
        }
    }
    Ok(Meaning { scale: Some(scale), missing, ..Meaning::default() })
}
