//! Reads the planes of a tile, with their halo, as keys and flags.

use super::tiles::{Geometry, Scene, Strided, Tile};
use crate::array::MaskRule;
use crate::array::key::{Coding, Key};
use crate::cpu::{memory, vectorized};
use crate::{Border, DType};

/// The flag of a voxel that takes part.
pub(super) const VALID: u8 = 0;
/// Beyond a dropped border, or padding.
pub(super) const OUTSIDE: u8 = 1;
/// Masked out, or a NaN that is omitted.
pub(super) const MISSING: u8 = 2;
/// A NaN that spreads.
pub(super) const SPREADING: u8 = 4;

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
unsafe fn load<E: Copy, T>(from: *const u8, stride: isize, into: &mut [T], convert: impl Fn(E) -> T) {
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

/// Reads a row that is inside the block's input, and panics on any other.
#[inline(always)]
fn load_row<K: Key>(scene: &Scene<'_>, tile: &Tile, first: [usize; 3], keys: &mut [K], flags: &mut [u8]) {
    assert!(first[0] < scene.size[0] && first[1] < scene.size[1] && first[2] + keys.len() <= scene.size[2]);
    let (from, stride, dtype) = (scene.input.address(tile, first), scene.input.strides[2], scene.input.dtype);
    let (coding, flags) = (Coding::<K>::new(dtype.widened()), &mut flags[..keys.len()]);
    // SAFETY: the row was checked, and but for f16 the elements are as wide as their keys.
    unsafe {
        match dtype {
            DType::Bool if K::BYTES == 1 => load(from, stride, keys, |bits: u8| K::truncate((bits != 0).into())),
            DType::F16 if K::BYTES == 4 => {
                load(from, stride, keys, |value: half::f16| {
                    coding.key(K::truncate(value.to_f32_const().to_bits().into()))
                });
            }
            _ => load(from, stride, keys, |bits: K| coding.key(bits)),
        }
        match &scene.mask {
            Some(mask) => load_mask(mask, tile, first, flags),
            None => flags.fill(VALID),
        }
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
    let (plan, pitch) = (scene.plan, geometry.pitch);
    let coding = Coding::<K>::new(plan.dtype.widened());
    let corner: [isize; 3] =
        std::array::from_fn(|i| (scene.start[i] + tile.start[i]) as isize - plan.footprint.centre[i] as isize);
    let map = |axis: usize, at: usize| plan.border.map(corner[axis] + at as isize, scene.size[axis]);
    let [rows, columns] = [1, 2].map(|i| tile.shape[i] + plan.footprint.size[i] - 1);
    let (keys, flags) = (&mut keys[..rows * pitch], &mut flags[..rows * pitch]);
    let z = map(0, plane);
    if z.is_none() && plan.border == Border::Drop {
        return None;
    }
    let inside = (-corner[2]).max(0) as usize..columns.min((scene.size[2] as isize - corner[2]) as usize);
    let edges = [0..inside.start, inside.end..columns];
    vectorized!(scene.cpu.level, {
        flags.fill(OUTSIDE);
        for (row, (keys, flags)) in keys.chunks_exact_mut(pitch).zip(flags.chunks_exact_mut(pitch)).enumerate() {
            if plan.border == Border::Constant {
                keys[..columns].fill(coding.key(K::truncate(plan.cval)));
                flags[..columns].fill(VALID);
            }
            let (Some(z), Some(y)) = (z, map(1, row)) else { continue };
            let x = (corner[2] + inside.start as isize) as usize;
            load_row(scene, tile, [z, y, x], &mut keys[inside.clone()], &mut flags[inside.clone()]);
            if matches!(plan.border, Border::Drop | Border::Constant) {
                continue;
            }
            for (at, x) in edges.iter().cloned().flatten().filter_map(|at| Some((at, map(2, at)?))) {
                match x.checked_add_signed(-corner[2]).filter(|twin| inside.contains(twin)) {
                    Some(twin) => (keys[at], flags[at]) = (keys[twin], flags[twin]),
                    None => load_row(scene, tile, [z, y, x], &mut keys[at..=at], &mut flags[at..=at]),
                }
            }
        }
        if coding.is_float() {
            let nan = if plan.propagate { SPREADING } else { MISSING };
            for (flag, &key) in flags.iter_mut().zip(&*keys) {
                *flag = if (*flag == VALID) & Coding::is_nan(key) { nan } else { *flag };
            }
        }
        Some(if coding.is_float() || scene.mask.is_some() { flags.iter().fold(0, |all, flag| all | flag) } else { 0 })
    })
}
