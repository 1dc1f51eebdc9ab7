//! The `voxlane` command.

fn main() -> std::process::ExitCode {
    voxlane_cli::main(std::env::args_os()).into()
}
