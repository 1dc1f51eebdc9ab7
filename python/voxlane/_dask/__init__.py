"""Jobs on a Dask array. Each task runs the ordinary job on a part that holds all that its results depend on."""

from .. import _call, _options
from .._call import Call, Results
from .._job import Job
from .._meta import Operand
from .._objects import LabelJob
from .._places import outline_of
from .._regions import RegionsJob
from .._texture import MapsJob
from . import arrays, labels, regions, tables
from .tasks import Parts


def evaluate(call: Call, given: dict[str, Operand]) -> Results:
    """Arrays are lazy. Tables are computed at once, as their length is not known before."""
    outlines = {name: outline_of(call.input_name if name == "input" else name, own) for name, own in given.items()}
    settings = _options.settings(call.options)
    plan = call.job.plan(outlines, settings)
    if call.is_streamed or plan.frames is not None or len({tuple(shape) for shape, _ in plan.outputs}) > 1:
        return _call.compute(call, given)
    if in_parts := getattr(call.job, "in_parts", None):
        # A job that needs something of the whole array gets that first.
        def whole(job: Job, **options: object) -> object:
            first = call._replace(job=job, options={**call.options, "axis": None, **options})
            return evaluate(first, {"input": given["input"]}).values[0].compute()

        call = call._replace(job=in_parts(plan, whole))
    if isinstance(call.job, MapsJob) and None in plan.halo:
        call = call._replace(job=call.job._replace(range=arrays.range_of(Parts.of(call, plan, given))))
    plan = _call.planned(call, outlines, settings)
    parts = Parts.of(call, plan, given)
    if isinstance(call.job, LabelJob) and labels.is_cut(parts.array, plan):
        return Results(plan, [labels.lazy_labels(parts, plan)])
    if plan.outputs:
        return Results(plan, arrays.lazy_results(parts, plan))
    leading = [axis for axis in plan.order if plan.halo[axis] is not None]
    table = regions.table(parts, plan) if isinstance(call.job, RegionsJob) else tables.of_frames(parts, leading)
    return Results(plan, _call.table_of(plan.name_columns(list(table.items()))))
