//! `voxlane threshold`.

use voxlane::{Array, Criterion, Result, Thresholding};

use super::{Common, MaskFlag};
use crate::flags::parse;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::task::Task;
use crate::{planning, table};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  voxlane threshold cells.tif --method triangle")]
pub(crate) struct Args {
    /// otsu, li, triangle or yen
    #[arg(long, default_value = "otsu", value_parser = parse::<Criterion>)]
    method: Criterion,

    /// The table to write, with a row for each frame: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: std::path::PathBuf,

    #[command(flatten)]
    mask: MaskFlag,

    #[command(flatten)]
    common: Common,
}

pub(crate) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("threshold", &args.common.shared, interrupt);
    let files = args.common.open(&args.mask, &task)?;
    let plan = args.common.plan(&Thresholding::new(args.method), &files, &task)?;
    let mut outputs = Outputs::new(&task, &planning::named(&files), &[], None)?;
    outputs.add_table(&args.output)?;
    let (outline, sources) = (&plan.outputs[0].outline, planning::sources(&files, &files.input));
    let mut levels = Array::zeros(outline.dtype, &outline.shape)?;
    let device = task.compute(args.common.device.device, |options| {
        plan.run(sources, &mut [&mut levels], &mut |_| Ok(()), options)
    })?;
    let index = |axis| {
        Ok((outline.meta().name(axis), table::indices(0..outline.shape.iter().product(), &outline.shape, axis)?))
    };
    let mut numbers = (0..outline.shape.len()).map(index).collect::<Result<Vec<_>>>()?;
    numbers.push(("threshold".into(), levels));
    let columns =
        numbers.iter().map(|(name, column)| Ok((&name[..], table::flat(column)?))).collect::<Result<Vec<_>>>()?;
    task.finish(format_args!("threshold by {} on {device}", args.method), &outputs.commit_table(&columns, &[])?);
    Ok(())
}
