//! Masks and label images: files whose voxels are matched with those of the input.

use voxlane::{Error, Result, Source};
use voxlane_io::{Dataset, Difference, Meta};

use crate::task::Task;
use crate::{axes, text};

/// Refuses the file of the flag `name` if it does not lie on the input's grid, or only warns if `is_lenient`.
pub(crate) fn check(
    name: &'static str,
    file: &Dataset,
    input: &Dataset,
    is_lenient: bool,
    task: &Task<'_>,
) -> Result<()> {
    let (own, model) = (file.meta(), input.meta());
    // The axes of a bare array are only a guess.
    let is_bare = !own.has_geometry() && own.axes == Meta::plain(own.axes.len()).axes;
    let Some(difference) = model.difference(own).filter(|_| !is_bare) else { return Ok(()) };
    let (what, remedy, describe): (_, _, fn(&Meta) -> String) = match difference {
        Difference::Axes => ("order of axes", "save it in the input's order", |meta| meta.axes.clone()),
        Difference::Spacing => ("spacing", "resample it to the input's grid", spacing),
        _ => ("affine", "resample it to the input's grid", affine),
    };
    let problem = format!(
        "the file's {what} differs from the input's:\n  {name:<6} {}\n  input  {}",
        describe(own),
        describe(model)
    );
    if !is_lenient {
        return Err(Error::argument(
            name,
            format!("{problem}\n{remedy}, or pass --ignore-geometry to use it voxel by voxel"),
        ));
    }
    task.warn(format_args!("--{name}: {problem}\nit is used voxel by voxel"));
    Ok(())
}

fn unit(meta: &Meta) -> String {
    meta.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default()
}

fn spacing(meta: &Meta) -> String {
    text::join(axes::spatial(meta).iter().map(|&axis| text::number(meta.spacing[axis], 6)), " x ") + &unit(meta)
}

fn affine(meta: &Meta) -> String {
    let rows = meta.affine.iter().flat_map(|rows| &rows[..3]);
    let rows = rows.map(|row| text::join(row.map(|value| text::number(value, 7)), " "));
    format!("[{}], with voxels of {}", text::join(rows, "; "), spacing(meta))
}

/// For each axis of the input, the one of `file` that goes with it, if any.
///
/// A file with fewer axes is matched by its letters if that fits, so that `yx` serves `yxc` and `zyx` serves `zcyx`.
/// Otherwise it is matched from the last axis, as in NumPy. With `stretches`, an axis of length 1 fits any other.
pub(crate) fn align(
    name: &'static str,
    file: &Dataset,
    input: &Dataset,
    stretches: bool,
) -> Result<Vec<Option<usize>>> {
    let (own, shape) = (file.shape(), input.shape());
    let fits = |order: &Vec<Option<usize>>| {
        let fits_axis = |axis: usize| match order.iter().position(|&other| other == Some(axis)) {
            Some(place) => own[axis] == shape[place] || (stretches && own[axis] == 1),
            None => own[axis] == 1,
        };
        (0..own.len()).all(fits_axis)
    };
    let find = |letter| file.meta().axes.find(letter).filter(|_| letter != 'q');
    let by_letter = Some(Vec::from_iter(input.meta().axes.chars().map(find)));
    // The letters may be a guess, so they never transpose the file.
    let by_letter = by_letter.filter(|order| own.len() != shape.len() && order.iter().flatten().is_sorted());
    // The last `count` axes of the file, from the last of `among`.
    let from_end = |among: &[usize], count: usize| {
        let place = |axis| among.iter().rev().take(count).position(|&other| other == axis);
        Vec::from_iter((0..shape.len()).map(|axis| own.len().checked_sub(1 + place(axis)?)))
    };
    let (all, spatial) = (Vec::from_iter(0..shape.len()), axes::spatial(input.meta()));
    // Leading axes of length 1 may be left over, as in a picture that is saved as a volume.
    let trailing = (1..=own.len().max(1)).rev().flat_map(|count| [from_end(&all, count), from_end(&spatial, count)]);
    by_letter.into_iter().chain(trailing).find(fits).ok_or_else(|| {
        let (own, shape, letters) = (text::shape(own), text::shape(shape), &input.meta().axes);
        let remedy = "give it the input's shape, or that of its spatial axes";
        Error::argument(name, format!("the file's shape is {own}, but the input's is {shape} ({letters}); {remedy}"))
    })
}
