//! `voxlane completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use voxlane::Result;

use super::Cli;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  voxlane completions bash > ~/.local/share/bash-completion/completions/voxlane")]
pub(super) struct Args {
    /// The shell that the script is for
    shell: Shell,
}

pub(super) fn run(args: &Args) -> Result<()> {
    // The generator panics if its stream is closed.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "voxlane", &mut script);
    text::answer(String::from_utf8_lossy(&script).trim_end())
}
