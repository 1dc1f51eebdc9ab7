//! A chain on CUDA: one generated kernel, and after it the user's functions of a frame, which take a thread a window.

mod layout;
mod program;

use super::blob::Blob;
use super::operands::Operands;
use super::peak::Peak;
use super::plan::{Op, Plan};
use super::rows::Found;
use super::step::MAX_STEPS;
use super::windows::{Chain, Windows};
use crate::code::{GpuFunction, GpuWindows, explain};
use crate::cuda::{Buffer, Kernel, LocalMemory, Stream, mirrored};
use crate::group::Embedded;
use crate::run::Session;
use crate::{DType, Result};
use layout::Layout;
use program::{Fused, Word, first_change, picked};

/// What a blob takes in the list on both devices, and in the table.
const BLOB_BYTES: usize = 4 * size_of::<Blob>();

/// Without a budget, the copies for the user's functions may take this much, and a quarter of what is free.
const MOST_COPIED: usize = 2 << 30;

mirrored! {
    /// `crew.cuh` mirrors and explains it.
    #[derive(Clone, Copy, bytemuck::Zeroable)]
    struct RowList {
        rows: u64,
        spans: u64,
        count: u64,
        room: usize,
    }
}

mirrored! {
    /// Mirrors `chain.cu`.
    #[derive(Clone, Copy, bytemuck::Zeroable)]
    struct ChainLaunch {
        windows: u64,
        strides: [isize; 2],
        count: usize,
        first: usize,
        per_frame: usize,
        columns: u64,
        column_pitch: usize,
        copies: u64,
        memory: u64,
        boards: u64,
        census: u64,
        list: RowList,
        numbers: [f32; 2 * MAX_STEPS],
        words: [u64; 3 * MAX_STEPS],
    }
}

/// The fused kernel with the memory that lasts from launch to launch.
struct Loaded {
    kernel: Kernel,
    blocks: usize,
    crews: usize,
    memory: [Buffer; 3],
    numbers: [f32; 2 * MAX_STEPS],
    words: [u64; 3 * MAX_STEPS],
    stats_word: Option<usize>,
    _tables: Vec<Buffer>,
}

impl Loaded {
    fn new(session: &Session<'_>, plan: &Plan<'_>, operands: &Operands, stream: &Stream) -> Result<Option<Self>> {
        let layout = Layout::new(plan, stream.gpu().limits);
        let is_own = Vec::from_iter(operands.0.iter().map(|image| image.len() > plan.pixels()));
        let Some(fused) = Fused::new(plan, &layout, &is_own)? else { return Ok(None) };
        let kernel = Kernel::get(stream.gpu(), &fused.program).map_err(|error| explain(error, &plan.pixel_codes))?;

        let ([images, board, census], bytes) = (layout.global(), layout.global().iter().sum::<usize>());
        session.require(2 * bytes)?;
        let crews = (kernel.resident_blocks / layout.blocks).min(session.budget.beside_steps() / bytes.max(1));
        let crews = crews.clamp(1, plan.frames() * plan.corners.len());
        let zeros =
            |bytes: usize| if bytes == 0 { Buffer::pooled(stream, 0) } else { Buffer::zeros(stream, crews * bytes) };
        let memory = [Buffer::pooled(stream, crews * images)?, zeros(board)?, zeros(census)?];

        let (mut numbers, mut words, mut tables) = ([0.0; 2 * MAX_STEPS], [0; 3 * MAX_STEPS], Vec::new());
        numbers[..fused.numbers.len()].copy_from_slice(&fused.numbers);
        for (to, word) in words.iter_mut().zip(&fused.words) {
            tables.push(match word {
                Word::Floats(values) => Buffer::filled(stream, values)?,
                Word::Counts(values) => Buffer::filled(stream, values)?,
                Word::Image(image) => Buffer::filled(stream, &operands.0[*image])?,
                Word::Number(number) => {
                    *to = *number;
                    continue;
                }
                Word::Stats => continue,
            });
            *to = tables[tables.len() - 1].address;
        }
        let stats_word = fused.words.iter().position(|word| matches!(word, Word::Stats));
        Ok(Some(Self { kernel, blocks: layout.blocks, crews, memory, numbers, words, stats_word, _tables: tables }))
    }
}

pub(super) struct Card<'a> {
    plan: &'a Plan<'a>,
    stream: &'a Stream,
    fused: Option<Loaded>,
    /// The user's functions of a frame, in the order of their steps.
    functions: Vec<GpuFunction<'a>>,
    /// What the user's functions may take, if there is a budget.
    code_budget: Option<usize>,
    /// The bytes of one window's copies for those functions.
    copied: usize,
    /// The most windows of a launch, which falls when they have too many blobs.
    most_windows: usize,
    most_blobs: usize,
}

impl<'a> Card<'a> {
    pub fn new(session: &Session<'a>, plan: &'a Plan<'a>, operands: &Operands, stream: &'a Stream) -> Result<Self> {
        let copies = plan.ops[first_change(plan)..].iter().filter(|op| matches!(op, Op::Code { .. })).count();
        let (copied, code_budget) =
            (4 * copies * plan.pixels(), session.budget.is_set.then_some(session.budget.beside_steps()));
        let most_windows = match code_budget {
            None if copied > 0 => (LocalMemory::of(stream.gpu())?.free()? / 4).min(MOST_COPIED) / copied,
            _ => usize::MAX,
        };
        let function = |op: &'a Op<'a>| match op {
            Op::Code { code, outputs, .. } => {
                Some(GpuFunction::new(code, stream, plan.code_task(*outputs), code_budget))
            }
            _ => None,
        };
        Ok(Self {
            plan,
            stream,
            fused: Loaded::new(session, plan, operands, stream)?,
            functions: plan.ops.iter().filter_map(function).collect::<Result<_>>()?,
            code_budget,
            copied,
            most_windows: most_windows.max(1),
            most_blobs: (session.budget.for_steps() / BLOB_BYTES).clamp(1, 1 << 24),
        })
    }

    /// Queues the fused kernel, and fetches the blobs or peaks. Returns false, with fewer `most_windows`, if they are too many.
    ///
    /// # Safety
    /// `launch` must describe its windows, columns and copies, but for what the kernel itself needs.
    unsafe fn fuse(&mut self, mut launch: ChainLaunch, found: &mut Found) -> Result<bool> {
        let (plan, stream, count, Some(fused)) = (self.plan, self.stream, launch.count, &self.fused) else {
            return Ok(true);
        };
        [launch.memory, launch.boards, launch.census] = fused.memory.each_ref().map(|buffer| buffer.address);
        (launch.numbers, launch.words) = (fused.numbers, fused.words);
        let mut stats = None;
        for op in &plan.ops {
            if let (Op::Stats { spec, column }, Some(word)) = (op, fused.stats_word) {
                let outputs = launch.column_addresses(*column, spec.outputs.len());
                launch.words[word] = stats.insert(Embedded::new(spec, &outputs, stream)?).address();
            }
        }
        let mut lists = None;
        if plan.gives_lists() {
            // A chequerboard has the most blobs, and a flat top the most peaks.
            let (each, bytes) = match plan.peaks() {
                Some(_) => (plan.pixels(), size_of::<Peak>()),
                None => (plan.pixels().div_ceil(2), size_of::<Blob>()),
            };
            let most = self.most_blobs.min(count * each);
            let room = if picked(plan) > 0 { count * picked(plan) } else { most };
            let (blobs, spans) = (Buffer::pooled(stream, room * bytes)?, Buffer::zeros(stream, 8 * count + 8)?);
            launch.list =
                RowList { rows: blobs.address, spans: spans.address, count: spans.address + 8 * count as u64, room };
            lists = Some((blobs, spans));
        }
        let blocks = fused.crews.min(count) * fused.blocks;
        // SAFETY: `ChainLaunch` mirrors the kernel's parameter, and our buffers are freed in the stream's order. No
        // more crews are launched than have memory, and than the card holds at once.
        unsafe {
            if fused.blocks > 1 {
                fused.kernel.launch_together(stream, blocks, &launch)
            } else {
                fused.kernel.launch(stream, blocks, &launch)
            }
        }?;
        let Some((blobs, spans)) = lists else { return Ok(true) };

        // Its pages are touched while the kernel runs.
        found.blobs = vec![bytemuck::Zeroable::zeroed(); count * picked(plan)];
        found.spans = vec![[0; 2]; count + 1];
        // SAFETY: the buffer holds a span for each window, and then the count.
        unsafe { stream.download(spans.address, &mut found.spans) }?;
        let counted = found.spans.pop().map_or(0, bytemuck::cast::<_, u64>) as usize;
        if counted > launch.list.room {
            self.most_windows = (count * launch.list.room / counted * 7 / 8).max(1);
            self.most_blobs = if count == 1 { counted } else { self.most_blobs };
            return Ok(false);
        }
        if plan.peaks().is_some() {
            found.peaks = bytemuck::zeroed_vec(counted);
            // SAFETY: the buffer has room for this many.
            return unsafe { stream.download(blobs.address, &mut found.peaks) }.map(|()| true);
        }
        if picked(plan) == 0 {
            found.blobs = bytemuck::zeroed_vec(counted);
        }
        // SAFETY: the buffer has room for this many.
        unsafe { stream.download(blobs.address, &mut found.blobs) }.map(|()| true)
    }

    /// # Safety
    /// `launch` must describe its windows and columns, and the copies that the fused kernel has made.
    unsafe fn run_functions(&mut self, launch: &ChainLaunch) -> Result<()> {
        let (plan, stream, count, mut copy) = (self.plan, self.stream, launch.count, launch.copies);
        let mut functions = self.functions.iter_mut();
        for (index, op) in plan.ops.iter().enumerate() {
            let Op::Code { column, outputs, .. } = op else { continue };
            let mut windows =
                GpuWindows { addresses: launch.windows, count, dtype: plan.dtype, strides: launch.strides };
            let mut list = None;
            if index > first_change(plan) {
                let addresses = Vec::from_iter((0..count).map(|i| copy + (4 * i * plan.pixels()) as u64));
                windows.addresses = list.insert(Buffer::filled(stream, &addresses)?).address;
                (windows.dtype, windows.strides) = (DType::F32, [4 * plan.size[1] as isize, 4]);
                copy += (4 * count * plan.pixels()) as u64;
            }
            let function = functions.next().expect("each was made");
            // SAFETY: the caller vouches for the windows, copies and columns.
            unsafe { function.run(&windows, &launch.column_addresses(*column, *outputs)) }?;
        }
        Ok(())
    }
}

impl ChainLaunch {
    fn column_addresses(&self, first: usize, count: usize) -> Vec<u64> {
        (first..first + count).map(|column| self.columns + (8 * column * self.column_pitch) as u64).collect()
    }
}

impl Chain for Card<'_> {
    fn bytes_per_window(&self) -> usize {
        picked(self.plan) * size_of::<Blob>() + self.code_budget.map_or(0, |_| self.copied)
    }

    unsafe fn run(&mut self, windows: Windows<'_>) -> Result<Found> {
        let (plan, stream) = (self.plan, self.stream);
        loop {
            let count = windows.addresses.len().min(self.most_windows);
            let (list, words) = (Buffer::filled(stream, &windows.addresses[..count])?, count * plan.columns.len());
            let (columns, copies) = (Buffer::pooled(stream, 8 * words)?, Buffer::pooled(stream, count * self.copied)?);
            let launch = ChainLaunch {
                windows: list.address,
                strides: windows.strides,
                count,
                first: windows.first % plan.corners.len(),
                per_frame: plan.corners.len(),
                columns: columns.address,
                column_pitch: count,
                copies: if plan.gives_frames() { windows.output } else { copies.address },
                ..bytemuck::Zeroable::zeroed()
            };
            let mut found = Found { windows: count, values: vec![0; words], pitch: count, ..Found::default() };
            // SAFETY: the caller vouches for the windows and the output, and the other buffers were sized above.
            unsafe {
                if !self.fuse(launch, &mut found)? {
                    continue;
                }
                self.run_functions(&launch)?;
                if words > 0 {
                    stream.download(columns.address, &mut found.values)?;
                }
            }
            return Ok(found);
        }
    }
}

/// The kernel of a plan on a card of these limits.
#[cfg(test)]
pub(super) fn program_to_test(plan: &Plan<'_>, limits: crate::cuda::Limits) -> Option<crate::cuda::Program> {
    let is_own = vec![plan.corners.len() > 1; plan.images.len()];
    Fused::new(plan, &Layout::new(plan, limits), &is_own).unwrap().map(|fused| fused.program)
}
