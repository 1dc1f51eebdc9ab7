//! The value of what follows `#if`, once its macros are expanded.

use super::DEEPEST;
use super::tokens::{Token, among, closing, is_word, text};

/// The binary operators, from the loosest to the tightest.
const OPERATORS: [&str; 10] = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"];

#[derive(Clone, Copy)]
struct Value {
    bits: i64,
    is_unsigned: bool,
}

impl Value {
    fn truth(holds: bool) -> Self {
        Self { bits: holds.into(), is_unsigned: false }
    }

    fn apply(self, operator: &str, other: Self) -> Self {
        let is_unsigned = self.is_unsigned || (other.is_unsigned && !matches!(operator, "<<" | ">>"));
        let [a, b] =
            [self.bits, other.bits].map(|bits| if is_unsigned { i128::from(bits as u64) } else { bits.into() });
        let wide = match operator {
            "||" => return Self::truth(a != 0 || b != 0),
            "&&" => return Self::truth(a != 0 && b != 0),
            "==" => return Self::truth(a == b),
            "!=" => return Self::truth(a != b),
            "<" => return Self::truth(a < b),
            ">" => return Self::truth(a > b),
            "<=" => return Self::truth(a <= b),
            ">=" => return Self::truth(a >= b),
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a << b.clamp(0, 64),
            ">>" => a >> b.clamp(0, 64),
            "+" => a + b,
            "-" => a - b,
            "*" => a.wrapping_mul(b),
            // A division by zero is valid where its value is not needed.
            "/" => a.checked_div(b).unwrap_or(0),
            _ => a.checked_rem(b).unwrap_or(0),
        };
        Self { bits: wide as i64, is_unsigned }
    }
}

fn integer(text: &str) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let value = match (digits.strip_prefix("0x"), digits.strip_prefix("0b")) {
        (Some(digits), _) => u64::from_str_radix(digits, 16),
        (_, Some(digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    value.ok().map(|value| Value { bits: value as i64, is_unsigned: text.contains('u') || value >> 63 == 1 })
}

fn character(text: &str) -> Option<Value> {
    let inner = text.split_once('\'')?.1.strip_suffix('\'')?;
    let code = match inner.as_bytes() {
        [plain] | [b'\\', plain @ (b'\\' | b'\'' | b'"' | b'?')] => i64::from(*plain),
        [b'\\', b'x', ..] => i64::from_str_radix(&inner[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => i64::from_str_radix(&inner[1..], 8).ok()?,
        [b'\\', letter] => 7 + b"abtnvfr".iter().position(|own| own == letter)? as i64,
        _ => return None,
    };
    Some(Value { bits: code, is_unsigned: false })
}

struct Reader<'a> {
    tokens: &'a [Token],
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self) -> &'a str {
        self.at += 1;
        text(self.tokens, self.at - 1)
    }

    fn choice(&mut self, depth: usize) -> Option<Value> {
        let condition = self.binary(0, depth)?;
        if text(self.tokens, self.at) != "?" {
            return Some(condition);
        }
        self.at += 1;
        let first = self.choice(depth + 1).filter(|_| self.take() == ":")?;
        let second = self.choice(depth + 1)?;
        let bits = if condition.bits != 0 { first.bits } else { second.bits };
        Some(Value { bits, is_unsigned: first.is_unsigned || second.is_unsigned })
    }

    fn binary(&mut self, loosest: usize, depth: usize) -> Option<Value> {
        let mut value = self.operand(depth)?;
        while let Some(level) = (loosest..OPERATORS.len()).find(|&i| among(text(self.tokens, self.at), OPERATORS[i])) {
            let operator = self.take();
            value = value.apply(operator, self.binary(level + 1, depth)?);
        }
        Some(value)
    }

    fn operand(&mut self, depth: usize) -> Option<Value> {
        match self.take() {
            _ if depth > DEEPEST => None,
            "(" => self.choice(depth + 1).filter(|_| self.take() == ")"),
            "+" => self.operand(depth + 1),
            "-" => self.operand(depth + 1).map(|value| Value { bits: value.bits.wrapping_neg(), ..value }),
            "~" => self.operand(depth + 1).map(|value| Value { bits: !value.bits, ..value }),
            "!" => self.operand(depth + 1).map(|value| Value::truth(value.bits == 0)),
            word if is_word(word) => {
                // No optional feature of a compiler is promised.
                if word.starts_with("__has_") && text(self.tokens, self.at) == "(" {
                    self.at = closing(self.tokens, self.at)? + 1;
                }
                Some(Value::truth(false))
            }
            literal => integer(literal).or_else(|| character(literal)),
        }
    }
}

/// None if the tokens are not a condition.
pub(super) fn holds(tokens: &[Token]) -> Option<bool> {
    let mut reader = Reader { tokens, at: 0 };
    reader.choice(0).filter(|_| reader.at == tokens.len()).map(|value| value.bits != 0)
}
