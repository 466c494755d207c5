"""Scoring the validation split during training, shared among the ranks."""

from typing import Any

import torch
import torch.distributed as dist

from neurjudge.cases import TASKS
from neurjudge.corpus.prepared import Prepared
from neurjudge.evaluation.metrics import Outcomes, summarise
from neurjudge.inference.judge import Judge
from neurjudge.inference.measures import Floats
from neurjudge.inference.model import Model
from neurjudge.inference.scoring import run_network
from neurjudge.law.terms import TERM_LABELS
from neurjudge.model.precision import autocast, reduced_type
from neurjudge.training.batching import Window, plan_windows
from neurjudge.training.dealing import split_evenly
from neurjudge.training.sampling import validation_sample
from neurjudge.training.step import rank_and_world


def score_validation_sample(model: Model, data: Prepared, device: torch.device | str) -> list[Floats]:
    """Return the network's outputs that calibration needs, so that the rest of it needs no GPU."""
    return Judge(model, device).run_network(validation_sample(data, model).facts)


def validate(model: Model, data: Prepared) -> dict[str, Any]:
    """Every rank must call this, and all get the same scores."""
    rank, world = rank_and_world()
    network = model.network
    dtype = reduced_type(network.device, model.settings.train.precision)
    with autocast(network.device, dtype):
        label_states = network.project_labels(network.snapshot_labels())
    names: list[Any] = [list(model.labels.charges), list(model.labels.articles), range(len(TERM_LABELS))]

    own: list[list[tuple[Any, Any]]] = [[] for _ in TASKS]  # gold and predicted
    for files in plan_windows(data.manifest.files["valid"]):
        window = Window.read(data, list(files), model)
        rows = split_evenly(window.facts.lengths, world)[rank]
        if len(rows):
            scores = run_network(network, label_states, window.facts.take(rows), dtype)
            for task, gold in enumerate(window.gold(rows)):
                gold = gold if model.labels.learned[task] else [[]] * len(gold)
                own[task] += zip(gold, ([names[task][best]] for best in scores[task].argmax(1)), strict=True)

    shares = [own] * world
    if world > 1:
        dist.all_gather_object(shares, own)
    pairs = [[pair for share in shares for pair in share[task]] for task in range(len(TASKS))]
    return summarise([Outcomes([gold for gold, _ in task], [guess for _, guess in task]) for task in pairs])
