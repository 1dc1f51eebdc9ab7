//! How fast this machine is, and the file in the cache that remembers it.
//!
//! The file has a line `name = value` for the version, the GPU's description and each figure. One that is of another
//! version, damaged or old counts as absent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::rule::Kind;
use crate::cuda::cache;

const HEADING: &str = "version = 1";
const NAMES: [&str; 6] = ["cpu_speed", "copy_rate", "gpu_speed", "bus_rate", "start", "compile"];
/// A GPU that was found slow is rarely opened, so only age shows that it may have been replaced.
const LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Machine {
    /// One core's, and the GPU's, over those that costs are stated for.
    pub cpu_speed: f64,
    pub gpu_speed: f64,
    /// In bytes a second: one core's copies, and those to and from the GPU.
    pub copy_rate: f64,
    pub bus_rate: f64,
    /// In seconds: starting CUDA, and compiling a small kernel.
    pub start: f64,
    pub compile: f64,
}

impl Machine {
    /// Until it is measured, the GPU is thought to be a good one, so that it gets its chance.
    pub const ASSUMED: Self =
        Self { cpu_speed: 1.0, gpu_speed: 1.0, copy_rate: 8e9, bus_rate: 45e9, start: 0.3, compile: 0.1 };
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Calibration {
    pub gpu: String,
    pub machine: Machine,
}

/// Machines may share a cache, and processes may see different GPUs.
pub(super) fn path() -> Option<PathBuf> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| variable("COMPUTERNAME"));
    let name = cache::name([&host[..], &variable("CUDA_VISIBLE_DEVICES"), &variable("VOXLANE_SIMD")]);
    Some(cache::root()?.join("machines").join(name + ".txt"))
}

/// An empty file which says that jobs of this kind have been compiled. It goes when the kernels are deleted.
pub(super) fn marker(kind: Kind) -> Option<PathBuf> {
    Some(cache::folder()?.join(format!("{}{}-{}", kind.0, kind.1, env!("CARGO_PKG_VERSION"))))
}

impl Calibration {
    pub fn load(path: &Path) -> Option<Self> {
        let is_fresh = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default() < LIFE;
        let text =
            std::fs::read_to_string(path).ok().filter(|text| is_fresh && text.lines().next() == Some(HEADING))?;
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
        let figure = |name| field(name)?.parse().ok().filter(|value: &f64| value.is_normal() && *value > 0.0);
        let [cpu_speed, copy_rate, gpu_speed, bus_rate, start, compile] =
            NAMES.into_iter().map(figure).collect::<Option<Vec<f64>>>()?.try_into().ok()?;
        Some(Self {
            gpu: field("gpu")?.into(),
            machine: Machine { cpu_speed, copy_rate, gpu_speed, bus_rate, start, compile },
        })
    }

    pub fn store(&self, path: &Path) -> std::io::Result<()> {
        let Machine { cpu_speed, copy_rate, gpu_speed, bus_rate, start, compile } = self.machine;
        let figures = NAMES.iter().zip([cpu_speed, copy_rate, gpu_speed, bus_rate, start, compile]);
        let lines = String::from_iter(figures.map(|(name, value)| format!("{name} = {value}\n")));
        cache::replace(path, &[format!("{HEADING}\ngpu = {}\n{lines}", self.gpu).as_bytes()])
    }
}
