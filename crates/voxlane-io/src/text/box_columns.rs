//! Which columns of a table hold the corners of boxes, by the names that programs give them.

use super::excerpt;

/// What to do about a header that is not understood.
const REMEDY: &str = "name the columns start_y, start_x, stop_y, stop_x, and start_z, stop_z in a volume";
const LETTERS: [char; 3] = ['z', 'y', 'x'];
const AXIS_WORDS: [&[&str]; 3] = [&["z", "plane", "slice"], &["y", "row", "r"], &["x", "col", "column", "c"]];
/// Words that may say what a coordinate counts.
const UNITS: [&str; 6] = ["px", "pixel", "pixels", "vox", "voxel", "voxels"];

/// What a column says about its axis.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Start,
    Stop,
    Size,
    /// The stop in `x0, x1`, and the start in `x1, x2`.
    One,
    /// Plain `x`: the start if there is a size and no other start.
    Bare,
}

/// The columns of one axis.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    /// Whether `end` holds a size rather than a stop.
    pub is_size: bool,
}

/// The columns of each axis, slowest first.
pub(super) struct BoxColumns {
    pub spans: Vec<Span>,
    /// The letters of the axes, if the header gives them.
    pub axes: Option<String>,
}

/// `name` in lower case, without punctuation and without a unit that means voxels.
pub(super) fn simplified(name: &str) -> String {
    let name = name.to_lowercase();
    name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !UNITS.contains(word)).collect()
}

fn role(name: &str) -> Option<(usize, Role)> {
    let name = ["bbox", "box", "roi"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let of_word = |word: &str| match word {
        "start" | "min" | "begin" | "from" | "0" => Some(Role::Start),
        "stop" | "max" | "end" | "to" | "2" => Some(Role::Stop),
        "size" | "len" | "length" => Some(Role::Size),
        "1" => Some(Role::One),
        _ => None,
    };
    match name {
        "top" | "by" => Some((1, Role::Start)),
        "left" | "bx" => Some((2, Role::Start)),
        "bottom" => Some((1, Role::Stop)),
        "right" => Some((2, Role::Stop)),
        "depth" => Some((0, Role::Size)),
        "height" | "h" => Some((1, Role::Size)),
        "width" | "w" => Some((2, Role::Size)),
        "z" => Some((0, Role::Bare)),
        "y" | "row" => Some((1, Role::Bare)),
        "x" | "col" | "column" => Some((2, Role::Bare)),
        // `c1, c2` and `column1, column2` number the columns of a table.
        _ if name.starts_with('c') && name.ends_with(|letter: char| letter.is_ascii_digit()) => None,
        _ => AXIS_WORDS.iter().enumerate().find_map(|(axis, words)| {
            let rests = words.iter().flat_map(|word| [name.strip_prefix(word), name.strip_suffix(word)]);
            Some((axis, rests.flatten().find_map(of_word)?))
        }),
    }
}

impl BoxColumns {
    /// All starts and then all stops, in these columns.
    pub fn in_order(columns: &[usize]) -> Self {
        let (starts, stops) = columns.split_at(columns.len() / 2);
        let spans = starts.iter().zip(stops).map(|(&start, &end)| Span { start, end, is_size: false });
        Self { spans: spans.collect(), axes: None }
    }

    /// Those that `header` names, or `None` if it has no name that is known. An error continues "line 1 ...".
    pub fn named(header: &[String]) -> Result<Option<Self>, String> {
        let names: Vec<String> = header.iter().map(|name| simplified(name)).collect();
        let numbered = |number| names.iter().position(|name| *name == format!("bbox{number}"));
        let numbered: Vec<usize> = (0..).map_while(numbered).collect();
        if !numbered.is_empty() && numbered.len().is_multiple_of(2) {
            return Ok(Some(Self::in_order(&numbered)));
        }
        let roles: Vec<_> = names.iter().map(|name| role(name)).collect();
        let (mut spans, mut axes) = (Vec::new(), String::new());
        for (axis, letter) in LETTERS.into_iter().enumerate() {
            let find = |role| {
                let mut found = (0..roles.len()).filter(|&column| roles[column] == Some((axis, role)));
                match (found.next(), found.next()) {
                    (Some(first), Some(second)) => {
                        let (first, second) = (excerpt(&header[first]), excerpt(&header[second]));
                        Err(format!("has both {first} and {second}, which say the same; remove or rename one"))
                    }
                    (first, _) => Ok(first),
                }
            };
            let found = (find(Role::Start)?, find(Role::One)?, find(Role::Stop)?, find(Role::Size)?);
            let (start, end, is_size) = match (found, find(Role::Bare)?) {
                ((None, None, None, None), _) => continue,
                ((Some(start), None, Some(stop), _) | (None, Some(start), Some(stop), _), _) => (start, stop, false),
                ((Some(start), Some(stop), None, _), _) => (start, stop, false),
                ((Some(start), None, None, Some(size)) | (None, Some(start), None, Some(size)), _) => {
                    (start, size, true)
                }
                ((None, None, None, Some(size)), Some(start)) => (start, size, true),
                ((start, one, stop, size), _) => {
                    let given = [start, one, stop, size].into_iter().flatten().map(|column| excerpt(&header[column]));
                    let given = given.collect::<Vec<_>>().join(", ");
                    return Err(format!("has {given}, but not one start and one stop along {letter}; {REMEDY}"));
                }
            };
            spans.push(Span { start, end, is_size });
            axes.push(letter);
        }
        match roles.iter().position(Option::is_some) {
            None => Ok(None),
            Some(_) if !axes.is_empty() && "zyx".ends_with(&axes) => Ok(Some(Self { spans, axes: Some(axes) })),
            Some(column) => Err(format!("has {}, but not the rest of a box; {REMEDY}", excerpt(&header[column]))),
        }
    }

    /// The `numeric` columns under a header of unknown names, unless those hint at another order or unit.
    pub fn unnamed(header: &[String], numeric: &[usize]) -> Result<Self, String> {
        let ndim = numeric.len() / 2;
        if ![2, 4, 6].contains(&numeric.len()) {
            return Err(format!("names no corners, and is above {} columns of numbers; {REMEDY}", numeric.len()));
        }
        for (place, name) in numeric.iter().map(|&column| &header[column]).enumerate() {
            let mut bare = simplified(name).replace("row", "y");
            if name.contains(['(', '[', char::REPLACEMENT_CHARACTER])
                || ["mm", "um", "\u{b5}m", "nm"].iter().any(|unit| bare.ends_with(unit))
            {
                return Err(format!("has {}, which may not count voxels; give indices, and {REMEDY}", excerpt(name)));
            }
            // A `col` beside a `row` is an axis, and one without is a column of the table.
            if header.iter().any(|name| simplified(name).contains("row")) {
                bare = bare.replace("col", "x");
            }
            let bare = ["box", "max", "index", "size"].iter().fold(bare, |bare, word| bare.replace(word, ""));
            let expected = LETTERS[3 - ndim + place % ndim];
            if bare.contains(LETTERS) && !bare.contains(expected) {
                let end = if place < ndim { "start" } else { "stop" };
                return Err(format!("has {} where the {end} along {expected} belongs; {REMEDY}", excerpt(name)));
            }
        }
        Ok(Self::in_order(numeric))
    }
}
