//! Parsing declarations. Those of types and static variables move out of their functions, unless they need something
//! that is local.

use std::ops::Range;

use super::parse::{OTHER_KEYWORDS, Parser, Scope};
use super::program::{Home, Item, Kind, Role};
use super::tokens::{among, is_word};
use super::types::{Base, Layer, TYPE_WORDS, Type};
use super::{Fault, Reading};

/// The words that say where a variable lives, and who sees a name.
pub(super) const STORAGE: &str = "static extern _Thread_local __thread thread_local";
const QUALIFIERS: &str = "const __const volatile __volatile__ restrict __restrict __restrict__ _Atomic";
const OTHER_SPECIFIERS: &str = "typedef auto register inline __inline __inline__ _Noreturn __extension__";
/// Those that are followed by parentheses.
const TYPE_OPERATORS: &str = "typeof __typeof __typeof__ _Atomic";
const ANNOTATIONS: &str = "__attribute__ _Alignas alignas __declspec asm __asm __asm__";

fn is_specifier(word: &str) -> bool {
    let lists = [TYPE_WORDS, STORAGE, QUALIFIERS, OTHER_SPECIFIERS, TYPE_OPERATORS];
    lists.iter().any(|list| among(word, list)) || among(word, "struct union enum __attribute__ _Alignas alignas")
}

fn is_name(word: &str) -> bool {
    is_word(word) && !is_specifier(word) && !among(word, OTHER_KEYWORDS)
}

#[derive(Default)]
struct Specifiers {
    tokens: Range<usize>,
    r#type: Type,
    tag: Option<usize>,
    is_typedef: bool,
    is_static: bool,
    is_extern: bool,
}

#[derive(Default)]
struct Declarator {
    name: Option<usize>,
    layers: Vec<Layer>,
    /// The names of the parameters, if it declares a function.
    parameters: Scope,
}

impl Declarator {
    fn r#type(&self, specifiers: &Specifiers) -> Type {
        Type { layers: [&self.layers[..], &specifiers.r#type.layers].concat(), ..specifiers.r#type }
    }
}

/// How far the parser was when a declaration began.
struct Mark {
    token: usize,
    entities: usize,
    items: usize,
    locals_named: usize,
}

impl Parser<'_> {
    fn mark(&self) -> Mark {
        let (entities, items) = (self.program.entities.len(), self.program.items.len());
        Mark { token: self.at, entities, items, locals_named: self.locals_named.len() }
    }

    /// Whether what was parsed since the mark names something local from before it.
    fn needs_locals(&self, mark: &Mark) -> bool {
        self.locals_named[mark.locals_named..].iter().any(|&entity| entity < mark.entities)
    }

    /// Leaves all since the mark in its function.
    fn keep_local(&mut self, mark: &Mark) {
        for item in self.program.items.drain(mark.items..) {
            self.program.moved_members.remove(&item.specifiers.start);
            item.entity.iter().for_each(|&entity| self.program.entities[entity].home = Home::Local);
        }
        let moved = self.program.entities[mark.entities..].iter_mut().filter(|entity| entity.home == Home::Moved);
        moved.for_each(|entity| entity.home = Home::Local);
    }

    /// That of a type or static variable that is declared here.
    fn home(&self) -> Home {
        if self.in_function() { Home::Moved } else { Home::File }
    }

    fn typedef_at(&self, i: usize) -> Option<usize> {
        self.find(i, false).filter(|&entity| self.program.entities[entity].kind == Kind::Typedef)
    }

    /// A name that the program has not declared is a type of the system's if a declarator follows.
    pub fn starts_declaration(&self) -> bool {
        let first = self.peek(0);
        if !is_name(first) {
            return is_specifier(first) && (first != "__extension__" || is_specifier(self.peek(1)));
        }
        if self.find(self.at, false).is_some() {
            return self.typedef_at(self.at).is_some();
        }
        let stars = (1..).take_while(|&i| self.peek(i) == "*" || among(self.peek(i), QUALIFIERS)).count();
        let is_pointer = is_name(self.peek(stars + 1)) && among(self.peek(stars + 2), "; , = [ (");
        let is_bracketed = [self.peek(1), self.peek(2), self.peek(4)] == ["(", "*", ")"] && among(self.peek(5), "[ (");
        is_name(self.peek(1)) || is_specifier(self.peek(1)) || is_pointer || is_bracketed
    }

    /// Passes attributes and the like.
    fn annotations(&mut self) -> Reading<()> {
        while among(self.peek(0), ANNOTATIONS) && self.peek(1) == "(" {
            if self.peek(0) == "__attribute__" {
                self.attribute()?;
            } else {
                self.at += 1;
                self.bracketed()?;
            }
        }
        Ok(())
    }

    fn specifiers(&mut self, of_member: bool) -> Reading<Specifiers> {
        let (start, mut found) = (self.at, Specifiers::default());
        let (mut words, mut has_type, mut is_const) = (Vec::new(), false, false);
        loop {
            self.annotations()?;
            let (word, next) = (self.peek(0), self.peek(1));
            if among(word, "struct union enum") {
                found.tag = self.tagged_type(of_member)?;
                has_type = true;
                continue;
            }
            if among(word, TYPE_OPERATORS) && next == "(" {
                self.at += 1;
                self.bracketed()?;
                has_type = true;
                continue;
            }
            // A system's macro, such as `complex`, may stand anywhere before the declarator.
            let lacks_semicolon = !words.is_empty() && (among(next, TYPE_WORDS) || among(next, STORAGE));
            let precedes_declarator = next == "*" || (is_word(next) && !among(next, ANNOTATIONS) && !lacks_semicolon);
            if let Some(own) = TYPE_WORDS.split(' ').find(|own| *own == word) {
                words.push(own);
                has_type = true;
            } else if is_specifier(word) {
                is_const |= among(word, "const __const");
                found.is_typedef |= word == "typedef";
                found.is_static |= word == "static";
                found.is_extern |= word == "extern";
            } else if !is_name(word) || (has_type && !precedes_declarator) {
                break;
            } else if let Some(entity) = self.typedef_at(self.at) {
                found.r#type = self.program.entities[entity].r#type.clone();
                self.names(self.at, entity);
                has_type = true;
            } else if precedes_declarator || (next, self.peek(2)) == ("(", "*") || among(next, ") , :") {
                found.r#type.base = if has_type { found.r#type.base } else { Base::of_name(word) };
                has_type = true;
            } else {
                break;
            }
            self.at += 1;
        }
        if !words.is_empty() {
            found.r#type.base = Base::of_words(&mut words);
        }
        if is_const {
            found.r#type.make_const();
        }
        Ok(Specifiers { tokens: start..self.at, ..found })
    }

    /// Parses from `struct`, `union` or `enum` on, and gives the tag. The members of a nameless member stay in place.
    pub fn tagged_type(&mut self, of_member: bool) -> Reading<Option<usize>> {
        let mark = self.mark();
        let keyword = ["struct", "union"].into_iter().find(|own| *own == self.peek(0)).unwrap_or("enum");
        self.at += 1;
        self.annotations()?;
        let name = is_name(self.peek(0)).then_some(self.at);
        self.at += usize::from(name.is_some());
        let brace = (self.peek(0) == "{").then_some(self.at);
        let tag = match (name, brace) {
            (Some(name), _) => Some(self.tag(name, keyword, brace.is_some())),
            (None, Some(_)) if keyword == "enum" || !of_member => {
                Some(self.create(mark.token, Kind::Tag(keyword), self.home()))
            }
            (None, _) => None,
        };
        let Some(brace) = brace else { return Ok(tag) };
        self.at += 1;
        self.nested(|parser| match tag.filter(|_| keyword == "enum") {
            Some(tag) => parser.constants(tag, parser.program.partners[brace]),
            None => parser.members(parser.program.partners[brace]),
        })?;
        self.at = self.program.partners[brace] + 1;
        self.annotations()?;
        if tag.is_some() {
            self.add_plain_item(Role::Members, tag, mark.token, brace);
            self.program.meanings[mark.token] = tag;
            self.program.moved_members.insert(mark.token, self.at);
            if self.in_function() && self.needs_locals(&mark) {
                self.keep_local(&mark);
            }
        }
        Ok(tag)
    }

    fn tag(&mut self, name: usize, keyword: &'static str, has_members: bool) -> usize {
        let key = (self.program.tokens[name].text.clone(), true);
        let known = if has_members { self.scopes[self.block_scope].get(&key).copied() } else { self.find(name, true) };
        let tag = known.unwrap_or_else(|| self.create(name, Kind::Tag(keyword), self.home()));
        if known.is_none() {
            self.scopes[self.block_scope].insert(key, tag);
        }
        self.names(name, tag);
        tag
    }

    fn constants(&mut self, tag: usize, close: usize) -> Reading<()> {
        while self.at < close {
            let name = is_name(self.peek(0)).then_some(self.at);
            self.at += usize::from(name.is_some());
            self.finish(",")?;
            if let Some(name) = name {
                let constant = self.create(name, Kind::Constant(tag), self.home());
                self.bind(name, constant);
            }
        }
        Ok(())
    }

    fn members(&mut self, close: usize) -> Reading<()> {
        while self.at < close {
            if self.peek(0).starts_with("#pragma") {
                self.at += 1;
                continue;
            }
            if !self.peek(0).ends_with("tatic_assert") {
                self.specifiers(true)?;
                loop {
                    self.declarator()?;
                    self.expression(self.until(", ;"))?;
                    if self.peek(0) != "," {
                        break;
                    }
                    self.at += 1;
                }
            }
            self.finish(";")?;
        }
        Ok(())
    }

    fn declarator(&mut self) -> Reading<Declarator> {
        let mut pointers = Vec::new();
        loop {
            self.annotations()?;
            match self.peek(0) {
                "*" => pointers.push(Layer::Pointer { is_const: false }),
                "const" => pointers.iter_mut().rev().take(1).for_each(|last| *last = Layer::Pointer { is_const: true }),
                word if among(word, QUALIFIERS) => {}
                _ => break,
            }
            self.at += 1;
        }
        let mut found = Declarator::default();
        let is_inner_name =
            is_name(self.peek(1)) && among(self.peek(2), ") [ (") && self.typedef_at(self.at + 1).is_none();
        if is_name(self.peek(0)) {
            found.name = Some(self.at);
            self.at += 1;
        } else if self.peek(0) == "(" && (among(self.peek(1), "* (") || is_inner_name) {
            let close = self.program.partners[self.at];
            self.at += 1;
            found = self.nested(Self::declarator)?;
            self.expression(close + 1)?;
        }
        while among(self.peek(0), "[ (") {
            if self.peek(0) == "[" {
                self.bracketed()?;
                found.layers.push(Layer::Array);
                continue;
            }
            let (types, names) = self.nested(Self::parameters)?;
            if found.layers.is_empty() {
                found.parameters = names;
            }
            found.layers.push(Layer::Function(types));
        }
        found.layers.extend(pointers.into_iter().rev());
        self.annotations().map(|()| found)
    }

    fn parameters(&mut self) -> Reading<(Vec<Type>, Scope)> {
        let (close, mut types) = (self.program.partners[self.at], Vec::new());
        self.at += 1;
        self.scopes.push(Scope::new());
        while self.at < close {
            let specifiers = self.specifiers(false)?;
            let declarator = self.declarator()?;
            if let Some(name) = declarator.name {
                let parameter = self.create(name, Kind::Variable, Home::Local);
                self.bind(name, parameter);
            }
            types.push(declarator.r#type(&specifiers));
            self.finish(",")?;
        }
        self.at = close + 1;
        Ok((types, self.scopes.pop().unwrap_or_default()))
    }

    /// Makes the name at token `i` stand for `entity` in the innermost scope.
    fn bind(&mut self, i: usize, entity: usize) {
        let (key, innermost) = ((self.program.tokens[i].text.clone(), false), self.scopes.len() - 1);
        self.scopes[innermost].insert(key, entity);
        self.program.meanings[i] = Some(entity);
    }

    /// The entity that a declarator declares, which an earlier one may have declared too.
    fn declare(&mut self, name: usize, specifiers: &Specifiers, r#type: &Type) -> usize {
        let word = self.program.tokens[name].text.clone();
        let kind = match (specifiers.is_typedef, r#type.is_function()) {
            (true, _) => Kind::Typedef,
            (_, true) => Kind::Function,
            _ => Kind::Variable,
        };
        let of_file = self.scopes[0].get(&(word.clone(), false)).copied();
        let of_file = of_file.filter(|&entity| self.program.entities[entity].kind == kind);
        let entity = if self.in_function() && kind != Kind::Function && !specifiers.is_extern {
            self.create(
                name,
                kind,
                if specifiers.is_typedef || specifiers.is_static { Home::Moved } else { Home::Local },
            )
        } else if let Some(entity) = of_file {
            entity
        } else if specifiers.is_typedef || specifiers.is_static {
            self.create(name, kind, Home::File)
        } else {
            let known = self.program.externals.get(&word).copied();
            let entity = known.unwrap_or_else(|| self.create(name, kind, Home::File));
            *self.program.externals.entry(word).or_insert(entity)
        };
        self.bind(name, entity);
        entity
    }

    /// A declaration up to its semicolon, or the definition of a function.
    pub fn declaration(&mut self) -> Reading<()> {
        let (mark, specifiers) = (self.mark(), self.specifiers(false)?);
        let is_bare = self.peek(0) == ";";
        let mut declared = Vec::new();
        while self.peek(0) != ";" {
            let (start, declarator) = (self.at, self.declarator()?);
            let Some(name) = declarator.name else { break };
            let r#type = declarator.r#type(&specifiers);
            if r#type.is_function() && self.starts_function(name) {
                return self.function(&specifiers, start, name, declarator);
            }
            let entity = self.declare(name, &specifiers, &r#type);
            let (end, has_value) = (self.at, self.peek(0) == "=");
            if has_value {
                self.at += 1;
                self.expression(self.until(", ; static void char short int long float double unsigned"))?;
            }
            let role = match specifiers.is_extern || r#type.is_function() {
                _ if has_value || specifiers.is_typedef => Role::Definition,
                true => Role::Declaration,
                false => Role::Tentative,
            };
            let value = end + usize::from(has_value)..self.at;
            let (source, specifiers) = (self.source, specifiers.tokens.clone());
            self.add_item(
                Item { role, entity: Some(entity), source, specifiers, declarator: start..end, name, value },
                r#type,
            );
            declared.push(entity);
            if self.peek(0) != "," {
                break;
            }
            self.at += 1;
        }
        if self.peek(0) != ";" {
            if self.in_function() && !specifiers.is_static {
                return self.finish(";");
            }
            let at = self.position(self.at.saturating_sub(1).max(mark.token));
            return Err(Fault::new(at, "this declaration cannot be read; is a `;` missing, or a macro not defined?"));
        }
        if self.in_function() {
            let is_tag_alone =
                is_bare && specifiers.tag.is_some_and(|tag| self.program.entities[tag].home != Home::Local);
            if is_tag_alone || self.can_move(&mark, &declared)? {
                self.program.moved_declarations.insert(mark.token, self.at);
            }
        }
        self.at += 1;
        Ok(())
    }

    fn add_item(&mut self, item: Item, r#type: Type) {
        let Some(entity) = item.entity.map(|entity| &mut self.program.entities[entity]) else { return };
        if !entity.is_defined {
            (entity.r#type, entity.is_defined) = (r#type, item.role != Role::Declaration);
        }
        if entity.home != Home::Local {
            self.program.items.push(item);
        }
    }

    /// Whether the declaration of these entities leaves its function.
    fn can_move(&mut self, mark: &Mark, declared: &[usize]) -> Reading<bool> {
        let entities = Vec::from_iter(declared.iter().map(|&entity| &self.program.entities[entity]));
        if entities.is_empty() || entities.iter().any(|entity| entity.home == Home::Local) {
            return Ok(false);
        }
        let has_variable_length =
            entities[0].kind == Kind::Typedef && (mark.token..self.at).any(|i| self.program.variable_at(i).is_some());
        if !(self.needs_locals(mark) || has_variable_length) || entities[0].home == Home::File {
            return Ok(true);
        }
        if let Some(variable) = entities.iter().find(|own| own.kind == Kind::Variable && !own.r#type.is_const()) {
            let problem =
                "the declaration of this static variable names a local one; write its size or value with constants";
            return Err(Fault::new(variable.at, problem));
        }
        self.keep_local(mark);
        Ok(false)
    }

    /// Whether a function's body follows its declarator, perhaps after the types of its parameters in the old style.
    fn starts_function(&self, name: usize) -> bool {
        let is_old_style = self.program.text(name + 1) == "("
            && is_name(self.program.text(name + 2))
            && among(self.program.text(name + 3), ", )");
        self.peek(0) == "{" || (is_old_style && !self.in_function() && self.starts_declaration())
    }

    fn function(&mut self, specifiers: &Specifiers, start: usize, name: usize, declarator: Declarator) -> Reading<()> {
        if self.in_function() {
            let nested = self.create(name, Kind::Function, Home::Local);
            self.bind(name, nested);
            return self.block(declarator.parameters);
        }
        let r#type = declarator.r#type(specifiers);
        let entity = Some(self.declare(name, specifiers, &r#type));
        let (index, end) = (self.program.items.len(), self.at);
        let (role, source, specifiers) = (Role::Definition, self.source, specifiers.tokens.clone());
        self.add_item(Item { role, entity, source, specifiers, declarator: start..end, name, value: end..end }, r#type);
        self.in_block(declarator.parameters, |parser| {
            while parser.starts_declaration() {
                parser.declaration()?;
            }
            if parser.peek(0) != "{" {
                return Err(Fault::new(parser.position(end - 1), "this function has no body; is a `;` missing?"));
            }
            parser.block(Scope::new())
        })?;
        self.program.items[index].value.end = self.at;
        Ok(())
    }
}
