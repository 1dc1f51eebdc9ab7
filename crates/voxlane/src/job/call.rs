//! What a job is called with, besides its own arguments.

use crate::array::{pick, shape_text};
use crate::{Arrangement, Axis, Error, Fit, Options, Outline, Result};

/// Something for the input of a job, and for each array that goes with it.
#[derive(Clone, Copy, Debug)]
pub struct Arrays<T> {
    /// The image.
    pub input: T,
    /// Where it is 0 or NaN, the input takes no part.
    pub mask: Option<T>,
    /// The region of each voxel.
    pub labels: Option<T>,
    /// The weight of each sample.
    pub weights: Option<T>,
    /// The cell of each sample.
    pub index: Option<T>,
}

impl<T> Arrays<T> {
    /// An input alone.
    pub fn of(input: T) -> Self {
        Self { input, mask: None, labels: None, weights: None, index: None }
    }

    /// Those that there are, each with its name. The first is `input`.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &T)> {
        let others =
            [("mask", &self.mask), ("labels", &self.labels), ("weights", &self.weights), ("index", &self.index)];
        let others = others.into_iter().filter_map(|(name, own)| Some((name, own.as_ref()?)));
        [("input", &self.input)].into_iter().chain(others)
    }

    /// The one of this name.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// What `make` gives for each name and value.
    pub fn try_map<'a, U, E>(
        &'a self,
        mut make: impl FnMut(&'static str, &'a T) -> Result<U, E>,
    ) -> Result<Arrays<U>, E> {
        let input = make("input", &self.input)?;
        let mut other = |name, own: &'a Option<T>| own.as_ref().map(|own| make(name, own)).transpose();
        Ok(Arrays {
            input,
            mask: other("mask", &self.mask)?,
            labels: other("labels", &self.labels)?,
            weights: other("weights", &self.weights)?,
            index: other("index", &self.index)?,
        })
    }

    /// What `make` gives for each value.
    pub fn map<'a, U>(&'a self, mut make: impl FnMut(&'a T) -> U) -> Arrays<U> {
        let Ok(made) = self.try_map(|_, own| Ok::<_, std::convert::Infallible>(make(own)));
        made
    }
}

/// An argument with a value for each axis of a window.
pub(crate) struct Extents {
    pub name: &'static str,
    /// Whether the window has a single voxel along each.
    pub is_flat: Vec<bool>,
}

impl Extents {
    /// The last spatial axes; or the last of all, if that leaves channels and time unmixed.
    pub fn axes(&self, image: &Outline) -> Result<Vec<usize>> {
        let (ndim, count, spatial) = (image.shape.len(), self.is_flat.len(), image.spatial());
        let last = Vec::from_iter(ndim.saturating_sub(count)..ndim);
        let is_unmixed = last.iter().zip(&self.is_flat).all(|(axis, &is_flat)| is_flat || spatial.contains(axis));
        if (1..=ndim).contains(&count) && is_unmixed { Ok(last) } else { image.default_axes(Some((self.name, count))) }
    }
}

/// The arrays of a call, and the options that all jobs share.
#[derive(Clone)]
#[non_exhaustive]
pub struct Call<'a> {
    /// What is known of each array.
    pub arrays: Arrays<Outline>,
    /// The axes to work along. By default they are the spatial ones, and for a reduction all.
    pub axes: Option<Vec<Axis>>,
    /// The axis of the channels, for an input that does not say.
    pub channel_axis: Option<Axis>,
    /// Whether the other arrays are matched with the input voxel by voxel, wherever they lie.
    pub ignore_geometry: bool,
    /// The limits that the plan is made for.
    pub options: Options<'a>,
}

impl Call<'_> {
    /// On this input alone, with every default.
    pub fn new(input: Outline) -> Self {
        Self::of(Arrays::of(input))
    }

    /// On these arrays, with every default.
    pub fn of(arrays: Arrays<Outline>) -> Self {
        Self { arrays, axes: None, channel_axis: None, ignore_geometry: false, options: Options::new() }
    }

    /// Checks the arrays' outlines, and refuses any array but the input that is not among those that a job `takes`.
    pub fn check(&self, job: &str, takes: &[&str]) -> Result<()> {
        for (name, outline) in self.arrays.iter() {
            if name != "input" && !takes.contains(&name) {
                return Err(Error::argument(name, format!("{job} takes none; leave it out")));
            }
            outline.meta.iter().try_for_each(|meta| meta.check(outline.shape.len()))?;
        }
        Ok(())
    }

    /// The input, with its channels where the call says. Unless the call or the job's arguments settle its axes, a bare
    /// array that ends in 3 or 4 is colour if it is `u8`, and else an error.
    pub fn image(&self, is_settled: bool) -> Result<Outline> {
        let input = &self.arrays.input;
        match &self.channel_axis {
            Some(axis) => match input.find("channel_axis", std::slice::from_ref(axis))?[..] {
                [axis] => Ok(input.with_channels(axis)),
                _ => Err(Error::argument("channel_axis", format!("{axis} is several axes; name one"))),
            },
            None if input.may_be_colour() && !is_settled && self.axes.is_none() => input.as_colour(),
            None => Ok(input.clone()),
        }
    }

    /// The numbers of the axes that it names, or else that the job's builder does.
    pub fn named_axes(&self, image: &Outline, builder: Option<&[isize]>) -> Result<Option<Vec<usize>>> {
        let own = builder.map(|axes| Vec::from_iter(axes.iter().copied().map(Axis::Number)));
        self.axes.as_ref().or(own.as_ref()).map(|axes| image.find("axes", axes)).transpose()
    }

    /// The input, and the axes of a window on it.
    pub(crate) fn window(
        &self,
        builder: Option<&[isize]>,
        extents: Option<Extents>,
        spacing: Option<&[f64]>,
    ) -> Result<(Outline, Vec<usize>)> {
        let ndim = self.arrays.input.shape.len();
        let covers_all = extents.as_ref().is_some_and(|own| own.is_flat.len() == ndim)
            || spacing.is_some_and(|own| own.len() == ndim);
        let image = self.image(builder.is_some() || covers_all)?;
        if let Some(axes) = self.named_axes(&image, builder)? {
            return Ok((image, axes));
        }
        let axes = extents.map_or_else(|| image.default_axes(None), |extents| extents.axes(&image))?;
        Ok((image, axes))
    }

    /// A spacing for every axis of the input, from that along `axes`.
    pub(crate) fn spread(&self, axes: &[usize], steps: &[f64]) -> Vec<f64> {
        let step = |axis| axes.iter().position(|&own| own == axis).map_or(1.0, |place| steps[place]);
        (0..self.arrays.input.shape.len()).map(step).collect()
    }

    /// The input as pictures, and the order of its axes that ends in their rows and columns.
    pub fn pictures(&self) -> Result<(Outline, Vec<usize>)> {
        let image = self.image(false)?;
        let frame = self.rows_and_columns(&image)?;
        let order = image.order_with(&frame);
        Ok((image, order))
    }

    /// The shape of the input's frames of `count` axes, for building a map from them.
    pub fn frame_shape(&self, count: usize) -> Result<Vec<usize>> {
        let image = self.image(count == self.arrays.input.shape.len())?;
        let axes = self.named_axes(&image, None)?.unwrap_or_else(|| image.frame_axes(count));
        if axes.len() != count {
            let problem = format!(
                "its shape is {}, but the map takes frames of {count} axes; check both",
                shape_text(&image.shape)
            );
            return Err(Error::argument("input", problem));
        }
        Ok(pick(&image.shape, &axes))
    }

    pub(crate) fn rows_and_columns(&self, image: &Outline) -> Result<[usize; 2]> {
        if let Some(named) = self.named_axes(image, None)? {
            let refuse = |_| Error::argument("axes", "a frame has two; name its rows and then its columns");
            return named.try_into().map_err(refuse);
        }
        match image.frame_axes(2)[..] {
            [x, y] if image.letter(x) == 'x' && image.letter(y) != 'c' => Ok([y, x]),
            [y, x] if image.letter(y) != 'c' && image.letter(x) != 'c' => Ok([y, x]),
            _ => {
                let problem =
                    format!("their shape is {}; pass images, with the axes y and x", shape_text(&image.shape));
                Err(Error::argument("frames", problem))
            }
        }
    }

    /// How each array lies on `image`, whose `axes` the job works along.
    pub fn align(&self, image: &Outline, axes: &[usize]) -> Result<Arrays<Arrangement>> {
        self.arrays.try_map(|name, own| {
            if name == "input" {
                return Ok(Arrangement::identity(&own.shape));
            }
            Fit { name, axes, may_be_cropped: name != "index", ignores_geometry: self.ignore_geometry }
                .align(own, image)
        })
    }
}
