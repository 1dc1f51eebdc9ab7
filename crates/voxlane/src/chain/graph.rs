//! The nodes of a chain.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use super::Deferred;
use super::pointwise::Operation;
use crate::run::Stencil;
use crate::{Arrangement, Arrays, Error, Meta, Outline, Plan, Result, Source, reduce};

/// The most steps from an input to a result. Nodes are dropped by recursion.
const DEEPEST: usize = 2048;

/// What makes a plan's result from other steps.
pub(crate) type Expansion = dyn Fn(&Arrays<Deferred>) -> Result<Deferred> + Send + Sync;

/// How a job takes part in the blocks of a chain.
pub(crate) enum Fusion {
    /// Not at all: it runs on its own, and the chain reads its results.
    Apart,
    /// The same, and as any box needs all of its input, its results are kept: in a temporary file, if they are large.
    Stored,
    Stencil(Arc<dyn Stencil + Send>),
    /// A reduction does, if a block can hold whole columns.
    Columns(Arc<reduce::Plan>),
    Expands(Arc<Expansion>),
}

impl Fusion {
    pub(super) fn is_apart(&self) -> bool {
        matches!(self, Self::Apart | Self::Stored)
    }
}

pub(super) enum Kind {
    Input(Option<Arc<dyn Source>>),
    Arranged(Arrangement),
    Pointwise(Operation),
    /// With its arrays as the plan takes them.
    Job(Arc<Plan>, Arrays<Deferred>),
}

pub(super) struct Node {
    pub kind: Kind,
    /// What it is computed from in a block. Those of a job or a function have its input's axes, with the length 1 where
    /// they repeat.
    pub operands: Vec<Deferred>,
    pub outlines: Vec<Outline>,
    depth: usize,
}

impl Node {
    /// What it is computed from, in a block or apart.
    fn parents(&self) -> Vec<&Deferred> {
        match &self.kind {
            Kind::Job(_, arrays) => arrays.iter().map(|(_, array)| array).collect(),
            _ => self.operands.iter().collect(),
        }
    }
}

impl Deferred {
    pub(super) fn leaf(source: Option<Arc<dyn Source>>, outline: Outline) -> Self {
        let node = Node { kind: Kind::Input(source), operands: Vec::new(), outlines: vec![outline], depth: 0 };
        Self { node: Arc::new(node), output: 0 }
    }

    pub(super) fn results(kind: Kind, operands: Vec<Self>, outlines: Vec<Outline>) -> Result<Vec<Self>> {
        let mut node = Node { kind, operands, outlines, depth: 0 };
        node.depth = 1 + node.parents().iter().map(|parent| parent.node.depth).max().unwrap_or(0);
        if node.depth > DEEPEST {
            let remedy = "compute a part of it first, or stack the images and reduce them";
            return Err(Error::argument("array", format!("the chain would be over {DEEPEST} steps long; {remedy}")));
        }
        let node = Arc::new(node);
        Ok((0..node.outlines.len()).map(|output| Self { node: node.clone(), output }).collect())
    }

    /// A node of it alone, which the library adds and so does not count as a step.
    pub(super) fn wrapped(&self, kind: Kind, outline: Outline) -> Self {
        let node = Node { kind, operands: vec![self.clone()], outlines: vec![outline], depth: self.node.depth };
        Self { node: Arc::new(node), output: 0 }
    }

    /// It with the axes and the geometry of an outline of its shape.
    #[doc(hidden)]
    pub fn placed_as(&self, other: &Outline) -> Self {
        self.wrapped(
            Kind::Arranged(Arrangement::identity(self.shape())),
            Outline { dtype: self.dtype(), ..other.clone() },
        )
    }

    /// Itself if the arrangement changes nothing.
    pub(super) fn arranged(&self, arrangement: Arrangement, meta: Option<Meta>) -> Result<Self> {
        if arrangement.is_identity() {
            return Ok(self.clone());
        }
        let outline = Outline { shape: arrangement.shape(), dtype: self.dtype(), meta };
        Ok(Self::results(Kind::Arranged(arrangement), vec![self.clone()], vec![outline])?.swap_remove(0))
    }

    /// What tells its node from all others.
    pub(super) fn key(&self) -> usize {
        Arc::as_ptr(&self.node).addr()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        (self.key(), self.output) == (other.key(), other.output)
    }

    /// Each node that it depends on through `parents`, after all of its own parents; so its own is the last.
    pub(super) fn ancestry<'a>(&'a self, parents: impl Fn(&'a Node) -> Vec<&'a Self>) -> Vec<&'a Self> {
        let (mut order, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(self, false)]);
        while let Some((own, is_ready)) = pending.pop() {
            if is_ready {
                order.push(own);
            } else if seen.insert(own.key()) {
                pending.push((own, true));
                pending.extend(parents(&own.node).into_iter().rev().map(|parent| (parent, false)));
            }
        }
        order
    }
}

pub(super) fn fingerprint(root: &Deferred, inputs: &[&Deferred]) -> Option<String> {
    let (mut text, mut numbers) = ("job: chain".to_string(), HashMap::new());
    for (number, own) in root.ancestry(Node::parents).into_iter().enumerate() {
        let what = match &own.node.kind {
            Kind::Input(_) => format!("input {}", inputs.iter().position(|input| input.is(own))?),
            Kind::Arranged(arrangement) => format!("{arrangement:?}"),
            Kind::Pointwise(operation) => format!("{operation:?}"),
            Kind::Job(plan, arrays) => {
                format!(
                    "{}; on {:?}",
                    plan.fingerprint()?.replace('\n', "; "),
                    Vec::from_iter(arrays.iter().map(|own| own.0))
                )
            }
        };
        let parents = own.node.parents().into_iter().map(|parent| (numbers[&parent.key()], parent.output));
        write!(text, "\nstep {number}: {what} of {:?}", Vec::<(usize, usize)>::from_iter(parents)).ok()?;
        numbers.insert(own.key(), number);
    }
    Some(format!("{text}\noutput: {}", root.output))
}
