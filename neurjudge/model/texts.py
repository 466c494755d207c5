"""Token sequences as tensors, and their grouping by length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurjudge.model.precision import at_least_float32, autocast

Ids = NDArray[np.integer]


@dataclass(frozen=True)
class Texts:
    """B texts, the longest with L tokens, T tokens in all."""

    ids: Tensor  # [B, L], padded with zeros
    mask: Tensor  # [B, L], true at real tokens
    real: Tensor  # [T], the real tokens' places among the B * L
    starts: Tensor  # [B + 1], where each text starts among the T
    lengths: list[int]  # kept on the host, so that using them never waits for the GPU

    @classmethod
    def pad(cls, sequences: Sequence[Ids]) -> Self:
        lengths = [len(sequence) for sequence in sequences]
        mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(sequences)
        real, starts = map(torch.from_numpy, (np.flatnonzero(mask), np.cumsum([0, *lengths], dtype=np.int32)))
        return cls(torch.from_numpy(ids), torch.from_numpy(mask), real, starts, lengths)

    @property
    def max_length(self) -> int:
        return self.ids.shape[1]

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(
            change(self.ids), change(self.mask), change(self.real), change(self.starts), self.lengths
        )

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: copy_to_device(tensor, device))

    def pack(self, padded: Tensor) -> Tensor:
        """[B, L, ...] -> [T, ...]"""
        return padded.flatten(0, 1).index_select(0, self.real)

    def unpack(self, packed: Tensor) -> Tensor:
        """[T, ...] -> [B, L, ...], with zeros at the padding."""
        padded = packed.new_zeros(self.ids.numel(), *packed.shape[1:])
        return padded.index_copy_(0, self.real, packed).unflatten(0, self.ids.shape)


def copy_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Pin first, because a copy from pageable memory makes the host wait for the GPU."""
    if device.type == "cuda" and tensor.is_cpu:
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def group_by_length(lengths: Sequence[int] | Ids, budget: int, min_fraction: float = 0.0) -> list[Ids]:
    """Indices in groups of similar length, longest first, each of at most `budget` tokens when padded.

    No text is shorter than `min_fraction` of its group's longest.
    """
    order = np.argsort(-np.asarray(lengths), kind="stable")
    groups: list[Ids] = []
    start = 0
    while start < len(order):
        longest = int(lengths[order[start]])
        size = max(1, budget // longest)
        while lengths[order[min(start + size, len(order)) - 1]] < min_fraction * longest:
            size = min(size, len(order) - start) - 1
        groups.append(order[start : start + size])
        start += size
    return groups


def mean_pool(states: Tensor, mask: Tensor, scale: Tensor | float = 1.0) -> Tensor:
    """Eq. 2 over the real tokens, each times its `scale`. [B, L, d], [B, L] -> [B, d]"""
    states = at_least_float32(states)  # the discretionary vector is a difference of these means
    weights = scale * mask.to(states.dtype) / mask.sum(1, keepdim=True)
    with autocast(states.device, None):
        return (weights[:, None] @ states).squeeze(1)
