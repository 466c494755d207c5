"""The model folder: whole, free of pickles, and loadable with no network."""

import hashlib
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors.torch import load, save
from torch import Tensor

from neurjudge.config.settings import Settings
from neurjudge.corpus.phrases import PhraseTokenizer
from neurjudge.inference.blend import Blend
from neurjudge.inference.calibration import Calibration
from neurjudge.inference.card import model_card
from neurjudge.inference.description import DESCRIPTION, Description, reading_model
from neurjudge.inference.model import CONSTRUCTION_LOCK, Model
from neurjudge.inference.onnx_encoder import OnnxEncoder
from neurjudge.model.encoder import Encoder
from neurjudge.model.gru import GruEncoder
from neurjudge.model.network import Labels
from neurjudge.model.stage import LabelStates
from neurjudge.model.texts import Texts
from neurjudge.storage import Location

_WEIGHTS = "weights.safetensors"
_GRAPH = "encoder.onnx"
_FITTED = "fitted.safetensors"
_PARTS = {"blend": Blend, "calibration": Calibration}
_LABEL_STATES = ("label_states.charges", "label_states.articles")


def collect_weights(model: Model) -> dict[str, Tensor]:
    """Return the tensors of the weights file, on the model's device and not copied."""
    tensors = dict(model.network.state_dict())
    # Stored, because encoding the descriptions again would cost a full BERT half a minute at each load.
    if label_states := model.label_states or model.network.snapshot_labels():
        tensors |= {key: s.tokens[s.mask] for key, s in zip(_LABEL_STATES, label_states, strict=True)}
    return tensors


def save_model(model: Model, folder: Location, tensors: dict[str, Tensor] | None = None) -> None:
    """`tensors` is an earlier copy of `collect_weights(model)`, for saving while training goes on."""
    tensors, encoder = tensors or collect_weights(model), model.network.encoder
    graph = encoder.graph if isinstance(encoder, OnnxEncoder) else b""
    weights = save({key: tensor.cpu().contiguous().clone() for key, tensor in tensors.items()})
    model.id, fitted = _model_id(weights, graph, model.settings), _fitted_bytes(model)
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        (draft / _WEIGHTS).write_bytes(weights)
        (draft / _FITTED).write_bytes(fitted)
        if graph:
            (draft / _GRAPH).write_bytes(graph)
        model.tokenizer.save(draft)
        (draft / "README.md").write_text(model_card(model), "utf-8")
        whole = Location.parse(draft)
        about = (model.settings, model.labels, encoder.describe(), model.provenance, _digest(fitted))
        phrases = model.tokenizer.fingerprint if isinstance(model.tokenizer, PhraseTokenizer) else None
        Description(whole, model.id, *about, model.preprocessing, model.feature_names, phrases).write()
        folder.receive_folder(whole, last=DESCRIPTION)


def load_model(name: str | Path | Location) -> Model:
    description = Description.read(name)
    with reading_model(description.folder):
        weights = (description.folder / _WEIGHTS).read_bytes()
        graph = (description.folder / _GRAPH).read_bytes() if description.exported else b""
        fitted = (description.folder / _FITTED).read_bytes()
        found = _model_id(weights, graph, description.settings), _digest(fitted)
        if found != (description.id, description.fitted):  # as while another model is copied over this one
            raise ValueError(f"its weights are not those of model {description.id}")
        tensors = load(weights)
        del weights
        with CONSTRUCTION_LOCK:
            encoder, tokenizer = _encoder(description, graph), description.load_tokenizer()
            model = Model.assemble(encoder, tokenizer, description.labels, description.settings)
        model.id, model.provenance = description.id, description.provenance
        model.preprocessing, model.feature_names = description.preprocessing, description.feature_names
        _restore_fitted(model, fitted)
        if model.network.separates_fact:
            texts = map(Texts.pad, model.network.descriptions)
            model.label_states = Labels(
                *(
                    LabelStates(t.unpack(tensors.pop(key)), t.mask)
                    for key, t in zip(_LABEL_STATES, texts, strict=True)
                )
            )
        model.network.load_state_dict(tensors)
    model.network.eval()
    return model


def _fitted_bytes(model: Model) -> bytes:
    parts = {name: part for name in _PARTS if (part := getattr(model, name))}
    arrays = {
        f"{name}.{field.name}": np.array(getattr(part, field.name), order="C")
        for name, part in parts.items()
        for field in fields(part)
    }
    return safetensors.numpy.save(arrays)


def _restore_fitted(model: Model, content: bytes) -> None:
    parts: dict[str, dict[str, Any]] = {}
    for key, array in safetensors.numpy.load(content).items():
        name, field = key.split(".")
        parts.setdefault(name, {})[field] = array if array.ndim else array.item()
    for name, values in parts.items():
        setattr(model, name, _PARTS[name](**values))


def _model_id(weights: bytes, graph: bytes, settings: Settings) -> str:
    """The fitted parts follow from these and the data, but their last bits vary with the machine."""
    return _digest(weights, graph, bytes([settings.model.blend, settings.model.lawful]))


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:12]


def _encoder(description: Description, graph: bytes) -> Encoder:
    if description.exported:
        return OnnxEncoder(graph, description.encoder["similarity_scale"])
    if description.settings.encoder.reads_words:
        return GruEncoder.empty(description.encoder, description.settings.encoder)
    from neurjudge.model.bert import BertEncoder  # importing transformers takes seconds

    return BertEncoder.empty(description.encoder)
