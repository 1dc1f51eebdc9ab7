//! Macros, and their expansion.

use std::collections::HashMap;
use std::rc::Rc;

use super::tokens::{Position, Token, is_word, lines, quoted, spelling, text, tokens};
use super::{DEEPEST, Fault, Reading};
use crate::code::CodeFile;

/// The most tokens that the expansion of one stretch of text may make on its way.
const MOST_TOKENS: usize = 1 << 22;

pub(super) struct Macro {
    /// None unless it is called like a function.
    parameters: Option<Vec<Rc<str>>>,
    /// Whether the last parameter takes all remaining arguments.
    is_variadic: bool,
    body: Vec<Token>,
}

#[derive(Default)]
pub(super) struct Macros(pub HashMap<Rc<str>, Macro>);

impl Macros {
    /// Defines a macro from what follows `#define`. None if that is not a definition.
    pub fn define(&mut self, line: &[Token]) -> Option<()> {
        let (name, mut body) = line.split_first().filter(|(name, _)| is_word(&name.text))?;
        let (mut parameters, mut is_variadic) = (None, false);
        if body.first().is_some_and(|open| open.is("(") && !open.follows_space) {
            let close = body.iter().position(|token| token.is(")"))?;
            let listed = body[1..close].split(|token| token.is(",")).filter_map(<[Token]>::first);
            let name = |token: &Token| if token.is("...") { "__VA_ARGS__".into() } else { token.text.clone() };
            parameters = Some(listed.map(name).collect());
            is_variadic = body[close - 1].is("...");
            body = &body[close + 1..];
        }
        self.0.insert(name.text.clone(), Macro { parameters, is_variadic, body: body.to_vec() });
        Some(())
    }

    /// Defines those of a text with lines of `name value`.
    pub fn define_all(&mut self, definitions: &str) {
        lines(&tokens(definitions, Position::NOWHERE.file)).for_each(|line| _ = self.define(line));
    }
}

/// What is still to be read, last first.
enum Input {
    Token(Token),
    /// The innermost macro ends here.
    End,
}

pub(super) struct Expander<'a> {
    /// The first that has a name gives its macro.
    tables: &'a [&'a Macros],
    files: &'a [CodeFile],
    counter: &'a mut usize,
    /// Whether `defined` is an operator.
    in_condition: bool,
    /// The macros that are being expanded.
    active: Vec<Rc<str>>,
    made: usize,
    depth: usize,
}

impl<'a> Expander<'a> {
    /// `counter` is the next value of `__COUNTER__`.
    pub fn new(tables: &'a [&'a Macros], files: &'a [CodeFile], counter: &'a mut usize, in_condition: bool) -> Self {
        Self { tables, files, counter, in_condition, active: Vec::new(), made: 0, depth: 0 }
    }

    /// The tokens without macros. What a macro gives is on the line of its name.
    pub fn expand(&mut self, tokens: &[Token]) -> Reading<Vec<Token>> {
        let (mut input, mut output) = (Vec::from_iter(tokens.iter().rev().cloned().map(Input::Token)), Vec::new());
        while let Some(token) = self.next(&mut input) {
            if self.in_condition && token.is("defined") {
                output.push(self.defined(&token, &mut input)?);
                continue;
            }
            let Some(found) = self.find(&token.text).filter(|_| !token.is_spent) else {
                output.push(self.built_in(token));
                continue;
            };
            let is_called = input.iter().rev().find_map(|next| match next {
                Input::Token(next) => Some(next.is("(")),
                Input::End => None,
            });
            let arguments = match &found.parameters {
                None => Vec::new(),
                Some(parameters) if is_called == Some(true) => {
                    self.arguments(&token, parameters.len(), found.is_variadic, &mut input)?
                }
                Some(_) => {
                    output.push(token);
                    continue;
                }
            };
            self.depth += 1;
            if self.depth > DEEPEST || self.made > MOST_TOKENS {
                return Err(Fault::new(token.at, "the macros here nest too deeply or grow too large; simplify them"));
            }
            let mut body = self.substituted(found, &found.body, &arguments)?;
            self.depth -= 1;
            self.made += body.len() + 1;
            body.iter_mut().take(1).for_each(|first| first.follows_space = token.follows_space);
            input.push(Input::End);
            input.extend(body.into_iter().rev().map(|made| Input::Token(Token { at: token.at, ..made })));
            self.active.push(token.text);
        }
        Ok(output)
    }

    fn find(&self, name: &str) -> Option<&'a Macro> {
        self.tables.iter().find_map(|table| table.0.get(name))
    }

    fn next(&mut self, input: &mut Vec<Input>) -> Option<Token> {
        loop {
            match input.pop()? {
                Input::End => _ = self.active.pop(),
                Input::Token(token) => {
                    return Some(Token { is_spent: token.is_spent || self.active.contains(&token.text), ..token });
                }
            }
        }
    }

    fn built_in(&mut self, token: Token) -> Token {
        let text = match &*token.text {
            "__LINE__" => token.at.line.to_string(),
            "__FILE__" => quoted(self.files.get(token.at.file).map_or("", |file| &file.name)),
            "__COUNTER__" => std::mem::replace(self.counter, *self.counter + 1).to_string(),
            _ => return token,
        };
        Token { text: text.into(), ..token }
    }

    fn defined(&mut self, operator: &Token, input: &mut Vec<Input>) -> Reading<Token> {
        let mut name = self.next(input);
        if name.as_ref().is_some_and(|open| open.is("(")) {
            name = self.next(input).filter(|_| self.next(input).is_some_and(|close| close.is(")")));
        }
        let name = name.ok_or_else(|| Fault::new(operator.at, "`defined` has no name; write `defined(NAME)`"))?;
        Ok(Token::new(if self.find(&name.text).is_some() { "1" } else { "0" }, operator.at))
    }

    fn arguments(
        &mut self,
        name: &Token,
        wanted: usize,
        is_variadic: bool,
        input: &mut Vec<Input>,
    ) -> Reading<Vec<Vec<Token>>> {
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0);
        self.next(input);
        loop {
            let unclosed = || Fault::new(name.at, format!("the `(` after `{}` is not closed; add the `)`", name.text));
            let token = self.next(input).ok_or_else(unclosed)?;
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            if depth < 0 {
                break;
            }
            if depth == 0 && token.is(",") && !(is_variadic && arguments.len() + 1 == wanted) {
                arguments.push(std::mem::take(&mut argument));
            } else {
                argument.push(token);
            }
        }
        if wanted > 0 || !argument.is_empty() {
            arguments.push(argument);
        }
        if is_variadic && arguments.len() + 1 == wanted {
            arguments.push(Vec::new());
        }
        if arguments.len() != wanted {
            let problem = format!("the macro `{}` takes {wanted} arguments, but has {}", name.text, arguments.len());
            return Err(Fault::new(name.at, problem));
        }
        Ok(arguments)
    }

    /// `body`, which is the macro's or a part of it, with the arguments in it.
    fn substituted(&mut self, found: &Macro, body: &[Token], arguments: &[Vec<Token>]) -> Reading<Vec<Token>> {
        let parameter = |i: usize| found.parameters.iter().flatten().position(|name| **name == *text(body, i));
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        // Whether a `##` came last, and whether what came before it had no tokens.
        let (mut pastes, mut was_empty) = (false, true);
        let (mut output, mut i) = (Vec::<Token>::new(), 0);
        while let Some(token) = body.get(i) {
            let (own, next) = (parameter(i), parameter(i + 1));
            i += 1;
            let mut piece = match (&*token.text, own, next) {
                ("##", ..) => {
                    pastes = true;
                    continue;
                }
                ("#", _, Some(next)) => {
                    i += 1;
                    vec![Token::new(&quoted(&spelling(&arguments[next])), token.at)]
                }
                ("__VA_OPT__", ..) if found.is_variadic && text(body, i) == "(" => {
                    let end = super::tokens::closing(body, i).unwrap_or(body.len());
                    let inner = &body[std::mem::replace(&mut i, end + 1) + 1..end];
                    let has_more = arguments.last().is_some_and(|rest| !rest.is_empty());
                    self.substituted(found, if has_more { inner } else { &[] }, arguments)?
                }
                (_, Some(own), _) if pastes || text(body, i) == "##" => arguments[own].clone(),
                (_, Some(own), _) => match &expanded[own] {
                    Some(known) => known.clone(),
                    None => expanded[own].insert(self.expand(&arguments[own])?).clone(),
                },
                _ => vec![token.clone()],
            };
            piece.iter_mut().take(1).for_each(|first| first.follows_space = token.follows_space);
            let is_empty = piece.is_empty() && (was_empty || !pastes);
            if let Some(last) = output.last_mut().filter(|_| pastes && !was_empty) {
                // As in GCC, `, ## __VA_ARGS__` drops the comma if there are no arguments.
                if last.is(",") && found.is_variadic && own == Some(arguments.len() - 1) {
                    output.truncate(output.len() - usize::from(piece.is_empty()));
                } else if !piece.is_empty() {
                    (last.text, last.is_spent) = (format!("{}{}", last.text, piece.remove(0).text).into(), false);
                }
            }
            output.append(&mut piece);
            (pastes, was_empty) = (false, is_empty);
        }
        Ok(output)
    }
}
