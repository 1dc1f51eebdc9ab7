"""Every image keeps its place and units through every format, and SimpleITK and nibabel find it there."""

import itertools

import mrcfile
import nibabel as nib
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import voxlane as vl

sitk = pytest.importorskip("SimpleITK")

LPS = np.diag([-1.0, -1, 1, 1])
LENGTHS = {"t": 2, "c": 3, "z": 4, "y": 5, "x": 6}
MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "um": 1e-3, "nm": 1e-6, "angstrom": 1e-7}
SECONDS = {"h": 3600, "min": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
GRIDS = ["upright", "mirrored", "coronal", "oblique", "tilted"]
AXES = ["yx", "zx", "zyx", "tyx", "yxc", "tzyx", "czyx", "zyxc", "tzcyx"]


def placed(axes, grid, unit="mm", time_unit="s"):
    chance = np.random.default_rng([GRIDS.index(grid), *axes.encode()])
    directions = {
        "upright": np.eye(3),
        "mirrored": np.diag([-1.0, 1, 1]),
        "coronal": np.eye(3)[:, [0, 2, 1]],
        "oblique": Rotation.from_rotvec(chance.uniform(-2, 2, 3)).as_matrix(),
        "tilted": np.array([[-1, 0, 0], [0, -0.96, 0], [0, -0.28, 1]]),
    }[grid]
    steps = dict(zip("xyz", chance.uniform(0.3, 3, 3), strict=True), t=2.5, c=1)
    affine = np.eye(4)
    affine[:3] = np.column_stack([directions * [steps[letter] for letter in "xyz"], chance.uniform(-90, 90, 3)])
    shape = [LENGTHS[letter] for letter in axes]
    values = chance.permutation(np.prod(shape)).reshape(shape).astype("u2")
    spacing = tuple(steps[letter] for letter in axes)
    return vl.Image(values, axes, spacing, unit, time_unit=time_unit if "t" in axes else None, affine=affine)


def places(values, axes, affine):
    """The position of each value, in the order of the values."""
    index = np.indices(values.shape).reshape(values.ndim, -1)[:, values.ravel().argsort()]
    along = [index[axes.index(letter)] if letter in axes else 0 * index[0] for letter in "xyz"]
    return (affine[:3, :3] @ along + affine[:3, 3:]).T


def places_of(image):
    return places(image.data, image.axes, image.affine) * MILLIMETRES[image.unit]


def places_by_itk(path):
    image = sitk.ReadImage(path)
    ndim, values = image.GetDimension(), sitk.GetArrayFromImage(image)
    affine, spatial = np.eye(4), min(ndim, 3)
    affine[:spatial, :spatial] = (np.reshape(image.GetDirection(), (ndim, ndim)) * image.GetSpacing())[
        :spatial, :spatial
    ]
    affine[:spatial, 3] = image.GetOrigin()[:spatial]
    return places(values, "qqzyx"[-ndim:] + "c" * (values.ndim - ndim), LPS @ affine)


def assert_same_place(copy, image):
    assert_allclose(places_of(copy), places_of(image), atol=1e-4 * MILLIMETRES[image.unit])
    order = [letter for letter, length in zip(copy.axes, copy.shape, strict=True) if length > 1]
    assert_array_equal(copy.data.squeeze(), image.data.transpose([image.axes.index(letter) for letter in order]))
    if "t" in image.axes:
        step, own = (one.spacing[one.axes.index("t")] * SECONDS[one.time_unit] for one in (copy, image))
        assert step == pytest.approx(own)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("axes", AXES)
def test_every_pair_of_formats_keeps_the_place(axes, grid, tmp_path):
    image = placed(axes, grid)
    endings = ["nii", "nrrd", "ome.tif", "zarr", "ome.zarr", *["mrc"] * (axes != "tzcyx")]
    for first in endings:
        vl.write(tmp_path / f"a.{first}", image)
        assert_same_place(vl.read(tmp_path / f"a.{first}"), image)
    for number, (first, second) in enumerate(itertools.permutations(endings, 2)):
        if (number + GRIDS.index(grid)) % len(GRIDS) == 0:
            vl.write(tmp_path / f"{number}.{second}", vl.open(tmp_path / f"a.{first}"))
            assert_same_place(vl.read(tmp_path / f"{number}.{second}"), image)


@pytest.mark.parametrize("ending", ["nii", "nrrd", "mrc", "ome.tif", "ome.zarr"])
@pytest.mark.parametrize(("unit", "time_unit"), list(zip(MILLIMETRES, SECONDS, strict=True)))
def test_units_are_kept_or_converted(unit, time_unit, ending, tmp_path):
    image = placed("tzyx", "oblique", unit, time_unit)
    vl.write(tmp_path / f"a.{ending}", image)
    assert_same_place(vl.read(tmp_path / f"a.{ending}"), image)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("axes", AXES)
def test_itk_and_nibabel_find_the_place(axes, grid, tmp_path):
    image = placed(axes, grid)
    expected = places_of(image)
    for name in ["a.nrrd", "a.nii"]:
        vl.write(tmp_path / name, image)
    assert vl.open(tmp_path / "a.nrrd").axes == axes
    assert_allclose(places_by_itk(tmp_path / "a.nrrd"), expected, atol=1e-9)
    other = nib.load(tmp_path / "a.nii")
    assert_allclose(places(np.asarray(other.dataobj), "xyztc"[: other.ndim], other.affine), expected, atol=1e-4)
    found = places_by_itk(tmp_path / "a.nii")
    if axes == "yx" and grid == "coronal":
        assert vl.read(tmp_path / "a.nii").shape == image.shape
    if axes == "yx" and grid != "coronal":
        # ITK has no third coordinate for a picture.
        assert_allclose(sitk.ReadImage(tmp_path / "a.nii").GetSpacing(), image.spacing[::-1], rtol=1e-6)
    elif grid == "tilted" and "z" in axes:
        # Nor does it take shear from NIfTI: the first slice is in place, and the others are in their planes.
        is_first = places(image.data, axes, np.eye(4))[:, 2] == 0
        assert_allclose(found[is_first], expected[is_first], atol=1e-4)
        assert_allclose((found - expected) @ np.cross(*image.affine[:3, :2].T), 0, atol=1e-4)
    else:
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_the_qform_of_a_sheared_grid_has_its_first_slice(seed, tmp_path):
    affine = np.eye(4)
    turn = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()
    affine[:3, :3] = turn @ [[0.5, 0, 0.3], [0, 0.75, 1], [0, 0, 2 * (-1) ** seed]]
    vl.write(tmp_path / "a.nii", vl.Image(np.zeros((2, 3, 4)), "zyx", (5.09**0.5, 0.75, 0.5), "mm", affine=affine))
    qform = nib.load(tmp_path / "a.nii").get_qform()
    assert_allclose(qform[:3, :3], turn * [0.5, 0.75, 2 * (-1) ** seed], atol=1e-5)


@pytest.mark.parametrize("ending", ["nrrd", "nhdr", "mha", "mhd", "nii"])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("ndim", [2, 3, 4])
def test_images_from_itk_are_in_their_place(ndim, channels, ending, tmp_path):
    chance, shape = np.random.default_rng(ndim), (2, 4, 5, 6)[-ndim:] + channels
    image = sitk.GetImageFromArray(chance.permutation(np.prod(shape)).reshape(shape).astype("f4"), bool(channels))
    spatial, direction = min(ndim, 3), np.eye(ndim)
    direction[:spatial, :spatial] = np.linalg.qr(chance.normal(size=(spatial, spatial)))[0]
    image.SetDirection(direction.ravel())
    image.SetSpacing([0.5, 0.75, 2, 4][:ndim])
    image.SetOrigin([10, -20, 30, 0][:ndim])
    sitk.WriteImage(image, source := tmp_path / f"a.{ending}")
    own = vl.read(source)
    if ending != "nii":
        assert own.axes == "tzyx"[-ndim:] + "c" * len(channels)
        assert own.spacing[:ndim] == pytest.approx(image.GetSpacing()[::-1])
        assert_array_equal(own.data, sitk.GetArrayFromImage(image), strict=True)
    assert_allclose(places_of(own), places_by_itk(source), atol=1e-4)
    for name in ["b.nrrd", "b.nii"]:
        vl.write(tmp_path / name, own)
        assert_allclose(places_by_itk(tmp_path / name), places_by_itk(source), atol=1e-4)
    if ndim == 2 and ending != "nii":
        assert sitk.ReadImage(tmp_path / "b.nrrd").GetDimension() == 2


def test_a_projection_and_a_slice_open_in_itk(tmp_path):
    scan = placed("zyx", "oblique")
    for number, part in enumerate([vl.reduce(scan, "max", axis="y"), scan.sel(z=2), scan.sel(x=3)]):
        vl.write(tmp_path / f"{number}.nrrd", part)
        assert_allclose(places_by_itk(tmp_path / f"{number}.nrrd"), places_of(part), atol=1e-9)
        copy = vl.read(tmp_path / f"{number}.nrrd")
        assert copy.axes == part.axes
        assert_array_equal(copy.affine, part.affine)


def test_mrc_notes_are_valid_and_lapse_once_another_program_has_written(tmp_path):
    image = placed("tzyx", "mirrored", "angstrom")
    vl.write(tmp_path / "a.mrc", image)
    assert mrcfile.validate(tmp_path / "a.mrc")
    with mrcfile.open(tmp_path / "a.mrc", "r+") as file:
        assert_allclose(file.header.origin.item(), image.affine[:3, 3], rtol=1e-6)
        file.add_label("clip: flipx")
    changed = vl.open(tmp_path / "a.mrc")
    assert (changed.axes, changed.affine[0, 0] > 0) == ("qzyx", True)


def test_mrc_invents_no_unit(tmp_path):
    vl.write(tmp_path / "a.mrc", np.zeros((2, 3), "f4"), spacing=2)
    assert (vl.open(tmp_path / "a.mrc").spacing, vl.open(tmp_path / "a.mrc").unit) == ((2, 2), None)


@pytest.mark.parametrize(
    ("spelling", "unit"),
    [
        *[(name, "angstrom") for name in ["\u00c5", "\u212b", "Angstrom", "angstroms", "\u00c5ngstr\u00f6m"]],
        *[(name, "um") for name in ["\u00b5m", "\u03bcm", "micron", "Micrometres"]],
    ],
)
def test_units_are_known_by_their_usual_spellings(spelling, unit, tmp_path):
    values = np.random.default_rng(0).random((9, 9), "f4")
    for ending in ["nrrd", "tif", "ome.tif", "zarr", "ome.zarr"]:
        vl.write(tmp_path / f"a.{ending}", values, spacing=1.5, unit=spelling)
        assert vl.open(tmp_path / f"a.{ending}").unit == unit
    header = f'NRRD0004\ntype: uchar\ndimension: 1\nsizes: 1\nencoding: raw\nspacings: 2\nunits: "{spelling}"\n\n0'
    (tmp_path / "b.nrrd").write_text(header, "utf-8")
    assert vl.open(tmp_path / "b.nrrd").unit == unit
    image = vl.Image(values, "yx", (1.5, 1.5), spelling)
    assert_array_equal(vl.local(image, "max", radius=f"3{spelling}"), vl.local(values, "max", radius=2))


def test_angstrom_in_ome_tiff(tmp_path):
    sizes = {f"PhysicalSize{key}": value for axis in "XY" for key, value in [(axis, 2), (f"{axis}Unit", "\u00c5")]}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((5, 6), "u1"), metadata=sizes)
    assert vl.open(tmp_path / "a.ome.tif").unit == "angstrom"
