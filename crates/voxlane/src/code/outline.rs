//! The variables and functions of C source, as far as they show without preprocessing.
//!
//! What is found here is not refused at once. A failing assertion is put on its line, so that the compiler reports it,
//! and only if no `#if` leaves it out.

use std::collections::{HashMap, HashSet};

use super::tokens::Token;

/// The texts of those assertions.
pub(super) const SHARED: &str = "voxlane_shared_variable";
pub(super) const RECURSIVE: &str = "voxlane_recursive_function";

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// The first token of each declaration of a static or global variable that is not constant.
    pub shared: Vec<Token<'a>>,
    /// A brace that is never closed.
    pub unclosed: Option<Token<'a>>,
    functions: Vec<Function<'a>>,
}

struct Function<'a> {
    name: &'a str,
    brace: Token<'a>,
    calls: Vec<&'a str>,
}

/// The index of the bracket that closes the one at `open`.
pub(super) fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&i| {
        depth += i32::from(matches!(tokens[i].text, "(" | "[" | "{"));
        depth -= i32::from(matches!(tokens[i].text, ")" | "]" | "}"));
        depth == 0
    })
}

/// Whether the declaration that `tokens` start with is plainly of a variable that can change.
fn declares_variable(tokens: &[Token<'_>], macros: &HashSet<&str>) -> bool {
    let (mut i, mut names, mut constant, mut tag) = (0, 0, false, false);
    while let Some(token) = tokens.get(i) {
        match token.text {
            // A function, or too involved to tell.
            "typedef" | "extern" | "(" => return false,
            ";" | "=" | "," | "[" => return names >= 2 && !constant,
            "const" => constant = true,
            // A table of strings is rarely declared constant itself.
            "*" => constant &= tokens[i - i.min(1)].text == "char",
            "{" => i = closing(tokens, i).unwrap_or(tokens.len()),
            "static" | "volatile" => {}
            text if macros.contains(text) => return false,
            _ => names += usize::from(token.is_word() && !tag),
        }
        tag = matches!(token.text, "struct" | "union" | "enum");
        i += 1;
    }
    false
}

/// The macros and types whose definitions hold a `const` or a `typedef`, which hides what a declaration is.
fn disguises<'a>(all: &[Token<'a>]) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for (i, token) in all.iter().enumerate() {
        let rest = &all[i + 1..];
        if token.text == "define" && token.in_directive {
            let mut body = rest.iter().take_while(|next| next.in_directive && next.text != "#");
            if body.any(|next| matches!(next.text, "const" | "typedef")) {
                names.insert(rest[0].text);
            }
        } else if token.text == "typedef" && rest.first().is_some_and(|next| next.text == "const") {
            names.extend(
                rest.iter()
                    .take_while(|next| next.text != ";")
                    .filter(|next| next.is_word())
                    .last()
                    .map(|name| name.text),
            );
        }
    }
    names
}

impl<'a> Outline<'a> {
    pub fn new(all: &[Token<'a>]) -> Self {
        let tokens: Vec<Token<'a>> = all.iter().copied().filter(|token| !token.in_directive).collect();
        let (mut outline, disguises) = (Self::default(), disguises(all));
        let (mut start, mut i) = (0, 0);
        while i < tokens.len() {
            if tokens[i].text == ";" {
                if declares_variable(&tokens[start..], &disguises) {
                    outline.shared.push(tokens[start]);
                }
                start = i + 1;
            } else if tokens[i].text == "{" {
                let Some(end) = closing(&tokens, i) else {
                    outline.unclosed = Some(tokens[i]);
                    break;
                };
                let head = &tokens[start..i];
                if head.last().is_some_and(|last| last.text == ")") && head.iter().all(|token| token.text != "=") {
                    outline.add_function(head, &tokens[i..=end], &disguises);
                    start = end + 1;
                }
                i = end;
            }
            i += 1;
        }
        outline
    }

    fn add_function(&mut self, head: &[Token<'a>], body: &[Token<'a>], disguises: &HashSet<&str>) {
        for i in (1..body.len()).filter(|&i| body[i].text == "static") {
            let first = body[..i].iter().rposition(|token| !token.is_word()).map_or(i, |before| before + 1);
            if body[first - 1].text != "[" && declares_variable(&body[first..], disguises) {
                self.shared.push(body[first]);
            }
        }
        let is_call = |three: &&[Token<'_>]| three[2].text == "(" && three[0].text != ".";
        let calls = body.windows(3).filter(is_call).map(|three| three[1].text).collect();
        let parameters = (1..head.len()).find(|&i| head[i].text == "(" && closing(head, i) == Some(head.len() - 1));
        if let Some(open) = parameters {
            self.functions.push(Function { name: head[open - 1].text, brace: body[0], calls });
        }
    }

    /// The opening brace of each function that `entry` reaches and that calls itself, directly or through others.
    pub fn recursive(&self, entry: &'a str) -> Vec<Token<'a>> {
        let calls: HashMap<_, _> = self.functions.iter().map(|function| (function.name, &function.calls)).collect();
        let reached_from = |name: &'a str| {
            let (mut reached, mut open) = (HashSet::new(), vec![name]);
            while let Some(name) = open.pop() {
                open.extend(calls.get(name).copied().into_iter().flatten().filter(|&&callee| reached.insert(callee)));
            }
            reached
        };
        let used = reached_from(entry);
        let recurs = |name| used.contains(name) && reached_from(name).contains(name);
        self.functions.iter().filter(|function| recurs(function.name)).map(|function| function.brace).collect()
    }
}
