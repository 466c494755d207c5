"""From a trial's number to everything that it trains on."""

import math
from dataclasses import dataclass, replace
from typing import Any

from optuna.distributions import BaseDistribution
from torch import Tensor

from neurjudge.config.loading import settings_from
from neurjudge.config.settings import Settings
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.vectors import WordVectors
from neurjudge.inference.description import LabelSet
from neurjudge.training.batching import count_steps
from neurjudge.tuning.ledger import DEFAULT, STAGES, Ledger, Trial
from neurjudge.tuning.proposing import propose
from neurjudge.tuning.space import Space, material_key, measure


@dataclass(frozen=True)
class Materials:
    """What trials share."""

    data: Prepared
    labels: LabelSet
    vocabulary: SubwordTokenizer | WordVectors
    similarities: list[Tensor]


@dataclass(frozen=True)
class Planner:
    space: Space
    dimensions: dict[str, BaseDistribution]
    materials: dict[tuple[Any, ...], Materials]
    ledger: Ledger

    def begin(self, number: int) -> Trial:
        """A trial that was interrupted or failed keeps its point. A new one gets Optuna's."""
        earlier = self.ledger.trials.get(number)
        if earlier or number == DEFAULT:
            point = earlier.point if earlier else {}
        else:
            seed = hash((self.space.base.train.seed, number)) % 2**32
            point = propose(self.dimensions, self.ledger.trials.values(), seed)
        materials = self.materials[material_key(self.space.settings_at(point))]
        settings = self.space.settings_at(point, materials.similarities)
        total_steps = count_steps(materials.data, settings.train)[1]
        trial = Trial(number, point, settings.flat(), measure(settings, materials.similarities), total_steps)
        if earlier and earlier.status == "unfinished":
            trial.validations, trial.seconds, trial.nodes = (
                earlier.validations,
                earlier.seconds,
                earlier.nodes,
            )
        self.ledger.save(trial)
        return trial

    def materials_for(self, trial: Trial) -> Materials:
        return self.materials[material_key(settings_from(trial.settings))]


def trial_settings(trial: Trial, data: Prepared) -> Settings:
    """With validations close enough together that a poor trial can be stopped early."""
    settings = settings_from(trial.settings)
    interval = settings.train.validate_steps or count_steps(data, settings.train)[0]
    closer = min(interval, math.ceil(trial.total_steps / STAGES))
    if closer == interval:
        return settings
    patience = settings.train.patience and math.ceil(settings.train.patience * interval / closer)
    return replace(settings, train=replace(settings.train, validate_steps=closer, patience=patience))
