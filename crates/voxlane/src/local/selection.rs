//! Networks of minima and maxima that select ranks in a column of neighbouring windows.
//!
//! The windows share their sorting. The voxels that all of them hold are sorted once. With `m` voxels unseen, only the
//! `m + 1` around a wanted rank can still become it, so the rest are forgotten. The windows are then halved, and each half
//! merges the voxels that its own windows have in common (Adams 2021). Equal steps are made once, and steps that no
//! result needs are dropped.
//!
//! The build script includes this file, to compile the networks of the commonest windows.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

/// The windows that share a network.
pub(super) const ROWS: usize = 8;

/// A voxel as y, z and x, so that those of a row are neighbours in a set.
type Voxel = [usize; 3];

/// A value of a network. Operands are the numbers of earlier values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// The voxel at z, y and x of the first window's box.
    Voxel([usize; 3]),
    Min(usize, usize),
    Max(usize, usize),
}

pub(super) struct Network {
    /// None for a value that no result needs.
    pub nodes: Vec<Option<Node>>,
    /// For each window, the value of each wanted rank.
    pub results: Vec<usize>,
}

#[derive(Default)]
struct Builder {
    nodes: Vec<Node>,
    numbers: HashMap<Node, usize>,
}

/// What is known of the voxels that some windows have in common.
#[derive(Default)]
struct Core {
    voxels: BTreeSet<Voxel>,
    /// Their values that may still be wanted, in rising order.
    candidates: Vec<usize>,
    /// How many were forgotten below those.
    below: usize,
}

impl Builder {
    fn node(&mut self, node: Node) -> usize {
        *self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn exchange(&mut self, a: usize, b: usize) -> [usize; 2] {
        let (a, b) = (a.min(b), a.max(b));
        [self.node(Node::Min(a, b)), self.node(Node::Max(a, b))]
    }

    /// Batcher's odd-even merge of two sorted lists of any lengths.
    fn merge(&mut self, a: &[usize], b: &[usize]) -> Vec<usize> {
        match (a, b) {
            ([], only) | (only, []) => return only.into(),
            (&[a], &[b]) => return self.exchange(a, b).into(),
            _ => {}
        }
        let every_second = |list: &[usize], first: usize| Vec::from_iter(list.iter().copied().skip(first).step_by(2));
        let [evens, odds] = [0, 1].map(|first| self.merge(&every_second(a, first), &every_second(b, first)));
        let mut merged = vec![evens[0]];
        for i in 0..odds.len().max(evens.len() - 1) {
            match (odds.get(i), evens.get(i + 1)) {
                (Some(&odd), Some(&even)) => merged.extend(self.exchange(odd, even)),
                (odd, even) => merged.extend(odd.or(even)),
            }
        }
        merged
    }

    /// Rows are sorted on their own and joined at fixed places, so that other windows find the same steps.
    fn sort(&mut self, voxels: &[Voxel]) -> Vec<usize> {
        let (first, last) = match *voxels {
            [] => return Vec::new(),
            [[y, z, x]] => return vec![self.node(Node::Voxel([z, y, x]))],
            [first, .., last] => (first, last),
        };
        // Pairs of windows have rows 1 and 2, 3 and 4 and so on in common.
        let half = match (first[0] + 1) ^ (last[0] + 1) {
            0 => voxels.len() / 2,
            differing => voxels.partition_point(|voxel| (voxel[0] + 1) >> differing.ilog2() & 1 == 0),
        };
        let [head, tail] = [&voxels[..half], &voxels[half..]].map(|part| self.sort(part));
        self.merge(&head, &tail)
    }

    /// The values at `ranks` of each window in `rows`, all of which hold `known`.
    fn select(&mut self, own: &[[usize; 3]], rows: Range<usize>, known: &Core, ranks: &[usize]) -> Vec<usize> {
        let window = |row: usize| BTreeSet::from_iter(own.iter().map(|&[z, y, x]| [row + y, z, x]));
        let voxels = rows.clone().map(window).reduce(|a, b| &a & &b).unwrap_or_default();
        let new = self.sort(&Vec::from_iter(voxels.difference(&known.voxels).copied()));
        let mut candidates = self.merge(&known.candidates, &new);
        candidates.truncate(ranks[ranks.len() - 1] + 1 - known.below);
        let below = ranks[0].saturating_sub(own.len() - voxels.len());
        candidates.drain(..below - known.below);
        if rows.len() == 1 {
            return ranks.iter().map(|rank| candidates[rank - below]).collect();
        }
        let (core, middle) = (Core { voxels, candidates, below }, rows.start + rows.len() / 2);
        [rows.start..middle, middle..rows.end].map(|half| self.select(own, half, &core, ranks)).concat()
    }
}

impl Network {
    /// For `rows` windows of these `voxels`, each one further along y. `ranks` rise, and there is at least one.
    pub fn new(voxels: &[[usize; 3]], rows: usize, ranks: &[usize]) -> Self {
        let mut builder = Builder::default();
        let results = builder.select(voxels, 0..rows, &Core::default(), ranks);
        let (mut nodes, mut pending) = (vec![None; builder.nodes.len()], results.clone());
        while let Some(number) = pending.pop() {
            let node = builder.nodes[number];
            if let (None, Node::Min(a, b) | Node::Max(a, b)) = (nodes[number].replace(node), node) {
                pending.extend([a, b]);
            }
        }
        Self { nodes, results }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::footprint::Footprint;

    #[test]
    fn every_window_gets_its_ranks() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let (size, rows) = ([1 + round % 3 / 2, random.usize(1..7), random.usize(1..7)], 1 << (round % 4));
            let holes = Vec::from_iter((0..72).map(|i| i > 0 && round % 2 == 1 && random.u8(..4) == 0));
            let footprint = Footprint::centred(size, |[z, y, x]| !holes[z * 36 + y * 6 + x]);
            let ranks = Vec::from_iter(BTreeSet::from([(); 2].map(|()| random.usize(..footprint.count))));
            let keys = Vec::from_iter((0..2 * 16 * 6).map(|_| random.u8(..)));
            let key = |[z, y, x]: [usize; 3]| keys[(z * 16 + y) * 6 + x];
            let (network, mut values) =
                (Network::new(&Vec::from_iter(footprint.voxels()), rows, &ranks), Vec::<u8>::new());
            for node in &network.nodes {
                values.push(match *node {
                    Some(Node::Voxel(voxel)) => key(voxel),
                    Some(Node::Min(a, b)) => values[a].min(values[b]),
                    Some(Node::Max(a, b)) => values[a].max(values[b]),
                    None => 0,
                });
            }
            for (row, results) in network.results.chunks(ranks.len()).enumerate() {
                let mut window = Vec::from_iter(footprint.voxels().map(|[z, y, x]| key([z, y + row, x])));
                window.sort_unstable();
                assert!(results.iter().zip(&ranks).all(|(&node, &rank)| values[node] == window[rank]), "round {round}");
            }
        }
    }
}
