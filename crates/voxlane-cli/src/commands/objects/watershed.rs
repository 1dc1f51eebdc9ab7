//! `voxlane watershed`.

use std::path::PathBuf;

use voxlane::{Arrays, Connectivity, Result, Watershed};

use super::labelled::{LabelOutput, Labelling};
use super::{Common, MaskFlag};
use crate::interrupt::Interrupt;
use crate::planning;
use crate::task::Task;

#[derive(clap::Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("sources").required(true)))]
#[command(
    after_help = "Example:\n  voxlane watershed membranes.tif --markers nuclei.tif --mask tissue.tif -o cells.tif"
)]
pub(crate) struct Args {
    /// An image of labels, from which the water comes
    #[arg(long, group = "sources", value_name = "FILE")]
    markers: Option<PathBuf>,

    /// A text table with a column of indices for each axis, as voxlane peaks writes it
    #[arg(long, group = "sources", value_name = "FILE")]
    points: Option<PathBuf>,

    /// Along how many axes neighbours may differ: 1 shares a face
    #[arg(long, default_value_t = 1, value_name = "N")]
    connectivity: usize,

    #[command(flatten)]
    mask: MaskFlag,

    #[command(flatten)]
    output: LabelOutput,

    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let (common, task) = (&args.common, &Task::new("watershed", &args.common.shared, interrupt));
    let paths =
        Arrays { mask: args.mask.mask.as_deref(), labels: args.markers.as_deref(), ..Arrays::of(&*common.input) };
    let (files, points) =
        (&common.described.open(paths, task)?, args.points.as_ref().map(voxlane_io::table::read_points).transpose()?);
    let job = points
        .into_iter()
        .fold(Watershed::new().connectivity(Connectivity::Within(args.connectivity)), Watershed::points);
    let (plan, others) = (common.plan(&job, files, task)?, &Vec::from_iter(args.points.as_deref()));
    let labelling =
        Labelling { task, common, files, others, outline: &plan.outputs[0].outline, fingerprint: plan.fingerprint() };
    args.output.write(labelling, &|sink, options| {
        plan.run(planning::sources(files, &files.input), &mut [sink], &mut |_| Ok(()), options)
    })
}
