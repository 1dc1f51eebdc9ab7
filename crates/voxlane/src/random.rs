//! Seeded random numbers that no release of a library can change.

use std::f64::consts::TAU;

/// The generator SplitMix64.
pub(crate) struct Random(pub u64);

impl Random {
    #[inline]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// From 0 to `count - 1`.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.next()) * count as u128) >> 64) as usize
    }

    /// Above 0, and at most 1.
    #[inline]
    fn uniform(&mut self) -> f64 {
        ((self.next() >> 11) + 1) as f64 / (1u64 << 53) as f64
    }

    /// Exact for a small mean; else a normal variate, corrected for the skew.
    #[inline]
    pub fn poisson(&mut self, mean: f64) -> f64 {
        if mean < 20.0 {
            let (mut count, mut product, floor) = (0.0, self.uniform(), (-mean).exp());
            while product > floor {
                count += 1.0;
                product *= self.uniform();
            }
            return count;
        }
        let normal = (-2.0 * self.uniform().ln()).sqrt() * (TAU * self.uniform()).cos();
        (mean + mean.sqrt() * normal + (normal * normal - 1.0) / 6.0).round().max(0.0)
    }
}
