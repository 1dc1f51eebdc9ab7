//! An expression on the CPU: each value of a chunk of voxels in turn, in the first cache.

use std::hint::select_unpredictable as select;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::numbers::{Number, each, maximum, minimum};
use super::{Class, Expression, Instruction, Primitive};
use crate::cpu::{Aligned, Level, vectorized};
use crate::run::Session;
use crate::{DType, Layout, MAX_AXES, Result, View, ViewMut};

/// The voxels that a value has at a time, and those of a task.
const CHUNK: usize = 1024;
const PIECE: usize = 64 * CHUNK;

/// Runs `$body` with `$t` as the numbers of a class.
macro_rules! by_class {
    ($class:expr, $t:ident => $body:expr) => {
        by_class!($class, $t => $body; Int i32, Long i64, Wide i128, Single f32, Double f64)
    };
    ($class:expr, $t:ident => $body:expr; $($name:ident $number:ty),*) => {
        match $class {
            $(Class::$name => {
                type $t = $number;
                $body
            })*
        }
    };
}

/// An array whose axes are joined where they follow each other in memory.
struct Runs {
    first: usize,
    dtype: DType,
    /// The length and the stride of each axis, fastest first; at least one.
    axes: Vec<(usize, isize)>,
}

impl Runs {
    fn new(first: *const u8, layout: &Layout) -> Self {
        let mut axes: Vec<(usize, isize)> = Vec::new();
        for (&len, &stride) in layout.shape.iter().zip(&layout.strides).rev().filter(|(len, _)| **len > 1) {
            match axes.last_mut() {
                Some((faster, step)) if *step * *faster as isize == stride => *faster *= len,
                _ => axes.push((len, stride)),
            }
        }
        axes.resize(axes.len().max(1), (1, 0));
        Self { first: first as usize, dtype: layout.dtype, axes }
    }

    /// Calls `work` for each of `values`, with the address of the element from the number `first` on that it stands for.
    #[inline(always)]
    fn visit<E, T>(&self, first: usize, mut values: &mut [T], work: impl Fn(*mut E, &mut T)) {
        let (mut index, mut rest, mut address) = ([0; MAX_AXES], first, self.first as *mut u8);
        for (at, &(len, stride)) in index.iter_mut().zip(&self.axes) {
            (*at, rest) = (rest % len, rest / len);
            address = address.wrapping_offset(*at as isize * stride);
        }
        let (len, stride) = self.axes[0];
        while let Some(run) = values.split_off_mut(..values.len().min(len - index[0])).filter(|run| !run.is_empty()) {
            // The first loop is the second with a stride that vectorises.
            if stride == size_of::<E>() as isize {
                run.iter_mut().enumerate().for_each(|(i, value)| work(address.cast::<E>().wrapping_add(i), value));
            } else {
                run.iter_mut()
                    .enumerate()
                    .for_each(|(i, value)| work(address.wrapping_offset(i as isize * stride).cast(), value));
            }
            (address, index[0]) = (address.wrapping_offset(-(index[0] as isize) * stride), 0);
            for (at, &(len, stride)) in index[1..].iter_mut().zip(&self.axes[1..]) {
                (address, *at) = (address.wrapping_offset(stride), *at + 1);
                if *at < len {
                    break;
                }
                (address, *at) = (address.wrapping_offset(-(len as isize) * stride), 0);
            }
        }
    }
}

/// A chunk of one value.
struct Register(Aligned<i128>);

impl Register {
    #[inline(always)]
    fn get<T: Number>(&self, len: usize) -> &[T] {
        &bytemuck::cast_slice(&self.0)[..len]
    }

    #[inline(always)]
    fn set<T: Number>(&mut self, len: usize) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }
}

/// # Safety
/// The array must have `len` readable elements from the number `first` on.
unsafe fn load(level: Level, array: &Runs, first: usize, into: &mut Register, len: usize) {
    macro_rules! load {
        ($element:ty, $value:expr) => {
            // SAFETY: the caller vouches for the elements, which have this type.
            array.visit(first, into.set(len), |from: *mut $element, to| *to = $value(unsafe { from.read_unaligned() }))
        };
    }
    vectorized!(
        level,
        match array.dtype {
            DType::Bool => load!(u8, |bits| i32::from(bits != 0)),
            DType::U8 => load!(u8, i32::from),
            DType::I8 => load!(i8, i32::from),
            DType::U16 => load!(u16, i32::from),
            DType::I16 => load!(i16, i32::from),
            DType::U32 => load!(u32, i64::from),
            DType::U64 => load!(u64, i128::from),
            DType::F16 => load!(half::f16, half::f16::to_f32_const),
            DType::I32 | DType::F32 => load!(i32, std::convert::identity),
            DType::I64 | DType::F64 => load!(i64, std::convert::identity),
        }
    );
}

/// Every NaN gets the same bits, as processors differ in what they make.
///
/// # Safety
/// The array must have `len` elements from the number `first` on, which nothing else uses.
unsafe fn store(level: Level, array: &Runs, first: usize, from: &mut Register, len: usize) {
    macro_rules! store {
        ($class:ty, $element:expr) => {
            // SAFETY: the caller vouches for the elements, which have this size.
            array.visit(first, from.set::<$class>(len), |to, value| unsafe {
                std::ptr::write_unaligned(to, $element(*value))
            })
        };
    }
    vectorized!(
        level,
        match array.dtype {
            DType::Bool | DType::U8 | DType::I8 => store!(i32, |value| value as u8),
            DType::U16 | DType::I16 => store!(i32, |value| value as u16),
            DType::I32 => store!(i32, std::convert::identity),
            DType::U32 => store!(i64, |value| value as u32),
            DType::I64 => store!(i64, std::convert::identity),
            DType::U64 => store!(i128, |value| value as u64),
            DType::F16 =>
                store!(f32, |value: f32| if value.is_nan() { 0x7e00 } else { half::f16::from_f32(value).to_bits() }),
            DType::F32 => store!(f32, |value: f32| select(value.is_nan(), 0x7fc0_0000, value.to_bits())),
            DType::F64 => store!(f64, |value: f64| select(value.is_nan(), 0x7ff8 << 48, value.to_bits())),
        }
    );
}

fn change(level: Level, (from, class): (&Register, Class), (into, wanted): (&mut Register, Class), len: usize) {
    macro_rules! change {
        ($from:ty, $value:expr) => {
            each(from.get::<$from>(len), from.get(len), into.set(len), |value, _| $value(value))
        };
    }
    let wide = |value: f64| if value < 0.0 { i128::from(value as i64) } else { i128::from(value as u64) };
    vectorized!(
        level,
        match (class, wanted) {
            (Class::Single, Class::Wide) => change!(f32, |value: f32| wide(value.into())),
            (Class::Double, Class::Wide) => change!(f64, wide),
            #[allow(clippy::unnecessary_cast, reason = "one cast serves every pair")]
            _ => by_class!(class, Old => by_class!(wanted, New => change!(Old, |value: Old| value as New))),
        }
    );
}

fn apply<T: Number>(level: Level, primitive: Primitive, [a, b, c]: [&Register; 3], into: &mut Register, len: usize) {
    let [first, second, third] = [a, b, c].map(|operand| operand.get::<T>(len));
    vectorized!(
        level,
        match primitive {
            Primitive::Less => each(first, second, into.set(len), |a, b| i32::from(a < b)),
            Primitive::LessEqual => each(first, second, into.set(len), |a, b| i32::from(a <= b)),
            Primitive::Equal => each(first, second, into.set(len), |a, b| i32::from(a == b)),
            Primitive::NotEqual => each(first, second, into.set(len), |a, b| i32::from(a != b)),
            Primitive::Minimum => each(first, second, into.set(len), minimum),
            Primitive::Maximum => each(first, second, into.set(len), maximum),
            Primitive::Where => {
                for (((to, &is_set), &b), &c) in into.set(len).iter_mut().zip(a.get::<i32>(len)).zip(second).zip(third)
                {
                    *to = select(is_set != 0, b, c);
                }
            }
            Primitive::Clip => {
                for (((to, &a), &low), &high) in into.set(len).iter_mut().zip(first).zip(second).zip(third) {
                    *to = minimum(maximum(a, low), high);
                }
            }
            _ => T::apply(primitive, first, second, into.set(len)),
        }
    );
}

/// Gives the number of a check that failed.
pub(super) fn run(
    expression: &Expression,
    (session, level): (&Session<'_>, Level),
    inputs: &[View<'_>],
    mut output: ViewMut<'_>,
) -> Result<Option<usize>> {
    let Expression { values, result, .. } = expression;
    if let ([input], [_]) = (inputs, &values[..]) {
        output.copy_from(input);
        return Ok(None);
    }
    let (voxels, failed) = (output.layout.len(), AtomicUsize::new(usize::MAX));
    let (inputs, output) = (
        Vec::from_iter(inputs.iter().map(|own| Runs::new(own.ptr, &own.layout))),
        Runs::new(output.ptr, &output.layout),
    );
    let register = |&(instruction, class): &(Instruction, Class)| {
        let mut register = Register(Aligned::zeros(CHUNK.min(voxels)));
        if let Instruction::Constant(value) = instruction {
            by_class!(class, T => register.set(CHUNK.min(voxels)).fill(T::of(value)));
        }
        register
    };
    let registers = || Vec::from_iter(values.iter().map(register));
    session.share(voxels.div_ceil(PIECE), 0, registers, |registers, piece| {
        for first in (piece * PIECE..voxels.min((piece + 1) * PIECE)).step_by(CHUNK) {
            let len = CHUNK.min(voxels - first);
            for (number, &(instruction, class)) in values.iter().enumerate() {
                let (earlier, [own, ..]) = registers.split_at_mut(number) else { unreachable!("each value has one") };
                match instruction {
                    // SAFETY: each input has as many elements as the output.
                    Instruction::Load(input) => unsafe { load(level, &inputs[input], first, own, len) },
                    Instruction::Constant(_) => {}
                    Instruction::Change(from) => change(level, (&earlier[from], values[from].1), (own, class), len),
                    Instruction::Apply(primitive, operands) => {
                        let class = if primitive.compares() { values[operands[0]].1 } else { class };
                        by_class!(class, T => apply::<T>(level, primitive, operands.map(|from| &earlier[from]), own, len));
                    }
                    Instruction::Cut(from, dtype, check) => {
                        let is_changed = by_class!(class, T => vectorized!(level, T::cut(dtype, earlier[from].get(len), own.set(len))));
                        check.filter(|_| is_changed).inspect(|&check| _ = failed.fetch_min(check, Relaxed));
                    }
                }
            }
            // SAFETY: the output is borrowed, and this chunk of it is this task's alone.
            unsafe { store(level, &output, first, &mut registers[*result], len) };
        }
        Ok(())
    })?;
    Ok(Some(failed.into_inner()).filter(|&check| check < usize::MAX))
}
