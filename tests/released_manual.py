"""Runs the examples of the released manual, and sums up what they give."""

import csv
import gzip
import io
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
from command import voxlane

import voxlane as vl

RELEASED = Path(__file__).parent / "released"
_MANUAL = (RELEASED / "manual.md").read_text()
EXAMPLES = dict(re.findall(r"## ([^\n]*)\n\n```python\n(.*?)```", _MANUAL, re.DOTALL))
COMMANDS = _MANUAL.partition("```sh\n")[2].partition("```")[0].splitlines()
GEOMETRY = {"spacing": (2.0, 1.0, 1.0), "unit": "mm"}


def noise(shape, top, dtype):
    """The same in every version of NumPy."""
    return np.random.RandomState(len(shape)).randint(0, top, shape).astype(dtype)


def summary(name, value):
    """Each array in `value` as its shape, its type, and two sums that depend on its values and their order."""
    if isinstance(value, vl.Features):
        value = {"y": value.y, "x": value.x, "size": value.size}
    if isinstance(value, dict):
        return {key: own for part in value for key, own in summary(f"{name}.{part}", value[part]).items()}
    if not isinstance(value, np.ndarray | vl.Image | vl.LazyImage) or name.startswith("_"):
        return {}
    if (array := np.asarray(value)).dtype.kind in "UO":
        return {}
    numbers = np.nan_to_num(array.astype(float).ravel(), nan=-1)
    weights = 1 + np.arange(numbers.size) % 7
    return {name: [list(array.shape), array.dtype.name, float(np.abs(numbers).sum()), float(np.abs(numbers) @ weights)]}


def run_example(name):
    """In the current folder."""
    vl.write("t1.nii.gz", noise((10, 20, 24), 999, "i2"), **GEOMETRY)
    exec(EXAMPLES[name], variables := {})
    # Dask's random numbers are not promised to stay.
    return {} if name.startswith("dask") else summary("", variables)


def _picture():
    return vl.gaussian(noise((30, 40), 256, "u1").repeat(4, 0).repeat(4, 1), 1.5, dtype="uint8", device="cpu")


def _dicom(folder):
    import pydicom.examples

    (folder / "ct_folder").mkdir()
    pydicom.examples.ct.save_as(folder / "ct_folder/1.dcm")


def _inputs(folder, line):
    """Writes the files that a command names."""
    volume, series = noise((10, 20, 24), 999, "i2"), noise((6, 10, 20, 24), 999, "i2")
    labels = (np.arange(volume.size) // 500 % 4).astype("u1").reshape(volume.shape)
    words = set(shlex.split(line.split(" -o ")[0])[: 3 if " convert " in line else None])
    images = {
        **dict.fromkeys(["t1.nii.gz", "ct.nii.gz", "scan.nii.gz", "big.zarr", "huge.tif", "cells.ome.zarr"], volume),
        **dict.fromkeys(["seg.nii.gz", "brain.nii.gz"], labels),
    }
    for name in images.keys() & words:
        vl.write(folder / name, images[name], **GEOMETRY)
    for name in {"bold.nii", "bold.nii.gz"} & words:
        vl.write(folder / name, series, axes="tzyx", spacing=(1, 2, 1, 1), unit="mm")
    for name in {"stack.tif", "video.tif", "frames.tif"} & words:
        vl.write(folder / name, volume, axes="tyx")
    if "calibrat" in line or " beads " in line:
        beads = [[(256, 300, z), (64.3, 80.2, z), (300.4, 211.8, z)] for z in np.arange(1, 3.05, 0.1)]
        stack = vl.simulate_beads((384, 384), beads, photons=None)
        vl.write(folder / ("video.tif" if " beads " in line else "stack.tif"), stack, axes="tyx")
        if "--calibration" in line:
            vl.BeadCalibration(stack[:, 192:320, 236:364], np.arange(1, 3.05, 0.1)).save(folder / "cal.npz")
    if "plan.npz" in words:
        vl.Remap.polar((20, 24), (30, 30)).save(folder / "plan.npz")
    if "video.mp4" in words:
        vl.write(folder / "still.png", _picture())
        film = "ffmpeg -v error -loop 1 -i still.png -frames:v 2 -c:v mpeg4 video.mp4"
        subprocess.run(film.split(), cwd=folder, check=True)
    if "ct_folder" in words:
        _dicom(folder)
    (folder / "run7").mkdir()
    for number in (1, 2, 10):
        vl.write(folder / f"run7/green_{number}.png", volume[number - 1].astype("u2"))
    for name, picture in [("a.png", _picture()), ("b.png", np.rot90(_picture())), ("photo.png", _picture())]:
        vl.write(folder / name, picture)
    vl.write(folder / "slide.tif", _picture())
    for name in ("stack.npy", "sweeps.npy", "more.npy"):
        np.save(folder / name, volume)
    np.save(folder / "undistort.npy", np.indices((20, 24)) * 0.9)
    (folder / "video.raw").write_bytes(noise((2, 512, 512), 256, "u1").tobytes())
    if "dump.bin" in words:
        (folder / "dump.bin").write_bytes(bytes(512) + noise((1024, 1280), 4096, "<u2").tobytes())
    (folder / "sweep.csv.gz").write_bytes(gzip.compress(b"1,2,3\n4,5,6\n"))
    (folder / "boxes.csv").write_text("start_y,start_x,stop_y,stop_x\n0,0,8,8\n4,6,20,24\n")
    (folder / "beads.csv").write_text("y,x\n64,80\n300,212\n")
    (folder / "clean.toml").write_text('version = 1\n[[step]]\nop = "gaussian"\nsigma = 1\n')
    blobs = '[[step]]\nop = "threshold"\nvalue = 150\n[[step]]\nop = "blobs"\nkeep = 2\n'
    (folder / "chain.toml").write_text((folder / "clean.toml").read_text() + blobs)


def _table(text):
    header, *rows = csv.reader(io.StringIO(text))
    numbers = {"": "nan", "true": "1", "false": "0"}
    return {name: np.array([float(numbers.get(row[i], row[i])) for row in rows]) for i, name in enumerate(header)}


def _result(path):
    if path.suffix == ".csv":
        return _table(path.read_text())
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return {name: np.array(column) for name, column in pyarrow.parquet.read_table(path).to_pydict().items()}
    return dict(np.load(path)) if path.suffix == ".npz" else vl.read(path)


def run_command(folder, line):
    _inputs(folder, line)
    words, before = shlex.split(line)[1:], set(folder.iterdir())
    printed = voxlane(folder, "", *words).stdout
    new = {path.name: path for path in set(folder.iterdir()) - before}
    if "--preview" in words:
        assert vl.read(new.pop(words[words.index("--preview") + 1])).shape[-1] in (3, 4)
    if "video.mp4" in words:
        # Its values depend on the encoder.
        return {name: [] for name in new}
    results = {name: _result(path) for name, path in new.items()}
    return summary("", results | ({"printed": _table(printed)} if printed and words[0] != "info" else {}))


def needs_ffmpeg(line):
    return "video.mp4" in line and not shutil.which("ffmpeg")
