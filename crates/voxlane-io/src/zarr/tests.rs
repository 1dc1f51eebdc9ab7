//! What only a caller of the library can do to a writer. The command's tests cover the rest.

use std::path::Path;

use voxlane::{Array, DType, Sink};

use crate::tiles::tiles;
use crate::{Meta, WriteOptions, Writer};

const SHAPE: [usize; 3] = [70, 65, 67];

fn ramp(factor: u32) -> Array {
    Array::from_slice(&Vec::from_iter((0..70 * 65 * 67).map(|i: u32| i * factor)), &SHAPE).unwrap()
}

fn start(path: &Path, options: &WriteOptions) -> Writer {
    crate::create(path, DType::U32, &SHAPE, &Meta::plain(3), options).unwrap()
}

fn put(writer: &mut Writer, values: &Array, start: &[usize], shape: &[usize]) {
    writer.write(start, &values.view().slice(start, shape)).unwrap();
}

#[test]
fn boxes_come_in_any_order_and_the_last_one_counts() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.zarr");
    let mut writer = start(&path, &WriteOptions::new());
    for values in [ramp(1), ramp(3)] {
        for tile in Vec::from_iter(tiles(&SHAPE, vec![33, 50, 13])).iter().rev() {
            put(&mut writer, &values, &tile.start, &tile.shape);
        }
    }
    writer.commit().unwrap();
    assert!(crate::read(&path).unwrap().data.as_bytes() == ramp(3).as_bytes());
}

#[test]
fn a_repeated_box_does_not_stand_in_for_a_missing_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = start(&folder.path().join("a.zarr"), &WriteOptions::new());
    for _ in 0..2 {
        put(&mut writer, &ramp(1), &[0; 3], &[70, 65, 32]);
    }
    put(&mut writer, &ramp(1), &[0, 0, 64], &[70, 65, 3]);
    assert!(writer.commit().unwrap_err().to_string().contains("lacks 4 of its 8 chunks"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_resumed_writer_holds_the_finished_chunks() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("a.zarr"), WriteOptions::new().resumable("job: test").resume(true));
    put(&mut start(&path, &options), &ramp(1), &[0; 3], &[1, 1, 1]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    put(&mut start(&path, &options), &ramp(1), &[0; 3], &[66, 65, 67]);

    let mut writer = start(&path, &options);
    assert!(writer.holds(&[0; 3], &[64, 65, 67]) && !writer.holds(&[63, 0, 0], &[2, 1, 1]));
    put(&mut writer, &ramp(2), &[0; 3], &[64, 10, 10]);
    put(&mut writer, &ramp(1), &[64, 0, 0], &[6, 65, 67]);
    writer.commit().unwrap();
    assert!(crate::read(&path).unwrap().data.as_bytes() == ramp(1).as_bytes());
}
