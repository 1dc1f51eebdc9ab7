//! `voxlane reduce`.

mod kept;
mod traced;

use std::path::PathBuf;

use voxlane::{Array, Reduce, Result, Sink, Source, Stat};

use crate::arranged::Arranged;
use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared, parse};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::preview::{Envelope, Palette, Panel, Watched};
use crate::stat_flags::{StatFlags, SummaryFlags, check_distinct, with_stat_flags};
use crate::task::Task;
use crate::{axes, companion, text};
use kept::Kept;
use traced::Traced;

/// The working memory with which a reduction goes at a fair pace.
const LEAST_MEMORY: usize = 16 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  voxlane reduce stack.tif --axis 0 --stat median -o background.tif\n  \
                        voxlane reduce bold.nii.gz --axis z,y,x --stat mean,std --mask brain.nii.gz -o course.csv")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// Statistics, with commas: count, sum, mean, var, std, min, max, range, median, iqr, p0 to p100, mad, skew,
    /// kurtosis, mode, entropy, argmin, argmax, first, last
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse::<Stat>)]
    stat: Vec<Stat>,

    /// An image, in whose name {stat} stands for each statistic's; or a table: .csv, .tsv, .parquet, or - to print it
    /// [default: - if no axis is left]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The axes to reduce, by letter or number, as in t or y,x [default: all]
    #[arg(long, alias = "axes", allow_hyphen_values = true)]
    axis: Option<String>,

    #[command(flatten)]
    rules: StatFlags,

    #[command(flatten)]
    summary: SummaryFlags,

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
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let (shape, meta) = (input.shape(), input.meta());
    let all = || Ok(Vec::from_iter(0..shape.len()));
    let reduced = args.axis.as_deref().map_or_else(all, |list| axes::resolve("axis", meta, list))?;
    let kept = Kept::new(shape, meta, &reduced);

    let mask_file = task.open_if(args.rules.mask.as_deref())?;
    let mask = mask_file.as_ref().map(|file| {
        companion::check("mask", file, &input, args.summary.ignore_geometry, &task)?;
        Ok(Arranged::new(file, companion::align("mask", file, &input, true)?))
    });
    let mask = mask.transpose()?;
    let job = Reduce::new(&args.stat).axes(&Vec::from_iter(reduced.iter().map(|&axis| axis as isize)));
    let job = with_stat_flags!(job, &args.rules, mask.as_ref());
    let types = job.result_types(shape, input.dtype())?;

    let preview = args.preview.preview.as_deref();
    let mut outputs = Outputs::new(&task, &[("input", Some(&input)), ("mask", mask_file.as_ref())], &[], preview)?;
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

    let source = Watched { source: &input, panel: preview.map(|_| Panel::new("input", Palette::Grey, shape, meta)) };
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
        let (job, mut sinks) = (job.options(options), outputs.sinks());
        sinks.extend(results.iter_mut().map(|array| array as &mut dyn Sink));
        if !is_traced {
            return job.run_into(&source, &mut sinks);
        }
        let mut traced = Vec::from_iter(sinks.into_iter().zip(&mut lines).map(|(sink, line)| Traced { sink, line }));
        job.run_into(&source, &mut Vec::from_iter(traced.iter_mut().map(|own| own as &mut dyn Sink)))
    })?;

    source.panel.iter().try_for_each(|panel| panel.complete(&input))?;
    let drawn = match preview {
        None => Vec::new(),
        Some(_) if is_traced => kept.draw_lines(&args.stat, &lines),
        Some(_) => kept.draw_pictures(&args.stat, &results),
    };
    let drawings = Vec::from_iter(source.drawings().into_iter().chain(drawn.iter().map(AsRef::as_ref)));
    let files = match table {
        Some(_) => kept.commit_table(outputs, &args.stat, &results, &drawings)?,
        None => outputs.commit(&drawings)?,
    };
    let (stats, letters) = (text::join(&args.stat, ", "), axes::letters(meta, &reduced));
    task.finish(format_args!("{stats} along {letters} of {} on {device}", text::shape(shape)), &files);
    Ok(())
}
