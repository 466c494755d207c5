"""Fitting the blend as parallel Ray tasks, which hold no GPU."""

from collections.abc import Callable, Sequence
from typing import Any

from neurjudge.corpus.prepared import Prepared
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.training.run import Run
from neurjudge.training.task_mapping import MapTasks, map_in_process

MIN_PARALLEL_CASES = 4000  # fewer are fitted before Ray's workers have imported scikit-learn


def finalize_on_ray(run: Run, data: Prepared) -> None:
    from neurjudge.training.finishing import finalize_run  # no training worker needs scikit-learn

    finalize_run(run, data, get_task_mapper(data))


def get_task_mapper(data: Prepared) -> MapTasks:
    return map_on_ray if data.manifest.count("train") >= MIN_PARALLEL_CASES else map_in_process


def map_on_ray(function: Callable[..., Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    import ray

    # DEFAULT leaves the placement group of a Tune trial, which has no CPUs.
    task, reference = ray.remote(num_cpus=1, scheduling_strategy="DEFAULT")(function), ray.put(shared)
    try:
        return ray.get([task.remote(reference, item) for item in items])
    except ray.exceptions.RayError as error:
        raise NeurJudgeError(
            f"Fitting the blend failed: {first_line(getattr(error, 'cause', error))}. "
            "Run again: the trained network is kept."
        ) from error
