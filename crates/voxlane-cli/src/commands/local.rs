//! `voxlane local`.

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{Arrays, Border, Length, Local, Result, Scalar, Source, Stat, Window};
use voxlane_io::Dataset;

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, ResumeFlag, Shared, check_cval, parse, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::planning::{self, AxisFlags, Written};
use crate::stat_flags::{StatFlags, stat_help, with_stat_flags};
use crate::task::Task;
use crate::text;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("window").required(true)))]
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

    /// A ball: 3 counts voxels, 3mm or 0.5um is a length; one radius, or one per axis as in 1,3,3
    #[arg(short, long, group = "window", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    radius: Vec<Length>,

    /// A box: its side in voxels, or one per axis as in 1,5,5
    #[arg(long, group = "window", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse_side)]
    size: Vec<usize>,

    /// Any window: an image whose nonzero voxels take part
    #[arg(long, group = "window", value_name = "FILE")]
    footprint: Option<PathBuf>,

    /// What lies beyond the edge: drop, reflect, mirror, nearest, wrap or constant
    #[arg(long, default_value = "drop", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    cval: Option<Scalar>,

    #[command(flatten)]
    rules: StatFlags,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    resume: ResumeFlag,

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
    let files = args.described.open(Arrays { mask: args.rules.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let footprint = task.open_if(args.footprint.as_deref())?;
    let plan = args.axes.plan(&describe(args, footprint.as_ref())?, &files, &task)?;

    let inputs = [planning::named(&files), vec![("footprint", footprint.as_ref())]].concat();
    let outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(args.resume, plan.fingerprint().unwrap_or_default(), &args.described);
    planning::add_images(&mut outputs, &plan, &paths, args.files, "")?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    let (stats, shape) = (text::join(&args.stat, ", "), text::shape(&plan.input.shape));
    task.finish(format_args!("{stats} of {shape} on {device}"), &paths);
    Ok(())
}

/// The library's job for these arguments.
fn describe(args: &Args, footprint: Option<&Dataset>) -> Result<Local<'static>> {
    let window = match (footprint, &args.size[..]) {
        (Some(file), _) => Window::footprint(&file.to_array()?.view())?,
        (_, [side]) => Window::cube(*side),
        (_, [_, ..]) => Window::cuboid(&args.size),
        (_, []) => Window::reaching(&args.radius, args.radius.len() == 1),
    };
    let job = with_stat_flags!(Local::new(window, &args.stat).border(args.border), &args.rules);
    Ok(check_cval(args.cval, args.border)?.into_iter().fold(job, Local::cval))
}
