//! Sorting networks.

/// The comparisons of Batcher's merge exchange, which sorts any number of values.
pub(crate) fn comparisons(count: usize) -> Vec<[usize; 2]> {
    let (top, mut pairs) = (count.next_power_of_two() / 2, Vec::new());
    for bit in std::iter::successors(Some(top), |bit| Some(bit / 2)).take_while(|&bit| bit > 0) {
        let (mut distance, mut side, mut span) = (bit, 0, top);
        loop {
            pairs.extend((0..count - distance).filter(|i| i & bit == side).map(|i| [i, i + distance]));
            if span == bit {
                break;
            }
            (distance, side, span) = (span - bit, bit, span / 2);
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_network_sorts_any_number_of_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (1..=64).flat_map(|count| [count; 50]) {
            let mut values: Vec<u8> = (0..count).map(|_| random.u8(..)).collect();
            for [i, j] in super::comparisons(count) {
                (values[i], values[j]) = (values[i].min(values[j]), values[i].max(values[j]));
            }
            assert!(values.is_sorted(), "{count} values");
        }
    }
}
