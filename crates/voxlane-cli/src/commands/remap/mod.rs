//! `voxlane remap`.

mod budget;
mod map;

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{Interpolation, Remap, Result, Source, Stat};
use voxlane_io::{Dataset, Meta, npz};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::preview::{Palette, Panel, Watched};
use crate::stat_flags::{StatFlags, with_stat_flags};
use crate::task::Task;
use crate::text;
use map::MapFlags;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("way").required(true)))]
#[command(after_help = "Examples:\n  voxlane remap sweeps.npy --polar --size 150,150 --resample max -o grid.tif\n  \
                        voxlane remap frames.tif --inverse undistort.npy --gather cubic -o straight.tif")]
pub(super) struct Args {
    /// The frames, in the last axes: a file, a folder, or a quoted pattern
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
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let (mask, weights) = (task.open_if(args.rules.mask.as_deref())?, task.open_if(args.weights.as_deref())?);
    let read = mask.iter().chain(&weights).chain([&input]).map(|file| file.dtype().size()).sum();
    let admit = |grids: [&[usize]; 2], maps| budget::hold(args, &task, grids, maps, (input.dtype(), read));
    let (plan, cell_size) = args.map.plan(input.shape(), &task, admit)?;
    let job = match args.gather {
        Some(interpolation) => plan.gather(interpolation),
        None if args.resample.is_empty() => plan.scatter(&stats),
        None => plan.resample(&stats, args.interpolation.unwrap_or_default()),
    };
    let job =
        weights.iter().fold(with_stat_flags!(job, &args.rules, mask.as_ref()), |job, weights| job.weights(weights));
    let (types, shape) = (job.result_types(input.shape(), input.dtype())?, job.result_shape(input.shape())?);

    let inputs = [("input", Some(&input)), ("mask", mask.as_ref()), ("weights", weights.as_ref())];
    let files = args.map.files(&task)?;
    let others = Vec::from_iter(files.iter().map(PathBuf::as_path));
    let (preview, meta) = (args.preview.preview.as_deref(), with_frame(&input, &plan, plan.target(), cell_size));
    let mut outputs = Outputs::new(&task, &inputs, &others, preview)?;
    for (number, (path, dtype)) in paths.iter().zip(types).enumerate() {
        outputs.add(path, dtype, &shape, &meta, args.files)?;
        let (title, palette) =
            stats.get(number).map_or(("gathered".into(), Palette::Grey), |&stat| (stat.to_string(), Palette::of(stat)));
        outputs.show(preview.map(|_| Panel::new(&title, palette, &shape, &meta)));
    }
    if let Some(path) = &args.save_plan {
        outputs.check_spares("save-plan", path)?;
        let mut file = npz::stage(path, &task.write_options())?;
        voxlane_io::remap::fill(&mut file, &plan)?;
        outputs.attach(file);
    }
    let panel = preview
        .map(|_| Panel::new("input", Palette::Grey, input.shape(), &with_frame(&input, &plan, plan.source(), 1.0)));
    let source = Watched { source: &input, panel };
    let device =
        task.compute(args.device.device, |options| job.options(options).run_into(&source, &mut outputs.sinks()))?;
    let files = outputs.commit(&source.drawings())?;
    let dropped = plan.dropped().filter(|&dropped| dropped > 0 && !stats.is_empty());
    let dropped =
        dropped.map(|dropped| format!(", dropping {} of each,", text::count(dropped, "sample"))).unwrap_or_default();
    let (from, to) = (text::shape(plan.source()), text::shape(plan.target()));
    let frames = text::count(shape[..shape.len() - plan.target().len()].iter().product(), "frame");
    task.finish(format_args!("took {frames} from {from} to {to}{dropped} on {device}"), &files);
    Ok(())
}

/// The input's batch axes, and then a frame of this shape, which alone is spatial.
fn with_frame(input: &Dataset, plan: &Remap, frame: &[usize], step: f64) -> Meta {
    let (own, kept) = (input.meta(), input.shape().len() - plan.source().len());
    let mut meta = Meta::plain(frame.len());
    meta.axes.insert_str(0, &own.axes[..kept].replace(['z', 'y', 'x'], "q"));
    meta.spacing = [&own.spacing[..kept], &vec![step; frame.len()]].concat();
    meta.time_unit = own.time_unit.clone().filter(|_| meta.axes.contains('t'));
    meta
}
