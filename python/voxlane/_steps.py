"""The steps of a pipeline as plain values, which can be shown, pickled and handed to the extension."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from . import _arguments, _dispatch, _native, _origins
from ._arrays import to_host


class Step(NamedTuple):
    name: str
    """The method of the extension's chain."""
    arguments: tuple[Any, ...]
    shown: str
    """The arguments as ``repr`` gives them."""
    files: tuple[str, ...] = ()
    """Those that the arguments are from."""
    digest: str = ""
    """Of the files that it reads, if they are to stay as they were."""

    def after(self, chain: _native.Chain) -> _native.Chain:
        longer: _native.Chain = getattr(chain, self.name)(*self.arguments)
        if self.digest and digest_of(longer) != self.digest:
            raise ValueError(f"{self.arguments[0]}: it or a file that it names has changed since; load it again")
        return longer


def digest_of(chain: _native.Chain) -> str:
    """A hash of the files that a chain was loaded from."""
    contents = (Path(file).read_bytes() for file in chain.files if os.path.isfile(file))
    return hashlib.sha256(b"".join(contents)).hexdigest()


def keywords(**values: object) -> str:
    """Those that are not None, as in a call."""
    return ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)


def optional(name: str, value: Any) -> float | None:
    return None if value is None else _arguments.number(name, value)


def size(name: str, value: Any) -> float | str:
    return value if isinstance(value, str) else _arguments.number(name, value)


def side(name: str, value: Any) -> int | str:
    """A whole number of pixels, or a length with its unit."""
    return value if isinstance(value, str) and value[-1:].isalpha() else _arguments.integer(name, value, 0)


def crop(y: Any, x: Any, height: Any, width: Any) -> Step:
    ys, xs = _arguments.integers("y", y, 0), _arguments.integers("x", x, 0)
    if not _arguments.is_sequence(y):
        ys *= len(xs)
    elif not _arguments.is_sequence(x):
        xs *= len(ys)
    if len(ys) != len(xs):
        raise ValueError(f"x: it has {len(xs)} values, but y has {len(ys)}; give one of each for every window")
    height, width = _arguments.integer("height", height, 1), _arguments.integer("width", width, 1)
    if len(ys) > 4:
        where = f"<{len(ys)} windows>"
    else:
        where = keywords(y=ys[0], x=xs[0]) if len(ys) == 1 else keywords(y=ys, x=xs)
    return Step("crop", (list(zip(ys, xs, strict=True)), height, width), f"{where}, {height=}, {width=}")


def arithmetic(name: str, value: Any) -> Step:
    if isinstance(value, str):
        if value != "median":
            raise ValueError(f"{name}: {value!r} is not known; pass a number, an image or 'median'")
        return Step(name, (None,), "'median'")
    if not _arguments.is_sequence(value):
        number = _arguments.number(name, value)
        return Step(name, (number,), repr(number))
    data, meta = _dispatch.operand(name, value)
    image = to_host(name, data).copy()
    shown = f"<{'x'.join(map(str, image.shape))} {image.dtype.name}>"
    return Step(name, (image if meta is None else (image, meta),), shown, _origins.files_of(value))


def threshold(value: Any, k: Any) -> Step:
    if (value is None) == (k is None):
        raise TypeError(f"threshold: got {keywords(value=value, k=k) or 'nothing'}; give a value, 'otsu' or k=")
    if isinstance(value, str):
        if value != "otsu":
            raise ValueError(f"threshold: {value!r} is not known; give a value, 'otsu' or k=")
        return Step("threshold", (None, None), "'otsu'")
    value, k = optional("threshold", value), optional("k", k)
    return Step("threshold", (value, k), keywords(k=k) or repr(value))


def morphology(name: str, radius: Any, shape: Any) -> Step:
    if _arguments.text("shape", shape) not in ("disc", "square"):
        raise ValueError(f"shape: {shape!r} is not known; use 'disc' or 'square'")
    is_square = shape == "square"
    radius = (
        _arguments.integer("radius", radius, 0) if is_square and not isinstance(radius, str) else size("radius", radius)
    )
    return Step(name, ((radius, is_square),), f"{radius!r}, shape='square'" if is_square else repr(radius))


def _source(given: Any, is_listed: bool) -> tuple[str, str | None]:
    """Its text, and its path if it is a file."""
    if not isinstance(given, os.PathLike):
        text = _arguments.text("source", given)
        if not text.endswith((".c", ".h")) or "{" in text or "\n" in text:
            return text, None
        if not is_listed:
            raise ValueError(f"source: {text!r} is a name, but a string is taken for the code; pass a pathlib.Path")
    file = _arguments.path("source", given)
    return _native.read_source(file), file


def code(source: Any, outputs: Any, params: Any, include_dirs: Any, heap: Any) -> Step:
    sources = [_source(given, given is not source) for given in _arguments.listed(source)]
    folders = [_arguments.path("include_dirs", folder) for folder in _arguments.listed(include_dirs)]
    files, paths = _native.gather_code(sources, folders)
    if outputs is not None:
        outputs = [_arguments.text("outputs", name) for name in _arguments.listed(outputs)]
    numbers = _arguments.numbers("params", params)
    size = heap if heap is None or isinstance(heap, str) else f"{_arguments.number('heap', heap):.0f}"
    names = ", ".join(file or f"{len(text)} characters of C" for text, file in sources)
    shown = [f"<{names}>", keywords(outputs=outputs, params=numbers or None, include_dirs=folders or None, heap=heap)]
    arguments = (files, None, numbers), outputs, size
    return Step("c", arguments, ", ".join(filter(None, shown)), tuple(map(os.path.abspath, paths)))
