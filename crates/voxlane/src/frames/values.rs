//! What is known of a window's values from the frames' type and the steps so far, before any is read.

use std::sync::Arc;

use super::Operand;
use super::step::Step;
use crate::DType;

/// The bits of the whole part of the largest `f32`, and of a [moderate](is_moderate) number.
const ALL_BITS: usize = 128;
const MODERATE_BITS: usize = 32;

/// What `invert` takes for white after these steps, or else why that is not known.
pub(super) fn white(dtype: DType, before: &[Arc<Step>]) -> Result<f64, String> {
    let of_type = match dtype {
        DType::Bool => Ok(1.0),
        DType::U8 => Ok(255.0),
        DType::U16 => Ok(65535.0),
        _ => Err(format!("frames of {dtype} have no white of their own")),
    };
    before.iter().fold(of_type, |white, step| match **step {
        // Inverting both a frame and its background turns their difference around 0, whatever their white.
        Step::Subtract(Operand::Image(_) | Operand::Placed(..) | Operand::Median) => Ok(0.0),
        Step::Subtract(_) | Step::Divide(_) | Step::Scale(_) if white == Ok(0.0) => white,
        Step::Abs if white != Ok(0.0) => white,
        Step::Invert(Some(top)) if white != Ok(top) => Err(unknown_after(step)),
        Step::Subtract(_) | Step::Divide(_) | Step::Scale(_) | Step::Abs | Step::PixelCode(_) | Step::Bandpass(_) => {
            Err(unknown_after(step))
        }
        _ => white,
    })
}

/// Whether all values are sure to be whole numbers after these steps.
pub(super) fn are_whole(dtype: DType, before: &[Arc<Step>]) -> bool {
    let is_whole = |number: &f64| number.floor() == *number;
    let keeps_them = |step: &Arc<Step>| match &**step {
        Step::Subtract(Operand::Number(number)) | Step::Invert(Some(number)) => is_whole(number),
        Step::Subtract(Operand::Image(image) | Operand::Placed(image, _)) => !image.dtype().is_float(),
        Step::Clip(low, high) => is_whole(low) && is_whole(high),
        Step::Crop(..) | Step::Abs | Step::Invert(None) | Step::Threshold(_) => true,
        Step::Erode(_) | Step::Dilate(_) | Step::Open(_) | Step::Close(_) => true,
        other => other.is_measurement(),
    };
    !dtype.is_float() && before.iter().all(keeps_them)
}

fn unknown_after(step: &Step) -> String {
    format!("white is not known after {}", step.name())
}

/// Whether arithmetic with this number adds at most [`MODERATE_BITS`] to a finite result.
#[inline(always)]
fn is_moderate(number: f64) -> bool {
    let most = (1u64 << MODERATE_BITS) as f64;
    (number == 0.0) | !number.is_finite() | ((number.abs() > 1.0 / most) & (number.abs() < most))
}

fn are_moderate<T: Copy + Into<f64>>(numbers: &[T]) -> bool {
    numbers.iter().fold(true, |all, &number| all & is_moderate(number.into()))
}

/// Whether a step's operand is an image of floats that are not all moderate. It reads all of that.
pub(super) fn has_extreme_image(step: &Step) -> bool {
    let (Step::Subtract(operand) | Step::Divide(operand)) = step else { return false };
    let (Operand::Image(image) | Operand::Placed(image, _)) = operand else { return false };
    image.as_slice::<f32>().map(are_moderate).or(image.as_slice::<f64>().map(are_moderate)) == Some(false)
}

/// Whether the sum of two finite values could overflow after these steps.
pub(super) fn may_be_huge(dtype: DType, before: &[Arc<Step>], has_extreme_image: bool) -> bool {
    let of_type = |dtype: DType| if matches!(dtype, DType::F32 | DType::F64) { ALL_BITS } else { 8 * dtype.size() };
    let bits_if = |is_moderate: bool| if is_moderate { MODERATE_BITS } else { ALL_BITS };
    let of_operand = |operand: &Operand| match operand {
        Operand::Number(number) => bits_if(is_moderate(*number)),
        Operand::Median => of_type(dtype),
        Operand::Image(image) | Operand::Placed(image, _) => match image.dtype() {
            DType::F32 | DType::F64 => bits_if(!has_extreme_image),
            other => 2 * of_type(other),
        },
    };
    let bits = before.iter().fold(of_type(dtype), |bits, step| match &**step {
        _ if bits >= ALL_BITS => bits,
        Step::Subtract(operand) => bits.max(of_operand(operand)) + 1,
        Step::Divide(operand) => bits + of_operand(operand),
        Step::Scale(factor) => bits + bits_if(is_moderate(*factor)),
        Step::Invert(top) => bits.max(bits_if(top.is_none_or(is_moderate))) + 1,
        Step::Clip(low, high) => bits.max(bits_if(are_moderate(&[*low, *high]))),
        Step::Bandpass(_) => bits + 1,
        Step::PixelCode(_) => ALL_BITS,
        _ => bits,
    });
    bits >= ALL_BITS - 1
}
