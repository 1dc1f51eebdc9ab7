//! The user's `frame` on a GPU: where the windows go, and launches that keep to the memory.

use super::dialect::{explain, include};
use super::{Code, Form, SPARE, UNTOUCHED};
use crate::cuda::{Buffer, Config, Kernel, LocalMemory, Mirrored, Program, Stream, mirrored};
use crate::{DType, Error, Result};

/// Small blocks spread a few thousand windows over all multiprocessors.
const THREADS: usize = 64;

/// Windows of one shape in a GPU's memory.
pub(crate) struct GpuWindows {
    /// The address of a list with the address of each window's first pixel.
    pub addresses: u64,
    pub count: usize,
    pub dtype: DType,
    pub shape: [usize; 2],
    /// In bytes.
    pub strides: [isize; 2],
}

impl GpuWindows {
    /// The bytes of one window as f32.
    fn bytes(&self) -> usize {
        4 * self.shape[0] * self.shape[1]
    }
}

/// Where a thread's window is while the function runs. Mirrors `frame.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// In the thread's local memory, which is the fastest.
    Local,
    /// In a buffer of dense f32 windows.
    Scratch,
    /// Where it is, being dense f32 already.
    AsGiven,
}

mirrored! {
    /// Mirrors `frame.cu`.
    struct CodeLaunch {
        windows: u64,
        row_stride: isize,
        column_stride: isize,
        params: u64,
        outputs: u64,
        scratch: u64,
        stray: u64,
        first: u64,
        count: u64,
    }
}

impl Code {
    pub(super) fn frame_program(&self, windows: &GpuWindows, outputs: usize, place: Place) -> Result<Program> {
        let mut config = Config::for_input(windows.dtype);
        config
            .pixel(windows.dtype)
            .set("THREADS", THREADS)
            .set("HEIGHT", windows.shape[0])
            .set("WIDTH", windows.shape[1]);
        config.set("PLACE", place as u8).set("OUTPUTS", outputs).set("SPARE", SPARE).set("UNTOUCHED", UNTOUCHED);
        let files = vec![("frame.cu", include_str!("frame.cu"))];
        let mut program =
            Program { files, config, mirrors: &[CodeLaunch::MIRROR], threads: THREADS, shared: 0, user: Vec::new() };
        include(&mut program, &[self], Form::Frame).map(|()| program)
    }

    /// Runs `frame` on every window, and waits for it. `outputs` are the addresses of f32 columns, indexed by window,
    /// and `budget` bounds the bytes that this takes on the GPU.
    ///
    /// # Safety
    /// The windows, their list and the columns must be memory of the stream's GPU, aligned for their types.
    pub(crate) unsafe fn frame_on_gpu(
        &self,
        stream: &Stream,
        windows: &GpuWindows,
        outputs: &[u64],
        budget: Option<usize>,
    ) -> Result<()> {
        if windows.count == 0 {
            return Ok(());
        }
        if !(1..=i32::MAX as usize).contains(&(windows.bytes() / 4)) {
            let problem = format!("a window of {:?} is empty or has 2^31 pixels or more; crop it", windows.shape);
            return Err(self.error(None, &problem));
        }
        let _current = stream.gpu().enter()?;
        let (params, columns) = (Buffer::filled(stream, &self.padded_parameters())?, Buffer::filled(stream, outputs)?);
        let (flag, mut stray) = (Buffer::zeros(stream, 4)?, [0u32]);
        let memory = LocalMemory::of(stream.gpu())?;
        let kernel = |place| {
            let program = self.frame_program(windows, outputs.len(), place)?;
            Kernel::get(stream.gpu(), &program).map_err(|error| explain(error, &[self]))
        };
        let mut run = |kernel: &Kernel, scratch: u64, batch: usize| {
            for first in (0..windows.count).step_by(batch) {
                let count = batch.min(windows.count - first);
                let job = CodeLaunch {
                    windows: windows.addresses,
                    row_stride: windows.strides[0],
                    column_stride: windows.strides[1],
                    params: params.address,
                    outputs: columns.address,
                    scratch,
                    stray: flag.address,
                    first: first as u64,
                    count: count as u64,
                };
                // SAFETY: `CodeLaunch` mirrors the kernel's; our buffers are freed in the stream's order, and the
                // scratch holds a batch. The caller vouches for the windows and columns, and the user for the function.
                unsafe { kernel.launch(stream, count.div_ceil(THREADS), &job) }?;
                memory.used(kernel.local);
            }
            // SAFETY: the flag holds one word.
            unsafe { stream.download(flag.address, &mut stray) }?;
            memory.used(kernel.local);
            (stray[0] as usize).checked_sub(1).map_or(Ok(()), |index| Err(self.too_many_outputs(index, outputs.len())))
        };
        // Whether a kernel's local memory fits, taking at most so many tenths of what the card has left.
        let fits = |local: usize, tenths: usize| -> Result<bool> {
            let allowed = local <= LocalMemory::MOST && budget.is_none_or(|budget| memory.cost(local) <= budget);
            Ok(allowed && (memory.holds(local) || memory.cost(local) <= memory.available()? / 10 * tenths))
        };

        if fits(windows.bytes(), 5)? {
            let tried = kernel(Place::Local)
                .and_then(|kernel| fits(kernel.local, 6)?.then(|| run(&kernel, 0, windows.count)).transpose());
            match tried {
                // The function's own arrays are too much, or another program took the memory meanwhile.
                Ok(None) | Err(Error::Memory(_)) => {}
                result => return result.map(drop),
            }
        }
        let dense = windows.dtype == DType::F32 && windows.strides == [4 * windows.shape[1] as isize, 4];
        let kernel = kernel(if dense { Place::AsGiven } else { Place::Scratch })?;
        let (cost, window) = (memory.cost(kernel.local), if dense { 0 } else { windows.bytes() });
        if !fits(kernel.local, 9)? || budget.is_some_and(|budget| cost + window > budget) {
            return Err(self.too_large(kernel.local, cost + window));
        }
        if dense {
            return run(&kernel, 0, windows.count);
        }
        let free = if memory.holds(kernel.local) { memory.free()? } else { memory.available()?.saturating_sub(cost) };
        let room = (free / 2).min(budget.map_or(usize::MAX, |budget| budget - cost));
        let batch = (room / window).clamp(1, windows.count);
        let scratch = Buffer::pooled(stream, batch * window)?;
        run(&kernel, scratch.address, batch)
    }

    fn too_large(&self, local: usize, needed: usize) -> Error {
        let (name, kib, mib) = (&self.name, local.div_ceil(1 << 10), needed.div_ceil(1 << 20));
        Error::Memory(if local > LocalMemory::MOST {
            format!(
                "{name}: its local arrays take {kib} KiB, and a GPU's thread has {} KiB; make them smaller, or use the \
                 device cpu",
                LocalMemory::MOST >> 10
            )
        } else {
            format!(
                "{name}: it needs {mib}M on the GPU, which reserves its {kib} KiB of local arrays for every thread it \
                 can hold; make them smaller, free or allow that much memory, or use the device cpu"
            )
        })
    }
}
