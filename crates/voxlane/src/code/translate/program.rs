//! The sources of a program as one list of declarations, with what each name in them stands for.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::tokens::{Position, Token, text};
use super::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Of a struct, a union or an enum, whose keyword this is.
    Tag(&'static str),
    Typedef,
    /// A constant of the enum whose tag is this entity.
    Constant(usize),
    Function,
    Variable,
}

/// Where an entity's declaration ends up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// Outside functions, as it was written.
    File,
    /// Outside functions, having been moved out of one.
    Moved,
    /// Within a function or a list of parameters. Its name is left alone.
    Local,
}

/// What a name stands for.
pub(super) struct Entity {
    pub name: Rc<str>,
    pub kind: Kind,
    pub home: Home,
    pub r#type: Type,
    pub at: Position,
    /// The items that declare it. The first of the linked program's is the definition, if there is one.
    pub items: Vec<usize>,
    /// Whether the program defines it, rather than the system.
    pub is_defined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Pragma,
    Assertion,
    /// A struct, union or enum with its braces.
    Members,
    /// A prototype, or a variable with `extern`.
    Declaration,
    /// A variable without an initialiser.
    Tentative,
    /// Of a typedef, a function or a variable.
    Definition,
}

/// The declaration of one name outside functions, or something else that stands there, as ranges of tokens.
#[derive(Clone)]
pub(super) struct Item {
    pub role: Role,
    pub entity: Option<usize>,
    /// The number of its source.
    pub source: usize,
    /// All of an item that has no declarator.
    pub specifiers: Range<usize>,
    pub declarator: Range<usize>,
    /// The token of the name; for members, the opening brace.
    pub name: usize,
    /// The initialiser, or all that follows a function's declarator.
    pub value: Range<usize>,
}

#[derive(Default)]
pub(super) struct Program {
    pub tokens: Vec<Token>,
    /// For each bracket, the other of its pair.
    pub partners: Vec<usize>,
    /// For each token, the entity that it names. The keyword of members that have become an item names their tag.
    pub meanings: Vec<Option<usize>>,
    pub entities: Vec<Entity>,
    pub items: Vec<Item>,
    /// The functions and variables that all sources share.
    pub externals: HashMap<Rc<str>, usize>,
    /// The tokens whose names no declaration before them has.
    pub undeclared: Vec<usize>,
    /// From the first token to the end of the members that have become items.
    pub moved_members: HashMap<usize, usize>,
    /// The same for the declarations that have been moved out of functions, up to their semicolons.
    pub moved_declarations: HashMap<usize, usize>,
}

impl Program {
    pub fn text(&self, i: usize) -> &str {
        text(&self.tokens, i)
    }

    /// The entity that a token names, unless that is local.
    pub fn meaning(&self, i: usize) -> Option<usize> {
        self.meanings[i].filter(|&entity| self.entities[entity].home != Home::Local)
    }

    /// The tokens of a range that have not been moved to items of their own. Of members, the keyword remains.
    pub fn remaining(&self, range: &Range<usize>) -> Vec<usize> {
        let (mut remaining, mut i) = (Vec::new(), range.start);
        while i < range.end {
            i = self.moved_declarations.get(&i).copied().filter(|&end| end < range.end).unwrap_or(i);
            remaining.push(i);
            i = self.moved_members.get(&i).copied().unwrap_or(i + 1);
        }
        remaining
    }

    /// The tokens of an item but for its value.
    pub fn head(&self, item: &Item) -> Vec<usize> {
        let Range { start, end } = item.specifiers;
        match item.role {
            Role::Members => [vec![start], self.remaining(&(start + 1..end))].concat(),
            _ => [self.remaining(&item.specifiers), self.remaining(&item.declarator)].concat(),
        }
    }

    /// All tokens of an item.
    pub fn whole(&self, item: &Item) -> Vec<usize> {
        [self.head(item), self.remaining(&item.value)].concat()
    }

    /// The item that defines an entity of the linked program.
    pub fn definition(&self, entity: usize) -> Option<&Item> {
        let entity = &self.entities[entity];
        entity.items.first().filter(|_| entity.is_defined).map(|&item| &self.items[item])
    }
}
