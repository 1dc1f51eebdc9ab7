"""Drivers, cards and compilers that are not at hand, played by small libraries."""

import os
import shutil
import subprocess
import sys

import pytest
from process import python

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")

DRIVER = """
#include <string.h>
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) { return INIT; }
int cuGetErrorString(int status, const char **text) { *text = "news from the future"; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? ARCH / 10 : which == 76 ? ARCH % 10 : 1;
    return 0;
}
int cuDeviceGetName(char *name, int length, int device) { strcpy(name, "Card"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 1 << 30; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return 917; }
"""
COMPILER = """
int nvrtcVersion(int *major, int *minor) { *major = 12, *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int *archs) { archs[0] = 61, archs[1] = 77; return 0; }
"""


def library(path, source, **macros):
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", *flags, "-o", path], input=source, text=True, check=True)


def report(folder, arch=77, init=0, minors=(4, 4)):
    """What Voxlane says of the card, and of a job on it. No real compiler knows an sm_77."""
    library(folder / "libcuda.so", DRIVER, VERSION=12090, ARCH=arch, INIT=init)
    library(folder / "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12", COMPILER, MINOR=minors[0])
    library(folder / "toolkit/lib64/libnvrtc.so.12", COMPILER, MINOR=minors[1])
    code = """
print(vl.devices()[1])
try:
    vl.local(np.zeros(9), "max", 1, device="cuda")
except RuntimeError as error:
    print(error)
"""
    path = os.pathsep.join([str(folder / "site"), *sys.path])
    return python(code, LD_LIBRARY_PATH=str(folder), CUDA_PATH=str(folder / "toolkit"), PYTHONPATH=path).splitlines()


def test_a_status_of_a_newer_driver_is_an_error(tmp_path):
    device, error = report(tmp_path, init=987)
    assert "usable=False" in device
    assert "news from the future (status 987)" in error
    assert "cuDevicePrimaryCtxRetain: news from the future (status 917)" in report(tmp_path)[1]


def test_a_card_that_is_too_old_is_not_usable(tmp_path):
    device, error = report(tmp_path, arch=61)
    assert "usable=False" in device
    assert "sm_61 card, and Voxlane's kernels need sm_70" in error


@pytest.mark.parametrize("minors", [(0, 8), (2, 8), (8, 2)])
def test_the_newest_compiler_is_taken(tmp_path, minors):
    assert "usable=True, description='Card, 1 GiB, sm_77, NVRTC 12.8'" in report(tmp_path, minors=minors)[0]


def test_a_compiler_that_is_too_old_is_named(tmp_path):
    assert "NVRTC 12.0 is older than 12.1" in report(tmp_path, minors=(0, 0))[0]
