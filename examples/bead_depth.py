"""From a film of magnetic tweezers to the height of a step that a tethered bead takes, on a drifting stage."""

import plotting
import synthetic

import voxlane as vl

# For your own: vl.open("stack.tif"), the depth of each of its frames, and vl.open("film.tif")
stack, depths, film, true_step = synthetic.tweezers()

found = vl.find_beads(film, window=64)
centers = sorted(zip(found["y"], found["x"], strict=True), key=lambda center: center[1])  # the left one is stuck
calibrations = vl.calibrate_beads(stack, depths, centers, window=64)

raw = vl.track_beads(film, centers, calibration=calibrations)
tracks = vl.track_beads(film, centers, calibration=calibrations, reference=0)  # less the stuck bead's motion
vl.write("beads.csv", tracks)

z = tracks["z"][tracks["bead"] == 1]
step = z[100:].mean() - z[:100].mean()
print(f"Rows in which a bead is lost: {tracks['lost'].sum()}")
print(f"Step: {1000 * step:.0f} nm (true: {1000 * true_step:.0f})")

left, middle, right = plotting.panels(3)
plotting.show(left, film[0], "A stuck and a tethered bead")
middle.plot(raw["z"].reshape(-1, 2), linewidth=1, label=["stuck", "tethered"])
middle.set(title="Depth, as measured", xlabel="frame", ylabel="z (µm)")
middle.legend(frameon=False)
right.plot(z, color="C1", linewidth=1)
right.set(title="Less the drift of the stuck bead", xlabel="frame", ylabel="z (µm)")
plotting.save("bead_depth.png")
