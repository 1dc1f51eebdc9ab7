"""Writes the formats that are built on HDF5, as their own programs do."""

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")


def spell(group, **attributes):
    """Imaris writes every attribute as a list of letters."""
    for name, value in attributes.items():
        group.attrs[name] = np.frombuffer(str(value).encode(), "S1")


def imaris(path, levels, extents, suffix="", chunks=(4, 8, 8), seconds=1.5):
    """Add an image, whose `levels` are arrays of tczyx and whose `extents` are pairs along x, y and z."""
    with h5py.File(path, "a") as file:
        spell(file, ImarisDataSet="ImarisDataSet", ImarisVersion="5.5.0")
        for level, values in enumerate(levels):
            for t, c in np.ndindex(values.shape[:2]):
                group = file.create_group(f"DataSet{suffix}/ResolutionLevel {level}/TimePoint {t}/Channel {c}")
                spell(group, **{f"ImageSize{axis}": size for axis, size in zip("ZYX", values.shape[2:], strict=True)})
                padded = np.pad(values[t, c], [(0, -size % 8) for size in values.shape[2:]], constant_values=7)
                group.create_dataset("Data", data=padded, chunks=chunks, compression=chunks and "gzip")
                group["Histogram"] = np.zeros(4, "u8")
        image = file.create_group(f"DataSetInfo{suffix}/Image")
        for axis, (least, greatest) in enumerate(extents):
            spell(image, Unit="um", **{f"ExtMin{axis}": least, f"ExtMax{axis}": greatest})
        times = file.create_group(f"DataSetInfo{suffix}/TimeInfo")
        for t in range(len(levels[0])):
            moment = np.datetime64("2020-02-29T23:59:58") + np.timedelta64(round(1000 * seconds * t), "ms")
            spell(times, **{f"TimePoint{t + 1}": str(moment).replace("T", " ")})
        file[f"Thumbnail{suffix}/Data"] = np.zeros((4, 16), "u1")
    return path


def bigdataviewer(path, setups):
    """Each setup is a u16 array of tzyx, and gets a second level that is halved along y and x."""
    with h5py.File(path, "w") as file:
        for setup, values in enumerate(setups):
            file[f"s{setup:02}/resolutions"] = [[1.0, 1, 1], [2, 2, 1]]
            file[f"s{setup:02}/subdivisions"] = np.full((2, 3), 4, "i4")
            for t, level in np.ndindex(len(values), 2):
                cells = values[t, :, :: 2**level, :: 2**level].view("i2")
                file.create_dataset(f"t{t:05}/s{setup:02}/{level}/cells", data=cells, chunks=(2, 4, 4))
    return path


def describe(group, subgroup, **attributes):
    """ODIM keeps attributes in subgroups, and text at a fixed length."""
    for name, value in attributes.items():
        group.require_group(subgroup).attrs[name] = np.bytes_(value) if isinstance(value, str) else value


def odim(path, sweeps, version="2_2", **where):
    """Each sweep is a dict of quantities as u8, in which 0 is `undetect` and 255 is `nodata`."""
    with h5py.File(path, "w") as file:
        file.attrs["Conventions"] = np.bytes_(f"ODIM_H5/V{version}")
        describe(file, "what", object="PVOL")
        for number, sweep in enumerate(sweeps, 1):
            dataset = file.create_group(f"dataset{number}")
            describe(dataset, "where", **(where or {"elangle": number / 2, "rscale": 250.0, "rstart": 2.0}))
            describe(dataset, "what", nodata=255.0, undetect=0.0, gain=9.0)
            for place, (quantity, values) in enumerate(sweep.items(), 1):
                dataset.create_dataset(f"data{place}/data", data=values, compression="gzip")
                describe(dataset[f"data{place}"], "what", quantity=quantity, gain=0.5, offset=-32.0)
    return path
