//! The flags that give a window and its border.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use voxlane::{Border, Length, Local, Result, Scalar, Source, Stat, Window};
use voxlane_io::Dataset;

use crate::flags::{check_cval, parse, parse_side};
use crate::task::Task;

#[derive(Args)]
#[command(group(ArgGroup::new("window").required(true)))]
pub(crate) struct WindowFlags {
    /// A ball: 3 counts voxels, 3mm or 0.5um is a length; one radius, or one per axis as in 1,3,3
    #[arg(short, long, group = "window", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    radius: Vec<Length>,

    /// A box: its side in voxels, or one per axis as in 1,5,5
    #[arg(long, group = "window", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse_side)]
    size: Vec<usize>,

    /// Any window: an image whose nonzero voxels take part
    #[arg(long, group = "window", value_name = "FILE")]
    footprint: Option<PathBuf>,

    /// What lies beyond the edge: drop, reflect, mirror, nearest, wrap or constant
    #[arg(long, default_value = "drop", value_parser = parse::<Border>)]
    border: Border,

    /// The value beyond the edge for --border constant [default: 0]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = parse::<Scalar>)]
    cval: Option<Scalar>,
}

impl WindowFlags {
    /// The job with these statistics, and the file of its footprint.
    pub fn job(&self, stats: &[Stat], task: &Task<'_>) -> Result<(Local<'static>, Option<Dataset>)> {
        let footprint = task.open_if(self.footprint.as_deref())?;
        let window = match (&footprint, &self.size[..]) {
            (Some(file), _) => Window::footprint(&file.to_array()?.view())?,
            (_, [side]) => Window::cube(*side),
            (_, [_, ..]) => Window::cuboid(&self.size),
            (_, []) => Window::reaching(&self.radius, self.radius.len() == 1),
        };
        let job = Local::new(window, stats).border(self.border);
        Ok((check_cval(self.cval, self.border)?.into_iter().fold(job, Local::cval), footprint))
    }
}
