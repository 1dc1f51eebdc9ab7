//! A private tag with what the description cannot hold: the affine, exact spacing, and axes of length 1.

use serde::{Deserialize, Serialize};
use voxlane::MAX_AXES;

use super::series::{Series, unit_name};
use crate::Meta;

const VERSION: u64 = 1;

/// The shape, axes, spacing and units that the ordinary tags give.
type Public = (Vec<usize>, String, Vec<f64>, Option<String>, Option<String>);

#[derive(Serialize, Deserialize)]
struct Record {
    voxlane: u64,
    /// As they were when written. If they differ now, another program has changed the image.
    public: Public,
    shape: Vec<usize>,
    meta: String,
}

fn public(series: &Series) -> Public {
    let Meta { axes, spacing, unit, time_unit, .. } = series.meta();
    (series.shape(), axes, spacing, unit, time_unit)
}

/// The tag's text, for a file whose ordinary tags give `series`.
pub(super) fn record(series: &Series, shape: &[usize], meta: &Meta) -> String {
    let record =
        Record { voxlane: VERSION, public: public(series), shape: shape.to_vec(), meta: crate::meta::to_json(meta) };
    serde_json::to_string(&record).expect("numbers and strings always have a JSON form")
}

/// What was recorded, if it still describes `series`.
pub(super) fn recall(text: &str, series: &Series) -> Option<(Vec<usize>, Meta)> {
    let Record { voxlane, public: mut written, shape, meta } = serde_json::from_str(text).ok()?;
    for unit in [&mut written.3, &mut written.4] {
        *unit = unit.as_deref().and_then(unit_name);
    }
    let meta = crate::meta::from_json(&meta).ok()?;
    let long = |shape: &[usize]| shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>();
    let fits = shape.len() <= MAX_AXES && long(&shape) == long(&series.shape()) && meta.check(shape.len()).is_ok();
    (voxlane == VERSION && written == public(series) && fits).then_some((shape, meta))
}
