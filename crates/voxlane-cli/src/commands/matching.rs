//! `voxlane match`.

use std::path::{Path, PathBuf};

use voxlane::{Array, Arrays, DType, Error, Features, Keypoint, Matcher, Result};
use voxlane_io::{Dataset, features};

use crate::flags::{DeviceFlag, PreviewFlag, Shared};
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::photos::{Photos, SiftFlags};
use crate::planning::AxisFlags;
use crate::preview::{Drawing, Matches, Photo};
use crate::table;
use crate::task::Task;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  voxlane match a.png b.png -o matches.csv --preview matches.png")]
pub(super) struct Args {
    /// A picture, or its features as `voxlane sift` writes them
    a: PathBuf,

    /// The same for the other picture
    b: PathBuf,

    /// The table to write: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Keep a pair only if its distance is less than this share of that to the second nearest; none keeps all
    #[arg(long, default_value = "0.8", allow_negative_numbers = true, value_parser = parse_ratio)]
    ratio: std::option::Option<f64>,

    /// Keep a pair only if each is the other's nearest
    #[arg(long)]
    cross_check: bool,

    #[command(flatten)]
    keypoints: SiftFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

fn parse_ratio(text: &str) -> Result<Option<f64>, &'static str> {
    match text.parse() {
        Ok(ratio) if ratio > 0.0 && ratio <= 1.0 => Ok(Some(ratio)),
        _ if text == "none" => Ok(None),
        _ => Err("give a number above 0 and up to 1, or none"),
    }
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let (task, paths) = (Task::new("match", &args.shared, interrupt), [args.a.as_path(), &args.b]);
    let [a, b] = paths.map(|path| task.open_if(Some(path).filter(|path| !features::is_named(path))));
    let (a, b) = (a?, b?);
    let inputs = [("a", a.as_ref()), ("b", b.as_ref())];
    let mut outputs = Outputs::new(&task, &inputs, &paths, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;
    let (a, first) = side(args, paths[0], inputs[0], &task)?;
    let (b, second) = side(args, paths[1], inputs[1], &task)?;

    let job = Matcher::new().ratio(args.ratio).cross_check(args.cross_check);
    let found =
        task.compute(args.device.device, |options| job.options(options).run(a.descriptors(), b.descriptors()))?;
    let indices = |name| found.column(name).and_then(Array::as_slice::<i64>).unwrap_or_default();
    let pair = |(&i, &j): (&i64, &i64)| [a.keypoints()[i as usize], b.keypoints()[j as usize]];
    let pairs = Vec::from_iter(indices("a").iter().zip(indices("b")).map(pair));
    let mut arrays = found.into_columns();
    for (i, name) in ["a_y", "a_x", "b_y", "b_x"].into_iter().enumerate() {
        let values = Vec::from_iter(pairs.iter().map(|pair| [pair[i / 2].y, pair[i / 2].x][i % 2]));
        arrays.push((name.into(), Array::from_slice(&values, &[values.len()])?));
    }
    let columns =
        arrays.iter().map(|(name, array)| Ok((&name[..], table::flat(array)?))).collect::<Result<Vec<_>>>()?;

    let title = format!("matched {} of {} keypoints with {}", pairs.len(), a.keypoints().len(), b.keypoints().len());
    let drawn = first.zip(second).map(|photos| Matches { title: title.clone(), photos: photos.into(), pairs });
    let files = outputs.commit_table(&columns, &Vec::from_iter(drawn.iter().map(|own| own as &dyn Drawing)))?;
    task.finish(title, &files);
    Ok(())
}

/// The features of a picture or a file of them, and what the preview shows of it.
fn side(
    args: &Args,
    path: &Path,
    (name, picture): (&'static str, Option<&Dataset>),
    task: &Task<'_>,
) -> Result<(Features, Option<Photo>)> {
    let preview = args.preview.preview.as_ref();
    let Some(picture) = picture else {
        let found = features::read(path)?;
        if !args.keypoints.are_default() {
            task.warn(format_args!("the keypoint options do not apply to {path:?}; give them to voxlane sift"));
        }
        let photo = preview.map(|_| blank(found.keypoints())).transpose()?;
        return Ok((found, photo));
    };
    let files = Arrays::of(picture.clone());
    let photos = Photos::new(&files, &args.keypoints, &AxisFlags::default(), task).map_err(|error| match error {
        Error::Argument { name: "image", problem } => Error::argument(name, problem),
        other => other,
    })?;
    if photos.count() != 1 {
        let problem = format!("{path:?} has {} frames; give one picture, or its features", photos.count());
        return Err(Error::argument(name, problem));
    }
    let mut found = Vec::new();
    task.compute(args.device.device, |options| {
        photos.run(options, |features| {
            found.push(features);
            Ok(())
        })
    })?;
    Ok((found.remove(0), preview.map(|_| photos.photo(String::new())).transpose()?))
}

/// The keypoints on a grey ground that holds them.
fn blank(points: &[Keypoint]) -> Result<Photo> {
    let extent = |of: fn(&Keypoint) -> f32| points.iter().map(of).fold(1.0, f32::max).min(1e6) as usize + 2;
    let layout = voxlane::Layout::strided(DType::U8, &[extent(|point| point.y), extent(|point| point.x)], &[0, 0])?;
    Ok(Photo::new(String::new(), &voxlane::View::from_bytes(&[0], layout)?)?.marked(points))
}
