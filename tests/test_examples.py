"""Each script of examples/ finds what is true of its made-up data, and draws its picture."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import voxlane as vl

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def found(request, tmp_path, monkeypatch):
    """The variables of the script that the test is named after."""
    name = request.node.name.removeprefix("test_")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    variables = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    with Image.open(f"{name}.png") as picture:
        assert np.asarray(picture.convert("L")).std() > 10
    return SimpleNamespace(**variables)


def test_every_example_has_a_test_and_a_small_picture_in_the_gallery():
    names = runpy.run_path(str(ROOT / "examples/redraw.py"))["EXAMPLES"]
    assert names == sorted(path.stem for path in ROOT.glob("docs/pictures/*.png"))
    gallery = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    for name in names:
        assert f"test_{name}" in globals()
        assert f"(../examples/{name}.py)" in gallery and f"(pictures/{name}.png)" in gallery
        assert (ROOT / f"docs/pictures/{name}.png").stat().st_size < 60_000


def test_local(found):
    assert found.error_after < found.error_before / 5
    assert_allclose(found.noise, 30, rtol=0.05)
    assert vl.read("median.nii.gz").spacing == (2, 1, 1)


def test_morphology(found):
    assert_allclose(found.height, found.true_height, rtol=0.05)
    assert found.rest < 3


def test_texture(found):
    assert_allclose(found.table["glcm_contrast"], found.true_contrast, rtol=0.05)
    assert_allclose(found.table["std"], 100, rtol=0.05)
    medians = vl.regions(found.maps["glcm_contrast"], "median", labels=found.labels)["median"]
    assert_allclose(medians, found.true_contrast, rtol=0.15)


def test_chains(found):
    assert_allclose(found.ratios, found.true_ratios, rtol=0.02)


def test_reduce(found):
    assert_allclose(found.error_clipped, 1, rtol=0.05)
    assert found.error_plain > 5


def test_regions(found):
    assert_allclose(found.table["mean"], found.truth["mean"], rtol=0.01)
    assert_allclose(found.table["volume"], found.truth["area"], rtol=0.02)
    assert_allclose(found.table["axis_length_major"], found.truth["length"], rtol=0.02)


def test_objects(found):
    assert (found.clumps.max(), found.nuclei.max()) == (9, found.true_count)


def test_remap(found):
    assert found.ships["gather"] < found.ships["scatter"] == found.ships["resample"] == found.true_ships
    assert found.holes["scatter"] > found.holes["resample"] == 0


def test_frames(found):
    assert_allclose(found.path, found.true_path, atol=0.25)


def test_own_code(found):
    assert found.best == found.true_best
    series = found.series.astype(float)
    assert_allclose(found.table["sharpness"], ((series[..., 2:] - series[..., :-2]) ** 2).mean((1, 2)), rtol=1e-12)


def test_live(found):
    assert abs(found.half_life - found.true_half_life) <= 1


def test_gaussian(found):
    assert_allclose(found.sizes, found.true_sizes, rtol=2 ** (1 / 8) - 1)  # one level


def test_sift(found):
    assert len(found.correct) > 50 and found.correct.mean() > 0.95
    assert_allclose([found.turn, found.zoom], [30, 1.25], rtol=0.02)


def test_registration(found):
    assert_allclose(found.drift, found.true_drift, atol=0.05)
    assert np.nanmean(abs(found.steady[-1] - found.film[0])) < np.mean(abs(1.0 * found.film[-1] - found.film[0])) / 5


def test_cell_table(found):
    assert_array_equal(np.sort(found.nearest), np.arange(len(found.truth["volume"])))
    assert_allclose(found.volumes, found.truth["volume"][found.nearest], rtol=0.06)
    assert_allclose(found.volumes.mean(), found.truth["volume"].mean(), rtol=0.02)


def test_diffusion(found):
    assert_allclose(found.coefficient, found.true_coefficient, rtol=0.05)


def test_bead_depth(found):
    assert not found.tracks["lost"].any()
    assert_allclose(found.step, found.true_step, atol=0.01)


def test_calcium(found):
    assert_allclose(found.change.T, found.true_change, atol=0.06)


def test_radiomics(found):
    assert len(found.table) == 1 + 6 + 6 + 79 and all(np.isfinite(column).all() for column in found.table.values())
    assert_allclose([found.table[name][0] for name in found.truth], list(found.truth.values()), rtol=0.03)
    assert found.entropy[23, 32, 32] < found.entropy[23, 32, 49] - 1  # the smooth core, and the mottled rim


def test_large_file(found):
    assert_allclose(found.porosity, found.true_porosity, atol=0.01)
