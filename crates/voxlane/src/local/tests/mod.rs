//! One body of tests for every vector level and for CUDA.
//!
//! The CUDA tests are ignored unless asked for, and then fail if there is no GPU.

mod arguments;
mod case;
mod known;
mod properties;

use crate::cpu::Level;
use crate::{Device, Options};

fn cpu_backends() -> Vec<Options<'static>> {
    let options = |level| Options { level: Some(level), ..Options::new().device(Device::Cpu) };
    Level::available().into_iter().map(options).collect()
}

macro_rules! on_every_backend {
    ($($module:ident::$name:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $name() {
                super::$module::$name(&super::cpu_backends());
            })*
        }
        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $name() {
                super::$module::$name(&[crate::Options::new().device(crate::Device::Cuda(0))]);
            })*
        }
    };
}

on_every_backend!(
    known::inputs_that_peers_get_wrong,
    known::extremes_keep_their_accuracy,
    known::a_sum_beyond_64_bits_is_refused,
    properties::tiny_arrays_agree_with_the_reference,
    properties::small_windows_agree_with_the_reference,
    properties::middling_windows_agree_with_the_reference,
    properties::large_windows_agree_with_the_reference,
    properties::budget_and_threads_change_no_bit,
);
