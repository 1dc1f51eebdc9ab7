"""Tell two tissues apart that have the same mean and spread, by their texture."""

import plotting
import synthetic

import voxlane as vl

image, labels, squared_step = synthetic.two_grains()  # For your own: vl.read("section.tif") and vl.read("labels.tif")

maps = vl.local(image, ["mean", "glcm_contrast"], radius=7, bin_width=25)
table = vl.regions(image, ["mean", "std", "glcm_contrast"], labels=labels, bin_width=25)

# The contrast is the mean squared step between neighbours, in grey levels. Rounding to levels adds 1/6.
true_contrast = squared_step / 25**2 + 1 / 6
for row, name in enumerate(["Fine", "Coarse"]):
    print(
        f"{name} grain: mean {table['mean'][row]:.0f}, std {table['std'][row]:.0f}, "
        f"contrast {table['glcm_contrast'][row]:.1f} (true: {true_contrast[row]:.1f})"
    )

left, middle, right = plotting.panels(3)
plotting.show(left, image, "Coarse grain within fine", vmin=700, vmax=1300)
plotting.show(middle, maps["mean"], "Local mean", vmin=700, vmax=1300)
plotting.show(right, maps["glcm_contrast"], "Local GLCM contrast", bar="grey levels²", cmap="viridis")
plotting.save("texture.png")
