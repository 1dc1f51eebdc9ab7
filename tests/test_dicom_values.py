"""What DICOM's stored numbers stand for, and the codecs, with pydicom as the reference."""

import json
import struct
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut, apply_modality_lut, pack_bits
from test_dicom import encoded, group, image, noise

import voxlane as vl

BUNDLED = Path(pydicom.__file__).parent / "data/test_files"
# What pydicom can read and Voxlane refuses, with a word of the reason.
REFUSED = {"JPEG-lossy.dcm": "12 bits", "JPGExtended.dcm": "12 bits"}
# Files for which pydicom needs a further decoder, and others with the same pixels.
TWINS = {"SC_rgb_jpeg_gdcm.dcm": "SC_rgb_rle.dcm"}


def read(folder, dataset, **options):
    (folder / "a.dcm").write_bytes(encoded(dataset))
    return vl.read(folder / "a.dcm", **options).data


def meant(dataset):
    pixels = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, dataset)
    return apply_modality_lut(pixels, dataset) * float(dataset.get("DoseGridScaling", 1))


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.dcm")), ids=lambda path: path.name)
def test_pydicoms_files_agree_or_are_refused(path):
    for decoder in ["PIL", "openjpeg", "jpeg_ls"]:
        pytest.importorskip(decoder)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dataset = pydicom.dcmread(BUNDLED / TWINS.get(path.name, path.name), force=True)
        try:
            expected = meant(dataset)
        except (AttributeError, RuntimeError, ValueError):
            expected = None
    if expected is None or path.name in REFUSED:
        with pytest.raises(ValueError, match=REFUSED.get(path.name, path.name)):
            vl.read(path)
        return
    ours = vl.read(path).data
    if dataset.file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit:
        # The standard leaves the rounding of the transform, and the upsampling of colours, to the decoder.
        np.testing.assert_allclose(ours.astype(int), expected, atol=3)
    else:
        np.testing.assert_array_equal(ours, expected.astype(ours.dtype) if ours.dtype.kind == "f" else expected)


@pytest.mark.parametrize("name", ["ct_jpeg2000", "jpeg_ls_16", "ybr_full", "modality_table", "seg_1bit"])
def test_public_files(data_dir, name):
    manifest = json.loads((data_dir / "manifest.json").read_text())
    entries = manifest["files"] if isinstance(manifest, dict) else manifest
    entry = next(entry for entry in entries if entry["path"] == f"formats/{name}.dcm")
    ours = vl.read(data_dir / entry["path"]).data
    assert [list(ours.shape), ours.min(), ours.max(), ours.sum()] == [
        entry[key] for key in ["shape", "min", "max", "sum"]
    ]


def mapping(first, last, unit="s", **rule):
    item = group(MeasurementUnitsCodeSequence=[group(CodeValue=unit)], **rule)
    item.add_new("RealWorldValueFirstValueMapped", "US", first)
    item.add_new("RealWorldValueLastValueMapped", "US", last)
    return item


def test_real_world_values_replace_the_rescale(tmp_path):
    array = noise((4, 5))
    line = mapping(0, 65535, RealWorldValueSlope=0.001, RealWorldValueIntercept=2.0)
    ours = read(tmp_path, image(array, RescaleSlope=7, RescaleIntercept=1, RealWorldValueMappingSequence=[line]))
    np.testing.assert_array_equal(ours, (array * 0.001 + 2).astype("f4"), strict=True)


def test_real_world_ranges_and_tables(tmp_path):
    items = [
        mapping(1, 2, RealWorldValueLUTData=[0.5, 8.0]),
        mapping(0, 9, "ms", RealWorldValueSlope=1.0, RealWorldValueIntercept=0.0),
        mapping(3, 4, RealWorldValueSlope=-1.0, RealWorldValueIntercept=0.0),
    ]
    shared = [group(RealWorldValueMappingSequence=items)]
    ours = read(tmp_path, image(np.arange(6, dtype="u2")[None], SharedFunctionalGroupsSequence=shared))
    np.testing.assert_array_equal(ours, [[np.nan, 0.5, 8, -3, -4, np.nan]])


def test_a_modality_table_clamps(tmp_path):
    table = group()
    table.add_new("LUTDescriptor", "SS", [3, -1, 16])
    table.add_new("LUTData", "US", [10, 60000, 30])
    ours = read(tmp_path, image(np.array([[-5, -1, 0, 1, 9]], "i2"), ModalityLUTSequence=[table]))
    np.testing.assert_array_equal(ours, np.array([[10, 10, 60000, 30, 30]], "u2"), strict=True)


def test_padding_keeps_its_value(tmp_path):
    dataset = image(np.array([[-2000, 5]], "i2"), RescaleSlope=1, RescaleIntercept=-1024)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    assert read(tmp_path, dataset).tolist() == [[-3024, -1019]]


@pytest.mark.parametrize("segmented", [False, True])
def test_a_palette_gives_colours_or_labels(tmp_path, segmented):
    array = noise((2, 4, 5), "u1")
    dataset = image(array, colours="PALETTE COLOR")
    for i, colour in enumerate(["Red", "Green", "Blue"]):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [200, 3, 16])
        words = np.array([0, 2, 5, 900, 1, 198, 20000 * i], "u2") if segmented else noise(600)[i::3] * 250
        dataset.add_new(f"{'Segmented' * segmented}{colour}PaletteColorLookupTableData", "OW", words.tobytes())
    np.testing.assert_array_equal(read(tmp_path, dataset), apply_color_lut(array, dataset), strict=True)
    np.testing.assert_array_equal(read(tmp_path, dataset, labels=True), array, strict=True)


@pytest.mark.parametrize("form", ["plain", "pairs", "rle"])
def test_ybr_becomes_rgb(tmp_path, form):
    array = noise((2, 30, 40, 3), "u1")
    dataset = image(array, colours="YBR_FULL")
    if form == "pairs":
        dataset.update({"PhotometricInterpretation": "YBR_FULL_422", "PixelData": array[..., :2].tobytes()})
    if form == "rle":
        dataset.compress(uid.RLELossless, array)
    np.testing.assert_array_equal(read(tmp_path, dataset), pydicom.dcmread(tmp_path / "a.dcm").pixel_array, strict=True)


def test_frames_of_bits_start_within_bytes(tmp_path):
    array = noise((3, 3, 7), "u1") % 2
    dataset = image(array, BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=pack_bits(array))
    np.testing.assert_array_equal(read(tmp_path, dataset), array, strict=True)


@pytest.mark.parametrize(("keyword", "dtype"), [("FloatPixelData", "f4"), ("DoubleFloatPixelData", "f8")])
def test_floats(tmp_path, keyword, dtype):
    array = noise((4, 5), dtype) / 7
    dataset = image(noise((4, 5)), BitsAllocated=8 * array.itemsize, **{keyword: array.tobytes()})
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    np.testing.assert_array_equal(read(tmp_path, dataset), array, strict=True)


def picture(bits, samples=1):
    """Noise over the whole range, with a ramp and flat parts."""
    array = np.random.default_rng(bits).integers(0, 1 << bits, (40, 70, samples)).astype("u1" if bits <= 8 else "u2")
    array[5:15], array[20:30, 9:50], array[32:] = 1, (1 << bits) - 1, np.arange(70)[:, None] // 3 % (1 << bits)
    return array.squeeze()


def wrapped(array, syntax, *streams, fragments=1):
    data = encapsulate(list(streams), fragments, has_bot=False)
    return image(array, syntax, "RGB" if array.shape[-1] == 3 else "MONOCHROME2", PixelData=data)


@pytest.mark.parametrize("near", [0, 1])
@pytest.mark.parametrize("bits", [2, 5, 8, 12, 16])
@pytest.mark.parametrize("interleave", [None, 0, 1, 2])
def test_jpeg_ls(tmp_path, interleave, bits, near):
    charls = pytest.importorskip("jpeg_ls")
    array = picture(bits, 1 if interleave is None else 3)
    stored = array.transpose(2, 0, 1) if interleave == 0 else array
    stream = bytes(charls.encode_buffer(stored.tobytes(), 40, 70, array.size // 2800, bits, near, interleave or 0))
    expected = np.frombuffer(charls.decode_buffer(stream)[0], array.dtype).reshape(stored.shape)
    ours = read(tmp_path, wrapped(array, uid.JPEGLSNearLossless, stream))
    np.testing.assert_array_equal(ours, expected.transpose(1, 2, 0) if interleave == 0 else expected, strict=True)


@pytest.mark.parametrize("codec", ["jpegls", "j2k", "jp2", "htj2k"])
@pytest.mark.parametrize(("dtype", "samples"), [("i2", 1), ("u2", 1), ("u1", 3)])
def test_lossless_frames_in_fragments_without_a_table(tmp_path, codec, dtype, samples):
    codecs = pytest.importorskip("imagecodecs")
    first = picture(8 * int(dtype[1]), samples).view(dtype)
    array = np.stack([first, first[::-1]])
    syntax, encode = {
        "jpegls": (uid.JPEGLSLossless, lambda frame: codecs.jpegls_encode(frame.view(f"u{dtype[1]}"))),
        "htj2k": (uid.HTJ2KLossless, lambda frame: codecs.htj2k_encode(frame, reversible=True)),
    }.get(codec, (uid.JPEG2000Lossless, lambda frame: codecs.jpeg2k_encode(frame, codecformat=codec, reversible=True)))
    ours = read(tmp_path, wrapped(array, syntax, *map(encode, array), fragments=3))
    np.testing.assert_array_equal(ours, array, strict=True)


@pytest.mark.parametrize("damage", ["cut", "larger", "both larger"])
@pytest.mark.parametrize("name", ["JPEG-LS", "JPEG 2000"])
def test_a_stream_that_claims_too_much_is_refused(tmp_path, name, damage):
    codecs = pytest.importorskip("imagecodecs")
    array = picture(16)
    syntax, stream, form = {
        "JPEG-LS": (uid.JPEGLSLossless, codecs.jpegls_encode(array), lambda y, x: struct.pack(">BHH", 16, y, x)),
        "JPEG 2000": (
            uid.JPEG2000,
            codecs.jpeg2k_encode(array, codecformat="j2k"),
            lambda y, x: struct.pack(">II", x, y),
        ),
    }[name]
    stream = stream[:2000] + stream[-2:] if damage == "cut" else stream.replace(form(40, 70), form(30000, 30000))
    dataset = wrapped(array, syntax, stream)
    if damage == "both larger":
        dataset.Rows = dataset.Columns = 30000
    with pytest.raises(ValueError, match="1800000000 bytes" if damage == "both larger" else f"a.dcm.*{name} data"):
        read(tmp_path, dataset)
