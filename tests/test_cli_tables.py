"""`voxlane reduce` and `voxlane regions`, against NumPy and SciPy."""

import csv
import io

import nibabel as nib
import nrrd
import numpy as np
import pyarrow.parquet as pq
import pytest
import tifffile
from command import refused, voxlane
from PIL import Image
from scipy import ndimage

AFFINE = np.array([[-0.5, 0, 0, 10], [0, 1, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])
BLUE, ORANGE = (0x1F, 0x77, 0xB4), (0xFF, 0x7F, 0x0E)


def save(path, array, affine=AFFINE, unit="mm"):
    image = nib.Nifti1Image(array.T, affine)
    image.header.set_xyzt_units(unit)
    image.to_filename(path)


def table(folder, line, *more):
    """The columns that `line` prints, as numbers."""
    names, *rows = csv.reader(io.StringIO(voxlane(folder, line, *more).stdout))
    return dict(zip(names, np.array(rows, float).reshape(-1, len(names)).T, strict=True))


def shows(path, colour, left=0, right=None):
    return (np.asarray(Image.open(path))[:, left:right] == colour).all(axis=-1).any()


@pytest.fixture
def scan(tmp_path):
    """Three time points with a spacing of 2 x 1 x 0.5 mm, saved as scan.nii."""
    array = np.random.default_rng(0).integers(-500, 500, (3, 6, 9, 12)).astype("i2")
    save(tmp_path / "scan.nii", array)
    return array


@pytest.fixture
def labels(tmp_path):
    array = np.zeros((6, 9, 12), "f4")
    array[1:5, 2:6, 1:4], array[2:4, 3:8, 5:11] = 7, 300
    save(tmp_path / "labels.nii", array)
    return array


@pytest.fixture
def picture(tmp_path):
    array = np.random.default_rng(0).integers(0, 256, (10, 14)).astype("u1")
    np.save(tmp_path / "picture.npy", array)
    return array


def test_a_reduction_over_time_keeps_the_affine(tmp_path, scan, device):
    voxlane(tmp_path, f"reduce scan.nii --axis t -s median,argmax -o {{stat}}.nii --preview a.png --device {device}")
    for name, expected in [("median", np.median(scan, 0)), ("argmax", scan.argmax(0))]:
        image = nib.load(tmp_path / f"{name}.nii", mmap=False)
        np.testing.assert_array_equal(np.asarray(image.dataobj).T, expected)
        np.testing.assert_array_equal(image.affine, AFFINE)


def test_a_projection_keeps_its_spacing_and_place(tmp_path, scan):
    voxlane(tmp_path, "reduce scan.nii --axis t,y -s max -o max.nii")
    image = nib.load(tmp_path / "max.nii", mmap=False)
    np.testing.assert_array_equal(np.asarray(image.dataobj).T, scan.max((0, 2))[None])
    assert image.header.get_zooms()[:2] == (0.5, 2)
    np.testing.assert_array_equal(image.affine, AFFINE[:, [0, 2, 1, 3]])


@pytest.mark.parametrize("ending", ["tif", "ome.tif", "png", "nii", "nrrd", "mrc", "zarr", "ome.zarr"])
@pytest.mark.parametrize("axes", [(0, 2), (1, 3), (1, 2, 3)])
def test_any_kept_axes_can_be_written(tmp_path, scan, axes, ending):
    save(tmp_path / "scan.nii", (scan + 500).astype("u2"))
    voxlane(tmp_path, f"reduce scan.nii --axis {','.join(map(str, axes))} -s min -o min.{ending}")
    voxlane(tmp_path, f"convert min.{ending} min.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "min.npy").squeeze(), scan.min(axes) + 500)


def test_reductions_as_tables(tmp_path, scan, labels):
    whole = table(tmp_path, "reduce scan.nii -s count,sum --preview whole.png")
    assert whole == {"count": [scan.size], "sum": [scan.sum()]}
    course = table(tmp_path, "reduce scan.nii --axis zyx -s std --ddof 1 --mask labels.nii -o - --preview course.png")
    np.testing.assert_array_equal(course["t"], [0, 1, 2])
    np.testing.assert_allclose(course["std"], scan[:, labels > 0].std(1, ddof=1), rtol=1e-6)
    assert shows(tmp_path / "course.png", BLUE)
    voxlane(tmp_path, "reduce scan.nii --axis z,x -s max -o max.parquet")
    t, y = np.indices((3, 9)).reshape(2, -1).tolist()
    assert pq.read_table(tmp_path / "max.parquet").to_pydict() == {"t": t, "y": y, "max": [*scan.max((1, 3)).flat]}


def test_a_compressed_stack_in_little_memory(tmp_path):
    stack = np.random.default_rng(0).integers(0, 4096, (41, 256, 512)).astype("u2")
    tifffile.imwrite(tmp_path / "stack.tif", stack, compression="zstd")
    voxlane(tmp_path, "reduce stack.tif --axis 0 -s median -o median.tif --memory 4M")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "median.tif"), np.median(stack, 0))


def test_labels_in_every_frame(tmp_path, scan, labels, device):
    line = f"regions scan.nii --labels labels.nii -s median,centroid,bbox,volume -o - --device {device}"
    found = table(tmp_path, line, "--preview", "a.png")
    assert list(found)[:5] == ["frame", "t", "label", "median", "centroid_z"]
    np.testing.assert_array_equal(found["median"], [np.median(t[labels == n]) for t in scan for n in (7, 300)])
    expected = {"label": [7, 300], "centroid_x": [2, 7.5], "start_y": [2, 3], "stop_z": [5, 4], "volume": [48, 60]}
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values * 3)
    assert "volume (in mm^3) of 2 labels in 3 frames" in voxlane(tmp_path, line).stderr
    assert shows(tmp_path / "a.png", ORANGE, right=340)
    assert shows(tmp_path / "a.png", ORANGE, left=340)


@pytest.mark.parametrize("parts", [[np.s_[1:4, 2:5, 20:24]], [np.s_[:2, :3, :3], np.s_[-2:, -3:, -3:]]])
def test_the_preview_finds_a_label_beside_the_central_slices(tmp_path, parts):
    marks = np.zeros((12, 18, 24), "u1")
    marks[9, 1, 1] = 1
    for part in parts:
        marks[part] = 2
    save(tmp_path / "scan.nii", np.zeros((2, *marks.shape), "i2"))
    save(tmp_path / "marks.nii", marks)
    found = table(tmp_path, "regions scan.nii --labels marks.nii -s count -o - --preview a.png")
    np.testing.assert_array_equal(found["count"], [1, 36] * 2)
    assert shows(tmp_path / "a.png", ORANGE, right=340)


@pytest.mark.parametrize(("second", "is_drawn"), [("8,1,1,11,4,5", True), ("12,1,1,12,4,5", False)])
def test_the_preview_finds_a_box_beside_the_central_slices(tmp_path, second, is_drawn):
    np.save(tmp_path / "scan.npy", np.zeros((12, 18, 24), "i2"))
    (tmp_path / "boxes.csv").write_text(f"0,0,0,0,1,1\n{second}\n")
    voxlane(tmp_path, "regions scan.npy --boxes boxes.csv -s count -o out.csv --preview a.png")
    assert shows(tmp_path / "a.png", ORANGE, right=340) == is_drawn


def test_channels_are_frames_wherever_they_lie(tmp_path):
    stack = np.random.default_rng(0).integers(0, 99, (2, 4, 3, 5, 6)).astype("u2")
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    inside = stack[0, :, 0] > 50
    np.save(tmp_path / "inside.npy", inside.astype("u1"))
    expected = stack.transpose(0, 2, 1, 3, 4)[..., inside].sum(-1).ravel()
    found = table(tmp_path, "regions stack.tif --labels inside.npy -s sum -o -")
    assert list(found) == ["frame", "t", "c", "label", "sum"]
    np.testing.assert_array_equal([found["t"], found["c"]], np.indices((2, 3)).reshape(2, -1))
    np.testing.assert_array_equal(found["sum"], expected)
    for line in ["regions stack.tif --grid 9", "reduce stack.tif --axis zyx"]:
        np.testing.assert_array_equal(table(tmp_path, f"{line} --mask inside.npy -s sum -o -")["sum"], expected)


def test_a_grid(tmp_path, picture):
    found = table(tmp_path, "regions picture.npy --grid 4,6 --step 5 -s max -o - --preview a.png")
    starts = zip(found["start_y"].astype(int), found["start_x"].astype(int), strict=True)
    np.testing.assert_array_equal(found["max"], [picture[y : y + 4, x : x + 6].max() for y, x in starts])
    assert set(found["start_y"]) == {0, 5}


def test_labels_on_another_grid_are_reported(tmp_path, scan, labels):
    line = "regions scan.nii --labels labels.nii -s count -o out.csv -qf"
    save(tmp_path / "labels.nii", labels, np.diag([1e3, 1e3, 1e3, 1]) @ AFFINE, "micron")
    assert voxlane(tmp_path, line).stderr == ""
    save(tmp_path / "labels.nii", labels, np.diag([0.5, 1, 2, 1]))
    refused(tmp_path, line, 2, "--labels", "[0.5 0 0 0;", "[-0.5 0 0 10;", "--ignore-geometry")
    refused(tmp_path, "reduce scan.nii -s sum --mask labels.nii", 2, "--mask", "resample")
    assert voxlane(tmp_path, f"{line} --ignore-geometry").stderr == ""
    nrrd.write(str(tmp_path / "labels.nrrd"), labels.T, {"spacings": [0.5, 1, 3]})
    refused(tmp_path, line.replace("labels.nii", "labels.nrrd"), 2, "3 x 1 x 0.5", "2 x 1 x 0.5 mm")


@pytest.mark.parametrize(
    "text",
    [
        "1,2,4,8\n0,5,10,14\n",
        "1.0e+00 2.0 4.000 8\n\n0 5 10 14",
        "\ufeffMy boxes\r\nx0;x1;y0;y1;score\r\n2,0;8;1;4;0,5\r\n;;;;\r\n5;14;0;10;0,7\r\n",
        "x1,y1,x2,y2\n2,1,8,4\n5,0,14,10\n",
        "file\txmin\tymin\txmax\tymax\na.png\t2\t1\t8\t4\nb.png\t5\t0\t14\t10\n",
        ",area,bbox-0,bbox-1,bbox-2,bbox-3\n0,9,1,2,4,8\n1,9,0,5,10,14\n",
        "min_row,max_row,min_col,max_col\n1,4,2,8\n0,10,5,14\n",
        "X (px),Y (px),Width,Height\n2,1,6,3\n5,0,9,10\n",
        " ,X,Y,BX,BY,Width,Height\n1,5.0,2.5,2,1,6,3\n2,9.5,5.0,5,0,9,10\n",
        '"stop_x","stop_y","start_x","start_y"\n8,4,2,1\n14,10,5,0\n',
        "a,b,c,d\n1,2,4,8\n0,5,10,14\n",
    ],
)
def test_boxes_as_people_save_them(tmp_path, picture, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    found = table(tmp_path, "regions picture.npy --boxes boxes.csv -s sum -o -")
    np.testing.assert_array_equal(found["sum"], [picture[1:4, 2:8].sum(), picture[:, 5:].sum()])


@pytest.mark.parametrize(
    ("text", "status", "phrases"),
    [
        ("", 1, ["no boxes"]),
        ("1,2,4\n", 1, ["line 1", "3 cells"]),
        ("1,2,4,8\n\n1,2,four,8\n", 1, ["line 3", '"four"']),
        ("1,2,4,8\n1,2,4\n", 1, ["line 2", "3 cells"]),
        ("1,2,4,8\n1,2,4,8,9\n", 1, ["line 2", "5 cells"]),
        ("y0,x0,y1,x1\n1,2.5,4,8\n", 1, ["line 2", '"2.5"', '"x0"']),
        ("xa,ya,xb,yb\n1,2,4,8\n", 1, ["line 1", '"xa"', "start_y"]),
        ("cx,cy,width,height\n1,2,4,8\n", 1, ["line 1", "start_y"]),
        ("y0 (mm),x0 (mm),y1 (mm),x1 (mm)\n1,2,4,8\n", 1, ["line 1", "(mm)"]),
        ("y0,x0,y1,x1\n1,2,4,8\n\n1,2,4,15\n", 2, ["--boxes", "line 4", "15"]),
    ],
)
def test_wrong_boxes(tmp_path, picture, text, status, phrases):
    (tmp_path / "boxes.csv").write_text(text)
    refused(tmp_path, "regions picture.npy --boxes boxes.csv -s sum -o out.csv", status, "boxes.csv", *phrases)


def test_the_names_of_boxes_are_no_formulas(tmp_path, picture):
    (tmp_path / "boxes.csv").write_text('Name,y0,x0,y1,x1\n=1+1,0,0,1,1\n"left, ""big""",0,0,2,2\n')
    line = "regions picture.npy --boxes boxes.csv -s count -o"
    printed = voxlane(tmp_path, f"{line} - --preview a.png").stdout
    assert printed == '"box","name","count"\n0,"\'=1+1",1\n1,"left, ""big""",4\n'
    assert shows(tmp_path / "a.png", ORANGE, right=340)
    voxlane(tmp_path, f"{line} out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["name"].to_pylist() == ["=1+1", 'left, "big"']
    refused(tmp_path, f"{line} boxes.csv --force", 2, "would replace an input")


@pytest.mark.parametrize(
    ("line", "status", "phrases"),
    [
        ("reduce scan.nii --axis 4 -s mean -o a.nii", 2, ["--axis:", "no axis 4", "0 to 3"]),
        ("reduce scan.nii --axis t -s mean", 2, ["--output", "6 x 9 x 12"]),
        ("reduce scan.nii -s mean -o a.nii", 2, ["--output", "single value"]),
        ("reduce scan.nii -s mean,mean", 2, ["--stat", "twice"]),
        ("reduce scan.nii -s entropy --bin-width -1", 2, ["--bin-width", "-1"]),
        ("reduce scan.nii -s mean --output-dtype u8", 2, ["--output-dtype", "table"]),
        ("reduce scan.nii -s mean --mask picture.npy", 2, ["--mask", "(10, 14)"]),
        ("reduce scan.nii --axis t -s mean -o scan.nii -f", 2, ["would replace an input"]),
        ("regions scan.nii -s mean -o -", 2, ["--labels", "--boxes", "--grid"]),
        ("regions scan.nii --labels picture.npy -s mean -o -", 2, ["--labels", "(10, 14)", "(3, 6, 9, 12)"]),
        ("regions scan.nii --labels halves.npy -s mean -o a.csv --preview a.png", 2, ["--labels", "3.5"]),
        ("regions scan.nii --labels halves.npy -s mean -o old.csv", 1, ["old.csv", "--force"]),
        ("regions scan.nii --labels halves.npy -s mean -o no/a.csv", 1, ["folder"]),
        ("regions scan.nii --grid 2 -s mean -o a.nii", 2, ["a.nii", ".parquet"]),
        ("regions scan.nii --grid 2,2,2,2 -s mean -o -", 2, ["--grid", "tzyx"]),
        ("regions scan.nii --grid 2,2,2 --step 1,1 -s mean -o -", 2, ["--step"]),
    ],
)
def test_wrong_calls(tmp_path, scan, labels, picture, line, status, phrases):
    np.save(tmp_path / "halves.npy", labels / 2)
    (tmp_path / "old.csv").write_text("1\n")
    refused(tmp_path, line, status, *phrases)


def test_a_real_tumour(tmp_path, data_dir):
    paths = [data_dir.resolve() / f"real/mri_tumour{ending}.nrrd" for ending in ("", "_label")]
    (image, header), (labels, _) = (nrrd.read(str(path), index_order="C") for path in paths)
    found = table(tmp_path, "regions -s mean,median,centroid,volume -o - --labels", *paths[::-1])
    volume = (labels == 1).sum() * abs(np.linalg.det(header["space directions"]))
    expected = [1, image[labels == 1].mean(), np.median(image[labels == 1]), *ndimage.center_of_mass(labels), volume]
    np.testing.assert_allclose(np.ravel(list(found.values())), expected, rtol=1e-6)
