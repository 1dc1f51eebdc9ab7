//! The sampled Gaussian.

/// SciPy's kernel from its middle outwards, cut at `truncate` sigmas. Both halves together add up to 1.
pub(crate) fn half_kernel(sigma: f64, truncate: f64) -> Vec<f64> {
    let radius = (truncate * sigma + 0.5) as usize;
    let sides = (1..=radius).map(|x| (-0.5 * (x as f64 / sigma).powi(2)).exp());
    let weights: Vec<f64> = [1.0].into_iter().chain(sides).collect();
    let total = 2.0 * weights.iter().sum::<f64>() - 1.0;
    weights.into_iter().map(|weight| weight / total).collect()
}
