"""Find edges with the derivatives of a Gaussian, and the sizes of blobs in scale space."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

image, centers, true_sizes = synthetic.three_blobs()  # For your own: image = vl.read("spots.tif").data

slope = np.hypot(vl.gaussian(image, 2, order=(1, 0)), vl.gaussian(image, 2, order=(0, 1)))

# The difference of Gaussians at a blob's centre is strongest where their sigma is that of the blob.
space = vl.scale_space(image, octaves=4, levels=8)
scales = [(octave, level) for octave in range(space.octaves) for level in range(space.levels)]
sigmas = np.array([space.sigma(octave, level + 0.5) for octave, level in scales])
responses = np.array([-space.dog[octave][level][tuple(centers.T // 2**octave)] for octave, level in scales])
sizes = sigmas[responses.argmax(axis=0)]
for size, true in zip(sizes, true_sizes, strict=True):
    print(f"Sigma of the blob: {size:.1f} pixels (true: {true})")

left, middle, right = plotting.panels(3)
plotting.show(left, image, "Three blobs")
plotting.show(middle, slope, "Gradient magnitude, sigma 2", cmap="magma")
right.semilogx(sigmas, responses)
right.set_xticks(true_sizes, true_sizes)
right.minorticks_off()
right.grid(axis="x")
right.set(title="Response at each centre", xlabel="sigma (pixels)", ylabel="difference of Gaussians")
plotting.save("gaussian.png")
