//! `voxlane info`, which reads only the header.

use std::path::PathBuf;

use indicatif::HumanBytes;
use serde_json::{Value, json};
use voxlane::{Arrays, Result, Source};
use voxlane_io::{Dataset, Series};

use crate::input::InputFlags;
use crate::interrupt::Interrupt;
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The image
    file: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    described: InputFlags,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let interrupt = interrupt.clone();
    args.described.check_choices(&Arrays::of(args.file.as_path()))?;
    let (contents, file) = args.described.options().stop_when(move || interrupt.has_arrived()).survey(&args.file);
    // Without a choice among several images, their list is the answer.
    let is_list = file.is_err() && contents.series.len() > 1 && !args.described.has_series();
    let file = (!is_list).then(|| args.described.relabel(file?)).transpose()?;
    if args.json {
        let mut object = file.as_ref().map_or_else(|| json!({}), json);
        if contents.series.len() > 1 {
            let entry = |series: &Series| json!({"name": series.name, "about": series.about});
            object["series"] = contents.series.iter().map(entry).collect();
        }
        if contents.levels.len() > 1 {
            object["levels"] = json!(contents.levels);
        }
        return text::answer(object.to_string());
    }
    let mut rows = file.as_ref().map(table).unwrap_or_default();
    if contents.series.len() > 1 && !args.described.has_series() {
        rows.extend(numbered("series", contents.series.iter().map(Series::to_string)));
    }
    if contents.levels.len() > 1 {
        rows.extend(numbered("levels", contents.levels.iter().map(|shape| text::shape(shape))));
    }
    text::answer(text::join(rows.iter().map(|(name, value)| format!("{name:<11}{value}")), "\n"))
}

/// A line of the table: its heading and its value.
type Row = (&'static str, String);

fn numbered(heading: &'static str, values: impl Iterator<Item = String>) -> impl Iterator<Item = Row> {
    values
        .enumerate()
        .map(move |(number, value)| (if number == 0 { heading } else { "" }, format!("{number}: {value}")))
}

fn json(file: &Dataset) -> Value {
    let meta = file.meta();
    let mut object = json!({
        "format": file.format().to_string(),
        "shape": file.shape(),
        "dtype": file.dtype().name(),
        "axes": meta.axes,
        "spacing": meta.spacing,
        "unit": meta.unit,
        "time_unit": meta.time_unit,
        "affine": meta.affine,
    });
    if let Some(times) = meta.times.as_deref() {
        object["times"] = times.into();
    }
    object
}

fn table(file: &Dataset) -> Vec<Row> {
    let meta = file.meta();
    let step = |axis: usize| {
        let unit = match meta.letter(axis) {
            't' => meta.time_unit.as_ref(),
            _ => meta.unit.as_ref().filter(|_| meta.is_spatial(axis)),
        };
        text::number(meta.spacing[axis], 6) + &unit.map(|unit| format!(" {unit}")).unwrap_or_default()
    };
    let bytes = file.shape().iter().fold(file.dtype().size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
    let mut rows = vec![
        ("format", file.format().to_string()),
        ("axes", text::join(meta.axes.chars(), ", ")),
        ("shape", text::shape(file.shape())),
        ("spacing", text::join((0..meta.axes.len()).map(step), " x ")),
        ("type", file.dtype().to_string()),
        ("in memory", HumanBytes(bytes).to_string()),
    ];
    rows.extend(meta.times.as_deref().and_then(timing).map(|timing| ("times", timing)));
    if let Some(affine) = meta.affine {
        let cells = affine.map(|row| row.map(|value| text::number(value, 6)));
        let width = cells.as_flattened().iter().map(String::len).max().unwrap_or(0);
        let lines = cells.map(|row| text::join(row.map(|cell| format!("{cell:>width$}")), "  "));
        rows.extend(["affine", "", "", ""].into_iter().zip(lines));
    }
    rows
}

/// As in `0 to 1.9 s, in steps of 0.1 to 1.1 s`, if there are several frames.
fn timing(times: &[f64]) -> Option<String> {
    let steps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let (least, most) = (steps().reduce(f64::min)?, steps().reduce(f64::max)?);
    let [last, least, most] = [*times.last()?, least, most].map(|seconds| text::number(seconds, 6));
    let steps = if least == most { least } else { format!("{least} to {most}") };
    Some(format!("0 to {last} s, in steps of {steps} s"))
}
