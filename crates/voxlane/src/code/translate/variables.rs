//! Which static and global variables can change, so that each frame needs its own.

use std::collections::{BTreeMap, BTreeSet};

use super::program::{Item, Kind, Program, Role};
use super::tokens::among;
use super::{Fault, Reading};

/// What a mention does with a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    /// A statement that only adds to it.
    Count,
    /// It is written, or its address is taken.
    Other,
}

/// Entities, by what happens to them.
#[derive(Default)]
pub(super) struct Variables {
    /// Each frame has its own. The declared variable keeps the initial value.
    pub own: BTreeSet<usize>,
    /// Those of them that are counted up and never read, and so change no result.
    pub tallies: BTreeSet<usize>,
    /// These are only read, though they are not declared `const`.
    pub unchanging: BTreeSet<usize>,
}

impl Program {
    /// The variable of the program whose value or address token `i` stands for.
    pub fn variable_at(&self, i: usize) -> Option<usize> {
        let is_variable =
            |&entity: &usize| self.entities[entity].kind == Kind::Variable && self.entities[entity].is_defined;
        let is_measured = || {
            let before = (0..i).rev().map(|i| self.text(i)).find(|text| !matches!(*text, "(" | "*"));
            before.is_some_and(|word| among(word, "sizeof typeof __typeof__"))
        };
        self.meaning(i).filter(|entity| is_variable(entity) && !is_measured())
    }

    fn starts_statement(&self, i: usize) -> bool {
        match self.text(i - 1) {
            ")" => among(self.text(self.partners[i - 1].wrapping_sub(1)), "if for while"),
            before => among(before, "; { } else"),
        }
    }

    fn use_at(&self, i: usize, variable: usize) -> Use {
        let r#type = &self.entities[variable].r#type;
        let (mut start, mut end) = (i, i + 1);
        for _ in 0..r#type.rank() {
            if self.text(end) != "[" {
                return Use::Other;
            }
            end = self.partners[end] + 1;
        }
        if !r#type.has_plain_elements() {
            return Use::Other;
        }
        let counts = match (self.text(start - 1), self.text(end)) {
            ("++" | "--", ";") => self.starts_statement(start - 1),
            (_, "++" | "--" | "+=" | "-=") => self.starts_statement(start),
            _ => false,
        };
        while (self.text(start - 1), self.text(end)) == ("(", ")") {
            (start, end) = (start - 1, end + 1);
        }
        let is_written =
            among(self.text(start - 1), "& ++ --") || among(self.text(end), "= ++ -- += -= *= /= %= &= |= ^= <<= >>=");
        match (counts, is_written) {
            (true, _) => Use::Count,
            (_, true) => Use::Other,
            _ => Use::Read,
        }
    }

    /// Whether an item's value has the address or the value of one of these variables.
    pub fn depends_on(&self, item: &Item, variables: &BTreeSet<usize>) -> bool {
        self.remaining(&item.value).into_iter().any(|i| self.variable_at(i).is_some_and(|own| variables.contains(&own)))
    }

    /// Refuses a pointer to a static array or struct without a name, as in `int *p = (int[]){0};`, which frames would share.
    pub fn check_literals(&self, items: &[usize]) -> Reading<()> {
        for item in items.iter().map(|&item| &self.items[item]) {
            let Some(own) = item.entity.map(|entity| &self.entities[entity]) else { continue };
            let is_read_only = own.r#type.is_const() && own.r#type.has_const_base;
            let is_literal = |&close: &usize| (self.text(close), self.text(close + 1)) == (")", "{");
            for close in item.value.clone().filter(is_literal).filter(|_| own.kind == Kind::Variable && !is_read_only) {
                let has = |word| (self.partners[close]..close).any(|i| self.text(i) == word);
                if (has("[") || self.text(self.partners[close] - 1) == "&") && !has("const") {
                    let problem = "frames would share this compound literal; make it const, or a variable with a name";
                    return Err(Fault::new(self.tokens[close].at, problem));
                }
            }
        }
        Ok(())
    }

    /// Sorts the variables that these items use.
    pub fn variables(&self, items: &[usize]) -> Variables {
        let mut uses = BTreeMap::<usize, BTreeSet<Use>>::new();
        for i in items.iter().flat_map(|&item| self.remaining(&self.items[item].value)) {
            if let Some(variable) = self.variable_at(i) {
                uses.entry(variable).or_default().insert(self.use_at(i, variable));
            }
        }
        let mut found = Variables::default();
        for (&variable, uses) in uses.iter().filter(|(variable, _)| !self.entities[**variable].r#type.is_const()) {
            let has_value = self.definition(variable).is_some_and(|item| item.role == Role::Definition);
            // `const` goes right before the name.
            let takes_const = self.entities[variable]
                .items
                .iter()
                .all(|&item| self.text(self.items[item].name.wrapping_sub(1)) != "(");
            if has_value && takes_const && uses.iter().eq(&[Use::Read]) {
                found.unchanging.insert(variable);
                continue;
            }
            found.own.insert(variable);
            found.tallies.extend(uses.iter().eq(&[Use::Count]).then_some(variable));
        }
        // Even a constant differs between frames if it points into their own variables.
        let follows = |variable: usize, own: &BTreeSet<usize>| {
            !own.contains(&variable) && self.definition(variable).is_some_and(|item| self.depends_on(item, own))
        };
        while let Some(variable) = uses.keys().copied().find(|&variable| follows(variable, &found.own)) {
            found.own.insert(variable);
            found.unchanging.remove(&variable);
        }
        found
    }
}
