"""Where the tasks of preparing and auditing run: on Ray Data, or here where that would take longer."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from neurjudge.corpus.preparing import RunTasks
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.progress import Progress
from neurjudge.runtime.session import ray_session

SMALL_BYTES = 64 * 2**20  # about 50,000 cases: one process has done them before Ray's would

Tasks = Sequence[Callable[[], Any]]


@contextmanager
def task_runner(progress: Progress, on_cluster: bool = False) -> Iterator[RunTasks]:
    """Where no Ray is running, an embedded one starts with the first large work, and stays to the end."""
    with ExitStack() as stack:

        def run_tasks(title: str, tasks: Tasks, size: int) -> list[Any]:
            if tasks and (on_cluster or size > SMALL_BYTES):
                stack.enter_context(ray_session("local"))
                outcomes = _on_ray(title, tasks)
            else:
                outcomes = enumerate(_outcome(title, task) for task in tasks)
            results = {}
            progress.advance(title, 0, len(tasks))
            for number, outcome in outcomes:
                if isinstance(outcome, NeurJudgeError):
                    raise outcome
                results[number] = outcome
                progress.advance(title, len(results), len(tasks))
            return [results[number] for number in range(len(tasks))]

        yield run_tasks


def _on_ray(title: str, tasks: Tasks) -> Iterator[tuple[int, Any]]:
    """One Ray Data block for each task. Cases go from file to file, and only the counts come back."""
    import ray

    shared = ray.put(list(tasks))

    def run(row: dict[str, Any]) -> dict[str, Any]:
        os.environ["TOKENIZERS_PARALLELISM"] = "false"  # a task has one CPU
        outcome = _outcome(title, ray.get(shared)[row["id"]], on_worker=True)
        return {"id": row["id"], "outcome": ray.cloudpickle.dumps(outcome)}

    for row in ray.data.range(len(tasks), override_num_blocks=len(tasks)).map(run).iter_rows():
        yield row["id"], ray.cloudpickle.loads(row["outcome"])


def _outcome(title: str, task: Callable[[], Any], on_worker: bool = False) -> Any:
    """The task's result, or the error to show the user."""
    try:
        return task()
    except NeurJudgeError as error:
        return error
    except OSError as error:
        if on_worker and isinstance(error, FileNotFoundError):
            return NeurJudgeError(
                f"A worker cannot see a file: {first_line(error)}. Put --data and --out where all nodes can."
            )
        return NeurJudgeError(f"{title} failed: {first_line(error)}.")
