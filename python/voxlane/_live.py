"""Jobs on frames that come one after another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _dispatch, _native, _options
from ._call import Call
from ._job import NativeJob

_OF_ARRAYS = ("__len__", "__getitem__", "__array__", "__dlpack__")
_OF_STACKS = {
    "progress": "live frames have no known end; count the tables as they come",
    "out": "live frames have no known number; write each result as it comes",
    "resume": "live frames cannot be seen again; leave it out",
    "levels": "live frames are written to no file; leave it out",
}


def is_live(frames: Any) -> bool:
    """Whether it gives its frames only one after another, as a generator or a camera does."""
    if isinstance(frames, Iterator):
        return not hasattr(frames, "__array__")
    return isinstance(frames, Iterable) and not any(hasattr(frames, name) for name in _OF_ARRAYS)


def run(
    job: _native.Job, frames: Iterable[Any], options: Mapping[str, Any], names: Sequence[str] = ()
) -> Iterator[Any]:
    """The results of a live job for each item. The next is asked for only when its results are."""
    for name, problem in _OF_STACKS.items():
        if options.get(name) is not None and options[name] is not False:
            raise ValueError(f"{name}: {problem}")
    # Wrong settings are refused now, rather than at the first frame.
    _options.settings(options)
    call = Call(NativeJob(lambda: job, ()), options, "frames", takes_mask=False, is_streamed=True)
    return (_dispatch.run(call, part, names) for part in frames)
