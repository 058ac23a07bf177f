"""DataFrames. pandas takes longer to import than a hundred simulations to run, so it waits until needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Rows = list[list[Any]]

# By a column's type: the dtype if it is full, and if it has an empty cell.
_DTYPES: dict[str, tuple[Any, Any]] = {
    "flag": ("bool", "boolean"),
    "integer": ("int64", "Int64"),
    "number": ("float64", "float64"),
    "text": (None, None),
}


def frame_of_rows(columns: list[dict[str, str]], rows: Rows) -> pandas.DataFrame:
    import pandas

    series = {}
    for index, column in enumerate(columns):
        cells = [row[index] for row in rows]
        series[column["name"]] = pandas.Series(cells, dtype=_DTYPES[column["type"]][None in cells])
    return pandas.DataFrame(series)


def frame_of_objects(objects: Iterable[Mapping[str, Any]]) -> pandas.DataFrame:
    """Nested keys are joined by dots, and lists are left out."""
    import pandas

    return pandas.DataFrame([dict(_flat(each)) for each in objects])


def _flat(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in figures.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value
