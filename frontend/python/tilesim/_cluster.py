"""A study's rows, from the workers of a Dask cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._frames import Rows
from ._study import Study

if TYPE_CHECKING:
    from distributed import Client

# Tasks are many enough to even out, and short enough to cancel or repeat; each checks the study anew.
_TASKS_A_THREAD = 8
_FEWEST_TASKS = 64  # for a cluster that has yet to grow
_MOST_POINTS_A_TASK = 256


class _Parcel:
    """Dask looks inside lists, tuples and dataclasses for its own objects, and leaves this alone."""

    def __init__(self, study: Study) -> None:
        self.study, self.version = study, _native.version


def _hold(parcel: _Parcel) -> _Parcel:
    return parcel


def _sweep(first: int, end: int, parcel: _Parcel) -> Rows:
    if parcel.version != _native.version:
        raise RuntimeError(f"a worker has tilesim {_native.version}, and the client {parcel.version}")
    return parcel.study.rows(first, end, jobs=1)


def rows_from(client: Client, study: Study, size: int) -> Rows:
    dask: Any = client  # Its methods have no types.
    tasks = max(_FEWEST_TASKS, _TASKS_A_THREAD * sum(dask.nthreads().values()))
    length = min(-(-size // tasks), _MOST_POINTS_A_TASK)
    firsts = range(0, size, length)
    # The scheduler can repeat a task when its worker dies; scattered data would be lost with it.
    parcel = dask.submit(_hold, _Parcel(study.portable()), pure=False)
    futures = [parcel]
    try:
        ends = [min(first + length, size) for first in firsts]
        futures += dask.map(_sweep, firsts, ends, parcel=parcel, pure=False)
        return [row for rows in dask.gather(futures[1:]) for row in rows]
    finally:
        for future in futures:
            future.release()
