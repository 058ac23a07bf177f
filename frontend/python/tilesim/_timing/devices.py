"""Where the work runs, and how it is clocked there."""

import re
from collections.abc import Callable
from time import perf_counter

import torch

from .messages import STILL_WORKS, BadInput, Failure, warn
from .nvml import Nvml
from .operands import Operands
from .rows import Row

Work = Callable[[], object]

# The driver's name for each preset, less the brand, and its SMs. MPS can hand out fewer under the same name.
PRESETS = {
    ("V100-PCIE-16GB", 80): "v100-pcie",
    ("V100-PCIE-32GB", 80): "v100-pcie",
    ("T4", 40): "t4",
    ("A100-SXM4-80GB", 108): "a100-sxm-80gb",
    ("A100-SXM4-40GB", 108): "a100-sxm-40gb",
    ("A100-PCIE-40GB", 108): "a100-pcie-40gb",
    ("A10", 72): "a10",
    ("A40", 84): "a40",
    ("L4", 58): "l4",
    ("L40S", 142): "l40s",
    ("GeForce RTX 4090", 128): "rtx-4090",
    ("H100 PCIe", 114): "h100-pcie",
    ("H100 80GB HBM3", 132): "h100-sxm",
    ("H200", 132): "h200-sxm",
    ("B200", 148): "b200",
    ("B300", 148): "b300",
    ("B300 SXM6 AC", 148): "b300",
    ("GB200", 152): "gb200",
    ("GB300", 152): "gb300",
    ("RTX PRO 6000 Blackwell Server Edition", 188): "rtx-pro-6000",
}


class Cpu:
    """Rehearses a run. Its rows name no device that tilesim knows, so that they cannot pass for a GPU's."""

    def __init__(self) -> None:
        self.device, self.name, self.hardware, self.launches = torch.device("cpu"), "cpu", "cpu", ["eager"]
        self.capability, self.l2_bytes = 90, 0
        self.nvml: Nvml | None = None
        self.labels: Row = {"device": self.name}

    def time(self, work: Work, repeats: int, lead_in: Work) -> float:
        start = perf_counter()
        for _ in range(repeats):
            work()
        return (perf_counter() - start) / repeats

    def capture(self, work: Work) -> Work:
        return work

    def release(self) -> None:
        pass


class Gpu(Cpu):
    def __init__(self, index: int, hardware: str | None) -> None:
        super().__init__()
        if not torch.cuda.is_available():
            cause = "finds none" if torch.version.cuda else "was built without CUDA"
            raise Failure(f"no GPU: PyTorch {torch.__version__} {cause}. {STILL_WORKS}, as does --device cpu")
        if index >= torch.cuda.device_count():
            raise BadInput(f"--device: {index} is not among the {torch.cuda.device_count()} visible GPUs")
        card = torch.cuda.get_device_properties(index)
        self.device, self.name, self.launches = torch.device("cuda", index), card.name, ["eager", "graph"]
        self.capability, self.l2_bytes = 10 * card.major + card.minor, card.L2_cache_size
        product_name, cores = re.sub("^(NVIDIA|Tesla) ", "", card.name), card.multi_processor_count
        self.hardware, self.labels = hardware or PRESETS.get((product_name, cores), ""), {"device": card.name}
        if not self.hardware:
            raise BadInput(
                f"no preset is the {card.name} with {cores} SMs; name a hardware file with --hardware "
                "(--hw in tilesim). `tilesim hw show PRESET --format toml` prints one to start from"
            )
        # The default stream cannot be captured, and cuBLAS keeps a workspace for each stream.
        torch.cuda.set_device(index)
        self.stream = torch.cuda.Stream()
        torch.cuda.set_stream(self.stream)
        try:
            self.nvml = nvml = Nvml(str(card.uuid))
        except OSError as error:
            warn(f"no NVML ({error}); rows have their time, but no energy or clock")
            return
        if nvml.read().joules is None:
            warn(f"NVML has no energy counter for the {card.name}; rows have their time and clock")
        self.labels["driver"] = nvml.driver
        # A GeForce never reaches NVML's peak, so CUDA's is better where PyTorch tells it.
        if (
            0
            < (clock := self.unloaded_mhz(nvml))
            < 0.97 * (getattr(card, "clock_rate", 0) / 1e3 or nvml.peak_mhz)
        ):
            self.labels["clock_mhz"] = clock

    def unloaded_mhz(self, nvml: Nvml) -> int:
        """Tiny kernels raise the clock and draw no power, so only a lock keeps it from its peak."""
        word, clocks = Operands("fp32", self.device)(1), [0]
        start = perf_counter()
        while perf_counter() - start < 0.5:
            self.time(word.neg_, 500, word.neg_)
            clocks.append(nvml.read().clock_mhz or 0)
        return max(clocks)

    def time(self, work: Work, repeats: int, lead_in: Work) -> float:
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        lead_in()  # keeps the GPU busy while the rest is queued, so that no delay in launching is timed
        start.record()
        for _ in range(repeats):
            work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3 / repeats

    def capture(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            work()
        return lambda: graph.replay()

    def release(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
