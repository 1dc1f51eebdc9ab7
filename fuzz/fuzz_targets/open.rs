//! Opens any bytes as a file, and reads them whole and in part. Errors are fine; panics, hangs and huge allocations are not.
#![no_main]

use std::sync::LazyLock;

use voxlane::{Array, Source};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = FOLDER.path().join("file");
    std::fs::write(&path, bytes).expect("room in the temporary folder");
    let Ok(file) = voxlane_io::open(&path) else { return };
    if file.shape().iter().product::<usize>() <= 1 << 20 {
        let _ = file.to_array();
    }
    let start: Vec<usize> = file.shape().iter().map(|len| len / 2).collect();
    let shape: Vec<usize> = file.shape().iter().map(|len| (len - len / 2).min(3)).collect();
    let _ = file.read(&start, &mut Array::zeros(file.dtype(), &shape).expect("a small array").view_mut());
});
