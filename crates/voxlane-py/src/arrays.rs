//! Arrays as the Python layer describes them.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{Borrowed, ffi};
use voxlane::{Array, DType, GpuView, Layout, Result, Source, View, ViewMut};

use crate::errors::Raised;

/// A NumPy array. The Python layer passes one as an output only if it is writable, and shares no memory with the
/// call's other arrays.
pub(crate) struct Lent {
    _array: Py<PyAny>,
    address: usize,
    layout: Layout,
}

/// The type for a format of Python's `struct` module, and whether its bytes are swapped.
fn element(format: &[u8], size: isize) -> Option<(DType, bool)> {
    use DType::*;
    let kinds = match format.last()? {
        b'?' => [Bool; 4],
        b'b' | b'h' | b'i' | b'l' | b'q' => [I8, I16, I32, I64],
        b'B' | b'H' | b'I' | b'L' | b'Q' => [U8, U16, U32, U64],
        b'e' | b'f' | b'd' if !format.contains(&b'Z') => [F16, F16, F32, F64],
        _ => return None,
    };
    let foreign = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    Some((*kinds.get(size.trailing_zeros() as usize)?, format[0] == foreign))
}

impl FromPyObject<'_, '_> for Lent {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut buffer = MaybeUninit::<ffi::Py_buffer>::uninit();
        // SAFETY: a request that succeeds fills the buffer, with a format, and with a shape and strides unless it has
        // no axes. Those are read before it is released. The elements stay, as a NumPy array owns them and is held.
        let (address, layout) = unsafe {
            if ffi::PyObject_GetBuffer(array.as_ptr(), buffer.as_mut_ptr(), ffi::PyBUF_RECORDS_RO) != 0 {
                return Err(PyErr::fetch(array.py()));
            }
            let view = buffer.assume_init_mut();
            let each = |list: *mut isize| {
                if view.ndim == 0 { &[] } else { std::slice::from_raw_parts(list, view.ndim as usize) }
            };
            let layout = element(CStr::from_ptr(view.format).to_bytes(), view.itemsize).map(|(dtype, is_swapped)| {
                Layout::strided(dtype, bytemuck::cast_slice(each(view.shape)), each(view.strides))
                    .map(|own| own.byte_swapped(is_swapped))
            });
            let address = view.buf as usize;
            ffi::PyBuffer_Release(view);
            (address, layout)
        };
        let layout = layout.ok_or_else(|| PyTypeError::new_err("array: its type is not supported"))?;
        Ok(Self { _array: array.to_owned().unbind(), address, layout: layout.map_err(Raised::from)? })
    }
}

impl Lent {
    pub fn view(&self) -> View<'_> {
        // SAFETY: the layout is that of the array, which this holds.
        unsafe { View::from_raw_parts(self.address as *const u8, self.layout.clone()) }
    }

    pub fn view_mut(&mut self) -> Result<ViewMut<'_>> {
        // SAFETY: as above; the Python layer has checked that the array is writable and apart from the others.
        unsafe { ViewMut::from_raw_parts(self.address as *mut u8, self.layout.clone()) }
    }
}

impl Source for Lent {
    fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>) -> Result<()> {
        self.view().read(start, into)
    }

    fn as_view(&self) -> Option<View<'_>> {
        Some(self.view())
    }
}

/// `voxlane._places.Described`, an array on a GPU: the address, the type's name, the shape, the strides in bytes, and
/// whether the bytes are swapped.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct Described(pub usize, pub String, pub Vec<usize>, pub Vec<isize>, pub bool);

impl Described {
    pub fn on_gpu(&self) -> Result<GpuView> {
        let layout = Layout::strided(self.1.parse()?, &self.2, &self.3)?.byte_swapped(self.4);
        on_gpu(self.0, layout)
    }
}

pub(crate) fn on_gpu(address: usize, layout: Layout) -> Result<GpuView> {
    // SAFETY: the Python layer took the address from an array of this layout on the job's GPU. Its owner frees memory in
    // the order of the job's stream, or else the call waits for that stream.
    unsafe { GpuView::from_raw_parts(address as u64, layout) }
}

/// An array that the library made. `numpy.asarray` takes it without a copy.
#[pyclass(module = "voxlane._native")]
pub(crate) struct HostArray {
    /// What holds the elements, on the heap.
    _owner: Box<dyn Send + Sync>,
    address: usize,
    dtype: DType,
    shape: Vec<usize>,
}

impl From<Array> for HostArray {
    fn from(mut array: Array) -> Self {
        let (address, shape) = (array.as_bytes_mut().as_mut_ptr() as usize, array.shape().to_vec());
        Self { address, dtype: array.dtype(), shape, _owner: Box::new(array) }
    }
}

impl HostArray {
    /// With a row for each value, which is made of elements of this type.
    pub fn of_rows<T: bytemuck::Pod + Send + Sync>(mut rows: Vec<T>, dtype: DType) -> Self {
        let (address, shape) = (rows.as_mut_ptr() as usize, vec![rows.len(), size_of::<T>() / dtype.size()]);
        Self { address, dtype, shape, _owner: Box::new(rows) }
    }
}

#[pymethods]
impl HostArray {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dtype = self.dtype;
        let kind = match dtype {
            DType::Bool => 'b',
            _ if dtype.is_float() => 'f',
            _ if dtype.is_signed_integer() => 'i',
            _ => 'u',
        };
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item("typestr", format!("={kind}{}", dtype.size()))?;
        interface.set_item("data", (self.address, false))?;
        Ok(interface)
    }
}
