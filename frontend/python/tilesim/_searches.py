"""`sensitivity`, `optimize`, `layouts` and `plan`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import HardwareLike, ModelLike, Pins, WorkloadLike, options_of, refuse
from ._frames import frame_of_objects, frame_of_rows
from ._keywords import keywords
from ._native import InputError
from ._options import RunOptions, ServeOptions, StudyOptions
from ._stage import Stage
from ._study import Study
from ._values import Changes, StrPath, Value, text_of, threads_of
from ._warnings import warn

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Unpack


def _search(function: Callable[..., str], options: Mapping[str, Any], *more: object) -> Any:
    with Stage() as stage:
        return stage.parse(function(stage.paths(options_of(options)), *more))


@keywords(StudyOptions)
def sensitivity(
    op: str | None = None,
    *,
    model: ModelLike | None = None,
    workload: WorkloadLike | None = None,
    hw: HardwareLike | None = None,
    study: StrPath | None = None,
    workloads: Mapping[str, Mapping[str, Any]] | None = None,
    hold_area: str | None = None,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Unpack[StudyOptions],
) -> pandas.DataFrame:
    """What 10% more and twice as much of each resource buys, and its area: a row for each, the best first.

    It takes the arguments of `run`, or those of `kernel`. `workloads` is a mix, as for `sweep`, and
    `study` a file that has one. With `hold_area="cores"`, that figure pays for the area of each change.
    """
    given = {"op": op, "model": model, "workload": workload, "hw": hw, "set": set, "map": map, **options}
    if study is None and hw is None:
        raise InputError("needs hw")
    if study is None and workloads is None and workload is None and bool(op) == (model is not None):
        raise InputError("needs either a model or a single operator, or a workload")
    if study is None and workloads is None and hold_area is None:
        found = _search(_native.sensitivity, given)
    else:
        found = Study.of(study, None, workloads, {**given, "hold_area": hold_area}).resources()
    warn(found["warnings"])
    return frame_of_objects(found["rows"])


@keywords(StudyOptions)
def optimize(
    study: StrPath | None = None,
    *,
    budget: int | None = None,
    model: ModelLike | None = None,
    hw: HardwareLike | None = None,
    vary: Mapping[str, Any] | None = None,
    workloads: Mapping[str, Mapping[str, Any]] | None = None,
    require: str | Sequence[str] | None = None,
    op: str | None = None,
    workload: WorkloadLike | None = None,
    hold_area: str | None = None,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Unpack[StudyOptions],
) -> pandas.DataFrame:
    """Searches the grid of a `sweep` for the feasible point that is best in its first objective.

    It returns the rows that it tried, the best first: at most `budget`, or 100 for each varied key.
    """
    if budget is not None and not (text_of("budget", budget).isdecimal() and 1 <= budget <= 1_000_000):
        raise InputError(f"budget: must be a whole number from 1 to 1000000, not {budget!r}")
    run = {"op": op, "model": model, "workload": workload, "hw": hw, "set": set, "map": map}
    given = {**run, "require": require, "hold_area": hold_area, **options}
    found = Study.of(study, vary, workloads, given).optimum(int(budget or 0))
    return frame_of_rows(found["columns"], found["rows"])


@keywords(RunOptions)
def layouts(
    *,
    model: ModelLike,
    hw: HardwareLike,
    devices: Value,
    max_time: str | None = None,
    jobs: int | None = None,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Unpack[RunOptions],
) -> pandas.DataFrame:
    """The ways to spread a model over `devices`, by throughput: a row for each, the best first.

    `max_time="30ms"` limits a step. The batch is searched too unless it is given; `tp`, `pp`, `dp` or `ep`
    holds that degree. The other arguments are those of `run`.
    """
    refuse("layouts", options, "op")
    given = {"model": model, "hw": hw, "set": set, "map": map, **options}
    count, limit = text_of("devices", devices), "" if max_time is None else text_of("max_time", max_time)
    found = _search(_native.layouts, given, count, limit, threads_of(jobs))
    table = frame_of_rows(found["columns"], found["rows"])
    warn(found["warnings"])
    if not table["feasible"].any():
        warn([f"no layout of {count} devices fits{' and meets max_time' if limit else ''}"])
    return table


@keywords(ServeOptions)
def plan(
    *,
    model: ModelLike,
    hw: HardwareLike,
    devices: Value,
    jobs: int | None = None,
    set: Changes | None = None,
    **options: Unpack[ServeOptions],
) -> pandas.DataFrame:
    """The ways to serve a model on `devices`, by the throughput that meets `max_ttft` and `max_tpot`.

    It has a row for each, the best first. The other arguments are those of `serve`.
    """
    refuse("plan", options, "op")
    given = {"op": "serve", "model": model, "hw": hw, "set": set, **options}
    found = _search(_native.plan, given, text_of("devices", devices), threads_of(jobs))
    warn(found["warnings"])
    return frame_of_rows(found["columns"], found["rows"])
