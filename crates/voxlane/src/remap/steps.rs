//! Takes the frames through the executor in batches.

use super::colours::Colours;
use super::frames::{Frames, Landing, Sorted, apply, gather};
use super::interpolate::Coordinates;
use super::job::{Checked, Operands};
use super::{Remap, blocks, cpu, cuda};
use crate::run::{Dense, Engine, Executor, Framewise, Input, Region, Results, Session};
use crate::{Layout, Result};

/// Whether a frame of these inputs, and its result, can be taken in one piece.
fn fits_whole(
    session: &Session<'_>,
    job: &Checked<'_>,
    inputs: [Option<Input<'_>>; 2],
    results: &Results<'_, '_>,
) -> bool {
    let copied = |input: Input<'_>| {
        let is_dense = |(_, layout): (u64, Layout)| layout.is_standard() && layout.shape.ends_with(job.source);
        if input.in_place(session.engine).is_some_and(is_dense) { 0 } else { input.dtype().size() }
    };
    let written = if results.buffered().count() == 0 { 0 } else { job.result_bytes() };
    let read = job.samples().saturating_mul(inputs.into_iter().flatten().map(copied).sum());
    job.samples().max(job.cells()) <= super::MOST && read + written <= session.budget.for_steps()
}

pub(super) fn run(
    session: &Session<'_>,
    job: &Checked<'_>,
    input: Input<'_>,
    operands: Operands<'_>,
    results: Results<'_, '_>,
) -> Result<()> {
    if job.frames() == 0 {
        return Ok(());
    }
    let is_on_host = matches!(results, Results::Sinks(_));
    let left = match Colours::of(session, job, input).filter(|_| operands.mask.is_none()) {
        Some(colours) => colours.run(session, results)?,
        None => Some(results),
    };
    let Some(results) = left else { return Ok(()) };
    let results = &mut results.in_place_if_dense(session);
    if let Some((how, matrix)) =
        job.warp().filter(|_| is_on_host && !fits_whole(session, job, [Some(input), operands.mask], results))
    {
        return blocks::run(session, (job, how, matrix), (input, operands.mask), results);
    }
    let Some(index) = operands.index else { return in_batches(session, job, (input, operands, None), results) };
    let mut executor = Executor::new(session, [index]);
    session.require(executor.input(0).bytes(job.source))?;
    executor.scan([((), vec![(0, Region::whole(job.source))])].into_iter(), |(), read| {
        let index = Dense::new(session, read[0].clone(), 0, index.dtype())?;
        in_batches(session, job, (input, operands, Some(index)), results)
    })
}

fn in_batches(
    session: &Session<'_>,
    job: &Checked<'_>,
    (input, operands, index): (Input<'_>, Operands<'_>, Option<Dense<'_>>),
    results: &mut Results<'_, '_>,
) -> Result<()> {
    let is_grouped = !job.grouped.0.is_empty();
    // On the CPU, an index that is sorted or serves many frames is worth making a plan of.
    let made = match (&index, session.engine) {
        (Some(index), Engine::Cpu(level, _)) if is_grouped || job.frames() >= 16 => {
            Some(cpu::cells_of(level, index, job.samples(), job.cells())?)
        }
        _ => None,
    };
    let scatters = is_grouped || !job.folds.is_empty();
    let planned = made.as_ref().or(job.plan.filter(|_| scatters).map(Remap::landing).transpose()?.flatten());
    let landing = planned.map(Landing::Planned).or(index.as_ref().map(Landing::Indexed));
    let mut sorted_on_gpu = None;
    let sorted = match (landing.filter(|_| is_grouped), session.engine) {
        (Some(landing), Engine::Gpu(stream)) => Some(cuda::sort(stream, landing, job, &mut sorted_on_gpu)?),
        (Some(Landing::Planned(cells)), _) => {
            Some(Sorted { corners: &cells.lists().corners, samples: cells.lists().samples.as_ptr() as u64 })
        }
        _ => None,
    };

    let inputs = Vec::from_iter([Some(input), operands.mask, operands.weights].into_iter().flatten());
    let is_plain = job.dtype == input.dtype()
        && inputs.len() == 1
        && input.in_place(session.engine).is_none_or(|(_, layout)| layout.is_standard());
    let segments = sorted.map_or(0, |sorted| sorted.len() * (job.dtype.size() + 1) + job.result_bytes());
    let states = match (landing, session.engine) {
        (Some(landing), Engine::Gpu(_)) => cuda::state_bytes(landing, job),
        _ => 0,
    };
    let framewise = Framewise {
        leading: &job.leading,
        reads: std::iter::repeat_n(Region::whole(job.source), inputs.len()).enumerate().collect(),
        result: job.target,
        samples: job.samples().max(job.cells()),
        units: job.steps(1),
        held: segments + states + job.moves.map_or(0, |_| 2 * size_of::<Coordinates>()),
        spared: if is_plain { 0 } else { 8 * (1 + inputs.len()) * job.samples() },
        most: 1 << 20,
    };
    Executor::new(session, inputs).batches(&framewise, results, |batch, read, rooms| {
        let mut dense = read.iter().enumerate().map(|(number, block)| {
            Dense::new(
                session,
                block.clone(),
                job.leading.len(),
                if number == 0 { job.dtype } else { block.layout.dtype },
            )
        });
        let values = dense.next().expect("there is an input")?;
        let [mask, weights] =
            [operands.mask, operands.weights].map(|given| given.and_then(|_| dense.next()).transpose());
        let frames = Frames {
            count: batch.frames(),
            samples: job.samples(),
            cells: job.cells(),
            values,
            mask: mask?,
            weights: weights?,
        };
        match job.moves.zip(job.gather) {
            Some((moves, how)) => {
                gather(session, &frames, &moves.inverses(job.source, &batch.start, &batch.shape), how, &mut rooms[0])
            }
            None => apply(session, job, &frames, (landing, sorted), rooms),
        }
    })
}
