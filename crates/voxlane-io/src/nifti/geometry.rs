//! NIfTI's spacing, units and two transforms, to and from [`Meta`].

use serde::{Deserialize, Serialize};
use voxlane::internal::convert_time;

use super::header::{DIM_INFO, FORM_CODES, Header, PIXDIM, QFORM, SFORM, TOFFSET, XYZT_UNITS};
use super::qform::{Rigid, is_edge_on};
use crate::Meta;
use crate::meta::{columns_of, convert_length};

/// The letters of NIfTI's seven dimensions, slowest first.
const AXES: &str = "qqctzyx";
const SPACE_UNITS: &[(u8, &str)] = &[(1, "m"), (2, "mm"), (3, "um")];
const TIME_UNITS: &[(u8, &str)] = &[(8, "s"), (16, "ms"), (24, "us"), (32, "Hz"), (40, "ppm"), (48, "rad/s")];
/// The form code for "aligned to something else", which claims the least.
const ALIGNED: f64 = 2.0;

/// The fields that place a NIfTI array, as they were stored. All are finite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Geometry {
    pub(super) version2: bool,
    /// The qform's handedness, and the spacing from x on.
    pixdim: [f64; 8],
    qform_code: f64,
    /// The quaternion's b, c and d, and the origin.
    qform: [f64; 6],
    sform_code: f64,
    sform: [f64; 12],
    toffset: f64,
    dim_info: f64,
}

/// The axes and geometry of an array of `ndim` axes, from 1 to 7.
pub(super) fn read(header: &Header, ndim: usize) -> Meta {
    fn form<const N: usize>(code: f64, numbers: [f64; N]) -> (f64, [f64; N]) {
        if numbers.iter().all(|number| number.is_finite()) { (code, numbers) } else { (0.0, [0.0; N]) }
    }
    let finite = |number: f64| if number.is_finite() { number } else { 0.0 };
    let [qform_code, sform_code] = header.get(FORM_CODES);
    let (qform_code, qform) = form(qform_code, header.get(QFORM));
    let (sform_code, sform) = form(sform_code, header.get(SFORM));
    let ([toffset], [dim_info], [units]) =
        (header.get(TOFFSET).map(finite), header.get(DIM_INFO), header.get(XYZT_UNITS));
    let (version2, pixdim) = (header.version2, header.get(PIXDIM).map(finite));
    let geometry = Geometry { version2, pixdim, qform_code, qform, sform_code, sform, toffset, dim_info };
    let name = |units: &[(u8, &str)], code| units.iter().find(|unit| unit.0 == code).map(|unit| unit.1.to_owned());
    geometry.kept_in(Meta {
        axes: AXES[AXES.len() - ndim..].into(),
        spacing: (1..=ndim).rev().map(|dim| geometry.step(dim)).collect(),
        unit: name(SPACE_UNITS, units as u8 & 0x07),
        time_unit: name(TIME_UNITS, units as u8 & 0x38),
        affine: geometry.affine(),
        ..Meta::default()
    })
}

/// The axes of a file for an array with `axes`: each named one in NIfTI's place for it, and each unknown one in the
/// next free place. Too many axes are left as they are.
pub(super) fn letters(axes: &str) -> String {
    let names: Vec<char> = AXES.chars().rev().collect();
    let mut places: Vec<Option<char>> =
        names.iter().map(|&name| (name != 'q' && axes.contains(name)).then_some(name)).collect();
    let mut next = 0;
    for letter in axes.chars().rev() {
        let place = match letter {
            'q' => (next..names.len()).chain(0..next).find(|&place| places[place].is_none()),
            _ => names.iter().position(|&name| name == letter),
        };
        let Some(place) = place else { return axes.into() };
        (places[place], next) = (Some(letter), place + 1);
    }
    let used = places.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    (0..used).rev().map(|place| places[place].unwrap_or(names[place])).collect()
}

/// Whether it is a picture that ITK would refuse without a third axis, as a coronal one is.
pub(super) fn is_upright_picture(meta: &Meta) -> bool {
    letters(&meta.axes).len() == 2 && meta.affine.map(columns_of).is_some_and(|[x, y, z, _]| is_edge_on([x, y, z]))
}

/// The same in units that NIfTI has: one that it lacks becomes the nearest.
fn in_own_units(meta: &Meta) -> Meta {
    let mut own = meta.clone();
    let given = meta.unit.as_deref().unwrap_or_default();
    let unit = match given {
        "km" | "m" => "m",
        "cm" | "mm" => "mm",
        _ => "um",
    };
    let length = |length: f64| convert_length(length, given, unit).unwrap_or(length);
    own.unit = convert_length(1.0, given, unit).map(|_| unit.into());
    own.spacing.iter_mut().rev().take(3).for_each(|step| *step = length(*step));
    own.affine = meta.affine.map(|[x, y, z, last]| [x.map(length), y.map(length), z.map(length), last]);
    if let (Some(axis), Some(given @ ("h" | "min" | "ns"))) = (meta.axes.find('t'), meta.time_unit.as_deref()) {
        let unit = if given == "ns" { "us" } else { "s" };
        own.spacing[axis] = convert_time(meta.spacing[axis], given, unit).unwrap_or(meta.spacing[axis]);
        own.time_unit = Some(unit.into());
    }
    own
}

/// Stores the geometry of `meta`, which has been checked and has 1 to 7 axes.
pub(super) fn write(header: &mut Header, meta: &Meta) {
    // ITK takes the spacing from `pixdim`, also along an axis that was added.
    let meta = &in_own_units(&meta.clone().reconciled());
    let steps: Vec<f64> = meta.spacing.iter().rev().copied().collect();
    let grid = meta.affine.map(columns_of).map(|[x, y, z, _]| [x, y, z]);
    let unchanged = |source: &Geometry| {
        source.affine() == meta.affine && (1..=3).zip(&steps).all(|(dim, &step)| source.step(dim) == step)
    };
    let kept = Geometry::of(meta).filter(unchanged);
    let rigid = grid.and_then(Rigid::unsheared).filter(|_| kept.is_none());
    let mut geometry = kept.unwrap_or_else(|| Geometry::placed(meta.affine));
    for (dim, &step) in (1..).zip(&steps) {
        if geometry.step(dim) != step {
            geometry.pixdim[dim] = step;
        }
    }
    if let Some(rigid) = &rigid {
        geometry.set_qform(rigid);
    }

    let code = |units: &[(u8, &str)], name: &Option<String>| {
        units.iter().find(|unit| Some(unit.1) == name.as_deref()).map_or(0, |unit| unit.0)
    };
    let units = code(SPACE_UNITS, &meta.unit) | code(TIME_UNITS, &meta.time_unit);
    header.set(XYZT_UNITS, &[units.into()]);
    header.set(PIXDIM, &geometry.pixdim);
    header.set(FORM_CODES, &[geometry.qform_code, geometry.sform_code]);
    header.set(QFORM, &geometry.qform);
    header.set(SFORM, &geometry.sform);
    header.set(TOFFSET, &[geometry.toffset]);
    header.set(DIM_INFO, &[geometry.dim_info]);
}

impl Geometry {
    /// With `affine` as its sform.
    fn placed(affine: Option<[[f64; 4]; 4]>) -> Self {
        let mut geometry = Self { pixdim: [1.0; 8], ..Self::default() };
        if let Some(rows) = affine {
            geometry.sform_code = ALIGNED;
            geometry.sform = std::array::from_fn(|i| rows[i / 4][i % 4]);
        }
        geometry
    }

    /// Adds a qform with the origin of the sform.
    fn set_qform(&mut self, &Rigid { rotation: [b, c, d], steps: [x, y, z] }: &Rigid) {
        self.qform_code = ALIGNED;
        self.qform = [b, c, d, self.sform[3], self.sform[7], self.sform[11]];
        self.pixdim[..4].copy_from_slice(&[z.signum(), x, y, z.abs()]);
    }

    /// That of the file that an image came from.
    pub fn of(meta: &Meta) -> Option<Self> {
        serde_json::from_str(meta.details.as_ref()?).ok()
    }

    /// Lets an image carry it. Many writers leave the unit unset, and mean millimetres.
    pub fn kept_in(&self, meta: Meta) -> Meta {
        Meta { details: serde_json::to_string(self).ok(), usual_unit: Some("mm"), ..meta }
    }

    /// The spacing of dimension `dim`, where x is 1.
    fn step(&self, dim: usize) -> f64 {
        if self.pixdim[dim] == 0.0 { 1.0 } else { self.pixdim[dim].abs() }
    }

    /// The sform if there is one, else the qform, as nibabel chooses.
    fn affine(&self) -> Option<[[f64; 4]; 4]> {
        let [x, y, z] = if self.sform_code > 0.0 {
            std::array::from_fn(|row| std::array::from_fn(|column| self.sform[4 * row + column]))
        } else if self.qform_code > 0.0 {
            self.qform_rows()
        } else {
            return None;
        };
        Some([x, y, z, [0.0, 0.0, 0.0, 1.0]]).filter(|rows| rows.as_flattened().iter().all(|v| v.is_finite()))
    }

    /// The rotation by the unit quaternion (a, b, c, d), of steps whose z may be mirrored, and then the origin.
    fn qform_rows(&self) -> [[f64; 4]; 3] {
        let [b, c, d, origin @ ..] = self.qform;
        // For a half turn a is 0, and the square root would magnify the rounding of the other three.
        let rounding = 3.0 * if self.version2 { f64::EPSILON } else { f32::EPSILON.into() };
        let rest = 1.0 - (b * b + c * c + d * d);
        let a = if rest < rounding { 0.0 } else { rest.sqrt() };
        let s = 2.0 / (a * a + b * b + c * c + d * d);
        let rotation = [
            [1.0 - s * (c * c + d * d), s * (b * c - a * d), s * (b * d + a * c)],
            [s * (b * c + a * d), 1.0 - s * (b * b + d * d), s * (c * d - a * b)],
            [s * (b * d - a * c), s * (c * d + a * b), 1.0 - s * (b * b + c * c)],
        ];
        let z_step = if self.pixdim[0] < 0.0 { -self.step(3) } else { self.step(3) };
        std::array::from_fn(|row| {
            let [x, y, z] = rotation[row];
            [x * self.step(1), y * self.step(2), z * z_step, origin[row]]
        })
    }
}
