//! Calls of the driver, with their status read as a plain number.
//!
//! `cudarc` has the signatures, but gives the status as an enum of the codes of CUDA 12.0. A newer driver returns
//! others, for which that enum has no value.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// The type of one of `cudarc`'s functions.
pub(super) trait Signature {
    /// That of the driver's own function.
    type Plain: Copy;
}

macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Signature for unsafe fn($first, $($rest),*) -> CUresult {
            type Plain = unsafe extern "C" fn($first, $($rest),*) -> u32;
        }
        signatures!($($rest)*);
    };
}
signatures!(A B C D E F G H I J K);

/// The driver's function `name`, whose address is kept in `known`.
///
/// # Safety
/// The driver's library must be present, and the first argument must be `cudarc`'s function of that name.
pub(super) unsafe fn function<F: Signature>(_: F, name: &str, known: &OnceLock<usize>) -> Result<F::Plain> {
    // SAFETY: the library is present, and stays loaded.
    let find = || unsafe { sys::culib().get::<*const c_void>(name) }.map_or(0, |symbol| *symbol as usize);
    match *known.get_or_init(find) {
        0 => Err(Error::Device(format!("the NVIDIA driver lacks {name}; update it to CUDA 12 or later"))),
        // SAFETY: the address is that of a C function with this signature, whose status is an `int`.
        address => Ok(unsafe { std::mem::transmute_copy(&address) }),
    }
}

/// The status of a function of the driver. The caller supplies the `unsafe` block.
macro_rules! status {
    (@inferred $argument:expr) => { _ };
    ($name:ident($($argument:expr),* $(,)?)) => {{
        static KNOWN: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let signature: unsafe fn($($crate::cuda::call::status!(@inferred $argument)),*) -> _ =
            cudarc::driver::sys::$name;
        $crate::cuda::call::function(signature, stringify!($name), &KNOWN).map(|function| function($($argument),*))
    }};
}
pub(super) use status;

/// Calls a function of the driver and checks its status. The caller supplies the `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::call::status!($name($($argument),*))
            .and_then(|status| $crate::cuda::call::check(status, stringify!($name)))
    };
}
pub(super) use call;

/// The driver's words for a status that it gave.
pub(super) fn reason(status: u32) -> String {
    type Describe = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let mut text = std::ptr::null();
    // SAFETY: the driver is loaded, as it gave the status. The signature is that of cuda.h, and the function stores a
    // static C string in `text` or leaves it null.
    let words = unsafe {
        if let Ok(describe) = sys::culib().get::<Describe>("cuGetErrorString") {
            describe(status, &mut text);
        }
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    format!("{words} (status {status})")
}

/// Turns the status of the driver's function `call` into an error.
pub(super) fn check(status: u32, call: &str) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS as u32 {
        return Ok(());
    }
    Err(if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 {
        Error::Memory(format!("the GPU is out of memory in {call}; free some, or use the device cpu"))
    } else {
        let remedy = "check the driver with nvidia-smi, or use the device cpu";
        Error::Device(format!("CUDA failed in {call}: {}; {remedy}", reason(status)))
    })
}
