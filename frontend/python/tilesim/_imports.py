"""`from_torch`."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping
from typing import Any

from . import _native
from ._importers import BadInput, label
from ._native import InputError
from ._workload import Workload


def _tensors_in(result: Any) -> list[Any]:
    """A model's output, without objects such as caches, which cannot be exported."""
    if isinstance(result, Mapping | list | tuple):
        items = result.values() if isinstance(result, Mapping) else result
        return [tensor for item in items for tensor in _tensors_in(item)]
    return [result] if hasattr(result, "is_floating_point") else []


def _batch_of(tensors: list[Any]) -> int:
    """The first input's. A later one may have a first dimension of 1, if the whole batch shares it."""
    return next((int(each.shape[0]) for each in tensors if each.dim()), 0)


def _exported(module: Any, inputs: tuple[Any, ...], named: dict[str, Any], dynamic: bool) -> zipfile.ZipFile:
    import torch

    given: dict[int | str, Any] = dict([*enumerate(inputs), *named.items()])
    places = [place for place, value in given.items() if isinstance(value, torch.Tensor)]

    class Flat(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.add_module("0", module)

        def forward(self, tensors: list[Any]) -> list[Any]:
            own = {**given, **dict(zip(places, tensors, strict=True))}
            return _tensors_in(
                module(*(own[place] for place in range(len(inputs))), **{key: own[key] for key in named})
            )

    tensors = [given[place] for place in places]
    shapes = None
    if dynamic:
        # PyTorch takes a size of 1 for a constant. Inputs with a length are tokens or their features.
        if _batch_of(tensors) == 1:
            tensors = [torch.cat([each] * 2) if each.shape[:1] == (1,) else each for each in tensors]
        free = [2 if each.dim() == 2 + each.is_floating_point() else min(1, each.dim()) for each in tensors]
        axes = [
            [axis for axis in range(count) if each.shape[axis] != 1]
            for each, count in zip(tensors, free, strict=True)
        ]
        shapes = ([dict.fromkeys(own, torch.export.Dim.AUTO) for own in axes],)
    program = torch.export.export(Flat(), (tensors,), dynamic_shapes=shapes)
    for name, weight in program.state_dict.items():
        is_parameter = isinstance(weight, torch.nn.Parameter)
        empty = weight.to("meta")
        program.state_dict[name] = torch.nn.Parameter(empty, weight.requires_grad) if is_parameter else empty
    program.example_inputs = None
    archive = io.BytesIO()
    torch.export.save(program, archive)
    return zipfile.ZipFile(archive)


def from_torch(module: Any, /, *inputs: Any, **named: Any) -> Workload:
    """The forward pass of a PyTorch module on these inputs. Both may be on the meta device.

    `run(workload=...)` then takes `dtype`, `tp` and `phase="train"`; and also `batch` and `seq`, if the
    module does not fix them. Its `data["sizes"]` has those that can change.
    """
    import torch

    from ._importers.modules import module_workload

    devices = (
        torch.distributed.get_world_size()
        if torch.distributed.is_available() and torch.distributed.is_initialized()
        else 0
    )
    batches = [each.shape[:1] for each in (*inputs, *named.values()) if isinstance(each, torch.Tensor)]
    try:
        try:
            data = module_workload(_exported(module, inputs, named, dynamic=True), devices)
        except (RuntimeError, ValueError):
            # The module fixes a size that was left free.
            data = {}
        if "batch" in data.get("sizes", {}):
            data["sizes"]["batch"] = next(batch[0] for batch in batches if batch)
        elif not data or (1,) in batches:
            data = module_workload(_exported(module, inputs, named, dynamic=False), devices)
    except BadInput as error:
        raise InputError(f"{type(module).__name__}: {error}") from None
    workload = Workload()
    workload.data = {"format_version": _native.format_version, "name": label(type(module).__name__), **data}
    return workload
