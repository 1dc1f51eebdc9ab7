//! Axes that another library knows by name, with coordinates along them.

use super::{Meta, convert_length, convert_time};

/// One named axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    /// Such as `lat` or `time`.
    pub name: String,
    /// Its coordinates.
    pub ticks: Ticks,
    /// The unit of the coordinates.
    pub unit: Option<String>,
}

/// The coordinates along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticks {
    /// It has none.
    Absent,
    /// Numbers an equal step apart. The step is NaN if there is only one.
    Even {
        /// That of index 0.
        first: f64,
        /// From each to the next.
        step: f64,
    },
    /// Any others, as a hash of them all.
    Listed(u64),
}

impl Ticks {
    pub(super) fn shifted(self, by: f64, factor: f64) -> Self {
        match self {
            _ if (by, factor) == (0.0, 1.0) => self,
            Self::Even { first, step } => Self::Even { first: first + by * step, step: factor * step },
            _ => Self::Absent,
        }
    }
}

fn letter_of(name: &str) -> Option<char> {
    match name.to_ascii_lowercase().as_str() {
        "t" | "time" => Some('t'),
        "c" | "channel" | "band" | "rgb" => Some('c'),
        "z" => Some('z'),
        "y" => Some('y'),
        "x" => Some('x'),
        _ => None,
    }
}

impl Dimension {
    /// Its coordinates in another unit of length or time. Any others stay as they are.
    pub(super) fn ticks_in(&self, unit: Option<&str>) -> Ticks {
        let (Ticks::Even { first, step }, Some(from), Some(to)) = (self.ticks, &self.unit, unit) else {
            return self.ticks;
        };
        let converted =
            |value| convert_length(value, from, to).or(convert_time(value, from, to)).filter(|_| from != to);
        Ticks::Even { first: converted(first).unwrap_or(first), step: converted(step).unwrap_or(step) }
    }
}

impl Meta {
    /// The first coordinate along the axis `letter` and the signed step, if they are even and lengths.
    pub(super) fn line(&self, letter: char) -> Option<[f64; 2]> {
        let dimension = &self.dimensions.as_ref()?[self.axes.find(letter)?];
        let Ticks::Even { first, step } = dimension.ticks else { return None };
        let first = convert_length(first, dimension.unit.as_ref()?, self.unit.as_ref()?)?;
        Some([first, if step < 0.0 { -self.step(letter) } else { self.step(letter) }])
    }

    /// That of an array with named axes. `t`, `time`, `c`, `channel`, `band`, `rgb`, `z`, `y` and `x` are known in any
    /// letter case. The last of the other axes are taken as spatial, where that keeps the order `zyx`.
    ///
    /// Even coordinates in a unit of length or time give the spacing.
    pub fn of_dimensions(dimensions: Vec<Dimension>) -> Self {
        Self::of_declared_dimensions(dimensions, &[])
    }

    /// As [`Self::of_dimensions`], with the letters that are declared for them, which serve where the names give none.
    #[doc(hidden)]
    pub fn of_declared_dimensions(dimensions: Vec<Dimension>, declared: &[Option<char>]) -> Self {
        let mut letters: Vec<Option<char>> = Vec::new();
        for dimension in &dimensions {
            letters.push(letter_of(&dimension.name).map(|own| if letters.contains(&Some(own)) { 'q' } else { own }));
        }
        for (axis, &letter) in declared.iter().enumerate().take(letters.len()) {
            if letters[axis].is_none() && letter.is_some() {
                letters[axis] = if letters.contains(&letter) { Some('q') } else { letter };
            }
        }
        let is_guessed = letters.iter().all(Option::is_none);
        let mut next = 0;
        for axis in (0..letters.len()).rev() {
            let is_free = |rank: &usize| !letters.iter().flatten().any(|&own| "xyz"[*rank..=*rank].contains(own));
            let follows_x = letters[..axis].contains(&Some('x'));
            let free = Some(next).filter(|rank| *rank < 3 && !follows_x).filter(is_free);
            let letter = *letters[axis].get_or_insert(free.map_or('q', |rank| ['x', 'y', 'z'][rank]));
            next = "xyz".find(letter).map_or(next, |rank| next.max(rank + 1));
        }
        let axes = letters.into_iter().flatten().collect();
        let mut meta = Self { axes, is_guessed, ..Self::plain(dimensions.len()) };
        let measured = |axis: usize| match &dimensions[axis] {
            Dimension { ticks: Ticks::Even { step, .. }, unit: Some(unit), .. } if step.is_normal() => {
                Some((step.abs(), unit))
            }
            _ => None,
        };
        if let Some((axis, (step, unit))) = meta.axes.find('t').and_then(|axis| Some((axis, measured(axis)?))) {
            (meta.spacing[axis], meta.time_unit) = (step, Some(unit.clone()));
        }
        let spatial = meta.spatial();
        if let Some((_, unit)) = spatial.last().and_then(|&axis| measured(axis)) {
            let step = |&axis: &usize| measured(axis).and_then(|(step, own)| convert_length(step, own, unit));
            if let Some(steps) = spatial.iter().map(step).collect::<Option<Vec<_>>>() {
                spatial.iter().zip(steps).for_each(|(&axis, step)| meta.spacing[axis] = step);
                meta.unit = Some(unit.clone());
            }
        }
        Self { dimensions: Some(dimensions), ..meta }
    }
}
