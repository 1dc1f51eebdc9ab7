//! The user's C as headers for NVRTC, which knows only C++; and NVRTC's errors in the user's terms.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::headers::{self, HEADERS};
use super::outline::{Outline, RECURSIVE, SHARED};
use super::tokens::{edited, tokens};
use super::{Code, Form};
use crate::cuda::{Program, USER_HEADER};
use crate::{Error, Result};

/// The words that C++ reserves and C does not.
const RESERVED: &str = "and and_eq bitand bitor catch char16_t char32_t class compl const_cast constexpr decltype delete \
    dynamic_cast explicit export friend mutable namespace new noexcept not not_eq nullptr operator or or_eq private \
    protected public reinterpret_cast static_cast template this throw try typeid typename using virtual xor xor_eq";
/// Makes such a word a name.
const SUFFIX: &str = "_in_c_";

/// Makes `user.h` define `user_0::pixel`, `user_1::pixel` and so on from `codes`.
pub(crate) fn include_pixels(program: &mut Program, codes: &[&Code]) -> Result<()> {
    include(program, codes, Form::Pixel)
}

pub(super) fn include(program: &mut Program, codes: &[&Code], form: Form) -> Result<()> {
    program.user.clear();
    if codes.is_empty() {
        return Ok(());
    }
    let mut header = String::from("#pragma once\n#include \"library.cuh\"\n");
    for (i, code) in codes.iter().enumerate() {
        code.check_text()?;
        let (text, macros) = adapt(&code.source, form);
        program.user.push((format!("user_{i}.c"), text));
        let _ = writeln!(header, "namespace c_library {{ namespace user_{i} {{\n#include \"user_{i}.c\"");
        for name in macros.iter().map(String::as_str).chain(headers::macro_names()) {
            let _ = writeln!(header, "#undef {name}");
        }
        let (name, signature) = (form.name(), form.signature(""));
        let _ = writeln!(header, "#line 1 \"user_{i}.{name}\"\n}} }}\nnamespace user_{i} = c_library::user_{i};");
        let _ =
            writeln!(header, "static_assert(c_library::same_type<decltype(user_{i}::{name}), {signature}>::value);");
    }
    program.user.extend(HEADERS.map(|(name, macros)| (name.into(), headers::text(macros))));
    program.user.extend([("library.cuh".into(), include_str!("library.cuh").into()), (USER_HEADER.into(), header)]);
    Ok(())
}

/// The source as C++ with the same lines, and the macros that it defines.
fn adapt(source: &str, form: Form) -> (String, BTreeSet<String>) {
    let all = tokens(source);
    let has_bool = all.iter().any(|token| token.in_directive && token.text == "stdbool");
    let respell = |word: &str| match word {
        "restrict" | "register" | "auto" | "_Noreturn" => Some(String::new()),
        "_Bool" => Some("bool".into()),
        "_Static_assert" => Some("static_assert".into()),
        "_Alignof" => Some("alignof".into()),
        "_Alignas" => Some("__align__".into()),
        "bool" | "true" | "false" if !has_bool => Some(format!("{word}{SUFFIX}")),
        "__cplusplus" => Some(format!("{word}{SUFFIX}")),
        _ => RESERVED.split(' ').any(|reserved| reserved == word).then(|| format!("{word}{SUFFIX}")),
    };
    let mut edits: Vec<_> =
        all.iter().filter_map(|token| Some((token.at, token.text.len(), respell(token.text)?))).collect();
    let (outline, refuse) = (Outline::new(&all), |at, why| (at, 0, format!("static_assert(false, \"{why}\"); ")));
    edits.extend(outline.shared.iter().map(|token| refuse(token.at, SHARED)));
    edits.extend(outline.recursive(form.name()).iter().map(|brace| refuse(brace.at + 1, RECURSIVE)));
    let defined =
        all.windows(3).filter(|three| three[0].text == "#" && three[1].text == "define" && three[2].is_word());
    let macros = defined.map(|three| respell(three[2].text).unwrap_or_else(|| three[2].text.into()));
    (edited(source, edits) + "\n\n", macros.filter(|name| !name.is_empty()).collect())
}

/// Turns NVRTC's failure on a program that includes `codes` into an error about the user's line. Other errors pass.
pub(crate) fn explain(error: Error, codes: &[&Code]) -> Error {
    let Error::Device(log) = &error else { return error };
    log.lines().find_map(|text| read_line(text, codes)).unwrap_or(error)
}

/// The error in a line like `user_0.c(3): error: ...`.
fn read_line(text: &str, codes: &[&Code]) -> Option<Error> {
    if let Some((_, symbol)) = text.split_once("Unresolved extern function") {
        let (index, rest) = symbol.split_once("user_")?.1.split_at_checked(1)?;
        let digits = rest.find(|next: char| !next.is_ascii_digit())?;
        let name = rest[digits..].get(..rest[..digits].parse().ok()?)?;
        return Some(codes.get(index.parse::<usize>().ok()?)?.undefined(name.trim_end_matches(SUFFIX)));
    }
    let (index, rest) = text.strip_prefix("user_")?.split_once('.')?;
    let (kind, rest) = rest.split_once('(')?;
    let (line, rest) = rest.split_once("): ")?;
    let (severity, message) = rest.split_once(": ")?;
    let code = codes.get(index.parse::<usize>().ok()?).filter(|_| severity.contains("error"))?;
    if let Some(form) = [Form::Frame, Form::Pixel].into_iter().find(|form| form.name() == kind) {
        return Some(code.bad_entry(form));
    }
    let message =
        message.replace(&format!("c_library::user_{index}::"), "").replace("c_library::", "").replace(SUFFIX, "");
    Some(code.compiler_error(line.parse().ok()?, &with_remedy(&message)))
}

/// Adds the remedy to a message about valid C that the GPU cannot run.
fn with_remedy(message: &str) -> String {
    const FIXED: &str = "use a local array of a constant size, as in `float row[128]`, or the device cpu";
    if message.contains("deleted function") && message.contains("alloc") {
        format!("the GPU cannot allocate memory; {FIXED}")
    } else if message.contains("must have a constant value") || message.contains("variable length array") {
        format!("{message}; the GPU has no variable-length arrays, so {FIXED}")
    } else if message.contains("void *\"") {
        format!("{message}; on the GPU a `void *` needs a cast, so add one")
    } else if message.contains("is undefined") || message.contains("open source file") {
        let message = message.split(" (no directories").next().unwrap_or(message);
        format!("{message}; if it is part of the C library, the GPU lacks it, so use the device cpu")
    } else {
        message.into()
    }
}
