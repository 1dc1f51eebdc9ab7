//! Groups that a thread finishes in its cache.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::census::Census;
use super::finish::{Results, finish};
use super::piece::Piece;
use super::reader::{Reader, Strip};
use super::select::{Selector, drop_missing};
use super::short::Network;
use super::tally::Tally;
use super::{SPARE, by_width};
use crate::cpu::{Aligned, Lanes, Level, stop, transpose, vectorized, with_helpers};
use crate::group::{Groups, Spec, Task};
use crate::run::Resident;
use crate::{DType, Layout, Result};

/// The longest columns for a sorting network.
pub(super) const SHORT: usize = 128;
/// From this many quantiles on, sorting a group is faster than selecting each.
const MANY_PICKS: usize = 24;

pub(in crate::group) fn takes_whole(task: &Task<'_>, groups: &Groups<'_>, threads: usize) -> bool {
    let (spec, longest) = (task.spec, groups.longest);
    let room = (task.scratch / threads).max(1 << 20);
    let reads_often = spec.needs_columns() || spec.round.is_some();
    let limit = match (groups.is_across(), reads_often || spec.picks() > 1) {
        (true, true) if reads_often || spec.picks() > 3 => (room / 512).min(1 << 17),
        (true, _) => 1 << 11,
        (false, true) if groups.range.len() >= threads => (room / 64).min(1 << 20),
        (false, _) => (room / 64).min(1 << 17),
    };
    longest <= limit
}

pub(in crate::group) fn whole(task: &Task<'_>, groups: &Groups<'_>, level: Level) -> Result<()> {
    by_width!(task.spec.key_bytes(), run(task, groups, level))
}

/// How groups are dealt out and loaded.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub is_across: bool,
    /// The groups of a strip.
    pub width: usize,
    /// The rows of a piece across groups, and their distance.
    pub rows: usize,
    pub pitch: usize,
    /// The distance between the copies of the columns, or 0 if none are made.
    pub stride: usize,
}

impl Cut {
    pub fn new(spec: &Spec, groups: &Groups<'_>) -> Self {
        let (size, len) = (spec.key_bytes(), groups.longest);
        if !groups.is_across() {
            return Self { is_across: false, width: (8192 / (len + 1)).clamp(1, 256), rows: 0, pitch: 0, stride: 0 };
        }
        let is_copied = spec.needs_columns() || (spec.picks() > 0 && len > SHORT);
        // Long rows are read fastest, but a strip should stay in the second cache.
        let bytes = ((256 << 10) / len.max(1)).clamp(
            if !is_copied {
                1024
            } else if len <= 1 << 13 {
                512
            } else {
                256
            },
            2048,
        ) / 64
            * 64;
        let width = (bytes / size).min(groups.range.len());
        let rows = if len <= SHORT { len.max(1) } else { 64 };
        // A line more keeps rows from competing for one set of the cache.
        let (pitch, stride) =
            (width.next_multiple_of(256 / size) + 64 / size, len.next_multiple_of(SPARE) + SPARE + 64 / size);
        Self { is_across: true, width, rows, pitch, stride: if is_copied { stride } else { 0 } }
    }

    /// For the pieces of groups of at most `longest` values.
    pub fn reader<K: Lanes>(&self, level: Level, spec: &Spec, longest: usize) -> Reader<K> {
        let (len, line) = if self.is_across {
            (self.rows.next_multiple_of(64 / K::BYTES) * self.pitch, self.pitch.max(self.rows))
        } else {
            (longest, longest)
        };
        Reader::new(level, spec, len, line)
    }

    /// The room for the copies of a strip's columns.
    pub fn copied_keys<K: Lanes>(&self) -> usize {
        self.width.next_multiple_of(64 / K::BYTES) * self.stride
    }
}

fn run<K: Lanes>(task: &Task<'_>, groups: &Groups<'_>, level: Level) -> Result<()> {
    let (spec, results, cut) = (task.spec, Results::of(task), Cut::new(task.spec, groups));
    let is_short = cut.is_across && spec.picks() > 0 && !spec.has_deviations() && (1..=SHORT).contains(&groups.longest);
    let network = is_short.then(|| Network::new(level, spec, groups.longest));
    let new = || Worker::<K>::new(level, spec, groups.longest, cut, is_short);
    for_each_strip(task, groups, cut, new, |worker, numbers| {
        worker.tally.clear();
        if cut.is_across {
            worker.across(spec, groups, network.as_ref(), numbers.clone())
        } else {
            worker.along(spec, groups, numbers.clone())
        }
        finish(results, &worker.tally, groups, numbers)
    })
}

/// Calls `each` with the numbers of every strip's groups, on threads that have a `new` worker each.
pub(super) fn for_each_strip<W>(
    task: &Task<'_>,
    groups: &Groups<'_>,
    cut: Cut,
    new: impl Fn() -> W + Sync,
    each: impl Fn(&mut W, Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    // A thread takes neighbouring strips, which share cache lines and pages.
    let batch = cut.width * ((1 << 16) / (cut.width * (groups.longest + 8))).max(1);
    let (next, monitor) = (AtomicUsize::new(groups.range.start), task.session.monitor);
    let work = || {
        let mut worker = new();
        for first in
            std::iter::repeat_with(|| next.fetch_add(batch, Relaxed)).take_while(|first| *first < groups.range.end)
        {
            monitor.check()?;
            let end = groups.range.end.min(first + batch);
            for first in (first..end).step_by(cut.width) {
                each(&mut worker, first..end.min(first + cut.width))?;
            }
        }
        Ok(())
    };
    with_helpers(groups.range.len().div_ceil(batch).min(task.session.engine.threads()), &|| monitor.heeded(work))
}

/// One thread's memory for the statistics of one dense run of `f32` after another.
pub(crate) struct Summarizer(Worker<u32>);

impl Summarizer {
    pub fn new(level: Level, spec: &Spec, len: usize) -> Self {
        Self(Worker::new(level, spec, len, Cut { is_across: false, width: 1, rows: 0, pitch: 0, stride: 0 }, false))
    }

    /// # Safety
    /// Each of `outputs` must be an aligned array of its result's type, whose element `slot` nothing else uses.
    pub unsafe fn summarize(&mut self, spec: &Spec, values: &[f32], outputs: &[u64], slot: usize) -> Result<()> {
        // SAFETY: the values are borrowed for the whole call.
        let values = unsafe { Resident::new(values.as_ptr() as u64, Layout::c_order(DType::F32, &[values.len()])?) };
        let groups = Groups::columns((&values, None), &[true], &[0], &[1]).shifted(slot);
        self.0.tally.clear();
        self.0.along(spec, &groups, 0..1);
        finish(Results { spec, outputs }, &self.0.tally, &groups, 0..1)
    }
}

/// One thread's memory.
struct Worker<K> {
    cut: Cut,
    reader: Reader<K>,
    tally: Tally<K>,
    columns: Aligned<K>,
    order: Order<K>,
}

impl<K: Lanes> Worker<K> {
    fn new(level: Level, spec: &Spec, longest: usize, cut: Cut, has_network: bool) -> Self {
        Self {
            cut,
            reader: cut.reader(level, spec, longest),
            tally: Tally::new(level, spec, cut.width),
            columns: Aligned::zeros(cut.copied_keys::<K>()),
            order: Order::new(level, spec.picks() > 0 && !has_network),
        }
    }

    fn along(&mut self, spec: &Spec, groups: &Groups<'_>, numbers: Range<usize>) {
        for (lane, number) in numbers.enumerate() {
            let place = groups.locate(number);
            self.reader.along(groups, &place, 0..place.len, lane);
            stop::poll_after(place.len);
            // The longest pass over these keys fetches the next group, so that the memory never idles.
            let is_dense = groups.inner.len() == 1 && groups.inner[0].data == K::BYTES as isize;
            let coming = groups.batch.last().filter(|_| is_dense).map(|axis| place.data.wrapping_add(axis.data as u64));
            self.tally.survey(spec, &Piece { coming: coming.filter(|_| !spec.has_sums()), ..self.reader.piece() });
            stop::poll_after(place.len);
            if spec.has_sums() || spec.has_places() {
                self.tally.prepare(spec, lane..lane + 1);
                self.second_look(spec, coming);
            }
            self.order.take(spec, &mut self.reader.keys, place.len, &mut self.tally, lane);
        }
    }

    fn across(&mut self, spec: &Spec, groups: &Groups<'_>, network: Option<&Network>, numbers: Range<usize>) {
        let (len, Cut { rows, pitch, stride, .. }) = (groups.longest, self.cut);
        let strip = Strip::new(groups, numbers);
        let pieces = (0..len).step_by(rows).map(|first| first..len.min(first + rows));
        for piece in pieces.clone() {
            self.reader.across(groups, &strip, piece.clone(), pitch);
            self.tally.survey(spec, &self.reader.piece());
            if stride > 0 {
                let into = &mut self.columns[piece.start..];
                transpose(self.order.level, &self.reader.keys, (piece.len(), strip.width, pitch), into, stride);
            }
        }
        if spec.has_sums() || spec.has_places() {
            self.tally.prepare(spec, 0..strip.width);
            for piece in pieces {
                if len > rows {
                    self.reader.across(groups, &strip, piece, pitch);
                }
                self.second_look(spec, None);
            }
        }
        if let Some(network) = network {
            let is_clean = self.reader.piece().is_clean;
            network.pick(spec, &mut self.reader.keys, (strip.width, pitch), is_clean, &mut self.tally);
        }
        for lane in (0..strip.width).filter(|_| stride > 0) {
            self.order.take(spec, &mut self.columns[lane * stride..][..stride], len, &mut self.tally, lane);
        }
    }

    fn second_look(&mut self, spec: &Spec, coming: Option<u64>) {
        self.tally.sums(spec, &Piece { coming, ..self.reader.piece() });
        self.tally.places(spec, &self.reader.piece());
    }
}

/// What needs all the values of a group side by side.
pub(super) struct Order<K> {
    level: Level,
    selector: Option<Selector<K>>,
    census: Census,
}

impl<K: Lanes> Order<K> {
    pub fn new(level: Level, selects: bool) -> Self {
        Self { level, selector: selects.then(|| Selector::new(level)), census: Census::default() }
    }

    /// Settles the census, the quantiles and the deviations of a lane from its first `len` keys, which it overwrites.
    pub fn take(&mut self, spec: &Spec, keys: &mut [K], len: usize, tally: &mut Tally<K>, lane: usize) {
        let count = tally.count[0][lane] as usize;
        if count == 0 || (self.selector.is_none() && !spec.needs_columns()) {
            return;
        }
        stop::poll_after(len);
        drop_missing(self.level, keys, len, len - count);
        if spec.has_census() {
            self.census.take(spec, &mut keys[..count], tally, lane);
        }
        self.pick(spec, false, keys, tally, lane);
        if spec.has_deviations() {
            tally.start_deviations(spec, lane);
            for deviation in tally.deviations_of(lane) {
                vectorized!(self.level, deviation.complete(&keys[..count]));
            }
        }
        if let Some(median) = spec.mad {
            tally.median(median, lane).measure(self.level, &mut keys[..count]);
            self.pick(spec, true, keys, tally, lane);
        }
    }

    /// Selects among the keys that take part, which are those of the values or of their `distances` from the median.
    fn pick(&mut self, spec: &Spec, distances: bool, keys: &mut [K], tally: &mut Tally<K>, lane: usize) {
        let Some(selector) = &mut self.selector else { return };
        let (count, is_sorted) = (tally.count[0][lane] as usize, spec.pick_range(distances).len() >= MANY_PICKS);
        if is_sorted {
            stop::sort_by_key(&mut keys[..count], |&key| key);
        }
        for pick in spec.pick_range(distances) {
            stop::poll_after(count);
            let (q, method) = spec.quantile(pick);
            let (rank, weight) = method.far_position(q, count as u64);
            let (rank, with_next, picks) = (rank as usize, weight > 0.0, &mut tally.picks[pick]);
            (picks.low[lane], picks.high[lane]) = if is_sorted {
                (keys[rank], keys[rank + usize::from(with_next)])
            } else {
                selector.select(keys, count, rank, with_next)
            };
            picks.weight[lane] = weight;
        }
    }
}
