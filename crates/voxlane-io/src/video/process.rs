//! A child process whose output is read piece by piece, and which does not outlive its owner.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use voxlane::{Error, Result};

use crate::spool::Pipe;
use crate::stop::Stop;

/// The most bytes of a complaint that are quoted.
const MAX_COMPLAINT: u64 = 400;

/// A child that is killed on drop.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        // These fail only if the child is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A run of `ffmpeg` or `ffprobe`. Whatever it prints on stderr is an error, as it patches damaged frames and goes on.
pub(super) struct Process {
    child: Owned,
    program: String,
    path: PathBuf,
    output: Pipe,
    complaint: Arc<OnceLock<String>>,
    draining: Option<JoinHandle<()>>,
}

impl Process {
    /// `path` names the video in errors.
    pub fn start(mut command: Command, path: &Path) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        let failed = |error: io::Error| {
            let cause = if error.kind() == ErrorKind::NotFound {
                "is not on PATH".into()
            } else {
                format!("fails to start ({error})")
            };
            let remedy =
                "install ffmpeg, as with `apt install ffmpeg`, `brew install ffmpeg` or `winget install ffmpeg`";
            Error::format(path, format!("this is a video, and {program}, which reads it, {cause}; {remedy}"))
        };
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Owned(command.spawn().map_err(failed)?);
        let pipes = child.0.stdout.take().zip(child.0.stderr.take());
        let (stdout, stderr) = pipes.ok_or_else(|| failed(ErrorKind::BrokenPipe.into()))?;
        let complaint = Arc::new(OnceLock::new());
        let noted = Arc::clone(&complaint);
        let draining = Some(thread::Builder::new().spawn(move || drain(stderr, &noted)).map_err(failed)?);
        let output = Pipe::new(stdout).map_err(failed)?;
        Ok(Self { child, program, path: path.into(), output, complaint, draining })
    }

    /// The next bytes of the output, or `None` once the process has ended well.
    pub fn next(&mut self, stop: &Stop) -> Result<Option<Vec<u8>>> {
        let piece = self.output.next(&self.path, stop)?;
        let mut failure = None;
        if piece.is_none() {
            let status = self.child.0.wait().map_err(|error| Error::io(&self.path, error))?;
            // The thread's only result is the complaint.
            let _ = self.draining.take().map(JoinHandle::join);
            failure = (!status.success()).then(|| status.to_string());
        }
        let Some(cause) = self.complaint.get().or(failure.as_ref()) else { return Ok(piece) };
        // The time stamps come from a filter that counts frames, and starts again when they change their form.
        if cause.contains("non monotonically increasing dts to muxer") {
            let problem = "the video changes its size or pixel format midway; export each part on its own";
            return Err(Error::format(&self.path, problem));
        }
        let remedy = "the video is truncated or damaged, or this ffmpeg cannot decode it, so copy or export it again";
        Err(Error::format(&self.path, format!("{} reports {cause:?}; {remedy}", self.program)))
    }
}

/// Notes the first line of `stderr`, and discards the rest.
fn drain(stderr: impl Read, complaint: &OnceLock<String>) {
    let mut stderr = io::BufReader::new(stderr);
    let mut line = Vec::new();
    // If the pipe breaks, the exit status still tells.
    let _ = io::BufRead::read_until(&mut stderr.by_ref().take(MAX_COMPLAINT), b'\n', &mut line);
    if !line.is_empty() {
        let line = String::from_utf8_lossy(&line);
        // Lines start with the name and address of one of ffmpeg's parts.
        let text = line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*line, |(_, text)| text);
        complaint.get_or_init(|| text.trim().into());
    }
    let _ = io::copy(&mut stderr, &mut io::sink());
}
