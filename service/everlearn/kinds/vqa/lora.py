"""Low-rank adaptation (Hu et al., 2022) of one linear layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class LowRank(nn.Module):
    """W + BA, with W frozen and B zero at first."""

    def __init__(self, base: nn.Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        outputs, inputs = base.weight.shape
        down = torch.randn(rank, inputs, generator=generator) * inputs**-0.5
        self.base = base
        self.down = nn.Parameter(down.to(base.weight.device))
        self.up = nn.Parameter(torch.zeros(outputs, rank, device=base.weight.device))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + functional.linear(functional.linear(x, self.down), self.up)

    @property
    def change(self) -> Tensor:
        return self.up @ self.down

    # For networks that read a layer's tensors instead of calling it.
    @property
    def weight(self) -> Tensor:
        return self.base.weight + self.change

    @property
    def bias(self) -> Tensor:
        return self.base.bias
