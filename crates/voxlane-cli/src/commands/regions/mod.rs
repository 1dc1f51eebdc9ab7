//! `voxlane regions`.

mod picture;
mod rows;
mod selection;

use std::path::PathBuf;

use clap::{ArgAction, ArgGroup};
use voxlane::{Feature, Regions, Result, Source};
use voxlane_io::Meta;
use voxlane_io::table::{Column, time_column};

use crate::arranged::Arranged;
use crate::flags::{DeviceFlag, PreviewFlag, Shared, parse, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Drawing, Watched};
use crate::stat_flags::{StatFlags, SummaryFlags, check_distinct, with_stat_flags};
use crate::task::Task;
use crate::{axes, companion, text};
use picture::Slices;
use rows::Rows;
use selection::Selection;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("regions").required(true)))]
#[command(after_help = "Examples:\n  \
    voxlane regions ct.nii.gz --labels seg.nii.gz --stat mean,median,centroid,volume -o table.csv\n  \
    voxlane regions video.tif --boxes boxes.csv --stat mean -o -")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// Statistics, with commas: count, sum, mean, var, std, min, max, range, median, iqr, p0 to p100, mad, skew,
    /// kurtosis, mode, entropy, argmin, argmax, first, last; and centroid, bbox, volume
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse::<Feature>)]
    stat: Vec<Feature>,

    /// The table to write: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// An image of whole numbers, one for each region; 0 is left out
    #[arg(long, group = "regions", value_name = "FILE")]
    labels: Option<PathBuf>,

    /// A CSV file with a box on each line: start_y,start_x,stop_y,stop_x, or as its header says; stops are exclusive
    #[arg(long, group = "regions", value_name = "FILE")]
    boxes: Option<PathBuf>,

    /// Windows of this side in voxels over the spatial axes, or over the last of them as in 32,32
    #[arg(long, group = "regions", value_name = "SIZE", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = ArgAction::Set, value_parser = parse_side)]
    grid: Vec<usize>,

    /// The voxels from one window of --grid to the next: one number, or one per axis [default: their size]
    #[arg(long, conflicts_with_all = ["labels", "boxes"], value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = ArgAction::Set, value_parser = parse_side)]
    step: Vec<usize>,

    #[command(flatten)]
    rules: StatFlags,

    #[command(flatten)]
    summary: SummaryFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

/// The input's axes as the job sees them. The spatial ones come last, so that channels are frames wherever they lie.
struct Axes {
    /// For each, its number in the file.
    order: Vec<usize>,
    names: Vec<String>,
    shape: Vec<usize>,
    meta: Meta,
}

impl Axes {
    fn new(shape: &[usize], meta: &Meta) -> Self {
        let mut order = Vec::from_iter(0..shape.len());
        order.sort_by_key(|&axis| axes::is_spatial(meta, axis));
        let names = order.iter().map(|&axis| axes::name(meta, axis)).collect();
        Self { names, shape: order.iter().map(|&axis| shape[axis]).collect(), meta: meta.select(&order), order }
    }

    /// Reorders what [`companion::align`] gives.
    fn arrange(&self, aligned: &[Option<usize>]) -> Vec<Option<usize>> {
        self.order.iter().map(|&axis| aligned[axis]).collect()
    }

    /// The size of a voxel. Time and channels count as 1.
    fn spacing(&self) -> Vec<f64> {
        let step = |axis| if axes::is_spatial(&self.meta, axis) { self.meta.spacing[axis] } else { 1.0 };
        (0..self.shape.len()).map(step).collect()
    }

    /// What the volume of a region over the last `ndim` axes is measured in.
    fn volume_unit(&self, ndim: usize) -> String {
        match (&self.meta.unit, ndim.min(axes::spatial(&self.meta).len())) {
            (Some(unit), 1) => unit.clone(),
            (Some(unit), power @ 2..) => format!("{unit}^{power}"),
            _ if self.spacing().iter().all(|&step| step == 1.0) => "voxels".into(),
            _ => "the unnamed unit of the file's spacing".into(),
        }
    }
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("regions", &args.shared, interrupt);
    check_distinct(&args.stat)?;
    let input = args.described.relabel(task.open_with(&args.input, args.described.options())?)?;
    let axes = Axes::new(input.shape(), input.meta());
    let (label_file, mask_file) = (task.open_if(args.labels.as_deref())?, task.open_if(args.rules.mask.as_deref())?);
    let align = |name, file, stretches| {
        let order = axes.arrange(&companion::align(name, file, &input, stretches)?);
        companion::check(name, file, &input, args.summary.ignore_geometry, &task).map(|()| order)
    };
    let mask = mask_file.as_ref().map(|file| Ok(Arranged::new(file, align("mask", file, true)?))).transpose()?;
    let selection = match (&label_file, &args.boxes) {
        (Some(file), _) => Selection::labels(file, align("labels", file, false)?, &axes)?,
        (_, Some(path)) => Selection::boxes(path, &axes)?,
        _ => Selection::grid(&args.grid, &args.step, &axes)?,
    };
    let job = Regions::new(&args.stat);
    let job = with_stat_flags!(job.spacing(&axes.spacing()), &args.rules, mask.as_ref());

    let preview = args.preview.preview.as_deref();
    let inputs = [("input", Some(&input)), ("labels", label_file.as_ref()), ("mask", mask_file.as_ref())];
    let others = Vec::from_iter(args.boxes.as_deref());
    let mut outputs = Outputs::new(&task, &inputs, &others, preview)?;
    outputs.add_table(&args.output)?;

    let panel = || preview.map(|_| picture::panel(&axes, &[]));
    let arranged = Arranged::new(&input, axes.order.iter().copied().map(Some));
    let source = Watched { source: &arranged, panel: panel() };
    let (table, label_panel) =
        task.compute(args.device.device, |options| selection.measure(&job.options(options), &source, panel()))?;
    let device = table.device();
    let rows = Rows::new(table, &selection, &axes)?;
    if rows.regions == 0 {
        task.warn("there are no regions, so the table has no rows");
    }

    let mut slices = source.panel.map(|image| Slices { image, labels: label_panel });
    let mut drawn: Vec<Box<dyn Drawing + '_>> = Vec::new();
    if let Some(slices) = &mut slices {
        slices.aim(&rows, &axes, &task)?;
        slices.image.complete(&arranged)?;
        drawn.push(Box::new(slices.overlay(&rows)?));
        drawn.push(Box::new(picture::chart(&rows, &args.stat)?));
    }
    let mut columns = rows.columns()?;
    let time = input.times().map_or(Ok(None), |times| time_column(&columns, times, rows.frames))?;
    columns.extend(time.iter().map(|(name, values)| (*name, Column::Numbers(values.view()))));
    let files = outputs.commit_table(&columns, &Vec::from_iter(drawn.iter().map(AsRef::as_ref)))?;
    let name = |feature: &Feature| match feature {
        Feature::Volume => format!("volume (in {})", axes.volume_unit(selection.ndim())),
        other => other.to_string(),
    };
    task.finish(format_args!("{} of {rows} on {device}", text::join(args.stat.iter().map(name), ", ")), &files);
    Ok(())
}
