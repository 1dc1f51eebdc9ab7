//! Arguments as bytes, by which a call knows that it has been made before.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// It also ends a list that holds itself.
const LONGEST: usize = 512;

/// Adds a value with its type. None unless it is made of Python's own numbers, text, lists and dicts.
fn add(value: &Bound<'_, PyAny>, bytes: &mut Vec<u8>) -> Option<()> {
    let mut head = |kind: u8, number: u64| {
        bytes.push(kind);
        bytes.extend(number.to_ne_bytes());
        (bytes.len() <= LONGEST).then_some(())
    };
    if let Ok(text) = value.cast_exact::<PyString>() {
        let text = text.to_str().ok().filter(|text| text.len() <= LONGEST)?;
        head(b's', text.len() as u64).map(|()| bytes.extend(text.bytes()))
    } else if value.is_exact_instance_of::<PyInt>() {
        head(b'i', value.extract::<i64>().ok()? as u64)
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        head(b'f', number.value().to_bits())
    } else if let Ok(flag) = value.cast_exact::<PyBool>() {
        head(b'b', flag.is_true().into())
    } else if let Ok(items) = value.cast_exact::<PyTuple>() {
        head(b't', items.len() as u64).and_then(|()| items.iter().try_for_each(|item| add(&item, bytes)))
    } else if let Ok(items) = value.cast_exact::<PyList>() {
        head(b'l', items.len() as u64).and_then(|()| items.iter().try_for_each(|item| add(&item, bytes)))
    } else if let Ok(items) = value.cast_exact::<PyDict>() {
        head(b'd', items.len() as u64)?;
        items.iter().try_for_each(|(name, item)| add(&name, bytes).and_then(|()| add(&item, bytes)))
    } else {
        head(b'n', 0).filter(|()| value.is_none())
    }
}

/// Equal only for arguments that no job can tell apart, unlike `1` and `1.0`, or `0.0` and `-0.0`.
#[pyfunction]
pub(crate) fn spell<'py>(arguments: &Bound<'py, PyAny>, keywords: &Bound<'py, PyAny>) -> Option<Bound<'py, PyBytes>> {
    let mut bytes = Vec::with_capacity(LONGEST);
    add(arguments, &mut bytes).and_then(|()| add(keywords, &mut bytes))?;
    Some(PyBytes::new(arguments.py(), &bytes))
}
