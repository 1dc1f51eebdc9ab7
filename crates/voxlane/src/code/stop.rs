//! Why a frame gave no results.

use super::{Code, SPARE};
use crate::{DType, Error};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    /// It wrote this index of `out`, in the spare room after the outputs.
    Stray(usize),
    Exit(i32),
    Abort,
    BadFree,
    /// It needs at least so many bytes.
    OutOfHeap(usize),
    /// The declared type cannot hold this pixel.
    Misfit(f32),
}

impl Stop {
    /// Mirrors `support.h`.
    pub fn decode(code: u64) -> Option<Self> {
        let value = code & ((1 << 56) - 1);
        Some(match code >> 56 {
            0 => return None,
            1 => Self::Stray(value as usize),
            2 => Self::Exit(value as i32),
            3 => Self::Abort,
            4 => Self::BadFree,
            5 => Self::OutOfHeap(value as usize),
            _ => Self::Misfit(f32::from_bits(value as u32)),
        })
    }
}

/// What a step asks of `frame`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Task {
    /// Of a window.
    pub shape: [usize; 2],
    pub outputs: usize,
    /// Those of the whole run.
    pub windows: usize,
}

impl Task {
    pub(super) fn pixels(&self) -> usize {
        self.shape[0] * self.shape[1]
    }
}

impl Code {
    /// The error for a `frame` that takes pixels of this type.
    pub(super) fn stopped(&self, stop: Stop, task: &Task, pixel: DType) -> Error {
        let problem = match stop {
            Stop::Stray(index) => {
                let beyond = if index + 1 == task.outputs + SPARE { " or beyond" } else { "" };
                format!("`frame` wrote out[{index}]{beyond}, but outputs names {}; name every output", task.outputs)
            }
            Stop::Exit(status) => format!("the code called exit({status}); to go on, return from `frame` instead"),
            Stop::Abort => "the code called abort(); to go on, return from `frame` instead".into(),
            Stop::BadFree => "the code freed a block twice, or one that malloc did not give it; correct that".into(),
            Stop::OutOfHeap(bytes) => {
                let (needed, has) = (bytes.div_ceil(1 << 10), self.heap_bytes(task) >> 10);
                return Error::argument(
                    "heap",
                    format!(
                        "{}: a frame allocates at least {needed}K, but its heap has {has}K; free what it no longer needs, \
                     or allow more, as in heap=\"{}M\"",
                        self.files[0].name,
                        (2 * bytes).div_ceil(1 << 20)
                    ),
                );
            }
            Stop::Misfit(value) => {
                let (name, most) = if pixel == DType::U8 { ("char", 255) } else { ("short", 65535) };
                format!(
                    "`frame` takes pixels as unsigned {name}, which holds whole numbers from 0 to {most}, but one is \
                     {value}; declare them as float, or scale and round them in an earlier step"
                )
            }
        };
        self.error(None, &problem)
    }
}
