"""Count nuclei that touch: threshold, label, and split the clumps with a watershed."""

import plotting
import synthetic

import voxlane as vl

image, true_count = synthetic.touching_nuclei()  # For your own: image = vl.read("nuclei.tif")

level = vl.threshold(image, "otsu")
clumps = vl.label(image > level, min_size=20)
depth = vl.distance(clumps > 0)  # how far each pixel is from the background, in µm
seeds = vl.peaks(depth, "4um")  # about the radius of a nucleus
nuclei = vl.watershed(-depth, seeds, mask=clumps > 0)

print(f"Clumps: {clumps.max()}")
print(f"Nuclei: {nuclei.max()} (true: {true_count})")

first, second, third, fourth = plotting.panels(4)
plotting.show(first, image, "Nuclei")
plotting.show_labels(second, clumps, "Threshold and label")
plotting.show(third, depth, "Distance and its peaks")
third.plot(seeds["x"], seeds["y"], "r+")
plotting.show_labels(fourth, nuclei, "Watershed")
plotting.save("objects.png")
