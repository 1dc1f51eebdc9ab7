//! The GPU's short way for counts, extremes and moments: values go straight to a tally for each label.

use std::ops::Range;

use super::cuda::{LabelLaunch, THREADS};
use super::{Labels, SURVEY_SHARE};
use crate::cpu::memory;
use crate::cuda::{Buffer, Kernel, Mirror, Mirrored, Program, Stream, mirrored};
use crate::group::{Embedded, Spec, TALLY, Task, Values};
use crate::run::Region;
use crate::stat::digits::ALWAYS_CENTRED;
use crate::{DType, Result};

/// As `tallies.cu` numbers them.
#[derive(Clone, Copy)]
enum Step {
    Survey,
    Sums,
    Recentre,
    Finish,
}

mirrored! {
    /// `tallies.cu` mirrors and explains it.
    #[derive(Clone, Copy)]
    struct TallyLaunch {
        block: LabelLaunch,
        job: u64,
        tallies: u64,
        flag: u64,
        first_slot: usize,
        again: u64,
    }
}

fn program(spec: &Spec, step: Step, labels: DType, mask: Option<DType>, ndim: usize) -> Program {
    const MIRRORS: &[Mirror] = &[TallyLaunch::MIRROR, Mirror::opaque("Tally", TALLY)];
    let mut program = super::cuda::program(("tallies.cu", include_str!("tallies.cu")), labels, ndim, spec.dtype, mask);
    program.files.extend(Embedded::configure(spec, program.config.set("STEP", step as u8)));
    Program { mirrors: MIRRORS, ..program }
}

#[cfg(test)]
pub(super) fn programs_to_test() -> Vec<Program> {
    use crate::Stat::{Max, Mean, Skew};
    use DType::*;
    let steps = [(Step::Survey, F16), (Step::Sums, F64), (Step::Recentre, I64), (Step::Finish, U8)];
    let spec = |dtype| Spec::new(&[Mean, Max, Skew], &Default::default(), dtype, 1 << 20, true).unwrap();
    steps.map(|(step, dtype)| program(&spec(dtype), step, dtype, Some(Bool), 2)).into()
}

impl Labels<'_> {
    /// Computes the statistics of the one frame, for as many regions at once as have room for their tallies.
    pub(super) fn tally(&self, task: &Task<'_>, values: &mut Values<'_>, stream: &Stream) -> Result<()> {
        let (spec, all) = (task.spec, self.found.len());
        let (results, most) = (Embedded::of(task, stream)?, (self.kept.bytes / (TALLY + 8)).max(1));
        for regions in (0..all).step_by(most).map(|first| first..all.min(first + most)) {
            let labels: Vec<u64> = memory::collect(regions.clone().map(|region| self.found.label(region)));
            let (table, tallies) = (Buffer::filled(stream, &labels)?, Buffer::zeros(stream, labels.len() * TALLY)?);
            let launch = TallyLaunch {
                block: LabelLaunch::listing(table.address, labels.len(), self.found.flip()),
                job: results.address(),
                tallies: tallies.address,
                flag: 0,
                first_slot: regions.start,
                again: 0,
            };
            let for_each_label = |step: Step, flag: u64| {
                let kernel = Kernel::get(stream.gpu(), &program(spec, step, DType::U8, None, 1))?;
                // SAFETY: `TallyLaunch` mirrors the kernel's, each label has a tally, and the task vouches for its slot.
                unsafe { kernel.launch(stream, labels.len().div_ceil(THREADS), &TallyLaunch { flag, ..launch }) }
            };
            let blocks = self.blocks_with(regions.clone());
            let mut scan = |step, launch| self.pass(spec, values, stream, blocks.clone(), step, launch);
            scan(Step::Survey, launch)?;
            if spec.has_sums() {
                scan(Step::Sums, launch)?;
            }
            if spec.has_powers()
                && regions.clone().any(|region| self.found.voxels_of(region) > ALWAYS_CENTRED)
                && Buffer::with_flag(stream, |flag| for_each_label(Step::Recentre, flag))?
            {
                self.pass(spec, values, stream, blocks, Step::Sums, TallyLaunch { again: 1, ..launch })?;
            }
            for_each_label(Step::Finish, 0)?;
            self.session.advance((1.0 - SURVEY_SHARE) * regions.len() as f64 / all as f64)?;
        }
        Ok(())
    }

    fn pass(
        &self,
        spec: &Spec,
        values: &mut Values<'_>,
        stream: &Stream,
        blocks: Range<usize>,
        step: Step,
        launch: TallyLaunch,
    ) -> Result<()> {
        self.scan(values, blocks.map(|number| ((), Region::whole(self.frames), number)), |(), block| {
            let (axes, labels) = (block.axes(), &block.labels.layout);
            let mask = block.mask.as_ref().map(|mask| mask.layout.dtype);
            let kernel = Kernel::get(stream.gpu(), &program(spec, step, labels.dtype, mask, axes.ndim))?;
            let launch = TallyLaunch { block: launch.block.on(block, block.frames()[0]), ..launch };
            // SAFETY: `TallyLaunch` mirrors the kernel's, the block is resident, and each listed label has a tally.
            unsafe { kernel.launch(stream, launch.block.blocks_going_down(), &launch) }
        })
    }
}
