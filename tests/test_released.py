"""What was written for 0.1.0, or stored with it, keeps working."""

import json
import shutil

import numpy as np
import pytest
import released_files as files
import released_manual as manual
from numpy.testing import assert_allclose, assert_array_equal

import voxlane as vl

ANSWERS = json.loads((manual.RELEASED / "answers.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(manual.RELEASED, tmp_path / "released"))
    return folder


def check(found, name):
    """Later releases may add results, but not change or drop one."""
    for key, expected in ANSWERS[name].items():
        assert found[key][:2] == expected[:2], key
        assert_allclose(found[key][2:], expected[2:], rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("name", files.uses())
def test_stored_things_give_what_they_gave(stored, name):
    assert ANSWERS[name]
    check(manual.summary("", files.uses()[name]()), name)


@pytest.mark.parametrize("name", files.IMAGES)
def test_stored_images_keep_their_geometry(stored, name):
    image = vl.read(name)
    assert_array_equal(image.data, files.VOLUME, strict=True)
    assert {key: getattr(image, key) for key in files.PLACED} == files.PLACED
    assert_array_equal(image.affine, files.AFFINE)


def test_an_unfinished_job_is_resumed_or_left_whole(stored):
    def contents():
        return {path: path.read_bytes() for path in (stored / "long.zarr.unfinished").rglob("*") if path.is_file()}

    before = contents()
    assert len(before) > 1
    try:
        result = vl.local(files.long_input(), "max", 1, out="long.zarr", resume=True)
    except ValueError as error:
        assert "resume" in str(error)
        assert contents() == before
    else:
        assert_array_equal(np.asarray(result), np.minimum(files.LONG + 1, 127))


@pytest.mark.parametrize("name", manual.EXAMPLES)
def test_the_examples_give_what_they_gave(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    check(manual.run_example(name), name)


@pytest.mark.parametrize("line", manual.COMMANDS)
def test_the_commands_give_what_they_gave(tmp_path, line):
    if manual.needs_ffmpeg(line):
        pytest.skip("needs ffmpeg")
    check(manual.run_command(tmp_path, line), line)
