"""Running the network over many facts, for validation and prediction alike."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurjudge.model.network import Labels, NeurJudge, Output
from neurjudge.model.precision import autocast
from neurjudge.model.texts import Ids, Texts, copy_to_device, group_by_length

# A CPU is fastest while a batch's states stay in its cache.
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


def log_probabilities(output: Output) -> list[Tensor]:
    return [logits.float().log_softmax(1) for logits in output.logits]


@torch.inference_mode()
def run_network(
    network: NeurJudge,
    labels: Labels | None,
    facts: Sequence[Ids],
    dtype: torch.dtype | None,
    pick: Callable[[Output], Sequence[Tensor]] = log_probabilities,
    ruled_out: Sequence[NDArray[np.bool_]] = (),
) -> list[NDArray[np.float32]]:
    """Batches the facts by length. Each tensor that `pick` takes comes back whole, in the facts' order."""
    device = network.eval().device
    groups = group_by_length([len(fact) for fact in facts], _BATCH_TOKENS.get(device.type, 2048))
    picked = []
    with autocast(device, dtype):
        for group in groups:
            flags = [copy_to_device(torch.from_numpy(task[group]), device) for task in ruled_out]
            picked.append(pick(network(Texts.pad([facts[i] for i in group]).to(device), labels, flags)))
    order = np.argsort(np.concatenate(groups))
    return [torch.cat(parts).float().cpu().numpy()[order] for parts in zip(*picked, strict=True)]
