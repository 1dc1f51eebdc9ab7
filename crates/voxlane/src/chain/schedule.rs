//! The work of a chain on a block of its result: which boxes of which nodes, in which order, and in which buffers.
//!
//! Needs go from the result back to the inputs. A node that several others need is computed once, on a box that holds all
//! of theirs, unless those lie far apart. Pointwise nodes whose values nothing else needs are joined into one pass.

use std::collections::HashMap;
use std::sync::Arc;

use super::Deferred;
use super::graph::{Fusion, Kind, Node};
use super::need::Need;
use super::pointwise::{Expression, MOST_OPERANDS, MOST_OPERATIONS};
use crate::run::{Read, Region, Stencil};
use crate::{Arrangement, DType, reduce};

pub(super) enum Action {
    /// The source of this number.
    Read(usize),
    View(Arrangement),
    Pass(Arc<Expression>),
    Stencil(Arc<dyn Stencil + Send>),
    Columns(Arc<reduce::Plan>),
}

/// A box of one node.
pub(super) struct Item {
    pub need: Need,
    pub action: Action,
    /// The number of each operand's item, and that of its result.
    pub operands: Vec<(usize, usize)>,
    /// For each result that it computes: the type, and the number of its buffer unless it is the chain's.
    pub results: Vec<(DType, Option<usize>)>,
}

pub(super) struct Schedule {
    /// That of the result.
    pub shape: Vec<usize>,
    /// Each after its operands.
    pub items: Vec<Item>,
    /// What the chain reads: its inputs, and the results of jobs that run apart.
    pub sources: Vec<Deferred>,
    pub buffers: usize,
}

/// Whether a block computes it. A reduction takes part only `with_columns`.
pub(super) fn takes_part(node: &Node, with_columns: bool) -> bool {
    match &node.kind {
        Kind::Input(_) => false,
        Kind::Arranged(arrangement) => arrangement.is_inside(),
        Kind::Pointwise(_) => true,
        Kind::Job(plan, _) => match &plan.fusion {
            // A halo that wraps is no box.
            Fusion::Stencil(stencil) => !stencil.wraps(),
            Fusion::Columns(_) => with_columns && !plan.input.shape.contains(&0),
            _ => false,
        },
    }
}

/// For the last node of each pass, all of its nodes in their order. The others are left out of the `nodes`.
fn passes<'a>(nodes: &mut Vec<&'a Deferred>, with_columns: bool) -> HashMap<usize, Vec<&'a Deferred>> {
    // For each node, the pass that all its users so far belong to; and for each pass, its nodes and its operands.
    let (mut users, mut passes) =
        (HashMap::<usize, Option<usize>>::new(), HashMap::<usize, (Vec<&Deferred>, usize)>::new());
    for &own in nodes.iter().rev().filter(|own| takes_part(&own.node, with_columns)) {
        let mut pass = None;
        if let Kind::Pointwise(operation) = &own.node.kind {
            let more = operation.constants.len();
            let has_room = |last: &usize| {
                let (members, operands) = &passes[last];
                members[0].shape() == own.shape()
                    && members.len() < MOST_OPERATIONS
                    && operands + more - 1 <= MOST_OPERANDS
            };
            let last = users.get(&own.key()).copied().flatten().filter(has_room).unwrap_or(own.key());
            let (members, operands) = passes.entry(last).or_insert((Vec::new(), 1));
            members.push(own);
            (*operands, pass) = (*operands + more - 1, Some(last));
        }
        for operand in &own.node.operands {
            users.entry(operand.key()).and_modify(|known| *known = known.filter(|_| *known == pass)).or_insert(pass);
        }
    }
    nodes.retain(|own| !matches!(own.node.kind, Kind::Pointwise(_)) || passes.contains_key(&own.key()));
    passes.into_iter().map(|(last, (members, _))| (last, members.into_iter().rev().collect())).collect()
}

impl Schedule {
    pub fn new(result: &Deferred, with_columns: bool) -> Self {
        // Only a pass or a stencil writes to any layout.
        let is_written = match &result.node.kind {
            Kind::Job(..) => takes_part(&result.node, false),
            kind => matches!(kind, Kind::Pointwise(_)),
        };
        let result = &if is_written { result.clone() } else { result.copied() };
        let mut nodes =
            result.ancestry(|node| node.operands.iter().filter(|_| takes_part(node, with_columns)).collect());
        let passes = passes(&mut nodes, with_columns);

        // A box is known by its node, which for a source includes the result, and by its number among that node's.
        let name = |own: &Deferred| (own.key(), if takes_part(&own.node, with_columns) { 0 } else { own.output });
        let mut needs = HashMap::from([(name(result), vec![Need::of_result(result.shape())])]);
        let (mut items, mut sources) = (Vec::new(), Vec::new());
        for node in nodes.iter().rev() {
            let pass = passes.get(&node.key()).map(|members| Expression::new(members));
            let (expression, inputs) = pass.map(|(expression, inputs)| (Arc::new(expression), inputs)).unzip();
            let inputs = inputs.unwrap_or_else(|| node.node.operands.iter().collect());
            for output in 0..node.node.outlines.len() {
                let own = Deferred { node: node.node.clone(), output };
                let boxes = needs.remove(&(own.key(), output)).unwrap_or_default();
                let is_source = !takes_part(&own.node, with_columns);
                sources.extend((is_source && !boxes.is_empty()).then(|| own.clone()));
                for (number, need) in boxes.into_iter().enumerate() {
                    let (action, wanted) = match is_source {
                        true => (Action::Read(sources.len() - 1), Vec::new()),
                        false => step(&own.node, expression.as_ref(), &inputs, &need),
                    };
                    let ask = |(input, wanted): (&&Deferred, Need)| {
                        let known = needs.entry(name(input)).or_default();
                        let found = known.iter().enumerate().find_map(|(i, own)| Some((i, own.joined(&wanted)?)));
                        let (number, need) = found.unwrap_or((known.len(), wanted));
                        known.splice(number..known.len().min(number + 1), [need]);
                        ((name(input), number), input.output - name(input).1)
                    };
                    let operands = Vec::from_iter(inputs.iter().zip(wanted).map(ask));
                    let computed =
                        own.node.outlines.iter().filter(|_| !matches!(action, Action::Read(_) | Action::View(_)));
                    let results = computed.map(|outline| (outline.dtype, None)).collect();
                    items.push((
                        ((own.key(), output), number),
                        operands,
                        Item { need, action, operands: Vec::new(), results },
                    ));
                }
            }
        }
        items.reverse();
        let numbers = HashMap::<_, _>::from_iter(items.iter().enumerate().map(|(number, (name, ..))| (*name, number)));
        let numbered = |(_, operands, item): (_, Vec<(_, usize)>, Item)| Item {
            operands: operands.into_iter().map(|(name, output)| (numbers[&name], output)).collect(),
            ..item
        };
        let mut items = Vec::from_iter(items.into_iter().map(numbered));
        let buffers = share_buffers(&mut items, result.output);
        Self { shape: result.shape().into(), items, sources, buffers }
    }

    /// The items that read a source, each with its number.
    pub fn readers(&self) -> impl Iterator<Item = (usize, &Item)> {
        self.items
            .iter()
            .filter_map(|item| if let Action::Read(source) = item.action { Some((source, item)) } else { None })
    }

    pub fn reads(&self, block: &Region) -> Vec<Read> {
        self.readers().map(|(source, item)| (source, item.need.region(block))).collect()
    }

    /// The bytes of each buffer, for blocks of the shape `tile`.
    pub fn buffer_bytes(&self, tile: &[usize]) -> Vec<usize> {
        let mut bytes = vec![0; self.buffers];
        for item in &self.items {
            for (dtype, buffer) in item.results.iter().filter_map(|&(dtype, buffer)| Some((dtype, buffer?))) {
                bytes[buffer] =
                    item.need.largest(tile).into_iter().fold(dtype.size(), usize::saturating_mul).max(bytes[buffer]);
            }
        }
        bytes
    }

    /// How far the inputs reach beyond a block along each of its axes.
    pub fn halo(&self) -> Vec<usize> {
        let mut halo = vec![0; self.shape.len()];
        self.items
            .iter()
            .flat_map(|item| item.need.followed())
            .for_each(|(_, axis, own)| halo[axis] = halo[axis].max(own));
        halo
    }

    /// The smallest block that is worth computing: not nearly all halo, and not cut where that repeats a reduction.
    pub fn least(&self) -> Vec<usize> {
        let reductions = || self.items.iter().filter(|item| matches!(item.action, Action::Columns(_)));
        let repeats = |axis: usize| reductions().any(|item| item.need.followed().all(|(_, own, _)| own != axis));
        let side = |(axis, halo): (usize, usize)| {
            if repeats(axis) { self.shape[axis] } else { self.shape[axis].min(halo / 2 + 1) }
        };
        self.halo().into_iter().enumerate().map(side).map(|side| side.max(1)).collect()
    }

    /// The shape of the blocks that read whole chunks of the sources, which have these, wherever no halo spoils that.
    pub fn chunk(&self, chunks: &[Option<Vec<usize>>]) -> Option<Vec<usize>> {
        let mut found = None;
        for (chunk, item) in self.readers().filter_map(|(source, item)| Some((chunks[source].as_ref()?, item))) {
            let block: &mut Vec<usize> = found.get_or_insert_with(|| vec![1; self.shape.len()]);
            for (own, axis, _) in item.need.followed().filter(|&(.., halo)| halo == 0) {
                block[axis] = block[axis].max(chunk.get(own).copied().unwrap_or(1));
            }
        }
        found
    }
}

/// What computes a node's box, and what that needs of each of its `inputs`.
fn step(node: &Node, pass: Option<&Arc<Expression>>, inputs: &[&Deferred], need: &Need) -> (Action, Vec<Need>) {
    let of_each = |need: &Need| inputs.iter().map(|input| need.of_operand(input.shape())).collect();
    match (&node.kind, pass) {
        (_, Some(expression)) => (Action::Pass(expression.clone()), of_each(need)),
        (Kind::Arranged(arrangement), _) => (Action::View(arrangement.clone()), vec![need.through(arrangement)]),
        (Kind::Job(plan, _), _) => match &plan.fusion {
            Fusion::Stencil(stencil) => (Action::Stencil(stencil.clone()), of_each(&need.around(stencil.halo()))),
            Fusion::Columns(columns) => {
                (Action::Columns(columns.clone()), of_each(&need.of_columns(&plan.input.shape, columns.is_reduced())))
            }
            _ => unreachable!("no other job takes part"),
        },
        _ => unreachable!("an input is a source"),
    }
}

/// Gives each result a buffer that no value which is still needed lies in, and counts them. The last item's result of the
/// number `output` gets none.
fn share_buffers(items: &mut [Item], output: usize) -> usize {
    let mut last_uses = Vec::from_iter(0..items.len());
    for (number, item) in items.iter().enumerate().rev() {
        let until = if let Action::View(_) = item.action { last_uses[number] } else { number };
        item.operands.iter().for_each(|&(operand, _)| last_uses[operand] = last_uses[operand].max(until));
    }
    // For each buffer, the last item that needs what it holds.
    let (mut taken, last) = (Vec::<usize>::new(), items.len() - 1);
    for (number, item) in items.iter_mut().enumerate() {
        for (_, (_, buffer)) in item.results.iter_mut().enumerate().filter(|&(own, _)| (number, own) != (last, output))
        {
            let free = taken.iter().position(|&until| until < number).unwrap_or(taken.len());
            taken.resize(taken.len().max(free + 1), 0);
            (taken[free], *buffer) = (last_uses[number], Some(free));
        }
    }
    taken.len()
}
