//! `voxlane convert`.

use std::path::PathBuf;

use voxlane::{Array, Layout, Result, Sink, Source, ViewMut};
use voxlane_io::internal::slabs;

use crate::flags::{PreviewFlag, RawFlags, Shared};
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::{Palette, Panel};
use crate::task::Task;
use crate::text;

/// The bytes copied at a time without `--memory`. A gzipped file that fits is inflated straight into them.
const DEFAULT_BUFFER: u64 = 128 << 20;
/// Smaller pieces would save no memory worth having.
const MIN_BUFFER: u64 = 64 << 10;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    /// The file to write, whose ending chooses the format
    output: PathBuf,

    #[command(flatten)]
    raw: RawFlags,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("convert", &args.shared, interrupt);
    let input = task.open_with(&args.input, args.raw.options())?;
    let (dtype, shape, meta) = (input.dtype(), input.shape(), input.meta());

    let preview = args.preview.preview.as_deref();
    let mut outputs =
        Outputs::new(&task, &[("input", &input)], format!("job: convert\nraw input: {:?}", args.raw), preview)?;
    let panel = preview.map(|_| Panel::new("image", Palette::Grey, shape, meta));
    outputs.add(&args.output, dtype, shape, meta, panel)?;

    let buffer = args.shared.memory.unwrap_or(DEFAULT_BUFFER).clamp(MIN_BUFFER, isize::MAX as u64) as usize;
    task.with_threads(|| copy(&input, outputs.sinks()[0], buffer, &task))?;
    let files = outputs.commit(None)?;
    task.finish(format_args!("copied {} of {dtype}", text::shape(shape)), &files);
    Ok(())
}

fn copy(from: &dyn Source, to: &mut dyn Sink, buffer_bytes: usize, task: &Task<'_>) -> Result<()> {
    let (dtype, total) = (from.dtype(), from.shape().iter().product::<usize>());
    let most = (buffer_bytes / dtype.size()).min(total);
    let mut buffer = Array::zeros(dtype, &[most])?;
    let mut done = 0;
    for slab in slabs(from.shape(), most) {
        let mut part = ViewMut::from_bytes(buffer.as_bytes_mut(), Layout::c_order(dtype, &slab.shape)?)?;
        from.read(&slab.start, &mut part)?;
        to.write(&slab.start, &part.view())?;
        done += slab.elements();
        task.show_progress(done as u64, total as u64);
    }
    Ok(())
}
