//! Runs a network of minima and maxima on stretches of rows, a step at a time, with its values in the first cache.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use fearless_simd::{Simd, SimdBase};

use super::compiled::{Compiled, Stretch, offset};
use crate::cpu::{Aligned, Lanes, Level, Number, PerProcess, load_vector, store_vector, vectorized};
use crate::local::footprint::Footprint;
use crate::local::selection::{Network, Node};

/// A stretch is a multiple of so many bytes.
pub(super) const GRAIN: usize = 128;
/// What the values of a network should fit in.
const CACHE: usize = 20 << 10;

/// Where a value lies.
#[derive(Clone, Copy)]
enum Place {
    Voxel([usize; 3]),
    Slot(usize),
    Result(usize),
}

/// Stores the lesser of two values, the greater, or both.
struct Exchange<P> {
    operands: [P; 2],
    low: Option<P>,
    high: Option<P>,
}

/// A network whose values have their places.
pub(super) struct Routine {
    exchanges: Vec<Exchange<Place>>,
    slots: usize,
    pub results: usize,
    /// The same as code, which keys of 8 bytes would gain little from.
    compiled: Option<Compiled>,
}

impl Routine {
    /// That of [`Network::new`]. Making one takes longer than a small job, so recent ones are kept.
    pub fn of(footprint: &Footprint, rows: usize, ranks: &[usize]) -> Arc<Self> {
        const KEPT: usize = 64;
        type Recent = HashMap<(Footprint, usize, Vec<usize>), Arc<Routine>>;
        static RECENT: LazyLock<PerProcess<Recent>> = LazyLock::new(PerProcess::new);
        let mut recent = RECENT.lock();
        if recent.len() >= KEPT {
            recent.clear();
        }
        let make = || {
            let own = Self::new(&Network::new(&Vec::from_iter(footprint.voxels()), rows, ranks));
            Arc::new(Self { compiled: Compiled::find(footprint, rows, ranks), ..own })
        };
        recent.entry((footprint.clone(), rows, ranks.into())).or_insert_with(make).clone()
    }

    fn new(network: &Network) -> Self {
        let Network { nodes, results } = network;
        let mut uses = vec![0usize; nodes.len()];
        for node in nodes.iter().flatten() {
            if let Node::Min(a, b) | Node::Max(a, b) = *node {
                (uses[a], uses[b]) = (uses[a] + 1, uses[b] + 1);
            }
        }
        let mut places: Vec<Option<Place>> = vec![None; nodes.len()];
        let (mut exchanges, mut free, mut slots) = (Vec::<Exchange<Place>>::new(), Vec::new(), 0);
        for (number, node) in nodes.iter().enumerate() {
            let (a, b) = match *node {
                Some(Node::Voxel(voxel)) => {
                    places[number] = Some(Place::Voxel(voxel));
                    continue;
                }
                Some(Node::Min(a, b) | Node::Max(a, b)) if places[number].is_none() => (a, b),
                _ => continue,
            };
            // A maximum follows the minimum of the same values.
            let is_low = matches!(node, Some(Node::Min(..)));
            let high = if is_low { Some(number + 1).filter(|&next| nodes[next].is_some()) } else { Some(number) };
            let made = [is_low.then_some(number), high];
            let operands = [a, b].map(|operand| {
                let place = places[operand].expect("operands come first");
                uses[operand] -= made.iter().flatten().count();
                if let (0, Place::Slot(slot)) = (uses[operand], place) {
                    free.push(slot);
                }
                place
            });
            let [low, high] = made.map(|number| {
                let number = number?;
                let new_slot = || {
                    slots += usize::from(free.is_empty());
                    Place::Slot(free.pop().unwrap_or(slots - 1))
                };
                places[number] =
                    Some(results.iter().position(|&own| own == number).map_or_else(new_slot, Place::Result));
                places[number]
            });
            exchanges.push(Exchange { operands, low, high });
        }
        for (result, &number) in results.iter().enumerate() {
            let place = places[number].expect("results are needed");
            if !matches!(place, Place::Result(own) if own == result) {
                exchanges.push(Exchange { operands: [place; 2], low: Some(Place::Result(result)), high: None });
            }
        }
        Self { exchanges, slots, results: results.len(), compiled: None }
    }
}

/// A place as an offset into the keys, the slots or the results.
#[derive(Clone, Copy)]
struct Address {
    array: u32,
    offset: u32,
}

enum Way<K> {
    /// With the steps between a window's voxels.
    Compiled(Compiled, [usize; 3]),
    Stepwise {
        exchanges: Vec<Exchange<Address>>,
        /// The elements of the longest stretch.
        width: usize,
        slots: Aligned<K>,
    },
}

/// One thread's way to run a routine on tiles of one geometry.
pub(super) struct Runner<K> {
    way: Way<K>,
    /// A row for each result, `pitch` apart.
    results: Aligned<K>,
    pitch: usize,
    /// The offset of the last voxel.
    reach: usize,
}

impl<K: Lanes> Runner<K> {
    pub const GRAIN: usize = GRAIN / K::BYTES;

    fn pitch(columns: usize) -> usize {
        // An odd number of grains keeps the rows in different sets of the cache.
        ((columns.div_ceil(Self::GRAIN) + 1) | 1) * Self::GRAIN
    }

    pub fn bytes(routine: &Routine, columns: usize) -> usize {
        let values = CACHE.max(routine.slots * GRAIN) + routine.results * Self::pitch(columns) * K::BYTES;
        values + routine.exchanges.len() * size_of::<Exchange<Address>>()
    }

    /// For rows of up to so many `columns`, and windows whose voxels lie these `steps` apart along z, y and x.
    pub fn new(routine: &Routine, steps: [usize; 3], columns: usize) -> Self {
        let pitch = Self::pitch(columns);
        let results = Aligned::zeros(routine.results * pitch);
        if let Some(compiled) = routine.compiled.filter(|_| K::BYTES < 8) {
            return Self { way: Way::Compiled(compiled, steps), results, pitch, reach: compiled.reach(steps) };
        }
        let width = (CACHE / GRAIN / routine.slots.max(1)).min(columns.div_ceil(Self::GRAIN)).clamp(1, 4) * Self::GRAIN;
        let mut reach = 0;
        let mut address = |place: Place| {
            let (array, offset) = match place {
                Place::Voxel(voxel) => (0, offset(voxel, steps)),
                Place::Slot(slot) => (1, slot * width),
                Place::Result(result) => (2, result * pitch),
            };
            reach = if array == 0 { reach.max(offset) } else { reach };
            Address { array, offset: offset.try_into().expect("a tile is far smaller") }
        };
        let placed = |Exchange { operands, low, high }: &Exchange<Place>| Exchange {
            operands: operands.map(&mut address),
            low: low.map(&mut address),
            high: high.map(&mut address),
        };
        let exchanges = routine.exchanges.iter().map(placed).collect();
        let slots = Aligned::zeros(routine.slots * width);
        Self { way: Way::Stepwise { exchanges, width, slots }, results, pitch, reach }
    }

    pub fn results(&self) -> usize {
        self.results.len() / self.pitch
    }

    /// The row of one result.
    #[inline(always)]
    pub fn result(&self, number: usize) -> &[K] {
        &self.results[number * self.pitch..][..self.pitch]
    }

    /// Puts a key in place of one result.
    #[inline(always)]
    pub fn replace(&mut self, number: usize, column: usize, key: K) {
        self.results[number * self.pitch + column] = key;
    }

    /// Selects in these `columns` of windows, where column 0 starts with `keys`. It goes up to a grain further.
    pub fn run(&mut self, level: Level, keys: &[K], columns: Range<usize>) {
        let Range { start, end: columns } = columns.start..columns.start + columns.len().next_multiple_of(Self::GRAIN);
        assert!(self.reach + columns <= keys.len() && columns <= self.pitch, "the windows lie in the keys");
        match &mut self.way {
            &mut Way::Compiled(compiled, steps) if const { K::BYTES < 8 } => {
                let (keys, results) = (keys[start..].as_ptr(), self.results[start..].as_mut_ptr());
                let stretch = Stretch { keys, steps, results, pitch: self.pitch, columns: columns - start };
                // SAFETY: its windows and its results were just checked.
                unsafe { compiled.run(level, stretch) };
            }
            Way::Compiled(..) => unreachable!("wide keys go step by step"),
            Way::Stepwise { exchanges, width, slots } => {
                for first in (start..columns).step_by(*width) {
                    let arrays =
                        [keys[first..].as_ptr().cast_mut(), slots.as_mut_ptr(), self.results[first..].as_mut_ptr()];
                    let len = (columns - first).min(*width);
                    // SAFETY: by the check above and the sizes in `new`, each address leaves `len` elements. No key is written.
                    vectorized!(level, simd => unsafe { exchange_all(simd, exchanges, arrays, len) });
                }
            }
        }
    }
}

/// # Safety
/// `len` elements, a multiple of the grain, must be readable at each operand and writable at each result.
#[inline(always)]
unsafe fn exchange_all<S: Simd, K: Lanes>(simd: S, exchanges: &[Exchange<Address>], arrays: [*mut K; 3], len: usize) {
    let (lanes, grain) = (<K as Number>::Vector::<S>::LEN, GRAIN / K::BYTES);
    let arrays = [arrays[0], arrays[1], arrays[2], arrays[2]];
    let locate = |address: Address| arrays[address.array as usize % 4].wrapping_add(address.offset as usize);
    for exchange in exchanges {
        let [a, b] = exchange.operands.map(locate);
        macro_rules! store {
            ($($to:ident: $pick:ident),*) => {{
                $(let $to = locate($to);)*
                let mut first = 0;
                while first < len {
                    for at in (0..grain / lanes).map(|vector| first + vector * lanes) {
                        // SAFETY: the caller vouches for these elements. Both operands are loaded before a result
                        // takes the place of one.
                        unsafe {
                            let (a, b) = (load_vector(simd, a.add(at)), load_vector(simd, b.add(at)));
                            $(store_vector(simd, $to.add(at), a.$pick(b));)*
                        }
                    }
                    first += grain;
                }
            }};
        }
        match (exchange.low, exchange.high) {
            (Some(low), Some(high)) => store!(low: min, high: max),
            (Some(low), None) => store!(low: min),
            (None, Some(high)) => store!(high: max),
            (None, None) => {}
        }
    }
}
