//! Takes the frames through the executor in batches, and hands on the results.

use super::cuts::Cuts;
use super::operands::Operands;
use super::plan::Plan;
use super::rows::{self, Found};
use super::windows::{Chain, Placed};
use super::{cpu, cuda};
use crate::run::clock::{Phase, timed};
use crate::run::{Engine, Executor, Framewise, Input, Region, Results, Session};
use crate::{Result, Table};

/// What a window costs beside its pixels and columns: its address, its row, and perhaps one blob.
const WINDOW_BYTES: usize = 256;

/// Where the results go.
pub(super) enum Output<'a, 's> {
    /// With the windows whose rows it has had, also in an earlier attempt.
    Rows(&'a mut (dyn FnMut(Table) -> Result<()> + Send), &'a mut usize),
    Frames(Results<'a, 's>),
}

pub(super) fn run(
    session: &Session<'_>,
    plan: &Plan<'_>,
    operands: &Operands,
    input: Input<'_>,
    output: Output<'_, '_>,
) -> Result<()> {
    let (mut rows, mut results) = match output {
        Output::Rows(each, had) => (Some((each, had)), Results::none()),
        Output::Frames(results) => (None, results.in_place_if_dense(session)),
    };
    if plan.frames() == 0 {
        return rows.map_or(Ok(()), |(each, _)| each(rows::table(plan, Found::default(), 0, session.device())?));
    }
    let mut chain: Box<dyn Chain + '_> = match session.engine {
        Engine::Cpu(level, threads) => Box::new(cpu::Cores::new(session, plan, operands, level, threads)?),
        Engine::Gpu(stream) => Box::new(cuda::Card::new(session, plan, operands, stream)?),
    };
    let (mut executor, windows) = (Executor::new(session, [input]), plan.corners.len());
    let cuts = Cuts::new(plan, input, executor.input(0).is_in_place());
    let framewise = Framewise {
        leading: &plan.leading,
        reads: cuts.corners.iter().map(|corner| (0, Region::new(corner, &cuts.size))).collect(),
        result: &plan.result_shape(&[]),
        samples: windows * plan.pixels(),
        units: 1,
        held: windows * (WINDOW_BYTES + 16 * plan.columns.len() + chain.bytes_per_window()),
        spared: 0,
        most: (1 << 24) / windows,
    };
    executor.batches(&framewise, &mut results, |batch, read, rooms| {
        let windows = Placed::new(plan, &cuts, batch, read, rooms.first_mut());
        let mut done = rows.as_ref().map_or(0, |(_, had)| had.saturating_sub(windows.first));
        while done < windows.len() {
            let (found, first) = (windows.run(&mut *chain, done)?, windows.first + done);
            done += found.windows;
            if let Some((each, had)) = &mut rows {
                let table = rows::table(plan, found, first, session.device())?;
                **had = windows.first + done;
                timed(Phase::Write, || each(table))?;
            }
        }
        Ok(())
    })
}
