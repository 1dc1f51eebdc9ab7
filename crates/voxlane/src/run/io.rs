//! Where blocks come from and where they go.

use crate::{Array, DType, Result, View, ViewMut};

/// An array that can be read box by box, in any order: in memory, or in a file of any size.
pub trait Source: Send + Sync {
    /// The length of each axis, slowest first.
    fn shape(&self) -> &[usize];

    /// The element type.
    fn dtype(&self) -> DType;

    /// Fills `into`, which has this type and any strides, from the box of its shape at `start`.
    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()>;

    /// The whole array, if it is in memory. Jobs on the CPU then read it in place.
    fn as_view(&self) -> Option<View<'_>> {
        None
    }

    /// The shape of the boxes that it decodes whole, if it has such. Jobs then avoid reading them in many parts.
    fn chunk_shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// Reads the whole array into memory.
    fn to_array(&self) -> Result<Array> {
        let mut array = Array::zeros(self.dtype(), self.shape())?;
        self.read(&vec![0; self.shape().len()], &mut array.view_mut())?;
        Ok(array)
    }
}

/// An array that can be written box by box. A job writes each element once.
pub trait Sink: Send {
    /// The length of each axis, slowest first.
    fn shape(&self) -> &[usize];

    /// The element type.
    fn dtype(&self) -> DType;

    /// Stores `from`, which has this type and any strides, in the box of its shape at `start`.
    fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()>;

    /// The whole array, if it is in memory. Jobs on the CPU then write it in place.
    fn as_view_mut(&mut self) -> Option<ViewMut<'_>> {
        None
    }

    /// The shape of the chunks that it stores best when they come whole. Jobs align their boxes to it where they can.
    fn chunk_shape(&self) -> Option<Vec<usize>> {
        None
    }

    /// Whether a sink with chunks has this box from an earlier run. A job skips the boxes that all its sinks hold.
    fn holds(&self, _start: &[usize], _shape: &[usize]) -> bool {
        false
    }
}

macro_rules! in_memory {
    (Source for $t:ty, $view:ident) => {
        impl Source for $t {
            fn shape(&self) -> &[usize] {
                <$t>::shape(self)
            }
            fn dtype(&self) -> DType {
                <$t>::dtype(self)
            }
            fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
                let part = self.$view().slice(start, ViewMut::shape(into));
                into.copy_from(&part);
                Ok(())
            }
            fn as_view(&self) -> Option<View<'_>> {
                Some(self.$view())
            }
        }
    };
    (Sink for $t:ty, $view:ident) => {
        impl Sink for $t {
            fn shape(&self) -> &[usize] {
                <$t>::shape(self)
            }
            fn dtype(&self) -> DType {
                <$t>::dtype(self)
            }
            fn write(&mut self, start: &[usize], from: &View<'_>) -> Result<()> {
                self.$view().slice_mut(start, from.shape()).copy_from(from);
                Ok(())
            }
            fn as_view_mut(&mut self) -> Option<ViewMut<'_>> {
                Some(self.$view())
            }
        }
    };
}
in_memory!(Source for View<'_>, clone);
in_memory!(Source for Array, view);
in_memory!(Sink for ViewMut<'_>, reborrow);
in_memory!(Sink for Array, view_mut);
