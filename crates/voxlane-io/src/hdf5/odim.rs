//! ODIM, the weather radars' format: a dataset for each sweep or product and quantity.

use voxlane::{Dimension, Meta, Result, Scalar, Ticks};

use super::attributes::Attributes;
use super::object::Object;
use super::variable::Variable;
use crate::meaning::Meaning;
use crate::raw::Scale;
use crate::{Dataset, OpenOptions, Series};

/// The quantities of which there is none where nothing was detected. Any other, such as a velocity or a reflectivity in
/// decibels, has no finite value there.
const AMOUNTS: [&str; 4] = ["RATE", "URATE", "ACRR", "VIL"];

/// A quantity, or the quality of one.
struct Field {
    variable: Variable,
    about: About,
}

/// The attributes in the subgroups `what`, `where` and `how`, of a group and of those above it.
#[derive(Default)]
struct About {
    what: Attributes,
    place: Attributes,
    how: Attributes,
}

pub(super) fn recognises(root: &Object) -> Result<bool> {
    let links = root.links()?;
    Ok(links.contains_key("what") && links.contains_key("dataset1") && root.find("dataset1/data1/data")?.is_some())
}

impl About {
    /// That of `group`, which lies in the one that this describes.
    fn within(&self, group: &Object) -> Result<Self> {
        let merged = |outer: &Attributes, name: &str| {
            Result::Ok(Attributes(outer.0.clone().into_iter().chain(group.attributes_of(name)?.0).collect()))
        };
        Ok(Self {
            what: merged(&self.what, "what")?,
            place: merged(&self.place, "where")?,
            how: merged(&self.how, "how")?,
        })
    }

    /// Without what holds only for a quantity, and not for its quality.
    fn of_quality(&self) -> Self {
        Self { place: Attributes(self.place.0.clone()), how: Attributes(self.how.0.clone()), ..Self::default() }
    }

    fn meaning(&self) -> Meaning {
        let number = |name: &str| self.what.number(name);
        let scale = Scale { slope: number("gain").unwrap_or(1.0), intercept: number("offset").unwrap_or(0.0) };
        let [nodata, undetect] = ["nodata", "undetect"].map(|name| number(name).map(Scalar::Float));
        let is_amount = self.what.text("quantity").is_some_and(|quantity| AMOUNTS.contains(&quantity));
        Meaning {
            scale: Some(scale),
            missing: nodata.into_iter().chain(undetect.filter(|_| !is_amount)).collect(),
            zero: undetect.filter(|_| is_amount),
            ..Meaning::default()
        }
    }

    /// That of a sweep of so many `rays`, whose steps are in degrees and in metres.
    fn polar(&self, rays: usize, has_metres: bool) -> Option<Meta> {
        let bin = self.place.number("rscale").filter(|bin| bin.is_normal() && *bin > 0.0)?;
        let start = self.place.number("rstart").unwrap_or(0.0) * if has_metres { 1.0 } else { 1e3 };
        let dimension = |name: &str, unit: &str, edge: f64, step: f64| Dimension {
            name: name.into(),
            ticks: Ticks::Even { first: edge + step / 2.0, step },
            unit: Some(unit.into()),
        };
        let turn = 360.0 / rays.max(1) as f64;
        let is_circle = !["startaz", "az_angle", "angles"].iter().any(|name| self.place.has(name));
        let rays = match is_circle {
            true => dimension("azimuth", "degrees", self.how.number("astart").unwrap_or(0.0), turn),
            false => Dimension { name: "ray".into(), ticks: Ticks::Absent, unit: None },
        };
        let dimensions = Some(vec![rays, dimension("range", "m", start, bin)]);
        Some(Meta { spacing: vec![if is_circle { turn } else { 1.0 }, bin], dimensions, ..Meta::plain(2) })
    }

    /// That of a map.
    fn cartesian(&self) -> Option<Meta> {
        let spacing = vec![self.place.number("yscale")?, self.place.number("xscale")?];
        Some(Meta { spacing, unit: Some("m".into()), ..Meta::plain(2) }).filter(|meta| meta.check(2).is_ok())
    }
}

impl Field {
    fn series(&self) -> Series {
        let About { what, place, how } = &self.about;
        let quantity = what.text("quantity").or(how.text("task")).unwrap_or("quality");
        let elevation = place.number("elangle").map(|angle| format!(" at {} degrees", angle as f32));
        let Series { name, about } = self.variable.series();
        Series::new(name, format!("{quantity}{}, {about}", elevation.unwrap_or_default()))
    }
}

/// Adds the fields in the subgroups of `group`, which lies at `path`, whose names start with one of `prefixes`.
fn collect(group: &Object, path: &str, about: &About, prefixes: &[&str], fields: &mut Vec<Field>) -> Result<()> {
    for &prefix in prefixes {
        for name in group.numbered(prefix)? {
            let member = group.get(&name)?;
            let path = format!("{path}/{name}");
            let about =
                if prefix == "quality" { about.of_quality().within(&member)? } else { about.within(&member)? };
            let at = fields.len();
            let inner: &[&str] = match prefix {
                "dataset" => &["data", "quality"],
                "data" => &["quality"],
                _ => &[],
            };
            collect(&member, &path, &about, inner, fields)?;
            if let Some(data) = member.find("data")?.filter(Object::is_dataset) {
                fields.insert(at, Field { variable: Variable::new(data, format!("{path}/data"))?, about });
            }
        }
    }
    Ok(())
}

pub(super) fn open(root: &Object, options: &OpenOptions) -> Result<Dataset> {
    let path = root.file.path();
    let mut fields = Vec::new();
    collect(root, "", &About::default().within(root)?, &["dataset"], &mut fields)?;
    let Field { variable, about } = &fields[options.choice.series(path, fields.iter().map(Field::series).collect())?];
    // The range starts in kilometres until version 2.4.
    let has_metres = root.attributes()?.text("Conventions").is_some_and(|version| version >= "ODIM_H5/V2_4");
    let meta = match variable.shape[..] {
        [rays, _] => about.polar(rays, has_metres).or_else(|| about.cartesian()),
        _ => None,
    };
    let meta = meta.unwrap_or_else(|| Meta::guessed(variable.shape.len()));
    about.meaning().apply(path, variable.voxels()?.into_dataset(&variable.shape, meta)?, options)
}
