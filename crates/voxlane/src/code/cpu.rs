//! Loading the user's code into the process, and calling it.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use libloading::Library;

use super::stop::{Stop, Task};
use super::translate::Needs;
use super::trial::{Attempt, Look, Outcome, Schedule};
use super::{Code, CodeFile, Form, SPARE, UNTOUCHED};
use crate::cpu::{Level, Memo, memory, threads};
use crate::run::Monitor;
use crate::{DType, Error, Result};

/// The bytes of stack for a thread that calls the user's code. Only the pages that its local arrays touch are paid for.
pub(crate) const STACK: usize = 256 << 20;

type PixelEntry = unsafe extern "C" fn(*mut f32, c_int, c_int, *const f32);
type FrameEntry = unsafe extern "C" fn(*mut Call, *mut c_void);

/// The user's `pixel`, with its parameters.
pub(crate) struct PixelFunction {
    entry: PixelEntry,
    params: Vec<f32>,
}

impl PixelFunction {
    /// Maps whole rows of a window in place, from its row `first_y` on.
    pub fn apply(&self, rows: &mut [f32], first_y: usize, width: usize) {
        for (y, row) in (first_y..).zip(rows.chunks_exact_mut(width.max(1))) {
            // SAFETY: the entry stays within the row. The user vouches for the function that it calls.
            unsafe { (self.entry)(row.as_mut_ptr(), y as c_int, width as c_int, self.params.as_ptr()) };
        }
    }
}

/// Mirrors `entry.c`.
#[repr(C)]
struct Call {
    pixels: *const f32,
    copy: *mut u128,
    params: *const f32,
    heap: *mut u128,
    heap_bytes: u64,
    height: c_int,
    width: c_int,
    carries: c_int,
    wants_digest: c_int,
    digest: u64,
    stop: u64,
}

/// One thread's memory for calls of `frame`. Only the pages of the heap that the code touches are paid for.
#[derive(Default)]
pub(crate) struct FrameRoom {
    /// Only the capacities of these two are used.
    copy: Vec<u128>,
    heap: Vec<u128>,
    /// One of these two is `out`, with its spare room.
    floats: Vec<f32>,
    doubles: Vec<f64>,
    values: Vec<f64>,
}

/// A window that is kept for the trial.
struct Sample {
    number: usize,
    pixels: Vec<f32>,
    values: Vec<f64>,
}

/// The user's `frame`, with its parameters.
pub(crate) struct FrameFunction {
    entry: FrameEntry,
    needs: &'static Needs,
    params: Vec<f32>,
    code: Code,
    task: Task,
    schedule: Schedule,
    /// The numbers of this batch's windows that are to be tried, and those of them that have run.
    wanted: Vec<usize>,
    samples: Mutex<Vec<Sample>>,
}

impl FrameFunction {
    /// Announces a batch of `len` windows.
    pub fn begin(&mut self, len: usize) {
        if !self.needs.watched.is_empty() {
            self.wanted = self.schedule.samples(len, &self.task);
        }
    }

    /// Measures the dense window with this number in the batch.
    pub fn call<'a>(&self, room: &'a mut FrameRoom, number: usize, pixels: &[f32]) -> Result<&'a [f64]> {
        let fresh = Attempt { sample: 0, look: Look::Plain, carries: false, wants_digest: false };
        if let (Some(stop), _) = self.enter(room, pixels, self.code.heap_bytes(&self.task), fresh)? {
            return Err(self.code.stopped(stop, &self.task, self.needs.signature.pixel));
        }
        if self.wanted.contains(&number) {
            let sample = Sample { number, pixels: memory::copy(pixels), values: room.values.clone() };
            self.samples.lock().unwrap_or_else(PoisonError::into_inner).push(sample);
        }
        Ok(&room.values)
    }

    /// Ends a batch. Fails if the code carries state from one frame to the next.
    pub fn end(&mut self, monitor: &Monitor) -> Result<()> {
        let mut samples = std::mem::take(self.samples.get_mut().unwrap_or_else(PoisonError::into_inner));
        if samples.is_empty() {
            return Ok(());
        }
        samples.sort_by_key(|sample| sample.number);
        let expected = Vec::from_iter(samples.iter().map(|sample| sample.values.clone()));
        let (mut room, mut other_copy) = (FrameRoom::default(), Vec::new());
        let (first, [height, width]) = (&samples[0].pixels[..self.task.pixels()], self.task.shape);
        let made = if samples.len() == 1 { first.len() } else { 0 };
        let turned = memory::collect(first.iter().rev().copied().take(made));
        let striped = memory::collect(first[height / 2 * width..][..width].iter().copied().cycle().take(made));
        let mut call = |attempt: Attempt| {
            monitor.check()?;
            std::mem::swap(&mut room.copy, &mut other_copy);
            let pixels = match attempt.look {
                Look::Plain => &samples[attempt.sample].pixels,
                Look::Turned => &turned,
                Look::Striped => &striped,
            };
            // Whatever a frame leaks, the next can follow it.
            let (stop, digest) = self.enter(&mut room, pixels, 2 * self.code.heap_bytes(&self.task), attempt)?;
            Ok(Outcome { stop, digest, values: room.values.clone() })
        };
        let trial = || self.code.try_in_order(self.needs, &self.task, &expected, &mut call);
        std::thread::scope(|scope| threads::join(threads::spawn_with_stack(scope, STACK, trial)?))
    }

    /// Leaves the results in the room. Gives the reason if there are none, and the digest.
    fn enter(&self, room: &mut FrameRoom, pixels: &[f32], heap: usize, how: Attempt) -> Result<(Option<Stop>, u64)> {
        let (Task { shape, outputs, .. }, signature) = (self.task, self.needs.signature);
        assert!(pixels.len() >= self.task.pixels(), "the window is whole");
        if signature.pixel != DType::F32 || signature.writes_pixels {
            self.reserve(&mut room.copy, signature.pixel.size() * self.task.pixels(), "its pixels; crop them")?;
        }
        let heap_bytes = if self.needs.has_heap { heap } else { 0 };
        self.reserve(&mut room.heap, heap_bytes, "its heap; give the step a smaller heap, or use fewer threads")?;
        let mut call = Call {
            pixels: pixels.as_ptr(),
            copy: room.copy.as_mut_ptr(),
            params: self.params.as_ptr(),
            heap: room.heap.as_mut_ptr(),
            heap_bytes: heap_bytes as u64,
            height: shape[0] as c_int,
            width: shape[1] as c_int,
            carries: how.carries.into(),
            wants_digest: how.wants_digest.into(),
            digest: 0,
            stop: 0,
        };
        // SAFETY: the arrays have the sizes and types that the entry is promised. A call that carries follows one on the
        // same thread and heap. The user vouches that the function keeps to its arrays.
        let run = |out: *mut c_void| unsafe { (self.entry)(&mut call, out) };
        let stray = match signature.result {
            DType::F64 => with_spare_room(&mut room.doubles, outputs, run, &mut room.values),
            _ => with_spare_room(&mut room.floats, outputs, run, &mut room.values),
        };
        Ok((Stop::decode(call.stop).or(stray.map(Stop::Stray)), call.digest))
    }

    fn reserve(&self, room: &mut Vec<u128>, bytes: usize, purpose: &str) -> Result<()> {
        if 16 * room.capacity() >= bytes {
            return Ok(());
        }
        room.try_reserve_exact(bytes.div_ceil(16)).map_err(|_| {
            let (name, mib) = (&self.code.files[0].name, bytes.div_ceil(1 << 20));
            Error::Memory(format!("{name}: a thread cannot reserve {mib}M for {purpose}"))
        })
    }
}

/// Has `run` write the outputs to `out`, and copies them to `values`. Gives the last index after them that it wrote too.
fn with_spare_room<T>(
    out: &mut Vec<T>,
    outputs: usize,
    run: impl FnOnce(*mut c_void),
    values: &mut Vec<f64>,
) -> Option<usize>
where
    T: From<f32> + Into<f64> + Copy + PartialEq,
{
    let untouched = T::from(f32::from_bits(UNTOUCHED));
    if out.len() != outputs + SPARE {
        *out = vec![untouched; outputs + SPARE];
    }
    out[..outputs].fill(T::from(0.0));
    run(out.as_mut_ptr().cast());
    values.clear();
    values.extend(out[..outputs].iter().map(|&value| value.into()));
    // Unlike a search, this becomes vector code.
    if out[outputs..].iter().fold(true, |all, &value| all & (value == untouched)) {
        return None;
    }
    std::mem::take(out).iter().rposition(|&value| value != untouched)
}

/// An entry of the list of the process's libraries. It only grows, so it needs no lock that a fork could leave held.
struct Loaded {
    identity: (Arc<[CodeFile]>, Form, &'static str),
    library: Memo<(Library, Needs)>,
    next: Memo<Loaded>,
}

impl Code {
    pub(crate) fn load_pixel(&self, level: Level) -> Result<PixelFunction> {
        // SAFETY: this is the entry's type in `entry.c` for this form.
        let (entry, _) = unsafe { self.entry::<PixelEntry>(Form::Pixel, level) }?;
        Ok(PixelFunction { entry, params: self.padded_parameters() })
    }

    pub(crate) fn load_frame(&self, level: Level, task: Task) -> Result<FrameFunction> {
        // SAFETY: this is the entry's type in `entry.c` for this form.
        let (entry, needs) = unsafe { self.entry::<FrameEntry>(Form::Frame, level) }?;
        Ok(FrameFunction {
            entry,
            needs,
            params: self.padded_parameters(),
            code: self.clone(),
            task,
            schedule: Schedule::default(),
            wanted: Vec::new(),
            samples: Mutex::default(),
        })
    }

    /// # Safety
    /// `T` must be the type of the entry for `form`.
    unsafe fn entry<T: Copy>(&self, form: Form, level: Level) -> Result<(T, &'static Needs)> {
        let (library, needs) = self.library(form, level)?;
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let entry = unsafe { library.get::<T>("voxlane_entry") };
        entry
            .map(|entry| (*entry, needs))
            .map_err(|_| self.error(None, "its library has no entry; check that CC is GCC or Clang"))
    }

    /// The library from this process, else from the compiler. It stays loaded until the process ends.
    fn library(&self, form: Form, level: Level) -> Result<&'static (Library, Needs)> {
        static LOADED: Memo<Loaded> = Memo::new();
        let (identity, mut next) = ((self.files.clone(), form, level.name()), &LOADED);
        loop {
            let loaded =
                next.get_or_init(|| Loaded { identity: identity.clone(), library: Memo::new(), next: Memo::new() });
            if loaded.identity == identity {
                return loaded.library.get_or_try_init(|| self.compile(form, level));
            }
            next = &loaded.next;
        }
    }

    fn compile(&self, form: Form, level: Level) -> Result<(Library, Needs)> {
        let folder = tempfile::tempdir().map_err(|error| Error::io(std::env::temp_dir(), error))?;
        let (path, needs) = self.build(form, level, folder.path())?;
        // SAFETY: the library was just built from the code that the user asked to run.
        unsafe { Library::new(&path) }.map(|library| (library, needs)).map_err(|error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::Device(format!(
                "the compiled C code does not load ({reason}); set TMPDIR to a folder whose programs may run"
            ))
        })
    }
}
