//! The units of length and time, under their usual spellings.

/// A unit and what people call it.
struct Unit<Size> {
    /// The first is the one that images carry. Their case matters.
    symbols: &'static [&'static str],
    /// These also count in any case, and with a final `s`.
    words: &'static [&'static str],
    size: Size,
}

/// The size is the power of ten in metres. Unicode has two of both the micro sign and the ångström sign.
const LENGTHS: &[Unit<i32>] = &[
    Unit { symbols: &["km"], words: &["kilometer", "kilometre"], size: 3 },
    Unit { symbols: &["m"], words: &["meter", "metre"], size: 0 },
    Unit { symbols: &["cm"], words: &["centimeter", "centimetre"], size: -2 },
    Unit { symbols: &["mm"], words: &["millimeter", "millimetre"], size: -3 },
    Unit { symbols: &["um", "\u{b5}m", "\u{3bc}m"], words: &["micron", "micrometer", "micrometre"], size: -6 },
    Unit { symbols: &["nm"], words: &["nanometer", "nanometre"], size: -9 },
    Unit { symbols: &["angstrom", "\u{c5}", "\u{212b}", "A"], words: &["angstrom", "\u{e5}ngstr\u{f6}m"], size: -10 },
    Unit { symbols: &["pm"], words: &["picometer", "picometre"], size: -12 },
];

/// The size is in nanoseconds.
const TIMES: &[Unit<f64>] = &[
    Unit { symbols: &["h"], words: &["hour", "hr"], size: 3.6e12 },
    Unit { symbols: &["min"], words: &["minute", "min"], size: 6e10 },
    Unit { symbols: &["s"], words: &["second", "sec"], size: 1e9 },
    Unit { symbols: &["ms"], words: &["millisecond", "msec"], size: 1e6 },
    Unit { symbols: &["us", "\u{b5}s", "\u{3bc}s"], words: &["microsecond", "usec"], size: 1e3 },
    Unit { symbols: &["ns"], words: &["nanosecond", "nsec"], size: 1.0 },
];

fn find<Size>(units: &'static [Unit<Size>], name: &str) -> Option<&'static Unit<Size>> {
    units.iter().find(|unit| unit.symbols.contains(&name)).or_else(|| {
        let word = name.trim().to_lowercase();
        units.iter().find(|unit| unit.words.contains(&word.strip_suffix('s').unwrap_or(&word)))
    })
}

/// The spelling that images carry, such as `um` for `microns`. A unit that is not known here stays as it is.
pub fn standard_unit(name: &str) -> &str {
    let symbols = find(LENGTHS, name).map(|unit| unit.symbols).or_else(|| Some(find(TIMES, name)?.symbols));
    symbols.map_or(name, |symbols| symbols[0])
}

/// Converts a length between two units from `km` to `pm`, in any usual spelling; `None` for any other unit.
pub fn convert_length(length: f64, from: &str, to: &str) -> Option<f64> {
    let shift = find(LENGTHS, from)?.size - find(LENGTHS, to)?.size;
    // Positive powers of ten are exact, so the result is rounded once.
    let factor = 10u64.pow(shift.unsigned_abs()) as f64;
    Some(if shift < 0 { length / factor } else { length * factor })
}

/// As [`convert_length`], for the units of time from `h` to `ns`.
pub fn convert_time(time: f64, from: &str, to: &str) -> Option<f64> {
    Some(time * find(TIMES, from)?.size / find(TIMES, to)?.size)
}
