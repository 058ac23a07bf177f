"""Plans every row, and then times those that the file lacks."""

import argparse
from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple

import torch

from .devices import Cpu, Gpu
from .flags import asked_rows
from .messages import BadInput, Failure, Skip, say, warn
from .planning import plan_device, plan_shape
from .results import Results
from .rows import Row, describe
from .sampling import measure


class Job(NamedTuple):
    asked: Row
    cells: Row
    features: Row  # of its model, which have no columns


def leave_out(row: Row, reason: object) -> None:
    warn(f"left out {describe(row)}: {str(reason).strip().splitlines()[0]}")


def jobs_asked(flags: argparse.Namespace) -> Iterator[Job]:
    for place, row in asked_rows(flags).items():
        try:
            yield Job(row, *plan_shape(row, flags.tilesim))
        except BadInput as error:
            raise BadInput(f"{place}: {error}" if flags.shapes else error) from None
        except Skip as reason:
            leave_out(row, reason)


def jobs_on(device: Cpu, jobs: list[Job]) -> Iterator[Job]:
    for job in jobs:
        try:
            yield job._replace(cells=plan_device(job.asked, job.cells, device))
        except Skip as reason:
            leave_out(job.asked, reason)


def time_jobs(jobs: list[Job], device: Cpu, seconds: float, results: Results) -> int:
    """Returns the number of rows that it wrote."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    version = torch.__version__
    labels = device.labels | {"stack_version": version.partition("+")[0], "libraries": f"PyTorch {version}"}
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    start, written = perf_counter(), 0
    for number, (row, cells, features) in enumerate(jobs, 1):
        try:
            # Left to itself, PyTorch picks among four attention kernels by release, GPU and shape.
            with torch.inference_mode(), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
                measured = measure(features | cells, device, seconds)
            results.append(cells | measured | labels)
            written += 1
            left = (perf_counter() - start) / number * (len(jobs) - number)
            latency = float(measured["latency_us"])
            say(f"[{number}/{len(jobs)}] {describe(row)}: {latency:.2f} us; {left:.0f} s left")
        except torch.cuda.OutOfMemoryError:
            leave_out(row, f"it does not fit in the memory of the {device.name}")
        except (Skip, RuntimeError) as reason:
            leave_out(row, reason)
        try:
            device.release()
        except RuntimeError as error:  # a fault in a kernel spoils every later call
            raise Failure(f"the GPU has failed, and --resume goes on from here: {error}") from error
    return written


def run(flags: argparse.Namespace) -> None:
    if torch.__version__ < "2.5":
        raise Failure(f"PyTorch {torch.__version__} is too old; this needs 2.5 or later")
    asked = list(jobs_asked(flags))  # first, so that bad input is refused even where there is no GPU
    device = Cpu() if flags.device == "cpu" else Gpu(int(flags.device), flags.hardware)
    results = Results(flags.out, device.name, flags.resume, flags.overwrite)
    possible = list(jobs_on(device, asked))
    missing = [job for job in possible if not results.claim(job.cells)]
    done = len(possible) - len(missing) + time_jobs(missing, device, flags.seconds, results)
    if done == 0:
        raise Failure("no row could run, so nothing was written")
    say(f"{done} rows are in {flags.out}")
