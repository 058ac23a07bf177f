"""`run`, `kernel`, `serve` and `compare`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._arguments import HardwareLike, ModelLike, Pins, WorkloadLike, options_of, refuse, source_of
from ._files import Options
from ._keywords import keywords
from ._native import InputError
from ._options import KernelOptions, RunOptions, ServeOptions, StudyOptions
from ._results import Comparison, Result, Served
from ._values import Changes, pairs_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@keywords(RunOptions)
def run(
    *,
    model: ModelLike | None = None,
    workload: WorkloadLike | None = None,
    hw: HardwareLike,
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Simulates one step of a model, a generation, a training step, or with `layer=True` one layer.

    The options are the flags of `tilesim run`, with underscores: `phase="decode"`, `batch=32`, `seq=4096`,
    `kv_dtype="fp8"`, `tp=2`. `set={"l2.capacity": "x2"}` changes figures of the device, or with `model.` of
    the model, and `map={"qkv_proj.tile_m": 64}` pins mappings. `place={"kv_cache": {"host": 0.25}}` puts
    tensors in other levels. A `workload`, which is a file or a `Workload`, runs in place of the model.
    """
    refuse("run", options, "op")
    return Result(
        options_of({"model": model, "workload": workload, "hw": hw, "set": set, "map": map, **options})
    )


@keywords(KernelOptions)
def kernel(
    op: str,
    *,
    hw: HardwareLike,
    set: Changes | None = None,
    map: Pins | None = None,
    **keys: Unpack[KernelOptions],
) -> Result:
    """Simulates one operator: `kernel("gemm", m=512, n=4096, k=4096, hw="h100")`."""
    refuse("kernel", keys, "model", "layer", "requests", "workload")
    if not op:
        raise InputError("op: is empty")
    return Result(options_of({"op": op, "hw": hw, "set": set, "map": map, **keys}))


@keywords(ServeOptions)
def serve(
    *, model: ModelLike, hw: HardwareLike, set: Changes | None = None, **options: Unpack[ServeOptions]
) -> Served:
    """Simulates a server under a load: `serve(model="llama-3-8b", hw="h100", seq=1024, out_len=256, rate=8)`.

    The options are the flags of `tilesim serve`. `arrivals` is a trace of requests, as a file or a DataFrame.
    """
    refuse("serve", options, "op")
    return Served(options_of({"op": "serve", "model": model, "hw": hw, "set": set, **options}))


def _variant(changes: object) -> Options:
    if isinstance(changes, str):
        changes = re.split(r",(?=[^,]*=)", changes)
    return [(key, source_of(key, value)) for key, value in pairs_of("variant", changes)]


@keywords(StudyOptions)
def compare(
    *,
    model: ModelLike | None = None,
    workload: WorkloadLike | None = None,
    hw: HardwareLike | Sequence[HardwareLike],
    variant: str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]] = (),
    set: Changes | None = None,
    map: Pins | None = None,
    **options: Unpack[StudyOptions],
) -> Comparison:
    """Runs each device as it is, and then with each variant.

    A variant changes options or `set` keys: `variant=[{"l2.capacity": "x2"}, {"dtype": "fp8"}]`.
    """
    refuse("compare", options, "op")
    devices = hw if isinstance(hw, Sequence) and not isinstance(hw, str) else [hw]
    variants = [variant] if isinstance(variant, str | Mapping) else variant
    return Comparison(
        options_of({"model": model, "workload": workload, "set": set, "map": map, **options}),
        [source_of("hw", device) for device in devices],
        [_variant(changes) for changes in variants],
    )
