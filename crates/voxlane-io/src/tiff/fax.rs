//! CCITT's codings of black and white rows. The `fax` crate has the codes, but decodes only two of the four codings.

use std::convert::Infallible;
use std::io;

use fax::maps::{Mode, black, mode, white};
use fax::{BitReader, ByteReader};

use super::codec::invalid;
use super::grid::Grid;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fax {
    /// Each row is a list of runs, and starts a byte.
    Runs,
    /// Each row is a list of runs, and follows a mark.
    Group3,
    /// A bit after the mark tells whether the row is instead coded against the one above.
    Group3Mixed,
    /// Each row is coded against the one above.
    Group4,
}

/// Decodes rows to the columns at which the colour changes, at first from white to black.
struct Rows<R> {
    bits: R,
    width: usize,
    above: Vec<usize>,
    changes: Vec<usize>,
}

impl Fax {
    /// Sets the bits of the black pixels in `into`, which is all zeros.
    pub fn decode(self, stored: &[u8], grid: &Grid, into: &mut [u8]) -> io::Result<()> {
        // Looking up the last code looks beyond it.
        let Ok(bits) = ByteReader::new(stored.iter().copied().chain([0; 2]).map(Ok::<u8, Infallible>));
        let mut rows = Rows { bits, width: grid.piece_width, above: Vec::new(), changes: Vec::new() };
        for (number, row) in into.chunks_exact_mut(grid.row_bytes()).enumerate() {
            rows.advance(self).ok_or_else(|| invalid(format!("row {number} has no valid CCITT code")))?;
            for run in rows.changes.chunks(2) {
                blacken(row, run[0], run.get(1).copied().unwrap_or(rows.width));
            }
        }
        Ok(())
    }
}

fn blacken(row: &mut [u8], start: usize, end: usize) {
    if start >= end {
        return;
    }
    let (head, tail) = (0xff >> (start % 8), 0xff << (7 - (end - 1) % 8));
    match &mut row[start / 8..end.div_ceil(8)] {
        [first, between @ .., last] => {
            *first |= head;
            between.fill(0xff);
            *last |= tail;
        }
        only => only[0] |= head & tail,
    }
}

impl<R: BitReader> Rows<R> {
    fn advance(&mut self, coding: Fax) -> Option<()> {
        std::mem::swap(&mut self.above, &mut self.changes);
        self.changes.clear();
        match coding {
            Fax::Runs => self.bits.consume(self.bits.bits_to_byte_boundary()).ok()?,
            Fax::Group3 | Fax::Group3Mixed => self.skip_mark()?,
            Fax::Group4 => {}
        }
        let is_relative = coding == Fax::Group4 || (coding == Fax::Group3Mixed && self.bit()? == 0);
        if is_relative { self.relative() } else { self.runs() }
    }

    fn bit(&mut self) -> Option<u16> {
        self.bits.peek(1).filter(|_| self.bits.consume(1).is_ok())
    }

    /// The mark is at least eleven zeros and a one. Some writers leave it out.
    fn skip_mark(&mut self) -> Option<()> {
        if self.bits.peek(11)? == 0 {
            while self.bit()? == 0 {}
        }
        Some(())
    }

    /// Notes a change, which undoes one at the same column.
    fn change_at(&mut self, column: usize) {
        if self.changes.pop_if(|last| *last == column).is_none() {
            self.changes.push(column);
        }
    }

    /// Reads a run of the present colour from `column`, and gives its end.
    fn run(&mut self, mut column: usize) -> Option<usize> {
        let is_white = self.changes.len().is_multiple_of(2);
        loop {
            let part = if is_white { white::decode(&mut self.bits) } else { black::decode(&mut self.bits) }?;
            column = Some(column + usize::from(part)).filter(|&end| end <= self.width)?;
            if part < 64 {
                self.change_at(column);
                return Some(column);
            }
        }
    }

    fn runs(&mut self) -> Option<()> {
        let mut column = 0;
        while column < self.width {
            column = self.run(column)?;
        }
        Some(())
    }

    fn relative(&mut self) -> Option<()> {
        // How many changes above are not to the right of `column`. At first that is just before the row.
        let mut passed = 0;
        let mut column = 0;
        while column < self.width {
            let next = passed + (passed + self.changes.len()) % 2;
            let above = |index: usize| self.above.get(index).copied().unwrap_or(self.width);
            match mode::decode(&mut self.bits)? {
                Mode::Pass => column = above(next + 1),
                Mode::Vertical(shift) => {
                    let shifted = above(next).checked_add_signed(shift.into());
                    column = shifted.filter(|shifted| (column..=self.width).contains(shifted))?;
                    self.change_at(column);
                }
                Mode::Horizontal => column = self.run(column).and_then(|middle| self.run(middle))?,
                Mode::Extension | Mode::EOF => return None,
            }
            passed += self.above[passed..].iter().take_while(|&&change| change <= column).count();
        }
        Some(())
    }
}
