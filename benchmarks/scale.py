"""Prepares, loads, trains on and predicts a stand-in of CAIL-big's size, for speed and memory.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.scale [--cases N]

It needs about 8 GB of temporary disk. A process's memory leaves out what it shares with others.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from transformers import AutoConfig, AutoModel, AutoTokenizer

from benchmarks.launching import NEURJUDGE
from benchmarks.stand_in import write_stand_in
from neurjudge.config.loading import load_settings
from neurjudge.config.settings import Segmenter, Settings
from neurjudge.corpus.cleaning import clean_fact
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.segmenting import segment
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.storage import Location
from neurjudge.training.batching import Loader
from neurjudge.training.building import build_model
from neurjudge.training.labelling import describe_labels
from neurjudge.training.step import Learner

BIG, BIG_TEST, PLAIN = 1_700_000, 217_000, 50_000


def measure(title: str, cases: int, *command: object) -> float:
    """Start-up included. Returns cases a second."""
    started, largest = time.perf_counter(), []
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = (member.memory_info() for member in [process, *process.children(recursive=True)])
                largest.append(max(memory.rss - memory.shared for memory in family))
            time.sleep(1)
    if process.returncode:
        sys.exit(process.returncode)
    seconds = time.perf_counter() - started
    quarters = ", ".join(f"{part.max() / 1e9:.2f}" for part in np.array_split(largest, min(4, len(largest))))
    print(
        f"{title}: {cases:,} cases in {seconds:.0f} s, {cases / seconds:,.0f} a second; "
        f"largest process in each quarter {quarters} GB",
        flush=True,
    )
    return cases / seconds


def compare_segmenters(file: Path) -> None:
    with file.open("rb") as lines:
        facts = [clean_fact(json.loads(line)["fact"]) for line in islice(lines, 0, None, 25)]
    words = []
    names: tuple[Segmenter, ...] = ("jieba", "rjieba")
    for name in names:
        segment(facts[:1], name)  # loads the dictionary
        started = time.perf_counter()
        words.append(segment(facts, name))
        print(f"{name}: {len(facts) / (time.perf_counter() - started):,.0f} cases a second")
    shared = sum((Counter(python) & Counter(rust)).total() for python, rust in zip(*words, strict=True))
    print(f"rjieba gives {shared / sum(map(len, words[0])):.2%} of jieba's words")


def save_tiniest_encoder(folder: Path) -> None:
    """Random weights under Chinese BERT's own tokenizer, so that preparing does all its real work."""
    tokenizer = AutoTokenizer.from_pretrained(Settings().encoder.name)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    AutoModel.from_config(AutoConfig.for_model("bert", vocab_size=len(tokenizer), **sizes)).save_pretrained(
        folder
    )


def time_loader(data: Prepared, encoder: Path) -> None:
    """One epoch as the preset `big` reads it, in one process."""
    settings = load_settings("big", [f"encoder.name={encoder}", "train.epochs=1"])
    tokenizer = data.load_tokenizer(PieceTokenizer.for_encoder(settings.encoder))
    assert tokenizer is not None
    loader = Loader(data, build_model(data, describe_labels(data.manifest), settings, tokenizer))
    path, started = Learner(loader.model.network, settings, 1).path, time.perf_counter()
    cases = sum(step.cases for step in loader.steps(path))
    print(f"Loader: {cases:,} cases, {cases / (time.perf_counter() - started):,.0f} a second", flush=True)


def main(folder: Path, cases: int) -> None:
    save_tiniest_encoder(encoder := folder / "encoder")
    sample = write_stand_in(folder / "sample.jsonl", count := PLAIN * cases // BIG)
    compare_segmenters(sample)
    script = [sys.executable, "-m", "benchmarks.plain_prepare", sample, folder / "plain.parquet"]
    plain = measure("Plain script", count, *script)
    for count in (cases // 10, cases):
        file, out = write_stand_in(folder / "raw/train.jsonl", count), folder / f"prepared-{count}"
        command = ["prepare", "--data", file.parent, "--out", out, "--set", f"encoder.name={encoder}"]
        ours = measure(f"Preparing {file.stat().st_size / 1e9:.2f} GB", count, NEURJUDGE, *command)
        print(f"  {ours / plain:.1f} times the plain script")

    data = Prepared.find(Location.parse(out))
    assert data is not None
    time_loader(data, encoder)
    settings = [f"encoder.name={encoder}", "encoder.max_tokens=32", "encoder.label_tokens=16"]
    settings += ["train.epochs=1", "train.batch_size=1024", "encoder.phrases=4000"]
    command = ["train", "--data", out, "--out", folder / "run", "--preset", "demo", "--workers", "2"]
    measure("One epoch", data.manifest.count("train"), NEURJUDGE, *command, *(f"--set={s}" for s in settings))
    test = write_stand_in(folder / "test.jsonl", count := BIG_TEST * cases // BIG, seed=1)
    measure("Predicting", count, NEURJUDGE, "predict", folder / "run", test, "--out", folder / "judged.jsonl")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=BIG, help="the other sizes follow in proportion")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().cases)
