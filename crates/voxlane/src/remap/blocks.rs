//! Gathers through a matrix block by block, for frames that are too large to take whole.

use super::drive::{Frames, gather};
use super::interpolate::{Coordinates, Map};
use super::job::{Checked, Gather};
use super::matrix::Matrix;
use crate::array::Indices;
use crate::run::{Dense, Feed, Input, Outlet, Session, Tiling};
use crate::{Layout, Result, Sink};

/// The most samples or cells in a block.
const LARGEST: usize = 1 << 24;

pub(super) fn run(
    session: &Session<'_>,
    (job, how, matrix): (&Checked<'_>, Gather, &Matrix),
    (input, mask): (Input<'_>, Option<Input<'_>>),
    sink: &mut dyn Sink,
) -> Result<()> {
    let count = |shape: &[usize]| shape.iter().product::<usize>();
    // A box is read, and may be copied to make it dense.
    let per_sample = 2 * (input.dtype().size() + mask.map_or(0, |mask| mask.dtype().size()));
    let fits = |tile: &[usize]| {
        let (samples, cells) = (count(&matrix.reach(job.source, tile)), count(tile));
        samples.max(cells) <= LARGEST && samples * per_sample + cells * how.output.size() <= session.budget / 2
    };
    let (ones, leading) = (vec![1; job.target.len()], job.leading.len());
    let chunk = sink.chunk_shape().map_or(ones.clone(), |chunk| chunk[leading..].into());
    let tiling = Tiling::of_chunks(job.target, &chunk, &ones, fits)
        .or_else(|| Tiling::of_chunks(job.target, &ones, &ones, fits));
    let tiling = tiling.unwrap_or_else(|| Tiling::new(job.target, &ones));
    let mut outlet = Outlet::new(session, count(&tiling.tile) * how.output.size())?;
    let (mut input, mut mask) = (Feed::new(session, input), mask.map(|mask| Feed::new(session, mask)));
    for frame in Indices(job.leading.clone()).iter() {
        let in_frame =
            |start: &[usize], shape: &[usize]| ([&frame, start].concat(), [&vec![1; leading], shape].concat());
        for (start, shape) in tiling.iter() {
            let (part, sides) = matrix.part(job.source, &start, &shape);
            let (read, written) = (in_frame(&part.corner, &sides), in_frame(&start, &shape));
            let values = load(session, &mut input, &read, leading)?;
            let mask = mask.as_mut().map(|mask| load(session, mask, &read, leading)).transpose()?;
            let frames = Frames { count: 1, samples: count(&sides), cells: count(&shape), values, mask, weights: None };
            // SAFETY: the outlet has room for the largest block.
            unsafe {
                gather(session, &frames, &Coordinates::new(Map::Affine(part), &sides, &[]), how, outlet.address())
            }?;
            sink.write(&written.0, &outlet.fetch(0, Layout::c_order(how.output, &written.1)?)?)?;
            session.count(if job.counts_cells { count(&shape) } else { 0 })?;
        }
        session.count(usize::from(!job.counts_cells))?;
    }
    Ok(())
}

fn load<'a>(
    session: &Session<'_>,
    feed: &'a mut Feed<'_>,
    (start, shape): &(Vec<usize>, Vec<usize>),
    leading: usize,
) -> Result<Dense<'a>> {
    let block = feed.load(start, shape)?;
    let dtype = block.layout.dtype;
    Dense::new(session, block, leading, dtype)
}
