//! The one reader of tables, which gives their rows as numbers.

use voxlane::{Error, Result};

use super::as_text;
use super::comments::{IsHeader, Kept};
use super::dialect::Dialect;
use super::heading::Heading;
use super::records::Records;
use super::rows::{Plan, Rows};
use crate::format::HEAD;
use crate::input::Input;
use crate::stop::Stop;

/// A table whose separator and header are known.
pub(super) struct Sheet<'a> {
    pub input: &'a Input,
    pub stop: &'a Stop,
    pub dialect: Dialect,
    pub kept: Kept,
    pub heading: Heading,
}

impl<'a> Sheet<'a> {
    /// `lack` is the message for a file without rows or a known header.
    pub fn open(input: &'a Input, stop: &'a Stop, is_header: IsHeader, lack: &str) -> Result<Self> {
        if as_text(&input.head(HEAD)?).is_none() {
            return Err(Error::format(&input.path, "this is not text in UTF-8; save it as CSV in that encoding"));
        }
        let dialect = Dialect::detect(input, stop)?;
        let records = |kept| Records::new(input, dialect.separator, kept, stop);
        let kept = Kept::find(records(Kept::All), dialect.separator, is_header)?;
        let heading = Heading::read(records(kept), dialect.separator, is_header, lack)?;
        Ok(Self { input, stop, dialect, kept, heading })
    }

    /// Lets `collect` go through all rows, whose wanted columns must hold numbers. The first pass takes its plan from
    /// the first row. Where that turns out wrong, a second knows better.
    pub fn read<T>(
        &self,
        is_wanted: &dyn Fn(usize) -> bool,
        collect: impl Fn(&mut Rows<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut plan = Plan { columns: self.heading.filled(), thousands: None };
        for _ in 0..2 {
            let mut rows = Rows::new(self, is_wanted, plan);
            let collected = collect(&mut rows)?;
            plan = rows.found_plan().map_err(|objection| objection.about(self.input))?;
            if plan == rows.plan {
                return Ok(collected);
            }
        }
        Err(Error::format(&self.input.path, "the file changed while it was read; try again when it is complete"))
    }
}
