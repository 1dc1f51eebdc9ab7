//! Opens any bytes, and reads them whole and in part. Errors are fine; panics, hangs and huge allocations are not.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use voxlane::{Array, Source};
use voxlane_io::{Dataset, OpenOptions};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));

/// Writes the bytes as one file; or, if they start like JSON, as a Zarr folder whose files they hold between NULs:
/// its metadata, that of its level `0`, and a chunk.
fn store(bytes: &[u8]) -> std::io::Result<PathBuf> {
    if !bytes.starts_with(b"{") {
        return std::fs::write(FOLDER.path().join("file"), bytes).map(|()| FOLDER.path().join("file"));
    }
    let (root, mut parts) = (FOLDER.path().join("store"), bytes.splitn(3, |&byte| byte == 0));
    let [top, level, chunk] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let _ = std::fs::remove_dir_all(&root);
    let is_second_version = top.windows(12).any(|word| word == b"\"compressor\"");
    let files = match (is_second_version, level.is_empty()) {
        (true, _) => vec![(".zarray", top), ("0.0.0", chunk)],
        (false, true) => vec![("zarr.json", top), ("c/0/0/0", chunk)],
        (false, false) => vec![("zarr.json", top), ("0/zarr.json", level), ("0/c/0/0/0", chunk)],
    };
    for (name, content) in files {
        std::fs::create_dir_all(root.join(name).parent().unwrap_or(&root))?;
        std::fs::write(root.join(name), content)?;
    }
    Ok(root)
}

fn read(file: Dataset) {
    // Otherwise each read waits for the file system's clock to move on.
    let file = file.for_last_read();
    if file.shape().iter().try_fold(1usize, |count, &len| count.checked_mul(len)).is_some_and(|count| count <= 1 << 20)
    {
        let _ = file.to_array();
    }
    let start: Vec<usize> = file.shape().iter().map(|len| len / 2).collect();
    let shape: Vec<usize> = file.shape().iter().map(|len| (len - len / 2).min(3)).collect();
    let _ = file.read(&start, &mut Array::zeros(file.dtype(), &shape).expect("a small array").view_mut());
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = store(bytes).expect("room in the temporary folder");
    let (contents, file) = OpenOptions::new().survey(&path);
    let series = (0..contents.series.len().min(4)).filter(|_| contents.series.len() > 1);
    let mut choices = Vec::from_iter(series.map(|number| OpenOptions::new().series(number)));
    choices.extend((contents.levels.len() > 1).then(|| OpenOptions::new().level(1)));
    choices.extend(contents.has_labels.then(|| OpenOptions::new().labels(true)));
    file.into_iter().chain(choices.iter().filter_map(|options| options.open(&path).ok())).for_each(read);
});
