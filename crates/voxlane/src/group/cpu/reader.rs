//! Loads values of any type and strides as keys.
//!
//! -0 becomes 0, so that equal values have equal keys. A NaN, and a value that is masked out or clipped, gets the
//! largest key.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase};

use super::SPARE;
use super::confine::Confiner;
use super::piece::{Piece, Shape};
use crate::array::MaskRule;
use crate::array::key::{Coding, Key};
use crate::cpu::{Aligned, Lanes, Level, floats, prefetch, prefetch_bytes, vectorized};
use crate::group::groups::Place;
use crate::group::{Axis, Groups, Spec};
use crate::{DType, MAX_AXES};

/// Elements that follow each other along an axis.
#[derive(Clone, Copy)]
struct Run {
    data: u64,
    mask: u64,
    len: usize,
}

/// Neighbouring groups, as runs along the last batch axis.
pub(super) struct Strip {
    runs: Vec<Run>,
    first: Place,
    pub width: usize,
}

impl Strip {
    /// `numbers` must not be empty, and the groups must be columns.
    pub fn new(groups: &Groups<'_>, numbers: Range<usize>) -> Self {
        let (mut runs, mut next, row) = (Vec::new(), numbers.start, groups.batch.last().map_or(1, |axis| axis.len));
        while next < numbers.end {
            let (place, len) = (groups.locate(next), (row - next % row).min(numbers.end - next));
            runs.push(Run { data: place.data, mask: place.mask, len });
            next += len;
        }
        Self { runs, first: groups.locate(numbers.start), width: numbers.len() }
    }
}

/// Walks over the values of a group in C order.
struct Walk<'a> {
    axes: &'a [Axis],
    lens: &'a [usize],
    at: [usize; MAX_AXES],
    /// From the group's first value.
    data: isize,
    mask: isize,
    index: usize,
}

impl<'a> Walk<'a> {
    fn new(axes: &'a [Axis], place: &'a Place, mut first: usize) -> Self {
        let mut walk = Self { axes, lens: &place.lens, at: [0; MAX_AXES], data: 0, mask: 0, index: place.index };
        for axis in (0..axes.len()).rev().take_while(|_| place.len > 0) {
            walk.shift(axis, (first % place.lens[axis]) as isize);
            first /= place.lens[axis];
        }
        walk
    }

    #[inline(always)]
    fn shift(&mut self, axis: usize, steps: isize) {
        let Axis { data, mask, weight, .. } = self.axes[axis];
        self.at[axis] = self.at[axis].wrapping_add_signed(steps);
        (self.data, self.mask) = (self.data + data * steps, self.mask + mask * steps);
        self.index = self.index.wrapping_add_signed(weight as isize * steps);
    }

    /// Moves on by `steps`, at most to the end of the row.
    #[inline(always)]
    fn advance(&mut self, steps: usize) {
        let mut axis = self.axes.len() - 1;
        self.shift(axis, steps as isize);
        while axis > 0 && self.at[axis] == self.lens[axis] {
            self.shift(axis, -(self.lens[axis] as isize));
            axis -= 1;
            self.shift(axis, 1);
        }
    }
}

/// One thread's buffers for a piece. `AS_SINGLES`, it holds the bits of `f32` in place of keys, and a masked value is a
/// NaN among them.
pub(super) struct Reader<K, const AS_SINGLES: bool = false> {
    level: Level,
    dtype: DType,
    propagate: bool,
    has_places: bool,
    pub keys: Aligned<K>,
    /// Holds the mask's verdicts while a piece is loaded.
    kept: Aligned<K>,
    ones: Aligned<K>,
    indices: Aligned<u64>,
    /// The first, the step and the count of the indices, if they were made as one run. The next group mostly has the same.
    indexed: Option<[usize; 3]>,
    confiner: Confiner<K, AS_SINGLES>,
    has_nan: bool,
    is_clean: bool,
    shape: Shape,
}

impl Reader<u32, true> {
    pub fn singles(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.keys)
    }
}

impl<K: Lanes, const AS_SINGLES: bool> Reader<K, AS_SINGLES> {
    /// For pieces of up to `len` keys, in lanes or rows of up to `line`.
    pub fn new(level: Level, spec: &Spec, len: usize, line: usize) -> Self {
        let mut ones = Aligned::zeros(line);
        ones.fill(K::MAX);
        Self {
            level,
            dtype: spec.dtype,
            propagate: spec.propagate,
            has_places: spec.has_places(),
            keys: Aligned::zeros(len + SPARE),
            kept: Aligned::zeros(len),
            ones,
            indices: Aligned::zeros(line),
            indexed: None,
            confiner: Confiner::new(level, spec),
            has_nan: false,
            is_clean: true,
            shape: Shape::Along { lane: 0, len: 0 },
        }
    }

    /// What was loaded last.
    pub fn piece(&self) -> Piece<'_, K> {
        let kept = if self.is_clean { &self.ones } else { &self.kept };
        Piece {
            shape: self.shape,
            keys: &self.keys,
            kept,
            is_clean: self.is_clean,
            indices: &self.indices,
            coming: None,
        }
    }

    /// Loads the values with these numbers of one group, for `lane`.
    pub fn along(&mut self, groups: &Groups<'_>, place: &Place, numbers: Range<usize>, lane: usize) {
        let (last, len) = (groups.inner.len() - 1, numbers.len());
        let (axis, mut walk, mut done) = (groups.inner[last], Walk::new(&groups.inner, place, numbers.start), 0);
        let row_bytes = place.lens[last] * K::BYTES;
        let ahead = match groups.batch.last() {
            _ if last == 0 || row_bytes > 4096 => 2048,
            // Windows that lie side by side.
            Some(next) if groups.boxes.is_none() && (1..=1024).contains(&next.data) => (2 * next.data).max(128),
            _ => rows_ahead(row_bytes) * groups.inner[last - 1].data,
        };
        self.has_nan = false;
        vectorized!(self.level, simd => while done < len {
            let (data, mask) = (place.data.wrapping_add(walk.data as u64), place.mask.wrapping_add(walk.mask as u64));
            let run = Run { data, mask, len: (place.lens[last] - walk.at[last]).min(len - done) };
            // SAFETY: the run is part of the group, whose values the `Groups` vouches for.
            unsafe { self.load(simd, groups, run, &axis, ahead, done) };
            let indexed = (run.len == len && groups.indices.is_none()).then_some([walk.index, axis.weight, len]);
            if self.has_places && (std::mem::replace(&mut self.indexed, indexed) != indexed || indexed.is_none()) {
                self.indices[done..][..run.len].iter_mut().enumerate().for_each(|(i, to)| *to = (walk.index + i * axis.weight) as u64);
            }
            walk.advance(run.len);
            done += run.len;
        });
        if let Some(list) = groups.indices.filter(|_| self.has_places) {
            for index in &mut self.indices[..len] {
                // SAFETY: the `Groups` vouches for an entry at every index.
                *index = unsafe { *(list as *const u64).add(*index as usize) };
            }
        }
        self.shape = Shape::Along { lane, len };
        self.mark(groups, 1, len, 0);
        self.confine(groups, place.number);
    }

    /// Loads the values with these numbers of every group of a strip, in rows `pitch` apart.
    pub fn across(&mut self, groups: &Groups<'_>, strip: &Strip, numbers: Range<usize>, pitch: usize) {
        let axis = groups.batch.last().copied().unwrap_or_default();
        let mut walk = Walk::new(&groups.inner, &strip.first, numbers.start);
        let ahead = rows_ahead(strip.width * K::BYTES) * groups.inner[groups.inner.len() - 1].data;
        (self.has_nan, self.indexed) = (false, None);
        vectorized!(self.level, simd => for row in 0..numbers.len() {
            let mut at = row * pitch;
            for run in &strip.runs {
                let (data, mask) = (run.data.wrapping_add(walk.data as u64), run.mask.wrapping_add(walk.mask as u64));
                // SAFETY: these are values of neighbouring groups, which the `Groups` vouches for.
                unsafe { self.load(simd, groups, Run { data, mask, len: run.len }, &axis, ahead, at) };
                at += run.len;
            }
            self.indices[row] = walk.index as u64;
            walk.advance(1);
        });
        self.shape = Shape::Across { rows: numbers.len(), width: strip.width, pitch };
        self.mark(groups, numbers.len(), strip.width, pitch);
        self.confine(groups, strip.first.number);
    }

    /// Loads a run along `axis` to the keys from `at` on.
    ///
    /// # Safety
    /// Its elements must be readable, in the values and in the mask.
    #[inline(always)]
    unsafe fn load<S: Simd>(&mut self, simd: S, groups: &Groups<'_>, run: Run, axis: &Axis, ahead: isize, at: usize) {
        let keys = &mut self.keys[at..at + run.len];
        let is_plain = axis.data == K::BYTES as isize && self.dtype != DType::F16;
        // SAFETY: the caller vouches for the elements. Gathered bits are decoded where they lie.
        unsafe {
            if AS_SINGLES {
                floats::read::<f32>(self.dtype, run.data as *const u8, axis.data, bytemuck::cast_slice_mut(keys));
            } else {
                if !is_plain {
                    gather(self.dtype, run.data, axis.data, keys);
                }
                let into = keys.as_mut_ptr();
                let (from, ahead) = if is_plain { (run.data as *const K, ahead) } else { (into.cast_const(), 0) };
                self.has_nan |= decode(simd, self.dtype, from, into, run.len, ahead);
            }
            let Some((_, dtype)) = groups.mask else { return };
            let kept = &mut self.kept[at..at + run.len];
            if dtype.size() == 1 && axis.mask == 1 {
                // The commonest mask gets the level's vectors, and is taken to be laid out as the values are.
                prefetch_bytes((run.mask as *const u8).wrapping_offset(ahead >> self.dtype.size().ilog2()), run.len);
                strided(run.mask, 1, kept, |bits: u8| all_if(bits != 0));
            } else {
                load_mask(dtype, run.mask, axis.mask, kept);
            }
        }
    }

    /// Takes out the values beyond any bounds of the groups, the `first` of which has this number.
    fn confine(&mut self, groups: &Groups<'_>, first: usize) {
        let Some(clipping) = groups.clipping else { return };
        let was_clean = std::mem::replace(&mut self.is_clean, false);
        // SAFETY: the `Groups` vouches for the bounds of the groups that were loaded.
        unsafe { self.confiner.confine(clipping, first, self.shape, &mut self.keys, &mut self.kept, was_clean) };
    }

    /// Settles which values take part.
    fn mark(&mut self, groups: &Groups<'_>, rows: usize, width: usize, pitch: usize) {
        let (drops_nan, is_masked) = (self.has_nan && !self.propagate, groups.mask.is_some());
        self.is_clean = !drops_nan && !is_masked;
        if self.is_clean {
            return;
        }
        let (keys, kept) = (&mut *self.keys, &mut *self.kept);
        vectorized!(
            self.level,
            for row in 0..rows {
                mark(&mut keys[row * pitch..][..width], &mut kept[row * pitch..][..width], drops_nan, is_masked);
            }
        );
    }
}

/// Gives the largest key to what takes no part. The flags come by value: borrowed ones would keep the loop scalar.
#[inline(always)]
fn mark<K: Key>(keys: &mut [K], kept: &mut [K], drops_nan: bool, is_masked: bool) {
    let (dropped, unmasked) = (all_if::<K>(drops_nan), all_if::<K>(!is_masked));
    for (key, kept) in keys.iter_mut().zip(kept) {
        *kept = (*kept | unmasked) & !(all_if::<K>(*key == K::MAX) & dropped);
        *key = *key | !*kept;
    }
}

#[inline(always)]
pub(super) fn all_if<K: Key>(is_set: bool) -> K {
    K::ZERO.wrapping_sub(K::truncate(is_set.into()))
}

/// How many rows ahead to prefetch. More would evict each other where the rows lie a power of two apart.
fn rows_ahead(row_bytes: usize) -> isize {
    (4096 / row_bytes.max(1)).clamp(1, 12) as isize
}

/// Stores `convert` of the elements at `from`, `stride` bytes apart.
///
/// # Safety
/// As many elements as `into` has must be readable.
#[inline(always)]
unsafe fn strided<E: Copy, K>(from: u64, stride: isize, into: &mut [K], convert: impl Fn(E) -> K) {
    let from = from as *const u8;
    // SAFETY: the caller vouches for each element.
    let element = |i: usize, stride: isize| unsafe { from.offset(i as isize * stride).cast::<E>().read_unaligned() };
    if stride == size_of::<E>() as isize {
        into.iter_mut().enumerate().for_each(|(i, to)| *to = convert(element(i, size_of::<E>() as isize)));
    } else {
        into.iter_mut().enumerate().for_each(|(i, to)| *to = convert(element(i, stride)));
    }
}

/// Copies the bits of elements, widened. Safe as [`strided`] is.
#[inline(never)]
unsafe fn gather<K: Key>(dtype: DType, from: u64, stride: isize, into: &mut [K]) {
    // SAFETY: the caller vouches for the elements.
    unsafe {
        if dtype == DType::F16 {
            strided(from, stride, into, |value: half::f16| K::truncate(value.to_f32().to_bits().into()));
        } else {
            strided(from, stride, into, |bits: K| bits);
        }
    }
}

/// Stores all ones where a mask is set. Safe as [`strided`] is.
#[inline(never)]
unsafe fn load_mask<K: Key>(dtype: DType, from: u64, stride: isize, into: &mut [K]) {
    let (rule, kept) = (MaskRule::new(dtype), all_if::<K>);
    // SAFETY: the caller vouches for the elements.
    unsafe {
        match dtype.size() {
            1 => strided(from, stride, into, |bits: u8| kept(rule.is_set(bits))),
            2 => strided(from, stride, into, |bits: u16| kept(rule.is_set(bits))),
            4 => strided(from, stride, into, |bits: u32| kept(rule.is_set(bits))),
            _ => strided(from, stride, into, |bits: u64| kept(rule.is_set(bits))),
        }
    }
}

fn infinity<K: Key>() -> K {
    K::truncate(if K::BYTES == 4 { 0x7f80_0000 } else { 0x7ff0 << 48 })
}

/// The key of an element's widened bits.
#[inline(always)]
pub(super) fn key_of<K: Key>(dtype: DType, bits: K) -> K {
    let coding = Coding::new(dtype);
    match bits & !K::SIGN {
        size if coding.is_float() && size > infinity() => K::MAX,
        size if coding.is_float() && size == K::ZERO => K::SIGN,
        _ if dtype == DType::Bool => bits.min(K::truncate(1)),
        _ => coding.key(bits),
    }
}

/// Stores the keys of `len` elements, and tells whether one is a NaN.
///
/// # Safety
/// `from` must be readable and `into` aligned and writable for `len` elements; they are the same or apart.
#[inline(always)]
unsafe fn decode<S: Simd, K: Lanes>(
    simd: S,
    dtype: DType,
    from: *const K,
    into: *mut K,
    len: usize,
    ahead: isize,
) -> bool {
    let (lanes, coding) = (K::Keys::<S>::LEN, Coding::<K>::new(dtype));
    // SAFETY: all offsets are below `len`. A vector is an array of keys, and is read and written unaligned.
    unsafe {
        if len < lanes {
            (0..len).for_each(|i| *into.add(i) = key_of(dtype, from.add(i).read_unaligned()));
            return coding.is_float() && (0..len).any(|i| *into.add(i) == K::MAX);
        }
        let splat = |key: K| K::Keys::<S>::splat(simd, key);
        let (sign, zero, top) = (splat(K::SIGN), splat(K::ZERO), splat(K::MAX));
        let (bias, largest) = (splat(coding.bias), splat(if dtype == DType::Bool { K::truncate(1) } else { K::MAX }));
        let read = |at: usize| from.add(at).cast::<K::Keys<S>>().read_unaligned();
        // The last vector overlaps the one before, so it is read before that is written.
        let (last, mut nans) = (read(len - lanes), zero.simd_gt(zero));
        for at in (0..len).step_by(lanes) {
            let (at, bits) = if at + lanes >= len { (len - lanes, last) } else { (at, read(at)) };
            prefetch(from.add(at).cast::<u8>().wrapping_offset(ahead));
            let keys = if coding.is_float() {
                let is_nan = (bits | sign).simd_gt(splat(infinity::<K>() | K::SIGN));
                nans |= is_nan;
                is_nan.select(top, bits.simd_gt(sign).select(!bits, bits | sign))
            } else if K::BYTES == 1 {
                bits.min(largest) ^ bias
            } else {
                bits ^ bias
            };
            into.add(at).cast::<K::Keys<S>>().write_unaligned(keys);
        }
        coding.is_float() && fearless_simd::SimdMask::any_true(nans)
    }
}
