"""A row of the measurement format: its columns, and how its cells are read."""

import re
from typing import Any

from .messages import BadInput

Row = dict[str, Any]

SHAPE = [
    "model",
    "phase",
    "batch",
    "seq",
    "context",
    "m",
    "n",
    "k",
    "q_len",
    "kv_len",
    "rows",
    "cols",
    "bytes",
]
GEOMETRY = ["layers", "hidden", "heads", "kv_heads", "head_dim", "intermediate", "vocab"]
OPTIONS = ["causal", "window", "attention", "logits", "dtype", "weight_dtype", "kv_dtype"]
PLANNED = ["hardware", "stack", "launch", "cache", "op", "operator", *SHAPE, *GEOMETRY, *OPTIONS]
MEASURED = ["latency_us", "spread_pct", "samples", "energy_j", "sustained_s", "mean_clock_mhz", "clock_mhz"]
COLUMNS = [*PLANNED, *MEASURED, "stack_version", "device", "driver", "libraries"]
# Columns that would make a row some other workload, with the values that do not.
NEUTRAL = {key: ["", "1", "1.0"] for key in ["tp", "pp", "dp", "ep", "cp"]}
NEUTRAL |= {"fusion": ["", "on", "1", "true"]}
NEUTRAL |= {key: ["", "0"] for key in ["images", "image_size"]}
NEUTRAL |= {key: [""] for key in ["pattern", "layer_index", "place", "prefetch"]}


def count(row: Row, column: str, default: int | None = None, least: int = 1) -> int:
    if (cell := row.get(column, default)) is None:
        raise BadInput(f"needs '{column}'")
    # Data frames write 4096.0. Three decimals are refused, since 1.000 may mean a thousand.
    whole = re.fullmatch(r"([0-9]{1,18})(?:[.,]00?)?", str(cell))
    if whole is None or int(whole[1]) < least:
        raise BadInput(f"{column}: expected a whole number of at least {least}, not '{cell}'")
    return int(whole[1])


def choice(row: Row, column: str, *choices: str) -> str:
    """The first choice is the default."""
    if (word := str(row.get(column, choices[0])).lower()) not in choices:
        raise BadInput(f"{column}: expected one of {', '.join(choices)}, not '{row[column]}'")
    return word


def describe(row: Row) -> str:
    shown = [key for key in [*SHAPE, "heads", "attention", "dtype", "launch", "cache"] if key in row]
    return " ".join([row.get("op", ""), *(f"{key}={row[key]}" for key in shown)])
