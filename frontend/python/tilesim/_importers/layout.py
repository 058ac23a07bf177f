"""A workload's text, with a tensor or an operator to a line."""

from collections.abc import Callable
from typing import Any

LEVELS = ("passes", "micro_batches", "graphs", "segments")


def laid_out(value: Any, line: Callable[[Any], str], indent: str = "") -> str:
    inner = indent + "  "
    if isinstance(value, dict) and any(key in value for key in ("tensors", "ops", *LEVELS)):
        lines = [f"{inner}{line(key)}: {laid_out(item, line, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + laid_out(item, line, inner) for item in value) + f"\n{indent}]"
    return line(value)
