//! `voxlane frames`.

use std::path::PathBuf;

use voxlane::{Error, Job, Pipeline, Plan, Result};
use voxlane_io::Meta;
use voxlane_io::internal::is_table;
use voxlane_io::pipeline::PipelineFile;

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags, Files, Written};
use crate::preview::{Drawing, Mark, Marked, Palette, Panel};
use crate::task::Task;
use crate::tracks::{self, Report, Subjects};
use crate::video::{ChannelFlag, Footage, Video, is_piped};
use crate::{table, text};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane frames video.raw --shape 512,512 --dtype u8 --pipeline chain.toml -o table.csv\n  \
    voxlane frames video.mp4 --pipeline clean.toml -o clean.tif\n\n\
    A pipeline file:\n  \
    version = 1\n  [[step]]\n  op = \"threshold\"\n  value = \"otsu\"\n  [[step]]\n  op = \"blobs\"\n  keep = 1")]
pub(super) struct Args {
    /// The frames: a file, a folder, a quoted pattern, or - for raw frames on standard input
    input: PathBuf,

    /// The TOML file with the steps
    #[arg(short, long, value_name = "FILE")]
    pipeline: PathBuf,

    /// The table to write: .csv, .tsv, .parquet, or - to print it; an image if the pipeline measures nothing
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Let the pipeline compile and run its C code, which can do anything that you can
    #[arg(long)]
    allow_code: bool,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    channel: ChannelFlag,

    #[command(flatten)]
    stored: OutputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("frames", &args.shared, interrupt).counting_frames();
    let PipelineFile { pipeline, texts, images, .. } = PipelineFile::read(&args.pipeline, args.allow_code)?;
    let live = (is_piped(&args.input) && pipeline.has_measurements()).then(|| pipeline.live());
    if let Some(Err(cause)) = &live {
        task.warn(format_args!("no row comes until the input ends ({cause})"));
    }
    let (job, footage): (&dyn Job, _) = match &live {
        Some(Ok(live)) => (live, args.channel.open_live(&args.input, &args.described, &task)?),
        _ => (&pipeline, Footage::whole(args.channel.open(&args.input, &args.described, &task)?)),
    };
    let files = &footage.files;
    let video = Video::new(files, &args.axes)?;
    let plan = args.axes.plan(job, files, &task).map_err(blame)?;

    let inputs = Vec::from_iter([&files.input].into_iter().chain(&images).map(|file| ("input", Some(file))));
    let others = Vec::from_iter(texts.iter().map(PathBuf::as_path));
    let mut outputs = Outputs::new(&task, &inputs, &others, args.preview.preview.as_deref())?
        .resumable(plan.fingerprint(), &args.described);
    if !pipeline.has_measurements() {
        let Written { device, paths } = transform(args, &task, &pipeline, &plan, files, outputs)?;
        task.finish(format_args!("processed {}", task.pace(video.count(), device)), &paths);
        return Ok(());
    }
    args.stored.check_unused()?;
    outputs.add_table(&args.output)?;
    let shown = if footage.is_live() { 0 } else { video.middle() };
    let subjects = Subjects { name: "window", windows: windows(&pipeline), shown };
    let Report { device, frames, rows, paths } = tracks::record(outputs, &video, subjects, |take| {
        footage.play((job, &plan), &args.axes, args.device.device, &task, take).map_err(blame)
    })?;
    if rows == 0 && frames > 0 {
        task.warn("no frame has a blob or a peak, so the table has no rows; check the threshold");
    }
    task.finish(format_args!("{} from {}", text::count(rows, "row"), task.pace(frames, device)), &paths);
    Ok(())
}

/// Writes the frames that a pipeline without measurements makes.
fn transform(
    args: &Args,
    task: &Task<'_>,
    pipeline: &Pipeline,
    plan: &Plan,
    files: &Files,
    mut outputs: Outputs<'_>,
) -> Result<Written> {
    let (video, result) = (Video::new(files, &args.axes)?, &plan.outputs[0].outline);
    let (shape, meta) = (&result.shape, result.meta());
    if table::is_printed(&args.output) || (is_table(&args.output) && shape.len() > 2) {
        let remedy = "name an image such as out.tif, or end the pipeline with a step such as stats or blobs";
        return Err(Error::argument("output", format!("the pipeline makes frames, not a table; {remedy}")));
    }
    outputs.add(&args.output, result.dtype, shape, &meta, args.stored)?;
    outputs.show(outputs.has_preview().then(|| {
        let flat = Meta { axes: meta.axes.replace('z', "q"), ..Meta::plain(shape.len()) };
        Panel::named("result", Palette::Grey, shape, &flat, &Panel::letters(&meta))
    }));
    let sources = planning::sources(files, &files.input);
    let device =
        task.compute(args.device.device, |options| plan.run(sources, &mut outputs.sinks(), &mut |_| Ok(()), options));
    let device = device.map_err(blame)?;

    let image = outputs.has_preview().then(|| video.panel(video.middle())).transpose()?;
    let marked = image.map(|image| Marked {
        image,
        size: video.size(),
        marks: windows(pipeline).into_iter().zip(0..).collect(),
    });
    Ok(Written { device, paths: outputs.commit(&Vec::from_iter(marked.iter().map(|marked| marked as &dyn Drawing)))? })
}

fn windows(pipeline: &Pipeline) -> Vec<Mark> {
    let (corners, [height, width]) = pipeline.windows().unwrap_or_default();
    let mark = |&[y, x]: &[usize; 2]| {
        let (y, x) = (y as f64, x as f64);
        Mark::Box { start: [y, x], stop: [y + height as f64, x + width as f64] }
    };
    corners.iter().map(mark).collect()
}

/// Keeps a step that does not fit the frames from passing for the flag of the same name.
fn blame(error: Error) -> Error {
    const OTHERS: [&str; 9] =
        ["axes", "channel_axis", "device", "dtype", "lossy", "memory", "path", "pipeline", "threads"];
    match error {
        Error::Argument { name, .. } if !OTHERS.contains(&name) => Error::argument("pipeline", error.to_string()),
        other => other,
    }
}
