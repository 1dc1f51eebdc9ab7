//! Count, sum, mean, var, std, energy and rms. `stat/moments.rs` has the formulas.
//!
//! Integers of up to 16 bits are summed exactly, and so are their squares. Other types are summed in `f64`, those of
//! 8 bytes in two halves, and get their variance from the [`Pivoted`] fold.

use super::fold::Folder;
use super::march::{self, Folds};
use super::monoid::{Monoid, Pivoted, Sum};
use super::occupancy::Row;
use super::reader::Source;
use super::schedule::Schedule;
use super::tiles::{Geometry, Scene, Tile};
use super::writer::Writer;
use crate::array::key::{Coding, Key};
use crate::cpu::{Lanes, Number, vectorized};
use crate::local::plan::Plan;
use crate::stat::Family;
use crate::stat::moments::{self, HALF};
use crate::{DType, Result, Stat};

pub(super) fn run<K: Lanes>(scene: &Scene<'_>, reports: bool) -> Result<()> {
    let schedule = Schedule::new(scene, Family::Moments);
    let plane = if K::BYTES <= 2 { 16384 } else { 4096 };
    march::run::<K, Moments<'_>>(scene, &schedule, plane, reports)
}

/// Which of the folds of [`Moments`] a plan needs, in the order of its fields.
fn needed(plan: &Plan) -> [bool; 5] {
    let (spread, size) = (plan.wants(&[Stat::Var, Stat::Std]), plan.dtype.widened().size());
    let sum = plan.wants(&[Stat::Sum, Stat::Mean]) || (spread && size <= 2);
    let narrow = moments::sums_fit_i32(plan.dtype, plan.footprint.count);
    [
        sum && narrow,
        sum && !narrow,
        sum && size == 8,
        (spread && size <= 2) || plan.wants(&[Stat::Energy, Stat::Rms]),
        spread && size > 2,
    ]
}

struct Moments<'a> {
    scene: &'a Scene<'a>,
    narrow: Option<Folder<'a, Sum<i32>>>,
    /// The sums, or their low halves.
    wide: Option<Folder<'a, Sum<f64>>>,
    high: Option<Folder<'a, Sum<f64>>>,
    /// Whether the high halves of the last plane were loaded.
    has_high: bool,
    squares: Option<Folder<'a, Sum<f64>>>,
    pivoted: Option<Folder<'a, Pivoted>>,
}

/// Gives the first part of a folder its next plane, with `lift` of each voxel that takes part.
#[inline(always)]
fn load<K: Key, T: Number + std::ops::Add<Output = T>>(
    folder: &mut Option<Folder<'_, Sum<T>>>,
    source: &Source<'_, K>,
    lift: impl Fn(K) -> T + Copy,
) {
    for input in folder.iter_mut().flat_map(Folder::input) {
        source.lift(input, T::zeroed(), lift);
    }
}

/// A row of one part of a fold, or nothing if it is not needed.
#[inline(always)]
fn folded<'f, M: Monoid>(
    folder: &'f Option<Folder<'_, M>>,
    part: usize,
    tile: &Tile,
    y: usize,
) -> std::iter::Copied<std::slice::Iter<'f, M::Part>> {
    folder.as_ref().map_or(&[][..], |folder| folder.row(part, tile, y)).iter().copied()
}

/// Loads a plane of a type of 4 or 8 bytes, through a way to `lift` it and what splits the values that this gives.
macro_rules! load_wide {
    ($moments:ident, $source:ident.$lift:ident, $halves:expr, $pivot:expr) => {{
        let (halves, pivot) = ($halves, $pivot);
        for input in $moments.wide.iter_mut().flat_map(Folder::input) {
            $source.$lift(input, 0.0, move |value| halves(value)[1]);
        }
        if const { K::BYTES == 8 } {
            $moments.has_high = !$moments.scene.plan.dtype.is_float() || $source.may_exceed(moments::HUGE);
            for input in $moments.high.iter_mut().filter(|_| $moments.has_high).flat_map(Folder::input) {
                $source.$lift(input, 0.0, move |value| halves(value)[0]);
            }
        }
        for (part, input) in $moments.pivoted.iter_mut().flat_map(Folder::input).enumerate() {
            match part {
                0 => $source.$lift(input, 0.0, |_| 1.0),
                1 => $source.$lift(input, 0.0, move |value| pivot(value).0),
                2 => $source.$lift(input, 0.0, move |value| pivot(value).1),
                _ => $source.$lift(input, 0.0, move |value| pivot(value).1.powi(2)),
            }
        }
    }};
}

impl<'a, K: Key> Folds<'a, K> for Moments<'a> {
    const FAMILY: Family = Family::Moments;

    fn bytes(scene: &Scene<'_>, schedule: &Schedule, geometry: &Geometry) -> usize {
        let words: usize =
            needed(scene.plan).iter().zip([1, 2, 2, 2, 8]).map(|(&needed, words)| usize::from(needed) * words).sum();
        words * Folder::<Sum<i32>>::bytes(schedule, geometry)
    }

    fn new(scene: &'a Scene<'a>, schedule: &'a Schedule, geometry: &Geometry) -> Self {
        let ([narrow, wide, high, squares, pivoted], level) = (needed(scene.plan), scene.cpu.level);
        let sum = |needed: bool| needed.then(|| Folder::new(schedule, geometry, level));
        Self {
            scene,
            narrow: narrow.then(|| Folder::new(schedule, geometry, level)),
            wide: sum(wide),
            high: sum(high),
            has_high: false,
            squares: sum(squares),
            pivoted: pivoted.then(|| Folder::new(schedule, geometry, level)),
        }
    }

    fn load(&mut self, source: &Source<'_, K>) {
        let coding = Coding::<K>::new(self.scene.plan.dtype.widened());
        if const { K::BYTES <= 2 } {
            load(&mut self.narrow, source, move |key| coding.narrow(key));
            load(&mut self.wide, source, move |key| coding.integer(key));
            return load(&mut self.squares, source, move |key| coding.integer(key) * coding.integer(key));
        }
        // With the kind of number as a constant, the loops become vector code.
        if coding.is_float() {
            load_wide!(self, source.lift_floats, moments::float_halves::<K>, moments::float_pivot);
            for input in self.squares.iter_mut().flat_map(Folder::input) {
                source.lift_floats(input, 0.0, |value| value * value);
            }
        } else {
            let halves = move |key| moments::halves(coding.as_integer(), key);
            load_wide!(self, source.lift, halves, move |key| moments::pivot(coding.as_integer(), key));
            load(&mut self.squares, source, move |key| coding.integer(key) * coding.integer(key));
        }
    }

    fn push(&mut self, tile: &Tile, plane: usize, loaded: bool) {
        self.narrow.iter_mut().for_each(|folder| folder.push(tile, plane, loaded));
        self.pivoted.iter_mut().for_each(|folder| folder.push(tile, plane, loaded));
        if let Some(high) = &mut self.high {
            // Only huge floats have a high half.
            let is_set = |halves: &mut [f64]| halves.iter().fold(0, |all, half| all | half.to_bits()) != 0;
            let filled = loaded && self.has_high && vectorized!(self.scene.cpu.level, high.input().any(is_set));
            high.push(tile, plane, filled);
        }
        let sums = [&mut self.wide, &mut self.squares];
        sums.into_iter().flatten().for_each(|folder| folder.push(tile, plane, loaded));
    }

    #[inline(always)]
    fn store(&self, output: usize, tile: &Tile, y: usize, row: &Row<'_>, writer: &mut Writer<'_>) -> Result<()> {
        let plan = self.scene.plan;
        let (stat, dtype) = (plan.outputs[output].stat, plan.outputs[output].dtype);
        let counts = row.counts.iter().map(|&count| f64::from(count));
        let (narrow, wide) = (folded(&self.narrow, 0, tile, y), folded(&self.wide, 0, tile, y));
        let (is_narrow, ddof) = (K::BYTES <= 2 && self.narrow.is_some(), f64::from(plan.ddof));
        let halves = folded(&self.high, 0, tile, y).zip(wide.clone());
        macro_rules! spread {
            ($sums:expr, $squares:expr, $deviation:path) => {{
                let moments = $sums.zip($squares).zip(counts);
                let variances = moments
                    .map(|((sum, squares), count)| moments::variance($deviation(count, sum, squares), count, ddof));
                if stat == Stat::Var {
                    writer.reals(output, tile, row, variances)
                } else if K::BYTES <= 2 {
                    // These variances fit an `f32`, whose root takes a third of the time.
                    writer.reals(output, tile, row, variances.map(|variance| (variance as f32).sqrt().into()))
                } else {
                    writer.reals(output, tile, row, variances.map(f64::sqrt))
                }
            }};
        }
        match stat {
            Stat::Count => writer.bits(output, tile, row, row.counts.iter().map(|&count| count as u64)),
            Stat::Sum if is_narrow => writer.bits(output, tile, row, narrow.map(|sum| i64::from(sum) as u64)),
            Stat::Sum if K::BYTES == 8 && dtype == DType::F64 => {
                writer.reals(output, tile, row, halves.map(|(high, low)| high * HALF + low));
            }
            Stat::Sum if K::BYTES == 8 => {
                let sums = halves.map(|(high, low)| (i128::from(high as i64) << 32) + i128::from(low as i64));
                let fits =
                    |sum| if dtype == DType::I64 { i64::try_from(sum).is_ok() } else { u64::try_from(sum).is_ok() };
                if sums.clone().zip(row.counts).any(|(sum, &count)| count > 0 && !fits(sum)) {
                    return Err(plan.overflow_error());
                }
                writer.bits(output, tile, row, sums.map(|sum| sum as u64));
            }
            Stat::Sum if dtype.is_float() => writer.reals(output, tile, row, wide),
            Stat::Sum => writer.bits(output, tile, row, wide.map(|sum| sum as i64 as u64)),
            // Sums that an f32 holds give the same quotient in f32, which takes half the time.
            Stat::Mean if is_narrow && plan.footprint.count <= 1 << (24 - 8 * K::BYTES.min(2)) => {
                let means = narrow.zip(row.counts).map(|(sum, &count)| (sum as f32 / count as f32).to_bits());
                writer.bits(output, tile, row, means);
            }
            Stat::Mean if is_narrow => {
                writer.reals(output, tile, row, narrow.zip(counts).map(|(sum, n)| f64::from(sum) / n))
            }
            Stat::Mean if K::BYTES == 8 && self.high.as_ref().is_some_and(Folder::has_result) => {
                writer.reals(output, tile, row, halves.zip(counts).map(|((high, low), n)| moments::mean(high, low, n)));
            }
            Stat::Mean => writer.reals(output, tile, row, wide.zip(counts).map(|(sum, n)| sum / n)),
            Stat::Energy => writer.reals(output, tile, row, folded(&self.squares, 0, tile, y)),
            Stat::Rms => {
                let squares = folded(&self.squares, 0, tile, y);
                writer.reals(output, tile, row, squares.zip(counts).map(|(sum, n)| (sum / n).sqrt()));
            }
            _ if is_narrow => {
                spread!(narrow.map(f64::from), folded(&self.squares, 0, tile, y), moments::integer_deviation)
            }
            _ if K::BYTES <= 2 => spread!(wide, folded(&self.squares, 0, tile, y), moments::integer_deviation),
            _ => {
                let (sums, squares) = (folded(&self.pivoted, 2, tile, y), folded(&self.pivoted, 3, tile, y));
                if plan.dtype.is_float() {
                    spread!(sums, squares, moments::float_deviation)
                } else {
                    spread!(sums, squares, moments::integer_deviation)
                }
            }
        }
        Ok(())
    }
}
