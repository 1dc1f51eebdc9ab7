//! Exact statistics and filters for image stacks and volumes, on SIMD CPUs and CUDA GPUs.
//!
//! ```
//! use voxlane::{Local, Stat, View, Window};
//!
//! let voxels: Vec<i16> = (0..27).collect();
//! let volume = View::from_slice(&voxels, &[3, 3, 3])?;
//! let results = Local::new(Window::ball(1.0), &[Stat::Median, Stat::Max]).run(&volume)?;
//! assert_eq!(results[0].as_slice::<f32>().unwrap()[13], 13.0);
//! assert_eq!(results[1].as_slice::<i16>().unwrap()[13], 22);
//! # Ok::<(), voxlane::Error>(())
//! ```
//!
//! Axes run slowest first. Inputs are [`Source`]s and outputs [`Sink`]s: arrays in memory, or the files of the
//! `voxlane-io` crate. To run a job on an image, with its axes, units and geometry, [plan](Job) it. To chain jobs and
//! arithmetic, [defer](Deferred) them.

mod array;
mod beads;
mod chain;
mod code;
mod cpu;
mod cuda;
mod error;
mod estimate;
mod frames;
mod gaussian;
mod group;
mod image;
mod job;
mod link;
mod local;
mod neighbours;
mod objects;
mod random;
mod reduce;
mod regions;
mod remap;
mod resample;
mod run;
mod sift;
mod stat;
mod table;
#[cfg(test)]
mod testing;
mod texture;

pub use array::{Array, Border, DType, Element, Layout, MAX_AXES, Scalar, View, ViewMut};
pub use beads::{BeadCalibration, Beads, FindBeads, Loss, simulate_beads};
pub use chain::{Deferred, Function, Given, Term};
pub use code::{Code, CodeFile};
pub use cpu::stop::{check_stop, stoppable};
use cpu::threads::in_pool;
pub use cuda::{GpuArray, GpuStream, GpuView, add_library_root};
pub use error::{Error, Result};
pub use estimate::{Estimate, Estimator, Landmarks, Model};
pub use frames::{Bandpass, Brush, Operand, Particles, Pipeline, Threshold};
pub use gaussian::{Gaussian, Octave, ScaleSpace};
pub use group::Rules;
pub use image::{Along, Arranged, Arrangement, Axis, Channel, Dimension, Fit, Length, Meta, Outline, Pick, Ticks};
pub use job::{Arrays, Call, Finding, Job, Live, Origin, Output, Plan, Reach, Take, Work, Yields};
pub use link::{Link, Linker};
pub use local::{Filter, Local, Morphology, Window};
pub use objects::{Connectivity, Distance, Label, Peaks, Thresholding, Watershed};
pub use reduce::Reduce;
pub use regions::{Feature, Partition, Regions, Sides, Tiles};
pub use remap::{GpuOperands, Interpolation, Polar, Remap, Remapping, Warp};
pub use resample::Resample;
pub use run::{Device, DeviceInfo, Estimates, Options, Progress, Report, Sink, Source, copy, devices};
pub use sift::{Features, Keypoint, Matcher, Sift};
pub use stat::{Clip, Criterion, Method, NanRule, Spread, Stat};
pub use table::Table;
pub use texture::Texture;

/// Shared with Voxlane's other crates, which pin this one's exact version. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cpu::PerProcess;
    pub use crate::cpu::threads::{in_pool, spawn, with_threads};
    pub use crate::image::geometry::{Vector, affine_of, columns_of, cross, dot, norm, normal};
    pub use crate::image::{convert_length, convert_time, standard_unit};
    pub use crate::regions::Lattice;
    pub use crate::run::parse_bytes;
}
