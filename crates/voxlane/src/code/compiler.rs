//! Building the user's code with the system's C compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::translate::{Needs, Position, Target};
use super::{Code, Form};
use crate::cpu::Level;
use crate::{Error, Result};

/// Begins the names of the user's files, as the compiler knows them.
const PREFIX: &str = "voxlane_file_";
const ENTRY: &str = "voxlane_entry.c";

/// None of these changes a floating-point result. Hidden names keep the C library's from replacing the user's.
const FLAGS: &str = "-std=gnu11 -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math \
    -fno-strict-aliasing -fvisibility=hidden -Werror=implicit-function-declaration \
    -Werror=return-type -Werror=int-conversion";

/// GCC fuses complex products whatever `-ffp-contract` says, so it gets no instruction set that can: no AVX-512.
fn vector_flags(level: Level) -> &'static str {
    match level.name() {
        "avx512" | "avx2" => "-mavx2 -mno-fma -mno-avx512f",
        _ => "",
    }
}

/// The compilers to try, each as a program and its first arguments. `CC` may be a path, or words like `ccache gcc`.
fn candidates(chosen: Option<OsString>) -> Vec<Vec<OsString>> {
    let Some(chosen) = chosen.filter(|chosen| !chosen.to_string_lossy().trim().is_empty()) else {
        return ["cc", "gcc", "clang"].map(|name| vec![name.into()]).into();
    };
    match chosen.to_str() {
        Some(words) if !Path::new(words).is_file() => vec![words.split_whitespace().map(Into::into).collect()],
        _ => vec![vec![chosen]],
    }
}

/// Runs the compiler `chosen`, or the first of the usual ones that starts.
pub(super) fn run(chosen: Option<OsString>, arguments: &[OsString]) -> Result<Output> {
    let mut reasons = Vec::new();
    for words in candidates(chosen) {
        let mut command = Command::new(&words[0]);
        // Its messages are read, so they must not be translated.
        match command.args(&words[1..]).args(arguments).env("LC_ALL", "C").stdin(Stdio::null()).output() {
            Ok(output) => return Ok(output),
            Err(error) => reasons.push(format!("{}: {error}", words[0].display())),
        }
    }
    Err(Error::Device(format!(
        "C code needs a C compiler to run on the CPU, and none starts ({}); install gcc or clang, set CC to one, or \
         use the device cuda",
        reasons.join("; ")
    )))
}

fn write(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    std::fs::write(&path, text).map_err(|error| Error::io(&path, error)).map(|()| path)
}

/// Runs the compiler on `file`, with the usual flags and `more`.
fn compile(level: Level, file: PathBuf, more: &[OsString]) -> Result<Output> {
    let flags = FLAGS.split_whitespace().chain(vector_flags(level).split_whitespace()).map(OsString::from);
    run(std::env::var_os("CC"), &Vec::from_iter(flags.chain([file.into()]).chain(more.iter().cloned())))
}

/// The macros that the compiler has after these headers, as lines of `name value`. If it fails, so does the build.
fn system_macros(level: Level, folder: &Path, headers: &[String]) -> String {
    let includes =
        String::from_iter(headers.iter().map(|name| format!("#if __has_include({name})\n#include {name}\n#endif\n")));
    let file =
        write(folder, "voxlane_macros.c", &format!("#define _GNU_SOURCE\n#define _USE_MATH_DEFINES\n{includes}"));
    let output = file.and_then(|file| compile(level, file, &["-E".into(), "-dM".into()]));
    output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).replace("#define ", ""))
}

/// The user's line that a line of the compiler's output names.
fn position(text: &str) -> Option<Position> {
    let (file, rest) = text.split_once(PREFIX)?.1.split_once(".c:")?;
    Some(Position { file: file.parse().ok()?, line: rest.split([':', ',']).next()?.parse().ok()? })
}

impl Code {
    /// Builds, in `folder`, a library that exports `voxlane_entry` as `entry.c` declares it.
    pub(super) fn build(&self, form: Form, level: Level, folder: &Path) -> Result<(PathBuf, Needs)> {
        let translation =
            self.translate(form, Target::Cpu(&|headers| system_macros(level, folder, headers)), PREFIX)?;
        write(folder, "voxlane_source.c", &translation.text)?;
        write(folder, "voxlane_support.h", include_str!("support.h"))?;
        let macros = format!("#define VOXLANE_FRAME {}\n{}", u8::from(form == Form::Frame), translation.needs.macros());
        let entry = write(folder, ENTRY, &(macros + include_str!("entry.c")))?;
        let library = folder.join(format!("code.{}", std::env::consts::DLL_EXTENSION));
        let mut arguments = vec!["-shared".into(), "-o".into(), library.clone().into()];
        // Clang for Windows refuses these.
        arguments.extend(["-fPIC", "-lm"].into_iter().filter(|_| cfg!(unix)).map(OsString::from));
        // Elsewhere the linker refuses undefined symbols unasked.
        arguments.extend(cfg!(all(unix, not(target_vendor = "apple"))).then(|| "-Wl,-z,defs".into()));
        let output = compile(level, entry, &arguments)?;
        if !output.status.success() {
            return Err(self.read_log(form, &translation.needs, &output));
        }
        Ok((library, translation.needs))
    }

    /// The first error in the output of GCC, Clang or their linkers.
    fn read_log(&self, form: Form, needs: &Needs, output: &Output) -> Error {
        let log = String::from_utf8_lossy(&output.stderr);
        let lines = Vec::from_iter(log.lines());
        for (i, text) in lines.iter().enumerate() {
            if let Some((_, name)) =
                text.split_once("undefined reference to ").or(text.split_once("undefined symbol: "))
            {
                return self.undefined(name.trim_matches(['`', '\'', ' ']));
            }
            let Some((place, message)) = text.split_once(" error: ") else { continue };
            let message = message.split(" [-W").next().unwrap_or(message);
            if place.contains(ENTRY) && message.contains("static") && message.contains("assert") {
                return self.error(needs.entry_at, &form.wrong_signature());
            }
            // An error in a macro comes before the line that uses it, and one in a header after the line that includes it.
            let uses = lines[i..].iter().take_while(|next| *next == text || !next.contains(" error: "));
            let mut places = [text].into_iter().chain(uses.filter(|next| next.contains("expansion of macro")));
            let at = places.find_map(|text| position(text)).or(lines[..i].iter().rev().find_map(|text| position(text)));
            if let Some(at) = at.filter(|_| place.contains(".c:") || place.contains(".h:")) {
                let is_missing = message.contains("No such file") || message.contains("file not found");
                let remedy = if is_missing { "; add its folder to include_dirs" } else { "" };
                return self.compiler_error(at, &format!("{message}{remedy}"));
            }
        }
        self.error(
            None,
            &format!("the C compiler failed ({}); check that CC is GCC or Clang\n{}", output.status, log.trim_end()),
        )
    }
}
