"""Times the training step beside transformers' Trainer and a plain NeurJudge+, on real case lengths.

    python -m benchmarks.train_step [--encoder bert|gru] [--layers N] [--batch-size N] [--no-peers]

Needs only torch, transformers, numpy and, for the Trainer, accelerate. The weights and tokens are random, and
nothing is downloaded. Uses a GPU where there is one, and there also times the static path, as --fast does.
"""

import argparse
import gc
import math
import platform
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Self

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, BertConfig, BertForSequenceClassification

from benchmarks.plain_trainer import time_trainers
from neurjudge.amount_tokens import AMOUNT_KINDS
from neurjudge.config.settings import EncoderSettings, Settings, TrainSettings
from neurjudge.inference.scoring import run_network
from neurjudge.law import catalogue
from neurjudge.model.bert import BertEncoder
from neurjudge.model.encoder import Encoder
from neurjudge.model.gru import GruEncoder
from neurjudge.model.network import NeurJudge
from neurjudge.model.precision import reduced_type
from neurjudge.model.texts import Ids
from neurjudge.training.dealing import deal_steps, plan_static_shape, split_evenly, stratify_steps
from neurjudge.training.path_selection import DryRunSample, select_path
from neurjudge.training.step import Learner, Step

# Every fifth percentile of the lengths of the same 8,331 CAIL2018 facts: as bert-base-chinese reads them raw,
# as it reads them masked and with 4,000 phrases, and in words.
PERCENTILES = {
    "characters": (8, 114, 139, 159, 177, 194, 209, 224, 237, 244, 252,
                   269, 289, 316, 346, 377, 418, 468, 554, 729, 10780),
    "phrases": (3, 39, 47, 54, 60, 65, 71, 76, 82, 87, 93, 99, 106, 114, 125, 138, 154, 179, 218, 306, 500),
    "words": (4, 66, 81, 93, 104, 113, 123, 131, 138, 144, 150,
              159, 170, 185, 202, 221, 246, 278, 327, 433, 6781),
}  # fmt: skip
MAX_LENGTHS = {"characters": 500, "phrases": 500, "words": 350}
UNITS_PER_CHARACTER = {"characters": 1.0, "phrases": 0.78, "words": 0.6}  # in the catalogue's descriptions
LABEL_COUNTS = (129, 118, 11)  # CAIL-big's charges, articles and terms
VOCABULARY_SIZE, PHRASE_COUNT = 21128, 4000  # the first is bert-base-chinese's


@dataclass(frozen=True)
class Workload:
    unit: str
    layer_count: int
    device: torch.device
    settings: Settings
    step_count: int

    def build_facts(self) -> list[Ids]:
        case_count = self.step_count * self.settings.train.batch_size
        quantiles = (np.arange(case_count) + 0.5) / case_count
        lengths = np.interp(quantiles, np.linspace(0, 1, 21), PERCENTILES[self.unit])
        return build_random_texts(np.minimum(lengths, MAX_LENGTHS[self.unit]).astype(int).tolist())

    def build_config(self, **changes: float) -> BertConfig:
        return BertConfig(vocab_size=VOCABULARY_SIZE, num_hidden_layers=self.layer_count, **changes)

    def build_encoder(self) -> Encoder:
        """With characters, BERT is padded and keeps its attention dropout, as in a plain implementation."""
        if self.unit == "words":
            return GruEncoder(torch.randn(VOCABULARY_SIZE, 200), 150, dropout=0.2)
        if self.unit == "characters":
            return BertEncoder(AutoModel.from_config(self.build_config()), pack=False)
        encoder = BertEncoder(AutoModel.from_config(self.build_config(attention_probs_dropout_prob=0.0)))
        sources = build_random_texts([3] * (PHRASE_COUNT + len(AMOUNT_KINDS)))
        encoder.add_tokens(VOCABULARY_SIZE, [ids.tolist() for ids in sources])
        return encoder

    def build_learner(self) -> Learner:
        charges = [f"{charge.name}：{charge.description}" for charge in catalogue.charges().values()]
        articles = [f"{article.title}：{article.description}" for article in catalogue.articles().values()]
        charge_texts, article_texts = (
            build_random_texts([round(len(text) * UNITS_PER_CHARACTER[self.unit]) for text in texts[:count]])
            for texts, count in zip((charges, articles), LABEL_COUNTS, strict=False)
        )
        network = NeurJudge(self.build_encoder(), charge_texts, article_texts, self.settings.model)
        network.build_graphs()
        return Learner(network.to(self.device), self.settings, total_steps=10_000)

    def with_train_settings(self, **changes: object) -> Self:
        train = replace(self.settings.train, **changes)  # type: ignore[arg-type]
        return replace(self, settings=replace(self.settings, train=train))


def build_random_texts(lengths: Sequence[int]) -> list[Ids]:
    rng = np.random.default_rng(0)
    return [rng.integers(1, VOCABULARY_SIZE, length) for length in lengths]


def build_targets(rows: Ids) -> list[Tensor]:
    return [torch.eye(count)[rows % count] for count in LABEL_COUNTS]


def time_training(work: Workload) -> float:
    """Return cases a second. Batches are collated beforehand, as the loader's thread does."""
    learner, facts, train = work.build_learner(), work.build_facts(), work.settings.train
    lengths, rng = np.array([len(fact) for fact in facts]), np.random.default_rng(0)
    if train.sampling == "stratified":
        step_rows = stratify_steps(lengths, work.step_count, rng)
    else:
        step_rows = deal_steps(lengths, work.step_count, train.length_pool, rng)
    if train.compile:
        shape = plan_static_shape([lengths[rows] for rows in step_rows], 1, train.batch_tokens, 500)
        rows = step_rows[0][split_evenly(lengths[step_rows[0]], 1)[0]]
        sample, started = DryRunSample(shape, [facts[row] for row in rows], build_targets(rows)), time.time()
        choice = select_path(learner, lambda: sample)
        print(f"  The dry run took {time.time() - started:.0f} s: {choice.reason}", flush=True)
        if not choice.static:
            raise SystemExit("The static path did not pass the dry run.")
    on_gpu, steps = work.device.type == "cuda", []
    for rows in step_rows:
        batches = learner.path.collate([facts[row] for row in rows], build_targets(rows))
        steps.append(
            Step([batch.map(Tensor.pin_memory) if on_gpu else batch for batch in batches], len(rows))
        )

    def run_steps(some_steps: Sequence[Step]) -> float:
        started = time.perf_counter()
        losses = [learner.learn(step) for step in some_steps]
        if not torch.stack(losses).isfinite().all():  # also waits for the device
            raise SystemExit("The loss is not finite.")
        return time.perf_counter() - started

    run_steps(steps[: 8 if on_gpu else 1])
    return len(facts) / run_steps(steps)


def time_prediction(work: Workload, compiled: bool) -> float:
    network = work.build_learner().network
    if compiled:
        network.encoder.compile_for_inference()
    labels, dtype = network.project_labels(network.snapshot_labels()), reduced_type(work.device)
    facts = work.build_facts()
    facts = facts if work.device.type == "cuda" else facts[:: math.ceil(len(facts) / 64)]
    run_network(network, labels, facts, dtype)
    started = time.perf_counter()
    run_network(network, labels, facts, dtype)
    return len(facts) / (time.perf_counter() - started)


def parse_options(gpu: bool) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--encoder", choices=["bert", "gru"], default="bert")
    parser.add_argument("--layers", type=int, default=12 if gpu else 2)
    parser.add_argument("--batch-size", type=int, default=256 if gpu else 16)
    parser.add_argument("--plain-steps", type=int, default=8 if gpu else 2, help="each costs about the same")
    parser.add_argument("--label-refresh", type=int, default=16 if gpu else 32)
    parser.add_argument("--fast", action="store_true", default=gpu, help="time the static path too")
    parser.add_argument("--no-peers", action="store_true")
    return parser.parse_args()


def main() -> None:
    gpu = torch.cuda.is_available()
    options, device = parse_options(gpu), torch.device("cuda" if gpu else "cpu")
    bert = options.encoder == "bert"
    train = TrainSettings(  # as the presets big, bert-cpu and cpu
        batch_size=options.batch_size,
        batch_tokens=32768 if gpu else 2048 if bert else 8192,
        label_refresh=options.label_refresh,
        sampling="stratified" if bert else "grouped",
        compile=False,
    )
    # Whole cycles, so that ours pays for every length and for its label refreshes.
    step_count = math.lcm(train.label_refresh or 1, train.length_pool) * (3 if gpu else 1)
    settings = Settings(encoder=EncoderSettings(freeze_embeddings=not (bert and gpu)), train=train)
    work = Workload("phrases" if bert else "words", options.layers, device, settings, step_count)
    raw_work = replace(work, unit="characters") if bert else work
    mean_lengths = [np.mean([len(fact) for fact in each.build_facts()]) for each in (work, raw_work)]
    hardware = (
        torch.cuda.get_device_name() if gpu else f"{platform.machine()}, {torch.get_num_threads()} threads"
    )
    print(
        f"{f'BERT, {options.layers} layers' if bert else 'GRU'}; batch {options.batch_size}; mean length "
        f"{mean_lengths[0]:.0f}, and {mean_lengths[1]:.0f} for the peers; "
        f"{hardware}; torch {torch.__version__}"
    )
    rates: list[float] = []

    def print_rate(title: str, rate: float) -> None:
        rates.append(rate)
        memory = f"{torch.cuda.max_memory_allocated() / 1e9:>6.1f} GB" if gpu else ""
        ratio = f"  the first row is {rates[0] / rate:.2f}x" if len(rates) > 1 else ""
        print(f"{title:<32}{rate:>10.2f} cases/s{memory}{ratio}", flush=True)
        gc.collect()
        if gpu:
            torch.cuda.reset_peak_memory_stats()

    if bert and options.fast:
        print_rate("Ours, static path", time_training(work.with_train_settings(compile=True)))
    print_rate("Ours, plain path", time_training(work))
    if bert:
        for compiled in [False, True][: 1 + gpu]:
            rate = time_prediction(work, compiled)
            print(f"{'Our prediction' + ', compiled' * compiled:<32}{rate:>10.2f} cases/s", flush=True)
    else:
        print_rate("Ours, exact labels", time_training(work.with_train_settings(label_refresh=0)))
    if options.no_peers:
        return

    # Padded to the longest of a random batch, with every label encoded in every step.
    plain = raw_work.with_train_settings(
        label_refresh=0, sampling="grouped", length_pool=1, batch_tokens=2**16
    )
    print_rate("A plain NeurJudge+", time_training(replace(plain, step_count=options.plain_steps)))
    if bert and not find_spec("accelerate"):
        print("The Trainer needs accelerate, which is not installed.")
    elif bert:
        peer_steps = step_count if gpu else train.length_pool
        facts = enumerate(replace(raw_work, step_count=peer_steps).build_facts())
        cases = [{"input_ids": fact.tolist(), "labels": row % LABEL_COUNTS[0]} for row, fact in facts]
        config = work.build_config(num_labels=LABEL_COUNTS[0])
        for row in time_trainers(
            lambda: BertForSequenceClassification(config), cases, peer_steps, train.batch_size
        ):
            print_rate(*row)


if __name__ == "__main__":
    main()
