//! The CUDA back end. The driver and the compiler are loaded at run time, so one binary runs with or without them.

pub(crate) mod cache;
mod call;
mod constants;
mod dense;
mod driver;
mod kernel;
mod local_memory;
mod memory;
mod mirror;
mod nvrtc;
mod stream;
mod view;

pub(crate) use constants::Constants;
pub(crate) use dense::copy_dense;
pub(crate) use driver::{Gpu, Limits};
pub(crate) use kernel::{BITS_HEADER, Config, Kernel, Program, type_name};
pub(crate) use local_memory::LocalMemory;
pub(crate) use memory::{Buffer, Download, Staging};
pub(crate) use mirror::{Member, Mirror, Mirrored, Parameter, mirrored};
pub(crate) use nvrtc::USER_HEADER;
pub use nvrtc::add_library_root;
pub(crate) use stream::Stream;
pub use view::{GpuArray, GpuStream, GpuView};

#[cfg(test)]
pub(crate) use {dense::copy_program, nvrtc::Nvrtc};
