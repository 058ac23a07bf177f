"""Shows a function's `**options` as the keywords that they are, to `help` and to notebooks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_F = TypeVar("_F", bound=Callable[..., Any])


def keywords(table: type) -> Callable[[_F], _F]:
    def spell_out(function: _F) -> _F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        names = [name for name in table.__annotations__ if name not in signature.parameters]
        more = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *more, rest])
        return function

    return spell_out
