//! The column of times in a table of frames.

use voxlane::{Array, Error, Result};

use super::Column;

const NAME: &str = "time";

/// The name and values of the column that gives each row of a job's table the time of its `frame`.
///
/// `times` are those of the input's first axis, as [`Dataset::times`](crate::Dataset::times) gives them. `frames` is
/// the number of frames that the job saw, which is a multiple of theirs if it took each channel for a frame. There is
/// no such column for a table without frames, or one that has a `time` of its own.
pub fn time_column(
    columns: &[(&str, Column<'_>)],
    times: &[f64],
    frames: usize,
) -> Result<Option<(&'static str, Array)>> {
    let named = |name| columns.iter().find(|(own, _)| *own == name).map(|(_, column)| column);
    let (Some(Column::Numbers(frame)), None) = (named("frame"), named(NAME)) else { return Ok(None) };
    let misfit = || Error::argument("times", format!("{} do not fit {frames} frames; give one each", times.len()));
    let (&[rows], true) = (frame.shape(), frames.is_multiple_of(times.len())) else { return Err(misfit()) };
    let time = |row| {
        let moment = (frame.get(&[row]).to_f64() as usize).checked_div(frames.checked_div(times.len())?)?;
        times.get(moment).copied()
    };
    let values: Option<Vec<f64>> = (0..rows).map(time).collect();
    Ok(Some((NAME, Array::from_slice(&values.ok_or_else(misfit)?, &[rows])?)))
}
