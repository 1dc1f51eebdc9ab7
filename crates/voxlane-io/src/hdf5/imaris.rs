//! Imaris: a padded dataset for each level, time point and channel.

use voxlane::internal::affine_of;
use voxlane::{Meta, Result};

use super::attributes::Attributes;
use super::object::Object;
use super::variable::Variable;
use super::voxels::stack;
use crate::cf::Clock;
use crate::{Dataset, OpenOptions, Series};

const LEVEL: &str = "ResolutionLevel ";
const TIME_POINT: &str = "TimePoint ";
const CHANNEL: &str = "Channel ";

/// One level of an image.
struct Level {
    group: Object,
    /// In the order `tczyx`, without padding.
    shape: Vec<usize>,
}

pub(super) fn recognises(root: &Object) -> Result<bool> {
    let links = root.links()?;
    let has_groups = links.contains_key("DataSet") && links.contains_key("DataSetInfo");
    Ok(has_groups && !root.get("DataSet")?.numbered(LEVEL)?.is_empty())
}

impl Level {
    fn new(group: Object) -> Result<Self> {
        let first = group.get("TimePoint 0")?;
        let channel = first.get("Channel 0")?;
        let attributes = channel.attributes()?;
        let padded = Variable::new(channel.get("Data")?, "Data")?.shape;
        let mut shape = vec![group.numbered(TIME_POINT)?.len(), first.numbered(CHANNEL)?.len()];
        for (axis, name) in ["ImageSizeZ", "ImageSizeY", "ImageSizeX"].into_iter().enumerate() {
            let fits = |len: &usize| padded.len() == 3 && (1..=padded[axis]).contains(len);
            let len = attributes.number(name).map(|len| len as usize).filter(fits);
            shape.push(len.ok_or_else(|| group.file.input.damaged(format!("its {name} does not fit {padded:?}")))?);
        }
        Ok(Self { group, shape })
    }

    fn open(&self, meta: Meta) -> Result<Dataset> {
        let mut parts = Vec::new();
        for time in 0..self.shape[0] {
            let point = self.group.get(&format!("{TIME_POINT}{time}"))?;
            for channel in 0..point.numbered(CHANNEL)?.len().max(self.shape[1]) {
                let name = format!("{CHANNEL}{channel}/Data");
                parts.push(Variable::new(point.get(&name)?, name)?.voxels()?);
            }
        }
        stack(parts, &self.shape[..2], &self.shape[2..], meta)
    }
}

/// The seconds from the first time point to each, if they are given and rise.
fn times(info: &Attributes, count: usize) -> Option<Vec<f64>> {
    let moment = |number: usize| {
        let date = info.text(&format!("TimePoint{number}"))?;
        Some(Clock::parse(&format!("s since {date}"), "")?.epoch)
    };
    let first = moment(1)?;
    // Imaris counts milliseconds.
    let elapsed = |number: usize| Some(((moment(number)? - first) * 1e3).round() / 1e3);
    let times: Vec<f64> = (1..=count).map(elapsed).collect::<Option<_>>()?;
    (count > 1 && times.is_sorted_by(|a, b| a < b)).then_some(times)
}

/// The extents are the outer faces of the outermost voxels, and the same for every level.
fn meta(info: &Object, shape: &[usize]) -> Result<Meta> {
    let image = info.attributes_of("Image")?;
    let mut meta = Meta { axes: "tczyx".into(), ..Meta::plain(5) };
    let step_and_centre = |number: usize| {
        let least = image.number(&format!("ExtMin{number}"))?;
        let step = (image.number(&format!("ExtMax{number}"))? - least) / shape[4 - number] as f64;
        // A single plane may have no thickness.
        let step = if step == 0.0 && shape[4 - number] == 1 { 1.0 } else { step };
        step.is_normal().then_some((step, least + step / 2.0))
    };
    if let [Some((x, left)), Some((y, top)), Some((z, front))] = [0, 1, 2].map(step_and_centre) {
        meta.spacing = vec![1.0, 1.0, z.abs(), y.abs(), x.abs()];
        meta.affine = affine_of([[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z], [left, top, front]]);
        meta.unit = Some(image.text("Unit").filter(|unit| !unit.is_empty()).unwrap_or("um").into());
    }
    if let Some(times) = times(&info.attributes_of("TimeInfo")?, shape[0]) {
        meta.spacing[0] = times[shape[0] - 1] / (shape[0] - 1) as f64;
        meta.time_unit = Some("s".into());
        meta.times = Some(times.into());
    }
    Ok(meta)
}

pub(super) fn open(root: &Object, options: &OpenOptions) -> Result<Dataset> {
    let path = root.file.path();
    let names = [vec!["DataSet".into()], root.numbered("DataSet")?].concat();
    let series = |name: &String| {
        let Level { group, shape } = Level::new(root.get(name)?.get("ResolutionLevel 0")?)?;
        let element = Variable::new(group.get("TimePoint 0/Channel 0/Data")?, "Data")?.element;
        Ok(Series::of_array(format!("/{name}"), &shape, element))
    };
    let name = &names[options.choice.series(path, names.iter().map(series).collect::<Result<_>>()?)?];
    let image = root.get(name)?;
    let level = |number| Level::new(image.get(&format!("{LEVEL}{number}"))?);
    let levels: Vec<Level> = (0..image.numbered(LEVEL)?.len()).map(level).collect::<Result<_>>()?;
    let level = &levels[options.choice.level(path, levels.iter().map(|level| level.shape.clone()).collect())?];
    level.open(meta(&root.get(&name.replace("DataSet", "DataSetInfo"))?, &level.shape)?)
}
