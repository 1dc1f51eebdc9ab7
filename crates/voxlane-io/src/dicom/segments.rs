//! Segmentations, whose frames each show one segment in one slice, or are a map of labels.

use std::collections::BTreeMap;
use std::path::Path;

use dicom_dictionary_std::tags;
use rayon::prelude::*;
use voxlane::internal::in_pool;
use voxlane::{Array, DType, Error, Result};

use super::Checked;
use super::attributes::Attributes;
use super::elements::MAX_FRAMES;
use super::mapping::Mapping;
use super::pixels::{Planes, Reading, Store, plane_number};
use super::positions::{self, Level, TOLERANCE};
use super::scan::Scan;
use super::stack::{Axis, Layout, Place, Slice};
use crate::chunks::{ChunkReader, Chunks};
use crate::raw::Scale;
use crate::stop::Stop;
use crate::{Dataset, Format, Meta, OpenOptions};

/// The most slices from the lowest frame to the highest.
const MAX_SLICES: f64 = 65536.0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Binary,
    /// With the number that stands for all of a voxel.
    Fractional(u8),
    LabelMap,
}

pub(super) struct Segmentation {
    kind: Kind,
    /// The label of each segment's number.
    segments: BTreeMap<u16, Option<String>>,
}

impl Segmentation {
    /// `None` for another kind of image.
    pub fn read(top: &Attributes, scan: &Scan) -> Checked<Option<Self>> {
        let Some(name) = top.text(tags::SEGMENTATION_TYPE) else { return Ok(None) };
        let has_bytes = scan.grid.dtype == DType::U8;
        let kind = match (name.as_str(), top.number(tags::MAXIMUM_FRACTIONAL_VALUE)) {
            ("BINARY", _) if has_bytes => Some(Kind::Binary),
            ("FRACTIONAL", Some(full @ 1.0..=255.0)) if has_bytes => Some(Kind::Fractional(full as u8)),
            ("LABELMAP", _) => Some(Kind::LabelMap),
            _ => None,
        };
        let kind = kind.filter(|_| scan.grid.samples == 1).ok_or_else(|| {
            format!(
                "a segmentation of the type {name:.20} with these pixels is not supported; export it as a binary one"
            )
        })?;
        let segment =
            |item: &Attributes| Some((item.number(tags::SEGMENT_NUMBER)? as u16, item.name(tags::SEGMENT_LABEL, top)));
        let segments = BTreeMap::from_iter(top.items(tags::SEGMENT_SEQUENCE).iter().filter_map(segment));
        let is_known = |number: u16| number > 0 && segments.contains_key(&number);
        match scan.frames.iter().position(|frame| !frame.about.segment.is_some_and(is_known)) {
            Some(frame) if kind != Kind::LabelMap => {
                Err(format!("frame {} is of no listed segment; export it again", frame + 1))
            }
            _ => Ok(Some(Self { kind, segments })),
        }
    }

    /// What can be opened: all segments, and each of several.
    pub fn choices(&self) -> impl Iterator<Item = Option<u16>> {
        let has_several = self.kind != Kind::LabelMap && self.segments.len() > 1;
        [None].into_iter().chain(self.segments.keys().filter(move |_| has_several).map(|&number| Some(number)))
    }

    pub fn label(&self, number: u16) -> Option<String> {
        self.segments.get(&number)?.clone()
    }
}

/// A segmentation that has been opened.
pub(super) struct Opened {
    pub dataset: Dataset,
    /// Whether its segments are channels because they overlap.
    pub overlaps: bool,
}

impl Opened {
    fn new(dataset: Dataset, overlaps: bool) -> Result<Self> {
        let meta = Meta { keeps_to_its_slices: true, ..dataset.meta().clone() };
        Ok(Self { dataset: dataset.with_meta(meta)?, overlaps })
    }
}

/// Opens the segment `only` of a file, or all.
pub(super) fn open(store: Store, file: usize, only: Option<u16>, options: &OpenOptions) -> Result<Opened> {
    let scan = &store.scans[file];
    let path = &scan.file.path.clone();
    let refused = |problem| Error::format(path, problem);
    let Segmentation { kind, segments } = scan.segmentation().expect("its role is that");
    let numbers = Vec::from_iter(segments.keys().copied().filter(|&number| only.is_none_or(|only| only == number)));
    let mut layout = slices(Slice::all(&store.scans, file).collect(), *kind).map_err(refused)?;
    let lowest = layout.planes[0][0];
    // Only along an axis can a lone slice be given its place among the scan's.
    if layout.planes.len() == 1 && Slice::at(&store.scans, lowest).is_placed() && options.choice.wants_labels() {
        layout.axes.push(Axis::new('z', 1));
    }
    let is_chosen = |place: &Place| only.is_none() || scan.frames[place.frame].about.segment == only;
    layout.planes.iter_mut().for_each(|frames| frames.retain(is_chosen));
    let (layout, reading) = match *kind {
        Kind::LabelMap => (layout, Reading::Mapped(Mapping::NONE)),
        Kind::Fractional(full) if !options.choice.wants_labels() => {
            let scale = Scale { slope: 1.0 / f64::from(full), intercept: 0.0 };
            (in_channels(layout, scan, &numbers).map_err(refused)?, Reading::Mapped(Mapping::Line(scale)))
        }
        kind => return Labels::open(store, layout, lowest, kind, &numbers, &options.stop),
    };
    if layout.planes.iter().any(|frames| frames.len() > 1) {
        return Err(refused("several frames show the same segments in one place; export each time on its own".into()));
    }
    let dataset = Planes::open(path, store, layout.map(|frames| frames.first().copied()), lowest, reading)?;
    Opened::new(dataset, false)
}

/// The frames of each slice from the lowest to the highest. Empty slices are usually left out of the file.
fn slices(frames: Vec<Slice<'_>>, kind: Kind) -> Checked<Layout<Vec<Place>>> {
    let first = frames[0];
    let is_parallel = |slice: &Slice<'_>| super::series::are_alike(&first, slice);
    if !frames.iter().all(is_parallel) {
        return Err("its frames differ in orientation or pixel spacing; export it on one grid".into());
    }
    let mut layout = if frames.iter().all(Slice::is_placed) {
        let levels = positions::levels(frames);
        let indices = grid_indices(&levels, first.scan).ok_or("its frames lie on no even grid; export it on one")?;
        let mut planes = vec![Vec::new(); indices[levels.len() - 1] + 1];
        for (level, &index) in levels.iter().zip(&indices) {
            planes[index] = level.slices.clone();
        }
        Layout { step: positions::step(&levels, &indices)?, ..Layout::new(vec![Axis::new('z', planes.len())], planes) }
    } else {
        Layout::new(Vec::new(), [frames])
    };
    let segment = |slice: &Slice<'_>| slice.frame.about.segment.filter(|_| kind != Kind::LabelMap);
    for plane in &mut layout.planes {
        plane.sort_by_key(segment);
        if let Some([a, b]) = plane.windows(2).find(|pair| segment(&pair[0]) == segment(&pair[1])) {
            let [a, b] = [a, b].map(|slice| slice.place.frame + 1);
            return Err(format!(
                "the frames {a} and {b} show one segment, and no position tells them apart; export each time on its own"
            ));
        }
    }
    Ok(layout.map(|plane| plane.iter().map(|slice| slice.place).collect()))
}

/// The index of each level on the grid whose step is the stated one, or else the least gap or the thickness.
fn grid_indices(levels: &[Level<'_>], scan: &Scan) -> Option<Vec<usize>> {
    let gaps = positions::gaps(levels);
    let fit = |step: f64| {
        let mut indices = vec![0];
        for steps in gaps.iter().map(|gap| gap / step) {
            let index = *indices.last()? as f64 + steps.round();
            let fits = steps > 0.5 && (steps - steps.round()).abs() <= TOLERANCE && index < MAX_SLICES;
            indices.push(fits.then_some(index as usize)?);
        }
        Some(indices)
    };
    let least = gaps.iter().copied().fold(f64::INFINITY, f64::min);
    [scan.slice_step, Some(least), scan.thickness].into_iter().flatten().find_map(fit)
}

/// The same with a channel for each of the segments `numbers`.
fn in_channels(layout: Layout<Vec<Place>>, scan: &Scan, numbers: &[u16]) -> Checked<Layout<Vec<Place>>> {
    let depth = layout.planes.len();
    if numbers.len() * depth > MAX_FRAMES {
        return Err(format!(
            "{} segments in {depth} slices are too many to open as channels; choose one",
            numbers.len()
        ));
    }
    let mut planes = vec![Vec::new(); numbers.len() * depth];
    for (slice, frames) in layout.planes.iter().enumerate() {
        for &place in frames {
            let channel = numbers.partition_point(|&number| Some(number) < scan.frames[place.frame].about.segment);
            planes[channel * depth + slice].push(place);
        }
    }
    let axes = (numbers.len() > 1).then(|| Axis::new('c', numbers.len())).into_iter().chain(layout.axes).collect();
    Ok(Layout { axes, planes, ..layout })
}

/// An image in which each voxel has the number of its segment.
struct Labels {
    store: Store,
    planes: Vec<Vec<Place>>,
    kind: Kind,
    dtype: DType,
    lens: Vec<usize>,
    chunk: Vec<usize>,
}

impl Labels {
    fn open(
        store: Store,
        mut layout: Layout<Vec<Place>>,
        lowest: Place,
        kind: Kind,
        numbers: &[u16],
        stop: &Stop,
    ) -> Result<Opened> {
        let first = Slice::at(&store.scans, lowest);
        let path = &first.scan.file.path.clone();
        // Files rarely say whether their segments overlap, and may be wrong.
        let shared = layout.planes.par_iter().filter(|frames| frames.len() > 1);
        let overlaps =
            in_pool(|| shared.map(|frames| overlap(&store, frames, stop)).try_reduce(|| false, |a, b| Ok(a || b)))?;
        if overlaps {
            layout = in_channels(layout, first.scan, numbers).map_err(|problem| Error::format(path, problem))?;
        }
        let dtype = if numbers.iter().all(|&number| number < 256) { DType::U8 } else { DType::U16 };
        let meta = layout.meta(first, 1);
        let shape = layout.shape(first.scan, 1);
        let lens = shape[..layout.axes.len()].to_vec();
        let chunk = Vec::from_iter(lens.iter().map(|_| 1).chain(first.scan.size));
        let labels = Self { store, planes: layout.planes, kind, dtype, lens, chunk: chunk.clone() };
        let dataset = Dataset::new(Format::Dicom, meta, ChunkReader::new(path, dtype, &shape, &chunk, labels)?);
        Opened::new(dataset, overlaps)
    }
}

/// Whether two of the frames have a pixel in common.
fn overlap(store: &Store, frames: &[Place], stop: &Stop) -> Result<bool> {
    let mut union = store.cells(frames[0], stop)?.bytes;
    for &place in &frames[1..] {
        let mut is_shared = false;
        for (seen, &cell) in union.iter_mut().zip(store.cells(place, stop)?.bytes.iter()) {
            is_shared |= (*seen != 0) & (cell != 0);
            *seen |= cell;
        }
        if is_shared {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Chunks for Labels {
    fn decode(&self, index: &[usize], stop: &Stop) -> Result<Array> {
        fn paint<const SIZE: usize>(to: &mut [u8], cells: &[u8], label: [u8; SIZE]) {
            for (voxel, &cell) in to.as_chunks_mut().0.iter_mut().zip(cells) {
                *voxel = if cell == 0 { *voxel } else { label };
            }
        }
        let mut array = Array::zeros(self.dtype, &self.chunk)?;
        for &place in &self.planes[plane_number(index, &self.lens)] {
            let Slice { scan, frame, .. } = Slice::at(&self.store.scans, place);
            let cells = self.store.cells(place, stop)?.bytes;
            if let Kind::Fractional(full) = self.kind {
                check_whole(&scan.file.path, &cells, full)?;
            }
            match frame.about.segment.unwrap_or_default() {
                number if self.dtype == DType::U8 => paint(array.as_bytes_mut(), &cells, [number as u8]),
                number => paint(array.as_bytes_mut(), &cells, number.to_ne_bytes()),
            }
        }
        Ok(array)
    }
}

fn check_whole(path: &Path, cells: &[u8], full: u8) -> Result<()> {
    let Some(part) = cells.iter().find(|&&cell| cell != 0 && cell != full) else { return Ok(()) };
    let remedy = "use it as weights, or compare it with a threshold first";
    Err(Error::format(path, format!("it has fractions such as {part}/{full}, which are no labels; {remedy}")))
}
