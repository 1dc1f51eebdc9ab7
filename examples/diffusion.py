"""From a film of Brownian particles to their diffusion coefficient."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

PIXEL, INTERVAL = 0.1, 0.04  # µm and s
film, true_coefficient = synthetic.brownian_film(PIXEL, INTERVAL)  # For your own: film = vl.open("film.mov")

# The particles are dark and about 11 pixels wide.
spots = vl.Pipeline().invert(255).bandpass(1, 11).peaks(diameter=11, min_mass=600).run(film)
tracks = vl.link(spots, max_distance=5, gap=3)
vl.write("tracks.csv", tracks)

# The positions by frame and particle, with NaN where one was not seen.
places = np.full((len(film), tracks["particle"].max() + 1, 2), np.nan)
places[tracks["frame"], tracks["particle"]] = np.column_stack([tracks["y"], tracks["x"]])

# In a plane, the mean squared displacement is 4 D t, plus a constant from the error of the positions.
lags = np.arange(1, 6)
msd = [np.nanmean(np.sum((places[lag:] - places[:-lag]) ** 2, axis=2)) * PIXEL**2 for lag in lags]
coefficient = np.polyfit(lags * INTERVAL, msd, 1)[0] / 4
print(f"Diffusion coefficient: {coefficient:.4f} µm²/s (true: {true_coefficient:.4f})")

left, middle, right = plotting.panels(3)
plotting.show(left, film[0, :150, :150], "A corner of the first frame")
left.plot(
    places[0, :, 1], places[0, :, 0], "o", color="red", fillstyle="none", markersize=13, scalex=False, scaley=False
)
middle.plot(places[..., 1], places[..., 0], linewidth=0.6)
middle.set(title="Trajectories", xlabel="x (pixels)", ylabel="y (pixels)", ylim=(300, 0), aspect="equal")
right.axline((0, 0), slope=4 * true_coefficient, color="silver", label="true")
right.plot(lags * INTERVAL, msd, "o", label="measured")
right.set(title="Mean squared displacement", xlabel="lag (s)", ylabel="µm²")
right.legend(frameon=False)
plotting.save("diffusion.png")
