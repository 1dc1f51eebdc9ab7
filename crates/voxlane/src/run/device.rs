//! Devices, and the choice between them.

use std::{fmt, str::FromStr};

use crate::cpu::{Level, threads};
use crate::cuda::{Gpu, GpuStream, Stream};
use crate::{Error, Result};

/// Where a job runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The CPU or a GPU, whichever is expected to finish sooner. If the GPU fails, the CPU takes over.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this number.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => f.pad("cpu"),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => text.strip_prefix("cuda:").and_then(|number| number.parse().ok()).map(Self::Cuda).ok_or_else(|| {
                Error::argument("device", format!("{text:?} is unknown; use auto, cpu, cuda or cuda:N"))
            }),
        }
    }
}

/// One entry of [`devices`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What to pass to [`Options::device`](super::Options::device).
    pub device: Device,
    /// Whether jobs can run on it.
    pub usable: bool,
    /// The hardware; or why it is not usable, and the remedy.
    pub description: String,
}

/// The CPU and every GPU. Where there is no GPU, an unusable `cuda:0` says why.
pub fn devices() -> Vec<DeviceInfo> {
    let info = |device, found: Result<String>| DeviceInfo {
        device,
        usable: found.is_ok(),
        description: found.unwrap_or_else(|error| error.to_string()),
    };
    let cpu = || Ok(format!("{} threads, {} vectors", threads::count(None)?, Level::chosen()?.name()));
    let gpus = (0..Gpu::count().unwrap_or(0).max(1)).map(|i| info(Device::Cuda(i), Gpu::describe(i)));
    std::iter::once(info(Device::Cpu, cpu())).chain(gpus).collect()
}

/// A rough estimate of a whole job.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub job: &'static str,
    /// On one CPU core.
    pub cpu_seconds: f64,
    /// On a large GPU.
    pub gpu_seconds: f64,
    /// What would travel to the GPU and back.
    pub bytes: usize,
    /// The work of compiling it, in small kernels.
    pub kernels: f64,
    /// Jobs of one name that agree in this mostly have the same kernels.
    pub variant: i32,
}

impl Cost {
    /// That of a job whose kernels differ with its work for each byte.
    pub fn new(job: &'static str, [cpu_seconds, gpu_seconds]: [f64; 2], bytes: usize, kernels: f64) -> Self {
        let variant = (16.0 * (cpu_seconds / bytes.max(1) as f64).log2()) as i32;
        Self { job, cpu_seconds, gpu_seconds, bytes, kernels, variant }
    }
}

/// Opens the stream of arrays that are on a GPU, unless another device was asked for.
pub(super) fn open_home(asked: Device, stream: &GpuStream) -> Result<Stream> {
    let home = Device::Cuda(stream.ordinal());
    if ![Device::Auto, home].contains(&asked) {
        let problem = format!("{asked} was asked for, but the input is on {home}; move it, or use auto");
        return Err(Error::argument("device", problem));
    }
    stream.open()
}
