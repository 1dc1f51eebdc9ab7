//! GPU arrays of libraries other than CuPy and PyTorch, through DLPack.

use std::sync::Arc;

use dlpark::Managed;
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLManagedTensor};
use dlpark::metadata::Dynamic;
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use voxlane::{DType, GpuArray, Layout};

use crate::arrays::Described;
use crate::errors::Outcome;

fn data_type(dtype: DType) -> DLDataType {
    let code = match dtype {
        DType::Bool => DLDataTypeCode::BOOL,
        _ if dtype.is_float() => DLDataTypeCode::FLOAT,
        _ if dtype.is_signed_integer() => DLDataTypeCode::INT,
        _ => DLDataTypeCode::UINT,
    };
    DLDataType::scalar(code, 8 * dtype.size() as u8)
}

fn unusable(error: impl std::fmt::Display) -> PyErr {
    PyBufferError::new_err(format!("array: DLPack failed ({error}); pass a CuPy, PyTorch or NumPy array"))
}

/// Another library's array, held for the length of a call.
#[pyclass(unsendable, module = "voxlane._native")]
pub(crate) struct Borrowed(ImportedDlpack);

#[pymethods]
impl Borrowed {
    #[new]
    fn new(capsule: &Bound<'_, PyAny>) -> PyResult<Self> {
        from_dlpack(capsule.as_borrowed(), None, None).map(Self)
    }

    fn describe(&self) -> PyResult<Described> {
        let tensor = self.0.validate().map_err(unusable)?;
        let dtype = DType::ALL.iter().find(|&&dtype| data_type(dtype).matches(tensor.dtype())).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "array: the type {:?} is not supported; convert it to float32",
                tensor.dtype()
            ))
        })?;
        let strides = tensor.strides_or_compact().map_err(unusable)?;
        let strides = strides.iter().map(|&stride| stride as isize * dtype.size() as isize).collect();
        let shape = tensor.shape().iter().map(|&len| len as usize).collect();
        let address = tensor.data_ptr() as usize + tensor.byte_offset() as usize;
        Ok(Described(address, dtype.numpy_name().into(), shape, strides, false))
    }
}

/// A result on the GPU. It is complete before anyone else sees it, so it needs no stream.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct DeviceArray {
    array: Arc<GpuArray>,
    ordinal: usize,
    /// How other libraries see it.
    layout: Layout,
}

#[pymethods]
impl DeviceArray {
    #[new]
    fn new(ordinal: usize, shape: Vec<usize>, dtype: &str) -> Outcome<Self> {
        let array = Arc::new(GpuArray::new(ordinal, dtype.parse()?, &shape)?);
        Ok(Self { layout: array.layout().clone(), array, ordinal })
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.layout.dtype().numpy_name()
    }

    /// The same memory with a row for each element of 64 bits: its low and its high half, as `i32`.
    fn halves(&self) -> Outcome<Self> {
        let rows = self.layout.len() * self.layout.dtype().size() / 8;
        Ok(Self { layout: Layout::c_order(DType::I32, &[rows, 2])?, array: self.array.clone(), ordinal: self.ordinal })
    }

    fn __dlpack_device__(&self) -> (u32, usize) {
        (DLDevice::cuda(0).device_type.0, self.ordinal)
    }

    #[pyo3(signature = (**_options))]
    fn __dlpack__(&self, _options: Option<&Bound<'_, pyo3::types::PyDict>>) -> PyResult<Managed<DLManagedTensor>> {
        let layout = &self.layout;
        let shape: Vec<i64> = layout.shape().iter().map(|&len| len as i64).collect();
        let strides: Vec<i64> = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect();
        let prepared = Dynamic::new(&shape[..], &strides[..]).prepare_as::<DLManagedTensor>().map_err(unusable)?;
        let mut tensor = prepared.initialize(Box::new(self.array.clone()));
        tensor.set_device(DLDevice::cuda(self.ordinal as i32)).set_dtype(data_type(layout.dtype()));
        tensor.set_data(self.array.address() as *mut _);
        // SAFETY: the tensor describes the C-order array that its context keeps alive.
        Ok(unsafe { tensor.finish() })
    }
}
