//! Copies between any two layouts.

use rayon::prelude::*;

use super::{Indices, View, ViewMut, uncached};
use crate::cpu::threads;

/// Bytes that one thread copies at a time.
const PIECE: usize = 256 << 10;
/// From this many bytes on, a copy's destination would not stay in the cache anyway.
const UNCACHED: usize = 8 << 20;
/// The side of the squares in which a transposing copy goes, so that both arrays use whole cache lines.
const SQUARE: usize = 32;

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

/// The axes of a copy, slowest in the destination first, with neighbours that are dense in both arrays merged.
fn merged_axes(from: &View<'_>, to: &ViewMut<'_>) -> Vec<Axis> {
    let axis = |i: usize| Axis { len: from.shape()[i], from: from.layout.strides[i], to: to.layout.strides[i] };
    let mut axes: Vec<Axis> = (0..from.shape().len()).map(axis).filter(|axis| axis.len > 1).collect();
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.to.unsigned_abs()));
    axes.dedup_by(|fast, slow| {
        let dense = slow.from == fast.from * fast.len as isize && slow.to == fast.to * fast.len as isize;
        if dense {
            *slow = Axis { len: slow.len * fast.len, ..*fast };
        }
        dense
    });
    axes
}

/// Copies `from` to `to`, which have the same type and shape.
pub(super) fn copy(from: &View<'_>, to: &mut ViewMut<'_>) {
    if from.layout.is_empty() {
        return;
    }
    let size = from.dtype().size();
    let swap = from.layout.swapped != to.layout.swapped;
    let single = Axis { len: 1, from: 0, to: 0 };
    let mut outer = merged_axes(from, to);
    let columns = outer.pop().unwrap_or(single);
    let source_fastest = (0..outer.len()).min_by_key(|&i| outer[i].from.unsigned_abs());
    let rows = source_fastest.map_or(single, |i| outer.remove(i));

    let transposing = rows.len > 1 && rows.from.unsigned_abs() < columns.from.unsigned_abs();
    let piece_columns = columns.len.min(if transposing { PIECE / size / SQUARE } else { PIECE / size });
    let piece_rows = (PIECE / size / piece_columns).min(rows.len);
    let mut grid: Vec<usize> = outer.iter().map(|axis| axis.len).collect();
    grid.extend([rows.len.div_ceil(piece_rows), columns.len.div_ceil(piece_columns)]);
    let grid = Indices(grid);

    let is_dense = !swap && [columns.from, columns.to] == [size as isize; 2];
    let is_uncached = is_dense && from.layout.len() * size >= UNCACHED && columns.len * size >= 16 << 10;

    let to = &*to;
    let piece = |number: usize| {
        let mut index = grid.get(number);
        index[outer.len()] *= piece_rows;
        index[outer.len() + 1] *= piece_columns;
        let (mut source, mut target) = (from.ptr, to.ptr);
        for (&i, axis) in index.iter().zip(outer.iter().chain([&rows, &columns])) {
            source = source.wrapping_offset(i as isize * axis.from);
            target = target.wrapping_offset(i as isize * axis.to);
        }
        let rows = Axis { len: piece_rows.min(rows.len - index[outer.len()]), ..rows };
        let columns = Axis { len: piece_columns.min(columns.len - index[outer.len() + 1]), ..columns };
        if is_uncached {
            for row in 0..rows.len as isize {
                let (source, target) = (source.wrapping_offset(row * rows.from), target.wrapping_offset(row * rows.to));
                // SAFETY: the row is dense and lies within both arrays, and no other piece has its elements.
                unsafe { uncached::copy(source, target, columns.len * size) };
            }
            return;
        }
        let copy = match size {
            1 => rectangle::<1>,
            2 => rectangle::<2>,
            4 => rectangle::<4>,
            _ => rectangle::<8>,
        };
        // SAFETY: the piece lies within both arrays, `to` is borrowed exclusively, and no two pieces share an element.
        unsafe { copy(source, target, rows, columns, transposing, swap) };
    };
    if from.layout.len() * size < 8 * PIECE {
        (0..grid.len()).for_each(piece);
    } else {
        threads::in_pool(|| (0..grid.len()).into_par_iter().for_each(piece));
    }
}

/// # Safety
/// `from` must be readable and `to` writable at every element of `rows` by `columns`, and they must not overlap.
unsafe fn rectangle<const N: usize>(
    from: *const u8,
    to: *mut u8,
    rows: Axis,
    columns: Axis,
    transposing: bool,
    swap: bool,
) {
    let width = if transposing { SQUARE } else { columns.len };
    let dense = columns.from == N as isize && columns.to == N as isize;
    for first in (0..columns.len).step_by(width) {
        let len = width.min(columns.len - first);
        for row in 0..rows.len as isize {
            // SAFETY: all offsets are those of elements of the rectangle; byte arrays need no alignment.
            unsafe {
                let from = from.offset(row * rows.from + first as isize * columns.from);
                let to = to.offset(row * rows.to + first as isize * columns.to);
                if dense && !swap {
                    to.copy_from_nonoverlapping(from, len * N);
                    continue;
                }
                for i in 0..len as isize {
                    let mut element = from.offset(i * columns.from).cast::<[u8; N]>().read();
                    if swap {
                        element.reverse();
                    }
                    to.offset(i * columns.to).cast::<[u8; N]>().write(element);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::array::Indices;
    use crate::{Array, DType, Layout, View};

    #[test]
    fn large_copies_are_exact_at_any_alignment() {
        let (shape, mut bytes) = ([129, 70_001], vec![0; 129 * 70_001 + 3]);
        fastrand::Rng::with_seed(2).fill(&mut bytes);
        let view = View::from_bytes(&bytes[3..], Layout::c_order(DType::U8, &shape).unwrap()).unwrap();
        assert!(view.to_array().unwrap().as_bytes() == &bytes[3..]);
        let rows = view.slice(&[0, 5], &[129, 69_990]).to_array().unwrap();
        assert!(rows.as_bytes().chunks(69_990).eq(bytes[3..].chunks(70_001).map(|row| &row[5..69_995])));
    }

    #[test]
    fn any_layout_copies_element_for_element() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            let dtype = [DType::U8, DType::I16, DType::U32, DType::I64][round % 4];
            let shape = if round < 4 { vec![3, 701, 1031] } else { (0..round % 5).map(|_| rng.usize(1..9)).collect() };
            let mut axes: Vec<usize> = (0..shape.len()).collect();
            rng.shuffle(&mut axes);
            let layout = Layout::c_order(dtype, &shape).unwrap().byte_swapped(rng.bool());
            let mut bytes = vec![0; layout.len() * dtype.size()];
            rng.fill(&mut bytes);
            let view = View::from_bytes(&bytes, layout).unwrap().permuted(&axes);
            let copy: Array = view.to_array().unwrap();
            let (grid, copy) = (Indices(view.shape().to_vec()), copy.view());
            for number in (0..grid.len()).step_by(1 + grid.len() / 5000) {
                assert_eq!(copy.get(&grid.get(number)), view.get(&grid.get(number)), "{shape:?} {axes:?}");
            }
        }
    }
}
