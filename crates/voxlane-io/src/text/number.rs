//! Reading a cell as a number, and telling decimal marks from marks between thousands.

use super::excerpt;

/// What spreadsheets show for a failed formula.
pub(super) const FAILURES: [&str; 7] = ["#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#NULL!"];
const MISSING: [&str; 6] = ["", "NA", "N/A", "<NA>", "null", "none"];
/// `%f` spells the largest `f64` in 316 characters.
const MAX_LEN: usize = 1100;
/// Marks that stand between thousands, and never before decimals.
const GROUPING: [char; 5] = ['\'', '\u{2019}', '\u{a0}', '\u{202f}', '\u{2009}'];

/// What a cell says.
#[derive(Clone, Copy)]
pub(super) enum Number {
    /// The same with either decimal mark. A missing value is NaN.
    Plain(f64),
    /// Valid only with the decimal mark `mark`; `grouped` if the other mark stands between its thousands.
    Marked { value: f64, mark: char, grouped: bool },
    /// Like `1,234`: `fraction` if `mark` is the decimal mark, and `whole` if not.
    Ambiguous { mark: char, fraction: f64, whole: f64 },
}

/// As [`read`], for a cell in which spaces may stand between thousands.
pub(super) fn read_spaced(cell: &str) -> Option<Number> {
    read(cell).or_else(|| (cell.len() <= MAX_LEN).then(|| read(&cell.replace(' ', "\u{a0}")))?)
}

/// What `cell` says, unless it is text.
pub(super) fn read(cell: &str) -> Option<Number> {
    if cell.len() > MAX_LEN {
        return None;
    }
    if let Ok(value) = cell.parse::<f64>() {
        if value.is_infinite() && cell.contains(|letter: char| letter.is_ascii_digit()) {
            return None;
        }
        return Some(match cell.rsplit_once('.') {
            None => Number::Plain(value),
            Some((_, decimals)) => match (decimals.len() == 3).then(|| with_mark(cell, ',')).flatten() {
                Some(whole) => Number::Ambiguous { mark: '.', fraction: value, whole },
                None => Number::Marked { value, mark: '.', grouped: false },
            },
        });
    }
    let is = |word: &str| cell.eq_ignore_ascii_case(word);
    if MISSING.into_iter().chain(FAILURES).any(is) {
        return Some(Number::Plain(f64::NAN));
    }
    if is("true") || is("false") {
        return Some(Number::Plain(is("true").into()));
    }
    if cell.contains('\u{2212}') {
        return read(&cell.replace('\u{2212}', "-"));
    }
    Some(match (with_mark(cell, '.'), with_mark(cell, ',')) {
        (Some(whole), Some(fraction)) if cell.contains(',') => Number::Ambiguous { mark: ',', fraction, whole },
        (Some(value), Some(_)) => Number::Plain(value),
        (Some(value), None) => Number::Marked { value, mark: '.', grouped: cell.contains(',') },
        (None, Some(value)) => Number::Marked { value, mark: ',', grouped: cell.contains('.') },
        (None, None) => return None,
    })
}

/// The value of `cell` if `mark` is the decimal mark and any other marks stand between thousands.
fn with_mark(cell: &str, mark: char) -> Option<f64> {
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    let (whole, decimals) = unsigned.split_once(mark).unwrap_or((unsigned, "0"));
    let other = if mark == '.' { ',' } else { '.' };
    let mut groups = whole.split(|letter| letter == other || GROUPING.contains(&letter));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().filter(|first| is_digits(first))?;
    let mut plain = [&cell[..cell.len() - unsigned.len()], first].concat();
    for group in groups {
        if first.len() > 3 || first.starts_with('0') || group.len() != 3 || !is_digits(group) {
            return None;
        }
        plain += group;
    }
    let value = [&plain, ".", decimals].concat().parse::<f64>().ok();
    value.filter(|value| value.is_finite() && !decimals.is_empty())
}

/// Whether `cell` is a 64-bit integer that `value`, its nearest `f64`, does not equal.
pub(super) fn is_rounded(cell: &str, value: f64) -> bool {
    cell.len() > 15 && cell.parse::<i128>().is_ok_and(|exact| exact.unsigned_abs() >> 64 == 0 && exact != value as i128)
}

/// A cell to quote in a message.
pub(super) struct Witness {
    pub line: u64,
    pub cell: String,
}

impl Witness {
    pub fn new(line: u64, cell: &str) -> Self {
        Self { line, cell: excerpt(cell) }
    }
}

/// What the numbers of a file have shown of its decimal mark. Arrays are for the point and the comma.
#[derive(Default)]
pub(super) struct Marks {
    certain: [Option<Witness>; 2],
    ambiguous: [Option<Witness>; 2],
    grouped: bool,
    has_integers: bool,
}

impl Marks {
    /// Takes note of `number`, and gives its value. Like `1,234`, it has decimals unless its mark is `thousands`.
    pub fn value(&mut self, number: Number, thousands: Option<char>, line: u64, cell: &str) -> f64 {
        let (value, witness) = match number {
            Number::Plain(value) => {
                self.has_integers |= value.is_finite();
                return value;
            }
            Number::Marked { value, mark, grouped } => {
                self.grouped |= grouped;
                (value, &mut self.certain[usize::from(mark == ',')])
            }
            Number::Ambiguous { mark, fraction, whole } => {
                (if thousands == Some(mark) { whole } else { fraction }, &mut self.ambiguous[usize::from(mark == ',')])
            }
        };
        witness.get_or_insert_with(|| Witness::new(line, cell));
        value
    }

    /// Whether any number had a point or a comma.
    pub fn any(&self) -> bool {
        self.certain.iter().chain(&self.ambiguous).any(Option::is_some)
    }

    /// The mark that stands between thousands in the ambiguous numbers, or else a line and what is unclear in it.
    /// `continental` says that the file's separator is the one that goes with decimal commas.
    pub fn thousands(&self, continental: bool) -> Result<Option<char>, (u64, String)> {
        let (unclear, mark) = match (&self.certain, &self.ambiguous) {
            ([Some(point), Some(comma)], _) => {
                let problem = format!(
                    "has {}, which needs a decimal comma, but line {} has {}, which needs a decimal point; \
                     use one mark",
                    comma.cell, point.line, point.cell
                );
                return Err((comma.line, problem));
            }
            ([_, None], [_, Some(unclear)]) => (unclear, ','),
            ([None, Some(_)], [Some(unclear), _]) => (unclear, '.'),
            ([None, None], [Some(unclear), None]) if continental && self.has_integers => (unclear, '.'),
            _ => return Ok(None),
        };
        if self.grouped {
            return Ok(Some(mark));
        }
        let problem = format!(
            "has {}, which is ambiguous: the {mark:?} may mark decimals or thousands; save the numbers with decimal \
             points, without marks between thousands, and separated by commas or tabs",
            unclear.cell
        );
        Err((unclear.line, problem))
    }
}
