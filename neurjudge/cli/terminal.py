"""Progress and messages, on standard error so that standard output carries only results."""

import math
import threading
import time
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from neurjudge.progress import Progress

_LOG_SECONDS = 30


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


class TerminalProgress(Progress):
    """One line that redraws itself on a terminal, and a plain line now and then in a log."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        self._live = Live(console=self._console, transient=True, redirect_stdout=False, refresh_per_second=4)
        self._logged = time.monotonic()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def advance(self, task: str, done: float, total: float, detail: str = "") -> None:
        share = f"{done / total:4.0%}" if 0 < total < math.inf else ""
        with self._lock:
            if not self._console.is_terminal:
                due = time.monotonic() - self._logged >= _LOG_SECONDS
                if (due and 0 < done < total) or (done >= total and task == "Training"):
                    self._logged = time.monotonic()
                    self.say(f"{task} {share.strip()}  {detail}".rstrip())
            elif done >= total:
                self._live.stop()
            else:
                line = Table.grid(padding=(0, 1))
                bar = ProgressBar(total if share else None, done, width=14)
                line.add_row(Text(printable(task)), bar, share, Text(printable(detail), no_wrap=True))
                self._live.update(line)
                self._live.start()
