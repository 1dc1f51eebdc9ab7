"""NPZ files as images, with NumPy as the reference, and other ZIP archives."""

import struct
import sys
import zipfile

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_array_equal
from process import peak_mib, python

import voxlane as vl

VALUES = np.random.default_rng(0).integers(0, 120, (5, 6, 7))
savers = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
linux = pytest.mark.skipif(sys.platform != "linux", reason="it measures or limits memory")


@savers
@pytest.mark.parametrize(("dtype", "order"), [("?", "C"), ("u2", "C"), (">i4", "F"), ("f2", "F"), (">f8", "C")])
def test_the_only_array_opens(tmp_path, save, dtype, order, monkeypatch):
    if order == "F":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    values = VALUES.astype(dtype, order)
    save(tmp_path / "a.npz", values, version=1, note="mine", names=["a", "b"])
    assert_array_equal(vl.read(tmp_path / "a.npz").data, values.astype(dtype.lstrip(">")), strict=True)
    assert_array_equal(vl.open(tmp_path / "a.npz")[1:4, 2:, 3], values[1:4, 2:, 3])


@savers
def test_series_names_an_array(tmp_path, save):
    save(path := tmp_path / "a.npz", image=VALUES, größe=VALUES[0] + 1, empty=VALUES[:0], waves=VALUES * 1j)
    with pytest.raises(ValueError, match=r'(?s)"image" \(5 x 6 x 7 of i64\).*größe'):
        vl.open(path)
    for series in [1, "größe"]:
        assert_array_equal(vl.read(path, series=series).data, VALUES[0] + 1)
    assert vl.read(path, series="empty").shape == (0, 6, 7)
    voxlane(tmp_path, "convert a.npz b.npy --series image")
    assert_array_equal(np.load(tmp_path / "b.npy"), VALUES)
    refused(tmp_path, "convert a.npz c.npy --series waves", 1, "a.npz", "complex")


@savers
def test_damage_is_noticed(tmp_path, save):
    save(path := tmp_path / "a.npz", VALUES)
    whole = path.read_bytes()
    middle, size = len(whole) // 2, whole.rindex(b"PK\x01\x02") + 24
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in [flipped, whole[:middle], whole[:size] + b"\xff\xff\xff\x7f" + whole[size + 4 :]]:
        path.write_bytes(content)
        with pytest.raises((OSError, ValueError), match=r"a\.npz.*damaged"):
            vl.read(path)


@linux
def test_a_directory_that_claims_too_many_members(tmp_path):
    size = 1 << 30
    with (tmp_path / "a.npz").open("wb") as file:
        file.write(b"PK\x03\x04")
        file.seek(size)
        file.write(struct.pack("<4sQ2H2I4Q", b"PK\x06\x06", 44, 45, 45, 0, 0, *[size // 100] * 2, size // 2, size // 2))
        file.write(
            struct.pack("<4sIQI", b"PK\x06\x07", 0, size, 1) + b"PK\x05\x06" + bytes(4) + b"\xff" * 12 + bytes(2)
        )
    limit = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))"
    code = f"{limit}\ntry: vl.open({str(tmp_path / 'a.npz')!r})\nexcept (OSError, ValueError) as error: print(error)"
    assert "damaged" in python(code)


@linux
@savers
def test_large_arrays_are_read_in_bounded_memory(tmp_path, save):
    save(tmp_path / "a.npz", np.broadcast_to(np.uint8(3), (200, 1000, 1000)))
    assert peak_mib(f"assert (np.asarray(vl.open({str(tmp_path / 'a.npz')!r})[-2:]) == 3).all()") < 120


@pytest.mark.parametrize(("member", "phrase"), [("xl/workbook.xml", "Excel"), ("a.tif", '"a.tif"'), (None, "empty")])
def test_other_archives_are_refused_by_name(tmp_path, member, phrase):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        if member:
            archive.writestr(member, "1,2\n3,4\n")
    refused(tmp_path, "info a.zip", 1, "a.zip", phrase)
