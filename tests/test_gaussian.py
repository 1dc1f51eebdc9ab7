import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import voxlane as vl

RNG = np.random.default_rng(7)
VOLUME = RNG.integers(-2000, 2000, (13, 37, 45)).astype("i2")


def close(ours, theirs, data):
    assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.ptp(np.asarray(data, float)))


@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
def test_borders_agree_with_scipy(device, border):
    for sigma in (1.6, (0, 0.3, 9), 40):
        ours = vl.gaussian(VOLUME, sigma, border=border, cval=500, device=device)
        assert ours.dtype == "f4"
        close(ours, ndimage.gaussian_filter(VOLUME.astype(float), sigma, mode=border, cval=500), VOLUME)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "u8", "f2", ">f4", "f8"])
def test_types_and_derivatives_agree_with_scipy(device, dtype):
    values = (abs(VOLUME) % 200 * (VOLUME > 0)).astype(dtype).transpose(2, 0, 1)
    for order in (0, (1, 2)):
        ours = vl.gaussian(values, 2, order=order, truncate=3, axes=(2, 0), device=device)
        close(ours, ndimage.gaussian_filter(values.astype(float), 2, order, truncate=3, axes=(2, 0)), values)


def test_sigma_and_derivatives_are_in_the_unit_of_the_spacing(device):
    ours = vl.gaussian(VOLUME, 2, order=(0, 0, 1), spacing=(2, 1, 0.5), device=device)
    close(ours, 2 * ndimage.gaussian_filter(VOLUME.astype(float), (1, 2, 4), (0, 0, 1)), VOLUME)


def test_an_integer_result_is_rounded_once(device):
    levels = np.arange(256, dtype="u1")[:, None, None] * np.ones((30, 30), "u1")
    assert_array_equal(vl.gaussian(levels, 3, axes=(1, 2), dtype="uint8", device=device), levels)
    out = np.empty(VOLUME.shape, "i1")
    assert vl.gaussian(VOLUME, 1, out=out, device=device) is out
    assert_array_equal(out, np.rint(vl.gaussian(VOLUME, 1, device=device)).clip(-128, 127))


def test_missing_voxels_are_renormalised(device):
    values, mask = VOLUME.astype("f4"), RNG.random(VOLUME.shape) < 0.7
    expected = ndimage.gaussian_filter(values * mask, 1.5, output=float) / ndimage.gaussian_filter(mask * 1.0, 1.5)
    close(vl.gaussian(values, 1.5, mask=mask, fill=-1, device=device), np.where(mask, expected, -1), VOLUME)
    close(vl.gaussian(np.where(mask, values, np.nan), 1.5, device=device), expected, VOLUME)

    clean = vl.gaussian(values, 1, device=device)
    values[6, 20, 20] = np.nan
    reach = ndimage.maximum_filter(np.isnan(values), 9)
    assert_array_equal(np.isnan(vl.gaussian(values, 1, nan="propagate", device=device)), reach)
    assert_array_equal(vl.gaussian(values, 1, device=device)[~reach], clean[~reach])


def test_a_file_streams_with_the_same_bits(device, tmp_path):
    values = RNG.random((70, 150, 160), dtype="f4")
    np.save(tmp_path / "in.npy", values)
    result = vl.gaussian(vl.open(tmp_path / "in.npy"), 1.6, out=tmp_path / "out.npy", memory="2M", device=device)
    assert_array_equal(result[...], vl.gaussian(values, 1.6, device="cpu"))


@pytest.mark.parametrize("shape", [(61, 40), (17, 20, 33)])
def test_a_pyramid_follows_its_geometry(device, shape):
    values = RNG.random(shape, dtype="f4")
    space = vl.scale_space(values, levels=2, device=device)
    assert space.octaves == len(space.dog) == (3 if len(shape) == 2 else 2)
    assert space.sigma(1, 2) == 6.4
    expected, had = values.astype(float), 0.5
    for octave in range(space.octaves):
        for level in range(5):
            sigma = space.sigma(octave, level) / 2**octave
            expected, had = ndimage.gaussian_filter(expected, np.sqrt(max(sigma**2 - had**2, 0))), sigma
            close(space.gaussian[octave][level], expected, values)
        assert_array_equal(space.dog[octave], np.diff(space.gaussian[octave], axis=0))
        expected, had = space.gaussian[octave][2][(np.s_[::2],) * len(shape)].astype(float), 1.6


@pytest.mark.gpu
def test_gpu_arrays_stay_there():
    cupy = pytest.importorskip("cupy")
    assert_array_equal(vl.gaussian(cupy.asarray(VOLUME), 1.6).get(), vl.gaussian(VOLUME, 1.6, device="cpu"))
    there, here = vl.scale_space(cupy.asarray(VOLUME[0])), vl.scale_space(VOLUME[0], device="cpu")
    for ours, theirs in zip(there.gaussian + there.dog, here.gaussian + here.dog, strict=True):
        assert_array_equal(ours.get(), theirs)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sigma": -1}, "sigma: -1"),
        ({"sigma": np.nan}, "sigma: NaN"),
        ({"sigma": 1e300}, "sigma: 1e300"),
        ({"sigma": (1, 2), "axes": (0, 1, 2)}, "sigma"),
        ({"sigma": 1, "order": 3}, "order: 3"),
        ({"sigma": 0, "order": 1}, "sigma: 0"),
        ({"sigma": 1, "truncate": -2}, "truncate: -2"),
        ({"sigma": 1, "dtype": bool}, "dtype: bool"),
    ],
)
def test_wrong_arguments_are_named(given, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        vl.gaussian(VOLUME, **given)


def test_a_wrong_pyramid_is_named():
    for name, value in [("sigma", 0), ("sigma", np.nan), ("levels", 0), ("octaves", 99), ("input_sigma", -1)]:
        with pytest.raises(ValueError, match=f"^{name}: "):
            vl.scale_space(VOLUME, **{name: value})


def test_the_command(device, tmp_path):
    vl.write(tmp_path / "in.nii", VOLUME, spacing=(2, 1, 0.5), unit="mm")
    voxlane(tmp_path, f"gaussian in.nii --sigma 2mm -o out.nii --preview out.png --device {device}")
    result = vl.read(tmp_path / "out.nii")
    assert result.spacing == (2, 1, 0.5)
    assert_array_equal(result.data, vl.gaussian(VOLUME, (1, 2, 4)))

    colours = RNG.integers(0, 256, (20, 30, 3), dtype="u1")
    vl.write(tmp_path / "in.png", colours, axes="yxc")
    voxlane(tmp_path, f"gaussian in.png -s 1.6 --output-dtype u8 -o soft.png --device {device}")
    assert_array_equal(vl.read(tmp_path / "soft.png").data, vl.gaussian(colours, 1.6, axes=(0, 1), dtype="uint8"))
    refused(tmp_path, "gaussian in.png --sigma -1 -o x.npy", 2, "--sigma", "-1")
    refused(tmp_path, "gaussian in.png --sigma nan -o x.npy", 2, "--sigma", "nan")
    refused(tmp_path, "gaussian in.png --sigma 1mm -o x.npy", 2, "--sigma", "no unit")
    refused(tmp_path, "gaussian in.png --sigma 1 --order 1,1,1 -o x.npy", 2, "--order", "yxc", "--axes")


@pytest.mark.gpu
def test_large_images_have_the_cpus_bits():
    values = RNG.random((2100, 2050), dtype="f4")
    for sigma in (1.6, 4, 8):
        assert_array_equal(vl.gaussian(values, sigma, device="cuda"), vl.gaussian(values, sigma, device="cpu"))
