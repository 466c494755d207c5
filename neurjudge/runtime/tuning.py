"""`tune`: from any data to the best settings and their model."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neurjudge.config.loading import load_settings
from neurjudge.config.settings import Settings
from neurjudge.corpus.counts import describe_counts
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.sources import check_exists
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.corpus.vectors import word_vectors
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.folder import load_model, save_model
from neurjudge.law.own import OwnLaw
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.evaluating import evaluate_on_workers
from neurjudge.runtime.finalizing import get_task_mapper
from neurjudge.runtime.gpu_check import check_gpus
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.preparing import prepare_into
from neurjudge.runtime.resources import Workers
from neurjudge.runtime.session import check_outlives_job, ray_session
from neurjudge.runtime.sharing import check_shared
from neurjudge.runtime.training import settings_for_cluster
from neurjudge.storage import Location
from neurjudge.training.building import label_similarities
from neurjudge.training.labelling import describe_labels
from neurjudge.training.run import describe_inputs
from neurjudge.training.validation import score_validation_sample
from neurjudge.tuning.ledger import DEFAULT, Ledger, Trial
from neurjudge.tuning.planning import Materials, Planner
from neurjudge.tuning.results import write_results
from neurjudge.tuning.space import Space, material_key


@dataclass(frozen=True)
class Budget:
    trials: int = 12
    minutes: float | None = None
    share: float = 1.0  # of the training cases, for each trial
    workers: int = 1  # for each trial
    gpu_share: float = 1.0
    parallel: int | None = None

    def __post_init__(self) -> None:
        for option, value in (("--share", self.share), ("--gpu-share", self.gpu_share)):
            if not 0.001 <= value <= 1:
                raise NeurJudgeError(f"{option} cannot be {value:g}. Give a fraction from 0.001 to 1.")


@dataclass(frozen=True)
class Tuned:
    ledger: Ledger
    winner: Trial
    test: dict[str, dict[str, Any]]  # summaries of "best" and "default", when asked for


def tune(
    data: str,
    out: str,
    preset: str | None,
    overrides: Sequence[str],
    budget: Budget,
    *,
    space_file: str | None = None,
    statute: str | None = None,
    labels_file: str | None = None,
    address: str | None = None,
    test: bool = False,
    progress: Progress = SILENT,
) -> Tuned:
    """Starts the search in `out`, or continues it. The quickest checks come first."""
    deadline = None if budget.minutes is None else time.time() + 60 * budget.minutes
    given = load_settings(preset, overrides)
    Space.read(given, space_file)
    check_exists(data)
    check_outlives_job(out)
    ledger = Ledger(Location.parse(out))
    is_format_1 = ledger.is_format_1
    law = OwnLaw.read(labels_file, statute)

    with ray_session(address) as session:
        from neurjudge.runtime.search import run_search

        needed = math.ceil(budget.workers * budget.gpu_share * (budget.parallel or 1))
        cluster = cluster_for(given.train.device, needed, progress)
        settings = settings_for_cluster(preset, overrides, cluster, progress, is_format_1)
        space = Space.read(settings, space_file)
        asked = {"settings to search": space.describe(), "shares of the cases": budget.share}
        ledger.check(settings, asked)
        ended = sum(trial.ended for trial in ledger.trials.values() if trial.number <= budget.trials)
        wanted = max(1, min(budget.trials - ended, budget.parallel or budget.trials))
        workers, at_once = cluster.share(settings.train.device, budget.workers, wanted, budget.gpu_share)
        at_once = cluster.check_free(workers, at_once)
        check_gpus(workers)
        check_shared(data, ledger.folder)

        materials: dict[tuple[Any, ...], Materials] = {}
        for choice, tokenizer, prepared in _prepare_each(data, space, ledger, progress):
            if not materials:
                progress.say(describe_counts(prepared.manifest))
                labels = describe_labels(prepared.manifest, law)
                dimensions = space.dimensions([len(labels.charges), len(labels.articles)])
                ledger.claim(settings, asked | describe_inputs(prepared.manifest, labels))
            vocabulary = tokenizer or word_vectors(prepared, choice.encoder, ledger.folder, progress)
            similarities = label_similarities(labels, choice, vocabulary)
            materials[material_key(choice)] = Materials(
                prepared.thinned(budget.share), labels, vocabulary, similarities
            )

        planner = Planner(space, dimensions, materials, ledger)
        if todo := budget.trials - ended:
            progress.say(
                f"{todo} of {budget.trials} trials to run, {at_once} at a time, each on {workers}. "
                f"Searching {', '.join(dimensions)} by validation {settings.train.metric}."
            )
            run_search(planner, budget.trials, deadline, workers, at_once, session, progress)
        winner = write_results(ledger, budget.share)
        if not ledger.run(winner).finished:
            _complete(ledger.model, planner.materials_for(winner).data, workers)
        return Tuned(ledger, winner, _test(planner, winner, workers, progress) if test else {})


def _complete(folder: Location, data: Prepared, workers: Workers) -> None:
    """A trial that was stopped early has not fitted its blend or its calibration."""
    import ray

    from neurjudge.training.finishing import complete

    def score() -> list[Any]:
        return score_validation_sample(load_model(folder), data, "cuda" if workers.gpu else "cpu")

    scores = ray.get(ray.remote(num_cpus=workers.cpus, num_gpus=workers.gpu)(score).remote())
    model = load_model(folder)
    complete(model, data, scores, get_task_mapper(data))
    save_model(model, folder)


def _prepare_each(
    data: str, space: Space, ledger: Ledger, progress: Progress
) -> Iterator[tuple[Settings, SubwordTokenizer | None, Prepared]]:
    """Once for each segmenter and tokenizer in the space, which is usually once."""
    unspent = (ledger.folder / "search.json").exists() and not ledger.has_results
    made: dict[tuple[str, bool, str, int], tuple[SubwordTokenizer | None, Prepared]] = {}
    for choice in space.material_choices():
        key = choice.data.segmenter, choice.data.mask, choice.encoder.name, choice.encoder.phrases
        if key not in made:
            tokenizer = PieceTokenizer.for_encoder(choice.encoder)
            folder = ledger.folder / (f"data-{len(made) + 1}" if made else "data")
            prepared = prepare_into(data, folder, choice, tokenizer, progress, unspent)
            made[key] = prepared.load_tokenizer(tokenizer), prepared
        yield choice, *made[key]


def _test(planner: Planner, winner: Trial, workers: Workers, progress: Progress) -> dict[str, dict[str, Any]]:
    """Only after the winner is chosen, and only for it and the default."""
    ledger = planner.ledger
    scores: dict[str, dict[str, Any]] = {}
    for name, trial in {"best": winner, "default": ledger.trials[DEFAULT]}.items():
        data = planner.materials_for(trial).data
        model = ledger.model if trial is winner else ledger.model_of(trial)
        if not data.files("test"):
            progress.say("The data has no test split to score.")
            return {}
        if name == "default" and trial is winner:
            scores[name] = scores["best"]
        elif model:
            scores[name] = evaluate_on_workers(model, data, workers, progress).summary()
    (ledger.folder / "test.json").write_json(scores)
    return scores
