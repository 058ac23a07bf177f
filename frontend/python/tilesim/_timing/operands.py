"""The tensors that the work runs on."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Call = Callable[[], Tensor]
DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32", "fp8": "float8_e4m3fn"}


class Operands:
    """Makes normally distributed tensors, and counts their bytes."""

    def __init__(self, dtype: str, device: torch.device) -> None:
        self.dtype, self.device, self.bytes = getattr(torch, DTYPES[dtype]), device, 0

    def __call__(self, *shape: int, scale: float = 1) -> Tensor:
        drawn = torch.bfloat16 if self.dtype.itemsize == 1 else self.dtype
        tensor = torch.empty(shape, dtype=drawn, device=self.device).normal_(0, scale).to(self.dtype)
        self.bytes += tensor.nbytes
        return tensor

    def linear(self, inputs: int, outputs: int, biased: bool = False) -> Callable[[Tensor], Tensor]:
        weight, bias = self(outputs, inputs, scale=inputs**-0.5), self(outputs) if biased else None
        return lambda x: functional.linear(x, weight, bias)

    def norm(self, *shape: int) -> Callable[[Tensor], Tensor]:
        """RMSNorm term by term, as Hugging Face's models run it."""
        weight = self(*shape)

        def apply(x: Tensor) -> Tensor:
            wide = x.float()
            return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)

        return apply
