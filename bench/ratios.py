"""Draws the everyday calls from saved figures: ``python -m bench.ratios cpu.json cuda.json -o ratios.svg``."""

import argparse
import json
from pathlib import Path

from .timing import optional

Ratios = dict[str, dict[str, float]]
"""For each device, the ratio of each call."""

_MOST = 64


def draw(ratios: Ratios, path: Path) -> None:
    """A line for each call, with the worst on top, and a dot for each device."""
    names = {name for own in ratios.values() for name in own}
    order = sorted(names, key=lambda name: -min(own.get(name, _MOST) for own in ratios.values()))
    with optional("matplotlib").rc_context({"svg.fonttype": "none", "font.size": 8}):
        figure = optional("matplotlib.figure").Figure(figsize=(9, 1 + 0.135 * len(order)), layout="constrained")
        axes = figure.subplots()
        for (device, own), marker in zip(ratios.items(), "os^Dv", strict=False):
            dots = [(min(own[name], _MOST), line) for line, name in enumerate(order) if name in own]
            axes.plot(*zip(*dots, strict=True), marker, label=device, markersize=4)
        axes.axvspan(0, 1, color="0.92")
        least = min(0.2, *(0.9 * min(own.values()) for own in ratios.values()))
        axes.set(xscale="log", xlim=(least, 1.1 * _MOST), ylim=(-1, len(order)))
        axes.set_xlabel("The best peer's time over Voxlane's; in the grey part Voxlane is slower")
        axes.set_xticks([2.0**power for power in range(-2, 7)], ["1/4", "1/2", "1", "2", "4", "8", "16", "32", "64+"])
        axes.set_yticks(range(len(order)), order)
        axes.tick_params(top=True, labeltop=True)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        figure.legend(loc="outside upper center")
        figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.ratios", description=__doc__)
    parser.add_argument("figures", nargs="+", type=Path, help="what python -m bench --ratios FILE.json wrote")
    parser.add_argument("-o", "--output", required=True, type=Path, help="a picture, such as ratios.svg")
    options = parser.parse_args()
    if optional("matplotlib") is None:
        parser.error("Matplotlib is missing; install it")
    stored = [json.loads(path.read_text()) for path in options.figures]
    draw({device: own for ratios in stored for device, own in ratios.items()}, options.output)


if __name__ == "__main__":
    main()
