"""From a raw confocal stack to a table of its nuclei, and their mean volume."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

stack, truth = synthetic.nuclei_volume()  # For your own: stack = vl.read("stack.ome.tif").sel(c=0)

# Take off the noise, and then the haze with a ball that is larger than any nucleus.
clean = vl.tophat(vl.local(stack, "median", "1um"), "7um")

# Find the nuclei, and split those that touch.
inside = vl.label(clean > vl.threshold(clean, "otsu"), min_size=50) > 0
depth = vl.distance(inside)
nuclei = vl.watershed(-depth, vl.peaks(depth, "3.5um"), mask=inside)

# Measure them. A nucleus that the edge cuts would count as too small.
table = vl.regions(clean, ["volume", "mean", "sphericity", "centroid_world", "touches_edge"], labels=nuclei)
vl.write("nuclei.csv", table)
volumes = table["volume"][~table["touches_edge"]]
print(f"Nuclei: {len(volumes)} (true: {len(truth['volume'])})")
print(f"Mean volume: {volumes.mean():.0f} µm³ (true: {truth['volume'].mean():.0f})")

centers = np.column_stack([table[f"centroid_world_{axis}"] for axis in "zyx"])
nearest = np.linalg.norm(centers[:, None] - truth["center"], axis=2).argmin(axis=1)
left, middle, right = plotting.panels(3)
plotting.show(left, stack[13], "A slice of the stack")
plotting.show_labels(middle, nuclei[13], "Its nuclei")
right.axline((400, 400), slope=1, color="silver")
right.plot(truth["volume"][nearest], table["volume"], "o")
right.set(title="Volume of each nucleus", xlabel="true (µm³)", ylabel="measured (µm³)")
plotting.save("cell_table.png")
