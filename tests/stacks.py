"""A stack of frames in each of the ways in which it is read lazily."""

import imagecodecs
import nibabel as nib
import numpy as np
import tifffile
import zarr
from pydicom import uid
from test_dicom import encoded, image


def numbered(count, side=256, first=0):
    """Frames in which every value tells its frame, and hints at its place."""
    places = np.arange(side * side, dtype="u2").reshape(side, side) % 251
    return places + 256 * np.arange(first, first + count, dtype="u2")[:, None, None]


def save(path, stack):
    """Write `stack` as other programs do, over any files that are there. The name tells the format."""
    match path.name:
        case "deflate.tif":
            tifffile.imwrite(path, stack, photometric="minisblack", compression="zlib", rowsperstrip=stack.shape[1])
        case "plain.tif":
            tifffile.imwrite(path, stack, photometric="minisblack")
        case "a.npy":
            np.save(path, stack)
        case "a.nii.gz" | "a.hdr":
            nib.save((nib.Nifti1Pair if path.suffix == ".hdr" else nib.Nifti1Image)(stack.T, np.eye(4)), path)
        case "a.nhdr":
            sizes = " ".join(map(str, stack.shape[::-1]))
            fields = f"type: uint16\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\ndata file: a.raw\n"
            if not path.exists():
                path.write_text(f"NRRD0004\n{fields}")
            stack.tofile(path.with_suffix(".raw"))
        case "a.zarr" | "sharded.zarr":
            chunks = (1, *stack.shape[1:])
            shards = (2, *chunks[1:]) if path.name == "sharded.zarr" else None
            if not path.exists():
                zarr.create_array(path, shape=stack.shape, dtype=stack.dtype, chunks=chunks, shards=shards)
            zarr.open_array(path, mode="r+")[...] = stack
        case "frames":
            path.mkdir(exist_ok=True)
            for number, frame in enumerate(stack):
                (path / f"{number}.png").write_bytes(imagecodecs.png_encode(frame.copy(), level=0))
        case "dicom":
            path.mkdir(exist_ok=True)
            for number, frame in enumerate(stack):
                place = {"ImagePositionPatient": [0, 0, number], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
                (path / f"{number}.dcm").write_bytes(encoded(image(frame, SOPInstanceUID=f"1.{number}", **place)))
        case "deflate.dcm":
            path.write_bytes(encoded(image(stack, uid.DeflatedExplicitVRLittleEndian)))
    return path
