"""A file that changes under a lazy image gives the old values or an error."""

import os
import pickle
import shutil

import dask.array as da
import numpy as np
import pytest
import zarr
from stacks import numbered, save

import voxlane as vl

NAMES = [
    "a.npy",
    "plain.tif",
    "deflate.tif",
    "a.nii.gz",
    "a.hdr",
    "a.nhdr",
    "a.zarr",
    "sharded.zarr",
    "frames",
    "dicom",
]
OLD, NEW = numbered(4, 32), numbered(4, 32, first=10)


def changed():
    return pytest.raises(ValueError, match="changed since the image was opened; open it again")


@pytest.mark.parametrize("name", NAMES)
def test_rewritten_between_two_reads(tmp_path, name):
    image = vl.open(save(tmp_path / name, OLD))
    np.testing.assert_array_equal(image[0], OLD[0])
    save(tmp_path / name, NEW)
    with changed():
        image[3]
    with changed():
        vl.reduce(image, "max")
    np.testing.assert_array_equal(vl.open(tmp_path / name), NEW)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_is_of_the_image_that_was_opened(tmp_path, name):
    sent = pickle.dumps(vl.open(save(tmp_path / name, OLD)))
    np.testing.assert_array_equal(pickle.loads(sent), OLD)
    save(tmp_path / name, NEW)
    with changed():
        pickle.loads(pickle.dumps(pickle.loads(sent)))[3]


def test_a_dask_graph_that_travels(tmp_path):
    total = da.from_array(vl.open(save(tmp_path / "a.npy", OLD)), chunks=(1, 32, 32)).sum()
    sent = pytest.importorskip("cloudpickle").dumps(total)
    assert pickle.loads(sent).compute() == OLD.sum()
    save(tmp_path / "a.npy", NEW)
    with changed():
        pickle.loads(sent).compute()


def test_rewritten_at_once(tmp_path):
    for _ in range(20):
        image = vl.open(save(tmp_path / "a.npy", OLD))
        image[0]
        save(tmp_path / "a.npy", NEW)
        with changed():
            image[1]


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be replaced")
def test_a_file_that_is_replaced_or_removed_keeps_its_old_values(tmp_path):
    image = vl.open(save(tmp_path / "a.npy", OLD))
    (tmp_path / "a.npy").chmod(0o600)
    vl.write(tmp_path / "a.npy", NEW)
    np.testing.assert_array_equal(image[1], OLD[1])
    (tmp_path / "a.npy").unlink()
    np.testing.assert_array_equal(image, OLD)


def test_a_removed_chunk_is_not_taken_for_fill(tmp_path):
    store = zarr.open_array(save(tmp_path / "a.zarr", OLD), mode="r+")
    store[1] = 0
    image = vl.open(tmp_path / "a.zarr")
    assert not image[1].any()
    store[2] = 0
    with changed():
        image[2]
    np.testing.assert_array_equal(image[3], OLD[3])


@pytest.mark.parametrize("name", ["a.zarr", "frames", "dicom"])
def test_an_older_folder_takes_its_name(tmp_path, name):
    (tmp_path / "other").mkdir()
    other = save(tmp_path / "other" / name, NEW)
    image = vl.open(save(tmp_path / name, OLD))
    image[0]
    shutil.rmtree(tmp_path / name)
    other.rename(tmp_path / name)
    with changed():
        image[1]


def test_the_pickle_of_a_loaded_pipeline_keeps_its_steps_or_raises(tmp_path):
    path, text = tmp_path / "chain.toml", 'version = 1\n[[step]]\nop = "scale"\nfactor = 2\n'
    path.write_text(text)
    pickled = pickle.dumps(vl.Pipeline.load(path))
    assert pickle.loads(pickled).run(np.ones((1, 1))) == 2
    path.write_text(text.replace("= 2", "= 3"))
    with pytest.raises(ValueError, match="has changed since; load it again"):
        pickle.loads(pickled)
