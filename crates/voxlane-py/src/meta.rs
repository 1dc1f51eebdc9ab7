//! An image's axes and geometry as the Python layer holds them, and what it asks about them.

use std::collections::HashMap;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PySlice};
use voxlane::{Arrangement, Axis, Dimension, Error, Fit, Meta, Outline, Pick, Result, Ticks};
use voxlane_io::internal::{Coordinate, from_json, meta_of_coordinates, to_json};

use crate::errors::Outcome;
use crate::files::Input;
use crate::settings::Stop;

/// `voxlane._meta.Dimension`: the name, the first coordinate and the step or else a hash of them all, their unit,
/// and the letter that is declared for it.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct Named(String, Option<(f64, f64)>, Option<u64>, Option<String>, Option<char>);

impl Named {
    fn new(Dimension { name, ticks, unit }: Dimension, letter: Option<char>) -> Self {
        match ticks {
            Ticks::Absent => Self(name, None, None, unit, letter),
            Ticks::Even { first, step } => Self(name, Some((first, step)), None, unit, letter),
            Ticks::Listed(hash) => Self(name, None, Some(hash), unit, letter),
        }
    }

    fn coordinate(self) -> Coordinate {
        let Self(name, even, hash, unit, letter) = self;
        let even = even.map(|(first, step)| Ticks::Even { first, step });
        let ticks = even.or(hash.map(Ticks::Listed)).unwrap_or(Ticks::Absent);
        Coordinate { dimension: Dimension { name, ticks, unit }, letter }
    }
}

/// The coordinates of a `DataArray` along a dimension.
#[derive(FromPyObject)]
pub(crate) enum Coordinates<'py> {
    /// The bytes of their values as f64, and the type that they had.
    Numbers(Bound<'py, PyBytes>, String),
    Texts(Vec<String>),
}

/// What coordinates and their attributes say of a dimension.
#[pyfunction]
pub(crate) fn dimension(name: &str, ticks: Coordinates<'_>, attributes: HashMap<String, String>) -> Outcome<Named> {
    let attributes = attributes.into_iter().map(|(key, text)| (key, text.into())).collect();
    let Coordinate { dimension, letter } = match ticks {
        Coordinates::Numbers(bytes, dtype) => {
            let values = Vec::from_iter(bytes.as_bytes().as_chunks().0.iter().copied().map(f64::from_ne_bytes));
            Coordinate::new(name, &values, dtype.parse()?, &attributes)
        }
        Coordinates::Texts(texts) => Coordinate::of_texts(name, &texts, &attributes),
    };
    Ok(Named::new(dimension, letter))
}

/// `voxlane._meta.Meta`, field by field.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct Geometry(
    String,
    Vec<f64>,
    Option<String>,
    Option<String>,
    Option<[[f64; 4]; 4]>,
    Option<Vec<f64>>,
    bool,
    Option<String>,
    Option<Vec<Named>>,
);

impl From<&Meta> for Geometry {
    fn from(meta: &Meta) -> Self {
        let Meta { axes, spacing, unit, time_unit, affine, times, is_guessed, dimensions, .. } = meta.clone();
        let details =
            (meta.details.is_some() || meta.keeps_to_its_slices || !meta.channels.is_empty()).then(|| to_json(meta));
        let dimensions = dimensions.map(|all| all.into_iter().map(|own| Named::new(own, None)).collect());
        Self(axes, spacing, unit, time_unit, affine, times.as_deref().map(Vec::from), is_guessed, details, dimensions)
    }
}

impl Geometry {
    /// For an array of `ndim` axes. Without letters, all follows from the dimensions.
    pub fn meta(self, ndim: usize) -> Result<Meta> {
        let Self(axes, spacing, unit, time_unit, affine, times, is_guessed, details, named) = self;
        let meta = match named.map(|all| Vec::from_iter(all.into_iter().map(Named::coordinate))) {
            Some(coordinates) if axes.is_empty() => Meta { counts_voxels: true, ..meta_of_coordinates(coordinates) },
            coordinates => {
                let dimensions = coordinates.map(|all| all.into_iter().map(|own| own.dimension).collect());
                let of_format = details.map_or_else(|| Ok(Meta::default()), |text| from_json(&text))?;
                let times = times.map(Into::into);
                Meta { axes, spacing, unit, time_unit, affine, times, is_guessed, dimensions, ..of_format }
            }
        };
        meta.check(ndim).map(|()| meta.reconciled())
    }
}

/// `voxlane._meta.Outline`: the shape, the type's name, and the geometry of an image.
#[derive(FromPyObject)]
pub(crate) struct Outlined(Vec<usize>, String, Option<Geometry>);

impl Outlined {
    pub fn outline(self) -> Result<Outline> {
        let Self(shape, dtype, geometry) = self;
        Ok(Outline { dtype: dtype.parse()?, meta: geometry.map(|own| own.meta(shape.len())).transpose()?, shape })
    }
}

/// `voxlane._meta.Along`, for each axis.
pub(crate) type Alongs = Vec<(Option<usize>, usize, isize, isize)>;

pub(crate) fn alongs(arrangement: &Arrangement) -> Alongs {
    arrangement.axes().iter().map(|along| (along.from, along.len, along.first, along.step)).collect()
}

/// How an operand lies on an image.
#[pyfunction]
pub(crate) fn align(operand: Outlined, image: Outlined) -> Outcome<Alongs> {
    let fit = Fit { name: "operand", axes: &[], may_be_cropped: false, ignores_geometry: false };
    let aligned = fit.align(&operand.outline()?, &image.outline()?).map_err(|error| match error {
        Error::Argument { name, problem } => {
            Error::argument(name, problem.replace("pass ignore_geometry=True", "take its .data"))
        }
        other => other,
    });
    Ok(alongs(&aligned?))
}

/// The keywords of `sel`: the letters of axes, each with an index or a slice.
pub(crate) type Picks<'py> = Vec<(String, Bound<'py, PyAny>)>;

pub(crate) fn picks(image: &Outline, given: Picks<'_>) -> Outcome<Vec<(Axis, Pick)>> {
    let mut picks = Vec::new();
    for (name, index) in given {
        let axis = Axis::Word(name.clone());
        let [found] = image.find("sel", std::slice::from_ref(&axis)).unwrap_or_default()[..] else {
            let problem = format!("{name} is not one of the axes {}; name one that occurs once", image.meta().axes);
            return Err(Error::argument("sel", problem).into());
        };
        let len = image.shape[found] as isize;
        let pick = if let Ok(slice) = index.cast::<PySlice>() {
            let range = slice.indices(len)?;
            Pick::Many { first: range.start.max(0) as usize, step: range.step, len: range.slicelength }
        } else {
            let whole = index.extract::<isize>().ok().filter(|_| !index.is_instance_of::<PyBool>());
            let wrong =
                || PyTypeError::new_err(format!("sel: {name}={index:?} will not do; give an integer or a slice"));
            let index = whole.ok_or_else(wrong)?;
            if !(-len..len).contains(&index) {
                let problem = format!("{name}={index} is outside that axis; use 0 to {}", len - 1);
                return Err(Error::argument("sel", problem).into());
            }
            Pick::One(index.rem_euclid(len) as usize)
        };
        picks.push((axis, pick));
    }
    Ok(picks)
}

/// The geometry of a part of an image.
#[pyfunction]
pub(crate) fn select(image: Outlined, given: Picks<'_>) -> Outcome<Geometry> {
    let image = image.outline()?;
    let arrangement = Arrangement::selecting(&image, &picks(&image, given)?)?;
    Ok((&image.meta().arranged(&arrangement)).into())
}

/// The geometry that `write` gives an array of `shape`. `spacing` has one value, or one for each axis.
#[pyfunction]
pub(crate) fn to_write(
    shape: Vec<usize>,
    like: Option<Outlined>,
    axes: Option<String>,
    spacing: Option<Vec<f64>>,
    unit: Option<String>,
) -> Outcome<Geometry> {
    let mut meta = match like.map(Outlined::outline).transpose()? {
        Some(like) => like.meta().lent(&like.shape, &shape)?,
        None => Meta::plain(shape.len()),
    };
    if let Some(spacing) = spacing {
        meta = meta.with_spacing(&if let [step] = spacing[..] { vec![step; shape.len()] } else { spacing })?;
    }
    Ok((&Meta { axes: axes.unwrap_or(meta.axes), unit: unit.or(meta.unit), ..meta }.with_standard_units()).into())
}

/// A PNG of an image's central slices.
#[pyfunction]
pub(crate) fn picture<'py>(py: Python<'py>, image: Input, geometry: Geometry) -> Outcome<Bound<'py, PyBytes>> {
    let stop = Stop::default();
    let image = image.source(&stop, voxlane::Options::new())?;
    let meta = geometry.meta(image.shape().len())?;
    Ok(PyBytes::new(py, &stop.watching(py, || voxlane_cli::picture(&*image, &meta))?))
}
