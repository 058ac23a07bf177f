"""A GPU's preset, by its name and its cores. A slice of a GPU has fewer cores, and no preset."""

import re

_PRESETS = {
    (r"V100-PCIE", 80): "v100-pcie",
    (r"\bT4$", 40): "t4",
    (r"A100-SXM4-80GB", 108): "a100-sxm-80gb",
    (r"A100-SXM4-40GB", 108): "a100-sxm-40gb",
    (r"A100-PCIE-40GB", 108): "a100-pcie-40gb",
    (r"\bA10$", 72): "a10",
    (r"\bA40$", 84): "a40",
    (r"\bL4$", 58): "l4",
    (r"\bL20$", 92): "l20",
    (r"\bL40S$", 142): "l40s",
    (r"RTX 4090$", 128): "rtx-4090",
    (r"RTX 5090$", 170): "rtx-5090",
    (r"RTX PRO 6000 Blackwell Server", 188): "rtx-pro-6000",
    (r"H100 PCIe", 114): "h100-pcie",
    (r"H100 80GB HBM3$|H100$", 132): "h100-sxm",
    (r"\bH800$", 132): "h800",
    (r"\bH20$", 78): "h20",
    (r"\bH200$", 132): "h200-sxm",
    (r"\bB200$", 148): "b200",
    (r"\bB300\b", 148): "b300",
    (r"GB200", 152): "gb200",
    (r"GB300", 152): "gb300",
    (r"MI210", 104): "mi210",
    (r"MI300X", 304): "mi300x",
    (r"MI325X", 304): "mi325x",
    (r"MI355X", 256): "mi355x",
}


def preset_of(gpu: str, cores: int) -> str:
    return next(
        (name for (words, own), name in _PRESETS.items() if own == cores and re.search(words, gpu)), ""
    )
