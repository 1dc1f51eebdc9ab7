"""Why a call ran where it did."""

from dataclasses import dataclass, field

from . import _native


@dataclass(frozen=True)
class Explanation:
    """Where a job ran, why, and where its time went, as :func:`explain` reports it. Times are in seconds."""

    job: str
    """The job's name."""
    device: str
    """The device that did the work, such as ``"cpu"`` or ``"cuda:0"``."""
    reason: str
    """Why that device was chosen."""
    estimates: dict[str, float]
    """With ``device="auto"``, the times expected on the ``cpu``, on the ``gpu``, and to ``start`` the GPU."""
    seconds: float
    """The duration of the whole job."""
    times: dict[str, float]
    """The time spent on each stage: ``start``, ``read``, ``upload``, ``kernel``, ``download`` and ``write``.

    The stages overlap, so they may add up to more than ``seconds``.
    """
    _text: str = field(repr=False)

    def __repr__(self) -> str:
        return self._text


def explain() -> Explanation | None:
    """Report on this thread's latest job, as an :class:`Explanation`; or return None if there was no job."""
    if (report := _native.last_report()) is None:
        return None
    job, device, reason, estimates, seconds, times, text = report
    return Explanation(job, device, reason, dict(estimates), seconds, dict(times), text)
