//! The types with which the source declares its entry.

use super::program::Program;
use super::types::{Base, Layer, Type};
use super::{Fault, Reading};
use crate::DType;
use crate::code::Form;

/// What `frame` takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::code) struct Signature {
    pub pixel: DType,
    /// Whether the pixels are not `const`, so that it needs a copy of them.
    pub writes_pixels: bool,
    pub result: DType,
}

impl Signature {
    pub const FLOATS: Self = Self { pixel: DType::F32, writes_pixels: false, result: DType::F32 };

    fn of_frame(parameters: &[Type]) -> Option<Self> {
        let [pixels, height, width, params, out] = parameters else { return None };
        let is_int = |own: &Type| own.layers.is_empty() && own.base == Base::Int;
        let (pixel, is_const) = pixels.pointee()?;
        let pixel = match pixel {
            Base::U8 => DType::U8,
            Base::U16 => DType::U16,
            Base::Float => DType::F32,
            _ => return None,
        };
        let result = match out.pointee()? {
            (Base::Float, false) => DType::F32,
            (Base::Double, false) => DType::F64,
            _ => return None,
        };
        let others_fit = is_int(height) && is_int(width) && params.pointee() == Some((Base::Float, true));
        others_fit.then_some(Self { pixel, writes_pixels: !is_const, result })
    }
}

impl Program {
    /// The entry and its types. The compiler checks them once more, and alone checks those of `pixel`.
    pub fn find_entry(&self, form: Form) -> Reading<(usize, Signature)> {
        let (name, wanted) = (form.name(), form.declaration());
        let Some(entry) = self.entry(name) else {
            let remedy = match form {
                Form::Pixel if self.entry("frame").is_some() => "name the outputs of `frame`, or ",
                Form::Frame if self.entry("pixel").is_some() => "name no outputs to run `pixel`, or ",
                _ => "",
            };
            return Err(Fault { at: None, problem: format!("there is no function `{name}`; {remedy}define {wanted}") });
        };
        let r#type = &self.entities[entry].r#type;
        let signature = match (form, &r#type.layers[..], r#type.base) {
            (Form::Pixel, ..) => Some(Signature::FLOATS),
            (Form::Frame, [Layer::Function(parameters)], Base::Void) => Signature::of_frame(parameters),
            _ => None,
        };
        let at = self.definition(entry).map(|item| self.tokens[item.name].at);
        signature.map(|signature| (entry, signature)).ok_or_else(|| Fault { at, problem: form.wrong_signature() })
    }
}
