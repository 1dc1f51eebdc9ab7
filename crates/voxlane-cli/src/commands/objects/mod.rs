//! `voxlane threshold`, `label`, `distance`, `peaks` and `watershed`.

pub(super) mod distance;
pub(super) mod label;
mod labelled;
pub(super) mod peaks;
pub(super) mod threshold;
pub(super) mod watershed;

use std::path::PathBuf;

use voxlane::{Arrays, Job, Plan, Result};

use crate::flags::{DeviceFlag, Shared};
use crate::input::InputFlags;
use crate::planning::{AxisFlags, Files};
use crate::task::Task;

/// What all of them take.
#[derive(clap::Args)]
struct Common {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct MaskFlag {
    /// Only voxels where this image is neither 0 nor NaN take part
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
}

impl Common {
    fn open(&self, mask: &MaskFlag, task: &Task<'_>) -> Result<Files> {
        self.described.open(Arrays { mask: mask.mask.as_deref(), ..Arrays::of(&self.input) }, task)
    }

    fn plan(&self, job: &dyn Job, files: &Files, task: &Task<'_>) -> Result<Plan> {
        self.axes.plan(job, files, task)
    }
}
