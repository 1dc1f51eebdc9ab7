//! Rewriting C as C++ that means the same, token by token.

use std::collections::HashSet;

use super::tokens::{Token, among, closing, is_word, text};

/// The words that C++ reserves and C does not.
const RESERVED: &str = "and and_eq bitand bitor bool catch char8_t char16_t char32_t class co_await co_return co_yield \
    compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export false friend \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast \
    requires static_cast template this throw true try typeid typename using virtual xor xor_eq";
/// Makes such a word a name.
pub(super) const SUFFIX: &str = "_in_c_";

/// `is_own_function` tells the names of the functions that the program defines.
pub(super) fn adapt(all: &[Token], is_own_function: impl Fn(&str) -> bool) -> Vec<Token> {
    let mut texts = Vec::from_iter(all.iter().map(|token| respelt(&token.text)));
    enums_as_integers(all, &mut texts);
    compound_literals(all, &mut texts);
    void_pointers(all, &mut texts, is_own_function);
    all.iter().zip(texts).map(|(token, text)| Token::new(&text, token.at)).collect()
}

fn respelt(word: &str) -> String {
    match word {
        "restrict" | "register" | "auto" | "_Noreturn" => String::new(),
        "_Bool" => "bool".into(),
        "_Static_assert" => "static_assert".into(),
        "_Alignof" => "alignof".into(),
        "_Alignas" => "__align__".into(),
        _ if among(word, RESERVED) => format!("{word}{SUFFIX}"),
        _ => word.into(),
    }
}

/// In C, a variable of an enumerated type takes any integer, and can count.
fn enums_as_integers(all: &[Token], texts: &mut [String]) {
    for i in (0..all.len()).filter(|&i| all[i].is("enum") && is_word(text(all, i + 1))) {
        if !matches!(text(all, i + 2), "{" | "(") {
            (texts[i], texts[i + 1]) = ("int".into(), String::new());
        }
    }
}

/// `(struct point){1, 2}` becomes `literal<struct point>{1, 2}`.
fn compound_literals(all: &[Token], texts: &mut [String]) {
    for open in (1..all.len()).filter(|&i| all[i].is("(")) {
        let name = open + 1 + usize::from(matches!(text(all, open + 1), "struct" | "union"));
        // After any other word, these are a condition or parameters.
        let is_value = !is_word(text(all, open - 1)) || text(all, open - 1) == "return";
        if is_value && text(all, name + 1) == ")" && text(all, name + 2) == "{" && is_word(text(all, name)) {
            (texts[open], texts[name + 1]) = ("c_library::literal<".into(), ">".into());
        }
    }
}

/// The variables, members and functions that are or give a `void *` somewhere in the program.
fn void_names(all: &[Token]) -> HashSet<&str> {
    let mut names = HashSet::from(["void", "memcpy", "memmove", "memset", "bsearch"]);
    let mut types = vec!["void"];
    for i in 0..all.len() {
        let is_pointer =
            types[1..].contains(&text(all, i)) || (all[i].is("void") && among(text(all, i + 1), "* const"));
        let mut rest =
            (i + 1..all.len()).filter(|&j| !among(text(all, j), "* ( const restrict __restrict __restrict__"));
        // A cast has no name, and a comma may lead to another.
        while let Some(name) = is_pointer.then(|| rest.next()).flatten().filter(|&name| is_word(text(all, name))) {
            names.insert(text(all, name));
            if text(all, i.wrapping_sub(1)) == "typedef" {
                types.push(text(all, name));
            }
            if (text(all, name + 1), text(all, name + 2)) != (",", "*") {
                break;
            }
            rest.next();
        }
    }
    names
}

/// The end of the expression that starts at `start`, and whether it has one of `names` outside arguments and subscripts.
fn scan_value(all: &[Token], start: usize, names: &HashSet<&str>) -> (usize, bool) {
    let (mut i, mut depth, mut questions, mut has_name) = (start, 0, 0, false);
    loop {
        let is_call = is_word(text(all, i - 1)) && !among(text(all, i - 1), "return VOXLANE_OWN");
        match text(all, i) {
            "(" if !is_call => depth += 1,
            "(" | "[" | "{" => i = closing(all, i).unwrap_or(all.len()),
            ")" if depth > 0 => depth -= 1,
            "?" => questions += 1,
            ":" if questions > 0 => questions -= 1,
            "," if depth > 0 || questions > 0 => {}
            "" | "," | ";" | ":" | ")" | "]" | "}" => return (i, has_name),
            word => has_name |= names.contains(word),
        }
        i += 1;
    }
}

/// In C, a `void *` may be assigned to any pointer, or returned or passed as one. Other values pass `assigned` unchanged.
fn void_pointers(all: &[Token], texts: &mut [String], is_own_function: impl Fn(&str) -> bool) {
    let names = void_names(all);
    // For each open bracket, whether it holds the arguments of one of the program's functions.
    let mut calls = Vec::new();
    let mut braces = 0;
    for (i, token) in all.iter().enumerate().skip(1) {
        match &*token.text {
            "(" | "[" | "{" => calls.push(braces > 0 && token.is("(") && is_own_function(text(all, i - 1))),
            ")" | "]" | "}" => _ = calls.pop(),
            _ => {}
        }
        braces += i32::from(token.is("{")) - i32::from(token.is("}"));
        if among(&token.text, "= return") || (among(&token.text, "( ,") && calls.last() == Some(&true)) {
            let (end, has_name) = scan_value(all, i + 1, &names);
            if has_name && braces > 0 {
                texts[i] += " c_library::assigned(";
                texts[end - 1] += ")";
            }
        }
    }
}
