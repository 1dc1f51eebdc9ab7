//! `voxlane local`.

use std::path::PathBuf;

use voxlane::{Arranged, Arrays, Result, Stat};

use crate::flags::{DeviceFlag, OutputFlags, PreviewFlag, Shared};
use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::outputs::{self, Outputs};
use crate::planning::{self, AxisFlags, Written};
use crate::preview::{Palette, Panel, Watched, Zoom};
use crate::stat_flags::{
    StatFlags, TextureFlags, parse_name, stat_help, texture_help, with_stat_flags, with_texture_flags,
};
use crate::task::Task;
use crate::text;
use crate::window_flags::WindowFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    voxlane local t1.nii.gz --radius 3mm --stat median,std -o t1_{stat}.nii.gz\n  \
    voxlane local ct.nii.gz --mask seg.nii.gz --size 5 --stat glcm --bin-width 25 -o ct_{stat}.nii.gz")]
pub(super) struct Args {
    /// The image: a file, a folder, or a quoted pattern of frames
    input: PathBuf,

    #[arg(help = stat_help(true) + &texture_help())]
    #[arg(short, long, required = true, value_delimiter = ',', value_parser = parse_name::<Stat>)]
    stat: Vec<String>,

    /// The file to write; {stat} in it stands for each statistic's name
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    window: WindowFlags,

    #[command(flatten)]
    rules: StatFlags,

    #[command(flatten)]
    texture: TextureFlags,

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
    let task = Task::new("local", &args.shared, interrupt);
    let stats = Stat::named(&args.stat)?;
    let paths = outputs::name_each(&args.output, &stats)?;
    let files =
        args.described.open(Arrays { mask: args.rules.missing.mask.as_deref(), ..Arrays::of(&args.input) }, &task)?;
    let (job, footprint) = args.window.job(&stats, &task)?;
    let plan =
        args.axes.plan(&with_stat_flags!(with_texture_flags!(job, &args.texture), &args.rules), &files, &task)?;

    let inputs = [planning::named(&files), vec![("footprint", footprint.as_ref())]].concat();
    let outputs = Outputs::new(&task, &inputs, &[], args.preview.preview.as_deref())?;
    let mut outputs = outputs.resumable(plan.fingerprint(), &args.described);
    let mask = files.mask.as_ref().zip(plan.arrangement("mask")).filter(|_| outputs.has_preview());
    let mask = mask.map(|(file, arrangement)| Arranged::new(file, arrangement));
    let zoom =
        mask.as_ref().map(|mask| task.aside(|options| Zoom::on(mask, &plan.input.shape, options))).transpose()?;
    let Written { device, paths } = match mask.as_ref().zip(zoom.flatten()) {
        Some((mask, zoom)) => {
            let meta = plan.input.meta();
            let panel = |title: &str, palette| Panel::zoomed(&zoom, title, palette, &meta);
            for (path, output) in paths.iter().zip(&plan.outputs) {
                outputs.add(path, output.outline.dtype, &output.outline.shape, &output.outline.meta(), args.files)?;
                outputs.show(Some(panel(&output.name, Palette::Viridis)));
            }
            let (input, inside) = (
                Watched { source: &files.input, panel: Some(panel("input", Palette::Grey)) },
                panel("", Palette::Grey),
            );
            let device = task.compute(args.device.device, |options| {
                plan.run(planning::sources(&files, &input), &mut outputs.sinks(), &mut |_| Ok(()), options)
            })?;
            let anatomy = input.panel.as_ref().expect("it was given one");
            anatomy.complete(&files.input).and_then(|()| inside.complete(mask))?;
            outputs.panels().for_each(|map| map.lay_over(anatomy, &inside));
            Written { device, paths: outputs.commit(&input.drawings())? }
        }
        None => {
            planning::add_images(&mut outputs, &plan, &paths, args.files, "")?;
            planning::write_images(outputs, &plan, &files, args.device.device, &task)?
        }
    };
    let (stats, shape) = (text::join(&args.stat, ", "), text::shape(&plan.input.shape));
    task.finish(format_args!("{stats} of {shape} on {device}"), &paths);
    Ok(())
}
