//! Turns numbers into bit planes and back.
//!
//! An array is cut into eight parts, `part` elements apart. Byte `i` of plane `b` holds bit `b` of element `i` of
//! each part. A neighbour at a constant offset in the array is thus at the same offset in the plane, and a vector of
//! 64 bytes holds one bit of 512 voxels.

use crate::array::key::Key;

/// Bytes of a plane that are converted at once. Parts and planes are multiples of it.
pub(super) const CHUNK: usize = 64;

/// Transposes the 8 by 8 bits at each position of eight rows.
#[inline(always)]
fn transpose(rows: &mut [[u64; CHUNK / 8]; 8]) {
    for (shift, mask) in [(4, 0x0f0f_0f0f_0f0f_0f0f), (2, 0x3333_3333_3333_3333), (1, 0x5555_5555_5555_5555u64)] {
        for pair in 0..4 {
            let low = pair / shift * 2 * shift + pair % shift;
            let (mut a, mut b) = (rows[low], rows[low + shift]);
            for (a, b) in a.iter_mut().zip(&mut b) {
                let moved = ((*a >> shift) ^ *b) & mask;
                (*a, *b) = (*a ^ (moved << shift), *b ^ moved);
            }
            (rows[low], rows[low + shift]) = (a, b);
        }
    }
}

/// Writes the low `bits` bits of `convert(value)` to the first `len` bytes of planes that are `gap` apart.
#[inline(always)]
pub(super) fn slice<K: Key>(
    (values, part): (&[K], usize),
    convert: impl Fn(K) -> K,
    (planes, gap): (&mut [u8], usize),
    bits: usize,
    len: usize,
) {
    for at in (0..len).step_by(CHUNK) {
        for first in (0..bits).step_by(8) {
            let mut rows = [[0; CHUNK / 8]; 8];
            for (i, row) in rows.iter_mut().enumerate() {
                let bytes: &mut [u8; CHUNK] = bytemuck::cast_mut(row);
                for (byte, &value) in bytes.iter_mut().zip(&values[i * part + at..][..CHUNK]) {
                    *byte = convert(value).shift_right(first).widen() as u8;
                }
            }
            transpose(&mut rows);
            for (bit, row) in (first..bits).zip(&rows) {
                planes[bit * gap + at..][..CHUNK].copy_from_slice(bytemuck::bytes_of(row));
            }
        }
    }
}

/// The reverse of [`slice`] for planes of `part` bytes: each value becomes `base` plus its `bits` bits.
#[inline(always)]
pub(super) fn unslice<K: Key>(planes: &[u8], bits: usize, base: K, values: &mut [K], part: usize) {
    values[..8 * part].fill(base);
    for at in (0..part).step_by(CHUNK) {
        for first in (0..bits).step_by(8) {
            let mut rows = [[0; CHUNK / 8]; 8];
            for (bit, row) in (first..bits).zip(&mut rows) {
                bytemuck::bytes_of_mut(row).copy_from_slice(&planes[bit * part + at..][..CHUNK]);
            }
            transpose(&mut rows);
            for (i, row) in rows.iter().enumerate() {
                let bytes: &[u8; CHUNK] = bytemuck::cast_ref(row);
                for (value, &byte) in values[i * part + at..][..CHUNK].iter_mut().zip(bytes) {
                    *value = value.wrapping_add(K::truncate(byte.into()).shift_left(first));
                }
            }
        }
    }
}
