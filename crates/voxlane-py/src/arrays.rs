//! Arrays as the Python layer describes them.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use voxlane::{Array, DType, GpuView, Layout, Result, View, ViewMut};

/// `voxlane._arrays.Described`: the address, the type's name, the shape, the strides in bytes, and whether the bytes
/// are swapped. Whoever passes one keeps its array alive during the call, and passes an output only if it is writable
/// and shares no memory with the call's other arrays.
#[derive(FromPyObject, IntoPyObject)]
pub(crate) struct Described(pub usize, pub String, pub Vec<usize>, pub Vec<isize>, pub bool);

impl Described {
    fn layout(&self) -> Result<Layout> {
        Ok(Layout::strided(self.1.parse()?, &self.2, &self.3)?.byte_swapped(self.4))
    }

    pub fn view(&self) -> Result<View<'_>> {
        // SAFETY: the Python layer took the description from a NumPy array that it holds until the call returns.
        Ok(unsafe { View::from_raw_parts(self.0 as *const u8, self.layout()?) })
    }

    pub fn view_mut(&mut self) -> Result<ViewMut<'_>> {
        // SAFETY: as above; it also checked that the array is writable and apart from the others.
        unsafe { ViewMut::from_raw_parts(self.0 as *mut u8, self.layout()?) }
    }

    pub fn on_gpu(&self) -> Result<GpuView> {
        // SAFETY: the Python layer took the description from an array on the job's GPU. Its owner frees memory in the
        // order of the job's stream, or else the call waits for that stream.
        unsafe { GpuView::from_raw_parts(self.0 as u64, self.layout()?) }
    }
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
