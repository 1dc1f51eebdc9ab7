//! Chooses how an array is laid out in pages and described: for ImageJ, as OME, or by its shape alone.

use serde_json::json;
use voxlane::{DType, Error, Result};

use super::grid::Grid;
use super::series::{Clues, Series};
use super::write::{Labels, TiffWriter};
use super::{exact, imagej, ome, stacks};
use crate::format::{Target, has_ending};
use crate::writer::Encoder;
use crate::{Meta, arrange};

/// The bytes of a strip that is to be compressed.
const STRIP: usize = 256 << 10;

/// An array whose axes are in the order of the file.
pub(super) struct Stack<'a> {
    /// The axes as the description names them; `s` is a pixel's samples.
    pub letters: String,
    pub shape: &'a [usize],
    pub meta: &'a Meta,
    pub grid: Grid,
    pub pages: usize,
}

impl Stack<'_> {
    pub fn len(&self, letter: char) -> usize {
        self.letters.find(letter).map_or(1, |axis| self.shape[axis])
    }

    pub fn step(&self, letter: char) -> Option<f64> {
        self.letters.find(letter).map(|axis| self.meta.spacing[axis])
    }
}

fn is_ome(target: &Target<'_>) -> bool {
    has_ending(target.path, ".ome.tif") || has_ending(target.path, ".ome.tiff")
}

pub(crate) fn stored_type(target: &Target<'_>) -> DType {
    match target.dtype {
        DType::Bool => DType::U8,
        DType::F16 if is_ome(target) => DType::F32,
        DType::U64 | DType::I64 if is_ome(target) => DType::F64,
        other => other,
    }
}

pub(crate) fn create(target: &Target<'_>) -> Result<Box<dyn Encoder>> {
    let Target { path, dtype, shape, meta, .. } = *target;
    if shape.iter().any(|&len| len == 0 || u32::try_from(len).is_err()) {
        return Err(Error::argument("path", format!("{path:?} cannot hold the shape {shape:?}; use .npy or .zarr")));
    }
    let mut names = meta.axes.clone();
    let is_colour = matches!((dtype, shape.last()), (DType::U8, Some(3 | 4)) | (DType::U16, Some(3)));
    if is_colour && (names.ends_with("yxc") || names.ends_with("yxq")) {
        names.replace_range(names.len() - 1.., "s");
    }
    if names.starts_with('q') && !names.contains('t') {
        names.replace_range(..1, "t");
    }
    if !is_ome(target) && (names.contains('q') || !names.contains('y') || !names.contains('x')) {
        return start(target, meta.axes.clone(), shape_description);
    }
    let (order, describe): (&str, fn(&Stack<'_>) -> String) =
        if is_ome(target) { (&names, ome::description) } else { ("tzc", imagej::description) };
    let outer = order.chars().filter(|&letter| "tzc".contains(letter) && names.contains(letter));
    let letters: String = outer.chain("yx".chars()).chain(names.ends_with('s').then_some('s')).collect();
    let own = |letter| names.find(letter).map_or(letter, |axis| char::from(meta.axes.as_bytes()[axis]));
    let arranged: String = letters.chars().map(own).collect();
    arrange::create(target, &arranged, |target| start(target, letters, describe))
}

/// The description that tifffile writes, for axes that ImageJ has no names for.
fn shape_description(stack: &Stack<'_>) -> String {
    let mut json = json!({ "shape": stack.shape, "axes": stack.letters.to_ascii_uppercase() });
    let steps = [("spacing", stack.step('z')), ("finterval", stack.step('t'))];
    steps.into_iter().filter(|(_, step)| step.is_some()).for_each(|(key, step)| json[key] = json!(step));
    let units = [("unit", &stack.meta.unit), ("tunit", &stack.meta.time_unit)];
    units.into_iter().filter(|(_, unit)| unit.is_some()).for_each(|(key, unit)| json[key] = json!(unit));
    json.to_string()
}

/// The pixels per unit: the last convergent of the continued fraction of `1 / step` that has 32-bit terms.
fn resolution(step: f64) -> [u32; 2] {
    let (mut before, mut best, mut rest) = ([1.0, 0.0], [0.0, 1.0], step);
    loop {
        let next = [0, 1].map(|i| rest.floor() * best[i] + before[i]);
        if !next.iter().all(|&term| term <= f64::from(u32::MAX)) {
            break;
        }
        (before, best, rest) = (best, next, rest.fract().recip());
    }
    match best.map(|term| term as u32) {
        [0, _] => [1, u32::MAX],
        [_, 0] => [u32::MAX, 1],
        ratio => ratio,
    }
}

fn start(target: &Target<'_>, letters: String, describe: fn(&Stack<'_>) -> String) -> Result<Box<dyn Encoder>> {
    const NO_UNIT: u64 = 1;
    let Target { path, dtype, shape, meta, options } = *target;
    let mut inner = shape.iter().rev().copied();
    let samples = if letters.ends_with('s') { inner.next() } else { None }.unwrap_or(1);
    let (width, height) = (inner.next().unwrap_or(1), inner.next().unwrap_or(1));
    let (pages, compress) = (inner.product(), options.compress == Some(true));
    let piece_height = if compress { (STRIP / (width * samples * dtype.size())).clamp(1, height) } else { height };
    let bits = 8 * dtype.size();
    let grid =
        Grid { dtype, bits, planes: 1, height, width, samples, piece_height, piece_width: width, is_tiled: false };

    let stack = Stack { letters, shape, meta, grid, pages };
    let resolution = ['y', 'x'].map(|letter| resolution(stack.step(letter).unwrap_or(1.0)));
    let description = describe(&stack);
    let clues = Clues { path, description: &description, grid, pages, resolution, resolution_unit: NO_UNIT };
    let series = if is_ome(target) { Some(ome::lone_series(&clues)?) } else { stacks::described(&clues)? };
    let record = exact::record(&series.unwrap_or_else(|| Series::stacking(&[('i', pages)], &clues)), shape, meta);
    Ok(Box::new(TiffWriter::new(target, grid, pages, Labels { description, record, resolution })?))
}
