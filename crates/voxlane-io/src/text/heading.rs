//! The titles and the header above a table's rows, and the checks that skipping them drops no data.

use std::ops::Range;

use voxlane::Result;

use super::comments::IsHeader;
use super::dialect::Separator;
use super::labels::Body;
use super::records::{Cells, Record, Records};
use super::summary::Summary;
use super::{Objection, excerpt};

/// The most records that are judged, and the most bytes in them.
const MAX_RECORDS: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// So many rows of only numbers are enough, and so are 4 with so many bytes.
const ENOUGH_ROWS: usize = 100;
const ENOUGH_BYTES: usize = 64 << 10;

/// The record that names the columns.
pub(super) struct Header {
    pub line: u64,
    pub names: Vec<String>,
    pub cells: usize,
    pub filled: Range<usize>,
    /// Whether the names are those that this kind of table needs.
    pub is_known: bool,
    /// Whether they are 0, 1, 2 and so on, as pandas writes them above a bare matrix.
    pub is_numbered: bool,
}

impl Header {
    pub fn new(summary: &Summary, separator: Separator) -> Self {
        let Summary { record, cells, filled, .. } = summary;
        let names = Cells::new(&record.text, separator).names();
        Self { line: record.line, names, cells: *cells, filled: filled.clone(), is_known: false, is_numbered: false }
    }
}

/// All that lies above or to the left of a table's values.
pub(super) struct Heading {
    pub titles: Vec<Summary>,
    pub header: Option<Header>,
    /// How many columns at the left name or number the rows.
    pub labels: usize,
    /// Only a known header may be without one.
    pub first_row: Option<Summary>,
}

impl Heading {
    /// `lack` is the message for a file without rows or a known header.
    pub fn read(mut records: Records<'_>, separator: Separator, is_header: IsHeader, lack: &str) -> Result<Self> {
        let sample = sample(&mut records, separator)?;
        let heading = match Self::with_known_header(&sample, separator, is_header) {
            Some(heading) => Ok(heading),
            None => Self::by_form(&sample, separator, lack),
        };
        let heading = heading.and_then(|mut heading| {
            let first = sample.partition_point(|row| row.record.line < heading.first_line());
            Body { rows: &sample[first..], separator }.find_labels(&mut heading)?;
            heading.check_titles().map(|()| heading)
        });
        heading.map_err(|objection| records.lines.error(objection.line, objection.problem))
    }

    fn with_known_header(sample: &[Summary], separator: Separator, is_header: IsHeader) -> Option<Self> {
        let names = |summary: &Summary| Cells::new(&summary.record.text, separator).names();
        let is_known = |summary: &Summary| summary.words > summary.numbers && is_header(&names(summary));
        let is_row = |summary: &Summary| summary.numbers > 0 || summary.words == 0 || summary.starts_with_digit;
        let earliest = sample.iter().position(is_known)?;
        let first = (earliest + 1..sample.len()).find(|&at| is_row(&sample[at]) && !is_known(&sample[at]));
        let first = first.unwrap_or(sample.len());
        let at = sample[..first].iter().rposition(is_known)?;
        let mut header = Header { is_known: true, ..Header::new(&sample[at], separator) };
        // A line below the names, such as one of units, continues them.
        for below in &sample[at + 1..first] {
            header
                .names
                .iter_mut()
                .zip(names(below))
                .for_each(|(name, more)| *name = format!("{name} {more}").trim().into());
        }
        Some(Self {
            titles: sample[..at].into(),
            header: Some(header),
            labels: 0,
            first_row: sample.get(first).cloned(),
        })
    }

    /// The rows start with the first record of only numbers, or else end with the last that has any.
    fn by_form(sample: &[Summary], separator: Separator, lack: &str) -> Result<Self, Objection> {
        let plain = sample.iter().position(|summary| summary.words == 0);
        let Some(model) = plain.or(sample.iter().rposition(|summary| summary.numbers > 0)) else {
            return Err(match sample.iter().find(|summary| summary.starts_with_digit).or(sample.last()) {
                Some(own) => {
                    Objection::new(own.record.line, format!("has {}, which is not a number, and {lack}", own.word))
                }
                None => Objection::new(1, format!("is empty or a comment, and {lack}")),
            });
        };
        let above = (0..model).rfind(|&at| !sample[at].continues(&sample[model], &sample[at + 1]));
        let first = above.map_or(0, |above| above + 1);
        let header = above.filter(|&above| sample[above].fits_above(&sample[first], separator));
        Ok(Self {
            titles: sample[..header.unwrap_or(first)].into(),
            header: header.map(|at| Header::new(&sample[at], separator)),
            labels: 0,
            first_row: Some(sample[first].clone()),
        })
    }

    /// Refuses to skip what may be a row.
    fn check_titles(&self) -> Result<(), Objection> {
        let Some(row) = &self.first_row else { return Ok(()) };
        let width = self.filled().len();
        let is_suspect = |title: &&Summary| match self.header {
            // Above a header, a line such as `Exposure,20` is a title even if it is as wide as a row.
            Some(_) => {
                title.filled.len() >= row.filled.len()
                    && (2 * title.numbers > row.numbers || title.starts_with_digit && title.numbers > 0)
            }
            None => title.resembles_row(width),
        };
        let header = self.header.as_ref().filter(|header| !header.is_known && !header.is_numbered && self.labels == 0);
        let is_measure = |name: &String| {
            name.trim_start_matches(['-', '.', '<', '>']).starts_with(|letter: char| letter.is_ascii_digit())
        };
        let in_header = header.and_then(|header| {
            Some((
                header.line,
                excerpt(header.names.iter().find(|name| !name.is_empty()).filter(|name| is_measure(name))?),
            ))
        });
        let in_title =
            self.titles.iter().find(is_suspect).map(|title| (title.record.line, excerpt(&title.record.text)));
        let Some((line, text)) = in_title.or(in_header) else { return Ok(()) };
        let remedy = "correct it or, if the line is a title or header, start it with #";
        Err(Objection::new(line, format!("has {text}, which is no row of numbers, yet looks like one; {remedy}")))
    }

    /// The names of the columns; none without a header.
    pub fn names(&self) -> &[String] {
        self.header.as_ref().map_or(&[], |header| &header.names)
    }

    pub fn first_line(&self) -> u64 {
        self.first_row.as_ref().map_or(u64::MAX, |row| row.record.line)
    }

    /// The columns after the labels that the header and the first row span.
    pub fn filled(&self) -> Range<usize> {
        let spans = self.header.iter().map(|header| &header.filled).chain(self.first_row.iter().map(|row| &row.filled));
        let start = spans.clone().map(|span| span.start).min().unwrap_or(0).max(self.labels);
        start..spans.map(|span| span.end).fold(start + 1, usize::max)
    }
}

/// The first records, with enough rows to tell what they are like.
fn sample(records: &mut Records<'_>, separator: Separator) -> Result<Vec<Summary>> {
    let mut sample = Vec::new();
    let mut record = Record::default();
    let (mut bytes, mut rows) = (0, 0);
    let is_enough = |rows, bytes| rows >= ENOUGH_ROWS || (rows >= 4 && bytes >= ENOUGH_BYTES);
    while sample.len() < MAX_RECORDS
        && (bytes < MAX_BYTES || sample.len() < 2)
        && !is_enough(rows, bytes)
        && records.read(&mut record)?
    {
        bytes += record.text.len();
        let summary = Summary::new(std::mem::take(&mut record), separator);
        rows += usize::from(summary.words == 0);
        sample.push(summary);
    }
    Ok(sample)
}
