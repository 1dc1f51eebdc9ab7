//! `voxlane local`.

use std::path::PathBuf;

use voxlane::{Arrays, Result, Stat};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::planning::{self, AxisFlags, Written};
use crate::stat_flags::{StatFlags, stat_help, with_stat_flags};
use crate::task::Task;
use crate::text;
use crate::window_flags::WindowFlags;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  voxlane local t1.nii.gz --radius 3mm --stat median,std -o t1_{stat}.nii.gz")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    #[arg(help = stat_help(true))]
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse::<Stat>)]
    stat: Vec<Stat>,

    /// The file to write; {stat} in it stands for each statistic's name
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    window: WindowFlags,

    #[command(flatten)]
    rules: StatFlags,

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

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("local", &args.shared, interrupt);
    let paths = outputs::name_each(&args.output, &args.stat)?;
    let files =
        args.described.open(Arrays { mask: args.rules.missing.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let (job, footprint) = args.window.job(&args.stat, &task)?;
    let plan = args.axes.plan(&with_stat_flags!(job, &args.rules), &files, &task)?;

    let inputs = [planning::named(&files), vec![("footprint", footprint.as_ref())]].concat();
    let outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(plan.fingerprint(), &args.described);
    planning::add_images(&mut outputs, &plan, &paths, args.files, "")?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    let (stats, shape) = (text::join(&args.stat, ", "), text::shape(&plan.input.shape));
    task.finish(format_args!("{stats} of {shape} on {device}"), &paths);
    Ok(())
}
