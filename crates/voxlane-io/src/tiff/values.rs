//! What a page's numbers stand for: colours, calibrated values or no data.

use std::path::Path;

use voxlane::{Array, DType, Error, Result, Scalar, View};

use super::colours::Colours;
use super::directory::Tags;
use super::grid::Grid;
use super::recode::Recoding;
use super::series::Clues;
use super::{geo, imagej, tag};
use crate::meaning::Meaning;
use crate::raw::Scale;
use crate::stop::Stop;
use crate::{Dataset, OpenOptions, cast};

/// A function from stored numbers to values.
#[derive(PartialEq)]
pub(super) enum Calibration {
    Line {
        slope: f64,
        intercept: f64,
    },
    /// The coefficients from the constant on.
    Polynomial(Vec<f64>),
    Exponential {
        factor: f64,
        rate: f64,
    },
}

impl Calibration {
    fn at(&self, number: f64) -> f64 {
        match self {
            Self::Line { slope, intercept } => number * slope + intercept,
            Self::Polynomial(coefficients) => coefficients.iter().rev().fold(0.0, |sum, next| sum * number + next),
            Self::Exponential { factor, rate } => factor * (rate * number).exp(),
        }
    }
}

pub(super) struct Values {
    colours: Colours,
    calibration: Option<Calibration>,
    no_data: Option<Scalar>,
}

/// Molecular Dynamics' scanners store a multiple of the value or of its root, and say so in either of two directories.
fn gel_calibration(tags: Tags<'_>) -> Result<Option<Calibration>> {
    const ROOT: u64 = 2;
    const LINEAR: u64 = 128;
    let mut pages = (0..tags.tiff.directories.len().min(2)).map(|number| tags.tiff.page(number));
    let Some(gel) = pages.find(|page| page.has(tag::GEL_KIND) && !page.has(tag::AGILENT)) else { return Ok(None) };
    let [scale] = gel.reals(tag::GEL_SCALE)?.unwrap_or([1.0]);
    Ok(match gel.number(tag::GEL_KIND, 0)? {
        ROOT if scale.is_finite() => Some(Calibration::Polynomial(vec![0.0, 0.0, scale])),
        ROOT | LINEAR => Some(Calibration::Line { slope: scale, intercept: 0.0 }),
        _ => None,
    })
}

impl Values {
    /// Those of an image whose first page has these `tags`.
    pub fn of(tags: Tags<'_>, is_picture: bool) -> Result<Self> {
        let description = tags.text(tag::DESCRIPTION)?;
        let clues = Clues::of(tags, &description, 1)?;
        let calibration = match geo::calibration(tags, clues.grid.planes * clues.grid.samples)? {
            None if imagej::recognises(&description) => imagej::calibration(&clues)?,
            None => gel_calibration(tags)?,
            scale => scale,
        };
        Ok(Self { colours: Colours::of(tags, is_picture)?, calibration, no_data: geo::no_data(tags)? })
    }

    /// Checks that a further page does not declare anything else.
    pub fn check_shared(&self, tags: Tags<'_>, is_picture: bool) -> Result<()> {
        let bands = tags.number(tag::SAMPLES, 1)? as usize;
        let what = if !self.colours.suit(&Colours::of(tags, is_picture)?) {
            "kinds of colour"
        } else if geo::no_data(tags)?.is_some_and(|own| Some(own) != self.no_data) {
            "no-data values"
        } else if geo::calibration(tags, bands)?.is_some_and(|own| Some(&own) != self.calibration.as_ref()) {
            "scales"
        } else {
            return Ok(());
        };
        Err(tags.tiff.refuse(format!("its pages have different {what}; save each as a file of its own")))
    }

    /// The element of strips and tiles that are left out, unless it is 0.
    pub fn absent(&self, dtype: DType, path: &Path) -> Option<Array> {
        let number = [self.no_data?.to_f64()];
        cast::convert(&View::from_slice(&number, &[1]).ok()?, dtype, dtype.is_float(), path, &Stop::default()).ok()
    }

    pub fn apply(self, path: &Path, stored: Dataset, grid: &Grid, options: &OpenOptions) -> Result<Dataset> {
        let file = self.colours.apply(path, stored, grid, options)?;
        let scale = match self.calibration {
            None => None,
            Some(Calibration::Line { slope, intercept }) => Some(Scale { slope, intercept }),
            Some(curve) if matches!(grid.dtype, DType::U8 | DType::U16) => {
                let missing = self.no_data.map(Scalar::to_f64);
                let value = |number: f64| if Some(number) == missing { f32::NAN } else { curve.at(number) as f32 };
                let table = (0..1 << (8 * grid.dtype.size())).map(|number| [value(f64::from(number))]).collect();
                return Recoding::table(DType::F32, table).apply(path, file);
            }
            Some(_) => {
                let problem = format!("it has a calibration curve for {}", grid.dtype);
                return Err(Error::format(path, format!("{problem}, which cannot be right; export it again")));
            }
        };
        let missing = Vec::from_iter(self.no_data.filter(|_| grid.dtype != DType::Bool));
        let is_changed = scale.is_some() || !missing.is_empty();
        let file = Meaning { scale, missing, ..Meaning::default() }.apply(path, file, options)?;
        Ok(if is_changed { file.with_part(" as declared") } else { file })
    }
}
