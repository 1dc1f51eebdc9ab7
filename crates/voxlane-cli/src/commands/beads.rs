//! `voxlane beads`.

use std::path::PathBuf;

use clap::ArgGroup;
use voxlane::{BeadCalibration, Beads, Error, Result};
use voxlane_io::{calibration, table};

use crate::flags::{DeviceFlag, PreviewFlag, Shared, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::Mark;
use crate::task::Task;
use crate::text;
use crate::tracks::{self, Report, Subjects};
use crate::video::{ChannelFlag, Video, parse_center};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("places").required(true)))]
#[command(after_help = "Examples:\n  \
    voxlane beads video.tif --centers beads.csv --window 128 --calibration cal.npz -o tracks.csv\n  \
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

    /// The side of the square around each centre, in pixels [default: the calibration's]
    #[arg(short, long, value_name = "N", value_parser = parse_side)]
    window: Option<usize>,

    /// What `voxlane calibrate` wrote; without it, z is NaN
    #[arg(long, value_name = "FILE.npz")]
    calibration: Option<PathBuf>,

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
    let centers = args.centers.as_ref().map_or_else(|| Ok(args.center.clone()), table::read_centers)?;
    let calibration = args.calibration.as_ref().map(calibration::read).transpose()?;
    let window = args.window.or(calibration.as_ref().map(BeadCalibration::window)).ok_or_else(|| {
        Error::argument("window", "it is needed without --calibration; give a side that holds the rings, such as 128")
    })?;
    let job = calibration.into_iter().fold(Beads::new(&centers, window), Beads::calibration);
    let files = args.channel.open(&args.input, &args.described, &task)?;
    let video = Video::new(&files, &args.axes)?;
    let plan = args.axes.plan(&job, &files, &task).map_err(|error| match error {
        Error::Argument { name: "centers", problem } if args.centers.is_none() => Error::argument("center", problem),
        other => other,
    })?;

    let others = Vec::from_iter([&args.centers, &args.calibration].into_iter().filter_map(Option::as_deref));
    let mut outputs = Outputs::new(&task, &planning::named(&files), &others, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;
    let edges = |center: &[f64; 2], side: f64| center.map(|middle| middle + 0.5 + side * window as f64 / 2.0);
    let windows = centers.iter().map(|center| Mark::Box { start: edges(center, -1.0), stop: edges(center, 1.0) });
    let (subjects, mut lost) = (Subjects { name: "bead", windows: windows.collect() }, 0);
    let Report { device, rows, paths } = tracks::record(outputs, &video, subjects, |take| {
        task.compute(args.device.device, |options| {
            tracks::run(&plan, &files, options, &mut |batch| {
                let flags = batch.column("lost").into_iter().flat_map(|column| column.as_bytes());
                lost += flags.filter(|&&flag| flag != 0).count();
                take(batch)
            })
        })
    })?;
    if lost > 0 {
        task.warn(format_args!("a bead is lost in {lost} of {}; see the column lost", text::count(rows, "row")));
    }
    let beads = text::count(centers.len(), "bead");
    task.finish(format_args!("tracked {beads} through {}", task.pace(video.count(), device)), &paths);
    Ok(())
}
