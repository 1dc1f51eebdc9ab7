"""Compute the ratio of two dyes from file to file, as one chain of filters and arithmetic."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

labels, true_ratios = synthetic.two_dyes("dyes.ome.tif")

dyes = vl.defer("dyes.ome.tif")  # Your own file goes here. No voxel is read yet.
first = vl.local(dyes.sel(c=0), "median", "1um") - 100  # the camera's offset
second = vl.local(dyes.sel(c=1), "median", "1um") - 100
ratio = np.where(second > 75, first / second, np.nan)  # only where there is dye
vl.write("ratio.ome.tif", ratio)  # All steps run now, block by block.

ratios = vl.regions("ratio.ome.tif", "median", labels=labels)["median"]
for measured, true in zip(ratios, true_ratios, strict=True):
    print(f"Ratio: {measured:.2f} (true: {true:.2f})")

left, middle, right = plotting.panels(3)
plotting.show(left, dyes[0, 8], "First dye", vmin=50, vmax=550)
plotting.show(middle, dyes[1, 8], "Second dye", vmin=50, vmax=550)
plotting.show(right, vl.open("ratio.ome.tif")[8], "Their ratio", bar="first / second", cmap="viridis", vmin=0, vmax=2.5)
plotting.save("chains.png")
