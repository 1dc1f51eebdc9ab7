//! Reading a table as boxes.

use std::path::Path;

use voxlane::{Array, MAX_AXES, Result};

use super::box_columns::{BoxColumns, Span, simplified};
use super::number::MAX_EXACT;
use super::records::Cells;
use super::rows::Rows;
use super::sheet::Sheet;
use super::{Objection, excerpt};
use crate::input::Input;
use crate::stop::Stop;

/// The names of a column that names the boxes. The first that a file has is taken.
const NAME_COLUMNS: [&str; 3] = ["name", "label", "id"];

/// The content of a file of boxes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Boxes {
    /// A row of `i64` for each box: its starts, slowest axis first, and then its stops.
    pub corners: Array,
    /// The letters of the axes, such as `yx`, if the header gives them.
    pub axes: Option<String>,
    /// The line of each box, from 1.
    pub lines: Vec<u64>,
    /// Which of the columns `name`, `label` and `id` the file has, and its text for each box.
    pub names: Option<(String, Vec<String>)>,
}

impl Boxes {
    /// Reads a file as [`read_boxes`](crate::table::read_boxes) does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::open(path.as_ref())?;
        let stop = Stop::default();
        let lack = "there are no boxes; give a line for each, with its starts and then its stops, as in 10,20,42,52";
        let sheet = Sheet::open(&input, &stop, |names| matches!(BoxColumns::named(names), Ok(Some(_))), lack)?;
        let columns = find_columns(&sheet).map_err(|objection| objection.about(&input))?;
        let names = sheet.heading.names();
        let find = |name| Some((name, names.iter().position(|own| simplified(own) == name)?));
        let named = NAME_COLUMNS.into_iter().find_map(find);
        let is_wanted = |column| columns.spans.iter().any(|span| [span.start, span.end].contains(&column));
        sheet.read(&is_wanted, |rows| {
            let (mut corners, mut lines, mut names) = (Vec::new(), Vec::new(), Vec::new());
            while rows.advance()? {
                let is_stray = |&column: &usize| !is_wanted(column) && sheet.heading.header.is_none();
                if let Some(column) = rows.filled.clone().find(is_stray) {
                    return Err(rows.refuse_cell(column, "which the first box lacks; give every row the same columns"));
                }
                append_box(rows, &columns.spans, &mut corners)?;
                names.extend(named.map(|(_, column)| rows.text(column)).transpose()?);
                lines.push(rows.record.line);
            }
            let corners = Array::from_slice(&corners, &[lines.len(), 2 * columns.spans.len()])?;
            Ok(Self { corners, axes: columns.axes.clone(), lines, names: named.map(|(name, _)| (name.into(), names)) })
        })
    }
}

fn find_columns(sheet: &Sheet<'_>) -> Result<BoxColumns, Objection> {
    let heading = &sheet.heading;
    let separator = sheet.dialect.separator;
    let first = heading.first_row.as_ref().map(|row| Cells::new(&row.record.text, separator).names());
    let first = first.unwrap_or_default();
    if let Some(header) = &heading.header {
        let names = &header.names;
        let is_corner = |&column: &usize| {
            let name = names.get(column).map(|name| simplified(name)).unwrap_or_default();
            separator.is_numeral(&first[column]) && !name.is_empty() && !NAME_COLUMNS.contains(&name.as_str())
        };
        let numeric = Vec::from_iter((heading.labels..first.len()).filter(is_corner));
        let columns = BoxColumns::named(names).transpose().unwrap_or_else(|| BoxColumns::unnamed(names, &numeric));
        return columns.map_err(|problem| Objection::new(header.line, problem));
    }
    // A header that fits neither the rows nor a box is no title.
    if let Some(title) = heading.titles.last().filter(|title| title.words > 1 && title.numbers == 0) {
        let names = Cells::new(&title.record.text, separator).names();
        BoxColumns::named(&names).map_err(|problem| Objection::new(title.record.line, problem))?;
    }
    let used = heading.filled();
    if used.len().is_multiple_of(2) && used.len() <= 2 * MAX_AXES {
        return Ok(BoxColumns::in_order(&Vec::from_iter(used)));
    }
    let problem = format!(
        "has {} cells, {}; give a start for each axis and then a stop for each, or add a header such as \
         name,start_y,start_x,stop_y,stop_x",
        used.len(),
        excerpt(&first.join(","))
    );
    Err(Objection::new(heading.first_line(), problem))
}

/// Appends the starts and stops of the current row.
fn append_box(rows: &Rows<'_>, spans: &[Span], corners: &mut Vec<i64>) -> Result<()> {
    let index = |column| match rows.finite(column)? {
        value if value.fract() != 0.0 => {
            Err(rows.refuse_cell(column, "which is not a whole number; give the index of a voxel"))
        }
        value if value.abs() >= MAX_EXACT => {
            Err(rows.refuse_cell(column, "which is too large; give the index of a voxel"))
        }
        value => Ok(value as i64),
    };
    for span in spans {
        corners.push(index(span.start)?);
    }
    for &Span { start, end, is_size } in spans {
        corners.push(index(end)? + if is_size { index(start)? } else { 0 });
    }
    Ok(())
}
