//! The entropy, the uniformity and the mode, from counts that slide with the window.

use super::bins::{Bins, Slide, Tally};
use super::order::Keys;
use super::padded::Measure;
use super::reader::VALID;
use super::tiles::{Geometry, Scene};
use crate::Result;
use crate::array::key::{Coding, Key};
use crate::cpu::Grow;
use crate::stat::Family;

/// The bins that share a bound on their counts.
const GROUP: usize = 64;

/// Sorts a tile into bins of equal values, in which -0 is 0, and gives their count.
fn sort_values<K: Key>(scene: &Scene<'_>, keys: &Keys<'_, K>, bins: &mut Bins) -> usize {
    let (is_float, (low, high)) = (scene.plan.dtype.is_float(), keys.range);
    let number = |key: K| if is_float && key == !K::SIGN { K::SIGN } else { key }.wrapping_sub(low).widen();
    bins.fill(keys.keys[..keys.len].iter().map(|&key| number(key.min(high))), number(high))
}

/// As [`sort_values`], into bins of a width.
fn sort_widths<K: Key>(scene: &Scene<'_>, keys: &Keys<'_, K>, width: f64, bins: &mut Bins) -> usize {
    let (coding, (low, high)) = (Coding::<K>::new(scene.plan.dtype.widened()), keys.range);
    let floor = |key: K| (coding.value(key.min(high)) / width).floor() + 0.0;
    let (first, floors) = (floor(low), keys.keys[..keys.len].iter().map(|&key| floor(key)));
    match floor(high) - first {
        span @ ..1e9 => crate::cpu::vectorized!(
            scene.cpu.level,
            bins.fill(floors.map(|own| (own - first) as u32 as u64), span as u64)
        ),
        _ => bins.fill(floors.map(f64::to_bits), u64::MAX),
    }
}

/// Puts the voxels that take no part into the bin `spare`.
fn set_apart(bins: &mut Bins, flags: &[u8], spare: usize) {
    bins.of_voxel.iter_mut().zip(flags).for_each(|(bin, &flag)| *bin = if flag == VALID { *bin } else { spare as u32 });
}

/// The entropy or the uniformity.
pub(super) struct Shares<'a> {
    scene: &'a Scene<'a>,
    family: Family,
    bins: Bins,
    counts: Vec<u32>,
}

/// The counts, and the sum of their terms.
struct Terms<'a> {
    counts: &'a mut [u32],
    steps: &'a [u64],
    sum: u64,
}

impl Tally for Terms<'_> {
    #[inline(always)]
    fn add(&mut self, bin: u32) {
        let count = self.counts[bin as usize];
        (self.counts[bin as usize], self.sum) = (count + 1, self.sum + self.steps[count as usize]);
    }

    #[inline(always)]
    fn remove(&mut self, bin: u32) {
        let count = self.counts[bin as usize] - 1;
        (self.counts[bin as usize], self.sum) = (count, self.sum - self.steps[count as usize]);
    }
}

impl<'a> Shares<'a> {
    pub fn new(scene: &'a Scene<'a>, family: Family, slide: &Slide, geometry: &Geometry) -> Self {
        Self { scene, family, bins: Bins::new(slide, geometry), counts: Vec::new() }
    }
}

impl<K: Key> Measure<K> for Shares<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        let spare = match self.scene.plan.bin_width {
            Some(width) => sort_widths(self.scene, keys, width, &mut self.bins),
            None => sort_values(self.scene, keys, &mut self.bins),
        };
        set_apart(&mut self.bins, flags, spare);
        self.counts.fit(spare + 1, 0);
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (table, spare, results) = (self.scene.plan.terms(self.family), self.counts.len() - 1, &mut results[0][..]);
        let mut terms = Terms { counts: &mut self.counts, steps: &table.steps, sum: 0 };
        self.bins.slide(
            (self.scene, keys.tile),
            (z, counts),
            &mut terms,
            #[inline(always)]
            |terms, at| {
                results[at] =
                    table.value(counts[at] as usize, terms.sum - table.terms[terms.counts[spare] as usize]).to_bits();
            },
        )
    }
}

pub(super) struct Mode<'a> {
    scene: &'a Scene<'a>,
    bins: Bins,
    counts: Vec<u32>,
    bounds: Vec<u32>,
}

/// The counts, and for each group a number that none of its counts exceeds. Only a search lowers it.
struct Peaks<'a> {
    counts: &'a mut [u32],
    bounds: &'a mut [u32],
}

impl Tally for Peaks<'_> {
    #[inline(always)]
    fn add(&mut self, bin: u32) {
        let (count, bound) = (self.counts[bin as usize] + 1, &mut self.bounds[bin as usize / GROUP]);
        (self.counts[bin as usize], *bound) = (count, count.max(*bound));
    }

    #[inline(always)]
    fn remove(&mut self, bin: u32) {
        self.counts[bin as usize] -= 1;
    }
}

#[inline(always)]
fn highest(numbers: &[u32]) -> u32 {
    numbers.iter().fold(0, |most, &own| most.max(own))
}

/// The first place of `wanted`, from `start` on.
#[inline(always)]
fn place_of(numbers: &[u32], mut start: usize, wanted: u32) -> Option<usize> {
    while numbers[start..]
        .first_chunk::<16>()
        .is_some_and(|own| own.iter().fold(true, |all, &one| all & (one != wanted)))
    {
        start += 16;
    }
    numbers[start..].iter().position(|&own| own == wanted).map(|at| start + at)
}

impl Peaks<'_> {
    /// The first of the fullest bins, leaving out the last group.
    #[inline(always)]
    fn fullest(&mut self) -> usize {
        let (bounds, groups) =
            (self.bounds.split_last_mut().expect("there is a spare").1, self.counts.as_chunks::<GROUP>().0);
        loop {
            let (most, mut next) = (highest(bounds), 0);
            while let Some(group) = place_of(bounds, next, most) {
                (bounds[group], next) = (highest(&groups[group]), group + 1);
                if bounds[group] == most {
                    return group * GROUP + place_of(&groups[group], 0, most).unwrap_or(0);
                }
            }
        }
    }
}

impl<'a> Mode<'a> {
    pub fn new(scene: &'a Scene<'a>, slide: &Slide, geometry: &Geometry) -> Self {
        Self { scene, bins: Bins::new(slide, geometry), counts: Vec::new(), bounds: Vec::new() }
    }
}

impl<K: Key> Measure<K> for Mode<'_> {
    fn prepare(&mut self, keys: &Keys<'_, K>, flags: &[u8]) {
        let spare = sort_values(self.scene, keys, &mut self.bins).next_multiple_of(GROUP);
        set_apart(&mut self.bins, flags, spare);
        self.counts.fit(spare + 1, 0);
        self.bounds.clear();
        self.bounds.fit(spare / GROUP + 1, 0);
    }

    fn measure(&mut self, keys: &Keys<'_, K>, z: usize, counts: &[i32], results: &mut [Vec<u64>]) -> Result<()> {
        let (bins, mut peaks, results) =
            (&self.bins, Peaks { counts: &mut self.counts, bounds: &mut self.bounds }, &mut results[0][..]);
        bins.slide(
            (self.scene, keys.tile),
            (z, counts),
            &mut peaks,
            #[inline(always)]
            |peaks, at| {
                results[at] = keys.of_bin(bins, peaks.fullest()).widen();
            },
        )
    }
}
