"""The few lines of matplotlib that all examples share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np


def panels(count: int) -> Any:
    """Begin a picture with a row of so many panels."""
    plt.rcParams.update({"font.size": 9, "axes.titlesize": 10, "axes.spines.top": False, "axes.spines.right": False})
    return plt.subplots(1, count, figsize=(9.6, 3), dpi=90, layout="constrained")[1]


def show(panel: Any, image: Any, title: str, bar: str | None = None, **style: Any) -> None:
    """Draw an image, in grey unless the style has a ``cmap``. With ``bar``, it gets a colour bar of that name."""
    drawn = panel.imshow(np.asarray(image), **{"cmap": "gray", "interpolation": "nearest", **style})
    panel.set_title(title)
    panel.set_axis_off()
    if bar is not None:
        plt.colorbar(drawn, ax=panel, label=bar, shrink=0.8)


def show_labels(panel: Any, labels: Any, title: str) -> None:
    """Draw neighbouring labels in different colours, on black."""
    values = np.asarray(labels)
    colours = plt.get_cmap("tab20")(values % 20)[..., :3]
    show(panel, colours * (values > 0)[..., None], title)


def save(name: str) -> None:
    """Write the picture to the current folder."""
    plt.savefig(name)
    plt.close()
    print(f"The picture is in {name}.")
