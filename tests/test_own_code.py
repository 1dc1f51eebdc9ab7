"""The user's own C in a pipeline."""

import pickle

import numpy as np
import pytest
from frame_samples import CROPPED, SIZE, VIDEO, same_tables, windows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import voxlane as vl

FRAME = """#include <math.h>

static void sum_rows(const float *pixels, int height, int width, float *sums) {
    for (int y = 0; y < height; y++) {
        sums[y] = 0;
        for (int x = 0; x < width; x++) sums[y] += pixels[y * width + x];
    }
}

void frame(const float *pixels, int height, int width, const float *params, float *out) {
    float sums[64];
    sum_rows(pixels, height, width, sums);
    for (int y = 0; y < height; y++) out[0] = fmaxf(out[0], sums[y]);
    out[1] = params[0] * sqrtf(pixels[width + 2]) + params[1];
}
"""
PIXEL = "float pixel(float value, int y, int x, const float *params) { return value * params[0] + 2 * y + x; }"
VALUES = windows(VIDEO).astype(float)


def expected_columns(values, first, second):
    values = values.reshape(-1, *SIZE)
    return values.sum(2).max(1), first * np.sqrt(values[:, 1, 2]) + second


def test_a_function_of_a_frame(device):
    for params in [(2, 5), (-1, 0.5)]:
        table = CROPPED.c(FRAME, ["peak", "root"], params).run(VIDEO, device=device)
        assert list(table) == ["frame", "window", "peak", "root"]
        assert table["peak"].dtype == "f4"
        assert_allclose([table["peak"], table["root"]], expected_columns(VALUES, *params), 1e-6)


def test_both_forms_between_other_steps(device):
    pipeline = CROPPED.c(PIXEL, params=[3]).gaussian(1).c(FRAME, ["peak", "root"], [2, 5]).stats("max")
    table = pipeline.run(VIDEO, device=device)
    y, x = np.indices(SIZE)
    values = ndimage.gaussian_filter(VALUES * 3 + 2 * y + x, 1, axes=(2, 3))
    assert_allclose([table["peak"], table["root"]], expected_columns(values, 2, 5), 1e-5)
    assert_allclose(table["max"], values.max((2, 3)).reshape(-1), 1e-5)


def test_two_functions_of_a_pixel_keep_their_own_names_and_parameters():
    ramp = np.tensordot([2, 1], np.indices(SIZE), 1)
    result = CROPPED.c(PIXEL, params=[3]).c(PIXEL, params=[-1]).run(VIDEO, device="cpu")
    assert_array_equal(result, -(VALUES * 3 + ramp) + ramp)


def test_code_from_a_file_is_pickled_as_text(tmp_path):
    (path := tmp_path / "mine.c").write_text(FRAME)
    pickled = pickle.dumps(CROPPED.c(path, ["peak", "root"], [2, 5]))
    path.unlink()
    expected = CROPPED.c(FRAME, ["peak", "root"], [2, 5]).run(VIDEO, device="cpu")
    same_tables(pickle.loads(pickled).run(VIDEO, device="cpu"), expected)


def test_an_error_points_at_the_users_line(tmp_path, device):
    (path := tmp_path / "mine.c").write_text(FRAME.replace("sums[y] = 0", "summs[y] = 0"))
    with pytest.raises(ValueError, match=r"mine\.c\D{1,7}5\b.*summs"):
        CROPPED.c(path, ["peak", "root"], [2, 5]).run(VIDEO, device=device)
    with pytest.raises(ValueError, match=r"\b3\b.*valeu"):
        CROPPED.c("\n\n" + PIXEL.replace("return value", "return valeu"), params=[1]).run(VIDEO, device=device)


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (ValueError, "frame", (PIXEL, ["peak"])),
        (ValueError, "pixel", (FRAME,)),
        (ValueError, "output", (FRAME, [])),
        (ValueError, "peak", (FRAME, ["peak", "peak"])),
        (ValueError, "window", (FRAME, ["peak", "window"])),
        (ValueError, "source: 'mine.c'.*Path", ("mine.c",)),
        (TypeError, "outputs: 2", (FRAME, 2)),
        (TypeError, "params: 'a'", (PIXEL, None, ["a"])),
    ],
)
def test_wrong_calls(error, words, arguments):
    with pytest.raises(error, match=words):
        vl.Pipeline().crop(0, 0, 8, 8).c(*arguments).run(VIDEO, device="cpu")
