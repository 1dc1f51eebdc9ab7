//! Loading the user's code into the process, and calling it.

use std::ffi::c_int;
use std::sync::Arc;

use libloading::Library;

use super::{Code, Form, SPARE, UNTOUCHED};
use crate::cpu::{Level, Memo};
use crate::{Error, Result};

/// The bytes of stack for a thread that calls the user's code. Only the pages that its local arrays touch are paid for.
pub(crate) const STACK: usize = 256 << 20;

type PixelEntry = unsafe extern "C" fn(*mut f32, c_int, c_int, *const f32);
type FrameEntry = unsafe extern "C" fn(*const f32, c_int, c_int, *const f32, *mut f32);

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

/// The user's `frame`, with its parameters.
pub(crate) struct FrameFunction {
    entry: FrameEntry,
    params: Vec<f32>,
    code: Code,
}

impl FrameFunction {
    /// Measures one dense window. Fails if the function wrote more outputs than `out` holds.
    pub fn call(&self, pixels: &[f32], height: usize, width: usize, out: &mut [f32]) -> Result<()> {
        assert!(pixels.len() >= height * width, "the window is whole");
        let mut roomy = [out, &[f32::from_bits(UNTOUCHED); SPARE][..]].concat();
        // SAFETY: the arrays have the sizes that the function is promised. The user vouches that it keeps to them.
        unsafe {
            (self.entry)(pixels.as_ptr(), height as c_int, width as c_int, self.params.as_ptr(), roomy.as_mut_ptr())
        };
        let (named, spare) = roomy.split_at(out.len());
        out.copy_from_slice(named);
        let stray = spare.iter().rposition(|value| value.to_bits() != UNTOUCHED);
        stray.map_or(Ok(()), |at| Err(self.code.too_many_outputs(out.len() + at, out.len())))
    }
}

/// An entry of the list of the process's libraries. It only grows, so it needs no lock that a fork could leave held.
struct Loaded {
    identity: (Arc<str>, Form, &'static str),
    library: Memo<Library>,
    next: Memo<Loaded>,
}

impl Code {
    pub(crate) fn load_pixel(&self, level: Level) -> Result<PixelFunction> {
        // SAFETY: this is the entry's type in `entry.c` for this form.
        let entry = unsafe { self.entry::<PixelEntry>(Form::Pixel, level) }?;
        Ok(PixelFunction { entry, params: self.padded_parameters() })
    }

    pub(crate) fn load_frame(&self, level: Level) -> Result<FrameFunction> {
        // SAFETY: this is the entry's type in `entry.c` for this form.
        let entry = unsafe { self.entry::<FrameEntry>(Form::Frame, level) }?;
        Ok(FrameFunction { entry, params: self.padded_parameters(), code: self.clone() })
    }

    /// # Safety
    /// `T` must be the type of the entry for `form`.
    unsafe fn entry<T: Copy>(&self, form: Form, level: Level) -> Result<T> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let entry = unsafe { self.library(form, level)?.get::<T>("voxlane_entry") };
        entry.map(|entry| *entry).map_err(|_| self.bad_entry(form))
    }

    /// The library from this process, else from the compiler. It stays loaded until the process ends.
    fn library(&self, form: Form, level: Level) -> Result<&'static Library> {
        static LOADED: Memo<Loaded> = Memo::new();
        let (identity, mut next) = ((self.source.clone(), form, level.name()), &LOADED);
        loop {
            let loaded =
                next.get_or_init(|| Loaded { identity: identity.clone(), library: Memo::new(), next: Memo::new() });
            if loaded.identity == identity {
                return loaded.library.get_or_try_init(|| self.compile(form, level));
            }
            next = &loaded.next;
        }
    }

    fn compile(&self, form: Form, level: Level) -> Result<Library> {
        let folder = tempfile::tempdir().map_err(|error| Error::io(std::env::temp_dir(), error))?;
        let path = self.build(form, level, folder.path())?;
        // SAFETY: the library was just built from the code that the user asked to run.
        unsafe { Library::new(&path) }.map_err(|error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::Device(format!(
                "the compiled C code does not load ({reason}); set TMPDIR to a folder whose programs may run"
            ))
        })
    }
}
