//! Sorts the slices that share their places into echoes and volumes, and finds the time between those.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::Checked;
use super::marks::{MARKS, Mark};
use super::positions::{Level, TOLERANCE};
use super::stack::{Axis, Layout, Place, Slice, Timing};

const ADD: &str = "add the missing files, or move the extra ones away";
/// The marks that count volumes, and those that time them.
const COUNTERS: [Mark; 2] = [Mark::Acquisition, Mark::Instance];
const CLOCKS: [Mark; 3] = [Mark::NominalTime, Mark::Clock, Mark::Trigger];

/// The slices of one place and echo: one of each volume.
type Run<'a> = Vec<Slice<'a>>;

/// The axes are time, echo and slice. Diffusion volumes, phases and other repetitions count as time.
pub(super) fn arrange(levels: Vec<Level<'_>>) -> Checked<Layout<Place>> {
    check_counts(&levels)?;
    let depth = levels.len();
    let mut runs = split_echoes(levels)?;
    let (echoes, count) = (runs.len() / depth, runs[0].len());
    let mut timing = None;
    if count > 1 {
        let is_matched = match_volumes(&mut runs)?;
        check_complete(&runs, is_matched)?;
        timing = time(&runs[0]);
    }
    let axes = vec![Axis::new('t', count), Axis::new('c', echoes), Axis::new('z', depth)];
    let plane = |i: usize| runs[i % depth * echoes + i / depth % echoes][i / depth / echoes].place;
    Ok(Layout { timing, ..Layout::new(axes, (0..count * echoes * depth).map(plane)) })
}

fn compare<T: PartialOrd>(a: T, b: T) -> Ordering {
    a.partial_cmp(&b).unwrap_or(Ordering::Equal)
}

fn varies(slices: &[Slice<'_>], mark: Mark) -> bool {
    slices.iter().any(|slice| slice.mark(mark) != slices[0].mark(mark))
}

fn sorted(slices: &[Slice<'_>], mark: Mark) -> Vec<Option<f64>> {
    let mut values = Vec::from_iter(slices.iter().map(|slice| slice.mark(mark)));
    values.sort_by(|a, b| compare(a, b));
    values
}

fn check_counts(levels: &[Level<'_>]) -> Checked<()> {
    let fullest = levels.iter().map(|level| &level.slices).max_by_key(|slices| slices.len()).expect("there is a level");
    if let Some(short) = levels.iter().map(|level| &level.slices).find(|slices| slices.len() < fullest.len()) {
        let [a, b, c] = [&fullest[0], &fullest[1], &short[0]].map(Slice::name);
        let (most, fewer) = (fullest.len(), short.len());
        let counts = format!("{most} frames are at the same position, such as {a} and {b}, but {fewer} at that of {c}");
        return Err(format!("a volume is incomplete or a slice duplicated: {counts}; {ADD}"));
    }
    for level in levels.iter().filter(|level| level.slices.len() > 1) {
        let mut seen = HashMap::new();
        for slice in level.slices.iter().filter(|slice| slice.scan.uid.is_some()) {
            if let Some(twin) = seen.insert((&slice.scan.uid, slice.place.frame), slice)
                && twin.frame.about.marks == slice.frame.about.marks
            {
                let [a, b] = [twin, slice].map(|own| &own.scan.file.path);
                return Err(format!("{a:?} and {b:?} are copies of one image at the same position; move one away"));
            }
        }
    }
    Ok(())
}

/// The run of each echo at each level, in the order of their marks.
fn split_echoes(levels: Vec<Level<'_>>) -> Checked<Vec<Run<'_>>> {
    let is_varied = |&mark: &Mark| levels.iter().any(|level| varies(&level.slices, mark));
    let mark = [Mark::EchoNumber, Mark::EchoTime].into_iter().find(is_varied);
    let echo = |slice: &Slice<'_>| mark.and_then(|mark| slice.mark(mark));
    let mut runs: Vec<Run<'_>> = Vec::new();
    let mut echoes = None;
    for Level { mut slices, .. } in levels {
        slices.sort_by(|a, b| compare((echo(a), rank(a)), (echo(b), rank(b))));
        let own = Vec::from_iter(slices.chunk_by(|a, b| echo(a) == echo(b)).map(<[_]>::to_vec));
        let values = Vec::from_iter(own.iter().map(|run| echo(&run[0])));
        let count = runs.first().unwrap_or(&own[0]).len();
        if *echoes.get_or_insert(values.clone()) != values || own.iter().any(|run| run.len() != count) {
            let name = slices[0].name();
            return Err(format!(
                "a volume is incomplete: not every echo is there equally often at the position of {name}; {ADD}"
            ));
        }
        runs.extend(own);
    }
    Ok(runs)
}

/// What orders the slices of a run.
fn rank<'a>(slice: &Slice<'a>) -> impl PartialOrd + 'a {
    (&slice.frame.about.marks, slice.scan.frames_before + slice.place.frame)
}

/// Orders every run as the first, by the marks of which all have the same values. It tells whether those leave no doubt.
fn match_volumes(runs: &mut [Run<'_>]) -> Checked<bool> {
    let mut shared = Vec::new();
    for mark in MARKS {
        if !runs.iter().any(|run| varies(run, mark)) {
            continue;
        }
        let values = sorted(&runs[0], mark);
        match (runs.iter().find(|run| sorted(run, mark) != values), mark.binding_name()) {
            (None, _) => shared.push(mark),
            (Some(run), Some(name)) => return Err(unlike(&runs[0], run, name)),
            (Some(_), None) => {}
        }
    }
    let keyed = |run: &Run<'_>| {
        let key = |slice: &Slice<'_>| Vec::from_iter(shared.iter().map(|&mark| slice.mark(mark)));
        let mut keys = Vec::from_iter(run.iter().map(key).zip(0..run.len()));
        keys.sort_by(|a, b| compare(a, b));
        keys
    };
    let first = keyed(&runs[0]);
    for index in 1..runs.len() {
        let before = runs[index].clone();
        for ((key, from), (wanted, to)) in keyed(&before).iter().zip(&first) {
            if key != wanted {
                return Err(unlike(&runs[0], &before, "times and settings"));
            }
            runs[index][*to] = before[*from];
        }
    }
    Ok(first.windows(2).all(|pair| pair[0].0 != pair[1].0))
}

fn unlike(a: &Run<'_>, b: &Run<'_>, what: &str) -> String {
    format!(
        "a volume is incomplete: the frames at the positions of {} and {} have other {what}; {ADD}",
        a[0].name(),
        b[0].name()
    )
}

/// The values of a mark along a run, less the first.
fn offsets(run: &Run<'_>, mark: Mark) -> Option<Vec<f64>> {
    run.iter().map(|slice| Some(slice.mark(mark)? - run[0].mark(mark)?)).collect()
}

/// The steps between the sorted values of a mark.
fn steps(run: &Run<'_>, mark: Mark) -> Vec<f64> {
    sorted(run, mark).windows(2).map(|pair| pair[1].zip(pair[0]).map_or(0.0, |(b, a)| b - a)).collect()
}

fn is_even(steps: &[f64]) -> bool {
    steps.iter().all(|step| (step - steps[0]).abs() <= TOLERANCE * steps[0])
}

/// Checks that no file is missing. That would shift the later slices of its run into other volumes, or leave a gap.
fn check_complete(runs: &[Run<'_>], is_matched: bool) -> Checked<()> {
    let first = &runs[0];
    if runs.iter().flatten().all(|slice| slice.place.file == first[0].place.file) {
        return Ok(());
    }
    let keeps_pace = |&mark: &Mark| {
        let slack = steps(first, mark).into_iter().fold(f64::INFINITY, f64::min) / 4.0;
        let Some(usual) = offsets(first, mark) else { return false };
        let is_near = |own: Vec<f64>| own.iter().zip(&usual).all(|(own, usual)| (own - usual).abs() < slack);
        runs.iter().all(|run| offsets(run, mark).is_some_and(is_near))
    };
    let paced = Vec::from_iter(COUNTERS.into_iter().chain(CLOCKS).filter(keeps_pace));
    if paced.is_empty() && !is_matched {
        let pair = format!("{} and {} are at the same position", first[0].name(), first[1].name());
        return Err(format!("{pair}, and no times or numbers put every slice into one volume; {ADD}"));
    }
    let positions = Vec::from_iter(steps(first, Mark::TemporalPosition).into_iter().filter(|&step| step > 0.0));
    let has_gap = match positions[..] {
        [] => {
            paced.iter().any(|mark| COUNTERS.contains(mark)) && !paced.iter().any(|&mark| is_even(&steps(first, mark)))
        }
        _ => !is_even(&positions),
    };
    if has_gap {
        let ends = format!("{} to {}", first[0].name(), first[first.len() - 1].name());
        return Err(format!("a volume is missing: those from {ends} are not evenly numbered; {ADD}"));
    }
    Ok(())
}

/// The measured time between volumes, or the stated one where that fits or nothing was measured.
fn time(run: &Run<'_>) -> Option<Timing> {
    let stated = run[0].scan.period.map(|step| Timing { step, unit: "s", times: None });
    let Some(measured) = CLOCKS.into_iter().find_map(|mark| Timing::measured(&offsets(run, mark)?)) else {
        return stated;
    };
    let is_even = measured
        .times
        .as_ref()
        .is_none_or(|times| is_even(&Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]))));
    stated.filter(|stated| is_even && (stated.step / measured.step - 1.0).abs() <= 0.01).or(Some(measured))
}
