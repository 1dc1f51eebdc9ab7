//! A bead calibration as an NPZ file, with the arrays `version`, `z`, `profiles` and `window`.

use std::path::Path;

use voxlane::{Array, BeadCalibration, Error, Result, View};

use crate::WriteOptions;
use crate::npz::{self, Archive};
use crate::staging::{self, StagedFile};

/// The latest version of the format. A new array does not raise it; a new meaning of the profiles does.
const VERSION: usize = 1;
/// The most bytes in an array.
const MAX_LEN: usize = 256 << 20;
const REMEDY: &str = "make it with voxlane calibrate";

/// Reads what [`write()`] wrote, in this release or an earlier one.
pub fn read(path: impl AsRef<Path>) -> Result<BeadCalibration> {
    let path = path.as_ref();
    let archive = Archive::open(path)?;
    let refuse = |problem: String| Error::format(path, format!("this is not a bead calibration: {problem}; {REMEDY}"));
    let array = |name: &str| match archive.names().any(|own| own == name) {
        true => archive.read(name, MAX_LEN),
        false => Err(refuse(format!("it has no array {name:?}"))),
    };
    let count =
        |name: &str| count(&array(name)?).ok_or_else(|| refuse(format!("{name:?} is no whole number from 1 up")));

    let version = count("version")?;
    if version > VERSION {
        let problem = format!("the calibration is of version {version}, but this release reads up to {VERSION}");
        return Err(Error::format(path, format!("{problem}; upgrade Voxlane")));
    }
    let (z, profiles, window) = (array("z")?, array("profiles")?, count("window")?);
    let (&[slices], true) = (z.shape(), z.dtype().is_float()) else {
        return Err(refuse(format!("\"z\" is {z:?}, not a list of real numbers")));
    };
    let z = z.view();
    let z = Vec::from_iter((0..slices).map(|slice| z.get(&[slice]).to_f64()));
    BeadCalibration::from_profiles(&z, &profiles.view(), window).map_err(|error| match error {
        Error::Argument { .. } => Error::format(path, format!("the calibration cannot be used ({error}); {REMEDY}")),
        other => other,
    })
}

/// The value of an array that holds one positive whole number.
fn count(array: &Array) -> Option<usize> {
    let is_single = array.shape().iter().all(|&len| len == 1);
    let value = is_single.then(|| array.view().get(&vec![0; array.shape().len()]).to_f64())?;
    (value.fract() == 0.0 && (1.0..1e9).contains(&value)).then_some(value as usize)
}

/// Writes a file whose name ends in `.npz`. It appears whole or not at all.
pub fn write(path: impl AsRef<Path>, calibration: &BeadCalibration, options: &WriteOptions) -> Result<()> {
    let mut file = npz::stage(path.as_ref(), options)?;
    fill(&mut file, calibration)?;
    options.stop.check()?;
    staging::publish(vec![file])
}

/// Writes into a file of [`npz::stage`].
#[doc(hidden)]
pub fn fill(file: &mut StagedFile, calibration: &BeadCalibration) -> Result<()> {
    let (version, window, z) = ([VERSION as i64], [calibration.window() as i64], calibration.z());
    let arrays = [
        ("version", View::from_slice(&version, &[])?),
        ("z", View::from_slice(z, &[z.len()])?),
        ("profiles", calibration.profiles()),
        ("window", View::from_slice(&window, &[])?),
    ];
    npz::fill(file, &arrays)
}
