//! C source as tokens, before preprocessing.

/// A word, a number, a literal, or one character of punctuation.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    /// Its first byte in the source.
    pub at: usize,
    /// Whether it is part of a preprocessor directive.
    pub in_directive: bool,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| in_word(first) && !first.is_ascii_digit())
    }

    /// Its line in `source`, from 1.
    pub fn line(&self, source: &str) -> usize {
        source[..self.at].matches('\n').count() + 1
    }
}

fn in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// The length of `text` up to and with the first unescaped `end`, or up to the end of the line.
fn until(text: &str, end: u8) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() && bytes[at] != b'\n' {
        match bytes[at] {
            b'\\' if bytes[at + 1..].starts_with(b"\r\n") => at += 3,
            b'\\' if end != b'\n' || bytes.get(at + 1) == Some(&b'\n') => at += 2,
            byte if byte == end => return at + 1,
            _ => at += 1,
        }
    }
    at.min(bytes.len())
}

pub(super) fn tokens(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut at, mut in_directive) = (Vec::new(), 0, false);
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (until(rest, b'\n'), false),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map_or(rest.len(), |end| end + 4), false),
            '\\' if rest.starts_with("\\\n") => (2, false),
            '\\' if rest.starts_with("\\\r\n") => (3, false),
            '"' | '\'' => (until(rest, first as u8), true),
            _ if in_word(first) => (rest.find(|next| !in_word(next)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        in_directive = first == '#' || (in_directive && first != '\n');
        if is_token {
            tokens.push(Token { text: &rest[..length], at, in_directive });
        }
        at += length;
    }
    tokens
}

/// `source` with each `(at, length, text)` put in place of `length` bytes at `at`.
pub(super) fn edited(source: &str, mut edits: Vec<(usize, usize, String)>) -> String {
    edits.sort();
    let (mut result, mut done) = (String::new(), 0);
    for (at, length, text) in edits {
        result += &source[done..at];
        result += &text;
        done = at + length;
    }
    result + &source[done..]
}
