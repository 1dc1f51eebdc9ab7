"""Every real file has the shape, type, spacing and values that its reference reader found."""

import json

import numpy as np
import pytest

import voxlane as vl

FASTEST_FIRST = ("nibabel", "pynrrd")
"""The readers whose axes are the reverse of ours."""


def check(entry, image):
    order = -1 if entry["reader"] in FASTEST_FIRST and "slowest" not in entry.get("note", "") else 1
    assert image.shape == tuple(entry["shape"][::order])
    values = image.data[~np.isnan(image.data)].astype("f8")
    # Decoders of JPEG round in their own ways.
    is_jpeg = "jpeg_strips" in entry["path"] or entry["path"].endswith(".jpg")
    assert [values.min(), values.max()] == pytest.approx([entry["min"], entry["max"]], rel=1e-6)
    assert values.sum() == pytest.approx(entry["sum"], rel=2e-3 if is_jpeg else 1e-6)
    spacing = entry.get("spacing")
    if isinstance(spacing, dict):
        own = dict(zip(image.axes, image.spacing, strict=True))
        assert spacing.pop("unit", image.unit) == image.unit
        assert {key: own[key] for key in spacing} == pytest.approx(spacing, rel=1e-5)
    elif spacing:
        assert image.spacing == pytest.approx(spacing[::order], rel=1e-5)


def test_every_file_agrees_with_the_manifest(data_dir):
    manifest = json.loads((data_dir / "manifest.json").read_text())
    entries = [entry for entry in manifest if "sum" in entry and not entry["path"].endswith((".mov", ".raw"))]
    assert len(entries) > 70
    for entry in entries:
        try:
            check(entry, vl.read(data_dir / entry["path"]))
        except AssertionError as error:
            raise AssertionError(entry["path"]) from error
