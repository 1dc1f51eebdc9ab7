//! The user's own C, which runs unchanged on both devices.
//!
//! [`translate`] makes one text of its files. The system's C compiler builds that for the CPU. NVRTC knows only C++, so
//! for the GPU it is adapted word by word, and given a small C library. Either way the lines keep their numbers, and the
//! files' names are in messages only.

mod compiler;
mod cpu;
mod cuda;
mod dialect;
mod files;
mod messages;
mod stop;
#[cfg(test)]
mod tests;
mod translate;
mod trial;

use std::fmt;
use std::sync::Arc;

use crate::cpu::Memo;
use crate::run::parse_bytes;
use crate::{DType, Error, Result};
pub(crate) use cpu::{FrameFunction, FrameRoom, PixelFunction, STACK};
pub(crate) use cuda::{GpuFunction, GpuWindows};
pub(crate) use dialect::{explain, include_pixels};
pub use files::CodeFile;
pub(crate) use stop::Task;
use translate::{Target, Translation};

/// The values of room after the outputs, and of zeros after the parameters.
const SPARE: usize = 64;
/// The bits of the float that fills the room after the outputs: a number so small that adding to it changes it.
const UNTOUCHED: u32 = 0x0bad_f00d;

/// C source for a step of a pipeline. It defines one of
///
/// ```c
/// void frame(const float *pixels, int height, int width, const float *params, float *out)
/// float pixel(float value, int y, int x, const float *params)
/// ```
///
/// The pixels of `frame` may also be `unsigned char` or `unsigned short`, and its results `double`. Each frame has its
/// own static and global variables, and its own heap. `voxlane_io::pipeline::read_code` reads a program of several files.
///
/// The code runs in this process, with its rights and without checks: a stray pointer in it can crash the process.
#[derive(Clone)]
pub struct Code {
    files: Arc<[CodeFile]>,
    params: Vec<f32>,
    heap: Option<u64>,
    known: Arc<Known>,
}

/// What has been worked out from the files.
#[derive(Default)]
struct Known {
    result: Memo<DType>,
    /// For each form.
    for_gpu: [Memo<Translation>; 2],
}

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = Vec::from_iter(self.files.iter().map(|file| (&file.name, &file.text, &file.includes)));
        formatter.debug_struct("Code").field("files", &files).field("params", &self.params).finish_non_exhaustive()
    }
}

impl Code {
    /// Code with this text, which is compiled when a pipeline first runs it.
    pub fn new(source: &str) -> Self {
        Self::of(vec![CodeFile::source("<code>", None, source)])
    }

    fn of(files: Vec<CodeFile>) -> Self {
        Self { files: files.into(), params: Vec::new(), heap: None, known: Arc::default() }
    }

    /// What messages call the code or its first file.
    #[must_use]
    pub fn name(mut self, name: &str) -> Self {
        name.clone_into(&mut Arc::make_mut(&mut self.files)[0].name);
        Self { known: Arc::default(), ..self }
    }

    /// The numbers that the function gets as `params`. Changing them compiles nothing.
    #[must_use]
    pub fn params(mut self, params: &[f32]) -> Self {
        self.params = params.to_vec();
        self
    }

    /// The most bytes that one frame may have from `malloc` at once. By default, 256 MiB and 64 bytes for each pixel.
    #[must_use]
    pub fn heap(mut self, bytes: u64) -> Self {
        self.heap = Some(bytes);
        self
    }

    /// As [`Self::heap`], with a size such as `1G`.
    pub fn heap_of(self, size: &str) -> Result<Self> {
        let wrong = |_| Error::argument("heap", format!("{size:?} is not a size; write it like 512M or 2G"));
        Ok(self.heap(parse_bytes(size).map_err(wrong)?))
    }

    fn heap_bytes(&self, task: &Task) -> usize {
        // `heap.c` has lists for no larger blocks.
        self.heap.map_or((256 << 20) + 64 * task.pixels(), |bytes| bytes.min(1 << 46) as usize)
    }

    pub(crate) fn padded_parameters(&self) -> Vec<f32> {
        [&self.params[..], &[0.0; SPARE]].concat()
    }

    /// The type of the results of `frame`. What is wrong with the code is reported when a device translates it.
    pub(crate) fn result_type(&self) -> DType {
        *self.known.result.get_or_init(|| translate::signature(&self.files).map_or(DType::F32, |own| own.result))
    }

    fn translate(&self, form: Form, target: Target<'_>, prefix: &str) -> Result<Translation> {
        let translation =
            translate::translate(&self.files, form, target, prefix).map_err(|fault| self.fault(&fault))?;
        if form == Form::Frame && translation.needs.signature.result != self.result_type() {
            let problem = "the type of `out` depends on the compiler's macros; declare it in one way for all";
            return Err(self.error(translation.needs.entry_at, problem));
        }
        Ok(translation)
    }
}

/// Which function the code defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    Frame,
    Pixel,
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Pixel => "pixel",
        }
    }

    /// How messages tell the user to declare it.
    fn declaration(self) -> &'static str {
        match self {
            Self::Frame => {
                "`void frame(const float *pixels, int height, int width, const float *params, float *out)`, where the \
                 pixels may also be unsigned char or unsigned short, and out double"
            }
            Self::Pixel => "`float pixel(float value, int y, int x, const float *params)`",
        }
    }

    fn wrong_signature(self) -> String {
        format!("`{}` has another signature; declare it as {}", self.name(), self.declaration())
    }
}
