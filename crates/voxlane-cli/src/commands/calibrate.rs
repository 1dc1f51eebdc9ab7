//! `voxlane calibrate`.

use std::path::{Path, PathBuf};

use voxlane::{Arranged, BeadCalibration, Error, Result, Source};
use voxlane_io::{Meta, calibration, npz, table};

use crate::flags::{PreviewFlag, Shared, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::{Drawing, Mark, Marked, Palette, Panel};
use crate::task::Task;
use crate::text;
use crate::video::{ChannelFlag, Video, parse_center};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane calibrate stack.tif --z 1.0:0.1 -o cal.npz\n  \
    voxlane calibrate stack.tif --z depths.csv --center 256,300 --window 128 -o cal.npz")]
pub(super) struct Args {
    /// The stack: a frame of one bead at each depth
    input: PathBuf,

    /// The depths, in any unit: START:STEP, or a text file with one for each frame
    #[arg(long, value_name = "START:STEP|FILE", allow_hyphen_values = true)]
    z: PathBuf,

    /// Roughly the centre of the bead, row first [default: the middle of the frame]
    #[arg(long, requires = "window", value_name = "Y,X", allow_hyphen_values = true, value_parser = parse_center)]
    center: Option<[f64; 2]>,

    /// The side of the square around the bead, in pixels [default: the whole frame, which must be square]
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
    let ([top, left], side) = window(args, video.size())?;

    let others = [args.z.as_path()];
    let mut outputs = Outputs::new(&task, &planning::named(&files), &others, args.preview.preview.as_deref())?;
    outputs.check_spares("path", &args.output)?;
    let mut file = npz::stage(&args.output, &task.write_options())?;
    task.show_step("measuring");
    let stack = Arranged::cutting(&video.frames, &[0, top, left], &[slices, side, side]);
    let calibration = task.with_threads(|| BeadCalibration::new(&stack, &z))?;
    calibration::fill(&mut file, &calibration)?;
    outputs.attach(file);

    let mut drawn: Vec<Box<dyn Drawing>> = Vec::new();
    if outputs.has_preview() {
        let edges = |beyond: usize| [top, left].map(|edge| (edge + beyond) as f64);
        let marks = vec![(Mark::Box { start: edges(0), stop: edges(side) }, 0)];
        drawn.push(Box::new(Marked { image: video.panel(video.middle())?, size: video.size(), marks }));
        let (profiles, names) = (calibration.profiles(), ["z", "radius"].map(String::from));
        let panel = Panel::named("profiles", Palette::Viridis, profiles.shape(), &Meta::plain(2), &names);
        panel.record(&[0, 0], &profiles);
        drawn.push(Box::new(panel));
    }
    let files = outputs.commit(&Vec::from_iter(drawn.iter().map(AsRef::as_ref)))?;
    let [first, last] = [z[0], z[slices - 1]].map(|depth| text::number(depth, 6));
    task.finish(format_args!("calibrated a window of {side} at {slices} depths from {first} to {last}"), &files);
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

/// The corner and the side of the window.
fn window(args: &Args, size: [usize; 2]) -> Result<([usize; 2], usize)> {
    let Some(side) = args.window.or((size[0] == size[1]).then_some(size[0])) else {
        let problem =
            format!("the frames are {}, not square; choose a square with --window and --center", text::shape(&size));
        return Err(Error::argument("window", problem));
    };
    let center = args.center.unwrap_or(size.map(|len| (len as f64 - 1.0) / 2.0));
    let corner = center.map(|middle| (middle - side as f64 / 2.0 + 0.5).floor());
    if (0..2).any(|axis| corner[axis] < 0.0 || corner[axis] + side as f64 > size[axis] as f64) {
        let problem =
            format!("{side} pixels around {} leave the frames of {}", text::join(center, ","), text::shape(&size));
        return Err(Error::argument("window", format!("{problem}; use a smaller window, or give --center as y,x")));
    }
    Ok((corner.map(|edge| edge as usize), side))
}
