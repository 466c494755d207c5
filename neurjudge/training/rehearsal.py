"""The heaviest batches of a run, tried first, so that too little memory shows at once and not hours in."""

import math

import numpy as np
import torch

from neurjudge.errors import NeurJudgeError
from neurjudge.inference.model import Model
from neurjudge.law.terms import TERM_LABELS
from neurjudge.model.texts import Texts
from neurjudge.training.plain_path import Batch
from neurjudge.training.step import Learner, Step


def is_out_of_memory(error: BaseException) -> bool:
    # torch's CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


def rehearse(learner: Learner, model: Model) -> None:
    """Changes nothing that the run learns. Every rank calls this."""
    train, longest = model.settings.train, model.settings.encoder.max_tokens
    share = math.ceil(train.batch_size / learner.world)
    batch_tokens = learner.plain_path.batch_tokens
    longest_facts = (max(1, min(share, batch_tokens // longest)), longest)
    most_facts = (min(share, batch_tokens), max(1, min(longest, batch_tokens // share)))
    sizes = (len(model.labels.charges), len(model.labels.articles), len(TERM_LABELS))
    batches = [
        Batch(Texts.pad([np.ones(length, np.int64)] * cases), tuple(torch.zeros(cases, n) for n in sizes))
        for cases, length in dict.fromkeys([longest_facts, most_facts])
    ]
    try:
        # AdamW's two moments appear with its first step. Until then, these hold their place.
        weights = [w for w in learner.network.parameters() if w.requires_grad and not learner.optimizer.state]
        moments = [torch.zeros_like(weight) for weight in weights * 2]
        learner.accumulate(Step(batches, train.batch_size))
        del moments
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        cases = longest_facts[0]
        setting = "train.batch_tokens" if cases > 1 else "encoder.max_tokens or encoder.layers"
        raise NeurJudgeError(
            f"A trial batch of {cases} × {longest} tokens does not fit in a worker's memory. Lower {setting}."
        ) from error
    learner.gradients.clear()
    learner.labels = None
