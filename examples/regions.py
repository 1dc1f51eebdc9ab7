"""Measure the brightness, area and length of labelled cells."""

import plotting
import synthetic

import voxlane as vl

image, labels, truth = synthetic.labelled_cells()  # For your own: vl.read("cells.tif") and vl.read("labels.tif")

# In a plane, the volume is an area. It and the axes are in the image's unit, and the centroid is in pixels.
table = vl.regions(image, ["mean", "volume", "axis_lengths", "centroid"], labels=labels)
vl.write("regions.csv", table)

print("label   mean (true)   area in µm² (true)   length in µm (true)")
for row, label in enumerate(table["label"]):
    print(
        f"{label:5} {table['mean'][row]:7.0f} ({truth['mean'][row]:3.0f})"
        f"{table['volume'][row]:15.0f} ({truth['area'][row]:3.0f})"
        f"{table['axis_length_major'][row]:15.1f} ({truth['length'][row]:4.1f})"
    )

left, middle, right = plotting.panels(3)
plotting.show(left, image, "Cells and their labels")
for label, y, x in zip(table["label"], table["centroid_y"], table["centroid_x"], strict=True):
    left.text(x, y, label, ha="center", va="center", bbox={"boxstyle": "circle", "color": "gold"})
for panel, measured, true, title in [
    (middle, "mean", "mean", "Mean (counts)"),
    (right, "volume", "area", "Area (µm²)"),
]:
    panel.bar(table["label"], table[measured], color="lightsteelblue", label="measured")
    panel.plot(table["label"], truth[true], "k_", markersize=14, label="true")
    panel.set(title=title, xlabel="label", xticks=table["label"], ylim=(0, 1.25 * truth[true].max()))
    panel.legend(ncols=2, frameon=False)
plotting.save("regions.png")
