//! Building the user's code with the system's C compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::outline::{Outline, SHARED};
use super::tokens::{edited, tokens};
use super::{Code, Form, elf};
use crate::cpu::Level;
use crate::{Error, Result};

const SOURCE: &str = "voxlane_source.c";
const ENTRY: &str = "voxlane_entry.c";

/// None of these changes a floating-point result. Hidden names keep the C library's from replacing the user's.
const FLAGS: &str = "-std=gnu11 -O3 -fPIC -shared -ffp-contract=off -fno-math-errno -fno-trapping-math \
    -fno-strict-aliasing -fgnu89-inline -fno-common -fvisibility=hidden -Werror=implicit-function-declaration \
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

impl Code {
    /// Builds, in `folder`, a library that exports `voxlane_entry` as `entry.c` declares it.
    pub(super) fn build(&self, form: Form, level: Level, folder: &Path) -> Result<PathBuf> {
        self.check_text()?;
        let refuse = |at| (at, 0, format!("_Static_assert(0, \"{SHARED}\"); "));
        let edits = Outline::new(&tokens(&self.source)).shared.iter().map(|token| refuse(token.at)).collect();
        for (name, text) in [(SOURCE, edited(&self.source, edits).as_str()), (ENTRY, include_str!("entry.c"))] {
            std::fs::write(folder.join(name), text).map_err(|error| Error::io(folder.join(name), error))?;
        }
        let library = folder.join(format!("code.{}", std::env::consts::DLL_EXTENSION));
        // Elsewhere the linker refuses undefined symbols unasked.
        let defined = if cfg!(all(unix, not(target_vendor = "apple"))) { "-Wl,-z,defs" } else { "" };
        let flags =
            format!("{FLAGS} {} {defined} -DVOXLANE_FRAME={}", vector_flags(level), u8::from(form == Form::Frame));
        let mut arguments: Vec<OsString> = flags.split_whitespace().map(Into::into).collect();
        arguments.extend([folder.join(ENTRY).into(), "-o".into(), library.clone().into(), "-lm".into()]);
        let output = run(std::env::var_os("CC"), &arguments)?;
        if !output.status.success() {
            return Err(self.read_log(form, &output));
        }
        let bytes = std::fs::read(&library).map_err(|error| Error::io(&library, error))?;
        // The outline misses what macros declare. A static variable of a function has a suffix or a prefix.
        let variables = elf::variables(&bytes).unwrap_or_default();
        let mut names = variables.iter().filter_map(|name| {
            name.rsplit('.').find(|part| self.line_of(part).is_some() && part.parse::<u32>().is_err())
        });
        names.next().map_or(Ok(library), |name| Err(self.shared_variable(name)))
    }

    /// The first error in the output of GCC, Clang or their linkers.
    fn read_log(&self, form: Form, output: &Output) -> Error {
        let log = String::from_utf8_lossy(&output.stderr);
        let line_in_source = |text: &str| text.split_once(SOURCE)?.1.split([':', ',']).nth(1)?.parse::<usize>().ok();
        let mut latest = None;
        for text in log.lines() {
            latest = line_in_source(text).or(latest);
            if let Some((_, name)) =
                text.split_once("undefined reference to ").or(text.split_once("undefined symbol: "))
            {
                return self.undefined(name.trim_matches(['`', '\'', ' ']));
            }
            let Some((place, message)) = text.split_once(" error: ") else { continue };
            if place.contains(ENTRY) {
                return self.bad_entry(form);
            }
            // An error in a header follows the line that includes it.
            if let Some(line) = latest.filter(|_| place.contains(".c:") || place.contains(".h:")) {
                return self.compiler_error(line, message.split(" [-W").next().unwrap_or(message));
            }
        }
        self.error(
            None,
            &format!("the C compiler failed ({}); check that CC is GCC or Clang\n{}", output.status, log.trim_end()),
        )
    }
}
