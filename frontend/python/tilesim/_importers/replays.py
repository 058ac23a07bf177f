"""Shapes for the kernels of a graph's replay, from the step of a model that tilesim builds itself."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from . import BadInput, Entry
from .launches import Step
from .operators import Traced
from .work import Operand, Work

_KINDS = {"mla": "attention"} | dict.fromkeys(("all_reduce", "all_gather", "reduce_scatter"), "collective")
_NOT_SHAPE = ("name", "op", "reads", "writes", "stream", "spelled_out")


def _step_flags(step: Step | None, given: list[str]) -> list[str]:
    found: dict[str, object] = {"phase": "decode"}
    if step and step.prompts:
        found = {"phase": "prefill", "batch": step.prompts, "seq": round(step.prompt_tokens / step.prompts)}
    elif step:
        found.update(
            {"batch": step.decodes},
            **({"seq": round(step.decode_keys / step.decodes)} if step.decode_keys else {}),
        )
    named = {flag[2:].partition("=")[0] for flag in given}
    if missing := [key for key in ("batch", "seq") if key not in found and key not in named]:
        raise BadInput(f"its steps' sizes are not recorded; give --{' and --'.join(missing)} with --model")
    return [*given, *(f"--{key}={value}" for key, value in found.items() if key not in named)]


def _model_operators(program: str, flags: list[str]) -> Iterator[tuple[str, Work]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "step.json")
        done = subprocess.run(
            [program, "run", *flags, f"--save-workload={path}"], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise BadInput(done.stderr.strip().removeprefix("tilesim: error: "))
        file = json.loads(path.read_text())
    tensors = {tensor["name"]: tensor for tensor in file["tensors"]}

    def operand(use: str | Entry) -> Operand:
        tensor = tensors[use if isinstance(use, str) else use["tensor"]]
        sized = tensor if isinstance(use, str) else use
        dtype = tensor.get("dtype", file.get("dtype", "bf16"))
        return Operand(
            sized.get("elements", 0), dtype, tensor.get("role", "activations"), sized.get("bytes", 0)
        )

    def work_of(op: Entry) -> Work:
        keys = {key: tuple(value) if isinstance(value, list) else value for key, value in op.items()}
        own = tuple(item for item in keys.items() if item[0] not in _NOT_SHAPE)
        return Work(op["op"], own, tuple(map(operand, op["reads"])), tuple(map(operand, op["writes"])))

    for segment in file.get("segments", [file]):
        yield from [(op["name"], work_of(op)) for op in segment["ops"]] * segment.get("repeats", 1)


def supply_shapes(operators: list[Traced], program: str, flags: list[str]) -> list[str]:
    """The nth kernel of a kind is the model's nth operator of that kind. Returns notes on the rest."""
    shapeless: defaultdict[Step | None, defaultdict[str, list[Traced]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for each in operators:
        if each.work is None and each.kind and each.launches[0].is_kernel:
            shapeless[each.step][each.kind].append(each)
    if any(shapeless):
        shapeless.pop(None, None)
    notes: dict[str, str] = {}
    for step, kinds in shapeless.items():
        if step and step.prompts and step.decodes:
            notes["mixed"] = "steps that mix prompts and decodes keep their measured times"
            continue
        model = [*_model_operators(program, _step_flags(step, flags))]
        for kind, traced in kinds.items():
            own = [(name, work) for name, work in model if _KINDS.get(work.op, work.op) == kind]
            if not own or len(traced) % len(own):
                notes[kind] = (
                    f"the trace has {len(traced)} {kind} kernels without shapes "
                    f"where the model has {len(own)}, so they keep their measured times"
                )
                continue
            for index, each in enumerate(traced):
                each.name, each.work = own[index % len(own)]
    return [*notes.values()]
