//! Lays a mask, labels, weights or an operand over an image, exactly or not at all.
//!
//! Two arrays are matched by the best that both know: the names of their dimensions, their affines, their letters, or
//! else their shapes alone.

use super::geometry::{Vector, norm, relative};
use super::{Along, Arrangement, Dimension, Meta, Outline, Ticks, convert_length};
use crate::array::shape_text;
use crate::{Error, Result};

/// The share of a voxel that is put down to a header's rounding.
const TOLERANCE: f64 = 1e-3;
/// What each step may add to that: orientations are stored with five or six digits.
const DRIFT: f64 = 1e-4;

/// The terms on which an array goes with an image.
#[derive(Clone, Copy, Debug)]
pub struct Fit<'a> {
    /// The argument, for messages.
    pub name: &'static str,
    /// The image's axes that a bare array with so many axes is for; or none.
    pub axes: &'a [usize],
    /// Whether it may cover only a part of the image, as a mask may, and counts as 0 elsewhere.
    pub may_be_cropped: bool,
    /// Whether to match it voxel by voxel, as if it were bare.
    pub ignores_geometry: bool,
}

/// For each axis of the image, that of the other array.
type Pairs = Vec<Option<usize>>;

impl Fit<'_> {
    /// The arrangement of `own` that has the axes of `image`, each of its length or, to be repeated, of length 1.
    pub fn align(&self, own: &Outline, image: &Outline) -> Result<Arrangement> {
        if own.shape.is_empty() && !image.shape.is_empty() {
            let remedy = "pass an array; a comparison of something that is no array gives one True or False";
            return Err(Error::argument(self.name, format!("it is a single value; {remedy}")));
        }
        let pair = Pair { fit: self, own, image };
        let dimensions = |outline: &'_ Outline| outline.meta.as_ref().and_then(|meta| meta.dimensions.clone());
        let named = dimensions(own).zip(dimensions(image));
        let named = named.filter(|(own, image)| !self.ignores_geometry || pair.shares_names(own, image));
        let axes = match (named, own.stated().zip(image.stated())) {
            (Some((own, image)), _) => pair.by_names(&own, &image)?,
            (_, Some((own, image))) if !self.ignores_geometry => match own.affine.and(image.affine) {
                Some(_) => pair.by_affines(own, image)?,
                None => match pair.as_part(own, image) {
                    Some(axes) => axes,
                    None if is_moved(own) => return Err(pair.elsewhere("it is moved, but the input has no origin")),
                    None => pair.by_letters(own, image)?,
                },
            },
            _ => pair.whole(pair.by_position().next().ok_or_else(|| pair.misfit())?),
        };
        let arrangement = Arrangement::new(&own.shape, axes);
        // A sliver in common is chance, as when a file has lost its mirroring.
        let misses = |along: &Along| {
            along.from.is_some_and(|axis| 2 * along.inside(own.shape[axis]).len() < along.len.min(own.shape[axis]))
        };
        if arrangement.axes().iter().any(misses) {
            return Err(pair.elsewhere("it lies mostly or wholly outside the input"));
        }
        if !self.may_be_cropped && !arrangement.is_inside() {
            return Err(pair.elsewhere("it covers only a part of the input"));
        }
        Ok(arrangement)
    }
}

struct Pair<'a> {
    fit: &'a Fit<'a>,
    own: &'a Outline,
    image: &'a Outline,
}

/// `value` if it is a whole number, but for the rounding of so many steps.
fn whole_number(value: f64, steps: usize) -> Option<isize> {
    ((value - value.round()).abs() <= TOLERANCE + (DRIFT * steps as f64).min(0.1)).then_some(value.round() as isize)
}

/// 1 or -1, if `step` is that closely enough for an axis of this length.
fn unit_step(step: f64, len: usize) -> Option<isize> {
    is_negligible(step.abs() - 1.0, len).then_some(step.signum() as isize)
}

fn is_negligible(each_step: f64, len: usize) -> bool {
    whole_number(each_step * len.saturating_sub(1) as f64, len) == Some(0) && each_step.abs() <= TOLERANCE
}

/// Whether its affine says no more than that an upright grid is moved, as the translation of an OME-Zarr does.
fn is_moved(meta: &Meta) -> bool {
    let [steps @ .., origin] = meta.columns_in(None);
    let is_upright = (0..3).all(|i| (0..3).all(|j| if i == j { steps[i][j] > 0.0 } else { steps[i][j] == 0.0 }));
    let is_shifted =
        meta.spatial().into_iter().filter_map(|axis| meta.column(axis)).any(|column| origin[column] != 0.0);
    meta.affine.is_some() && meta.details.is_none() && is_upright && is_shifted
}

impl Pair<'_> {
    fn misfit(&self) -> Error {
        let described = |outline: &Outline| {
            shape_text(&outline.shape) + &outline.stated().map(|meta| format!(" ({})", meta.axes)).unwrap_or_default()
        };
        let problem = format!("its shape is {}, but the input's is {}", described(self.own), described(self.image));
        let remedy =
            "give it the input's shape, that of the axes worked on, or 1 where it is to repeat; or resample it";
        Error::argument(self.fit.name, format!("{problem}; {remedy}"))
    }

    fn elsewhere(&self, problem: &str) -> Error {
        let (name, own, image) = (self.fit.name, grid_text(self.own), grid_text(self.image));
        let remedy = "resample it to the input's grid, or pass ignore_geometry=True to match it voxel by voxel";
        Error::argument(name, format!("{problem}:\n  {name:<7} {own}\n  input   {image}\n{remedy}"))
    }

    /// Whether each of its axes has a partner of its length, or has the length 1.
    fn fits(&self, pairs: &Pairs) -> bool {
        self.own.shape.iter().enumerate().all(|(axis, &len)| {
            len == 1 || pairs.iter().zip(&self.image.shape).any(|(own, &its)| *own == Some(axis) && its == len)
        })
    }

    fn whole(&self, pairs: Pairs) -> Vec<Along> {
        let along = |(own, &len): (Option<usize>, _)| match own {
            Some(axis) if self.own.shape[axis] == len => Along::whole(axis, len),
            _ => Along::NEW,
        };
        pairs.into_iter().zip(&self.image.shape).map(along).collect()
    }

    /// The ways in which its last axes fit the last of some of the image's, the likeliest first.
    fn by_position(&self) -> impl Iterator<Item = Pairs> {
        let (count, ndim) = (self.own.shape.len(), self.image.shape.len());
        let mut worked_on = self.fit.axes.to_vec();
        worked_on.sort_unstable();
        let all = Vec::from_iter(0..ndim);
        let choices = [
            Some(all.clone()).filter(|_| count == ndim),
            Some(worked_on).filter(|axes| axes.len() == count),
            Some(self.image.spatial()),
            Some(all),
        ];
        let from_end = move |among: Vec<usize>| {
            let own = |axis| count.checked_sub(1 + among.iter().rev().position(|&other| other == axis)?);
            Pairs::from_iter((0..ndim).map(own))
        };
        choices.into_iter().flatten().map(from_end).filter(|pairs| self.fits(pairs))
    }

    /// Each letter with its like, and unknown axes from the last on.
    fn lettered(&self, own: &Meta, image: &Meta) -> Pairs {
        let mut unknown = own.axes.rmatch_indices('q').map(|(axis, _)| axis);
        let partner = |letter| if letter == 'q' { unknown.next() } else { own.axes.find(letter) };
        let mut pairs = Pairs::from_iter(image.axes.chars().rev().map(partner));
        pairs.reverse();
        pairs
    }

    fn by_letters(&self, own: &Meta, image: &Meta) -> Result<Vec<Along>> {
        // One file may call z what the other calls t, as the pages of a TIFF have no name.
        let contradicts = |(axis, other): (usize, &Option<usize>)| {
            other.is_some_and(|other| {
                let (mine, its) = (own.letter(other), image.letter(axis));
                let is_placed = (mine != 'q' && image.axes.contains(mine)) || (its != 'q' && own.axes.contains(its));
                mine != its && is_placed && self.own.shape[other] > 1
            })
        };
        let lenient = self.by_position().filter(|pairs| !pairs.iter().enumerate().any(contradicts));
        let strict = Some(self.lettered(own, image)).filter(|pairs| self.fits(pairs));
        let pairs = strict.into_iter().chain(lenient).next().ok_or_else(|| self.misfit())?;
        let units = own.unit.as_deref().zip(image.unit.as_deref());
        let differs = |(axis, other): (usize, &Option<usize>)| {
            other
                .filter(|&other| own.is_spatial(other) && image.is_spatial(axis) && self.own.shape[other] > 1)
                .is_some_and(|other| {
                    let step = units.and_then(|(from, to)| convert_length(own.spacing[other], from, to));
                    (step.unwrap_or(own.spacing[other]) / image.spacing[axis] - 1.0).abs() > TOLERANCE
                })
        };
        if own.has_geometry() && image.has_geometry() && pairs.iter().enumerate().any(differs) {
            return Err(self.elsewhere("its spacing differs from the input's"));
        }
        Ok(self.whole(pairs))
    }

    /// If only one has an affine, and that makes it a part of the other's upright grid, as selecting does.
    fn as_part(&self, own: &Meta, image: &Meta) -> Option<Vec<Along>> {
        [own, image].into_iter().find(|meta| meta.affine.is_some() && meta.details.is_none())?;
        self.by_affines(own, image).ok().filter(|axes| axes.iter().all(|along| self.is_nested(along)))
    }

    /// Whether it lies within the image along an axis, or the image within it.
    fn is_nested(&self, along: &Along) -> bool {
        along.from.is_none_or(|axis| along.inside(self.own.shape[axis]).len() == along.len.min(self.own.shape[axis]))
    }

    fn by_affines(&self, own: &Meta, image: &Meta) -> Result<Vec<Along>> {
        let unit = image.unit.as_deref();
        let differs = || self.elsewhere("its affine differs from the input's");
        if !own.keeps_to_its_slices
            && own.axes.matches(super::SPATIAL).eq(image.axes.matches(super::SPATIAL))
            && own.affine == image.affine
            && own.unit == image.unit
            && let Ok(axes) = self.by_letters(own, image)
        {
            return Ok(axes);
        }
        let [steps @ .., origin] = relative(own.columns_in(unit), image.columns_in(unit)).ok_or_else(differs)?;
        let mut pairs = self.lettered(own, image);
        let mut placed = Vec::new();
        image.spatial().iter().for_each(|&axis| pairs[axis] = None);
        for axis in own.spatial() {
            let step = own.column(axis).map_or([0.0; 3], |column| steps[column]);
            // A lone slice is as thick as the one that it lies on, whatever its file says.
            let is_lone = own.keeps_to_its_slices && self.own.shape[axis] == 1;
            let step = if is_lone { step.map(|part| part / norm(step)) } else { step };
            match self.runs_along(step, self.own.shape[axis], image) {
                Some((partner, step)) => placed.push((partner, Along { from: Some(axis), len: 0, first: 0, step })),
                None if self.own.shape[axis] == 1 => {}
                None => return Err(differs()),
            }
        }
        let is_lost = |axis: usize| !own.is_spatial(axis) && self.own.shape[axis] > 1;
        let mut axes = self.whole(pairs);
        if (0..self.own.shape.len()).any(|axis| is_lost(axis) && !axes.iter().any(|along| along.from == Some(axis))) {
            return Err(self.misfit());
        }
        let longest = self.own.shape.iter().chain(&self.image.shape).copied().max().unwrap_or(1);
        for (partner, along) in &mut placed {
            let offset = image.column(*partner).and_then(|column| whole_number(origin[column], longest));
            (along.len, along.first) = (self.image.shape[*partner], -along.step * offset.ok_or_else(differs)?);
        }
        // A plane of fewer axes serves every slice. Any other lies where it is.
        let is_free = |column: usize| {
            let axis = image.spatial().into_iter().find(|&axis| image.column(axis) == Some(column));
            axis.is_some_and(|axis| placed.iter().all(|(partner, _)| *partner != axis))
        };
        if own.spatial().len() >= image.spatial().len()
            && (0..3).any(|column| is_free(column) && whole_number(origin[column], longest) != Some(0))
        {
            return Err(differs());
        }
        let would_repeat = |axis: usize| self.image.shape[axis] > 1 && image.column(axis).is_some_and(is_free);
        if own.keeps_to_its_slices && image.spatial().into_iter().any(would_repeat) {
            let remedy = "open its file with labels=True, or pass ignore_geometry=True to repeat it on every slice";
            return Err(Error::argument(self.fit.name, format!("it is a segmentation of one slice; {remedy}")));
        }
        placed.into_iter().for_each(|(partner, along)| axes[partner] = along);
        Ok(if own.keeps_to_its_slices { axes } else { self.stretched(axes) })
    }

    /// The axis of the image that a step of one voxel follows, and its direction.
    fn runs_along(&self, step: Vector, len: usize, image: &Meta) -> Option<(usize, isize)> {
        image.spatial().into_iter().find_map(|axis| {
            let column = image.column(axis)?;
            let is_straight = (0..3).all(|other| other == column || is_negligible(step[other], len));
            Some((axis, unit_step(step[column], len).filter(|_| is_straight)?))
        })
    }

    /// Lets single slices repeat: those of an operand, and that of a mask which otherwise is the input's first slice,
    /// as a projection is. Any other mask was cropped to its slice.
    fn stretched(&self, axes: Vec<Along>) -> Vec<Along> {
        let is_single = |along: &Along| along.from.is_some_and(|axis| self.own.shape[axis] == 1 && along.len > 1);
        let is_whole = |along: &Along| {
            along.from.is_none_or(|axis| {
                if is_single(along) { along.first == 0 } else { along.inside(self.own.shape[axis]).len() == along.len }
            })
        };
        let repeats = !self.fit.may_be_cropped || axes.iter().all(is_whole);
        axes.into_iter().map(|along| if repeats && is_single(&along) { Along::NEW } else { along }).collect()
    }

    /// Whether the image has each of its dimensions that is longer than 1.
    fn shares_names(&self, own: &[Dimension], image: &[Dimension]) -> bool {
        own.iter().zip(&self.own.shape).all(|(mine, &len)| len <= 1 || image.iter().any(|its| its.name == mine.name))
    }

    fn by_names(&self, own: &[Dimension], image: &[Dimension]) -> Result<Vec<Along>> {
        let place = |among: &[Dimension], name: &str| among.iter().position(|dimension| dimension.name == name);
        if !self.shares_names(own, image) {
            let [own, image] = [own, image].map(|all| Vec::from_iter(all.iter().map(|dimension| &dimension.name)));
            let problem = format!("its dimensions are {own:?}, but the input's are {image:?}");
            let remedy = "rename them, or pass ignore_geometry=True to match it voxel by voxel";
            return Err(Error::argument(self.fit.name, format!("{problem}; {remedy}")));
        }
        let along = |(dimension, &len): (&Dimension, &usize)| {
            let Some(axis) = place(own, &dimension.name) else { return Ok(Along::NEW) };
            let (mine, own_len) = (own[axis].ticks_in(dimension.unit.as_deref()), self.own.shape[axis]);
            match (mine, dimension.ticks) {
                (Ticks::Absent, _) | (_, Ticks::Absent) => {}
                _ if self.fit.ignores_geometry || mine == dimension.ticks => {}
                _ => {
                    let placed = place_ticks(mine, own_len, dimension.ticks, len).map(|(first, step)| Along {
                        from: Some(axis),
                        len,
                        first,
                        step,
                    });
                    let placed = placed.filter(|along| self.is_nested(along));
                    return placed.ok_or_else(|| {
                        self.elsewhere(&format!("its coordinates along {:?} differ from the input's", dimension.name))
                    });
                }
            }
            match own_len {
                _ if own_len == len => Ok(Along::whole(axis, len)),
                1 => Ok(Along::NEW),
                _ => Err(self.misfit()),
            }
        };
        Ok(self.stretched(image.iter().zip(&self.image.shape).map(along).collect::<Result<_>>()?))
    }
}

/// The index among `own` coordinates of the first of `image`'s, and the step to the next, if both lie on one grid.
fn place_ticks(own: Ticks, own_len: usize, image: Ticks, len: usize) -> Option<(isize, isize)> {
    let (Ticks::Even { first: mine, step: own_step }, Ticks::Even { first, step }) = (own, image) else { return None };
    // A single coordinate has no step, and `min` passes over its NaN.
    let Some(size) = Some(own_step.abs().min(step.abs())).filter(|size| !size.is_nan()) else {
        return (mine == first).then_some((0, 1));
    };
    let [own_step, step] = [own_step, step].map(|step| if step.is_nan() { size } else { step });
    Some((whole_number((first - mine) / own_step, own_len.max(len))?, unit_step(step / own_step, len)?))
}

/// The grid of an array, for a message.
fn grid_text(outline: &Outline) -> String {
    let meta = outline.meta();
    let numbers = |values: &[f64]| Vec::from_iter(values.iter().map(|&value| (value as f32 + 0.0).to_string()));
    let unit = meta.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    let voxels = numbers(&meta.keeping(&meta.spatial()).spacing).join(" x ");
    let place = match (&meta.dimensions, meta.affine) {
        (Some(all), _) => {
            let from = |dimension: &Dimension| match dimension.ticks {
                Ticks::Even { first, step } => format!("{} from {first} by {step}", dimension.name),
                _ => dimension.name.clone(),
            };
            Vec::from_iter(all.iter().map(from)).join(", ")
        }
        (_, Some(rows)) => format!(
            "[{}], with voxels of {voxels}{unit}",
            Vec::from_iter(rows[..3].iter().map(|row| numbers(row).join(" "))).join("; ")
        ),
        _ => format!("voxels of {voxels}{unit}"),
    };
    format!("{} {place}", shape_text(&outline.shape))
}
