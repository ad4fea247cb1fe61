"""Linear layers laid out for answering on a CPU.

One question is a few rows, so its time goes to reading the weights. Packed in 16 bits, in the
order that the kernel reads them, they answer about four times sooner and take half the memory.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from everlearn.backbones.devices import has_fast_bf16


class Bfloat16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data.bfloat16())
        self.shift = None if linear.bias is None else linear.bias.data.float()

    def forward(self, x: Tensor) -> Tensor:
        y = torch.ops.mkldnn._linear_pointwise(
            x.bfloat16(), self.packed, self.shift, "none", [], ""
        )
        return y.to(x.dtype)


class HalfLinear(nn.Module):
    """float16 weights and float32 arithmetic, which any AVX2 processor does at full speed."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        bias = None if linear.bias is None else linear.bias.data.float()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.data.float(), bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(x.float(), self.packed).to(x.dtype)


def pack_linears(module: nn.Module, skip: Collection[str] = ()) -> int:
    """Pack the linear layers not named in `skip`, where this CPU can. Gives their bytes."""
    packed: type[nn.Module]
    if has_fast_bf16(torch.device("cpu")):
        packed = Bfloat16Linear
    elif "x86" in torch.backends.quantized.supported_engines:
        packed = HalfLinear
    else:
        return 0
    names = [name for name, child in module.named_modules() if isinstance(child, nn.Linear)]
    nbytes = 0
    for name in set(names).difference(skip):
        linear: Any = module.get_submodule(name)
        nbytes += 2 * linear.weight.numel()
        module.set_submodule(name, packed(linear))
    return nbytes
