//! The `voxlane` command, as a function, so that the binary and the Python package run the same code.

mod commands;
mod flags;
mod input;
mod interrupt;
mod outputs;
mod photos;
mod planning;
mod preview;
mod stat_flags;
mod table;
mod task;
mod text;
mod tracks;
mod video;
mod window_flags;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::{CommandFactory, Parser};
use voxlane::Error;

use commands::Cli;
use interrupt::Interrupt;
use text::STDOUT;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const WRONG_CALL: u8 = 2;

/// Runs a command line, whose first word is the program's name, and returns the exit status: 0, 1 for a failure, 2 for
/// a wrong call, or 128 plus the number of the signal that stopped it.
///
/// It takes over the process's `SIGINT` and `SIGTERM`, so the caller should exit afterwards.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(message) => {
            // With the stream closed, the status is all that can be told.
            let _ = message.print();
            return if message.use_stderr() { WRONG_CALL } else { SUCCESS };
        }
    };
    let interrupt = Interrupt::watch();
    match voxlane::stoppable(&|| interrupt.has_arrived(), || cli.run(&interrupt)) {
        Ok(()) => SUCCESS,
        Err(Error::Cancelled) => {
            text::tell("interrupted");
            interrupt.exit_status()
        }
        // A reader that has left, such as `head`, is no failure.
        Err(Error::Io { path, source }) if source.kind() == ErrorKind::BrokenPipe && path.as_os_str() == STDOUT => {
            SUCCESS
        }
        Err(error) => {
            let (status, message) = explain(&error);
            text::tell(format_args!("error: {}", text::with_flags(&message)));
            status
        }
    }
}

/// A PNG picture of an image's central slices, as `--preview` draws them.
pub fn picture(image: &dyn voxlane::Source, meta: &voxlane::Meta) -> voxlane::Result<Vec<u8>> {
    let panel = preview::Panel::new("", preview::Palette::Grey, image.shape(), meta);
    panel.complete(image)?;
    let mut png = Vec::new();
    preview::draw(&[&panel], &mut png).map_err(|error| Error::io("the picture", error))?;
    Ok(png)
}

/// The exit status for an error, and its message with arguments spelled as on the command line.
fn explain(error: &Error) -> (u8, String) {
    match error {
        Error::Argument { name: "path", problem } => (WRONG_CALL, format!("output: {problem}")),
        Error::Argument { name: "dtype", problem } if problem.starts_with("the format") => {
            (WRONG_CALL, format!("--output-dtype: {problem}"))
        }
        Error::Argument { name, problem } if is_flag(&name.replace('_', "-")) => {
            (WRONG_CALL, format!("--{}: {problem}", name.replace('_', "-")))
        }
        Error::Argument { .. } => (WRONG_CALL, error.to_string()),
        Error::Io { path, source } if source.kind() == ErrorKind::AlreadyExists => {
            (FAILURE, format!("{}: it exists; choose another name, or pass --force to replace it", path.display()))
        }
        Error::Io { path, source } if source.kind() == ErrorKind::NotFound && source.raw_os_error().is_some() => {
            (FAILURE, format!("{}: there is no such file; check the name and the working folder", path.display()))
        }
        _ => (FAILURE, error.to_string()),
    }
}

fn is_flag(name: &str) -> bool {
    let is_named = |arg: &clap::Arg| arg.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name));
    Cli::command().get_subcommands().flat_map(|command| command.get_arguments()).any(is_named)
}
