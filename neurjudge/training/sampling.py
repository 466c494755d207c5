"""As many prepared cases as the blend and the calibration need, with their labels as arrays."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurjudge.corpus.neutral import as_read
from neurjudge.corpus.prepared import Prepared
from neurjudge.inference.blend import Flags
from neurjudge.inference.model import Model
from neurjudge.inference.ngrams import Codes
from neurjudge.law.terms import TERM_LABELS, outcome, outcome_class
from neurjudge.training.batching import LABEL_COLUMNS
from neurjudge.training.task_mapping import MapTasks, map_in_process

TRAINING_CASES, VALIDATION_CASES = 30_000, 5_000


@dataclass(frozen=True)
class Sample:
    facts: list[str]
    charges: Flags  # [cases, charges]
    articles: Flags
    terms: Flags
    outcomes: Codes  # -1 where a case has no term


def training_sample(
    data: Prepared, model: Model, most: int = TRAINING_CASES, map_tasks: MapTasks = map_in_process
) -> Sample:
    """Only the common charges are thinned."""
    counts = np.array(list(data.manifest.charges.values()))
    ceiling = max(1, bisect_right(range(1, most + 1), most, key=lambda n: int(counts.clip(max=n).sum())))
    seen: Counter[Hashable] = Counter()
    selections = []
    for name in data.files("train"):
        kept = []
        for charges in data.table([name], ["accusation"])["accusation"].to_pylist():
            rarest = min(charges, key=data.manifest.charges.__getitem__, default=None)
            seen[rarest] += 1
            kept.append(seen[rarest] <= ceiling)
        selections.append((name, np.flatnonzero(kept)))
    parts = map_tasks(_read_selection, (data, model.settings.data.mask), selections)
    return _sample([row for part in parts for row in part], model)


def _read_selection(source: tuple[Prepared, bool], selection: tuple[str, Codes]) -> list[dict[str, Any]]:
    (data, mask), (name, indices) = source, selection
    return _preprocess_rows(data.table([name], ["fact", *LABEL_COLUMNS]).take(indices).to_pylist(), mask)


def _preprocess_rows(rows: list[dict[str, Any]], mask: bool) -> list[dict[str, Any]]:
    return [row | {"fact": as_read(row["fact"], mask) or row["fact"]} for row in rows]


def validation_sample(data: Prepared, model: Model) -> Sample:
    """Without cases that the model has met in training, unless there are no others."""
    rows: list[dict[str, Any]] = []
    for name in data.files("valid"):
        if len(rows) < VALIDATION_CASES:
            rows += data.table([name], ["fact", "duplicate", *LABEL_COLUMNS])[:VALIDATION_CASES].to_pylist()
    rows = ([row for row in rows if not row["duplicate"]] or rows)[:VALIDATION_CASES]
    return _sample(_preprocess_rows(rows, model.settings.data.mask), model)


def _sample(rows: list[dict[str, Any]], model: Model) -> Sample:
    charges, articles, *term = ([row[column] for row in rows] for column in LABEL_COLUMNS)
    outcomes = [-1 if given[0] is None else outcome(*given) for given in zip(*term, strict=True)]
    return Sample(
        [row["fact"] for row in rows],
        _flags(charges, list(model.labels.charges)),
        _flags(articles, list(model.labels.articles)),
        _flags([[outcome_class(term)] * (term >= 0) for term in outcomes], range(len(TERM_LABELS))),
        np.array(outcomes),
    )


def _flags(gold: Sequence[Sequence[Hashable]], labels: Sequence[Hashable]) -> Flags:
    places = {label: place for place, label in enumerate(labels)}
    flags = np.zeros((len(gold), len(labels)), bool)
    for row, given in zip(flags, gold, strict=True):
        row[[places[label] for label in given if label in places]] = True
    return flags
