"""All gradients in one buffer, which the ranks sum with one collective."""

import math
from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import nn

_ALIGNMENT = 64  # in elements; the fused optimizer vectorizes only aligned tensors


class GradientBuffer:
    """The gradients keep their addresses for the whole run, as a CUDA graph requires."""

    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        sizes = [math.ceil(parameter.numel() / _ALIGNMENT) * _ALIGNMENT for parameter in parameters]
        self.flat = parameters[0].new_zeros(sum(sizes))
        for parameter, chunk in zip(parameters, self.flat.split(sizes), strict=True):
            parameter.grad = chunk[: parameter.numel()].view_as(parameter)

    def sum_over_ranks(self, dtype: torch.dtype) -> None:
        exchanged = self.flat.to(dtype)
        dist.all_reduce(exchanged)
        self.flat.copy_(exchanged)

    def clear(self) -> None:
        self.flat.zero_()
