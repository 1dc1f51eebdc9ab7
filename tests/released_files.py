"""What users can have stored with 0.1.0. Running this with that version wrote the folder `released`, once."""

import json
import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import released_manual as manual
from released_manual import RELEASED, noise, summary

import voxlane as vl

FRAMES = noise((3, 24, 32), 256, "u1")
VOLUME = noise((1, 3, 4, 5), 999, "i2")
AFFINE = np.array([[0, -0.5, 0, 10], [0.25, 0, 0.1, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
PLACED = {"axes": "tzyx", "spacing": (1.5, float(np.hypot(2, 0.1)), 0.5, 0.25), "unit": "um", "time_unit": "s"}
IMAGES = ["placed.tif", "placed.ome.tif", "placed.zarr", "placed.ome.zarr"]
# Two chunks of the result, which compress to almost nothing.
LONG = np.arange(128, dtype="u1")[:, None, None].repeat(64, 1).repeat(64, 2)


def uses():
    """What each stored thing gives, when the current folder holds it."""
    beads = vl.simulate_beads((32, 32), [[(16.2, 15.7, 3.1)]], photons=None)

    def unpickled(name):
        return pickle.loads(Path(f"{name}.pickle").read_bytes())

    def plan(remap):
        return {"cells": remap.cells, "inverse": remap.inverse, "result": remap.resample(FRAMES, "max", device="cpu")}

    def calibration(known):
        return {"z": known.z, "profiles": known.profiles, **vl.track_beads(beads, (16, 16), calibration=known)}

    def features(found):
        return {name: getattr(found, name) for name in ("y", "x", "size", "angle", "response", "octave", "descriptors")}

    return {
        "chain.toml": lambda: vl.Pipeline.load("chain.toml", allow_code=True).run(FRAMES, device="cpu"),
        "loaded.pickle": lambda: unpickled("loaded").run(FRAMES, device="cpu"),
        "pipeline.pickle": lambda: unpickled("pipeline").run(FRAMES, device="cpu"),
        "plan.npz": lambda: plan(vl.Remap.load("plan.npz")),
        "plan.pickle": lambda: plan(unpickled("plan")),
        "calibration.npz": lambda: calibration(vl.BeadCalibration.load("calibration.npz")),
        "calibration.pickle": lambda: calibration(unpickled("calibration")),
        "features.npz": lambda: features(vl.Features.load("features.npz")),
        "features.txt": lambda: features(vl.Features.load("features.txt")),
        "features.pickle": lambda: features(unpickled("features")),
        "image.pickle": lambda: {"data": unpickled("image").data, "affine": unpickled("image").affine},
        "lazy.pickle": lambda: {"data": unpickled("lazy")[:], "affine": unpickled("lazy").affine},
    }


def _store():
    vl.write("background.tif", FRAMES[0] // 4)
    image = vl.Image(VOLUME, PLACED["axes"], PLACED["spacing"], "um", time_unit="s", affine=AFFINE)
    for name in IMAGES:
        vl.write(name, image)
    plan = vl.Remap.polar((24, 32), (9, 11), start=10)
    depths = np.linspace(2, 4, 9)
    calibration = vl.BeadCalibration(vl.simulate_beads((32, 32), [[(16, 16, z)] for z in depths], None), depths)
    features = vl.sift(vl.gaussian(FRAMES[0].repeat(4, 0).repeat(4, 1), 1.5, dtype="uint8"), 6)
    plan.save("plan.npz")
    calibration.save("calibration.npz")
    features.save("features.npz")
    features.save("features.txt")

    pipeline = vl.Pipeline().crop([0, 2], 4, 20, 20).subtract("median").abs().divide(FRAMES[1] + 1.0).scale(90)
    pipeline = pipeline.clip(0, 200).invert(200).gaussian(1).erode().dilate(1, "square").open().close(1.5)
    pipeline = pipeline.c("float pixel(float v, int y, int x, const float *p) { return v + p[0] * x; }", params=[2])
    pipeline = pipeline.stats(["mean", "p90"], method="lower").centroid().center().projections(4).radial_profile(3)
    # Both refer to their files, by names that must not depend on where this runs.
    with mock.patch("os.path.abspath", str), mock.patch("os.getcwd", str):
        loaded, lazy = vl.Pipeline.load("chain.toml", allow_code=True), vl.open("placed.tif")
    objects = {"plan": plan, "calibration": calibration, "features": features, "image": vl.read("placed.tif")}
    objects |= {"pipeline": pipeline.threshold("otsu").blobs(2, 4), "loaded": loaded, "lazy": lazy}
    for name, value in objects.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(value))


def interrupted():
    """Leaves `long.zarr.unfinished` in the current folder."""
    with np.testing.assert_raises(ZeroDivisionError):
        vl.local(long_input(), "max", 1, out="long.zarr", progress=lambda done, total: done < total or 1 / 0)


def long_input():
    np.save("long.npy", LONG)
    os.utime("long.npy", (10**9, 10**9))
    return vl.open("long.npy")


if __name__ == "__main__":
    os.chdir(RELEASED)
    _store()
    interrupted()
    os.remove("long.npy")
    answers = {name: summary("", use()) for name, use in uses().items()}
    for name in manual.EXAMPLES:
        os.chdir(tempfile.mkdtemp())
        answers[name] = manual.run_example(name)
    answers |= {line: manual.run_command(Path(tempfile.mkdtemp()), line) for line in manual.COMMANDS}
    lines = [f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items()]
    (RELEASED / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
