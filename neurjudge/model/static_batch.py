"""Cases packed into tensors whose shapes never change during a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from neurjudge.model.texts import Ids

TILE_WIDTH = 64


@dataclass(frozen=True)
class StaticShape:
    case_count: int  # B
    token_count: int  # T
    max_length: int  # of one case

    @property
    def tile_count(self) -> int:
        """R, which suffices for any lengths that sum to at most T."""
        return math.ceil((self.token_count + self.case_count * (TILE_WIDTH - 1)) / TILE_WIDTH)

    @property
    def sequence_count(self) -> int:
        return self.case_count + math.ceil(self.token_count / self.max_length)


@dataclass(frozen=True)
class StaticBatch:
    """Dummy sequences fill the unused tokens, so attention needs no mask. Unused cases have zero targets."""

    ids: Tensor  # [T]
    positions: Tensor  # [T]
    starts: Tensor  # [sequence_count + 1], int32
    tile_slots: Tensor  # [T], each token's index among the R * TILE_WIDTH slots
    tile_mask: Tensor  # [R, TILE_WIDTH]
    tile_cases: Tensor  # [R]
    targets: tuple[Tensor, ...]  # charge, article and term: [B, labels] each
    lengths: list[int]  # of the non-empty sequences, dummies included
    max_length: int

    @classmethod
    def pack(cls, sequences: Sequence[Ids], targets: Sequence[Tensor], shape: StaticShape) -> Self:
        lengths = np.array([len(sequence) for sequence in sequences])
        padding = shape.token_count - int(lengths.sum())
        if padding < 0 or len(lengths) > shape.case_count or lengths.max() > shape.max_length:
            raise ValueError(f"{len(lengths)} cases of {lengths.sum()} tokens do not fit {shape}")
        all_lengths = np.zeros(shape.sequence_count, np.int64)
        all_lengths[: len(lengths)] = lengths
        dummy_starts = shape.max_length * np.arange(shape.sequence_count - len(lengths))
        all_lengths[len(lengths) :] = (padding - dummy_starts).clip(0, shape.max_length)
        starts = np.concatenate([[0], all_lengths.cumsum()])
        positions = np.arange(shape.token_count) - np.repeat(starts[:-1], all_lengths)

        tile_counts = -(-lengths // TILE_WIDTH)
        first_slots = (tile_counts.cumsum() - tile_counts) * TILE_WIDTH
        slots = np.repeat(first_slots, lengths) + positions[: lengths.sum()]
        mask = np.zeros(shape.tile_count * TILE_WIDTH, bool)
        mask[slots] = True
        tile_cases = np.repeat(np.arange(len(lengths)), tile_counts)
        arrays = (
            np.pad(np.concatenate(sequences).astype(np.int64), (0, padding)),
            positions,
            starts.astype(np.int32),
            np.concatenate([slots, np.flatnonzero(~mask)[:padding]]),  # dummy tokens go to masked slots
            mask.reshape(-1, TILE_WIDTH),
            np.pad(tile_cases, (0, shape.tile_count - len(tile_cases))),
        )
        tensors = map(torch.from_numpy, arrays)
        padded = tuple(torch.nn.functional.pad(t, (0, 0, 0, shape.case_count - len(t))) for t in targets)
        return cls(*tensors, padded, all_lengths[all_lengths > 0].tolist(), shape.max_length)  # type: ignore[call-arg, arg-type]

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        inputs = (self.ids, self.positions, self.starts, self.tile_slots, self.tile_mask, self.tile_cases)
        return (*inputs, *self.targets)

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        *inputs, charge, article, term = map(change, self.tensors)
        return type(self)(*inputs, (charge, article, term), self.lengths, self.max_length)  # type: ignore[call-arg, arg-type]
