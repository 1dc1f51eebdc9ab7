//! The settings that all jobs share.

use std::ops::ControlFlow;

use super::{Device, Progress, Report};
use crate::cpu::Level;
use crate::{Error, Result};

pub(super) type Callback<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// Where and within which limits a job runs. None of these changes the bits that a device computes.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub(crate) device: Device,
    pub(crate) threads: Option<usize>,
    pub(crate) memory: Option<u64>,
    pub(crate) progress: Option<Callback<'a>>,
    pub(crate) report: Option<&'a (dyn Fn(&Report) + Sync)>,
    pub(crate) part: Option<Part<'a>>,
    /// Set by tests, which run every level in one process.
    pub(crate) level: Option<Level>,
}

/// Where an input lies in a larger array.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    whole: &'a [usize],
    start: &'a [isize],
}

impl<'a> Options<'a> {
    /// Any device, all cores, no progress reports. Working memory is 192 to 512 MiB, and at most a quarter of the
    /// machine's or the container's.
    pub fn new() -> Self {
        Self::default()
    }

    /// The device to run on.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// The number of CPU threads, overriding `VOXLANE_THREADS`.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Bytes of working memory, beyond arrays that are in memory already. It bounds the host and the GPU alike.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Called on the calling thread about every 50 ms, and when the job is done. `Break` cancels the job.
    pub fn progress(mut self, callback: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        self.progress = Some(callback);
        self
    }

    /// Called on the calling thread after each job, with its choice of device and its times. Without it, a
    /// [warning](Report::warning) goes to standard error.
    pub fn report(mut self, callback: &'a (dyn Fn(&Report) + Sync)) -> Self {
        self.report = Some(callback);
        self
    }

    /// With half of any memory that was set, for one of two jobs that run at once.
    pub fn halved(self) -> Self {
        Self { memory: self.memory.map(|bytes| bytes / 2), ..self }
    }

    /// Those that borrow nothing.
    pub(crate) fn limits(&self) -> Options<'static> {
        Options { device: self.device, threads: self.threads, memory: self.memory, level: self.level, ..Options::new() }
    }

    /// Says that the input is the part at `start` of an array of the shape `whole`. A window then adds its values in the
    /// order that it has in the whole, and so gives the same bits. A halo that wraps may start before 0.
    #[doc(hidden)]
    pub fn part_of(mut self, whole: &'a [usize], start: &'a [isize]) -> Self {
        self.part = Some(Part { whole, start });
        self
    }

    /// The shape of the array that an input of this shape belongs to.
    pub(crate) fn whole(&self, shape: &'a [usize]) -> &'a [usize] {
        self.part.map(|part| part.whole).filter(|whole| whole.len() == shape.len()).unwrap_or(shape)
    }

    /// Where the input starts in that array.
    pub(crate) fn start(&self, axis: usize) -> isize {
        self.part.and_then(|part| part.start.get(axis).copied()).unwrap_or(0)
    }

    /// A GPU's memory for the intermediate results of one block.
    pub(crate) fn gpu_scratch(&self) -> usize {
        self.memory.map_or(192 << 20, |bytes| (bytes / 8) as usize)
    }
}

/// Reads a size such as `2G`, `512 MiB` or `1.5GB`. Every prefix is a power of 1024.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len()));
    let unit = unit.trim_start();
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let bytes = power.zip(number.parse::<f64>().ok()).map(|(power, number)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| *bytes >= 1.0).map(|bytes| bytes as u64);
    bytes.ok_or_else(|| Error::argument("memory", format!("{text:?} is not a size; write it like 512M or 2G")))
}

#[cfg(test)]
mod tests {
    use super::parse_bytes;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [("2G", 2 << 30), ("512 MiB", 512 << 20), ("1.5kb", 1536), ("100", 100)] {
            assert_eq!(parse_bytes(text).unwrap(), bytes);
        }
        for text in ["", "G", "-1G", "0", "2X", "nan", "1.2.3M"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
    }
}
