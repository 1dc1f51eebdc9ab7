"""Reading and writing each format, beside its reference library. The files are in the page cache."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import voxlane as vl

from .timing import Backend, Wanted, optional


@dataclass
class Format:
    """A kind of file, and its reference library."""

    name: str
    ending: str
    values: Any
    peer: str
    write: Callable[[str, Any], object]
    read: Callable[[str], Any]
    keywords: dict[str, Any] | None = field(default_factory=dict)
    """Those of ``vl.write`` for the same kind of file; None if Voxlane only reads it."""
    tolerance: int = 0
    """How far the two readers may differ, as a lossy codec leaves its rounding open."""


def _smooth(shape: tuple[int, ...], dtype: str, top: int) -> Any:
    """Structure under a little noise, which compresses about as a scan does."""
    chance = np.random.default_rng()
    waves = sum(np.sin(own / chance.uniform(9, 30)).astype("f4") for own in np.indices(shape, sparse=True))
    noisy = np.maximum(waves / len(shape), 0) * (0.9 * top + 0.02 * top * chance.standard_normal(shape, "f4"))
    return noisy.clip(0, top).astype(dtype)


def _scans(volume: Any) -> Iterator[Format]:
    yield Format("NPY", ".npy", volume, "NumPy", np.save, np.load)
    for name, save in [("NPZ", np.savez), ("NPZ, deflate", np.savez_compressed)]:
        yield Format(name, ".npz", volume, "NumPy", save, lambda path: np.load(path)["arr_0"], None)
    if nibabel := optional("nibabel"):
        for ending in (".nii", ".nii.gz"):
            yield Format(
                f"NIfTI, {ending}",
                ending,
                volume,
                "nibabel",
                lambda path, values: nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), path),
                lambda path: np.asarray(nibabel.load(path, mmap=False).dataobj).T,
            )
    if itk := optional("SimpleITK"):
        kinds = [("NIfTI, .nii.gz", ".nii.gz", True), ("NRRD, gzip", ".nrrd", True)]
        for name, ending, compress in [*kinds, ("MetaImage", ".mha", False), ("MetaImage, zlib", ".mha", True)]:

            def write(path: str, values: Any, compress: bool = compress) -> None:
                itk.WriteImage(itk.GetImageFromArray(values), path, compress)

            def read(path: str) -> Any:
                return itk.GetArrayFromImage(itk.ReadImage(path))

            yield Format(
                name, ending, volume, "SimpleITK", write, read, None if ending == ".mha" else {"compress": True}
            )
    if nrrd := optional("nrrd"):
        for encoding in ("raw", "bzip2"):

            def write_nrrd(path: str, values: Any, encoding: str = encoding) -> None:
                nrrd.write(path, values, {"encoding": encoding}, index_order="C")

            values = volume if encoding == "raw" else volume[: len(volume) // 8]
            keywords: dict[str, Any] | None = {} if encoding == "raw" else None
            yield Format(
                f"NRRD, {encoding}", ".nrrd", values, "pynrrd", write_nrrd, lambda path: nrrd.read(path)[0].T, keywords
            )
    if mrcfile := optional("mrcfile"):
        yield Format("MRC", ".mrc", volume, "mrcfile", mrcfile.write, mrcfile.read)
    if fits := optional("astropy.io.fits"):

        def read_fits(path: str) -> Any:
            return fits.getdata(path, memmap=False).astype(volume.dtype)

        def write_tiles(path: str, values: Any) -> None:
            fits.CompImageHDU(values).writeto(path)

        yield Format("FITS", ".fits", volume, "astropy", fits.writeto, read_fits, None)
        yield Format("FITS, Rice", ".fits", volume[: len(volume) // 8], "astropy", write_tiles, read_fits, None)


def _stores(volume: Any) -> Iterator[Format]:
    if zarr := optional("zarr"):

        def write_zarr(path: str, values: Any) -> None:
            zarr.create_array(path, data=values, chunks=(64, 128, 128))

        yield Format("Zarr", ".zarr", volume, "zarr", write_zarr, lambda path: zarr.open_array(path)[:])
    if h5py := optional("h5py"):

        def read(path: str) -> Any:
            with h5py.File(path) as file:
                return file["values"][:]

        for name, layout in [("HDF5", {}), ("HDF5, deflate", {"compression": "gzip", "shuffle": True})]:

            def write(path: str, values: Any, layout: Any = layout) -> None:
                with h5py.File(path, "w") as file:
                    file.create_dataset("values", data=values, **layout)

            yield Format(name, ".h5", volume, "h5py", write, read, None)


def _dicom(volume: Any) -> Iterator[Format]:
    if not (pydicom := optional("pydicom")):
        return
    uid = pydicom.uid

    def read(path: str) -> Any:
        return np.stack([pydicom.dcmread(file).pixel_array for file in sorted(Path(path).iterdir())])

    kinds = [("DICOM", None), ("DICOM, JPEG 2000", uid.JPEG2000Lossless), ("DICOM, JPEG-LS", uid.JPEGLSLossless)]
    for name, syntax in kinds:

        def write(path: str, values: Any, syntax: Any = syntax) -> None:
            Path(path).mkdir()
            for number, plane in enumerate(values):
                scan = pydicom.Dataset()
                scan.SOPClassUID, scan.SeriesInstanceUID, scan.PixelSpacing = uid.CTImageStorage, "1.2", [1, 1]
                scan.ImagePositionPatient, scan.ImageOrientationPatient = [0, 0, number], [1, 0, 0, 0, 1, 0]
                scan.set_pixel_data(plane, "MONOCHROME2", 16)
                if syntax:
                    scan.compress(syntax)
                scan.save_as(f"{path}/{number:04}.dcm", enforce_file_format=True)

        if syntax is None or pydicom.pixels.get_encoder(syntax).is_available:
            yield Format(name, "", volume[: len(volume) // 8] if syntax else volume, "pydicom", write, read, None)


def _pictures(volume: Any, photo: Any) -> Iterator[Format]:
    if tifffile := optional("tifffile"):
        for codec in (None, "zlib", "packbits", "lzw", "zstd", "jpeg"):

            def write(path: str, values: Any, codec: str | None = codec) -> None:
                tifffile.imwrite(path, values, compression=codec)

            keywords = {"compress": bool(codec)} if codec in (None, "zlib") else None
            values, tolerance = (photo, 8) if codec == "jpeg" else (volume, 0)
            name = f"TIFF, {codec or 'plain'}"
            yield Format(name, ".tif", values, "tifffile", write, tifffile.imread, keywords, tolerance)
    if pillow := optional("PIL.Image"):

        def save(path: str, values: Any) -> None:
            pillow.fromarray(values).save(path, quality=95, subsampling=0)

        for name, ending, tolerance in [("PNG", ".png", 0), ("JPEG", ".jpg", 8)]:
            yield Format(name, ending, photo, "Pillow", save, lambda path: np.asarray(pillow.open(path)), {}, tolerance)


def _video(film: Any) -> Iterator[Format]:
    if not (shutil.which("ffmpeg") and (av := optional("av"))):
        return

    def write(path: str, values: Any) -> None:
        source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", f"{values.shape[2]}x{values.shape[1]}", "-i", "-"]
        command = ["ffmpeg", "-v", "error", *source, "-preset", "veryfast", "-pix_fmt", "yuv420p", path]
        subprocess.run(command, input=values.tobytes(), check=True)

    def read(path: str) -> Any:
        with av.open(path) as file:
            file.streams.video[0].thread_type = "AUTO"
            return np.stack([frame.to_ndarray(format="gray") for frame in file.decode(video=0)])

    yield Format("MP4", ".mp4", film, "PyAV", write, read, None, 1)


def _text(matrix: Any) -> Iterator[Format]:
    if pandas := optional("pandas"):

        def write(path: str, values: Any) -> None:
            pandas.DataFrame(values).to_csv(path, header=False, index=False)

        yield Format("CSV", ".csv", matrix, "pandas", write, lambda path: pandas.read_csv(path, header=None).to_numpy())


def _formats(is_large: bool) -> Iterator[Format]:
    volume = _smooth((256, 512, 512) if is_large else (32, 128, 128), "i2", 4000)
    photo = _smooth((3000, 4000, 3) if is_large else (480, 640, 3), "u1", 255)
    yield from [*_scans(volume), *_stores(volume), *_dicom(volume), *_pictures(volume, photo)]
    yield from _video(_smooth((600, 480, 640) if is_large else (60, 240, 320), "u1", 255))
    yield from _text((volume[:4].reshape(-1, volume.shape[2]) / 8).astype("f8"))


def _seconds_to_write(write: Callable[[str], object], ending: str) -> float:
    """Each time to a new name. Replacing a file also waits for the disk, which no peer does."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 16 and sum(times) < 0.5):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            write(f"{folder}/new{ending}")
            times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _ratios(backend: Backend, own: Format) -> list[str] | None:
    """Voxlane's time and the peer's over that, for reading and for writing; None if the two disagree."""
    with tempfile.TemporaryDirectory() as folder:
        own.write(path := f"{folder}/peer{own.ending}", own.values)
        if np.abs(vl.read(path).data.astype("f4") - own.read(path)).max() > own.tolerance:
            return None
        pairs = [(backend.seconds(lambda: vl.read(path), 0.5), backend.seconds(lambda: own.read(path), 0.5))]
    if (keywords := own.keywords) is not None:
        ours = _seconds_to_write(lambda path: vl.write(path, own.values, **keywords), own.ending)
        pairs.append((ours, _seconds_to_write(lambda path: own.write(path, own.values), own.ending)))
    return [*(f"{1e3 * ours:.3g} ms, {theirs / ours:.1f}" for ours, theirs in pairs), ""][:2]


def report(backend: Backend, wanted: Wanted) -> bool:
    """Print a row for each format whose library is installed, and tell whether every one agreed."""
    if not wanted("formats"):
        return True
    print("\n| Format | Peer | Read, large | Write, large | Read, small | Write, small |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    agreed = True
    for large, small in zip(_formats(True), _formats(False), strict=True):
        cells = [_ratios(backend, own) for own in (large, small)]
        agreed &= None not in cells
        shown = " | ".join(cell for own in cells for cell in own or ["DISAGREES", ""])
        print(f"| {large.name} | {large.peer} | {shown} |", flush=True)
    return agreed
