"""The panel that finds objects, by the steps of ``voxlane label``."""

from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels

import voxlane as vl

from ._controls import argument, field, suggestions
from ._layers import AnyImage, placed_as, result_layers
from ._panel import Panel
from ._runner import Progress


class Steps(NamedTuple):
    """The flags of the command. A step whose argument is None is left out."""

    smooth: Any
    background: Any
    threshold: Any
    connectivity: Any
    min_size: Any
    split: Any

    def _inside(self, image: AnyImage, progress: Progress) -> Any:
        if self.smooth is not None:
            image = vl.gaussian(image, self.smooth, progress=progress)
        if self.background is not None:
            image = vl.tophat(image, self.background, progress=progress)
        if self.threshold is None:
            return image
        level = self.threshold
        if not isinstance(level, int | float):
            level = np.asarray(vl.threshold(image, level, keepdims=True, progress=progress))
        return vl.defer(image) > level

    def labels(self, image: AnyImage, progress: Progress, **output: Any) -> Any:
        """The objects of each channel and time point. ``output`` may name a file for them."""
        parts, least = self._inside(image, progress), 1 if self.min_size is None else self.min_size
        if self.split is not None:
            objects = vl.label(vl.defer(parts), self.connectivity, min_size=least).compute(progress=progress)
            depth = vl.distance(objects, progress=progress)
            seeds = vl.peaks(depth, self.split, above=0, progress=progress)
            basins = vl.watershed(-depth, seeds, mask=objects, connectivity=self.connectivity, progress=progress)
            # Each pair of an object and a basin gets a value of its own, so what no water reaches stays an object.
            parts, least = vl.defer(objects) * (len(seeds["value"]) + 1) + basins, 1
        return vl.label(vl.defer(parts), self.connectivity, min_size=least).compute(progress=progress, **output)


class ObjectsPanel(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Find objects", "Find to a file…", (Image, Labels))
        self.smooth, self.background, self.split = (field(if_empty="none") for _ in range(3))
        self.threshold = suggestions(["otsu", "li", "triangle", "yen"])
        self.connectivity, self.min_size = field(if_empty="all that touch"), field("1")
        self.add_row("Smooth", self.smooth, "The sigma of a Gaussian: 1 counts voxels, 2um is a length")
        self.add_row("Background", self.background, "The radius of a top-hat, which is larger than any object's")
        self.add_row("Threshold", self.threshold, "A method or a number; leave it empty if the layer is a mask")
        self.add_row("Connectivity", self.connectivity, "Along how many axes neighbours may differ: 1 shares a face")
        self.add_row("Min. size", self.min_size, "Objects of fewer voxels are left out, before any are split")
        self.add_row("Split", self.split, "Split objects whose centres are farther apart than this, such as 4um")
        self.show_state()

    def _steps(self) -> Steps:
        texts = self.smooth.text(), self.background.text(), self.threshold.currentText()
        return Steps(*map(argument, [*texts, self.connectivity.text(), self.min_size.text(), self.split.text()]))

    def run(self) -> None:
        image, steps, source = self.image(), self._steps(), self.source.layer
        placed = placed_as(source)
        self.start(
            lambda progress: steps.labels(image, progress),
            lambda labels: self.add_layers(result_layers(labels, f"{source.name} objects", "labels", placed)),
        )

    def file_name(self) -> str:
        return "labels.ome.tif"

    def save(self, path: str, overwrite: bool) -> None:
        image, steps = self.image(), self._steps()
        self.start_saving(lambda progress: steps.labels(image, progress, out=path, overwrite=overwrite), path)
