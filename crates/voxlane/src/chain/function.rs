//! The functions of single voxels: their names, how their operands are matched, and the operations that they become.

use std::str::FromStr;

use super::Deferred;
use super::graph::Kind;
use super::pointwise::{Class, Operation, Primitive};
use super::types::{self, Known};
use crate::array::shape_text;
use crate::{Arrangement, DType, Error, Fit, Layout, Outline, Result, Scalar};

/// An operand of a [`Function`].
#[derive(Clone)]
#[non_exhaustive]
pub enum Term {
    /// It is aligned with the other images, as a mask is with its input. Bare arrays repeat by NumPy's rule.
    Image(Deferred),
    /// A plain number, which takes the type of the images if that is of its kind.
    Number(Scalar),
    /// A number that has a type, as an element of an array does.
    Typed(Scalar, DType),
}

impl From<Deferred> for Term {
    fn from(image: Deferred) -> Self {
        Self::Image(image)
    }
}

impl From<&Deferred> for Term {
    fn from(image: &Deferred) -> Self {
        Self::Image(image.clone())
    }
}

impl<T: Into<Scalar>> From<T> for Term {
    fn from(number: T) -> Self {
        Self::Number(number.into())
    }
}

impl Term {
    fn known(&self) -> Known {
        match *self {
            Self::Image(ref image) => Known { dtype: Some(image.dtype()), value: None },
            Self::Number(value) => Known { dtype: None, value: Some(value) },
            Self::Typed(value, dtype) => Known { dtype: Some(dtype), value: Some(value) },
        }
    }

    /// Whether it is not 0.
    fn truth(&self) -> Result<Self> {
        Ok(match *self {
            Self::Image(ref image) => image.astype(DType::Bool)?.into(),
            Self::Number(value) | Self::Typed(value, _) => Self::Typed((value.to_f64() != 0.0).into(), DType::Bool),
        })
    }
}

macro_rules! functions {
    ($($arity:literal: $($function:ident $name:literal),*;)*) => {
        /// A function of single voxels. Each is NumPy's of that name, except that integers widen rather than wrap around.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum Function { $($($function,)*)* }

        impl Function {
            /// Every function, with its name and the number of its operands.
            pub const ALL: &[(Self, &str, usize)] = &[$($((Self::$function, $name, $arity),)*)*];
        }
    };
}
functions! {
    1: Negative "negative", Positive "positive", Absolute "absolute", Square "square", Sign "sign", Invert "invert",
        Floor "floor", Ceil "ceil", Trunc "trunc", Rint "rint", Sqrt "sqrt", Exp "exp", Exp2 "exp2", Expm1 "expm1",
        Log "log", Log2 "log2", Log10 "log10", Log1p "log1p", Sin "sin", Cos "cos", Tan "tan", Arcsin "arcsin",
        Arccos "arccos", Arctan "arctan", Sinh "sinh", Cosh "cosh", Tanh "tanh", IsNan "isnan", IsInf "isinf",
        IsFinite "isfinite", LogicalNot "logical_not";
    2: Add "add", Subtract "subtract", Multiply "multiply", Divide "divide", FloorDivide "floor_divide",
        Remainder "remainder", Power "power", Minimum "minimum", Maximum "maximum", Fmin "fmin", Fmax "fmax",
        Hypot "hypot", Arctan2 "arctan2", Less "less", LessEqual "less_equal", Greater "greater",
        GreaterEqual "greater_equal", Equal "equal", NotEqual "not_equal", BitwiseAnd "bitwise_and",
        BitwiseOr "bitwise_or", BitwiseXor "bitwise_xor", LeftShift "left_shift", RightShift "right_shift",
        LogicalAnd "logical_and", LogicalOr "logical_or", LogicalXor "logical_xor";
    3: Where "where", Clip "clip";
}

impl FromStr for Function {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::stat::choose("function", text, &Vec::from_iter(Self::ALL.iter().map(|&(own, name, _)| (name, own))))
    }
}

impl Function {
    /// NumPy's.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Applies it to `terms`, of which at least one is an image.
    pub fn of(self, terms: impl Into<Vec<Term>>) -> Result<Deferred> {
        use {Function as F, Primitive as P};
        let (terms, arity) = (terms.into(), Self::ALL[self as usize].2);
        if terms.len() != arity {
            return Err(self.refusal(format!("it got {} operands; give it {arity}", terms.len())));
        }
        let known = Vec::from_iter(terms.iter().map(Term::known));
        let (common, term) = (types::common(&known), |number: usize| terms[number].clone());
        let within = |primitive, dtype| self.node(primitive, &terms, (dtype, dtype));
        let real = |primitive| within(primitive, types::real(common));
        let not_for =
            |dtype: DType, remedy: &str| Err(self.refusal(format!("it is not defined for {dtype}; {remedy}")));
        let bits = |primitive| {
            if common.is_float() { not_for(common, "convert to integers first") } else { within(primitive, common) }
        };
        let compare = |primitive, [a, b]: [usize; 2]| {
            let dtype = if known.iter().any(|own| own.is_float()) || !common.is_float() { common } else { DType::U64 };
            self.node(primitive, &[term(a), term(b)], (dtype, DType::Bool))
        };
        let logical = |function: Self| function.of(terms.iter().map(Term::truth).collect::<Result<Vec<_>>>()?);
        // NumPy has no arithmetic of bools, and takes its narrowest integers for some.
        let number = if common == DType::Bool { DType::I8 } else { common };
        let is_exponent = |value: f64| common.is_float() && known[1].value.is_some_and(|own| own.to_f64() == value);
        let infinity = || Term::from(f64::INFINITY);
        match self {
            F::Add if common == DType::Bool => within(P::Or, common),
            F::Multiply if common == DType::Bool => within(P::And, common),
            F::Subtract | F::Negative | F::Sign | F::Positive if common == DType::Bool => {
                not_for(common, "use ^ or ~, or convert it")
            }
            F::Add => self.widening(P::Add, &terms),
            F::Subtract => self.widening(P::Subtract, &terms),
            F::Multiply => self.widening(P::Multiply, &terms),
            F::Square => self.widening(P::Multiply, &[term(0), term(0)]),
            F::Negative => self.widening(P::Negative, &terms),
            F::Absolute if common == DType::Bool => within(P::Same, common),
            F::Absolute => self.widening(P::Absolute, &terms),
            F::FloorDivide => self.widening(P::FloorDivide, &terms),
            F::Power if is_exponent(2.0) => self.node(P::Multiply, &[term(0), term(0)], (common, common)),
            F::Power if is_exponent(0.5) && common != DType::F16 => self.node(P::Sqrt, &terms[..1], (common, common)),
            F::Power if !common.is_float() && known[1].range()[1] < 0 => {
                not_for(common, "a negative power needs floats")
            }
            F::Power => self.widening(P::Power, &terms),
            F::LeftShift if common.is_float() => not_for(common, "convert to integers first"),
            F::LeftShift => self.widening(P::LeftShift, &terms),
            F::RightShift if common == DType::Bool => within(P::RightShift, number),
            F::RightShift => bits(P::RightShift),
            F::BitwiseAnd => bits(P::And),
            F::BitwiseOr => bits(P::Or),
            F::BitwiseXor => bits(P::Xor),
            F::Invert if common.is_float() => not_for(common, "compare it with a number first"),
            F::Invert => {
                let [low, high] = types::limits(common);
                self.node(P::Xor, &[term(0), Term::Number(Scalar::Int(low + high))], (common, common))
            }
            F::Divide => within(P::Divide, if common.is_float() { common } else { DType::F64 }),
            F::Remainder => within(P::Remainder, number),
            F::Minimum => within(P::Minimum, common),
            F::Maximum => within(P::Maximum, common),
            F::Fmin => within(P::Fmin, common),
            F::Fmax => within(P::Fmax, common),
            F::Sign => within(P::Sign, common),
            F::Floor | F::Ceil | F::Trunc if !common.is_float() => within(P::Same, common),
            F::Positive => within(P::Same, common),
            F::Floor => real(P::Floor),
            F::Ceil => real(P::Ceil),
            F::Trunc => real(P::Trunc),
            F::Rint => real(P::Rint),
            F::Sqrt => real(P::Sqrt),
            F::Hypot | F::Arctan2 => {
                let usual = types::usual(&known);
                let plain = |own: &Known| {
                    if usual.is_float() || types::holds(usual, own.range()) {
                        Some(usual)
                    } else {
                        types::holding(own.range(), 1)
                    }
                };
                let reals = known.iter().map(|own| own.dtype.or_else(|| plain(own)).map_or(DType::F64, types::real));
                within(P::Real(self), reals.fold(DType::F16, types::promoted))
            }
            F::Less => compare(P::Less, [0, 1]),
            F::LessEqual => compare(P::LessEqual, [0, 1]),
            F::Greater => compare(P::Less, [1, 0]),
            F::GreaterEqual => compare(P::LessEqual, [1, 0]),
            F::Equal => compare(P::Equal, [0, 1]),
            F::NotEqual => compare(P::NotEqual, [0, 1]),
            F::IsNan => compare(P::NotEqual, [0, 0]),
            F::IsInf => F::Equal.of([real(P::Absolute)?.into(), infinity()]),
            F::IsFinite => F::Less.of([real(P::Absolute)?.into(), infinity()]),
            F::LogicalNot => logical(F::Invert),
            F::LogicalAnd => logical(F::BitwiseAnd),
            F::LogicalOr => logical(F::BitwiseOr),
            F::LogicalXor => logical(F::BitwiseXor),
            F::Where => {
                let dtype = types::common(&known[1..]);
                self.node(P::Where, &[terms[0].truth()?, term(1), term(2)], (dtype, dtype))
            }
            F::Clip => {
                // A plain bound that no value of the type passes changes nothing.
                let (dtype, mut terms) = (types::usual(&known), terms.clone());
                if let ([_, Term::Number(Scalar::Int(low)), _], false) = (&mut terms[..], dtype.is_float()) {
                    *low = types::limits(dtype)[0].max(*low);
                }
                if let ([_, _, Term::Number(Scalar::Int(high))], false) = (&mut terms[..], dtype.is_float()) {
                    *high = types::limits(dtype)[1].min(*high);
                }
                let dtype = types::common(&Vec::from_iter(terms.iter().map(Term::known)));
                self.node(P::Clip, &terms, (dtype, dtype))
            }
            _ => real(P::Real(self)),
        }
    }

    fn refusal(self, problem: String) -> Error {
        Error::argument(self.name(), problem)
    }

    /// An operation on integers gets the narrowest type that holds all that it may give. If there is none, it has 64 bits,
    /// and each result is checked.
    fn widening(self, primitive: Primitive, terms: &[Term]) -> Result<Deferred> {
        let known = Vec::from_iter(terms.iter().map(Term::known));
        let usual = types::usual(&known);
        if usual.is_float() || usual == DType::Bool {
            let dtype = if usual == DType::Bool { DType::I8 } else { usual };
            return self.node(primitive, terms, (dtype, dtype));
        }
        let (firsts, seconds) = (known[0].ends(), known[known.len() - 1].ends());
        let pairs = firsts.iter().flat_map(|&a| seconds.iter().map(move |&b| [a, b]));
        let pairs = pairs.filter(|[a, b]| a == b || (terms.len() == 2 && self != Self::Square));
        let is_counted = matches!(primitive, Primitive::Power | Primitive::LeftShift);
        let values = pairs.flat_map(|[a, b]| [primitive.exactly(a, if is_counted { b.max(0) } else { b }), a, b]);
        let range = values.fold([i128::MAX, i128::MIN], |[low, high], value| [low.min(value), high.max(value)]);
        let fitting = types::holds(usual, range).then_some(usual).or(types::holding(range, usual.size()));
        let dtype = fitting.unwrap_or(if range[0] < 0 { DType::I64 } else { DType::U64 });
        let is_checked = fitting.is_none() || (primitive == Primitive::Power && known[1].range()[0] < 0);
        let class = if is_checked { Class::Wide } else { Class::of(dtype) };
        let operation =
            Operation { primitive, class, dtype, constants: Vec::new(), checks: is_checked.then(|| self.name()) };
        self.matched(operation, terms, dtype)
    }

    /// An operation on values of the first type, whose results have the second.
    fn node(self, primitive: Primitive, terms: &[Term], (within, dtype): (DType, DType)) -> Result<Deferred> {
        self.matched(
            Operation { primitive, class: Class::of(within), dtype, constants: Vec::new(), checks: None },
            terms,
            within,
        )
    }

    /// Lays the images among `terms` over each other. The result has the grid of the first with the most voxels, stretched
    /// where another is longer.
    fn matched(self, mut operation: Operation, terms: &[Term], within: DType) -> Result<Deferred> {
        let images =
            Vec::from_iter(terms.iter().filter_map(|term| if let Term::Image(own) = term { Some(own) } else { None }));
        if images.is_empty() {
            return Err(self.refusal("its operands are all numbers; give it an image".into()));
        }
        let placed =
            || images.iter().map(|image| image.outline()).filter(|own| own.meta.is_some() && !own.shape.is_empty());
        let mut grid = placed().rev().max_by_key(|own| (own.shape.iter().product::<usize>(), own.shape.len())).cloned();
        if let Some(Outline { shape, meta: Some(meta), .. }) = &mut grid {
            for other in placed().filter(|other| other.meta().axes == meta.axes) {
                shape.iter_mut().zip(&other.shape).filter(|(len, _)| **len == 1).for_each(|(len, other)| *len = *other);
            }
        }
        let fit = Fit { name: "operand", axes: &[], may_be_cropped: false, ignores_geometry: false };
        let ndim = images.iter().map(|image| image.shape().len()).max().unwrap_or(0);
        let align = |image: &&Deferred| {
            let arrangement = match grid.as_ref().filter(|_| placed().any(|own| std::ptr::eq(own, image.outline()))) {
                Some(grid) if (&grid.shape, &grid.meta) != (&image.outline().shape, &image.outline().meta) => {
                    fit.align(image.outline(), grid).map_err(without_keyword)?
                }
                _ => Arrangement::identity(image.shape()),
            };
            let (image, own) = (image.arranged(arrangement, None)?, |image: &Deferred| image.shape().len());
            let order = (0..ndim).map(|axis| (axis + own(&image)).checked_sub(ndim));
            image.arranged(Arrangement::reordering(image.shape(), order), None)
        };
        let operands = images.iter().map(align).collect::<Result<Vec<_>>>()?;
        let lens = |axis: usize| operands.iter().map(move |own| own.shape()[axis]).filter(|&len| len != 1);
        let shape = Vec::from_iter((0..ndim).map(|axis| lens(axis).next().unwrap_or(1)));
        if (0..ndim).any(|axis| lens(axis).any(|len| len != shape[axis])) {
            let shapes = Vec::from_iter(images.iter().map(|image| shape_text(image.shape()))).join(" and ");
            let remedy = "give them one shape, or the length 1 where one is to repeat";
            return Err(Error::argument("operand", format!("the shapes {shapes} do not fit each other; {remedy}")));
        }
        Layout::c_order(DType::F64, &shape)?;
        let rounded = |value: Scalar| match within {
            DType::F16 => Scalar::Float(half::f16::from_f64(value.to_f64()).to_f64()),
            _ => value,
        };
        operation.constants = terms.iter().map(|term| term.known().value.map(rounded)).collect();
        let meta = grid.filter(|grid| grid.shape == shape).and_then(|grid| grid.meta);
        let outline = Outline { shape, dtype: operation.dtype, meta };
        Ok(Deferred::results(Kind::Pointwise(operation), operands, vec![outline])?.swap_remove(0))
    }
}

/// An operator has no keyword that would make it ignore the geometry.
fn without_keyword(error: Error) -> Error {
    match error {
        Error::Argument { name, problem } => {
            Error::argument(name, problem.replace(", or pass ignore_geometry=True to match it voxel by voxel", ""))
        }
        other => other,
    }
}

impl Deferred {
    /// It with another type, as NumPy converts: floats lose their fractions, and integers their high bits.
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        match dtype {
            _ if dtype == self.dtype() => Ok(self.clone()),
            DType::Bool => Function::NotEqual.of([self.into(), 0.into()]),
            _ => self.converted(dtype, None),
        }
    }

    /// The same for integers, but a value that does not fit is an error that names `job`.
    pub(crate) fn narrowed(&self, dtype: DType, job: &'static str) -> Result<Self> {
        if dtype == self.dtype() {
            Ok(self.clone())
        } else {
            self.converted(dtype, Some(job).filter(|_| !dtype.is_float()))
        }
    }

    /// The same values in a node that computes them.
    pub(super) fn copied(&self) -> Self {
        let operation = Operation {
            primitive: Primitive::Same,
            class: Class::of(self.dtype()),
            dtype: self.dtype(),
            constants: vec![None],
            checks: None,
        };
        self.wrapped(Kind::Pointwise(operation), self.outline().clone())
    }

    fn converted(&self, dtype: DType, checks: Option<&'static str>) -> Result<Self> {
        let (from, to) = (Class::of(self.dtype()), Class::of(dtype));
        let class = if dtype.is_float() {
            to
        } else if self.dtype().is_float() {
            to.max(Class::Long)
        } else {
            to.max(from)
        };
        let operation = Operation { primitive: Primitive::Convert, class, dtype, constants: vec![None], checks };
        let outline = Outline { dtype, ..self.outline().clone() };
        Ok(Self::results(Kind::Pointwise(operation), vec![self.clone()], vec![outline])?.swap_remove(0))
    }

    /// It as a mask of `plan`'s input: whether each voxel is neither 0 nor NaN.
    #[doc(hidden)]
    pub fn as_mask_of(&self, plan: &crate::Plan) -> Result<Self> {
        let lies = plan.alignments.mask.clone().unwrap_or_else(|| Arrangement::identity(self.shape()));
        let bare = self.arranged(lies, None)?;
        let bare = bare.placed_as(&Outline { meta: None, ..bare.outline().clone() });
        if bare.dtype().is_float() {
            Function::Greater.of([Function::Absolute.of([bare.into()])?.into(), 0.into()])
        } else {
            bare.astype(DType::Bool)
        }
    }
}
