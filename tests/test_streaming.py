"""Lazy images, results in files, and memory budgets."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
from command import COMMAND, voxlane
from numpy.testing import assert_array_equal

import voxlane as vl

VALUES = np.random.default_rng(0).integers(0, 4096, (40, 70, 90)).astype("u2")
SPACING = (2.0, 0.5, 0.25)
ENDINGS = [".nii", ".nii.gz", ".tif", ".ome.tif", ".zarr", ".ome.zarr", ".nrrd", ".nhdr", ".mrc"]


@pytest.fixture
def lazy(tmp_path):
    vl.write(tmp_path / "in.nii", VALUES, spacing=SPACING, unit="mm")
    return vl.open(tmp_path / "in.nii")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_tiny_budget_gives_the_bits_of_one_block(ending, lazy, tmp_path, device):
    vl.write(tmp_path / f"copy{ending}", lazy, compress=ending != ".ome.zarr", memory="200K")
    vl.write(tmp_path / f"mask{ending}", VALUES > 300, like=lazy)
    arguments = {"stat": ["median", "std"], "radius": 2, "device": device}
    files = {"array": vl.open(tmp_path / f"copy{ending}"), "mask": vl.open(tmp_path / f"mask{ending}")}
    results = vl.local(**files, **arguments, out=tmp_path / f"{{stat}}{ending}", memory="1M")
    for stat, expected in vl.local(VALUES, mask=VALUES > 300, **arguments).items():
        assert np.asarray(results[stat]).tobytes() == expected.tobytes()
        scale = 1e7 if results[stat].unit == "angstrom" else 1
        assert (results[stat].axes, results[stat].spacing) == ("zyx", pytest.approx([scale * s for s in SPACING]))


def test_files_and_arrays_mix(lazy, tmp_path):
    expected = vl.local(VALUES, ["min", "max"], radius=1)
    assert_array_equal(vl.local(lazy, "max", radius=1), expected["max"])
    results = vl.local(VALUES, ["min", "max"], radius=1, out={"min": tmp_path / "min.npy"})
    assert isinstance(results["min"], vl.LazyImage)
    assert_array_equal(np.load(tmp_path / "min.npy"), expected["min"])
    assert_array_equal(results["max"], expected["max"])


def test_indexing_reads_a_part(lazy):
    for key in [
        3,
        -1,
        (1, 2, 3),
        np.s_[5:9, ..., ::-7],
        np.s_[..., 4],
        np.s_[::3, 60:99],
        np.s_[7:2],
        np.int64(2),
        ...,
    ]:
        assert_array_equal(pickle.loads(pickle.dumps(lazy))[key], VALUES[key], strict=True)
    for key, error in [(40, IndexError), ((0, 0, 0, 0), IndexError), ([1, 2], TypeError), (None, TypeError)]:
        with pytest.raises(error, match="index"):
            lazy[key]
    with lazy:
        assert (len(lazy), lazy.dtype, lazy.format) == (40, "u2", "NIfTI-1")
    with pytest.raises(ValueError, match="closed"):
        lazy.read()


def test_raw_frames(tmp_path):
    values = np.tile(VALUES, (20, 1, 1))
    (tmp_path / "dump").write_bytes(b"head" + values.astype(">u2").tobytes())
    frames = vl.open(tmp_path / "dump", shape=(70, 90), dtype=">u2", offset=4)
    assert (frames.axes, frames.shape) == ("tyx", values.shape)
    assert_array_equal(frames[::-3, ::2], values[::-3, ::2])
    with pytest.raises(TypeError, match="both"):
        vl.read(tmp_path / "dump", shape=(70, 90))
    with pytest.raises(ValueError, match="bits or bytes"):
        vl.read(tmp_path / "dump", shape=(70, 90), dtype="u8")


def test_values_are_lost_only_on_request(tmp_path):
    values = np.array([[-3.0, 0.5, 1.5, 300, np.nan]])
    with pytest.raises(ValueError, match=r"lossy: .*-3\.0 into 0"):
        vl.write(tmp_path / "a.png", values, dtype="uint8")
    with pytest.raises(ValueError, match="9007199254740993"):
        vl.write(tmp_path / "a.npy", [2**53 + 1], dtype="f64")
    assert not list(tmp_path.iterdir())
    vl.write(tmp_path / "a.png", values, dtype="uint8", lossy=True)
    assert vl.read(tmp_path / "a.png").data.tolist() == [[0, 0, 2, 255, 0]]
    vl.write(tmp_path / "a.npy", VALUES.astype("f8"), dtype="int16")
    assert_array_equal(np.load(tmp_path / "a.npy"), VALUES.astype("i2"), strict=True)


def test_tables(tmp_path):
    table = {"label": np.array([1, 2**60 + 1]), "=mean": np.array([0.1, 2.5], "f4")}
    vl.write(tmp_path / "t.parquet", table)
    for name, column in pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pydict().items():
        assert column == table[name].tolist()
    vl.write(tmp_path / "t.csv", table)
    header, _, last = (tmp_path / "t.csv").read_text().splitlines()
    assert "'=mean" in header
    assert last == f"{2**60 + 1},2.5"


def test_a_failed_job_leaves_the_earlier_output(lazy, tmp_path):
    vl.write(tmp_path / "out.npy", VALUES[0])
    with pytest.raises(ZeroDivisionError):
        vl.local(lazy, "max", radius=1, out=tmp_path / "out.npy", progress=lambda *_: 1 / 0)
    for error, words, arguments in [
        (ValueError, "replace an input", {"out": tmp_path / "in.nii"}),
        (FileExistsError, "out.npy", {"out": tmp_path / "out.npy", "overwrite": False}),
        (ValueError, "put {stat}", {"out": tmp_path / "out.npy", "stat": ["min", "max"]}),
        (ValueError, "resume: .*zarr", {"out": tmp_path / "out.npy", "resume": True}),
        (ValueError, "resume: an array", {"array": VALUES, "out": tmp_path / "out.zarr", "resume": True}),
    ]:
        with pytest.raises(error, match=words):
            vl.local(**{"array": lazy, "stat": "max", "radius": 1, **arguments})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.nii", "out.npy"]
    assert_array_equal(np.load(tmp_path / "out.npy"), VALUES[0])


def test_an_interrupted_job_resumes(lazy, tmp_path, device):
    arguments = {"stat": "mean", "out": tmp_path / "out.zarr", "device": device}
    with pytest.raises(ZeroDivisionError):
        vl.local(lazy, radius=2, **arguments, progress=lambda done, total: done < total or 1 / 0)
    assert not (tmp_path / "out.zarr").exists()
    with pytest.raises(ValueError, match=r"resume: .*radius"):
        vl.local(lazy, radius=3, **arguments, resume=True)
    assert_array_equal(vl.local(lazy, radius=2, **arguments, resume=True), vl.local(VALUES, "mean", 2, device=device))


def peak_mib(folder, line):
    """The command's peak memory. A small process starts it, as a child begins with its parent's peak."""
    watch = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", watch, *COMMAND, *line.split()], cwd=folder)) / 1024


def sparse_volume(path, shape):
    """Zeros, but for a block of nines near the end."""
    volume = np.lib.format.open_memmap(path, "w+", "u1", shape)
    volume[-9:-2, 50:57, 60:67] = 9
    volume.flush()


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
@pytest.mark.parametrize(
    ("shape", "mib", "ending"),
    [
        ((300, 700, 700), 32, ".zarr"),
        ((300, 700, 700), 32, ".tif"),
        pytest.param((1030, 2048, 2048), 1024, ".zarr", marks=pytest.mark.large),
    ],
)
def test_the_memory_bound(tmp_path, shape, mib, ending):
    sparse_volume(tmp_path / "in.npy", shape)
    line = f"local in.npy --radius 2 --stat median -o out{ending} --memory {mib}M --device cpu --quiet"
    peak = peak_mib(tmp_path, line)
    print(f"peak: {peak:.0f} MiB")
    assert peak < mib + 150
    corner = np.s_[-30:, 30:80, 30:80]
    expected = vl.local(np.load(tmp_path / "in.npy", mmap_mode="r")[corner], "median", 2)
    assert expected.max() == 9
    assert_array_equal(vl.open(tmp_path / f"out{ending}")[corner], expected)


@pytest.mark.gpu
@pytest.mark.large
def test_a_nearly_full_gpu_gets_smaller_blocks():
    pytest.importorskip("cupy")
    if os.environ.get("PYTEST_XDIST_WORKER"):
        pytest.skip("it would take the GPU's memory from the tests beside it")
    code = """
import cupy, numpy as np, voxlane as vl
values = np.random.default_rng(0).integers(0, 4096, (1024, 512, 512), "i2")
vl.local(cupy.zeros((8, 512, 512), "i2"), "max", radius=2)
taken = cupy.cuda.alloc(cupy.cuda.runtime.memGetInfo()[0] - (100 << 20))
result = vl.local(values, "max", radius=2, device="cuda", memory="1G")
print((result == vl.local(values, "max", radius=2, device="cpu")).all())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_a_lazy_image_outlasts_the_working_folder_but_not_its_own(tmp_path, monkeypatch):
    (folder := tmp_path / "run [1]").mkdir()
    monkeypatch.chdir(folder)
    vl.write("a.zarr", VALUES)
    for number in range(2):
        vl.write(f"frame{number}.png", VALUES[number])
    store, unread, frames = vl.open("a.zarr"), vl.open("a.zarr"), vl.open("frame*.png")
    monkeypatch.chdir(tmp_path)
    assert_array_equal(store[:2], frames[:])
    shutil.rmtree(folder)
    with pytest.raises(FileNotFoundError, match=r"a\.zarr"):
        unread.read()


def test_a_memory_maps_file_is_not_replaced(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    with pytest.raises(ValueError, match="replace an input"):
        vl.local(np.load(tmp_path / "a.npy", mmap_mode="r"), "mean", radius=1, out=tmp_path / "a.npy")


def test_channels_are_not_mixed_or_mismatched_unnoticed(tmp_path):
    vl.write(tmp_path / "a.zarr", VALUES[:4].reshape(2, 2, 70, 90), axes="czyx")
    image = vl.open(tmp_path / "a.zarr")
    vl.write(tmp_path / "b.tif", image)
    reordered = vl.open(tmp_path / "b.tif")
    assert_array_equal(vl.local(reordered, "max", 1).swapaxes(0, 1), vl.local(image, "max", 1))
    expected = vl.local(image, "max", 1, mask=image)
    assert_array_equal(vl.local(image, "max", 1, mask=reordered), expected)
    voxlane(tmp_path, "local a.zarr -r 1 -s max --mask b.tif -o c.npy")
    assert_array_equal(np.load(tmp_path / "c.npy"), expected)


def test_a_folder_of_slices_becomes_a_volume(tmp_path):
    (tmp_path / "slices").mkdir()
    for z in range(5):
        vl.write(tmp_path / f"slices/{z}.png", VALUES[z])
    voxlane(tmp_path, "local slices --input-axes zyx --spacing 0.002mm,0.5,0.5um -r 2um -s max -o out.nrrd")
    result = vl.read(tmp_path / "out.nrrd")
    assert (result.axes, result.spacing, result.unit) == ("zyx", (2, 0.5, 0.5), "um")
    assert_array_equal(result.data, vl.local(VALUES[:5], "max", radius=2, spacing=result.spacing))
    for flags, words in [
        ("--input-axes zy", "--input-axes"),
        ("--spacing 1,2,3um", "spatial axes"),
        ("--spacing 0", "positive"),
    ]:
        assert words in voxlane(tmp_path, f"info slices {flags}", status=2).stderr
