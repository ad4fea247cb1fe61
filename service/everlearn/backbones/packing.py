"""Linear layers laid out for answering on a CPU.

One question is a few rows, so its time goes to reading the weights. Packed in 16 bits, in the
order that the kernel reads them, they answer several times sooner and take half the memory.
"""

import torch
from torch import Tensor, nn

from everlearn.backbones.heap import trim_heap


class HalfLinear(nn.Module):
    """float16 weights and float32 arithmetic. bfloat16 is no faster here, and tips close calls."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        bias = None if linear.bias is None else linear.bias.data.float()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.data.float(), bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic_fp16(x.float(), self.packed)


def can_pack(device: torch.device) -> bool:
    return device.type == "cpu" and "x86" in torch.backends.quantized.supported_engines


def pack_linears(module: nn.Module) -> int:
    """Pack the linear layers whose weights are in float16. Gives their bytes."""
    nbytes = 0
    for name in [name for name, _ in module.named_modules()]:
        child = module.get_submodule(name)
        if isinstance(child, nn.Linear) and child.weight.dtype == torch.float16:
            nbytes += child.weight.nbytes
            module.set_submodule(name, HalfLinear(child))
            trim_heap()  # or the model would be held twice
    return nbytes
