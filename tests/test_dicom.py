"""DICOM files and series through the command, with pydicom as the reference."""

import gzip
import io
import json
import struct
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
from command import refused, voxlane
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_rescale


def noise(shape, dtype="u2"):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def group(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return dataset


def image(array, syntax=uid.ExplicitVRLittleEndian, colours="MONOCHROME2", **elements):
    dataset = group(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2.3", PixelSpacing=[2, 0.5])
    dataset.set_pixel_data(array, colours, 8 * array.itemsize)
    dataset.file_meta.TransferSyntaxUID = syntax
    # A nested size and open lengths must not mislead the reader.
    dataset.ReferencedImageSequence = [group(Rows=999)]
    dataset["ReferencedImageSequence"].is_undefined_length = True
    dataset.ReferencedImageSequence[0].is_undefined_length_sequence_item = True
    dataset.update(elements)
    return dataset


def encoded(dataset):
    pydicom.dcmwrite(buffer := io.BytesIO(), dataset, enforce_file_format=True)
    return buffer.getvalue()


def save_series(folder, heights, **last):
    """Save a slice at each height, with a tilted gantry; the last has the elements `last`."""
    (folder / "ct").mkdir()
    volume = noise((len(heights), 4, 5))
    for i, height in enumerate(heights):
        place = {"ImagePositionPatient": [10, 20, height], "ImageOrientationPatient": [1, 0, 0, 0, 0.8, -0.6]}
        own = {"RescaleSlope": i + 1, "RescaleIntercept": -1024, "BitsStored": 12, "HighBit": 11}
        elements = place | own | (last if i == len(heights) - 1 else {})
        (folder / f"ct/IM{i}").write_bytes(encoded(image(volume[i], **elements)))
    return volume


def check(folder, source, expected, dtype):
    voxlane(folder, "convert --force", source, "out.npy")
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected.astype(dtype), strict=True)
    return json.loads(voxlane(folder, "info --json", source).stdout)


def test_files_from_scanners(tmp_path, data_dir):
    formats = data_dir.resolve() / "formats"
    info = check(tmp_path, formats / "mr_implicit.dcm", pydicom.dcmread(formats / "mr_implicit.dcm").pixel_array, "i2")
    assert info["spacing"] == [0.3125, 0.3125]
    slices = sorted(map(pydicom.dcmread, (formats / "dicom_ct").iterdir()), key=lambda s: s.ImagePositionPatient[2])
    info = check(tmp_path, formats / "dicom_ct", np.stack([apply_rescale(s.pixel_array, s) for s in slices]), "i4")
    np.testing.assert_allclose(info["spacing"], [2.5, 0.488281, 0.488281])


def test_a_tilted_series_is_ordered_rescaled_and_placed(tmp_path):
    volume = save_series(tmp_path, [36, 30, 33])
    (tmp_path / "ct/notes.txt").write_text("not a slice")
    index = image(volume[0], SOPClassUID=uid.MediaStorageDirectoryStorage, SeriesInstanceUID="9")
    del index.PixelData, index.Rows
    (tmp_path / "ct/DICOMDIR").write_bytes(encoded(index))
    expected = (volume * np.array([1, 2, 3])[:, None, None] - 1024)[[1, 2, 0]]
    affine = [[-0.5, 0, 0, -10], [0, -1.6, 0, -20], [0, -1.2, 3, 30], [0, 0, 0, 1]]
    voxlane(tmp_path, "convert ct a.nrrd")
    for source in ["ct", "a.nrrd"]:
        np.testing.assert_allclose(check(tmp_path, source, expected, "i2")["affine"], affine)
    voxlane(tmp_path, "convert ct a.nii")
    np.testing.assert_allclose(nib.load(tmp_path / "a.nii").affine, affine, rtol=1e-6)


@pytest.mark.parametrize(
    ("heights", "last", "phrases"),
    [
        ([0, 3, 9, 12], {}, ["missing", '"IM1" and "IM2"', "4.8000 mm"]),
        ([0, 3, 3], {}, ["same position", '"IM1" and "IM2"']),
        ([0, 3, 6], {"SeriesInstanceUID": "1.2.4", "SeriesDescription": "Bone"}, ["2 images", "Bone", "IM2"]),
        ([0, 3, 6], {"ImageOrientationPatient": [0, 1, 0, 0, 0, 1]}, ["2 images", "IM2"]),
        ([0, 3, 6], {"Rows": 2}, ["2 images", "2 x 5", "IM2"]),
        ([0, 3, 6], {"ImagePositionPatient": [15, 20, 6]}, ["off the even grid"]),
    ],
)
def test_slices_that_make_no_volume_are_refused(tmp_path, heights, last, phrases):
    save_series(tmp_path, heights, **last)
    message = voxlane(tmp_path, "convert ct out.npy", status=2 if "2 images" in phrases else 1).stderr
    assert all(phrase in message for phrase in phrases), message


@pytest.mark.parametrize("frames", [(), (3,)])
@pytest.mark.parametrize("form", ["implicit", "big", "deflated", "rle", "gzipped", "bare"])
def test_encodings(tmp_path, form, frames):
    array = noise((*frames, 6, 7), "i2") * 100 - 9000
    array[..., 2, :] = 5
    syntaxes = {"big": uid.ExplicitVRBigEndian, "deflated": uid.DeflatedExplicitVRLittleEndian}
    dataset = image(array, syntaxes.get(form, uid.ImplicitVRLittleEndian), SpecificCharacterSet="ISO_IR 100")
    if form == "big":
        dataset.PixelData = array.astype(">i2").tobytes()
    if form == "rle":
        dataset.compress(uid.RLELossless)
    whole = encoded(dataset)
    bare = whole[144 + struct.unpack_from("<I", whole, 140)[0] :]
    (tmp_path / "a").write_bytes({"gzipped": gzip.compress(whole), "bare": bare}.get(form, whole))
    assert check(tmp_path, "a", array, "i2")["spacing"][-2:] == [2, 0.5]


@pytest.mark.parametrize("predictor", [1, 6])
def test_lossless_jpeg_in_several_fragments(tmp_path, predictor):
    codecs = pytest.importorskip("imagecodecs")
    array = noise((2, 16, 17)) * 200
    frames = [codecs.jpeg8_encode(frame, lossless=True, predictor=predictor, bitspersample=16) for frame in array]
    (tmp_path / "a").write_bytes(encoded(image(array, uid.JPEGLossless, PixelData=encapsulate(frames, 2))))
    check(tmp_path, "a", array, "u2")


@pytest.mark.parametrize("planar", [0, 1])
def test_colour(tmp_path, planar):
    array = noise((4, 6, 3), "u1")
    stored = array.transpose(2, 0, 1) if planar else array
    dataset = image(array, colours="RGB", PlanarConfiguration=planar, PixelData=stored.tobytes())
    (tmp_path / "a").write_bytes(encoded(dataset))
    check(tmp_path, "a", dataset.pixel_array, "u1")


def test_bytes_in_big_endian_words(tmp_path):
    dataset = image(np.zeros((1, 3), "u1"), uid.ExplicitVRBigEndian, PixelData=bytes([2, 1, 0, 3]))
    dataset["PixelData"].VR = "OW"
    (tmp_path / "a").write_bytes(encoded(dataset))
    check(tmp_path, "a", np.array([[1, 2, 3]]), "u1")


def test_lossy_jpeg_without_a_colour_transform(tmp_path):
    source = Path(pydicom.__file__).parent / "data/test_files/SC_jpeg_no_color_transform.dcm"
    pytest.importorskip("PIL")
    voxlane(tmp_path, "convert", source, "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy").astype(int), pydicom.dcmread(source).pixel_array, atol=1)


@pytest.mark.parametrize(("dtype", "expected"), [("u2", [4095, 2048, 1, 2047]), ("i2", [-1, -2048, 1, 2047])])
def test_only_the_stored_bits_count(tmp_path, dtype, expected):
    cells = np.array([[0x0FFF, 0x1800, 0xF001, 0x87FF]], "u2").view(dtype)
    (tmp_path / "a").write_bytes(encoded(image(cells, BitsStored=12, HighBit=11)))
    check(tmp_path, "a", np.array([expected]), dtype)


def test_enhanced_frames_have_their_own_places_and_scales(tmp_path):
    array = noise((3, 4, 5))
    shared = group(
        PlaneOrientationSequence=[group(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[group(PixelSpacing=[0.25, 0.75])],
    )
    frames = [
        group(
            PlanePositionSequence=[group(ImagePositionPatient=[0, 0, -4 * i])],
            PixelValueTransformationSequence=[group(RescaleSlope=0.1, RescaleIntercept=i)],
        )
        for i in range(3)
    ]
    dataset = image(array, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=frames)
    (tmp_path / "a").write_bytes(encoded(dataset))
    info = check(tmp_path, "a", (array * 0.1 + np.arange(3)[:, None, None])[::-1], "f4")
    assert (info["spacing"], info["affine"][2]) == ([4, 0.25, 0.75], [0, 0, 4, -8])


def compressed(syntax, fragment, **elements):
    return encoded(image(noise((4, 5)), syntax, PixelData=encapsulate([fragment]), **elements))


@pytest.mark.parametrize(
    ("damage", "phrases"),
    [
        (lambda whole: whole[:-1], ["truncated"]),
        (lambda whole: whole[:-52], ["no pixels"]),
        (lambda whole: whole[:150], ["truncated"]),
        (lambda whole: whole[:-44] + struct.pack("<I", 4000000000) + whole[-40:], ["4000000000 bytes"]),
        (lambda whole: gzip.compress(whole[:132] + bytes(1 << 20)), ["damaged"]),
        (lambda _: encoded(image(noise((4, 5)), Rows=60000, Columns=60000)), ["7200000000 bytes"]),
        (lambda _: compressed(uid.RLELossless, bytes(80), Rows=30000, Columns=30000), ["1800000000 bytes"]),
        (lambda _: compressed(uid.RLELossless, struct.pack("<16I", 2, 64, 66, *[0] * 13) + b"\0a\0b"), ["RLE"]),
        (lambda _: compressed(uid.JPEGLosslessSV1, b"\xff\xd8\xff\xc3\0\x0b\x10\xff\xff\xff\xff\x01"), ["JPEG"]),
        (lambda _: compressed(uid.JPEG2000Lossless, bytes(80)), ["JPEG 2000", "no codestream"]),
        (lambda _: compressed(uid.MPEG2MPML, bytes(80)), ["MPEG2", "gdcmconv --raw"]),
    ],
)
def test_a_bad_file_is_refused(tmp_path, damage, phrases):
    (tmp_path / "bad.dcm").write_bytes(damage(encoded(image(noise((4, 5))))))
    refused(tmp_path, "convert bad.dcm out.npy", 1, "bad.dcm", *phrases)
