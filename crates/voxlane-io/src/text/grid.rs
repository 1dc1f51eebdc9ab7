//! The ASCII grids of ESRI and GRASS: a header of keys, and then the values from north to south, in lines of any length.

use voxlane::{Error, Result};

use super::comments::Kept;
use super::dialect::Separator;
use super::number::{self, Number};
use super::records::{Record, Records};
use super::{Values, excerpt};
use crate::input::Input;
use crate::stop::Stop;
use crate::{Dataset, Meta};

const ESRI_KEYS: &[&str] =
    &["ncols", "nrows", "xllcorner", "xllcenter", "yllcorner", "yllcenter", "cellsize", "dx", "dy", "nodata_value"];
const GRASS_KEYS: &[&str] =
    &["north", "south", "east", "west", "rows", "cols", "null", "type", "multiplier", "proj", "zone"];
/// What stands for no data in a header of ESRI's that does not say.
const ESRI_MISSING: f64 = -9999.0;

/// The first word of `line` in lower case, and the rest.
fn key_and_value(line: &str) -> (String, &str) {
    let (key, value) = line.trim().split_once([' ', '\t', ':']).unwrap_or((line, ""));
    (key.to_lowercase(), value.trim_start_matches([' ', '\t', ':']))
}

pub(super) fn recognises(head: &str) -> bool {
    let keys = Vec::from_iter(head.split(['\n', '\r']).map(|line| key_and_value(line).0));
    let has = |key: &str| keys.iter().any(|own| own == key);
    has("xllcorner") || has("xllcenter") || ["north", "south", "rows", "cols"].into_iter().all(has)
}

/// The value of a word, whose mark is a decimal one.
fn read_number(word: &str) -> Option<f64> {
    match number::read(word)? {
        Number::Plain(value)
        | Number::Marked { value, grouped: false, .. }
        | Number::Ambiguous { fraction: value, .. } => Some(value),
        Number::Marked { .. } => None,
    }
}

struct Header<'a> {
    input: &'a Input,
    entries: Vec<(String, String)>,
}

/// Where the cells lie along x or y.
struct Extent {
    len: usize,
    step: f64,
    /// The least coordinate of a cell's centre.
    least: f64,
}

impl<'a> Header<'a> {
    /// Leaves the first line of values in `record`.
    fn read(input: &'a Input, records: &mut Records<'_>, record: &mut Record) -> Result<Self> {
        let mut header = Self { input, entries: Vec::new() };
        while records.read(record)? {
            let (key, value) = key_and_value(&record.text);
            if !key.starts_with(char::is_alphabetic)
                || read_number(&key).is_some() && !record.text.contains(':')
                || header.text("null") == Some(&key)
            {
                return Ok(header);
            }
            if ![ESRI_KEYS, GRASS_KEYS].concat().contains(&key.as_str()) || header.text(&key).is_some() {
                let problem = format!(
                    "has {}, which is unknown or repeated in the header of an ASCII grid; remove it",
                    excerpt(&key)
                );
                return Err(records.lines.error(record.line, problem));
            }
            header.entries.push((key, value.to_lowercase()));
        }
        Err(input.damaged("the ASCII grid has no values"))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.entries.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    fn number(&self, key: &str, wanted: &str, is_valid: impl Fn(f64) -> bool) -> Result<f64> {
        self.text(key).and_then(read_number).filter(|&value| is_valid(value)).ok_or_else(|| {
            let given = self.text(key).map_or("missing".into(), excerpt);
            Error::format(&self.input.path, format!("the ASCII grid's {key} is {given}; give {wanted}"))
        })
    }

    fn len(&self, key: &str) -> Result<usize> {
        let is_valid = |len: f64| len.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&len);
        Ok(self.number(key, "a whole number from 1 to 2147483647", is_valid)? as usize)
    }

    fn finite(&self, key: &str) -> Result<f64> {
        self.number(key, "a decimal number", |value| value.abs() < 1e100)
    }

    fn esri_extent(&self, axis: char, len: &str) -> Result<Extent> {
        let step = Some(format!("d{axis}")).filter(|key| self.text(key).is_some()).unwrap_or("cellsize".into());
        let step = self.number(&step, "a positive number", |step| step > 0.0 && step < 1e100)?;
        let center = format!("{axis}llcenter");
        let least = match self.text(&center) {
            Some(_) => self.finite(&center)?,
            None => self.finite(&format!("{axis}llcorner"))? + step / 2.0,
        };
        Ok(Extent { len: self.len(len)?, step, least })
    }

    fn grass_extent(&self, low: &str, high: &str, len: &str) -> Result<Extent> {
        let len = self.len(len)?;
        let edge = self.finite(low)?;
        let is_beyond = |end: f64| (end - edge) / len as f64 > 0.0 && end < 1e100;
        let step = (self.number(high, &format!("a decimal number above {low}"), is_beyond)? - edge) / len as f64;
        Ok(Extent { len, step, least: edge + step / 2.0 })
    }
}

/// What the words of a grid stand for.
struct Coding<'a> {
    /// The word for no data, and its value if it is a number.
    missing_word: &'a str,
    missing: f64,
    factor: f64,
}

impl<'a> Coding<'a> {
    fn of(header: &'a Header<'_>, is_grass: bool) -> Result<Self> {
        let given = header.text("nodata_value").or(header.text("null"));
        let usual = if is_grass { f64::NAN } else { ESRI_MISSING };
        let missing = given.map_or(usual, |word| read_number(word).unwrap_or(f64::NAN));
        let factor = header.text("multiplier").map_or(Ok(1.0), |_| header.finite("multiplier"))?;
        Ok(Self { missing_word: given.unwrap_or("*"), missing, factor })
    }

    fn value(&self, word: &str) -> Option<f64> {
        let Some(value) = read_number(word) else {
            return word.eq_ignore_ascii_case(self.missing_word).then_some(f64::NAN);
        };
        // The limits of `f32` are often spelled with fewer digits in one place than in the other.
        let is_same_limit = self.missing.abs() > 1e30 && (value / self.missing - 1.0).abs() < 1e-5;
        Some(if value == self.missing || is_same_limit { f64::NAN } else { value * self.factor })
    }
}

pub(super) fn open(input: &Input, stop: &Stop) -> Result<Dataset> {
    let mut records = Records::new(input, Separator::Spaces, Kept::None, stop);
    let mut record = Record::default();
    let header = Header::read(input, &mut records, &mut record)?;
    let is_grass = header.text("north").is_some();
    let (x, y) = if is_grass {
        (header.grass_extent("west", "east", "cols")?, header.grass_extent("south", "north", "rows")?)
    } else {
        (header.esri_extent('x', "ncols")?, header.esri_extent('y', "nrows")?)
    };
    let coding = Coding::of(&header, is_grass)?;
    let claim = format!("{} rows of {} values", y.len, x.len);
    let needed = x.len as u64 * y.len as u64;
    input.check_holds(needed.into(), &claim)?;

    let mut values = Values::new(&input.path)?;
    let mut count = 0;
    loop {
        for word in record.text.split_ascii_whitespace() {
            let refuse =
                |problem: &str| records.lines.error(record.line, format!("has {}, which {problem}", excerpt(word)));
            if count == needed {
                return Err(refuse(&format!("is beyond the header's {claim}; correct the header")));
            }
            values.append(&[coding.value(word).ok_or_else(|| refuse("is not a number; correct it"))?])?;
            count += 1;
        }
        if !records.read(&mut record)? {
            break;
        }
    }
    if count < needed {
        return Err(input.damaged(format!("the header claims {claim}, but {count} follow")));
    }
    Ok(values.into_dataset([y.len, x.len], geometry(&x, &y))?.with_part(" as a grid"))
}

fn geometry(x: &Extent, y: &Extent) -> Meta {
    let top = y.least + (y.len - 1) as f64 * y.step;
    let affine = [[x.step, 0.0, 0.0, x.least], [0.0, -y.step, 0.0, top], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
    Meta { spacing: vec![y.step, x.step], affine: Some(affine), ..Meta::plain(2) }
}
