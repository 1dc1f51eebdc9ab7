//! Which columns of a table tell when and where a particle was.

use super::Link;
use crate::{DType, Error, Result};

/// What may stand before `z`, `y` and `x`, in the order in which they are tried.
const PREFIXES: [&str; 5] = ["", "centroid_", "weighted_centroid_", "center_", "position_"];
/// Rows that differ in these are never joined.
const APART: [&str; 2] = ["c", "file"];

/// Each column's name, and its type unless it holds text.
pub(super) type Schema<'a> = [(&'a str, Option<DType>)];

/// The names of a table's columns that are used.
pub(super) struct Columns {
    pub time: String,
    pub positions: Vec<String>,
    pub apart: Vec<String>,
    /// A column `t` that must rise with `time`, which otherwise counts more than time.
    pub witness: Option<String>,
}

/// A name in lower case, and without a unit in brackets.
fn plain(name: &str) -> String {
    name.split(['[', '(']).next().unwrap_or_default().trim().to_lowercase()
}

impl Columns {
    pub fn choose(link: &Link, schema: &Schema<'_>) -> Result<Self> {
        let find = |wanted: &str| {
            let exact = schema.iter().find(|(name, _)| *name == wanted);
            exact.or_else(|| schema.iter().find(|(name, _)| plain(name) == wanted)).copied()
        };
        let name_of = |wanted: &str| find(wanted).map(|(name, _)| name.to_owned());
        let lacks = |argument: &'static str, what: &str, remedy: &str| {
            let names = Vec::from_iter(schema.iter().take(30).map(|(name, _)| name));
            Error::argument(argument, format!("the table has no {what}, only {names:?}; {remedy}"))
        };
        let named = |argument, name: &String| {
            name_of(name).ok_or_else(|| lacks(argument, &format!("column {name:?}"), "name one of those"))
        };
        let all_named = |argument, names: &[String]| names.iter().map(|name| named(argument, name)).collect();

        let positions: Vec<_> = match &link.positions {
            Some(names) => all_named("columns", names),
            None => PREFIXES
                .iter()
                .map(|prefix| ["z", "y", "x"].map(|axis| name_of(&format!("{prefix}{axis}"))))
                .find(|[_, y, x]| y.is_some() && x.is_some())
                .map(|names| names.into_iter().flatten().collect())
                .ok_or_else(|| lacks("columns", "columns y and x", "name those that hold the positions")),
        }?;
        let apart: Vec<_> = match &link.by {
            Some(names) => all_named("by", names)?,
            None => APART.into_iter().filter_map(name_of).collect(),
        };
        // In the table of an image, `frame` also counts through channels and planes.
        let has_planes = find("z").is_some_and(|(_, dtype)| dtype.is_some_and(|dtype| !dtype.is_float()));
        let t = name_of("t");
        let time = match &link.time {
            Some(name) => named("time", name)?,
            None => (t.clone().filter(|_| has_planes || find("c").is_some()).or(name_of("frame")).or(t.clone()))
                .ok_or_else(|| lacks("time", "column frame or t", "name the one that numbers the frames"))?,
        };
        let is_numeric = |name: &String| schema.iter().any(|(own, dtype)| own == name && dtype.is_some());
        if let Some(name) = positions.iter().chain([&time]).find(|name| !is_numeric(name)) {
            return Err(Error::argument("table", format!("the column {name:?} holds text; give it numbers alone")));
        }
        let witness = t.filter(|t| link.time.is_none() && *t != time && is_numeric(t));
        Ok(Self { time, positions, apart, witness })
    }

    /// All of them, with the time first.
    pub fn names(&self) -> Vec<String> {
        let mut names = vec![self.time.clone()];
        for name in self.positions.iter().chain(&self.apart).chain(&self.witness) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }
}
