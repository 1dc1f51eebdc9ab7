"""Follow an animal through a film with a pipeline: subtract the background, smooth, threshold and measure."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

film, true_path = synthetic.swimmer()  # For your own: film = vl.open("film.mp4")

cleaning = vl.Pipeline().subtract("median").gaussian(1)
table = cleaning.threshold(20).blobs(keep=1).run(film)  # a row for the largest blob of each frame
vl.write("path.csv", table)

path = np.column_stack([table["weighted_centroid_y"], table["weighted_centroid_x"]])
error = np.linalg.norm(path - true_path, axis=1).mean()
print(f"Found in {len(path)} of {len(film)} frames, on average {error:.2f} pixels from the true place")

left, middle, right = plotting.panels(3)
plotting.show(left, film[10], "Frame 10")
plotting.show(middle, cleaning.run(film)[10], "Less the median, and smoothed")  # no measurement, so it gives frames
right.plot(true_path[:, 1], true_path[:, 0], color="silver", linewidth=4, label="true")
right.plot(path[:, 1], path[:, 0], ".", markersize=4, label="measured")
right.set(title="Path", xlabel="x (pixels)", ylabel="y (pixels)", xlim=(0, 96), ylim=(96, -8), aspect="equal")
right.legend(ncols=2, frameon=False, loc="upper center")
plotting.save("frames.png")
