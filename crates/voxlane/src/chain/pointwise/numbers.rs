//! What each operation does with the numbers of each class.

use std::hint::select_unpredictable as select;

use super::Primitive;
use crate::chain::Function;
use crate::{DType, Scalar};

/// The numbers of a class. Each method that takes a row becomes a loop in vectors where it is inlined.
pub(super) trait Number: bytemuck::Pod + PartialOrd {
    fn of(value: Scalar) -> Self;

    /// Stores `primitive` of the elements of `a` and `b`, unless it is one that all classes share.
    fn apply(primitive: Primitive, a: &[Self], b: &[Self], into: &mut [Self]);

    /// Stores the elements of `from` as `dtype` holds them, and tells whether any was changed.
    fn cut(dtype: DType, from: &[Self], into: &mut [Self]) -> bool;
}

#[inline(always)]
pub(super) fn each<T: Copy, U>(a: &[T], b: &[T], into: &mut [U], result: impl Fn(T, T) -> U) {
    into.iter_mut().zip(a).zip(b).for_each(|((to, &a), &b)| *to = result(a, b));
}

/// A NaN on either side spreads.
#[inline(always)]
#[expect(clippy::eq_op, reason = "that is the test for NaN in any class")]
pub(super) fn minimum<T: Copy + PartialOrd>(a: T, b: T) -> T {
    select((a < b) | (a != a), a, b)
}

#[inline(always)]
#[expect(clippy::eq_op, reason = "as above")]
pub(super) fn maximum<T: Copy + PartialOrd>(a: T, b: T) -> T {
    select((a > b) | (a != a), a, b)
}

/// Vectors divide no integers, but an f64 is precise enough for those of 32 bits. It is 0 where `b` is.
#[inline(always)]
fn floor_quotient(a: i32, b: i32) -> i32 {
    /// Adding it leaves a whole number in the low bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    select(b == 0, 0, ((f64::from(a) / f64::from(b)).floor() + SHIFT).to_bits() as i32)
}

impl Primitive {
    /// Its result for two integers, as far as 128 bits hold it.
    pub fn exactly(self, a: i128, b: i128) -> i128 {
        let mut result = [0];
        i128::apply(self, &[a], &[b], &mut result);
        result[0]
    }
}

macro_rules! integers {
    ($($t:ty: $multiply:ident $power:ident),*) => {$(
        impl Number for $t {
            fn of(value: Scalar) -> Self {
                match value {
                    Scalar::Int(value) => value as Self,
                    Scalar::Float(value) => value as Self,
                }
            }

            #[inline(always)]
            fn apply(primitive: Primitive, a: &[Self], b: &[Self], into: &mut [Self]) {
                use Primitive::*;
                let remainder = |a: Self, b: Self| {
                    let rest = a.checked_rem(b).unwrap_or(0);
                    if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest }
                };
                // Beyond 64 steps, no power or shift of a number but -1, 0 and 1 fits any type.
                let steps = |b: Self| b.min(66 + b % 2) as u32;
                match primitive {
                    Negative => each(a, a, into, |a, _| a.wrapping_neg()),
                    Absolute => each(a, a, into, |a, _| a.wrapping_abs()),
                    Sign => each(a, a, into, |a, _| a.signum()),
                    Add => each(a, b, into, Self::wrapping_add),
                    Subtract => each(a, b, into, Self::wrapping_sub),
                    Multiply => each(a, b, into, Self::$multiply),
                    FloorDivide if Self::BITS == 32 => each(a, b, into, |a, b| floor_quotient(a as i32, b as i32).into()),
                    Remainder if Self::BITS == 32 => each(a, b, into, |a, b| {
                        select(b == 0, 0, a.wrapping_sub(b.wrapping_mul(floor_quotient(a as i32, b as i32).into())))
                    }),
                    FloorDivide => each(a, b, into, |a, b| {
                        a.checked_div(b).map_or(0, |quotient| quotient - Self::from(a % b != 0 && (a < 0) != (b < 0)))
                    }),
                    Remainder => each(a, b, into, remainder),
                    Power => each(a, b, into, |a, b| if b < 0 { Self::MAX } else { a.$power(steps(b)) }),
                    And => each(a, b, into, |a, b| a & b),
                    Or => each(a, b, into, |a, b| a | b),
                    Xor => each(a, b, into, |a, b| a ^ b),
                    LeftShift => each(a, b, into, |a, b| if b < 0 { 0 } else { a.$multiply((1 as Self).wrapping_shl(steps(b))) }),
                    RightShift => each(a, b, into, |a, b| a >> select((0..Self::BITS as Self).contains(&b), b, Self::BITS as Self - 1)),
                    Fmin => each(a, b, into, minimum),
                    _ => each(a, b, into, maximum),
                }
            }

            #[inline(always)]
            fn cut(dtype: DType, from: &[Self], into: &mut [Self]) -> bool {
                let unused = Self::BITS - 8 * dtype.size() as u32;
                let kept = if dtype.is_signed_integer() { -1 } else { !((-1 as Self) << (8 * dtype.size() - 1) << 1) };
                each(from, from, into, |value, _| value << unused >> unused & kept);
                from.iter().zip(&*into).fold(0, |changed, (a, b)| changed | (a ^ b)) != 0
            }
        }
    )*};
}
integers!(i32: wrapping_mul wrapping_pow, i64: wrapping_mul wrapping_pow, i128: saturating_mul saturating_pow);

fn transcendental(function: Function) -> fn(f64, f64) -> f64 {
    use Function::*;
    match function {
        Exp => |a, _| a.exp(),
        Exp2 => |a, _| a.exp2(),
        Expm1 => |a, _| a.exp_m1(),
        Log => |a, _| a.ln(),
        Log2 => |a, _| a.log2(),
        Log10 => |a, _| a.log10(),
        Log1p => |a, _| a.ln_1p(),
        Sin => |a, _| a.sin(),
        Cos => |a, _| a.cos(),
        Tan => |a, _| a.tan(),
        Arcsin => |a, _| a.asin(),
        Arccos => |a, _| a.acos(),
        Arctan => |a, _| a.atan(),
        Sinh => |a, _| a.sinh(),
        Cosh => |a, _| a.cosh(),
        Tanh => |a, _| a.tanh(),
        Hypot => f64::hypot,
        Arctan2 => f64::atan2,
        _ => f64::powf,
    }
}

macro_rules! floats {
    ($($t:ty),*) => {$(
        impl Number for $t {
            fn of(value: Scalar) -> Self {
                value.to_f64() as Self
            }

            #[inline(always)]
            fn apply(primitive: Primitive, a: &[Self], b: &[Self], into: &mut [Self]) {
                use Primitive::*;
                // Python's division with a remainder, which has the sign of the divisor.
                let divided = |a: Self, b: Self| {
                    let rest = a % b;
                    let is_turned = rest != 0.0 && (b < 0.0) != (rest < 0.0);
                    let nearly = (a - rest) / b - Self::from(is_turned);
                    let quotient = if nearly == 0.0 { (0.0 as Self).copysign(a / b) } else { nearly.floor() + Self::from(nearly - nearly.floor() > 0.5) };
                    let rest = if is_turned { rest + b } else if rest == 0.0 { (0.0 as Self).copysign(b) } else { rest };
                    (if b == 0.0 { a / b } else { quotient }, rest)
                };
                match primitive {
                    Negative => each(a, a, into, |a, _| -a),
                    Absolute => each(a, a, into, |a, _| a.abs()),
                    Sign => each(a, a, into, |a, _| select(a > 0.0, 1.0, select(a < 0.0, -1.0, a.abs()))),
                    Floor => each(a, a, into, |a, _| a.floor()),
                    Ceil => each(a, a, into, |a, _| a.ceil()),
                    Trunc => each(a, a, into, |a, _| a.trunc()),
                    Rint => each(a, a, into, |a, _| a.round_ties_even()),
                    Sqrt => each(a, a, into, |a, _| a.sqrt()),
                    Add => each(a, b, into, |a, b| a + b),
                    Subtract => each(a, b, into, |a, b| a - b),
                    Multiply => each(a, b, into, |a, b| a * b),
                    Divide => each(a, b, into, |a, b| a / b),
                    FloorDivide => each(a, b, into, |a, b| divided(a, b).0),
                    Remainder => each(a, b, into, |a, b| divided(a, b).1),
                    Fmin => each(a, b, into, |a, b| select((a < b) | b.is_nan(), a, b)),
                    Fmax => each(a, b, into, |a, b| select((a > b) | b.is_nan(), a, b)),
                    _ => {
                        let function = transcendental(if let Real(function) = primitive { function } else { Function::Power });
                        each(a, b, into, |a, b| function(a.into(), b.into()) as Self);
                    }
                }
            }

            #[inline(always)]
            fn cut(_: DType, from: &[Self], into: &mut [Self]) -> bool {
                each(from, from, into, |value, _| half::f16::from_f32(value as f32).to_f32().into());
                false
            }
        }
    )*};
}
floats!(f32, f64);
