"""How calls take their arrays and arguments, and behave in a running program."""

import doctest
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from frame_samples import LARGEST, VIDEO, same_tables
from numpy.testing import assert_array_equal
from oracles import LAYOUTS
from process import python, stops_on_ctrl_c

import voxlane as vl

VALUES = np.random.default_rng(0).integers(-999, 999, (12, 20, 34)).astype("i2")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(layout, device):
    values, mask = LAYOUTS[layout](VALUES.astype("f4") / 7), LAYOUTS[layout](VALUES // 300)
    results = vl.local(values, ["std", "median"], radius=2, mask=mask, device=device)
    plain = vl.local(np.array(values, "=f4", order="C"), list(results), radius=2, mask=mask != 0, device=device)
    for stat, result in results.items():
        assert result.flags.c_contiguous
        assert result.tobytes() == plain[stat].tobytes()


def test_lists_memory_maps_and_dlpack(tmp_path):
    class OnlyDLPack:
        __dlpack__, __dlpack_device__ = VALUES.__dlpack__, VALUES.__dlpack_device__

    np.save(tmp_path / "a.npy", VALUES)
    for values in [VALUES.tolist(), np.load(tmp_path / "a.npy", mmap_mode="r"), OnlyDLPack()]:
        assert_array_equal(vl.local(values, "max", radius=1), vl.local(VALUES, "max", radius=1))


def test_out(device):
    expected = vl.local(VALUES, ["max", "mean"], radius=2, device=device)
    for out in [np.empty_like(VALUES, order="F"), np.empty((12, 20, 68), "i2")[..., ::2], VALUES.astype(">i2")]:
        assert vl.local(VALUES, "max", radius=2, out=out, device=device) is out
        assert_array_equal(out, expected["max"])
    values = VALUES.copy()
    results = vl.local(values, ["max", "mean"], radius=2, out={"max": values}, device=device)
    assert results["max"] is values
    for stat, result in results.items():
        assert_array_equal(result, expected[stat])


def test_out_may_map_the_inputs_file(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    out = np.load(tmp_path / "a.npy", mmap_mode="r+")
    vl.local(np.load(tmp_path / "a.npy", mmap_mode="r"), "max", radius=2, out=out, threads=1, memory="200K")
    assert_array_equal(out, vl.local(VALUES, "max", radius=2))


SHARED = np.empty_like(VALUES)


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (ValueError, "radius: -1.0", {"radius": -1}),
        (ValueError, "radius: NaN", {"radius": np.nan}),
        (ValueError, r"radius: .*2\^21", {"radius": 1e9}),
        (ValueError, "radius: 3mm .* no unit", {"radius": "3mm"}),
        (TypeError, "radius and size", {"size": 3}),
        (TypeError, "got none", {"radius": None}),
        (ValueError, "size: -3", {"radius": None, "size": -3}),
        (TypeError, "size: 2.5", {"radius": None, "size": 2.5}),
        (ValueError, "footprint: .*none of its", {"radius": None, "footprint": np.zeros((3, 3))}),
        (ValueError, 'stat: "average".*mean', {"stat": "average"}),
        (ValueError, "stat: p101", {"stat": "p101"}),
        (ValueError, "stat: none", {"stat": []}),
        (TypeError, "stat: ", {"stat": np.median}),
        (ValueError, r"mask: .*\(12, 20\).*\(12, 20, 34\)", {"mask": VALUES[..., 0]}),
        (ValueError, "axes: .* 5", {"axes": 5}),
        (ValueError, "spacing: ", {"spacing": (1, -1, 1)}),
        (ValueError, 'border: "same".*reflect', {"border": "same"}),
        (ValueError, "cval: 0.5", {"border": "constant", "cval": 0.5}),
        (ValueError, "fill: NaN", {"fill": np.nan}),
        (ValueError, "ddof: -1", {"ddof": -1}),
        (ValueError, 'device: "gpu".*cuda', {"device": "gpu"}),
        (RuntimeError, "CUDA is not usable", {"device": "cuda:99"}),
        (ValueError, "memory: ", {"memory": "lots"}),
        (ValueError, "threads: 0", {"threads": 0}),
        (TypeError, "progress: ", {"progress": "yes"}),
        (TypeError, "array: .*complex", {"array": VALUES * 1j}),
        (FileNotFoundError, "scan.nii", {"array": "scan.nii"}),
        (TypeError, "colour: there is no such keyword", {"colour": True}),
        (TypeError, "axes: .*one keyword", {"axes": 0, "axis": 1}),
        (ValueError, "array: .*single number", {"array": 3}),
        (ValueError, "out: .*f32.*i16", {"out": VALUES.astype("f4")}),
        (ValueError, "out: .*read-only", {"out": LAYOUTS["misaligned"](VALUES)}),
        (ValueError, "out: .*share", {"stat": ["min", "max"], "out": {"min": SHARED, "max": SHARED}}),
        (ValueError, "out: .*mean", {"out": {"mean": SHARED}}),
    ],
)
def test_wrong_arguments(error, words, arguments):
    with pytest.raises(error, match=words):
        vl.local(**{"array": VALUES, "stat": "max", "radius": 1, **arguments})


def test_progress_counts_voxels_and_cancels(device, capsys):
    calls = []
    vl.local(VALUES, "mean", radius=1, device=device, progress=lambda *done: calls.append(done))
    assert calls[-1] == (VALUES.size, VALUES.size)
    vl.local(VALUES, "mean", radius=1, device=device, progress=True)
    assert "100%" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        vl.local(VALUES, "mean", radius=1, device=device, progress=lambda *_: 1 / 0)


def test_ctrl_c_stops_a_job_of_hours():
    values = "np.broadcast_to(np.arange(500, dtype='u1'), (500,) * 3)"
    assert stops_on_ctrl_c(f"vl.local({values}, 'median', radius=60, device='cpu')")


def test_many_threads_at_once(device):
    def run(number):
        return vl.local(VALUES + number, "median", radius=1 + number % 3, device=device) - number

    with ThreadPoolExecutor(6) as pool:
        for number, result in enumerate(pool.map(run, range(24))):
            assert_array_equal(result, run(number % 3))


def test_one_pipeline_from_many_threads(device):
    def run(number):
        return LARGEST.run(VIDEO[number % 3 :], device=device)

    with ThreadPoolExecutor(6) as pool:
        for number, table in enumerate(pool.map(run, range(12))):
            same_tables(table, run(number))


def test_the_environment_chooses_vectors_and_threads():
    code = "print(vl.devices()[0].description)"
    assert python(code, VOXLANE_SIMD="baseline", VOXLANE_THREADS="3") == "3 threads, baseline vectors"
    assert "VOXLANE_SIMD" in python(code, VOXLANE_SIMD="mmx")


def test_without_a_gpu_auto_runs_and_cuda_says_why():
    code = """
print(vl.local(np.ones((99, 99, 99)), "median", radius=3).min(), vl.devices()[1].usable)
try:
    vl.local([1], "max", radius=1, device="cuda")
except RuntimeError as error:
    print(error)
"""
    result, reason = python(code, CUDA_VISIBLE_DEVICES="").splitlines()
    assert result == "1.0 False"
    assert "use the device cpu" in reason


@pytest.mark.gpu
def test_kernels_are_cached_and_a_damaged_cache_heals(tmp_path):
    def run(_=None):
        code = "print(vl.local(np.arange(999), 'sum', radius=1, device='cuda')[500])"
        assert python(code, VOXLANE_CACHE=str(tmp_path)) == "1500"
        # Beside the kernels, which are named by a hash, are markers of the jobs that have some.
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "kernels").glob("[0-9a-f]" * 40)}

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    (entry,) = first = run()
    assert run() == first
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-100])
    run()
    assert len(entry.read_bytes()) == len(whole)


def test_the_docstrings_examples_run():
    assert doctest.testmod(vl) == (0, 2)
    assert doctest.testmod(vl._pipeline) == (0, 2)
    assert doctest.testmod(vl._link) == (0, 2)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    root = Path(__file__).parent.parent
    monkeypatch.chdir(tmp_path)
    vl.write("t1.nii.gz", VALUES, unit="mm")
    for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
            exec(example, {})
    assert_array_equal(vl.read("t1_median.nii.gz").data, vl.local(VALUES, "median", radius=3))
    assert vl.read("smooth.nii.gz").spacing == (2, 0.5, 0.5)
