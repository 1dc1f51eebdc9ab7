"""Draws the sweeps from saved figures: ``python -m bench.plot cpu.json cuda.json -o sweeps.svg``."""

import argparse
import json
from pathlib import Path
from typing import TypeAlias

from .timing import optional

Panel: TypeAlias = dict[str, list[tuple[float, float]]]
"""For each curve, its places along x with their values per second."""

Curves: TypeAlias = dict[str, dict[str, Panel]]
"""For each device, a panel for each of its sweeps."""

SWEEPS = {
    "lengths": ("reduce: the median of columns", "Column length", "linear"),
    "radii": ("local: statistics in a ball", "Radius", "log"),
}
"""The title, the name of x and the scale of y."""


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
    figure = figures.Figure(figsize=(5.5 * len(curves), 3.6 * len(SWEEPS)), layout="constrained")
    columns = figure.subplots(len(SWEEPS), len(curves), squeeze=False).T
    for column, (device, panels) in zip(columns, curves.items(), strict=True):
        for axes, (sweep, (title, along, scale)) in zip(column, SWEEPS.items(), strict=True):
            for name, points in panels[sweep].items():
                axes.plot([x for x, _ in points], [rate / 1e9 for _, rate in points], "o-", label=name, markersize=4)
            axes.set(xlabel=along, ylabel="Gvoxel/s", xscale="log", yscale=scale)
            axes.set_ylim(0 if scale == "linear" else None)
            if sweep == "radii":
                axes.set_xticks([1, 2, 4, 8, 16, 32], ["1", "2", "4", "8", "16", "32"])
            axes.set_title(f"{title}\n{device}", fontsize="small", wrap=True)
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, help="what python -m bench --plot FILE.json wrote")
    parser.add_argument("-o", "--output", required=True, type=Path, help="a picture, such as plot.svg or plot.png")
    options = parser.parse_args()
    if optional("matplotlib") is None:
        parser.error("Matplotlib is missing; install it")
    stored = [json.loads(path.read_text()) for path in options.figures]
    save({device: panels for curves in stored for device, panels in curves.items()}, options.output)


if __name__ == "__main__":
    main()
