"""Memory for files that are decoded in large pieces."""

import sys

import numpy as np
import pytest
from process import python
from stacks import save

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

SIDE, PIECE_MIB = 3900, 29
NAMES = ["deflate.tif", "a.zarr", "frames", "dicom"]
STATUS = "mib = lambda key: int(open('/proc/self/status').read().split(key + ':')[1].split()[0]) >> 10"


@pytest.fixture(scope="module", params=NAMES)
def pages(request, tmp_path_factory):
    """Pages of 29 MiB, of which page k is all k."""
    count = {"deflate.tif": 12, "dicom": 2}.get(request.param, 4)
    stack = np.broadcast_to(np.arange(count, dtype="u2")[:, None, None], (count, SIDE, SIDE))
    return save(tmp_path_factory.mktemp("pages") / request.param, stack)


def test_the_peak_does_not_grow_with_the_threads(pages, tmp_path):
    out = tmp_path / "out.zarr"
    code = f"""
{STATUS}
image = vl.open({str(pages)!r})
copy = vl.local(image, "max", size=(1, 1, 3), out={str(out)!r}, memory="32M", threads=16, device="cpu")
print(mib("VmHWM"), copy[:, -1, -1].tolist() == list(range(len(image))))
"""
    peak, is_right = python(code).split()
    assert is_right == "True"
    assert int(peak) < 32 + 150 + PIECE_MIB


def test_no_room_for_a_piece_is_an_error(pages, tmp_path):
    code = f"""
import resource
{STATUS}
image = vl.open({str(pages)!r})
vl.write({str(tmp_path / "first.npy")!r}, np.zeros((64, 1 << 14)), threads=1)
for room in (16, 44):
    resource.setrlimit(resource.RLIMIT_AS, ((mib("VmSize") + room) << 20, resource.RLIM_INFINITY))
    try:
        print(image[1, 0, 0] == 1)
    except MemoryError as error:
        print("memory" in str(error))
"""
    assert python(code, MALLOC_ARENA_MAX="1", VOXLANE_THREADS="1").split() == ["True", "True"]
