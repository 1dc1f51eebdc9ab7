"""One verdict on each kind of mask, whatever the job and the interface."""

import dataclasses
import itertools

import dask.array as da
import mrcfile
import nibabel as nib
import numpy as np
import pytest
import xarray as xr
from command import refused, voxlane

import voxlane as vl

SHAPE = (2, 5, 6, 8)
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.integers(1, 200, SHAPE).astype("f4")
INSIDE = np.pad(RANDOM.random((3, 4, 5)) > 0.3, [(1, 1), (2, 0), (1, 2)])
AFFINE = np.array([[-0.5, 0, 0, 10], [0, 1.0, 0, -20], [0, 0, 2.0, 5], [0, 0, 0, 1]])
SCAN = vl.Image(VALUES, "tzyx", (1, 2, 1, 0.5), "mm", affine=AFFINE)
MASK = vl.Image(INSIDE.astype("u1"), "zyx", (2, 1, 0.5), "mm", affine=AFFINE)
SHEAR = [[1, 0.2, 0], [0, 1, 0.5]]

JOBS = {
    "local": (lambda a, **k: vl.local(a, "mean", 1, **k), "local -r 1 -s mean"),
    "gaussian": (lambda a, **k: vl.gaussian(a, 1, **k), "gaussian -s 1"),
    "reduce": (lambda a, **k: vl.reduce(a, "mean", 2, **k), "reduce --axis y -s mean"),
    "regions": (lambda a, **k: vl.regions(a, "mean", grid=(3, 3, 4), **k)["mean"], "regions --grid 3,3,4 -s mean"),
    "remap": (
        lambda a, **k: vl.Remap.affine((6, 8), (6, 8), SHEAR).scatter(a, "mean", **k),
        "remap --affine 1,0.2,0,0,1,0.5 --size 6,8 --scatter mean",
    ),
}


def moved(image, change):
    return vl.Image(image.data, image.axes, image.spacing, image.unit, affine=image.affine @ change)


MASKS = {
    "same": (MASK, True),
    "flipped": (MASK.sel(y=slice(None, None, -1)), True),
    "permuted": (vl.Image(MASK.data.T, "zyx", (0.5, 1, 2), "mm", affine=AFFINE[:, [2, 1, 0, 3]]), True),
    "cropped": (MASK.sel(z=slice(1, 4), y=slice(2, None), x=slice(5, 0, -1)), True),
    "one time point": (vl.Image(MASK.data[None], "tzyx", SCAN.spacing, "mm", affine=AFFINE), True),
    "NaN outside": (np.where(MASK > 0, MASK, np.nan), True),
    "other voxels": (moved(MASK, np.diag([2, 1, 1, 1])), False),
    "half a voxel off": (moved(MASK, np.eye(4) + np.eye(4, k=3) / 2), False),
}


def labelled(image):
    """With the world's coordinates along dimensions that are named by them."""
    dims, coords = list(image.axes), {}
    for axis, letter in enumerate(image.axes):
        if letter != "t":
            column = image.affine[:3, "xyz".index(letter)]
            row = abs(column).argmax()
            dims[axis] = "xyz"[row]
            coords[dims[axis]] = image.affine[row, 3] + column[row] * np.arange(image.shape[axis])
    return xr.DataArray(image.data, coords, dims)


def chunked(image):
    return vl.Image(da.from_array(image.data, 3), image.axes, image.spacing, image.unit, affine=image.affine)


INTERFACES = {
    "python": lambda image: image,
    "dask": chunked,
    "xarray": labelled,
    "dask in xarray": lambda image: labelled(image).chunk(3),
}


def expected(job):
    frames = [np.asarray(JOBS[job][0](frame[None], mask=INSIDE[None])) for frame in VALUES]
    return np.concatenate(frames)


@pytest.mark.parametrize(("job", "kind", "interface"), list(itertools.product(JOBS, MASKS, INTERFACES)))
def test_one_verdict_in_python(job, kind, interface):
    (mask, is_accepted), given, run = MASKS[kind], INTERFACES[interface], JOBS[job][0]
    if not is_accepted:
        with pytest.raises(ValueError, match=r"(?s)^mask: .*resample"):
            run(given(SCAN), mask=given(mask))
    result = run(given(SCAN), mask=given(mask), ignore_geometry=not is_accepted)
    np.testing.assert_array_equal(np.asarray(result), expected(job))


@pytest.mark.parametrize(("job", "kind"), list(itertools.product(JOBS, MASKS)))
def test_the_same_verdict_in_the_command(job, kind, tmp_path):
    (mask, is_accepted), output = MASKS[kind], "out.csv" if job == "regions" else "out.npy"
    vl.write(tmp_path / "scan.nii", SCAN)
    vl.write(tmp_path / "mask.nii", mask)
    line = f"{JOBS[job][1]} scan.nii --mask mask.nii -o {output}"
    if not is_accepted:
        refused(tmp_path, line, 2, "--mask", "resample", "--ignore-geometry")
    voxlane(tmp_path, line + " --ignore-geometry" * (not is_accepted))
    path = tmp_path / output
    result = np.genfromtxt(path, delimiter=",", names=True)["mean"] if job == "regions" else np.load(path)
    np.testing.assert_array_equal(result, expected(job))


@pytest.mark.parametrize("job", JOBS)
def test_a_lone_truth_value_is_refused(job):
    with pytest.raises(ValueError, match=r"^mask: it is a single value"):
        JOBS[job][0](SCAN, mask=True)


def test_a_flipped_nifti_without_a_unit_is_aligned(tmp_path):
    flipped = nib.Nifti1Image(MASK.data.T, AFFINE).as_reoriented([[0, 1], [1, -1], [2, 1]])
    flipped.to_filename(tmp_path / "mask.nii")
    assert vl.read(tmp_path / "mask.nii").unit is None
    assert vl.reduce(SCAN, "sum", mask=tmp_path / "mask.nii") == VALUES[:, INSIDE].sum()


def test_nan_is_outside_a_mask(device):
    assert vl.reduce([1, 1, 1, 9], "mean", mask=[np.nan, np.nan, np.nan, 1], device=device) == 9


def test_weights_and_an_index_are_aligned():
    cells = vl.Image(RANDOM.integers(0, 4, SHAPE[1:]), "zyx", MASK.spacing, "mm", affine=AFFINE)
    back = {"x": slice(None, None, -1)}
    wanted = vl.scatter(VALUES, cells.data, 4, "sum", weights=MASK.data)
    assert np.array_equal(vl.scatter(SCAN, cells.sel(**back), 4, "sum", weights=MASK.sel(**back)), wanted)


def orientations(image):
    """The same voxels in the same places, stored in each of the 48 ways."""
    for order in itertools.permutations(range(3)):
        columns = [2 - axis for axis in order[::-1]]
        steps = tuple(image.spacing[axis] for axis in order)
        turned = vl.Image(image.data.transpose(order), "zyx", steps, image.unit, affine=image.affine[:, [*columns, 3]])
        for signs in itertools.product([1, -1], repeat=3):
            yield turned.sel(**{letter: slice(None, None, sign) for letter, sign in zip("zyx", signs, strict=True)})


def test_a_real_label_in_any_orientation_gives_one_table(data_dir, tmp_path):
    scan, label = (vl.read(data_dir / f"real/mri_tumour{name}.nrrd") for name in ("", "_label"))
    stats = ["count", "mean", "median", "volume"]
    inside = scan.data[label.data == 1]
    wanted = [1, inside.size, inside.mean(), np.median(inside), inside.size * abs(np.linalg.det(scan.affine))]
    for number, (turned_scan, turned_label) in enumerate(zip(orientations(scan), orientations(label), strict=True)):
        vl.write(path := tmp_path / ("label.nii", "label.nrrd")[number % 2], turned_label)
        for table in (vl.regions(scan, stats, labels=path), vl.regions(turned_scan, stats, labels=label)):
            np.testing.assert_allclose(np.concatenate(list(table.values())), wanted, rtol=1e-9)
    assert number == 47


def test_a_part_of_an_image_without_an_affine_keeps_its_place():
    cells = vl.Image(VALUES[0], "zyx", (2, 1, 0.5), "um")
    for part in ({"x": slice(None, None, -1)}, {"x": slice(3, 6)}, {"z": slice(2, 3)}):
        own = cells.sel(**part)
        assert vl.reduce(cells, "sum", mask=own > 100) == own.data[own.data > 100].sum()
        assert np.array_equal(vl.resample(cells, own, interpolation="nearest").data, own.data)


def test_a_mask_in_mrc_keeps_its_mirroring(tmp_path):
    for name, image in (("scan.nii", SCAN.sel(t=0)), ("mask.mrc", MASK)):
        vl.write(tmp_path / name, dataclasses.replace(image, affine=np.diag([-0.5, -1, 2, 1])))
    assert vl.reduce(tmp_path / "scan.nii", "sum", mask=tmp_path / "mask.mrc") == VALUES[0, INSIDE].sum()
    # Once another program has added a label, only the cell counts.
    with mrcfile.open(tmp_path / "mask.mrc", "r+") as file:
        file.add_label("processed")
    refused(tmp_path, "reduce scan.nii -s sum --mask mask.mrc", 2, "--mask", "outside the input")


def test_a_mask_follows_the_flags_that_describe_the_input(tmp_path):
    for name, image in (("scan.nii", SCAN), ("same.nii", MASK), ("flipped.nii", MASKS["flipped"][0])):
        vl.write(tmp_path / name, image)
    for flags in ("--mask same.nii --spacing 3mm", "--mask flipped.nii --input-axes czyx"):
        assert float(voxlane(tmp_path, f"reduce scan.nii -s sum {flags}").stdout.split()[1]) == VALUES[:, INSIDE].sum()


def test_a_translation_that_only_the_mask_has_is_refused():
    cells = vl.Image(VALUES[0], "zyx", (1, 1, 1), "um")
    with pytest.raises(ValueError, match=r"^mask: it is moved"):
        vl.reduce(cells, "sum", mask=dataclasses.replace(cells, affine=np.eye(4) + 3 * np.eye(4, k=3)))


@pytest.mark.parametrize("name", ["picture.nrrd", "picture.nii"])
def test_a_flipped_picture_from_itk_is_aligned(name, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    picture, inside = VALUES[0, 2], INSIDE[2]
    sitk.WriteImage(sitk.GetImageFromArray(picture), tmp_path / name)
    sitk.WriteImage(sitk.Flip(sitk.GetImageFromArray(inside.astype("u1")), [True, False]), tmp_path / "mask.nrrd")
    assert vl.reduce(tmp_path / name, "sum", mask=tmp_path / "mask.nrrd") == picture[inside].sum()
