//! NRRD's kinds, spacings, units and space, to and from [`Meta`].

use voxlane::Result;

use super::header::{Header, items};
use crate::Meta;
use crate::meta::{Vector, affine_of, columns_of, flip_lps, norm, normal, valid_step};

/// The axes and geometry of an array of `ndim` axes.
pub(super) fn read(header: &Header, ndim: usize) -> Result<Meta> {
    let list = |name| header.per_axis(name, ndim).map(|items| items.unwrap_or_else(|| vec![""; ndim]));
    // These only describe, so a malformed one is passed over.
    let note = |name| list(name).unwrap_or_else(|_| vec![""; ndim]);
    let direction = |item: &str| match item {
        "" | "none" => Some(None),
        _ => vector(item).map(|step| step.iter().all(|v| v.is_finite()).then_some(step)),
    };
    let directions: Option<Vec<_>> = list("space directions")?.into_iter().map(direction).collect();
    let directions = directions.ok_or_else(|| header.invalid("space directions"))?;
    let (spacings, units) = (list("spacings")?, note("units"));
    let letters = labelled(&note("labels")).unwrap_or_else(|| by_kind(&note("kinds"), &directions));

    let step = |axis: usize| match &directions[axis] {
        Some(direction) => valid_step(direction.iter().map(|v| v * v).sum::<f64>().sqrt()),
        None => valid_step(spacings[axis].parse::<f64>().ok()?.abs()),
    };
    let axis = |letter: char| letters.iter().position(|&own| own == letter);
    let mut meta = Meta::plain(ndim);
    meta.axes = letters.iter().rev().collect();
    meta.spacing = (0..ndim).rev().map(|axis| step(axis).unwrap_or(1.0)).collect();

    let signs = signs(header.get("space").unwrap_or_default());
    let space_units: Vec<&str> = items(header.get("space units").unwrap_or_default()).take(4).collect();
    let own_unit = |letter| axis(letter).map(|axis| units[axis]).filter(|unit| !unit.is_empty());
    // Scanners, ITK and 3D Slicer measure a patient in millimetres without saying so.
    meta.unit = space_units.first().copied().or(own_unit('x')).or(signs.map(|_| "mm")).and_then(unit);
    meta.time_unit = own_unit('t').or(space_units.get(3).copied()).and_then(unit);

    let origin = match header.get("space origin") {
        Some(value) => items(value).next().and_then(vector).ok_or_else(|| header.invalid("space origin"))?,
        None => vec![0.0; 3],
    };
    let to_ras = |vector: &[f64]| -> Option<Vector> {
        // ITK names no space for a picture, which it places in LPS all the same.
        if let &[x, y] = vector {
            return Some(flip_lps([x, y, 0.0]));
        }
        let (vector, signs): (&Vector, _) = (vector.first_chunk()?, signs?);
        Some(std::array::from_fn(|i| vector[i] * signs[i] + 0.0))
    };
    let steps = ['x', 'y', 'z'].map(|letter| to_ras(directions[axis(letter)?].as_ref()?));
    let column = |i: usize| steps[i].or_else(|| Some(normal(steps[(i + 1) % 3]?, steps[(i + 2) % 3]?)));
    let origin = to_ras(&origin).filter(|origin| norm(*origin).is_finite()).unwrap_or_default();
    if let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(column) {
        meta.affine = affine_of([x, y, z, origin]);
    }
    Ok(meta)
}

fn vector(item: &str) -> Option<Vec<f64>> {
    item.split(',').map(|number| number.trim().parse().ok()).collect()
}

/// What takes the coordinates of an anatomical space to RAS.
fn signs(space: &str) -> Option<Vector> {
    match space.to_ascii_lowercase().trim_end_matches("-time") {
        "right-anterior-superior" | "ras" | "rast" => Some([1.0, 1.0, 1.0]),
        "left-anterior-superior" | "las" | "last" => Some([-1.0, 1.0, 1.0]),
        "left-posterior-superior" | "lps" | "lpst" => Some([-1.0, -1.0, 1.0]),
        _ => None,
    }
}

fn unit(name: &str) -> Option<String> {
    let name = match name {
        "" | "pixel" | "pixels" => return None,
        "micron" | "microns" | "micrometer" | "micrometers" | "\u{b5}m" | "\u{3bc}m" => "um",
        "millimeter" | "millimeters" => "mm",
        "nanometer" | "nanometers" => "nm",
        "A" | "\u{c5}" | "Angstrom" | "angstroms" => "angstrom",
        "sec" | "second" | "seconds" => "s",
        "msec" => "ms",
        name => name,
    };
    Some(name.into())
}

/// The letters, fastest first, if the labels are such.
fn labelled(labels: &[&str]) -> Option<Vec<char>> {
    let letters: Vec<char> = labels.iter().map(|label| label.parse().ok()).collect::<Option<_>>()?;
    let meta = Meta { axes: letters.iter().collect(), ..Meta::plain(labels.len()) };
    meta.check(labels.len()).is_ok().then_some(letters)
}

/// The letters, fastest first, that the kinds and directions imply.
fn by_kind(kinds: &[&str], directions: &[Option<Vec<f64>>]) -> Vec<char> {
    let has_space = directions.iter().any(Option::is_some);
    let mut letters = Vec::new();
    for (kind, direction) in kinds.iter().zip(directions) {
        let candidates = match kind.to_ascii_lowercase().as_str() {
            "time" => "t",
            _ if direction.is_some() => "xyzt",
            "domain" | "space" | "" | "???" | "none" if !has_space => "xyz",
            "domain" | "space" | "" | "???" | "none" | "list" | "stub" | "scalar" => "",
            _ => "c",
        };
        letters.push(candidates.chars().find(|letter| !letters.contains(letter)).unwrap_or('q'));
    }
    letters
}

/// The header's lines for `meta`. The space is LPS, which ITK and 3D Slicer write too.
pub(super) fn lines(meta: &Meta) -> Vec<String> {
    let in_space = |letter: char| "xyz".find(letter);
    let columns = meta.affine.filter(|_| meta.axes.contains(['x', 'y', 'z'])).map(|a| columns_of(a).map(flip_lps));
    let direction = |letter| Some(columns?[in_space(letter)?]);
    let field = |name: &str, item: &dyn Fn(char, f64) -> String| {
        let items = meta.axes.chars().rev().zip(meta.spacing.iter().rev()).map(|(letter, &step)| item(letter, step));
        format!("{name}: {}", items.collect::<Vec<_>>().join(" "))
    };
    let quoted = |unit: &Option<String>| {
        format!(
            "\"{}\"",
            unit.as_deref()
                .unwrap_or_default()
                .replace(['\u{b5}', '\u{3bc}'], "u")
                .replace(|c: char| c.is_control() || "\"\\".contains(c), "")
        )
    };
    let bracketed = |[x, y, z]: Vector| format!("({x},{y},{z})");
    let kind = |letter| match letter {
        'x' | 'y' | 'z' => "domain",
        'c' => "vector",
        // ITK counts an axis of the kind "time" as one of the space's, and then finds too many.
        't' if columns.is_none() => "time",
        _ => "list",
    };
    let mut lines = vec![field("kinds", &|letter, _| kind(letter).into()), field("labels", &|l, _| format!("\"{l}\""))];
    if let Some([.., origin]) = columns {
        lines.push("space: left-posterior-superior".into());
        lines.push(field("space directions", &|letter, _| direction(letter).map_or("none".into(), bracketed)));
        lines.push(format!("space origin: {}", bracketed(origin)));
        lines.push(format!("space units: {0} {0} {0}", quoted(&meta.unit)));
    }
    if meta.axes.chars().any(|letter| direction(letter).is_none()) {
        lines.push(field("spacings", &|letter, step| direction(letter).map_or(step.to_string(), |_| "nan".into())));
        lines.push(field("units", &|letter, _| match letter {
            't' => quoted(&meta.time_unit),
            'x' | 'y' | 'z' if columns.is_none() => quoted(&meta.unit),
            _ => quoted(&None),
        }));
    }
    lines
}
