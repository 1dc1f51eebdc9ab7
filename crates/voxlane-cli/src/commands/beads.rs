//! `voxlane beads`.

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{BeadCalibration, Beads, Error, FindBeads, Job, Loss, Result, Table};
use voxlane_io::{calibration, table};

use crate::flags::{DeviceFlag, PreviewFlag, Shared, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::Mark;
use crate::task::Task;
use crate::tracks::{self, Report, Subjects};
use crate::video::{ChannelFlag, Video, parse_center, window_mark};
use crate::{table as cells, text};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("places").required(true)))]
#[command(after_help = "Examples:\n  \
    voxlane beads video.tif --find --window 128 -o beads.csv --preview beads.png\n  \
    voxlane beads video.tif --centers beads.csv --calibration cal.npz --follow --reference 0 -o tracks.csv\n  \
    voxlane beads video.raw --shape 512,512 --dtype u8 --center 256,256 --window 128 -o -")]
pub(super) struct Args {
    /// The frames: a file, a folder, a quoted pattern, or - for raw frames on standard input
    input: PathBuf,

    /// A CSV file with roughly the centre of each bead, in pixels, under a header that names y and x
    #[arg(long, group = "places", value_name = "FILE")]
    centers: Option<PathBuf>,

    /// Roughly the centre of a bead, row first; repeat it for each bead
    #[arg(long, group = "places", value_name = "Y,X", allow_hyphen_values = true, value_parser = parse_center)]
    center: Vec<[f64; 2]>,

    /// Propose centres from the first frame, and write those in place of tracks
    #[arg(long, group = "places", conflicts_with_all = ["follow", "reference"])]
    find: bool,

    /// The side of the square around each centre, in pixels [default: the calibration's]
    #[arg(short, long, value_name = "N", value_parser = parse_side)]
    window: Option<usize>,

    /// What `voxlane calibrate` wrote, for all beads or for each; repeat it to join files. Without it, z is NaN
    #[arg(long, value_name = "FILE.npz")]
    calibration: Vec<PathBuf>,

    /// Move each window along with its bead
    #[arg(long)]
    follow: bool,

    /// The bead, counted from 0, whose motion is subtracted from all
    #[arg(long, value_name = "N")]
    reference: Option<usize>,

    /// The table to write: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    channel: ChannelFlag,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("beads", &args.shared, interrupt).counting_frames();
    let calibrations = args.calibration.iter().map(calibration::read_all).collect::<Result<Vec<_>>>()?.concat();
    let window = args.window.or(calibrations.first().map(BeadCalibration::window)).ok_or_else(|| {
        Error::argument("window", "it is needed without --calibration; give a side that holds the rings, such as 128")
    })?;
    if args.find {
        return find(args, window, &task);
    }
    let centers = args.centers.as_ref().map_or_else(|| Ok(args.center.clone()), table::read_centers)?;
    let beads = args.reference.into_iter().fold(Beads::new(&centers, window).follow(args.follow), Beads::reference);
    let beads = if calibrations.is_empty() { beads } else { beads.calibrations(calibrations) };
    // A file is one part of live input.
    let job: &dyn Job = &beads.live()?;
    let footage = args.channel.open_live(&args.input, &args.described, &task)?;
    let video = Video::new(&footage.files, &args.axes)?;
    let plan = args.axes.plan(job, &footage.files, &task)?;

    let others = Vec::from_iter(args.centers.iter().chain(&args.calibration).map(PathBuf::as_path));
    let mut outputs = Outputs::new(&task, &planning::named(&footage.files), &others, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;
    // Only in the first frame are windows that follow, and positions less a reference's motion, where they are drawn.
    let shown = if footage.is_live() || args.follow || args.reference.is_some() { 0 } else { video.middle() };
    let windows = centers.iter().map(|&center| window_mark(center, window)).collect();
    let mut losses = [0; Loss::WORDS.len()];
    let Report { device, frames, rows, paths } =
        tracks::record(outputs, &video, Subjects { name: "bead", windows, shown }, |take| {
            footage.play((job, &plan), &args.axes, args.device.device, &task, &mut |batch| {
                let codes = batch.column("reason").into_iter().flat_map(|column| column.as_bytes());
                codes.for_each(|&code| losses[usize::from(code)] += 1);
                take(batch)
            })
        })?;
    if let lost @ 1.. = rows - losses[0] {
        let reasons = Loss::WORDS.iter().zip(losses).skip(1).filter(|(_, count)| *count > 0);
        let reasons = text::join(reasons.map(|(word, count)| format!("{word}: {count}")), ", ");
        task.warn(format_args!("a bead is lost in {lost} of {} ({reasons})", text::count(rows, "row")));
    }
    let beads = text::count(centers.len(), "bead");
    task.finish(format_args!("tracked {beads} through {}", task.pace(frames, device)), &paths);
    Ok(())
}

/// Writes the centres that the first frame suggests.
fn find(args: &Args, window: usize, task: &Task<'_>) -> Result<()> {
    let files = args.channel.open_live(&args.input, &args.described, task)?.files;
    let plan = args.axes.plan(&FindBeads::new(window), &files, task)?;
    let others = Vec::from_iter(args.calibration.iter().map(PathBuf::as_path));
    let mut outputs = Outputs::new(task, &planning::named(&files), &others, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;
    task.show_step("looking");
    let found = task.aside(|options| plan.table(planning::sources(&files, &files.input), options))?;
    if found.is_empty() {
        task.warn("no bead is found whose window lies within the frame; try another --window");
    }

    let video = Video::new(&files, &args.axes)?;
    let marked = outputs.has_preview().then(|| video.marked(0, marks(&found, window)?)).transpose()?;
    let columns = found.columns().iter().map(|(name, values)| Ok((name.as_str(), cells::flat(values)?)));
    let drawings = Vec::from_iter(marked.as_deref());
    let paths = outputs.commit_table(&columns.collect::<Result<Vec<_>>>()?, &drawings)?;
    task.finish(format_args!("found {}", text::count(found.len(), "bead")), &paths);
    Ok(())
}

/// The window and the number of each bead that was found.
fn marks(found: &Table, window: usize) -> Result<Vec<(Mark, usize)>> {
    let along = |name| found.column(name).map_or(Ok(Vec::new()), cells::numbers);
    let centers = along("y")?.into_iter().zip(along("x")?);
    Ok(tracks::numbered(centers.map(|(y, x)| window_mark([y, x], window)).collect()))
}
