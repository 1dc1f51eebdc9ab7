//! `voxlane frames`.

use std::path::PathBuf;

use voxlane::{DType, Device, Error, Pipeline, Result, Source};
use voxlane_io::Meta;
use voxlane_io::internal::is_table;
use voxlane_io::pipeline::PipelineFile;

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Drawing, Mark, Marked, Palette, Panel};
use crate::task::Task;
use crate::tracks::{self, Report, Subjects};
use crate::video::{ChannelFlag, Video};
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
    let input = args.described.relabel(task.open_with(&args.input, args.channel.options(&args.described))?)?;
    let video = Video::new(&input, &args.channel, &task)?;

    let inputs = Vec::from_iter([&input].into_iter().chain(&images).map(|file| ("input", Some(file))));
    let others = Vec::from_iter(texts.iter().map(PathBuf::as_path));
    let mut outputs = Outputs::new(&task, &inputs, &others, args.preview.preview.as_deref())?;
    if !pipeline.has_measurements() {
        let (device, files) = transform(args, &task, &pipeline, &video, outputs)?;
        task.finish(format_args!("processed {}", task.pace(video.count(), device)), &files);
        return Ok(());
    }
    args.stored.check_unused()?;
    outputs.add_table(&args.output)?;
    let subjects = Subjects { name: "window", windows: windows(&pipeline) };
    let Report { device, rows, files } = tracks::record(outputs, &video, subjects, |take| {
        task.compute(args.device.device, |options| pipeline.run_each(&video.frames, options, take)).map_err(blame)
    })?;
    if rows == 0 && video.count() > 0 {
        task.warn("no frame has a blob, so the table has no rows; check the threshold");
    }
    task.finish(format_args!("{} from {}", text::count(rows, "row"), task.pace(video.count(), device)), &files);
    Ok(())
}

/// Writes the frames that a pipeline without measurements makes.
fn transform(
    args: &Args,
    task: &Task<'_>,
    pipeline: &Pipeline,
    video: &Video<'_>,
    mut outputs: Outputs<'_>,
) -> Result<(Device, Vec<PathBuf>)> {
    let shape = pipeline.result_shape(video.frames.shape()).map_err(blame)?;
    if table::is_printed(&args.output) || (is_table(&args.output) && shape.len() > 2) {
        let remedy = "name an image such as out.tif, or end the pipeline with a step such as stats or blobs";
        return Err(Error::argument("output", format!("the pipeline makes frames, not a table; {remedy}")));
    }
    let meta = result_meta(pipeline, &video.meta);
    outputs.add(&args.output, DType::F32, &shape, &meta, args.stored)?;
    outputs.show(outputs.has_preview().then(|| {
        let mut flat = Meta::plain(shape.len());
        flat.axes = flat.axes.replace('z', "q");
        Panel::named("result", Palette::Grey, &shape, &flat, &Panel::letters(&meta))
    }));
    let device = task
        .compute(args.device.device, |options| pipeline.run_into(&video.frames, outputs.sinks().remove(0), options))
        .map_err(blame)?;

    let image = outputs.has_preview().then(|| video.panel(video.middle())).transpose()?;
    let marked = image.map(|image| Marked {
        image,
        size: video.size(),
        marks: windows(pipeline).into_iter().zip(0..).collect(),
    });
    Ok((device, outputs.commit(&Vec::from_iter(marked.iter().map(|marked| marked as &dyn Drawing)))?))
}

/// One window keeps its place in the world. Several lie along a new axis, and have none.
fn result_meta(pipeline: &Pipeline, input: &Meta) -> Meta {
    let mut meta = input.clone();
    match pipeline.windows() {
        None => {}
        Some((&[[y, x]], _)) => {
            let rows = meta.affine.iter_mut().flat_map(|affine| &mut affine[..3]);
            rows.for_each(|row| row[3] += row[0] * x as f64 + row[1] * y as f64);
        }
        Some(_) => {
            let axis = meta.axes.len() - 2;
            meta.axes.insert(axis, 'q');
            meta.spacing.insert(axis, 1.0);
            meta.affine = None;
        }
    }
    meta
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
    const OTHERS: [&str; 7] = ["device", "dtype", "lossy", "memory", "path", "pipeline", "threads"];
    match error {
        Error::Argument { name, .. } if !OTHERS.contains(&name) => Error::argument("pipeline", error.to_string()),
        other => other,
    }
}
