//! How often each value or bin occurs, for the mode, the entropy and the uniformity.

use super::tally::Tally;
use crate::array::key::{Coding, Key};
use crate::cpu::{Grow, stop};
use crate::group::Spec;
use crate::stat::digits::{entropy_term, uniformity_term};

/// What a key is counted as: itself, or the bits of its bin's number.
#[inline(always)]
pub(super) fn id<K: Key>(spec: &Spec, bins: bool, key: K) -> u64 {
    if bins { ((Coding::new(spec.dtype).value(key) / spec.bin_width).floor() + 0.0).to_bits() } else { key.widen() }
}

/// One thread's tables.
#[derive(Default)]
pub(super) struct Census {
    /// By key, for keys of up to 16 bits. All zero between calls.
    times: Vec<u32>,
    ids: Vec<u64>,
}

impl Census {
    /// Calls `each` with every distinct key and how often it occurs. Keys of more than 16 bits must be sorted.
    fn condense<K: Key>(&mut self, keys: &[K], mut each: impl FnMut(K, u64)) {
        if K::BYTES > 2 {
            return keys.chunk_by(K::eq).for_each(|run| each(run[0], run.len() as u64));
        }
        self.times.resize(1 << (8 * K::BYTES), 0);
        let times = &mut self.times[..1 << (8 * K::BYTES)];
        keys.iter().for_each(|key| times[key.widen() as usize] += 1);
        let drain = |key: K| match std::mem::take(&mut times[key.widen() as usize]) {
            0 => {}
            times => each(key, times.into()),
        };
        if K::BYTES == 1 && keys.len() > 256 {
            (0..256).map(K::truncate).for_each(drain)
        } else {
            keys.iter().copied().for_each(drain)
        }
    }

    /// Counts all the values of a lane, and leaves them in another order.
    pub fn take<K: Key>(&mut self, spec: &Spec, keys: &mut [K], tally: &mut Tally<K>, lane: usize) {
        if K::BYTES > 2 {
            stop::sort_by_key(keys, |&key| key);
        }
        if spec.needs.values {
            let mut notes = Notes::new(spec, false, tally, lane);
            self.condense(keys, |key, times| notes.add(key.widen(), times));
        }
        if spec.needs.bins {
            let mut ids = std::mem::take(&mut self.ids);
            ids.clear();
            ids.add_all(keys.iter().map(|&key| id(spec, true, key)));
            if K::BYTES <= 2 {
                stop::sort_by_key(&mut ids, |&id| id);
            }
            let mut notes = Notes::new(spec, true, tally, lane);
            ids.chunk_by(u64::eq).for_each(|run| notes.add(run[0], run.len() as u64));
            self.ids = ids;
        }
    }
}

/// Adds distinct ids to a lane's mode, entropy and uniformity.
pub(super) struct Notes<'a, K> {
    mode: Option<&'a mut (u64, K)>,
    shares: Option<&'a mut [u64; 2]>,
    count: u64,
    /// The terms of rare ids, or 0 until they are needed.
    terms: [u64; 8],
}

impl<'a, K: Key> Notes<'a, K> {
    pub fn new(spec: &Spec, bins: bool, tally: &'a mut Tally<K>, lane: usize) -> Self {
        let (mode, shares) = (&mut tally.mode[lane], &mut tally.shares[lane]);
        let shares = (bins == spec.needs.bins).then_some(shares);
        Self { mode: (!bins).then_some(mode), shares, count: tally.count[0][lane], terms: [0; 8] }
    }

    #[inline]
    pub fn add(&mut self, id: u64, times: u64) {
        if let Some(mode) = self.mode.as_mut().filter(|mode| (times, !K::truncate(id)) > (mode.0, !mode.1)) {
            **mode = (times, K::truncate(id));
        }
        if let Some([entropy, uniformity]) = &mut self.shares {
            let mut unknown = 0;
            let term = self.terms.get_mut(times as usize).unwrap_or(&mut unknown);
            if *term == 0 {
                *term = entropy_term(times, self.count);
            }
            *entropy = entropy.wrapping_add(*term);
            *uniformity = uniformity.wrapping_add(uniformity_term(times, self.count));
        }
    }
}
