"""Ray's share of a training run: the same steps through Ray and in a bare process, in turn.

    NEURJUDGE_TEST_DATA=... python -m benchmarks.ray_share MODEL [--rounds N]

MODEL is trained with the preset cpu, and each run goes on from it. Timing starts at a run's first report.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import torch

from benchmarks.sample import sample_path
from benchmarks.stopwatch import Stopwatch
from neurjudge.config.loading import load_settings
from neurjudge.corpus.prepared import Prepared
from neurjudge.inference.description import Description
from neurjudge.inference.folder import load_model
from neurjudge.runtime.preparing import prepare
from neurjudge.runtime.session import environment
from neurjudge.runtime.training import train
from neurjudge.runtime.workers import WORKER_ENVIRONMENT
from neurjudge.storage import Location
from neurjudge.training.building import build_model
from neurjudge.training.continuing import continued_settings
from neurjudge.training.events import Event, Stepped
from neurjudge.training.labelling import describe_labels
from neurjudge.training.loop import fit
from neurjudge.training.run import Run

OVERRIDES = ["train.max_steps=84"]


class LastStepError(Exception):
    """Ends a run before its validation."""


class StepsOnly(Stopwatch):
    def advance(self, task: str, done: float, total: float, detail: str = "") -> None:
        if task == "Training" and done:
            super().advance(task, done, total)
            if done == total:
                raise LastStepError


def through_ray(model: str, data: Prepared, out: str, cores: int, watch: Stopwatch) -> None:
    with environment({"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": cores})}):
        train(str(data.folder), out, None, OVERRIDES, init=model, address="local", progress=watch)


def bare(model: str, data: Prepared, out: str, cores: int, watch: Stopwatch) -> None:
    def note(event: Event) -> None:
        if isinstance(event, Stepped):
            watch.advance("Training", event.step, event.total_steps)

    torch.set_flush_denormal(True)
    torch.set_num_threads(cores)
    start, settings = load_model(model), continued_settings(Description.read(model), None, OVERRIDES)
    labels = describe_labels(data.manifest)
    fit(build_model(data, labels, settings, start), data, Run(Location.parse(out)), note)


def seconds(run: Callable[..., None], model: str, data: Prepared, cores: int) -> float:
    watch = StepsOnly()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as out, suppress(LastStepError):
        run(model, data, out, cores, watch)
    return watch.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=3)
    options, total = parser.parse_args(), os.cpu_count() or 1
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, environment(WORKER_ENVIRONMENT), fresh:
        data = prepare(str(sample_path("cail10k")), folder, load_settings("cpu"), "local")
        for cores in dict.fromkeys([total, max(1, total - 1)]):
            shares = []
            for _ in range(options.rounds):
                with_ray, without = (
                    fresh.submit(seconds, run, options.model, data, cores).result()
                    for run in (through_ray, bare)
                )
                shares.append(1 - without / with_ray)
                print(f"  {with_ray:.1f} s through Ray, {without:.1f} s without", flush=True)
            print(f"Training on {cores} of {total} cores, Ray's share is {statistics.median(shares):.0%}")


if __name__ == "__main__":
    main()
