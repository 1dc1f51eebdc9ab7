//! `voxlane demo`: real command lines, run on a made-up scan and film.

use std::path::{Path, PathBuf};
use std::{fs, io::ErrorKind};

use clap::Parser;
use voxlane::{Array, Device, Error, Result, Source};

use super::{Cli, film, phantom, scene, sweep};
use crate::flags::{DeviceFlag, Shared};
use crate::interrupt::Interrupt;
use crate::task::Task;
use crate::text;

const PHANTOM: &str = "phantom.nii.gz";
const LABELS: &str = "phantom_labels.nii.gz";

/// What each job shows, and its command line. A word that starts with `@` names a file in the demo's folder.
const STEPS: &[(&str, &str)] = &[
    (
        "The median and the spread within 3 mm of every voxel",
        "local @phantom.nii.gz --radius 3mm --stat median,std -o @phantom_{stat}.nii.gz --preview @local.png",
    ),
    (
        "The mean and the median along z, as projections",
        "reduce @phantom.nii.gz --axis z --stat mean,median -o @projection_{stat}.tif --preview @reduce.png",
    ),
    (
        "The median, the spread, the centre and the volume of each labelled part",
        "regions @phantom.nii.gz --labels @phantom_labels.nii.gz --stat median,mad,centroid,volume -o @parts.csv \
     --preview @regions.png",
    ),
    (
        "The bright objects of the smoothed phantom: its skull and its lesions",
        "label @phantom_median.nii.gz --threshold 330 --min-size 50 -o @objects.nii.gz --preview @label.png",
    ),
    (
        "The three largest bright spots in every frame of the film",
        "frames @beads.tif --pipeline @chain.toml -o @spots.csv --preview @frames.png",
    ),
    (
        "The rings of a bead at known depths, as a calibration",
        "calibrate @bead_stack.tif --z 2:0.1 -o @calibration.npz --preview @calibrate.png",
    ),
    (
        "The track of each bead in x, y and z",
        "beads @beads.tif --centers @beads.csv --calibration @calibration.npz -o @tracks.csv --preview @beads.png",
    ),
    (
        "A radar sweep as a picture, without holes and with every peak",
        "remap @sweep.npy --polar --size 150,150 --resample max -o @radar.tif --preview @remap.png",
    ),
    (
        "The phantom, smoothed by a Gaussian of 1.5 mm",
        "gaussian @phantom.nii.gz --sigma 1.5mm -o @phantom_smooth.nii.gz --preview @gaussian.png",
    ),
    ("The SIFT keypoints of a picture", "sift @pebbles.png -o @pebbles.npz --preview @sift.png"),
    (
        "The same points, seen by a camera that is turned and zoomed",
        "match @pebbles.png @pebbles_turned.png -o @matches.csv --preview @match.png",
    ),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where the files go: a new or empty folder, or that of an earlier demo
    #[arg(default_value = "voxlane-demo")]
    folder: PathBuf,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    // A name that starts with a dash would be read as a flag.
    let dashed = args.folder.as_os_str().as_encoded_bytes().starts_with(b"-");
    let folder = if dashed { Path::new(".").join(&args.folder) } else { args.folder.clone() };
    make_phantom(&folder, &args.shared, interrupt)?;
    let task = Task::new("demo", &args.shared, interrupt);
    let files = task.with_threads(|| film::write(&folder, &task.write_options().overwrite(true)))?;
    task.finish(format_args!("made a film of beads with {} frames", film::FRAMES), &files);

    let pictures = [sweep::radar()?, scene::pebbles(0.0, 1.0)?, scene::pebbles(20.0, 1.25)?];
    let paths = ["sweep.npy", "pebbles.png", "pebbles_turned.png"].map(|name| folder.join(name));
    for (path, picture) in paths.iter().zip(pictures) {
        voxlane_io::write(path, &picture.view(), &voxlane_io::Meta::plain(2), &task.write_options().overwrite(true))?;
    }
    task.finish("made a radar sweep and two pictures", &paths);
    for (title, line) in STEPS {
        let flags = passed_on(args, !line.starts_with("calibrate"));
        let place = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| folder.join(name).into_os_string());
        let words = ["voxlane"].into_iter().chain(line.split(' ')).chain(flags.iter().map(String::as_str));
        let words: Vec<_> = words.map(place).collect();
        if !args.shared.quiet {
            let quoted = words.iter().map(|word| quote(&word.to_string_lossy()));
            text::answer(format_args!("\n{title}:\n\n  {}\n", text::join(quoted, " ")))?;
        }
        Cli::try_parse_from(words).map_err(|error| Error::argument("demo", error.to_string()))?.run(interrupt)?;
    }
    Ok(())
}

fn make_phantom(folder: &Path, flags: &Shared, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("demo", flags, interrupt);
    let (voxels, labels, meta) = phantom::head()?;
    if folder.is_file() {
        return Err(Error::argument("folder", format!("{folder:?} is a file; name a folder")));
    }
    if !flags.force && !is_free(folder, &voxels)? {
        let remedy = "name a new folder, or pass --force to write among them";
        return Err(Error::argument("folder", format!("{folder:?} holds other files; {remedy}")));
    }
    fs::create_dir_all(folder).map_err(|error| Error::io(folder, error))?;
    let (paths, options) = ([PHANTOM, LABELS].map(|name| folder.join(name)), task.write_options().overwrite(true));
    for (path, array) in paths.iter().zip([&voxels, &labels]) {
        task.with_threads(|| voxlane_io::write(path, &array.view(), &meta, &options))?;
    }
    task.finish(format_args!("made a noisy head of {}", text::shape(voxels.shape())), &paths);
    Ok(())
}

/// Whether `folder` is missing, empty, or an earlier demo's, which its phantom shows.
fn is_free(folder: &Path, phantom: &Array) -> Result<bool> {
    match folder.read_dir().map(|mut entries| entries.next().is_none()) {
        Ok(true) => Ok(true),
        Ok(false) => Ok(voxlane_io::open(folder.join(PHANTOM)).is_ok_and(|file| {
            file.shape() == phantom.shape() && file.to_array().is_ok_and(|found| found.as_bytes() == phantom.as_bytes())
        })),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        Err(error) => Err(Error::io(folder, error)),
    }
}

/// The demo's flags, for each step. `--force` lets the user run a printed line again.
fn passed_on(args: &Args, takes_device: bool) -> Vec<String> {
    let (device, shared) = (if takes_device { args.device.device } else { Device::Auto }, &args.shared);
    let mut flags = vec!["--force".to_owned()];
    flags.extend((device != Device::Auto).then(|| ["--device".into(), device.to_string()]).into_iter().flatten());
    flags.extend(shared.threads.iter().flat_map(|threads| ["--threads".into(), threads.to_string()]));
    flags.extend(shared.memory.iter().flat_map(|bytes| ["--memory".into(), bytes.to_string()]));
    flags.extend(shared.explain.then(|| "--explain".into()));
    flags.extend(shared.quiet.then(|| "--quiet".into()));
    flags
}

/// A word as a shell takes it. Commas need no quotes outside braces, and read better without.
fn quote(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./,:".contains(c));
    if plain { word.into() } else { shlex::try_quote(word).map_or_else(|_| word.into(), Into::into) }
}
