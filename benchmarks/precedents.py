"""Times the search for similar cases in an index of CAIL-big's size, and checks what it finds.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.precedents MODEL [--cases N]

Each stand-in vector is a mix of two real ones with like labels, with noise. The queries are real cases.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.sample import sample_cases
from neurjudge import Judge
from neurjudge.cases import Case, Extras
from neurjudge.inference.precedents import IndexFolder, Precedents, write_index
from neurjudge.storage import Location

QUERIES, FOUND, BLOCK = 100, 5, 20_000


def with_vectors(judge: Judge, cases: list[Case]) -> tuple[list[Case], Any]:
    keys = [judgment.key for _, judgment in judge.judge(cases, Extras(precedents=1))]
    return [case for case, key in zip(cases, keys, strict=True) if key], np.stack([k[1] for k in keys if k])


def stand_in(cases: list[Case], real: Any, everything: Any) -> Iterator[tuple[Case, Any]]:
    """Also leaves the vectors in `everything`, for the exact search."""
    count = len(everything)
    random = np.random.default_rng(0)
    for first in range(0, count, BLOCK):
        rows = random.integers(len(real), size=min(BLOCK, count - first))
        others = (rows + random.integers(-20, 20, len(rows))) % len(real)
        vectors = real[rows] + random.random((len(rows), 1), np.float32) * real[others]
        vectors += 0.005 * random.standard_normal(vectors.shape, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        everything[first : first + BLOCK] = vectors
        for number, (row, vector) in enumerate(zip(rows.tolist(), vectors, strict=True), first):
            yield Case(str(number), cases[row].fact, cases[row].verdict), vector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--cases", type=int, default=1_600_000)
    options = parser.parse_args()
    judge = Judge.load(options.model)
    decided = sorted(sample_cases("cail10k/train.jsonl"), key=lambda case: str(case.verdict))
    cases, real = with_vectors(judge, decided)
    asked, queries = with_vectors(judge, sample_cases("cail10k/test.jsonl"))
    nearest = [cases[row].verdict for row in (queries @ real.T).argmax(1)]
    same = [
        bool(a.verdict and b and a.verdict.charges == b.charges) for a, b in zip(asked, nearest, strict=True)
    ]
    print(f"Among {len(cases):,} real cases, the nearest has the test case's charge in {np.mean(same):.1%}")

    queries = queries[np.random.default_rng(0).permutation(len(queries))[:QUERIES]]
    everything = np.empty((options.cases, real.shape[1]), np.float32)
    with tempfile.TemporaryDirectory() as temporary:
        folder, started = Location.parse(temporary) / "index", time.perf_counter()
        write_index(stand_in(cases, real, everything), "", folder)
        sizes = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in folder.file_sizes().items())
        print(f"Indexed {options.cases:,} vectors in {time.perf_counter() - started:.0f} s: {sizes}")
        precedents, times, answers = Precedents(IndexFolder(folder, "", options.cases)), [], []
        for query in queries:
            started = time.perf_counter()
            answers += precedents.search([query], FOUND)
            times.append(1000 * (time.perf_counter() - started))
    plain, shortfalls = [], []
    for query, found in zip(queries, answers, strict=True):  # apart, because it empties the CPU's caches
        started = time.perf_counter()
        exact = everything @ query
        np.argpartition(exact, -FOUND)
        plain.append(1000 * (time.perf_counter() - started))
        shortfalls.append(exact.max() - max(exact[int(case.id)] for case in found))
    p50, p99 = np.percentile(times, [50, 99])
    print(f"A search, with its cases' text: p50 {p50:.1f} ms, p99 {p99:.1f} ms")
    print(f"  An exact search in NumPy, with no text: p50 {np.median(plain):.0f} ms")
    print(f"The exact nearest is among the {FOUND} found in {np.mean(np.equal(shortfalls, 0)):.0%}")
    print(f"The best found is less similar than it by {max(shortfalls):.4f} at most")


if __name__ == "__main__":
    main()
