//! The maps of all frames, as a table and in the preview.

use voxlane::{Array, Estimate, Result};

use crate::preview::{Chart, Series};
use crate::{table, text};

type Matrix = [[f64; 3]; 3];

/// What is kept of a frame's estimate.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub matrix: Matrix,
    matches: usize,
    inliers: usize,
    error: f64,
}

impl Row {
    pub const UNMATCHED: Self = Self { matrix: [[f64::NAN; 3]; 3], matches: 0, inliers: 0, error: f64::NAN };

    pub fn new(found: &Estimate) -> Self {
        Self { matrix: found.matrix, matches: found.matches.len(), inliers: found.count(), error: found.error }
    }

    fn is_matched(&self) -> bool {
        self.inliers > 0
    }

    /// How far it moves a place.
    fn shift(&self, [y, x]: [f64; 2]) -> [f64; 2] {
        let [v, u, w] = self.matrix.map(|row| row[0] * y + row[1] * x + row[2]);
        [v / w - y, u / w - x]
    }
}

/// A row for each frame.
pub(super) struct Track {
    pub rows: Vec<Row>,
    /// The height and width of a frame.
    pub size: [usize; 2],
}

impl Track {
    /// The matrices in a stack of these lengths. That of an unmatched frame takes it out of sight.
    pub fn stack(&self, counts: &[usize]) -> Result<Array> {
        const AWAY: Matrix = [[1.0, 0.0, 1e12], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let matrices = table::collect(self.rows.iter().map(|row| if row.is_matched() { row.matrix } else { AWAY }))?;
        Array::from_slice(matrices.as_flattened().as_flattened(), &[counts, &[3, 3]].concat())
    }

    pub fn columns(&self) -> Result<Vec<(String, Array)>> {
        let shape = [self.rows.len()];
        let reals = |of: &dyn Fn(&Row) -> f64| Array::from_slice(&table::collect(self.rows.iter().map(of))?, &shape);
        let counts = |of: fn(&Row) -> usize| {
            Array::from_slice(&table::collect(self.rows.iter().map(|row| of(row) as i64))?, &shape)
        };
        let mut columns = vec![("frame".into(), table::indices(0..shape[0], &shape, 0)?)];
        for (i, j) in (0..9).map(|entry| (entry / 3, entry % 3)) {
            columns.push((format!("m{i}{j}"), reals(&|row| row.matrix[i][j])?));
        }
        columns.push(("matches".into(), counts(|row| row.matches)?));
        columns.push(("inliers".into(), counts(|row| row.inliers)?));
        columns.push(("error".into(), reals(&|row| row.error)?));
        Ok(columns)
    }

    pub fn unmatched(&self) -> usize {
        self.rows.iter().filter(|row| !row.is_matched()).count()
    }

    /// The number of the frame whose corners move furthest.
    pub fn furthest(&self) -> Option<usize> {
        let [height, width] = self.size.map(|len| len as f64);
        let corners = [[0.0, 0.0], [0.0, width], [height, 0.0], [height, width]];
        let way = |row: &Row| corners.iter().map(|&at| row.shift(at)).map(|[y, x]| y.hypot(x)).sum::<f64>();
        let matched = self.rows.iter().enumerate().filter(|(_, row)| row.is_matched());
        matched.max_by(|a, b| way(a.1).total_cmp(&way(b.1))).map(|(number, _)| number)
    }

    /// How far each frame's centre is moved.
    pub fn chart(&self) -> Chart {
        let centre = self.size.map(|len| (len as f64 - 1.0) / 2.0);
        let series = |(axis, name): (usize, &str)| {
            let points = self.rows.iter().enumerate().map(|(number, row)| (number as f64, row.shift(centre)[axis]));
            Series { name: Some(name.into()), colour: axis, points: points.collect() }
        };
        let series = ["y", "x"].into_iter().enumerate().map(series).collect();
        Chart { series, ..Chart::line("shift of the centre, in pixels", "frame", Vec::new()) }
    }

    /// The support of the weakest frame.
    pub fn support(&self) -> String {
        let weakest = self.rows.iter().filter(|row| row.is_matched()).min_by_key(|row| row.inliers);
        let Row { matches, inliers, error, .. } = *weakest.unwrap_or(&Row::UNMATCHED);
        let which = if self.rows.len() > 1 { "in the weakest frame " } else { "" };
        format!("{which}{inliers} of {matches} matches agree, to {} pixels", text::number(error, 2))
    }
}
