"""Writes checkpoints on a background thread, so that training waits only for a copy to host memory."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import torch

from neurjudge.inference.folder import collect_weights, save_model
from neurjudge.inference.model import Model
from neurjudge.training.run import Run


class CheckpointWriter:
    """One write is pending at most. Its error is raised by the next call, or on leaving the context."""

    def __init__(self, run: Run) -> None:
        self._run, self._executor = run, ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._last_write_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        self._executor.shutdown()
        if error_type is None:
            self.wait_for_write()

    def is_due(self, minutes: float | None) -> bool:
        """Whether `minutes` have passed since the last write ended."""
        if self._pending and not self._pending.done():
            return False
        self.wait_for_write()
        return minutes is not None and time.monotonic() - self._last_write_time >= 60 * minutes

    def start_write(self, state: dict[str, Any], best_step: int | None, best_model: Model | None) -> None:
        """Write `best_model`, if it is new, and then the checkpoint that refers to it."""
        self.wait_for_write()
        state, weights = _copy_to_host((state, best_model and collect_weights(best_model)))
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        model = best_model and replace(best_model, provenance=dict(best_model.provenance))

        def write() -> None:
            if model and best_step is not None:
                save_model(model, self._run.best_at(best_step), weights)
            self._run.save_checkpoint(state, best_step)
            self._last_write_time = time.monotonic()

        self._pending = self._executor.submit(write)

    def wait_for_write(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()


def _copy_to_host(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", non_blocking=True, copy=True)
    if isinstance(value, dict):
        return {key: _copy_to_host(item) for key, item in value.items()}
    return type(value)(map(_copy_to_host, value)) if isinstance(value, list | tuple) else value
