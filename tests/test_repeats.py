"""A call that has been made before skips to its plan, and gives what a new one does."""

import inspect
import pickle

import numpy as np
import pytest

import voxlane as vl


def test_new_values_get_new_results():
    rng = np.random.default_rng(0)
    for shape, dtype in [((9, 11), "u1"), ((9, 11), "u1"), ((9, 11), "f8"), ((9, 11), ">f8"), ((11, 9), "f8")] * 2:
        values = (255 * rng.random(shape)).astype(dtype)
        for array in (values, values[::-1], np.asfortranarray(values)):
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(array, 1, "edge"), (3, 3))
            np.testing.assert_array_equal(vl.local(array, "max", size=3), windows.max((2, 3)))
            np.testing.assert_array_equal(vl.reduce(array, ["min", "max"], axis=1)["min"], array.min(1))
            assert vl.reduce(array, "max") == array.max()


def test_results_share_no_memory():
    first, second, third = (vl.gaussian(np.ones((5, 6), "f4"), 1) for _ in range(3))
    assert not np.shares_memory(first, second) and not np.shares_memory(second, third)


def test_arguments_that_only_compare_equal_are_told_apart():
    nothing = np.full((4, 5), np.nan)
    for fill in (0.0, -0.0, 0.0, -0.0):
        assert np.signbit(vl.local(nothing, "max", size=3, fill=fill)).all() == np.signbit(fill)
    vl.local(nothing, "max", size=(3, 3))
    with pytest.raises(TypeError, match="size"):
        vl.local(nothing, "max", size=(3.0, 3.0))


def test_a_list_that_has_changed_is_read_again():
    values, stats = np.arange(6.0), ["min"]
    assert vl.reduce(values, stats) == {"min": 0}
    stats[0] = "max"
    assert vl.reduce(values, stats) == {"max": 5}


def test_progress_is_printed_every_time(capsys):
    for _ in range(3):
        vl.local(np.ones((4, 5)), "max", size=3, progress=True)
        assert "100%" in capsys.readouterr().err


def test_the_functions_keep_their_names_and_keywords():
    assert pickle.loads(pickle.dumps(vl.local)) is vl.local
    assert "radius" in inspect.signature(vl.local).parameters
    assert vl.reduce(array=np.arange(4), stat="max") == 3
