//! Cuts an input into blocks of columns.
//!
//! Where it can, a block holds whole columns, and the input is read once. Columns too long for that are swept block by
//! block, and so are those of a file whose chunks such blocks would decode too often.

use super::columns::Columns;
use super::{Plan, side};
use crate::Result;
use crate::group::{Sizing, Values, sweep};
use crate::run::{Executor, Input, Region, Results, Session, Step, Tiling};

impl Plan {
    /// A list by axis, with the entries of `reduced` on the reduced axes and those of `kept` on the others.
    pub(super) fn mixed(&self, reduced: &[usize], kept: &[usize]) -> Vec<usize> {
        self.is_reduced.iter().enumerate().map(|(axis, &own)| if own { reduced[axis] } else { kept[axis] }).collect()
    }

    fn columns(&self, shape: &[usize]) -> usize {
        side(shape, &self.is_reduced, false).iter().product()
    }

    /// The step that writes the results of a block's columns, and reads nothing yet.
    fn step(&self, block: Region) -> Step<Region> {
        let block = Region { shape: self.mixed(&self.shape, &block.shape), ..block };
        let [start, shape] = [&block.start, &block.shape].map(|by_axis| side(by_axis, &self.is_reduced, false));
        Step { reads: Vec::new(), write: Some(Region { start, shape }), units: block.len(), own: block }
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
    let (mut values, results) = (Values::new(session, input, mask, None), &mut results.in_place_if_dense(session));
    let result_bytes: usize = results.buffered().map(|dtype| dtype.size()).sum();
    let bytes = |values: &Values<'_>, tile: &[usize]| values.bytes(tile) + plan.columns(tile) * result_bytes;
    let (whole, ones) = (Vec::from_iter(plan.shape.iter().map(|&len| len.max(1))), vec![1; plan.shape.len()]);
    let (chunk, column) = (values.chunk(), plan.mixed(&whole, &ones));
    let longest: usize = side(&plan.shape, &plan.is_reduced, true).iter().product();
    let sizing = |scratch| Sizing::new(spec, longest, plan.is_reduced.last() == Some(&false), scratch);

    // The least that a block of whole columns should hold.
    let is_short = longest * spec.dtype.size() <= sizing(session.budget.beside_steps()).price(spec);
    let blocks = [Some(plan.mixed(&whole, &chunk)), (is_short || longest == 0).then(|| column.clone())];
    let least =
        blocks.into_iter().flatten().find(|tile| longest == 0 || bytes(&values, tile) <= session.budget.for_steps());
    let room = values
        .executor
        .room(bytes(&values, least.as_ref().unwrap_or(&chunk)).min(session.budget.for_steps()), bytes(&values, &whole));
    let share = |block: &Region| plan.columns(&block.shape) as f64 / all_columns as f64;
    if least.is_some() {
        let (tiling, inputs) =
            (Tiling::fitting(&whole, &chunk, &column, |tile| bytes(&values, tile) <= room), values.inputs());
        let steps =
            tiling.regions().map(|block| plan.step(block)).map(|step| Step { reads: inputs.of(&step.own), ..step });
        return values.executor.run(steps, results, |block, inputs, rooms| {
            plan.summarize(session, (&inputs[0], inputs.get(1)), rooms, share(&block))
        });
    }

    let (sizing, fits) = (sizing(session.budget.scratch()), |tile: &[usize]| bytes(&values, tile) <= room);
    let tiling = Tiling::fitting(&whole, &chunk, &column, |tile| {
        plan.columns(tile) <= sizing.groups && fits(&plan.mixed(&ones, tile))
    });
    let piece = Tiling::fitting(&tiling.tile, &chunk, &plan.mixed(&ones, &tiling.tile), fits).tile;
    Executor::new(session, []).run(tiling.regions().map(|block| plan.step(block)), results, |block, _, rooms| {
        let (columns, pieces) =
            (Columns::new(plan, rooms), Tiling::new(&block.shape, &plan.mixed(&piece, &block.shape)));
        let pieces = || pieces.regions().map(|piece| Region { start: plan.mixed(&piece.start, &block.start), ..piece });
        let (first, count) = (pieces().next().unwrap_or_default(), pieces().count());
        let outline = values.outline(&first, |data, mask| columns.groups(&first.start, data, mask))?;
        sweep(&columns.task(session), sizing, &outline, share(&block), &mut |scan| {
            values.scan(pieces().map(|piece| (piece.start.clone(), piece)), |start, data, mask| {
                scan(&columns.groups(&start, data, mask), 1.0 / count as f64)
            })
        })
    })
}
