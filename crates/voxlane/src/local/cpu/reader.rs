//! Reads the planes of a tile, with their halo, as keys and flags.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::tiles::{Geometry, Scene, Strided, Tile};
use crate::array::MaskRule;
use crate::array::key::{Coding, Key};
use crate::cpu::{Aligned, memory, prefetch_bytes, vectorized};
use crate::{Border, DType};

/// The flag of a voxel that takes part.
pub(super) const VALID: u8 = 0;
/// Beyond a dropped border, or padding.
pub(super) const OUTSIDE: u8 = 1;
/// Masked out, or a NaN that is omitted.
pub(super) const MISSING: u8 = 2;
/// A NaN that spreads.
pub(super) const SPREADING: u8 = 4;

/// The rows whose columns beyond the border are filled at a time. More would evict each other from the first cache.
const GROUP: usize = 8;

/// The processor's own prefetching takes about so many bytes of a row to get going.
const PAGE: usize = 4096;

/// All ones for a voxel that takes part, and else zero. Unlike a branch on the flag, this always vectorises.
#[inline(always)]
pub(super) fn kept<K: Key>(flag: u8) -> K {
    K::truncate(u64::from(flag == VALID).wrapping_neg())
}

/// Stores `convert` of each of the elements that start at `from`, `stride` bytes apart.
///
/// # Safety
/// As many elements as `into` has must be readable.
#[inline(always)]
unsafe fn load<E: Copy, T>(from: *const u8, stride: isize, into: &mut [T], mut convert: impl FnMut(E) -> T) {
    // SAFETY: the caller vouches for each element. The first loop is the second with a stride that vectorises.
    unsafe {
        if stride == size_of::<E>() as isize {
            into.iter_mut().enumerate().for_each(|(i, to)| *to = convert(from.cast::<E>().add(i).read_unaligned()));
        } else {
            let element = |i: usize| from.offset(i as isize * stride).cast::<E>().read_unaligned();
            into.iter_mut().enumerate().for_each(|(i, to)| *to = convert(element(i)));
        }
    }
}

/// Flags the voxels of a row of the mask as valid or missing.
///
/// # Safety
/// The row must be inside the block's input.
#[inline(always)]
pub(super) unsafe fn load_mask(mask: &Strided, tile: &Tile, first: [usize; 3], flags: &mut [u8]) {
    let (from, stride) = (mask.address(tile, first), mask.strides[2]);
    let rule = MaskRule::new(mask.dtype);
    let flag = |is_set: bool| if is_set { VALID } else { MISSING };
    // SAFETY: the mask has the input's shape, and elements of this size.
    unsafe {
        match mask.dtype.size() {
            1 => load(from, stride, flags, |bits: u8| flag(rule.is_set(bits))),
            2 => load(from, stride, flags, |bits: u16| flag(rule.is_set(bits))),
            4 => load(from, stride, flags, |bits: u32| flag(rule.is_set(bits))),
            _ => load(from, stride, flags, |bits: u64| flag(rule.is_set(bits))),
        }
    }
}

/// Whether the mask leaves any result of `tile` to compute.
pub(super) fn is_wanted(scene: &Scene<'_>, tile: &Tile) -> bool {
    let Some(mask) = &scene.mask else { return true };
    let mut flags = memory::filled(VALID, tile.shape[2]);
    let [z, y, x] = std::array::from_fn(|i| scene.start[i] + tile.start[i]);
    (z..z + tile.shape[0]).flat_map(|z| (y..y + tile.shape[1]).map(move |y| [z, y, x])).any(|first| {
        // SAFETY: a tile lies inside the input.
        unsafe { load_mask(mask, tile, first, &mut flags) };
        flags.contains(&VALID)
    })
}

/// A plane of a padded tile.
#[derive(Clone, Copy)]
pub(super) struct Plane<'a> {
    scene: &'a Scene<'a>,
    tile: &'a Tile,
    number: usize,
    pitch: usize,
}

impl<'a> Plane<'a> {
    pub fn new(scene: &'a Scene<'a>, tile: &'a Tile, number: usize, pitch: usize) -> Self {
        Self { scene, tile, number, pitch }
    }

    /// Where the padded tile starts in the input.
    #[inline(always)]
    fn corner(&self, axis: usize) -> isize {
        (self.scene.start[axis] + self.tile.start[axis]) as isize - self.scene.centre()[axis] as isize
    }

    /// The index in the input that stands at one of the padded tile.
    #[inline(always)]
    pub fn map(&self, axis: usize, at: usize) -> Option<usize> {
        let (border, at, len) = (self.scene.plan.border, self.corner(axis) + at as isize, self.scene.size[axis]);
        let channels = self.scene.channels;
        if axis < 2 || channels == 1 {
            return border.map(at, len);
        }
        let pixel = border.map(at.div_euclid(channels as isize), len / channels)?;
        Some(pixel * channels + at.rem_euclid(channels as isize) as usize)
    }

    fn is_outside(&self) -> bool {
        self.scene.plan.border == Border::Drop && self.map(0, self.number).is_none()
    }

    fn len(&self) -> usize {
        (self.tile.shape[1] + self.scene.plan.footprint.size[1] - 1) * self.pitch
    }

    /// The x in the input of the first column that lies inside it, and all columns that do.
    #[inline(always)]
    pub fn inside(&self) -> (usize, Range<usize>) {
        let (left, columns) = (self.corner(2), self.tile.shape[2] + self.scene.reach()[2]);
        (left.max(0) as usize, (-left).max(0) as usize..columns.min((self.scene.size[2] as isize - left) as usize))
    }

    /// Fills the rows of `into` by the border's rule. `load` is given stretches that lie inside the input, and `beyond`
    /// stands where a border repeats nothing.
    #[inline(always)]
    fn gather<T: Copy>(&self, into: &mut [T], beyond: T, mut load: impl FnMut([usize; 3], &mut [T])) {
        let (left, columns) = (self.corner(2), self.tile.shape[2] + self.scene.reach()[2]);
        let (first, inside) = self.inside();
        let (z, into) = (self.map(0, self.number), &mut into[..self.len()]);
        for (first_row, group) in (0..).step_by(GROUP).zip(into.chunks_mut(GROUP * self.pitch)) {
            for (number, row) in (first_row..).zip(group.chunks_exact_mut(self.pitch)) {
                match (z, self.map(1, number)) {
                    (Some(z), Some(y)) => load([z, y, first], &mut row[inside.clone()]),
                    _ => row[..columns].fill(beyond),
                }
            }
            let Some(z) = z else { continue };
            for at in (0..inside.start).chain(inside.end..columns) {
                let rows = group.chunks_exact_mut(self.pitch);
                match self.map(2, at).map(|x| (x, x.checked_add_signed(-left))) {
                    None => rows.for_each(|row| row[at] = beyond),
                    Some((_, Some(twin))) if inside.contains(&twin) => rows.for_each(|row| row[at] = row[twin]),
                    Some((x, _)) => {
                        for (number, row) in (first_row..).zip(rows) {
                            self.map(1, number).inspect(|&y| load([z, y, x], &mut row[at..=at]));
                        }
                    }
                }
            }
        }
    }

    /// The bytes from a row to one that is read about a [`PAGE`] later.
    fn ahead(&self) -> isize {
        let (strides, row) = (self.scene.input.strides, self.pitch * self.scene.input.dtype.size());
        let plane = row * (self.len() / self.pitch);
        let is_thin = self.tile.shape[0] + self.scene.reach()[0] > 1 && plane <= 8 * PAGE;
        let (stride, bytes) = if is_thin { (strides[0], plane) } else { (strides[1], row) };
        stride.wrapping_mul(PAGE.div_ceil(bytes) as isize)
    }

    /// The address of a stretch of the input. It panics unless that lies inside.
    #[inline(always)]
    pub fn address(&self, first: [usize; 3], len: usize) -> *const u8 {
        let size = self.scene.size;
        assert!(first[0] < size[0] && first[1] < size[1] && first[2] + len <= size[2]);
        self.scene.input.address(self.tile, first)
    }
}

/// Reads plane `plane` of the padded tile. Returns its flags or-ed together, or `None` if all of it is outside.
pub(super) fn read_plane<K: Key>(
    scene: &Scene<'_>,
    geometry: &Geometry,
    tile: &Tile,
    plane: usize,
    (keys, flags): (&mut [K], &mut [u8]),
) -> Option<u8> {
    let plane =
        Some(Plane { scene, tile, number: plane, pitch: geometry.pitch }).filter(|plane| !plane.is_outside())?;
    let (plan, stride) = (scene.plan, scene.input.strides[2]);
    let coding = Coding::<K>::new(plan.dtype.widened());
    let (keys, flags) = (&mut keys[..plane.len()], &mut flags[..plane.len()]);
    vectorized!(scene.cpu.level, {
        plane.gather(
            keys,
            coding.key(K::truncate(plan.cval)),
            #[inline(always)]
            |first, keys| {
                let from = plane.address(first, keys.len());
                let widened = |value: half::f16| coding.key(K::truncate(value.to_f32_const().to_bits().into()));
                // SAFETY: the stretch was checked, and but for f16 the elements are as wide as their keys.
                unsafe {
                    match plan.dtype {
                        DType::Bool if K::BYTES == 1 => {
                            load(from, stride, keys, |bits: u8| K::truncate((bits != 0).into()))
                        }
                        DType::F16 if K::BYTES == 4 => load(from, stride, keys, widened),
                        _ => load(from, stride, keys, |bits: K| coding.key(bits)),
                    }
                }
            },
        );
        flags.fill(OUTSIDE);
        let beyond = if plan.border == Border::Constant { VALID } else { OUTSIDE };
        plane.gather(
            flags,
            beyond,
            #[inline(always)]
            |first, flags| match &scene.mask {
                // SAFETY: the same stretch of the input has just been checked.
                Some(mask) => unsafe { load_mask(mask, tile, first, flags) },
                None => flags.fill(VALID),
            },
        );
        if coding.is_float() {
            let nan = if plan.propagate { SPREADING } else { MISSING };
            for (flag, &key) in flags.iter_mut().zip(&*keys) {
                *flag |= nan & kept::<u8>(*flag) & u8::from(Coding::is_nan(key)).wrapping_neg();
            }
        }
        Some(if coding.is_float() || scene.mask.is_some() { flags.iter().fold(0, |all, flag| all | flag) } else { 0 })
    })
}

/// A plane on its way to a pass: still in the input, or read as keys and flags.
pub(super) struct Source<'a, K> {
    plane: Plane<'a>,
    flagged: Option<(&'a [K], &'a [u8])>,
    /// Bits that no magnitude of a float in it exceeds. They are those of a NaN until a lift has found less.
    largest: Cell<K>,
}

impl<K: Key> Source<'_, K> {
    /// Fills `into` with `lift` of each voxel that takes part, and with `absent` for the others.
    #[inline(always)]
    pub fn lift<T: Copy>(&self, into: &mut [T], absent: T, lift: impl Fn(K) -> T + Copy) {
        self.lift_either(into, absent, move |key, _| lift(key));
    }

    /// The same for the values of floats, which spares them the way through their keys.
    #[inline(always)]
    pub fn lift_floats<T: Copy>(&self, into: &mut [T], absent: T, lift: impl Fn(f64) -> T + Copy) {
        self.lift_either(into, absent, move |_, bits| lift(Coding::float_from(bits)));
    }

    /// Whether it may have a float of more than this `magnitude`.
    pub fn may_exceed(&self, magnitude: f64) -> bool {
        let largest = Coding::float_from(self.largest.get());
        largest > magnitude || largest.is_nan()
    }

    /// `lift` takes a voxel's key and its bits.
    #[inline(always)]
    fn lift_either<T: Copy>(&self, into: &mut [T], absent: T, lift: impl Fn(K, K) -> T + Copy) {
        let (plane, plan) = (self.plane, self.plane.scene.plan);
        let (coding, cval) = (Coding::<K>::new(plan.dtype.widened()), K::truncate(plan.cval));
        if let Some((keys, flags)) = self.flagged {
            return vectorized!(plane.scene.cpu.level, {
                // With copies of its own, the loop chooses between values and not between their addresses.
                let (absent, coding, lift) = (absent, coding, lift);
                for ((slot, &key), &flag) in into.iter_mut().zip(keys).zip(flags) {
                    *slot = select_unpredictable(flag == VALID, lift(key, coding.bits(key)), absent);
                }
            });
        }
        let beyond = if plan.border == Border::Constant { lift(coding.key(cval), cval) } else { absent };
        let (mut most, ahead) = (cval & !K::SIGN, plane.ahead());
        vectorized!(plane.scene.cpu.level, {
            plane.gather(
                into,
                beyond,
                #[inline(always)]
                |first, row| {
                    let (from, mut largest) = (plane.address(first, row.len()).cast::<K>(), K::ZERO);
                    prefetch_bytes(from.cast::<u8>().wrapping_offset(ahead), (row.len() * K::BYTES).min(PAGE));
                    for (i, slot) in row.iter_mut().enumerate() {
                        // SAFETY: the stretch was checked, and the reader has seen that it is dense and of this width.
                        let bits = unsafe { from.add(i).read_unaligned() };
                        largest = largest.max(bits & !K::SIGN);
                        *slot = lift(coding.key(bits), bits);
                    }
                    most = if K::BYTES >= 4 { most.max(largest) } else { most };
                },
            );
        });
        self.largest.set(most);
    }
}

/// Whether rows can be taken straight from the input, unless they hold a NaN.
pub(super) fn is_plain<K: Key>(scene: &Scene<'_>) -> bool {
    let (plan, coding) = (scene.plan, Coding::<K>::new(scene.plan.dtype.widened()));
    let is_dense = !matches!(plan.dtype, DType::Bool | DType::F16) && scene.input.strides[2] == K::BYTES as isize;
    let has_nan_border = coding.is_float() && Coding::is_nan(coding.key(K::truncate(plan.cval)));
    is_dense && scene.mask.is_none() && !has_nan_border
}

/// One thread's way to the planes of its tiles. Clean rows go straight from the input to where a pass wants them.
pub(super) struct Reader<'a, K> {
    scene: &'a Scene<'a>,
    geometry: Geometry,
    /// Whether only a NaN calls for flags.
    is_plain: bool,
    /// Whether the last plane had one.
    had_nan: bool,
    flagged: Option<(Aligned<K>, Aligned<u8>)>,
}

impl<'a, K: Key> Reader<'a, K> {
    pub fn bytes(geometry: &Geometry) -> usize {
        geometry.plane() * (K::BYTES + 1)
    }

    pub fn new(scene: &'a Scene<'a>, geometry: &Geometry) -> Self {
        Self { scene, geometry: *geometry, is_plain: is_plain::<K>(scene), had_nan: false, flagged: None }
    }

    /// As [`read_plane`], but hands the plane to `take`: again with flags, if it turns out to hold a NaN.
    pub fn read(&mut self, tile: &Tile, plane: usize, mut take: impl FnMut(&Source<'_, K>)) -> Option<u8> {
        let own = Plane { scene: self.scene, tile, number: plane, pitch: self.geometry.pitch };
        let mut source = Source { plane: own, flagged: None, largest: Cell::new(!K::SIGN) };
        if own.is_outside() {
            return None;
        }
        // A pass that takes no values, as one that only counts, does not find the NaNs.
        if self.is_plain && !self.had_nan {
            take(&source);
            if !(self.scene.plan.dtype.is_float() && source.may_exceed(f64::INFINITY)) {
                return Some(0);
            }
        }
        let len = self.geometry.plane();
        let (keys, flags) = self.flagged.get_or_insert_with(|| (Aligned::zeros(len), Aligned::zeros(len)));
        let seen = read_plane(self.scene, &self.geometry, tile, plane, (keys, flags))?;
        source.flagged = Some((&keys[..own.len()], flags));
        take(&source);
        self.had_nan = seen & (MISSING | SPREADING) != 0;
        Some(seen)
    }

    /// Those of the last plane, if any of its voxels was missing or spreads.
    pub fn flags(&self) -> &[u8] {
        self.flagged.as_ref().map_or(&[], |(_, flags)| flags)
    }
}
