//! Reading the records of a file as boxes.

use std::path::Path;

use voxlane::{Array, Error, MAX_AXES, Result};

use super::box_columns::{BoxColumns, Span, simplified};
use super::dialect::{Dialect, SEMICOLON, Separator};
use super::excerpt;
use super::number::Number;
use super::records::{Cells, Record, Records};
use crate::input::Input;
use crate::stop::Stop;

/// The most records above the first box.
const MAX_TITLES: usize = 1000;
/// The names of a column that names the boxes. The first that a file has is taken.
const NAME_COLUMNS: [&str; 3] = ["name", "label", "id"];
/// Beyond it, `f64` lacks some whole numbers.
const MAX_INDEX: f64 = (1u64 << 53) as f64;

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
        let (input, stop) = (Input::open(path.as_ref())?, Stop::default());
        if !super::is_text(&input.head(crate::format::HEAD)?) {
            return Err(Error::format(&input.path, "this is not text; save the boxes as CSV"));
        }
        let separator = Dialect::detect(&input, &stop)?.separator;
        let is_header = |cells: &[String]| matches!(BoxColumns::named(cells), Ok(Some(_)));
        let mut rows = Rows {
            records: Records::of_table(&input, separator, &stop, is_header)?,
            record: Record::default(),
            separator,
        };
        let (layout, mut next) = Layout::find(&mut rows)?;
        let (mut corners, mut lines, mut names) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(row) = next {
            layout.append(&row, separator, &mut corners).map_err(|problem| rows.error(row.line, &problem))?;
            names.extend(layout.name.map(|(_, column)| row.cell(column).replace("\"\"", "\"")));
            lines.push(row.line);
            next = rows.read()?;
        }
        let corners = Array::from_slice(&corners, &[lines.len(), 2 * layout.columns.spans.len()])?;
        Ok(Self { corners, axes: layout.columns.axes, lines, names: layout.name.map(|(name, _)| (name.into(), names)) })
    }
}

/// A record's cells, up to the last that is not empty.
struct Row {
    line: u64,
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The columns that hold numbers.
    fn numeric(&self, separator: Separator) -> Vec<usize> {
        let is_number = |cell: &str| cell.contains(|c: char| c.is_ascii_digit()) && separator.number(cell).is_some();
        (0..self.cells.len()).filter(|&column| is_number(&self.cells[column])).collect()
    }
}

struct Rows<'a> {
    records: Records<'a>,
    record: Record,
    separator: Separator,
}

impl Rows<'_> {
    fn read(&mut self) -> Result<Option<Row>> {
        if !self.records.read(&mut self.record)? {
            return Ok(None);
        }
        let mut cells: Vec<String> = Cells::new(&self.record.text, self.separator).map(Into::into).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Ok(Some(Row { line: self.record.line, cells }))
    }

    fn error(&self, line: u64, problem: &str) -> Error {
        self.records.lines.error(line, problem)
    }
}

/// Where a row has what.
struct Layout {
    columns: BoxColumns,
    name: Option<(&'static str, usize)>,
    /// The header, or else the first box. No row is wider.
    model: Row,
    has_header: bool,
}

impl Layout {
    /// Reads past titles and the header, and gives the first box too.
    fn find(rows: &mut Rows<'_>) -> Result<(Self, Option<Row>)> {
        let (separator, mut above) = (rows.separator, None);
        for _ in 0..MAX_TITLES {
            let Some(row) = rows.read()? else { break };
            let numeric = row.numeric(separator);
            if numeric.len() > 1 || (numeric == [0] && row.cells.len() > 1) {
                // A line of one cell is a title.
                let layout = match above.filter(|above: &Row| above.cells.len() > 1) {
                    Some(header) => Self::under(header, numeric),
                    None => Self::bare(&row),
                };
                return Ok((layout.map_err(|(line, problem)| rows.error(line, &problem))?, Some(row)));
            }
            if let Ok(Some(_)) = BoxColumns::named(&row.cells) {
                let layout = Self::under(row, Vec::new()).map_err(|(line, problem)| rows.error(line, &problem))?;
                return Ok((layout, rows.read()?));
            }
            above = Some(row);
        }
        let remedy = "give a line for each box, with its starts and then its stops, as in 10,20,42,52";
        Err(match above {
            Some(row) => {
                rows.error(row.line, &format!("is {}, and no box is found; {remedy}", excerpt(&row.cells.join(","))))
            }
            None => rows.error(1, &format!("is the end, and there are no boxes; {remedy}")),
        })
    }

    /// That of a file with a header, whose first box has numbers in the columns `numeric`.
    fn under(header: Row, mut numeric: Vec<usize>) -> Result<Self, (u64, String)> {
        let find = |name| header.cells.iter().position(|cell| simplified(cell) == name).map(|column| (name, column));
        let name = NAME_COLUMNS.into_iter().find_map(find);
        // A column without a name numbers the rows.
        let is_other = |name: &str| name.is_empty() || NAME_COLUMNS.contains(&name);
        numeric.retain(|&column| !is_other(&simplified(header.cell(column))));
        let columns = BoxColumns::named(&header.cells)
            .and_then(|named| named.map_or_else(|| BoxColumns::unnamed(&header.cells, &numeric), Ok))
            .map_err(|problem| (header.line, problem))?;
        Ok(Self { columns, name, model: header, has_header: true })
    }

    /// That of a file without a header.
    fn bare(first: &Row) -> Result<Self, (u64, String)> {
        let used = Vec::from_iter((0..first.cells.len()).skip_while(|&column| first.cell(column).is_empty()));
        if !used.len().is_multiple_of(2) || used.len() > 2 * MAX_AXES {
            let problem = format!(
                "has {} cells, {}; give a start for each axis and then a stop for each, or add a header such as \
                 name,start_y,start_x,stop_y,stop_x",
                used.len(),
                excerpt(&first.cells.join(","))
            );
            return Err((first.line, problem));
        }
        let model = Row { line: first.line, cells: first.cells.clone() };
        Ok(Self { columns: BoxColumns::in_order(&used), name: None, model, has_header: false })
    }

    /// Appends the starts and stops of `row`. An error continues "line 7 ...".
    fn append(&self, row: &Row, separator: Separator, corners: &mut Vec<i64>) -> Result<(), String> {
        let Self { model, columns: BoxColumns { spans, .. }, .. } = self;
        let is_stray = |column| model.cell(column).is_empty() && !row.cell(column).is_empty();
        if row.cells.len() > model.cells.len() || (!self.has_header && (0..row.cells.len()).any(is_stray)) {
            let (own, text, line) = (row.cells.len(), excerpt(&row.cells.join(",")), model.line);
            let remedy = "give every row the same columns, and quote text that holds the separator";
            return Err(format!("has {own} cells, {text}, which do not match those of line {line}; {remedy}"));
        }
        let read = |column: usize| {
            index(row.cell(column), separator).map_err(|problem| {
                let name = if self.has_header { excerpt(model.cell(column)) } else { (column + 1).to_string() };
                format!("has {} in column {name}, {problem}", excerpt(row.cell(column)))
            })
        };
        for span in spans {
            corners.push(read(span.start)?);
        }
        for &Span { start, end, is_size } in spans {
            corners.push(read(end)? + if is_size { read(start)? } else { 0 });
        }
        Ok(())
    }
}

fn index(cell: &str, separator: Separator) -> Result<i64, &'static str> {
    let value = match separator.number(cell) {
        _ if cell.is_empty() => return Err("where a number belongs; complete the row or remove it"),
        None => return Err("which is not a number; correct it, or start the line with # and a space to skip it"),
        Some(Number::Plain(value) | Number::Marked { value, .. }) => value,
        Some(Number::Ambiguous { mark: '.', fraction, .. }) if separator != SEMICOLON => fraction,
        Some(Number::Ambiguous { .. }) => return Err("which may have decimals or thousands; write only digits"),
    };
    match value {
        _ if value.fract() != 0.0 => Err("which is not a whole number; give the index of a voxel"),
        _ if value.abs() >= MAX_INDEX => Err("which is too large; give the index of a voxel"),
        _ => Ok(value as i64),
    }
}
