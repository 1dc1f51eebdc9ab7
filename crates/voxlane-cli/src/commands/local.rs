//! `voxlane local`.

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{Border, Error, Local, Result, Scalar, Source, Stat, Window};
use voxlane_io::{Dataset, Difference};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, ResumeFlag, Shared, check_cval, parse, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::preview::{Palette, Panel, Watched};
use crate::radius::{self, Length, Radii};
use crate::stat_flags::{StatFlags, with_stat_flags};
use crate::task::Task;
use crate::{axes, text};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("window").required(true)))]
#[command(after_help = "Example:\n  voxlane local t1.nii.gz --radius 3mm --stat median,std -o t1_{stat}.nii.gz")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// Statistics, with commas: count, sum, mean, var, std, min, max, range, median, iqr, p0 to p100, mad, skew,
    /// kurtosis, mode, entropy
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

    /// The window's axes, by letter or number, as in y,x; the rest are a batch [default: the spatial axes]
    #[arg(long, allow_hyphen_values = true)]
    axes: Option<String>,

    /// What lies beyond the edge: drop, reflect, mirror, nearest, wrap or constant
    #[arg(long, default_value = "drop", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    cval: Option<Scalar>,

    #[command(flatten)]
    rules: StatFlags,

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
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let (shape, meta) = (input.shape(), input.meta());
    let (mask, footprint) = (task.open_if(args.rules.mask.as_deref())?, task.open_if(args.footprint.as_deref())?);
    let job = describe(args, &input, mask.as_ref(), footprint.as_ref(), &task)?;
    let difference = mask.as_ref().and_then(|mask| Some((meta.difference(mask.meta())?, &mask.meta().axes)));
    if let Some((Difference::Axes, own)) = difference.filter(|(_, own)| own.len() == shape.len()) {
        let problem = format!("its axes are {own}, but the input's are {}; save it in that order", meta.axes);
        return Err(Error::argument("mask", problem));
    }
    let types = job.result_types(shape, input.dtype())?;
    if let Some((difference @ (Difference::Axes | Difference::Affine), _)) = difference {
        let what = if difference == Difference::Axes { "order of axes" } else { "affine" };
        task.warn(format_args!(
            "the mask's {what} differs from the input's, and it is applied voxel by voxel; resample it first"
        ));
    }

    let inputs = [("input", Some(&input)), ("mask", mask.as_ref()), ("footprint", footprint.as_ref())];
    let preview = args.preview.preview.as_deref();
    let panel = |title: &str, palette| preview.map(|_| Panel::new(title, palette, shape, meta));
    let parameters = format!("{job}\ninput flags: {:?}", args.described);
    let mut outputs = Outputs::new(&task, &inputs, &[], preview)?.resumable(args.resume, parameters);
    for ((path, dtype), &stat) in paths.iter().zip(types).zip(&args.stat) {
        outputs.add(path, dtype, shape, meta, args.files)?;
        outputs.show(panel(&stat.to_string(), Palette::of(stat)));
    }

    let source = Watched { source: &input, panel: panel("input", Palette::Grey) };
    let device =
        task.compute(args.device.device, |options| job.options(options).run_into(&source, &mut outputs.sinks()))?;
    let files = outputs.commit(&source.drawings())?;
    task.finish(format_args!("{} of {} on {device}", text::join(&args.stat, ", "), text::shape(shape)), &files);
    Ok(())
}

/// The library's job for these arguments.
fn describe<'a>(
    args: &Args,
    input: &Dataset,
    mask: Option<&'a Dataset>,
    footprint: Option<&Dataset>,
    task: &Task<'_>,
) -> Result<Local<'a>> {
    let counts = [("radius", args.radius.len()), ("size", args.size.len())];
    let axes = axes::of_window(input.meta(), args.axes.as_deref(), counts)?;
    let Radii { radii, spacing } = radius::resolve("radius", &args.radius, &axes, input, task)?;
    let window = match (footprint, &args.size[..], &radii[..]) {
        (Some(file), ..) => Window::footprint(&file.to_array()?.view())?,
        (_, [side], _) => Window::cube(*side),
        (_, [_, ..], _) => Window::cuboid(&args.size),
        (.., [radius]) => Window::ball(*radius),
        _ => Window::ellipsoid(&radii),
    };
    let axes: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
    let job = Local::new(window, &args.stat).axes(&axes).spacing(&spacing).border(args.border);
    let job = with_stat_flags!(job, &args.rules, mask);
    Ok(check_cval(args.cval, args.border)?.into_iter().fold(job, Local::cval))
}
