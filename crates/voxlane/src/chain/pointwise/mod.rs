//! Operations on single voxels, of which several run as one pass.
//!
//! Values are computed in five *classes* of numbers, so that few loops serve every type. `pointwise.cu` mirrors the
//! meaning of each operation.

mod cpu;
mod cuda;
mod numbers;

use std::collections::HashMap;

#[cfg(test)]
pub(super) use cuda::program;

use super::graph::Kind;
use super::{Deferred, Function};
use crate::run::{Engine, Resident, Room, Session};
use crate::{DType, Error, Result, Scalar};

/// The most arrays and numbers that a pass reads, which a kernel's parameter must hold; and the most of its operations.
pub(super) const MOST_OPERANDS: usize = 24;
pub(super) const MOST_OPERATIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Class {
    Int,
    Long,
    /// Integers of 128 bits, in which those of 64 cannot overflow unseen.
    Wide,
    Single,
    Double,
}

impl Class {
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::U32 | DType::I64 => Self::Long,
            DType::U64 => Self::Wide,
            DType::F16 | DType::F32 => Self::Single,
            DType::F64 => Self::Double,
            _ => Self::Int,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Primitive {
    Same,
    /// The same, and then cut to the result's type.
    Convert,
    Negative,
    Absolute,
    Sign,
    Floor,
    Ceil,
    Trunc,
    Rint,
    Sqrt,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Minimum,
    Maximum,
    Fmin,
    Fmax,
    And,
    Or,
    Xor,
    LeftShift,
    RightShift,
    /// These give 0 or 1 of the class `Int`.
    Less,
    LessEqual,
    Equal,
    NotEqual,
    /// Its first operand is such a one.
    Where,
    Clip,
    /// A transcendental function. It is computed in `f64`, so that both devices round an `f32` alike.
    Real(Function),
}

impl Primitive {
    fn compares(self) -> bool {
        matches!(self, Self::Less | Self::LessEqual | Self::Equal | Self::NotEqual)
    }
}

/// A node's own work.
#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub primitive: Primitive,
    /// That of its operands as it takes them.
    pub class: Class,
    pub dtype: DType,
    /// Each operand that is a number. The others are the node's, in their order.
    pub constants: Vec<Option<Scalar>>,
    /// What an error calls it, if a result may not fit its type.
    pub checks: Option<&'static str>,
}

/// How a value is made, from earlier ones by their numbers.
#[derive(Clone, Copy, Debug)]
enum Instruction {
    Load(usize),
    Constant(Scalar),
    /// From another class. A float loses its fraction and is held to the limits of 64 bits, and NaN becomes 0.
    Change(usize),
    Apply(Primitive, [usize; 3]),
    /// To the bits of a type. With the number of a check, it is an error if that changes the value.
    Cut(usize, DType, Option<usize>),
}

/// The operations of one pass.
pub(super) struct Expression {
    /// The types of the arrays that it reads, and of the one that it writes.
    inputs: Vec<DType>,
    output: DType,
    values: Vec<(Instruction, Class)>,
    result: usize,
    checks: Vec<(&'static str, DType)>,
}

impl Expression {
    /// That of some pointwise `nodes`, each after those that it needs, and the other nodes that they read.
    pub fn new<'a>(nodes: &[&'a Deferred]) -> (Self, Vec<&'a Deferred>) {
        let output = nodes[nodes.len() - 1].dtype();
        let mut own = Self { inputs: Vec::new(), output, values: Vec::new(), result: 0, checks: Vec::new() };
        let (mut known, mut inputs) = (HashMap::new(), Vec::new());
        for node in nodes {
            let Kind::Pointwise(operation) = &node.node.kind else { unreachable!("a pass has only such nodes") };
            let Operation { primitive, class, dtype, ref constants, checks } = *operation;
            let (mut images, mut operands) = (node.node.operands.iter(), [0; 3]);
            for (number, constant) in constants.iter().enumerate() {
                let class = if (primitive, number) == (Primitive::Where, 0) { Class::Int } else { class };
                operands[number] = match constant {
                    Some(value) => own.add(Instruction::Constant(*value), class),
                    None => {
                        let image = images.next().expect("the other operands are the node's");
                        let value = *known.entry((image.key(), image.output)).or_insert_with(|| {
                            inputs.push(image);
                            own.inputs.push(image.dtype());
                            own.add(Instruction::Load(inputs.len() - 1), Class::of(image.dtype()))
                        });
                        own.changed(value, class)
                    }
                };
            }
            // An operation of fewer operands is given its first again.
            let first = operands[0];
            operands[constants.len()..].fill(first);
            let mut value = match primitive {
                Primitive::Same | Primitive::Convert => operands[0],
                _ => own.add(
                    Instruction::Apply(primitive, operands),
                    if primitive.compares() { Class::Int } else { class },
                ),
            };
            if dtype == DType::F16 || checks.is_some() || (primitive == Primitive::Convert && !dtype.is_float()) {
                let check = checks.map(|name| (own.checks.push((name, dtype)), own.checks.len() - 1).1);
                value = own.add(Instruction::Cut(value, dtype, check), class);
            }
            own.result = own.changed(value, Class::of(dtype));
            known.insert((node.key(), 0), own.result);
        }
        (own, inputs)
    }

    fn add(&mut self, instruction: Instruction, class: Class) -> usize {
        self.values.push((instruction, class));
        self.values.len() - 1
    }

    fn changed(&mut self, value: usize, class: Class) -> usize {
        if self.values[value].1 == class { value } else { self.add(Instruction::Change(value), class) }
    }

    /// Rough seconds for a voxel on one core.
    pub fn cpu_seconds(&self) -> f64 {
        let each = |(instruction, class): &(Instruction, Class)| match instruction {
            Instruction::Apply(
                Primitive::Real(_) | Primitive::Power | Primitive::FloorDivide | Primitive::Remainder,
                _,
            ) => 1e-8,
            _ if *class == Class::Wide => 1e-9,
            _ => 2e-10,
        };
        self.values.iter().map(each).sum()
    }

    /// Computes it. The `inputs` have the shape of the `output`.
    pub fn run(&self, session: &Session<'_>, inputs: &[Resident<'_>], output: &mut Room<'_>) -> Result<()> {
        let fits = |(input, &dtype): (&Resident<'_>, &DType)| {
            (input.shape(), input.layout.dtype) == (&output.layout().shape, dtype)
        };
        assert!(
            inputs.len() == self.inputs.len()
                && inputs.iter().zip(&self.inputs).all(fits)
                && output.layout().dtype == self.output
        );
        let failed = match session.engine {
            Engine::Cpu(level, _) => cpu::run(
                self,
                (session, level),
                &Vec::from_iter(inputs.iter().map(Resident::on_host)),
                output.on_host()?,
            ),
            Engine::Gpu(stream) => cuda::run(self, stream, inputs, output),
        }?;
        failed.map_or(Ok(()), |check| {
            let (name, dtype) = self.checks[check];
            let or = if name == Function::Power.name() { ", or an exponent is negative" } else { "" };
            Err(Error::argument(name, format!("a result does not fit {dtype}{or}; convert the input to floats first")))
        })
    }
}
