//! `voxlane gaussian`.

use std::path::PathBuf;

use clap::ArgAction;
use voxlane::{Border, DType, Gaussian, NanRule, Result, Scalar, Source};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, ResumeFlag, Shared, check_cval, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Palette, Panel, Watched};
use crate::radius::{self, Length, Radii};
use crate::task::Task;
use crate::{axes, companion, text};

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

    /// The filter's axes, by letter or number, as in y,x; the rest are a batch [default: the spatial axes]
    #[arg(long, allow_hyphen_values = true)]
    axes: Option<String>,

    /// What lies beyond the edge: reflect, mirror, nearest, wrap, constant or drop
    #[arg(long, default_value = "reflect", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    cval: Option<f64>,

    /// Only its nonzero voxels take part: an image of the input's shape, or of that of the filter's axes
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,

    /// Use the mask voxel by voxel, with a warning, although its geometry differs from the input's
    #[arg(long, requires = "mask")]
    ignore_geometry: bool,

    /// What a NaN does: omit or propagate
    #[arg(long, value_name = "RULE", default_value = "omit", value_parser = parse::<NanRule>)]
    nan: NanRule,

    /// The result where no voxel takes part [default: NaN, or 0 in integers]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    fill: Option<Scalar>,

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
    let task = Task::new("gaussian", &args.shared, interrupt);
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let (shape, meta, mask) = (input.shape(), input.meta(), task.open_if(args.mask.as_deref())?);
    let axes = axes::of_window(meta, args.axes.as_deref(), [("sigma", args.sigma.len()), ("order", args.order.len())])?;
    let Radii { radii, spacing } = radius::resolve("sigma", &args.sigma, &axes, &input, &task)?;
    let job = Gaussian::new(&radii).order(&args.order).truncate(&[args.truncate]).spacing(&spacing).nan(args.nan);
    let job = job.axes(&Vec::from_iter(axes.iter().map(|&axis| axis as isize))).border(args.border);
    let job = check_cval(args.cval, args.border)?.into_iter().fold(job, Gaussian::cval);
    let job = args.files.output_dtype.into_iter().filter(|own| *own != DType::F16).fold(job, Gaussian::dtype);
    let job = mask.iter().fold(args.fill.into_iter().fold(job, Gaussian::fill), |job, mask| job.mask(mask));
    let dtype = job.result_type(shape, input.dtype())?;
    if args.order.iter().any(|&order| order > 0) && !(dtype.is_float() || dtype.is_signed_integer()) {
        task.warn(format_args!("negative derivatives become 0 in {dtype}; to keep them, choose a signed type"));
    }
    mask.iter().try_for_each(|mask| companion::check("mask", mask, &input, args.ignore_geometry, &task))?;

    let (inputs, preview) = ([("input", Some(&input)), ("mask", mask.as_ref())], args.preview.preview.as_deref());
    let panel = |title: &str| preview.map(|_| Panel::new(title, Palette::Grey, shape, meta));
    let parameters = format!("{job}\ninput flags: {:?}", args.described);
    let mut outputs = Outputs::new(&task, &inputs, &[], preview)?.resumable(args.resume, parameters);
    outputs.add(&args.output, dtype, shape, meta, args.files)?;
    let title = format!("sigma {}", text::join(&args.sigma, ","));
    outputs.show(panel(&title));

    let source = Watched { source: &input, panel: panel("input") };
    let device =
        task.compute(args.device.device, |options| job.options(options).run_into(&source, outputs.sinks()[0]))?;
    let files = outputs.commit(&source.drawings())?;
    task.finish(format_args!("filtered {} with {title} on {device}", text::shape(shape)), &files);
    Ok(())
}
