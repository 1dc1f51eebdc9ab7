//! Sorting networks.

/// The comparisons of Batcher's odd-even merge sort, which sorts any number of values. Each puts the lesser first.
pub(crate) fn comparisons(count: usize) -> Vec<[usize; 2]> {
    (0..count.next_power_of_two().ilog2()).flat_map(|level| merges(count, 1 << level)).collect()
}

/// The comparisons that merge sorted runs of `run` values, a power of two, in pairs.
pub(crate) fn merges(count: usize, run: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..=run.ilog2()).rev().flat_map(move |step| {
        let distance = 1 << step;
        let is_compared = move |&i: &usize| (i & distance == 0) == (distance == run) && (i ^ (i + distance)) < 2 * run;
        (0..count.saturating_sub(distance)).filter(is_compared).map(move |i| [i, i + distance])
    })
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
