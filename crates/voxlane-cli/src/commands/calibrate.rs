//! `voxlane calibrate`.

use std::path::{Path, PathBuf};

use voxlane::{BeadCalibration, Error, Result, Source};
use voxlane_io::{Meta, calibration, npz, table};

use crate::flags::{PreviewFlag, Shared, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::{Drawing, Palette, Panel};
use crate::task::Task;
use crate::video::{ChannelFlag, Video, parse_center, window_mark};
use crate::{text, tracks};

/// The most beads whose profiles the preview shows.
const SHOWN: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane calibrate stack.tif --z 1.0:0.1 -o cal.npz\n  \
    voxlane calibrate stack.tif --z depths.csv --center 256,300 --window 128 -o cal.npz\n  \
    voxlane calibrate stack.tif --z depths.csv --centers beads.csv --window 128 -o cal.npz")]
pub(super) struct Args {
    /// The stack: frames of the beads at known depths
    input: PathBuf,

    /// The depths, in any unit: START:STEP, or a text file with one for each frame; those that repeat are averaged
    #[arg(long, value_name = "START:STEP|FILE", allow_hyphen_values = true)]
    z: PathBuf,

    /// Roughly the centre of a bead, row first; repeat it for each bead [default: the middle of the frame]
    #[arg(long, requires = "window", value_name = "Y,X", allow_hyphen_values = true, value_parser = parse_center)]
    center: Vec<[f64; 2]>,

    /// A CSV file with roughly the centre of each bead, in pixels, under a header that names y and x
    #[arg(long, requires = "window", conflicts_with = "center", value_name = "FILE")]
    centers: Option<PathBuf>,

    /// The side of the square around each bead, in pixels [default: the whole frame, which must be square]
    #[arg(short, long, value_name = "N", value_parser = parse_side)]
    window: Option<usize>,

    /// The calibration to write
    #[arg(short, long, value_name = "FILE.npz")]
    output: PathBuf,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    channel: ChannelFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("calibrate", &args.shared, interrupt);
    let files = args.channel.open(&args.input, &args.described, &task)?;
    let video = Video::new(&files, &args.axes)?;
    let &[slices @ (1..), _, _] = video.frames.shape() else {
        let problem = format!(
            "it is {}; give a stack with one grey frame at each depth, or choose a --channel",
            text::shape(video.frames.shape())
        );
        return Err(Error::argument("input", problem));
    };
    let z = depths(&args.z, slices)?;
    let (centers, side) = windows(args, video.size())?;

    let others = Vec::from_iter([&args.z].into_iter().chain(&args.centers).map(PathBuf::as_path));
    let mut outputs = Outputs::new(&task, &planning::named(&files), &others, args.preview.preview.as_deref())?;
    outputs.check_spares("path", &args.output)?;
    let mut file = npz::stage(&args.output, &task.write_options())?;
    task.show_step("measuring");
    let calibrations = task.with_threads(|| BeadCalibration::of_beads(&video.frames, &z, &centers, side))?;
    calibration::fill(&mut file, &calibrations)?;
    outputs.attach(file);

    let mut drawn: Vec<Box<dyn Drawing>> = Vec::new();
    if outputs.has_preview() {
        let marks = tracks::numbered(centers.iter().map(|&center| window_mark(center, side)).collect());
        drawn.push(video.marked(video.middle(), marks)?);
        for (bead, calibration) in calibrations.iter().enumerate().take(SHOWN) {
            let (profiles, names) = (calibration.profiles(), ["z", "radius"].map(String::from));
            let title = if centers.len() == 1 { "profiles".into() } else { format!("bead {bead}") };
            let panel = Panel::named(&title, Palette::Viridis, profiles.shape(), &Meta::plain(2), &names);
            panel.record(&[0, 0], &profiles);
            drawn.push(Box::new(panel));
        }
    }
    let files = outputs.commit(&Vec::from_iter(drawn.iter().map(AsRef::as_ref)))?;
    let z = calibrations[0].z();
    let [first, last] = [z[0], z[z.len() - 1]].map(|depth| text::number(depth, 6));
    let beads = text::count(centers.len(), "bead");
    task.finish(
        format_args!("calibrated {beads} in a window of {side} at {} depths from {first} to {last}", z.len()),
        &files,
    );
    Ok(())
}

/// The depths that `--z` gives for this many slices.
fn depths(flag: &Path, slices: usize) -> Result<Vec<f64>> {
    let Some((start, step)) = flag.to_str().and_then(|text| text.split_once(':')).filter(|_| !flag.exists()) else {
        return table::read_depths(flag);
    };
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    match (number(start), number(step)) {
        (Some(start), Some(step)) => Ok((0..slices).map(|slice| start + slice as f64 * step).collect()),
        _ => Err(Error::argument("z", format!("{flag:?} is neither a file nor START:STEP; write it like 1.0:0.1"))),
    }
}

/// The centres and the side of the windows.
fn windows(args: &Args, size: [usize; 2]) -> Result<(Vec<[f64; 2]>, usize)> {
    let Some(side) = args.window.or((size[0] == size[1]).then_some(size[0])) else {
        let problem =
            format!("the frames are {}, not square; choose a square with --window and --center", text::shape(&size));
        return Err(Error::argument("window", problem));
    };
    // That of a window which leaves as much of the frame on either side.
    let middle = size.map(|len| (len.saturating_sub(side) / 2 + side / 2) as f64);
    let given = args.centers.as_ref().map_or_else(|| Ok(args.center.clone()), table::read_centers)?;
    Ok((if given.is_empty() { vec![middle] } else { given }, side))
}
