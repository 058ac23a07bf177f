"""A board's power and clock, as its driver tells them."""

import ctypes
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

POLL_S = 5e-3


class Reading(NamedTuple):
    seconds: float
    joules: float | None  # since the driver was loaded
    clock_mhz: int | None


class Nvml:
    """The board's energy counter and clock, from the driver's library. Raises OSError if it cannot be had."""

    SM_CLOCK = 1

    def __init__(self, uuid: str) -> None:
        self.library, self.handle = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
        self.library.nvmlErrorString.restype = ctypes.c_char_p
        version = ctypes.create_string_buffer(80)
        # NVML numbers all the machine's GPUs, and CUDA only the visible ones; they agree on the UUID.
        if status := (
            self.library.nvmlInit_v2()
            or self.library.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}".encode(), ctypes.byref(self.handle))
            or self.library.nvmlSystemGetDriverVersion(version, len(version))
        ):
            raise OSError(self.library.nvmlErrorString(status).decode())
        self.driver = version.value.decode()
        self.peak_mhz = self.ask("MaxClockInfo", ctypes.c_uint(), self.SM_CLOCK) or 0

    def ask(self, name: str, answer: ctypes.c_uint | ctypes.c_ulonglong, *arguments: int) -> int | None:
        status = getattr(self.library, f"nvmlDeviceGet{name}")(self.handle, *arguments, ctypes.byref(answer))
        return None if status else answer.value

    def read(self) -> Reading:
        clock = self.ask("ClockInfo", ctypes.c_uint(), self.SM_CLOCK)
        # The time comes first: Python may wait for another thread after a call, but not before one.
        now, millijoules = perf_counter(), self.ask("TotalEnergyConsumption", ctypes.c_ulonglong())
        return Reading(now, None if millijoules is None else millijoules / 1e3, clock)


@contextmanager
def readings_of(nvml: Nvml | None) -> Iterator[list[Reading]]:
    """Polls on another thread, since a query takes long enough to leave the GPU idle."""
    readings: list[Reading] = []
    done = threading.Event()

    def poll() -> None:
        while nvml and not done.wait(POLL_S):
            readings.append(nvml.read())

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(poll)
        try:
            yield readings
        finally:
            done.set()
        polling.result()


def mean_watts(readings: list[Reading]) -> float | None:
    """The counter moves only every tenth of a second or so, and is exact only just as it moves."""
    counted = [(reading.seconds, reading.joules) for reading in readings if reading.joules is not None]
    moves = [after for before, after in pairwise(counted) if after[1] > before[1]]
    return (moves[-1][1] - moves[0][1]) / (moves[-1][0] - moves[0][0]) if len(moves) > 1 else None
