"""Text matrices and tables through the command, with NumPy and pyarrow as the reference readers."""

import gzip
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from command import refused, voxlane

NAN = np.nan
VALUES = [[1.5, -2, 3e-7], [4, 1250.25, 6]]
CLEAN = "1.5,-2,3e-7\n4,1250.25,6\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def save(folder, content):
    (folder / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)


def read(folder, name="a.csv"):
    voxlane(folder, "convert --force", name, "out.npy")
    values = np.load(folder / "out.npy")
    assert values.dtype == "f8"
    return values


def extremes(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        return np.array([[limits.max, limits.smallest_subnormal, 0.1], [NAN, -np.inf, -0.0]], dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.array([[low, high, 1], [0, 1, high]], dtype)


DIALECTS = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  1.5       -2 \t 3e-7 \n    4  1250.25      6\n",
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": '"1,5","-2","3e-7"\n"4","1250,25","6"\n',
    "thousands": GERMAN.replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "spaced thousands": GERMAN.replace("1250", "1 250"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1": ("Größe in µm;b;c\n" + GERMAN).encode("latin-1"),
    "gzip": gzip.compress(GERMAN.encode("utf-16")),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "comments": "# 1,2,3\n" + CLEAN.replace("\n", "\n% 7\n"),
    "title and header": 'Scan 12, left eye\nExposure,20\n\n"a\nin mm","b, ""net""",c\n' + CLEAN,
    "units": "a,b,c\n-,-,-\n" + CLEAN,
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n", 1),
    "empty first column": ",a,b,c\n,1.5,-2,3e-7\n,4,1250.25,6\n",
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_clean_values(tmp_path, dialect):
    save(tmp_path, DIALECTS[dialect])
    np.testing.assert_array_equal(read(tmp_path), np.array(VALUES), strict=True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (",2,\n#N/A,NA,3\n4,nan,inf\n", [[NAN, 2, NAN], [NAN, NAN, 3], [4, NAN, np.inf]]),
        ("1\t\t3\n4\t5\t\n", [[1, NAN, 3], [4, 5, NAN]]),
        ("a,b,c\n1,2,\n", [[1, 2, NAN]]),
        ('a\n1\n""\n2\n', [[1], [NAN], [2]]),
        ("1,234;2\n0,5;1\n", [[1.234, 2], [0.5, 1]]),
        ("1.234;2\n1.234,5;1\n", [[1234, 2], [1234.5, 1]]),
        ("sep=;\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("1,234\n5,678\n", [[1, 234], [5, 678]]),
        ("7", [[7]]),
    ],
)
def test_missing_cells_and_marks_that_other_cells_settle(tmp_path, text, values):
    save(tmp_path, text)
    np.testing.assert_array_equal(read(tmp_path), np.array(values, "f8"), strict=True)


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("1;2\n3;1,234\n", ["line 2", '"1,234"', "ambiguous"]),
        ("12;1.234\n", ["line 1", '"1.234"', "ambiguous"]),
        ("1.5;2\n3;4,5\n", ["line 2", '"4,5"', '"1.5"']),
        ("depth\n1,5\n2,25\n", ["line 2", "sep=;"]),
        ("1,50\n2,05\n", ["line 2", '"05"', "ambiguous"]),
        ("1 234\t2 345\n3 456\t4 567\n", ["line 1", '"1 234"']),
        ("1,2,3\r\n\r\n4,5\r\n", ["line 3 has 2 cells", "line 1 has 3"]),
        ("1,2\n3,4,5\n", ["line 2 has 3 cells", "line 1 has 2"]),
        ("1,2\n3,4x\n", ["line 2", '"4x"', "column 2"]),
        ("1,2x,3\n4,5,6\n", ["line 1", '"2x"']),
        ("1mm,2mm\n3,4\n", ["line 1", '"1mm"']),
        ("1.5x\n2\n", ["line 1", '"1.5x"']),
        ("left,1\nright,2\n", ["line 1", '"left"']),
        (CLEAN.encode("utf-16-be"), ["no known format"]),
        ('1,2\n3,"4\n5,6\n', ["line 2", "never closed"]),
        ("1\n1e999\n", ["line 2", "1e999"]),
        ("9007199254740993\n", ["line 1", "exactly"]),
        ("# 1 2\n", ["no numbers"]),
        (gzip.compress(b"1 2 3\n" * 1000, mtime=0)[:-12], ["truncated"]),
    ],
)
def test_unclear_text_is_refused(tmp_path, content, phrases):
    save(tmp_path, content)
    refused(tmp_path, "convert a.csv out.npy", 1, "a.csv", *phrases)


@pytest.mark.parametrize(("filler", "phrase"), [(b"1", "longer than 32 MiB"), (b"\n", "empty or comments")])
def test_a_compression_bomb_is_refused(tmp_path, filler, phrase):
    save(tmp_path, gzip.compress(b"1\n") + gzip.compress(filler * 2**20) * 1000)
    refused(tmp_path, "convert a.csv out.npy", 1, "line 2", phrase)


@pytest.mark.parametrize("name", ["real/radar_polar_dbz.txt.gz", "real/iguazu/H1to4.txt"])
def test_files_from_other_programs(tmp_path, data_dir, name):
    path = data_dir.resolve() / name
    np.testing.assert_array_equal(read(tmp_path, path), np.loadtxt(path), strict=True)
    info = json.loads(voxlane(tmp_path, "info --json", path).stdout)
    assert (info["format"], info["axes"]) == ("text", "yx")


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_is_written_exactly(tmp_path, dtype):
    array = extremes(dtype)
    np.save(tmp_path / "a.npy", array)
    voxlane(tmp_path, "convert a.npy a.csv")
    exact = "f8" if array.dtype.kind == "f" else "u1" if dtype == "?" else dtype
    assert np.loadtxt(tmp_path / "a.csv", exact, delimiter=",").tobytes() == array.astype(exact).tobytes()

    voxlane(tmp_path, "convert a.npy a.parquet")
    table = pq.read_table(tmp_path / "a.parquet")
    assert table.column_names == ["c0", "c1", "c2"]
    np.testing.assert_array_equal(np.stack([column.to_numpy() for column in table.columns], 1), array, strict=True)


@pytest.mark.parametrize(
    ("shape", "matrix", "name"),
    [
        ((90, 200), (90, 200), "a.csv"),
        ((1, 5, 1, 7), (5, 7), "a.tsv"),
        ((6,), (6, 1), "a.TXT"),
        ((1, 6), (1, 6), "a.csv"),
    ],
)
def test_a_written_matrix_reads_back(tmp_path, shape, matrix, name):
    array = np.random.default_rng(0).normal(size=shape)
    np.save(tmp_path / "a.npy", array)
    voxlane(tmp_path, "convert --memory 64K a.npy", name)
    assert ("\t" in (tmp_path / name).read_text()) == name.endswith("tsv")
    np.testing.assert_array_equal(read(tmp_path, name), array.reshape(matrix), strict=True)


def test_parquet_of_several_row_groups(tmp_path):
    array = np.random.default_rng(0).integers(0, 256, (700_001, 3), "u1")
    np.save(tmp_path / "a.npy", array)
    voxlane(tmp_path, "convert a.npy a.parquet")
    file = pq.ParquetFile(tmp_path / "a.parquet")
    assert file.num_row_groups == 2
    np.testing.assert_array_equal(np.stack([column.to_numpy() for column in file.read().columns], 1), array)


def test_a_volume_is_no_table(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 4)))
    refused(tmp_path, "convert a.npy a.csv", 2, "[2, 3, 4]", "two axes")
