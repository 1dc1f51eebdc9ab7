"""From a CT and the mask of a lesion to a row of radiomic features, and a map of one of them."""

import plotting
import synthetic

import voxlane as vl

scan, mask, truth = synthetic.lesion_scan()  # For your own: vl.read("ct.nii.gz") and vl.read("lesion.nii.gz")

# Texture counts neighbours in voxels, so make those cubes first.
ct = vl.resample(scan, spacing="1mm")
lesion = vl.resample(mask.astype("float32"), like=ct) > 0.5

shape = ["volume", "surface", "sphericity", "axis_lengths"]
intensity = ["mean", "std", "skew", "p10", "p90", "entropy"]
texture = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
table = vl.regions(ct, shape + intensity + texture, labels=lesion, bin_width=10)
vl.write("features.csv", table)

print(f"Features: {len(table) - 1}")
for name, true in truth.items():
    print(f"{name}: {table[name][0]:.1f} (true: {true:.1f})")
print(f"glcm_joint_entropy: {table['glcm_joint_entropy'][0]:.2f} bits")

entropy = vl.local(ct, "glcm_joint_entropy", "2mm", mask=lesion, bin_width=10)

left, middle, right = plotting.panels(3)
plotting.show(left, ct[23], "CT and the lesion's mask", bar="HU")
left.contour(lesion[23], [0.5], colors="gold", linewidths=1)
plotting.show(middle, entropy[23], "GLCM joint entropy within 2 mm", bar="bits", cmap="viridis")
right.hist(ct.data[lesion.data], bins=range(0, 190, 10), color="lightsteelblue", edgecolor="white")
right.set(title="The lesion's grey levels", xlabel="HU", ylabel="voxels")
plotting.save("radiomics.png")
