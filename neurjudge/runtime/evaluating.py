"""Scoring a test split on the cluster's workers, where the GPUs are."""

import torch

from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.reading import read_cases
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.evaluation.evaluate import Evaluation, compare
from neurjudge.inference.judge import Judge
from neurjudge.progress import Progress
from neurjudge.runtime.resources import Workers
from neurjudge.storage import Location

_MIN_CASES_TO_SHARE_A_GPU = 10_000
_MAX_PROCESSES_PER_GPU = 4


class _Evaluator:
    def __init__(self, model: Location, workers: Workers) -> None:
        torch.set_flush_denormal(True)
        torch.set_num_threads(max(1, workers.cpus))
        self.judge = Judge.load(model, "cuda" if workers.gpu else "cpu")

    def score(self, file: Location) -> Evaluation:
        return compare(self.judge.judge(read_cases(file, labelled=True)), self.judge.model.labels)


def evaluate_on_workers(model: Location, data: Prepared, workers: Workers, progress: Progress) -> Evaluation:
    import ray

    files = [data.folder / name for name in data.files("test")]
    if workers.gpu == 1 and workers.cpus > 1 and data.manifest.count("test") >= _MIN_CASES_TO_SHARE_A_GPU:
        # Preprocessing and decoding are single-threaded, and one process cannot keep a GPU busy.
        copies = min(workers.cpus, _MAX_PROCESSES_PER_GPU)
        workers = Workers(workers.count * copies, workers.cpus // copies, 1 / _MAX_PROCESSES_PER_GPU)
    evaluator = ray.remote(num_cpus=workers.cpus, num_gpus=workers.gpu)(_Evaluator)
    actors = [evaluator.remote(model, workers) for _ in range(min(workers.count, len(files)))]
    parts: list[Evaluation] = []
    try:
        progress.advance("Testing", 0, len(files))
        for part in ray.util.ActorPool(actors).map(lambda actor, file: actor.score.remote(file), files):
            parts.append(part)
            progress.advance("Testing", len(parts), len(files))
    except ray.exceptions.RayError as error:
        cause = first_line(getattr(error, "cause", error))
        raise NeurJudgeError(
            f"The model is in {model}, but testing it failed: {cause}. Run again."
        ) from error
    finally:
        for actor in actors:
            ray.kill(actor)
    return Evaluation.combine(parts)
