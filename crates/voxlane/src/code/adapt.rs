//! Rewriting C as C++ that means the same, token by token, so that every line keeps its number.

use std::collections::{BTreeSet, HashSet};

use super::Form;
use super::outline::{Outline, RECURSIVE, SHARED, closing};
use super::tokens::{Token, edited, tokens};

/// The words that C++ reserves and C does not.
const RESERVED: &str = "and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield \
    compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export friend \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public reinterpret_cast \
    requires static_cast template this throw try typeid typename using virtual xor xor_eq";
/// Makes such a word a name.
pub(super) const SUFFIX: &str = "_in_c_";

/// The source as C++, and the macros that it defines.
pub(super) fn adapt(source: &str, form: Form) -> (String, BTreeSet<String>) {
    let all = tokens(source);
    let has_bool = all.iter().any(|token| token.in_directive && token.text == "stdbool");
    let mut texts: Vec<String> = all.iter().map(|token| respelt(token.text, has_bool)).collect();
    let defined = (2..all.len()).filter(|&i| all[i - 2].text == "#" && all[i - 1].text == "define" && all[i].is_word());
    let macros = defined.map(|i| texts[i].clone()).filter(|name| !name.is_empty()).collect();
    enums_as_integers(&all, &mut texts);
    compound_literals(&all, &mut texts);
    void_pointers(&all, &mut texts);

    let mut edits: Vec<_> = all.iter().zip(texts).map(|(token, text)| (token.at, token.text.len(), text)).collect();
    let (outline, refuse) = (Outline::new(&all), |at, why| (at, 0, format!("static_assert(false, \"{why}\"); ")));
    edits.extend(outline.shared.iter().map(|token| refuse(token.at, SHARED)));
    edits.extend(outline.recursive(form.name()).iter().map(|brace| refuse(brace.at + 1, RECURSIVE)));
    (edited(source, edits) + "\n\n", macros)
}

fn respelt(word: &str, has_bool: bool) -> String {
    match word {
        "restrict" | "register" | "auto" | "_Noreturn" => String::new(),
        "_Bool" => "bool".into(),
        "_Static_assert" => "static_assert".into(),
        "_Alignof" => "alignof".into(),
        "_Alignas" => "__align__".into(),
        "bool" | "true" | "false" if !has_bool => format!("{word}{SUFFIX}"),
        _ if word == "__cplusplus" || RESERVED.split(' ').any(|reserved| reserved == word) => format!("{word}{SUFFIX}"),
        _ => word.into(),
    }
}

/// The text of token `i`, or nothing beyond either end.
fn text<'a>(all: &[Token<'a>], i: usize) -> &'a str {
    all.get(i).map_or("", |token| token.text)
}

/// In C, a variable of an enumerated type takes any integer, and can count.
fn enums_as_integers(all: &[Token<'_>], texts: &mut [String]) {
    for i in (0..all.len()).filter(|&i| all[i].text == "enum") {
        let tagged = all.get(i + 1).is_some_and(Token::is_word);
        let brace = i + 1 + usize::from(tagged);
        if text(all, brace) != "{" {
            if tagged {
                (texts[i], texts[i + 1]) = ("int".into(), String::new());
            }
        } else if let Some(end) = closing(all, brace).filter(|_| text(all, i.wrapping_sub(1)) == "typedef") {
            (texts[i - 1], texts[end]) = (String::new(), "}; typedef int ".into());
            if tagged {
                texts[i + 1].clear();
            }
        }
    }
}

/// `(struct point){1, 2}` becomes `literal<struct point>{1, 2}`.
fn compound_literals(all: &[Token<'_>], texts: &mut [String]) {
    for open in (2..all.len()).filter(|&i| all[i].text == "(") {
        let name = open + 1 + usize::from(matches!(text(all, open + 1), "struct" | "union"));
        // After any other word, these are a condition or parameters.
        let before = all[open - 1];
        let starts_macro = all[open - 2].text == "define" && before.at + before.text.len() < all[open].at;
        let is_value = !before.is_word() || before.text == "return" || starts_macro;
        if is_value && text(all, name + 1) == ")" && text(all, name + 2) == "{" && all[name].is_word() {
            (texts[open], texts[name + 1]) = (" c_library::literal<".into(), ">".into());
        }
    }
}

/// In C, a `void *` may be assigned to any pointer, as comparisons for `qsort` do.
fn void_pointers(all: &[Token<'_>], texts: &mut [String]) {
    let declared = all.windows(3).filter(|three| matches!(three[0].text, "void" | "const") && three[1].text == "*");
    let names: HashSet<&str> = declared.filter(|three| three[2].is_word()).map(|three| three[2].text).collect();
    for i in 2..all.len() {
        let is_assigned = all[i - 1].text == "=" && all[i - 2].is_word() && matches!(text(all, i + 1), "," | ";");
        if is_assigned && names.contains(all[i].text) {
            texts[i] = format!("c_library::assigned({})", texts[i]);
        }
    }
}
