//! Packed and missing values.

use std::path::Path;

use serde_json::Value;
use voxlane::{DType, Error, Result, Scalar};

use super::{Attributes, listed, text};
use crate::meaning::Meaning;
use crate::raw::Scale;

fn number(value: &Value) -> Option<Scalar> {
    let text = match value {
        Value::Number(number) => &number.to_string(),
        other => other.as_str()?.trim(),
    };
    text.parse().map(Scalar::Int).or_else(|_| text.parse().map(Scalar::Float)).ok()
}

fn scale(path: &Path, attributes: &Attributes) -> Result<Option<Scale>> {
    let term = |name: &str, neutral: f64| match listed(attributes, name) {
        [] => Ok(neutral),
        [first, rest @ ..] => number(first).filter(|_| rest.is_empty()).map(Scalar::to_f64).ok_or_else(|| {
            Error::format(path, format!("its {name} is {}, but must be one number; correct it", attributes[name]))
        }),
    };
    let scale = Scale { slope: term("scale_factor", 1.0)?, intercept: term("add_offset", 0.0)? };
    Ok(Some(scale).filter(|scale| (scale.slope, scale.intercept) != (1.0, 0.0)))
}

/// What the attributes say of numbers of the type `stored`: `scale_factor`, `add_offset`, `_Unsigned`, `_FillValue`,
/// `missing_value`, `valid_min`, `valid_max` and `valid_range`.
pub(crate) fn meaning(path: &Path, attributes: &Attributes, stored: DType) -> Result<Meaning> {
    let is_signed = matches!(stored, DType::I8 | DType::I16 | DType::I32 | DType::I64);
    let is_unsigned = matches!(stored, DType::U8 | DType::U16 | DType::U32 | DType::U64);
    let says = |word: &str| text(attributes, "_Unsigned").eq_ignore_ascii_case(word);
    let flips_sign = is_signed && says("true") || is_unsigned && says("false");
    // The attributes have the stored type too, and so the wrong sign.
    let half = 1i128 << (8 * stored.size() - 1);
    let signed = |number: Scalar| match number {
        Scalar::Int(whole) if flips_sign && is_signed && (-half..0).contains(&whole) => Scalar::Int(whole + 2 * half),
        Scalar::Int(whole) if flips_sign && is_unsigned && whole >= half => Scalar::Int(whole - 2 * half),
        other => other,
    };
    let numbers = |name: &str| Vec::from_iter(listed(attributes, name).iter().filter_map(number).map(signed));
    let bounds = match numbers("valid_range")[..] {
        [least, greatest] => [Some(least), Some(greatest)],
        _ => ["valid_min", "valid_max"].map(|name| numbers(name).first().copied()),
    };
    let scale = scale(path, attributes)?;
    let [valid_min, valid_max] = valid_range(bounds, scale.filter(|_| is_signed || is_unsigned));
    let missing = [numbers("_FillValue"), numbers("missing_value")].concat();
    Ok(Meaning { flips_sign, scale, missing, valid_min, valid_max, ..Meaning::default() })
}

/// The least and the greatest valid stored number. Floats that bound packed integers are values after `packing`.
fn valid_range(bounds: [Option<Scalar>; 2], packing: Option<Scale>) -> [Option<f64>; 2] {
    let are_floats = bounds.iter().flatten().all(|bound| matches!(bound, Scalar::Float(_)));
    let bounds = bounds.map(|bound| bound.map(Scalar::to_f64).filter(|bound| !bound.is_nan()));
    match (bounds, packing) {
        // A range with nothing in it says nothing about the data.
        ([Some(least), Some(greatest)], _) if least > greatest => [None, None],
        (_, Some(Scale { slope, intercept })) if are_floats => {
            let [low, high] = bounds.map(|bound| bound.map(|value| ((value - intercept) / slope).round()));
            if slope < 0.0 { [high, low] } else { [low, high] }
        }
        _ => bounds,
    }
}
