//! The inputs of one table, each with its labels.

use std::path::PathBuf;

use voxlane::{Arrays, Error, Plan, Regions, Result};

use super::{Args, Selection};
use crate::planning::Files;
use crate::stat_flags::{spelled_out, with_stat_flags, with_texture_flags};
use crate::task::Task;

pub(super) struct Scan<'a> {
    /// For the column `file`, if there are several.
    pub name: Option<std::borrow::Cow<'a, str>>,
    pub files: Files,
    pub plan: Plan,
}

/// The inputs and the labels.
fn paths(args: &Args) -> Result<(&[PathBuf], &[PathBuf])> {
    match (&args.input[..], &args.labels[..]) {
        // An input that follows `--labels FILE` has been taken for a second one.
        ([], both @ [_, _]) => Ok((&both[1..], &both[..1])),
        ([], _) => Err(Error::argument("input", "there is none; name it before --labels")),
        (inputs, labels) if labels.len() > 1 && labels.len() != inputs.len() => {
            let problem =
                format!("there are {} for {} inputs; give one for each, or one for all", labels.len(), inputs.len());
            Err(Error::argument("labels", problem))
        }
        given => Ok(given),
    }
}

fn about(name: Option<&str>, error: Error) -> Error {
    match (name, error) {
        (Some(file), Error::Argument { name, problem }) => Error::argument(name, format!("for {file}, {problem}")),
        (_, error) => error,
    }
}

impl<'a> Scan<'a> {
    /// Opens and checks them, before any is measured.
    pub fn all(args: &'a Args, selection: &Selection<'_>, task: &Task<'_>) -> Result<Vec<Self>> {
        let (inputs, labels) = paths(args)?;
        let job = selection.tiles().into_iter().fold(
            with_stat_flags!(with_texture_flags!(Regions::new(&spelled_out(&args.stat)?), &args.texture), &args.rules),
            Regions::tiles,
        );
        let job = args.clipping.clip().into_iter().fold(job, Regions::clip);
        let scan = |(number, input): (usize, &'a PathBuf)| {
            let (name, labels) =
                ((inputs.len() > 1).then(|| input.to_string_lossy()), labels.get(number).or(labels.first()));
            let paths = Arrays {
                labels: labels.map(AsRef::as_ref),
                mask: args.rules.missing.mask.as_deref(),
                ..Arrays::of(&**input)
            };
            let files = args.described.open(paths, task)?;
            let plan = args
                .axes
                .plan(&job, &files, task)
                .map_err(|error| about(name.as_deref(), selection.with_line(error)))?;
            Ok(Self { name, files, plan })
        };
        inputs.iter().enumerate().map(scan).collect()
    }

    /// Names it in an error, if there are several.
    pub fn about(&self, error: Error) -> Error {
        about(self.name.as_deref(), error)
    }
}
