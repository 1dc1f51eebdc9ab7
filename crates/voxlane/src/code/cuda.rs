//! The user's `frame` on a GPU: where the windows, variables and heaps go, and launches that keep to the memory.

use super::dialect::{explain, include};
use super::stop::{Stop, Task};
use super::translate::Needs;
use super::trial::{Attempt, Look, Outcome, Schedule};
use super::{Code, Form, SPARE, UNTOUCHED};
use crate::cuda::{Buffer, Config, Kernel, LocalMemory, Mirrored, Program, Stream, mirrored};
use crate::{DType, Error, Result, check_stop};

/// Small blocks spread a few thousand windows over all multiprocessors.
pub(super) const THREADS: usize = 64;

/// Windows of one shape in a GPU's memory.
#[derive(Clone, Copy)]
pub(crate) struct GpuWindows {
    /// The address of a list with the address of each window's first pixel.
    pub addresses: u64,
    pub count: usize,
    pub dtype: DType,
    /// In bytes.
    pub strides: [isize; 2],
}

/// Where a thread's window is while the function runs. Mirrors `frame.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// In the thread's local memory, which is the fastest.
    Local,
    /// In a buffer of dense windows.
    Scratch,
    /// Where it is, being dense f32 already.
    AsGiven,
}

mirrored! {
    /// `frame.cu` mirrors and explains it.
    #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Report {
        pub stop: u64,
        pub digest: u64,
        pub variable_bytes: u64,
    }
}

mirrored! {
    /// `frame.cu` mirrors and explains it.
    #[derive(Clone, Copy, Default)]
    pub(super) struct CodeLaunch {
        pub windows: u64,
        pub row_stride: isize,
        pub column_stride: isize,
        pub params: u64,
        pub outputs: u64,
        pub scratch: u64,
        pub variables: u64,
        pub heaps: u64,
        pub variable_pitch: usize,
        pub heap_pitch: usize,
        pub heap_bytes: usize,
        pub report: u64,
        pub first: usize,
        pub count: usize,
        pub carries: u32,
        pub wants_digest: u32,
    }
}

/// An odd number of cache lines, as threads that are a power of two apart would share few of the cache's sets.
fn pitch(bytes: usize) -> usize {
    if bytes == 0 { 0 } else { (bytes.div_ceil(128) | 1) * 128 }
}

impl Code {
    pub(super) fn frame_program(&self, task: &Task, dtype: DType, place: Place) -> Result<Program> {
        let mut config = Config::for_input(dtype);
        config.pixel(dtype).set("THREADS", THREADS).set("HEIGHT", task.shape[0]).set("WIDTH", task.shape[1]);
        config.set("PLACE", place as u8).set("OUTPUTS", task.outputs).set("SPARE", SPARE).set("UNTOUCHED", UNTOUCHED);
        let files = vec![("frame.cu", include_str!("frame.cu"))];
        let mirrors = &[CodeLaunch::MIRROR, Report::MIRROR];
        let mut program = Program { files, config, mirrors, threads: THREADS, shared: 0, user: Vec::new() };
        include(&mut program, &[self], Form::Frame).map(|()| program)
    }
}

/// The user's `frame`, with what it has shown in the batches so far.
pub(crate) struct GpuFunction<'a> {
    code: &'a Code,
    needs: &'a Needs,
    stream: &'a Stream,
    task: Task,
    /// The most bytes that it may take on the GPU.
    budget: Option<usize>,
    params: Buffer,
    report: Buffer,
    /// The bytes of a frame's own variables, once a kernel has told them.
    variable_bytes: Option<usize>,
    /// The bytes of each thread's heap. Small heaps let many frames run at once, so it grows only when one runs out.
    heap_bytes: usize,
    schedule: Schedule,
}

impl<'a> GpuFunction<'a> {
    pub fn new(code: &'a Code, stream: &'a Stream, task: Task, budget: Option<usize>) -> Result<Self> {
        let needs = &code.for_gpu(Form::Frame)?.needs;
        if !(1..=i32::MAX as usize).contains(&task.pixels()) {
            let problem = format!("a window of {:?} is empty or has 2^31 pixels or more; crop it", task.shape);
            return Err(code.error(None, &problem));
        }
        let _current = stream.gpu().enter()?;
        Ok(Self {
            code,
            needs,
            stream,
            task,
            budget,
            params: Buffer::filled(stream, &code.padded_parameters())?,
            report: Buffer::pooled(stream, size_of::<Report>())?,
            variable_bytes: (!needs.has_variables).then_some(0),
            heap_bytes: if needs.has_heap { code.heap_bytes(&task).min((16 << 10) + 8 * task.pixels()) } else { 0 },
            schedule: Schedule::default(),
        })
    }

    /// Runs `frame` on every window, and waits for it. `outputs` are the addresses of columns of the code's result
    /// type, indexed by window.
    ///
    /// # Safety
    /// The windows, their list and the columns must be memory of the stream's GPU, aligned for their types.
    pub unsafe fn run(&mut self, windows: &GpuWindows, outputs: &[u64]) -> Result<()> {
        if windows.count == 0 {
            return Ok(());
        }
        let _current = self.stream.gpu().enter()?;
        let columns = Buffer::filled(self.stream, outputs)?;
        // SAFETY: the caller vouches for the windows and columns.
        unsafe { self.run_where_it_fits(windows, columns.address) }?;
        if self.needs.watched.is_empty() {
            return Ok(());
        }
        let samples = self.schedule.samples(windows.count, &self.task);
        // SAFETY: as above.
        if samples.is_empty() { Ok(()) } else { unsafe { self.try_in_order(windows, &samples) } }
    }

    /// The bytes of a window in the type that `frame` takes. Mirrors `frame.cu`.
    fn window_bytes(&self) -> usize {
        (self.needs.signature.pixel.size() * self.task.pixels()).next_multiple_of(16)
    }

    fn kernel(&self, dtype: DType, place: Place) -> Result<Kernel> {
        let program = self.code.frame_program(&self.task, dtype, place)?;
        Kernel::get(self.stream.gpu(), &program).map_err(|error| explain(error, &[self.code]))
    }

    /// Whether so much local memory fits, taking at most so many tenths of what the card has left.
    fn fits(&self, local: usize, tenths: usize) -> Result<bool> {
        let memory = LocalMemory::of(self.stream.gpu())?;
        let allowed = local <= LocalMemory::MOST && self.budget.is_none_or(|budget| memory.cost(local) <= budget);
        Ok(allowed && (memory.holds(local) || memory.cost(local) <= memory.available()? / 10 * tenths))
    }

    /// The bytes for a kernel's buffers, beside its local memory.
    fn room(&self, kernel: &Kernel) -> Result<usize> {
        let memory = LocalMemory::of(self.stream.gpu())?;
        let cost = memory.cost(kernel.local);
        let free = if memory.holds(kernel.local) { memory.free()? } else { memory.available()?.saturating_sub(cost) };
        Ok((free / 2).min(self.budget.map_or(usize::MAX, |budget| budget.saturating_sub(cost))))
    }

    /// # Safety
    /// As for [`Self::run`], with the list of the columns at `columns`.
    unsafe fn run_where_it_fits(&mut self, windows: &GpuWindows, columns: u64) -> Result<()> {
        if self.fits(self.window_bytes(), 5)? {
            let tried = self.kernel(windows.dtype, Place::Local).and_then(|kernel| {
                // SAFETY: the caller vouches for the windows and columns.
                self.fits(kernel.local, 6)?.then(|| unsafe { self.run_all(&kernel, 0, windows, columns) }).transpose()
            });
            match tried {
                // The function's own arrays are too much, or another program took the memory meanwhile.
                Ok(None) | Err(Error::Memory(_)) => {}
                result => return result.map(drop),
            }
        }
        let signature = self.needs.signature;
        let is_dense = windows.dtype == DType::F32 && windows.strides == [4 * self.task.shape[1] as isize, 4];
        let (place, scratch) = match is_dense && signature.pixel == DType::F32 && !signature.writes_pixels {
            true => (Place::AsGiven, 0),
            false => (Place::Scratch, self.window_bytes()),
        };
        let kernel = self.kernel(windows.dtype, place)?;
        if !self.fits(kernel.local, 9)? {
            return Err(self.too_large(&kernel, scratch));
        }
        // SAFETY: the caller vouches for the windows and columns.
        unsafe { self.run_all(&kernel, scratch, windows, columns) }
    }

    /// A launch that has neither windows to take nor memory for them yet.
    fn job(&self, windows: &GpuWindows, columns: u64) -> CodeLaunch {
        CodeLaunch {
            windows: windows.addresses,
            row_stride: windows.strides[0],
            column_stride: windows.strides[1],
            params: self.params.address,
            outputs: columns,
            variable_pitch: pitch(self.variable_bytes.unwrap_or(0)),
            heap_pitch: pitch(self.heap_bytes),
            heap_bytes: self.heap_bytes,
            report: self.report.address,
            ..CodeLaunch::default()
        }
    }

    /// Launches the kernel, and waits for it.
    ///
    /// # Safety
    /// The job must have memory for `count` threads of this kernel.
    unsafe fn launch(&self, kernel: &Kernel, job: &CodeLaunch) -> Result<Report> {
        check_stop()?;
        let (stream, memory, mut report) = (self.stream, LocalMemory::of(self.stream.gpu())?, [Report::default()]);
        // SAFETY: `CodeLaunch` mirrors the kernel's, and our buffers are freed in the stream's order. The caller vouches
        // for the job, and the user for the function.
        unsafe {
            stream.clear(job.report, size_of::<Report>())?;
            if job.carries == 0 && job.count * job.variable_pitch > 0 {
                stream.clear(job.variables, job.count * job.variable_pitch)?;
            }
            kernel.launch(stream, job.count.div_ceil(THREADS).max(1), job)?;
            memory.used(kernel.local);
            stream.download(job.report, &mut report)?;
        }
        memory.used(kernel.local);
        Ok(report[0])
    }

    /// Takes the windows in as many launches as the memory needs. Each thread has `scratch` bytes for its window.
    ///
    /// # Safety
    /// As for [`Self::run_where_it_fits`], and `scratch` must suit the kernel.
    unsafe fn run_all(&mut self, kernel: &Kernel, scratch: usize, windows: &GpuWindows, columns: u64) -> Result<()> {
        if self.variable_bytes.is_none() {
            // SAFETY: the job has no windows.
            self.variable_bytes =
                Some(unsafe { self.launch(kernel, &self.job(windows, columns)) }?.variable_bytes as usize);
        }
        // It is asked once, as the pool keeps what is freed.
        let has_buffers = scratch > 0 || self.needs.has_variables;
        let (room, mut first) = (if has_buffers { self.room(kernel)? } else { 0 }, 0);
        while first < windows.count {
            let mut job = CodeLaunch { first, count: windows.count - first, ..self.job(windows, columns) };
            let each = scratch + job.variable_pitch + job.heap_pitch;
            if each > room && (self.budget.is_some() || self.needs.has_variables) {
                return Err(self.too_large(kernel, each));
            }
            // More threads than the card holds would only wait, with memory of their own.
            let most = if self.needs.has_variables { kernel.resident_blocks * THREADS } else { usize::MAX };
            job.count = room.checked_div(each).map_or(job.count, |count| count.min(most).clamp(1, job.count));
            let buffer = has_buffers.then(|| Buffer::pooled(self.stream, job.count * each)).transpose()?;
            job.variables = buffer.as_ref().map_or(0, |buffer| buffer.address);
            job.heaps = job.variables + (job.count * job.variable_pitch) as u64;
            job.scratch = job.heaps + (job.count * job.heap_pitch) as u64;
            let bound = self.code.heap_bytes(&self.task);
            // SAFETY: the buffer has the three pieces of each thread. The caller vouches for the rest.
            match Stop::decode(unsafe { self.launch(kernel, &job) }?.stop) {
                None => first += job.count,
                // In a larger heap `realloc` may need no copy, and so less than it asks for here.
                Some(Stop::OutOfHeap(needed)) if needed / 3 <= bound && self.heap_bytes < bound => {
                    self.heap_bytes = (2 * needed.max(self.heap_bytes)).min(bound);
                }
                Some(stop) => return Err(self.code.stopped(stop, &self.task, self.needs.signature.pixel)),
            }
        }
        Ok(())
    }

    /// The results of the `count` windows whose columns lie one after another at `address`.
    ///
    /// # Safety
    /// They must be memory of the GPU.
    unsafe fn results(&self, address: u64, count: usize) -> Result<Vec<Vec<f64>>> {
        let mut words = vec![0u64; count * self.task.outputs];
        // SAFETY: the caller vouches for it.
        unsafe { self.stream.download(address, &mut words) }?;
        let value = |column: &[u64], window: usize| match self.needs.signature.result {
            DType::F64 => f64::from_bits(column[window]),
            _ => bytemuck::cast_slice::<u64, f32>(column)[window].into(),
        };
        Ok((0..count).map(|window| words.chunks(count).map(|column| value(column, window)).collect()).collect())
    }

    /// Runs these of the windows each by itself, and then one after another on one thread.
    ///
    /// # Safety
    /// As for [`Self::run`].
    unsafe fn try_in_order(&mut self, windows: &GpuWindows, samples: &[usize]) -> Result<()> {
        let (stream, count, scratch) = (self.stream, samples.len(), self.window_bytes());
        let mut addresses = vec![0u64; windows.count];
        // SAFETY: the caller vouches for the list.
        unsafe { stream.download(windows.addresses, &mut addresses) }?;
        let mut addresses = Vec::from_iter(samples.iter().map(|&sample| addresses[sample]));
        let ([height, width], [down, across]) = (self.task.shape.map(|len| len as isize), windows.strides);
        // Where the first window starts if it is turned, and if it is striped.
        let starts = [(height - 1) * down + (width - 1) * across, height / 2 * down];
        addresses.extend(starts.map(|offset| addresses[0].wrapping_add_signed(offset as i64)));
        let (list, values) =
            (Buffer::filled(stream, &addresses)?, Buffer::zeros(stream, 8 * count * self.task.outputs)?);
        let columns = |count: usize| {
            let addresses = (0..self.task.outputs).map(|column| values.address + (8 * count * column) as u64);
            Buffer::filled(stream, &Vec::from_iter(addresses))
        };
        let (for_all, for_one) = (columns(count)?, columns(1)?);
        let (kernel, tried) =
            (self.kernel(windows.dtype, Place::Scratch)?, GpuWindows { addresses: list.address, count, ..*windows });
        // SAFETY: the list has `count` of the caller's windows, and `values` a word for each of their outputs.
        let expected = unsafe {
            self.run_all(&kernel, scratch, &tried, for_all.address)?;
            self.results(values.address, count)
        }?;

        let mut job = CodeLaunch { count: 1, ..self.job(&tried, for_one.address) };
        // Whatever a frame leaks, the next can follow it.
        job.heap_bytes = self.room(&kernel)?.clamp(2 * self.heap_bytes, 32 * self.heap_bytes);
        let memory = Buffer::pooled(stream, job.variable_pitch + 2 * scratch + job.heap_bytes)?;
        job.variables = memory.address;
        let mut copies = [0, scratch].map(|offset| memory.address + (job.variable_pitch + offset) as u64);
        job.heaps = copies[1] + scratch as u64;
        self.code.try_in_order(self.needs, &self.task, &expected, &mut |attempt: Attempt| {
            copies.reverse();
            let (entry, [row_stride, column_stride]) = match attempt.look {
                Look::Plain => (attempt.sample, [down, across]),
                Look::Turned => (count, [-down, -across]),
                Look::Striped => (count + 1, [0, across]),
            };
            let job = CodeLaunch {
                windows: list.address + 8 * entry as u64,
                row_stride,
                column_stride,
                scratch: copies[0],
                carries: attempt.carries.into(),
                wants_digest: attempt.wants_digest.into(),
                ..job
            };
            // SAFETY: `memory` has one thread's pieces, and the windows that are made have pixels of the first.
            let (report, mut values) = unsafe { (self.launch(&kernel, &job)?, self.results(values.address, 1)?) };
            Ok(Outcome { stop: Stop::decode(report.stop), values: values.remove(0), digest: report.digest })
        })
    }

    /// A kernel does not fit, whose threads each take `each` bytes beside their local memory.
    fn too_large(&self, kernel: &Kernel, each: usize) -> Error {
        let (name, kib) = (&self.code.files[0].name, kernel.local.div_ceil(1 << 10));
        if kernel.local > LocalMemory::MOST {
            return Error::Memory(format!(
                "{name}: its local arrays take {kib} KiB, and a GPU's thread has {} KiB; make them smaller or static, or \
                 use the device cpu",
                LocalMemory::MOST >> 10
            ));
        }
        let reserved = LocalMemory::of(self.stream.gpu()).map_or(0, |memory| memory.cost(kernel.local));
        Error::Memory(format!(
            "{name}: it needs {}M on the GPU: {} KiB for a frame's pixels, variables and heap, and {kib} KiB of local \
             arrays for every thread that the card can hold; make them smaller, free or allow that much memory, or use \
             the device cpu",
            (reserved + each).div_ceil(1 << 20),
            each.div_ceil(1 << 10)
        ))
    }
}
