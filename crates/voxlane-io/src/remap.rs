//! A [`Remap`] plan as an NPZ file, with the arrays `version`, `source`, `target` and `periodic`, and with `cells`,
//! `inverse` or both.

use std::path::Path;

use voxlane::{Array, Remap, Result, View};

use crate::WriteOptions;
use crate::npz::{self, Document};
use crate::staging::StagedFile;

/// The latest version of the format.
const VERSION: usize = 1;

fn open(path: &Path) -> Result<Document<'_>> {
    Document::open(path, "remap plan", "build the plan again and save it", VERSION)
}

/// The source and the target of a saved plan, without its tables.
#[doc(hidden)]
pub fn grids(path: &Path) -> Result<[Vec<usize>; 2]> {
    let file = open(path)?;
    Ok([file.counts("source")?, file.counts("target")?])
}

/// Reads what [`write()`] wrote, in this release or an earlier one.
pub fn read(path: impl AsRef<Path>) -> Result<Remap> {
    let file = open(path.as_ref())?;
    let [source, target, periodic] = ["source", "target", "periodic"].map(|name| file.counts(name));
    let (source, target) = (source?, target?);
    let bytes = |shape: &[usize], each: usize| shape.iter().fold(each, |bytes, &len| bytes.saturating_mul(len));
    let optional = |name: &str, bytes: usize| file.has(name).then(|| file.array(name, bytes)).transpose();
    let (cells, inverse) = (optional("cells", bytes(&source, 4))?, optional("inverse", bytes(&target, 24))?);
    Remap::from_tables(&source, &target, cells, inverse, &periodic?).map_err(|error| file.unusable(error))
}

/// Writes a file whose name ends in `.npz`. It appears whole or not at all.
pub fn write(path: impl AsRef<Path>, plan: &Remap, options: &WriteOptions) -> Result<()> {
    npz::publish(path.as_ref(), options, |file| fill(file, plan))
}

/// Writes into a file of [`npz::stage`].
#[doc(hidden)]
pub fn fill(file: &mut StagedFile, plan: &Remap) -> Result<()> {
    plan.tabulate(true)?;
    let list = |values: &[usize]| {
        Array::from_slice(&Vec::from_iter(values.iter().map(|&value| value as i64)), &[values.len()])
    };
    let (version, source, target, periodic) =
        ([VERSION as i64], list(plan.source())?, list(plan.target())?, list(&plan.periodic())?);
    let mut arrays = vec![
        ("version", View::from_slice(&version, &[])?),
        ("source", source.view()),
        ("target", target.view()),
        ("periodic", periodic.view()),
    ];
    arrays.extend(plan.cells().map(|cells| ("cells", cells)));
    arrays.extend(plan.inverse().map(|inverse| ("inverse", inverse)));
    npz::fill(file, &arrays)
}
