//! Arguments that name an array's axes, or give a value for each.

use super::{pick, shape_text};
use crate::{Error, Result};

/// The axes that the argument `name` lists, as indices from 0.
pub(crate) fn axis_numbers(name: &'static str, asked: &[isize], shape: &[usize]) -> Result<Vec<usize>> {
    let ndim = shape.len() as isize;
    let number = |&axis: &isize| {
        if (-ndim..ndim).contains(&axis) {
            return Ok(axis.rem_euclid(ndim) as usize);
        }
        let remedy = if ndim == 0 { "leave it out".into() } else { format!("use 0 to {}", ndim - 1) };
        Err(Error::argument(name, format!("the array {} has no axis {axis}; {remedy}", shape_text(shape))))
    };
    asked.iter().map(number).collect()
}

/// The spacing along each of a job's `axes`.
pub(crate) fn spacing(given: Option<&[f64]>, axes: &[usize], ndim: usize) -> Result<Vec<f64>> {
    let given = given.unwrap_or(&[1.0]);
    let spacing: Vec<f64> = match given.len() {
        1 => vec![given[0]; axes.len()],
        len if len == ndim => axes.iter().map(|&axis| given[axis]).collect(),
        len if len == axes.len() => given.to_vec(),
        len => {
            let remedy = format!("give one for each of the array's {ndim} axes, or of the {} in use", axes.len());
            return Err(Error::argument("spacing", format!("{given:?} has {len} values; {remedy}")));
        }
    };
    if !spacing.iter().all(|step| step.is_finite() && *step > 0.0) {
        return Err(Error::argument("spacing", format!("{given:?} will not do; use finite numbers above 0")));
    }
    Ok(spacing)
}

/// One value for each of `count` axes, from one for all or one each.
pub(crate) fn one_for_each<T: Copy + std::fmt::Debug>(name: &'static str, given: &[T], count: usize) -> Result<Vec<T>> {
    match given.len() {
        1 => Ok(vec![given[0]; count]),
        len if len == count => Ok(given.to_vec()),
        len => {
            Err(Error::argument(name, format!("{given:?} has {len} values; give one, or one for each of {count} axes")))
        }
    }
}

/// The array's axis for z, y and x; an array of fewer than three lacks some.
pub(crate) type Axes = [Option<usize>; 3];

/// The axes of a job that slides a window.
///
/// Kernels see three axes, called z, y and x, and a batch of all the others. Vector lanes run along x. The choice
/// depends on the whole array's shape alone, so neither layout nor block size changes the order of a sum.
#[derive(Clone)]
pub(crate) struct WindowAxes {
    /// In the user's order.
    pub window: Vec<usize>,
    pub kernel: Axes,
    pub batch: Vec<usize>,
}

impl WindowAxes {
    /// `own` names an argument that has so many axes, if there is one.
    pub fn new(asked: Option<&[isize]>, own: Option<(&'static str, usize)>, shape: &[usize]) -> Result<Self> {
        let (window, mut kernel) = (window_axes(asked, own, shape)?, [None; 3]);
        // The window's axes and, if those are fewer than three, some of the batch.
        for slot in (0..3).rev() {
            let free = (0..shape.len()).filter(|&axis| !kernel.contains(&Some(axis)));
            let own = free.clone().filter(|axis| window.contains(axis)).count();
            let takes_any = own == 0 || (slot == 2 && own < 3);
            let candidates = free.filter(|axis| takes_any || window.contains(axis));
            // The last axis that fills a vector, or else the longest.
            kernel[slot] = candidates.max_by_key(|&axis| (shape[axis].min(16), axis));
        }
        Ok(Self::with_kernel(window, kernel, shape.len()))
    }

    pub fn with_kernel(window: Vec<usize>, kernel: Axes, ndim: usize) -> Self {
        Self { window, kernel, batch: (0..ndim).filter(|&axis| !kernel.contains(&Some(axis))).collect() }
    }

    /// Which of z, y and x an axis is.
    pub fn slot(&self, axis: usize) -> Option<usize> {
        self.kernel.iter().position(|&own| own == Some(axis))
    }

    /// The entries of a list by axis that belong to z, y and x, or `missing` for an axis that the array lacks.
    pub fn zyx<T: Copy>(&self, by_axis: &[T], missing: T) -> [T; 3] {
        self.kernel.map(|axis| axis.map_or(missing, |axis| by_axis[axis]))
    }

    /// The entries of a list by axis that belong to the batch.
    pub fn batched<T: Copy>(&self, by_axis: &[T]) -> Vec<T> {
        pick(by_axis, &self.batch)
    }

    /// For each axis of a mask, that of an input of this shape.
    pub fn of_mask(&self, mask: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
        if mask == shape {
            return Ok((0..shape.len()).collect());
        }
        let mut axes = self.window.clone();
        axes.sort_unstable();
        let spatial = pick(shape, &axes);
        if mask == spatial {
            return Ok(axes);
        }
        let also =
            if spatial == shape { String::new() } else { format!(" or, for all of it, {}", shape_text(&spatial)) };
        let (mask, shape) = (shape_text(mask), shape_text(shape));
        Err(Error::argument("mask", format!("its shape is {mask}; give one of the input's shape {shape}{also}")))
    }
}

fn window_axes(asked: Option<&[isize]>, own: Option<(&'static str, usize)>, shape: &[usize]) -> Result<Vec<usize>> {
    let ndim = shape.len();
    if ndim == 0 {
        return Err(Error::argument("array", "it is a single number; pass an array with 1 or more axes"));
    }
    let Some(asked) = asked else {
        let (name, count) = own.unwrap_or(("axes", ndim.min(3)));
        if !(1..=ndim.min(3)).contains(&count) {
            return Err(Error::argument(
                name,
                format!("it has {count} axes, but the array {} allows 1 to {}", shape_text(shape), ndim.min(3)),
            ));
        }
        return Ok((ndim - count..ndim).collect());
    };
    let axes = axis_numbers("axes", asked, shape)?;
    if !(1..=3).contains(&axes.len()) || (1..axes.len()).any(|i| axes[..i].contains(&axes[i])) {
        return Err(Error::argument("axes", format!("{asked:?} will not do; name 1 to 3 different axes")));
    }
    match own {
        Some((name, count)) if count != axes.len() => Err(Error::argument(
            name,
            format!("it has {count} axes, but the window's axes are {asked:?}; make them agree"),
        )),
        _ => Ok(axes),
    }
}
