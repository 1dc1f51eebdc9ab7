"""`voxlane frames`, `beads` and `calibrate`, and their files."""

import csv
import io
import os
import subprocess
import sys
import zipfile

import nibabel as nib
import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from command import COMMAND, refused, voxlane
from PIL import Image
from scipy import ndimage

BLUE, ORANGE = (0x1F, 0x77, 0xB4), (0xFF, 0x7F, 0x0E)
FRAMES = "frames video.npy -p chain.toml"
MEAN = "op = 'stats'; names = 'mean'"
COUNT = "void frame(const float *p, int h, int w, const float *params, float *out) {\n%s\n}"


def chain(folder, *steps, name="chain.toml"):
    """Write a pipeline, in which `; ` parts the lines of a step. The first step's `op` is on line 3."""
    (folder / name).write_text("version = 1\n" + "".join(f"[[step]]\n{s.replace('; ', chr(10))}\n" for s in steps))


def columns(text, delimiter=","):
    names, *rows = csv.reader(io.StringIO(text), delimiter=delimiter)
    cells = zip(names, np.array(rows, str).reshape(-1, len(names)).T, strict=True)
    return {name: own if name == "reason" else own.astype(float) for name, own in cells}


def colours(path):
    return {colour for _, colour in Image.open(path).getcolors(1 << 20)}


@pytest.fixture
def video(tmp_path):
    """Noise, with a bright bar that moves down and a smaller one that stays."""
    frames = np.random.default_rng(0).integers(0, 20, (12, 40, 56), np.uint8)
    for number, frame in enumerate(frames):
        frame[5 + number : 9 + number, 6:16] += 150
        frame[20:23, 40:44] += 200
    np.save(tmp_path / "video.npy", frames)
    return frames


def test_blobs_of_raw_windows_with_a_preview(tmp_path, video, device):
    video.tofile(tmp_path / "video.raw")
    (tmp_path / "setup").mkdir()
    tifffile.imwrite(tmp_path / "setup/dark.tif", np.full((40, 56), 10, np.uint8))
    steps = ["op = 'crop'; y = 2; x = [0, 28]; height = 30; width = 28", "op = 'subtract'; image = 'dark.tif'"]
    chain(tmp_path / "setup", *steps, "op = 'threshold'; value = 50", "op = 'blobs'; keep = 1")
    line = f"frames video.raw --shape 40,56 --dtype u8 -p setup/chain.toml --device {device}"
    assert "frames/s" in voxlane(tmp_path, f"{line} -o t.csv --preview t.png").stderr
    table = columns((tmp_path / "t.csv").read_text())
    np.testing.assert_array_equal(table["frame"], np.arange(12).repeat(2))
    np.testing.assert_array_equal(table["area"], [40, 12] * 12)
    np.testing.assert_allclose(table["y"][::2], 6.5 + np.arange(12))
    np.testing.assert_allclose(table["x"], [10.5, 41.5] * 12)
    assert table["intensity_max"][0] == video[0, 5:9, 6:16].max() - 10
    assert {BLUE, ORANGE} < colours(tmp_path / "t.png")
    refused(tmp_path / "setup", "frames ../video.npy -p chain.toml -o t.csv --preview no/t.png", 1, "folder")


def test_a_table_of_many_batches_is_the_same_in_every_format(tmp_path):
    frames = np.random.default_rng(1).integers(0, 999, (3000, 32, 32), np.uint16)
    np.save(tmp_path / "video.npy", frames)
    chain(tmp_path, "op = 'stats'; names = ['max', 'std', 'median']; ddof = 1; method = 'lower'")
    line = f"{FRAMES} --device cpu --threads 2 --memory 2M -o"
    printed = voxlane(tmp_path, line, "-").stdout
    table = columns(printed)
    np.testing.assert_array_equal(table["max"], frames.max((1, 2)))
    np.testing.assert_array_equal(table["median"], np.quantile(frames, 0.5, (1, 2), method="lower"))
    np.testing.assert_allclose(table["std"], frames.std((1, 2), ddof=1), rtol=1e-6)
    for name in ["t.tsv", "t.parquet"]:
        voxlane(tmp_path, line, name)
    assert (tmp_path / "t.tsv").read_text() == printed.replace(",", "\t")
    stored = pq.ParquetFile(tmp_path / "t.parquet")
    assert stored.num_row_groups == 1
    np.testing.assert_equal({name: np.array(values) for name, values in stored.read().to_pydict().items()}, table)


@pytest.mark.skipif(sys.platform == "win32", reason="pipes break differently")
@pytest.mark.parametrize("more", [[], ["--preview", "t.png"]])
def test_a_reader_may_leave(tmp_path, video, more):
    chain(tmp_path, MEAN)
    reader, writer = os.pipe()
    os.close(reader)
    words = [*COMMAND, *FRAMES.split(), "-q", "-o", "-", *more]
    done = subprocess.run(words, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, timeout=60, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr, (tmp_path / "t.png").exists()) == (0, b"", bool(more))


def test_without_blobs_there_is_a_header_and_a_warning(tmp_path, video):
    chain(tmp_path, "op = 'threshold'; value = 255", "op = 'blobs'")
    assert "no frame has a blob" in voxlane(tmp_path, f"{FRAMES} -o t.parquet --preview t.png").stderr
    assert pq.read_table(tmp_path / "t.parquet").shape == (0, 19)


def test_without_measurements_the_result_is_frames(tmp_path, video):
    steps = ["op = 'crop'; y = [0, 8]; x = 4; height = 24; width = 30", "op = 'invert'", "op = 'gaussian'; sigma = 1.5"]
    more = ["op = 'subtract'; value = 200", "op = 'abs'", "op = 'scale'; factor = 3", "op = 'divide'; value = 2"]
    chain(tmp_path, *steps, *more, "op = 'clip'; high = 70", "op = 'dilate'; shape = 'square'")
    voxlane(tmp_path, f"{FRAMES} -o out.tif --preview out.png")
    windows = 255.0 - np.stack([video[:, :24, 4:34], video[:, 8:32, 4:34]], 1)
    expected = np.minimum(abs(ndimage.gaussian_filter(windows, (0, 0, 1.5, 1.5)) - 200) * 1.5, 70)
    expected = ndimage.maximum_filter(expected, (1, 1, 3, 3))
    voxlane(tmp_path, "convert out.tif out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-3)
    refused(tmp_path, f"{FRAMES} -o t.csv", 2, "makes frames")
    refused(tmp_path, f"{FRAMES} -o video.npy --force", 2, "would replace an input")


def test_a_window_keeps_its_place_in_the_world(tmp_path, video):
    nib.Nifti1Image(video.T, np.diag([0.5, 2, 3, 1])).to_filename(tmp_path / "scan.nii")
    chain(tmp_path, "op = 'crop'; y = 3; x = 4; height = 8; width = 9")
    voxlane(tmp_path, "frames scan.nii -p chain.toml -o out.nii")
    out = nib.load(tmp_path / "out.nii")
    np.testing.assert_array_equal(out.get_fdata().T, video[:, 3:11, 4:13])
    np.testing.assert_array_equal(out.affine[:3, 3], [2, 6, 0])


def test_windows_of_tiff_pages_that_lie_apart(tmp_path, video):
    with tifffile.TiffWriter(tmp_path / "video.tif", byteorder=">") as file:
        for frame in video:
            file.write(frame.astype(np.uint16), contiguous=False, metadata=None, rowsperstrip=7)
    chain(tmp_path, "op = 'crop'; y = 3; x = 4; height = 37; width = 9", MEAN)
    table = columns(voxlane(tmp_path, "frames video.tif -p chain.toml -o -").stdout)
    np.testing.assert_allclose(table["mean"], video[:, 3:, 4:13].mean((1, 2)))


def test_each_channel_is_a_frame_unless_one_is_chosen(tmp_path, video):
    colour = np.stack([video, video // 2, video // 4], -1)
    tifffile.imwrite(tmp_path / "rgb.tif", colour, photometric="rgb")
    np.save(tmp_path / "rgb.npy", colour)
    chain(tmp_path, MEAN)
    refused(tmp_path, "frames rgb.tif -p chain.toml -o - --channel 3", 2, "no channel 3")
    for name in ["rgb.tif", "rgb.npy"]:
        table = columns(voxlane(tmp_path, f"frames {name} -p chain.toml -o -").stdout)
        np.testing.assert_allclose(table["mean"], colour.mean((1, 2)).ravel())
        np.testing.assert_array_equal(table["c"], [0, 1, 2] * len(video))
        table = columns(voxlane(tmp_path, f"frames {name} -p chain.toml -o - --channel 1 --preview p.png -f").stdout)
        np.testing.assert_allclose(table["mean"], colour[..., 1].mean((1, 2)))


def test_c_runs_only_when_allowed(tmp_path, video):
    (tmp_path / "count.c").write_text(COUNT % "for (int i = 0; i < h * w; i++) out[0] += p[i] > params[0];")
    pixel = "float pixel(float value, int y, int x, const float *params) {return 2 * value;}"
    chain(tmp_path, f"op = 'c'; source = '{pixel}'", "op = 'c'; file = 'count.c'; outputs = ['=n']; params = [200]")
    refused(tmp_path, f"{FRAMES} -o t.csv", 2, "--allow-code", "allow_code=True", "line 2")
    table = columns(voxlane(tmp_path, f"{FRAMES} -o - --allow-code --device cpu").stdout)
    np.testing.assert_array_equal(table["'=n"], [52] * 12)
    chain(tmp_path, f"op = 'c'; outputs = 'n'; source = '''\n{COUNT % 'out[0] = missing;'}'''")
    refused(tmp_path, f"{FRAMES} -o t.csv --allow-code --device cpu", 2, "chain.toml:7", "missing")


@pytest.mark.parametrize(
    ("steps", "phrases"),
    [
        (["op = 'gausian'"], ["line 3", 'did you mean "gaussian"']),
        (["op = 'gaussian'; sigm = 1"], ["line 4", 'did you mean "sigma"']),
        (["op = 'gaussian'"], ["line 2", "sigma"]),
        (["sigma = 1"], ["line 2", "op"]),
        (["op = gaussian"], ["line 3", "not valid TOML"]),
        (["op = 'gaussian'; sigma = '1'"], ["line 4", "sigma = '1'", "number"]),
        (["op = 'abs'", "op = 'gaussian'; sigma = -1"], ["line 4", "-1"]),
        (["op = 'threshold'; value = 3; k = 2"], ["line 5", "both"]),
        (["op = 'blobs'; connectivity = 264"], ["line 4", "4 or 8"]),
        (["op = 'abs'", "op = 'crop'; y = 0; x = 0; height = 2; width = 2"], ["line 4", "first"]),
        (["op = 'crop'; y = [0, 1]; x = [0, 1, 2]; height = 2; width = 2"], ["line 5", "2 values"]),
        (["op = 'stats'; names = ['mean', 'avg']"], ["line 4", '"avg"']),
        (["op = 'subtract'; image = 'none.tif'"], ["line 4", "none.tif"]),
        (["op = 'subtract'; image = 'video.npy'"], ["line 4", "one grey frame"]),
        ([], ["no steps"]),
    ],
)
def test_a_wrong_pipeline_is_found_before_the_input_is_opened(tmp_path, video, steps, phrases):
    chain(tmp_path, *steps)
    refused(tmp_path, "frames absent.tif -p chain.toml -o t.csv", 1, "chain.toml", *phrases)


def test_versions_and_encodings_of_a_pipeline(tmp_path, video):
    path, step = tmp_path / "chain.toml", "[[step]]\r\nop = 'centroid'\r\n"
    for start, phrase in [("", "version = 1"), ("version = 2\nnew = 1\n", "upgrade")]:
        path.write_text(start + step, newline="")
        refused(tmp_path, f"{FRAMES} -o -", 1, phrase)
    for encoding in ["utf-8-sig", "utf-16"]:
        path.write_bytes(f"version = 1\r\n{step}".encode(encoding))
        assert "centroid_x" in columns(voxlane(tmp_path, f"{FRAMES} -o -").stdout)


def test_frames_that_do_not_fit(tmp_path, video):
    (tmp_path / "cut.raw").write_bytes(video.tobytes()[:-5])
    np.save(tmp_path / "dark.npy", np.zeros((7, 9)))
    chain(tmp_path, "op = 'subtract'; image = 'dark.npy'", MEAN)
    refused(tmp_path, "frames cut.raw --shape 40,56 --dtype u8 -p chain.toml -o t.csv", 1, "11 whole frames")
    refused(tmp_path, f"{FRAMES} -o t.csv --preview t.png", 2, "--pipeline", "subtract", "56")
    np.save(tmp_path / "dark.npy", video[0])
    refused(tmp_path, f"{FRAMES} -o t.tif", 2, "no format for tables")
    chain(tmp_path, "op = 'subtract'; image = 'dark.npy'")
    refused(tmp_path, f"{FRAMES} -o dark.npy --force", 2, "would replace an input")


def rings(shape, beads):
    """A frame with rings about each `(y, x, z)`, which widen with z."""
    rows, cols = np.indices(shape)
    radii = [(np.hypot(rows - y, cols - x), z) for y, x, z in beads]
    return np.float32(100 + sum(60 * np.cos(r * 4 / (3 + z)) * np.exp(-((r / 11) ** 2)) for r, z in radii))


TRACKS = np.array([[[30 + t / 7, 31 - t / 9, 1.6 + t / 8], [33 - t / 5, 90.25, 2.9]] for t in range(6)])
BEADS = "beads video.npy --centers beads.csv --calibration cal.npz"


@pytest.fixture
def beads(tmp_path):
    np.save(tmp_path / "video.npy", [rings((64, 120), places) for places in TRACKS])
    np.save(tmp_path / "stack.npy", [rings((60, 80), [(28, 45, 1 + n / 8)]) for n in range(25)])
    (tmp_path / "beads.csv").write_text("name;X;Y\r\na;31,2;30\r\nb;90;33\r\n", encoding="utf-8-sig")
    voxlane(tmp_path, "calibrate stack.npy --z 1:0.125 --center 28,45 --window 48 -o cal.npz")
    return dict(np.load(tmp_path / "cal.npz"))


def test_beads_are_tracked(tmp_path, beads, device):
    assert (beads["version"], beads["window"], len(beads["profiles"])) == (1, 48, 25)
    np.testing.assert_array_equal(beads["z"], 1 + np.arange(25) / 8)
    done = voxlane(tmp_path, f"{BEADS} -o - --preview t.png --device {device}")
    table = columns(done.stdout)
    assert list(table) == ["frame", "bead", "y", "x", "z", "lost", "reason"]
    np.testing.assert_allclose(np.c_[table["y"], table["x"], table["z"]], TRACKS.reshape(-1, 3), atol=0.03)
    assert "2 beads through 6 frames" in done.stderr
    assert {BLUE, ORANGE} < colours(tmp_path / "t.png")


def test_centres_and_depths_as_people_give_them(tmp_path, beads):
    table = columns(voxlane(tmp_path, "beads video.npy --center 30,31 --center 33,90 -w 48 -o -").stdout)
    np.testing.assert_allclose(table["x"], TRACKS[..., 1].ravel(), atol=0.03)
    assert np.isnan(table["z"]).all()
    refused(tmp_path, "beads video.npy --center 30,31 -o -", 2, "--window")
    refused(tmp_path, "beads video.npy --center 90,nan -w 48 -o -", 2, "--center")
    assert "lost in 6 of 6" in voxlane(tmp_path, "beads video.npy --center 90,33 -w 48 -o -").stderr
    refused(tmp_path, f"{BEADS} -o beads.csv --force", 2, "would replace an input")
    for text, phrase in [("30,31\n", "y,x or x,y"), ("y,x\n30,31\n33,\n", "line 3"), ("x,y,x\n1,2,3\n", "two columns")]:
        (tmp_path / "beads.csv").write_text(text)
        refused(tmp_path, f"{BEADS} -o t.csv", 1, "beads.csv", phrase)

    line = "calibrate stack.npy --z z.csv --center 28,45 -w 48 -o again.npz --preview cal.png -f"
    for header, start in [("", ""), ("Position\n", ""), ("slice,z\n", "7,")]:
        (tmp_path / "z.csv").write_text(header + "".join(f"{start}{z}\n" for z in beads["z"]))
        voxlane(tmp_path, line)
        assert (tmp_path / "again.npz").read_bytes() == (tmp_path / "cal.npz").read_bytes()
    (tmp_path / "z.csv").write_text("1\n2\n")
    refused(tmp_path, line, 2, "--z", "25")
    refused(tmp_path, line.replace("z.csv", "1:4:0.1"), 2, "START:STEP")
    refused(tmp_path, "calibrate stack.npy --z 0:1 -o c.npz", 2, "not square")
    refused(tmp_path, "calibrate stack.npy --z 0:1 --center 45,28 -w 48 -o c.npz", 2, "leave the frames")


def test_a_calibration_that_numpy_saved_or_that_is_damaged(tmp_path, beads, monkeypatch):
    path, line = tmp_path / "cal.npz", f"{BEADS} --device cpu -o -"
    whole, expected = path.read_bytes(), voxlane(tmp_path, line).stdout
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        np.savez_compressed(path, **{**beads, "profiles": np.asfortranarray(beads["profiles"], ">f4")}, note="mine")
    assert voxlane(tmp_path, line).stdout == expected
    for change, phrase in [({"version": 2}, "upgrade"), ({"z": beads["z"][1:]}, "24"), ({"window": -1}, "window")]:
        np.savez(path, **{**beads, **change})
        refused(tmp_path, line, 1, "cal.npz", phrase)
    np.savez(path, other=1)
    refused(tmp_path, line, 1, "not a bead calibration")
    for content in [whole[:-9], whole[:1000] + b"oops" + whole[1004:]]:
        path.write_bytes(content)
        refused(tmp_path, line, 1, "damaged")
