"""Runs Voxlane beside the installed peers: ``python -m bench``."""

import argparse
import json
import os
import platform
import sys
from pathlib import Path

import voxlane as vl

from . import (
    auto,
    beads,
    cliffs,
    columns,
    costs,
    everyday,
    formats,
    frames,
    frames_file,
    gaussian,
    local,
    medians,
    particles,
    plot,
    ratios,
    reduce,
    regions,
    remap,
    scaling,
    streaming,
    texture,
)
from .timing import Backend, report


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(": ")[2] if names else platform.processor()


def main() -> int:
    usable = {device.name.partition(":")[0]: device for device in reversed(vl.devices()) if device.usable}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--device", choices=list(usable), help="by default every usable one")
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="only the rows and tables whose name holds this text, such as everyday, objects, local, reduce, regions, "
        "texture, remap, frames, particles, beads, gaussian, sift, match, auto, cliffs, scaling, median, "
        "'reduce patterns', 'reduce lengths', streaming, formats or costs; may be repeated. "
        "'frames file' writes 15 GiB to the temporary folder, and runs only if it is named",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="plot throughput against column length and radius; a .json gets the figures, for python -m bench.plot",
    )
    parser.add_argument("--ratios", type=Path, metavar="FILE.json", help="save the everyday calls, for bench.ratios")
    options = parser.parse_args()

    def wanted(name: str) -> bool:
        return not options.only or any(text in name for text in options.only)

    agreed = True
    curves: plot.Curves = {}
    saved: ratios.Ratios = {}
    for name in [options.device] if options.device else reversed(usable):
        backend = Backend(name)
        hardware = usable[name].description + (f", {processor()}" if name == "cpu" else "")
        simd = f" (VOXLANE_SIMD={os.environ['VOXLANE_SIMD']})" if os.environ.get("VOXLANE_SIMD") else ""
        print(f"\n{name}: {hardware}{simd}; copies at {backend.copy_rate / 1e9:.0f} GB/s")
        rows, exact = everyday.report(backend, wanted)
        saved[hardware + simd], agreed = {row.name: round(row.ratio, 3) for row in rows}, agreed and exact
        if wanted("cliffs squares"):
            medians.report(backend)
        for job in (local, reduce, regions, remap, gaussian):
            agreed &= report(backend, job.rows(backend, wanted))
        if wanted("remap plan"):
            remap.report_plan(backend)
        agreed &= gaussian.report(backend, wanted)
        agreed &= texture.report(backend, wanted)
        agreed &= frames.report(backend, wanted)
        agreed &= particles.report(backend, wanted)
        if wanted("beads"):
            agreed &= beads.report(backend)
        if "frames file" in (options.only or ()):
            frames_file.report(name)
        if wanted("reduce patterns"):
            agreed &= columns.report_patterns(backend)
        panels = curves[f"{name}: {hardware}{simd}"] = {}
        if wanted("reduce lengths") or options.plot:
            panels["lengths"], exact = columns.report_lengths(backend)
            agreed &= exact
        if wanted("cliffs radii") or options.plot:
            panels["radii"] = cliffs.report_radii(backend)
        if wanted("cliffs shapes"):
            cliffs.report_shapes(backend)
        if wanted("scaling"):
            scaling.report(backend)
        if name == "cuda" and wanted("auto"):
            auto.report()
        if wanted("streaming"):
            streaming.report(backend)
        if name == "cpu":
            agreed &= formats.report(backend, wanted)
        if wanted("costs"):
            costs.report(name)
    if options.ratios:
        options.ratios.write_text(json.dumps(saved) + "\n")
    if options.plot:
        plot.save(curves, options.plot)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
