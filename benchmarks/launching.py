"""Timing commands as a user runs them, start-up included."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

NEURJUDGE = Path(sys.executable).with_name("neurjudge")


def script(name: str) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.{name}"]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def timed(title: str, *command: object, repeats: int = 1) -> float:
    def run() -> None:
        ended = subprocess.run(list(map(str, command)), capture_output=True)
        if ended.returncode:
            sys.exit(f"{title} failed:\n{ended.stderr.decode()}")

    taken = seconds(run, repeats)
    print(f"{title}: {taken:.2f} s", flush=True)
    return taken


def write_facts(file: Path, facts: Sequence[str]) -> Path:
    file.write_text("".join(json.dumps({"fact": fact}) + "\n" for fact in facts))
    return file
