//! C source as tokens.

use std::rc::Rc;

/// A line of one of the code's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::code) struct Position {
    pub file: usize,
    /// From 1.
    pub line: usize,
}

impl Position {
    /// That of text which is not the user's.
    pub const NOWHERE: Self = Self { file: 999_999, line: 1 };
}

/// A word, a number, a literal or an operator; or, after preprocessing, a whole `#pragma`.
#[derive(Clone, Debug)]
pub(super) struct Token {
    pub text: Rc<str>,
    pub at: Position,
    pub follows_space: bool,
    pub starts_line: bool,
    /// Whether it names a macro that was being expanded when it was read, and so stays as it is.
    pub is_spent: bool,
}

impl Token {
    pub fn new(text: &str, at: Position) -> Self {
        Self { text: text.into(), at, follows_space: true, starts_line: false, is_spent: false }
    }

    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }
}

/// The text of token `i`, or nothing beyond either end.
pub(super) fn text(tokens: &[Token], i: usize) -> &str {
    tokens.get(i).map_or("", |token| &token.text)
}

pub(super) fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| in_word(first) && !first.is_ascii_digit()) && !text.contains(['"', '\''])
}

/// Whether `word` is one of the words in `list`.
pub(super) fn among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// The tokens as they were written, with single spaces.
pub(super) fn spelling(tokens: &[Token]) -> String {
    let spelt = tokens.iter().flat_map(|token| [if token.follows_space { " " } else { "" }, &token.text]);
    String::from_iter(spelt).trim_start().into()
}

/// A string literal that holds `text`.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " "))
}

/// The index of the bracket that closes the one at `open`.
pub(super) fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&i| {
        depth += i32::from(matches!(text(tokens, i), "(" | "[" | "{"));
        depth -= i32::from(matches!(text(tokens, i), ")" | "]" | "}"));
        depth == 0
    })
}

/// The tokens of each line.
pub(super) fn lines(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

fn in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// The length of the literal that `text` starts with, or of the line if it does not end.
fn literal(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at] == bytes[0] {
            return at + 1;
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

fn number(text: &str) -> usize {
    let is_sign = |at: usize, next| matches!(next, '+' | '-') && text[..at].ends_with(['e', 'E', 'p', 'P']);
    let end = text.char_indices().find(|&(at, next)| !(in_word(next) || next == '.' || is_sign(at, next)));
    end.map_or(text.len(), |(at, _)| at)
}

/// The length of the token that `text` starts with.
fn token_length(text: &str, first: char) -> usize {
    const OPERATORS: [&str; 23] = [
        "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=",
        "%=", "&=", "|=", "^=", "##",
    ];
    if text.strip_prefix('.').unwrap_or(text).starts_with(|next: char| next.is_ascii_digit()) {
        return number(text);
    }
    let (word, rest) = text.split_at(text.find(|next| !in_word(next)).unwrap_or(text.len()));
    if rest.starts_with(['"', '\'']) && matches!(word, "" | "L" | "u" | "U" | "u8") {
        return word.len() + literal(rest);
    }
    if !word.is_empty() {
        return word.len();
    }
    OPERATORS.iter().find(|operator| text.starts_with(*operator)).map_or(first.len_utf8(), |operator| operator.len())
}

/// The source with each line that ends in a backslash joined to the next, and the offset at which each line starts.
fn spliced(source: &str) -> (String, Vec<usize>) {
    let (mut text, mut starts) = (String::new(), Vec::new());
    for line in source.lines() {
        starts.push(text.len());
        match line.trim_end_matches([' ', '\t']).strip_suffix('\\') {
            Some(start) => text += start,
            None => text.extend([line, "\n"]),
        }
    }
    (text, starts)
}

pub(super) fn tokens(source: &str, file: usize) -> Vec<Token> {
    let (source, starts) = spliced(source);
    let (mut tokens, mut offset, mut follows_space, mut starts_line) = (Vec::new(), 0, true, true);
    while let Some(first) = source[offset..].chars().next() {
        let rest = &source[offset..];
        let blank = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            // Editors for DOS ended a file with this.
            '\x1a' => 1,
            _ if first.is_whitespace() => first.len_utf8(),
            _ => 0,
        };
        if blank > 0 {
            starts_line |= first == '\n';
            follows_space = true;
            offset += blank;
            continue;
        }
        let at = Position { file, line: starts.partition_point(|&start| start <= offset) };
        let length = token_length(rest, first);
        tokens.push(Token { follows_space, starts_line, ..Token::new(&rest[..length], at) });
        (follows_space, starts_line) = (false, false);
        offset += length;
    }
    tokens
}
