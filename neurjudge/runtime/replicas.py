"""Serve's replicas: the gateway reads text, the judge runs the whole chain, and a third finds precedents.

Import this only inside a Ray session.
"""

import asyncio
import logging
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve
from ray.exceptions import RayActorError
from ray.serve._private import replica
from ray.serve.context import _get_global_client
from ray.serve.exceptions import RayServeException
from ray.serve.metrics import Counter, Histogram

from neurjudge.cases import NO_EXTRAS, Case, Extras, Judgment, Reject
from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.inference.description import Description
from neurjudge.inference.notes import Language
from neurjudge.inference.precedents import IndexFolder, Precedents
from neurjudge.inference.questions import Clerk, Question
from neurjudge.storage import Location
from neurjudge.web.about import describe_model
from neurjudge.web.access import Access
from neurjudge.web.app import BusyError, create_app
from neurjudge.web.intake import Limits

_ATTEMPTS = 4  # few, in case it is the request that kills the replicas
_PARTS_AT_ONCE = 4  # of one request, so that a large one does not make everyone else wait
_INLINE_CHARACTERS = 5000  # reading less than this costs less than handing it to a thread
_CLAUSES = 30  # in a usual fact, each of which costs a judgment when evidence is asked for
_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]


def _cost(question: Question) -> int:
    return len(question.ids) * (_CLAUSES if question.extras.evidence else 1)


def _tokens(parts: list[list[Question]]) -> int:
    return sum(_cost(question) for part in parts for question in part)


def _batch_size(parts: list[list[Question]]) -> int:
    return _tokens(parts) if len(parts) > 1 else 1  # Serve would refuse a single fact that is over the budget


def _confine_grpc() -> None:
    """After the constructor, Serve opens a port of its own on every address, even on a loopback node."""
    if (address := ray.util.get_node_ip_address()) == "127.0.0.1":
        listen = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _: listen(server, f"{address}:0")


class JudgeReplica:
    def __init__(
        self, model: Location, device: str, threads: int, budget: int, statute: Mapping[int, str]
    ) -> None:
        import torch

        from neurjudge.inference.judge import Judge

        _confine_grpc()
        # One thread does all the model's work, so that the event loop stays free to queue the next batch.
        self._worker = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads,))
        self._judge = self._worker.submit(Judge.load, model, device).result()
        self._worker.submit(self._judge.predict, [SAMPLE_FACT * 20]).result()  # warm-up
        self._about = describe_model(Description.read(model), statute)
        self.answer.set_max_batch_size(budget)
        self._cases = Histogram("neurjudge_batch_cases", "Cases in a batch.", [2**n for n in range(10)])
        self._tokens = Histogram("neurjudge_batch_tokens", "Tokens in a batch.", [2**n for n in range(6, 16)])

    async def describe(self) -> dict[str, Any]:
        return self._about

    # No waiting: requests gather by themselves while the batch before them runs.
    @serve.batch(batch_wait_timeout_s=0, batch_size_fn=_batch_size)  # type: ignore[untyped-decorator]
    async def answer(self, parts: list[list[Question]]) -> list[list[Judgment]]:
        questions = [question for part in parts for question in part]
        self._cases.observe(len(questions))
        self._tokens.observe(_tokens(parts))
        judgments = iter(
            await asyncio.wrap_future(self._worker.submit(answer_safely, self._judge, questions))
        )
        return [[next(judgments) for _ in part] for part in parts]


def answer_safely(judge: Any, questions: list[Question]) -> list[Judgment]:
    """An exception would fail the whole batch, and be logged with a message that may quote a fact."""
    try:
        return judge.answer(questions)
    except Exception as error:
        kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    if len(questions) > 1:
        return [judgment for question in questions for judgment in answer_safely(judge, [question])]
    logging.getLogger("ray.serve").error("A case raised %s:\n%s", kind, where)
    return [Judgment(questions[0].case.id, error=f"the model failed on this case ({kind})")]


class PrecedentsReplica:
    def __init__(self, index: IndexFolder) -> None:
        _confine_grpc()
        self._precedents = Precedents(index)

    async def attach(self, judgments: list[Judgment], count: int, language: Language) -> list[Judgment]:
        return await asyncio.to_thread(self._precedents.attach, judgments, count, language)


class GatewayReplica:
    async def __init__(  # type: ignore[misc]  # Serve awaits it
        self,
        judges: Any,
        precedents: Any,
        indexed: int,
        model: Location,
        budget: int,
        access: Access,
        limits: Limits,
        max_waiting: int,
        timeout: float,
    ) -> None:
        _confine_grpc()
        # Asked of Serve itself, because a config file that names no host gets every address.
        access.check_host(_get_global_client().http_config.host or "")
        description = Description.read(model)
        self._clerk = Clerk(description.load_tokenizer(), description.settings, description.id)
        self._judges, self._budget, self._max_waiting, self._waiting = judges, budget, max_waiting, 0
        self._precedents, self.indexed = precedents, indexed
        self._app = create_app(self, access, limits)
        self._timeout: float | None = None
        await self._judge([Case("warm-up", SAMPLE_FACT)], "en", NO_EXTRAS)  # so, ready only once a judge is
        self._timeout = timeout
        self._seconds = Histogram("neurjudge_request_seconds", "Time to judge a request.", _SECONDS)
        self._cases = Counter("neurjudge_cases", "Cases: judged, failed or refused.", ("outcome",))

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app

    async def describe(self) -> dict[str, Any]:
        return await self._call(self._judges.describe)

    async def judge(
        self, cases: Sequence[Case | Reject], language: Language, extras: Extras
    ) -> list[Judgment]:
        if self._waiting and self._waiting + len(cases) > self._max_waiting:
            self._count("refused", len(cases))
            raise BusyError(
                f"More than max_waiting, {self._max_waiting:,} cases, would be waiting. Try again."
            )
        start = time.perf_counter()
        self._waiting += len(cases)
        try:
            judgments = await self._judge(cases, language, extras)
        finally:
            self._waiting -= len(cases)
        self._seconds.observe(time.perf_counter() - start)
        failed = sum(judgment.error is not None for judgment in judgments)
        self._count("failed", failed)
        self._count("judged", len(judgments) - failed)
        return judgments

    async def _judge(
        self, cases: Sequence[Case | Reject], language: Language, extras: Extras
    ) -> list[Judgment]:
        if sum(len(case.fact) for case in cases if isinstance(case, Case)) < _INLINE_CHARACTERS:
            read = self._clerk.read(cases, language, extras)
        else:
            read = await asyncio.to_thread(self._clerk.read, cases, language, extras)
        turn = asyncio.Semaphore(_PARTS_AT_ONCE)

        async def send(part: list[Question]) -> list[Judgment]:
            async with turn:
                return await self._call(self._judges.answer, part)

        parts = within_budget([item for item in read if isinstance(item, Question)], self._budget)
        answers = (judgment for part in await asyncio.gather(*map(send, parts)) for judgment in part)
        judgments = [next(answers) if isinstance(item, Question) else item for item in read]
        if extras.precedents:
            return await self._call(self._precedents.attach, judgments, extras.precedents, language)
        return judgments

    async def _call(self, method: Any, *arguments: Any) -> Any:
        for attempt in range(_ATTEMPTS):
            try:
                response = method.remote(*arguments)
                async with asyncio.timeout(
                    self._timeout
                ):  # Serve waits for ever for a judge that cannot start
                    return await response
            except TimeoutError:
                response.cancel()
                break
            except RayActorError, RayServeException:
                await asyncio.sleep(0.1 * 4**attempt)
        raise BusyError("No replica of the model answers. Try again.")

    def _count(self, outcome: str, cases: int) -> None:
        if cases:
            self._cases.inc(cases, {"outcome": outcome})


def within_budget(questions: list[Question], budget: int) -> Iterator[list[Question]]:
    part: list[Question] = []
    tokens = 0
    for question in questions:
        if part and tokens + _cost(question) > budget:
            yield part
            part, tokens = [], 0
        part.append(question)
        tokens += _cost(question)
    if part:
        yield part
