//! Buffers for a job that takes its input and gives its output batch by batch.

use std::sync::mpsc;

use super::clock::{self, Phase, timed};
use super::{Engine, Session};
use crate::array::Indices;
use crate::cpu::threads;
use crate::cuda::{Gpu, Staging};
use crate::{Array, DType, Layout, Result, View};

/// Consecutive frames that form a box of the leading axes.
pub(crate) struct Batch {
    pub first: usize,
    pub start: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Batch {
    /// All frames in order, in batches of at most `most`, which is at least 1.
    pub fn all(leading: &[usize], most: usize) -> impl Iterator<Item = Self> + Send {
        let (frames, mut next) = (Indices(leading.to_vec()), 0);
        std::iter::from_fn(move || {
            let start = (next < frames.len()).then(|| frames.get(next))?;
            let (mut shape, mut count) = (vec![1; start.len()], 1);
            for (axis, &len) in frames.0.iter().enumerate().rev() {
                shape[axis] = (len - start[axis]).min(most / count);
                count *= shape[axis];
                if shape[axis] < len {
                    break;
                }
            }
            next += count;
            Some(Self { first: next - count, start, shape })
        })
    }

    pub fn frames(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Host memory, with a twin on the GPU if the job runs there.
pub(super) enum Buffers {
    Plain(Array),
    Staged(Staging),
}

impl Buffers {
    pub fn new(gpu: Option<&'static Gpu>, bytes: usize) -> Result<Self> {
        match gpu {
            Some(gpu) => Staging::new(gpu, bytes).map(Self::Staged),
            None => Array::zeros(DType::U8, &[bytes]).map(Self::Plain),
        }
    }

    pub fn host(&mut self) -> &mut [u8] {
        match self {
            Self::Plain(array) => array.as_bytes_mut(),
            Self::Staged(staging) => staging.host(),
        }
    }

    /// In the engine's memory.
    pub fn address(&mut self) -> u64 {
        match self {
            Self::Plain(array) => array.as_bytes_mut().as_mut_ptr() as u64,
            Self::Staged(staging) => staging.address(),
        }
    }

    /// Brings the first `bytes` to the engine, and waits for that.
    pub fn upload(&mut self, bytes: usize) -> Result<()> {
        if let Self::Staged(staging) = self { staging.round_trip(0..bytes, |_| Ok(()), 0..0) } else { Ok(()) }
    }
}

/// Calls `work` with each of `batches` and its address in the engine's memory, while another thread reads and uploads
/// the next. `read` fills the start of a buffer of `bytes`, and returns how much.
pub(crate) fn read_ahead<B: Send>(
    session: &Session<'_>,
    bytes: usize,
    batches: impl Iterator<Item = B> + Send,
    read: impl Fn(&B, &mut [u8]) -> Result<usize> + Sync,
    mut work: impl FnMut(&B, u64) -> Result<()>,
) -> Result<()> {
    let (gpu, mut batches) = (session.engine.gpu(), batches.peekable());
    let load = |batch: &B, buffers: &mut Buffers| {
        timed(Phase::Read, || read(batch, buffers.host())).and_then(|bytes| buffers.upload(bytes))
    };
    // The buffer may be filled again, or freed, only once no kernel reads it.
    let mut consume = |batch: &B, buffers: &mut Buffers| work(batch, buffers.address()).and(session.engine.wait());
    let (Some(first), mut buffers) = (batches.next(), Buffers::new(gpu, bytes)?) else { return Ok(()) };
    // A thread of the pool must not wait for a reader that may need the pool.
    if batches.peek().is_none() || threads::is_worker() {
        let mut all = [first].into_iter().chain(batches);
        return all.try_for_each(|batch| load(&batch, &mut buffers).and_then(|()| consume(&batch, &mut buffers)));
    }
    let (pool, monitor, second) = (threads::current(), session.monitor, Buffers::new(gpu, bytes)?);
    std::thread::scope(|scope| {
        let ((send_full, full), (send_empty, empty)) = (mpsc::channel(), mpsc::channel());
        let reader = move || {
            let _current = gpu.map(Gpu::enter).transpose()?;
            for (batch, mut buffers) in
                [first].into_iter().chain(batches).zip([buffers, second].into_iter().chain(empty))
            {
                monitor.check()?;
                load(&batch, &mut buffers)?;
                if send_full.send((batch, buffers)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let (clock, reader) =
            (clock::current(), move || if let Some(pool) = pool { threads::using(&pool, reader) } else { reader() });
        let reader = threads::spawn(scope, move || clock::using(clock, Phase::Idle, reader))?;
        while let Ok((batch, mut buffers)) = timed(Phase::Idle, || full.recv()) {
            consume(&batch, &mut buffers)?;
            // After its last batch, the reader needs no more buffers.
            let _ = send_empty.send(buffers);
        }
        threads::join(reader)
    })
}

/// Room for results in the engine's memory, on their way to a sink.
pub(crate) struct Outlet<'a> {
    engine: Engine<'a>,
    buffers: Buffers,
}

impl<'a> Outlet<'a> {
    pub fn new(session: &Session<'a>, bytes: usize) -> Result<Self> {
        let mut buffers = Buffers::new(session.engine.gpu(), bytes)?;
        // The device's buffer is allocated in the order of a stream of its own.
        buffers.upload(0).map(|()| Self { engine: session.engine, buffers })
    }

    pub fn address(&mut self) -> u64 {
        self.buffers.address()
    }

    /// The dense array that starts `offset` bytes in, once the engine has finished.
    pub fn fetch(&mut self, offset: usize, layout: Layout) -> Result<View<'_>> {
        self.engine.wait()?;
        if let Buffers::Staged(staging) = &mut self.buffers {
            staging.round_trip(0..0, |_| Ok(()), offset..offset + layout.len() * layout.dtype.size())?;
        }
        View::from_bytes(&self.buffers.host()[offset..], layout)
    }
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        // A failed stream runs nothing more, and its error reaches the job by another call.
        let _ = self.engine.wait();
    }
}
