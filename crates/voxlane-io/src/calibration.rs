//! A bead calibration as an NPZ file, with the arrays `version`, `z`, `profiles` and `window`.

use std::path::Path;

use voxlane::{BeadCalibration, Result, View};

use crate::WriteOptions;
use crate::npz::{self, Document};
use crate::staging::StagedFile;

/// The latest version of the format. A new array does not raise it; a new meaning of the profiles does.
const VERSION: usize = 1;
/// The most bytes in an array.
const MAX_LEN: usize = 256 << 20;

/// Reads what [`write()`] wrote, in this release or an earlier one.
pub fn read(path: impl AsRef<Path>) -> Result<BeadCalibration> {
    let file = Document::open(path.as_ref(), "bead calibration", "make it with voxlane calibrate", VERSION)?;
    let (z, profiles, window) = (file.array("z", MAX_LEN)?, file.array("profiles", MAX_LEN)?, file.count("window")?);
    let (&[slices], true) = (z.shape(), z.dtype().is_float()) else {
        return Err(file.refuse(format!("\"z\" is {z:?}, not a list of real numbers")));
    };
    let z = z.view();
    let z = Vec::from_iter((0..slices).map(|slice| z.get(&[slice]).to_f64()));
    BeadCalibration::from_profiles(&z, &profiles.view(), window).map_err(|error| file.unusable(error))
}

/// Writes a file whose name ends in `.npz`. It appears whole or not at all.
pub fn write(path: impl AsRef<Path>, calibration: &BeadCalibration, options: &WriteOptions) -> Result<()> {
    npz::publish(path.as_ref(), options, |file| fill(file, calibration))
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
