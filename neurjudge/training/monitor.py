"""The loop's events as one progress line and TensorBoard logs."""

import time
from collections import deque
from datetime import timedelta
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto import event_pb2
from tensorboardX.summary import scalar

from neurjudge.progress import Progress
from neurjudge.timings import Timings
from neurjudge.training.events import Event, PathSelected, PhaseEnded, Started, Stepped, Validated
from neurjudge.training.step_timer import StepPhase

_FLUSH_SECONDS = 10
_MIN_REPORTS_TO_WARN = 3
_STEP_PHASE_TITLES: dict[StepPhase, str] = {
    "compute": "Steps: forward and backward",
    "update": "Steps: optimizer",
    "communication": "Steps: waiting on communication",
    "data": "Steps: waiting on data",
}


class Monitor:
    def __init__(self, logs: Path, progress: Progress, timings: Timings) -> None:
        logs.mkdir(parents=True, exist_ok=True)
        # Not a SummaryWriter: on a full disk its thread dies, and its queue then blocks for ever.
        self._board, self._flushed = EventsWriter(str(logs / "events")), time.time()
        self._progress, self._timings = progress, timings
        self._created, self._has_warned = time.perf_counter(), False
        self.node_count = 1
        self._recent: deque[Stepped] = deque(maxlen=64)  # steps differ in length, so rates need smoothing
        self._detail = ""
        self._started = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            if self._started:
                self._progress.say("A worker failed, and Ray has restarted the workers.")
            else:
                self._timings.add_seconds("Starting the workers", time.perf_counter() - self._created)
            if event.step:
                self._progress.say(f"Resuming after step {event.step:,} of {event.total_steps:,}.")
            self._started = True
            self._progress.advance("Training", event.step, event.total_steps)
        elif isinstance(event, Stepped):
            self._stepped(event)
        elif isinstance(event, Validated):
            self._validated(event)
        elif isinstance(event, PathSelected):
            self._progress.say(f"Using the {'static' if event.static else 'plain'} path: {event.reason}.")
        elif isinstance(event, PhaseEnded):
            self._timings.add_seconds(event.phase, event.seconds)

    def close(self) -> None:
        self._board.close()

    def _log(self, name: str, value: float, step: int) -> None:
        now = time.time()
        self._board.write_event(event_pb2.Event(summary=scalar(name, value), step=step, wall_time=now))
        if now > self._flushed + _FLUSH_SECONDS:
            self._board.flush()
            self._flushed = now

    def _stepped(self, event: Stepped) -> None:
        self._recent.append(event)
        seconds = sum(past.seconds for past in self._recent)
        speed = sum(past.cases for past in self._recent) / seconds
        left = (event.total_steps - event.step) * seconds / sum(past.steps for past in self._recent)
        latest = list(self._recent)[-8:]
        loss = sum(past.loss * past.cases for past in latest) / sum(past.cases for past in latest)
        self._detail = f"epoch {event.epoch:.2f}  loss {loss:.3f}  {speed:,.1f} cases/s"
        fractions = {
            phase: sum(past.phase_seconds[phase] for past in self._recent) / seconds
            for phase in event.phase_seconds
        }
        waits = f"data wait {fractions['data']:.0%}"
        if event.world_size > 1:
            waits += f"  communication {fractions['communication']:.0%}"
            self._warn_if_slower(fractions["compute"], fractions["communication"], event.world_size)
        detail = f"{self._detail}  {timedelta(seconds=round(left))} left  {waits}"
        self._progress.advance("Training", event.step, event.total_steps, detail)
        for name, value in (("loss", event.loss), ("rate", event.rate), ("cases_per_second", speed)):
            self._log(f"train/{name}", value, event.step)
        for phase in ("data", "communication"):
            self._log(f"train/{phase}_wait_share", event.phase_seconds[phase] / event.seconds, event.step)
        for name, title in _STEP_PHASE_TITLES.items():
            self._timings.add_seconds(title, event.phase_seconds[name])

    def _warn_if_slower(self, compute: float, communication: float, world_size: int) -> None:
        """With 1/n of the workers, each would compute n times as long, and not use the link between them."""
        divisor = self.node_count if self.node_count > 1 else world_size
        if self._has_warned or len(self._recent) < _MIN_REPORTS_TO_WARN:
            return
        if (saving := communication - (divisor - 1) * compute) > 0:
            self._has_warned = True
            fewer = "one node's workers" if self.node_count > 1 else "one worker"
            self._progress.say(
                f"Warning: {world_size} workers spend {communication:.0%} of each step on communication, so "
                f"{fewer} would take about {saving:.0%} less time. "
                "Lower --workers, or raise train.batch_size."
            )

    def _validated(self, event: Validated) -> None:
        for task in event.scores:
            for name, value in event.scores[task].items():
                self._log(f"valid/{task}_{name}", value, event.step)
        scores = ", ".join(
            f"{task} {event.scores[task]['accuracy']:.1f}/{event.scores[task]['f1']:.1f}"
            for task in event.scores
        )
        best = " (best)" if event.best else ""
        self._progress.say(f"Epoch {event.epoch:.3g}, validation accuracy/F1: {scores}{best}")
        if event.stops_early:
            self._progress.advance("Training", event.step, event.step, self._detail)
            self._progress.say("Validation has stopped improving (train.patience), so training ends here.")
