"""Series, levels and labels mean the same in Python and in the command."""

import json
import pickle

import nibabel
import numpy as np
import PIL.Image
import pytest
import tifffile
from command import refused, voxlane

import voxlane as vl

VALUES = np.arange(48, dtype="u2").reshape(6, 8)
LABELS = (VALUES // 12).astype("u1")


@pytest.fixture
def both(tmp_path):
    np.savez(tmp_path / "both.npz", raw=VALUES, cells=LABELS)
    return tmp_path / "both.npz"


def test_several_images_are_listed_and_picked(both):
    with pytest.raises(ValueError, match=r'(?s)^series: .*2 images.*0: "raw" \(6 x 8 of u16\).*1: "cells"'):
        vl.open(both)
    for series in (1, "1", "cells", "/cells"):
        assert np.array_equal(pickle.loads(pickle.dumps(vl.open(both, series=series))), LABELS)
    with pytest.raises(ValueError, match=r'^series: "nuclei" is not in'):
        vl.open(both, series="nuclei")
    assert '1: "cells"' in voxlane(both.parent, "info both.npz").stdout
    listed = json.loads(voxlane(both.parent, "info both.npz --json").stdout)["series"]
    assert [own["name"] for own in listed] == ["raw", "cells"]


def test_the_command_picks_for_each_file(both):
    line = "regions both.npz --labels both.npz --stat max -o - --series raw"
    refused(both.parent, line, 2, "--series labels=")
    assert voxlane(both.parent, line, "--series", "labels=cells").stdout.split() == [
        '"label","max"',
        "1,23",
        "2,35",
        "3,47",
    ]
    refused(both.parent, f"{line} --series mask=0", 2, "no mask file")


def test_a_number_that_is_another_name_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", **{"1": VALUES, "2": LABELS})
    with pytest.raises(ValueError, match="as /1"):
        vl.open(tmp_path / "a.npz", series=1)
    assert np.array_equal(vl.read(tmp_path / "a.npz", series="/1"), VALUES)


def test_a_plain_file_has_one_image_and_one_level(tmp_path):
    np.save(path := tmp_path / "a.npy", VALUES)
    assert vl.open(path, series=0, level=0).levels == 1
    for wish in ("series", "level"):
        with pytest.raises(ValueError, match=f"^{wish}: "):
            vl.open(path, **{wish: 1})


def test_a_palette_picture_gives_its_indices_however_it_is_passed(tmp_path):
    picture = PIL.Image.fromarray(LABELS)
    picture.putpalette([9, 9, 9, 128, 0, 0, 128, 128, 0, 128, 0, 128])
    picture.save(path := tmp_path / "labels.png")
    assert vl.read(path).shape == (6, 8, 3)
    for given in (path, vl.open(path), vl.read(path), vl.read(path, labels=True), vl.read(path).sel(x=slice(None))):
        assert vl.regions(VALUES, "max", labels=given)["max"].tolist() == [23, 35, 47]
        assert vl.reduce(VALUES, "min", mask=given) == 12


def test_an_image_in_memory_needs_its_file_no_more(tmp_path):
    picture = PIL.Image.fromarray(LABELS)
    picture.putpalette([9, 9, 9, 128, 0, 0, 128, 0, 0, 128, 0, 128])
    picture.save(tmp_path / "a.png")
    scaled = nibabel.Nifti1Image(np.array([0, 1, 2, 7], "f4")[LABELS].T, None)
    scaled.set_data_dtype("u1")
    nibabel.save(scaled, tmp_path / "a.nii")
    for path in list(tmp_path.iterdir()):
        image = vl.read(path)
        path.unlink()
        assert vl.regions(VALUES, "max", labels=image)["max"].tolist() == [23, 35, 47]
        image.data[...] = 0.001 if image.dtype.kind == "f" else 1
        assert vl.reduce(np.ones(image.shape, "u1"), "count", mask=image) == image.size


@pytest.mark.parametrize("stored", ["u1", "i2"])
def test_labels_that_a_writer_has_scaled(stored, tmp_path):
    labels = np.array([0, 1, 2, 7], "f4")[LABELS]
    image = nibabel.Nifti1Image(labels.T, None)
    image.set_data_dtype(stored)
    nibabel.save(image, path := tmp_path / "labels.nii")
    assert not np.array_equal(vl.read(path).data, labels)
    for given in (path, vl.read(path)):
        assert vl.regions(VALUES, "count", labels=given)["label"].tolist() == [1, 2, 7]
        assert vl.reduce(VALUES, "min", mask=given) == 12


def test_a_mask_page_is_not_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(VALUES, metadata=None)
        file.write(LABELS > 0, subfiletype=4, photometric="mask", metadata=None)
    with pytest.raises(ValueError, match="masks pixels that are missing"):
        vl.open(tmp_path / "a.tif")
