//! `voxlane register`.

mod pictures;
mod track;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use pictures::Pictures;
use track::{Row, Track};
use voxlane::{Array, Arrays, DType, Device, Error, Estimator, Interpolation, Model, Report, Result, Scalar};
use voxlane::{Source, Warp};
use voxlane_io::Dataset;
use voxlane_io::internal::is_table;

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::{Drawing, Pair};
use crate::task::Task;
use crate::{table, text};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane register a.png b.png -o a_on_b.png --preview overlay.png\n  \
    voxlane register film.tif --model translation -o steady.tif --matrices drift.csv")]
pub(super) struct Args {
    /// The picture or the film to move: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The picture to lay it on [default: a frame of the input]
    reference: Option<PathBuf>,

    /// The moved image to write; a table, or - to print one, gets the matrices instead
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Also write each frame's matrix, inliers and error: .csv, .tsv, .parquet, or - to print them
    #[arg(long, value_name = "FILE")]
    matrices: Option<PathBuf>,

    /// What may differ: translation, rigid, similarity, affine or homography
    #[arg(long, default_value = "homography", value_parser = parse::<Model>)]
    model: Model,

    /// The frame of the reference, or else of the input, that stays in place
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    reference_frame: usize,

    /// The channel to register by, from 0; all are moved [default: colours as grey]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    channel: Option<usize>,

    /// The furthest that an inlier lies from where the matrix puts it
    #[arg(long, value_name = "PIXELS", default_value = "3", allow_negative_numbers = true)]
    max_error: f64,

    /// That of the random samples
    #[arg(long, value_name = "N", default_value = "0", allow_negative_numbers = true)]
    seed: u64,

    /// Leave a frame that does not match empty, rather than fail
    #[arg(long)]
    skip_unmatched: bool,

    /// Between pixels: nearest, linear or cubic
    #[arg(long, value_name = "HOW", default_value = "linear", value_parser = parse::<Interpolation>)]
    interpolation: Interpolation,

    /// The result outside the input [default: NaN, or 0 in integers]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    fill: Option<Scalar>,

    /// Read a YUV video as grey, rather than in colour
    #[arg(long, visible_alias = "grey")]
    gray: bool,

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

impl Args {
    /// Where the moved image goes, and where the table.
    fn targets(&self) -> Result<(Option<&Path>, Option<&Path>)> {
        match &self.matrices {
            Some(path) if *path == self.output => {
                Err(Error::argument("matrices", format!("{path:?} is also the output; choose another name")))
            }
            _ if !table::is_printed(&self.output) && !is_table(&self.output) => {
                Ok((Some(&self.output), self.matrices.as_deref()))
            }
            Some(_) => Err(Error::argument("matrices", "the output is that table already; leave it out")),
            None => self.files.check_unused().map(|()| (None, Some(self.output.as_path()))),
        }
    }

    /// Integers keep their type, unless they are to be stored as floats.
    fn warp(&self, matrices: &Array, dtype: DType, reference: &Pictures) -> Result<Warp> {
        let keeps_type = dtype.size() < 8 && !self.files.output_dtype.is_some_and(DType::is_float);
        let warp = Warp::new(&matrices.view())?.interpolation(self.interpolation).keep_type(keeps_type);
        let warp = self.fill.into_iter().fold(warp, Warp::fill);
        Ok(if self.reference.is_some() { warp.like(reference.outline().clone()) } else { warp })
    }
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("register", &args.shared, interrupt).counting_frames();
    let (image_path, table_path) = args.targets()?;
    args.described.check_choices(&Arrays::of(&args.input))?;
    let opening = args.described.options().color(image_path.is_some() && !args.gray || args.channel.is_some());
    let input = args.described.relabel(task.open_with(&args.input, opening)?)?;
    let other = task.open_if(args.reference.as_deref())?;
    let moving = Pictures::new("input", &input, args.channel, &args.axes, &task)?;
    let fixed = other.as_ref().map(|file| Pictures::new("reference", file, args.channel, &AxisFlags::default(), &task));
    let fixed = fixed.transpose()?;
    if fixed.is_none() && moving.count() == 1 {
        return Err(Error::argument("reference", "the input is one picture; give a second one to lay it on"));
    }
    let fixed = fixed.as_ref().unwrap_or(&moving);
    if args.reference_frame >= fixed.count() {
        let problem = format!("there is no frame {}, but {}, counted from 0", args.reference_frame, fixed.count());
        return Err(Error::argument("reference_frame", problem));
    }

    // The outputs are started with a stand-in for the matrices, so that a wrong call fails before the long search.
    let inputs = [("input", Some(&input)), ("reference", other.as_ref())];
    let parameters = (args.model, args.reference_frame, args.channel, args.max_error, args.seed, args.gray);
    let files = Arrays::of(with_colours(&input, args)?);
    let plan = |matrices: &Array| args.axes.plan(&args.warp(matrices, input.dtype(), fixed)?, &files, &task);
    let unmoved = plan(&Array::from_slice(Pair::UNMOVED.as_flattened(), &[3, 3])?)?;
    let mut outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?
        .resumable(unmoved.fingerprint().map(|lines| format!("{lines}\nregister: {parameters:?}")), &args.described);
    if let Some(path) = image_path {
        let outline = &unmoved.outputs[0].outline;
        outputs.add(path, outline.dtype, &outline.shape, &outline.meta(), args.files)?;
    }
    table_path.map(|path| outputs.add_table(path)).transpose()?;

    let (track, mut device) = follow(args, [&moving, fixed], &task, interrupt)?;
    if image_path.is_some() {
        let (plan, input) = (plan(&track.stack(&moving.counts())?)?, planning::sources(&files, &files.input));
        let write = |options: voxlane::Options<'_>| plan.run(input, &mut outputs.sinks(), &mut |_| Ok(()), options);
        device = task.compute(args.device.device, write)?;
    }
    let drawings = if outputs.has_preview() { preview(args, &track, [&moving, fixed], &task)? } else { Vec::new() };
    let drawings = Vec::from_iter(drawings.iter().map(|drawing| &**drawing));
    let paths = if table_path.is_some() {
        let arrays = track.columns()?;
        let columns = arrays.iter().map(|(name, array)| Ok((&name[..], table::flat(array)?)));
        outputs.commit_table(&columns.collect::<Result<Vec<_>>>()?, &drawings)?
    } else {
        outputs.commit(&drawings)?
    };
    if track.unmatched() > 0 {
        task.warn(format_args!("left {} empty for want of a match", text::count(track.unmatched(), "frame")));
    }
    let count = text::count(track.rows.len() - track.unmatched(), "frame");
    task.finish(format_args!("registered {count} ({}) on {device}", track.support()), &paths);
    Ok(())
}

/// The file with its colours named, as the search for keypoints takes them.
fn with_colours(file: &Dataset, args: &Args) -> Result<Dataset> {
    let image = args.axes.call(&Arrays::of(file.clone())).image(true)?.in_colour();
    file.clone().with_meta(image.meta().into_owned())
}

/// Estimates the matrix of each frame in turn.
fn follow(
    args: &Args,
    [moving, fixed]: [&Pictures; 2],
    task: &Task<'_>,
    interrupt: &Interrupt,
) -> Result<(Track, Device)> {
    let estimator = Estimator::new(args.model).max_error(args.max_error).seed(args.seed);
    estimator.check()?;
    let goes_on = |_| if interrupt.has_arrived() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let warns = |report: &Report| report.warning.iter().for_each(|warning| task.warn(warning));
    let mut rows = Vec::new();
    let device = task.compute(args.device.device, |options| {
        // Only the search through the frames moves the bar, and is explained.
        let quiet = options.progress(&goes_on).report(&warns);
        let reference = fixed.features(args.reference_frame, quiet)?;
        let estimator = estimator.options(quiet);
        moving.each(options, |features| {
            rows.push(match estimator.of_features(&features, &reference) {
                Err(Error::Unmatched(_)) if args.skip_unmatched && moving.count() > 1 => Row::UNMATCHED,
                Err(Error::Unmatched(cause)) if moving.count() > 1 => {
                    return Err(Error::Unmatched(format!("frame {}: {cause}, or pass --skip-unmatched", rows.len())));
                }
                outcome => Row::new(&outcome?),
            });
            Ok(())
        })
    })?;
    let track = Track { rows, size: moving.size() };
    if track.unmatched() == track.rows.len() {
        return Err(Error::Unmatched("no frame matches the reference; check that they show the same scene".into()));
    }
    Ok((track, device))
}

/// The frame that moves furthest on the reference, before and after; and the course of a film.
fn preview(
    args: &Args,
    track: &Track,
    [moving, fixed]: [&Pictures; 2],
    task: &Task<'_>,
) -> Result<Vec<Box<dyn Drawing>>> {
    let number = track.furthest().unwrap_or(0);
    let name = if moving.count() > 1 { format!("frame {number}") } else { "input".into() };
    let planes = [moving.plane(number), fixed.plane(args.reference_frame)];
    let mut drawings: Vec<Box<dyn Drawing>> = Vec::new();
    for (when, matrix) in [("before", Pair::UNMOVED), ("after", track.rows[number].matrix)] {
        let title = format!("{when}: {name} in green, reference in magenta");
        drawings.push(Box::new(task.aside(|options| Pair::new(title, [&planes[0], &planes[1]], matrix, options))?));
    }
    if moving.count() > 1 {
        drawings.push(Box::new(track.chart()));
    }
    Ok(drawings)
}
