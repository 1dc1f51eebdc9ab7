//! BigDataViewer: a dataset for each time point, setup and level, which an XML file beside it describes.

use std::path::Path;

use voxlane::{Array, DType, Error, Meta, Result, Source};

use super::object::Object;
use super::variable::Variable;
use super::voxels::stack;
use crate::input::Input;
use crate::meaning::Meaning;
use crate::{Dataset, OpenOptions, Series};

/// The most bytes of the XML file.
const MAX_XML: usize = 256 << 20;

/// A channel, angle or tile, with the time points that have it.
struct Setup {
    name: String,
    points: Vec<Object>,
}

pub(super) fn recognises(root: &Object) -> Result<bool> {
    let Some(first) = root.numbered("s")?.into_iter().next() else { return Ok(false) };
    let Some(setup) = root.find(&first)? else { return Ok(false) };
    let links = setup.links()?;
    Ok(links.contains_key("resolutions") && links.contains_key("subdivisions"))
}

fn cells(point: &Object, level: usize) -> Result<Variable> {
    Variable::new(point.get(&format!("{level}/cells"))?, "cells")
}

impl Setup {
    fn new(root: &Object, name: String) -> Result<Self> {
        let point = |time: &String| root.find(&format!("{time}/{name}")).transpose();
        Ok(Self { points: root.numbered("t")?.iter().filter_map(point).collect::<Result<_>>()?, name })
    }

    fn shape(&self, level: usize) -> Result<Vec<usize>> {
        Ok([vec![self.points.len()], cells(&self.points[0], level)?.shape].concat())
    }
}

/// How many voxels of the finest level one of `level` spans along x, y and z.
fn factors(setup: &Object, level: usize) -> Result<Vec<f64>> {
    let table = Variable::new(setup.get("resolutions")?, "resolutions")?;
    if !matches!(table.shape[..], [levels, 3] if level < levels) {
        return Err(setup.file.input.damaged(format!("its resolutions lack the level {level}")));
    }
    let stored = table.voxels()?.into_dataset(&table.shape, Meta::plain(2))?;
    let mut row = Array::zeros(stored.dtype(), &[1, 3])?;
    stored.read(&[level, 0], &mut row.view_mut())?;
    Ok((0..3).map(|axis| row.view().get(&[0, axis]).to_f64()).collect())
}

/// The size of a voxel along x, y and z, and its unit, if the XML file of `path` gives them for this setup.
fn voxel_size(path: &Path, setup: &str) -> Result<Option<(Vec<f64>, String)>> {
    fn child<'a, 'b>(node: roxmltree::Node<'a, 'b>, name: &str) -> Option<roxmltree::Node<'a, 'b>> {
        node.children().find(|child| child.has_tag_name(name))
    }

    let xml = path.with_extension("xml");
    if xml == path || !xml.is_file() {
        return Ok(None);
    }
    let bytes = Input::open_plain(&xml)?.head(MAX_XML)?;
    let text = String::from_utf8_lossy(&bytes);
    let document = roxmltree::Document::parse(&text)
        .map_err(|error| Error::format(&xml, format!("it is not valid XML ({error}); correct or remove it")))?;
    let id = |node| child(node, "id")?.text()?.trim().parse::<u64>().ok();
    let own =
        document.descendants().find(|&node| node.has_tag_name("ViewSetup") && id(node) == setup[1..].parse().ok());
    Ok(own.and_then(|own| {
        let voxel = child(own, "voxelSize")?;
        let size = child(voxel, "size")?.text()?.split_whitespace().map(|step| step.parse().ok());
        Some((size.collect::<Option<_>>()?, child(voxel, "unit")?.text()?.trim().into()))
    }))
}

fn meta(root: &Object, setup: &str, level: usize) -> Result<Meta> {
    let (size, unit) = voxel_size(root.file.path(), setup)?.unzip();
    let factors = factors(&root.get(setup)?, level)?;
    let steps = size.unwrap_or(vec![1.0; 3]).into_iter().zip(factors).map(|(size, factor)| size * factor);
    let spacing = steps.chain([1.0]).rev().collect();
    let unit = unit.filter(|unit| !["px", "pixel", "pixels"].contains(&&unit[..]));
    let meta = Meta { axes: "tzyx".into(), spacing, unit, ..Meta::plain(4) };
    meta.check(4).map_err(|_| root.file.input.damaged(format!("its voxels cannot measure {:?}", meta.spacing)))?;
    Ok(meta)
}

pub(super) fn open(root: &Object, options: &OpenOptions) -> Result<Dataset> {
    let path = root.file.path();
    let mut setups: Vec<Setup> =
        root.numbered("s")?.into_iter().map(|name| Setup::new(root, name)).collect::<Result<_>>()?;
    setups.retain(|setup| !setup.points.is_empty());
    let series = |setup: &Setup| {
        let shape = Vec::from_iter(setup.shape(0)?.iter().map(usize::to_string)).join(" x ");
        Ok(Series::new(format!("/{}", setup.name), shape))
    };
    let setup = &setups[options.choice.series(path, setups.iter().map(series).collect::<Result<_>>()?)?];
    let count = setup.points[0].numbered("")?.len().max(1);
    let shapes: Vec<Vec<usize>> = (0..count).map(|level| setup.shape(level)).collect::<Result<_>>()?;
    let level = options.choice.level(path, shapes.clone())?;
    let parts = setup.points.iter().map(|point| cells(point, level)?.voxels()).collect::<Result<_>>()?;
    let (times, volume) = shapes[level].split_at(1);
    let stored = stack(parts, times, volume, meta(root, &setup.name, level)?)?;
    // Java has no unsigned types, so unsigned values are stored as i16.
    let is_signed = root.attributes_of(&setup.name)?.text("dataType") == Some("int16");
    Meaning { flips_sign: stored.dtype() == DType::I16 && !is_signed, ..Meaning::default() }
        .apply(path, stored, options)
}
