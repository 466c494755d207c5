"""Where a step's time goes, measured on the device without making the host wait."""

import time
from collections import Counter
from itertools import pairwise
from typing import Any, Literal

import torch

StepPhase = Literal["data", "compute", "communication", "update"]


class StepTimer:
    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        self._marks: list[tuple[StepPhase, Any]] = []

    def end_phase(self, phase: StepPhase) -> None:
        """Attribute the time since the previous call to `phase`. Does nothing until `restart`."""
        if self._marks:
            self._marks.append((phase, self._read_clock()))

    def restart(self) -> None:
        self._marks = [("update", self._read_clock())]

    def collect_seconds(self) -> dict[StepPhase, float]:
        """Return each phase's seconds since `restart`. Waits for the device."""
        if self._on_gpu:
            self._marks[-1][1].synchronize()
        seconds: Any = Counter()
        for (_, start), (phase, end) in pairwise(self._marks):
            seconds[phase] += start.elapsed_time(end) / 1000 if self._on_gpu else end - start
        return seconds

    def _read_clock(self) -> Any:
        if not self._on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event
