"""Take the noise out of a scan with a median in a ball, and map its edges."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

scan, clean = synthetic.noisy_scan()  # For your own: scan = vl.read("scan.nii.gz")

# The slices lie 2 mm apart and the pixels 1 mm. A radius with a unit gives a ball that is round in space.
maps = vl.local(scan, ["median", "iqr"], radius="3mm")
vl.write("median.nii.gz", maps["median"])

error_before = np.mean(abs(scan.data - clean))
error_after = np.mean(abs(maps["median"].data - clean))
noise = np.median(maps["iqr"].data) / 1.349  # the interquartile range of normal noise is 1.349 sigma
print(f"Mean error: {error_before:.1f} before the median, {error_after:.1f} after")
print(f"Noise: {noise:.1f} (true: 30)")

left, middle, right = plotting.panels(3)
plotting.show(left, scan[16], "A slice of the scan", vmin=0, vmax=400)
plotting.show(middle, maps["median"][16], "Median within 3 mm", vmin=0, vmax=400)
plotting.show(right, maps["iqr"][16], "Interquartile range within 3 mm", bar="intensity", cmap="magma")
plotting.save("local.png")
