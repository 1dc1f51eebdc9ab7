"""DICOM series with times and echoes, mosaics, films, folders of series, and segmentations."""

import itertools
import struct
import subprocess
import warnings

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom import uid
from test_dicom import encoded, group, image, noise

import voxlane as vl

AXIAL = [1, 0, 0, 0, 1, 0]


def save(folder, datasets):
    """Save files whose names say nothing of their order."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, dataset in zip(np.random.default_rng(1).permutation(len(datasets)), datasets, strict=True):
        (folder / f"IM{name}").write_bytes(encoded(dataset))
    return folder


def classic(array, marks):
    """A file for each slice of an array whose last axes are zyx. `marks` gives the elements for the other indices."""
    place = lambda z: {"ImagePositionPatient": [0, 0, 3 * z], "ImageOrientationPatient": AXIAL}  # noqa: E731
    return [image(array[index], **place(index[-1]) | marks(*index)) for index in np.ndindex(array.shape[:-2])]


def check(ours, array, axes, spacing):
    np.testing.assert_array_equal(ours.data, array, strict=True)
    assert (ours.axes, ours.spacing) == (axes, pytest.approx(spacing))


@pytest.mark.parametrize("name", ["classic_4d", "enhanced_4d", "mosaic_4d", "uih_mosaic"])
def test_public_series_agree_with_dcm2niix(tmp_path, data_dir, name):
    folder = data_dir / f"formats/dicom_{name}"
    subprocess.run(
        [pytest.importorskip("dcm2niix").bin, "-f", "a", "-o", tmp_path, folder], check=True, capture_output=True
    )
    theirs, ours = nib.load(tmp_path / "a.nii"), vl.read(folder)
    assert (ours.axes, ours.time_unit) == ("tzyx", "s")
    np.testing.assert_allclose(ours.spacing, theirs.header.get_zooms()[::-1], rtol=1e-5)
    theirs, ours = map(nib.as_closest_canonical, [theirs, nib.Nifti1Image(ours.data.T, ours.affine)])
    np.testing.assert_array_equal(ours.get_fdata(), theirs.get_fdata())
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)


TIMES = {
    "numbers": (lambda t, z: {"InstanceNumber": 3 * t + z, "RepetitionTime": 2000}, 2),
    "positions": (lambda t, z: {"TemporalPositionIdentifier": t, "InstanceNumber": (-1) ** z * t + 9 * z}, 1),
    "cardiac": (lambda t, z: {"TriggerTime": t * (40 + z), "InstanceNumber": 4 * z + t, "RepetitionTime": 3}, 0.04),
    "midnight": (lambda t, z: {"AcquisitionDateTime": ["20240229235957", *(f"2024030100000{s}" for s in "036")][t]}, 3),
    "diffusion": (lambda t, z: {"DiffusionBValue": [0, 900, 300, 600][t], "InstanceNumber": (-1) ** z * t + 9 * z}, 1),
}


@pytest.mark.parametrize("kind", TIMES)
def test_volumes_in_time(tmp_path, kind):
    array, (marks, step) = noise((4, 3, 4, 5)), TIMES[kind]
    check(vl.read(save(tmp_path, classic(array, marks))), array, "tzyx", (step, 3, 2, 0.5))


def test_uneven_times_are_kept(tmp_path):
    marks = lambda t, z: {"FrameReferenceTime": [500, 1500, 6500][t], "ImageIndex": 2 * t + z}  # noqa: E731
    ours = vl.read(save(tmp_path, classic(noise((3, 2, 4, 5)), marks)))
    assert (list(ours.times), ours.spacing[0]) == ([0, 1, 6], 3)


def test_echoes_are_channels_and_phase_is_a_series(tmp_path):
    def marks(part, t, echo, z):
        kind = ["ORIGINAL", "PRIMARY", "MP"[part], f"TE{echo}"]
        return {"ImageType": kind, "EchoTime": 10 + echo, "AcquisitionNumber": t, "SeriesDescription": "bold"}

    array = noise((2, 3, 2, 4, 4, 5))
    save(tmp_path, classic(array, marks))
    with pytest.raises(ValueError, match=r'0: "bold magnitude" .*3 x 2 x 4 x 4 x 5'):
        vl.open(tmp_path)
    check(vl.read(tmp_path, series="bold phase"), array[1], "tczyx", (1, 1, 3, 2, 0.5))


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ([11], "incomplete"),
        ([4, 5, 6], "into one volume"),
        ([3, 4, 5], "a volume is missing"),
        ([1, 4, 7, 10, 13], None),
    ],
)
def test_missing_files(tmp_path, missing, cause):
    array = noise((5, 3, 4, 5))
    files = classic(array, TIMES["numbers"][0])
    save(tmp_path, [file for number, file in enumerate(files) if number not in missing])
    if cause is None:
        check(vl.read(tmp_path), array[:, ::2], "tzyx", (2, 6, 2, 0.5))
    else:
        with pytest.raises(ValueError, match=cause):
            vl.open(tmp_path)


@pytest.mark.parametrize("parts", [1, 2])
def test_enhanced_frames_in_any_order(tmp_path, parts):
    def frame(t, echo, z):
        return group(
            FrameContentSequence=[group(TemporalPositionIndex=t + 1)],
            MREchoSequence=[group(EffectiveEchoTime=5.0 + echo)],
            PlanePositionSequence=[group(ImagePositionPatient=[0, 0, 3 * z])],
        )

    array = noise((3, 2, 4, 4, 5))
    shared = [group(PlaneOrientationSequence=[group(ImageOrientationPatient=AXIAL)])]
    files = []
    for part in np.split(np.random.default_rng(0).permutation(list(np.ndindex(3, 2, 4))), parts):
        files.append(image(array[tuple(part.T)], SharedFunctionalGroupsSequence=shared))
        files[-1].PerFrameFunctionalGroupsSequence = list(itertools.starmap(frame, part.tolist()))
    check(vl.read(save(tmp_path, files)), array, "tczyx", (1, 1, 3, 2, 0.5))


def mosaic(volume, normal):
    """Three sagittal slices as Siemens stores them."""
    tiles = np.block([[volume[0], volume[1]], [volume[2], 0 * volume[0]]])
    place = {"ImagePositionPatient": [7, 0, 0], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    dataset = image(tiles, ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"], SpacingBetweenSlices=3, **place)
    header = b"SV10\4\3\2\1" + struct.pack("<2I", 2, 77)
    for name, numbers in {b"NumberOfImagesInMosaic": [3], b"SliceNormalVector": normal}.items():
        header += struct.pack("<64sI4s3I", name, len(numbers), b"FD", 4, len(numbers), 77)
        header += b"".join(struct.pack("<4I8s", 6, 6, 77, 6, b"%-5d" % number) for number in numbers)
    dataset.private_block(0x29, "ANOTHER", create=True)
    dataset.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
    return dataset


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mosaic_runs_along_its_own_normal(tmp_path, sign):
    volume = noise((3, 4, 6))
    ours = vl.read(save(tmp_path, [mosaic(volume, [sign, 0, 0])]))
    check(ours, volume[::-sign], "zyx", (3, 2, 0.5))
    np.testing.assert_allclose(ours.affine[:3, 2:], [[3, -13 if sign == 1 else -7], [0, -1.5], [0, -4]])


def test_a_mosaic_without_its_header_is_refused(tmp_path):
    dataset = mosaic(noise((3, 4, 6)), [1, 0, 0])
    dataset.remove_private_tags()
    with pytest.raises(ValueError, match="Siemens mosaic"):
        vl.open(save(tmp_path, [dataset]))


def test_films_are_images_of_their_own(tmp_path):
    array = noise((3, 4, 5))
    save(tmp_path / "a", [image(array, FrameTimeVector=[0, 10, 30], InstanceNumber=1)])
    ours = vl.read(tmp_path / "a")
    check(ours, array, "tyx", (20, 2, 0.5))
    assert (ours.time_unit, list(ours.times)) == ("ms", [0, 0.01, 0.04])
    with pytest.raises(ValueError, match="2 images"):
        vl.open(save(tmp_path / "b", [image(array, FrameTime=40, InstanceNumber=n) for n in (1, 2)]))


def test_gated_slices_of_a_gamma_camera(tmp_path):
    array = noise((2, 3, 4, 5))
    dataset = image(array.swapaxes(0, 1).reshape(6, 4, 5), SpacingBetweenSlices=-3)
    dataset.update({"TimeSlotVector": [1, 2] * 3, "SliceVector": [1, 1, 2, 2, 3, 3]})
    dataset.DetectorInformationSequence = [group(ImagePositionPatient=[0, 0, 9], ImageOrientationPatient=AXIAL)]
    dataset.GatedInformationSequence = [group(DataInformationSequence=[group(FrameTime=80)])]
    ours = vl.read(save(tmp_path, [dataset]))
    check(ours, array, "tzyx", (80, 3, 2, 0.5))
    assert list(ours.affine[2]) == [0, 0, -3, 9]


def test_nested_folders_list_their_series(tmp_path):
    array = noise((2, 3, 4, 5))
    for number, name in enumerate(["Knöchel", "T2"]):
        series = {"SeriesInstanceUID": f"1.{number}", "SeriesNumber": 9 + number, "SeriesDescription": name}
        files = classic(array[number], lambda z, series=series: series | {"SpecificCharacterSet": "ISO_IR 100"})
        save(tmp_path / f"patient/study/{5 - number}", files)
    scout = image(array[0, 0], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **series)
    video = image(array[0, 0], uid.MPEG4HP41, PixelData=pydicom.encaps.encapsulate([b"film"]), SeriesNumber=20)
    report = image(array[0, 0], SeriesInstanceUID="7")
    del report.PixelData, report.Rows
    save(tmp_path / "patient/other", [scout, video, report])
    (tmp_path / "DICOMDIR").write_bytes(encoded(report))
    (tmp_path / "README.txt").write_text("A viewer is on this disc.")
    (tmp_path / "patient/loop").symlink_to(tmp_path)
    for path in [tmp_path, tmp_path / "DICOMDIR", tmp_path / "patient", tmp_path / "pat*"]:
        with pytest.raises(ValueError, match=r'(?s)4 images.*0: "Knöchel" \(series 9.*2: "T2 .*localizer"'):
            vl.open(path)
        check(vl.read(path, series="Knöchel"), array[0], "zyx", (3, 2, 0.5))
    check(vl.read(tmp_path, series=1), array[1], "zyx", (3, 2, 0.5))
    with pytest.raises(ValueError, match="MPEG"):
        vl.open(tmp_path, series=3)


def segment(folder, masks, kind):
    """Save a scan as `ct`, and masks of the shape (z, y, x, segment) as highdicom stores them."""
    hd = pytest.importorskip("highdicom")
    blank = [
        "PatientID",
        "PatientName",
        "PatientBirthDate",
        "PatientSex",
        "AccessionNumber",
        "StudyID",
        "StudyDate",
        "StudyTime",
    ]
    common = dict.fromkeys(blank, "") | {"StudyInstanceUID": "1.4", "FrameOfReferenceUID": "1.5", "SliceThickness": 3}
    scan = noise(masks.shape[:3])
    files = classic(scan, lambda z: common | {"Modality": "CT"})
    save(folder / "ct", files)
    tissue = pydicom.sr.coding.Code("85756007", "SCT", "Tissue")
    segments = [hd.seg.SegmentDescription(n, f"part {n}", tissue, tissue, "MANUAL") for n in (1, 2)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        hd.seg.Segmentation(files, masks, kind, segments, "1.6", 2, "1.7", 1, "a", "b", "c", "d").save_as(
            folder / "seg.dcm"
        )
    return scan


def sums(folder, labels):
    table = vl.regions(folder / "ct", ["sum"], labels=labels)
    return dict(zip(table["label"].tolist(), table["sum"].tolist(), strict=True))


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("slices", [[1, 3, 6], [0], [4]])
def test_segments_are_labels_in_place(tmp_path, kind, slices):
    labels = np.zeros((8, 5, 7), "u1")
    labels[slices] = noise((len(slices), 5, 7)) % 3
    scan = segment(tmp_path, np.stack([labels == 1, labels == 2], -1), kind)
    assert sums(tmp_path, tmp_path / "seg.dcm") == {n: scan[labels == n].sum() for n in (1, 2)}


@pytest.mark.parametrize("place", [0, 4])
def test_a_lone_slice_without_a_spacing_stays_on_its_slice(tmp_path, place):
    masks = np.zeros((8, 5, 7, 2), bool)
    masks[place, 1:3, :, 0] = True
    scan = segment(tmp_path, masks, "BINARY")
    file = pydicom.dcmread(path := tmp_path / "seg.dcm")
    measures = file.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    del measures.SpacingBetweenSlices, measures.SliceThickness
    file.save_as(path)
    for labels in (path, vl.read(path), vl.read(path, labels=True) > 0):
        assert sums(tmp_path, labels) == {1: scan[masks[..., 0]].sum()}
    with pytest.raises(ValueError, match="segmentation of one slice"):
        sums(tmp_path, vl.read(path) > 0)
    assert vl.reduce(vl.read(tmp_path / "ct").sel(z=place), "sum", mask=path) == scan[masks[..., 0]].sum()


def test_overlapping_segments_are_picked(tmp_path):
    masks = noise((3, 5, 7, 2)) % 2 == 1
    scan = segment(tmp_path, masks, "BINARY")
    with pytest.raises(ValueError, match=r'(?s)overlap.*2: "part 2"'):
        sums(tmp_path, tmp_path / "seg.dcm")
    assert sums(tmp_path, vl.open(tmp_path / "seg.dcm", series="part 2")) == {2: scan[masks[..., 1]].sum()}
    check(vl.read(tmp_path / "seg.dcm", series=0), np.moveaxis(masks * np.uint8([1, 2]), -1, 0), "czyx", (1, 3, 2, 0.5))


def test_fractions_are_no_labels(tmp_path):
    fractions = noise((3, 5, 7, 2)) / 255
    segment(tmp_path, fractions, "FRACTIONAL")
    check(vl.read(tmp_path / "seg.dcm"), np.moveaxis(fractions, -1, 0).astype("f4"), "czyx", (1, 3, 2, 0.5))
    with pytest.raises(ValueError, match="no labels"):
        sums(tmp_path, vl.open(tmp_path / "seg.dcm", series=1))
