//! The letters, spacing and units that a FITS header's world coordinates give.

use voxlane::internal::{convert_time, standard_unit};

use super::header::Hdu;
use crate::Meta;
use crate::meta::{convert_length, valid_step};
use crate::space::assign_letters;

const TIMES: &[&str] = &["TIME", "UTC", "TAI", "TT", "TDB", "GPS", "MJD"];
const SPECTRAL: &[&str] =
    &["FREQ", "ENER", "WAVN", "VRAD", "WAVE", "VOPT", "ZOPT", "AWAV", "VELO", "BETA", "FELO", "LAMBDA", "RGB"];

/// One of the world's coordinates, which goes with the array's axis of the same number.
struct Coordinate<'a> {
    /// `CTYPE` without its projection, such as `RA` or `FREQ`.
    kind: String,
    unit: Option<&'a str>,
    /// Whether neighbours are a step apart, at least near the reference pixel.
    is_even: bool,
}

impl<'a> Coordinate<'a> {
    fn read(hdu: &'a Hdu, number: usize) -> Self {
        let name = hdu.cards.get(&format!("CTYPE{number}")).unwrap_or_default().to_ascii_uppercase();
        let kind = name.split('-').next().unwrap_or_default().to_owned();
        let is_celestial = matches!(kind.as_str(), "RA" | "DEC") || matches!(kind.get(1..), Some("LON" | "LAT"));
        let unit = hdu.cards.get(&format!("CUNIT{number}")).filter(|unit| !matches!(*unit, "" | "pixel" | "pix"));
        let unit = unit.map(standard_unit).or(is_celestial.then_some("deg"));
        Self { kind, unit, is_even: !name.ends_with("-LOG") && !name.ends_with("-TAB") }
    }

    /// How many of `unit` its own is.
    fn size_in(&self, unit: Option<&str>) -> Option<f64> {
        if self.unit == unit { Some(1.0) } else { convert_length(1.0, self.unit?, unit?) }
    }

    /// The letters that it may take as a third or later axis, where x has `unit`.
    fn candidates(&self, unit: Option<&str>) -> &'static str {
        let is_time = self.unit.is_some_and(|own| convert_time(1.0, own, "s").is_some());
        match self.kind.as_str() {
            kind if TIMES.contains(&kind) || is_time => "t",
            kind if SPECTRAL.iter().any(|start| kind.starts_with(start)) => "c",
            "STOKES" => "",
            _ if self.unit.is_some() && self.size_in(unit).is_none() => "",
            _ => "z",
        }
    }
}

/// The matrix that takes steps along the array's axes to the world, fastest first: `CD`, or `PC` scaled by `CDELT`.
fn matrix(hdu: &Hdu, ndim: usize) -> Vec<Vec<f64>> {
    let real = |name: String| hdu.real(&name).unwrap_or(Some(f64::NAN));
    let has_cd = |i: usize| (1..=ndim).any(|j| real(format!("CD{i}_{j}")).is_some());
    let element = |i: usize, j: usize| match has_cd(i) {
        true => real(format!("CD{i}_{j}")).unwrap_or(0.0),
        false => real(format!("PC{i}_{j}")).unwrap_or(f64::from(i == j)) * real(format!("CDELT{i}")).unwrap_or(1.0),
    };
    (1..=ndim).map(|i| (1..=ndim).map(|j| element(i, j)).collect()).collect()
}

/// The spatial axes get their spacing and unit only if that holds for them all.
pub(super) fn read(hdu: &Hdu, ndim: usize) -> Meta {
    let world = Vec::from_iter((1..=ndim).map(|number| Coordinate::read(hdu, number)));
    let unit = world[0].unit;
    let candidates = |axis: usize| if axis < 2 { "xy" } else { world[axis].candidates(unit) };
    let letters = assign_letters((0..ndim).map(candidates));
    let matrix = matrix(hdu, ndim);
    let is_given = |axis: usize| {
        let number = axis + 1;
        let names = (1..=ndim).flat_map(|j| [format!("CD{number}_{j}"), format!("PC{number}_{j}")]);
        world[axis].is_even && names.chain([format!("CDELT{number}")]).any(|name| hdu.cards.get(&name).is_some())
    };

    let mut meta = Meta { axes: letters.iter().rev().collect(), ..Meta::plain(ndim) };
    // A cube's third axis often has no coordinates.
    let is_measured = |&axis: &usize| axis < 2 || (letters[axis] == 'z' && is_given(axis));
    let spatial = Vec::from_iter((0..ndim).filter(is_measured));
    let length = |&j: &usize| {
        let parts = spatial.iter().map(|&i| Some(matrix[i][j] * world[i].size_in(unit).filter(|_| is_given(i))?));
        valid_step(parts.collect::<Option<Vec<f64>>>()?.into_iter().fold(0.0, f64::hypot))
    };
    if let Some(steps) = spatial.iter().map(length).collect::<Option<Vec<f64>>>() {
        spatial.iter().zip(steps).for_each(|(axis, step)| meta.spacing[ndim - 1 - axis] = step);
        meta.unit = unit.map(Into::into);
    }
    if let Some(axis) = letters.iter().position(|&letter| letter == 't').filter(|&axis| is_given(axis))
        && let Some(step) = valid_step(matrix[axis][axis].abs())
    {
        meta.spacing[ndim - 1 - axis] = step;
        meta.time_unit = Some(world[axis].unit.or(hdu.cards.get("TIMEUNIT")).unwrap_or("s").into());
    }
    meta
}
