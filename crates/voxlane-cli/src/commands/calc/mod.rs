//! `voxlane calc`.

mod formula;

use std::path::PathBuf;

use voxlane::{Arrays, Deferred, Error, Result, Source};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Palette, Panel};
use crate::task::Task;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane calc \"(a - b) / b\" a=after.tif b=before.tif -o change.tif\n  \
    voxlane calc \"uint8(where((a > 300) & (m != 0), 255, 0))\" a=cells.zarr m=mask.tif -o bright.zarr")]
pub(super) struct Args {
    /// Names, numbers, Python's operators, NumPy's functions such as sqrt, where and clip, and types such as float32
    #[arg(allow_hyphen_values = true)]
    formula: String,

    /// The image that each name stands for
    #[arg(required = true, value_name = "NAME=FILE", value_parser = parse_input)]
    inputs: Vec<(String, PathBuf)>,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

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

fn parse_input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| formula::is_name(name) && !path.is_empty());
    parts
        .map(|(name, path)| (name.into(), path.into()))
        .ok_or("give a name of letters and digits and a file, as in a=cells.tif")
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("calc", &args.shared, interrupt);
    let names = Vec::from_iter(args.inputs.iter().map(|(name, _)| &name[..]));
    if let Some((_, name)) = names.iter().enumerate().find(|(number, name)| names[..*number].contains(name)) {
        return Err(Error::argument("input", format!("{name} is given twice; give each file a name of its own")));
    }
    let open = |(_, path): &(String, PathBuf)| Ok(args.described.open(Arrays::of(path), &task)?.input);
    let files = args.inputs.iter().map(open).collect::<Result<Vec<_>>>()?;
    let inputs = Vec::from_iter(files.iter().map(|file| Deferred::input(file.outline())));
    let result = formula::parse(&args.formula, &names, &inputs)?;

    let named = Vec::from_iter(files.iter().map(|file| ("input", Some(file))));
    let outputs = Outputs::new(&task, &named, &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(result.fingerprint(&Vec::from_iter(&inputs)), &args.described);
    let (outline, meta) = (result.outline(), result.outline().meta());
    outputs.add(&args.output, outline.dtype, &outline.shape, &meta, args.files)?;
    outputs.show(outputs.has_preview().then(|| Panel::new("result", Palette::Grey, &outline.shape, &meta)));
    let given = Vec::from_iter(inputs.iter().zip(files.iter().map(|file| file as &dyn Source)));
    let device = task.compute(args.device.device, |options| result.run(&given, outputs.sinks()[0], options))?;
    let paths = outputs.commit(&[])?;
    task.finish(format_args!("{} of {} on {device}", text::shape(&outline.shape), outline.dtype), &paths);
    Ok(())
}
