//! A file's axes, as the command line names them.

use voxlane::{Error, Result};
use voxlane_io::Meta;

use crate::text;

pub(crate) fn letter(meta: &Meta, axis: usize) -> char {
    meta.axes.as_bytes()[axis].into()
}

pub(crate) fn is_spatial(meta: &Meta, axis: usize) -> bool {
    matches!(letter(meta, axis), 'z' | 'y' | 'x')
}

/// The spatial axes, slowest first.
pub(crate) fn spatial(meta: &Meta) -> Vec<usize> {
    (0..meta.axes.len()).filter(|&axis| is_spatial(meta, axis)).collect()
}

/// Their letters, as `z,y,x`.
pub(crate) fn letters(meta: &Meta, axes: &[usize]) -> String {
    text::join(axes.iter().map(|&axis| letter(meta, axis)), ",")
}

/// What a table calls an axis: its letter, or its number if its meaning is unknown.
pub(crate) fn name(meta: &Meta, axis: usize) -> String {
    match letter(meta, axis) {
        'q' => format!("axis{axis}"),
        letter => letter.into(),
    }
}

/// The axes that `flag` names: by number, negative from the end, or by letter, with or without commas.
pub(crate) fn resolve(flag: &'static str, meta: &Meta, list: &str) -> Result<Vec<usize>> {
    let ndim = meta.axes.len();
    let refuse = |name: &str, fault: &str| {
        let known = format!("the file's axes are {:?}, numbered from 0", meta.axes);
        Error::argument(flag, format!("{name:?} {fault}; {known}: name each once, by letter or number"))
    };
    let mut axes = Vec::new();
    for word in list.split(',').map(str::trim) {
        let are_letters = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic());
        let names = if are_letters { word.chars().map(String::from).collect() } else { vec![word.to_owned()] };
        for name in names {
            let found: Vec<usize> = match name.parse::<isize>() {
                Ok(number) => {
                    (0..ndim).filter(|&i| [i as isize, i as isize - ndim as isize].contains(&number)).collect()
                }
                Err(_) => (0..ndim).filter(|&i| name.eq_ignore_ascii_case(&meta.axes[i..=i])).collect(),
            };
            match found[..] {
                [] => return Err(refuse(&name, "is not an axis")),
                [axis] if axes.contains(&axis) => return Err(refuse(&name, "is named twice")),
                [axis] => axes.push(axis),
                _ => return Err(refuse(&name, "could be several axes")),
            }
        }
    }
    Ok(axes)
}

/// The axes of a window, by default the spatial ones. Each flag in `counts` must have one value, or one for each.
pub(crate) fn of_window(meta: &Meta, list: Option<&str>, counts: [(&'static str, usize); 2]) -> Result<Vec<usize>> {
    let axes = list.map_or_else(|| Ok(spatial(meta)), |list| resolve("axes", meta, list))?;
    match counts.into_iter().find(|&(_, count)| count > 1 && count != axes.len()) {
        Some((name, count)) => {
            let (letters, remedy) = (letters(meta, &axes), "give one for all or one each, or change --axes");
            Err(Error::argument(name, format!("{count} values do not fit the axes {letters}; {remedy}")))
        }
        None => Ok(axes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_are_named_by_letter_or_number() {
        let meta = Meta::plain(5);
        for list in ["y,x", "YX", "3, 4", "-2,-1", "y,4"] {
            assert_eq!(resolve("axes", &meta, list).unwrap(), [3, 4], "{list}");
        }
        for list in ["", "t", "q", "5", "-6", "x,4", "y,", "\u{e9}"] {
            assert!(resolve("axes", &meta, list).is_err(), "{list}");
        }
    }
}
