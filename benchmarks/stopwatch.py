"""Times a run's training steps from the progress that it reports."""

import time

from neurjudge.progress import Progress


class Stopwatch(Progress):
    def __init__(self) -> None:
        self._reached: dict[float, float] = {}

    def advance(self, task: str, done: float, total: float, detail: str = "") -> None:
        if task == "Training":
            self._reached.setdefault(done, time.perf_counter())

    @property
    def seconds(self) -> float:
        """From the workers' start to the last step."""
        return max(self._reached.values()) - min(self._reached.values())
