//! From a command's files and flags to a job's plan, and from a plan to its images.

use std::path::{Path, PathBuf};

use clap::Args;
use voxlane::{Arrays, Axis, Call, Device, Job, Output, Plan, Result, Source};
use voxlane_io::Dataset;

use crate::flags::OutputFlags;
use crate::outputs::Outputs;
use crate::preview::{Palette, Panel, Watched};
use crate::task::Task;

/// The files of a job.
pub(crate) type Files = Arrays<Dataset>;

/// The flags of every job, which say how it takes its images.
#[derive(Args, Debug, Default)]
#[command(next_help_heading = "Axes")]
pub(crate) struct AxisFlags {
    /// The axes to work along, by letter or number, as in y,x [default: the spatial ones, and for reduce all]
    #[arg(long, visible_alias = "axis", allow_hyphen_values = true)]
    axes: Option<String>,

    /// The axis of the channels, for a file that does not say
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    channel_axis: Option<isize>,

    /// Match a mask, labels or weights with the input voxel by voxel, wherever their geometry places them
    #[arg(long)]
    ignore_geometry: bool,
}

impl AxisFlags {
    pub fn call<'a>(&self, files: &Files) -> Call<'a> {
        let mut call = Call::of(files.map(Dataset::outline));
        call.axes = self.axes.as_deref().map(Axis::parse_list);
        call.channel_axis = self.channel_axis.map(Axis::Number);
        call.ignore_geometry = self.ignore_geometry;
        call
    }

    /// Plans a job, and tells its warnings.
    pub fn plan(&self, job: &dyn Job, files: &Files, task: &Task<'_>) -> Result<Plan> {
        let plan = task.aside(|options| {
            let mut call = self.call(files);
            call.options = options;
            job.plan(&call)
        })?;
        plan.warnings.iter().for_each(|warning| task.warn(warning));
        Ok(plan)
    }
}

/// The files as [`Outputs::new`] takes them.
pub(crate) fn named(files: &Files) -> Vec<(&'static str, Option<&Dataset>)> {
    files.iter().map(|(name, file)| (name, Some(file))).collect()
}

/// The files as a plan takes them, with `input` for the first.
pub(crate) fn sources<'a>(files: &'a Files, input: &'a dyn Source) -> Arrays<&'a dyn Source> {
    Arrays { input, ..files.map(|file| file as &dyn Source) }
}

/// The input, whose slices are kept as the job reads them if there is a preview.
pub(crate) fn watched<'a>(plan: &Plan, files: &'a Files, outputs: &Outputs<'_>) -> Watched<'a> {
    let panel = || Panel::new("input", Palette::Grey, &plan.input.shape, &plan.input.meta());
    Watched { source: &files.input, panel: outputs.has_preview().then(panel) }
}

/// Starts a file for each of a plan's outputs. `title` names one that is no statistic in the preview.
pub(crate) fn add_images(
    outputs: &mut Outputs<'_>,
    plan: &Plan,
    paths: &[impl AsRef<Path>],
    flags: OutputFlags,
    title: &str,
) -> Result<()> {
    for (path, Output { outline, stat, .. }) in paths.iter().zip(&plan.outputs) {
        outputs.add(path.as_ref(), outline.dtype, &outline.shape, &outline.meta(), flags)?;
        let (title, palette) = stat.map_or((title.into(), Palette::Grey), |stat| (stat.to_string(), Palette::of(stat)));
        outputs.show(outputs.has_preview().then(|| Panel::new(&title, palette, &outline.shape, &outline.meta())));
    }
    Ok(())
}

/// What a job has done.
pub(crate) struct Written {
    pub device: Device,
    pub paths: Vec<PathBuf>,
}

/// Runs a plan into the images that were [added](add_images), and publishes them.
pub(crate) fn write_images(
    mut outputs: Outputs<'_>,
    plan: &Plan,
    files: &Files,
    device: Device,
    task: &Task<'_>,
) -> Result<Written> {
    let input = watched(plan, files, &outputs);
    let device = task
        .compute(device, |options| plan.run(sources(files, &input), &mut outputs.sinks(), &mut |_| Ok(()), options))?;
    input.panel.iter().try_for_each(|panel| panel.complete(&files.input))?;
    Ok(Written { device, paths: outputs.commit(&input.drawings())? })
}
