//! Following the scopes of a source, to learn what each name stands for. Expressions are only scanned for names, and
//! mistakes within functions are left to the compiler.

use std::collections::HashMap;
use std::rc::Rc;

use super::program::{Entity, Home, Item, Kind, Program, Role};
use super::tokens::{Position, Token, among, is_word};
use super::types::Type;
use super::{DEEPEST, Fault, Reading};

/// The keywords that are no part of a declaration.
pub(super) const OTHER_KEYWORDS: &str = "break case continue default do else for goto if return sizeof switch while \
    _Alignof __alignof__ _Generic asm __asm __asm__ __real__ __imag__ __label__";

/// The entities by their names, and whether those are tags.
pub(super) type Scope = HashMap<(Rc<str>, bool), usize>;

pub(super) struct Parser<'a> {
    pub program: &'a mut Program,
    pub source: usize,
    /// The next token.
    pub at: usize,
    /// The file's, and those within it.
    pub scopes: Vec<Scope>,
    /// The innermost scope that is not a prototype's.
    pub block_scope: usize,
    /// The local entities that have been named so far, in order.
    pub locals_named: Vec<usize>,
    depth: usize,
}

impl Program {
    /// Adds the preprocessed source with this number.
    pub fn add(&mut self, tokens: Vec<Token>, source: usize) -> Reading<()> {
        let at = self.tokens.len();
        self.tokens.extend(tokens);
        self.meanings.resize(self.tokens.len(), None);
        self.pair_brackets(at)?;
        let scopes = vec![Scope::new()];
        let mut parser =
            Parser { program: self, source, at, scopes, block_scope: 0, locals_named: Vec::new(), depth: 0 };
        while parser.at < parser.program.tokens.len() {
            parser.outside_functions()?;
        }
        Ok(())
    }

    fn pair_brackets(&mut self, first: usize) -> Reading<()> {
        self.partners.resize(self.tokens.len(), 0);
        let closer = |open: &Token| [")", "]", "}"]["([{".find(&*open.text).unwrap_or(0)];
        let unclosed = |open: &Token| {
            Fault::new(open.at, format!("this `{}` is not closed; add the missing `{}`", open.text, closer(open)))
        };
        let mut open = Vec::new();
        for (i, token) in self.tokens.iter().enumerate().skip(first) {
            match &*token.text {
                "(" | "[" | "{" => open.push(i),
                close @ (")" | "]" | "}") => {
                    let stray = || Fault::new(token.at, format!("this `{close}` closes nothing; remove it"));
                    let start = open.pop().ok_or_else(stray)?;
                    if closer(&self.tokens[start]) != close {
                        return Err(if close == "}" || !self.tokens[start].is("{") {
                            unclosed(&self.tokens[start])
                        } else {
                            stray()
                        });
                    }
                    (self.partners[start], self.partners[i]) = (i, start);
                }
                _ => {}
            }
        }
        open.pop().map_or(Ok(()), |start| Err(unclosed(&self.tokens[start])))
    }
}

impl Parser<'_> {
    /// The text of the token so many after the next.
    pub fn peek(&self, ahead: usize) -> &str {
        self.program.text(self.at + ahead)
    }

    pub fn position(&self, i: usize) -> Position {
        self.program.tokens.get(i).or(self.program.tokens.last()).map_or(Position::NOWHERE, |token| token.at)
    }

    pub fn in_function(&self) -> bool {
        self.block_scope > 0
    }

    /// The first token from the next on that is one of `stops` or a closing bracket, and within no other brackets.
    pub fn until(&self, stops: &str) -> usize {
        self.until_from(self.at, stops)
    }

    fn until_from(&self, mut i: usize, stops: &str) -> usize {
        loop {
            match self.program.text(i) {
                "(" | "[" | "{" => i = self.program.partners[i] + 1,
                "" | ")" | "]" | "}" => return i,
                text if among(text, stops) => return i,
                _ => i += 1,
            }
        }
    }

    /// Runs what may come back to itself.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Reading<T>) -> Reading<T> {
        self.depth += 1;
        if self.depth > 2 * DEEPEST {
            return Err(Fault::new(self.position(self.at), "the code nests too deeply here; split it into functions"));
        }
        parse(self).inspect(|_| self.depth -= 1)
    }

    /// Runs `parse` in a block that starts with these names.
    pub fn in_block(&mut self, scope: Scope, parse: impl FnOnce(&mut Self) -> Reading<()>) -> Reading<()> {
        let outer = std::mem::replace(&mut self.block_scope, self.scopes.len());
        self.scopes.push(scope);
        self.nested(parse)?;
        self.scopes.pop();
        self.block_scope = outer;
        Ok(())
    }

    pub fn find(&self, i: usize, is_tag: bool) -> Option<usize> {
        let key = (self.program.tokens.get(i)?.text.clone(), is_tag);
        self.scopes.iter().rev().find_map(|scope| scope.get(&key)).copied()
    }

    /// Notes that token `i` names `entity`.
    pub fn names(&mut self, i: usize, entity: usize) {
        self.program.meanings[i] = Some(entity);
        if self.program.entities[entity].home == Home::Local {
            self.locals_named.push(entity);
        }
    }

    /// A new entity whose name is token `i`.
    pub fn create(&mut self, i: usize, kind: Kind, home: Home) -> usize {
        let Token { text, at, .. } = self.program.tokens[i].clone();
        let entity =
            Entity { name: text, kind, home, r#type: Type::default(), at, items: Vec::new(), is_defined: false };
        self.program.entities.push(entity);
        self.program.entities.len() - 1
    }

    /// Makes the tokens from `start` up to the next an item that has no declarator.
    pub fn add_plain_item(&mut self, role: Role, entity: Option<usize>, start: usize, name: usize) {
        let (source, specifiers) = (self.source, start..self.at);
        self.program.items.push(Item { role, entity, source, specifiers, declarator: 0..0, name, value: 0..0 });
    }

    fn outside_functions(&mut self) -> Reading<()> {
        let start = self.at;
        match self.peek(0) {
            ";" => self.at += 1,
            text if text.starts_with("#pragma") => self.pragma(),
            "_Static_assert" | "static_assert" | "asm" | "__asm__" => {
                self.expression(self.until(";"))?;
                self.add_plain_item(Role::Assertion, None, start, start);
            }
            _ => self.declaration()?,
        }
        Ok(())
    }

    /// Within a function, only a pragma on the layout of structs concerns the items.
    pub fn pragma(&mut self) {
        let is_item = !self.in_function() || self.peek(0).starts_with("#pragma pack");
        self.at += 1;
        if is_item {
            self.add_plain_item(Role::Pragma, None, self.at - 1, self.at - 1);
        }
    }

    /// Finds the names up to `end`.
    pub fn expression(&mut self, end: usize) -> Reading<()> {
        while self.at < end {
            let i = self.at;
            let follows = |parser: &Self, words| among(parser.program.text(i.wrapping_sub(1)), words);
            match self.peek(0) {
                "struct" | "union" | "enum" => _ = self.tagged_type(false)?,
                "__attribute__" => self.attribute()?,
                "{" if self.holds_statements() => self.block(Scope::new())?,
                // The address of a label, which is as local as anything.
                "&&" if follows(self, "{ , =") => {
                    self.locals_named.push(0);
                    self.at += 2;
                }
                "offsetof" | "__builtin_offsetof" if self.peek(1) == "(" => {
                    self.at += 2;
                    self.nested(|parser| parser.expression(parser.until(",")))?;
                    // The member's name.
                    self.at = (self.at + 2).min(self.program.partners[i + 1]);
                }
                "static" if !follows(self, "[ const restrict") => {
                    return Err(Fault::new(
                        self.position(i),
                        "`static` is not expected here; is a `;` missing before it?",
                    ));
                }
                word if is_word(word) && !follows(self, ". -> goto") => {
                    match self.find(i, false) {
                        Some(entity) => self.names(i, entity),
                        None => self.program.undeclared.push(i),
                    }
                    self.at += 1;
                }
                _ => self.at += 1,
            }
        }
        Ok(())
    }

    /// Whether the next token opens a block, rather than a list of values.
    fn holds_statements(&self) -> bool {
        self.until_from(self.at + 1, "; if for while switch do") != self.program.partners[self.at]
    }

    /// Scans what the next token opens, if it is a parenthesis or a square bracket.
    pub fn bracketed(&mut self) -> Reading<()> {
        match self.peek(0) {
            "(" | "[" => self.nested(|parser| parser.expression(parser.program.partners[parser.at] + 1)),
            _ => Ok(()),
        }
    }

    /// Only the arguments of attributes are names of the program.
    pub fn attribute(&mut self) -> Reading<()> {
        self.at += 1;
        if (self.peek(0), self.peek(1)) != ("(", "(") {
            return Ok(());
        }
        let end = self.program.partners[self.at] + 1;
        self.at += 2;
        while self.at < end {
            match self.peek(0).trim_matches('_') {
                "(" => self.bracketed()?,
                "constructor" => {
                    let problem = "a constructor would not be run; remove the attribute, and call it from `frame`";
                    return Err(Fault::new(self.position(self.at), problem));
                }
                _ => self.at += 1,
            }
        }
        Ok(())
    }

    pub fn block(&mut self, scope: Scope) -> Reading<()> {
        let close = self.program.partners[self.at];
        self.at += 1;
        self.in_block(scope, |parser| {
            while parser.at < close {
                let start = parser.at;
                parser.statement()?;
                parser.at = parser.at.max(start + 1);
            }
            Ok(())
        })?;
        self.at = close + 1;
        Ok(())
    }

    /// Scans up to the next `stop`, and passes it.
    pub fn finish(&mut self, stop: &str) -> Reading<()> {
        self.expression(self.until(stop))?;
        self.at += usize::from(self.peek(0) == stop);
        Ok(())
    }

    fn statement(&mut self) -> Reading<()> {
        // Each turn takes what stands before another statement.
        loop {
            match self.peek(0) {
                "{" => return self.block(Scope::new()),
                "if" => {
                    self.at += 1;
                    self.bracketed()?;
                    self.nested(Self::statement)?;
                    if self.peek(0) != "else" {
                        return Ok(());
                    }
                    self.at += 1;
                }
                "while" | "switch" => {
                    self.at += 1;
                    self.bracketed()?;
                }
                // Its end reads like a `while` with an empty body.
                "do" => {
                    self.at += 1;
                    self.nested(Self::statement)?;
                }
                "for" if self.peek(1) == "(" => return self.in_block(Scope::new(), Self::for_loop),
                "case" => self.finish(":")?,
                word if is_word(word) && self.peek(1) == ":" => self.at += 2,
                text if text.starts_with("#pragma") => self.pragma(),
                _ if self.starts_declaration() => return self.declaration(),
                _ => return self.finish(";"),
            }
        }
    }

    fn for_loop(&mut self) -> Reading<()> {
        let close = self.program.partners[self.at + 1];
        self.at += 2;
        if self.starts_declaration() {
            self.declaration()?;
        }
        self.expression(close + 1)?;
        self.statement()
    }
}
