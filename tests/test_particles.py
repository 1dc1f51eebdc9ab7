"""Locating and linking particles, beside trackpy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

import voxlane as vl

tp = pytest.importorskip("trackpy")
tp.quiet()
pytestmark = pytest.mark.filterwarnings("ignore:::trackpy")
FIND = vl.Pipeline().bandpass(1, 11).peaks(11, 300)


def film(frames=4, side=160, dtype="u1", seed=0):
    """Bright spots on noise, and where they are."""
    random = np.random.default_rng(seed)
    starts = np.mgrid[25 : side - 20 : 28, 25 : side - 20 : 28].reshape(2, -1).T
    places = starts + random.normal(0, 0.7, (frames, *starts.shape)).cumsum(0)
    y, x = (np.exp(-((np.arange(side) - places[..., axis, None]) ** 2) / 7) for axis in (0, 1))
    return random.normal(30 + 150 * np.einsum("tpy,tpx->tyx", y, x), 2).astype(dtype), places


def walks(seed, axes="yx", count=150, frames=25, side=100):
    """Random walks, of which a tenth of the positions are missing."""
    random = np.random.default_rng(seed)
    places = random.uniform(0, side, (count, len(axes))) + random.normal(0, 1, (frames, count, len(axes))).cumsum(0)
    table = pd.DataFrame(places.reshape(-1, len(axes)), columns=list(axes)).assign(
        frame=np.arange(frames).repeat(count)
    )
    return table[random.random(len(table)) > 0.1].reset_index(drop=True)


def same_tracks(ours, theirs):
    assert_array_equal(pd.factorize(np.asarray(ours))[0], pd.factorize(np.asarray(theirs))[0])


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_particles_are_those_of_trackpy(device, dtype):
    video, places = film(dtype=dtype)
    ours, theirs = FIND.run(video, device=device), tp.batch(video, 11, minmass=300, processes=1)
    assert list(ours) == ["frame", "window", "peak", "y", "x", "mass", "size", "ecc", "signal"]
    assert len(ours["y"]) == len(theirs) == places[..., 0].size
    pair = KDTree(theirs[["frame", "y", "x"]] * [99, 1, 1]).query(np.c_[99 * ours["frame"], ours["y"], ours["x"]])[1]
    # One of trackpy's 256 levels is 0.4 here. A pixel may round to the next, and our floats are not rounded at all.
    within = (
        {"y": 0.03, "x": 0.03, "size": 0.03, "mass": 20}
        if dtype == "f4"
        else {"y": 1e-3, "x": 1e-3, "size": 1e-3, "mass": 0.8}
    )
    for name, most in {**within, "signal": 0.4, "ecc": 0.07}.items():
        assert_allclose(ours[name], theirs[name].to_numpy()[pair], 0, most, err_msg=name)
    assert KDTree(places[0]).query(np.c_[ours["y"], ours["x"]][ours["frame"] == 0])[0].max() < 0.1


def test_a_bandpass_is_a_gaussian_less_a_mean(device):
    frames = film(2, 90)[0]
    passed = ndimage.gaussian_filter(frames / 1.0, 1.5, axes=(1, 2)) - ndimage.uniform_filter(
        frames / 1.0, 9, axes=(1, 2)
    )
    assert_allclose(vl.Pipeline().bandpass(1.5, 9, exact=True).run(frames, device=device), passed.clip(0), 0, 1e-4)
    assert_allclose(vl.Pipeline().bandpass(1.5, 9, -999).run(frames / 1.0, device=device), passed, 0, 1e-4)


def test_round_particles_have_no_eccentricity_and_lengths_follow_the_spacing():
    frame = np.zeros((41, 80), "f4")
    frame[20, 20], frame[20, 57:64] = 1e-6, 1e-6
    frame[:, :40] = ndimage.gaussian_filter(frame[:, :40], 1.5)
    assert_allclose(vl.Pipeline().peaks(9, percentile=0).run(frame)["ecc"], [0, 1], 0, 1e-6)

    video = vl.Image(film()[0], axes="tyx", spacing=(1, 0.5, 0.5), unit="um")
    in_microns = pickle.loads(
        pickle.dumps(vl.Pipeline().bandpass("0.5um", "5um").peaks("5.5um", 300, separation="6um"))
    )
    assert_array_equal(in_microns.run(video)["x"], FIND.run(video.data)["x"])


@pytest.mark.parametrize(
    ("step", "phrase"),
    [
        (lambda steps: steps.bandpass(1, 10), "odd"),
        (lambda steps: steps.bandpass(11, 3), "sigma first"),
        (lambda steps: steps.peaks(12), "odd"),
        (lambda steps: steps.peaks(10001), "3 to 255"),
        (lambda steps: steps.peaks(11, np.nan), "min_mass"),
        (lambda steps: steps.peaks(11, separation=0), "separation"),
        (lambda steps: steps.peaks(11, percentile=100), "percentile"),
        (lambda steps: steps.peaks(11).abs(), "must be last"),
    ],
)
def test_wrong_steps_are_refused(step, phrase):
    with pytest.raises(ValueError, match=phrase):
        step(vl.Pipeline())


def test_real_particles_diffuse_as_trackpy_finds(data_dir, device):
    video = vl.read(data_dir / "real/bulk_water.mov").data[:120]
    ours = vl.Pipeline().invert(255).bandpass(1, 11).peaks(diameter=11, min_mass=20).run(video, device=device)
    theirs = tp.batch(255 - video, 11, minmass=20, processes=1)
    tree = KDTree(np.c_[99 * ours["frame"], ours["y"], ours["x"]])
    assert (tree.query(theirs[["frame", "y", "x"]] * [99, 1, 1])[0] < 0.1).mean() > 0.98
    assert abs(tree.n / len(theirs) - 1) < 0.02

    def diffusion(tracks):
        tracks = tp.filter_stubs(tracks, 25).reset_index(drop=True)
        squares = tp.emsd(tp.subtract_drift(tracks, tp.compute_drift(tracks)).reset_index(drop=True), 100 / 285, 24, 10)
        return np.polyfit(squares.index, squares, 1)[0] / 4

    assert_allclose(diffusion(pd.DataFrame(vl.link(ours, 5, gap=3))), diffusion(tp.link(theirs, 5, memory=3)), 0.03)


@pytest.mark.parametrize(
    ("axes", "side", "distance", "gap"), [("yx", 100, 3, 0), ("yx", 120, 3, 2), ("zyx", 40, (2, 3, 4), 1)]
)
def test_links_are_those_of_trackpy(axes, side, distance, gap):
    table = walks(gap, axes, side=side)
    theirs = tp.link(table, distance, memory=gap).sort_index()["particle"]
    same_tracks(vl.link(table, distance, gap)["particle"], theirs)
    shuffled = table.sample(frac=1, random_state=0).set_index("frame", append=True)
    same_tracks(vl.link(shuffled, distance, gap).sort_index()["particle"], theirs)
    parts = vl.link((dict(part) for _, part in table.groupby(table["frame"] // 4)), distance, gap)
    same_tracks(np.concatenate([part["particle"] for part in parts]), theirs)


def test_a_dense_crowd_is_solved_or_refused():
    places = np.random.default_rng(0).uniform(0, 10, (2, 400, 2))
    table = {"frame": np.arange(2).repeat(400), "y": places[..., 0].ravel(), "x": places[..., 1].ravel()}
    squares = ((places[1, :, None] - places[0]) ** 2).sum(-1)
    assert_array_equal(vl.link(table, 20)["particle"][400:], linear_sum_assignment(squares)[1])
    with pytest.raises(
        ValueError, match=r"max_distance: within 20, the 8000 positions of frame 1 .* longest true step"
    ):
        vl.link({name: column.repeat(20) for name, column in table.items()}, 20)


def test_tables_of_other_jobs_are_linked_by_channel():
    video, places = film()
    image = vl.Image(np.stack([video, video], 1), axes="tcyx", spacing=(1, 1, 1, 1))
    for table in FIND.run(image), vl.regions(image, "centroid", labels=vl.label(image > 100)):
        assert_array_equal(np.bincount(vl.link(table, 4)["particle"]), [4] * 2 * places.shape[1])


def test_missing_positions_take_no_part():
    x = np.ma.masked_equal([1, 7, 1], 7)
    for column in x, pd.Series([1, None, 1], dtype="Int64"), x.astype(">f8").filled(np.nan):
        assert vl.link({"frame": [0, 1, 2], "y": [0, 0, 0], "x": column}, 9, 1)["particle"].tolist() == [0, -1, 0]
    assert len(vl.link({"frame": [], "y": [], "x": []}, 1)["particle"]) == 0
    with pytest.raises(ValueError, match="no columns y and x"):
        vl.link({"frame": [0], "row": [0]}, 1)
    with pytest.raises(TypeError, match="dict of columns"):
        vl.link(np.zeros((3, 3)), 1)


def test_the_commands_go_from_a_film_to_trajectories(tmp_path):
    video = film(12)[0]
    np.save(tmp_path / "video.npy", video)
    steps = ["op = 'bandpass'\nsigma = 1\nsize = 11", "op = 'peaks'\ndiameter = 11\nmin_mass = 300"]
    (tmp_path / "find.toml").write_text("\n[[step]]\n".join(["version = 1", *steps]))
    expected = pd.DataFrame(vl.link(FIND.run(video), 4, 1))
    for ending in "csv", "parquet":
        voxlane(tmp_path, f"frames video.npy -p find.toml -o spots.{ending} --preview spots.png --force")
        done = voxlane(tmp_path, f"link spots.{ending} -d 4 --gap 1 -o tracks.parquet --preview tracks.png --force")
        assert "25 tracks from 300 rows" in done.stderr
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "tracks.parquet"), expected, check_dtype=False)
    assert len(Picture.open(tmp_path / "tracks.png").getcolors()) > 9
    refused(tmp_path, "link spots.csv -d 4 -o spots.csv --force", 2, "spots.csv")
    refused(tmp_path, "link spots.csv -d 0 -o new.csv", 2, "--max-distance", "above 0")
    refused(tmp_path, "link spots.csv -d 4 --columns row,col -o new.csv", 2, "--columns", '"row"')
    (tmp_path / "typo.csv").write_text("frame,y,x\n0,1,1\n1,l,1\n")
    refused(tmp_path, "link typo.csv -d 4 -o new.csv", 1, "typo.csv", 'line 3 has "l" for "y"')
    (tmp_path / "empty.csv").write_text("frame,y,x\n")
    refused(tmp_path, "link empty.csv -d 4 -o new.csv", 1, "empty.csv", "at least one row")


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("saved", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-16", "index": False}])
def test_the_command_keeps_the_rows_of_any_table(tmp_path, is_sorted, saved):
    table = walks(0, count=1500, frames=100, side=400).rename(columns={"x": "X [um]"})
    table = table.assign(file=np.where(table.index % 2, 'well "A", 1', "é"), good=table["y"] > 9, particle=7)
    table = table if is_sorted else table.sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "in.csv", **saved)
    voxlane(tmp_path, "link in.csv -d 3 --gap 2 -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), vl.link(table, 3, 2).reset_index(drop=True))
