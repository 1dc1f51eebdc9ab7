"""Measure the drift of a stage, and steady the film."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

film, true_drift = synthetic.drifting_film()  # For your own: film = vl.open("film.tif")

fits = vl.estimate(film, film.sel(t=0), model="translation")  # from each frame to the first
steady = vl.warp(film, fits)
vl.write("steady.tif", steady)

drift = -np.array([fit.matrix[:2, 2] for fit in fits])  # Each matrix undoes its frame's drift.
error = abs(drift - true_drift).max()
print(f"Drift in y and x at the end: {drift[-1].round(2)} pixels (true: {true_drift[-1].round(2)})")
print(f"Largest error in any frame: {error:.2f} pixels")

left, middle, right = plotting.panels(3)
plotting.show(left, vl.reduce(film, "mean", axis="t"), "Mean of the film")
plotting.show(middle, vl.reduce(steady, "mean", axis="t"), "Mean of the steadied film")
right.plot(true_drift, color="silver", linewidth=4, label=["true", None])
right.plot(drift, ".", label=["y", "x"])
right.set(title="Drift", xlabel="frame", ylabel="pixels", xticks=range(0, 20, 5))
right.legend(frameon=False)
plotting.save("registration.png")
