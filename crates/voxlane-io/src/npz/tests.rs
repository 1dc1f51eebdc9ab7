//! NPZ files, whole and damaged.

use crate::{WriteOptions, npz};
use voxlane::View;

#[test]
fn damage_gives_an_error_or_the_same_values() {
    let folder = tempfile::tempdir().unwrap();
    let (path, values) = (folder.path().join("a.npz"), [1i16, 2, 3, 4, 5, 6]);
    let turned = View::from_slice(&values, &[2, 3]).unwrap().permuted(&[1, 0]);
    let empty = View::from_slice::<f32>(&[], &[0, 4]).unwrap();
    npz::write(&path, &[("empty", empty), ("a", turned)], &WriteOptions::new()).unwrap();
    let archive = npz::Archive::open(&path).unwrap();
    assert_eq!(Vec::from_iter(archive.names()), ["empty", "a"]);
    assert_eq!(archive.read("empty", 1000).unwrap().shape(), [0, 4]);
    assert!(archive.read("a", 1000).is_ok() && archive.read("a", 10).is_err());

    let whole = std::fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let changed = |byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
        for content in [changed(0), changed(0xff), whole[..at].to_vec()] {
            std::fs::write(&path, content).unwrap();
            if let Ok(array) = npz::Archive::open(&path).and_then(|archive| archive.read("a", 1000)) {
                assert_eq!(array.as_slice::<i16>(), Some(&[1, 4, 2, 5, 3, 6][..]), "byte {at}");
            }
        }
    }
}
