//! `voxlane peaks`.

use std::path::PathBuf;

use voxlane::{Length, Peaks, Result, Window};

use super::{Common, MaskFlag};
use crate::flags::parse;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::task::Task;
use crate::{planning, table};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  voxlane peaks spots.tif --radius 2um --above 300 -o spots.csv")]
pub(crate) struct Args {
    /// Nothing within this is higher than a peak: 3 counts voxels, 2um is a length; one radius, or one per axis
    #[arg(short, long, required = true, value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    radius: Vec<Length>,

    /// Only higher peaks count [default: the least value]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    above: Option<f64>,

    /// The table to write: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    mask: MaskFlag,

    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("peaks", &args.common.shared, interrupt);
    let files = args.common.open(&args.mask, &task)?;
    let job =
        args.above.into_iter().fold(Peaks::new(Window::reaching(&args.radius, args.radius.len() == 1)), Peaks::above);
    let plan = args.common.plan(&job, &files, &task)?;
    let mut outputs = Outputs::new(&task, &planning::named(&files), &[], None)?;
    outputs.add_table(&args.output)?;
    let peaks = task
        .compute(args.common.device.device, |options| plan.table(planning::sources(&files, &files.input), options))?;
    let columns = peaks
        .columns()
        .iter()
        .map(|(name, column)| Ok((&name[..], table::flat(column)?)))
        .collect::<Result<Vec<_>>>()?;
    task.finish(format_args!("{} peaks on {}", peaks.len(), peaks.device()), &outputs.commit_table(&columns, &[])?);
    Ok(())
}
