"""From a calcium film to each cell's dF/F, and the height of its largest transient."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

RATE, OFFSET = 10, 100  # frames a second, and what the camera reads in the dark
film, true_change = synthetic.calcium_film()  # For your own: film = vl.open("calcium.tif"), with the axes tyx

# Active cells are where the film varies.
activity = vl.reduce(film, "std", axis="t")
cells = vl.label(activity > vl.threshold(activity, "triangle"), min_size=20)

# The table has a row for each frame and cell.
table = vl.regions(film, "mean", labels=cells)
f = table["mean"].reshape(len(film), -1) - OFFSET

# A low percentile over 15 s is a baseline that follows the bleaching and ignores the transients.
f0 = vl.local(f, "p20", size=15 * RATE + 1, axes=0)
change = (f - f0) / f0
vl.write("dff.csv", {"frame": table["frame"], "cell": table["label"], "dff": change.ravel()})
for measured, true in zip(change.max(axis=0), true_change.max(axis=1), strict=True):
    print(f"Peak dF/F: {measured:.2f} (true: {true:.2f})")

time = np.arange(len(film)) / RATE
left, middle, right = plotting.panels(3)
plotting.show(left, activity, "Standard deviation in time")
left.contour(cells.data > 0, [0.5], colors="gold", linewidths=1)
middle.plot(time, f[:, 0], linewidth=1, label="F")
middle.plot(time, f0[:, 0], "k", linewidth=1, label="baseline")
middle.set(title="The first cell", xlabel="time (s)", ylabel="counts", ylim=(0, 650))
middle.legend(frameon=False, loc="lower left")
right.plot(time, change + 2 * np.arange(change.shape[1]), linewidth=1)
right.set(title="dF/F of each cell, 2 apart", xlabel="time (s)")
plotting.save("calcium.png")
