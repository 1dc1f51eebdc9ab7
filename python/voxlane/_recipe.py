"""The steps of a chain, which can be pickled as the extension's nodes cannot."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _native, _options
from ._job import Job, Plan


class Step:
    """What ``make`` gives for the ``arguments``, followed by what its ``parents`` have made."""

    __slots__ = ("arguments", "made", "make", "parents")

    def __init__(self, make: Callable[..., Any], arguments: tuple[Any, ...], *parents: "Step") -> None:
        self.make, self.arguments, self.parents = make, arguments, parents
        self.made: Any = make(*arguments, *(parent.made for parent in parents))


def _rebuilt(listed: Sequence[tuple[Any, ...]], inputs: Sequence[int]) -> "Recipe":
    steps: list[Step] = []
    for make, arguments, parents in listed:
        steps.append(Step(make, arguments, *(steps[number] for number in parents)))
    return Recipe(steps[-1], [steps[number] for number in inputs])


class Recipe:
    """A chain without the data of its inputs."""

    def __init__(self, result: Step, inputs: Sequence[Step]) -> None:
        self.result, self.inputs = result, inputs

    def __reduce__(self) -> tuple[Any, ...]:
        # As a list, since pickle would recurse through a long chain.
        numbers: dict[Step, int] = {}
        pending = [self.result]
        while pending:
            lacking = [parent for parent in pending[-1].parents if parent not in numbers]
            pending += lacking
            if not lacking:
                numbers.setdefault(pending.pop(), len(numbers))
        listed = [(step.make, step.arguments, [numbers[parent] for parent in step.parents]) for step in numbers]
        return _rebuilt, (listed, [numbers[step] for step in self.inputs])


class Chained(NamedTuple):
    """A chain as the extension reads it."""

    node: _native.Node
    inputs: list[tuple[_native.Node, Any]]

    @property
    def shape(self) -> Sequence[int]:
        return self.node.outline[0]

    @property
    def dtype(self) -> str:
        return self.node.outline[1]


class Planned(NamedTuple):
    """What the step of a job makes."""

    plan: Plan
    nodes: list[_native.Node]
    """One for each output, unless the job cannot be a step."""


def leaf(outline: Any) -> _native.Node:
    return _native.Node(outline)


def applied(function: str, terms: Sequence[Any], *nodes: _native.Node) -> _native.Node:
    """Each term that is None is the next of the ``nodes``."""
    images = iter(nodes)
    return _native.Node.apply(function, [next(images) if term is None else term for term in terms])


def called(method: str, argument: Any, node: _native.Node) -> Any:
    return getattr(node, method)(argument)


def planned(job: Job, options: Mapping[str, Any], names: Sequence[str], *nodes: _native.Node) -> Planned:
    arrays = dict(zip(names, nodes, strict=True))
    plan = job.plan({name: node.outline for name, node in arrays.items()}, _options.settings(options))
    return Planned(plan, plan.deferred(arrays) if plan.outputs and hasattr(plan, "deferred") else [])


def output(number: int, job: Planned) -> _native.Node:
    return job.nodes[number]
