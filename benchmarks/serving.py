"""Times full-size BERT beside plain transformers, on real facts: the command, in bulk, and over HTTP.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.serving MODEL [--facts N]

The heads are untrained. All sides read the same 500 tokens at most, and may use every core.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import requests
import transformers

from benchmarks.launching import NEURJUDGE, script, timed, write_facts
from benchmarks.plain_server import ENCODER, MAX_TOKENS
from benchmarks.sample import sample_path
from neurjudge import Judge
from neurjudge.config.settings import Settings
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.inference.folder import load_model, save_model
from neurjudge.inference.model import Model
from neurjudge.inference.quantizing import quantized
from neurjudge.model.bert import BertEncoder
from neurjudge.storage import Location

CLIENTS = (1, 8, 32)


def save_bert(whole: Path, int8: Path, like: Path) -> None:
    """With the labels, blend and calibration of a trained model, so that every default feature runs."""
    trained = load_model(like)
    settings = Settings()
    tokenizer = PieceTokenizer.for_encoder(settings.encoder)
    assert tokenizer is not None
    model = Model.assemble(BertEncoder.pretrained(settings.encoder), tokenizer, trained.labels, settings)
    model.blend, model.calibration = trained.blend, trained.calibration
    model.network.build_graphs()
    smaller = quantized(model)
    smaller.label_states = smaller.network.snapshot_labels()
    save_model(smaller, Location.parse(int8))
    save_model(model, Location.parse(whole))


def rate(work: Callable[[list[str]], object], facts: list[str]) -> float:
    work(facts[:2])
    start = time.perf_counter()
    work(facts)
    return len(facts) / (time.perf_counter() - start)


def compare_bulk(whole: Path, int8: Path, facts: list[str]) -> None:
    pipeline = transformers.pipeline("text-classification", ENCODER, device="cpu")
    classify = partial(pipeline, batch_size=16, truncation=True, max_length=MAX_TOKENS)
    ours = rate(Judge.load(int8).predict, facts)
    print(f"Bulk, int8: {ours:.2f} cases/s; float32: {rate(Judge.load(whole).predict, facts):.2f}")
    for order, texts in (("as given", facts), ("sorted by length", sorted(facts, key=len))):
        plain = rate(classify, texts)
        print(f"Bulk, pipeline in batches of 16, {order}: {plain:.2f} cases/s; int8 is {ours / plain:.2f}x")


def compare_first_judgment(whole: Path, int8: Path, file: Path) -> None:
    for name, model in (("int8", int8), ("float32", whole)):
        timed(f"predict, 1 case, {name}", NEURJUDGE, "predict", model, file, repeats=3)
    timed("  A pipeline's script", *script("plain_predict"), ENCODER, file, repeats=3)


@contextmanager
def serving(*command: object) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([*map(str, command), "--port", str(port)])
    try:
        while True:
            if server.poll() is not None:
                sys.exit(f"{command} ended with status {server.returncode}")
            with suppress(requests.RequestException):
                if requests.get(f"http://127.0.0.1:{port}/healthz", timeout=60).ok:
                    break
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1/predict"
    finally:
        server.terminate()
        server.wait()


def asker(url: str) -> Callable[[str], float]:
    """Sends one case, and gives the seconds until its answer. Each thread keeps its connection."""
    local = threading.local()

    def ask(fact: str) -> float:
        local.session = getattr(local, "session", None) or requests.Session()
        start = time.perf_counter()
        local.session.post(url, json={"cases": [{"fact": fact}]}, timeout=600).raise_for_status()
        return time.perf_counter() - start

    return ask


def measure(name: str, url: str, facts: list[str]) -> list[float]:
    ask, rates = asker(url), []
    ask(facts[0])
    for clients in CLIENTS:
        with ThreadPoolExecutor(clients) as pool:
            start = time.perf_counter()
            p50, p99 = np.percentile(list(pool.map(ask, facts)), [50, 99]) * 1000
        rates.append(len(facts) / (time.perf_counter() - start))
        print(
            f"{name}, {clients} clients: {rates[-1]:.2f} cases/s, p50 {p50:.0f} ms, p99 {p99:.0f} ms",
            flush=True,
        )
    return rates


def measure_ours(name: str, model: Path, facts: list[str]) -> list[float]:
    with serving(NEURJUDGE, "serve", model) as url:
        judge, ask, added = Judge.load(model, "cpu"), asker(url), []
        for fact in facts[:40]:  # in turn, so that the machine's drift falls on both
            start = time.perf_counter()
            judge.predict(fact)
            direct = time.perf_counter() - start
            added.append(ask(fact) - direct)
        print(f"{name}: serving adds {np.median(added) * 1000:.1f} ms to Judge.predict at p50")
        return measure(name, url, facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained with the preset cpu")
    parser.add_argument("--facts", type=int, default=120)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    lines = sample_path("cail10k/test.jsonl").read_bytes().splitlines()
    chosen = np.random.default_rng(0).choice(len(lines), arguments.facts, replace=False)
    facts = [json.loads(lines[index])["fact"] for index in chosen]

    with tempfile.TemporaryDirectory() as folder:
        whole, int8, one = (Path(folder) / name for name in ("whole", "int8", "one.jsonl"))
        save_bert(whole, int8, arguments.model)
        compare_first_judgment(whole, int8, write_facts(one, facts[:1]))
        compare_bulk(whole, int8, facts)
        ours = measure_ours("int8 BERT", int8, facts)
    with serving(
        sys.executable, "-m", "uvicorn", "--factory", "--no-access-log", "benchmarks.plain_server:app"
    ) as url:
        plain = measure("Plain FastAPI", url, facts)
    print(f"Endpoint, each at its best number of clients: {max(ours) / max(plain):.2f} times")
    measure_ours("cpu", arguments.model, facts)


if __name__ == "__main__":
    main()
