//! A child process whose output is read piece by piece, and which does not outlive its owner.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use voxlane::{Error, Result};

use crate::input::At;
use crate::spool::{self, Pipe};
use crate::stop::Stop;

/// The most bytes of a complaint that are quoted.
const MAX_COMPLAINT: u64 = 400;
/// What H.264 that was cut at an open GOP draws, as it lets go of frames from before the cut.
const AFTER_A_CUT: &str = "mmco: unref short failure";

/// A child that its owner shares with the thread that reads its output.
#[derive(Clone)]
struct Shared(Arc<Mutex<Child>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Child> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A child that is killed on drop.
struct Owned(Shared);

impl Drop for Owned {
    fn drop(&mut self) {
        let mut child = self.0.lock();
        // These fail only if the child is gone already.
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// A run of `ffmpeg` or `ffprobe`. Whatever it prints on stderr is an error, as it patches damaged frames and goes on.
pub(super) struct Process {
    child: Owned,
    program: String,
    path: PathBuf,
    output: Pipe,
    /// Its stderr. In a file, a complaint is there before the frame that it is about arrives.
    log: File,
    /// The bytes at the start of `log` that are harmless.
    forgiven: u64,
    may_be_cut: bool,
}

impl Process {
    /// `path` names the video in errors. `may_be_cut` says that its first frames may refer to others that it lacks.
    pub fn start(mut command: Command, path: &Path, may_be_cut: bool) -> Result<Self> {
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
        let log = spool::create(path)?;
        command.stdin(Stdio::null()).stderr(log.try_clone().map_err(failed)?);
        let (child, output) = spawn(command).map_err(failed)?;
        Ok(Self { child, program, path: path.into(), output, log, forgiven: 0, may_be_cut })
    }

    /// The next bytes of the output, or `None` once the process has ended well.
    pub fn next(&mut self, stop: &Stop) -> Result<Option<Vec<u8>>> {
        let piece = self.output.next(&self.path, stop)?;
        let mut failure = None;
        if piece.is_none() {
            let status = self.child.0.lock().wait().map_err(|error| Error::io(&self.path, error))?;
            failure = (!status.success()).then(|| status.to_string());
        }
        let complaint = self.complaint(piece.is_none()).map_err(|error| Error::io(&self.path, error))?;
        let Some(cause) = complaint.or(failure) else { return Ok(piece) };
        // The time stamps come from a filter that counts frames, and starts again when they change their form.
        if cause.contains("non monotonically increasing dts to muxer") {
            let problem = "the video changes its size, pixel format or orientation midway; export each part on its own";
            return Err(Error::format(&self.path, problem));
        }
        let remedy = "the video is truncated or damaged, or this ffmpeg cannot decode it, so copy or export it again";
        Err(Error::format(&self.path, format!("{} reports {cause:?}; {remedy}", self.program)))
    }

    /// The first line of the log that is not harmless. Until the process `has_ended`, the last may be unfinished.
    fn complaint(&mut self, has_ended: bool) -> io::Result<Option<String>> {
        while self.log.metadata()?.len() > self.forgiven {
            let mut line = Vec::new();
            BufReader::new(At::new(&self.log, self.forgiven).take(MAX_COMPLAINT)).read_until(b'\n', &mut line)?;
            if !(has_ended || line.ends_with(b"\n") || line.len() as u64 == MAX_COMPLAINT) {
                break;
            }
            let whole = String::from_utf8_lossy(&line);
            // Lines start with the name and address of one of ffmpeg's parts.
            let text = whole.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*whole, |(_, text)| text);
            if !(self.may_be_cut && text.trim() == AFTER_A_CUT) {
                return Ok(Some(text.trim().into()));
            }
            self.forgiven += line.len() as u64;
        }
        Ok(None)
    }
}

/// Starts `command`, and a thread that reads its stdout.
///
/// If another thread forks meanwhile, the new process holds the writing end open for as long as it lives. So the output
/// also ends when the child has exited and nothing more comes, and it is a socket, whose reads can time out.
#[cfg(unix)]
fn spawn(mut command: Command) -> io::Result<(Owned, Pipe)> {
    use std::os::{fd::OwnedFd, unix::net::UnixStream};

    struct Output {
        socket: UnixStream,
        writer: Shared,
    }

    impl Read for Output {
        fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
            let mut has_exited = false;
            loop {
                match self.socket.read(bytes) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock && has_exited => return Ok(0),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        has_exited = self.writer.lock().try_wait()?.is_some();
                    }
                    read => return read,
                }
            }
        }
    }

    let (socket, stdout) = UnixStream::pair()?;
    socket.set_read_timeout(Some(std::time::Duration::from_millis(100)))?;
    let child = Owned(Shared(Arc::new(command.stdout(OwnedFd::from(stdout)).spawn()?.into())));
    let output = Pipe::new(Output { socket, writer: child.0.clone() })?;
    Ok((child, output))
}

/// Starts `command`, and a thread that reads its stdout.
#[cfg(not(unix))]
fn spawn(mut command: Command) -> io::Result<(Owned, Pipe)> {
    let child = Owned(Shared(Arc::new(command.stdout(Stdio::piped()).spawn()?.into())));
    let stdout = child.0.lock().stdout.take().ok_or(ErrorKind::BrokenPipe)?;
    Ok((child, Pipe::new(stdout)?))
}
