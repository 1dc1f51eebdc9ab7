"""Tables as pandas, R, NumPy and ImageJ write them, one verdict for every kind of table, and ASCII grids."""

import numpy as np
import pytest
from command import voxlane
from numpy.testing import assert_array_equal

import voxlane as vl

pd = pytest.importorskip("pandas")

VALUES = np.array([[1.5, 3.0, -2.25], [np.nan, 7.0, np.inf], [0.1, 1e-7, 4.0], [2.5, 8.0, np.nan]])
INDICES = {
    "default": None,
    "filtered": pd.Index([3, 1, 8, 20]),
    "text": pd.Index(["a b", "c", "d, e", "f"]),
    "named text": pd.Index(list("abcd"), name="cell"),
    "dates": pd.date_range("2024-01-01", periods=4, freq="6h", name="when"),
    "levels": pd.MultiIndex.from_product([["a", "b"], [0, 1]]),
    "named levels": pd.MultiIndex.from_product([["a", "b"], ["u", "v"]], names=["well", "side"]),
}
COLUMNS = {
    "default": None,
    "named": ["area", "mean", "max"],
    "levels": pd.MultiIndex.from_tuples([("A", "u"), ("A", "v"), ("B", "u")]),
}
DIALECTS = [{}, {"sep": "\t", "na_rep": "<NA>"}, {"sep": ";", "decimal": ","}]


def read(path, text=None):
    if text is not None:
        path.write_text(text)
    return vl.read(path).data


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("columns", COLUMNS)
def test_a_data_frame_gives_its_values(tmp_path, index, columns):
    frame = pd.DataFrame(VALUES, INDICES[index], COLUMNS[columns])
    for options in [*DIALECTS, {"index": False}, {"index": False, "header": False}]:
        frame.to_csv(tmp_path / "a.csv.gz", **options)
        assert_array_equal(read(tmp_path / "a.csv.gz"), VALUES, str(options), strict=True)


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("name", [None, "depth"])
def test_a_series_is_a_column(tmp_path, index, name):
    for options in [*DIALECTS, {"index": False}]:
        pd.Series(VALUES[:, 1], INDICES[index], name=name).to_csv(tmp_path / "a.csv", **options)
        assert_array_equal(read(tmp_path / "a.csv"), VALUES[:, 1:2], str(options), strict=True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('"","a","b"\n"1",5,NA\n"2",TRUE,Inf\n', [[5, np.nan], [1, np.inf]]),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', [[5, 6], [7, 8]]),
        ('"x"\n"1" 5\n"2" 7\n', [[5], [7]]),
        ("a\tb\n1\t5\t6\n2\t7\t8\n", [[5, 6], [7, 8]]),
        (" ,Label,Area,Mean\n1,a.tif,5,6.125\n2,a.tif,7,8.000\n", [[5, 6.125], [7, 8]]),
        ("row,0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        (",0,0\n,0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("0,1\n1.0,2.0\n,\n0.5,4.0\n", [[1, 2], [np.nan, np.nan], [0.5, 4]]),
        ("0,1\nTrue,False\nFalse,False\n", [[1, 0], [0, 0]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("0\n0.5\n1\n", [[0], [0.5], [1]]),
        ("frame,a\n0,5\n1,7\n", [[0, 5], [1, 7]]),
        ("Rows: 2\nColumns: 3\n5 6 7\n8 9 1\n", [[5, 6, 7], [8, 9, 1]]),
    ],
)
def test_labels_are_told_from_values(tmp_path, text, values):
    assert_array_equal(read(tmp_path / "a.csv", text), np.array(values, float), strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n7,3,5\n", "line 1 .*ambiguous.*0.0"),
        ("0\n0.5\n1.0\n", "line 1 .*ambiguous"),
        (",400,410\n10,5,3\n20,1,2\n", "line 1 .*coordinates"),
        ("a b\n1 5 6\n2 7 8\n", "line 2 .*number the rows"),
        ("Time,Signal,\n,mean,sd\n0,5,6\n1,7,8\n", "line 3 .*ambiguous"),
        (",a,b\nunit,mm,s\n0,1.5,2\n1,3,4\n", "line 3 .*number the rows"),
        ("1,,3\n,,\n4,5,6\n", "line 3 .*only separators"),
        (" ,Label,Area\n1,,4\n2,a,6\n3,Mean,5\n", "line 4 .*sums up"),
        ("size,a\n5mm,1\n6mm,2\n", 'line 2 .*"5mm"'),
        ("name,a\nx,1\ny,oops\nz,3\n", "line 2 .*looks like"),
        ("Volume\nsizes: 2 2 3\nvalues\n" + "1 2 3 4 5 6\n" * 2, "line 2 .*another format"),
        ("NODATA_value -1\n1 2 -1\n4 5 6\n", "line 1 .*another format"),
    ],
)
def test_what_may_be_labels_or_a_header_is_refused(tmp_path, text, message):
    with pytest.raises(Exception, match=message):
        read(tmp_path / "a.csv", text)


def test_a_written_row_that_counts_reads_back(tmp_path):
    values = np.indices((3, 4))[1]
    vl.write(tmp_path / "a.csv", values)
    assert_array_equal(read(tmp_path / "a.csv"), values)
    assert_array_equal(np.loadtxt(tmp_path / "a.csv", int, delimiter=","), values)


def test_short_numbers_are_rounded_correctly(tmp_path):
    rng = np.random.default_rng(0)
    cells = [f"{rng.normal() * 10.0 ** rng.integers(9):.{rng.integers(12)}f}" for _ in range(5000)]
    assert_array_equal(read(tmp_path / "a.txt", "\n".join(cells)).ravel(), list(map(float, cells)))


FORMS = [
    lambda frame: frame.to_csv(),
    lambda frame: "Run 12, left\nExposure,20\n\n" + frame.to_csv(index=False),
    lambda frame: frame.astype(float).to_csv(sep=";", decimal=","),
    lambda frame: "My table\n# " + " ".join(frame) + "\n" + frame.to_csv(header=False, index=False),
    lambda frame: frame.set_axis(["u", "v"]).to_csv(sep="\t", index_label=False),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gets_the_same_verdict(tmp_path, form):
    boxes = pd.DataFrame({"x0": [2, 5], "y0": [1, 0], "x1": [8, 14], "y1": [4, 10]})
    assert_array_equal(read(tmp_path / "a.csv", form(boxes)), boxes)
    counts = vl.regions(np.ones((10, 14)), "count", boxes=tmp_path / "a.csv")["count"]
    assert_array_equal(counts, [18, 90])
    np.save(tmp_path / "a.npy", vl.simulate_beads((64, 128), [[(32, 30, 3), (32, 90, 3)]], photons=None))
    (tmp_path / "a.csv").write_text(form(pd.DataFrame({"x": [30, 90], "y": [32, 32]})))
    voxlane(tmp_path, "beads a.npy --centers a.csv --window 48 -o t.csv")
    assert_array_equal(pd.read_csv(tmp_path / "t.csv")["x"].round(), [30, 90])


def test_names_that_are_not_utf8_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("name,y0,x0,y1,x1\nGröße,0,0,1,1\n", "latin-1")
    with pytest.raises(Exception, match=r"line 2 .*UTF-8"):
        vl.regions(np.ones((2, 2)), "count", boxes=tmp_path / "a.csv")


ESRI = "ncols 3\nnrows 2\nxllcorner 10\nyllcorner 20\ncellsize 0.5\nNODATA_value -1\n1 2.5 -1\n4 5 6\n"


@pytest.mark.parametrize(
    "text",
    [
        ESRI,
        ESRI.upper().replace("2.5 -1\n4", "2.5\n-1 4").replace("CORNER", "CENTER"),
        ESRI.replace("cellsize 0.5", "dx 0.5\ndy 2"),
        "north: 24\nsouth: 20\neast: 13\nwest: 10\nrows: 2\ncols: 3\nnull: -1\n1 2.5 -1\n4 5 6\n",
    ],
)
def test_an_ascii_grid_is_read_as_by_gdal(tmp_path, text):
    rasterio = pytest.importorskip("rasterio")
    (tmp_path / "a.asc").write_text(text)
    image = vl.read(tmp_path / "a.asc")
    with rasterio.open(tmp_path / "a.asc") as grid:
        assert_array_equal(image.data, grid.read(1, masked=True).filled(np.nan))
        assert tuple(image.spacing) == grid.res[::-1]
        assert_array_equal((image.affine @ [2, 1, 0, 1])[:2], grid.xy(1, 2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5 6", "5", "5 follow"),
        ("5 6", "5 6 7", "line 8 .*beyond"),
        ("ncols 3", "ncols 2000000000", "claims"),
        ("cellsize 0.5", "cellsize 0", "cellsize"),
        ("cellsize", "zunits", "zunits"),
    ],
)
def test_a_wrong_grid_is_refused(tmp_path, old, new, message):
    with pytest.raises(Exception, match=message):
        read(tmp_path / "a.asc", ESRI.replace(old, new))
