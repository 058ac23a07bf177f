"""`sweep` and `pareto`."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import HardwareLike, ModelLike, Pins, WorkloadLike, refuse
from ._cluster import rows_from
from ._frames import frame_of_rows
from ._keywords import keywords
from ._native import InputError
from ._options import StudyOptions
from ._study import Study
from ._values import Changes, StrPath, text_of, threads_of
from ._warnings import warn

if TYPE_CHECKING:
    import pandas
    from distributed import Client
    from typing_extensions import Unpack


def _warn_of_notes(table: pandas.DataFrame) -> None:
    if failed := table["time_us"].isna().sum():
        warn([f"{failed} of {len(table)} points could not run; their rows say why, under note"])
    if len(notes := table["note"][table["feasible"]].dropna()):
        feasible = table["feasible"].sum()
        count = f"{len(notes)} of {feasible} feasible points"
        warn([f"{count} have a warning under note; the first: {notes.iloc[0]}"])


@keywords(StudyOptions)
def sweep(
    study: StrPath | None = None,
    *,
    model: ModelLike | None = None,
    workload: WorkloadLike | None = None,
    hw: HardwareLike | None = None,
    vary: Mapping[str, Any] | None = None,
    workloads: Mapping[str, Mapping[str, Any]] | None = None,
    require: str | Sequence[str] | None = None,
    op: str | None = None,
    hold_area: str | None = None,
    set: Changes | None = None,
    map: Pins | None = None,
    jobs: int | None = None,
    client: Client | None = None,
    out: StrPath | None = None,
    report: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Unpack[StudyOptions],
) -> pandas.DataFrame:
    """Simulates every combination of some values: a row each, with the columns of `tilesim sweep`.

    The study is a TOML file, or its keys as arguments. `vary={"batch": [1, 8], "l2.capacity": "x1..x4:x2"}`
    takes lists and ranges; the options are those of `run`, and `op`, `samples`, `seed`, `hold_area`,
    `area_mm2`, `keep_mappings` and `objectives`. `note` has a point's warnings, or why it cannot run.

    It runs on `jobs` threads, by default one a core, or on the cluster of a Dask `client`. `out` names a
    CSV file that gets each row as it comes, and `report` an HTML page. `resume` keeps the rows that `out` has
    and simulates the rest; `overwrite` lets either replace any file but an input.
    """
    refuse("sweep", options, "shard")
    run = {"workload": workload, "model": model, "hw": hw, "require": require, "op": op}
    whole = Study.of(
        study, vary, workloads, {**run, "hold_area": hold_area, "set": set, "map": map, **options}
    )
    if jobs is not None and client is not None:
        raise InputError("jobs: does not go with client, whose workers have their own threads")
    threads = threads_of(jobs)

    file = "" if out is None else text_of("out", out)
    page = "" if report is None else text_of("report", report)
    if resume and (overwrite or not file):
        raise InputError("resume: needs out, and does not go with overwrite")
    if file and client is not None:
        raise InputError("out: does not go with client; save the table that it returns")
    if file and whole.has_objects():
        raise InputError(
            "out: needs presets and files, by which it knows its study; save() each object first"
        )

    checked = whole.check()
    _native.save(page, "report", overwrite, None)
    size = checked["size"]
    # A notebook's sys.stderr is no terminal, even if the server that started it has one.
    progress = os.isatty(2) and sys.stderr is sys.__stderr__
    if client is not None:
        rows = rows_from(client, whole, size)
    elif file:
        rows = whole.rows_through(file, page, resume, overwrite, threads, progress)
    else:
        rows = whole.rows(0, size, threads, progress)

    # The simulator's fingerprint covers the names of files, and those of copies differ from call to call.
    fingerprint = checked["fingerprint"]
    if whole.has_objects():
        fingerprint = "s" + hashlib.sha256(repr(whole.portable()).encode()).hexdigest()[:12]
    column = [column["name"] for column in checked["columns"]].index("study")
    for row in rows:
        row[column] = fingerprint

    table = frame_of_rows(checked["columns"], rows)
    if page:
        _native.save(page, "report", overwrite, whole.report(rows, fingerprint))
    _warn_of_notes(table)
    return table


def pareto(table: pandas.DataFrame, objectives: str | Sequence[str] = ()) -> pandas.DataFrame:
    """The feasible rows of a sweep that no other beats in every objective, the best in the first one first.

    The objectives are columns, as in `["time_us", "max:tokens_per_s"]`. By default they are time, energy and
    area, and the rate of work too where the work varies.
    """
    import pandas

    chosen = objectives.split(",") if isinstance(objectives, str) else [*objectives]
    numbers = table.apply(pandas.to_numeric, errors="coerce").astype(float)
    return table.iloc[_native.front([*map(str, table.columns)], chosen, numbers.to_numpy().tolist())]
