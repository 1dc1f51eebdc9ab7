"""Plots throughput against column length from saved figures: ``python -m bench.plot cpu.json cuda.json -o a.svg``."""

import argparse
import json
from pathlib import Path
from typing import TypeAlias

from .timing import optional

Panel: TypeAlias = dict[str, list[tuple[int, float]]]
"""For each type, the column lengths with their values per second."""

Curves: TypeAlias = dict[str, Panel]
"""A panel for each device."""


def save(curves: Curves, path: Path) -> None:
    """Draw them, or store the figures if ``path`` ends in ``.json`` or Matplotlib is missing."""
    figures = None if path.suffix == ".json" else optional("matplotlib.figure")
    if figures is None:
        stored = path.with_suffix(".json")
        stored.write_text(json.dumps(curves) + "\n")
        print(
            f"\nThe figures are in {stored}. With Matplotlib, draw them by: python -m bench.plot {stored} -o plot.svg"
        )
        return
    figure = figures.Figure(figsize=(5.5 * len(curves), 4), layout="constrained")
    figure.suptitle("Median along axis 0, at a fixed number of values")
    for axes, (device, panel) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for dtype, points in panel.items():
            axes.semilogx([length for length, _ in points], [rate / 1e9 for _, rate in points], "o-", label=dtype)
        axes.set(xlabel="Column length", ylabel="Gvoxel/s", ylim=(0, None))
        axes.set_title(device, fontsize="small", wrap=True)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, help="what python -m bench --plot FILE.json wrote")
    parser.add_argument("-o", "--output", required=True, type=Path, help="a picture, such as plot.svg or plot.png")
    options = parser.parse_args()
    if optional("matplotlib") is None:
        parser.error("Matplotlib is missing; install it")
    stored = [json.loads(path.read_text()) for path in options.figures]
    save({device: panel for curves in stored for device, panel in curves.items()}, options.output)


if __name__ == "__main__":
    main()
