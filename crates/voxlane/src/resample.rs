//! An image on another grid, by the affines of both.

use crate::array::{pick, shape_text};
use crate::image::geometry::{affine_of, relative};
use crate::remap::{Matrix, gathered_type, span};
use crate::stat::fill_bits;
use crate::{Call, Error, Interpolation, Job, Length, Meta, NanRule, Outline, Output, Plan, Result};
use crate::{Remap, Scalar};

/// Rounding must not blend a voxel that is hit exactly, nor decide which of two is nearer. Headers hold their affines as
/// `f32`, so a position counts as exact within so much of a voxel.
const TOLERANCE: f64 = 1e-6;

/// Interpolates an image at the voxels of another grid. Its channels and time points are kept.
///
/// An image without an affine is taken to be upright, with its first voxel at the origin. What lies more than half a
/// voxel outside the image gets the [fill](Self::fill).
///
/// ```
/// use voxlane::{Arrays, Call, Job, Meta, Options, Outline, Resample, Source, View};
///
/// let (ramp, meta) = (View::from_slice(&[0u8, 8], &[2])?, Meta { unit: Some("mm".into()), ..Meta::plain(1) });
/// let plan = Resample::to_spacing(&["500um".parse()?]).plan(&Call::new(Outline::of(&ramp, Some(meta))))?;
/// let finer = plan.arrays(Arrays::of(&ramp as &dyn Source), Options::new())?;
/// assert_eq!(finer[0].as_slice::<f32>().unwrap(), [0.0, 2.0, 6.0, 8.0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Resample {
    target: Target,
    interpolation: Interpolation,
    keeps_type: bool,
    nan: NanRule,
    fill: Option<Scalar>,
}

#[derive(Clone, Debug)]
enum Target {
    Like(Box<Outline>),
    Spacing(Vec<Length>),
}

/// The spatial axes of an image alone.
struct Grid {
    shape: Vec<usize>,
    meta: Meta,
}

impl Grid {
    fn of(image: &Outline) -> Self {
        let (meta, spatial) = (image.meta(), image.spatial());
        Self { shape: pick(&image.shape, &spatial), meta: meta.keeping(&spatial) }
    }
}

impl Resample {
    fn new(target: Target) -> Self {
        Self { target, interpolation: Interpolation::Linear, keeps_type: false, nan: NanRule::default(), fill: None }
    }

    /// To the spatial grid of another image.
    pub fn like(image: Outline) -> Self {
        Self::new(Target::Like(Box::new(image)))
    }

    /// To voxels of this size, one for all spatial axes or one each, which cover the same space from the same corner. A
    /// bare number is in the image's unit.
    pub fn to_spacing(spacing: &[Length]) -> Self {
        Self::new(Target::Spacing(spacing.into()))
    }

    /// By default linear. The nearest value keeps the type, and the others are real.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// As [`Remapping::keep_type`](crate::Remapping::keep_type).
    pub fn keep_type(self, keeps_type: bool) -> Self {
        Self { keeps_type, ..self }
    }

    /// What a NaN does; by default it takes no part.
    pub fn nan(self, nan: NanRule) -> Self {
        Self { nan, ..self }
    }

    /// The result outside the image; by default NaN, or 0 in an integer result.
    pub fn fill(self, fill: Scalar) -> Self {
        Self { fill: Some(fill), ..self }
    }

    fn grid(&self, image: &Outline, own: &Grid) -> Result<Grid> {
        let lengths = match &self.target {
            Target::Spacing(lengths) => lengths,
            Target::Like(like) => {
                like.meta().check(like.shape.len())?;
                let placed = [("input", image), ("like", like)].map(|(name, own)| (name, own.meta().has_geometry()));
                if let Some((name, _)) = placed.into_iter().find(|(_, is_placed)| !is_placed) {
                    return Err(Error::argument(
                        name,
                        "it has neither a spacing nor an affine; save it with its geometry",
                    ));
                }
                return Ok(Grid::of(like));
            }
        };
        let (_, steps) = own.meta.spatial_steps(lengths, false)?;
        let counts =
            || own.shape.iter().zip(&own.meta.spacing).zip(&steps).map(|((&len, old), new)| len as f64 * old / new);
        if counts().any(|count| count < 0.5) || counts().product::<f64>() > 1e15 {
            let problem =
                format!("{} does not suit voxels of {:?}; check its unit", Length::list(lengths), own.meta.spacing);
            return Err(Error::argument("spacing", problem));
        }
        let mut meta = Meta { affine: affine_of(own.meta.columns_in(None)), ..own.meta.with_spacing(&steps)?.clone() };
        meta.spacing.clone_from(&own.meta.spacing);
        let mut shape = Vec::new();
        for (axis, step) in steps.iter().enumerate() {
            let factor = step / own.meta.spacing[axis];
            meta.shift(axis, (factor - 1.0) / 2.0, factor);
            // The last centre must lie within the image.
            shape.push(((own.shape[axis] as f64 / factor + 0.5 - 1e-6) as usize).max(1));
        }
        Ok(Grid { shape, meta: Meta { spacing: steps, dimensions: None, ..meta } })
    }
}

/// For each axis of `own`, the factors of an index of `target` and last the offset.
fn matrix(own: &Grid, target: &Grid) -> Result<Vec<Vec<f64>>> {
    let refuse = |problem: &str| Error::argument("like", problem);
    let unit = own.meta.unit.as_deref();
    let columns = relative(target.meta.columns_in(unit), own.meta.columns_in(unit));
    let columns = columns.ok_or_else(|| Error::argument("input", "its affine is singular; correct it"))?;
    let row = |letter: usize| {
        let factors = (0..target.shape.len()).filter_map(|axis| Some(columns[target.meta.column(axis)?][letter]));
        Vec::from_iter(factors.chain([columns[3][letter]]))
    };
    let corner: Vec<usize> = vec![0; target.shape.len()];
    for (letter, name) in "xyz".chars().enumerate() {
        let [low, high] = span(&row(letter), &corner, &target.shape);
        match own.meta.axes.find(name) {
            None if low.min(-high) < -0.5 => {
                return Err(refuse(
                    "it leaves the plane of the input; give an image in that plane, or a volume as the input",
                ));
            }
            Some(axis) if high < -0.5 || low > own.shape[axis] as f64 - 0.5 => {
                return Err(refuse(
                    "it lies wholly outside the input; check the affines of both, or register them first",
                ));
            }
            _ => {}
        }
    }
    Ok((0..own.shape.len()).filter_map(|axis| own.meta.column(axis)).map(row).collect())
}

impl Job for Resample {
    fn plan(&self, call: &Call<'_>) -> Result<Plan> {
        call.check("resample", &["mask"])?;
        if call.axes.is_some() {
            return Err(Error::argument("axes", "resample works along the spatial ones; leave it out"));
        }
        let image = call.image(false)?;
        let (spatial, own) = (image.default_axes(None)?, Grid::of(&image));
        let target = self.grid(&image, &own)?;
        if own.shape.contains(&0) || target.shape.is_empty() || target.shape.contains(&0) {
            let (own, target) = (shape_text(&own.shape), shape_text(&target.shape));
            return Err(Error::argument("like", format!("the grids are {own} and {target}; both need voxels")));
        }
        let dtype = gathered_type(image.dtype, self.interpolation, self.keeps_type)?;
        fill_bits(dtype, self.fill, &"resample")?;

        // A grid of as many axes as before keeps its place among the others.
        let order = image.order_with(&spatial);
        let leading = &order[..order.len() - spatial.len()];
        let (kept, shape) =
            (image.meta().keeping(leading), [pick(&image.shape, leading), target.shape.clone()].concat());
        crate::Layout::c_order(crate::DType::F64, &shape)?;
        let meta = Meta {
            axes: kept.axes + &target.meta.axes,
            spacing: [kept.spacing, target.meta.spacing.clone()].concat(),
            time_unit: kept.time_unit,
            times: kept.times,
            channels: kept.channels,
            dimensions: None,
            affine: if target.meta.dimensions.is_some() {
                affine_of(target.meta.columns_in(None))
            } else {
                target.meta.affine
            },
            // A header also has details of time.
            details: if leading.is_empty() { target.meta.details.clone() } else { own.meta.details.clone() },
            ..target.meta.clone()
        };
        let output =
            Output::of_frames("resample", Outline { shape, dtype, meta: Some(meta) }, &order, leading.len(), |axis| {
                target.meta.letter(axis).into()
            });
        let inverse = Matrix::new(&matrix(&own, &target)?, &target.shape, TOLERANCE);
        let gather = Remap::of_matrices(&own.shape, &target.shape, None, Some(inverse))?.gather(self.interpolation);
        let mut work =
            self.fill.into_iter().fold(gather.keep_type(self.keeps_type).nan(self.nan), |job, fill| job.fill(fill));
        work.is_resample = true;
        let alignments = call.align(&image, &spatial)?;
        let mut plan = Plan::new("resample", image, alignments, work).framed(order, spatial.len());
        plan.outputs = vec![output];
        Ok(plan)
    }
}
