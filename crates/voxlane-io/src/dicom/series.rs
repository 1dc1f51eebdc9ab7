//! Sorts files into the images that they make, and names those.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use voxlane::{Error, Result};

use super::scan::{Found, Identity, Role, Scan};
use super::stack::{self, Layout, Place, Slice};
use crate::Series;
use crate::stop::Stop;

/// The most sizes and orientations in one series.
const MAX_STACKS: usize = 2000;

pub(super) enum Content {
    Frames(Layout<Place>),
    /// One segment of a file, or all.
    Segments {
        file: usize,
        only: Option<u16>,
    },
}

/// One of the images to choose from.
pub(super) struct Image {
    pub listed: Series,
    pub content: Result<Content>,
}

/// An image of a series, before it is named.
struct Part {
    /// What tells it from the series' other images.
    words: Vec<String>,
    /// A segment goes by this alone.
    label: Option<String>,
    size: String,
    content: Result<Content>,
}

/// The files of one series.
struct Members {
    identity: Identity,
    files: Vec<usize>,
    fault: Option<Error>,
}

/// The scans of the files that can be read, and the images of all.
pub(super) fn list(path: &Path, found: Vec<Found>, stop: &Stop) -> Result<(Vec<Scan>, Vec<Image>)> {
    let mut scans = Vec::new();
    let mut by_uid = HashMap::new();
    for Found { series, scan } in found {
        let members =
            by_uid.entry(series.uid.clone()).or_insert(Members { identity: series, files: Vec::new(), fault: None });
        match scan {
            Ok(scan) => {
                members.files.push(scans.len());
                scans.push(scan);
            }
            Err(error) => members.fault = members.fault.take().or(Some(error)),
        }
    }
    let mut all = Vec::from_iter(by_uid.into_values());
    all.sort_by(|a, b| a.identity.cmp(&b.identity));
    let mut namesakes: HashMap<Option<String>, usize> = HashMap::new();
    all.iter().for_each(|members| *namesakes.entry(members.identity.description.clone()).or_default() += 1);
    let has_studies = all.iter().any(|members| members.identity.study != all[0].identity.study);
    let mut images = Vec::new();
    for Members { identity, files, fault } in all {
        let parts = match fault {
            Some(error) => {
                vec![Part { words: Vec::new(), label: None, size: "cannot be read".into(), content: Err(error) }]
            }
            None => parts(path, &scans, &files, stop)?,
        };
        let number = identity.number.map(|number| format!("series {number}"));
        let is_ambiguous = identity.description.is_none() || namesakes[&identity.description] > 1;
        let title = [identity.description, number.clone().filter(|_| is_ambiguous)];
        let date = identity.date.filter(|_| has_studies).map(|date| format!("study of {date:.10}"));
        let facts = [number.filter(|_| !is_ambiguous), date, identity.modality.map(|code| format!("{code:.16}"))];
        for Part { words, label, size, content } in parts {
            let name = Vec::from_iter(title.iter().flatten().cloned().chain(words)).join(" ");
            let about = Vec::from_iter(facts.iter().flatten().cloned().chain([size])).join(", ");
            images.push(Image { listed: Series::new(label.unwrap_or(name), about), content });
        }
    }
    Ok((scans, images))
}

impl Part {
    fn of_frames(path: &Path, first: Slice<'_>, words: Vec<String>, layout: super::Checked<Layout<Place>>) -> Self {
        let lens = |layout: &Layout<Place>| layout.shape(first.scan, first.scan.grid.samples).into_iter();
        let size = match &layout {
            Ok(layout) => Vec::from_iter(lens(layout).map(|len| len.to_string())).join(" x "),
            Err(_) => "no whole volume".into(),
        };
        let content = layout.map(Content::Frames).map_err(|problem| Error::format(path, problem));
        Self {
            words,
            label: None,
            size: format!("{size}, with {:?}", first.scan.file.path.file_name().unwrap_or_default()),
            content,
        }
    }
}

/// The images that the files of one series make.
fn parts(path: &Path, scans: &[Scan], files: &[usize], stop: &Stop) -> Result<Vec<Part>> {
    let mut loose = Vec::new();
    let mut alone = Vec::new();
    for &file in files {
        let first = Slice::at(scans, Place { file, frame: 0 });
        let name = first.scan.file.path.file_name().unwrap_or_default().to_string_lossy();
        let words = Vec::from_iter((files.len() > 1).then(|| name.into_owned()));
        match &first.scan.role {
            Role::Slices => loose.extend(Slice::all(scans, file)),
            Role::Volume => {
                alone.push(Part::of_frames(path, first, words, stack::arrange(Slice::all(scans, file).collect())))
            }
            Role::Arranged(layout) => {
                alone.push(Part::of_frames(path, first, words, Ok(layout.clone().map(|frame| Place { file, frame }))));
            }
            Role::Segments(segmentation) => alone.extend(segmentation.choices().map(|only| Part {
                words: words.clone(),
                label: only.and_then(|number| segmentation.label(number)),
                size: only.map_or("all segments".into(), |number| format!("segment {number}")),
                content: Ok(Content::Segments { file, only }),
            })),
        }
    }
    let stacks: Vec<Vec<Slice<'_>>> = by_geometry(path, loose, stop)?.into_iter().flat_map(by_kind).collect();
    let kinds = Vec::from_iter(stacks.iter().map(|slices| slices[0].frame.about.kind()));
    let is_common = |word: &&String| kinds.iter().all(|kind| kind.contains(word));
    let common = Vec::from_iter(kinds.iter().take(1).flatten().filter(is_common));
    let mut parts = Vec::new();
    for (slices, kind) in stacks.into_iter().zip(&kinds) {
        stop.check()?;
        let words = kind.iter().filter(|word| !common.contains(word)).cloned().collect();
        parts.push(Part::of_frames(path, slices[0], words, stack::arrange(slices)));
    }
    parts.extend(alone);
    Ok(parts)
}

/// Parts slices that differ in size, type, orientation or pixel spacing, as a localizer does from its volume.
fn by_geometry<'a>(path: &Path, slices: Vec<Slice<'a>>, stop: &Stop) -> Result<Vec<Vec<Slice<'a>>>> {
    let mut stacks: Vec<Vec<Slice<'a>>> = Vec::new();
    for slice in slices {
        stop.check()?;
        match stacks.iter().rposition(|stack| are_alike(&stack[0], &slice)) {
            Some(index) => stacks[index].push(slice),
            None if stacks.len() < MAX_STACKS => stacks.push(vec![slice]),
            None => {
                let problem = format!("the frames of one series have over {MAX_STACKS} sizes or orientations");
                return Err(Error::format(path, format!("{problem}; export them as a volume")));
            }
        }
    }
    stacks.sort_by_key(|stack| std::cmp::Reverse(stack.len()));
    Ok(stacks)
}

pub(super) fn are_alike(a: &Slice<'_>, b: &Slice<'_>) -> bool {
    fn close(a: Option<&[f64]>, b: Option<&[f64]>, limit: f64) -> bool {
        a.zip(b).map_or(a == b, |(a, b)| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= limit))
    }
    let form = |scan: &Scan| {
        (
            scan.size,
            scan.is_mosaic(),
            scan.grid.samples,
            scan.grid.dtype,
            scan.palette.as_ref().map(|palette| palette.dtype()),
        )
    };
    let orientations = [a, b].map(|slice| slice.frame.orientation.as_ref().map(|both| both.as_flattened()));
    let spacings = [a, b].map(|slice| slice.frame.about.spacing.as_ref().map(|both| &both[..]));
    form(a.scan) == form(b.scan)
        && close(orientations[0], orientations[1], 1e-3)
        && close(spacings[0], spacings[1], spacings[0].map_or(0.0, |steps| 1e-3 * steps[0]))
}

/// Parts slices by what they show, as magnitude from phase, unless they make one plain volume.
fn by_kind(slices: Vec<Slice<'_>>) -> Vec<Vec<Slice<'_>>> {
    let is_plain = |layout: Layout<Place>| layout.axes.iter().all(|axis| axis.letter == 'z');
    if !slices.iter().all(Slice::is_placed) || stack::arrange(slices.clone()).is_ok_and(is_plain) {
        return vec![slices];
    }
    let mut kinds: BTreeMap<Vec<String>, Vec<Slice<'_>>> = BTreeMap::new();
    slices.into_iter().for_each(|slice| kinds.entry(slice.frame.about.kind()).or_default().push(slice));
    kinds.into_values().collect()
}
