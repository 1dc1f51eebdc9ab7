"""The shapes of regions, and tables of several scans."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import voxlane as vl

measure = pytest.importorskip("skimage.measure")

VALUES = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(24, 50, 70)), 2.5) + 1
LABELS = ndimage.label(VALUES > 1.04)[0]
ALL = ["surface", "mesh_volume", "sphericity", "axis_lengths", "axis_directions", "centroid", "centroid_world"]
ALL += ["weighted_centroid", "touches_edge", "bbox"]


def columns(table, prefix):
    return np.stack([own for name, own in table.items() if name.startswith(prefix)], 1)


def assert_same(table, expected):
    assert list(table) == list(expected)
    for name, column in expected.items():
        assert_allclose(table[name], column, 1e-12, 1e-12, err_msg=name)


def test_the_ibsi_phantom(data_dir, device):
    table = vl.regions(data_dir / "ibsi/phantom.nii.gz", ALL, labels=data_dir / "ibsi/mask.nii.gz", device=device)
    with open(data_dir / "ibsi/reference.csv") as file:
        reference = {row["ibsi_tag"]: float(row["value"]) for row in csv.DictReader(file)}
    tags = {"mesh_volume": "volume", "surface": "area_mesh", "sphericity": "sphericity"}
    tags |= {
        f"axis_length_{own}": f"pca_{tag}_axis" for own, tag in [("major", "maj"), ("minor", "min"), ("least",) * 2]
    }
    for name, tag in tags.items():
        assert float(f"{table[name][0]:.3g}") == reference[f"morph_{tag}"], name


def test_meshes_are_those_of_marching_cubes(device):
    spacing = (2.0, 0.5, 0.75)
    z, y, x = np.indices((15, 40, 30)) * np.reshape(spacing, (3, 1, 1, 1))
    for inside in ((z - 14) ** 2 + (y - 10) ** 2 + (x - 11) ** 2 < 81, (z < 9) & (y < 4), z == 0):
        table = vl.regions(inside, ["surface", "mesh_volume"], labels=inside, spacing=spacing, device=device)
        corners, faces, *_ = measure.marching_cubes(np.pad(inside, 1), 0.5, spacing=spacing, method="lorensen")
        # Tables differ in how they cut a polygon that is not flat.
        assert_allclose(table["surface"], measure.mesh_surface_area(corners, faces), 5e-3)
        assert_allclose(table["mesh_volume"], abs(np.linalg.det(corners[faces].astype("f8")).sum()) / 6, 5e-3)


def test_outlines_and_axes_in_a_plane_are_scikit_images(device):
    labels = ndimage.label(VALUES[9] > 1.01)[0]
    wanted = ["perimeter", "circularity", "mesh_volume", "axis_lengths", "weighted_centroid"]
    table = vl.regions(VALUES[9], wanted, labels=labels, spacing=(2, 3), device=device)
    for row, own in enumerate(measure.regionprops(labels, VALUES[9], spacing=(2, 3))):
        outlines = measure.find_contours(np.pad(own.image, 1), 0.5)
        assert_allclose(
            table["perimeter"][row], sum(np.hypot(*(np.diff(o, axis=0) * (2, 3)).T).sum() for o in outlines)
        )
        assert_allclose(columns(table, "axis_length")[row], [own.axis_major_length, own.axis_minor_length], atol=1e-6)
    assert_allclose(table["circularity"], 4 * np.pi * table["mesh_volume"] / table["perimeter"] ** 2)
    assert_allclose(columns(table, "weighted"), ndimage.center_of_mass(VALUES[9], labels, table["label"]))


def test_axes_and_centroids_lie_in_the_world(device):
    affine = np.array([[0, 0.6, -1.6, 30], [0.5, 0, 0, -4], [0, 0.8, 1.2, 7], [0, 0, 0, 1]])
    table = vl.regions(vl.Image(VALUES, "zyx", (2, 1, 0.5), affine=affine), ALL, labels=LABELS, device=device)
    for row in np.flatnonzero(np.bincount(LABELS.ravel())[1:] > 30):
        indices = np.argwhere(row + 1 == LABELS)
        places = (indices[:, ::-1] @ affine[:3, :3].T + affine[:3, 3])[:, ::-1]
        variances, directions = np.linalg.eigh(np.cov(places.T))
        assert_allclose(columns(table, "centroid_world")[row], places.mean(0))
        assert_allclose(columns(table, "axis_length")[row], 4 * np.sqrt(variances[::-1]))
        assert_allclose(
            abs(columns(table, "axis_direction")[row].reshape(3, 3) @ directions), np.eye(3)[::-1], atol=1e-7
        )
        assert table["touches_edge"][row] == ((indices == 0) | (indices + 1 == LABELS.shape)).any()


def test_shapes_are_the_same_streamed_and_on_dask(tmp_path, device):
    da = pytest.importorskip("dask.array")
    image = vl.Image(VALUES, "zyx", (3, 1, 0.5), unit="um")
    expected = vl.regions(image, ALL, labels=LABELS)
    vl.write(tmp_path / "values.nrrd", image)
    np.save(tmp_path / "labels.npy", LABELS)
    assert_same(
        vl.regions(tmp_path / "values.nrrd", ALL, labels=tmp_path / "labels.npy", memory="1M", device=device), expected
    )
    lazy = da.from_array(VALUES, (10, 17, 30))
    assert_same(vl.regions(lazy, ALL, labels=LABELS, spacing=(3, 1, 0.5), device=device), expected)


def test_each_frame_may_have_labels_of_its_own(device):
    da = pytest.importorskip("dask.array")
    film = vl.Image(VALUES[:5], "tyx", (1, 1, 1))
    labels = vl.label(vl.defer(film) > 1.02).compute()
    table = vl.regions(film, ["mean", "perimeter"], labels=labels, device=device)
    for t in range(5):
        expected = vl.regions(VALUES[t], ["mean", "perimeter"], labels=labels.data[t])
        assert_same({name: table[name][table["t"] == t] for name in expected}, expected)
    del table["t"]
    assert_same(vl.regions(da.from_array(VALUES[:5], 2), ["mean", "perimeter"], labels=labels.data, axes=(1, 2)), table)


def test_several_scans_give_one_table(tmp_path):
    scans, masks = [tmp_path / "a.npy", tmp_path / "b.npy"], [tmp_path / "a_mask.npy", tmp_path / "b_mask.npy"]
    for scan, mask, part in zip(scans, masks, [slice(9), slice(9, None)], strict=True):
        np.save(scan, VALUES[part])
        np.save(mask, LABELS[part])
    table = vl.regions(scans, ["mean", "surface"], labels=masks)
    assert next(iter(table)) == "file"
    for scan, mask in zip(scans, masks, strict=True):
        expected = vl.regions(scan, ["mean", "surface"], labels=mask)
        assert_same({name: table[name][table["file"] == str(scan)] for name in expected}, expected)
    named = vl.regions({"before": VALUES, "after": 2 * VALUES}, "max", labels=LABELS == 1)
    assert_array_equal(named["file"], ["before", "after"])
    assert named["max"][1] == 2 * named["max"][0]
    with pytest.raises(ValueError, match="labels: there are 3 for 2 scans"):
        vl.regions(scans, "mean", labels=[*masks, masks[0]])
    with pytest.raises(ValueError, match=r"(?s)labels: .*b\.npy"):
        vl.regions(scans, "mean", labels=masks[0])


def test_shapes_without_a_meaning_are_refused():
    with pytest.raises(ValueError, match="stat: perimeter is for regions of 2 axes"):
        vl.regions(VALUES, "perimeter", labels=LABELS)
    with pytest.raises(ValueError, match="stat: surface is for labelled regions"):
        vl.regions(VALUES, "surface", grid=8)
