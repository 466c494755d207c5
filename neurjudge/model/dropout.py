"""Dropout that can be turned off without changing a compiled or captured graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class _SwitchableDropout(nn.Dropout):
    def __init__(self, probability: float, enabled: Tensor) -> None:
        super().__init__(probability)
        self.enabled = enabled

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        probability = self.p * self.enabled
        keep = torch.rand(input.shape, device=input.device) >= probability
        return (input * keep / (1 - probability)).to(input.dtype)


class DropoutSwitch:
    """Replaces the dropout modules of `network`, until `restore_modules` is called."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._enabled = torch.ones((), device=device)
        self._originals = [
            (parent, name, child)
            for parent in network.modules()
            for name, child in parent.named_children()
            if isinstance(child, nn.Dropout) and child.p
        ]
        for parent, name, child in self._originals:
            setattr(parent, name, _SwitchableDropout(child.p, self._enabled).train(child.training))

    @contextmanager
    def disable_dropout(self) -> Iterator[None]:
        self._enabled.zero_()
        try:
            yield
        finally:
            self._enabled.fill_(1)

    def restore_modules(self) -> None:
        for parent, name, child in self._originals:
            setattr(parent, name, child.train(parent.training))
