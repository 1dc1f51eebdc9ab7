//! Keeping outputs off the files that a call reads.

use std::path::Path;

use same_file::Handle;
use voxlane::{Error, Result};

use crate::changes::identity;
use crate::format::{existing_files, is_zarr};
use crate::staging::folder;

/// Whether both exist, and are one file or folder: also through a link, another mount or another case of letters.
pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    let (Ok(its), Ok(others)) = (one.metadata(), other.metadata()) else { return false };
    match identity(&its).zip(identity(&others)) {
        Some((its, others)) => its == others,
        None => one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other)),
    }
}

/// Whether `input` is the standard input, and the shell has connected that to `file`. Only Linux tells it by the name.
fn is_redirected(input: &Path, file: &Path) -> bool {
    let is_read = |stream| Handle::from_path(file).is_ok_and(|file| file == stream);
    input == Path::new("/dev/stdin") && file.is_file() && Handle::stdin().is_ok_and(is_read)
}

/// Whether `path` is the folder `outer`, or lies in it.
fn is_within(path: &Path, outer: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| path.ancestors().any(|above| is_same(above, outer)))
}

/// Refuses an output, named by `argument`, that would replace one of `inputs` or lie inside one that is Zarr. No option
/// lifts this: overwriting is asked for by habit, and an input may be the only copy. On every system, `/dev/stdin`
/// stands for the standard input.
pub fn check_spares<'a>(
    argument: &'static str,
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let (folders, files): (Vec<_>, Vec<_>) = existing_files(output).into_iter().partition(|old| old.is_dir());
    let is_harmed = |input: &&Path| {
        files.iter().any(|old| is_same(input, old) || is_redirected(input, old))
            || folders.iter().any(|old| is_within(input, old))
            || (input.is_dir() && is_zarr(input) && is_within(folder(output), input))
    };
    let Some(input) = inputs.into_iter().find(is_harmed) else { return Ok(()) };
    let which = if input == output { String::new() } else { format!(", or part of one ({input:?})") };
    Err(Error::argument(argument, format!("{output:?} would replace an input{which}; choose another name")))
}
