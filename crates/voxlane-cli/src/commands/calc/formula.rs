//! Reads a formula, with Python's order of operators, into a chain. Nothing of its text goes any further.

use voxlane::{Array, DType, Deferred, Device, Error, Function, Options, Result, Scalar, Term};

/// The most brackets and signs within each other.
const DEEPEST: usize = 100;

/// Those between two operands, from the loosest. Longer ones come before their beginnings.
const OPERATORS: &[&[(&str, Function)]] = {
    use Function::*;
    &[
        &[("or", LogicalOr)],
        &[("and", LogicalAnd)],
        &[("<=", LessEqual), (">=", GreaterEqual), ("==", Equal), ("!=", NotEqual), ("<", Less), (">", Greater)],
        &[("|", BitwiseOr)],
        &[("&", BitwiseAnd)],
        &[("<<", LeftShift), (">>", RightShift)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("//", FloorDivide), ("/", Divide), ("%", Remainder)],
    ]
};
const COMPARISONS: usize = 2;

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.chars().all(is_word)
        && text.starts_with(|first: char| !first.is_ascii_digit())
        && !["and", "or", "not"].contains(&text)
}

/// The chain in which each of the `names` stands for its input.
pub(super) fn parse(text: &str, names: &[&str], inputs: &[Deferred]) -> Result<Deferred> {
    let mut parser = Parser { rest: text.trim(), names, inputs, is_used: vec![false; names.len()], depth: 0 };
    let result = parser.operation(0)?;
    match (result, parser.is_used.iter().position(|is_used| !is_used)) {
        _ if !parser.rest.is_empty() => Err(parser.expected("an operator")),
        (Term::Image(result), None) => Ok(result),
        (_, unused) => {
            Err(refusal(format!("it does not use {}; use that, or leave its file out", names[unused.unwrap_or(0)])))
        }
    }
}

fn refusal(problem: String) -> Error {
    Error::argument("formula", problem)
}

/// Of numbers alone it gives a number.
fn apply(function: Function, mut terms: Vec<Term>) -> Result<Term> {
    let (Some(&Term::Number(first)), true) = (terms.first(), terms.iter().all(|term| matches!(term, Term::Number(_))))
    else {
        return function.of(terms).map(Term::Image);
    };
    let array = match first {
        Scalar::Int(whole) if i64::try_from(whole).is_ok() => Array::from_slice(&[whole as i64], &[1]),
        _ => Array::from_slice(&[first.to_f64()], &[1]),
    };
    terms[0] = Deferred::of(array?, None).into();
    let result = function.of(terms)?;
    let dtype = if result.outline().dtype.is_float() { DType::F64 } else { DType::I64 };
    let value = result.astype(dtype)?.compute(Options::new().device(Device::Cpu))?;
    Ok(value
        .as_slice::<f64>()
        .map_or_else(|| value.as_slice::<i64>().map_or(0, |own| own[0]).into(), |own| own[0].into()))
}

struct Parser<'a> {
    /// What is yet to be read, without spaces before it.
    rest: &'a str,
    names: &'a [&'a str],
    inputs: &'a [Deferred],
    is_used: Vec<bool>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let place = String::from_iter(self.rest.chars().take(20));
        refusal(match place.chars().next() {
            None => format!("it ends where {what} should come; complete it"),
            Some('^') => "^ is ambiguous; write a ** b for a power, or bitwise_xor(a, b)".into(),
            _ => format!("{place:?} stands where {what} should come; correct it"),
        })
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    /// Takes `sign` if that comes next, and is not the beginning of a longer word.
    fn takes(&mut self, sign: &str) -> bool {
        let is_next =
            self.rest.strip_prefix(sign).is_some_and(|after| !(sign.ends_with(is_word) && after.starts_with(is_word)));
        is_next.then(|| self.advance(sign.len())).is_some()
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Term> {
        if self.depth == DEEPEST {
            return Err(refusal(format!("it is nested over {DEEPEST} deep; compute a part of it first")));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    /// One whose operators bind at least as tightly as those of this `rank`.
    fn operation(&mut self, rank: usize) -> Result<Term> {
        let Some(operators) = OPERATORS.get(rank) else { return self.signed() };
        if rank == COMPARISONS && self.takes("not") {
            return apply(Function::LogicalNot, vec![self.nested(|own| own.operation(rank))?]);
        }
        let (mut left, mut is_first) = (self.operation(rank + 1)?, true);
        while let Some(&(_, function)) = operators.iter().find(|(sign, _)| self.takes(sign)) {
            if rank == COMPARISONS && !std::mem::take(&mut is_first) {
                return Err(refusal(
                    "it has two comparisons in a row; put each in brackets, as in (a > 1) & (a < 5)".into(),
                ));
            }
            left = apply(function, vec![left, self.operation(rank + 1)?])?;
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Term> {
        let signs = [("-", Function::Negative), ("+", Function::Positive), ("~", Function::Invert)];
        if let Some((_, function)) = signs.into_iter().find(|(sign, _)| self.takes(sign)) {
            return apply(function, vec![self.nested(Self::signed)?]);
        }
        let base = self.operand()?;
        if self.takes("**") { apply(Function::Power, vec![base, self.nested(Self::signed)?]) } else { Ok(base) }
    }

    fn close(&mut self) -> Result<()> {
        if self.takes(")") { Ok(()) } else { Err(self.expected("a closing bracket")) }
    }

    fn operand(&mut self) -> Result<Term> {
        if self.takes("(") {
            let inner = self.nested(|own| own.operation(0))?;
            return self.close().map(|()| inner);
        }
        let (rest, is_number) =
            (self.rest, self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.'));
        let is_in_number =
            |at: usize, letter| letter == '.' || ("+-".contains(letter) && rest[..at].ends_with(['e', 'E']));
        let end =
            rest.char_indices().find(|&(at, letter)| !(is_word(letter) || (is_number && is_in_number(at, letter))));
        match self.advance(end.map_or(rest.len(), |(at, _)| at)) {
            "" => Err(self.expected("a name or a number")),
            word if is_number => word
                .parse()
                .map(Term::Number)
                .map_err(|_| refusal(format!("{word:?} is no number; write one like 2.5e-3"))),
            word if self.takes("(") => self.call(word),
            word => self.named(word),
        }
    }

    fn named(&mut self, name: &str) -> Result<Term> {
        match (self.names.iter().position(|own| *own == name), name) {
            (Some(number), _) => {
                self.is_used[number] = true;
                Ok((&self.inputs[number]).into())
            }
            (_, "pi") => Ok(std::f64::consts::PI.into()),
            (_, "nan") => Ok(f64::NAN.into()),
            (_, "inf") => Ok(f64::INFINITY.into()),
            _ => Err(refusal(format!("the name {name} is unknown; use {}, or add {name}=FILE", self.names.join(", ")))),
        }
    }

    fn call(&mut self, name: &str) -> Result<Term> {
        let mut terms = vec![self.nested(|own| own.operation(0))?];
        while self.takes(",") {
            terms.push(self.nested(|own| own.operation(0))?);
        }
        self.close()?;
        if let Ok(dtype) = name.parse::<DType>() {
            let [Term::Image(image)] = &terms[..] else {
                return Err(refusal(format!("{name} converts one image; write {name}(a)")));
            };
            return image.astype(dtype).map(Term::Image);
        }
        let short = [("abs", "absolute"), ("min", "minimum"), ("max", "maximum"), ("round", "rint")];
        apply(short.into_iter().find(|(own, _)| *own == name).map_or(name, |(_, long)| long).parse()?, terms)
    }
}
