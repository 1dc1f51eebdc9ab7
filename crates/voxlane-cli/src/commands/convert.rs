//! `voxlane convert`.

use std::path::PathBuf;

use voxlane::{Device, Result, Source};

use crate::flags::{OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Palette, Panel};
use crate::task::Task;
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The file to write, whose ending chooses the format
    output: PathBuf,

    /// Copy a YUV video as grey, as jobs read it, rather than in colour
    #[arg(long, visible_alias = "grey")]
    gray: bool,

    #[command(flatten)]
    described: InputFlags,

    #[command(flatten)]
    files: OutputFlags,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("convert", &args.shared, interrupt);
    let input = args.described.relabel(task.open_with(&args.input, args.described.options().color(!args.gray))?)?;
    let (dtype, shape, meta) = (input.dtype(), input.shape(), input.meta());

    let preview = args.preview.preview.as_deref();
    let mut outputs = Outputs::new(&task, &[("input", Some(&input))], &[], preview)?
        .resumable(Some("job: convert".into()), &args.described);
    outputs.add(&args.output, dtype, shape, meta, args.files)?;
    outputs.show(preview.map(|_| Panel::new("image", Palette::Grey, shape, meta)));

    task.compute(Device::Cpu, |options| voxlane::copy(&input, outputs.sinks()[0], options))?;
    let files = outputs.commit(&[])?;
    task.finish(format_args!("copied {} of {dtype}", text::shape(shape)), &files);
    Ok(())
}
