//! From the user's files to the one text that a device's compiler builds.
//!
//! Each source is preprocessed and parsed by itself, as a C compiler would. They are linked, and what the entry needs is
//! written out again with every token on its own line, and with each variable that can change replaced by the frame's.

mod adapt;
mod condition;
mod declarations;
mod emit;
mod headers;
mod link;
mod macros;
mod parse;
mod preprocess;
mod program;
mod signature;
mod tokens;
mod types;
mod variables;

use std::collections::HashSet;

use super::{CodeFile, Form};
use crate::DType;
use crate::cuda::type_name;
use emit::Emitter;
pub(super) use emit::without_numbers;
pub(super) use preprocess::possible_headers;
use preprocess::{Surroundings, preprocess};
use program::{Entity, Kind, Program};
pub(super) use signature::Signature;
pub(super) use tokens::Position;

/// How deeply headers, macros and blocks may nest.
const DEEPEST: usize = 200;

/// The parts of the C library that keep state, of which each frame has its own. The heap comes first.
const LIBRARY: [&str; 2] = [include_str!("../heap.c"), include_str!("../process.c")];

/// What is wrong with the user's code.
#[derive(Debug)]
pub(super) struct Fault {
    pub at: Option<Position>,
    pub problem: String,
}

type Reading<T> = Result<T, Fault>;

impl Fault {
    pub fn new(at: Position, problem: impl Into<String>) -> Self {
        Self { at: Some(at), problem: problem.into() }
    }

    pub fn undefined(at: Option<Position>, name: &str) -> Self {
        Self { at, problem: format!("`{name}` is used but not defined; add its definition or its file to the source") }
    }
}

/// Who reads the text.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// The system's compiler. The function gives its macros after some headers, as lines of `name value`.
    Cpu(&'a dyn Fn(&[String]) -> String),
    Gpu,
    /// Nobody: only the entry's types are wanted.
    Any,
}

/// What a device must know to run a translated program.
#[derive(Clone, Debug)]
pub(super) struct Needs {
    pub signature: Signature,
    pub has_variables: bool,
    pub has_heap: bool,
    /// Whether it may end before the entry returns.
    pub can_stop: bool,
    /// What messages call the variables through which a frame could affect the next.
    pub watched: Vec<String>,
    pub entry_at: Option<Position>,
}

impl Needs {
    /// The macros that tell `entry.c` and `frame.cu` so.
    pub fn macros(&self) -> String {
        let Signature { pixel, writes_pixels, result } = self.signature;
        let name = |dtype| match dtype {
            DType::U8 => "unsigned char",
            DType::U16 => "unsigned short",
            _ => type_name(dtype),
        };
        let flag = |holds| if holds { "1" } else { "0" };
        let macros = [
            ("PIXEL", name(pixel)),
            ("CONST", if writes_pixels { "" } else { "const" }),
            ("RESULT", name(result)),
            ("HAS_WHOLE_PIXELS", flag(pixel != DType::F32)),
            ("WRITES_PIXELS", flag(writes_pixels)),
            ("HAS_VARIABLES", flag(self.has_variables)),
            ("CAN_STOP", flag(self.can_stop)),
            ("IS_WATCHED", flag(!self.watched.is_empty())),
        ];
        macros.map(|(name, value)| format!("#define VOXLANE_{name} {value}\n")).concat()
    }
}

pub(super) struct Translation {
    /// Its lines are those of the files `{prefix}{number}.c`.
    pub text: String,
    pub needs: Needs,
}

fn linked(around: &mut Surroundings<'_>, library: &[&str]) -> Reading<Program> {
    let (mut program, files) = (Program::default(), around.files);
    for (number, file) in files.iter().enumerate() {
        if let Some(at) = file.text.find('\0') {
            let position = Position { file: number, line: 0 };
            return Err(Fault::new(position, format!("byte {at} is a NUL; give C source, saved as UTF-8")));
        }
    }
    for (number, file) in files.iter().enumerate().filter(|(_, file)| file.is_source) {
        program.add(preprocess(around, &file.text, number)?, number)?;
    }
    for (number, source) in (files.len()..).zip(library) {
        program.add(preprocess(around, source, number)?, number)?;
    }
    program.link(files.len());
    Ok(program)
}

fn surroundings<'a>(files: &'a [CodeFile], form: Form, target: Target<'a>) -> Surroundings<'a> {
    Surroundings { files, form, target, system_headers: Vec::new(), system_macros: Default::default() }
}

/// The types of `frame`, as far as they show without a compiler.
pub(super) fn signature(files: &[CodeFile]) -> Option<Signature> {
    let program = linked(&mut surroundings(files, Form::Frame, Target::Any), &[]).ok()?;
    program.find_entry(Form::Frame).ok().map(|(_, signature)| signature)
}

/// The first line of the files that has the word `name`.
pub(super) fn first_mention(files: &[CodeFile], name: &str) -> Option<Position> {
    let mut all = files.iter().enumerate().flat_map(|(number, file)| tokens::tokens(&file.text, number));
    all.find(|token| token.is(name)).map(|token| token.at)
}

pub(super) fn translate(files: &[CodeFile], form: Form, target: Target<'_>, prefix: &str) -> Reading<Translation> {
    let mut around = surroundings(files, form, target);
    let program = linked(&mut around, if form == Form::Frame { &LIBRARY } else { &[] })?;
    let (entry, signature) = program.find_entry(form)?;
    let mut items = program.needed(&[entry], files)?;
    let has_heap = items.iter().any(|&item| program.items[item].source == files.len());
    let heap_digest = program.entry("voxlane_heap_digest").filter(|_| has_heap);
    if let Some(digest) = heap_digest {
        items = program.needed(&[entry, digest], files)?;
    }

    // The library comes first, as the user has no prototypes of it.
    items.sort_by_key(|&item| program.items[item].source < files.len());
    program.check_literals(&items)?;
    let variables = program.variables(&items);
    if let Some(&variable) = variables.own.first().filter(|_| form == Form::Pixel) {
        let problem =
            "pixels are mapped in any order, so a static or global variable cannot change; make it local, or const";
        return Err(Fault::new(program.entities[variable].at, problem));
    }
    let is_watched =
        |variable: &usize| program.entities[*variable].at.file != files.len() && !variables.tallies.contains(variable);
    let watched = Vec::from_iter(variables.own.iter().copied().filter(is_watched));
    let emitter = Emitter { program: &program, variables: &variables, entry, output: Vec::new() };
    let functions = program.entities.iter().enumerate().filter(|(_, own)| own.kind == Kind::Function);
    let functions = HashSet::<String>::from_iter(functions.map(|(entity, _)| emitter.name(entity)));
    let mut output = emitter.emit(&items, &watched, heap_digest);
    if let Target::Gpu = target {
        program.check_for_gpu(&items)?;
        output = adapt::adapt(&output, |name| functions.contains(name));
    }

    let include =
        |(name, at): &(String, Position)| format!("#line {} \"{prefix}{}.c\"\n#include {name}\n", at.line, at.file);
    let described = |variable: &Entity| match variable.at.file < files.len() {
        true => format!("`{}`", variable.name),
        false => format!("the state of `{}`", variable.name.trim_end_matches("_state")),
    };
    let needs = Needs {
        signature,
        has_variables: !variables.own.is_empty(),
        has_heap,
        can_stop: output.iter().any(|token| token.is("voxlane_stop")),
        watched: watched.iter().map(|&variable| described(&program.entities[variable])).collect(),
        entry_at: program.definition(entry).map(|item| program.tokens[item.name].at),
    };
    Ok(Translation {
        text: String::from_iter(around.system_headers.iter().map(include)) + &emit::print(&output, prefix),
        needs,
    })
}
