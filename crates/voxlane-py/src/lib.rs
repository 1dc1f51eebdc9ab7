//! `voxlane._native`. It is private: the Python layer checks types, allocates results and keeps arrays alive.

mod allocator;
mod arrays;
mod beads;
mod chain;
mod dlpack;
mod errors;
mod files;
mod frames;
mod gaussian;
mod job;
mod link;
mod local;
mod meta;
mod objects;
mod pulled;
mod reduce;
mod regions;
mod register;
mod remap;
mod resample;
mod rules;
mod settings;
mod sift;
mod spelling;
mod tables;

use pyo3::prelude::*;

/// Each device's name, whether it is usable, and its description.
#[pyfunction]
fn devices(py: Python<'_>) -> Vec<(String, bool, String)> {
    let devices = py.detach(voxlane::devices);
    devices.into_iter().map(|info| (info.device.to_string(), info.usable, info.description)).collect()
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| voxlane_cli::main(arguments))
}

#[pymodule]
mod _native {
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arrays::HostArray,
        beads::{Calibration, beads_job, find_beads_job, loss_words, simulate_beads},
        chain::{Node, run_chain},
        command, devices,
        dlpack::{Borrowed, DeviceArray},
        files::{Dataset, check_spares, write},
        frames::{Chain, gather_code, read_source},
        gaussian::{gaussian_job, scale_space_job},
        job::{Job, Plan},
        link::Linker,
        local::local_job,
        meta::{align, dimension, picture, select, to_write},
        objects::{distance_job, label_job, peaks_job, threshold_job, watershed_job},
        reduce::reduce_job,
        regions::{read_boxes, regions_job},
        register::{Fitter, landmarks_job, warp_job},
        remap::{Map, scatter_job},
        resample::resample_job,
        rules::{spell_out, value_of},
        settings::{Settings, last_report},
        sift::{match_descriptors, read_features, sift_job, write_features},
        spelling::spell,
        tables::write_table,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// NVIDIA's wheels put NVRTC into site-packages, where the system's loader does not look.
    #[pymodule_init]
    fn add_library_roots(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let sys = module.py().import("sys")?;
        for root in sys.getattr("path")?.try_iter()?.chain([sys.getattr("prefix")]) {
            let root = root?.extract::<PathBuf>().ok().filter(|root| !root.as_os_str().is_empty());
            root.into_iter().for_each(voxlane::add_library_root);
        }
        Ok(())
    }
}
