//! Finding what separates the cells of a file.

use voxlane::Result;

use super::comments::after_mark;
use super::lines::Lines;
use super::number::{self, Number};
use super::records::Cells;
use crate::input::Input;
use crate::stop::Stop;

/// The most lines, cells and bytes of a line, and bytes in all that are judged.
const SAMPLE_LINES: usize = 400;
const SAMPLE_CELLS: usize = 32;
const SAMPLE_LINE: usize = 2048;
const SAMPLE_BYTES: usize = 8 << 20;
/// The most lines that are read in search of a sample.
const MAX_SEARCHED: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    /// One ASCII character.
    Mark(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

pub(super) const COMMA: Separator = Separator::Mark(b',');
pub(super) const SEMICOLON: Separator = Separator::Mark(b';');
const TAB: Separator = Separator::Mark(b'\t');

impl Separator {
    /// Reads a cell. Only between semicolons is a space sure not to part two numbers.
    #[inline]
    pub fn number(self, cell: &str) -> Option<Number> {
        if self == SEMICOLON { number::read_spaced(cell) } else { number::read(cell) }
    }

    /// Whether a cell is a number in digits, rather than text, a missing value or a word such as `true`.
    pub fn is_numeral(self, cell: &str) -> bool {
        super::has_digit(cell) && self.number(cell).is_some()
    }
}

/// The first wins a tie. Commas and spaces come last, since they also turn up inside the cells of other dialects.
const CANDIDATES: [Separator; 5] = [TAB, SEMICOLON, Separator::Mark(b'|'), COMMA, Separator::Spaces];

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: Separator,
    /// Whether a `sep=` line names the separator.
    pub declared: bool,
}

/// The separator that `line` names in Excel's way, as in `sep=;`.
pub(super) fn declared(line: &str) -> Option<Separator> {
    let (key, value) = line.trim_matches('"').split_at_checked(4)?;
    let mark = value.bytes().next().filter(|mark| mark.is_ascii_punctuation() || b"\t ".contains(mark))?;
    let is_declaration = key.eq_ignore_ascii_case("sep=") && value.trim_end_matches([mark as char, ' ']).is_empty();
    is_declaration.then_some(if mark == b' ' { Separator::Spaces } else { Separator::Mark(mark) })
}

impl Dialect {
    /// Picks the separator that makes the most sense of the file's first lines.
    pub fn detect(input: &Input, stop: &Stop) -> Result<Self> {
        let mut lines = Lines::new(input, stop);
        let (mut sampled, mut bytes) = (0, 0);
        // For each candidate: the lines that it cuts into some numbers, and those that it cuts into numbers only.
        // Lines like `#1,2,3` may be rows, and decide if no others do.
        let [mut scores, mut marked_scores] = [[(0, 0); CANDIDATES.len()]; 2];
        while sampled < SAMPLE_LINES && bytes < SAMPLE_BYTES && lines.number < MAX_SEARCHED {
            let is_first = lines.number == 0;
            let Some(line) = lines.read()? else { break };
            if let Some(separator) = declared(line).filter(|_| is_first) {
                return Ok(Self { separator, declared: true });
            }
            bytes += line.len();
            let rest = after_mark(line);
            if rest.is_some_and(|rest| rest.starts_with(' ')) || line.trim().is_empty() {
                continue;
            }
            sampled += usize::from(rest.is_none());
            let own = if rest.is_some() { &mut marked_scores } else { &mut scores };
            for (score, separator) in own.iter_mut().zip(CANDIDATES) {
                let (numbers, others) = judge(line, separator);
                *score = (score.0 + usize::from(numbers > 0), score.1 + usize::from(numbers > 0 && others == 0));
            }
        }
        let scores = if scores.iter().any(|score| score.0 > 0) { scores } else { marked_scores };
        let best = scores.iter().zip(CANDIDATES).rev().max_by_key(|((some, only), _)| some + 2 * only);
        let separator = best.filter(|(score, _)| score.0 > 0).map_or(TAB, |(_, separator)| separator);
        Ok(Self { separator, declared: false })
    }
}

/// How many of the first cells of `line` are numbers, and how many are not; none if `separator` cuts nothing.
fn judge(line: &str, separator: Separator) -> (usize, usize) {
    let end = (0..=SAMPLE_LINE.min(line.len())).rfind(|&end| line.is_char_boundary(end)).unwrap_or(0);
    let mut cells: Vec<&str> = Cells::new(&line[..end], separator).take(SAMPLE_CELLS).collect();
    if end < line.len() {
        cells.pop();
    }
    if cells.len() < 2 {
        return (0, 0);
    }
    // `1 234` between tabs counts for tabs, so that it is refused rather than cut in two.
    let between_tabs = separator == TAB && line.trim().contains('\t');
    let read = |cell: &str| if between_tabs { number::read_spaced(cell) } else { separator.number(cell) };
    let numbers = cells.iter().filter(|cell| read(cell).is_some()).count();
    (numbers, cells.len() - numbers)
}
