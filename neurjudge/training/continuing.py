"""Fine-tuning: a trained model as the start of another, which may have more labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from neurjudge.config.loading import load_settings
from neurjudge.config.settings import Settings
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.description import Description, LabelSet
from neurjudge.inference.model import Model
from neurjudge.training.inheriting import relabelled

# These decide which weights there are, or are settled in the saved encoder.
_FIXED = ("data.segmenter", "model.variant", "model.graph_layers", "model.blend", "model.lawful", "encoder.")
_FREE = "encoder.freeze_embeddings"


def continued_settings(
    start: Description, preset: str | None, overrides: Sequence[str], resumes_format_1: bool = False
) -> Settings:
    """The model's own, on any device and with no step limit. A preset gives only `train` and `loss`."""
    if start.exported:
        raise NeurJudgeError(f"{start.folder} is an int8 export, which cannot train. Give its original.")
    own = start.settings
    data, train = (
        replace(own.data, protocol=None, columns=""),
        replace(own.train, device="auto", max_steps=None),
    )
    base = replace(own, data=data, train=train)
    if preset:
        given = load_settings(preset, resumes_format_1=resumes_format_1)
        base = replace(base, train=given.train, loss=given.loss)
    settings, before = load_settings(None, overrides, base), own.flat()
    for key, value in settings.flat().items():
        if key.startswith(_FIXED) and key != _FREE and value != before[key]:
            raise NeurJudgeError(f"With --init, {key} stays {before[key]}. Leave out that setting.")
    return settings


def continue_from(start: Model, labels: LabelSet, settings: Settings) -> Model:
    """Every weight carries over. A new label's classifier starts as the mean of the others."""
    torch.manual_seed(settings.train.seed)
    model = Model.assemble(start.network.encoder, start.tokenizer, labels, settings)
    model.preprocessing, model.feature_names = start.preprocessing, start.feature_names
    weights, places = start.network.state_dict(), []
    for task in ("charge", "article"):
        before, now = (list(getattr(each, f"{task}s")) for each in (start.labels, labels))
        rows = [before.index(label) if label in before else len(before) for label in now]
        places.append(rows)
        for name in (f"{task}.classifier.weight", f"{task}.classifier.bias"):
            weights[name] = torch.cat([weights[name], weights[name].mean(0, keepdim=True)])[rows]
        weights[f"{task}.adjacency"] = getattr(model.network, task).adjacency
    if start.blend:
        model.blend = relabelled(start.blend, *places)
    if start.calibration:
        months = np.pad(start.calibration.months, ((0, 1), (0, 0)))[places[0]]
        model.calibration = replace(start.calibration, months=months)
    model.network.load_state_dict(weights)
    model.network.train()
    return model
