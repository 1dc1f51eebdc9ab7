//! Clips short columns: sorts a strip of them, and takes it through the rounds [block](super::block) by block.

use std::ops::Range;

use super::block::{BLOCK, Block, TINY};
use super::{Rounds, clip_of};
use crate::array::key::{Coding, Key};
use crate::cpu::{Lanes, Level, prefetch_bytes, vectorized};
use crate::group::cpu::reader::{Reader, Strip};
use crate::group::cpu::short::Network;
use crate::group::cpu::whole::Cut;
use crate::group::cpu::{SPARE, by_width};
use crate::group::{Groups, Spec};
use crate::stat::clip::Bounds;
use crate::stat::digits::shrink;

/// Terms are scaled by no more than this, which is an `f32`.
const LARGEST_SCALE: f64 = (1u128 << 100) as f64;

/// Clips short columns of a type that fits an `f32`, for whoever sums them.
pub(in crate::group::cpu) trait Clipper {
    /// Shows `each` the blocks of the groups with these numbers, in turn: rows of [`BLOCK`] values, with NaN for those
    /// that take no part.
    fn for_each_block(&mut self, groups: &Groups<'_>, numbers: Range<usize>, each: &mut dyn FnMut(&[f32]));
}

/// For the columns of `groups`, whose rounds gather `spec`.
pub(in crate::group::cpu) fn clipper<'a>(level: Level, spec: &'a Spec, groups: &Groups<'_>) -> Box<dyn Clipper + 'a> {
    fn new<'a, K: Lanes>(level: Level, spec: &'a Spec, groups: &Groups<'_>) -> Box<dyn Clipper + 'a> {
        Box::new(Sorted::<K>::new(level, spec, groups))
    }
    by_width!(spec.key_bytes(), new(level, spec, groups))
}

/// One thread's memory.
pub(super) struct Sorted<'a, K> {
    level: Level,
    coding: Coding<K>,
    cut: Cut,
    network: Network,
    reader: Reader<K>,
    /// How many values of each lane take no part.
    missing: [Vec<u32>; 1],
    block: Block,
    /// For a column in doubt.
    exact: Rounds<'a, K>,
    column: Vec<K>,
}

impl<K: Lanes> Clipper for Sorted<'_, K> {
    fn for_each_block(&mut self, groups: &Groups<'_>, numbers: Range<usize>, each: &mut dyn FnMut(&[f32])) {
        self.clip(groups, numbers, &mut |this, lanes| {
            let (keys, pitch, coding) = (&this.reader.keys[lanes.start..], this.cut.pitch, this.coding);
            vectorized!(this.level, fill_with_kept(&mut this.block, coding, keys, pitch));
            each(&this.block.terms);
        });
    }
}

impl<'a, K: Lanes> Sorted<'a, K> {
    pub fn new(level: Level, spec: &'a Spec, groups: &Groups<'_>) -> Self {
        let (len, cut) = (groups.longest, Cut::new(spec, groups));
        // Further rows of the largest key stay as they are.
        let rows = Network::quickest_rows(len);
        let mut reader = Cut { rows, ..cut }.reader(level, spec, len);
        reader.keys[len * cut.pitch..].fill(<K as Key>::MAX);
        Self {
            level,
            coding: Coding::new(spec.dtype),
            cut,
            network: Network::new(level, spec, rows),
            reader,
            missing: [vec![0; cut.width]],
            block: Block::new(level, clip_of(spec), len),
            exact: Rounds::new(level, spec, len),
            column: vec![K::ZERO; len + SPARE],
        }
    }

    /// Writes bounds for the groups with these numbers, which keep what their last ones do.
    pub fn draw(&mut self, groups: &Groups<'_>, numbers: Range<usize>, drawn: &mut [[K; 2]]) {
        let mut drawn = drawn.iter_mut();
        self.clip(groups, numbers, &mut |this, lanes| {
            let Block { starts, stops, .. } = &this.block;
            for (((lane, &start), &stop), drawn) in lanes.zip(starts).zip(stops).zip(&mut drawn) {
                let key = |row: f32| this.reader.keys[row as u8 as usize * this.cut.pitch + lane];
                let kept = if start < stop {
                    Bounds { low: key(start), high: key(stop - 1.0) }
                } else {
                    Bounds::empty(this.coding)
                };
                *drawn = kept.stored();
            }
        });
    }

    /// Calls `each` when the block has the kept rows of these lanes of the reader.
    fn clip(&mut self, groups: &Groups<'_>, numbers: Range<usize>, each: &mut dyn FnMut(&mut Self, Range<usize>)) {
        let Cut { width, pitch, rows, .. } = self.cut;
        for first in numbers.clone().step_by(width) {
            let strip = Strip::new(groups, first..numbers.end.min(first + width));
            self.reader.across(groups, &strip, 0..rows, pitch);
            self.missing[0].fill(0);
            self.reader.piece().count_missing(self.level, &mut self.missing);
            self.network.sort(&mut self.reader.keys, strip.width, pitch, false);
            let next = groups.locate(first + strip.width).data;
            for lanes in (0..strip.width).step_by(BLOCK).map(|lane| lane..strip.width.min(lane + BLOCK)) {
                prefetch_columns(groups, next, lanes.start, 0..rows / 2);
                self.take_rounds(lanes.clone());
                prefetch_columns(groups, next, lanes.start, rows / 2..rows);
                each(self, lanes);
            }
        }
    }

    fn take_rounds(&mut self, lanes: Range<usize>) {
        let Self { level, coding, cut: Cut { pitch, rows, .. }, .. } = *self;
        let (keys, missing) = (&self.reader.keys[lanes.start..], &self.missing[0][lanes]);
        let mut doubts = vectorized!(level, fill_with_terms(&mut self.block, coding, keys, pitch, missing));
        doubts |= self.block.take_rounds();
        while doubts != 0 {
            let lane = doubts.trailing_zeros() as usize;
            let sorted = || keys[lane..].iter().step_by(pitch).take(rows - missing[lane] as usize);
            self.column.iter_mut().zip(sorted()).for_each(|(to, &key)| *to = key);
            let bounds = self.exact.take(&mut self.column, sorted().len(), 0);
            self.block.starts[lane] = sorted().filter(|&&key| key < bounds.low).count() as f32;
            self.block.stops[lane] = sorted().filter(|&&key| key <= bounds.high).count() as f32;
            doubts &= doubts - 1;
        }
    }
}

/// Asks for a block of the strip at `origin`, if its rows are dense. The rounds hide the wait for it.
fn prefetch_columns(groups: &Groups<'_>, origin: u64, lane: usize, rows: Range<usize>) {
    let ([within], Some(between)) = (&groups.inner[..], groups.batch.last()) else { return };
    if (1..=8).contains(&between.data) {
        let first = (origin as *const u8).wrapping_offset(lane as isize * between.data);
        for row in rows {
            prefetch_bytes(first.wrapping_offset(row as isize * within.data), BLOCK * between.data as usize);
        }
    }
}

/// Whether every value is an `f32`.
#[inline(always)]
fn fits_single<K: Key>(coding: Coding<K>) -> bool {
    K::BYTES < 4 || (K::BYTES == 4 && coding.is_float())
}

/// The value of a key of such a type.
#[inline(always)]
fn single<K: Key>(coding: Coding<K>, key: K) -> f32 {
    if K::BYTES < 4 { coding.narrow(key) as f32 } else { f32::from_bits(coding.bits(key).widen() as u32) }
}

/// One value minus another, rounded once.
#[inline(always)]
fn distance<K: Key>(coding: Coding<K>, key: K, origin: K) -> f64 {
    if coding.is_float() || K::BYTES < 8 {
        return coding.value(key) - coding.value(origin);
    }
    let size = key.max(origin).wrapping_sub(key.min(origin)).widen() as f64;
    if key < origin { -size } else { size }
}

/// Replaces the block's terms by `term(row, lane, key)` of the first columns of `keys`.
#[inline(always)]
fn fill<K: Key>(terms: &mut [f32], keys: &[K], pitch: usize, term: impl Fn(f32, usize, K) -> f32) {
    for (row, terms) in terms.chunks_exact_mut(BLOCK).enumerate() {
        let mut own = [0.0; BLOCK];
        for (lane, &key) in keys[row * pitch..][..BLOCK].iter().enumerate() {
            own[lane] = term(row as i32 as f32, lane, key);
        }
        terms.copy_from_slice(&own);
    }
}

/// After the rounds, puts the values that are kept in place of the terms, and NaN for the others.
#[inline(always)]
fn fill_with_kept<K: Key>(block: &mut Block, coding: Coding<K>, keys: &[K], pitch: usize) {
    let (starts, stops) = (block.starts, block.stops);
    fill(
        &mut block.terms,
        keys,
        pitch,
        #[inline(always)]
        |row, lane, key| if (starts[lane] <= row) & (row < stops[lane]) { single(coding, key) } else { f32::NAN },
    );
}

/// Readies the block for the first columns of `keys`, of each of which so many values are `missing`. Gives a bit for
/// each column that it leaves out, as it holds an infinity or a distance might be one.
#[inline(always)]
fn fill_with_terms<K: Key>(block: &mut Block, coding: Coding<K>, keys: &[K], pitch: usize, missing: &[u32]) -> u32 {
    let rows = block.terms.len() / BLOCK;
    let mut counts = [0.0; BLOCK];
    let mut origins = [K::ZERO; BLOCK];
    let mut greatest = [K::ZERO; BLOCK];
    if missing == [0; BLOCK] {
        counts.fill(rows as f32);
        origins.copy_from_slice(&keys[(rows - 1) / 2 * pitch..][..BLOCK]);
        greatest.copy_from_slice(&keys[(rows - 1) * pitch..][..BLOCK]);
    } else {
        for (lane, &missing) in missing.iter().enumerate().take(BLOCK) {
            let last = (rows - 1).saturating_sub(missing as usize);
            counts[lane] = (rows as u32 - missing) as f32;
            (origins[lane], greatest[lane]) = (keys[last / 2 * pitch + lane], keys[last * pitch + lane]);
        }
    }

    let (finest, widest, largest_scale) = if fits_single(coding) {
        (f32::MIN_POSITIVE.into(), 1e38, LARGEST_SCALE)
    } else {
        (f64::MIN_POSITIVE, 1e300, f64::MAX)
    };
    let mut scales = [0.0; BLOCK];
    let mut stops = [0.0; BLOCK];
    for (lane, &least) in keys[..BLOCK].iter().enumerate() {
        let range = distance(coding, greatest[lane], least);
        scales[lane] = shrink(range).min(largest_scale);
        // The exact way rounds the median and the bounds of floats to `f64`.
        let rounded =
            if coding.is_float() { coding.float(origins[lane]).abs() * 4.0 * f64::EPSILON + finest } else { 0.0 };
        block.grains[lane] = (rounded * scales[lane]) as f32 + 4.0 * TINY;
        stops[lane] = if range < widest { counts[lane] } else { 0.0 };
    }
    (block.starts, block.stops) = ([0.0; BLOCK], stops);

    macro_rules! fill_with {
        (|$lane:ident, $key:ident| $scaled:expr) => {
            fill(
                &mut block.terms,
                keys,
                pitch,
                #[inline(always)]
                |row, $lane, $key| {
                    let nudge =
                        if $key > origins[$lane] { TINY } else { 0.0 } - if $key < origins[$lane] { TINY } else { 0.0 };
                    let term = $scaled + nudge;
                    if row < stops[$lane] { term } else { f32::INFINITY }
                },
            )
        };
    }
    if fits_single(coding) {
        let mut singles = [[0.0; BLOCK]; 2];
        for lane in 0..BLOCK {
            (singles[0][lane], singles[1][lane]) = (single(coding, origins[lane]), scales[lane] as f32);
        }
        let [centres, scales] = singles;
        fill_with!(|lane, key| (single(coding, key) - centres[lane]) * scales[lane]);
    } else {
        fill_with!(|lane, key| (distance(coding, key, origins[lane]) * scales[lane]) as f32);
    }
    let has_doubts = stops.iter().zip(&counts).fold(false, |any, (stop, count)| any | (stop < count));
    if has_doubts { lanes_below(&stops, &counts) } else { 0 }
}

/// A bit for each lane that is below its limit. Inlined, it would become masked loads of constants, which are very slow
/// while no bit is ever set and their page is not mapped.
#[inline(never)]
fn lanes_below(values: &[f32; BLOCK], limits: &[f32; BLOCK]) -> u32 {
    (0..BLOCK).fold(0, |bits, lane| bits | u32::from(values[lane] < limits[lane]) << lane)
}
