import os
import shutil
import signal
from pathlib import Path

import pytest
from videos import FFMPEG, OTHER_FFMPEGS

import voxlane as vl


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, without a usable GPU")
    parser.addoption("--large", action="store_true", help="also run the tests that need about 8 GiB of memory")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    gpu = vl.devices()[1]
    if config.getoption("--require-gpu") and not gpu.usable:
        raise pytest.UsageError(f"--require-gpu: {gpu.description}")
    for item in items:
        if item.get_closest_marker("gpu") and not gpu.usable:
            item.add_marker(pytest.mark.skip(reason=gpu.description))
        if item.get_closest_marker("large") and not config.getoption("--large"):
            item.add_marker(pytest.mark.skip(reason="needs --large"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=[None, *OTHER_FFMPEGS], ids=lambda folder: folder or "PATH")
def each_ffmpeg(request, monkeypatch):
    """Videos are read by the ffmpeg on PATH, and then by that in each folder of VOXLANE_TEST_FFMPEG."""
    if not FFMPEG:
        pytest.skip("needs ffmpeg on PATH")
    if request.param:
        assert shutil.which("ffmpeg", path=request.param), f"VOXLANE_TEST_FFMPEG: {request.param} holds no ffmpeg"
        monkeypatch.setenv("PATH", request.param, os.pathsep)


@pytest.fixture
def data_dir():
    if not os.environ.get("VOXLANE_TEST_DATA"):
        pytest.skip("VOXLANE_TEST_DATA does not name a folder of real files")
    return Path(os.environ["VOXLANE_TEST_DATA"])
