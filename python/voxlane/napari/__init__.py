"""The plug-in for napari: a reader of Voxlane's formats, and panels for window statistics, objects and regions.

napari finds them through ``napari.yaml``.
"""

from ._reader import open

__all__ = ["open"]
