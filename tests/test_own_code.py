"""The user's own C in a pipeline."""

import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from frame_samples import CROPPED, SIZE, VIDEO, same_tables, spots, windows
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
TRACKER = Path(__file__).parents[1] / "crates/voxlane/src/code/tests/tracker"
RESULTS = ["spots", "level", "y", "x", "area", "slope", "inliers"]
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


def frame(body, pixel="const float", result="float"):
    head = f"void frame({pixel} *pixels, int height, int width, const float *params, {result} *out)"
    return f"#include <stdint.h>\n#include <stdlib.h>\n{head} {{ {body} }}"


def test_a_program_of_several_files_gives_the_results_of_its_native_build(tmp_path, device):
    own = [TRACKER / name for name in ["main.c", "image.c", "spots.c"]]
    flags = ["-O2", "-ffp-contract=off", "-I", TRACKER / "include", "-lm"]
    subprocess.run(["cc", *own, *flags, "-o", tmp_path / "tracker"], check=True)
    video = spots((100, 70, 90))
    command = [tmp_path / "tracker", "70", "90", "0.875"]
    printed = subprocess.run(command, input=video.tobytes(), capture_output=True, check=True).stdout
    native = np.loadtxt(printed.decode().splitlines())
    assert native[:, 0].min() > 5
    assert len(np.unique(native[:, 5])) == len(video)

    pipeline = vl.Pipeline().c([*own, TRACKER / "frame.c"], RESULTS, [0.875], include_dirs=[TRACKER / "include"])
    table = pipeline.run(video, device=device)
    assert_array_equal(np.transpose([table[name] for name in RESULTS]), native, strict=True)


def test_headers_are_read_with_the_source(tmp_path, device):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "own.c").write_text('#include "my headers/first.h"\n' + frame("out[0] = value();"))
    (tmp_path / "my headers/first.h").write_text('#pragma once\n#define NEXT "second.h"\n#include NEXT\n')
    header, pickles = tmp_path / "my headers/second.h", []
    for value in [1, 2]:
        text = f'/* µm */\r\n#include "../my headers/first.h"\r\nstatic int value(void) {{ return {value}; }}'
        header.write_bytes(text.encode("latin-1"))
        pickles.append(pickle.dumps(vl.Pipeline().c(tmp_path / "own.c", "value")))
    header.write_text("\nstatic int value(void) { return absent; }")
    with pytest.raises(ValueError, match=r"second\.h:2: .*absent"):
        vl.Pipeline().c(tmp_path / "own.c", "value").run(VIDEO, device=device)
    header.unlink()
    assert [pickle.loads(own).run(VIDEO, device=device)["value"][0] for own in pickles] == [1, 2]
    with pytest.raises(ValueError, match=r"first\.h:3: .*second\.h.*include_dirs"):
        vl.Pipeline().c(tmp_path / "own.c", "value").run(VIDEO, device=device)
    with pytest.raises(ValueError, match=r"include_dirs: .*nowhere is not a folder"):
        vl.Pipeline().c(FRAME, "value", include_dirs=tmp_path / "nowhere")


def test_a_pipeline_file_names_the_sources_and_their_headers(tmp_path):
    shutil.copytree(TRACKER, tmp_path / "src")
    names = [f"src/{path.name}" for path in TRACKER.glob("*.c")]
    keys = f"file = {names}\ninclude_dirs = 'src/include'\noutputs = {RESULTS}\nparams = [0.5]\nheap = '1M'"
    (tmp_path / "chain.toml").write_text(f"version = 1\n[[step]]\nop = 'c'\n{keys}")
    loaded = vl.Pipeline.load(tmp_path / "chain.toml", allow_code=True)
    built = vl.Pipeline().c([str(tmp_path / name) for name in names], RESULTS, [0.5], include_dirs=TRACKER / "include")
    same_tables(loaded.run(VIDEO, device="cpu"), built.run(VIDEO, device="cpu"))
    with (tmp_path / "src/include/tracker.h").open("a") as header:
        header.write("\n")
    with pytest.raises(ValueError, match="changed"):
        pickle.loads(pickle.dumps(loaded))


@pytest.mark.parametrize(
    ("pixel", "result", "gain", "misfits"),
    [
        ("const unsigned char", "float", 1, [256, -1, 0.5, np.nan, 2**24]),
        ("uint16_t", "double", 257, [65536, -np.inf, 1e-30]),
        ("float", "double", 0.25, []),
    ],
)
def test_the_source_declares_the_types(device, pixel, result, gain, misfits):
    writes = "" if "const" in pixel else "pixels[0] = 0;"
    source = frame(
        f"for (int i = 0; i < height * width; i++) out[0] += pixels[i]; out[0] /= 3; {writes}", pixel, result
    )
    pipeline = vl.Pipeline().c(source, "third").c(source, "again")
    video = VIDEO * np.float32(gain)
    video[0, 0, :2] = 0, 255 * gain
    before = video.copy()
    table = pipeline.run(video, device=device)
    expected = video.sum((1, 2), float).astype("f8" if result == "double" else "f4") / 3
    assert_array_equal([table["third"], table["again"]], [expected, expected], strict=True)
    assert_array_equal(video, before)
    for misfit in misfits:
        video[-1, -1, -1] = misfit
        with pytest.raises(ValueError, match=r"whole numbers from 0 to \d+, but one is .*declare them as float"):
            pipeline.run(video, device=device)


def test_the_heap_is_bounded_and_starts_empty(device):
    source = frame("char *leak = malloc(params[0]); out[0] = leak[(int)params[0] - 1] = 7;")
    frames = np.zeros((300, 4, 4), "u1")
    assert (vl.Pipeline().c(source, "n", [900_000], heap="1M").run(frames, device=device)["n"] == 7).all()
    with pytest.raises(ValueError, match=r'heap: .*1954K, but its heap has 1024K.*heap="4M"'):
        vl.Pipeline().c(source, "n", [2_000_000], heap=2**20).run(frames, device=device)
    with pytest.raises(ValueError, match=r"heap: .*is not a size"):
        vl.Pipeline().c(source, "n", heap="large")


def test_state_is_refused_even_after_a_dark_start(device):
    source = frame("static float before; out[0] = pixels[0] - before; before = pixels[0];")
    with pytest.raises(ValueError, match=r"carries state from one frame to the next.*`before`"):
        vl.Pipeline().c(source, "change").run(np.concatenate([np.zeros((50, 70, 90), "u1"), VIDEO]), device=device)
    with pytest.raises(ValueError, match="carries state"):
        list(vl.Pipeline().c(source, "change").run(iter(VIDEO), device=device))


@pytest.mark.parametrize(
    ("error", "words", "arguments"),
    [
        (ValueError, "frame", (PIXEL, ["peak"])),
        (ValueError, "pixel", (FRAME,)),
        (ValueError, "output", (FRAME, [])),
        (ValueError, "peak", (FRAME, ["peak", "peak"])),
        (ValueError, "window", (FRAME, ["peak", "window"])),
        (ValueError, "source: 'mine.c'.*Path", ("mine.c",)),
        (ValueError, "source: there is none", ([], ["peak"])),
        (FileNotFoundError, "absent.c", ([FRAME, "absent.c"], ["peak"])),
        (TypeError, "outputs: 2", (FRAME, 2)),
        (TypeError, "params: 'a'", (PIXEL, None, ["a"])),
    ],
)
def test_wrong_calls(error, words, arguments):
    with pytest.raises(error, match=words):
        vl.Pipeline().crop(0, 0, 8, 8).c(*arguments).run(VIDEO, device="cpu")
