"""Turn a radar sweep into a map in three ways, and see which of them keep small targets and leave no holes."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

sweep, true_ships = synthetic.radar_sweep()  # For your own, of the shape (beams, ranges): np.load("sweep.npy")

polar = vl.Remap.polar(source=sweep.shape, target=(80, 80))  # Build it once for all sweeps.
maps = {
    "gather": polar.gather(sweep, "linear"),
    "scatter": polar.scatter(sweep, "max"),
    "resample": polar.resample(sweep, "max"),
}

covered = np.isfinite(maps["gather"])
ships = {way: np.sum(picture > 0.9) for way, picture in maps.items()}
holes = {way: np.sum(np.isnan(picture) & covered) for way, picture in maps.items()}
for way in maps:
    print(f"{way}: {ships[way]} ships (true: {true_ships}) and {holes[way]} holes")

for panel, way in zip(plotting.panels(3), maps, strict=True):
    title = f"{way}: {ships[way]} of {true_ships} ships, {holes[way]} holes"
    plotting.show(panel, maps[way], title, cmap="viridis", vmin=0, vmax=1)
plotting.save("remap.png")
