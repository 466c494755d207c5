"""Where the wall-clock time of a command went."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Timings:
    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def add_seconds(self, phase: str, seconds: float) -> None:
        self._seconds[phase] += seconds

    @contextmanager
    def measure_phase(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add_seconds(phase, time.perf_counter() - started)

    def get_seconds(self) -> dict[str, float]:
        """Return each phase's seconds in order of first use, then the rest, so that they sum to the total."""
        rest = time.perf_counter() - self._started - sum(self._seconds.values())
        return {phase: round(value, 2) for phase, value in (*self._seconds.items(), ("Other", max(0, rest)))}


def format_timings(seconds: dict[str, float]) -> str:
    total = sum(seconds.values())
    rows = [(phase, value) for phase, value in (*seconds.items(), ("Total", total)) if value >= 0.05]
    lines = (f"{phase:<36}{value:>10,.1f}{value / total:>7.0%}" for phase, value in rows)
    return "\n".join([f"{'Where the time went':<36}{'Seconds':>10}{'Share':>7}", *lines])
