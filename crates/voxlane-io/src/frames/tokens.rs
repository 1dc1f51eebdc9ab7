//! Cutting the names of frames into words and numbers, and the order in which people sort those.

use std::collections::HashMap;

/// A run of letters, or a number.
pub(super) struct Token<'a> {
    /// The punctuation before it.
    pub lead: &'a str,
    /// The word, or the number's digits up to any decimal mark.
    pub text: &'a str,
    pub decimals: &'a str,
    pub is_negative: bool,
}

impl Token<'_> {
    pub fn is_number(&self) -> bool {
        self.text.starts_with(|letter: char| letter.is_ascii_digit())
    }

    /// Appends bytes that sort words without regard to case, and numbers by their value.
    pub fn append_key(&self, key: &mut Vec<u8>) {
        if !self.is_number() {
            return key.extend(self.text.to_ascii_lowercase().bytes());
        }
        let whole = self.text.trim_start_matches('0');
        let digits = whole.bytes().chain(self.decimals.trim_end_matches('0').bytes());
        let size = [u8::try_from(whole.len()).unwrap_or(u8::MAX)].into_iter().chain(digits).chain([0]);
        key.extend([b'0', u8::from(!self.is_negative)]);
        key.extend(size.map(|byte| if self.is_negative { !byte } else { byte }));
    }

    /// It as a name has it, without the punctuation before it.
    pub fn spelled(&self) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        [sign, self.text, if self.decimals.is_empty() { "" } else { "." }, self.decimals].concat()
    }
}

/// Bytes that sort as people sort names.
pub(super) fn natural_key(tokens: &[Token<'_>]) -> Vec<u8> {
    let mut key = Vec::new();
    for token in tokens {
        key.extend(token.lead.bytes());
        token.append_key(&mut key);
    }
    key
}

/// The tokens of each name. Only all names together tell a sign from a hyphen, and a decimal mark from a separator.
pub(super) fn split(names: &[String]) -> Vec<Vec<Token<'_>>> {
    let mut all = Vec::from_iter(names.iter().map(|name| runs(name)));
    join_decimals(&mut all);
    take_signs(&mut all);
    all
}

fn runs(mut name: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(start) = name.find(char::is_alphanumeric) {
        let (lead, rest) = name.split_at(start);
        let is_number = rest.starts_with(|letter: char| letter.is_ascii_digit());
        let end = rest.find(|letter: char| !letter.is_alphanumeric() || letter.is_ascii_digit() != is_number);
        let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
        tokens.push(Token { lead, text, decimals: "", is_negative: false });
        name = after;
    }
    tokens
}

/// Two numbers with a point or a comma between them are one, unless they are part of a longer chain, as in a date, or
/// the second counts, as in `1.9` and `1.10`.
fn join_decimals(all: &mut [Vec<Token<'_>>]) {
    let is_tied = |tokens: &[Token<'_>], at: usize| {
        let is_after_mark = |token: &Token<'_>| token.is_number() && [".", ","].contains(&token.lead);
        at > 0 && tokens.get(at).is_some_and(is_after_mark) && tokens[at - 1].is_number()
    };
    let places = |tokens: &[Token<'_>]| {
        let is_fraction = |&at: &usize| is_tied(tokens, at) && !is_tied(tokens, at - 1) && !is_tied(tokens, at + 1);
        Vec::from_iter((1..tokens.len()).rev().filter(is_fraction))
    };
    let mut fractions: HashMap<usize, Vec<&str>> = HashMap::new();
    for tokens in all.iter() {
        places(tokens).into_iter().for_each(|at| fractions.entry(at).or_default().push(tokens[at].text));
    }
    fractions.retain(|_, found| {
        let shortest = found.iter().map(|digits| digits.len()).min().unwrap_or(0);
        !found.iter().any(|digits| digits.len() > shortest && digits.ends_with('0'))
    });
    for tokens in all {
        for at in places(tokens).into_iter().filter(|at| fractions.contains_key(at)) {
            tokens[at - 1].decimals = tokens.remove(at).text;
        }
    }
}

/// A hyphen is a sign where other names have the number without it, as `z-1` has beside `z1`. If all have it, it is one
/// only after other punctuation and before numbers that are not padded, as in `z_-2`.
fn take_signs(all: &mut [Vec<Token<'_>>]) {
    for at in 0..all.iter().map(Vec::len).max().unwrap_or(0) {
        let numbers = || all.iter().filter_map(|tokens| tokens.get(at)).filter(|token| token.is_number());
        let mut leads = Vec::from_iter(numbers().map(|token| token.lead.trim_end_matches('+')));
        leads.sort_unstable();
        leads.dedup();
        let is_padded = numbers().any(|token| token.text.len() > 1 && token.text.starts_with('0'));
        for tokens in all.iter_mut().filter(|tokens| tokens.get(at).is_some_and(Token::is_number)) {
            let Some(lead) = tokens[at].lead.strip_suffix('-') else { continue };
            let is_set_off = !is_padded && (lead.ends_with(['_', '=', ' ', '(']) || (at == 0 && lead.is_empty()));
            if leads.binary_search(&lead).is_ok() || is_set_off {
                tokens[at].lead = lead;
                tokens[at].is_negative = true;
            }
        }
        for token in all.iter_mut().filter_map(|tokens| tokens.get_mut(at)) {
            token.lead = token.lead.trim_end_matches('+');
        }
    }
}
