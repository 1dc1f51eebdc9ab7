//! Reading a cell as a number, and telling decimal marks from marks between thousands.

use super::{Objection, excerpt, has_digit};

/// What spreadsheets show for a failed formula.
pub(super) const FAILURES: [&str; 7] = ["#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#REF!", "#NAME?", "#NULL!"];
const MISSING: [&str; 6] = ["", "NA", "N/A", "<NA>", "null", "none"];
/// `%f` spells the largest `f64` in 316 characters.
const MAX_LEN: usize = 1100;
/// Beyond it, `f64` lacks some whole numbers.
pub(super) const MAX_EXACT: f64 = (1u64 << 53) as f64;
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
#[inline]
pub(super) fn read_spaced(cell: &str) -> Option<Number> {
    read(cell).or_else(|| (cell.len() <= MAX_LEN).then(|| read(&cell.replace(' ', "\u{a0}")))?)
}

/// What `cell` says, unless it is text.
#[inline]
pub(super) fn read(cell: &str) -> Option<Number> {
    read_short(cell).or_else(|| read_any(cell))
}

/// The usual cell: up to 15 digits and perhaps a point. They and the power of ten are exact in `f64`, so that their
/// quotient is rounded correctly.
#[inline]
fn read_short(cell: &str) -> Option<Number> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, digits) = cell.strip_prefix('-').map_or((1.0, cell), |digits| (-1.0, digits));
    if !(1..=POWERS.len()).contains(&digits.len()) || digits == "." {
        return None;
    }
    let mut whole = 0;
    let mut point = None;
    for (place, byte) in digits.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(place),
            _ => return None,
        }
    }
    let whole = sign * whole as f64;
    let Some(point) = point else { return Some(Number::Plain(whole)) };
    let decimals = digits.len() - point - 1;
    let value = whole / POWERS[decimals];
    Some(if decimals == 3 && (1..=3).contains(&point) && !digits.starts_with('0') {
        Number::Ambiguous { mark: '.', fraction: value, whole }
    } else {
        Number::Marked { value, mark: '.', grouped: false }
    })
}

fn read_any(cell: &str) -> Option<Number> {
    if cell.len() > MAX_LEN {
        return None;
    }
    if let Ok(value) = cell.parse::<f64>() {
        let number = if cell.bytes().any(|byte| byte == b'.') {
            Number::Marked { value, mark: '.', grouped: false }
        } else {
            Number::Plain(value)
        };
        let overflows = value.is_infinite() && has_digit(cell);
        return cell.strip_prefix('+').and_then(read_short).or((!overflows).then_some(number));
    }
    // A number with a decimal comma is common enough to spare it the search for thousands.
    if let Some(Number::Marked { value, .. }) = with_point(cell) {
        return Some(Number::Marked { value, mark: ',', grouped: false });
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

/// What `cell` would say with a point for its one comma, which stands between digits.
fn with_point(cell: &str) -> Option<Number> {
    let comma = cell.find(',').filter(|&comma| has_digit(&cell[..comma]) && comma + 1 < cell.len())?;
    let mut buffer = [0; 32];
    let pointed = buffer.get_mut(..cell.len())?;
    pointed.copy_from_slice(cell.as_bytes());
    pointed[comma] = b'.';
    str::from_utf8(pointed).ok().filter(|pointed| !pointed.contains(',')).and_then(read)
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
#[inline]
pub(super) fn is_rounded(cell: &str, value: f64) -> bool {
    value.abs() >= MAX_EXACT
        && cell.parse::<i128>().is_ok_and(|exact| exact.unsigned_abs() >> 64 == 0 && exact != value as i128)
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
    #[inline]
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

    /// The mark that stands between thousands in the ambiguous numbers, if that is clear.
    /// `continental` says that the file's separator is the one that goes with decimal commas.
    pub fn thousands(&self, continental: bool) -> Result<Option<char>, Objection> {
        let (unclear, mark) = match (&self.certain, &self.ambiguous) {
            ([Some(point), Some(comma)], _) => {
                let problem = format!(
                    "has {}, which needs a decimal comma, but line {} has {}, which needs a decimal point; \
                     use one mark",
                    comma.cell, point.line, point.cell
                );
                return Err(Objection::new(comma.line, problem));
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
        Err(Objection::new(unclear.line, problem))
    }
}
