//! An expression on a GPU. Its kernel is made of numbers and of our own names, and its constants are parameters.

use super::{Class, Expression, Instruction, MOST_OPERANDS, Primitive};
use crate::cuda::{Buffer, Config, Kernel, Mirrored, Program, Stream, mirrored};
use crate::run::{Resident, Room};
use crate::{DType, Layout, MAX_AXES, Result, Scalar};

const THREADS: usize = 256;
/// The voxels of a thread.
const EACH: usize = 4;

mirrored! {
    /// With strides in bytes.
    #[derive(Clone, Copy, Default)]
    struct Strided {
        address: u64,
        strides: [isize; MAX_AXES],
    }
}

mirrored! {
    /// `pointwise.cu` mirrors it.
    #[derive(Default)]
    struct PointwiseLaunch {
        inputs: [Strided; MOST_OPERANDS],
        output: Strided,
        shape: [usize; MAX_AXES],
        constants: [[u64; 2]; MOST_OPERANDS],
        voxels: usize,
        flag: u64,
    }
}

/// For arrays of so many axes, which are `wide` if their voxels outgrow 31 bits.
pub(in crate::chain) fn program(expression: &Expression, ndim: usize, wide: bool) -> Program {
    let (mut text, mut constants) = (String::new(), 0..);
    for (number, &(instruction, class)) in expression.values.iter().enumerate() {
        let value = match instruction {
            Instruction::Load(input) => format!("load<{:?}>(job.inputs[{input}], at)", expression.inputs[input]),
            Instruction::Constant(_) => {
                format!("constant<{class:?}>(job.constants[{}])", constants.next().unwrap_or(0))
            }
            Instruction::Change(from) => format!("changed<{class:?}>(v{from})"),
            Instruction::Apply(Primitive::Real(function), [a, b, _]) => format!("real<{function:?}>(v{a}, v{b})"),
            Instruction::Apply(primitive @ (Primitive::Where | Primitive::Clip), [a, b, c]) => {
                format!("{primitive:?}Of(v{a}, v{b}, v{c})")
            }
            Instruction::Apply(primitive, [a, b, _]) => format!("apply<{primitive:?}>(v{a}, v{b})"),
            Instruction::Cut(from, dtype, check) => {
                format!("cut<{dtype:?}>(v{from}, job.flag, {})", check.map_or(0, |check| check + 1))
            }
        };
        text += &format!(" \\\n  const {class:?} v{number} = {value};");
    }
    let mut config = Config::for_input(DType::U8);
    config.set("VALUES", text).set("RESULT", format_args!("v{}", expression.result));
    config.set("OUTPUT", format_args!("{:?}", expression.output)).set("INDEX", if wide { "u64" } else { "u32" });
    config.set("AXES", ndim).set("OPERANDS", MOST_OPERANDS).set("THREADS", THREADS).set("EACH", EACH);
    let files = vec![("pointwise.cu", include_str!("pointwise.cu"))];
    Program { files, config, mirrors: &[PointwiseLaunch::MIRROR], threads: THREADS, shared: 0, user: Vec::new() }
}

/// The axes of arrays of one shape, slowest first, each with its length; joined where they follow each other in all.
fn joined(layouts: &[&Layout]) -> Vec<(usize, usize)> {
    let (shape, mut axes) = (&layouts[0].shape, Vec::<(usize, usize)>::new());
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
        let follows =
            |slower: usize| layouts.iter().all(|own| own.strides[slower] == own.strides[axis] * shape[axis] as isize);
        let outer = axes.pop_if(|(slower, _)| follows(*slower)).map_or(1, |(_, len)| len);
        axes.push((axis, outer * shape[axis]));
    }
    axes
}

/// Gives the number of a check that failed.
pub(super) fn run(
    expression: &Expression,
    stream: &Stream,
    inputs: &[Resident<'_>],
    output: &Room<'_>,
) -> Result<Option<usize>> {
    let layouts = Vec::from_iter([output.layout()].into_iter().chain(inputs.iter().map(|input| &input.layout)));
    let (axes, voxels) = (joined(&layouts), output.layout().len());
    let strided = |address: u64, layout: &Layout| Strided {
        address,
        strides: std::array::from_fn(|i| axes.get(i).map_or(0, |&(axis, _)| layout.strides[axis])),
    };
    let shape = std::array::from_fn(|i| axes.get(i).map_or(1, |&(_, len)| len));
    let mut job =
        PointwiseLaunch { output: strided(output.address(), layouts[0]), shape, voxels, ..Default::default() };
    inputs.iter().enumerate().for_each(|(number, input)| job.inputs[number] = strided(input.address, &input.layout));
    let bits = |&(instruction, class): &(Instruction, Class)| match (instruction, class) {
        (Instruction::Constant(Scalar::Int(value)), Class::Int | Class::Long | Class::Wide) => {
            Some([value as u64, (value >> 64) as u64])
        }
        (Instruction::Constant(value), _) => Some([value.to_f64().to_bits(), 0]),
        _ => None,
    };
    expression.values.iter().filter_map(bits).enumerate().for_each(|(number, bits)| job.constants[number] = bits);
    let kernel = Kernel::get(stream.gpu(), &program(expression, axes.len().max(1), voxels >= 1 << 31))?;
    let (flag, mut failed) = ((!expression.checks.is_empty()).then(|| Buffer::zeros(stream, 4)).transpose()?, [0u32]);
    job.flag = flag.as_ref().map_or(0, |flag| flag.address);
    // SAFETY: `PointwiseLaunch` mirrors the kernel's, the arrays are the engine's and have this shape, and there is a flag
    // of one word if a check may raise it.
    unsafe {
        kernel.launch(stream, voxels.div_ceil(THREADS * EACH), &job)?;
        flag.iter().try_for_each(|flag| stream.download(flag.address, &mut failed))?;
    }
    Ok((failed[0] as usize).checked_sub(1))
}
