//! `voxlane opening`, `closing` and `tophat`.

use std::path::PathBuf;

use voxlane::{Arrays, Filter, Local, Morphology, Result};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags, Written};
use crate::stat_flags::MissingFlags;
use crate::task::Task;
use crate::text;
use crate::window_flags::WindowFlags;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  voxlane tophat cells.tif --radius 20um -o clean.ome.zarr --levels auto")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    window: WindowFlags,

    #[command(flatten)]
    missing: MissingFlags,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    files: OutputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(filter: Filter, args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new(filter.name(), &args.shared, interrupt);
    let files = args.described.open(Arrays { mask: args.missing.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let (window, footprint) = args.window.job(&[], &task)?;
    let window = args.missing.fill.into_iter().fold(window.nan(args.missing.nan), Local::fill);
    let plan = args.axes.plan(&Morphology::new(filter, window), &files, &task)?;

    let inputs = [planning::named(&files), vec![("footprint", footprint.as_ref())]].concat();
    let outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(plan.fingerprint(), &args.described);
    planning::add_images(&mut outputs, &plan, &[&args.output], args.files, filter.name())?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    task.finish(format_args!("{} of {} on {device}", filter.name(), text::shape(&plan.input.shape)), &paths);
    Ok(())
}
