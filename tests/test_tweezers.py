"""Beads that drift, vanish and have neighbours; their calibrations; and finding them."""

import numpy as np
import pytest
from command import refused, voxlane
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from test_cli_frames import colours

import voxlane as vl

DEPTHS = np.linspace(2, 5, 21)
NOWHERE = (-999, -999, 3)
ALARM = (230, 0, 0)


def positions(table, beads=1):
    return np.column_stack([table[name] for name in "yxz"]).reshape(-1, beads, 3)


def drifting(starts, frames, step=(0.7, 1.9, 0.0), jitter=0.5):
    """Positions `(frames, beads, 3)` of beads that jitter on a stage that drifts."""
    shakes = np.random.default_rng(0).normal(0, [jitter, jitter, 0.05], (frames, len(starts), 3))
    return np.asarray(starts) + np.arange(frames)[:, None, None] * np.asarray(step) + shakes


@pytest.fixture(scope="module")
def calibration():
    return vl.BeadCalibration(vl.simulate_beads((64, 64), [[(32, 32, z)] for z in DEPTHS], None), DEPTHS)


@pytest.fixture(scope="module")
def film():
    """Two beads that cross the frame, of which the first is hidden for a while."""
    truth = drifting([(40, 40, 3), (120, 50, 4)], 100)
    shown = truth.copy()
    shown[40:52, 0] = NOWHERE
    return vl.simulate_beads((230, 280), shown), truth


def test_windows_follow_and_find_a_lost_bead_again(film, calibration, device):
    frames, truth = film
    table = vl.track_beads(frames, truth[0, :, :2], calibration=calibration, follow=True, device=device)
    lost = table["lost"].reshape(-1, 2)
    assert_array_equal(np.argwhere(lost), [(frame, 0) for frame in range(40, 52)])
    assert_array_equal(table["reason"], np.where(table["lost"], "absent", ""))
    assert_allclose(positions(table, 2)[~lost], truth[~lost], atol=0.08)
    fixed = vl.track_beads(frames, truth[0, :, :2], 64, device=device)
    assert fixed["lost"][30:].all()
    assert "strayed" in fixed["reason"]


@pytest.mark.parametrize("follow", [True, False])
def test_the_table_is_the_same_however_the_frames_come(film, calibration, follow, device, tmp_path):
    dask = pytest.importorskip("dask.array")
    frames, truth = film

    def track(frames, **options):
        return vl.track_beads(frames, truth[0, :, :2], 64, calibration, follow=follow, device=device, **options)

    expected = track(frames)
    np.save(tmp_path / "a.npy", frames)
    vl.write(tmp_path / "a.zarr", frames, axes="zyx")
    for given in [frames, tmp_path / "a.npy", tmp_path / "a.zarr", dask.from_array(frames, (7, 100, -1))]:
        for options in [{}, {"threads": 1}, {"memory": "300K", "threads": 3}]:
            assert_equal(track(given, **options), expected)
    assert_equal(track(frames.reshape(4, 25, 230, 280), memory="300K"), expected)
    assert_equal(track(frames.transpose(2, 0, 1), axes=(2, 0)), expected)
    for parts in [frames, np.array_split(frames, 7)]:
        tables = list(track(iter(parts)))
        assert_equal({name: np.concatenate([table[name] for table in tables]) for name in expected}, expected)


def test_a_bead_that_leaps_is_chased_and_one_at_the_edge_is_lost(device):
    truth = np.array([[(50, x, 3)] for x in [40, 47, 68, 75, 96, 110, 125, 138, 149, 138]], float)
    table = vl.track_beads(vl.simulate_beads((100, 160), truth), (50, 40), 64, follow=True, device=device)
    assert table["reason"].tolist() == [""] * 8 + ["edge", ""]
    assert_allclose(table["x"][~table["lost"]], truth[~table["lost"], 0, 1], atol=0.1)


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("apart", [(0, 34), (26, 26), (-40, 9)])
def test_a_neighbour_never_stands_in(apart, follow, device):
    """The bead leaves for a while, and later for good, as the stage takes its neighbour across its place."""
    truth = drifting([(110, 110, 2.5), (110 + apart[0], 110 + apart[1], 2.2)], 90, (*np.divide(apart, -70), 0))
    shown, gone = truth.copy(), np.isin(np.arange(90), [*range(8, 14), *range(25, 90)])
    shown[gone, 0] = NOWHERE
    table = vl.track_beads(vl.simulate_beads((220, 220), shown), (108, 113), 128, follow=follow, device=device)
    assert_array_equal(table["lost"], gone)
    assert set(table["reason"][gone]) == {"neighbour"}
    assert_allclose(positions(table)[~gone, 0, :2], truth[~gone, 0, :2], atol=0.15)


def test_a_tracked_bead_is_not_taken_for_one_that_was_never_there(device):
    frames = vl.simulate_beads((160, 200), [[(80, 110, 3)]] * 2)
    table = vl.track_beads(frames, [(80, 80), (80, 110)], 128, device=device)
    assert table["reason"].tolist() == ["neighbour", ""] * 2


@pytest.mark.parametrize("sigma", [1, 2, 4])
def test_smooth_noise_is_seldom_taken_for_a_bead(sigma, device):
    noise = vl.gaussian(np.random.default_rng(0).normal(size=(200, 64, 64)), sigma, axes=(1, 2))
    # Now and then, noise is round by chance.
    assert sum(not vl.track_beads(frame, (32, 32), 64, device=device)["lost"][0] for frame in noise) <= 3


@pytest.mark.parametrize("window", [40, 48, 64, 96, 128, 160])
def test_every_bead_of_a_real_frame_is_itself_or_lost(data_dir, window, device):
    frame = vl.read(data_dir / "real/tweezers_frame.jpg").data
    beads = vl.find_beads(frame, 64)
    truth = np.column_stack([beads["y"], beads["x"]])
    assert 65 <= len(truth) <= 85
    for offset in [(0, 0), (3, -2), (-5, 4), (0, 7)]:
        table = vl.track_beads(frame, truth.round() + offset, window, device=device)
        assert_allclose(positions(table)[~table["lost"], 0, :2], truth[~table["lost"]], atol=0.75)
        # The dark disc of these beads, with its bright rim, has a radius of 16.
        if window / 2 - np.abs(offset).max() >= 16:
            assert set(table["reason"][beads["clearance"] > 32]) <= {"", "edge"}
    for centre in [(325, 804), (722, 259), (814, 467), (883, 244), (785, 510), (851, 523), (98, 560)]:
        touching = positions(vl.track_beads(frame, centre, window, device=device))[0, 0, :2]
        assert not (abs(touching - centre) > 2).any()
    for centre in [(321, 476), (280, 186)]:
        assert_allclose(positions(vl.track_beads(frame, centre, window, device=device))[0, 0, :2], centre, atol=1)


def test_a_reference_takes_the_drift_out(film, calibration, device):
    frames, truth = film
    table = vl.track_beads(frames, truth[0, :, :2], 64, calibration, follow=True, reference=0, device=device)
    found, seen = positions(table, 2), ~table["lost"][::2]
    assert_allclose(found[seen], (truth - truth[:, :1] + truth[0, 0])[seen], atol=0.12)
    assert np.ptp(found[seen, 0], axis=0).tolist() == [0, 0, 0]
    assert np.isnan(found[~seen]).all()
    assert table["reason"].reshape(-1, 2)[~seen].tolist() == [["absent", "reference"]] * 12


CENTERS = [(40, 40), (44, 130)]


def unlike_beads(depths, **noise):
    """The second looks as the first does 0.6 deeper."""
    return vl.simulate_beads((90, 170), [[(*CENTERS[0], z), (*CENTERS[1], z + 0.6)] for z in depths], **noise)


def test_each_bead_has_its_calibration(device, tmp_path):
    own = vl.calibrate_beads(unlike_beads(DEPTHS, photons=None), DEPTHS, CENTERS, 64)
    frames = unlike_beads([2.8, 4.1])
    expected = vl.track_beads(frames, CENTERS, calibration=own, device=device)
    assert_allclose(expected["z"], [2.8, 2.8, 4.1, 4.1], atol=0.02)
    vl.BeadCalibration.save_all(tmp_path / "all.npz", own)
    own[1].save(tmp_path / "one.npz")
    for given in [tmp_path / "all.npz", [own[0], tmp_path / "one.npz"]]:
        assert_equal(vl.track_beads(frames, CENTERS, calibration=given, device=device), expected)
    for words, call in [
        ("calibration: there are 2 for 3", lambda: vl.track_beads(frames, [*CENTERS, (9, 9)], calibration=own)),
        ("calibration: there are 0", lambda: vl.track_beads(frames, CENTERS, calibration=[])),
        ("reference: there is no bead 2", lambda: vl.track_beads(frames, CENTERS, reference=2)),
        ("2 beads", lambda: vl.BeadCalibration.load(tmp_path / "all.npz")),
        ("slice 0 .* 45,85", lambda: vl.calibrate_beads(np.zeros((3, 90, 170)), [1, 2, 3], (45, 85), 64)),
        ("window: 128 does not fit", lambda: vl.find_beads(frames)),
    ]:
        with pytest.raises((ValueError, OSError), match=words):
            call()


def test_repeated_depths_are_averaged():
    depths = np.r_[DEPTHS, np.linspace(5, 2, 21), DEPTHS]
    stack = vl.simulate_beads((64, 64), [[(32 + n % 3, 32, z)] for n, z in enumerate(depths)], 100)
    whole = vl.BeadCalibration(stack, depths)
    up, down, again = (vl.BeadCalibration(part, range(21)).profiles for part in np.split(stack, 3))
    assert_array_equal(whole.z, DEPTHS)
    assert_allclose(whole.profiles, (up + down[::-1] + again) / 3, rtol=1e-3)


@pytest.mark.parametrize("window", [48, 64, 128])
def test_beads_are_found_among_hot_pixels_and_dust(window):
    truth = [(70, 300, 2), (81, 75, 3), (150, 190, 4.5), (153, 240, 2.5), (230, 90, 3.5)]
    frame = vl.simulate_beads((300, 400), [[*truth, (10, 200, 3)]])[0].astype("u2")
    frame[220, 300] = 65535
    frame[240:243, 200:203] -= 30
    found = vl.find_beads(frame, window)
    assert_allclose(np.c_[found["y"], found["x"]], np.array(truth)[:, :2], atol=0.3)
    assert_allclose(found["clearance"][2:4], 50, atol=0.5)
    assert len(vl.find_beads(vl.simulate_beads((300, 400), [[NOWHERE]]), window)["y"]) == 0


def test_the_commands_from_centres_to_tracks(tmp_path, device):
    pandas = pytest.importorskip("pandas")
    frames = unlike_beads([2.8, 3.0, 3.3])
    frames[1, :, 90:] = 100
    np.save(tmp_path / "video.npy", frames)
    np.save(tmp_path / "stack.npy", unlike_beads(DEPTHS.repeat(2)))
    np.savetxt(tmp_path / "z.txt", DEPTHS.repeat(2))
    voxlane(tmp_path, "beads video.npy --find -w 64 -o beads.csv --preview found.png")
    done = voxlane(tmp_path, "calibrate stack.npy --z z.txt --centers beads.csv -w 64 -o cal.npz --preview cal.png")
    assert "2 beads in a window of 64 at 21 depths" in done.stderr
    line = f"beads video.npy --centers beads.csv --calibration cal.npz --follow --reference 0 --device {device} -o"
    assert "lost in 1 of 6 rows (absent: 1)" in voxlane(tmp_path, f"{line} t.csv --preview t.png").stderr
    voxlane(tmp_path, f"{line} t.parquet")
    centers = pandas.read_csv(tmp_path / "beads.csv")
    expected = vl.track_beads(frames, centers, None, tmp_path / "cal.npz", follow=True, reference=0, device=device)
    for table in [pandas.read_csv(tmp_path / "t.csv"), pandas.read_parquet(tmp_path / "t.parquet")]:
        assert table["reason"].fillna("").tolist() == ["", "", "", "absent", "", ""]
        assert_allclose(positions(table), positions(expected), 1e-12)
    assert ALARM in colours(tmp_path / "t.png") - colours(tmp_path / "found.png")
    refused(tmp_path, line.replace("reference 0", "reference 2") + " -", 2, "--reference", "no bead 2")
    refused(tmp_path, "beads video.npy --find --follow -w 64 -o -", 2, "--follow")
