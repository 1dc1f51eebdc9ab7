//! The state of a sweep on CUDA.

use std::ops::Range;

use super::checking_sums;
use super::launch::{GroupLaunch, Placed, Tables};
use super::programs::{self, Scan};
use crate::Result;
use crate::cuda::{Buffer, Kernel, Stream, mirrored};
use crate::group::sweep::{Phase, State};
use crate::group::{Groups, Sizing, Spec, Task};

/// The bytes of `Tally`, `Window` and, at most, `Pick`.
pub(crate) const TALLY: usize = 320;
pub(super) const WINDOW: usize = 64;
const PICK: usize = 24;

/// As `sweep_step.cu` numbers them.
#[derive(PartialEq, PartialOrd)]
enum Step {
    Seed,
    Settle,
    Drain,
    Recentre,
    Finish,
}

mirrored! {
    /// Mirrors `sweep.cuh`.
    #[derive(Clone, Copy)]
    pub(super) struct SweepLaunch {
        job: GroupLaunch,
        tallies: u64,
        windows: u64,
        picks: u64,
        bins: u64,
        collected: u64,
        tables: u64,
        bits: u64,
        capacity: usize,
        entries: usize,
        step: u64,
        first_pick: usize,
        last_pick: usize,
        bins_table: u64,
        first_hash: u64,
        last_hash: u64,
        bounds: u64,
    }
}

pub(in crate::group) struct Sweep<'a> {
    spec: &'a Spec,
    stream: &'a Stream,
    sizing: Sizing,
    count: usize,
    /// For a step. Its flag is the first of three: for the steps, and for the two census tables.
    parameter: SweepLaunch,
    stepper: Kernel,
    tables: Tables,
    _memory: (Placed, Buffer),
}

impl<'a> Sweep<'a> {
    pub fn new(task: &Task<'a>, sizing: Sizing, groups: &Groups<'_>, stream: &'a Stream) -> Result<Self> {
        let (spec, count) = (task.spec, groups.range.len());
        let (picks, tables) = (count * spec.picks(), usize::from(spec.needs.values) + usize::from(spec.needs.bins));
        let (bins, collected) = (8 << sizing.bits, sizing.capacity * spec.key_bytes().max(4));
        let sizes = [
            count * TALLY,
            picks * WINDOW,
            (picks + 1) * PICK,
            picks * bins,
            picks * collected,
            tables * count * 16 * (sizing.entries + 1),
        ];
        let mut bytes = 256;
        let offsets = sizes.map(|size| {
            bytes += size.next_multiple_of(256);
            bytes - size.next_multiple_of(256)
        });
        let state = Buffer::zeros(stream, bytes)?;
        let (tables, placed) = (Tables::new(task.spec, task.outputs, stream)?, Placed::new(groups, stream)?);
        let [tallies, windows, picks, bins, collected, census_tables] =
            offsets.map(|offset| state.address + offset as u64);
        let parameter = SweepLaunch {
            job: GroupLaunch::new(&tables, &placed, state.address),
            tallies,
            windows,
            picks,
            bins,
            collected,
            tables: census_tables,
            bits: sizing.bits.into(),
            capacity: sizing.capacity,
            entries: sizing.entries,
            step: 0,
            first_pick: 0,
            last_pick: 0,
            bins_table: 0,
            first_hash: 0,
            last_hash: 0,
            bounds: 0,
        };
        let stepper = Kernel::get(stream.gpu(), &programs::step(spec, groups, &sizing))?;
        Ok(Self { spec, stream, sizing, count, parameter, stepper, tables, _memory: (placed, state) })
    }

    fn step(&self, step: Step, parameter: SweepLaunch) -> Result<()> {
        let blocks = if step < Step::Recentre { self.count } else { self.count.div_ceil(self.stepper.threads()) };
        // SAFETY: `SweepLaunch` mirrors the kernel's, and describes the state, which outlasts the stream's work on it.
        unsafe { self.stepper.launch(self.stream, blocks, &SweepLaunch { step: step as u64, ..parameter }) }
    }

    /// The address of the flag of the steps, or of a census table.
    fn flag(&self, table: Option<bool>) -> u64 {
        self.parameter.job.flag + table.map_or(0, |bins| 4 + 4 * u64::from(bins))
    }

    /// Waits, and tells whether a flag was raised, which it lowers.
    fn take_flag(&self, table: Option<bool>) -> Result<bool> {
        let mut flag = [0u32];
        // SAFETY: the state begins with the flags.
        unsafe {
            self.stream.download(self.flag(table), &mut flag)?;
            if flag != [0] {
                self.stream.clear(self.flag(table), 4)?;
            }
        }
        Ok(flag != [0])
    }

    fn launch_scan(
        &self,
        phase: Scan,
        piece: &Groups<'_>,
        picks: Range<usize>,
        mut parameter: SweepLaunch,
    ) -> Result<()> {
        let gpu = self.stream.gpu();
        let scanner = programs::scan(self.spec, piece, &self.sizing, phase, gpu.limits.shared);
        let kernel = Kernel::get(gpu, &scanner.program)?;
        let (strips, values) = (self.count.div_ceil(scanner.columns), piece.longest * scanner.columns);
        // Few blocks idle in the last wave, and each has far more values than it has to report, but fewer than 2^32.
        let time = |&shares: &usize| (strips * shares).div_ceil(kernel.resident_blocks) * (values / shares + (1 << 14));
        let fewest = values.div_ceil(1 << 31).max(1);
        let filling = (1..=4).map(|waves| (waves * kernel.resident_blocks / strips).max(fewest));
        let shares =
            filling.chain([fewest]).map(|shares| shares.min(values.div_ceil(1 << 12)).max(fewest)).min_by_key(time);
        for first in picks.clone().step_by(scanner.windows) {
            (parameter.first_pick, parameter.last_pick) = (first, picks.end.min(first + scanner.windows));
            // SAFETY: as for a step; the piece vouches for its values.
            unsafe { kernel.launch(self.stream, strips * shares.unwrap_or(fewest), &parameter) }?;
            parameter.step = 0;
        }
        Ok(())
    }
}

impl State for Sweep<'_> {
    fn seed(&mut self, bounds: &[u64], _: f64) -> Result<()> {
        let bounds = Buffer::filled(self.stream, bounds)?;
        self.step(Step::Seed, SweepLaunch { bounds: bounds.address, ..self.parameter })
    }

    fn scan(&mut self, phases: &[Phase], piece: &Groups<'_>) -> Result<()> {
        let (spec, placed) = (self.spec, Placed::new(piece, self.stream)?);
        let base = SweepLaunch { job: GroupLaunch::new(&self.tables, &placed, 0), ..self.parameter };
        // Where the count is all that the survey has to find, the windows' first pass finds it on the way.
        let counts = phases.contains(&Phase::Survey)
            && spec.picks() > 0
            && !(spec.needs.extremes || spec.needs.key_sum || spec.needs.ends);
        phases.iter().try_for_each(|phase| match *phase {
            Phase::Survey if counts => Ok(()),
            Phase::Survey => self.launch_scan(Scan::Survey, piece, 0..1, base),
            Phase::Sums { again } => {
                self.launch_scan(Scan::Sums, piece, 0..1, SweepLaunch { step: again.into(), ..base })
            }
            Phase::Places if spec.needs.marks => Ok(()),
            Phase::Places => self.launch_scan(Scan::Places, piece, 0..1, base),
            Phase::Narrow { distances } => {
                let scan = if distances { Scan::NarrowDistances } else { Scan::Narrow };
                self.launch_scan(scan, piece, spec.pick_range(distances), SweepLaunch { step: counts.into(), ..base })
            }
            Phase::Deviations { second } => {
                self.launch_scan(if second { Scan::Distances } else { Scan::Means }, piece, 0..1, base)
            }
            Phase::Census { bins, ref hashes } => {
                let mut parameter = SweepLaunch {
                    bins_table: bins.into(),
                    first_hash: *hashes.start(),
                    last_hash: *hashes.end(),
                    ..base
                };
                parameter.job.flag = self.flag(Some(bins));
                self.launch_scan(Scan::Census, piece, 0..1, parameter)
            }
        })
    }

    fn settle(&mut self, phase: &Phase) -> Result<bool> {
        match *phase {
            Phase::Survey | Phase::Places | Phase::Deviations { .. } => Ok(false),
            Phase::Sums { .. } => self.step(Step::Recentre, self.parameter).and_then(|()| self.take_flag(None)),
            Phase::Narrow { distances } => {
                let picks = self.spec.pick_range(distances);
                self.step(
                    Step::Settle,
                    SweepLaunch { first_pick: picks.start, last_pick: picks.end, ..self.parameter },
                )?;
                self.take_flag(None)
            }
            Phase::Census { bins, .. } if self.take_flag(Some(bins))? => {
                let bytes = self.count * 16 * (self.sizing.entries + 1);
                let skipped = if bins && self.spec.needs.values { bytes as u64 } else { 0 };
                // SAFETY: these are the tables of this kind.
                unsafe { self.stream.clear(self.parameter.tables + skipped, bytes) }.map(|()| true)
            }
            Phase::Census { bins, .. } => {
                self.step(Step::Drain, SweepLaunch { bins_table: bins.into(), ..self.parameter }).map(|()| false)
            }
        }
    }

    fn finish(&mut self, _: &Groups<'_>) -> Result<()> {
        checking_sums(self.spec, self.stream, |flag| {
            let mut parameter = self.parameter;
            parameter.job.flag = flag;
            self.step(Step::Finish, parameter)
        })
    }
}
