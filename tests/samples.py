"""Small files of every format, written by other programs: `python tests/samples.py FOLDER` makes a folder for each."""

import gzip
import shutil
import sys
import zipfile
import zlib
from pathlib import Path

import mrcfile
import nibabel
import nrrd
import numcodecs
import numpy as np
import PIL.Image
import pydicom
import pytest
import tiff_dialects
import tifffile
import zarr
from astropy.io.fits import CompImageHDU, Header, PrimaryHDU

VALUES = np.arange(3 * 16 * 20).reshape(3, 16, 20).astype("u2")


def nifti(folder):
    nibabel.save(nibabel.Nifti1Image(VALUES[:, :4], np.eye(4)), folder / "a.nii")
    nibabel.save(nibabel.Nifti2Image(VALUES[:, :4], np.eye(4)), folder / "b.nii")
    nibabel.save(nibabel.Nifti1Image(VALUES, np.eye(4)), folder / "c.nii.gz")
    np.save(folder / "d.npy", VALUES[:, :4].T)
    colours = VALUES[:, :4, :3].astype("u1").view([(name, "u1") for name in "RGB"])
    nibabel.save(nibabel.Nifti1Image(colours, np.eye(4)), folder / "e.nii")


def tiff(folder):
    small = VALUES[:, :4]
    tifffile.imwrite(folder / "a.tif", small, imagej=True, resolution=(2, 2), metadata={"axes": "ZYX", "unit": "um"})
    tifffile.imwrite(folder / "b.ome.tif", small, bigtiff=True, metadata={"axes": "CYX", "PhysicalSizeX": 2})
    tifffile.imwrite(folder / "c.tif", VALUES, tile=(16, 16), compression="lzw", predictor=2, photometric="rgb")
    tifffile.imwrite(folder / "d.tif", VALUES[0].astype(">f4"), compression="zlib", predictor=3, rowsperstrip=5)
    tifffile.imwrite(folder / "e.tif", VALUES[0] % 3 == 0, compression="packbits")
    tifffile.imwrite(folder / "f.tif", VALUES[:2], compression="zstd")


def tiff_values(folder):
    colour = PIL.Image.fromarray(VALUES.T.astype("u1"))
    colour.save(folder / "a.tif", compression="jpeg")
    colour.convert("YCbCr").save(folder / "b.tif")
    colour.quantize(4).save(folder / "c.tif")
    for name, compression, options in [("d", "tiff_ccitt", {}), ("e", "group3", {292: 1}), ("f", "group4", {})]:
        colour.convert("1").save(folder / f"{name}.tif", compression=compression, tiffinfo=options)
    scale = '<GDALMetadata><Item sample="0" role="scale">0.5</Item></GDALMetadata>'
    keys = (34735, "H", 8, (1, 1, 0, 1, 3076, 0, 1, 9001))
    tags = [(33550, "d", 3, (10, 20, 0)), keys, (42112, "s", 0, scale), (42113, "s", 0, "7")]
    tifffile.imwrite(folder / "g.tif", VALUES[0, :4], extratags=tags, metadata=None)
    tifffile.imwrite(folder / "h.tif", VALUES[0, :4], description="ImageJ=1\ncf=1\nc0=1\nc1=2\nc2=3", metadata=None)


def tiff_parts(folder):
    small = VALUES[:, :4, :6]
    tiff_dialects.stk(folder / "a.stk", small, 25, range(3))
    tiff_dialects.lsm(folder / "b.lsm", small[None, None, :, None].repeat(2, axis=3))
    settings = {"hChannels.channelSave": 1, "hStackManager.numSlices": 2, "hFastZ.enable": "true"}
    tiff_dialects.scanimage(folder / "c.tif", small, settings | {"hFastZ.numDiscardFlybackFrames": 1})
    tiff_dialects.micromanager(folder / "d.tif", {(0, z, 0, 0): small[z] for z in range(3)}, {"z-step_um": 2})
    tiff_dialects.fluoview(folder / "e.tif", small[None, None])
    with tifffile.TiffWriter(folder / "f.ome.tif") as file:
        file.write(small[:2], subifds=1, metadata={"axes": "HYX", "UUID": "urn:uuid:0"})
        file.write(small[:2, ::2, ::2], subfiletype=1)
    with tifffile.TiffWriter(folder / "g.tif") as file:
        file.write(small[:2])
        file.write(small[2], rowsperstrip=3, compression="zlib")


def pictures(folder):
    PIL.Image.fromarray(VALUES[0]).save(folder / "a.png")
    colour = PIL.Image.fromarray(VALUES.T.astype("u1"))
    colour.quantize(4).save(folder / "b.png")
    colour.save(folder / "c.jpg")
    colour.save(folder / "d.ppm")
    frames = [colour.convert("RGBA"), colour.rotate(90).convert("RGBA")]
    frames[0].save(folder / "f.png", save_all=True, append_images=frames[1:], blend=1, disposal=2)
    colour.save(folder / "g.mpo", save_all=True, append_images=[colour.reduce(2)])
    (folder / "h.pgm").write_bytes(b"P5 2 1 255 ab" * 2)
    (folder / "e.pgm").write_text("P2\n# a comment\n3 2\n999\n1 2 3\n4 5 6\n")


def scans(folder):
    header = {"space": "left-posterior-superior", "space directions": 2 * np.eye(3), "space origin": [1, 2, 3]}
    for encoding in ["raw", "gzip", "bzip2", "ascii"]:
        nrrd.write(str(folder / f"{encoding}.nrrd"), VALUES[:, :3, :3], {**header, "encoding": encoding})
        # The comments hold the time of writing.
        first, *lines = (folder / f"{encoding}.nrrd").read_bytes().split(b"\n")
        kept = [line for i, line in enumerate(lines) if i > 5 or not line.startswith(b"#")]
        (folder / f"{encoding}.nrrd").write_bytes(b"\n".join([first, *kept]))
    mrcfile.write(folder / "a.mrc", VALUES[:, :4], voxel_size=1.5)
    changes = {"b.mrc": {12: b"\x65"}, "c.dv": {96: b"\xa0\xc0", 130: b"\2", 180: b"\3", 208: bytes(4)}}
    for name, fields in changes.items():
        whole = bytearray((folder / "a.mrc").read_bytes())
        for offset, part in fields.items():
            whole[offset : offset + len(part)] = part
        (folder / name).write_bytes(whole)
    layers = "dimension: 3\nsizes: 2 2 2\nkinds: list domain domain\nspace directions: none (1,0) (0,1)\n"
    segments = "".join(f"Segment{n}_ID:=s{n}\nSegment{n}_Layer:={n}\nSegment{n}_LabelValue:=1\n" for n in (0, 1))
    (folder / "d.seg.nrrd").write_text(f"NRRD0004\ntype: uchar\nencoding: text\n{layers}{segments}\n1 0 0 1 0 0 1 0\n")
    fields = "NDims = 2\nDimSize = 3 4\nElementNumberOfChannels = 3\nTransformMatrix = 0 1 1 0\nOffset = 1 2\n"
    stored = VALUES[:, :4, :3].astype("<u2").tobytes()
    for name, data in {"False": stored, "True": zlib.compress(stored)}.items():
        header = f"{fields}ElementType = MET_USHORT\nCompressedData = {name}\nElementDataFile = LOCAL\n"
        (folder / f"{name}.mha").write_bytes(header.encode() + data)


def fits(folder):
    plain = PrimaryHDU(VALUES[:, :4], Header({"CDELT1": 2, "CDELT2": 2, "CTYPE3": "TIME", "CUNIT1": "um"}))
    plain.writeto(folder / "a.fits")
    (folder / "b.fits.gz").write_bytes(gzip.compress((folder / "a.fits").read_bytes(), mtime=0))
    for codec in ["RICE_1", "GZIP_2"]:
        CompImageHDU(VALUES, compression_type=codec, tile_shape=(1, 8, 20)).writeto(folder / f"{codec}.fits")
    floats = np.sin(VALUES[0] * np.arange(16)[:, None], dtype="f4")
    CompImageHDU(floats, quantize_method=2, dither_seed=1).writeto(folder / "c.fits")


def dicom(folder):
    for name in ["native", "implicit", "rle"]:
        scan = pydicom.Dataset()
        scan.SOPClassUID, scan.SOPInstanceUID, scan.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3", "1.2"
        scan.ImagePositionPatient, scan.ImageOrientationPatient = [1, 2, 3], [1, 0, 0, 0, 1, 0]
        scan.PixelSpacing, scan.RescaleSlope, scan.RescaleIntercept = [0.5, 0.5], 1, -1024
        scan.set_pixel_data(
            VALUES[:2, :4] if name == "rle" else VALUES[0, :4], "MONOCHROME2", 12, generate_instance_uid=False
        )
        if name == "rle":
            scan.compress(pydicom.uid.RLELossless, generate_instance_uid=False)
        if name == "implicit":
            scan.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        scan.save_as(folder / f"{name}.dcm", enforce_file_format=True)


def dicom_kinds(folder):
    import imagecodecs
    from pydicom import uid
    from test_dicom import encoded, group, image
    from test_dicom_series import AXIAL, mosaic
    from test_dicom_values import mapping, wrapped

    def frames(*groups):
        places = [[group(ImagePositionPatient=[0, 0, z], ImageOrientationPatient=AXIAL)] for z in (0, 0, 2, 2)]
        return [group(PlanePositionSequence=place, **own) for place, own in zip(places, groups * 2, strict=True)]

    small = VALUES[:2, :8, :6].reshape(4, 4, 6).astype("u1")
    colour = VALUES[:, :6].T.astype("u1", order="C")
    times = frames(*({"FrameContentSequence": [group(TemporalPositionIndex=t)]} for t in (1, 2)))
    times[0].RealWorldValueMappingSequence = [mapping(0, 1, RealWorldValueLUTData=[1.0, 2.0])]
    segments = {
        "PerFrameFunctionalGroupsSequence": frames({"ReferencedSegmentNumber": 1}, {"ReferencedSegmentNumber": 2}),
        "SegmentSequence": [group(SegmentNumber=1), group(SegmentNumber=2)],
        "PixelData": b"\1\2\3\2\4\4" * 2,
    }
    palette = image(small[0], colours="PALETTE COLOR")
    palette.add_new("RedPaletteColorLookupTableDescriptor", "US", [9, 0, 16])
    for name in ["Red", "Green", "Blue"]:
        setattr(palette, f"Segmented{name}PaletteColorLookupTableData", np.uint16([0, 1, 5, 1, 8, 900]).tobytes())
    for name, dataset in {
        "ls": wrapped(VALUES[0], uid.JPEGLSLossless, imagecodecs.jpegls_encode(VALUES[0])),
        "ls_rgb": wrapped(colour, uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(colour, level=2)),
        "j2k": wrapped(colour, uid.JPEG2000, imagecodecs.jpeg2k_encode(colour, codecformat="j2k")),
        "ht": wrapped(VALUES[0], uid.HTJ2K, imagecodecs.htj2k_encode(VALUES[0])),
        "jpeg": wrapped(colour, uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(colour)),
        "times": image(small, PerFrameFunctionalGroupsSequence=times),
        "seg": image(small, SegmentationType="BINARY", BitsAllocated=1, BitsStored=1, HighBit=0, **segments),
        "mosaic": mosaic(small, [1, 0, 0]),
        "palette": palette,
        "camera": image(small, EnergyWindowVector=[1, 1, 2, 2], TimeSlotVector=[1, 2, 1, 2]),
    }.items():
        dataset.SOPInstanceUID = "1.2.3"
        (folder / f"{name}.dcm").write_bytes(encoded(dataset))


def text(folder):
    (folder / "a.csv").write_text('Title\r\n\r\na;"b;c";d\r\n1,5;2;\r\n-3e2;NA;4,25\r\n', "utf-8-sig")
    (folder / "b.txt").write_text("# comment\n1\t2.5\n3\t4\n", "utf-16")
    (folder / "c.txt.gz").write_bytes(gzip.compress(b"1 2 3\n4 5 6\n", mtime=0))
    (folder / "d.csv").write_text(",A,A\n,x,y\nrow,,\n0,1.5,True\n1,,False\n")
    (folder / "e.txt").write_text('"a" "b"\n"1" 1.5 NA\n"2" 3 4\n')
    (folder / "f.csv").write_text("0,1,2\n1.0,2.5,3.0\n,,\n4.0,5.0,6.0\n")
    (folder / "g.asc").write_text(
        "ncols 3\nnrows 2\nxllcorner 1\nyllcenter 2\ncellsize .5\nNODATA_value 4\n1 2\n3 4 5 6"
    )
    (folder / "h.asc").write_text("north: 4\nsouth: 0\neast: 3\nwest: 0\nrows: 2\ncols: 3\n1 2 *\n4 5 6\n")


def zarrs(folder):
    zarr.create_array(folder / "a.zarr", data=VALUES, chunks=(2, 16, 20), zarr_format=2)
    zarr.create_array(
        folder / "b.zarr", data=VALUES, chunks=(1, 8, 20), shards=(3, 16, 20), dimension_names=list("zyx")
    )
    group = zarr.create_group(folder / "c.zarr")
    group.create_array("0", data=VALUES)
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [2, 1, 1]}]}
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}


def archives(folder):
    def pack(name, compression):
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            for file in sorted(path for path in (folder / name).rglob("*") if path.is_file()):
                archive.writestr(zipfile.ZipInfo(str(file.relative_to(folder))), file.read_bytes(), compression)

    small = VALUES[:, :4]
    np.savez(folder / "a.npz", small, note="text")
    np.savez_compressed(folder / "b.npz", small.T)
    zarr.create_array(folder / "c.zarr", data=small, chunks=(1, 4, 20), shards=(3, 4, 20), compressors=None)
    pack("c.zarr", zipfile.ZIP_DEFLATED)
    chains = {
        "bz2": [numcodecs.Delta("<u2", "<i4"), numcodecs.Shuffle(4), numcodecs.BZ2()],
        "xz": [numcodecs.FixedScaleOffset(1, 0.5, "<u2", "<f4"), numcodecs.LZMA(preset=0)],
        "lzma": [numcodecs.JenkinsLookup3(), numcodecs.LZMA(format=2, preset=0)],
        "lz4": [numcodecs.AsType("|b1", "<u2"), numcodecs.PackBits(), numcodecs.Fletcher32(), numcodecs.LZ4()],
    }
    for name, (*filters, last) in chains.items():
        zarr.create_array(folder / f"{name}.zarr", data=small, filters=filters, compressors=last, zarr_format=2)
    group = zarr.create_group(folder / "cf")
    packed = {"scale_factor": 0.5, "_FillValue": 7, "valid_range": [1, 900]}
    group.create_array("a", data=small[0], dimension_names=["band", "time"], attributes=packed)
    bare = {"compressors": None}
    group.create_array("band", shape=(4,), dtype=str, dimension_names=["band"], **bare)[:] = np.array(list("rgbn"))
    since = {"units": "hours since 2000-01-01 06:00:00 +1:00", "calendar": "noleap"}
    group.create_array("time", data=np.arange(20.0), dimension_names=["time"], attributes=since, **bare)
    pack("cf", zipfile.ZIP_STORED)


def hdf5(folder):
    from hdf5_files import bigdataviewer, h5py, imaris, odim

    plugins = pytest.importorskip("hdf5plugin")
    small = VALUES[:2, :8, :8]
    datasets = {
        "plain": {},
        "deflate": {"compression": "gzip", "shuffle": True, "fletcher32": True, "chunks": (1, 4, 8)},
        "lzf": {"compression": "lzf", "maxshape": (None, 8, 8), "chunks": (1, 4, 8)},
        "szip": {"compression": "szip", "maxshape": (None, None, 8), "chunks": (1, 8, 8)},
        "offset": {"scaleoffset": 0},
        **{name: getattr(plugins, name)() for name in ["Bitshuffle", "LZ4", "Zstd", "Blosc", "BZip2"]},
    }
    for place, (name, settings) in enumerate(datasets.items()):
        for libver in ["earliest", "latest"][: 2 if place < 4 else 1]:
            with h5py.File(folder / f"{name}-{libver}.h5", "w", libver=libver) as file:
                file.create_dataset("image", data=small // 9, **settings).attrs["element_size_um"] = [2, 1, 1]
    for libver in ["earliest", "latest"]:
        with h5py.File(folder / f"scales-{libver}.nc", "w", libver=libver) as file:
            file["image"], file["x"] = small, np.arange(8.0)
            file["x"].make_scale("x")
            file["image"].dims[2].attach_scale(file["x"])
            file["image"].attrs.update({f"a{n}": "text" for n in range(9)}, scale_factor=2.0, _FillValue=3)
            file.update({f"link{n}": h5py.SoftLink("/image") for n in range(9)})
    imaris(folder / "a.ims", [small[None, None]], [(0, 8)] * 3)
    odim(folder / "radar.h5", [{"DBZH": small[0].astype("u1")}])
    bigdataviewer(folder / "viewer.h5", [small[None]])


WRITERS = {
    write.__name__: write
    for write in [
        nifti,
        tiff,
        tiff_values,
        tiff_parts,
        pictures,
        scans,
        fits,
        dicom,
        dicom_kinds,
        text,
        zarrs,
        hdf5,
        archives,
    ]
}

if __name__ == "__main__":
    for name, write in WRITERS.items():
        (place := Path(sys.argv[1], name)).mkdir(parents=True, exist_ok=True)
        write(place)
        # The fuzzer takes a store as one file: its metadata, that of its level, and the first chunk.
        for store in list(place.glob("*.zarr")):
            parts = [(".zarray", "zarr.json"), ("0/zarr.json",), ("0.0.0", "c/0/0/0", "0/c/0/0/0")]
            found = [b"".join((store / n).read_bytes() for n in names if (store / n).exists()) for names in parts]
            store.with_suffix(".seed").write_bytes(b"\0".join(found))
            shutil.rmtree(store)
