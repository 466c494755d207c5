"""TopJudge's decoder (Zhong et al., 2018), as a baseline over our encoders."""

import torch
from torch import Tensor, nn


class TopJudgeCells(nn.Module):
    """One LSTM cell a task, in the order article, charge, term. Each starts from all those before it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cells = nn.ModuleList(nn.LSTMCell(width, width) for _ in range(3))
        self.carry_hidden = nn.ModuleList(nn.Linear(task * width, width) for task in (1, 2))
        self.carry_memory = nn.ModuleList(nn.Linear(task * width, width) for task in (1, 2))

    def forward(self, fact: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """[B, d] -> the features for charge, article and term, [B, d] each."""
        hidden, memory = ([state] for state in self.cells[0](fact))
        for task in (1, 2):
            start = (
                self.carry_hidden[task - 1](torch.cat(hidden, dim=1)),
                self.carry_memory[task - 1](torch.cat(memory, dim=1)),
            )
            next_hidden, next_memory = self.cells[task](fact, start)
            hidden.append(next_hidden)
            memory.append(next_memory)
        article, charge, term = hidden
        return charge, article, term
