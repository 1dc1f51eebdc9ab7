//! What MRC has no field for, as text in the header's labels: turned or mirrored axes, a stack's axis, and the unit.

use super::header::Header;
use crate::meta::{Vector, valid_step};

/// What each of these labels starts with.
const MARK: &str = "voxlane ";

/// The axis along which images or volumes are stacked.
pub(super) struct Stack {
    pub letter: char,
    pub step: f64,
    pub time_unit: Option<String>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// The directions of x, y and z, where the cell's angles do not give them.
    pub directions: Option<[Vector; 3]>,
    pub stack: Option<Stack>,
    /// The unit of lengths that could not be converted to angstrom; empty if they have none.
    pub unit: Option<String>,
}

impl Notes {
    /// A program that changes a file adds a label of its own, after which ours may no longer hold.
    pub fn read(header: &Header) -> Self {
        let labels = header.labels();
        let notes: Option<Vec<&str>> = labels.iter().map(|label| label.strip_prefix(MARK)).collect();
        let notes = notes.unwrap_or_default();
        let note = |name: &str| notes.iter().find_map(|note| note.strip_prefix(name)).map(str::trim);
        let direction = |name: &str| {
            let numbers: Option<Vec<f64>> = note(name)?.split(' ').map(|number| number.parse().ok()).collect();
            Vector::try_from(numbers?).ok()
        };
        let stack = |note: &str| {
            let mut words = note.splitn(3, ' ');
            let letter = words.next()?.parse().ok().filter(|&letter| "tcq".contains(letter))?;
            let step = valid_step(words.next()?.parse().ok()?)?;
            Some(Stack { letter, step, time_unit: words.next().map(Into::into) })
        };
        let directions = || Some([direction("x:")?, direction("y:")?, direction("z:")?]);
        Self { directions: directions(), stack: note("stack:").and_then(stack), unit: note("unit:").map(Into::into) }
    }

    pub fn write(&self, header: &mut Header) {
        let mut notes = Vec::new();
        for (letter, [a, b, c]) in "xyz".chars().zip(self.directions.into_iter().flatten()) {
            notes.push(format!("{letter}: {a:.12} {b:.12} {c:.12}"));
        }
        if let Some(Stack { letter, step, time_unit }) = &self.stack {
            notes.push(format!("stack: {letter} {step:?} {}", time_unit.as_deref().unwrap_or_default()));
        }
        notes.extend(self.unit.iter().map(|unit| format!("unit: {unit}")));
        header.set_labels(&Vec::from_iter(notes.iter().map(|note| format!("{MARK}{note}"))));
    }
}
