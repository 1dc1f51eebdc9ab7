"""Arrays that stream through the GPU, and files that stream through a job."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import voxlane as vl

from .timing import Backend


def _through_the_gpu(backend: Backend) -> None:
    values = np.random.default_rng(0).integers(0, 4096, (2048, 512, 512), "i2")
    out, on_gpu = np.zeros_like(values), backend.xp.asarray(values)

    def plain_copies() -> None:
        on_gpu.set(values)
        on_gpu.get(out=out)

    print("\n| 1 GiB of i16 from NumPy to NumPy | GB/s of input |\n| --- | ---: |")
    rows: dict[str, Callable[[], object]] = {
        "CuPy: a plain copy to the GPU and back": plain_copies,
        "max, r = 2, into a new array": partial(vl.local, values, "max", 2, device="cuda"),
        "max, r = 2, with `out=`": partial(vl.local, values, "max", 2, out=out, device="cuda"),
    }
    for name, work in rows.items():
        print(f"| {name} | {values.nbytes / backend.seconds(work) / 1e9:.1f} |", flush=True)
    if not (out == vl.local(values, "max", 2, device="cpu")).all():
        raise SystemExit("the streamed result DISAGREES with the CPU's")


def _seconds_with_files(backend: Backend, values: Any, folder: Path, stat: str, radius: int) -> list[float]:
    """The seconds to read and write alone, to compute alone, and for the job."""
    job: Callable[..., Any] = partial(vl.local, stat=stat, radius=radius, device=backend.name)
    file, target, result = vl.open(folder / "in.npy"), folder / "out.npy", job(values)
    buffer = memoryview(bytearray(16 << 20))

    def move() -> None:
        with (folder / "in.npy").open("rb", buffering=0) as source:
            while source.readinto(buffer):
                pass
        result.tofile(target)
        target.unlink()

    def whole() -> None:
        job(file, out=target)
        target.unlink()

    return [backend.seconds(move), backend.seconds(lambda: job(values)), backend.seconds(whole)]


def _from_file_to_file(backend: Backend, folder: Path) -> None:
    values = np.random.default_rng(0).integers(0, 4096, (1024, 512, 512), "i2")
    vl.write(folder / "in.npy", values)
    print("\n| 512 MiB of i16 from NPY to NPY | I/O, s | Compute, s | Job, s | Over the longer |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for stat, radius in [("max", 2), ("max", 10), ("median", 2)]:
        io, compute, job = _seconds_with_files(backend, values, folder, stat, radius)
        print(f"| {stat}, r = {radius} | {io:.2f} | {compute:.2f} | {job:.2f} | {job / max(io, compute):.2f} |")


def _chain(image: Any, device: str) -> Any:
    smooth = vl.local(image, "median", size=(1, 3, 3), device=device)
    return vl.gaussian(vl.local(smooth, "max", 2, device=device), 1.5, device=device)


def _chain_on_files(backend: Backend, folder: Path) -> None:
    values = np.random.default_rng(0).integers(0, 4096, (512, 512, 512), "u2")
    result, steps = _chain(values, backend.name), backend.seconds(lambda: _chain(values, backend.name))
    print(
        "\n| Median, max and Gaussian on 256 MiB of u16 | Read, s | Steps, s | Write, s | Chain, s | Over their sum |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for ending in ("npy", "zarr"):
        source, target = folder / f"raw.{ending}", folder / f"clean.{ending}"
        vl.write(source, values)
        read, write = backend.seconds(partial(vl.read, source)), backend.seconds(partial(vl.write, target, result))
        chain = backend.seconds(partial(vl.write, target, _chain(vl.defer(source), backend.name)))
        times = " | ".join(f"{own:.2f}" for own in (read, steps, write, chain, chain / (read + steps + write)))
        print(f"| .{ending} | {times} |", flush=True)
        if not np.array_equal(vl.read(target), result):
            raise SystemExit("the chain DISAGREES with its steps")


def report(backend: Backend) -> None:
    if backend.name == "cuda":
        _through_the_gpu(backend)
    with tempfile.TemporaryDirectory() as folder:
        _from_file_to_file(backend, Path(folder))
        _chain_on_files(backend, Path(folder))
