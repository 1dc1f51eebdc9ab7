//! The axes that a reduction keeps, and its results as images, as a table and in the preview.

use std::path::{Path, PathBuf};

use voxlane::{Array, DType, Error, Plan, Reach, Result, Stat};
use voxlane_io::Meta;
use voxlane_io::internal::is_table;

use crate::flags::OutputFlags;
use crate::outputs::{self, Outputs};
use crate::preview::{Chart, Drawing, Envelope, Note, Palette, Panel};
use crate::{table, text};

/// The axes that the results have.
pub(super) struct Kept {
    /// As the input calls them.
    names: Vec<String>,
    pub shape: Vec<usize>,
    meta: Meta,
}

impl Kept {
    pub fn new(plan: &Plan) -> Self {
        let input = plan.input.meta();
        let axes = Vec::from_iter((0..plan.reach.len()).filter(|&axis| plan.reach[axis] != Reach::Whole));
        let names = axes.iter().map(|&axis| input.name(axis)).collect();
        Self { names, shape: plan.outputs[0].outline.shape.clone(), meta: input.select(&axes) }
    }

    /// Where the table goes, or `None` if `output` names images.
    pub fn table_path<'a>(&self, output: Option<&'a Path>) -> Result<Option<&'a Path>> {
        let problem = match (output, self.shape.is_empty()) {
            (Some(path), _) if table::is_printed(path) || (is_table(path) && !outputs::is_pattern(path)) => {
                return Ok(output);
            }
            (None, true) => return Ok(Some(Path::new("-"))),
            (Some(_), false) => return Ok(None),
            (Some(path), true) => format!(
                "{path:?} names an image, but each result is a single value; keep some axes with --axis, or name one \
                 table: .csv, .tsv, .parquet, or - to print it"
            ),
            (None, false) => {
                let shape = text::shape(&self.shape);
                format!("it is needed for results of {shape} values; name an image or a table, or - to print one")
            }
        };
        Err(Error::argument("output", problem))
    }

    /// Starts an image. A format without a place for one of the axes, as PNG lacks time, takes them as a picture's.
    pub fn add_image(&self, outputs: &mut Outputs<'_>, path: &Path, dtype: DType, flags: OutputFlags) -> Result<()> {
        outputs.add(path, dtype, &self.shape, &self.meta, flags).or_else(|error| match error {
            Error::Argument { name: "path", .. } => {
                outputs.add(path, dtype, &self.shape, &Meta::plain(self.shape.len()), flags).map_err(|_| error)
            }
            other => Err(other),
        })
    }

    fn long_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|&axis| self.shape[axis] > 1)
    }

    pub fn is_picture(&self) -> bool {
        self.long_axes().count() > 1
    }

    /// The slices of a result, if it is a picture.
    pub fn panel(&self, stat: Stat) -> Option<Panel> {
        let is_spatial = self.long_axes().filter(|&axis| self.meta.is_spatial(axis)).count() > 1;
        let meta = if is_spatial { self.meta.clone() } else { Meta::plain(self.shape.len()) };
        self.is_picture().then(|| Panel::named(&stat.to_string(), Palette::of(stat), &self.shape, &meta, &self.names))
    }

    /// The slices of results that are pictures.
    pub fn draw_pictures(&self, stats: &[Stat], results: &[Array]) -> Vec<Box<dyn Drawing>> {
        let draw = |(&stat, array): (&Stat, &Array)| {
            let panel = self.panel(stat)?;
            panel.record(&vec![0; self.shape.len()], &array.view());
            Some(Box::new(panel) as _)
        };
        stats.iter().zip(results).filter_map(draw).collect()
    }

    /// Other results as lines, or as numbers.
    pub fn draw_lines(&self, stats: &[Stat], lines: &[Envelope]) -> Vec<Box<dyn Drawing>> {
        let all = stats.iter().map(Stat::to_string).zip(lines);
        if let Some(axis) = self.long_axes().next() {
            return all
                .map(|(stat, line)| Box::new(Chart::line(&stat, &self.names[axis], line.points())) as _)
                .collect();
        }
        let text = |(stat, line): (String, &Envelope)| Some(format!("{stat:<10}{}", text::number(line.first()?, 7)));
        let lines = Vec::from_iter(all.filter_map(text));
        if lines.is_empty() { Vec::new() } else { vec![Box::new(Note { title: "results", lines })] }
    }

    /// Makes a table with a column for each axis and for each statistic.
    pub fn commit_table(
        &self,
        outputs: Outputs<'_>,
        stats: &[Stat],
        results: &[Array],
        drawings: &[&dyn Drawing],
    ) -> Result<Vec<PathBuf>> {
        let rows = self.shape.iter().product();
        let indices = (0..self.shape.len()).map(|axis| table::indices(0..rows, &self.shape, axis));
        let indices = indices.collect::<Result<Vec<_>>>()?;
        let names = Vec::from_iter(self.names.iter().cloned().chain(stats.iter().map(Stat::to_string)));
        let columns = names.iter().zip(indices.iter().chain(results));
        let columns = columns.map(|(name, array)| Ok((name.as_str(), table::flat(array)?)));
        outputs.commit_table(&columns.collect::<Result<Vec<_>>>()?, drawings)
    }
}
