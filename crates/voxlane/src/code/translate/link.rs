//! Joining the sources of a program, and keeping what its entry needs.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::program::{Home, Item, Kind, Program, Role};
use super::{Fault, Reading};
use crate::code::CodeFile;

/// A number for each key, which is the same for equal keys.
fn classes<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut first = HashMap::new();
    keys.enumerate().map(|(i, key)| *first.entry(key).or_insert(i)).collect()
}

impl Program {
    /// Gives each entity its items. Sources from number `own_sources` on are the library, which yields to the user's.
    pub fn link(&mut self, own_sources: usize) {
        for (index, item) in self.items.iter().enumerate() {
            if let Some(entity) = item.entity.map(|entity| &mut self.entities[entity]) {
                entity.items.push(index);
                entity.is_defined |= item.role == Role::Members;
            }
        }
        for entity in &mut self.entities {
            let items = &self.items;
            let defines = |&item: &usize| items[item].role != Role::Declaration;
            if let Some(first) = entity.items.iter().copied().find(defines) {
                entity.items.retain(|&item| (items[item].source < own_sources) == (items[first].source < own_sources));
            }
            entity.items.sort_by_key(|item| (!defines(item), items[*item].role == Role::Tentative));
        }
        // A function may be called without a prototype, and the library's prototypes are in the system's headers.
        for &i in &self.undeclared {
            let is_function = |&entity: &usize| self.entities[entity].kind == Kind::Function;
            self.meanings[i] = self.externals.get(&self.tokens[i].text).copied().filter(is_function);
        }
        self.merge_types();
    }

    /// For each struct under a `#pragma pack`, the pragmas of its source that hold there.
    fn packings(&self) -> HashMap<usize, Vec<&str>> {
        let mut packings = HashMap::new();
        for source in self.items.chunk_by(|a, b| a.source == b.source) {
            let mut pragmas: Vec<&str> = Vec::new();
            for item in source {
                match (self.text(item.name), item.entity) {
                    ("#pragma pack()", _) if !pragmas.iter().any(|own| own.contains("push")) => pragmas.clear(),
                    (text, _) if text.starts_with("#pragma pack") && text.contains("pop") => {
                        pragmas.truncate(pragmas.iter().rposition(|own| own.contains("push")).unwrap_or(0));
                    }
                    (text, _) if text.starts_with("#pragma pack") => pragmas.push(text),
                    ("{", Some(tag)) if !pragmas.is_empty() => _ = packings.insert(tag, pragmas.clone()),
                    _ => {}
                }
            }
        }
        packings
    }

    /// Makes one type of those that several sources define alike, as they do by including one header.
    fn merge_types(&mut self) {
        let all = 0..self.entities.len();
        let is_shared = |entity: usize| {
            self.entities[entity].home == Home::File
                && !matches!(self.entities[entity].kind, Kind::Function | Kind::Variable)
        };
        // A tag without members stands for the first of its name that has some.
        let mut defined = HashMap::new();
        for (index, entity) in self.entities.iter().enumerate().filter(|(i, own)| is_shared(*i) && own.is_defined) {
            defined.entry((&entity.name, entity.kind)).or_insert(index);
        }
        let model = |index: usize| match &self.entities[index] {
            entity if entity.is_defined || !is_shared(index) => index,
            entity => defined.get(&(&entity.name, entity.kind)).copied().unwrap_or(index),
        };
        let tokens = Vec::from_iter(all.clone().map(|entity| {
            self.definition(entity).filter(|_| is_shared(entity)).map_or(Vec::new(), |item| self.whole(item))
        }));
        let packings = self.packings();
        let mut class = classes(all.clone().map(model).map(|entity| {
            let mut spelling = Vec::from_iter(tokens[entity].iter().map(|&i| self.text(i)));
            // A struct without a tag is known by the name that follows it.
            let is_nameless =
                matches!(self.entities[entity].kind, Kind::Tag(keyword) if *keyword == *self.entities[entity].name);
            spelling.extend(self.definition(entity).filter(|_| is_nameless).map(|item| self.text(item.specifiers.end)));
            (&self.entities[entity].name, spelling, packings.get(&entity), (!is_shared(entity)).then_some(entity))
        }));
        // Types that read alike still differ if what they name does.
        loop {
            let finer = classes(all.clone().map(model).map(|entity| {
                let mut named = Vec::from_iter(tokens[entity].iter().filter_map(|&i| self.meaning(i)));
                if let Kind::Constant(tag) = self.entities[entity].kind {
                    named.push(tag);
                }
                (class[entity], Vec::from_iter(named.into_iter().map(|named| class[named])))
            }));
            if finer == class {
                break;
            }
            class = finer;
        }
        let same = Vec::from_iter(class.into_iter().map(model));
        self.meanings.iter_mut().flatten().for_each(|entity| *entity = same[*entity]);
    }

    /// The function that is called, which is `static` only if no other has the name.
    pub fn entry(&self, name: &str) -> Option<usize> {
        let fits = |&entity: &usize| {
            let entity = &self.entities[entity];
            *entity.name == *name && entity.kind == Kind::Function && entity.is_defined
        };
        self.externals.get(name).copied().into_iter().chain(0..self.entities.len()).find(fits)
    }

    /// The items that these functions need, in their order. So a `main`, and all that only it uses, is left out.
    pub fn needed(&self, functions: &[usize], files: &[CodeFile]) -> Reading<Vec<usize>> {
        let mut items = Vec::from_iter((0..self.items.len()).filter(|&item| self.items[item].entity.is_none()));
        let named = |item: usize| self.whole(&self.items[item]).into_iter().filter_map(|i| self.meaning(i));
        let mut open = Vec::from_iter(items.iter().flat_map(|&item| named(item)).chain(functions.iter().copied()));
        let mut reached = HashSet::new();
        while let Some(entity) = open.pop() {
            if !reached.insert(entity) {
                continue;
            }
            if let Kind::Constant(tag) = self.entities[entity].kind {
                open.push(tag);
            }
            for item in self.distinct_items(entity, files)? {
                open.extend(named(item));
                items.push(item);
            }
        }
        items.sort_unstable();
        Ok(items)
    }

    /// An entity's items, without the copies of an inline function.
    fn distinct_items(&self, entity: usize, files: &[CodeFile]) -> Reading<Vec<usize>> {
        let entity = &self.entities[entity];
        let mut items = entity.items.clone();
        let is_inline = |item: &Item| item.specifiers.clone().any(|i| self.text(i).trim_matches('_') == "inline");
        while let [first, second, ..] = items[..]
            && entity.kind != Kind::Typedef
            && self.items[second].role == Role::Definition
        {
            let [first, second] = [first, second].map(|item| &self.items[item]);
            if !is_inline(first) && !is_inline(second) {
                let at = self.tokens[first.name].at;
                let other = format!("{}:{}", files.get(at.file).map_or("", |file| &file.name), at.line);
                let problem =
                    format!("`{}` is already defined at {other}; remove one, or make both static", entity.name);
                return Err(Fault::new(self.tokens[second.name].at, problem));
            }
            items.remove(1);
        }
        Ok(items)
    }

    /// Refuses what a GPU cannot run: functions that call themselves, and names that nothing defines.
    pub fn check_for_gpu(&self, items: &[usize]) -> Reading<()> {
        let mut calls = HashMap::new();
        for item in items.iter().map(|&item| &self.items[item]) {
            let Some(entity) = item.entity else { continue };
            if !self.entities[entity].is_defined {
                return Err(Fault::undefined(Some(self.tokens[item.name].at), &self.entities[entity].name));
            }
            let called = self.remaining(&item.value).into_iter().filter(|&i| self.text(i + 1) == "(");
            calls.entry(entity).or_insert_with(Vec::new).extend(called.filter_map(|i| self.meaning(i)));
        }
        let recurs = |function: usize| {
            let (mut reached, mut open) = (HashSet::new(), vec![function]);
            while let Some(caller) = open.pop() {
                open.extend(calls.get(&caller).into_iter().flatten().filter(|&&callee| reached.insert(callee)));
            }
            reached.contains(&function)
        };
        let mut definitions = items.iter().map(|&item| &self.items[item]).filter(|item| item.role == Role::Definition);
        let problem = "this function is recursive, and a GPU's stack does not grow; use a loop, or the device cpu";
        let recursive = definitions.find(|item| item.entity.is_some_and(recurs));
        recursive.map_or(Ok(()), |item| Err(Fault::new(self.tokens[item.name].at, problem)))
    }
}
