"""Judging in bulk: here, or with one task streaming the files through Ray Data to a judge on every worker."""

import os
import pickle
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from neurjudge.cases import NO_EXTRAS, Assumption, Case, Extras, Judgment, Reject
from neurjudge.corpus.case_files import CaseFiles
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.assuming import Assumptions, UnknownLabelError
from neurjudge.inference.description import Description
from neurjudge.inference.precedents import Precedents
from neurjudge.progress import Progress
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.resources import Workers
from neurjudge.runtime.session import ray_session

if TYPE_CHECKING:
    from neurjudge.inference.judge import Judge

Judged = tuple[Case | Reject, Judgment]
LARGE_FILE_BYTES = 32 * 2**20  # about 25,000 cases: from here on, starting Ray is a small part of the time
_MOST_FOR_A_NODE = 8  # each holds a copy of the model; further cores become threads
_BUFFER_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Order:
    """Who judges, and what is asked of each case."""

    model: Description
    extras: Extras = NO_EXTRAS
    assumed: Assumption | None = None
    network_alone: bool = False

    def load_judge(self, device: str | None = None) -> Judge:
        from neurjudge.inference.folder import load_model
        from neurjudge.inference.judge import Judge

        model = load_model(self.model.folder)
        return Judge(model.network_alone() if self.network_alone else model, device)


def check_assumption(model: Description, assumed: Assumption | None) -> None:
    try:
        if assumed:
            Assumptions(model.labels).rule_out(assumed, "en")
    except UnknownLabelError as error:
        raise NeurJudgeError(f"Cannot assume {assumed}: {error}.") from error


def judge_all(
    order: Order, cases: Iterable[Case | Reject], workers: int | None, address: str | None, progress: Progress
) -> Generator[Judged]:
    """In the cases' order. Files go to Ray's workers when they are large, or when that is asked for."""
    if isinstance(cases, CaseFiles) and (workers or address or cases.size >= LARGE_FILE_BYTES):
        yield from _judge_on_workers(order, cases, workers, address, progress)
    else:
        yield from order.load_judge().judge(_assuming(cases, order.assumed), order.extras)


def _judge_on_workers(
    order: Order, files: CaseFiles, count: int | None, address: str | None, progress: Progress
) -> Iterator[Judged]:
    """Only this machine reads the files, and every node reads the model."""
    model = order.model
    with ray_session(address):
        import ray

        cluster = cluster_for("cpu" if model.exported else "auto", count, progress)
        device = "auto" if cluster.gpus and not model.exported else "cpu"
        if device == "cpu":
            count = count or sum(min(node.cpus, _MOST_FOR_A_NODE) for node in cluster.nodes)
        workers = cluster.plan(device, count)
        cluster.check_free(workers)
        progress.say(f"Starting {workers}.")

        dataset = ray.data.from_items([0])  # `range` would wait for a CPU, and the workers take them all
        dataset.context.target_max_block_size = 1  # each block of cases goes on by itself
        dataset.context.execution_options.preserve_order = True
        dataset.context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            object_store_memory=_BUFFER_BYTES + workers.count * 8 * 2**20
        )
        block = 2048 if workers.gpu else 512 if model.settings.encoder.reads_words else 64
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        dataset = dataset.map_batches(
            _read, fn_args=(files, order.assumed, block), num_cpus=0, label_selector=here
        ).map_batches(
            _Worker,
            fn_constructor_args=(order, workers),
            compute=ray.data.ActorPoolStrategy(size=workers.count),
            num_cpus=workers.cpus,
            num_gpus=workers.gpu,
        )
        try:
            for row in dataset.iter_rows():
                if isinstance(judged := pickle.loads(row["block"]), NeurJudgeError):
                    raise judged
                yield from judged
        except ray.exceptions.RayError as error:
            cause = first_line(getattr(error, "cause", error))
            raise NeurJudgeError(f"A worker failed: {cause}. Run again, with fewer --workers.") from error


def with_precedents(judged: Iterator[Judged], precedents: Precedents, count: int) -> Iterator[Judged]:
    """Here, so that the workers need not hold the index."""
    while block := list(islice(judged, 64)):
        cases, judgments = zip(*block, strict=True)
        yield from zip(cases, precedents.attach(judgments, count), strict=True)


def _assuming(cases: Iterable[Case | Reject], assumed: Assumption | None) -> Iterator[Case | Reject]:
    for case in cases:
        yield replace(case, assumed=case.assumed or assumed) if assumed and isinstance(case, Case) else case


def _packed(content: object) -> pa.Table:
    return pa.table({"block": [pickle.dumps(content)]})


def _read(_: Any, files: CaseFiles, assumed: Assumption | None, size: int) -> Iterator[pa.Table]:
    """Parsing is far quicker than judging, and one reader takes any file, however it is laid out."""
    try:
        cases = _assuming(files, assumed)
        while block := list(islice(cases, size)):
            yield _packed(block)
    except NeurJudgeError as error:
        yield _packed(error)


class _Worker:
    def __init__(self, order: Order, workers: Workers) -> None:
        import torch

        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        torch.set_num_threads(max(1, workers.cpus))
        self.extras = order.extras
        self.judge: Judge | NeurJudgeError
        try:
            self.judge = order.load_judge("cuda" if workers.gpu else "cpu")
        except NeurJudgeError as error:
            self.judge = NeurJudgeError(f"{error} On several nodes, the model must be on shared storage.")

    def __call__(self, batch: dict[str, Any]) -> Iterator[pa.Table]:
        for cases in map(pickle.loads, batch["block"]):
            if isinstance(self.judge, NeurJudgeError):
                yield _packed(self.judge)
            elif isinstance(cases, NeurJudgeError):
                yield _packed(cases)
            else:
                yield _packed(list(self.judge.judge(cases, self.extras)))
