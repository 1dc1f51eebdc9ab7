//! The keys of one TOML table as typed values, with errors that give the line.

use std::fmt::Display;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use voxlane::{Error, Result, Scalar};

use super::document::{Document, shortened};

pub(super) struct Keys<'a> {
    pub document: &'a Document,
    table: &'a DeTable<'a>,
    /// Where the table starts in the text.
    offset: usize,
}

impl<'a> Keys<'a> {
    pub fn top(document: &'a Document, table: &'a DeTable<'a>) -> Self {
        Self { document, table, offset: 0 }
    }

    /// `None` if `item` is no table.
    pub fn of_step(document: &'a Document, item: &'a Spanned<DeValue<'a>>) -> Option<Self> {
        Some(Self { document, table: item.get_ref().as_table()?, offset: item.span().start })
    }

    fn entry(&self, key: &str) -> Option<&'a Spanned<DeValue<'a>>> {
        self.table.iter().find(|(own, _)| own.get_ref() == key).map(|(_, value)| value)
    }

    pub fn get(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.entry(key).map(Spanned::get_ref)
    }

    pub fn line(&self) -> usize {
        self.document.line(self.offset)
    }

    /// The line on which the text of `key` starts. A line break right after its quotes is no part of it.
    pub fn line_of_text(&self, key: &str) -> usize {
        let offset = self.entry(key).map_or(self.offset, |value| value.span().start);
        let rest = self.document.text.get(offset..).unwrap_or_default();
        self.document.line(offset) + usize::from(rest.starts_with("'''\n") || rest.starts_with("\"\"\"\n"))
    }

    pub fn error(&self, problem: impl Display) -> Error {
        self.document.error(self.offset, problem)
    }

    pub fn error_at(&self, key: &str, problem: impl Display) -> Error {
        self.document.error(self.entry(key).map_or(self.offset, |value| value.span().start), problem)
    }

    /// The error for a value that is not the `wanted` kind.
    pub fn wrong(&self, key: &str, wanted: &str) -> Error {
        let value = self.entry(key).map(|value| self.document.excerpt(value.span())).unwrap_or_default();
        self.error_at(key, format!("{key} = {value} cannot be used; give {wanted}"))
    }

    /// Refuses a key that is not among the `known` ones of `owner`.
    pub fn check_known(&self, owner: &str, known: &[&str]) -> Result<()> {
        let unknown = self.table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(()) };
        let problem = format!("{owner} has no key {:?}; {}", shortened(key.get_ref()), suggest(key.get_ref(), known));
        Err(self.document.error(key.span().start, problem))
    }

    /// The value of `key`, if it is there. `convert` gives `None` for one that is not the `wanted` kind.
    pub fn value<T>(
        &self,
        key: &str,
        wanted: &str,
        convert: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(|value| convert(value).ok_or_else(|| self.wrong(key, wanted))).transpose()
    }

    /// As [`Self::value`] for a list. A single value is a list of one.
    pub fn list<T>(
        &self,
        key: &str,
        wanted: &str,
        convert: fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<Vec<T>>> {
        self.value(key, &format!("{wanted}, or a list of such"), |value| match value {
            DeValue::Array(items) => items.iter().map(|item| convert(item.get_ref())).collect(),
            single => Some(vec![convert(single)?]),
        })
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        self.value(key, "a number, without quotes", number)
    }

    pub fn whole(&self, key: &str) -> Result<Option<usize>> {
        self.value(key, WHOLE, whole)
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.value(key, TEXT, DeValue::as_str)
    }

    /// Reads `text`, which belongs to `key`, with the library's own parser.
    pub fn parse<T: FromStr<Err = Error>>(&self, key: &str, text: &str) -> Result<T> {
        text.parse().map_err(|error| match error {
            Error::Argument { problem, .. } => self.error_at(key, format!("{key}: {problem}")),
            other => other,
        })
    }

    /// One of the library's named choices, or else its default.
    pub fn choice<T: FromStr<Err = Error> + Default>(&self, key: &str) -> Result<T> {
        self.text(key)?.map_or_else(|| Ok(T::default()), |text| self.parse(key, text))
    }

    /// Insists on what `read` gives for `key`.
    pub fn required<T>(&self, key: &str, read: impl FnOnce(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, key)?.ok_or_else(|| self.error(format!("this step lacks the key {key}; add a line: {key} = ...")))
    }

    /// Which of two keys is there. Both are an error, and so is neither.
    pub fn either<'k>(&self, first: &'k str, second: &'k str) -> Result<&'k str> {
        match (self.get(first), self.get(second)) {
            (Some(_), None) => Ok(first),
            (None, Some(_)) => Ok(second),
            (None, None) => Err(self.error(format!("this step has neither {first} nor {second}; add one of them"))),
            _ => Err(self.error_at(second, format!("this step has both {first} and {second}; remove one of them"))),
        }
    }
}

pub(super) const WHOLE: &str = "a whole number from 0 up";
pub(super) const TEXT: &str = "text in quotes";

pub(super) fn scalar(value: &DeValue<'_>) -> Option<Scalar> {
    match value {
        DeValue::Integer(digits) => {
            i128::from_str_radix(digits.as_str(), digits.radix()).ok()?.to_string().parse().ok()
        }
        DeValue::Float(digits) => digits.as_str().parse().ok().map(Scalar::Float),
        _ => None,
    }
}

pub(super) fn number(value: &DeValue<'_>) -> Option<f64> {
    scalar(value).map(Scalar::to_f64)
}

pub(super) fn whole(value: &DeValue<'_>) -> Option<usize> {
    number(value).filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number)).map(|number| number as usize)
}

/// The remedy for a `word` that is not among the `known` ones.
pub(super) fn suggest(word: &str, known: &[&str]) -> String {
    let word = shortened(word).to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&word, name), name));
    let closest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        Some((_, name)) => format!("did you mean {name:?}? Use only: {}", known.join(", ")),
        None => format!("use only: {}", known.join(", ")),
    }
}
