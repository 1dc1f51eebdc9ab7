"""`voxlane local`, `demo` and `devices`, against brute-force NumPy."""

import os
import shlex
import signal
import subprocess
import time

import nibabel as nib
import numpy as np
import pytest
from command import COMMAND, contents, refused, voxlane
from PIL import Image

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")

LONG_JOB = ["local", "long.npy", "-r", "40", "-s", "median", "-o", "out.npy", "--device", "cpu", "--threads", "1"]


def ball(radii):
    """The footprint of a ball with these radii, in voxels."""
    offsets = np.ogrid[tuple(slice(-int(r + 1e-3), int(r + 1e-3) + 1) for r in radii)]
    return sum((d / r) ** 2 for d, r in zip(offsets, radii, strict=True)) <= 1 + 1e-6


def windows(array, footprint, **padding):
    """The values around every voxel, along a new last axis. Those beyond the edge are NaN, unless padded."""
    margins = [(side // 2, side // 2) for side in footprint.shape]
    padded = np.pad(array.astype("f8"), margins, **(padding or {"constant_values": np.nan}))
    return np.lib.stride_tricks.sliding_window_view(padded, footprint.shape)[..., footprint]


def save(path, array, affine=None, unit="mm"):
    image = nib.Nifti1Image(array.T, np.diag([0.5, 1, 2, 1]) if affine is None else affine)
    image.header.set_xyzt_units(unit)
    image.to_filename(path)


def load(path):
    return np.asarray(nib.load(path, mmap=False).dataobj).T


@pytest.fixture
def scan(tmp_path):
    """Two time points with a spacing of 2 x 1 x 0.5 mm, saved as scan.nii."""
    array = np.random.default_rng(0).integers(-500, 500, (2, 6, 9, 12)).astype("i2")
    save(tmp_path / "scan.nii", array)
    return array


def test_ball_statistics_of_a_real_ct(tmp_path, data_dir, device):
    source = data_dir.resolve() / "real/ct_head_phantom.nii.gz"
    line = f"local --radius 6mm --stat median,std -o ct_{{stat}}.nii.gz --preview ct.png --device {device}"
    assert f"on {device}" in voxlane(tmp_path, line, source).stderr

    original, voxels = nib.load(source), load(source)
    median, std = load(tmp_path / "ct_median.nii.gz"), load(tmp_path / "ct_std.nii.gz")
    footprint = ball([6 / float(step) for step in original.header.get_zooms()[::-1]])
    offsets = np.argwhere(footprint) - np.array(footprint.shape) // 2
    samples = np.random.default_rng(0).integers(0, voxels.shape, (500, 3))
    for voxel in [(0, 0, 0), tuple(np.array(voxels.shape) - 1), *map(tuple, samples)]:
        around = offsets + voxel
        values = voxels[tuple(around[((around >= 0) & (around < voxels.shape)).all(axis=1)].T)]
        values = values.astype("f4").astype("f8")
        assert median[voxel] == np.float32(np.median(values))
        assert std[voxel] == pytest.approx(values.std(), rel=1e-6)
    for name in ["ct_median.nii.gz", "ct_std.nii.gz"]:
        result = nib.load(tmp_path / name)
        np.testing.assert_array_equal(result.affine, original.affine)
        assert result.header.get_xyzt_units() == original.header.get_xyzt_units()
    assert Image.open(tmp_path / "ct.png").width > 900


@pytest.mark.parametrize(
    ("flags", "footprint"),
    [
        ("--radius 2", ball([2, 2, 2])[None]),
        ("--radius 2mm", ball([1, 2, 4])[None]),
        ("--radius 2000um", ball([1, 2, 4])[None]),
        ("--radius 1,2,3", ball([1, 2, 3])[None]),
        ("--radius 4mm,0.1cm,1mm", ball([2, 1, 2])[None]),
        ("--radius 1mm --axes yx", ball([1, 2])[None, None]),
        ("--radius 1,3 --axes -1,-2", ball([3, 1])[None, None]),
        ("--radius 1,2mm,2mm --axes t,y,x", ball([1, 2, 4])[:, None]),
        ("--size 3", np.ones((1, 3, 3, 3), bool)),
        ("--size 1,3,5", np.ones((1, 1, 3, 5), bool)),
        ("--footprint corner.npy", np.arange(27).reshape(1, 3, 3, 3) < 14),
    ],
)
def test_windows(tmp_path, scan, flags, footprint):
    np.save(tmp_path / "corner.npy", np.arange(27).reshape(3, 3, 3) < 14)
    voxlane(tmp_path, f"local scan.nii {flags} --stat sum -o sum.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "sum.npy"), np.nansum(windows(scan, footprint), axis=-1))


def test_border_ddof_and_method(tmp_path, scan, device):
    flags = f"--border constant --cval -7 --ddof 1 --method lower --device {device} --threads 1 --memory 32M"
    voxlane(tmp_path, f"local scan.nii -r 1 -s var,p12.5 -o {{stat}}.nii {flags}")
    values = windows(scan, ball([1, 1, 1])[None], constant_values=-7)
    np.testing.assert_allclose(load(tmp_path / "var.nii"), values.var(axis=-1, ddof=1), rtol=1e-6)
    np.testing.assert_array_equal(load(tmp_path / "p12.5.nii"), np.percentile(values, 12.5, axis=-1, method="lower"))


def test_one_mask_serves_every_time_point(tmp_path, scan, device):
    mask = scan[0] > -200
    save(tmp_path / "mask.nii.gz", mask.astype("u1"))
    line = f"local scan.nii -r 1 -s sum --mask mask.nii.gz --fill -1 -o sum.npy -qf --device {device}"
    assert voxlane(tmp_path, line).stderr == ""
    sums = np.nansum(windows(scan * mask, ball([1, 1, 1])[None]), axis=-1)
    np.testing.assert_array_equal(np.load(tmp_path / "sum.npy"), np.where(mask, sums, -1))

    save(tmp_path / "mask.nii.gz", mask.astype("u1"), np.diag([-0.4, 1, 2, 1]))
    refused(tmp_path, line, 2, "--mask", "affine differs", "resample")


@pytest.mark.parametrize(("rule", "middle"), [("omit", 1), ("propagate", np.nan)])
def test_nan_rules(tmp_path, rule, middle):
    np.save(tmp_path / "line.npy", [1, 1, np.nan, 1, 1, 1, 1])
    voxlane(tmp_path, f"local line.npy -r 1 -s mean --nan {rule} -o mean.npy --preview line.png")
    np.testing.assert_array_equal(np.load(tmp_path / "mean.npy"), [1, middle, middle, middle, 1, 1, 1])


def test_doubtful_lengths_get_a_warning_or_an_error(tmp_path, scan):
    assert "one voxel" in voxlane(tmp_path, "local scan.nii -r 3um -s max -o a.npy").stderr
    save(tmp_path / "bare.nii", scan, unit="unknown")
    assert "taken to be in mm" in voxlane(tmp_path, "local bare.nii -r 2mm -s max -o b.npy").stderr
    refused(tmp_path, "local a.npy -r 2mm -s max -o c.npy", 2, "--radius", "no unit")


@pytest.mark.parametrize(
    ("flags", "phrases"),
    [
        ("-s mean --radius -1", ["--radius", "-1"]),
        ("-s mean --radius -3mm", ["--radius", "-3mm"]),
        ("-s mean --radius nan", ["--radius", "nan"]),
        ("-s mean --radius 1e9", ["--radius"]),
        ("-s mean --radius 1e300m", ["--radius"]),
        ("-s mean --radius 3in", ["--radius", "unknown unit"]),
        ("-s mean --radius 1,2,3,4", ["--radius", "tzyx", "--axes"]),
        ("-s mean --radius 1,2,2mm", ["--radius", "mixes"]),
        ("-s mean --radius 2mm --axes t,x", ["--radius", "axis t"]),
        ("-s mean --size 0", ["--size"]),
        ("-s mean --size 99999999999", ["--size"]),
        ("-s mean", ["--radius", "--size", "--footprint"]),
        ("-s mean -r 1 --size 3", ["--radius", "--size"]),
        ("-r 1 -s meen", ["--stat", "meen", "median"]),
        ("-r 1 -s p101", ["--stat", "p101"]),
        ("-r 1 -s min,max", ["--output", "{stat}"]),
        ("-r 1 -s min,min", ["--stat", "twice"]),
        ("-r 1 -s mean --mask small.npy", ["--mask"]),
        ("-r 1 -s mean --axes c", ["--axes", "tzyx"]),
        ("-r 1 -s mean --cval 1", ["--cval", "--border constant"]),
        ("-r 1 -s mean --border zero", ["--border", "reflect"]),
        ("-r 1 -s max --fill 0.5", ["--fill", "0.5"]),
        ("-r 1 -s mean --memory lots", ["--memory", "2G"]),
        ("-r 1 -s mean --threads 0", ["--threads"]),
        ("-r 1 -s mean --device tpu", ["--device", "cuda"]),
        ("-r 1 -s mean --preview scan.nii --force", ["--preview", ".png"]),
    ],
)
@pytest.mark.usefixtures("scan")
def test_a_wrong_call_is_explained(tmp_path, flags, phrases):
    np.save(tmp_path / "small.npy", np.ones((2, 2, 2), bool))
    refused(tmp_path, f"local scan.nii -o out.nii.gz {flags}", 2, *phrases)


def test_outputs_appear_together_and_spare_the_inputs(tmp_path, scan):
    np.save(tmp_path / "max.npy", scan > 0)
    line = "local scan.nii -r 1 -s min,max -o {stat}.npy --preview a.png"
    refused(tmp_path, line, 1, "max.npy", "--force")
    refused(tmp_path, f"{line} --force --mask max.npy", 2, "would replace an input")
    refused(tmp_path, f"{line} --force --device cuda:999", 1)
    voxlane(tmp_path, f"{line} --force")
    assert sorted(contents(tmp_path)) == ["a.png", "max.npy", "min.npy", "scan.nii"]


def test_the_preview_keeps_a_ball_round(tmp_path):
    z, y, x = np.ogrid[-20:20:2, -20:20, -20:20:0.5]
    save(tmp_path / "ball.nii", (z**2 + y**2 + x**2 < 15**2).astype("u1"))
    voxlane(tmp_path, "local ball.nii -r 1 -s sum -o sum.npy --preview ball.png")
    pixels = np.asarray(Image.open(tmp_path / "ball.png"), int)
    yellow = np.abs(pixels - [253, 231, 37]).sum(axis=-1) < 10
    rows = np.flatnonzero(yellow.sum(axis=1) > 20)
    discs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    assert len(discs) == 3
    for disc in discs:
        assert len(disc) == pytest.approx(yellow[disc].any(axis=0).sum(), rel=0.15)


@pytest.fixture
def start_long_job(tmp_path):
    """Starts a job that would take minutes, and kills it if the test leaves it running."""
    np.save(tmp_path / "long.npy", np.random.default_rng(0).random((128, 128, 128), "f4"))
    jobs = []

    def start(stderr):
        jobs.append(subprocess.Popen([*COMMAND, *LONG_JOB], cwd=tmp_path, stderr=stderr))
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.wait()


@posix_only
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_job_and_leaves_nothing(tmp_path, start_long_job, number, status):
    job = start_long_job(subprocess.PIPE)
    while job.poll() is None and not list(tmp_path.glob("*.part")):
        time.sleep(0.01)
    time.sleep(0.1)
    job.send_signal(number)
    assert job.communicate(timeout=10)[1] == b"interrupted\n"
    assert job.returncode == status
    assert list(contents(tmp_path)) == ["long.npy"]


@posix_only
def test_long_work_shows_a_bar_on_a_terminal(start_long_job, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    start_long_job(terminal)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as output:
        assert b"local [" in output.read(4096)


def test_the_demo_prints_a_command_that_repeats_it(tmp_path):
    printed = voxlane(tmp_path, "demo", "my demo").stdout
    folder = tmp_path / "my demo"
    made = contents(folder)
    assert {"local.png", "reduce.png", "regions.png", "phantom_std.nii.gz", "projection_median.tif"} < set(made)
    medians = np.loadtxt(folder / "parts.csv", delimiter=",", skiprows=1)[:, 1]
    np.testing.assert_allclose(medians, [1000, 200, -150, -150, 600, 450, -1000], atol=20)
    assert {"frames.png", "calibrate.png", "beads.png", "spots.csv", "remap.png", "radar.tif"} < set(made)
    assert {"gaussian.png", "sift.png", "match.png", "pebbles.npz"} < set(made)
    pairs = np.loadtxt(folder / "matches.csv", delimiter=",", skiprows=1)[:, 3:].reshape(-1, 2, 2) - (150, 200)
    assert abs(np.median(np.divide(*np.linalg.norm(pairs, axis=2).T)) - 0.8) < 0.01
    depths = np.genfromtxt(folder / "tracks.csv", delimiter=",", names=True)["z"]
    np.testing.assert_allclose([depths[:3], depths[-3:]], [[3, 3.8, 4.6], [3.5, 4.3, 5.1]], atol=0.15)
    air = np.s_[:4, :10, :10]
    assert load(folder / "phantom_median.nii.gz")[air].std() < load(folder / "phantom.nii.gz")[air].std() / 3

    (folder / "phantom_median.nii.gz").unlink()
    (line,) = [line for line in printed.splitlines() if line.startswith("  voxlane local")]
    voxlane(tmp_path, "", *shlex.split(line)[1:])
    assert contents(folder)["phantom_median.nii.gz"] == made["phantom_median.nii.gz"]
    assert voxlane(tmp_path, "demo --quiet", "my demo").stdout == ""


def test_the_demo_spares_a_users_own_phantom(tmp_path, scan):
    save(tmp_path / "phantom.nii.gz", scan)
    refused(tmp_path, "demo .", 2, "--force")


def test_devices_help_and_version(tmp_path):
    cpu, gpu, *_ = voxlane(tmp_path, "devices").stdout.splitlines()
    assert (cpu.split()[:2], gpu.split()[0]) == (["cpu", "usable"], "cuda:0")
    assert voxlane(tmp_path, "--version").stdout.startswith("voxlane ")
    assert "--radius" in voxlane(tmp_path, "local --help").stdout
    assert "Usage: voxlane" in voxlane(tmp_path, "", status=2).stderr
