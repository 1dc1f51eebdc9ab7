"""Lets a job take masked arrays, and those of Dask and xarray. Neither is imported unless it is given one."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np

from . import _origins
from ._carried import as_numpy, is_dask, is_listed, is_masked, is_xarray
from ._pulled import check_chunks

Kind = Literal["window", "reduce", "regions", "remap", "frames"]
P = ParamSpec("P")
T = TypeVar("T")


class Call(NamedTuple):
    """A job with its arguments. It can be pickled."""

    function: Callable[..., Any]
    input: str
    """The name of the argument for the array."""
    given: dict[str, Any]
    """The other arguments."""

    def __call__(self, array: Any, /, **changed: Any) -> Any:
        return self.function(**{**self.given, **changed, self.input: array})

    def having(self, /, **changed: Any) -> "Call":
        return self._replace(given=self.given | changed)

    def without(self, *names: str) -> "Call":
        return self._replace(given={name: value for name, value in self.given.items() if name not in names})


def takes_foreign(kind: Kind) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For a function whose first argument, or for a method its second, is the array."""

    def wrap(function: Callable[P, T]) -> Callable[P, T]:
        names = function.__code__.co_varnames
        position = int(names[0] == "self")

        @functools.wraps(function)
        def job(*args: P.args, **kwargs: P.kwargs) -> Any:
            if kwargs.get("out") is None:
                return dispatch(*args, **kwargs)
            with _origins.reading(*args, *(value for name, value in kwargs.items() if name != "out")):
                return dispatch(*args, **kwargs)

        def dispatch(*args: P.args, **kwargs: P.kwargs) -> Any:
            array: Any = args[position] if len(args) > position else kwargs.get(names[position])
            if type(array) is np.ndarray:
                return function(*args, **kwargs)
            # Frames have no mask, so their masked pixels become NaN as they are read.
            has_mask = kind != "frames" and is_masked(array)
            if not (has_mask or is_listed(array) or is_xarray(array) or (is_dask(array) and kwargs.get("out") is None)):
                return function(*args, **kwargs)
            given = inspect.signature(function).bind(*args, **kwargs).arguments
            given |= given.pop("keywords", {})
            call = Call(job, names[position], given).without(names[position])
            if is_listed(array):
                return call(as_numpy(call.input, array))
            if is_xarray(array):
                from . import _xarray

                return _xarray.run(kind, call, array)
            if is_dask(array):
                check_chunks(call.input, array)
            if has_mask:
                from . import _masked

                return _masked.run(kind, call, array)
            from . import _dask

            return _dask.run(kind, call, array)

        return job

    return wrap
