"""Maps and tables of texture, beside flash-radiomics, PyRadiomics and pictologics."""

import contextlib
import logging
import os
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import voxlane as vl

from .timing import Backend, Wanted, on_host, optional

FAMILIES = ["glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
FIVE = {
    "glcm_contrast": "Contrast",
    "glcm_correlation": "Correlation",
    "glcm_joint_entropy": "JointEntropy",
    "glcm_energy": "JointEnergy",
    "glcm_inverse_difference_moment": "Idm",
}
MAPS = {"five of glcm": list(FIVE), **{name: [name] for name in FAMILIES}}
CHECKED = {
    "glcm": ("glcm_contrast", "Contrast"),
    "glrlm": ("glrlm_long_runs", "LongRunEmphasis"),
    "glszm": ("glszm_zone_percentage", "ZonePercentage"),
    "ngtdm": ("ngtdm_coarseness", "Coarseness"),
    "ngldm": ("ngldm_entropy", "DependenceEntropy"),
}
"""The feature of each family on which a peer must agree, with its name there."""


def _volume(shape: tuple[int, ...], levels: int, sigma: float) -> Any:
    """Noise over so many levels from 1 up, which is smoothed unless ``sigma`` is 0."""
    noise = np.random.default_rng().random(shape, dtype="f4")
    field = vl.gaussian(noise, sigma, device="cpu") if sigma else noise
    return (1 + (field - field.min()) / np.ptp(field) * (levels - 0.001)).astype("i2")


def _features(module: Any, values: Any, mask: Any, chosen: dict[str, list[str]], is_map: bool) -> dict[str, Any]:
    """Those of PyRadiomics or flash-radiomics. An empty list is all of a class but MCC, which the IBSI lacks."""
    sitk, settings = optional("SimpleITK"), {"binWidth": 1, "kernelRadius": 2, "label": 1}
    images, found = [sitk.GetImageFromArray(own) for own in (values, mask)], {}
    chosen = {{"ngldm": "gldm"}.get(kind, kind): names for kind, names in chosen.items()}
    if module.__name__ == "flash_radiomics":
        extractor = module.RadiomicsFeatureExtractor(backend="cpu", additionalInfo=False, **settings)
        extractor.disableAllFeatures()
        if chosen.get("glcm") == []:
            chosen["glcm"] = _all_but_mcc(optional("radiomics").getFeatureClasses()["glcm"])
        extractor.enableFeaturesByName(**chosen)
        results = extractor.computeFeatures(*images, "original", **{**extractor.settings, "spatialMode": is_map})
        found = {name.rpartition("_")[2] + name.split("_")[1]: own for name, own in results.items()}
    else:
        for kind, names in chosen.items():
            calculator = module.getFeatureClasses()[kind](*images, voxelBased=is_map, voxelBatch=500, **settings)
            calculator.progressReporter = lambda **_: contextlib.nullcontext(types.SimpleNamespace(update=int))
            calculator.enabledFeatures = dict.fromkeys(names or _all_but_mcc(calculator), True)
            found |= {name + kind: own for name, own in calculator.execute().items()}
    return {name: sitk.GetArrayFromImage(own) if is_map else own for name, own in found.items()}


def _all_but_mcc(kind: Any) -> list[str]:
    return [name for name, is_deprecated in kind.getFeatureNames().items() if not is_deprecated and name != "MCC"]


def _peers() -> dict[str, Any]:
    named = {"flash-radiomics": optional("flash_radiomics"), "PyRadiomics": optional("radiomics")}
    logging.disable(logging.WARNING)
    return {name: module for name, module in named.items() if module and optional("radiomics")}


def _agrees(peer: str, family: str, ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    own, other = CHECKED[family]
    is_close = np.allclose(on_host(ours[own]), theirs[other + {"ngldm": "gldm"}.get(family, family)], 1e-4)
    if not is_close:
        print(f"{own}: {peer} DISAGREES with Voxlane")
    return is_close


def _maps(backend: Backend) -> bool:
    print("\n| Maps in 5x5x5, 72 levels | Data | Mvoxel/s | Best peer | Its Mvoxel/s | Ratio |")
    print("| --- | --- | ---: | --- | ---: | ---: |")
    side, agreed = 64 if backend.name == "cpu" else 160, True
    for kind, sigma in [("noise", 0), ("smooth", 2)]:
        values = _volume((side,) * 3, 72, sigma)
        for title, stats in MAPS.items():
            ours = partial(vl.local, stat=stats, size=5, bin_start=1, device=backend.name)
            rate = values.size / backend.seconds(partial(ours, backend.xp.asarray(values)), 0.3)
            family, rates = title.split()[-1], {}
            for peer, module in _peers().items() if backend.name == "cpu" else ():
                part = values[(slice(28 if peer.startswith("flash") else 12),) * 3].copy()
                chosen = {family: list(FIVE.values()) if len(stats) > 1 else []}
                theirs = partial(_features, module, part, np.ones(part.shape, "u1"), chosen, True)
                agreed &= _agrees(peer, family, ours(part), theirs())
                rates[peer] = part.size / backend.seconds(theirs, 0)
            best = max(rates, key=rates.__getitem__, default=None)
            cells = f"{best} | {rates[best] / 1e6:.3g} | {rate / rates[best]:.0f}" if best else " | | "
            print(f"| {title} | {kind} | {rate / 1e6:.3g} | {cells} |", flush=True)
    return agreed


def _tables(backend: Backend) -> bool:
    print("\n| All five families, 72 levels | Directions | Time, ms | Best peer | Ratio |")
    print("| --- | --- | ---: | --- | ---: |")
    # Otherwise pictologics compiles all its functions as it is imported, for many minutes.
    os.environ.setdefault("PICTOLOGICS_DISABLE_WARMUP", "1")
    agreed = True
    for side, count in [(24, 1), (56, 1), (128, 1), (12, 512)]:
        values = _volume((side * round(count ** (1 / 3)),) * 3, 72, 1)
        ball = ((np.indices((side,) * 3) - (side - 1) / 2) ** 2).sum(0) <= (side / 2) ** 2
        labels = np.kron(np.arange(1, count + 1).reshape([len(values) // side] * 3), ball).astype("u2")
        ours = partial(
            vl.regions, backend.xp.asarray(values), FAMILIES, labels=backend.xp.asarray(labels), device=backend.name
        )
        first, mask = values[:side, :side, :side].copy(), ball.astype("u1")
        averaged, merged = dict[str, Callable[[], Any]](), dict[str, Callable[[], Any]]()
        for peer, module in _peers().items():
            averaged[peer] = partial(_features, module, first, mask, {name: [] for name in FAMILIES}, False)
            row = {name: column[0] for name, column in ours().items()}
            agreed &= all(_agrees(peer, family, row, averaged[peer]()) for family in FAMILIES)
        if texture := optional("pictologics.features.texture"):
            merged["pictologics"] = partial(texture.calculate_all_texture_features, first, mask, 72, families=FAMILIES)
            contrast = ours(merge_directions=True)["glcm_contrast"][0]
            agreed &= bool(np.isclose(merged["pictologics"]()["contrast_ACUI"], contrast))
        for kind, works in [("averaged", averaged), ("merged", merged)]:
            seconds = backend.seconds(partial(ours, merge_directions=works is merged), 0.5)
            # The peers take a region at a time.
            times = {peer: count * backend.seconds(work, 0.5) for peer, work in works.items()}
            best = min(times, key=times.__getitem__, default=None)
            cells = f"{best} | {times[best] / seconds:.1f}" if best else " | "
            print(f"| {count} of {ball.sum()} voxels | {kind} | {1e3 * seconds:.3g} | {cells} |", flush=True)
    return agreed


def _cliffs(backend: Backend) -> None:
    print(
        "\n| All five families, ns for each voxel of each window | "
        + " | ".join(f"r = {r}" for r in range(1, 8))
        + " |"
    )
    print("| --- |" + " ---: |" * 7)
    for levels in [8, 32, 256]:
        cells = []
        for radius in range(1, 8):
            side = round((4e6 if backend.name == "cpu" else 1e8) ** (1 / 3) / (2 * radius + 1))
            values = backend.xp.asarray(_volume((side + 2 * radius,) * 3, levels, 1))
            work = partial(vl.local, values, FAMILIES, size=2 * radius + 1, border="wrap", device=backend.name)
            cells.append(f"{1e9 * backend.seconds(work, 0.1) / values.size / (2 * radius + 1) ** 3:.3g}")
        print(f"| {levels} levels | {' | '.join(cells)} |", flush=True)


def report(backend: Backend, wanted: Wanted) -> bool:
    """Whether every peer agreed."""
    agreed = _maps(backend) if wanted("texture maps") else True
    agreed &= _tables(backend) if wanted("texture tables") else True
    if wanted("texture levels"):
        _cliffs(backend)
    return agreed
