//! The choice between the devices, as a function of the job, the machine and what this process has seen.
//!
//! A job's [`Cost`] is scaled to the machine by its calibration, and then by how far off that was for jobs like it. A GPU
//! that is faster only once it is started is started when the calls before have lost as much by not using it, which at
//! most doubles the loss.

use std::collections::HashMap;

use super::calibration::Machine;
use crate::run::{Cost, Estimates};

/// The seconds of a call beyond its work: on one thread, on several, and on a GPU.
const OVERHEADS: [f64; 3] = [4e-5, 1.5e-4, 2e-4];
/// Up to this many bytes, a job is one block, whose stages cannot overlap.
const BLOCK: f64 = 48e6;
/// Pinning memory, in bytes a second; and the most that a job pins.
const PINNING: [f64; 2] = [1.5e9, 256e6];
/// Loading a kernel from the disk.
const LOADING: f64 = 0.004;
/// So many first calls find caches cold, memory unmapped and threads asleep.
const COLD_CALLS: u32 = 2;

/// A job, as far as its time depends on it.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub cost: Cost,
    pub threads: usize,
    pub in_memory: bool,
}

/// The name and the variant of a job.
pub(super) type Kind = (&'static str, i32);

impl Call {
    pub fn kind(&self) -> Kind {
        (self.cost.job, self.cost.variant)
    }

    fn key(&self) -> (Kind, i32, usize, bool) {
        (self.kind(), (1.5 * self.cost.cpu_seconds.log2()) as i32, self.threads, self.in_memory)
    }

    /// The seconds on the CPU and on a ready GPU, from the calibration alone.
    pub fn model(&self, machine: &Machine) -> [f64; 2] {
        let (Cost { cpu_seconds, gpu_seconds, bytes, .. }, threads) = (self.cost, self.threads as f64);
        let (work, bytes) = (cpu_seconds / machine.cpu_speed, bytes as f64);
        // Further threads help less, and only if each has enough to do.
        let team = |work: f64, most: f64| 1.0 + 0.7 * (threads.min(most).min(work / 2e-4) - 1.0).max(0.0);
        let copying = bytes / machine.copy_rate / team(bytes / machine.copy_rate / 4.0, 8.0);
        let cores = team(work, threads);
        let cpu = OVERHEADS[usize::from(cores > 1.0)] + (work / cores).max(copying / 2.0);
        let stages = [copying, bytes / machine.bus_rate, gpu_seconds / machine.gpu_speed];
        let (longest, all) = (stages.into_iter().fold(0.0, f64::max), stages.iter().sum::<f64>());
        [cpu, OVERHEADS[2] + longest + (all - longest) * (BLOCK / bytes).min(1.0)]
    }
}

/// What is known of the calls of one kind and size, on the CPU and on the GPU.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Their time over the model's.
    factors: [Option<f64>; 2],
    runs: [u32; 2],
}

#[derive(Default)]
struct Known {
    /// The latest factors, of any size.
    factors: [Option<f64>; 2],
    is_loaded: bool,
    lost: f64,
}

/// What this process has seen.
#[derive(Default)]
pub(super) struct History {
    records: HashMap<(Kind, i32, usize, bool), Record>,
    kinds: HashMap<Kind, Known>,
    /// The seconds that a ready GPU would have saved.
    lost: f64,
    /// What a GPU that was full must make up for, before it is tried again.
    penalty: f64,
    pinned: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub is_gpu: bool,
    pub reason: &'static str,
    pub estimates: Estimates,
}

impl History {
    /// `opening` is the time to start CUDA, and `is_compiled` looks whether the kernels are on the disk.
    pub fn choose(&mut self, call: &Call, machine: &Machine, opening: f64, is_compiled: &dyn Fn() -> bool) -> Choice {
        let record = self.records.get(&call.key()).copied().unwrap_or_default();
        let (known, model) = (self.kinds.entry(call.kind()).or_default(), call.model(machine));
        let [cpu, gpu] = [0, 1].map(|i| {
            let usual = known.factors[i].unwrap_or(1.0);
            model[i]
                * record.factors[i].map_or(usual, |own| if record.runs[i] > COLD_CALLS { own } else { own.min(usual) })
        });
        let pinning = ((call.cost.bytes as f64).min(PINNING[1]) - self.pinned).max(0.0) / PINNING[0];
        let kernels = if known.is_loaded { 0.0 } else { call.cost.kernels };
        // The disk is asked only if the answer could matter.
        let could_pay = cpu + self.lost > opening + gpu;
        let own =
            pinning + kernels * if kernels > 0.0 && could_pay && is_compiled() { LOADING } else { machine.compile };
        let (start, gain) = (opening + own + self.penalty, cpu - gpu);
        let (is_gpu, reason) = if gain > start {
            (true, "the GPU is faster")
        } else if gain > 0.0 && self.lost + gain > start && known.lost + gain > own {
            (true, "calls like this have added up to pay for starting the GPU")
        } else if gain > 0.0 {
            (self.lost, known.lost) = (self.lost + gain, known.lost + gain);
            (false, "starting the GPU would take longer than it saves")
        } else {
            (false, "the CPU is faster")
        };
        Choice { is_gpu, reason, estimates: Estimates { cpu, gpu, start } }
    }

    /// Notes that a call took `seconds`, apart from starting.
    pub fn learn(&mut self, call: &Call, machine: &Machine, is_gpu: bool, seconds: f64) {
        let (side, record) = (usize::from(is_gpu), self.records.entry(call.key()).or_default());
        // Chance only ever makes a call slower, and one slow call must not change the device.
        let found = seconds / call.model(machine)[side];
        let factor = record.factors[side]
            .map_or(found, |old| if found < old { found } else { old + 0.2 * (found - old).min(old) });
        (record.factors[side], record.runs[side]) = (Some(factor), record.runs[side].saturating_add(1));
        let known = self.kinds.entry(call.kind()).or_default();
        // A brief or a first call tells little about the work, and much about the overhead.
        if seconds > 5e-3 && (record.runs[side] > COLD_CALLS || seconds > 1.0) {
            known.factors[side] = Some(factor);
        }
        if is_gpu {
            (known.is_loaded, self.penalty, self.pinned) = (true, 0.0, self.pinned.max(call.cost.bytes as f64));
        }
    }

    pub fn is_loaded(&self, call: &Call) -> bool {
        self.kinds.get(&call.kind()).is_some_and(|known| known.is_loaded)
    }

    /// Forgets the times, which were relative to another calibration.
    pub fn recalibrate(&mut self) {
        self.records.values_mut().for_each(|record| (record.factors, record.runs) = Default::default());
        self.kinds.values_mut().for_each(|known| known.factors = [None; 2]);
    }

    /// Notes that the GPU was full after so many seconds.
    pub fn back_off(&mut self, seconds: f64) {
        (self.lost, self.penalty) = (0.0, 2.0 * self.penalty + 10.0 * seconds + 1.0);
    }
}
