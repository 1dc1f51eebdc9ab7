"""Affine warps, which need no table, take frames of any size, and can keep an integer type."""

import pickle

import numpy as np
import pytest
from command import voxlane
from scipy import ndimage

import voxlane as vl

TURN = np.array([[0.96, 0.2, 0.1, -3], [-0.2, 0.95, 0.15, 8], [-0.1, -0.15, 0.97, 9], [0, 0, 0, 1]])


def test_a_file_beyond_the_budget_gives_what_memory_does(device, tmp_path):
    values = np.random.default_rng(0).integers(0, 4096, (90, 130, 150), "u2")
    mask = np.indices(values.shape).sum(0) % 37 > 0
    np.save(tmp_path / "in.npy", values)
    plan = vl.Remap.affine(values.shape, (100, 120, 140), TURN)
    for keywords in ({}, {"mask": mask, "keep_type": True}):
        whole = plan.gather(values, "cubic", device=device, **keywords)
        found = plan.gather(
            tmp_path / "in.npy", "cubic", out=tmp_path / "o.zarr", memory="2M", device=device, **keywords
        )
        np.testing.assert_array_equal(found[:], whole)
    assert plan.nbytes == 0


def test_integers_are_rounded_and_held_to_their_range(device):
    values = np.random.default_rng(1).choice([0, 255], (20, 30, 40)).astype("u1")
    plan, inner = vl.Remap.affine(values.shape, values.shape, TURN), np.s_[8:12, 12:18, 15:25]
    linear = plan.gather(values, keep_type=True, fill=7, device=device)
    expected = ndimage.affine_transform(values, np.linalg.inv(TURN), output=float, order=1)
    assert linear.dtype == np.uint8 and np.abs(linear - expected)[inner].max() < 0.501
    reals = plan.gather(values, "cubic", device=device)
    assert np.nanmin(reals) < -1 and np.nanmax(reals) > 256
    kept = plan.gather(values, "cubic", keep_type=True, fill=7, device=device)
    np.testing.assert_array_equal(kept, np.nan_to_num(reals, nan=7).round().clip(0, 255))
    with pytest.raises(ValueError, match=r"fill.*300"):
        plan.gather(values, keep_type=True, fill=300)
    with pytest.raises(ValueError, match=r"keep_type.*int64.*32 bits"):
        plan.gather(values.astype("i8"), keep_type=True)


def test_blocks_hold_their_positions_where_huge_terms_cancel():
    values, huge = np.arange(1600.0).reshape(40, 40), 1e17
    plan = vl.Remap.affine((40, 40), (40, 40), [[1 / huge, 1, -17.3 / huge], [0, 1, 0]])
    np.testing.assert_array_equal(plan.gather(values, out=np.zeros((40, 40)).T, memory=1500), plan.gather(values))


def test_a_frame_may_have_more_than_two_billion_samples(tmp_path):
    source = (1400, 1400, 1400)
    ramp = np.broadcast_to(np.arange(1400, dtype="u2"), source)
    plan = vl.Remap.affine(source, (4, 5, 60), np.c_[np.eye(3), [-1390, -1390, -1300.25]])
    found = pickle.loads(pickle.dumps(plan)).gather(ramp, device="cpu")
    np.testing.assert_array_equal(found, np.broadcast_to(1300.25 + np.arange(60), (4, 5, 60)))
    for needs_a_table in (
        lambda: plan.scatter(ramp, "max"),
        lambda: plan.dropped,
        lambda: plan.save(tmp_path / "p.npz"),
    ):
        with pytest.raises(ValueError, match=r"source.*more than 2147483646"):
            needs_a_table()
    assert not list(tmp_path.iterdir())


def test_a_saved_plan_gives_the_same_bits(tmp_path):
    values = np.random.default_rng(2).random((20, 30, 40), "f4")
    plan = vl.Remap.affine(values.shape, values.shape, TURN)
    plan.save(tmp_path / "plan.npz")
    np.testing.assert_array_equal(vl.Remap.load(tmp_path / "plan.npz").gather(values), plan.gather(values))


def test_resample_and_the_commands_keep_the_type(tmp_path):
    image = vl.Image(np.arange(0, 1200, 5, "i2").reshape(4, 6, 10), "zyx", (2, 1, 1), "mm")
    expected = vl.resample(image, spacing="0.7mm").data.round()
    kept = vl.resample(image, spacing="0.7mm", keep_type=True)
    assert kept.dtype == np.int16 and (kept.data == expected).all()
    vl.write(tmp_path / "in.nrrd", image)
    voxlane(tmp_path, "resample in.nrrd --spacing 0.7mm --keep-type -o a.nrrd")
    voxlane(tmp_path, "remap in.nrrd --affine 1,0,0,0,1,0.5 --size 6,10 --gather linear --keep-type -o b.npy")
    assert vl.read(tmp_path / "a.nrrd").data.tobytes() == kept.data.tobytes()
    shifted = np.load(tmp_path / "b.npy")
    assert shifted.dtype == np.int16 and shifted[0, 0, :4].tolist() == [0, 2, 8, 12]
