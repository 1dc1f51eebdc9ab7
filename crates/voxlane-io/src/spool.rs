//! Turning streams into temporary files, whose boxes can be read in any order.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use voxlane::{Error, Result};

use crate::stop::Stop;

/// The most bytes in a piece of a [`Pipe`].
const PIECE: usize = 64 << 10;
/// Pieces that may wait to be taken.
const QUEUE: usize = 32;
/// How long a silent pipe delays a request to stop.
const PATIENCE: Duration = Duration::from_millis(50);

/// A nameless file for the content of `path`.
pub(crate) fn create(path: &Path) -> Result<File> {
    tempfile::tempfile().map_err(|error| no_room(path, error))
}

/// The error for a failed write to the temporary file of `path`.
pub(crate) fn no_room(path: &Path, error: io::Error) -> Error {
    let remedy = "point TMPDIR at a folder with room for it";
    let problem = format!("cannot hold the content of {} ({error}); {remedy}", path.display());
    Error::io(std::env::temp_dir(), io::Error::new(error.kind(), problem))
}

/// A stream that a thread of its own reads, so that waiting for it can be given up.
///
/// Once this is dropped, the thread ends when its current read returns.
pub(crate) struct Pipe(Receiver<io::Result<Vec<u8>>>);

impl Pipe {
    pub fn new(mut stream: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = sync_channel(QUEUE);
        thread::Builder::new().name("voxlane-pipe".into()).spawn(move || {
            let mut buffer = vec![0; PIECE];
            loop {
                let piece = match stream.read(&mut buffer) {
                    Ok(0) => return,
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    read => read.map(|len| buffer[..len].to_vec()),
                };
                let failed = piece.is_err();
                if sender.send(piece).is_err() || failed {
                    return;
                }
            }
        })?;
        Ok(Self(receiver))
    }

    /// The next bytes, if they have come already.
    pub fn next_if_ready(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.0.try_recv().ok().transpose().map_err(|error| Error::io(path, error))
    }

    /// The next bytes, or `None` at the end. `path` names the stream in errors.
    pub fn next(&self, path: &Path, stop: &Stop) -> Result<Option<Vec<u8>>> {
        loop {
            let received = self.0.recv_timeout(PATIENCE);
            // Ctrl-C also ends the writer, which must not pass for the end of the data.
            stop.check()?;
            match received {
                Ok(piece) => return piece.map(Some).map_err(|error| Error::io(path, error)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}
