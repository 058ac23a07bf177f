"""What the functions take, and how it becomes the native module's options."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._files import Copy, Options, Source, kind_of
from ._native import InputError
from ._objects import Hardware, Model, model_source
from ._values import Changes, StrPath, Value, pairs_of, place_text, text_of
from ._workload import Workload

HardwareLike = StrPath | Hardware
ModelLike = StrPath | Model | Mapping[str, Any]
WorkloadLike = StrPath | Workload
Pins = Changes | Mapping[str, Mapping[str, Value]]


def refuse(function: str, options: Mapping[str, object], *keys: str) -> None:
    for key in keys:
        if key in options:
            raise InputError(f"{key}: does not go with {function}()")


def source_of(key: str, value: Any) -> Source:
    """Any option's value, ready for a `Stage`."""
    if type(value) is int or (type(value) is str and "/" not in value):
        return text_of(key, value)
    kind = kind_of(key)
    if kind == "model" and isinstance(value, Mapping):
        value = Model(value)
    if isinstance(value, Hardware | Model) and kind == value._kind:
        return value._source
    if kind == "workload" and isinstance(value, Workload):
        return value._copy()
    if kind == "place":
        return place_text(value)
    if kind in ("arrivals", "requests") and hasattr(value, "to_csv"):
        return Copy(kind, f"{kind}.csv", value.to_csv(index=False).encode())
    if kind == "requests" and isinstance(value, list | tuple):
        return _requests_file(value)
    return model_source(value) if kind == "model" else text_of(key, value)


def _requests_file(requests: Iterable[Any]) -> Source:
    lines = []
    for request in requests:
        if not isinstance(request, Mapping) or not {"seq"} <= set(request) <= {"seq", "context"}:
            raise InputError(f"requests: expected a dict of seq and perhaps context, not {request!r}")
        lines.append(f"{text_of('seq', request['seq'])},{text_of('context', request.get('context', 0))}\n")
    return Copy("requests", "requests.csv", "".join(["seq,context\n", *lines]).encode()) if lines else ""


def options_of(arguments: Mapping[str, Any]) -> Options:
    """Keyword arguments in the native module's terms. None leaves an option at its default."""
    options: Options = []
    for key, value in arguments.items():
        if value is None:
            continue
        if key in ("set", "map"):
            options += [(f"{key}.{name}", text_of(name, item)) for name, item in pairs_of(key, value)]
        else:
            options.append((key, source_of(key, value)))
    return options
