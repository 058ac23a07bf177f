"""Python's values as the text that a flag or a file would take."""

import json
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsFloat

from ._native import InputError

StrPath = str | os.PathLike[str]
Value = str | SupportsFloat | os.PathLike[str] | Sequence[SupportsFloat]
# {"l2.capacity": "x2"}, or the command's ["l2.capacity=x2"], as a result's `inputs` has it.
Changes = Mapping[str, Value] | Sequence[str]


def text_of(key: str, value: Any) -> str:
    # The common cases come first, since the tests of abstract types below are slow.
    if type(value) in (int, str) and (text := str(value)).isprintable():
        return text
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()  # NumPy's scalars and arrays
    if isinstance(value, str):
        if "\0" in value or value.encode(errors="replace").decode() != value:
            raise InputError(f"{key}: {value!r} is not text")
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, list | tuple):
        return ",".join(text_of(key, item) for item in value)
    raise InputError(f"{key}: expected a number, text or a path, not {value!r}")


def json_of(key: str, whole: Any, allow_nan: bool = True) -> str:
    """It also takes any mapping, paths, and NumPy's scalars and arrays."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, os.PathLike):
            return str(Path(value).absolute())
        if hasattr(value, "tolist"):
            return value.tolist()
        raise InputError(f"{key}: cannot hold {value!r}")

    return json.dumps(whole, default=plain, allow_nan=allow_nan)


def place_text(place: Any) -> str:
    """{"weights": "l3", "kv_cache": {"host": 0.25}} as `--place` has it."""
    if not isinstance(place, Mapping):
        return text_of("place", place)
    parts = []
    for role, homes in place.items():
        if isinstance(homes, Mapping):
            parts += [f"{role}={level}:{text_of('place', share)}" for level, share in homes.items()]
        else:
            parts.append(f"{role}={text_of('place', homes)}")
    return ",".join(parts)


def pairs_of(option: str, changes: Any) -> list[tuple[str, Any]]:
    """Nested mappings give dotted keys."""
    if changes is None:
        return []
    pairs: list[tuple[str, Any]] = []
    if isinstance(changes, Mapping):
        for key, value in changes.items():
            name = text_of(option, key)
            if (
                isinstance(value, Mapping)
                and "model_type" not in value
                and name.rpartition(".")[2] != "place"
            ):
                pairs += [(f"{name}.{inner}", item) for inner, item in pairs_of(option, value)]
            else:
                pairs.append((name, value))
        return pairs
    for text in changes if isinstance(changes, list | tuple) else [changes]:
        if not isinstance(text, str) or "=" not in text:
            raise InputError(f"{option}: expected a dict or KEY=VALUE, not {text!r}")
        key, _, value = text_of(option, text).partition("=")
        pairs.append((key.strip(), value.strip()))
    return pairs


def threads_of(jobs: int | None) -> int:
    """0 stands for one on each core."""
    if jobs is not None and not (text_of("jobs", jobs).isdecimal() and 1 <= jobs <= 4096):
        raise InputError(f"jobs: must be a whole number from 1 to 4096, not {jobs!r}")
    return int(jobs or 0)
