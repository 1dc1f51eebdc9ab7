"""Chains of jobs and arithmetic, against the same steps one by one."""

import itertools
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from process import peak_mib

import voxlane as vl

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(1, 4000, (6, 2, 9, 40, 50)).astype("u2")
IMAGE = vl.Image(VALUES, "tczyx", (1, 1, 2, 0.5, 0.5), "um")
TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
EXACT = "negative absolute square sign invert floor ceil trunc rint sqrt isnan isinf isfinite logical_not add subtract"
EXACT += " multiply divide floor_divide remainder minimum maximum fmin fmax less less_equal greater greater_equal equal"
EXACT += " not_equal bitwise_and bitwise_or bitwise_xor right_shift logical_and logical_or logical_xor"
ROUNDED = "exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh hypot arctan2 power"


@pytest.fixture
def lazy(tmp_path):
    vl.write(tmp_path / "in.ome.zarr", IMAGE)
    return vl.open(tmp_path / "in.ome.zarr")


def sample(dtype, seed):
    dtype, random = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "f":
        values = [0, 1, -1, 0.5, -2.5, 3, 7.25, 1000, np.nan, np.inf, -np.inf]
    else:
        # The type of a result of 64 bits follows from the values in an image, but from the types in a chain.
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = [own for own in (low, high, -7, -1, 0, 1, 2, 3, 100) if low <= own <= high and abs(own) < 2**31]
    return vl.Image(random.choice(np.array(values, dtype), (1, 200)), "yx", (1, 1))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", [*EXACT.split(), *ROUNDED.split()])
def test_functions_have_the_types_and_values_of_an_images(name):
    function, compared = getattr(np, name), 0
    seconds = [*(sample(dtype, 1) for dtype in TYPES), 2, -3, 300, 0.5, np.float32(2), np.uint8(3), True]
    for dtype, second in itertools.product(TYPES, seconds if function.nin == 2 else [None]):
        operands = [sample(dtype, 0), second][: function.nin]
        for order in ([0], [0]) if function.nin == 1 else ([0, 1], [1, 0]):
            try:
                expected = function(*(operands[i] for i in order))
            except (TypeError, ValueError, OverflowError):
                continue
            result = function(*([vl.defer(operands[0]), second][i] for i in order))
            is_wide = result.dtype.itemsize == 8 and result.dtype.kind in "iu"
            assert result.dtype == expected.dtype or (is_wide and expected.dtype.kind in "iu"), (dtype, second, order)
            if name in ROUNDED and result.dtype.kind == "f":
                assert_allclose(result.compute(), expected, 4 * np.finfo(result.dtype).eps, err_msg=f"{dtype} {second}")
            else:
                assert_array_equal(result.compute(), expected, f"{dtype} {second} {order}")
            compared += 1
    assert compared > 10


def test_methods_and_numpys_functions_compose(lazy):
    def work(image):
        scaled = (image.astype("f4") / 7 - 100).clip(-50, 400).round(1)
        return np.where(image > 2000, scaled, np.clip(-scaled, 0, None))

    chain = work(lazy)
    assert isinstance(chain, vl.Deferred)
    result, expected = chain.compute(), work(IMAGE)
    assert (result.axes, result.spacing, result.unit, result.dtype) == ("tczyx", IMAGE.spacing, "um", expected.dtype)
    assert_array_equal(result, expected)
    assert_array_equal(chain[2, :, ::-2, 5], expected[2, :, ::-2, 5])
    assert_array_equal(pickle.loads(pickle.dumps(chain)).sel(c=1, z=slice(2, 5)), expected.sel(c=1, z=slice(2, 5)))
    assert_array_equal(vl.defer(VALUES).where(VALUES > 9, 0), np.where(VALUES > 9, VALUES, 0))
    assert_array_equal(np.where(IMAGE > 9, lazy + 1, IMAGE), np.where(VALUES > 9, VALUES + 1, VALUES))
    assert_array_equal(np.cbrt(lazy + 0.0), np.cbrt(IMAGE + 0.0))
    assert chain.mean() == expected.mean() == np.mean(chain)
    assert isinstance(IMAGE - lazy, vl.Deferred)
    assert not (IMAGE - lazy).any()
    with pytest.raises(ValueError, match="ambiguous"):
        bool(lazy > 3)


def random_chain(seed, image, **limits):
    random, made = np.random.default_rng(seed), [image]
    steps = [
        lambda a, b: vl.local(a, "median", size=(1, 3, 3), **limits),
        lambda a, b: vl.local(a, "p10", size=4, axes="t", border="reflect", **limits),
        lambda a, b: vl.local(a, "mean", "1um", mask=b > 500, **limits),
        lambda a, b: vl.gaussian(a, "0.7um", **limits),
        lambda a, b: vl.tophat(a.astype("f4"), "1.5um", **limits),
        lambda a, b: vl.closing(a, size=2, border="wrap", **limits),
        lambda a, b: a / vl.reduce(b, "mean", axis="t", **limits),
        lambda a, b: a - vl.reduce(b, "median", **limits),
        lambda a, b: (a - b).astype("f4"),
        lambda a, b: np.where(a > b, a, 2 * b).astype("f4"),
    ]
    for _ in range(4):
        made.append(steps[random.integers(len(steps))](made[-1], made[random.integers(len(made))]))
    return made[-1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_random_chains_have_the_bits_of_their_steps(seed, lazy, device):
    if device == "cuda" and seed > 3:
        pytest.skip("a GPU compiles the kernels of each")
    expected = random_chain(seed, IMAGE, device=device)
    for source, memory in [(IMAGE, None), (lazy, None), (lazy, "1M")]:
        result = random_chain(seed, vl.defer(source)).compute(device=device, memory=memory)
        assert (result.dtype, result.axes, result.spacing) == (expected.dtype, expected.axes, expected.spacing)
        assert_array_equal(result, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_random_chains_on_dask(seed):
    xarray, da = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    steps = zip("zyx", VALUES.shape[2:], IMAGE.spacing[2:], strict=True)
    coords = {name: (name, step * np.arange(length), {"units": "um"}) for name, length, step in steps}
    array = xarray.DataArray(da.from_array(VALUES, (4, 1, 5, 17, 30)), coords, list("tczyx"))
    result = random_chain(seed, vl.defer(array)).compute(device="cpu")
    assert result.dims == array.dims
    assert result.chunks
    assert_array_equal(result, random_chain(seed, IMAGE, device="cpu"))


def test_on_dask_a_chain_is_one_task_a_chunk(tmp_path):
    da = pytest.importorskip("dask.array")

    def work(values):
        return vl.gaussian(values - vl.opening(vl.local(values, "median", 1), 2), 1) * VALUES[0, 0]

    array = da.from_array(VALUES[:, 0], (2, 5, 20, 25))
    result = work(vl.defer(array)).compute()
    assert result.chunks == array.chunks
    assert len(result.dask) == len(array.dask) + array.npartitions + 2  # the chain itself, and the factor
    expected = work(VALUES[:, 0])
    assert_array_equal(pickle.loads(pickle.dumps(result)).compute(), expected)
    vl.write(tmp_path / "out.zarr", work(vl.defer(array)))
    assert_array_equal(vl.read(tmp_path / "out.zarr"), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_chain_on_a_gpu_stays_there(library):
    module = pytest.importorskip(library)

    def work(values):
        clean = vl.tophat(vl.local(values, "median", size=(1, 3, 3)), 2)
        clean = vl.local(clean, "max", size=3, border="wrap") * vl.reduce(values, "max", 0) + VALUES[0, 0, 0]
        return clean / vl.reduce(clean, "max")

    values = VALUES[:, 0].astype("f4")
    on_gpu = module.asarray(values) if library == "cupy" else module.as_tensor(values, device="cuda")
    result = work(vl.defer(on_gpu)).compute()
    assert type(result) is type(on_gpu)
    assert_array_equal(
        result.get() if library == "cupy" else result.cpu(), work(vl.defer(values)).compute(device="cpu")
    )
    assert_array_equal(vl.defer(vl.tophat(on_gpu, 2)), vl.tophat(values, 2, device="cpu"))


def test_any_job_ends_a_chain_or_is_part_of_one(lazy, tmp_path, device):
    def work(image):
        plane = vl.local(image.sel(c=0, z=3), "max", 1) + 1
        polar = vl.Remap.polar((40, 50), (30, 30))
        return {
            "coarse": vl.resample(plane, spacing="1um", device=device) * 2,
            "polar": polar.scatter(plane, "max", device=device) > 9,
            "frames": vl.Pipeline().scale(2).run(plane, device=device) - plane,
            "std": vl.reduce(plane, ["mean", "std"], axis="t", device=device)["std"],
            "table": vl.regions(plane, "sum", labels=plane // 1000, device=device)["sum"],
            "masked": vl.local(IMAGE.sel(c=0, z=3), "min", 1, mask=plane > 3000, device=device),
            "number": vl.reduce(plane, "sum", device=device),
        }

    expected = work(IMAGE)
    for name, result in work(vl.defer(lazy)).items():
        assert_array_equal(result.compute(memory="1M") if isinstance(result, vl.Deferred) else result, expected[name])
    files = vl.local(lazy * 2, ["min", "max"], 1, out=tmp_path / "{stat}.zarr", device=device)
    assert_array_equal(files["max"], vl.local(IMAGE * 2, "max", 1))
    in_place = VALUES.copy()
    assert vl.local(vl.defer(in_place) // 2, "max", 1, out=in_place, device=device) is in_place
    assert_array_equal(in_place, vl.local(VALUES // 2, "max", 1))


def test_wrong_chains_are_refused_before_anything_is_read(lazy, tmp_path):
    with pytest.raises(ValueError, match="operand: "):
        lazy + lazy.sel(x=slice(10))
    with pytest.raises(ValueError, match=r"operand: .*do not fit"):
        vl.defer(VALUES) * np.ones(7)
    with pytest.raises(ValueError, match="stat: "):
        vl.local(lazy + 1, "medain", 1)
    with pytest.raises(TypeError, match="no operand"):
        lazy + "a"
    with pytest.raises(ValueError, match="would replace an input"):
        vl.write(tmp_path / "in.ome.zarr", lazy + 1)
    huge = vl.defer(np.broadcast_to(np.uint16(1), (2000, 2000, 2000)))
    with pytest.raises(ValueError, match="memory: the chain's windows reach"):
        vl.write(tmp_path / "out.zarr", vl.opening(huge, size=101), memory="8M")
    assert [path.name for path in tmp_path.iterdir()] == ["in.ome.zarr"]


JOBS = {
    "chain": lambda image, n, **rest: (vl.local(vl.defer(image), "max", 1) * n).compute(**rest),
    "tophat": lambda image, n, **rest: vl.tophat(image, n, **rest),
    "reduce": lambda image, n, **rest: vl.reduce(image, f"p{n}", axis=0, **rest),
    "resample": lambda image, n, **rest: vl.resample(image, spacing=1 + n / 100, **rest),
    "remap": lambda image, n, **rest: vl.Remap.polar((512, 512), (500, 500), start=n).gather(image, **rest),
    "frames": lambda image, n, **rest: vl.Pipeline().subtract(np.full((512, 512), n)).run(image, **rest),
}


@pytest.mark.parametrize("name", JOBS)
def test_every_job_that_writes_zarr_resumes(name, tmp_path):
    vl.write(tmp_path / "in.npy", RANDOM.integers(0, 255, (2, 6, 512, 512), "u1"))
    image, job, out = vl.open(tmp_path / "in.npy"), JOBS[name], tmp_path / "out.zarr"

    def stop_at_the_end(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job(image, 1, out=out, progress=stop_at_the_end)
    chunks = sorted(path for path in (tmp_path / "out.zarr.unfinished/chunks").rglob("*") if path.is_file())
    chunks[0].unlink()
    kept = chunks[-1].stat().st_mtime_ns
    with pytest.raises(ValueError, match=r"resume: .*run the job as it was"):
        job(image, 2, out=out, resume=True)
    assert_array_equal(job(image, 1, out=out, resume=True, memory="16M"), job(image, 1))
    assert max(path for path in (out / "c").rglob("*") if path.is_file()).stat().st_mtime_ns == kept


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_chain_keeps_to_its_budget(tmp_path):
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "u2", (400, 512, 512)).flush()
    code = f"""
raw = vl.defer({str(tmp_path / "in.npy")!r})
clean = raw / (vl.gaussian(vl.local(raw, "max", 1), 1) + 1) - vl.reduce(raw, "mean", 0)
vl.write({str(tmp_path / "out.ome.zarr")!r}, clean, levels="auto", memory="48M", device="cpu")"""
    assert peak_mib(code) < peak_mib("") + 48 + 40
