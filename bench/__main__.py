"""Runs Voxlane beside the installed peers: ``python -m bench``."""

import argparse
import os
import platform
import sys
from pathlib import Path

import voxlane as vl

from . import costs, local, streaming
from .timing import Backend, report


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].partition(": ")[2] if names else platform.processor()


def main() -> int:
    usable = {device.name.partition(":")[0]: device for device in reversed(vl.devices()) if device.usable}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--device", choices=list(usable), help="by default every usable one")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose name holds this text")
    options = parser.parse_args()
    agreed = True
    for name in [options.device] if options.device else reversed(usable):
        backend = Backend(name)
        hardware = usable[name].description + (f", {processor()}" if name == "cpu" else "")
        simd = f" (VOXLANE_SIMD={os.environ['VOXLANE_SIMD']})" if os.environ.get("VOXLANE_SIMD") else ""
        print(f"\n{name}: {hardware}{simd}; copies at {backend.copy_rate / 1e9:.0f} GB/s\n")
        if rows := [row for row in local.rows(backend) if options.only in row.name]:
            agreed &= report(backend, rows)
        if options.only in "streaming":
            streaming.report(backend)
        if not options.only:
            costs.report(name)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
