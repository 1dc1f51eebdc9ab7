//! Reading a table as a matrix of `f64`.

use voxlane::Result;

use super::box_columns::simplified;
use super::records::Record;
use super::rows::Rows;
use super::sheet::Sheet;
use super::{Objection, Values, excerpt};
use crate::input::Input;
use crate::stop::Stop;
use crate::{Dataset, Meta};

/// Words by which the headers of other formats give the size of their data, and its number of axes.
const SIZES: &[&str] = &[
    "ncols", "nrows", "cols", "columns", "rows", "nx", "ny", "nz", "sizes", "shape", "slices", "bands", "levels",
    "vertex", "dimsize", "lattice",
];
const AXES: &[&str] = &["dim", "dims", "ndim", "ndims", "dimension", "dimensions", "naxis"];
/// Keys by which they say that its numbers stand for others.
const MEANINGS: &[&str] = &["nodata", "nodatavalue", "missingvalue", "fillvalue", "bscale", "bzero", "rescaleslope"];

pub(super) fn open(input: &Input, stop: &Stop) -> Result<Dataset> {
    let lack = "there are no numbers; keep only a header and columns of numbers or, if the file is raw data, give its \
                shape and dtype";
    let sheet = Sheet::open(input, stop, |_| false, lack)?;
    let labels = sheet.heading.labels;
    let (values, shape) = sheet.read(&|column| column >= labels, |rows| store(&sheet, rows))?;
    if let Some(title) = sheet.heading.titles.iter().find(|title| is_foreign(&title.record, shape)) {
        let problem = format!(
            "is {}, so this seems to be another format than a plain matrix of {} x {}; convert it to NPY or TIFF or, if \
             the line is only a title, start it with #",
            excerpt(&title.record.text),
            shape[0],
            shape[1]
        );
        return Err(Objection::new(title.record.line, problem).about(input));
    }
    values.into_dataset(shape, Meta::plain(2))
}

/// The values of all rows, and their shape.
fn store<'a>(sheet: &Sheet<'a>, rows: &mut Rows<'_>) -> Result<(Values<'a>, [usize; 2])> {
    let columns = rows.plan.columns.clone();
    // Under the numbers of pandas, a line of only separators is a row of missing values.
    let keeps_empty =
        sheet.heading.labels == 0 && sheet.heading.header.as_ref().is_some_and(|header| header.is_numbered);
    let mut values = Values::new(&sheet.input.path)?;
    let mut count = 0;
    let mut after_gap = None;
    loop {
        let has_row = rows.advance()?;
        let empty_rows = rows.record.empty_rows;
        if keeps_empty {
            (0..empty_rows * columns.len()).try_for_each(|_| values.append(&[f64::NAN]))?;
            count += empty_rows;
        } else if has_row && count > 0 && empty_rows > 0 && sheet.heading.labels == 0 {
            after_gap.get_or_insert(rows.record.line);
        }
        if !has_row {
            break;
        }
        values.append(rows.values.get(columns.clone()).unwrap_or_default())?;
        count += 1;
    }
    if let Some(line) = after_gap.filter(|_| rows.has_empty_cells) {
        let problem = "follows a row of only separators, which is ambiguous, as other empty cells are missing values; \
                       write NaN in that row, or remove it";
        return Err(Objection::new(line, problem).about(sheet.input));
    }
    Ok((values, [count, columns.len()]))
}

/// Whether a title says that the numbers below it are not simply a matrix of `shape`, as `DIMENSIONS 4 5 6` does.
fn is_foreign(title: &Record, shape: [usize; 2]) -> bool {
    let text = title.text.to_lowercase();
    let parts = text.split(|letter: char| letter.is_whitespace() || "=:,;()[]\"".contains(letter));
    let parts = Vec::from_iter(parts.filter(|part| !["", "x"].contains(part)).take(32));
    let (key, numbers) =
        parts.split_at(parts.iter().rposition(|part| part.parse::<f64>().is_err()).map_or(0, |last| last + 1));
    let Some(word) = key.last().map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit())) else {
        return false;
    };
    let counts_axes = AXES.contains(&word);
    let is_size = counts_axes || SIZES.contains(&word) || matches!(key, ["width" | "height"]);
    let fits = |size: usize| size == 1 || shape.contains(&size) || (counts_axes && numbers == ["2"]);
    let sizes = Vec::from_iter(numbers.iter().filter_map(|number| number.parse().ok()));
    let is_volume = sizes.iter().filter(|&&size| size > 1).count() > 2 || (counts_axes && matches!(sizes[..], [3..=5]));
    let has_meaning = !numbers.is_empty() && MEANINGS.contains(&simplified(&key.concat()).as_str());
    has_meaning || (is_size && (is_volume || !sizes.into_iter().all(fits)))
}
