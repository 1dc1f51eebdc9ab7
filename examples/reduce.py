"""Average exposures of the sky, and leave the cosmic rays out by sigma clipping."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

stack, sky = synthetic.exposures()  # For your own: stack = vl.open("exposures.fits"), with axis=0 below

plain = vl.reduce(stack, "mean", axis="t")
clipped = vl.reduce(stack, "mean", axis="t", clip=3)

error_plain, error_clipped = (np.sqrt(np.mean((mean.data - sky) ** 2)) for mean in (plain, clipped))
print(f"Error of the mean: {error_plain:.2f}")
print(f"Error of the clipped mean: {error_clipped:.2f} (from the noise alone: {5 / len(stack) ** 0.5:.2f})")

left, middle, right = plotting.panels(3)
plotting.show(left, stack[0], "One of 25 exposures", vmin=90, vmax=150)
plotting.show(middle, plain, "Mean", vmin=90, vmax=150)
plotting.show(right, clipped, "Mean, clipped at 3 sigma", vmin=90, vmax=150)
plotting.save("reduce.png")
