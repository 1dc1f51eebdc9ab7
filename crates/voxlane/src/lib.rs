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
//! `voxlane-io` crate.

mod array;
mod beads;
mod code;
mod cpu;
mod cuda;
mod error;
mod frames;
mod gaussian;
mod group;
mod local;
mod reduce;
mod regions;
mod remap;
mod run;
mod sift;
mod stat;
mod table;
#[cfg(test)]
mod testing;

pub use array::{Array, Border, DType, Element, Layout, MAX_AXES, Scalar, View, ViewMut};
pub use beads::{BeadCalibration, Beads, simulate_beads};
pub use code::Code;
#[doc(hidden)]
pub use cpu::PerProcess;
pub use cpu::stop::{check_stop, stoppable};
pub use cpu::threads::in_pool;
#[doc(hidden)]
pub use cpu::threads::{spawn, with_threads};
pub use cuda::{GpuArray, GpuStream, GpuView, add_library_root};
pub use error::{Error, Result};
pub use frames::{Brush, Operand, Pipeline, Threshold};
pub use gaussian::{Gaussian, Octave, ScaleSpace};
pub use group::Rules;
pub use local::{Local, Window};
pub use reduce::Reduce;
pub use regions::{Feature, Partition, Regions};
pub use remap::{GpuOperands, Interpolation, Polar, Remap, Remapping};
pub use run::{Device, DeviceInfo, Estimates, Options, Progress, Report, Sink, Source, copy, devices, parse_bytes};
pub use sift::{Features, Keypoint, Matcher, Sift};
pub use stat::{Method, NanRule, Stat};
pub use table::Table;
