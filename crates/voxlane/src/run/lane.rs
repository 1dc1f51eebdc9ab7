//! The one reader and the one writer: a buffer that takes a step's boxes to the engine, and its results back.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::clock::{Phase, timed};
use super::feed::{Feed, Resident, Room};
use super::{Region, Sink};
use crate::cuda::{Gpu, Staging};
use crate::{Array, DType, Layout, Result, View, ViewMut};

/// The alignment of each array in a buffer.
const ALIGN: usize = 256;

/// The number of an input, and a box of it.
pub(crate) type Read = (usize, Region);

pub(super) fn padded_bytes(dtype: DType, shape: &[usize]) -> usize {
    shape
        .iter()
        .fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len))
        .min(usize::MAX / 64)
        .next_multiple_of(ALIGN)
}

/// The sinks of a job, which its lanes take turns with.
pub(super) struct Outlets<'a, 's> {
    pub types: Vec<DType>,
    sinks: Mutex<&'a mut [&'s mut dyn Sink]>,
    has_chunks: bool,
}

impl<'a, 's> Outlets<'a, 's> {
    pub fn new(sinks: &'a mut [&'s mut dyn Sink]) -> Self {
        let has_chunks = !sinks.is_empty() && sinks.iter().all(|sink| sink.chunk_shape().is_some());
        Self { types: sinks.iter().map(|sink| sink.dtype()).collect(), has_chunks, sinks: Mutex::new(sinks) }
    }

    fn lock(&self) -> MutexGuard<'_, &'a mut [&'s mut dyn Sink]> {
        self.sinks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether all have this box from an earlier run. A busy sink is waited for only if it may.
    pub fn hold(&self, region: &Region) -> bool {
        self.has_chunks && self.lock().iter().all(|sink| sink.holds(&region.start, &region.shape))
    }
}

/// Where the arrays of a step lie in a lane's buffer.
pub(super) struct Cargo {
    /// Each with its offset, unless it is read in place.
    reads: Vec<(Read, Option<usize>)>,
    /// The box of the results, and the offset of each.
    write: Option<(Region, Vec<usize>)>,
    /// Where the inputs end, and the results.
    ends: [usize; 2],
}

impl Cargo {
    pub fn new(feeds: &[Feed<'_>], reads: Vec<Read>, outputs: &[DType], write: Option<&Region>) -> Self {
        let mut end = 0;
        let mut place = |bytes: usize| (end += bytes, end - bytes).1;
        let buffered = |(input, region): Read| {
            let feed = &feeds[input];
            let offset = (!feed.is_in_place()).then(|| place(feed.bytes(&region.shape).next_multiple_of(ALIGN)));
            ((input, region), offset)
        };
        let (reads, inputs) = (reads.into_iter().map(buffered).collect(), place(0));
        let write = write.filter(|_| !outputs.is_empty()).map(|region| {
            (region.clone(), outputs.iter().map(|&dtype| place(padded_bytes(dtype, &region.shape))).collect())
        });
        Self { reads, write, ends: [inputs, end] }
    }

    pub fn is_empty(&self) -> bool {
        self.write.is_none() && self.reads.iter().all(|(_, offset)| offset.is_none())
    }
}

/// Host memory, with a twin on the GPU if the job runs there.
enum Buffers {
    Plain(Array),
    Staged(Staging),
}

/// A buffer, and what it holds.
#[derive(Default)]
pub(super) struct Lane {
    buffers: Option<Buffers>,
    /// The boxes that were last read. A step that begins with the same finds them there.
    held: Vec<(Read, Option<usize>)>,
}

impl Lane {
    fn host(&mut self) -> &mut [u8] {
        match &mut self.buffers {
            Some(Buffers::Plain(array)) => array.as_bytes_mut(),
            Some(Buffers::Staged(staging)) => staging.host(),
            None => &mut [],
        }
    }

    /// Makes it hold at least so many bytes.
    pub fn grow(&mut self, gpu: Option<&'static Gpu>, bytes: usize) -> Result<()> {
        if self.host().len() < bytes {
            (self.buffers, self.held) = (None, Vec::new());
            self.buffers = Some(match gpu {
                Some(gpu) => Buffers::Staged(Staging::new(gpu, bytes)?),
                None => Buffers::Plain(Array::zeros(DType::U8, &[bytes])?),
            });
        }
        Ok(())
    }

    /// Reads the cargo's inputs into the host's memory, and gives the offset from which on they are new.
    pub fn read(&mut self, feeds: &[Feed<'_>], cargo: &Cargo, gpu: Option<&'static Gpu>) -> Result<usize> {
        self.grow(gpu, cargo.ends[1])?;
        let kept = std::mem::take(&mut self.held).iter().zip(&cargo.reads).take_while(|(old, new)| old == new).count();
        let mut first = cargo.ends[0];
        for ((input, region), offset) in &cargo.reads[kept..] {
            let Some(offset) = *offset else { continue };
            first = first.min(offset);
            timed(Phase::Read, || feeds[*input].read(region, &mut self.host()[offset..]))?;
        }
        self.held.clone_from(&cargo.reads);
        Ok(first)
    }

    /// Brings the inputs from the offset `first` on to the engine, and waits for that.
    pub fn upload(&mut self, cargo: &Cargo, first: usize) -> Result<()> {
        // Even without any, this waits until the device's buffer, which has a stream of its own, is allocated.
        if let Some(Buffers::Staged(staging)) = &mut self.buffers {
            staging.upload(first..cargo.ends[0])
        } else {
            Ok(())
        }
    }

    /// The cargo's inputs, and the room for its results, in the engine's memory.
    pub fn open<'l>(
        &'l mut self,
        feeds: &'l [Feed<'_>],
        cargo: &Cargo,
        outputs: &[DType],
    ) -> Result<(Vec<Resident<'l>>, Vec<Room<'l>>)> {
        assert!(cargo.ends[1] <= self.host().len(), "the cargo has been read");
        let (base, is_on_host) = match &mut self.buffers {
            Some(Buffers::Staged(staging)) => (staging.address(), false),
            _ => (self.host().as_mut_ptr() as u64, true),
        };
        let input = |((input, region), offset): &(Read, Option<usize>)| {
            // SAFETY: the box was read to this offset of the buffer, which is borrowed with the result.
            unsafe { feeds[*input].resident(region, offset.map(|offset| base + offset as u64)) }
        };
        let mut rooms = Vec::new();
        if let Some((region, offsets)) = &cargo.write {
            for (&dtype, &offset) in outputs.iter().zip(offsets) {
                // SAFETY: this part of the buffer is this result's alone, and is borrowed with it.
                rooms.push(unsafe {
                    Room::new(base + offset as u64, Layout::c_order(dtype, &region.shape)?, is_on_host)
                });
            }
        }
        Ok((cargo.reads.iter().map(input).collect::<Result<_>>()?, rooms))
    }

    /// Brings the results, which the engine has finished, to the host.
    pub fn download(&mut self, cargo: &Cargo) -> Result<()> {
        match &mut self.buffers {
            Some(Buffers::Staged(staging)) if cargo.write.is_some() => staging.download(cargo.ends[0]..cargo.ends[1]),
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, cargo: &Cargo, outlets: &Outlets<'_, '_>) -> Result<()> {
        let Some((region, offsets)) = &cargo.write else { return Ok(()) };
        outlets.lock().iter_mut().zip(offsets).try_for_each(|(sink, &offset)| {
            let layout = Layout::c_order(sink.dtype(), &region.shape)?;
            sink.write(&region.start, &View::from_bytes(&self.host()[offset..], layout)?)
        })
    }
}

/// Reads a box of `source`, which may wrap around its edges, into the start of `bytes`.
pub(super) fn read_around(source: &dyn super::Source, region: &Region, bytes: &mut [u8]) -> Result<()> {
    let mut into = ViewMut::from_bytes(bytes, Layout::c_order(source.dtype(), &region.shape)?)?;
    region
        .pieces(source.shape())
        .try_for_each(|(piece, at)| source.read(&piece.start, &mut into.slice_mut(&at, &piece.shape)))
}
