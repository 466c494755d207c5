"""How a model's scores become probabilities, intervals and abstentions."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from neurjudge.inference.measures import Floats
from neurjudge.law.terms import DEATH

INTERVAL_SHARE = 0.8
ANSWERED_ACCURACY = 0.98


@dataclass(frozen=True)
class Calibration:
    """Each list of weights has one for each view that `Weigher` takes of its task."""

    months: Floats = field(repr=False)  # [charges, outcomes]: training cases
    charge: Floats
    article: Floats
    term: Floats
    # From a label's share to the chance that the court named it, among any others.
    charge_presence: Floats
    article_presence: Floats
    several: bool = False  # whether cases have more than one charge or article
    tail: float = (1 - INTERVAL_SHARE) / 2  # the share of the term's distribution beyond each end
    least_confidence: float = ANSWERED_ACCURACY
    cases: int = 0  # that it was fitted on

    @classmethod
    def before_fitting(cls, charges: int, blended: bool, lawful: bool) -> Self:
        """Roughly what CAIL gives. A fit on few cases stays near this."""
        label = [0.5, 4] if blended else [1]
        term = [0.1, 0.9, 0.3, 0.5] if blended else [1]
        presence = [1, 0, 0, 0] if blended else [1, 0, 0]
        charge = label + [0] * len(label) * lawful
        weights: list[Any] = [np.array(w, np.float32) for w in (charge, label, term, presence, presence)]
        return cls(np.zeros((charges, DEATH + 1), np.float32), *weights)
