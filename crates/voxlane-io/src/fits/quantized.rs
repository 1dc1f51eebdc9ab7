//! Floats that are stored as integers, with a scale for each tile and noise that the reader takes out again.

use voxlane::Result;

use super::header::Hdu;
use super::table::{Column, Table};
use crate::raw::Scale;

/// How many random numbers the standard fixes.
const RANDOMS: usize = 10_000;
/// What stands for an exact zero in the second method of dithering.
const ZERO: i32 = -2_147_483_646;

/// A number that is in each tile's row, or in the header for them all.
enum Parameter {
    Each(Column),
    All(f64),
}

impl Parameter {
    fn find(hdu: &Hdu, table: &Table, name: &str) -> Result<Option<Self>> {
        Ok(table.column(name).map(Self::Each).or(hdu.real(name)?.map(Self::All)))
    }

    fn of(&self, row: &[u8]) -> f64 {
        match *self {
            Self::Each(column) => column.number(row),
            Self::All(number) => number,
        }
    }
}

pub(super) struct Quantized {
    scale: Parameter,
    zero: Parameter,
    blank: Parameter,
    /// The random numbers, if it is dithered.
    randoms: Option<Vec<f32>>,
    /// Which of them chooses the first tile's noise, from 1.
    seed: usize,
    keeps_zeros: bool,
}

/// Park and Miller's minimal standard generator, from the seed 1.
fn randoms() -> Vec<f32> {
    const MODULUS: u64 = (1 << 31) - 1;
    let states = std::iter::successors(Some(1), |state| Some(state * 16807 % MODULUS));
    states.skip(1).take(RANDOMS).map(|state| (state as f64 / MODULUS as f64) as f32).collect()
}

impl Quantized {
    /// None if the tiles hold their values as they are.
    pub fn read(hdu: &Hdu, table: &Table) -> Result<Option<Self>> {
        let Some(scale) = Parameter::find(hdu, table, "ZSCALE")? else { return Ok(None) };
        let method = hdu.cards.get("ZQUANTIZ").unwrap_or("NO_DITHER");
        let randoms = match method {
            "NONE" => return Ok(None),
            "NO_DITHER" => None,
            "SUBTRACTIVE_DITHER_1" | "SUBTRACTIVE_DITHER_2" => Some(randoms()),
            _ => return Err(hdu.cards.unsupported("ZQUANTIZ", "unpack it with funpack")),
        };
        let blank = Parameter::find(hdu, table, "ZBLANK")?.or(hdu.real("BLANK")?.map(Parameter::All));
        Ok(Some(Self {
            scale,
            zero: Parameter::find(hdu, table, "ZZERO")?.unwrap_or(Parameter::All(0.0)),
            blank: blank.unwrap_or(Parameter::All(f64::NAN)),
            randoms,
            seed: hdu.cards.number::<u32>("ZDITHER0")?.unwrap_or(1) as usize,
            keeps_zeros: method == "SUBTRACTIVE_DITHER_2",
        }))
    }

    /// Gives `store` the index and the value of each of the `numbers` of the tile that has this `row` of the table.
    pub fn restore(&self, tile: usize, row: &[u8], numbers: &[i32], mut store: impl FnMut(usize, f64)) {
        let scale = Scale { slope: self.scale.of(row), intercept: self.zero.of(row) };
        let blank = self.blank.of(row);
        let value = |number: i32, level: f64| match number {
            _ if f64::from(number) == blank => f64::NAN,
            ZERO if self.keeps_zeros => 0.0,
            _ => level * scale.slope + scale.intercept,
        };
        let numbers = numbers.iter().copied().enumerate();
        let Some(randoms) = &self.randoms else {
            return numbers.for_each(|(index, number)| store(index, value(number, number.into())));
        };
        // Each run of noise starts where a random number says, and goes on to the end of the list.
        let runs = (tile + self.seed + RANDOMS - 1..).map(|run| &randoms[(randoms[run % RANDOMS] * 500.0) as usize..]);
        for ((index, number), &noise) in numbers.zip(runs.flatten()) {
            store(index, value(number, f64::from(number) - f64::from(noise) + 0.5));
        }
    }
}
