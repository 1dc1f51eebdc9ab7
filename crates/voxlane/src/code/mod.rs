//! The user's own C, which runs unchanged on both devices.
//!
//! The system's C compiler builds it for the CPU. NVRTC knows only C++, so for the GPU it is adapted word by word, and
//! given a small C library. Either way the lines keep their numbers, and the code's name is in messages only.

mod adapt;
mod compiler;
mod cpu;
mod cuda;
mod dialect;
mod elf;
mod headers;
mod messages;
mod outline;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

pub(crate) use cpu::{FrameFunction, PixelFunction, STACK};
pub(crate) use cuda::GpuWindows;
pub(crate) use dialect::{explain, include_pixels};

/// The floats of room after the outputs, and of zeros after the parameters.
const SPARE: usize = 64;
/// The bits that fill the room after the outputs: a number so small that adding to it changes it.
const UNTOUCHED: u32 = 0x0bad_f00d;

/// C source for a step of a pipeline. It defines one of
///
/// ```c
/// void frame(const float *pixels, int height, int width, const float *params, float *out)
/// float pixel(float value, int y, int x, const float *params)
/// ```
///
/// The code runs in this process, with its rights and without checks: a stray pointer in it can crash the process.
#[derive(Clone, Debug)]
pub struct Code {
    source: Arc<str>,
    name: String,
    params: Vec<f32>,
}

impl Code {
    /// Code with this text, which is compiled when a pipeline first runs it.
    pub fn new(source: &str) -> Self {
        Self { source: source.trim_start_matches('\u{feff}').into(), name: "<code>".into(), params: Vec::new() }
    }

    /// What messages call the code, such as its file's name.
    #[must_use]
    pub fn name(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// The numbers that the function gets as `params`. Changing them compiles nothing.
    #[must_use]
    pub fn params(mut self, params: &[f32]) -> Self {
        self.params = params.to_vec();
        self
    }

    pub(crate) fn padded_parameters(&self) -> Vec<f32> {
        [&self.params[..], &[0.0; SPARE]].concat()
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

    /// The function's declaration under `name`; without a name, its type.
    fn signature(self, name: &str) -> String {
        match self {
            Self::Frame => {
                format!("void {name}(const float *pixels, int height, int width, const float *params, float *out)")
            }
            Self::Pixel => format!("float {name}(float value, int y, int x, const float *params)"),
        }
    }
}
