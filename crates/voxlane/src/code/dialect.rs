//! The user's C as headers for NVRTC, which knows only C++; and NVRTC's errors in the user's terms.

use std::fmt::Write;

use super::adapt::{SUFFIX, adapt};
use super::headers::{self, HEADERS};
use super::{Code, Form};
use crate::cuda::{Program, USER_HEADER};
use crate::{Error, Result};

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
    } else if message.contains("of type \"") && message.contains(" *\"") {
        format!("{message}; the GPU converts between pointer types only with a cast")
    } else if message.contains("nonstandard in C++") || message.contains("bypasses initialization") {
        format!("{message}; the GPU follows C++ here, so declare the variable first and then assign to it")
    } else if message.contains("dynamic initialization") {
        "the GPU cannot call a function to initialise a static constant; make it local, or write the number".into()
    } else if message.contains("is undefined") || message.contains("open source file") {
        let message = message.split(" (no directories").next().unwrap_or(message);
        format!("{message}; if it is part of the C library, the GPU lacks it, so use the device cpu")
    } else {
        message.into()
    }
}
