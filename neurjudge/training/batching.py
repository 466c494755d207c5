"""From prepared files to each rank's batches.

Every rank works out the same steps from the seed, and builds only its own share of each. So a run is the
same on any number of workers, no rank waits on another's data, and a resumed run skips exactly what is done.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from neurjudge.config.settings import TrainSettings
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.tokenizing import Sequences
from neurjudge.inference.model import Model
from neurjudge.law.terms import TERM_LABELS, known_term
from neurjudge.model.texts import Ids
from neurjudge.training.dealing import deal_steps, plan_static_shape, split_evenly, stratify_steps
from neurjudge.training.path_selection import DryRunSample
from neurjudge.training.step import Step, StepPath, get_batch_tokens

WINDOW_CASES = 32_768  # held in memory and shuffled together; the files were shuffled globally when prepared
LABEL_COLUMNS = ["accusation", "relevant_articles", "imprisonment", "life_imprisonment", "death_penalty"]
_STEPS_AHEAD = 32
_SHAPE_SAMPLE_STEPS = 256


@dataclass(frozen=True)
class Window:
    """Some files of a split, in memory."""

    facts: Sequences
    table: pa.Table
    terms: list[tuple[int, ...]]  # empty where a case has none
    model: Model

    @classmethod
    def read(cls, data: Prepared, names: Sequence[str], model: Model) -> Window:
        column = model.tokenizer.column
        table = data.table(names, [column, *LABEL_COLUMNS])
        facts = model.tokenizer.index(table[column], model.settings.encoder.max_tokens)
        terms = list(map(known_term, *(table[name].to_pylist() for name in LABEL_COLUMNS[2:]), strict=True))
        return cls(facts, table.select(LABEL_COLUMNS[:2]).combine_chunks(), terms, model)

    def gold(self, rows: Ids) -> list[list[list[Any]]]:
        """For each task and row, the labels."""
        charges, articles = (column.to_pylist() for column in self.table.take(rows).columns)
        return [charges, articles, [list(self.terms[row]) for row in rows]]

    def build_targets(self, rows: Ids) -> tuple[Tensor, ...]:
        labels, taken = self.model.labels, self.table.take(rows)
        charges = _targets(taken["accusation"], list(labels.charges))
        articles = _targets(taken["relevant_articles"], list(labels.articles))
        terms = torch.eye(len(TERM_LABELS) + 1)[[(*self.terms[row], -1)[0] for row in rows], :-1]
        return charges, articles, terms


class Loader:
    def __init__(self, data: Prepared, model: Model, window_cases: int = WINDOW_CASES) -> None:
        self.data, self.model, self.settings = data, model, model.settings.train
        self.windows = plan_windows(data.manifest.files["train"], window_cases)
        self.window_steps = _steps_by_window(self.windows, self.settings)
        self.steps_per_epoch, self.total_steps = count_steps(data, self.settings, window_cases)

    def steps(self, path: StepPath, start: int = 0, rank: int = 0, world: int = 1) -> Iterator[Step]:
        """The run's steps from number `start`, collated for `path` ahead on another thread."""
        device = self.model.network.device
        pin = device.type == "cuda"
        source = (_build_step(path, window, rows, rank, world, pin) for window, rows in self.plan(start))
        # A new thread starts on GPU 0, where pinning would open a context for every rank.
        executor = ThreadPoolExecutor(1, initializer=partial(torch.cuda.set_device, device) if pin else None)
        try:
            ahead = deque(executor.submit(next, source, None) for _ in range(_STEPS_AHEAD))
            while (step := ahead.popleft().result()) is not None:
                ahead.append(executor.submit(next, source, None))
                yield step
        finally:
            executor.shutdown(cancel_futures=True)

    def plan(self, start: int = 0) -> Iterator[tuple[Window, Ids]]:
        """Each step's cases over all ranks."""
        seed, step = self.settings.seed, 0
        for epoch in range(self.settings.epochs):
            for number in np.random.default_rng([seed, epoch]).permutation(len(self.windows)).tolist():
                count = self.window_steps[number]
                wanted = range(max(0, start - step), min(count, self.total_steps - step))
                step += count
                if wanted:
                    window = Window.read(self.data, list(self.windows[number]), self.model)
                    random = np.random.default_rng([seed, epoch, number + 1])
                    steps = self._sample_steps(window, count, random)
                    yield from ((window, steps[place]) for place in wanted)

    def build_dry_run_sample(self, world_size: int) -> DryRunSample:
        """Derive the static shape from the first window, so that it is the same when the run is resumed."""
        window = Window.read(self.data, list(self.windows[0]), self.model)
        lengths, batch_size = window.facts.lengths, self.settings.batch_size
        rng = np.random.default_rng(self.settings.seed)
        steps = self._sample_steps(window, self.window_steps[0], rng)[:_SHAPE_SAMPLE_STEPS]
        batch_tokens = get_batch_tokens(self.settings, self.model.network.device)
        max_length = self.model.settings.encoder.max_tokens
        # Other windows may fill their steps up to `batch_size`.
        fill = batch_size / max(map(len, steps)) if len(self.windows) > 1 else 1.0
        shape = plan_static_shape(
            [lengths[rows] for rows in steps], world_size, batch_tokens, max_length, fill
        )
        rows = steps[0][split_evenly(lengths[steps[0]], world_size)[0]]
        return DryRunSample(shape, window.facts.take(rows), window.build_targets(rows))

    def _sample_steps(self, window: Window, step_count: int, rng: np.random.Generator) -> list[Ids]:
        if self.settings.sampling == "stratified":
            return stratify_steps(window.facts.lengths, step_count, rng)
        return deal_steps(window.facts.lengths, step_count, self.settings.length_pool, rng)


def _build_step(path: StepPath, window: Window, rows: Ids, rank: int, world_size: int, pin: bool) -> Step:
    own_rows = rows[split_evenly(window.facts.lengths[rows], world_size)[rank]]
    # With fewer cases than ranks, a rank may have none. It still joins the gradient exchange.
    batches = (
        path.collate(window.facts.take(own_rows), window.build_targets(own_rows)) if len(own_rows) else []
    )
    return Step([batch.map(Tensor.pin_memory) for batch in batches] if pin else batches, len(rows))


def plan_windows(files: dict[str, int], window_cases: int = WINDOW_CASES) -> list[dict[str, int]]:
    windows: list[dict[str, int]] = [{}]
    for name, cases in files.items():
        if sum(windows[-1].values()) >= window_cases:
            windows.append({})
        windows[-1][name] = cases
    return windows


def count_steps(data: Prepared, settings: TrainSettings, window_cases: int = WINDOW_CASES) -> tuple[int, int]:
    """In an epoch, and in the whole run."""
    epoch = sum(_steps_by_window(plan_windows(data.manifest.files["train"], window_cases), settings))
    return epoch, min(settings.epochs * epoch, settings.max_steps or 2**62)


def _steps_by_window(windows: list[dict[str, int]], settings: TrainSettings) -> list[int]:
    return [math.ceil(sum(files.values()) / settings.batch_size) for files in windows]


def _targets(column: pa.ChunkedArray, labels: list[Any]) -> Tensor:
    """[B, labels]: each row shares 1 among the case's gold labels, or is zeros where it has none."""
    counts = np.asarray(pc.list_value_length(column))
    rows = np.repeat(np.arange(len(counts)), counts)
    targets = np.zeros((len(counts), len(labels)), np.float32)
    targets[rows, [labels.index(label) for label in pc.list_flatten(column).to_pylist()]] = 1 / counts[rows]
    return torch.from_numpy(targets)
