"""The docstrings, of which the API reference is made, cover the whole public interface."""

import inspect
import re
import typing

import pytest

import voxlane as vl


def public_functions():
    for module in (vl, vl.ndimage):
        for name in module.__all__:
            value = getattr(module, name)
            members = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else []
            if inspect.isfunction(value):
                yield pytest.param(module, value, id=f"{module.__name__}.{name}")
            yield from (pytest.param(value, own, id=f"{name}.{key}") for key, own in members if key[0] != "_")


def arguments(function):
    for own in inspect.signature(function).parameters.values():
        if typing.get_origin(own.annotation) is typing.Unpack:
            # The shared keywords say that axis is another name for axes.
            yield from typing.get_args(own.annotation)[0].__optional_keys__ - {"axis"}
        elif own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD) and own.name != "self":
            yield own.name


def text_of(owner, function):
    """Its docstring, with that of the function whose arguments it says that it has."""
    text = inspect.getdoc(function)
    if other := re.search(r"(?:arguments (?:and errors )?are those of|^As) :\w+:`(\w+)`", text):
        text += text_of(owner, getattr(owner, other[1]))
    return text + (owner.__doc__ if owner is vl.ndimage else "")


@pytest.mark.parametrize(("owner", "function"), list(public_functions()))
def test_every_argument_is_explained(owner, function):
    named = set(re.findall(r"``(\w+)\b[^`]*``|^ +(\w+):", text_of(owner, function), re.MULTILINE))
    assert not set(arguments(function)) - {quoted or listed for quoted, listed in named}
