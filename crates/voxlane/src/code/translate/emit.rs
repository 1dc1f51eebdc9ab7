//! A linked program as one text: all declarations, the frame's own variables, and then the functions.
//!
//! Each name from outside functions gets a number, so sources cannot clash with each other or with the system's
//! headers. `support.h` explains the macros through which a frame reaches its own variables.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::declarations::STORAGE;
use super::program::{Item, Kind, Program, Role};
use super::tokens::{Position, Token, among, tokens};
use super::variables::Variables;

/// Stands between a name and its number.
const MARK: &str = "_vx";
/// The most bytes in a frame's own variables.
const MOST_BYTES: usize = 1 << 30;

/// A compiler's message with the names as the user wrote them.
pub(in crate::code) fn without_numbers(message: &str) -> String {
    let mut parts = message.split(MARK);
    let mut plain = String::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.trim_start_matches(|next: char| next.is_ascii_digit()).strip_prefix('_') {
            Some(rest) => plain += rest,
            None => plain.extend([MARK, part]),
        }
    }
    plain.replace(super::adapt::SUFFIX, "")
}

pub(super) struct Emitter<'a> {
    pub program: &'a Program,
    pub variables: &'a Variables,
    pub entry: usize,
    pub output: Vec<Token>,
}

impl Emitter<'_> {
    /// The program of these items. `watched` are the variables that could carry state, and `heap` is the function that
    /// gives the heap's digest.
    pub fn emit(mut self, items: &[usize], watched: &[usize], heap: Option<usize>) -> Vec<Token> {
        let program = self.program;
        let items = Vec::from_iter(items.iter().map(|&item| &program.items[item]));
        self.announce_tags(&items);
        for source in items.chunk_by(|a, b| a.source == b.source) {
            source.iter().for_each(|item| self.declaration(item));
            if source.iter().any(|item| item.role == Role::Pragma && program.text(item.name).contains("pack")) {
                self.output.push(Token::new("#pragma pack()", Position::NOWHERE));
            }
        }
        self.own_variables();
        for item in items {
            match (item.role, item.entity.map(|entity| program.entities[entity].kind)) {
                (Role::Pragma, _) if !program.text(item.name).contains("pack") => self.copy(&[item.name]),
                (Role::Definition, Some(Kind::Function)) => self.function(item),
                _ => {}
            }
        }
        self.reset();
        self.digest(watched, heap);
        self.output
    }

    pub fn name(&self, entity: usize) -> String {
        let own = &self.program.entities[entity];
        let is_numbered = entity != self.entry && (own.is_defined || matches!(own.kind, Kind::Constant(_)));
        if is_numbered { format!("{}{MARK}{entity}_", own.name) } else { own.name.to_string() }
    }

    /// Adds text of our own, on the line of what came last.
    fn write(&mut self, text: &str) {
        self.write_at(text, self.output.last().map_or(Position::NOWHERE, |last| last.at));
    }

    fn write_at(&mut self, text: &str, at: Position) {
        self.output.extend(tokens(text, 0).into_iter().map(|token| Token { at, ..token }));
    }

    fn copy(&mut self, indices: &[usize]) {
        for &i in indices {
            let token = &self.program.tokens[i];
            match self.program.meaning(i) {
                Some(tag) if self.program.moved_members.contains_key(&i) => {
                    self.write_at(&format!("{} {}", token.text, self.name(tag)), token.at);
                }
                Some(entity) => self.output.push(Token::new(&self.name(entity), token.at)),
                None => self.output.push(token.clone()),
            }
        }
    }

    /// As [`Self::copy`], for code that runs for one frame.
    fn copy_for_frame(&mut self, indices: &[usize]) {
        for &i in indices {
            match self.program.variable_at(i).filter(|variable| self.variables.own.contains(variable)) {
                Some(own) => self.write_at(&format!("VOXLANE_OWN({})", self.name(own)), self.program.tokens[i].at),
                None => self.copy(&[i]),
            }
        }
    }

    /// A tag that a prototype names first would be known to that prototype alone.
    fn announce_tags(&mut self, items: &[&Item]) {
        let program = self.program;
        let named = items.iter().flat_map(|item| program.whole(item)).filter_map(|i| program.meaning(i));
        for tag in BTreeSet::from_iter(named) {
            if let Kind::Tag(keyword @ ("struct" | "union")) = program.entities[tag].kind {
                self.write_at(&format!("{keyword} {};", self.name(tag)), Position::NOWHERE);
            }
        }
    }

    fn declaration(&mut self, item: &Item) {
        let program = self.program;
        let Some(entity) = item.entity else {
            self.copy(&program.head(item));
            return self.write(if item.role == Role::Pragma { "" } else { ";" });
        };
        let own = &program.entities[entity];
        match own.kind {
            Kind::Tag(_) => self.members(item, entity),
            Kind::Function if own.is_defined => {
                // A definition of the old style lists only the names of its parameters.
                let is_old_style = !item.value.is_empty() && program.text(item.value.start) != "{";
                let declarator =
                    if is_old_style { item.declarator.start..item.name + 1 } else { item.declarator.clone() };
                self.head("static", &Item { declarator, ..item.clone() });
                self.write(if is_old_style { "()" } else { "" });
            }
            Kind::Variable if own.is_defined => {
                let defines = program.definition(entity).is_some_and(|definition| definition.name == item.name);
                self.head(
                    if !defines {
                        "extern"
                    } else if own.items.len() == 1 {
                        "static"
                    } else {
                        ""
                    },
                    item,
                );
                if !item.value.is_empty() {
                    self.write("=");
                    self.copy(&program.remaining(&item.value));
                } else if defines && own.r#type.is_const() {
                    self.write("= {0}");
                }
            }
            _ => self.copy(&program.head(item)),
        }
        self.write(";");
    }

    fn members(&mut self, item: &Item, tag: usize) {
        let tokens = self.program.head(item);
        let (before, rest) = tokens[1..].split_at(tokens.partition_point(|&i| i < item.name) - 1);
        self.output.push(self.program.tokens[tokens[0]].clone());
        self.copy(before);
        if before.last().is_none_or(|&last| self.program.meaning(last).is_none()) {
            self.write(&self.name(tag));
        }
        self.copy(rest);
    }

    /// The specifiers and the declarator, with another storage class.
    fn head(&mut self, storage: &str, item: &Item) {
        let program = self.program;
        self.write_at(storage, program.tokens[item.specifiers.start].at);
        for i in program.head(item) {
            if i == item.name && item.entity.is_some_and(|entity| self.variables.unchanging.contains(&entity)) {
                self.write("const");
            }
            if i >= item.specifiers.end || !(among(program.text(i), STORAGE) || program.text(i) == "__extension__") {
                self.copy(&[i]);
            }
        }
    }

    fn function(&mut self, item: &Item) {
        self.head("static", item);
        let body = self.program.remaining(&item.value);
        let (start, rest) = body.split_at(body.iter().position(|&i| self.program.text(i) == "{").map_or(0, |i| i + 1));
        self.copy(start);
        if self.program.depends_on(item, &self.variables.own) {
            self.write("VOXLANE_ENTER;");
        }
        self.copy_for_frame(rest);
    }

    fn own_variables(&mut self) {
        let (mut before, mut bytes) = (String::from("voxlane_nothing"), String::from("0"));
        for &variable in &self.variables.own {
            let name = self.name(variable);
            self.write_at(&format!("VOXLANE_VARIABLE({name}, {before});"), self.program.entities[variable].at);
            let _ = write!(bytes, " + sizeof {name}");
            before = name;
        }
        let Some(&first) = self.variables.own.first() else { return };
        let problem = "the static and global variables take more than 1 GiB for each frame; make them smaller";
        let check = format!("_Static_assert({bytes} <= {MOST_BYTES}, \"{problem}\");");
        self.write_at(&format!("{check} VOXLANE_LAST_VARIABLE({before});"), self.program.entities[first].at);
    }

    /// `voxlane_reset`, which gives a frame's own variables their initial values.
    fn reset(&mut self) {
        let (program, own) = (self.program, &self.variables.own);
        if own.is_empty() {
            return;
        }
        self.write_at("static void voxlane_reset(void) { VOXLANE_ENTER;", Position::NOWHERE);
        for (variable, item) in own.iter().filter_map(|&variable| Some((variable, program.definition(variable)?))) {
            let (name, value) = (self.name(variable), program.remaining(&item.value));
            if value.iter().all(|&i| among(program.text(i), "{ } , 0 0. 0.0 0.f 0.0f NULL")) {
                self.write(&format!("VOXLANE_CLEAR({name});"));
            } else if program.depends_on(item, own) {
                self.write(&format!("{{ VOXLANE_TYPE({name}) voxlane_value ="));
                self.copy_for_frame(&value);
                self.write(&format!("; VOXLANE_SET({name}, voxlane_value); }}"));
            } else {
                self.write(&format!("VOXLANE_SET({name}, {name});"));
            }
        }
        self.write("}");
    }

    /// `voxlane_digest`, which hashes all that could carry state.
    fn digest(&mut self, watched: &[usize], heap: Option<usize>) {
        if watched.is_empty() {
            return;
        }
        let start = heap.map_or("0".into(), |function| self.name(function) + "()");
        let mut text =
            format!("static voxlane_word voxlane_digest(void) {{ VOXLANE_ENTER; voxlane_word hash = {start};");
        for name in watched.iter().map(|&variable| self.name(variable)) {
            let _ = write!(text, "hash = voxlane_hash(hash, VOXLANE_PLACE({name}), sizeof {name});");
        }
        self.write_at(&(text + "return hash; }"), Position::NOWHERE);
    }
}

/// The tokens on their own lines of the files `{prefix}{number}.c`.
pub(super) fn print(tokens: &[Token], prefix: &str) -> String {
    let (mut text, mut here) = (String::new(), None::<Position>);
    for token in tokens {
        let Position { file, line } = token.at;
        if token.text.starts_with("#pragma") {
            text.extend(["\n", &token.text]);
            here = None;
            continue;
        }
        match here.filter(|here| here.file == file && (here.line..here.line + 100).contains(&line)) {
            Some(here) => text.extend(std::iter::repeat_n('\n', line - here.line)),
            None => _ = writeln!(text, "\n#line {line} \"{prefix}{file}.c\""),
        }
        text.extend([&token.text, " "]);
        here = Some(token.at);
    }
    text + "\n"
}
