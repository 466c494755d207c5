"""Preparing and training in the test's own process, with no Ray."""

import json

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel

from neurjudge import Judge
from neurjudge.cases import Case
from neurjudge.config.loading import load_settings
from neurjudge.config.settings import DataSettings, EncoderSettings, ModelSettings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.preparing import Preparer
from neurjudge.corpus.reading import read_cases
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.corpus.vectors import word_vectors
from neurjudge.inference.description import Description
from neurjudge.inference.precedents import IndexFolder
from neurjudge.model.bert import BertEncoder
from neurjudge.model.gru import GruEncoder
from neurjudge.model.network import NeurJudge
from neurjudge.progress import SILENT, Progress
from neurjudge.storage import Location
from neurjudge.training.building import build_model
from neurjudge.training.finishing import finalize_run
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import fit
from neurjudge.training.run import Run
from neurjudge.training.step import rank_and_world
from neurjudge.web.about import describe_model
from neurjudge.web.app import BusyError

TOKENIZER = PieceTokenizer.for_encoder(EncoderSettings(name="tiny"))
PHRASE_COUNT = load_settings("demo").encoder.phrases
CHARGES, ARTICLES = 7, 6
NO_CASE = "春天来了，河边的柳树发了芽，孩子们放学以后到草地上放风筝。"
GRU = ("encoder.name=gru", "encoder.gru_size=8", "encoder.vector_size=16")


class Messages(Progress):
    def __init__(self):
        self.lines, self.steps = [], []

    def say(self, message):
        self.lines.append(message)

    def advance(self, task, done, total, detail=""):
        self.steps.append((task, done, total))


class DirectBackend:
    """Stands where Serve's gateway does, with the judge in the same process."""

    def __init__(self, folder, statute=None, index=None):
        self.model, self.busy = Judge.load(folder, index=index), False
        self.indexed = IndexFolder.read(index, Description.read(folder)).cases if index else 0
        self.about = describe_model(Description.read(folder), statute or {})

    async def judge(self, cases, language, extras):
        if self.busy:
            raise BusyError("Too many.")
        judgments = self.model.answer(self.model.clerk.read(cases, language, extras))
        return self.model.precedents.attach(judgments, extras.precedents) if extras.precedents else judgments

    async def describe(self):
        return self.about


def roughly(judgment, tolerance=2e-4):
    """Batch-mates may move a probability's last digit."""
    if isinstance(judgment, dict):
        return {key: roughly(value, tolerance) for key, value in judgment.items()}
    if isinstance(judgment, list):
        return [roughly(item, tolerance) for item in judgment]
    return pytest.approx(judgment, abs=tolerance) if isinstance(judgment, float) else judgment


def record(fact, charges=("盗窃",), articles=(264,), months=6, **term):
    term = {"imprisonment": months, "life_imprisonment": False, "death_penalty": False, **term}
    meta = {"accusation": list(charges), "relevant_articles": list(articles), "term_of_imprisonment": term}
    return {"fact": fact, "meta": meta}


def flat(case):
    meta = dict(case["meta"])
    return {"fact": case["fact"], **meta.pop("term_of_imprisonment"), **meta}


def write_cases(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in records]
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def contents(path, labelled=True, columns=""):
    """What a file says, whatever its format."""
    cases = read_cases(Location.parse(path), labelled, Columns.parse(columns))
    return [
        (c.id, clean_fact(c.fact), c.verdict) if isinstance(c, Case) else (str(c.place), c.reason)
        for c in cases
    ]


def tiny_settings(*overrides):
    return load_settings("demo", overrides)


def demo_flags(*overrides):
    return ["--preset", "demo", *(part for override in overrides for part in ("--set", override))]


def prepare_here(
    data, out, tokenizer=TOKENIZER, progress=SILENT, chunk_bytes=2**25, phrase_count=0, **settings
):
    def run_tasks(_title, tasks, _size):
        return [task() for task in tasks]

    preparer = Preparer(
        DataSettings(**settings),
        tokenizer,
        run_tasks,
        progress,
        chunk_bytes=chunk_bytes,
        phrase_count=phrase_count,
    )
    return preparer.prepare(str(data), Location.parse(out))


def new_model(prepared, settings):
    vocabulary = prepared.load_tokenizer(TOKENIZER)
    if settings.encoder.reads_words:
        vocabulary = word_vectors(prepared, settings.encoder, prepared.folder, SILENT)
    return build_model(prepared, describe_labels(prepared.manifest), settings, vocabulary)


def train_here(prepared, out, settings, notify=lambda event: None):
    model, run = new_model(prepared, settings), Run(Location.parse(out))
    run.claim(settings, prepared.manifest, model.labels)
    fit(model, prepared, run, notify)
    if rank_and_world()[0] == 0:
        finalize_run(run, prepared)
    return run, model


def random_texts(lengths, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(3, 60, length) for length in lengths]


def small_transformer(kind="bert"):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    if kind == "distilbert":
        sizes |= {"hidden_dim": 24, "dropout": 0.0, "attention_dropout": 0.0}
    else:
        sizes |= {"intermediate_size": 24, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=60, **sizes))


def small_network(encoder="bert", **settings):
    """Without dropout, and with weights far from their start, where a transposed matrix would hide."""
    torch.manual_seed(0)
    module = (
        GruEncoder(torch.randn(60, 10), 8) if encoder == "gru" else BertEncoder(small_transformer(encoder))
    )
    charges, articles = random_texts([5, 9, 3, 7, 12, 4, 6], 1), random_texts([8, 3, 11, 5, 6, 4], 2)
    network = NeurJudge(module, charges, articles, ModelSettings(dropout=0.0, **settings))
    network.build_graphs()
    with torch.no_grad():
        for name, weight in network.named_parameters():
            if not name.startswith("encoder."):
                weight += (0.6 if ".w_" in name else 0.2) * torch.randn_like(weight)
    return network


def one_hot_targets(count):
    return tuple(torch.eye(size)[torch.arange(count) * 5 % size] for size in (CHARGES, ARTICLES, 11))
