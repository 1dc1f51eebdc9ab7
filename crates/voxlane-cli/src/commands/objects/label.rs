//! `voxlane label`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use voxlane::{
    Arrays, Connectivity, Criterion, Deferred, Distance, Function, Job, Label, Length, Options, Peaks, Plan,
};
use voxlane::{Error, Filter, Gaussian, Local, Morphology};
use voxlane::{Result, Scalar, Source, Term, Thresholding, Watershed, Window};

use super::labelled::{LabelOutput, Labelling};
use super::{Common, MaskFlag};
use crate::flags::parse;
use crate::interrupt::Interrupt;
use crate::planning::Files;
use crate::task::Task;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  \
    voxlane label cells.tif --threshold otsu --min-size 20 --split 4um -o labels.tif --preview labels.png\n  \
    voxlane label cells.tif --smooth 2um --background 20um --threshold otsu -o labels.tif\n  \
    voxlane label mask.nii.gz --connectivity 1 -o parts.nii.gz")]
pub(crate) struct Args {
    /// First smooth with a Gaussian of this sigma: 1 counts voxels, 2um is a length
    #[arg(long, requires = "threshold", value_name = "SIGMA", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    smooth: Vec<Length>,

    /// Then take off an uneven background, by a top-hat of a radius that is larger than any object's
    #[arg(long, requires = "threshold", value_name = "RADIUS", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    background: Vec<Length>,

    /// The objects are what lies above this: a number, or otsu, li, triangle or yen [default: the input is a mask or labels]
    #[arg(long, value_name = "LEVEL", allow_hyphen_values = true, value_parser = parse_level)]
    threshold: Option<Level>,

    /// Along how many axes neighbours may differ: 1 shares a face [default: all]
    #[arg(long, value_name = "N")]
    connectivity: Option<usize>,

    /// Leave out the objects of fewer voxels, before any are split
    #[arg(long, value_name = "VOXELS", default_value_t = 1)]
    min_size: u64,

    /// Split touching objects whose centres are farther apart than this: 3 counts voxels, 4um is a length
    #[arg(long, value_name = "RADIUS", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set, value_parser = parse::<Length>)]
    split: Vec<Length>,

    #[command(flatten)]
    mask: MaskFlag,

    #[command(flatten)]
    output: LabelOutput,

    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, Debug)]
enum Level {
    Value(f64),
    Chosen(Criterion),
}

fn parse_level(text: &str) -> Result<Level, &'static str> {
    let value = text.parse().ok().filter(|value: &f64| !value.is_nan()).map(Level::Value);
    value.or(text.parse().ok().map(Level::Chosen)).ok_or("give a number, or otsu, li, triangle or yen")
}

/// Plans the jobs of a chain along the command's axes.
struct Steps<'a> {
    args: &'a Args,
    files: &'a Files,
    warnings: RefCell<BTreeSet<String>>,
}

fn window(radius: &[Length]) -> Window {
    Window::reaching(radius, radius.len() == 1)
}

/// Names the flag that gave a step its lengths.
fn of_flag(flag: &'static str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Argument { name: "radius" | "sigma", problem } => Error::argument(flag, problem),
        other => other,
    }
}

impl Steps<'_> {
    fn plan(&self, job: &dyn Job, arrays: &Arrays<Deferred>) -> Result<Arc<Plan>> {
        let mut call = self.args.common.axes.call(self.files);
        call.arrays = arrays.map(|own| own.outline().clone());
        job.plan(&call).inspect(|plan| self.warnings.borrow_mut().extend(plan.warnings.clone())).map(Arc::new)
    }

    fn apply(&self, job: &dyn Job, arrays: Arrays<Deferred>) -> Result<Deferred> {
        Ok(Deferred::planned(self.plan(job, &arrays)?, &arrays)?.swap_remove(0))
    }

    fn label(&self) -> Label {
        Label::new().connectivity(self.args.connectivity.map_or(Connectivity::Full, Connectivity::Within))
    }

    fn peaks(&self) -> Peaks {
        Peaks::new(window(&self.args.split)).above(0.0)
    }

    /// The input without its noise and its background, and the mask.
    fn cleaned(&self) -> Result<Arrays<Deferred>> {
        let (Args { smooth, background, .. }, mut arrays) =
            (self.args, self.files.map(|file| Deferred::of(file.clone(), file.outline().meta)));
        if !smooth.is_empty() {
            arrays.input = self.apply(&Gaussian::of_lengths(smooth), arrays.clone()).map_err(of_flag("smooth"))?;
        }
        if !background.is_empty() {
            let tophat = Morphology::new(Filter::Tophat, Local::new(window(background), &[]));
            arrays.input = self.apply(&tophat, arrays.clone()).map_err(of_flag("background"))?;
        }
        Ok(arrays)
    }

    /// The objects before they are split.
    fn objects(&self, arrays: &Arrays<Deferred>) -> Result<Deferred> {
        let thresholding =
            Thresholding::new(if let Some(Level::Chosen(own)) = self.args.threshold { own } else { Criterion::Otsu });
        let plan = self.plan(&thresholding.keepdims(true), arrays)?;
        let level: Option<Term> = match self.args.threshold {
            Some(Level::Value(value)) => Some(value.into()),
            Some(Level::Chosen(_)) => Some(Deferred::planned(plan.clone(), arrays)?.swap_remove(0).into()),
            None => None,
        };
        let input = arrays.input.placed_as(&plan.input);
        let mut inside = level.map_or(Ok(input.clone()), |level| Function::Greater.of([input.into(), level]))?;
        if let Some(mask) = &arrays.mask {
            let outside = Term::Typed(Scalar::Int(0), inside.outline().dtype);
            inside = Function::Where.of([mask.as_mask_of(&plan)?.into(), inside.into(), outside])?;
        }
        self.apply(&self.label().min_size(self.args.min_size), Arrays::of(inside))
    }

    /// Floods the objects' depth from its peaks. What no water reaches stays an object.
    fn split(&self, objects: &Deferred, options: Options<'_>) -> Result<Deferred> {
        let objects = objects.stored(&[], options)?;
        let depth = self.apply(&Distance::new(), Arrays::of(objects.clone()))?.stored(&[], options)?;
        let (peaks, source) =
            (self.plan(&self.peaks(), &Arrays::of(depth.clone()))?, depth.source(Vec::new(), options.halved())?);
        let seeds = peaks.table(Arrays::of(&source as &dyn Source), options.halved())?;
        let flood =
            Watershed::new().connectivity(self.args.connectivity.map_or(Connectivity::Full, Connectivity::Within));
        let (count, relief) = (seeds.len() as i64, Function::Negative.of([depth.into()])?);
        let basins = self.apply(&flood.points(seeds), Arrays { mask: Some(objects.clone()), ..Arrays::of(relief) })?;
        // Each pair of an object and a basin gets a value of its own.
        let pairs = (&(&objects * (count + 1))? + &basins.stored(&[], options)?)?;
        self.apply(&self.label(), Arrays::of(pairs))
    }
}

pub(crate) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let (common, task) = (&args.common, &Task::new("label", &args.common.shared, interrupt));
    let paths = Arrays { mask: args.mask.mask.as_deref(), ..Arrays::of(&*common.input) };
    let files = &common.described.open_as(paths, args.threshold.is_none(), task)?;
    let steps = Steps { args, files, warnings: RefCell::default() };
    let Args { smooth, background, threshold, connectivity, min_size, split, .. } = args;
    let cleaned = steps.cleaned()?;
    let objects = steps.objects(&cleaned)?;
    if !split.is_empty() {
        for job in [&Distance::new() as &dyn Job, &steps.peaks()] {
            steps.plan(job, &Arrays::of(objects.clone())).map_err(of_flag("split"))?;
        }
    }
    steps.warnings.take().iter().for_each(|warning| task.warn(warning));
    let fingerprint = format!(
        "job: label\nsmooth: {smooth:?}\nbackground: {background:?}\nthreshold: {threshold:?}\n\
         connectivity: {connectivity:?}\nmin_size: {min_size}\nsplit: {split:?}\naxes: {:?}",
        common.axes
    );
    let labelling =
        Labelling { task, common, files, others: &[], outline: objects.outline(), fingerprint: Some(fingerprint) };
    args.output.write(labelling, &|sink, options| {
        // The threshold and the labels read it several times.
        let mut arrays = cleaned.clone();
        if !smooth.is_empty() || !background.is_empty() {
            arrays.input = arrays.input.stored(&[], options)?;
        }
        let objects = steps.objects(&arrays)?;
        if split.is_empty() { objects } else { steps.split(&objects, options)? }.run(&[], sink, options)
    })
}
