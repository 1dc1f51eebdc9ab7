//! Reading a table whose named columns hold numbers or text.

use voxlane::{Error, Result};

use super::number::{self, Number};
use super::records::Cells;
use super::rows::{Plan, Rows};
use super::sheet::Sheet;
use crate::input::Input;
use crate::stop::Stop;
use crate::table::reader::{Cell, RowSource, VisitRow};

pub(crate) struct TextColumns {
    input: Input,
    stop: Stop,
    /// The names, with their places in a row.
    columns: Vec<(usize, String)>,
    /// For each place, the first cell that is no number, in words.
    texts: Vec<Option<String>>,
    plan: Plan,
}

fn sheet<'a>(input: &'a Input, stop: &'a Stop) -> Result<Sheet<'a>> {
    let is_header = |names: &[String]| names.iter().any(|name| ["x", "frame"].contains(&name.to_lowercase().as_str()));
    Sheet::open(
        input,
        stop,
        is_header,
        "no row of numbers follows; give a header such as frame,y,x and at least one row",
    )
}

impl TextColumns {
    /// Goes through the file to tell text from numbers.
    pub fn open(input: Input, stop: Stop) -> Result<Self> {
        let sheet = sheet(&input, &stop)?;
        let (names, separator) = (sheet.heading.names(), sheet.dialect.separator);
        if names.is_empty() {
            return Err(Error::format(&input.path, "the columns have no names; start with a header such as frame,y,x"));
        }
        // Words such as `true` stay words, and a long identifier keeps its digits.
        let is_number = |cell: &str| match separator.number(cell) {
            Some(Number::Plain(value)) => {
                (super::has_digit(cell) || !value.is_finite()) && !number::is_rounded(cell, value)
            }
            other => other.is_some(),
        };
        let plan = Plan { columns: sheet.heading.filled(), thousands: None };
        let (mut rows, mut texts) = (Rows::new(&sheet, &|_| false, plan.clone()), vec![None; names.len()]);
        while rows.advance()? {
            for (text, cell) in texts.iter_mut().zip(Cells::new(&rows.record.text, separator)) {
                if text.is_none() && !is_number(cell) {
                    *text = Some(format!("line {} has {}", rows.record.line, super::excerpt(cell)));
                }
            }
        }
        if rows.filled.end > names.len() {
            return Err(Error::format(&input.path, "the rows have more cells than the header; name every column"));
        }
        // A first column without a name only numbers the rows, as pandas writes them.
        let is_data =
            |&(place, name): &(usize, &String)| !name.is_empty() || (place > 0 && rows.filled.contains(&place));
        let columns = names.iter().enumerate().filter(is_data).map(|(place, name)| (place, name.clone())).collect();
        drop(rows);
        Ok(Self { input, stop, columns, texts, plan })
    }
}

impl RowSource for TextColumns {
    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(_, name)| name.replace("\"\"", "\"")).collect()
    }

    fn first_text(&self, column: usize) -> Option<String> {
        self.texts[self.columns[column].0].clone()
    }

    fn each_row(&mut self, visit: VisitRow<'_>) -> Result<bool> {
        let sheet = sheet(&self.input, &self.stop)?;
        let is_number = |place: usize| self.texts.get(place) == Some(&None);
        let (mut rows, mut cells) = (Rows::new(&sheet, &is_number, self.plan.clone()), Vec::new());
        while rows.advance()? {
            let mut texts = Cells::new(&rows.record.text, sheet.dialect.separator).enumerate();
            cells.clear();
            for &(place, _) in &self.columns {
                let text = texts.find(|own| own.0 == place).map_or("", |own| own.1);
                cells.push(match rows.values.get(place) {
                    _ if !is_number(place) => Cell::Text(rows.text(place)?),
                    Some(&value)
                        if text.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
                            && value.abs() <= number::MAX_EXACT =>
                    {
                        Cell::Whole(value as i64)
                    }
                    value => Cell::Real(value.copied().unwrap_or(f64::NAN)),
                });
            }
            visit(&mut cells)?;
        }
        self.input.check_unchanged()?;
        let found = rows.found_plan().map_err(|objection| objection.about(&self.input))?;
        Ok(std::mem::replace(&mut self.plan, found.clone()).thousands == found.thousands)
    }
}
