//! Cuts an input into blocks within the budget.
//!
//! Where it can, a block holds whole columns, and the input is read once. Columns too long for that are swept block by
//! block, and so are those of a file whose chunks such blocks would decode too often.

use super::{Plan, side};
use crate::array::flat_steps;
use crate::group::{Groups, Sizing, Task, Values, sweep};
use crate::run::{Input, Memory, Results, Session, Tiling};
use crate::{Layout, Result, View};

impl Plan {
    /// A list by axis, with the entries of `reduced` on the reduced axes and those of `kept` on the others.
    fn mixed(&self, reduced: &[usize], kept: &[usize]) -> Vec<usize> {
        self.is_reduced.iter().enumerate().map(|(axis, &own)| if own { reduced[axis] } else { kept[axis] }).collect()
    }

    fn columns(&self, shape: &[usize]) -> usize {
        side(shape, &self.is_reduced, false).iter().product()
    }

    /// What a step along each axis adds to the index of a value, or to the slot among results of the shape `kept`.
    fn weights(&self, kept: &[usize]) -> Vec<usize> {
        let ones = vec![1; kept.len()];
        let indices =
            if self.spec.has_places() { flat_steps(&self.mixed(&self.shape, &ones)) } else { vec![0; kept.len()] };
        self.mixed(&indices, &flat_steps(&self.mixed(&ones, kept)))
    }
}

pub(super) fn run(
    session: &Session<'_>,
    plan: &Plan,
    input: Input<'_>,
    mask: Option<Input<'_>>,
    results: Results<'_, '_>,
) -> Result<()> {
    let (spec, all_columns) = (&plan.spec, plan.columns(&plan.shape));
    if all_columns == 0 {
        return Ok(());
    }
    let (mut values, mut results) = (Values::new(session, input, mask), results.simplified(session));
    let (zeros, ones) = (vec![0; plan.shape.len()], vec![1; plan.shape.len()]);
    let result_bytes = if let Results::InPlace(_) = results { 0 } else { spec.result_bytes() };
    let for_blocks = if values.bytes(&plan.shape) + result_bytes == 0 { 0 } else { session.budget / 2 };
    let scratch = session.budget - for_blocks;
    let fits = |tile: &[usize]| values.bytes(tile) + plan.columns(tile) * result_bytes <= for_blocks;

    let whole: Vec<usize> = plan.shape.iter().map(|&len| len.max(1)).collect();
    let (chunk, column) = (values.chunk(), plan.mixed(&whole, &ones));
    let longest: usize = side(&plan.shape, &plan.is_reduced, true).iter().product();
    let sizing = Sizing::new(spec, longest, plan.is_reduced.last() == Some(&false), scratch);
    let is_cheap = fits(&plan.mixed(&whole, &chunk)) || longest * spec.dtype.size() <= sizing.price(spec);
    let in_columns = longest == 0 || (is_cheap && fits(&column));
    let tiling = if in_columns {
        Tiling::fitting(&whole, &chunk, &column, fits)
    } else {
        Tiling::fitting(&whole, &chunk, &column, |tile| {
            plan.columns(tile) <= sizing.groups && fits(&plan.mixed(&ones, tile))
        })
    };
    let pieces = Tiling::fitting(&tiling.tile, &chunk, &plan.mixed(&ones, &tiling.tile), fits).tile;

    for (start, shape) in tiling.iter() {
        let (shape, columns) = (plan.mixed(&plan.shape, &shape), plan.columns(&shape));
        let mut buffers = Vec::new();
        let (addresses, weights, origin) = match &results {
            Results::InPlace(addresses) => (addresses.clone(), plan.weights(&plan.shape), &start),
            Results::Sinks(_) => {
                buffers =
                    spec.outputs.iter().map(|output| session.allocate(output.dtype, columns)).collect::<Result<_>>()?;
                (buffers.iter_mut().map(Memory::address).collect(), plan.weights(&shape), &zeros)
            }
        };
        // SAFETY: the weights and the origin give each column a slot of its own in these arrays.
        let task = unsafe { Task::new(session, spec, &addresses, scratch) };
        let share = columns as f64 / all_columns as f64;
        if in_columns {
            let (data, mask) = values.load(&start, &shape)?;
            task.summarize(&Groups::columns((&data, mask.as_ref()), &plan.is_reduced, origin, &weights), share)?;
        } else {
            let pieces = Tiling::new(&shape, &plan.mixed(&pieces, &shape));
            let (data, mask) = values.load(&start, &pieces.get(0).1)?;
            let outline = Groups::columns((&data, mask.as_ref()), &plan.is_reduced, origin, &weights).outline();
            sweep(&task, sizing, &outline, false, share, &mut |scan| {
                pieces.iter().try_for_each(|(offset, shape)| {
                    let (data, mask) = values.load(&plan.mixed(&offset, &start), &shape)?;
                    let piece = Groups::columns((&data, mask.as_ref()), &plan.is_reduced, &offset, &weights);
                    scan(&piece, 1.0 / pieces.len() as f64)
                })
            })?;
        }
        let Results::Sinks(sinks) = &mut results else { continue };
        let [start, shape] = [&start, &shape].map(|by_axis| side(by_axis, &plan.is_reduced, false));
        for (sink, buffer) in sinks.iter_mut().zip(buffers) {
            // SAFETY: the sink has its output's type, for which the buffer was allocated.
            let array = unsafe { session.fetch(buffer, sink.dtype(), columns) }?;
            sink.write(&start, &View::from_bytes(array.as_bytes(), Layout::c_order(array.dtype(), &shape)?)?)?;
        }
    }
    Ok(())
}
