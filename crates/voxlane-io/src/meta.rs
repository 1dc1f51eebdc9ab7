//! What a file says about its array.

use serde::{Deserialize, Serialize};
use voxlane::{Error, Result};

use crate::nifti;

/// The version of the JSON form. A new optional field does not raise it.
const VERSION: u64 = 1;

/// The names of an array's axes, the size of its voxels and its place in the world.
///
/// One that came from a file also holds details of that format, which are written again as long as `affine` and the
/// spatial `spacing` are unchanged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Meta {
    /// A letter for each axis, slowest first: `t`, `c`, `z`, `y`, `x`, or `q` where the meaning is unknown.
    pub axes: String,
    /// The distance between neighbours along each axis; 1 where the file gives none.
    pub spacing: Vec<f64>,
    /// The unit of `affine`, and of `spacing` along `z`, `y` and `x`, such as `mm` or `um`.
    pub unit: Option<String>,
    /// The unit of `spacing` along `t`, such as `s` or `ms`.
    pub time_unit: Option<String>,
    /// The matrix that takes an index `(x, y, z, 1)` to RAS world coordinates, as in nibabel.
    pub affine: Option<[[f64; 4]; 4]>,
    pub(crate) nifti: Option<nifti::Geometry>,
}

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
}

impl Meta {
    /// That of a bare array: the last three axes are `zyx`, any others `q`, and the spacing is 1, without a unit.
    pub fn plain(ndim: usize) -> Self {
        let axes = "q".repeat(ndim.saturating_sub(3)) + &"zyx"[3 - ndim.min(3)..];
        Self { axes, spacing: vec![1.0; ndim], unit: None, time_unit: None, affine: None, nifti: None }
    }

    /// Everything, format details included, as text for [`Meta::from_json`].
    pub fn to_json(&self) -> String {
        let Self { axes, spacing, unit, time_unit, affine, nifti } = self.clone();
        let stored = Stored { version: VERSION, axes, spacing, unit, time_unit, affine, nifti };
        serde_json::to_string(&stored).expect("numbers and strings always have a JSON form")
    }

    /// Reads what [`Meta::to_json`] wrote, in this release or an earlier one.
    pub fn from_json(text: &str) -> Result<Self> {
        let invalid = |error| Error::argument("meta", format!("the JSON does not describe an image: {error}"));
        let value: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
        if let Some(version) = value["version"].as_u64().filter(|&version| version > VERSION) {
            let problem = format!("version {version} is newer than the {VERSION} known here; upgrade Voxlane");
            return Err(Error::argument("meta", problem));
        }
        let Stored { axes, spacing, unit, time_unit, affine, nifti, .. } =
            serde_json::from_value(value).map_err(invalid)?;
        Ok(Self { axes, spacing, unit, time_unit, affine, nifti })
    }

    /// That of an array which has only these axes, in this order, such as a projection or a mean over time.
    ///
    /// If a spatial axis is left out, the others become `yx` or `x`, as in any picture or line. They keep their
    /// spacing, and the affine places them where the first slice was. It panics if there is no such axis.
    pub fn select(&self, axes: &[usize]) -> Self {
        let mut meta = self.clone();
        meta.axes = axes.iter().map(|&axis| char::from(self.axes.as_bytes()[axis])).collect();
        meta.spacing = axes.iter().map(|&axis| self.spacing[axis]).collect();
        meta.time_unit = meta.time_unit.filter(|_| meta.axes.contains('t'));
        // The affine's columns for the spatial axes that are kept, and then for the rest.
        let mut columns: Vec<usize> = meta.axes.chars().rev().filter_map(|letter| "xyz".find(letter)).collect();
        if columns.is_empty() {
            (meta.unit, meta.affine, meta.nifti) = (None, None, None);
        } else if columns.len() < self.axes.matches(['z', 'y', 'x']).count() {
            let mut names = "zyx"[3 - columns.len()..].chars();
            let rename = |letter| if "zyx".contains(letter) { names.next().unwrap_or(letter) } else { letter };
            meta.axes = meta.axes.chars().map(rename).collect();
            columns.extend(Vec::from_iter((0..4).filter(|column| !columns.contains(column))));
            meta.affine = self.affine.map(|rows| rows.map(|row| std::array::from_fn(|i| row[columns[i]])));
        }
        meta
    }

    /// The spacing along the axis `letter`, or 1 if there is no such axis.
    pub(crate) fn step(&self, letter: char) -> f64 {
        self.axes.find(letter).map_or(1.0, |axis| self.spacing[axis])
    }

    /// Checks that this can describe an array of `ndim` axes.
    pub(crate) fn check(&self, ndim: usize) -> Result<()> {
        let Self { axes, spacing, affine, .. } = self;
        let known = axes.chars().all(|letter| letter == 'q' || "tczyx".contains(letter));
        let repeated = "tczyx".chars().any(|letter| axes.matches(letter).count() > 1);
        if axes.len() != ndim || !known || repeated {
            let remedy = "give each its own letter of t, c, z, y, x, or q for an unknown one";
            return Err(Error::argument("axes", format!("{axes:?} does not name the array's {ndim} axes; {remedy}")));
        }
        if spacing.len() != ndim || !spacing.iter().all(|step| step.is_finite() && *step > 0.0) {
            let problem = format!("{spacing:?} does not fit; give a positive number for each of the {ndim} axes");
            return Err(Error::argument("spacing", problem));
        }
        match affine {
            Some(rows) if rows[3] != [0.0, 0.0, 0.0, 1.0] || !rows.as_flattened().iter().all(|v| v.is_finite()) => {
                Err(Error::argument("affine", format!("{rows:?} must be finite and end in the row 0, 0, 0, 1")))
            }
            _ => Ok(()),
        }
    }
}

/// Converts a length between two of the units `m`, `cm`, `mm`, `um` (or `µm`), `nm` and `angstrom`; `None` for any
/// other unit.
pub fn convert_length(length: f64, from: &str, to: &str) -> Option<f64> {
    let exponent = |unit: &str| match unit {
        "m" => Some(0i32),
        "cm" => Some(-2),
        "mm" => Some(-3),
        "um" | "\u{b5}m" | "\u{3bc}m" => Some(-6),
        "nm" => Some(-9),
        "angstrom" => Some(-10),
        _ => None,
    };
    let shift = exponent(from)? - exponent(to)?;
    // Positive powers of ten are exact, so the result is rounded once.
    let factor = 10u64.pow(shift.unsigned_abs()) as f64;
    Some(if shift < 0 { length / factor } else { length * factor })
}

/// A point or a step in the world.
pub(crate) type Vector = [f64; 3];

pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

/// The unit vector at right angles to both, by the right hand; not finite if they are parallel.
pub(crate) fn normal(a: Vector, b: Vector) -> Vector {
    let cross = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
    cross.map(|value| value / norm(cross))
}

/// Turns LPS into RAS, or RAS into LPS. Subtracting from zero avoids a negative zero.
pub(crate) fn flip_lps([x, y, z]: Vector) -> Vector {
    [0.0 - x, 0.0 - y, z]
}

/// The affine of the steps along x, y and z and the origin, if they are finite.
pub(crate) fn affine_of(columns: [Vector; 4]) -> Option<[[f64; 4]; 4]> {
    let row = |i: usize| columns.map(|column| column[i]);
    columns.as_flattened().iter().all(|v| v.is_finite()).then(|| [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]])
}

/// The steps along x, y and z, and the origin.
pub(crate) fn columns_of(affine: [[f64; 4]; 4]) -> [Vector; 4] {
    std::array::from_fn(|i| [affine[0][i], affine[1][i], affine[2][i]])
}

/// `step` if it can be a spacing.
pub(crate) fn valid_step(step: f64) -> Option<f64> {
    (step.is_finite() && step > 0.0).then_some(step)
}
