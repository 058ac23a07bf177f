"""The SQLite export of Nsight Systems."""

import json
import re
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from . import BadInput
from .launches import Call, Launch, Trace, step_in

_THREAD_BITS = 24  # below the process, in a global id
_WITHIN_DEVICE = 8  # a copyKind
_HOW = (
    "run it under torch.autograd.profiler.emit_nvtx(record_shapes=True), "
    "or nsys profile --pytorch=autograd-shapes-nvtx"
)
Range = tuple[int, int, str]


def _call_of(text: str, kernel: str) -> Call:
    """NVTX has sizes but no formats, which the kernel's name gives."""
    sizes = re.search(r"sizes = (\[[][0-9, ]*\])", text)
    dims = json.loads(sizes[1]) if sizes else []
    formats = {
        "bf16|bfloat16|nvjet_tst": "BFloat16",
        "half|f16|nvjet_hsh": "Half",
        "float|sgemm|f32": "float",
    }
    dtype = next((name for words, name in formats.items() if re.search(words, kernel.lower())), "")
    return Call(text.partition(",")[0], dims, [dtype if each else "" for each in dims], [])


def _link(launches: list[tuple[int, Launch]], ranges: list[Range]) -> None:
    """Gives each launch of one thread the innermost range around it."""
    ahead = sorted(ranges, key=lambda each: (-each[0], each[1]))
    around: list[Range] = []
    calls: dict[Range, Call] = {}
    for time, launch in sorted(launches, key=lambda each: each[0]):
        while ahead and ahead[-1][0] <= time:
            around.append(ahead.pop())
        while around and around[-1][1] < time:
            around.pop()
        if around and "::" in around[-1][2]:
            if around[-1] not in calls:
                calls[around[-1]] = _call_of(around[-1][2], launch.name)
            launch.call = calls[around[-1]]


def read_nsight(path: Path) -> Trace:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        # A view could compute for ever, so only tables are read.
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if "StringIds" not in tables:
            raise BadInput("is an SQLite database, but not an export of Nsight Systems")

        def rows(table: str, columns: str) -> list[Any]:
            return database.execute(f"SELECT {columns} FROM {table}").fetchall() if table in tables else []

        strings = dict(rows("StringIds", "id, value"))
        asked = rows("CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid, correlationId, start")
        threads = {(thread >> _THREAD_BITS, call): (thread, start) for thread, call, start in asked}
        gpu, cores = [*rows("TARGET_INFO_GPU", "name, smCount"), ("", 0)][0]
        trace = Trace([], gpu, cores, _HOW)
        by_thread: defaultdict[int, list[tuple[int, Launch]]] = defaultdict(list)
        common = "start, end, deviceId, streamId, globalPid, correlationId"
        copies = f"'Memcpy', bytes * (copyKind = {_WITHIN_DEVICE})"
        for kind, columns in (("KERNEL", "demangledName, 0"), ("MEMCPY", copies), ("MEMSET", "'Memset', 0")):
            for start, end, device, stream, process, call, name, copied in rows(
                f"CUPTI_ACTIVITY_KIND_{kind}", f"{common}, {columns}"
            ):
                launch = Launch(
                    str(strings.get(name, name)),
                    start / 1e3,
                    (end - start) / 1e3,
                    device,
                    stream,
                    kind == "KERNEL",
                    copied,
                )
                trace.launches.append(launch)
                if found := threads.get((process >> _THREAD_BITS, call)):
                    launch.launched = found[1] / 1e3
                    by_thread[found[0]].append((found[1], launch))
        ranges: defaultdict[int, list[Range]] = defaultdict(list)
        for thread, start, end, own, shared in rows("NVTX_EVENTS", "globalTid, start, end, text, textId"):
            text = own or strings.get(shared, "")
            if end is not None:
                ranges[thread].append((start, end, text))
                trace.steps += [(start / 1e3, end / 1e3, step)] if (step := step_in(text)) else []
    for thread, launches in by_thread.items():
        _link(launches, ranges[thread])
    trace.steps.sort(key=lambda step: step[0])
    return trace
