//! `voxlane local`.

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{Border, Error, Local, Method, NanRule, Result, Scalar, Source, Stat, Window};
use voxlane_io::{Dataset, Meta};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::preview::{Palette, Panel, Watched};
use crate::radius::{self, Length, Radii};
use crate::task::Task;
use crate::{axes, text};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("window").required(true)))]
#[command(after_help = "Example:\n  voxlane local t1.nii.gz --radius 3mm --stat median,std -o t1_{stat}.nii.gz")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// Statistics, with commas: count, sum, mean, var, std, min, max, range, median, iqr, p0 to p100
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

    /// An image of the input's shape, or that of the window's axes; only its nonzero voxels take part
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,

    /// What lies beyond the edge: drop, reflect, mirror, nearest, wrap or constant
    #[arg(long, default_value = "drop", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    cval: Option<Scalar>,

    /// What a NaN does: omit or propagate
    #[arg(long, value_name = "RULE", default_value = "omit", value_parser = parse::<NanRule>)]
    nan: NanRule,

    /// Var and std divide by the count minus this
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    ddof: u32,

    /// A quantile between two values: linear, lower, higher, nearest or midpoint
    #[arg(long, default_value = "linear", value_parser = parse::<Method>)]
    method: Method,

    /// The result outside the mask and for an empty window [default: NaN, or 0 in integers]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    fill: Option<Scalar>,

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

fn parse_side(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&side| side > 0).ok_or("give a whole number of voxels from 1 up, such as 5")
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("local", &args.shared, interrupt);
    let paths = outputs::name_each(&args.output, &args.stat)?;
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let (shape, meta) = (input.shape(), input.meta());
    let mask = args.mask.as_deref().map(|path| task.open(path)).transpose()?;
    let footprint = args.footprint.as_deref().map(|path| task.open(path)).transpose()?;
    let job = describe(args, &input, mask.as_ref(), footprint.as_ref(), &task)?;
    if let Some(own) = mask.as_ref().map(|mask| &mask.meta().axes).filter(|own| is_reordering(own, &meta.axes)) {
        let problem = format!("its axes are {own}, but the input's are {}; save it in that order", meta.axes);
        return Err(Error::argument("mask", problem));
    }
    let types = job.result_types(shape, input.dtype())?;
    if mask.as_ref().is_some_and(|mask| lie_apart(meta, mask.meta())) {
        task.warn("the mask's affine differs from the input's, and it is applied voxel by voxel; resample it first");
    }

    let inputs = [("input", Some(&input)), ("mask", mask.as_ref()), ("footprint", footprint.as_ref())];
    let inputs: Vec<(&str, &Dataset)> = inputs.into_iter().filter_map(|(name, file)| Some((name, file?))).collect();
    let preview = args.preview.preview.as_deref();
    let panel = |title: &str, palette| preview.map(|_| Panel::new(title, palette, shape, meta));
    let mut outputs =
        Outputs::new(&task, args.files, &inputs, format!("{job}\ninput flags: {:?}", args.described), preview)?;
    for ((path, dtype), &stat) in paths.iter().zip(types).zip(&args.stat) {
        outputs.add(path, dtype, shape, meta, panel(&stat.to_string(), Palette::of(stat)))?;
    }

    let source = Watched { source: &input, panel: panel("input", Palette::Grey) };
    let device =
        task.compute(args.device.device, |options| job.options(options).run_into(&source, &mut outputs.sinks()))?;
    let files = outputs.commit(source.panel.as_ref())?;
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
    let meta = input.meta();
    let axes = args.axes.as_deref().map_or_else(|| Ok(axes::spatial(meta)), |list| axes::resolve(meta, list))?;
    for (name, count) in [("radius", args.radius.len()), ("size", args.size.len())] {
        if count > 1 && count != axes.len() {
            let (letters, remedy) = (axes::letters(meta, &axes), "give one for all or one each, or change --axes");
            return Err(Error::argument(name, format!("{count} values do not fit the axes {letters}; {remedy}")));
        }
    }
    let Radii { radii, spacing } = radius::resolve(&args.radius, &axes, input, task)?;
    let window = match (footprint, &args.size[..], &radii[..]) {
        (Some(file), ..) => Window::footprint(&file.to_array()?.view())?,
        (_, [side], _) => Window::cube(*side),
        (_, [_, ..], _) => Window::cuboid(&args.size),
        (.., [radius]) => Window::ball(*radius),
        _ => Window::ellipsoid(&radii),
    };
    let axes: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
    let mut job = Local::new(window, &args.stat).axes(&axes).spacing(&spacing);
    job = job.border(args.border).nan(args.nan).ddof(args.ddof).method(args.method);
    if let Some(mask) = mask {
        job = job.mask(mask);
    }
    if let Some(fill) = args.fill {
        job = job.fill(fill);
    }
    match args.cval {
        Some(cval) if args.border == Border::Constant => Ok(job.cval(cval)),
        Some(cval) => Err(Error::argument("cval", format!("{cval} would have no effect; add --border constant"))),
        None => Ok(job),
    }
}

/// Whether two files have the same axes in different orders.
fn is_reordering(a: &str, b: &str) -> bool {
    a != b && a.len() == b.len() && a.chars().all(|letter| a.matches(letter).count() == b.matches(letter).count())
}

/// Whether both files are placed in the world, and differently by more than a header's rounding.
fn lie_apart(a: &Meta, b: &Meta) -> bool {
    let (Some(first), Some(second)) = (a.affine, b.affine) else { return false };
    let step = axes::spatial(a).iter().map(|&axis| a.spacing[axis]).fold(f64::INFINITY, f64::min);
    first.as_flattened().iter().zip(second.as_flattened()).any(|(a, b)| (a - b).abs() > 1e-3 * step)
}
