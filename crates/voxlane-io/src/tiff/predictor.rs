//! Undoes prediction and the packing of bits.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predictor {
    None,
    /// Each sample is stored less its left neighbour.
    Integer,
    /// A row is sorted into its most to least significant bytes, each stored less its left neighbour.
    Float,
}

/// Adds to each integer of `size` bytes, in this machine's order, the one `samples` before it.
pub(super) fn accumulate(row: &mut [u8], size: usize, samples: usize) {
    /// The sums of one pixel stay in registers.
    fn running<const N: usize, const S: usize>(row: &mut [[u8; N]], add: impl Fn([u8; N], [u8; N]) -> [u8; N]) {
        let mut sums = [[0; N]; S];
        for pixel in row.as_chunks_mut::<S>().0 {
            sums = std::array::from_fn(|sample| add(sums[sample], pixel[sample]));
            *pixel = sums;
        }
    }
    fn sum<const N: usize>(row: &mut [u8], samples: usize, add: impl Fn([u8; N], [u8; N]) -> [u8; N]) {
        let row = row.as_chunks_mut().0;
        match samples {
            1 => running::<N, 1>(row, add),
            3 => running::<N, 3>(row, add),
            4 => running::<N, 4>(row, add),
            _ => (samples..row.len()).for_each(|i| row[i] = add(row[i], row[i - samples])),
        }
    }
    match size {
        1 => sum(row, samples, |[a], [b]| [a.wrapping_add(b)]),
        2 => sum(row, samples, |a, b| u16::from_ne_bytes(a).wrapping_add(u16::from_ne_bytes(b)).to_ne_bytes()),
        4 => sum(row, samples, |a, b| u32::from_ne_bytes(a).wrapping_add(u32::from_ne_bytes(b)).to_ne_bytes()),
        _ => sum(row, samples, |a, b| u64::from_ne_bytes(a).wrapping_add(u64::from_ne_bytes(b)).to_ne_bytes()),
    }
}

/// Undoes [`Predictor::Float`], which leaves the numbers in this machine's order.
pub(super) fn restore_floats(row: &mut [u8], size: usize, samples: usize) {
    fn interleave<const N: usize>(sorted: &[u8], row: &mut [u8]) {
        let numbers = row.as_chunks_mut::<N>().0;
        let rank = |place| if cfg!(target_endian = "big") { place } else { N - 1 - place };
        let runs: [&[u8]; N] = std::array::from_fn(|place| &sorted[rank(place) * numbers.len()..][..numbers.len()]);
        for (index, number) in numbers.iter_mut().enumerate() {
            *number = std::array::from_fn(|place| runs[place][index]);
        }
    }
    let mut sorted = row.to_vec();
    accumulate(&mut sorted, 1, samples);
    match size {
        2 => interleave::<2>(&sorted, row),
        4 => interleave::<4>(&sorted, row),
        _ => interleave::<8>(&sorted, row),
    }
}

/// Spreads numbers of fewer than 16 `bits`, highest bit first, over elements of `size` bytes.
pub(crate) fn unpack(packed: &[u8], bits: usize, into: &mut [u8], size: usize) {
    if bits == 1 {
        let spread = |byte: u8| -> [u8; 8] { std::array::from_fn(|bit| (byte >> (7 - bit)) & 1) };
        let (eights, rest) = into.as_chunks_mut();
        eights.iter_mut().zip(packed).for_each(|(eight, &byte)| *eight = spread(byte));
        return rest.copy_from_slice(&spread(*packed.get(eights.len()).unwrap_or(&0))[..rest.len()]);
    }
    let (mut bytes, mut window, mut held) = (packed.iter(), 0u32, 0);
    for element in into.chunks_exact_mut(size) {
        while held < bits {
            (window, held) = ((window << 8) | u32::from(*bytes.next().unwrap_or(&0)), held + 8);
        }
        held -= bits;
        let value = (window >> held) & ((1 << bits) - 1);
        match element {
            [byte] => *byte = value as u8,
            _ => element.copy_from_slice(&(value as u16).to_ne_bytes()),
        }
    }
}
