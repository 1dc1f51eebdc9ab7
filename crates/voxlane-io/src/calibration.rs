//! A bead calibration as an NPZ file, with the arrays `version`, `z`, `profiles` and `window`. In that of
//! several beads, `profiles` has a first axis for them.

use std::path::Path;

use voxlane::{BeadCalibration, Error, Layout, Result, View};

use crate::WriteOptions;
use crate::npz::{self, Document};
use crate::staging::StagedFile;

/// The latest version of the format. A new array does not raise it; a new meaning of the profiles does.
const VERSION: usize = 1;
/// The most bytes in an array.
const MAX_LEN: usize = 256 << 20;

/// Reads what [`write()`] wrote, in this release or an earlier one.
pub fn read(path: impl AsRef<Path>) -> Result<BeadCalibration> {
    let mut all = read_all(&path)?;
    if all.len() > 1 {
        let problem = format!("it has the calibrations of {} beads; read them all, or track with the file", all.len());
        return Err(Error::format(path.as_ref(), problem));
    }
    Ok(all.remove(0))
}

/// Reads the calibration of each bead of a file, which has at least one.
pub fn read_all(path: impl AsRef<Path>) -> Result<Vec<BeadCalibration>> {
    let file = Document::open(path.as_ref(), "bead calibration", "make it with voxlane calibrate", VERSION)?;
    let (z, profiles, window) = (file.array("z", MAX_LEN)?, file.array("profiles", MAX_LEN)?, file.count("window")?);
    let (&[slices], true) = (z.shape(), z.dtype().is_float()) else {
        return Err(file.refuse(format!("\"z\" is {z:?}, not a list of real numbers")));
    };
    let z = z.view();
    let z = Vec::from_iter((0..slices).map(|slice| z.get(&[slice]).to_f64()));
    let restore =
        |own: &View<'_>| BeadCalibration::from_profiles(&z, own, window).map_err(|error| file.unusable(error));
    let &[(1..), rows @ (1..), bins @ (1..)] = profiles.shape() else { return Ok(vec![restore(&profiles.view())?]) };
    let layout = Layout::c_order(profiles.dtype(), &[rows, bins])?;
    let each = profiles.as_bytes().chunks(rows * bins * profiles.dtype().size());
    each.map(|bytes| restore(&View::from_bytes(bytes, layout.clone())?)).collect()
}

/// Writes a file whose name ends in `.npz`. It appears whole or not at all.
pub fn write(path: impl AsRef<Path>, calibration: &BeadCalibration, options: &WriteOptions) -> Result<()> {
    write_all(path, std::slice::from_ref(calibration), options)
}

/// As [`write()`], for those of several beads, which must have the same depths and window.
pub fn write_all(path: impl AsRef<Path>, calibrations: &[BeadCalibration], options: &WriteOptions) -> Result<()> {
    npz::publish(path.as_ref(), options, |file| fill(file, calibrations))
}

/// Writes into a file of [`npz::stage`].
#[doc(hidden)]
pub fn fill(file: &mut StagedFile, calibrations: &[BeadCalibration]) -> Result<()> {
    let refuse = |problem: &str| Err(Error::argument("calibrations", problem));
    let Some(first) = calibrations.first() else { return refuse("there are none; give one for each bead") };
    if calibrations.iter().any(|own| (own.z(), own.window()) != (first.z(), first.window())) {
        return refuse("their depths or windows differ; save each to a file of its own");
    }
    let mut bytes = Vec::new();
    for calibration in calibrations {
        bytes.extend_from_slice(calibration.profiles().to_array()?.as_bytes());
    }
    let beads = Some(calibrations.len()).filter(|&beads| beads > 1);
    let shape = Vec::from_iter(beads.into_iter().chain(first.profiles().shape().iter().copied()));
    let (version, window, z) = ([VERSION as i64], [first.window() as i64], first.z());
    let arrays = [
        ("version", View::from_slice(&version, &[])?),
        ("z", View::from_slice(z, &[z.len()])?),
        ("profiles", View::from_bytes(&bytes, Layout::c_order(first.profiles().dtype(), &shape)?)?),
        ("window", View::from_slice(&window, &[])?),
    ];
    npz::fill(file, &arrays)
}
