"""Measure each frame as a camera delivers it, and stop when the sample has bleached to a half."""

import plotting
import synthetic

import voxlane as vl

true_half_life = 80
camera = synthetic.bleaching_camera(true_half_life)  # For your own: any iterator that yields frames
first_frame = next(camera)

pipeline = vl.Pipeline().crop(y=22, x=22, height=20, width=20).subtract(100).stats("mean")
brightness = [pipeline.run(first_frame)["mean"][0]]
for rows in pipeline.run(camera):  # The next frame is asked for only when the loop goes on.
    brightness.append(rows["mean"][0])
    if brightness[-1] < brightness[0] / 2:
        break

half_life = len(brightness) - 1
print(f"Stopped at frame {half_life} (true half-life: {true_half_life} frames)")

left, middle, right = plotting.panels(3)
plotting.show(left, first_frame, "The first frame", vmin=0, vmax=1000)
plotting.show(middle, next(camera), "After the stop", vmin=0, vmax=1000)
right.plot(brightness, ".", markersize=3)
right.axhline(brightness[0] / 2, color="gray", linestyle="--")
right.set(title="Measured as the frames came", xlabel="frame", ylabel="mean above the offset", ylim=(0, 850))
plotting.save("live.png")
