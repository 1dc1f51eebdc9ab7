//! Bad files and bad calls get an error, and leave nothing behind.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};
use voxlane::{Array, DType, Error, Sink, Source};
use voxlane_io::internal::{from_json, to_json};
use voxlane_io::{Meta, WriteOptions, Writer, commit_all, create, open, read, write};

fn ramp(shape: &[usize]) -> Array {
    Array::from_slice(&Vec::from_iter((0..shape.iter().product()).map(|i: usize| i as i16)), shape).unwrap()
}

fn file_bytes(name: &str, shape: &[usize]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join(name), &ramp(shape).view(), &Meta::plain(shape.len()), &WriteOptions::new()).unwrap();
    fs::read(folder.path().join(name)).unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    match read(&file) {
        Err(error @ Error::Format { .. }) => error.to_string(),
        other => panic!("{} bytes gave {other:?}", bytes.len()),
    }
}

fn names(folder: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(folder.read_dir().unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn filled(path: &Path, options: &WriteOptions) -> Writer {
    let mut writer = create(path, DType::I16, &[4], &Meta::plain(1), options).unwrap();
    writer.write(&[0], &ramp(&[4]).view()).unwrap();
    writer
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for name in ["a.nii", "a.nii.gz", "a.npy"] {
        let bytes = file_bytes(name, &[2, 3, 4]);
        for len in 0..bytes.len() {
            let message = refusal(&bytes[..len]);
            assert!(len < 6 || message.contains("truncated"), "{name} cut at {len}: {message}");
        }
    }
}

#[test]
fn claims_are_checked_against_the_file() {
    let mut bytes = file_bytes("a.nii", &[2, 3, 4]);
    bytes[42..48].copy_from_slice(&[30_000i16.to_ne_bytes(); 3].concat());
    assert!(refusal(&bytes).contains("54000000000352 bytes"));
    assert!(refusal(&gzipped(&bytes)).contains("gzip cannot hold"));
    bytes[40..56].copy_from_slice(&[7, 32767, 32767, 32767, 32767, 32767, 32767, 32767].map(i16::to_ne_bytes).concat());
    assert!(refusal(&bytes).contains("more than any file"));
}

#[test]
fn a_wrong_checksum_is_found_by_whole_and_partial_reads() {
    let mut bytes = file_bytes("a.nii.gz", &[20, 30, 40]);
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    assert!(refusal(&bytes).contains("checksum"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    assert!(open(&file).unwrap().read(&[0, 0, 0], &mut ramp(&[1, 1, 1]).view_mut()).is_err());
}

#[test]
fn mutated_headers_give_an_image_or_a_format_error() {
    let (file, mut rng) = (tempfile::NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(6));
    let originals = [file_bytes("a.nii", &[2, 3, 4]), file_bytes("a.nii", &[32768]), file_bytes("a.npy", &[2, 3, 4])];
    let mut refused = 0;
    for round in 0..3000 {
        let mut bytes = originals[round % 3].clone();
        for _ in 0..rng.usize(1..12) {
            bytes[rng.usize(0..[352, 544, 80][round % 3])] = [0, 0x7f, 0xff, b'9', b',', rng.u8(..)][rng.usize(0..6)];
        }
        fs::write(&file, if round % 10 == 0 { gzipped(&bytes) } else { bytes }).unwrap();
        match read(&file) {
            Ok(image) => assert_eq!(
                Meta { is_guessed: image.meta.is_guessed, ..from_json(&to_json(&image.meta)).unwrap() },
                image.meta
            ),
            Err(Error::Format { .. }) => refused += 1,
            Err(other) => panic!("round {round}: {other:?}"),
        }
    }
    assert!((500..2500).contains(&refused), "{refused}");
}

#[test]
fn an_existing_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (folder.path().join("a.npy"), folder.path().join("b.hdr"));
    let writers = vec![filled(&first, &WriteOptions::new()), filled(&second, &WriteOptions::new())];
    fs::write(&second, "came in between").unwrap();
    let error = commit_all(writers).unwrap_err();
    assert!(matches!(error, Error::Io { source, .. } if source.kind() == std::io::ErrorKind::AlreadyExists));
    assert_eq!(names(folder.path()), ["b.hdr"]);
    assert!(create(folder.path().join("b.img"), DType::U8, &[1], &Meta::plain(1), &WriteOptions::new()).is_err());
    assert_eq!(fs::read(&second).unwrap(), b"came in between");

    let ordinary = second.metadata().unwrap().permissions();
    filled(&second, &WriteOptions::new().overwrite(true)).commit().unwrap();
    assert_eq!(names(folder.path()), ["b.hdr", "b.img"]);
    assert_eq!(second.metadata().unwrap().permissions(), ordinary);
}

#[test]
fn unfinished_and_refused_writes_leave_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("a.nii.gz"), WriteOptions::new());
    drop(filled(&path, &options));
    assert!(commit_all(vec![filled(&path, &options), filled(&path, &options)]).is_err());

    let mut writer = create(&path, DType::I16, &[8], &Meta::plain(1), &options).unwrap();
    assert!(writer.write(&[6], &ramp(&[4]).view()).is_err());
    writer.write(&[0], &ramp(&[4]).view()).unwrap();
    assert!(writer.commit().unwrap_err().to_string().contains("lacks 4 of its 8"));

    let data = ramp(&[2, 2]);
    assert!(matches!(write(&path, &data.view(), &Meta::plain(3), &options), Err(Error::Argument { name: "axes", .. })));
    assert!(write(folder.path().join("a.doc"), &data.view(), &Meta::plain(2), &options).is_err());
    assert!(write(&path, &ramp(&[1; 8]).view(), &Meta::plain(8), &options).is_err());
    assert!(matches!(write(&path, &data.view(), &Meta::plain(2), &options.stop_when(|| true)), Err(Error::Cancelled)));
    assert_eq!(names(folder.path()), [""; 0]);
}

#[test]
fn reading_stops_on_request() {
    for name in ["a.nii", "a.nii.gz"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, file_bytes(name, &[2, 3])).unwrap();
        assert!(matches!(open(&file).unwrap().stop_when(|| true).to_array(), Err(Error::Cancelled)));
    }
}
