//! The commands, a module each: its arguments and what it does.

mod beads;
mod calc;
mod calibrate;
mod completions;
mod convert;
mod demo;
mod devices;
mod film;
mod frames;
mod gaussian;
mod info;
mod link;
mod local;
mod matching;
mod morphology;
mod objects;
mod phantom;
mod reduce;
mod regions;
mod register;
mod remap;
mod resample;
mod scene;
mod sift;
mod sweep;

use clap::{Parser, Subcommand};
use voxlane::{Filter, Result};

use crate::interrupt::Interrupt;

/// Exact statistics on image stacks and volumes, on the CPU or an NVIDIA GPU.
#[derive(Parser)]
#[command(name = "voxlane", bin_name = "voxlane", version, max_term_width = 110)]
#[command(after_help = "Try `voxlane demo`. Exit status: 0, 1 for a failure, 2 for a wrong call.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compute statistics of the neighbourhood of every voxel
    Local(Box<local::Args>),
    /// Remove what is bright and smaller than a window
    Opening(Box<morphology::Args>),
    /// Fill what is dark and smaller than a window
    Closing(Box<morphology::Args>),
    /// Take off the background: keep what is bright and smaller than a window
    Tophat(Box<morphology::Args>),
    /// Do arithmetic on images, voxel by voxel
    Calc(Box<calc::Args>),
    /// Compute statistics along axes: a projection, a time course, or one value
    Reduce(Box<reduce::Args>),
    /// Choose the level above which voxels are objects
    Threshold(Box<objects::threshold::Args>),
    /// Number the objects of an image or a mask, and split those that touch
    Label(Box<objects::label::Args>),
    /// Compute each voxel's distance to the outside of a mask
    Distance(Box<objects::distance::Args>),
    /// Make a table of the local maxima
    Peaks(Box<objects::peaks::Args>),
    /// Flood an image from markers
    Watershed(Box<objects::watershed::Args>),
    /// Make a table of statistics for labels, boxes or a grid of windows
    Regions(Box<regions::Args>),
    /// Move samples to another grid: polar sweeps to pictures, or by any map
    Remap(Box<remap::Args>),
    /// Put an image on the grid of another, or on one with other voxels
    Resample(Box<resample::Args>),
    /// Smooth with a Gaussian, or take its derivatives
    Gaussian(Box<gaussian::Args>),
    /// Find and describe SIFT keypoints
    Sift(Box<sift::Args>),
    /// Pair the SIFT keypoints of two pictures
    Match(Box<matching::Args>),
    /// Lay a picture on another, or each frame of a film on one of them
    Register(Box<register::Args>),
    /// Take every frame through a chain of steps, to a table or to new frames
    Frames(Box<frames::Args>),
    /// Join a table of positions into trajectories
    Link(Box<link::Args>),
    /// Track beads through a video in x, y and z
    Beads(Box<beads::Args>),
    /// Make the calibration that gives beads their z, from a stack of known depths
    Calibrate(Box<calibrate::Args>),
    /// Show a file's shape, type and geometry
    Info(info::Args),
    /// Copy an image to another format
    Convert(convert::Args),
    /// List the devices that are usable, and why the rest are not
    Devices,
    /// Make a small phantom, a film of beads, a radar sweep and two pictures, and run the jobs on them
    Demo(demo::Args),
    /// Print the script with which a shell completes commands and flags
    Completions(completions::Args),
}

impl Cli {
    pub fn run(&self, interrupt: &Interrupt) -> Result<()> {
        match &self.command {
            Command::Local(args) => local::run(args, interrupt),
            Command::Opening(args) => morphology::run(Filter::Opening, args, interrupt),
            Command::Closing(args) => morphology::run(Filter::Closing, args, interrupt),
            Command::Tophat(args) => morphology::run(Filter::Tophat, args, interrupt),
            Command::Calc(args) => calc::run(args, interrupt),
            Command::Reduce(args) => reduce::run(args, interrupt),
            Command::Threshold(args) => objects::threshold::run(args, interrupt),
            Command::Label(args) => objects::label::run(args, interrupt),
            Command::Distance(args) => objects::distance::run(args, interrupt),
            Command::Peaks(args) => objects::peaks::run(args, interrupt),
            Command::Watershed(args) => objects::watershed::run(args, interrupt),
            Command::Regions(args) => regions::run(args, interrupt),
            Command::Remap(args) => remap::run(args, interrupt),
            Command::Resample(args) => resample::run(args, interrupt),
            Command::Gaussian(args) => gaussian::run(args, interrupt),
            Command::Sift(args) => sift::run(args, interrupt),
            Command::Match(args) => matching::run(args, interrupt),
            Command::Register(args) => register::run(args, interrupt),
            Command::Frames(args) => frames::run(args, interrupt),
            Command::Link(args) => link::run(args, interrupt),
            Command::Beads(args) => beads::run(args, interrupt),
            Command::Calibrate(args) => calibrate::run(args, interrupt),
            Command::Info(args) => info::run(args, interrupt),
            Command::Convert(args) => convert::run(args, interrupt),
            Command::Devices => devices::run(),
            Command::Demo(args) => demo::run(args, interrupt),
            Command::Completions(args) => completions::run(args),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
