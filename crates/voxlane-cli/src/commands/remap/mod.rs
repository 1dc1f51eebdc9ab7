//! `voxlane remap`.

mod budget;
mod map;

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{Arrays, Interpolation, Result, Source, Stat};
use voxlane_io::npz;

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::planning::{self, AxisFlags, Written};
use crate::stat_flags::{StatFlags, with_stat_flags};
use crate::task::Task;
use crate::text;
use map::MapFlags;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("way").required(true)))]
#[command(after_help = "Examples:\n  voxlane remap sweeps.npy --polar --size 150,150 --resample max -o grid.tif\n  \
                        voxlane remap frames.tif --inverse undistort.npy --gather cubic -o straight.tif")]
pub(super) struct Args {
    /// The frames: a file, a folder, or a quoted pattern
    input: PathBuf,
    /// The file to write; {stat} in it stands for each statistic's name
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Statistics of the samples in each cell, with commas, as for reduce
    #[arg(long, group = "way", value_name = "STAT", value_delimiter = ',', value_parser = parse::<Stat>)]
    scatter: Vec<Stat>,
    /// Interpolate where each cell reads: nearest, linear or cubic
    #[arg(long, group = "way", value_name = "HOW", value_parser = parse::<Interpolation>)]
    gather: Option<Interpolation>,
    /// Statistics where a cell has samples, and interpolation where it has none
    #[arg(long, group = "way", value_name = "STAT", value_delimiter = ',', value_parser = parse::<Stat>)]
    resample: Vec<Stat>,
    /// How --resample interpolates [default: linear]
    #[arg(long, conflicts_with_all = ["scatter", "gather"], value_name = "HOW", value_parser = parse::<Interpolation>)]
    interpolation: Option<Interpolation>,
    /// Integers keep their type in --gather, rounded and held to its range
    #[arg(long, requires = "gather")]
    keep_type: bool,
    /// The samples' weights in the sum and the mean: an image of the input's shape, or of a frame's
    #[arg(long, conflicts_with = "gather", value_name = "FILE")]
    weights: Option<PathBuf>,
    #[arg(long, value_name = "FILE.npz")]
    save_plan: Option<PathBuf>,
    #[command(flatten)]
    map: MapFlags,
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
    let (task, stats) =
        (Task::new("remap", &args.shared, interrupt).counting_frames(), [&args.scatter[..], &args.resample].concat());
    let paths = if stats.is_empty() { vec![args.output.clone()] } else { outputs::name_each(&args.output, &stats)? };
    let named = Arrays {
        mask: args.rules.missing.mask.as_deref(),
        weights: args.weights.as_deref(),
        ..Arrays::of(&*args.input)
    };
    let files = args.described.open(named, &task)?;
    let read = files.iter().map(|(_, file)| file.dtype().size()).sum();
    let admit = |grids: [&[usize]; 2], maps| budget::hold(args, &task, grids, maps, (files.input.dtype(), read));
    let (map, cell_size) = args.map.plan(&args.axes.call(&files), &task, admit)?;
    let job = match args.gather {
        Some(interpolation) => map.gather(interpolation).keep_type(args.keep_type),
        None if args.resample.is_empty() => map.scatter(&stats),
        None => map.resample(&stats, args.interpolation.unwrap_or_default()),
    };
    let plan = args.axes.plan(&with_stat_flags!(job.cell_size(cell_size), &args.rules), &files, &task)?;

    let maps = args.map.files(&task)?;
    let others = Vec::from_iter(maps.iter().map(PathBuf::as_path));
    let mut outputs = Outputs::new(&task, &planning::named(&files), &others, args.preview.preview.as_deref())?
        .resumable(plan.fingerprint(), &args.described);
    planning::add_images(&mut outputs, &plan, &paths, args.files, "gathered")?;
    if let Some(path) = &args.save_plan {
        outputs.check_spares("save-plan", path)?;
        let mut file = npz::stage(path, &task.write_options())?;
        voxlane_io::remap::fill(&mut file, &map)?;
        outputs.attach(file);
    }
    let Written { device, paths } = planning::write_images(outputs, &plan, &files, args.device.device, &task)?;
    let dropped = stats.first().and_then(|_| map.dropped()).filter(|&dropped| dropped > 0);
    let dropped =
        dropped.map(|dropped| format!(", dropping {} of each,", text::count(dropped, "sample"))).unwrap_or_default();
    let (from, to) = (text::shape(map.source()), text::shape(map.target()));
    let leading = &plan.order[..plan.order.len() - map.source().len()];
    let frames = text::count(leading.iter().map(|&axis| plan.input.shape[axis]).product(), "frame");
    task.finish(format_args!("took {frames} from {from} to {to}{dropped} on {device}"), &paths);
    Ok(())
}
