//! The user's C as headers for NVRTC, which knows only C++; and NVRTC's errors in the user's terms.

use std::fmt::Write;

use super::translate::{Position, Target, Translation};
use super::{Code, Form};
use crate::cuda::{Program, USER_HEADER};
use crate::{Error, Result};

/// Begins the names of the user's files in a translation, until the code has its number in a kernel. No C has it.
const PREFIX: &str = "\0";

impl Code {
    pub(super) fn for_gpu(&self, form: Form) -> Result<&Translation> {
        self.known.for_gpu[form as usize].get_or_try_init(|| self.translate(form, Target::Gpu, PREFIX))
    }
}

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
    let mut signature = "float(float, int, int, const float *)";
    if form == Form::Frame {
        header += &codes[0].for_gpu(form)?.needs.macros();
        let _ = writeln!(header, "#define VOXLANE_THREADS {}\n#include \"own.cuh\"", program.threads);
        let files = [("own.cuh", include_str!("own.cuh")), ("support.h", include_str!("support.h"))];
        program.user.extend(files.map(|(name, text)| (name.into(), text.into())));
        signature = "void(VOXLANE_CONST VOXLANE_PIXEL *, int, int, const float *, VOXLANE_RESULT *)";
    }
    for (i, code) in codes.iter().enumerate() {
        let (text, name) = (code.for_gpu(form)?.text.replace(PREFIX, &format!("user_{i}.")), form.name());
        let _ = writeln!(header, "namespace c_library {{ namespace user_{i} {{{text}");
        let _ = writeln!(header, "#line 1 \"user_{i}.{name}\"\n}} }}\nnamespace user_{i} = c_library::user_{i};");
        let _ =
            writeln!(header, "static_assert(c_library::same_type<decltype(user_{i}::{name}), {signature}>::value);");
    }
    program.user.extend([("library.cuh".into(), include_str!("library.cuh").into()), (USER_HEADER.into(), header)]);
    Ok(())
}

/// Turns NVRTC's failure on a program that includes `codes` into an error about the user's line. Other errors pass.
pub(crate) fn explain(error: Error, codes: &[&Code]) -> Error {
    let Error::Device(log) = &error else { return error };
    log.lines().find_map(|text| read_line(text, codes)).unwrap_or(error)
}

/// The error in a line like `user_0.2.c(3): error: ...`.
fn read_line(text: &str, codes: &[&Code]) -> Option<Error> {
    if let Some((_, symbol)) = text.split_once("Unresolved extern function") {
        let (index, rest) = symbol.split_once("user_")?.1.split_at_checked(1)?;
        let digits = rest.find(|next: char| !next.is_ascii_digit())?;
        let name = rest[digits..].get(..rest[..digits].parse().ok()?)?;
        return Some(codes.get(index.parse::<usize>().ok()?)?.undefined(name));
    }
    let (index, rest) = text.strip_prefix("user_")?.split_once('.')?;
    let (file, rest) = rest.split_once('(')?;
    let (line, rest) = rest.split_once("): ")?;
    let (severity, message) = rest.split_once(": ")?;
    let code = codes.get(index.parse::<usize>().ok()?).filter(|_| severity.contains("error"))?;
    if let Some(form) = [Form::Frame, Form::Pixel].into_iter().find(|form| form.name() == file) {
        return Some(code.error(code.for_gpu(form).ok()?.needs.entry_at, &form.wrong_signature()));
    }
    let at = Position { file: file.strip_suffix(".c")?.parse().ok()?, line: line.parse().ok()? };
    let message = message.replace(&format!("c_library::user_{index}::"), "").replace("c_library::", "");
    Some(code.compiler_error(at, &with_remedy(&message)))
}

/// Adds the remedy to a message about valid C that the GPU cannot run.
fn with_remedy(message: &str) -> String {
    const FIXED: &str = "use a local array of a constant size, as in `float row[128]`, or the device cpu";
    if message.contains("deleted function") && message.contains("alloc") {
        format!("on the GPU only `frame` can allocate memory, and only with malloc; {FIXED}")
    } else if message.contains("must have a constant value") || message.contains("variable length array") {
        format!("{message}; the GPU has no variable-length arrays, so use malloc, or {FIXED}")
    } else if message.contains("of type \"") && message.contains(" *\"") {
        format!("{message}; the GPU converts between pointer types only with a cast")
    } else if message.contains("nonstandard in C++") || message.contains("bypasses initialization") {
        format!("{message}; the GPU follows C++ here, so declare the variable first and then assign to it")
    } else if message.contains("dynamic initialization") {
        "the GPU cannot call a function to initialise a static constant; make it local, or write the number".into()
    } else if message.contains("is undefined") {
        format!("{message}; if it is part of the C library, the GPU lacks it, so use the device cpu")
    } else {
        message.into()
    }
}
