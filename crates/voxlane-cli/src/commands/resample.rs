//! `voxlane resample`.

use std::path::PathBuf;

use voxlane::{Arrays, Error, Interpolation, NanRule, Resample, Result, Scalar};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags, Written};
use crate::task::Task;
use crate::text;

const SPACING: &str = "The size of the new voxels: one, or one per spatial axis, as in 1mm or 5,2,2um";

#[derive(clap::Args)]
#[command(mut_arg("spacing", |flag| flag.help(SPACING).help_heading(None).conflicts_with("like")))]
#[command(after_help = "Examples:\n  \
    voxlane resample seg.nrrd --like t1.nii.gz --interpolation nearest -o seg.nii.gz\n  \
    voxlane resample ct.nii.gz --spacing 1mm -o even.nii.gz")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The image whose grid the result gets
    #[arg(long, value_name = "FILE")]
    like: Option<PathBuf>,

    /// Between voxels: nearest, which suits labels, linear or cubic
    #[arg(long, value_name = "HOW", default_value = "linear", value_parser = parse::<Interpolation>)]
    interpolation: Interpolation,

    /// Integers keep their type, rounded and held to its range
    #[arg(long)]
    keep_type: bool,

    /// Only where it is neither 0 nor NaN do voxels take part: an image on the input's grid
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,

    /// What a NaN does: omit or propagate
    #[arg(long, value_name = "RULE", default_value = "omit", value_parser = parse::<NanRule>)]
    nan: NanRule,

    /// The result outside the input [default: NaN, or 0 in integers]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    fill: Option<Scalar>,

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
    let task = Task::new("resample", &args.shared, interrupt);
    let mut described = args.described.clone();
    let spacing = std::mem::take(&mut described.spacing);
    let like = task.open_if(args.like.as_deref())?;
    let job = match &like {
        Some(like) => Resample::like(like.outline()),
        None if spacing.is_empty() => {
            return Err(Error::argument("like", "there is no new grid; give this or --spacing"));
        }
        None => Resample::to_spacing(&spacing),
    };
    let job = args
        .fill
        .into_iter()
        .fold(job.interpolation(args.interpolation).keep_type(args.keep_type).nan(args.nan), Resample::fill);
    let files = described.open(Arrays { mask: args.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let plan = args.axes.plan(&job, &files, &task)?;

    let inputs = [planning::named(&files), vec![("like", like.as_ref())]].concat();
    let mut outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?
        .resumable(plan.fingerprint(), &args.described);
    planning::add_images(&mut outputs, &plan, &[&args.output], args.files, "resampled")?;
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    let [from, to] = [&plan.input, &plan.outputs[0].outline].map(|outline| text::shape(&outline.shape));
    task.finish(format_args!("resampled {from} to {to} on {device}"), &paths);
    Ok(())
}
