//! 3D Slicer's segmentations, which keep segments that may overlap in layers along a further axis.

use std::collections::HashSet;
use std::path::PathBuf;

use bytemuck::{Pod, pod_read_unaligned};
use voxlane::{Array, DType, Error, Result, Source, View, ViewMut};

use crate::dataset::Decoder;
use crate::fields::Fields;
use crate::stop::Stop;
use crate::tiles::slabs;
use crate::{Dataset, OpenOptions, Series};

/// About as many stored elements are merged at a time.
const SLAB: usize = 4 << 20;

struct Segment {
    name: String,
    layer: usize,
    /// What its voxels are in the layer. In older files each segment has a layer, and is all of it that is not 0.
    value: Option<u32>,
    /// Its label, which no other segment has.
    number: u32,
}

/// The segments that the header's `pairs` describe. They keep their values as labels unless two share one.
fn segments(pairs: &Fields, layers: usize) -> Result<Vec<Segment>> {
    let mut found = Vec::new();
    let mut places = HashSet::new();
    for index in 0.. {
        let key = |name: &str| format!("Segment{index}_{name}");
        if ["ID", "Name", "LabelValue"].iter().all(|name| pairs.get(&key(name)).is_none()) {
            break;
        }
        let name = pairs.get(&key("Name")).or(pairs.get(&key("ID"))).unwrap_or_default().into();
        let value = pairs.number(&key("LabelValue"))?;
        let layer = pairs.number(&key("Layer"))?.unwrap_or(if value.is_some() && layers == 1 { 0 } else { index });
        if layer >= layers {
            return Err(pairs.invalid(&key("Layer")));
        }
        if value == Some(0) || !places.insert((layer, value)) {
            return Err(pairs.invalid(&key("LabelValue")));
        }
        found.push(Segment { name, layer, value, number: index as u32 + 1 });
    }
    if HashSet::<u32>::from_iter(found.iter().filter_map(|segment| segment.value)).len() == found.len() {
        found.iter_mut().for_each(|segment| segment.number = segment.value.unwrap_or_default());
    }
    Ok(found)
}

/// Each layer, and then each segment.
fn series(segments: &[Segment], layers: usize) -> Vec<Series> {
    let mut counts = vec![0; layers];
    segments.iter().for_each(|segment| counts[segment.layer] += 1);
    let layer = |(index, count)| Series::new(format!("layer {index}"), format!("{count} of the segments"));
    let segment = |own: &Segment| Series::new(&own.name, format!("label {} in layer {}", own.number, own.layer));
    counts.iter().enumerate().map(layer).chain(segments.iter().map(segment)).collect()
}

/// The labels of a segmentation if they, a layer or a segment are asked for, and else the file as it is.
pub(super) fn chosen(pairs: &Fields, file: Dataset, options: &OpenOptions) -> Result<Dataset> {
    /// A further layer holds a further segment, and a header has room for fewer than this.
    const MAX_LAYERS: usize = 1 << 20;

    let choice = &options.choice;
    let spatial = file.meta().spatial();
    let others = Vec::from_iter((0..file.shape().len()).filter(|axis| !spatial.contains(axis)));
    let layers = others.first().map_or(1, |&axis| file.shape()[axis]);
    let is_described = ["ID", "Name", "LabelValue"].iter().any(|name| pairs.get(&format!("Segment0_{name}")).is_some());
    if !is_described || others.len() > 1 || layers > MAX_LAYERS {
        return Ok(file);
    }
    let found = segments(pairs, layers);
    if choice.series.is_none() && (others.is_empty() || !choice.wants_labels()) {
        choice.offered().series = found.map_or(Vec::new(), |found| series(&found, layers));
        return Ok(file);
    }
    let mut segments = found?;
    check_is_binary(pairs, file.dtype())?;
    let dtype = match segments.iter().map(|segment| segment.number).max() {
        Some(0x1_0000..) => DType::U32,
        Some(0x100..) => DType::U16,
        _ => DType::U8,
    };
    let listed = series(&segments, layers);
    match choice.series.is_some().then(|| choice.series(&pairs.path, listed.clone())).transpose()? {
        None => choice.offered().series = listed,
        Some(layer) if layer < layers => segments.retain(|segment| segment.layer == layer),
        Some(index) => segments = vec![segments.swap_remove(index - layers)],
    }
    let meta = crate::Meta { keeps_to_its_slices: true, ..file.meta().keeping(&spatial) };
    let shape = spatial.iter().map(|&axis| file.shape()[axis]).collect();
    let mut layers = Vec::from_iter((0..layers).map(|_| Vec::new()));
    segments.sort_by_key(|segment| segment.value);
    segments.into_iter().for_each(|segment| layers[segment.layer].push(segment));
    let path = pairs.path.clone();
    file.through(|file| Merged { file, path, layer_axis: others.first().copied(), layers, shape, dtype })
        .with_meta(meta)
}

fn check_is_binary(pairs: &Fields, dtype: DType) -> Result<()> {
    let remedy = "save it from Slicer as a binary labelmap";
    for key in ["Segmentation_MasterRepresentation", "Segmentation_SourceRepresentation"] {
        if pairs.get(key).is_some_and(|kind| kind.starts_with("Fractional")) {
            return Err(pairs.unsupported(key, remedy));
        }
    }
    match dtype {
        DType::U8 | DType::I8 | DType::U16 | DType::I16 | DType::U32 | DType::I32 => Ok(()),
        _ => Err(Error::format(&pairs.path, format!("a segmentation of {dtype} is not supported; {remedy}"))),
    }
}

/// One image of labels from the layers.
struct Merged {
    file: Dataset,
    path: PathBuf,
    layer_axis: Option<usize>,
    /// The chosen segments of each layer, by value.
    layers: Vec<Vec<Segment>>,
    shape: Vec<usize>,
    dtype: DType,
}

impl Merged {
    /// The stored elements of a box, with the layers running fastest.
    fn stored(&self, start: &[usize], shape: &[usize], stop: &Stop) -> Result<Array> {
        let [mut start, mut shape] = [start.to_vec(), shape.to_vec()];
        let axis = self.layer_axis.unwrap_or(shape.len());
        if self.layer_axis.is_some() {
            start.insert(axis, 0);
            shape.insert(axis, self.layers.len());
        }
        let mut stored = Array::zeros(self.file.dtype(), &shape)?;
        self.file.clone().with_stop(stop.clone()).read(&start, &mut stored.view_mut())?;
        if axis + 1 >= shape.len() {
            return Ok(stored);
        }
        let order = Vec::from_iter((0..shape.len()).filter(|&own| own != axis).chain([axis]));
        stored.view().permuted(&order).to_array()
    }

    /// The label of each voxel. Signed elements are taken by their bits.
    fn merge<T: Pod + Into<u32>>(&self, stored: &[u8]) -> Result<Vec<u32>> {
        let mut labels = vec![0; stored.len() / size_of::<T>() / self.layers.len()];
        for (label, voxel) in labels.iter_mut().zip(stored.chunks_exact(size_of::<T>() * self.layers.len())) {
            let mut owner: Option<&Segment> = None;
            for (element, layer) in voxel.chunks_exact(size_of::<T>()).zip(&self.layers) {
                let value = pod_read_unaligned::<T>(element).into();
                let Some(segment) = (value != 0).then(|| find(layer, value)).flatten() else { continue };
                if let Some(other) = owner.replace(segment) {
                    return Err(self.overlap(other, segment));
                }
                *label = segment.number;
            }
        }
        Ok(labels)
    }

    fn overlap(&self, one: &Segment, other: &Segment) -> Error {
        let problem = format!("the segments {:?} and {:?} of {:?} overlap", one.name, other.name, self.path);
        let remedy = format!("choose one by its name, or a layer by its number from 0 to {}", self.layers.len() - 1);
        Error::argument("series", format!("{problem}, so one image of labels cannot hold them; {remedy}"))
    }
}

fn find(layer: &[Segment], value: u32) -> Option<&Segment> {
    let index = layer.binary_search_by_key(&Some(value), |segment| segment.value).unwrap_or(0);
    layer.get(index).filter(|segment| segment.value.is_none_or(|own| own == value))
}

fn narrowed<T>(labels: Vec<u32>, narrow: impl Fn(u32) -> T) -> Vec<T> {
    labels.into_iter().map(narrow).collect()
}

impl Decoder for Merged {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let shape = into.shape().to_vec();
        for slab in slabs(&shape, SLAB / self.layers.len()) {
            let stored = self.stored(&slab.start_from(start), &slab.shape, stop)?;
            let labels = match stored.dtype().size() {
                1 => self.merge::<u8>(stored.as_bytes()),
                2 => self.merge::<u16>(stored.as_bytes()),
                _ => self.merge::<u32>(stored.as_bytes()),
            }?;
            let mut part = into.slice_mut(&slab.start, &slab.shape);
            match self.dtype {
                DType::U8 => part.copy_from(&View::from_slice(&narrowed(labels, |label| label as u8), &slab.shape)?),
                DType::U16 => part.copy_from(&View::from_slice(&narrowed(labels, |label| label as u16), &slab.shape)?),
                _ => part.copy_from(&View::from_slice(&labels, &slab.shape)?),
            }
        }
        Ok(())
    }
}
