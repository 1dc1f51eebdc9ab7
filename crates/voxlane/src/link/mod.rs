//! Joins positions into trajectories.

mod assign;
mod columns;
#[cfg(test)]
mod tests;
mod tracks;

use std::collections::HashMap;

use columns::{Columns, Schema};
use tracks::{Crowded, Tracks, Workspace};

use crate::cpu::{Grow, catching, floats, memory, stop};
use crate::neighbours::Point;
use crate::{Array, DType, Error, Result, Table};

/// Gives each row of a table of positions the number of its particle.
///
/// From frame to frame it takes the links with the least total squared displacement, where a particle that finds no
/// successor counts as a step of the greatest distance (Crocker and Grier, 1996). Particles are numbered from 0 as they
/// appear, and a row without a finite position gets -1.
///
/// ```
/// use voxlane::{Array, Link, Table};
///
/// let column = |name: &str, values: [f64; 4]| Array::from_slice(&values, &[4]).map(|array| (name.into(), array));
/// let (frame, y, x) = ([0.0, 0.0, 1.0, 1.0], [5.0, 20.0, 21.0, 4.0], [5.0; 4]);
/// let table = Table::new(vec![column("frame", frame)?, column("y", y)?, column("x", x)?])?;
/// assert_eq!(Link::new(&[3.0]).run(&table)?.as_slice::<i64>().unwrap(), [0, 1, 1, 0]);
/// # Ok::<(), voxlane::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Link {
    max_distance: Vec<f64>,
    gap: u64,
    positions: Option<Vec<String>>,
    time: Option<String>,
    by: Option<Vec<String>>,
}

impl Link {
    /// No step is longer than `max_distance`, in the positions' unit: one for all axes, or one for each.
    pub fn new(max_distance: &[f64]) -> Self {
        Self { max_distance: max_distance.into(), gap: 0, positions: None, time: None, by: None }
    }

    /// A particle may be missing from so many frames in a row.
    pub fn gap(self, gap: u64) -> Self {
        Self { gap, ..self }
    }

    /// The one to three columns of the positions. By default they are `z` if there is one, `y` and `x`, or else those
    /// of a centroid.
    pub fn columns(self, positions: Option<Vec<String>>) -> Self {
        Self { positions, ..self }
    }

    /// The column that numbers the frames. By default it is `frame`, or `t` in a table with channels or planes.
    pub fn time(self, time: Option<String>) -> Self {
        Self { time, ..self }
    }

    /// Rows that differ in these columns are never joined. By default they are `c` and `file`, if the table has them.
    pub fn by(self, by: Option<Vec<String>>) -> Self {
        Self { by, ..self }
    }

    /// The columns that it reads among those of these names and types, and how many are positions, which follow that of
    /// the frames' numbers. Text has no type; where it keeps rows apart, pass a number for each distinct text.
    pub fn needs(&self, schema: &[(&str, Option<DType>)]) -> Result<(Vec<String>, usize)> {
        self.checked(schema).map(|columns| (columns.names(), columns.positions.len()))
    }

    /// The particle of each row, as `i64`. The rows may be in any order.
    pub fn run(&self, table: &Table) -> Result<Array> {
        self.start().push(table)
    }

    /// For a film that comes in parts.
    pub fn start(&self) -> Linker {
        Linker {
            link: self.clone(),
            numbers: HashMap::new(),
            films: Vec::new(),
            count: 0,
            workspace: Workspace::default(),
        }
    }

    fn checked(&self, schema: &Schema<'_>) -> Result<Columns> {
        if let Some(distance) = self.max_distance.iter().find(|distance| !(distance.is_normal() && **distance > 0.0)) {
            return Err(Error::argument("max_distance", format!("it is {distance}; give a finite number above 0")));
        }
        let columns = Columns::choose(self, schema)?;
        let (positions, given) = (&columns.positions, self.max_distance.len());
        if !(1..=3).contains(&positions.len()) {
            return Err(Error::argument("columns", format!("they are {positions:?}; name one to three")));
        }
        if given != 1 && given != positions.len() {
            let problem = format!("it has {given} values for {positions:?}; give one, or one for each");
            return Err(Error::argument("max_distance", problem));
        }
        Ok(columns)
    }
}

/// A [`Link`] at work. It holds only the tracks that are still open.
pub struct Linker {
    link: Link,
    /// Of the films, by the bits of the values that keep them apart.
    numbers: HashMap<Vec<u64>, u32>,
    films: Vec<Film>,
    count: i64,
    workspace: Workspace,
}

/// Rows that may be joined.
#[derive(Default)]
struct Film {
    tracks: Tracks,
    /// The latest frame, and its value of [`Columns::witness`].
    latest: Option<(i64, f64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    frame: i64,
    film: u32,
    number: u32,
}

impl Linker {
    /// As [`Link::run`], for whole frames that follow those before.
    pub fn push(&mut self, table: &Table) -> Result<Array> {
        let schema = Vec::from_iter(table.columns().iter().map(|(name, values)| (name.as_str(), Some(values.dtype()))));
        let columns = self.link.checked(&schema)?;
        if u32::try_from(table.len()).is_err() {
            return Err(Error::argument("table", format!("it has {} rows; link it in parts below 2^32", table.len())));
        }
        catching(|| self.link_rows(table, &columns))
    }

    /// How many particles there have been.
    pub fn particles(&self) -> usize {
        self.count as usize
    }

    fn link_rows(&mut self, table: &Table, columns: &Columns) -> Result<Array> {
        let rows = self.rows_in_order(table, columns)?;
        let positions = Vec::from_iter(columns.positions.iter().map(|name| numbers(table, name)));
        let witness = columns.witness.as_ref().map(|name| numbers(table, name));
        let scales = Vec::from_iter(self.link.max_distance.iter().cycle().take(3).map(|distance| 1.0 / distance));

        let mut result = Array::zeros(DType::I64, &[rows.len()])?;
        let all: &mut [i64] = bytemuck::cast_slice_mut(result.as_bytes_mut());
        all.fill(-1);
        let (mut points, mut located, mut particles) = (Vec::new(), Vec::new(), Vec::new());
        for (turn, rows) in rows.chunk_by(|a, b| (a.frame, a.film) == (b.frame, b.film)).enumerate() {
            stop::poll_row(turn);
            stop::poll_after(64 * rows.len());
            let Row { frame, film, number } = rows[0];
            let film = &mut self.films[film as usize];
            film.advance(frame, witness.as_ref().map_or(f64::NAN, |values| values[number as usize]), columns)?;
            points.clear();
            located.clear();
            for row in rows.iter().map(|row| row.number as usize) {
                let point: Point =
                    std::array::from_fn(|axis| positions.get(axis).map_or(0.0, |own| own[row] * scales[axis]));
                if point.iter().all(|at| at.is_finite()) {
                    points.add(point);
                    located.add(row);
                }
            }
            let step =
                film.tracks.step((frame, self.link.gap), &points, &mut self.count, &mut self.workspace, &mut particles);
            step.map_err(|Crowded| {
                let distance = Vec::from_iter(self.link.max_distance.iter().map(f64::to_string)).join(", ");
                let problem =
                    format!("within {distance}, the {} positions of frame {frame} have too many rivals", points.len());
                let remedy = "make it little more than the longest true step, or drop spurious positions";
                Error::argument("max_distance", format!("{problem} to be linked; {remedy}"))
            })?;
            located.iter().zip(&particles).for_each(|(&row, &particle)| all[row] = particle);
        }
        Ok(result)
    }

    fn rows_in_order(&mut self, table: &Table, columns: &Columns) -> Result<Vec<Row>> {
        let frames = numbers(table, &columns.time);
        let apart = Vec::from_iter(columns.apart.iter().map(|name| numbers(table, name)));
        let mut rows: Vec<Row> = memory::with_capacity(frames.len());
        for (number, &frame) in frames.iter().enumerate() {
            stop::poll_at(number);
            if frame as i64 as f64 != frame {
                let problem = format!("the column {:?} holds {frame}; name one of whole frame numbers", columns.time);
                return Err(Error::argument("time", problem));
            }
            let film = match rows.last() {
                Some(last) if apart.iter().all(|values| values[number] == values[number - 1]) => last.film,
                _ => {
                    let key = apart.iter().map(|values| (values[number] + 0.0).to_bits()).collect();
                    *self.numbers.entry(key).or_insert_with(|| {
                        self.films.add(Film::default());
                        self.films.len() as u32 - 1
                    })
                }
            };
            rows.push(Row { frame: frame as i64, film, number: number as u32 });
        }
        stop::sort_by_key(&mut rows, |&row| row);
        Ok(rows)
    }
}

impl Film {
    fn advance(&mut self, frame: i64, witness: f64, columns: &Columns) -> Result<()> {
        let name = &columns.time;
        match self.latest.replace((frame, witness)) {
            Some((latest, _)) if frame <= latest => {
                let problem = format!("a part has {name} {frame} after one with {latest}");
                Err(Error::argument("table", format!("{problem}; give whole frames in their order, or one table")))
            }
            Some((latest, before)) if witness <= before => {
                let problem = format!("from {name} {latest} to {frame}, t goes from {before} to {witness}");
                let remedy = "name the column of time, and with by those that tell the films apart";
                Err(Error::argument("time", format!("{problem}, so {name} counts more than time; {remedy}")))
            }
            _ => Ok(()),
        }
    }
}

/// A column that the table has.
fn numbers(table: &Table, name: &str) -> Vec<f64> {
    let column = table.column(name).expect("it was chosen among them");
    let mut values = memory::zeros(table.len());
    // SAFETY: a column is a dense list with a value for each row.
    unsafe { floats::read(column.dtype(), column.as_bytes().as_ptr(), column.dtype().size() as isize, &mut values) };
    values
}
