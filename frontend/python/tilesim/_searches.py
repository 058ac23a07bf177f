"""`sensitivity` and `layouts`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from . import _native
from ._files import Stage
from ._frames import frame_of_objects, frame_of_rows
from ._native import InputError
from ._objects import options_of
from ._simulations import HardwareLike, ModelLike, Option, Pins, WorkloadLike, refuse
from ._values import Changes, Value, text_of
from ._warnings import warn

if TYPE_CHECKING:
    import pandas


def sensitivity(
    op: str | None = None,
    *,
    model: ModelLike | None = None,
    workload: WorkloadLike | None = None,
    hw: HardwareLike,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Option,
) -> pandas.DataFrame:
    """What 10% more and twice as much of each resource buys, and its area: a row for each, the best first.

    It takes the arguments of `run`, or those of `kernel`.
    """
    if workload is None and bool(op) == (model is not None):
        raise InputError("needs either a model or a single operator, or a workload")
    given = options_of(
        {"op": op, "model": model, "workload": workload, "hw": hw, "set": set, "map": map, **options}
    )
    with Stage() as stage:
        text = _native.sensitivity(stage.paths(given))
        found = json.loads(stage.relabel_json(text))
    warn(found["warnings"])
    return frame_of_objects(found["rows"])


def layouts(
    *,
    model: ModelLike,
    hw: HardwareLike,
    devices: Value,
    max_time: str | None = None,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Option,
) -> pandas.DataFrame:
    """The ways to spread a model over `devices`, by throughput: a row for each, the best first.

    `max_time="30ms"` limits a step. The batch is searched too unless it is given; `tp`, `pp`, `dp` or `ep`
    holds that degree. The other arguments are those of `run`.
    """
    refuse("layouts", options, "op")
    given = options_of({"model": model, "hw": hw, "set": set, "map": map, **options})
    count, limit = text_of("devices", devices), "" if max_time is None else text_of("max_time", max_time)
    with Stage() as stage:
        text = _native.layouts(stage.paths(given), count, limit)
        found = json.loads(stage.relabel_json(text))
    table = frame_of_rows(found["columns"], found["rows"])
    warn(found["warnings"])
    if not table["feasible"].any():
        warn([f"no layout of {count} devices fits{' and meets max_time' if limit else ''}"])
    return table
