//! Named dimensions and their coordinates, of a variable in a file or of xarray's `DataArray`.

use half::f16;
use voxlane::internal::standard_unit;
use voxlane::{Array, DType, Dimension, Meta, Result, Source, Ticks};

use super::time::Clock;
use super::{Attributes, text};
use crate::Dataset;
use crate::changes::hash;

/// The share of a step by which even coordinates may stray, besides the rounding of their type.
const TOLERANCE: f64 = 1e-3;
/// A longer coordinate is known by its two ends, of this length together.
const LONGEST: usize = 1 << 22;

/// A dimension with what its coordinates say.
#[derive(Clone, Debug)]
pub struct Coordinate {
    /// Its name and coordinates.
    pub dimension: Dimension,
    /// The axis that its attributes declare it to be.
    pub letter: Option<char>,
}

/// The axes of a variable with these dimensions, and the spacing of those whose coordinates are even. It keeps the
/// names and coordinates, by which another such array is laid over it or refused.
pub fn meta(coordinates: Vec<Coordinate>) -> Meta {
    let declared = Vec::from_iter(coordinates.iter().map(|coordinate| coordinate.letter));
    Meta::of_declared_dimensions(coordinates.into_iter().map(|coordinate| coordinate.dimension).collect(), &declared)
}

impl Coordinate {
    /// A dimension that has only a name.
    pub fn bare(name: &str) -> Self {
        Self { dimension: Dimension { name: name.into(), ticks: Ticks::Absent, unit: None }, letter: None }
    }

    /// One whose coordinates are only told apart, by bytes that stand for them all.
    fn listed(name: &str, content: &[u8], attributes: &Attributes) -> Self {
        let dimension =
            Dimension { name: name.into(), ticks: Ticks::Listed(hash(content.iter().copied())), unit: None };
        Self { dimension, letter: letter(attributes) }
    }

    /// One whose coordinates are `values`, which had the type `dtype`. Dates become seconds since 1970.
    pub fn new(name: &str, values: &[f64], dtype: DType, attributes: &Attributes) -> Self {
        let Some(&first) = values.first() else { return Self::bare(name) };
        let units = text(attributes, "units");
        let clock = Clock::parse(units, text(attributes, "calendar"));
        let has_other_epoch = clock.is_none() && units.contains(" since ");
        let place = |value: f64| clock.map_or(value, |clock| clock.epoch + clock.seconds(value));
        let Some(step) = even_step(values, dtype).filter(|_| !has_other_epoch) else {
            // Adding 0 makes one zero of the two.
            let mut content = Vec::from_iter(values.iter().flat_map(|&value| (place(value) + 0.0).to_le_bytes()));
            content.extend(units.bytes().filter(|_| has_other_epoch));
            return Self::listed(name, &content, attributes);
        };
        let ticks = Ticks::Even { first: place(first), step: clock.map_or(step, |clock| clock.seconds(step)) };
        let unit = Some(if clock.is_some() { "s" } else { standard_unit(units) }).filter(|unit| !unit.is_empty());
        Self {
            dimension: Dimension { name: name.into(), ticks, unit: unit.map(Into::into) },
            letter: letter(attributes),
        }
    }

    /// One whose coordinates are the numbers, as they are stored, of a variable with one axis.
    #[allow(dead_code)]
    pub(crate) fn read(path: &std::path::Path, name: &str, stored: Dataset, attributes: &Attributes) -> Result<Self> {
        let &[len] = stored.shape() else { return Ok(Self::bare(name)) };
        // Coordinates have no gaps, and a valid range is often that of other longitudes.
        let crate::meaning::Meaning { flips_sign, scale, .. } = super::meaning(path, attributes, stored.dtype())?;
        let meaning = crate::meaning::Meaning { flips_sign, scale, ..Default::default() };
        let variable = meaning.apply(path, stored, &crate::OpenOptions::new())?;
        let part = |start: usize, len: usize| {
            let mut part = Array::zeros(variable.dtype(), &[len])?;
            variable.read(&[start], &mut part.view_mut()).map(|()| part)
        };
        if len > LONGEST {
            let ends = [part(0, LONGEST / 2)?, part(len - LONGEST / 2, LONGEST / 2)?];
            return Ok(Self::listed(name, &[ends[0].as_bytes(), ends[1].as_bytes()].concat(), attributes));
        }
        Ok(Self::new(name, &floats(&part(0, len)?), variable.dtype(), attributes))
    }

    /// One whose coordinates are names.
    pub fn of_texts(name: &str, texts: &[String], attributes: &Attributes) -> Self {
        Self::listed(name, texts.join("\0").as_bytes(), attributes)
    }

    /// The same along the axis `letter`, unless its attributes declare another.
    #[cfg(feature = "zarr")]
    pub(crate) fn or_along(self, letter: Option<char>) -> Self {
        Self { letter: self.letter.or(letter), ..self }
    }
}

fn floats(array: &Array) -> Vec<f64> {
    fn each<T: bytemuck::Pod>(array: &Array, float: impl Fn(T) -> f64) -> Vec<f64> {
        array.as_bytes().chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(float).collect()
    }
    match array.dtype() {
        DType::I8 => each::<i8>(array, f64::from),
        DType::U16 => each::<u16>(array, f64::from),
        DType::I16 => each::<i16>(array, f64::from),
        DType::U32 => each::<u32>(array, f64::from),
        DType::I32 => each::<i32>(array, f64::from),
        DType::U64 => each(array, |number: u64| number as f64),
        DType::I64 => each(array, |number: i64| number as f64),
        DType::F16 => each::<f16>(array, f64::from),
        DType::F32 => each::<f32>(array, f64::from),
        DType::F64 => each::<f64>(array, f64::from),
        _ => each::<u8>(array, f64::from),
    }
}

/// The step between even coordinates. It is NaN if there is only one.
fn even_step(values: &[f64], dtype: DType) -> Option<f64> {
    let step = (values.last()? - values[0]) / (values.len() - 1) as f64;
    let precision = match dtype {
        DType::F16 => f16::EPSILON.into(),
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    };
    let largest = values[0].abs().max(values.last()?.abs());
    // A type that is too coarse for its step must not hide a missing coordinate.
    let rounding = (2.0 * precision * largest.log2().floor().exp2()).min(step.abs() / 4.0);
    let strays = || values.iter().enumerate().map(|(index, value)| value - step * index as f64);
    let spread = strays().fold(f64::MIN, f64::max) - strays().fold(f64::MAX, f64::min);
    let is_even = values.len() == 1 || (step != 0.0 && spread <= TOLERANCE * step.abs() + rounding);
    (is_even && values.iter().all(|value| value.is_finite())).then_some(step)
}

/// The axis that a coordinate's `axis`, `standard_name`, `units` or `positive` make it.
fn letter(attributes: &Attributes) -> Option<char> {
    let lower = |name: &str| text(attributes, name).to_ascii_lowercase();
    let units = lower("units");
    let degrees = units.strip_prefix("degree").map(|rest| rest.trim_start_matches(['s', '_']));
    let declared = lower("axis").parse().ok().filter(|&letter| "tzyx".contains(letter));
    declared.or(match (lower("standard_name").as_str(), degrees) {
        ("longitude" | "grid_longitude" | "projection_x_coordinate", _) | (_, Some("east" | "e")) => Some('x'),
        ("latitude" | "grid_latitude" | "projection_y_coordinate", _) | (_, Some("north" | "n")) => Some('y'),
        ("altitude" | "height" | "depth" | "air_pressure" | "model_level_number", _) => Some('z'),
        ("time", _) => Some('t'),
        _ if units.contains(" since ") => Some('t'),
        _ => matches!(lower("positive").as_str(), "up" | "down").then_some('z'),
    })
}
