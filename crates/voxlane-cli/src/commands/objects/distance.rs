//! `voxlane distance`.

use std::path::PathBuf;

use voxlane::{Arrays, Distance, Result};

use super::Common;
use crate::flags::{OutputFlags, PreviewFlag};
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, Written};
use crate::task::Task;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  voxlane distance cells.nii.gz -o depth.nii.gz")]
pub(crate) struct Args {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    files: OutputFlags,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(Args { output, files: flags, preview, common }: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("distance", &common.shared, interrupt);
    let files = common.described.open_as(Arrays::of(&common.input), true, &task)?;
    let plan = common.plan(&Distance::new(), &files, &task)?;
    let outputs = Outputs::new(&task, &planning::named(&files), &[], preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(plan.fingerprint(), &common.described);
    planning::add_images(&mut outputs, &plan, &[output], *flags, "distance")?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, common.device.device, &task)?;
    let meta = files.input.meta();
    let unit =
        meta.unit.as_deref().unwrap_or(if meta.has_geometry() { "the unit of the file's spacing" } else { "voxels" });
    task.finish(format_args!("distances in {unit} of {} on {device}", text::shape(&plan.input.shape)), &paths);
    Ok(())
}
