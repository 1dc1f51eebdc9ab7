//! `voxlane link`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use voxlane::{Array, DType, Error, Link, Result, Table};
use voxlane_io::OpenOptions;
use voxlane_io::table::{Cells, Column, TableReader};

use crate::flags::{PreviewFlag, Shared};
use crate::interrupt::Interrupt;
use crate::outputs::Outputs;
use crate::preview::Paths;
use crate::task::Task;
use crate::{table, text};

const PARTICLE: &str = "particle";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  voxlane link spots.csv --max-distance 5 --gap 3 -o tracks.csv --preview tracks.png"
)]
pub(super) struct Args {
    /// The table of positions: CSV, TSV or Parquet, or - for standard input
    input: PathBuf,

    /// The longest step, in the positions' unit; one, or one per axis
    #[arg(short = 'd', long, required = true, value_name = "DISTANCE", value_delimiter = ',')]
    #[arg(action = clap::ArgAction::Set, allow_hyphen_values = true)]
    max_distance: Vec<f64>,

    /// A particle may be missing from so many frames in a row
    #[arg(long, default_value_t = 0, value_name = "FRAMES")]
    gap: u64,

    /// The table to write, with the column particle: .csv, .tsv, .parquet, or - to print it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The columns of the positions [default: z, y and x, or those of a centroid]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Option<Vec<String>>,

    /// The column that numbers the frames [default: frame, or t beside channels or planes]
    #[arg(long, value_name = "NAME")]
    time: Option<String>,

    /// Rows that differ in these columns are never joined [default: c and file]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    by: Option<Vec<String>>,

    #[command(flatten)]
    preview: PreviewFlag,

    #[command(flatten)]
    shared: Shared,
}

pub(super) fn run(args: &Args, interrupt: &Interrupt) -> Result<()> {
    let task = Task::new("link", &args.shared, interrupt);
    let link = Link::new(&args.max_distance).gap(args.gap);
    let link = link.columns(args.columns.clone()).time(args.time.clone()).by(args.by.clone());
    let inputs = [if args.input == Path::new("-") { Path::new("/dev/stdin") } else { &args.input }];
    let mut outputs = Outputs::new(&task, &[], &inputs, args.preview.preview.as_deref())?;
    outputs.add_table(&args.output)?;
    task.show_step("reading");
    let mut reader = TableReader::open(&args.input, &task.stopping(OpenOptions::new()))?;
    let fields = reader.fields().to_vec();
    let schema = Vec::from_iter(fields.iter().map(|field| (field.name.as_str(), field.dtype)));
    check_numbers(&link, &reader, &args.input)?;
    let mut keys = Keys::new(&link, &schema)?;

    // Rows that are not in the order of their frames are linked first, all at once.
    task.show_step("linking");
    let (time, mut linker) = (keys.columns[0].0, link.start());
    let mut known = None;
    if !fields[time].is_sorted {
        task.hold(
            "the positions of a table that is not sorted by frame",
            16 * (keys.columns.len() + 2) * reader.rows(),
            0,
        )?;
        let mut parts = Vec::new();
        reader.each_batch(None, &mut |batch| keys.of(&batch).map(|part| parts.push(part)))?;
        known = Some(linker.push(&Table::join(parts)?)?);
    }

    let kept = Vec::from_iter((0..schema.len()).filter(|&place| schema[place].0 != PARTICLE));
    let written = Vec::from_iter(kept.iter().map(|&place| schema[place]).chain([(PARTICLE, Some(DType::I64))]));
    let (mut paths, mut done) = (outputs.has_preview().then(Paths::default), 0);
    outputs.stream_columns(&written, |write| {
        reader.each_batch(known.is_none().then_some(time), &mut |batch| {
            let part = keys.of(&batch)?;
            let particles = match &known {
                Some(all) => all.view().slice(&[done], &[part.len()]).to_array()?,
                None => linker.push(&part)?,
            };
            done += part.len();
            if let Some(paths) = &mut paths {
                keys.draw(&part, &particles, paths)?;
            }
            let texts = Vec::from_iter(kept.iter().map(|&place| match &batch[place] {
                Cells::Text(cells) => cells.iter().map(String::as_str).collect(),
                Cells::Numbers(_) => Vec::new(),
            }));
            let columns = kept.iter().zip(&texts).map(|(&place, text)| match &batch[place] {
                Cells::Numbers(numbers) => Column::Numbers(numbers.view()),
                Cells::Text(_) => Column::Text(text),
            });
            write(&Vec::from_iter(columns.chain([Column::Numbers(particles.view())])))
        })
    })?;
    let paths = paths.map(Paths::finish);
    let files = outputs.commit(&Vec::from_iter(paths.iter().map(|paths| paths as _)))?;
    let summary = format!("{} from {}", text::count(linker.particles(), "track"), text::count(done, "row"));
    task.finish(summary, &files);
    Ok(())
}

/// Names the cell that keeps the time or a position from being a column of numbers.
fn check_numbers(link: &Link, reader: &TableReader, path: &Path) -> Result<()> {
    let as_numbers = reader.fields().iter().map(|field| (field.name.as_str(), field.dtype.or(Some(DType::F64))));
    let keys = Keys::new(link, &Vec::from_iter(as_numbers))?;
    for (place, name) in keys.columns.iter().take(1 + keys.axes) {
        if let Some(cell) = reader.first_text(*place) {
            return Err(Error::format(
                path,
                format!("{cell} for {name:?}, which is not a number; correct it, or leave it empty"),
            ));
        }
    }
    Ok(())
}

/// The columns that linking reads.
struct Keys {
    /// Their places and names, with the time first and the positions next.
    columns: Vec<(usize, String)>,
    axes: usize,
    /// The number that stands for each text.
    numbers: HashMap<String, i64>,
}

impl Keys {
    fn new(link: &Link, schema: &[(&str, Option<DType>)]) -> Result<Self> {
        let (names, axes) = link.needs(schema)?;
        let placed = |name: String| Some((schema.iter().position(|own| own.0 == name)?, name));
        Ok(Self { columns: names.into_iter().filter_map(placed).collect(), axes, numbers: HashMap::new() })
    }

    fn of(&mut self, batch: &[Cells]) -> Result<Table> {
        let mut number = |text: &String| {
            let next = self.numbers.len() as i64;
            *self.numbers.entry(text.clone()).or_insert(next)
        };
        let column = |(place, name): &(usize, String)| {
            let numbers = match &batch[*place] {
                Cells::Numbers(numbers) => numbers.clone(),
                Cells::Text(cells) => {
                    Array::from_slice(&Vec::from_iter(cells.iter().map(&mut number)), &[cells.len()])?
                }
            };
            Ok((name.clone(), numbers))
        };
        Table::new(self.columns.iter().map(column).collect::<Result<_>>()?)
    }

    /// Adds the last two positions, or the time and a single one.
    fn draw(&self, part: &Table, particles: &Array, paths: &mut Paths) -> Result<()> {
        let column = |place: usize| table::numbers(&part.columns()[place.min(part.columns().len() - 1)].1);
        let (frames, y, x) = (column(0)?, column(self.axes - 1)?, column(self.axes)?);
        for (row, particle) in table::numbers(particles)?.into_iter().enumerate() {
            paths.add(particle as i64, frames[row] as i64, [y[row], x[row]]);
        }
        Ok(())
    }
}
