//! A made-up film of tethered beads, with what is needed to track them, for the demo.

use std::fs;
use std::path::{Path, PathBuf};

use voxlane::{Error, Result, View, simulate_beads};
use voxlane_io::{Meta, WriteOptions};

use crate::text;

pub(super) const FRAMES: usize = 120;
const SIZE: [usize; 2] = [144, 160];
/// As `y, x`.
const CENTERS: [[f64; 2]; 3] = [[38.0, 40.0], [44.0, 120.0], [106.0, 76.0]];
const WINDOW: usize = 64;
/// The calibration's first depth and step in micrometres, as the demo's command line repeats them, and its slices.
const DEPTHS: (f64, f64, usize) = (2.0, 0.1, 51);
const PHOTONS: Option<f64> = Some(100.0);

const PIPELINE: &str = r#"version = 1

[[step]]
op = "gaussian"
sigma = 1

[[step]]
op = "threshold"
k = 3

[[step]]
op = "blobs"
keep = 3
"#;

/// Writes the film, a calibration stack, the centres and a pipeline, which are the same on every run.
pub(super) fn write(folder: &Path, options: &WriteOptions) -> Result<Vec<PathBuf>> {
    let paths = ["beads.tif", "bead_stack.tif", "beads.csv", "chain.toml"].map(|name| folder.join(name));
    let film = simulate_beads(SIZE, &View::from_slice(&positions(), &[FRAMES, CENTERS.len(), 3])?, PHOTONS, 1)?;
    let mut meta = Meta::plain(3);
    meta.axes = "tyx".into();
    voxlane_io::write(&paths[0], &film.view(), &meta, options)?;

    let ((first, step, slices), middle) = (DEPTHS, WINDOW as f64 / 2.0);
    let steps = Vec::from_iter((0..slices).flat_map(|slice| [middle, middle, first + slice as f64 * step]));
    let stack = simulate_beads([WINDOW; 2], &View::from_slice(&steps, &[slices, 1, 3])?, PHOTONS, 2)?;
    voxlane_io::write(&paths[1], &stack.view(), &Meta::plain(3), options)?;

    let centers = format!("y,x\n{}\n", text::join(CENTERS.map(|center| text::join(center, ",")), "\n"));
    for (path, content) in paths[2..].iter().zip([&centers, PIPELINE]) {
        fs::write(path, content).map_err(|error| Error::io(path, error))?;
    }
    Ok(paths.into())
}

/// For each frame and bead, its `y, x, z`. Each jitters on its tether, which lengthens by a step at its own time.
fn positions() -> Vec<f64> {
    let (mut random, mut offsets) = (fastrand::Rng::with_seed(1), [[0.0; 3]; CENTERS.len()]);
    let mut positions = Vec::new();
    for frame in 0..FRAMES {
        for (bead, ([y, x], offset)) in CENTERS.iter().zip(&mut offsets).enumerate() {
            *offset = offset.map(|old| 0.9 * old + random.f64() - 0.5);
            let has_stepped = frame > FRAMES * (bead + 1) / (CENTERS.len() + 1);
            let z = 3.0 + 0.8 * bead as f64 + if has_stepped { 0.5 } else { 0.0 };
            positions.extend([y + offset[0], x + offset[1], z + 0.05 * offset[2]]);
        }
    }
    positions
}
