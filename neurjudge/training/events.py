"""What the training loop reports."""

from dataclasses import dataclass
from typing import Any

from neurjudge.training.step_timer import StepPhase


@dataclass(frozen=True)
class Started:
    step: int
    total_steps: int


@dataclass(frozen=True)
class PathSelected:
    static: bool
    reason: str


@dataclass(frozen=True)
class Stepped:
    step: int
    total_steps: int
    epoch: float
    loss: float
    rate: float
    cases: int
    steps: int
    seconds: float
    phase_seconds: dict[StepPhase, float]  # the mean over the ranks
    world_size: int


@dataclass(frozen=True)
class Validated:
    step: int
    epoch: float
    scores: dict[str, Any]
    best: bool
    stops_early: bool


@dataclass(frozen=True)
class PhaseEnded:
    """Time spent outside the steps."""

    phase: str
    seconds: float


Event = Started | PathSelected | Stepped | Validated | PhaseEnded
