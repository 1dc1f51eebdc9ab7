"""Why a call ran where it did."""

from dataclasses import dataclass, field

from . import _native


@dataclass(frozen=True)
class Explanation:
    """What :func:`explain` gives. Times are in seconds."""

    job: str
    device: str
    """The one that did the work, such as ``"cpu"`` or ``"cuda:0"``."""
    reason: str
    estimates: dict[str, float]
    """Under ``device="auto"``, the times expected on the ``cpu``, on the ``gpu``, and to ``start`` that; else empty."""
    seconds: float
    times: dict[str, float]
    """Of ``start``, ``read``, ``upload``, ``kernel``, ``download`` and ``write``. Blocks overlap, so these may add up
    to more than ``seconds``."""
    _text: str = field(repr=False)

    def __repr__(self) -> str:
        return self._text


def explain() -> Explanation | None:
    """Tell where this thread's latest job ran, why, and where its time went; or None if there was none."""
    if (report := _native.last_report()) is None:
        return None
    job, device, reason, estimates, seconds, times, text = report
    return Explanation(job, device, reason, dict(estimates), seconds, dict(times), text)
