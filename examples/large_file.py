"""Measure the porosity of a rock in a scan that is larger than the memory which the work may use."""

import tempfile
from pathlib import Path

import plotting
import synthetic

import voxlane as vl

MEMORY = "16M"  # a third of this small scan; for a real one, say "2G"

with tempfile.TemporaryDirectory() as folder:
    source, result = Path(folder, "rock.npy"), Path(folder, "pores.ome.zarr")
    true_porosity = synthetic.porous_rock(source)

    scan = vl.defer(source)  # Your own file goes here. No voxel is read yet.
    pores = (vl.local(scan, "median", size=3) < 1500).astype("uint8")
    vl.write(result, pores, levels="auto", memory=MEMORY)  # block by block, and with a pyramid for viewers
    porosity = vl.reduce(result, "mean", axis="yx", memory=MEMORY).data

    raw_slice, pore_slice = scan[48, :160, :160], vl.open(result)[48, :160, :160]  # Only these parts are read.
    del scan, pores  # This closes the file, so that Windows can remove the folder.

print(f"Porosity: {100 * porosity.mean():.1f}% (true: {100 * true_porosity.mean():.1f}%)")

left, middle, right = plotting.panels(3)
plotting.show(left, raw_slice, "A corner of one slice")
plotting.show(middle, pore_slice, "Its pores")
right.plot(100 * true_porosity, color="silver", linewidth=4, label="true")
right.plot(100 * porosity, linewidth=1, label="measured")
right.set(title="Porosity of each slice", xlabel="slice", ylabel="%")
right.legend(frameon=False)
plotting.save("large_file.png")
