//! The stored form of an image's axes and geometry, and what the formats share to read them.

use serde::{Deserialize, Serialize};
pub(crate) use voxlane::internal::{Vector, affine_of, columns_of, convert_length, dot, norm, normal};
use voxlane::{Channel, Error, Meta, Result};

use crate::nifti;

/// The version of the JSON form. A new optional field does not raise it.
const VERSION: u64 = 1;

/// The JSON form.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    axes: String,
    spacing: Vec<f64>,
    unit: Option<String>,
    time_unit: Option<String>,
    affine: Option<[[f64; 4]; 4]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nifti: Option<nifti::Geometry>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_to_its_slices: bool,
    /// The name and the colour of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    channels: Vec<(Option<String>, Option<[u8; 3]>)>,
}

/// The axes, the geometry and a format's details, as text for [`from_json`].
pub fn to_json(meta: &Meta) -> String {
    let Meta { axes, spacing, unit, time_unit, affine, keeps_to_its_slices, .. } = meta.clone();
    let stored = Stored {
        version: VERSION,
        axes,
        spacing,
        unit,
        time_unit,
        affine,
        nifti: nifti::Geometry::of(meta),
        keeps_to_its_slices,
        channels: meta.channels.iter().map(|own| (own.name.clone(), own.color)).collect(),
    };
    serde_json::to_string(&stored).expect("numbers and strings always have a JSON form")
}

/// Reads what [`to_json`] wrote, in this release or an earlier one.
pub fn from_json(text: &str) -> Result<Meta> {
    let invalid = |error| Error::argument("meta", format!("the JSON does not describe an image: {error}"));
    let value: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
    if let Some(version) = value["version"].as_u64().filter(|&version| version > VERSION) {
        let problem = format!("version {version} is newer than the {VERSION} known here; upgrade Voxlane");
        return Err(Error::argument("meta", problem));
    }
    let Stored { axes, spacing, unit, time_unit, affine, nifti, keeps_to_its_slices, channels, .. } =
        serde_json::from_value(value).map_err(invalid)?;
    let channels = channels.into_iter().map(|(name, color)| Channel { name, color }).collect();
    let meta = Meta { axes, spacing, unit, time_unit, affine, keeps_to_its_slices, channels, ..Meta::default() };
    Ok(nifti.iter().fold(meta, |meta, geometry| geometry.kept_in(meta)))
}

/// Turns LPS into RAS, or RAS into LPS. Subtracting from zero avoids a negative zero.
pub(crate) fn flip_lps([x, y, z]: Vector) -> Vector {
    [0.0 - x, 0.0 - y, z]
}

/// `step` if it can be a spacing.
pub(crate) fn valid_step(step: f64) -> Option<f64> {
    (step.is_finite() && step > 0.0).then_some(step)
}
