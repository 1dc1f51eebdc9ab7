"""Find the sharpest frame of a focus series with a measure that is written in C. On the CPU it needs a C compiler."""

import plotting
import synthetic

import voxlane as vl

series, true_best = synthetic.focus_series()  # For your own: series = vl.open("focus.tif")

# Brenner's measure: the mean squared difference between pixels that are two apart.
SOURCE = """
void frame(const float *pixels, int height, int width, const float *params, double *out) {
    for (int y = 0; y < height; y++)
        for (int x = 0; x + 2 < width; x++) {
            double step = pixels[y * width + x + 2] - pixels[y * width + x];
            out[0] += step * step;
        }
    out[0] /= height * (width - 2);
}
"""
table = vl.Pipeline().c(SOURCE, outputs=["sharpness"]).run(series)

best = table["sharpness"].argmax()
print(f"Sharpest frame: {best} (true: {true_best})")

left, middle, right = plotting.panels(3)
plotting.show(left, series[5], "Frame 5", vmin=0, vmax=255)
plotting.show(middle, series[best], f"Frame {best}, the sharpest", vmin=0, vmax=255)
right.plot(table["frame"], table["sharpness"], ".-")
right.set(title="What the C function measures", xlabel="frame", ylabel="sharpness")
plotting.save("own_code.png")
