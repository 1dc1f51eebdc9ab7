"""Find the same points in two views, of which one is turned and magnified."""

import numpy as np
import plotting
import synthetic

import voxlane as vl

first, second, true_matrix = synthetic.two_views(degrees=30, zoom=1.25)  # For your own: vl.read("a.png"), and so on

a, b = vl.sift(first), vl.sift(second)
pairs = vl.match(a, b, cross_check=True)
a, b = a[pairs["a"]], b[pairs["b"]]  # Now the rows of both belong together.

turn = np.median((b.angle - a.angle) % 360)
zoom = np.median(b.size / a.size)
true_y, true_x = true_matrix @ [a.y, a.x, np.ones(len(a))]
correct = np.hypot(b.y - true_y, b.x - true_x) < 2
print(f"Matches: {len(a)}, of which {correct.sum()} lie within 2 pixels of the true place")
print(f"Turn: {turn:.1f} degrees (true: 30)")
print(f"Magnification: {zoom:.2f} (true: 1.25)")

panel = plotting.panels(1)
offset = first.shape[1] + 40
both = np.hstack([first, np.ones((len(first), 40)), second])
plotting.show(panel, both, f"The 20 strongest of {len(a)} matches", vmin=0, vmax=1)
panel.plot([a.x[:20], b.x[:20] + offset], [a.y[:20], b.y[:20]], "o-", markersize=4, linewidth=1)
plotting.save("sift.png")
