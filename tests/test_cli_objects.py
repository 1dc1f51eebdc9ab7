"""The commands from an image to a table of its objects."""

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

pd = pytest.importorskip("pandas")


@pytest.fixture
def folder(tmp_path):
    """Two balls that touch, one apart, and a speck."""
    z, y, x = np.indices((16, 40, 70)) * np.reshape([2, 1, 1], (3, 1, 1, 1))
    inside = sum((z - 16) ** 2 + (y - 20) ** 2 + (x - centre) ** 2 < 81 for centre in (14, 29, 55)) > 0
    inside[1, 1, 1] = True
    values = 100 * inside + np.random.default_rng(0).integers(0, 20, inside.shape)
    vl.write(tmp_path / "cells.tif", vl.Image(values.astype("u2"), "zyx", (2, 1, 1), unit="um"))
    return tmp_path


def test_one_command_finds_and_splits_the_objects(folder, device):
    line = f"label cells.tif --threshold otsu --min-size 20 --device {device}"
    assert "labels up to 2" in voxlane(folder, f"{line} -o whole.tif").stderr
    voxlane(folder, f"{line} --split 4um -o split.tif --preview split.png")
    whole, split = vl.read(folder / "whole.tif"), vl.read(folder / "split.tif")
    assert (split.spacing, split.unit) == ((2, 1, 1), "um")
    assert_array_equal(split.data > 0, whole.data > 0)
    assert split.data[8, 20, [14, 21, 22, 29, 55]].tolist() == [1, 1, 2, 2, 3]
    picture = vl.read(folder / "split.png").data.reshape(-1, 3)
    assert len(np.unique(picture[np.ptp(picture, axis=1) > 0], axis=0)) == 3
    voxlane(folder, f"{line} --split 4um --memory 4M -o small.zarr")
    assert_array_equal(vl.read(folder / "small.zarr"), split)


def test_real_cells_on_an_uneven_background(data_dir, tmp_path):
    path = data_dir / "real/fluor_brain_cells.tif"
    voxlane(tmp_path, "label --smooth 2um --background 20um --threshold otsu --min-size 20 -o labels.tif", path)
    clean = vl.tophat(vl.gaussian(path, "2um"), "20um")
    expected = vl.label(clean > vl.threshold(clean), min_size=20)
    assert_array_equal(vl.read(tmp_path / "labels.tif"), expected)
    assert (expected.data > 0).mean() < 0.02


def test_the_steps_one_by_one_are_those_of_python(folder):
    cells = vl.read(folder / "cells.tif")
    assert voxlane(folder, "threshold cells.tif --method yen").stdout.split() == [
        '"threshold"',
        f"{vl.threshold(cells, 'yen')}",
    ]
    voxlane(folder, "label cells.tif --threshold 50 -o labels.tif")
    voxlane(folder, "distance labels.tif -o depth.tif --preview depth.png")
    depth = vl.distance(vl.defer(cells) > 50)
    assert_array_equal(vl.read(folder / "depth.tif"), depth.compute())
    voxlane(folder, "peaks depth.tif --radius 4um --above 2 -o seeds.csv")
    seeds = pd.read_csv(folder / "seeds.csv")
    assert seeds["x"].tolist() == [14, 29, 55]
    vl.write(folder / "relief.tif", -depth)
    voxlane(folder, "watershed relief.tif --points seeds.csv --mask labels.tif -o basins.tif --preview basins.png")
    assert_array_equal(vl.read(folder / "basins.tif"), vl.watershed(-depth, seeds, mask=depth > 0).compute())
    (folder / "far.csv").write_text("z,y,x\n1,2,70\n")
    refused(folder, "watershed relief.tif --points far.csv -o far.tif", 2, "x = 70", "outside")
    refused(folder, "label cells.tif --threshold best -o no.tif", 2, "otsu")


def test_a_table_of_several_scans(folder):
    voxlane(folder, "label cells.tif --threshold 50 -o all.tif")
    voxlane(folder, "label cells.tif --threshold 50 --min-size 9 -o large.tif")
    voxlane(folder, "convert cells.tif copy.nrrd")
    voxlane(
        folder, "regions cells.tif copy.nrrd --labels all.tif large.tif -s sphericity -o table.csv --preview table.png"
    )
    table = pd.read_csv(folder / "table.csv")
    assert table["file"].tolist() == ["cells.tif"] * 3 + ["copy.nrrd"] * 2
    assert_allclose(table["sphericity"][1:3], table["sphericity"][3:])
    assert "file" not in voxlane(folder, "regions --labels all.tif cells.tif -s axis_lengths -o -").stdout
    refused(folder, "regions cells.tif --labels all.tif large.tif -s mean -o -", 2, "2 for 1 inputs")


def test_a_film_is_labelled_and_measured_frame_by_frame(folder):
    voxlane(folder, "convert cells.tif film.tif --input-axes tyx")
    voxlane(folder, "label film.tif --threshold 50 -o labels.tif --preview labels.png")
    voxlane(folder, "regions film.tif --labels labels.tif -s centroid -o table.csv --preview table.png")
    counts = pd.read_csv(folder / "table.csv").groupby("t").size()
    assert (counts[1], counts[4], counts[8]) == (1, 3, 2)
