//! `voxlane reduce`.

mod kept;
mod traced;

use std::path::PathBuf;

use voxlane::{Array, Arrays, Reach, Reduce, Result, Sink, Stat};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::planning::{self, AxisFlags};
use crate::preview::Envelope;
use crate::stat_flags::{ClipFlags, StatFlags, check_distinct, stat_help, with_stat_flags};
use crate::task::Task;
use crate::text;
use kept::Kept;
use traced::Traced;

/// The working memory with which a reduction goes at a fair pace.
const LEAST_MEMORY: usize = 16 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  voxlane reduce stack.tif --axis 0 --stat median -o background.tif\n  \
                        voxlane reduce darks.fits --axis 0 --stat mean --clip 3 -o master.tif\n  \
                        voxlane reduce bold.nii.gz --axis z,y,x --stat mean,std --mask brain.nii.gz -o course.csv")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    #[arg(help = stat_help(false))]
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse::<Stat>)]
    stat: Vec<Stat>,

    /// An image, in whose name {stat} stands for each statistic's; or a table: .csv, .tsv, .parquet, or - to print it
    /// [default: - if no axis is left]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    rules: StatFlags,

    #[command(flatten)]
    clipping: ClipFlags,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    files: OutputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("reduce", &args.shared, interrupt);
    check_distinct(&args.stat)?;
    let files =
        args.described.open(Arrays { mask: args.rules.missing.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let job = args.clipping.clip().into_iter().fold(Reduce::new(&args.stat), Reduce::clip);
    let plan = args.axes.plan(&with_stat_flags!(job, &args.rules), &files, &task)?;
    let (kept, types) = (Kept::new(&plan), Vec::from_iter(plan.outputs.iter().map(|output| output.outline.dtype)));

    let preview = args.preview.preview.as_deref();
    let mut outputs =
        Outputs::new(&task, &planning::named(&files), &[], preview)?.resumable(plan.fingerprint(), &args.described);
    let table = kept.table_path(args.output.as_deref())?;
    if let Some(path) = table {
        args.files.check_unused()?;
        outputs.add_table(path)?;
    } else if let Some(pattern) = &args.output {
        for ((path, &dtype), &stat) in outputs::name_each(pattern, &args.stat)?.iter().zip(&types).zip(&args.stat) {
            kept.add_image(&mut outputs, path, dtype, args.files)?;
            outputs.show(preview.and_then(|_| kept.panel(stat)));
        }
    }

    let source = planning::watched(&plan, &files, &outputs);
    // A table needs the results whole, and an index for each axis.
    let rows = kept.shape.iter().product::<usize>();
    if table.is_some() {
        let row = 8 * kept.shape.len() + types.iter().map(|dtype| dtype.size()).sum::<usize>();
        task.hold("the table", rows.saturating_mul(row), LEAST_MEMORY)?;
    }
    let results = types.iter().filter(|_| table.is_some()).map(|&dtype| Array::zeros(dtype, &kept.shape));
    let mut results = results.collect::<Result<Vec<_>>>()?;
    let is_traced = preview.is_some() && !kept.is_picture();
    let mut lines = if is_traced { vec![Envelope::new(rows); types.len()] } else { Vec::new() };
    let device = task.compute(args.device.device, |options| {
        let run =
            |sinks: &mut [&mut dyn Sink]| plan.run(planning::sources(&files, &source), sinks, &mut |_| Ok(()), options);
        let mut sinks = outputs.sinks();
        sinks.extend(results.iter_mut().map(|array| array as &mut dyn Sink));
        if !is_traced {
            return run(&mut sinks);
        }
        let mut traced = Vec::from_iter(sinks.into_iter().zip(&mut lines).map(|(sink, line)| Traced { sink, line }));
        run(&mut Vec::from_iter(traced.iter_mut().map(|own| own as &mut dyn Sink)))
    })?;

    source.panel.iter().try_for_each(|panel| panel.complete(&files.input))?;
    let drawn = match preview {
        None => Vec::new(),
        Some(_) if is_traced => kept.draw_lines(&args.stat, &lines),
        Some(_) => kept.draw_pictures(&args.stat, &results),
    };
    let drawings = Vec::from_iter(source.drawings().into_iter().chain(drawn.iter().map(AsRef::as_ref)));
    let paths = match table {
        Some(_) => kept.commit_table(outputs, &args.stat, &results, &drawings)?,
        None => outputs.commit(&drawings)?,
    };
    let reduced = (0..plan.reach.len()).filter(|&axis| plan.reach[axis] == Reach::Whole);
    let letters = text::join(reduced.map(|axis| plan.input.letter(axis)), ",");
    let (stats, shape) = (text::join(&args.stat, ", "), text::shape(&plan.input.shape));
    task.finish(format_args!("{stats} along {letters} of {shape} on {device}"), &paths);
    Ok(())
}
