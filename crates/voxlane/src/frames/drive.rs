//! Takes the frames to a device in batches within the budget, and hands on the results.

use super::cuts::Cuts;
use super::operands::Operands;
use super::plan::Plan;
use super::rows::{self, Found};
use super::{cpu, cuda};
use crate::array::Indices;
use crate::cpu::memory;
use crate::run::clock::{Phase, timed};
use crate::run::{Batch, Engine, Input, Outlet, Session, read_ahead};
use crate::{DType, Layout, Result, Sink, Source, Table, ViewMut};

/// A larger batch to read gains no speed, and leaves less to overlap.
const LARGEST_READ: usize = 32 << 20;
/// What a window costs beside its pixels and columns: its address, its row, and perhaps one blob.
const WINDOW_BYTES: usize = 256;

/// Where the results go.
pub(super) enum Output<'a> {
    /// With the windows whose rows it has had, also in an earlier attempt.
    Rows(&'a mut (dyn FnMut(Table) -> Result<()> + Send), &'a mut usize),
    Sink(&'a mut dyn Sink),
    /// A dense array in the engine's memory.
    InPlace(u64),
}

/// Consecutive windows in the engine's memory.
#[derive(Clone, Copy)]
pub(super) struct Windows<'a> {
    /// The number of the first, which counts through all frames.
    pub first: usize,
    /// Of each one's first pixel.
    pub addresses: &'a [u64],
    /// In bytes.
    pub strides: [isize; 2],
    /// Where a chain without measurements writes them, densely.
    pub output: u64,
}

/// A plan that is ready on one device.
pub(super) trait Chain {
    /// The bytes that each window of a batch takes, beside its input, its columns and its output.
    fn bytes_per_window(&self) -> usize;

    /// Takes the first of `windows` through the chain: at least one, and all unless their blobs are too many.
    ///
    /// # Safety
    /// The windows must be readable, and the output writable, by the device.
    unsafe fn run(&mut self, windows: Windows<'_>) -> Result<Found>;
}

pub(super) fn run(
    session: &Session<'_>,
    plan: &Plan<'_>,
    operands: &Operands,
    input: Input<'_>,
    mut output: Output<'_>,
) -> Result<()> {
    if plan.frames() == 0 {
        let Output::Rows(each, _) = output else { return Ok(()) };
        return each(rows::table(plan, Found::default(), 0, session.device())?);
    }
    if let Output::Sink(sink) = &mut output
        && let Some(address) = session.address_of(*sink)
    {
        output = Output::InPlace(address);
    }
    let (cuts, in_place) = (Cuts::new(plan, input), input.in_place(session.engine));
    // Half of the budget is the chain's, and half the batches'.
    let (mut chain, seconds): (Box<dyn Chain + '_>, _) = match session.engine {
        Engine::Cpu(level, threads) => {
            let chain = cpu::Cores::new(session, plan, operands, level, threads)?;
            (Box::new(chain), plan.cost().cpu_seconds / threads as f64)
        }
        Engine::Gpu(stream) => (Box::new(cuda::Card::new(session, plan, operands, stream)?), plan.cost().gpu_seconds),
    };
    let read = if in_place.is_some() { 0 } else { cuts.corners.len() * cuts.pixels() * plan.dtype.size() };
    let written = if let Output::Sink(_) = output { 4 * plan.corners.len() * plan.pixels() } else { 0 };
    let measured = plan.corners.len() * (WINDOW_BYTES + 16 * plan.columns.len() + chain.bytes_per_window());
    session.require(2 * (2 * read + written + measured))?;
    let limits = [
        session.budget / 2 / (2 * read + written + measured),
        LARGEST_READ / read.max(written).max(1),
        (0.1 * plan.frames() as f64 / seconds) as usize,
        (1 << 24) / plan.corners.len(),
    ];
    // Every core gets a frame if there is room, however long that takes.
    let least = if let Engine::Cpu(_, threads) = session.engine { threads } else { 1 };
    let most = limits.into_iter().min().unwrap_or(1).max(least.min(limits[0])).clamp(1, plan.frames());
    let most = plan.frames().div_ceil(plan.frames().div_ceil(most));
    let mut outlet = if let Output::Sink(_) = output { Some(Outlet::new(session, most * written)?) } else { None };

    let mut take = |batch: &Batch, addresses: &[u64], strides: [isize; 2]| {
        let (first, mut done) = (batch.first * plan.corners.len(), 0);
        let origin = match (&output, &mut outlet) {
            (Output::InPlace(address), _) => address + (4 * first * plan.pixels()) as u64,
            (_, outlet) => outlet.as_mut().map_or(0, Outlet::address),
        };
        if let Output::Rows(_, had) = &output {
            done = had.saturating_sub(first);
        }
        while done < addresses.len() {
            let windows = Windows { first: first + done, addresses: &addresses[done..], strides, output: origin };
            // SAFETY: the plan keeps the windows within the frames or cuts, and the output has room for the batch. A
            // chain that writes frames has no blobs, and so takes all windows at once.
            let found = unsafe { chain.run(windows) }?;
            done += found.windows;
            if let Output::Rows(each, had) = &mut output {
                let table = rows::table(plan, found, windows.first, session.device())?;
                **had = first + done;
                timed(Phase::Write, || each(table))?;
            }
        }
        if let (Output::Sink(sink), Some(outlet)) = (&mut output, &mut outlet) {
            let mut start = batch.start.clone();
            start.resize(sink.shape().len(), 0);
            sink.write(&start, &outlet.fetch(0, Layout::c_order(DType::F32, &plan.result_shape(&batch.shape))?)?)?;
        }
        session.count(batch.frames())
    };

    let mut batches = Batch::all(&plan.leading, most);
    match (in_place, input) {
        (Some((address, layout)), _) => batches.try_for_each(|batch| {
            let strides = *layout.strides.last_chunk().expect("frames have y and x");
            take(&batch, &addresses_in_place(plan, &batch, address, &layout), strides)
        }),
        (None, Input::Host(source)) => {
            let (size, fill) =
                (plan.dtype.size(), |batch: &Batch, bytes: &mut [u8]| read_cuts(source, &cuts, batch, bytes));
            read_ahead(session, most * read, batches, fill, |batch, address| {
                let window = |frame: usize, &(cut, [y, x]): &(usize, [usize; 2])| {
                    address + (((cut * batch.frames() + frame) * cuts.pixels() + y * cuts.size[1] + x) * size) as u64
                };
                let all = (0..batch.frames()).flat_map(|frame| cuts.windows.iter().map(move |own| window(frame, own)));
                take(batch, &memory::collect(all), [cuts.size[1] * size, size].map(|stride| stride as isize))
            })
        }
        (None, Input::Gpu(_)) => unreachable!("an array on the GPU is read in place"),
    }
}

fn addresses_in_place(plan: &Plan<'_>, batch: &Batch, address: u64, layout: &Layout) -> Vec<u64> {
    let (leading, [down, across]) = layout.strides.split_last_chunk().expect("frames have y and x");
    let (origin, step) =
        (address.wrapping_add_signed(layout.offset(&batch.start) as i64), leading.last().unwrap_or(&0));
    let (&len, outer) = batch.shape.split_last().unwrap_or((&1, &[]));
    let mut addresses = memory::with_capacity(batch.frames() * plan.corners.len());
    for index in Indices(outer.to_vec()).iter() {
        for frame in (0..len as isize).map(|frame| layout.offset(&index) + frame * step) {
            let offsets = plan.corners.iter().map(|&[y, x]| frame + y as isize * down + x as isize * across);
            addresses.extend(offsets.map(|offset| origin.wrapping_add_signed(offset as i64)));
        }
    }
    addresses
}

/// Reads each cut of all the batch's frames in turn. Returns the bytes filled.
fn read_cuts(source: &dyn Source, cuts: &Cuts, batch: &Batch, bytes: &mut [u8]) -> Result<usize> {
    let layout = Layout::c_order(source.dtype(), &[&batch.shape[..], &cuts.size].concat())?;
    let len = layout.len() * source.dtype().size();
    for (corner, bytes) in cuts.corners.iter().zip(bytes.chunks_mut(len)) {
        source.read(&[&batch.start[..], corner].concat(), &mut ViewMut::from_bytes(bytes, layout.clone())?)?;
    }
    Ok(cuts.corners.len() * len)
}
