//! `voxlane regions`.

mod picture;
mod rows;
mod scan;
mod selection;

use std::path::PathBuf;

use clap::{ArgAction, ArgGroup};
use voxlane::{Arranged, Arrays, Feature, Meta, Plan, Reach, Result, Source};

use crate::flags::{DeviceFlag, PreviewFlag, Shared, parse_side};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::planning::{self, AxisFlags};
use crate::preview::{Drawing, Watched};
use crate::stat_flags::{
    ClipFlags, StatFlags, TextureFlags, check_distinct, parse_name, spelled_out, stat_help, texture_help,
};
use crate::task::Task;
use crate::text;
use picture::Slices;
use rows::Rows;
use scan::Scan;
use selection::Selection;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("regions").required(true)))]
#[command(after_help = "Examples:\n  \
    voxlane regions ct.nii.gz --labels seg.nii.gz --stat mean,median,centroid,volume -o table.csv\n  \
    voxlane regions scans/*.nrrd --labels masks/*.nrrd --stat mean,surface,sphericity -o cohort.csv\n  \
    voxlane regions video.tif --boxes boxes.csv --stat mean -o -")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames. Several give one table, with a column for the file
    #[arg(required_unless_present = "labels")]
    input: Vec<PathBuf>,

    #[arg(help = stat_help(false) + "; and " + &Feature::shapes() + &texture_help())]
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse_name::<Feature>)]
    stat: Vec<String>,

    /// The table to write: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// An image of whole numbers, one for each region; 0 is left out. For several inputs, one or one each
    #[arg(long, group = "regions", value_name = "FILE", num_args = 1..)]
    labels: Vec<PathBuf>,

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
    clipping: ClipFlags,

    #[command(flatten)]
    texture: TextureFlags,

    #[command(flatten)]
    axes: AxisFlags,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    device: DeviceFlag,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

/// The input's axes as the job sees them, with the regions' last.
struct Axes {
    names: Vec<String>,
    shape: Vec<usize>,
    meta: Meta,
    /// How many the regions lie in.
    spanned: usize,
}

impl Axes {
    fn new(plan: &Plan) -> Self {
        let meta = plan.input.meta();
        Self {
            names: plan.order.iter().map(|&axis| meta.name(axis)).collect(),
            shape: plan.order.iter().map(|&axis| plan.input.shape[axis]).collect(),
            meta: meta.select(&plan.order),
            spanned: plan.reach.iter().filter(|&&reach| reach == Reach::Whole).count(),
        }
    }

    /// What the volume of a region is measured in, by the geometry of `meta`.
    fn volume_unit(&self, meta: &Meta) -> String {
        match (&meta.unit, self.spanned.min(meta.spatial().len())) {
            (Some(unit), 1) => unit.clone(),
            (Some(unit), power @ 2..) => format!("{unit}^{power}"),
            _ if meta.voxel_size(&meta.spatial()) == 1.0 => "voxels".into(),
            _ => "the unnamed unit of the file's spacing".into(),
        }
    }
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("regions", &args.shared, interrupt);
    let features = spelled_out::<Feature>(&args.stat)?;
    check_distinct(&features)?;
    let selection = Selection::new(args)?;
    let scans = Scan::all(args, &selection, &task)?;
    let (others, named) =
        (Vec::from_iter(args.boxes.as_deref()), scans.iter().flat_map(|scan| planning::named(&scan.files)));
    let mut outputs = Outputs::new(&task, &Vec::from_iter(named), &others, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;

    // The preview shows the first scan. Its slices are kept as the job reads them, if it takes a file as it stands.
    let (Scan { files, plan, .. }, axes) = (&scans[0], Axes::new(&scans[0].plan));
    let arrange = |name| Some(Arranged::new(files.get(name)?, plan.arrangement(name)?));
    let (image, labels) = (arrange("input").expect("there is an input"), arrange("labels"));
    let labels = labels.as_ref().map(|labels| {
        let own_axes = labels.shape().iter().skip_while(|&&len| len == 1).count();
        Arranged::last_axes(labels, own_axes.max(axes.spanned))
    });
    let panel = || picture::panel(&axes, &[]);
    let watch = |name, file| {
        let is_plain = plan.arrangement(name).is_some_and(|own| own.is_identity());
        Watched { source: file, panel: (outputs.has_preview() && is_plain).then(panel) }
    };
    let (source, label_source) =
        (watch("input", &files.input), files.labels.as_ref().map(|file| watch("labels", file)));
    let sources =
        Arrays { labels: label_source.as_ref().map(|own| own as &dyn Source), ..planning::sources(files, &source) };
    let measure = |scan: &Scan<'_>, sources| {
        task.compute(args.device.device, |options| scan.plan.table(sources, options))
            .map_err(|error| scan.about(selection.with_line(error)))
    };
    let mut tables = vec![measure(&scans[0], sources)?];
    for scan in &scans[1..] {
        tables.push(measure(scan, planning::sources(&scan.files, &scan.files.input))?);
    }
    let device = tables[0].device();
    let rows = Rows::new(scans.iter().map(|scan| scan.name.as_deref()).zip(tables).collect(), &selection, &axes)?;
    if rows.is_empty() {
        task.warn("there are no regions, so the table has no rows");
    }

    let mut slices = outputs.has_preview().then(|| Slices {
        image: source.panel.unwrap_or_else(panel),
        labels: label_source.map(|own| own.panel.unwrap_or_else(panel)),
    });
    let mut drawn: Vec<Box<dyn Drawing + '_>> = Vec::new();
    if let Some(slices) = &mut slices {
        slices.aim(&rows, labels.as_ref().map(|own| own as &dyn Source), &axes, &task)?;
        slices.image.complete(&image)?;
        drawn.push(Box::new(slices.overlay(&rows)?));
        drawn.push(Box::new(picture::chart(&rows, &features)?));
    }
    let paths = outputs.commit_table(&rows.columns()?, &Vec::from_iter(drawn.iter().map(AsRef::as_ref)))?;
    let measured = files.labels.as_ref().filter(|_| !axes.meta.has_geometry()).map_or(&axes.meta, |file| file.meta());
    let name = |word: &String| match word.parse() {
        Ok(Feature::Volume) => format!("volume (in {})", axes.volume_unit(measured)),
        own => own.map_or(word.clone(), |feature| feature.to_string()),
    };
    task.finish(format_args!("{} of {rows} on {device}", text::join(args.stat.iter().map(name), ", ")), &paths);
    Ok(())
}
