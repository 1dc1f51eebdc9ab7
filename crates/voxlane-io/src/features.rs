//! The [`Features`] of one image: an NPZ file with the arrays `version`, `y`, `x`, `size`, `angle`, `response`, `octave`
//! and `descriptors`, or COLMAP's text.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use voxlane::{Array, Error, Features, Keypoint, Result, View};

use crate::WriteOptions;
use crate::format::has_ending;
use crate::input::Input;
use crate::npz::{self, Document};
use crate::staging::{self, StagedFile};
use crate::stop::Stop;
use crate::text::lines::Lines;

/// The latest version of the NPZ format.
const VERSION: usize = 1;
/// The most keypoints in a file.
const MOST: usize = 1 << 24;
const REALS: [&str; 5] = ["y", "x", "size", "angle", "response"];

/// Whether the name is that of a file of features: it ends in `.npz` or `.txt`.
pub fn is_named(path: &Path) -> bool {
    has_ending(path, ".npz") || has_ending(path, ".txt")
}

/// Reads what [`write()`] wrote, in this release or an earlier one. COLMAP's text has no responses, which are 0, and no
/// octaves, which follow from the sizes as with the default settings.
pub fn read(path: impl AsRef<Path>) -> Result<Features> {
    let path = path.as_ref();
    if has_ending(path, ".txt") { read_text(path) } else { read_npz(path) }
}

/// Writes a file whose name ends in `.npz`, or in `.txt` for COLMAP. It appears whole or not at all.
pub fn write(path: impl AsRef<Path>, features: &Features, options: &WriteOptions) -> Result<()> {
    let mut file = stage(path.as_ref(), options)?;
    fill(&mut file, features)?;
    options.stop.check()?;
    staging::publish(vec![file])
}

/// Starts a file for [`fill`]. Fails at once if the name is wrong or could not be published.
#[doc(hidden)]
pub fn stage(path: &Path, options: &WriteOptions) -> Result<StagedFile> {
    if !is_named(path) {
        return Err(Error::argument(
            "path",
            format!("{path:?} will hold features; end it in .npz, or .txt for COLMAP"),
        ));
    }
    StagedFile::create(path, options)
}

/// Writes into a file of [`stage`].
#[doc(hidden)]
pub fn fill(file: &mut StagedFile, features: &Features) -> Result<()> {
    let (points, path) = (features.keypoints(), file.path().to_owned());
    if has_ending(&path, ".txt") {
        return write_text(file, features).map_err(|error| Error::io(&path, error));
    }
    let (version, len) = ([VERSION as i64], [points.len()]);
    let real = |i: usize| Vec::from_iter(points.iter().map(|own| [own.y, own.x, own.size, own.angle, own.response][i]));
    let (reals, octaves) = ([0, 1, 2, 3, 4].map(real), Vec::from_iter(points.iter().map(|own| own.octave)));
    let mut arrays = vec![("version", View::from_slice(&version, &[])?)];
    for (name, values) in REALS.into_iter().zip(&reals) {
        arrays.push((name, View::from_slice(values, &len)?));
    }
    arrays.push(("octave", View::from_slice(&octaves, &len)?));
    arrays.push(("descriptors", View::from_slice(features.descriptors().as_flattened(), &[len[0], 128])?));
    npz::fill(file, &arrays)
}

fn read_npz(path: &Path) -> Result<Features> {
    let file = Document::open(path, "file of features", "make it with voxlane sift", VERSION)?;
    let descriptors = file.array("descriptors", MOST * 128)?;
    let (&[len, 128], Some(bytes)) = (descriptors.shape(), descriptors.as_slice::<u8>()) else {
        return Err(file.refuse(format!(
            "\"descriptors\" is {:?} of {}, not rows of 128 u8",
            descriptors.shape(),
            descriptors.dtype()
        )));
    };
    let column = |name: &str| match file.array(name, len * 8)? {
        array if array.shape() == [len] => Ok(array),
        array => {
            Err(file.refuse(format!("{name:?} has the shape {:?}, but there are {len} descriptors", array.shape())))
        }
    };
    let columns = REALS.into_iter().chain(["octave"]).map(column).collect::<Result<Vec<_>>>()?;
    let views = Vec::from_iter(columns.iter().map(Array::view));
    let point = |row: usize| {
        let [y, x, size, angle, response, octave] = std::array::from_fn(|i| views[i].get(&[row]).to_f64() as f32);
        Keypoint { y, x, size, angle, response, octave: octave as i32 }
    };
    Features::new((0..len).map(point).collect(), bytes.as_chunks().0.to_vec())
}

/// COLMAP puts the centre of the first pixel at 0.5, and takes the sigma and radians.
fn write_text(file: &mut dyn Write, features: &Features) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    writeln!(file, "{} 128", features.keypoints().len())?;
    for (point, descriptor) in features.keypoints().iter().zip(features.descriptors()) {
        write!(file, "{} {} {} {}", point.x + 0.5, point.y + 0.5, point.size / 2.0, point.angle.to_radians())?;
        descriptor.iter().try_for_each(|value| write!(file, " {value}"))?;
        writeln!(file)?;
    }
    file.flush()
}

fn parse_row(line: &str) -> Option<(Keypoint, [u8; 128])> {
    let mut words = line.split_whitespace().map(|word| word.parse::<f32>().ok().filter(|value| value.is_finite()));
    let (x, y, sigma, angle) = (words.next()??, words.next()??, words.next()??, words.next()??);
    let byte = |value: Option<f32>| value.filter(|value| f32::from(*value as u8) == *value).map(|value| value as u8);
    let descriptor = words.map(byte).collect::<Option<Vec<u8>>>()?.try_into().ok()?;
    let octave = (((sigma / 1.6).log2() - 0.5 / 3.0).floor() as i32).max(-1);
    let angle = angle.to_degrees().rem_euclid(360.0);
    Some((Keypoint { y: y - 0.5, x: x - 0.5, size: 2.0 * sigma, angle, response: 0.0, octave }, descriptor))
}

fn read_text(path: &Path) -> Result<Features> {
    let input = Input::open_plain(path)?;
    let stop = Stop::default();
    let mut lines = Lines::new(&input, &stop);
    let mut count = None;
    let (mut points, mut descriptors) = (Vec::new(), Vec::new());
    for number in 1u64.. {
        let Some(line) = lines.read()?.map(str::trim) else { break };
        let refuse =
            |wanted| Error::format(path, format!("line {number} is not {wanted}; give features in COLMAP's text"));
        if line.is_empty() {
            continue;
        } else if count.is_none() {
            let heading = line.split_once(char::is_whitespace).filter(|(_, length)| length.trim() == "128");
            count =
                Some(heading.and_then(|(len, _)| len.parse::<usize>().ok()).ok_or_else(|| refuse("a count and 128"))?);
        } else {
            let (point, descriptor) =
                parse_row(line).ok_or_else(|| refuse("x, y, scale, angle and 128 whole numbers from 0 to 255"))?;
            points.push(point);
            descriptors.push(descriptor);
        }
    }
    match count {
        Some(count) if count == points.len() => Features::new(points, descriptors),
        Some(count) => {
            Err(input.damaged(format!("the first line announces {count} features, but {} follow", points.len())))
        }
        None => Err(input.damaged("there is no first line")),
    }
}
