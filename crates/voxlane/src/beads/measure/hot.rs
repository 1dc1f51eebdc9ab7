//! Hot and dead pixels, which are symmetric too, and may outweigh a bead.

/// A window with more has no centre.
pub(super) const MOST: usize = 64;
/// Such a pixel differs from its neighbours' mean by so many times their range. The top of a spot does so only if its
/// sigma is under 0.55 pixels.
const CONTRAST: f32 = 6.0;

/// Replaces the pixel that stands out most, in the row with the greatest of `variances`, by the mean of its neighbours;
/// if it is unlike them, and makes over a quarter of that variance. Tells whether it did. `row` is scratch.
#[inline(always)]
pub(super) fn replace_worst(
    pixels: &mut [f32],
    [height, width]: [usize; 2],
    variances: &[f32],
    row: &mut [f32],
) -> bool {
    let y = greatest(&variances[..height]);
    let [above, own, below] = around(y, height).map(|y| &pixels[y * width..][..width]);
    for (((excess, own), above), below) in row.iter_mut().zip(own).zip(above).zip(below) {
        let (up, down) = ((own - above).abs(), (own - below).abs());
        *excess = if up < down { up } else { down };
    }
    let [left, x, right] = around(greatest(&row[..width]), width);
    let neighbours = [above[left], above[x], above[right], own[left], own[right], below[left], below[x], below[right]];
    let mean = neighbours.iter().sum::<f32>() / 8.0;
    let range = neighbours.into_iter().fold(mean, f32::max) - neighbours.into_iter().fold(mean, f32::min);
    let excess = (own[x] - mean).abs();
    let is_hot = excess > CONTRAST * range && 4.0 * excess * excess > variances[y];
    if is_hot {
        pixels[y * width + x] = mean;
    }
    is_hot
}

/// An index between its neighbours, which are mirrored at the ends of a line of two or more.
#[inline(always)]
fn around(index: usize, len: usize) -> [usize; 3] {
    [index.abs_diff(1), index, if index + 1 < len { index + 1 } else { index - 1 }]
}

/// The first index of the greatest. Floats from 0 up are in the order of their bits, whose maximum is vector code.
#[inline(always)]
fn greatest(values: &[f32]) -> usize {
    let bits = values.iter().map(|value| value.to_bits() as i32);
    let most = bits.clone().fold(i32::MIN, i32::max);
    bits.into_iter().position(|own| own == most).unwrap_or(0)
}
