//! `voxlane gaussian`.

use std::path::PathBuf;

use clap::ArgAction;
use voxlane::{Arrays, Border, DType, Gaussian, Length, Result};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, check_cval, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags, Written};
use crate::stat_flags::MissingFlags;
use crate::task::Task;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane gaussian t1.nii.gz --sigma 2mm -o smooth.nii.gz\n  \
    voxlane gaussian photo.png --sigma 1.6 --output-dtype u8 -o soft.png    # rounded once, and clipped")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The standard deviation: 1.6 counts voxels, 2mm is a length; one, or one per axis as in 1,3,3
    #[arg(short, long, required = true, value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = ArgAction::Set, value_parser = parse::<Length>)]
    sigma: Vec<Length>,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The derivative, 0 to 2: one, or one per axis as in 0,1; per voxel, or with a length per the file's unit
    #[arg(long, default_value = "0", value_delimiter = ',', action = ArgAction::Set, allow_hyphen_values = true)]
    order: Vec<usize>,

    /// How many sigmas the kernel reaches
    #[arg(long, default_value = "4", allow_negative_numbers = true)]
    truncate: f64,

    /// What lies beyond the edge: reflect, mirror, nearest, wrap, constant or drop
    #[arg(long, default_value = "reflect", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    cval: Option<f64>,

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

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("gaussian", &args.shared, interrupt);
    let files = args.described.open(Arrays { mask: args.missing.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let job = Gaussian::of_lengths(&args.sigma).order(&args.order).truncate(&[args.truncate]);
    let job = args.missing.fill.into_iter().fold(job.nan(args.missing.nan).border(args.border), Gaussian::fill);
    let job = check_cval(args.cval, args.border)?.into_iter().fold(job, Gaussian::cval);
    let job = args.files.output_dtype.into_iter().filter(|own| *own != DType::F16).fold(job, Gaussian::dtype);
    let plan = args.axes.plan(&job, &files, &task)?;

    let outputs = Outputs::new(&task, &planning::named(&files), &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(plan.fingerprint(), &args.described);
    let title = format!("sigma {}", text::join(&args.sigma, ","));
    planning::add_images(&mut outputs, &plan, &[&args.output], args.files, &title)?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    task.finish(format_args!("filtered {} with {title} on {device}", text::shape(&plan.input.shape)), &paths);
    Ok(())
}
