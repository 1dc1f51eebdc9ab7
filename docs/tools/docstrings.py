"""A Griffe extension that prepares the package's docstrings and signatures for the API reference."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import griffe

ROLE = re.compile(r":(?:mod|class|func|meth):`([\w.]+)`")


def walk(parent: griffe.Object) -> Iterator[griffe.Object]:
    yield parent
    for member in list(parent.members.values()):
        if isinstance(member, griffe.Object):
            yield from walk(member)


def link_roles(owner: griffe.Object, text: str) -> str:
    """Turn references such as :func:`local`, which also read well in ``help()``, into links."""
    package = "voxlane.ndimage" if owner.path.startswith("voxlane.ndimage") else "voxlane"
    scope = owner if owner.is_class else owner.parent

    def link(role: re.Match[str]) -> str:
        name = role[1]
        if role[0].startswith(":meth:") and "." not in name and scope:
            return f"[`{name}`][{package}.{scope.name}.{name}]"
        return f"[`{name}`][{name if name.startswith('voxlane') else f'{package}.{name}'}]"

    return ROLE.sub(link, text)


def spell_out(annotation: object, aliases: dict[str, str]) -> str | None:
    """The type without the package's private aliases, or None if it says nothing."""
    text = str(annotation)
    while (longer := re.sub(r"(?<![\w.'])\w+", lambda name: aliases.get(name[0], name[0]), text)) != text:
        text = longer
    return None if annotation is None or text == "Any" or text.startswith("Unpack") else text


def made_at_import(attribute: griffe.Object) -> griffe.Function:
    """Describe a function that another function makes, and that the source therefore shows as a variable."""
    made = griffe.dynamic_import(attribute.path)
    parameters = [
        griffe.Parameter(
            own.name,
            kind=griffe.ParameterKind[own.kind.name.lower()],
            default=None if own.default is own.empty else repr(own.default),
        )
        for own in inspect.signature(made).parameters.values()
    ]
    function = griffe.Function(attribute.name, parameters=griffe.Parameters(*parameters))
    function.docstring = griffe.Docstring(made.__doc__, parent=function)
    return function


class Readable(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for alias in pkg["ndimage"].members.values():
            if alias.is_exported and alias.is_attribute:
                alias.target.parent.set_member(alias.name, made_at_import(alias.target))
        aliases = {
            own.name: str(own.value)
            for own in walk(pkg)
            if isinstance(own, griffe.Attribute) and str(own.annotation) == "TypeAlias" and own.name != "ArrayLike"
        }
        for own in walk(pkg):
            if own.docstring:
                own.docstring.value = link_roles(own, own.docstring.value)
            if isinstance(own, griffe.Function):
                own.returns = spell_out(own.returns, aliases) or own.returns
                own.parameters = griffe.Parameters(*(one for one in own.parameters if not one.name.startswith("_")))
                for parameter in own.parameters:
                    parameter.annotation = spell_out(parameter.annotation, aliases)
