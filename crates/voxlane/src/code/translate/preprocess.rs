//! The directives of one source file and its headers.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::macros::{Expander, Macros};
use super::tokens::{Position, Token, closing, is_word, lines, spelling, text, tokens};
use super::{DEEPEST, Fault, Reading, Target, condition, headers};
use crate::code::{CodeFile, Form};

/// The most tokens in the files that one source includes, each counted as often as it is read.
const MOST_TOKENS: usize = 1 << 24;

/// What the sources of a program share.
pub(super) struct Surroundings<'a> {
    pub files: &'a [CodeFile],
    pub form: Form,
    pub target: Target<'a>,
    /// The headers that are left to the system's compiler, and where each is first included.
    pub system_headers: Vec<(String, Position)>,
    /// That compiler's macros after each list of headers.
    pub system_macros: HashMap<Vec<String>, Rc<Macros>>,
}

/// An `#if` that has not ended.
struct Branch {
    at: Position,
    is_taken: bool,
    /// Whether the branches that follow are left out, whatever their conditions.
    is_settled: bool,
}

struct Preprocessor<'a, 's> {
    around: &'s mut Surroundings<'a>,
    macros: Macros,
    counter: usize,
    system_headers: Vec<String>,
    /// The files with `#pragma once` that have been read.
    once: HashSet<usize>,
    read: usize,
    /// Text whose macros are not expanded yet.
    pending: Vec<Token>,
    output: Vec<Token>,
}

/// The tokens of a source, which has the number `file`.
pub(super) fn preprocess(around: &mut Surroundings<'_>, source: &str, file: usize) -> Reading<Vec<Token>> {
    let mut macros = Macros::default();
    if !matches!(around.target, Target::Cpu(_)) {
        macros.define_all(&headers::predefined());
    }
    if around.form == Form::Frame {
        macros.define_all("RAND_MAX 2147483647");
    }
    let mut preprocessor = Preprocessor {
        around,
        macros,
        counter: 0,
        system_headers: Vec::new(),
        once: HashSet::new(),
        read: 0,
        pending: Vec::new(),
        output: Vec::new(),
    };
    preprocessor.file(source, file, 0)?;
    preprocessor.flush().map(|()| preprocessor.output)
}

/// The headers that a text may include, with their quotes or brackets: whatever the conditions, and also through macros.
pub(in crate::code) fn possible_headers(source: &str) -> Vec<String> {
    let all = tokens(source, 0);
    let mut names = Vec::new();
    for line in lines(&all).filter(|line| line[0].is("#")) {
        let start = match text(line, 1) {
            "include" => Some(2),
            "define" => Some(3).filter(|_| spelling(line).trim_end_matches(['"', '>']).ends_with(".h")),
            _ => line.iter().position(|token| token.is("__has_include")).map(|i| i + 2),
        };
        names.extend(start.and_then(|start| header_name(line.get(start..)?)));
    }
    names
}

/// The `"name"` or `<name>` that the tokens start with.
fn header_name(tokens: &[Token]) -> Option<String> {
    match text(tokens, 0) {
        "<" => Some(spelling(&tokens[..=tokens.iter().position(|token| token.is(">"))?])),
        name => (name.len() > 2 && name.starts_with('"') && name.ends_with('"')).then(|| name.into()),
    }
}

impl Preprocessor<'_, '_> {
    fn file(&mut self, source: &str, file: usize, depth: usize) -> Reading<()> {
        let (all, mut branches) = (tokens(source, file), Vec::<Branch>::new());
        self.read += all.len();
        for line in lines(&all) {
            let (is_live, at) = (branches.last().is_none_or(|branch| branch.is_taken), line[0].at);
            if !line[0].is("#") {
                self.pending.extend_from_slice(if is_live { line } else { &[] });
                continue;
            }
            let (directive, rest) = (text(line, 1), line.get(2..).unwrap_or_default());
            let stray = || Fault::new(at, format!("this `#{directive}` has no `#if`; remove it"));
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let is_taken = is_live && self.holds(directive, rest, at)?;
                    branches.push(Branch { at, is_taken, is_settled: is_taken || !is_live });
                }
                "elif" | "elifdef" | "elifndef" | "else" => {
                    let branch = branches.last_mut().ok_or_else(stray)?;
                    branch.is_taken = !branch.is_settled && (directive == "else" || self.holds(directive, rest, at)?);
                    branch.is_settled |= branch.is_taken;
                }
                "endif" => _ = branches.pop().ok_or_else(stray)?,
                _ if is_live => self.directive(directive, rest, at, depth)?,
                _ => {}
            }
        }
        branches.last().map_or(Ok(()), |branch| Err(Fault::new(branch.at, "this has no `#endif`; add it")))
    }

    fn directive(&mut self, directive: &str, rest: &[Token], at: Position, depth: usize) -> Reading<()> {
        self.flush()?;
        match directive {
            "define" => {
                let wrong = || Fault::new(at, "this defines no macro; write `#define NAME value`");
                self.macros.define(rest).ok_or_else(wrong)?;
            }
            "undef" => _ = self.macros.0.remove(text(rest, 0)),
            "include" => self.include(rest, at, depth)?,
            "pragma" if text(rest, 0) == "once" => _ = self.once.insert(at.file),
            "pragma" => self.output.push(Token::new(&format!("#pragma {}", spelling(rest)), at)),
            "error" if matches!(self.around.target, Target::Any) => {}
            "error" => return Err(Fault::new(at, format!("#error {}", spelling(rest)))),
            "warning" | "line" | "ident" => {}
            _ if !is_word(directive) => {}
            _ => return Err(Fault::new(at, format!("`#{directive}` is not a directive of C; correct or remove it"))),
        }
        Ok(())
    }

    fn flush(&mut self) -> Reading<()> {
        let pending = std::mem::take(&mut self.pending);
        for token in Expander::new(&[&self.macros], self.around.files, &mut self.counter, false).expand(&pending)? {
            self.output.push(token);
            if let [.., operator, _, argument, close] = &self.output[..]
                && operator.is("_Pragma")
                && close.is(")")
            {
                let words = argument.text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default();
                let pragma = Token::new(&format!("#pragma {}", words.replace("\\\"", "\"")), operator.at);
                self.output.splice(self.output.len() - 4.., [pragma]);
            }
        }
        Ok(())
    }

    /// The file that a header's name stands for in the file `from`.
    fn local_header(&self, name: &str, from: usize) -> Option<usize> {
        let files = self.around.files;
        let mut known = files.get(from).into_iter().flat_map(|file| &file.includes);
        known.find(|include| include.0 == name).map(|include| include.1)
    }

    fn include(&mut self, rest: &[Token], at: Position, depth: usize) -> Reading<()> {
        let (name, from) = match header_name(rest) {
            Some(name) => (name, at.file..at.file + 1),
            None => {
                let expanded =
                    Expander::new(&[&self.macros], self.around.files, &mut self.counter, false).expand(rest)?;
                let wrong = || Fault::new(at, "this names no header; write `#include \"name.h\"`");
                // The name was looked for from the file that defines the macro.
                (header_name(&expanded).ok_or_else(wrong)?, 0..self.around.files.len())
            }
        };
        let Some(file) = from.into_iter().find_map(|from| self.local_header(&name, from)) else {
            return self.include_system_header(name, at);
        };
        if depth > DEEPEST || self.read > MOST_TOKENS {
            return Err(Fault::new(at, "the headers include each other without end; start each with `#pragma once`"));
        }
        let files = self.around.files;
        if self.once.contains(&file) { Ok(()) } else { self.file(&files[file].text, file, depth + 1) }
    }

    fn include_system_header(&mut self, name: String, at: Position) -> Reading<()> {
        let bare = &name[1..name.len() - 1];
        match (self.around.target, headers::macros(bare)) {
            (Target::Cpu(_), _) => {
                if bare == "assert.h" && self.macros.0.contains_key("NDEBUG") {
                    self.macros.define_all("assert(...) ((void)0)");
                }
                if self.around.system_headers.iter().all(|known| known.0 != name) {
                    self.around.system_headers.push((name.clone(), at));
                }
                if !self.system_headers.contains(&name) {
                    self.system_headers.push(name);
                }
            }
            (_, Some(macros)) => self.macros.define_all(macros),
            (Target::Gpu, None) if name.starts_with('"') => {
                return Err(Fault::new(at, format!("{bare} is not found; add its folder to include_dirs")));
            }
            // What the code needs from it is reported where it is used.
            (_, None) => {}
        }
        Ok(())
    }

    /// The macros of the system's compiler. It expands them itself, so only conditions need them.
    fn system_macros(&mut self, condition: &[Token]) -> Rc<Macros> {
        // Asking takes a run of the compiler, which a header's guard is not worth.
        let is_guard = |name: &str| !name.starts_with('_') && name.trim_end_matches('_').ends_with("_H");
        let (Target::Cpu(ask), false) = (self.around.target, matches!(condition, [name] if is_guard(&name.text)))
        else {
            return Rc::default();
        };
        let known = self.around.system_macros.entry(self.system_headers.clone()).or_insert_with(|| {
            let mut macros = Macros::default();
            macros.define_all(&ask(&self.system_headers));
            Rc::new(macros)
        });
        known.clone()
    }

    fn holds(&mut self, directive: &str, rest: &[Token], at: Position) -> Reading<bool> {
        let wrong = || Fault::new(at, format!("the condition of this `#{directive}` cannot be read; correct it"));
        let system = self.system_macros(rest);
        if directive.ends_with("def") {
            let name = &rest.first().ok_or_else(wrong)?.text;
            let is_defined = self.macros.0.contains_key(name) || system.0.contains_key(name);
            return Ok(is_defined != directive.ends_with("ndef"));
        }
        let mut rest = rest.to_vec();
        while let Some(i) = (0..rest.len()).find(|&i| rest[i].is("__has_include") && text(&rest, i + 1) == "(") {
            let (name, end) = header_name(&rest[i + 2..]).zip(closing(&rest, i + 1)).ok_or_else(wrong)?;
            let has =
                self.local_header(&name, at.file).is_some() || headers::macros(&name[1..name.len() - 1]).is_some();
            rest.splice(i..=end, [Token::new(if has { "1" } else { "0" }, at)]);
        }
        let tables = [&self.macros, &*system];
        let expanded = Expander::new(&tables, self.around.files, &mut self.counter, true).expand(&rest)?;
        condition::holds(&expanded).ok_or_else(wrong)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::compiler;

    #[test]
    fn macros_expand_as_in_the_system_s_preprocessor() {
        let (source, file) = (include_str!("../tests/macros.c"), tempfile::NamedTempFile::with_suffix(".c").unwrap());
        std::fs::write(&file, source).unwrap();
        let theirs = compiler::run(None, &["-E".into(), "-P".into(), file.path().into()]).unwrap().stdout;
        let ours = preprocess(&mut super::super::surroundings(&[], Form::Frame, Target::Gpu), source, 0).unwrap();
        let texts = |tokens: Vec<Token>| Vec::from_iter(tokens.into_iter().map(|token| token.text)).join(" ");
        assert_eq!(texts(ours), texts(tokens(&String::from_utf8(theirs).unwrap(), 0)));
    }
}
