"""Take an uneven background off a picture with the top-hat."""

import plotting
import synthetic

import voxlane as vl

image, cells, true_height = synthetic.uneven_field()  # For your own: image = vl.read("cells.tif")

# The opening follows the lowest values, so smooth the noise first. Its radius must exceed that of the cells, 2 µm.
smooth = vl.local(image, "median", size=3)
background = vl.opening(smooth, "3um")
flat = vl.tophat(smooth, "3um")  # the same as smooth - background

height = float(vl.reduce(flat, "median", mask=cells))
rest = float(vl.reduce(flat, "median", mask=~cells))
print(f"Cells: {height:.0f} (true: {true_height})")
print(f"Background that is left: {rest:.0f} (true: 0)")

left, middle, right = plotting.panels(3)
plotting.show(left, image, "Equal cells, uneven light", bar="counts", vmin=0, vmax=800)
plotting.show(middle, background, "Opening: the background", bar="counts", vmin=0, vmax=800)
plotting.show(right, flat, "Top-hat: the cells", bar="counts")
plotting.save("morphology.png")
