//! NRRD's kinds, spacings, units and space, as [`Meta`].

use voxlane::Result;

use super::header::{Header, items};
use crate::Meta;
use crate::meta::{Vector, valid_step};
use crate::space::{LPS, Space, assign_letters};

/// The axes and geometry of an array of `shape`.
pub(super) fn read(header: &Header, shape: &[usize]) -> Result<Meta> {
    let ndim = shape.len();
    let mut space = space(header, ndim)?;
    let letters = labelled(&header.notes("labels", ndim));
    let letters = letters.unwrap_or_else(|| by_kind(&header.notes("kinds", ndim), &space));
    let ticks = ticks(header, shape)?;
    let step = |axis: usize| space.spacing(axis).or(valid_step(ticks[axis].step.abs())).unwrap_or(1.0);
    let mut meta = Meta::plain(ndim);
    meta.axes = letters.iter().rev().collect();
    meta.spacing = (0..ndim).rev().map(step).collect();

    let units = header.notes("units", ndim);
    let space_units: Vec<&str> = items(header.fields.get("space units").unwrap_or_default()).take(4).collect();
    let axis = |letter: char| letters.iter().position(|&own| own == letter);
    let own_unit = |letter| axis(letter).map(|axis| units[axis]).filter(|unit| !unit.is_empty());
    // Scanners, ITK and 3D Slicer measure in millimetres without saying so. ITK names a space only if it has three axes.
    let is_scan = signs(header).is_some() || header.fields.get("space dimension").is_some_and(|count| count != "3");
    meta.unit = space_units.first().copied().or(own_unit('x')).or(is_scan.then_some("mm")).and_then(unit);
    meta.time_unit = own_unit('t').or(space_units.get(3).copied()).and_then(unit);

    if space.steps.iter().all(Option::is_none) {
        space = upright(&ticks, &letters).unwrap_or(space);
    }
    meta.affine = space.affine(&header.fields.path, &letters)?;
    Ok(meta)
}

/// The axes of the image, which are all but those that were only added to hold its place.
pub(super) fn own_axes(header: &Header, shape: &[usize]) -> Vec<usize> {
    let labels = header.notes("labels", shape.len());
    let is_added = |axis: usize| shape[axis] == 1 && matches!(labels[shape.len() - 1 - axis], "(x)" | "(y)" | "(z)");
    (0..shape.len()).filter(|&axis| !is_added(axis)).collect()
}

/// A space that is not a patient's is taken as LPS, as in ITK.
fn space(header: &Header, ndim: usize) -> Result<Space> {
    let fields = &header.fields;
    let vector = |item: &str| item.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<f64>>>();
    let direction = |item: &str| match item {
        "" | "none" => Some(None),
        _ => vector(item).map(|step| step.iter().all(|v| v.is_finite()).then_some(step)),
    };
    let steps: Option<Vec<_>> = header.per_axis("space directions", ndim)?.into_iter().map(direction).collect();
    let origin = fields.get("space origin").map_or(Some(Vec::new()), |value| items(value).next().and_then(vector));
    Ok(Space {
        steps: steps.ok_or_else(|| fields.invalid("space directions"))?,
        origin: origin.ok_or_else(|| fields.invalid("space origin"))?,
        signs: signs(header).unwrap_or(LPS),
    })
}

/// What takes the coordinates of an anatomical space to RAS.
fn signs(header: &Header) -> Option<Vector> {
    match header.fields.get("space")?.to_ascii_lowercase().replace(' ', "-").trim_end_matches("-time") {
        "right-anterior-superior" | "ras" | "rast" => Some([1.0, 1.0, 1.0]),
        "left-anterior-superior" | "las" | "last" => Some([-1.0, 1.0, 1.0]),
        "left-posterior-superior" | "lps" | "lpst" => Some(LPS),
        _ => None,
    }
}

/// The positions along an axis of a file without a space. NaN stands for what is not given.
struct Ticks {
    first: f64,
    step: f64,
}

/// Those of each axis, fastest first. An axis's range ends at its outer samples if they are nodes, and else half a
/// step beyond them.
fn ticks(header: &Header, shape: &[usize]) -> Result<Vec<Ticks>> {
    let ndim = shape.len();
    let numbers = |items: Vec<&str>| Vec::from_iter(items.iter().map(|item| item.parse().unwrap_or(f64::NAN)));
    let spacings = numbers(header.per_axis("spacings", ndim)?);
    let [least, greatest] = ["axis mins", "axis maxs"].map(|name| numbers(header.notes(name, ndim)));
    let centres = ["centers", "centerings"].map(|name| header.notes(name, ndim));
    let along = |(axis, &len): (usize, &usize)| {
        let margin = if centres.iter().any(|names| names[axis] == "node") { 0.0 } else { 0.5 };
        let spread = (greatest[axis] - least[axis]) / (len as f64 - 1.0 + 2.0 * margin);
        let step = if spacings[axis].is_nan() { spread } else { spacings[axis] };
        Ticks { first: least[axis] + margin * step, step }
    };
    Ok(shape.iter().rev().enumerate().map(along).collect())
}

/// The space of spatial axes that run along its own, if their ticks move or mirror them.
fn upright(ticks: &[Ticks], letters: &[char]) -> Option<Space> {
    let mut space = Space { steps: vec![None; ticks.len()], origin: vec![0.0; 3], signs: LPS };
    let mut is_placed = false;
    for (axis, &Ticks { first, step }) in ticks.iter().enumerate() {
        let Some(column) = "xyz".find(letters[axis]) else { continue };
        let step = if step.is_normal() { step } else { 1.0 };
        space.steps[axis] = Some((0..3).map(|i| if i == column { step } else { 0.0 }).collect());
        space.origin[column] = if first.is_finite() { first } else { 0.0 };
        is_placed |= first.is_finite() || step < 0.0;
    }
    is_placed.then_some(space)
}

fn unit(name: &str) -> Option<String> {
    (!matches!(name, "" | "pixel" | "pixels")).then(|| name.into())
}

/// The letters, fastest first, if the labels are such.
fn labelled(labels: &[&str]) -> Option<Vec<char>> {
    let letter = |label: &&str| label.trim_matches(['(', ')']).parse().ok();
    let letters: Vec<char> = labels.iter().map(letter).collect::<Option<_>>()?;
    let meta = Meta { axes: letters.iter().collect(), ..Meta::plain(labels.len()) };
    meta.check(labels.len()).is_ok().then_some(letters)
}

/// The letters, fastest first, that the kinds and directions imply.
fn by_kind(kinds: &[&str], space: &Space) -> Vec<char> {
    let has_space = space.steps.iter().any(Option::is_some);
    assign_letters(kinds.iter().enumerate().map(|(axis, kind)| {
        match (kind.to_ascii_lowercase().as_str(), space.candidates(axis)) {
            ("time", _) => "t",
            (_, Some(candidates)) => candidates,
            ("domain" | "space" | "" | "???" | "none", _) if !has_space => "xyz",
            ("domain" | "space" | "" | "???" | "none" | "list" | "stub" | "scalar", _) => "",
            _ => "c",
        }
    }))
}
