//! The axes and geometry of an image, and how they follow from those of another.

use std::sync::Arc;

use super::geometry::{Affine, Vector, affine_of, columns_of, cross, dot, norm};
use super::{Arrangement, Dimension, Length, SPATIAL, convert_length, standard_unit};
use crate::array::{pick, shape_text};
use crate::{Error, Result};

/// The share of a step by which headers' roundings let a spacing and an affine disagree.
const ROUNDING: f64 = 1e-4;

/// The names of an array's axes, the size of its voxels and its place in the world.
///
/// Start from [`Meta::plain`], as later releases may add fields. Where there is an affine, it is the truth about sizes,
/// volumes and angles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    /// A letter for each axis, slowest first: `t`, `c`, `z`, `y`, `x`, or `q` where the meaning is unknown.
    pub axes: String,
    /// The distance between neighbours along each axis; 1 where the file gives none.
    pub spacing: Vec<f64>,
    /// The unit of `affine`, and of `spacing` along `z`, `y` and `x`, such as `mm` or `um`.
    pub unit: Option<String>,
    /// The unit of `spacing` along `t`, such as `s` or `ms`.
    pub time_unit: Option<String>,
    /// The matrix that takes an index `(x, y, z, 1)` to RAS world coordinates, as in nibabel.
    pub affine: Option<Affine>,
    /// For a video, the time of each index along `t`, in seconds.
    pub times: Option<Arc<[f64]>>,
    /// Whether the letters are only those of a bare array, as for a format that stores none.
    pub is_guessed: bool,
    /// One for each index along `c`, or one alone without that axis; or none, if the file does not say.
    pub channels: Vec<Channel>,
    /// What another library calls each axis. Two arrays that both have such names are matched by them.
    pub dimensions: Option<Vec<Dimension>>,
    /// Whether it outlines something in its own slices alone, as a segmentation does. A lone one then never repeats.
    pub keeps_to_its_slices: bool,
    /// Whether volumes count voxels whatever the spacing, as they do for xarray's arrays.
    #[doc(hidden)]
    pub counts_voxels: bool,
    /// The unit that writers of its format mean when they name none.
    #[doc(hidden)]
    pub usual_unit: Option<&'static str>,
    /// What its format needs to write the same header again.
    #[doc(hidden)]
    pub details: Option<String>,
}

/// What a file calls a channel, and how viewers show it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    /// Such as `DAPI`.
    pub name: Option<String>,
    /// Red, green and blue.
    pub color: Option<[u8; 3]>,
}

/// The letters of a bare array.
pub(super) fn plain_letters(ndim: usize) -> String {
    "q".repeat(ndim.saturating_sub(3)) + &"zyx"[3 - ndim.min(3)..]
}

impl Meta {
    /// The last three axes are `zyx`, any others `q`, and the spacing is 1, without a unit.
    pub fn plain(ndim: usize) -> Self {
        Self { axes: plain_letters(ndim), spacing: vec![1.0; ndim], ..Self::default() }
    }

    /// As [`Self::plain`], for an array that does not say what its axes are.
    pub fn guessed(ndim: usize) -> Self {
        Self { is_guessed: true, ..Self::plain(ndim) }
    }

    /// Checks that this can describe an array of `ndim` axes.
    pub fn check(&self, ndim: usize) -> Result<()> {
        let Self { axes, spacing, affine, .. } = self;
        let known = axes.chars().all(|letter| "qtczyx".contains(letter));
        let repeated = "tczyx".chars().any(|letter| axes.matches(letter).count() > 1);
        if axes.len() != ndim || !known || repeated || self.dimensions.as_ref().is_some_and(|own| own.len() != ndim) {
            let remedy = "give each its own letter of t, c, z, y, x, or q for an unknown one";
            return Err(Error::argument("axes", format!("{axes:?} does not name the array's {ndim} axes; {remedy}")));
        }
        if spacing.len() != ndim || !spacing.iter().all(|step| step.is_finite() && *step > 0.0) {
            let problem = format!("{spacing:?} does not fit; give a positive number for each of the {ndim} axes");
            return Err(Error::argument("spacing", problem));
        }
        match affine {
            Some(rows) if rows[3] != [0.0, 0.0, 0.0, 1.0] || !rows.as_flattened().iter().all(|v| v.is_finite()) => {
                Err(Error::argument("affine", format!("{rows:?} must be finite and end in the row 0, 0, 0, 1")))
            }
            _ => Ok(()),
        }
    }

    /// The letter of an axis. It panics if there is no such axis.
    pub fn letter(&self, axis: usize) -> char {
        self.axes.as_bytes()[axis].into()
    }

    /// Whether an axis is `z`, `y` or `x`.
    pub fn is_spatial(&self, axis: usize) -> bool {
        SPATIAL.contains(&self.letter(axis))
    }

    /// The spatial axes, slowest first.
    pub fn spatial(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| self.is_spatial(axis)).collect()
    }

    /// What a table calls an axis: its letter, or its name or number if its meaning is unknown.
    pub fn name(&self, axis: usize) -> String {
        match (self.letter(axis), &self.dimensions) {
            ('q', Some(dimensions)) => dimensions[axis].name.clone(),
            ('q', None) => format!("axis{axis}"),
            (letter, _) => letter.into(),
        }
    }

    /// The spacing along the axis `letter`, or 1 if there is no such axis.
    pub fn step(&self, letter: char) -> f64 {
        self.axes.find(letter).map_or(1.0, |axis| self.spacing[axis])
    }

    /// Whether it gives the voxels a size or a place.
    pub fn has_geometry(&self) -> bool {
        self.affine.is_some() || self.unit.is_some() || SPATIAL.iter().any(|&letter| self.step(letter) != 1.0)
    }

    /// The column of the affine that belongs to an axis, if that is spatial.
    pub(crate) fn column(&self, axis: usize) -> Option<usize> {
        "xyz".find(self.letter(axis))
    }

    /// The steps along x, y and z and the origin, in the `unit` of another image. Without an affine the grid is upright
    /// and starts at the origin, unless coordinates place it.
    pub(crate) fn columns_in(&self, unit: Option<&str>) -> [Vector; 4] {
        let upright = || {
            let lines = ['x', 'y', 'z'].map(|letter| self.line(letter).unwrap_or([0.0, self.step(letter)]));
            let [x, y, z] = lines.map(|[_, step]| step);
            [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z], lines.map(|[first, _]| first)]
        };
        let units = self.unit.as_deref().zip(unit);
        let converted = |length| units.and_then(|(from, to)| convert_length(length, from, to)).unwrap_or(length);
        self.affine.map_or_else(upright, columns_of).map(|column| column.map(converted))
    }

    /// The same with one spelling for each known unit, such as `um` for `µm` and `angstrom` for `Å`.
    pub fn with_standard_units(mut self) -> Self {
        for unit in [&mut self.unit, &mut self.time_unit].into_iter().flatten() {
            *unit = standard_unit(unit).into();
        }
        self
    }

    /// The same with the spacing that its affine gives.
    pub fn reconciled(mut self) -> Self {
        let Some(columns) = self.affine.map(columns_of) else { return self };
        for axis in self.spatial() {
            let step = self.column(axis).map_or(0.0, |column| norm(columns[column]));
            if step > 0.0 && step.is_finite() && (self.spacing[axis] / step - 1.0).abs() > ROUNDING {
                self.spacing[axis] = step;
            }
        }
        self
    }

    /// The direction of an axis, if it has one in the world.
    fn direction(&self, axis: usize) -> Option<Vector> {
        let step = columns_of(self.affine?)[self.column(axis)?];
        (norm(step) > 0.0).then(|| step.map(|value| value / norm(step)))
    }

    /// The cosine of the angle between two axes, which is 0 unless the grid is sheared.
    pub(crate) fn cosine(&self, first: usize, second: usize) -> f64 {
        let cosine = self.direction(first).zip(self.direction(second)).map_or(0.0, |(a, b)| dot(a, b));
        if cosine.abs() > ROUNDING { cosine } else { 0.0 }
    }

    /// The length, area or volume of a voxel along those of `axes` that are spatial.
    pub fn voxel_size(&self, axes: &[usize]) -> f64 {
        let spatial = Vec::from_iter(axes.iter().copied().filter(|&axis| self.is_spatial(axis)));
        let is_sheared = spatial.iter().any(|&a| spatial.iter().any(|&b| a < b && self.cosine(a, b) != 0.0));
        let slant = match Vec::from_iter(spatial.iter().filter_map(|&axis| self.direction(axis)))[..] {
            [a, b] if is_sheared => norm(cross(a, b)),
            [a, b, c] if is_sheared => dot(cross(a, b), c).abs(),
            _ => 1.0,
        };
        slant * pick(&self.spacing, &spatial).iter().product::<f64>()
    }

    /// That of an array which has only these axes, in this order, such as a projection or a mean over time. They keep
    /// their letters, and the affine places them where the first slice was. It panics if there is no such axis.
    pub fn keeping(&self, axes: &[usize]) -> Self {
        let mut meta = self.clone();
        meta.axes = axes.iter().map(|&axis| self.letter(axis)).collect();
        meta.spacing = pick(&self.spacing, axes);
        meta.dimensions = self.dimensions.as_ref().map(|all| axes.iter().map(|&axis| all[axis].clone()).collect());
        if !meta.axes.contains('t') {
            (meta.time_unit, meta.times) = (None, None);
        }
        if !meta.axes.contains('c') && meta.channels.len() > 1 {
            meta.channels.clear();
        }
        if !meta.axes.contains(SPATIAL) {
            (meta.unit, meta.affine, meta.details, meta.usual_unit) = (None, None, None, None);
        }
        meta
    }

    /// As [`Self::keeping`], but if a spatial axis is left out, the others become `yx` or `x`, as in any picture or line.
    pub fn select(&self, axes: &[usize]) -> Self {
        let mut meta = self.keeping(axes);
        // The affine's columns for the spatial axes that are kept, and then for the rest.
        let mut columns: Vec<usize> = axes.iter().rev().filter_map(|&axis| self.column(axis)).collect();
        if columns.len() < self.axes.matches(SPATIAL).count() {
            let mut names = "zyx"[3 - columns.len()..].chars();
            let rename = |letter| if SPATIAL.contains(&letter) { names.next().unwrap_or(letter) } else { letter };
            meta.axes = meta.axes.chars().map(rename).collect();
            columns.extend(Vec::from_iter((0..4).filter(|column| !columns.contains(column))));
            meta.affine = meta.affine.map(|rows| rows.map(|row| std::array::from_fn(|i| row[columns[i]])));
        }
        meta
    }

    /// That of the part of the image that `arrangement` takes. An axis that it adds is `q`.
    pub fn arranged(&self, arrangement: &Arrangement) -> Self {
        let mut meta = self.clone();
        for axis in 0..self.axes.len() {
            let along = arrangement.of_source(axis);
            meta.shift(axis, along.first as f64, along.step as f64);
            if self.letter(axis) == 't' {
                let times = self.times.as_deref().filter(|times| times.len() == arrangement.source()[axis]);
                let time = |index: usize| times?.get(along.index(index) as usize).copied();
                meta.times = (0..along.len).map(time).collect();
            }
            if self.letter(axis) == 'c' {
                let channels = self.channels_of(arrangement.source());
                let picked = (0..along.len).map(|index| channels.get(along.index(index) as usize).cloned());
                meta.channels = picked.collect::<Option<_>>().unwrap_or_default();
            }
        }
        let mut meta = meta.keeping(&Vec::from_iter(arrangement.axes().iter().filter_map(|along| along.from)));
        let added = arrangement.axes().iter().enumerate().filter(|(_, along)| along.from.is_none());
        added.for_each(|(axis, _)| meta.insert_unknown(axis));
        meta
    }

    /// Its channels if they are as many as an array of `shape` has, and else none.
    pub fn channels_of(&self, shape: &[usize]) -> &[Channel] {
        if self.channels.len() == self.axes.find('c').map_or(1, |axis| shape[axis]) { &self.channels } else { &[] }
    }

    /// Makes index 0 of an axis the former `first`, and a step so many former ones. An image that had no affine gets
    /// one if that moves it.
    #[doc(hidden)]
    pub fn shift(&mut self, axis: usize, first: f64, step: f64) {
        let is_moved = self.is_spatial(axis) && (first != 0.0 || step < 0.0);
        if is_moved && !self.is_guessed && self.dimensions.is_none() {
            self.affine = affine_of(self.columns_in(None));
        }
        self.spacing[axis] *= step.abs();
        if let (Some(column), Some(affine)) = (self.column(axis), &mut self.affine) {
            for row in &mut affine[..3] {
                row[3] += first * row[column];
                row[column] *= step;
            }
        }
        self.dimensions.iter_mut().for_each(|all| all[axis].ticks = all[axis].ticks.shifted(first, step));
    }

    pub(crate) fn insert_unknown(&mut self, axis: usize) {
        self.axes.insert(axis, 'q');
        self.spacing.insert(axis, 1.0);
        self.dimensions = None;
    }

    /// The same voxels under other letters. Other spatial ones lose the place in the world, and a step in time is none in
    /// space.
    pub fn renamed(&self, letters: &str) -> Self {
        let mut meta = Self { is_guessed: false, ..self.clone() };
        if letters == self.axes {
            return meta;
        }
        for ((new, old), step) in letters.chars().zip(self.axes.chars()).zip(&mut meta.spacing) {
            if SPATIAL.contains(&new) != SPATIAL.contains(&old) {
                *step = 1.0;
            }
        }
        meta.time_unit = meta.time_unit.filter(|_| letters.contains('t'));
        meta.times = meta.times.filter(|_| letters.find('t') == self.axes.find('t'));
        let spatial =
            |axes: &str| Vec::from_iter(axes.match_indices(SPATIAL).map(|(axis, letter)| (axis, letter.to_owned())));
        let affine = meta.affine.filter(|_| spatial(letters) == spatial(&self.axes));
        Self { axes: letters.into(), affine, ..meta }
    }

    /// The same with one step for each axis, by which the affine is scaled.
    pub fn with_spacing(&self, spacing: &[f64]) -> Result<Self> {
        let mut meta = self.clone();
        Self { spacing: spacing.into(), ..self.clone() }.check(self.axes.len())?;
        (0..spacing.len()).for_each(|axis| meta.shift(axis, 0.0, spacing[axis] / self.spacing[axis]));
        let times = meta.times.filter(|_| self.axes.find('t').is_none_or(|axis| spacing[axis] == self.spacing[axis]));
        Ok(Self { spacing: spacing.into(), times, dimensions: self.dimensions.clone(), ..meta })
    }

    /// The same with voxels of this size: one length, or one for each spatial axis. The last unit serves the numbers
    /// that have none, and becomes the image's.
    pub fn with_voxels(&self, lengths: &[Length]) -> Result<Self> {
        let (unit, steps) = self.spatial_steps(lengths, true)?;
        let mut meta = self.with_spacing(&steps)?;
        let origin = self.columns_in(unit.as_deref())[3];
        meta.affine = meta.affine.map(columns_of).and_then(|[x, y, z, _]| affine_of([x, y, z, origin]));
        Ok(Self { unit, is_guessed: false, ..meta }.with_standard_units())
    }

    /// The spacing with `lengths` along the spatial axes, and its unit: theirs if `takes_unit`, else the image's.
    pub(crate) fn spatial_steps(&self, lengths: &[Length], takes_unit: bool) -> Result<(Option<String>, Vec<f64>)> {
        let (spatial, mut steps) = (self.spatial(), self.spacing.clone());
        let refuse = |problem: String| Error::argument("spacing", format!("{} {problem}", Length::list(lengths)));
        if ![1, spatial.len()].contains(&lengths.len()) {
            let letters = self.keeping(&spatial).axes;
            return Err(refuse(format!("does not fit the spatial axes {letters:?}; give one for all or one each")));
        }
        let given = lengths.iter().rev().find_map(|length| length.unit.clone());
        let own = self.unit.clone().or(self.usual_unit.filter(|_| !takes_unit).map(Into::into));
        let unit = if takes_unit { given.clone().or(own) } else { own };
        for (length, &axis) in lengths.iter().cycle().zip(&spatial) {
            steps[axis] = match length.unit.as_ref().or(given.as_ref()) {
                None => length.value,
                Some(from) => unit.as_ref().and_then(|to| convert_length(length.value, from, to)).ok_or_else(|| {
                    refuse(format!(
                        "cannot be converted to the image's unit ({}); give bare numbers",
                        unit.as_deref().unwrap_or("none")
                    ))
                })?,
            };
        }
        Ok((unit, steps))
    }

    /// That of another array, of `shape`, whose last axes are those of this image of the shape `own`.
    pub fn lent(&self, own: &[usize], shape: &[usize]) -> Result<Self> {
        let kept = Vec::from_iter(own.len().saturating_sub(shape.len())..own.len());
        let fits = |&axis: &usize| kept.contains(&axis) && own[axis] == shape[axis + shape.len() - own.len()];
        if !self.spatial().iter().all(fits) {
            let (own, shape) = (shape_text(own), shape_text(shape));
            let problem = format!("its shape is {own} ({}), but the array's is {shape}", self.axes);
            let remedy = "so its geometry does not apply; give spacing= and unit= instead";
            return Err(Error::argument("like", format!("{problem}, {remedy}")));
        }
        let mut meta = self.keeping(&kept);
        (kept.len()..shape.len()).for_each(|_| meta.insert_unknown(0));
        Ok(meta)
    }
}
