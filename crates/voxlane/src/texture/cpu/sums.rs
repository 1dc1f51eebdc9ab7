//! Sums over the cells of a matrix, with the same bits at every vector level.

use fearless_simd::{f64x4, prelude::*};

use crate::cpu::Grow;

/// The cells that are added side by side.
pub(super) const WIDTH: usize = 4;

/// Makes a column as long as the vectors of its first `len` cells, with `value` after those.
#[inline(always)]
pub(super) fn pad(column: &mut Vec<f64>, len: usize, value: f64) {
    column.truncate(len);
    column.fit(len.next_multiple_of(WIDTH), value);
}

/// Lets a column have at least `len` cells and a vector more, and gives those.
#[inline(always)]
pub(super) fn room(column: &mut Vec<f64>, len: usize) -> &mut [f64] {
    if column.len() < len + WIDTH {
        column.fit(len + WIDTH, 0.0);
    }
    &mut column[..len + WIDTH]
}

/// The sums of the `terms` of the first `len` cells, whose columns go on to the end of a vector.
#[inline(always)]
pub(super) fn sums<S: Simd, const M: usize, const N: usize>(
    simd: S,
    columns: [&[f64]; M],
    len: usize,
    terms: impl Fn([f64x4<S>; M]) -> [f64x4<S>; N],
) -> [f64; N] {
    let (zero, vectors) = (f64x4::splat(simd, 0.0), len.div_ceil(WIDTH));
    let (mut sums, mut cells, mut totals) = ([zero; N], [zero; M], [0.0; N]);
    let columns = columns.map(|column| &column.as_chunks::<WIDTH>().0[..vectors]);
    for at in 0..vectors {
        for (cell, column) in cells.iter_mut().zip(columns) {
            *cell = f64x4::from_slice(simd, &column[at]);
        }
        for (sum, term) in sums.iter_mut().zip(terms(cells)) {
            *sum += term;
        }
    }
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = (sum[0] + sum[2]) + (sum[1] + sum[3]);
    }
    totals
}

/// The variance of `count` whole numbers with these sums, which is exact while their products are.
#[inline(always)]
pub(super) fn variance(count: f64, sum: f64, squares: f64) -> f64 {
    (count * squares - sum * sum).max(0.0) / (count * count)
}

/// The terms `c log2 c` of entropies.
pub(super) struct Logs(Box<[f64; 512]>);

#[cold]
fn term(count: u64) -> f64 {
    count as f64 * (count.max(1) as f64).log2()
}

impl Default for Logs {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|count| term(count as u64))))
    }
}

impl Logs {
    #[inline(always)]
    pub fn term(&self, count: u64) -> f64 {
        self.0.get(count as usize).copied().unwrap_or_else(|| term(count))
    }

    /// From the sum of the terms of counts that add up to `total`.
    #[inline(always)]
    pub fn entropy(&self, terms: f64, total: u64) -> f64 {
        (self.term(total) - terms) / total as i64 as f64
    }
}
