"""The GPU's path, on a pretend GPU whose kernels, launches and power have known costs."""

import contextlib
import ctypes
import math
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from program import rows_of
from timing import TorchTest, tool

# isort: split
import torch
from torch.utils._python_dispatch import TorchDispatchMode

KERNEL_S, LAUNCH_S, REPLAY_S, WATTS, L2_BYTES = 100e-6, 300e-6, 40e-6, 420, 100_000
GEMM = "op,m,n,k,launch,cache\ngemm,16,64,32,{},{}\n"


class Pretend(TorchDispatchMode):
    """The host and one stream, each with its own clock. Tensors lie on the CPU."""

    def __init__(self):
        super().__init__()
        self.host = self.idle_at = self.flushed = 0
        self.captured = None
        self.graphs = []
        self.read = threading.Event()
        self.polled = False

    def queue(self, host_s, device_s):
        self.host += host_s
        self.idle_at = max(self.idle_at, self.host) + device_s

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if operator is torch.ops.aten.linear.default:
            if self.captured is None:
                self.queue(LAUNCH_S, KERNEL_S)
            else:
                self.captured.append([tensor.data_ptr() for tensor in args[:2]])
        elif operator in (torch.ops.aten.sum.default, torch.ops.aten.neg_.default):
            self.queue(0, 10 * KERNEL_S)
            self.flushed += args[0].nbytes * (operator is torch.ops.aten.sum.default)
        return result

    def wait(self):
        assert self.captured is None, "waiting spoils a capture"
        self.host = max(self.host, self.idle_at)
        for _ in range(2 * self.polled):  # the second reading began after the clock had moved
            self.read.clear()
            self.read.wait()

    def event(self, enable_timing):
        event = SimpleNamespace(synchronize=self.wait)
        event.record = lambda: setattr(event, "at", max(self.idle_at, self.host))
        event.elapsed_time = lambda later: 1e3 * (later.at - event.at)
        return event

    def graph(self):
        kernels = []
        self.graphs.append(kernels)
        return SimpleNamespace(kernels=kernels, replay=lambda: self.queue(REPLAY_S, KERNEL_S * len(kernels)))

    @contextlib.contextmanager
    def capture(self, graph, stream):
        self.captured = graph.kernels
        yield
        self.captured = None

    def reading(self):
        now = self.host
        self.read.set()
        return tool.nvml.Reading(now, 9e6 + WATTS * math.floor(now * 10) / 10, 1410)


class GpuTest(TorchTest):
    def setUp(self):
        super().setUp()
        self.gpu = gpu = Pretend()
        self.card = SimpleNamespace(
            name="NVIDIA H100 80GB HBM3",
            major=9,
            minor=0,
            multi_processor_count=132,
            L2_cache_size=L2_BYTES,
            uuid="new",
        )
        # Each stand-in takes only the calls that fit the signature of PyTorch's own.
        self.cuda = {
            name: self.enterContext(mock.patch.object(torch.cuda, name, autospec=True, side_effect=effect))
            for name, effect in {
                "is_available": lambda: True,
                "device_count": lambda: 2,
                "get_device_properties": lambda index: self.card,
                "set_device": None,
                "set_stream": None,
                "synchronize": None,
                "empty_cache": None,
                "graph": gpu.capture,
            }.items()
        }
        self.enterContext(
            mock.patch.multiple(torch.cuda, Event=gpu.event, CUDAGraph=gpu.graph, Stream=object)
        )
        for module in (tool.devices, tool.sampling):
            self.enterContext(mock.patch.object(module, "perf_counter", lambda: gpu.host))
        self.nvml = self.enterContext(
            mock.patch.object(tool.devices, "Nvml", side_effect=OSError("no such library"))
        )
        self.operands_on("cpu")

    def operands_on(self, device, real=tool.operands.Operands):
        for module in (tool.devices, tool.sampling):
            self.enterContext(mock.patch.object(module, "Operands", lambda dtype, _: real(dtype, device)))

    def timed(self, launch, cache, flags=""):
        self.write("in.csv", GEMM.format(launch, cache))
        with self.gpu:
            self.said = self.alone(f"--shapes in.csv --out out.csv --overwrite {flags}")
        (row,) = self.rows()
        return row


class Timing(GpuTest):
    def test_a_graph_s_row_has_the_kernel_s_time_and_an_eager_one_the_host_s(self):
        self.assert_close(float(self.timed("graph", "warm")["latency_us"]), 1e6 * KERNEL_S, 1e-6)
        self.assert_close(
            float(self.timed("eager", "warm", "--seconds 0.1")["latency_us"]), 1e6 * LAUNCH_S, 1e-6
        )

    def test_a_cold_row_s_operands_outgrow_l2_and_a_warm_row_s_stay(self):
        self.timed("graph", "warm")
        self.timed("graph", "cold")
        warm, cold = self.gpu.graphs
        self.assertEqual(len({tuple(kernel) for kernel in warm}), 1)
        sets = len({address for kernel in cold for address in kernel}) // 2
        self.assertGreaterEqual(sets * 2 * (16 * 32 + 64 * 32 + 16 * 64), tool.sampling.ROTATION * L2_BYTES)
        self.assertEqual(cold, cold[:sets] * (len(cold) // sets))

    def sensed(self, peak_mhz=1410, flags=""):
        self.nvml.side_effect = lambda uuid: SimpleNamespace(
            read=self.gpu.reading, driver="580.1", peak_mhz=peak_mhz
        )
        real = tool.nvml.readings_of

        @contextlib.contextmanager
        def in_step(nvml):
            with real(nvml) as readings:
                self.gpu.polled = True
                yield readings
                self.gpu.polled = False

        with mock.patch.object(tool.sampling, "readings_of", in_step):
            return self.timed("graph", "cold", flags)

    def test_energy_is_the_board_s_power_over_one_call(self):
        row = self.sensed(flags="--device 1")
        self.cuda["set_device"].assert_called_once_with(1)
        self.nvml.assert_called_once_with("new")
        # The pretend clock moves a sample at a time, which blurs the counter's edges.
        self.assert_close(float(row["energy_j"]), WATTS * KERNEL_S, 0.03)
        self.assert_close(float(row["sustained_s"]), 1.2, 0.05)
        self.assertEqual((row["mean_clock_mhz"], row["clock_mhz"], row["driver"]), ("1410", "", "580.1"))
        self.assertEqual(self.gpu.flushed, 0)

    def test_a_locked_clock_is_written_for_the_simulator(self):
        self.assertEqual(self.sensed(peak_mhz=1980, flags="--seconds 0.1")["clock_mhz"], "1410")

    def test_a_tiny_cold_row_follows_an_untimed_flush_and_has_no_energy(self):
        self.card.L2_cache_size = 4 << 20
        row = self.sensed()
        self.assert_close(float(row["latency_us"]), 1e6 * KERNEL_S, 1e-6)
        self.assertGreaterEqual(self.gpu.flushed, int(row["samples"]) * 2 * self.card.L2_cache_size)
        self.assertEqual(len({tuple(kernel) for kernel in self.gpu.graphs[0]}), len(self.gpu.graphs[0]))
        self.assertEqual(row["energy_j"], "")

    def test_power_is_taken_between_the_counter_s_moves(self):
        for offset in (0, 7, 19):
            polls = range(offset, offset + 213)
            readings = [tool.nvml.Reading(poll / 200, 5e5 + 30 * (poll // 20), 900) for poll in polls]
            self.assert_close(tool.nvml.mean_watts(readings), 300)
        self.assertIsNone(tool.nvml.mean_watts(readings[:10]))


class Failures(GpuTest):
    def test_without_nvml_rows_keep_their_times(self):
        row = self.timed("graph", "warm")
        self.assert_says(self.said, "no NVML", "no such library")
        self.assertEqual((row["hardware"], row["energy_j"], row["mean_clock_mhz"]), ("h100-sxm", "", ""))

    def test_a_gpu_is_never_taken_for_another(self):
        self.timed("graph", "warm")
        self.assertIn("2 visible", self.alone("--out new.csv --device 2", status=2))
        self.card.multi_processor_count = 66
        self.assert_says(self.alone("--out new.csv", status=2), "66 SMs", "--hardware")
        self.card.name = "NVIDIA H20"
        self.assertIn("has rows from", self.alone("--out out.csv --resume --hardware h20.toml", status=2))

    def test_a_shape_that_does_not_fit_is_left_out_and_a_broken_gpu_ends_the_run(self):
        self.write("in.csv", "op,m,n,k\n" + "".join(f"gemm,{m},8,8\n" for m in (1, 2, 3, 4)))
        outcomes = [
            torch.cuda.OutOfMemoryError("CUDA out of memory"),
            {"latency_us": "1"},
            RuntimeError("fault"),
        ]
        self.cuda["synchronize"].side_effect = [None, None, RuntimeError("an illegal memory access")]
        with mock.patch.object(tool.jobs, "measure", side_effect=outcomes):
            said = self.alone("--shapes in.csv --out out.csv", status=1)
        self.assert_says(said, "m=1 n=8 k=8: it does not fit", "illegal memory access", "--resume")
        self.assertEqual([row["m"] for row in self.rows()], ["2"])


class QuickSuite(GpuTest):
    """At full size, on PyTorch's meta device, which checks every call's shapes and formats."""

    def run_suite(self):
        def once(row, device, seconds):
            tool.kernels.BUILDERS[row["op"]](
                row | {"layers": 1}, tool.sampling.Operands(row["dtype"], None)
            )()
            return {"latency_us": "1"}

        self.operands_on("meta")
        with mock.patch.object(tool.jobs, "measure", once), mock.patch("torch.nn.attention.sdpa_kernel"):
            said = self.alone("--out out.csv")
        rows = rows_of(self.call("predict out.csv").stdout)
        self.assertEqual({row["note"] for row in rows}, {""})
        return rows, said

    def test_an_h100_runs_it_all_within_two_minutes_of_sampling(self):
        rows, _ = self.run_suite()
        self.assertEqual(len(rows), len(tool.suite.quick_suite()))
        self.assertLess(len(rows) * (1 + tool.sampling.SETTLING_SHARE), 100)
        self.assertEqual({row["launch"] for row in rows if row["op"] != "step"}, {"graph"})

    def test_a_t4_gets_what_it_has_kernels_for(self):
        vars(self.card).update(name="Tesla T4", major=7, minor=5, multi_processor_count=40)
        rows, said = self.run_suite()
        self.assert_says(said, "fp8 needs sm_89", "flash attention needs sm_80")
        self.assertEqual(
            {(row["hardware"], row["dtype"]) for row in rows if row["op"] != "copy"}, {("t4", "fp16")}
        )


class Library(unittest.TestCase):
    def test_nvml_is_asked_about_the_gpu_with_that_uuid(self):
        built = Path(self.enterContext(tempfile.TemporaryDirectory())) / "nvml.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", Path(__file__).with_name("nvml.c"), "-o", built], check=True
        )
        with mock.patch.object(ctypes, "CDLL", {"libnvidia-ml.so.1": ctypes.CDLL(built)}.get):
            new, old = tool.nvml.Nvml("new"), tool.nvml.Nvml("old")
            self.assertRaisesRegex(OSError, "Not Found", tool.nvml.Nvml, "absent")
        self.assertEqual((new.driver, new.peak_mhz, *new.read()[1:]), ("580.1", 1980, 7_000_000_000.5, 1755))
        self.assertEqual(old.read()[1:], (None, 1245))


if __name__ == "__main__":
    unittest.main(verbosity=2)
