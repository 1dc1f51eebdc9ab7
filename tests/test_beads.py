"""Bead tracking on simulated frames."""

import pickle

import numpy as np
import pytest
from frame_samples import same_tables
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

DEPTHS = np.linspace(2, 7, 51)


def one_bead(y, x, z, **noise):
    return vl.simulate_beads((128, 128), np.stack(np.broadcast_arrays(y, x, z), -1).reshape(-1, 1, 3), **noise)


@pytest.fixture(scope="module")
def calibration():
    return vl.BeadCalibration(one_bead(64, 64, DEPTHS, photons=None), DEPTHS)


def test_the_simulator_repeats_with_its_seed():
    frames = one_bead(64, 64, [3, 4])
    assert (frames.shape, frames.dtype, one_bead(64, 64, 3, photons=None).dtype) == ((2, 128, 128), "u1", "f4")
    assert_array_equal(one_bead(64, 64, [3, 4]), frames)
    assert (one_bead(64, 64, [3, 4], seed=1) != frames).any()


def test_no_pull_toward_whole_pixels(device):
    steps = np.linspace(64, 65, 21)
    table = vl.track_beads(one_bead(steps, steps[::-1], 4, photons=None), (64, 64), device=device)
    assert list(table) == ["frame", "bead", "y", "x", "z", "lost", "reason"]
    assert_allclose([table["y"], table["x"]], [steps, steps[::-1]], 0, 0.02)
    assert np.isnan(table["z"]).all()
    assert table["lost"].tolist() == [False] * 21


def test_noisy_beads_between_the_slices(calibration, device):
    truth = np.random.default_rng(0).uniform([-6, -6, 2.5], [6, 6, 6.5], (30, 2, 3))
    truth[..., :2] += (centers := [(70, 80), (75, 230)])
    table = vl.track_beads(vl.simulate_beads((150, 310), truth), centers, 128, calibration, device=device)
    assert_array_equal([table["frame"], table["bead"]], np.indices((30, 2)).reshape(2, -1))
    assert not table["lost"].any()
    errors = np.column_stack([table[name] for name in "yxz"]) - truth.reshape(-1, 3)
    assert (np.sqrt((errors**2).mean(0)) < [0.06, 0.06, 0.02]).all()


def test_lost_beads_leave_the_others_alone(calibration, device):
    frames = vl.simulate_beads((128, 512), [[(64, 64, 4), (64, 220, 8.5), (64, 490, 4)]] * 2)
    frames[:, :, 300:428] = 100
    centers = [(64, 220), (64, 64), (64, 364), (64, 490), (-500, 9)]
    table = vl.track_beads(frames, centers, calibration=calibration, device=device)
    assert table["lost"].tolist() == [True, False, True, True, True] * 2
    assert table["reason"].tolist() == ["depth", "", "absent", "edge", "edge"] * 2
    assert np.isnan(table["z"][table["lost"]]).all()
    alone = vl.track_beads(frames, centers[1], calibration=calibration, device=device)
    for name in "yxz":
        assert_array_equal(table[name][1::5], alone[name])


def test_a_calibration_survives_a_file_and_a_pickle(calibration, tmp_path):
    frames, path = one_bead(63, 66, [3.33, 5.55]), tmp_path / "cal.npz"
    expected = vl.track_beads(frames, [(64, 64)], calibration=calibration, device="cpu")
    calibration.save(path)
    copies = [vl.BeadCalibration.load(path), pickle.loads(pickle.dumps(calibration))]
    for copy in copies:
        assert repr(copy) == "BeadCalibration(51 depths from 2 to 7, window 128)"
        assert_array_equal(copy.z, DEPTHS)
        assert_array_equal(copy.profiles, calibration.profiles)
    for given in [*copies, path]:
        same_tables(vl.track_beads(frames, {"y": [64], "x": [64]}, calibration=given, device="cpu"), expected)
    with pytest.raises(FileExistsError):
        calibration.save(path, overwrite=False)


def test_wrong_calls(calibration, tmp_path):
    frames = one_bead(64, 64, [3, 4, 5, 6, 7])
    for error, words, call in [
        (ValueError, r"centers: .*\(3,\)", lambda: vl.track_beads(frames, (1, 2, 3))),
        (ValueError, "centers: ", lambda: vl.track_beads(frames, (np.nan, 2))),
        (ValueError, "centers: .*row", lambda: vl.track_beads(frames, {"row": [1]})),
        (ValueError, "window: 0", lambda: vl.track_beads(frames, (64, 64), 0)),
        (ValueError, "64.*128|128.*64", lambda: vl.track_beads(frames, (64, 64), 64, calibration)),
        (TypeError, "calibration: .*ndarray", lambda: vl.track_beads(frames, (64, 64), 128, frames)),
        (FileNotFoundError, "none.npz", lambda: vl.track_beads(frames, (64, 64), 128, tmp_path / "none.npz")),
        (ValueError, "z: ", lambda: vl.BeadCalibration(frames, [1, 2, 3, 4])),
        (ValueError, "z: ", lambda: vl.BeadCalibration(frames, [1, 2, 2, 1, 1])),
        (ValueError, "stack: ", lambda: vl.BeadCalibration(frames[0], range(128))),
        (ValueError, "shape: 128", lambda: vl.simulate_beads(128, [[(1, 2, 3)]])),
        (ValueError, "positions: ", lambda: vl.simulate_beads((9, 9), [(1, 2)])),
    ]:
        with pytest.raises(error, match=words):
            call()
