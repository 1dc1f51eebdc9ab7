//! Joins the components of a frame's blocks, and numbers them as if it were one.
//!
//! Only a component that reaches a cut between blocks needs a node of its own. The others are counted in groups, between
//! whose first voxels no other block has any. Sorting the nodes by their first voxels then gives the numbers.

use std::collections::HashMap;

use super::{Component, Rule};
use crate::cpu::{Grow, memory, stop};
use crate::objects::Stack;
use crate::run::{Region, Resident, Session};
use crate::{Error, Result};

struct Node {
    /// The number of its first voxel in the frame. Once all is settled, its label or the first of its group.
    first: u64,
    /// Its voxels, or the components of a group.
    size: u64,
    /// It never has a later first voxel. A group has none.
    parent: Option<std::num::NonZeroUsize>,
    /// The place of its first component among its block's.
    component: u32,
    is_group: bool,
}

/// Voxels of one component in a row of a cut. Places count through the cut's plane, with a margin around its rows.
#[derive(Clone, Copy)]
struct Run {
    start: i64,
    stop: i64,
    node: usize,
    value: u64,
}

pub(super) struct Seams {
    stack: Stack,
    rule: Rule,
    min_size: u64,
    /// The first stands for no component.
    nodes: Vec<Node>,
    /// For each block, its first node and the number of its components.
    blocks: Vec<(usize, usize)>,
    /// By the axis and the index after the cut: the runs before it, and those after.
    cuts: HashMap<(usize, usize), [Vec<Run>; 2]>,
    /// Where the latest block starts along z.
    layer: usize,
}

fn others(axis: usize) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][axis]
}

impl Seams {
    pub fn new(stack: &Stack, rule: Rule, min_size: u64) -> Self {
        let nodes = vec![Node { first: 0, size: 0, parent: None, component: 0, is_group: true }];
        Self { stack: stack.clone(), rule, min_size, nodes, blocks: Vec::new(), cuts: HashMap::new(), layer: 0 }
    }

    /// Takes the next block in C order, with its components, their labels and its values.
    pub fn add(
        &mut self,
        session: &Session<'_>,
        block: &Region,
        components: &[Component],
        arrays: [&Resident<'_>; 2],
    ) -> Result<()> {
        let (whole, start, sides) =
            (self.stack.sides(), self.stack.zyx(&block.start, 0), self.stack.zyx(&block.shape, 1));
        if start[0] != self.layer {
            self.layer = start[0];
            self.join(|cut| cut != (0, start[0]));
        }
        let mut faces = Vec::new();
        for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
            let cut = start[axis] + if side == 0 { sides[axis] } else { 0 };
            if cut > 0 && cut < whole[axis] {
                faces.push(((axis, cut), side, self.face(session, block, (axis, side), arrays)?));
            }
        }
        let mut nodes = memory::zeros::<usize>(components.len());
        faces.iter().flat_map(|face| &face.2).for_each(|run| nodes[run.node] = 1);

        self.blocks.push((self.nodes.len(), components.len()));
        // The group that is open, by how far its voxels' numbers in the frame are ahead of those in the block.
        let mut open = None;
        for (number, (component, node)) in components.iter().zip(&mut nodes).enumerate() {
            stop::poll_at(number);
            let (own, size, is_group) = (component.first(), u64::from(component.size), *node == 0);
            let at = [own / (sides[1] * sides[2]), own / sides[2] % sides[1], own % sides[2]];
            let first = (0..3).fold(0, |first, axis| first * whole[axis] + start[axis] + at[axis]);
            if is_group && size < self.min_size {
                continue;
            }
            let last = self.nodes.len() - 1;
            if is_group && open == Some(first - own) {
                self.nodes[last].size += 1;
                continue;
            }
            (*node, open) = (last + 1, is_group.then_some(first - own));
            let size = if is_group { 1 } else { size };
            self.nodes.add(Node { first: first as u64, size, parent: None, component: number as u32, is_group });
        }
        for (cut, side, runs) in faces {
            self.cuts.entry(cut).or_default()[side]
                .add_all(runs.into_iter().map(|run| Run { node: nodes[run.node], ..run }));
        }
        Ok(())
    }

    /// The runs of a block that lie on one `side` of a cut, each with the place of its component for its node.
    fn face(
        &self,
        session: &Session<'_>,
        block: &Region,
        (axis, side): (usize, usize),
        [labels, input]: [&Resident<'_>; 2],
    ) -> Result<Vec<Run>> {
        let (mut face, own) = (Region::whole(&block.shape), block.shape.len() + axis - 3);
        (face.start[own], face.shape[own]) = (if side == 0 { block.shape[own] - 1 } else { 0 }, 1);
        let labels = session.download(&labels.slice(&face))?;
        let values = self.rule.needs_equal.then(|| session.download(&input.slice(&face))).transpose()?;
        let value = |place: usize| {
            let bytes =
                values.iter().flat_map(|all| &all.as_bytes()[place * all.dtype().size()..][..all.dtype().size()]);
            bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let ([u, v], start) = (others(axis), self.stack.zyx(&block.start, 0));
        let (pitch, width) = (self.stack.sides()[v] + 2, self.stack.zyx(&block.shape, 1)[v]);
        let mut runs = Vec::new();
        for (number, row) in labels.as_slice::<u32>().unwrap_or_default().chunks(width).enumerate() {
            let (corner, mut x) = (((start[u] + number) * pitch + start[v]) as i64, 0);
            for same in row.chunk_by(u32::eq) {
                if let Some(node) = (same[0] as usize).checked_sub(1) {
                    let start = corner + x as i64;
                    runs.add(Run { start, stop: start + same.len() as i64, node, value: value(number * width + x) });
                }
                x += same.len();
            }
        }
        Ok(runs)
    }

    fn root(&mut self, mut node: usize) -> usize {
        while let Some(parent) = self.nodes[node].parent {
            self.nodes[node].parent = self.nodes[parent.get()].parent.or(Some(parent));
            node = parent.get();
        }
        node
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        let (early, late) = if self.nodes[a].first < self.nodes[b].first { (a, b) } else { (b, a) };
        if early != late {
            self.nodes[late].parent = early.try_into().ok();
            self.nodes[early].size += self.nodes[late].size;
        }
    }

    /// Joins the components across the cuts that are complete, and forgets those.
    fn join(&mut self, is_complete: impl Fn((usize, usize)) -> bool) {
        for ((axis, _), mut sides) in Vec::from_iter(self.cuts.extract_if(|&cut, _| is_complete(cut))) {
            sides.iter_mut().for_each(|runs| stop::sort_runs_by_key(runs, |run| run.start));
            let ([before, after], [u, v]) = (sides, others(axis));
            for offset in self.rule.neighbours.offsets().filter(|offset| offset[axis] == 1) {
                let shift = offset[u] as i64 * (self.stack.sides()[v] as i64 + 2) + offset[v] as i64;
                let (mut i, mut j) = (0, 0);
                while let Some((a, b)) = before.get(i).zip(after.get(j)) {
                    stop::poll_at(i + j);
                    if a.start + shift < b.stop && b.start < a.stop + shift && a.value == b.value {
                        self.unite(a.node, b.node);
                    }
                    if a.stop + shift < b.stop { i += 1 } else { j += 1 }
                }
            }
        }
    }

    /// Numbers the components once all blocks are added, and tells how many there are.
    pub fn settle(&mut self) -> u64 {
        self.join(|_| true);
        let roots = self.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.parent.is_none());
        let (mut roots, mut count) = (memory::collect(roots.map(|(number, node)| (node.first, number))), 0);
        stop::sort_by_key(&mut roots, |root| root.0);
        for (_, root) in roots {
            let node = &mut self.nodes[root];
            let taken = if node.is_group { node.size } else { (node.size >= self.min_size).into() };
            (node.first, count) = (if taken > 0 { count + 1 } else { 0 }, count + taken);
        }
        for node in 1..self.nodes.len() {
            stop::poll_at(node);
            let root = self.root(node);
            self.nodes[node].first = self.nodes[root].first;
        }
        count
    }

    /// The labels of the components of the block with this number.
    pub fn numbers(&self, block: usize, components: &[Component]) -> Result<Vec<u64>> {
        let ((first, count), stop) =
            (self.blocks[block], self.blocks.get(block + 1).map_or(self.nodes.len(), |own| own.0));
        if count != components.len() {
            return Err(Error::argument("array", "it has changed between two reads; label one that stays as it is"));
        }
        let (mut nodes, mut next) = (self.nodes[first..stop].iter().peekable(), 0);
        Ok(memory::collect(components.iter().enumerate().map(|(number, component)| {
            match nodes.next_if(|node| node.component as usize == number) {
                Some(node) => (next = node.first + 1, node.first).1,
                None if u64::from(component.size) < self.min_size => 0,
                None => (next, next += 1).0,
            }
        })))
    }
}
