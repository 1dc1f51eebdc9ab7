//! `voxlane sift`.

use std::path::PathBuf;

use voxlane::{Arrays, Error, Result};
use voxlane_io::features;

use crate::flags::{DeviceFlag, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::photos::{Photos, SiftFlags};
use crate::planning::{self, AxisFlags};
use crate::preview::Drawing;
use crate::task::Task;
use crate::text;

/// What stands for the frame's number in `--output`.
const PLACEHOLDER: &str = "{frame}";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane sift a.png -o a.npz --preview points.png\n  \
    voxlane sift video.mp4 --max-features 2000 -o frame_{frame}.txt")]
pub(super) struct Args {
    /// The picture or the frames: a file, a folder, or a quoted pattern
    input: PathBuf,

    /// The features to write: .npz, or .txt for COLMAP; {frame} in it stands for each frame's number
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Keep only keypoints on its nonzero pixels: an image of a frame's size, or one for each frame
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,

    #[command(flatten)]
    keypoints: SiftFlags,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("sift", &args.shared, interrupt).counting_frames();
    let files = args.described.open(Arrays { mask: args.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let photos = Photos::new(&files, &args.keypoints, &args.axes, &task)?;

    let (count, pattern) = (photos.count(), args.output.to_str().filter(|text| text.contains(PLACEHOLDER)));
    if pattern.is_none() && count != 1 {
        let problem = format!("{:?} is one name for {count} frames; put {PLACEHOLDER} in it", args.output);
        return Err(Error::argument("output", problem));
    }
    let digits = count.saturating_sub(1).to_string().len();
    let name = |frame: usize| {
        pattern.map_or(args.output.clone(), |text| text.replace(PLACEHOLDER, &format!("{frame:0digits$}")).into())
    };
    let mut outputs = Outputs::new(&task, &planning::named(&files), &[], args.preview.preview.as_deref())?;
    for path in (0..count).map(name) {
        outputs.check_spares("path", &path).and_then(|()| features::stage(&path, &task.write_options()))?;
    }
    // Before the job, as a video is quickest read from its start.
    let photo = outputs.has_preview().then(|| photos.photo("strongest keypoints".into())).transpose()?;

    let (mut frame, mut total, mut first) = (0, 0, Vec::new());
    let device = task.compute(args.device.device, |options| {
        photos.run(options, |found| {
            let mut file = features::stage(&name(frame), &task.write_options())?;
            features::fill(&mut file, &found)?;
            if frame == 0 {
                first = found.keypoints().to_vec();
            }
            (frame, total) = (frame + 1, total + found.keypoints().len());
            file.close().map(|file| outputs.attach(file))
        })
    })?;
    let photo = photo.map(|photo| photo.marked(&first));
    let files = outputs.commit(&Vec::from_iter(photo.iter().map(|photo| photo as &dyn Drawing)))?;
    let summary = format!("found {} in {} on {device}", text::count(total, "keypoint"), text::count(count, "frame"));
    let listed = if count > 1 { [std::slice::from_ref(&args.output), &files[count..]].concat() } else { files };
    task.finish(summary, &listed);
    Ok(())
}
