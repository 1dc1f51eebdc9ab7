//! What is written is read back, whole and box by box.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use voxlane::{Array, DType, Sink, Source, View};
use voxlane_io::internal::{from_json, to_json};
use voxlane_io::{Format, Meta, WriteOptions, create, open, read, write};

fn noise(dtype: DType, shape: &[usize], rng: &mut fastrand::Rng) -> Array {
    let mut array = Array::zeros(dtype, shape).unwrap();
    rng.fill(array.as_bytes_mut());
    array
}

fn save(path: &std::path::Path, array: &Array, meta: &Meta) {
    write(path, &array.view(), meta, &WriteOptions::new().overwrite(true)).unwrap();
}

/// Reads random boxes, into dense arrays and into the middle of larger ones.
fn assert_boxes_match(file: &dyn Source, expected: &View<'_>, rng: &mut fastrand::Rng) {
    for round in 0..12 {
        let start: Vec<usize> = expected.shape().iter().map(|&len| rng.usize(0..len.div_ceil(2))).collect();
        let shape: Vec<usize> = expected.shape().iter().zip(&start).map(|(len, at)| rng.usize(1..=len - at)).collect();
        let margin = vec![round % 2; shape.len()];
        let padded: Vec<usize> = shape.iter().map(|len| len + round % 2).collect();
        let mut got = Array::zeros(file.dtype(), &padded).unwrap();
        file.read(&start, &mut got.view_mut().slice_mut(&margin, &shape)).unwrap();
        let got = got.view().slice(&margin, &shape).to_array().unwrap();
        let want = expected.slice(&start, &shape).to_array().unwrap();
        assert!(got.as_bytes() == want.as_bytes(), "{shape:?} at {start:?} of {:?}", expected.shape());
    }
}

#[test]
fn every_type_survives_every_format() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for name in ["a.npy", "b.nii", "c.NII.GZ", "d.hdr", "E.IMG"] {
        for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::Bool && dtype != DType::F16) {
            let shape: Vec<usize> = (0..rng.usize(1..6)).map(|_| rng.usize(1..8)).collect();
            let (path, array) = (folder.path().join(name), noise(dtype, &shape, &mut rng));
            save(&path, &array, &Meta::plain(shape.len()));
            let back = read(&path).unwrap().data;
            assert_eq!((back.dtype(), back.shape(), back.as_bytes()), (dtype, &shape[..], array.as_bytes()), "{name}");
            assert_boxes_match(&open(&path).unwrap(), &array.view(), &mut rng);
        }
    }
    assert!(folder.path().join("E.HDR").is_file() && folder.path().join("d.img").is_file());
}

#[test]
fn large_arrays_are_written_and_read_in_boxes_of_any_order() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    // Too large to be inflated into memory, and with rows long enough to be read one by one.
    let mut array = noise(DType::I32, &[9, 330, 3000], &mut rng);
    array.as_bytes_mut()[4 << 20..].chunks_mut(4096).for_each(|chunk| chunk[64..].fill(7));
    for name in ["big.nii.gz", "big.npy"] {
        let path = folder.path().join(name);
        let mut writer = create(&path, DType::I32, array.shape(), &Meta::plain(3), &WriteOptions::new()).unwrap();
        let mut starts: Vec<[usize; 3]> = (0..18).map(|i| [i / 6 * 3, i / 2 % 3 * 110, i % 2 * 1500]).collect();
        rng.shuffle(&mut starts);
        for start in starts {
            writer.write(&start, &array.view().slice(&start, &[3, 110, 1500])).unwrap();
        }
        assert!(!path.exists());
        writer.commit().unwrap();
        assert!(read(&path).unwrap().data.as_bytes() == array.as_bytes());
        assert_boxes_match(&open(&path).unwrap(), &array.view(), &mut rng);
    }
    let mut first_member = Vec::new();
    let file = std::fs::File::open(folder.path().join("big.nii.gz")).unwrap();
    GzDecoder::new(file).read_to_end(&mut first_member).unwrap();
    assert!(first_member[352..] == *array.as_bytes());
}

#[test]
fn fortran_order_and_the_other_byte_order_are_undone() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let stored = noise(DType::U16, &[7, 5, 6], &mut rng);
    let text = b"{'shape': (6L, 5L, 7L), \"fortran_order\" : True, 'descr': '>u2'}\n";
    let mut bytes = [&b"\x93NUMPY\x02\x00"[..], &(text.len() as u32).to_le_bytes(), text].concat();
    bytes.extend(stored.as_slice::<u16>().unwrap().iter().flat_map(|value| value.to_be_bytes()));
    let path = folder.path().join("no extension");
    std::fs::write(&path, bytes).unwrap();
    let expected = stored.view().permuted(&[2, 1, 0]);
    assert_eq!(read(&path).unwrap().data.as_bytes(), expected.to_array().unwrap().as_bytes());
    assert_boxes_match(&open(&path).unwrap(), &expected, &mut rng);
}

#[test]
fn gzip_may_have_many_members_and_padding() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let (path, array) = (folder.path().join("a.nii"), noise(DType::I16, &[9, 10, 11], &mut rng));
    save(&path, &array, &Meta::plain(3));
    let mut members = Vec::new();
    for part in std::fs::read(&path).unwrap().chunks(300) {
        let mut encoder = GzEncoder::new(&mut members, Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap();
    }
    members.extend([0; 100]);
    std::fs::write(&path, members).unwrap();
    assert_eq!(read(&path).unwrap().data.as_bytes(), array.as_bytes());
    assert_boxes_match(&open(&path).unwrap(), &array.view(), &mut rng);
}

#[test]
fn nifti_widens_the_types_that_it_lacks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.nii");
    let mut flags = Array::zeros(DType::Bool, &[3]).unwrap();
    flags.as_bytes_mut().copy_from_slice(&[0, 1, 200]);
    save(&path, &flags, &Meta::plain(1));
    assert_eq!(read(&path).unwrap().data.as_slice::<u8>().unwrap(), [0, 1, 1]);
    save(&path, &Array::from_slice(&[1.5, -0.25].map(half::f16::from_f32), &[2]).unwrap(), &Meta::plain(1));
    assert_eq!(read(&path).unwrap().data.as_slice::<f32>().unwrap(), [1.5, -0.25]);
}

#[test]
fn npy_holds_empty_arrays_and_single_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npy");
    for shape in [&[][..], &[0], &[3, 0, 2]] {
        let array = noise(DType::F16, shape, &mut fastrand::Rng::with_seed(5));
        save(&path, &array, &Meta::plain(shape.len()));
        let back = read(&path).unwrap().data;
        assert_eq!((back.shape(), back.as_bytes()), (shape, array.as_bytes()));
    }
}

#[test]
fn geometry_survives_files_and_json_and_yields_to_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.nii");
    let mut meta = Meta::plain(4);
    (meta.spacing, meta.unit, meta.time_unit) = (vec![0.7, 0.3, 0.2, 0.1], Some("mm".into()), Some("ms".into()));
    meta.affine = Some([[0.0, 0.2, 0.0, 1.1], [-0.1, 0.0, 0.0, 2.2], [0.0, 0.0, 0.3, 3.3], [0.0, 0.0, 0.0, 1.0]]);
    save(&path, &Array::zeros(DType::U8, &[1, 1, 1, 40_000]).unwrap(), &meta);
    let file = open(&path).unwrap();
    let mut back = from_json(&to_json(file.meta())).unwrap();
    assert_eq!((file.format(), &back, back.axes.as_str()), (Format::Nifti2, file.meta(), "tzyx"));
    assert_eq!((&back.spacing, &back.unit, back.affine), (&meta.spacing, &meta.unit, meta.affine));
    assert_eq!(back.time_unit, meta.time_unit);

    (back.affine, back.spacing, back.unit) = (None, vec![2.0, 500.0, 250.0, 250.0], Some("nm".into()));
    save(&path, &Array::zeros(DType::U8, &[1, 1, 1, 4]).unwrap(), &back);
    let file = open(&path).unwrap();
    assert_eq!((file.format(), file.meta().affine), (Format::Nifti2, None));
    assert_eq!((&file.meta().spacing[..], file.meta().unit.as_deref()), (&[2.0, 0.5, 0.25, 0.25][..], Some("um")));

    let newer = to_json(&back).replace("\"version\":1", "\"version\":2");
    assert!(from_json(&newer).unwrap_err().to_string().contains("upgrade"));
}
