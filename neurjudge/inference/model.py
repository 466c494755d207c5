"""A model in memory: the network with everything needed to feed it and to name its answers."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any, Self

from neurjudge.config.settings import Settings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.preprocessing import PREPROCESSING_VERSION
from neurjudge.corpus.tokenizing import Tokenizer
from neurjudge.inference.blend import Blend
from neurjudge.inference.calibration import Calibration
from neurjudge.inference.description import LabelSet
from neurjudge.inference.measures import FEATURE_NAMES
from neurjudge.model.encoder import Encoder
from neurjudge.model.network import Labels, NeurJudge

# Building a network uses torch's global seed, and loading one patches its initializers for the whole process.
CONSTRUCTION_LOCK = threading.Lock()


@dataclass
class Model:
    network: NeurJudge
    tokenizer: Tokenizer
    labels: LabelSet
    settings: Settings
    provenance: dict[str, Any] = field(default_factory=dict)  # the data, the taus and the training history
    label_states: Labels | None = None  # as of the last save or load
    id: str = ""
    # These two come after the last step, so a checkpoint's model has neither.
    blend: Blend | None = None
    calibration: Calibration | None = None
    # The input that the model was trained on.
    preprocessing: int = PREPROCESSING_VERSION
    feature_names: tuple[str, ...] = FEATURE_NAMES

    @classmethod
    def assemble(cls, encoder: Encoder, tokenizer: Tokenizer, labels: LabelSet, settings: Settings) -> Self:
        charges, articles = (
            tokenizer.encode([clean_fact(text) for text in texts], settings.encoder.label_tokens).take()
            for texts in (labels.charges.values(), labels.articles.values())
        )
        return cls(NeurJudge(encoder, charges, articles, settings.model), tokenizer, labels, settings)

    def network_alone(self) -> Self:
        """Answers as the paper's model does: each task's likeliest label, with no blend and no law."""
        settings = replace(self.settings, model=replace(self.settings.model, blend=False, lawful=False))
        return replace(self, settings=settings, blend=None, calibration=None)
