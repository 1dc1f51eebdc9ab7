//! The regions that the flags select: labels, boxes or a grid.

use std::path::Path;
use std::sync::Arc;

use voxlane::{Error, Result, Sides, Tiles};
use voxlane_io::table::Boxes;

use super::Args;

pub(super) enum Selection<'a> {
    Labels,
    Boxes(&'a Path, Boxes),
    Grid { size: &'a [usize], step: &'a [usize] },
}

impl<'a> Selection<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        Ok(match &args.boxes {
            Some(path) => Self::Boxes(path, Boxes::read(path)?),
            None if !args.labels.is_empty() => Self::Labels,
            None => Self::Grid { size: &args.grid, step: &args.step },
        })
    }

    pub fn tiles(&self) -> Option<Tiles> {
        let sides = |given: &[usize]| if let [side] = given { Sides::All(*side) } else { Sides::Each(given.into()) };
        match *self {
            Self::Labels => None,
            Self::Boxes(_, ref boxes) => {
                Some(Tiles::Boxes { corners: Arc::new(boxes.corners.clone()), axes: boxes.axes.clone() })
            }
            Self::Grid { size, step } => {
                Some(Tiles::Grid { size: sides(size), step: (!step.is_empty()).then(|| sides(step)) })
            }
        }
    }

    /// The column that numbers the regions.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Labels => "label",
            Self::Boxes(..) => "box",
            Self::Grid { .. } => "window",
        }
    }

    /// Adds the file to an error about the boxes, and the line of the row that it names.
    pub fn with_line(&self, error: Error) -> Error {
        let (Self::Boxes(path, boxes), Error::Argument { name: "boxes", problem }) = (self, &error) else {
            return error;
        };
        let row = problem.split_once("row ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
        let line = row.and_then(|row| boxes.lines.get(row.parse::<usize>().ok()?));
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        Error::argument("boxes", format!("{}{line}: {problem}", path.display()))
    }
}
