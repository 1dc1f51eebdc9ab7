"""The devices that jobs can run on."""

from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class DeviceInfo:
    """A CPU or GPU, as :func:`devices` lists it."""

    name: str
    """What to pass as ``device=``: ``"cpu"``, ``"cuda:0"``, ..."""
    usable: bool
    """Whether jobs can run on it."""
    description: str
    """The hardware; or why it is not usable, and the remedy."""


def devices() -> list[DeviceInfo]:
    """List the CPU and every GPU, each as a :class:`DeviceInfo`. Without a GPU, an unusable ``cuda:0`` says why."""
    return [DeviceInfo(*device) for device in _native.devices()]
