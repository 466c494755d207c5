"""`reproduce`: variants and baselines over several seeds, as many at once as the cluster holds."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

from neurjudge.config.settings import Settings
from neurjudge.corpus.counts import describe_counts
from neurjudge.corpus.phrases import SubwordTokenizer
from neurjudge.corpus.prepared import Prepared
from neurjudge.corpus.sources import check_exists
from neurjudge.corpus.tokenizing import PieceTokenizer
from neurjudge.corpus.vectors import WordVectors, word_vectors
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.evaluation.charts import variants_chart
from neurjudge.evaluation.comparison import NAMES, Results, comparison_table
from neurjudge.evaluation.evaluate import Evaluation
from neurjudge.inference.description import LabelSet
from neurjudge.law.own import OwnLaw
from neurjudge.progress import SILENT, Progress
from neurjudge.runtime.evaluating import evaluate_on_workers
from neurjudge.runtime.gpu_check import check_gpus
from neurjudge.runtime.growing import cluster_for
from neurjudge.runtime.preparing import prepare_into
from neurjudge.runtime.resources import Workers
from neurjudge.runtime.session import Session, check_outlives_job, ray_session
from neurjudge.runtime.sharing import check_shared
from neurjudge.runtime.workers import in_background, train_on_workers
from neurjudge.storage import Location
from neurjudge.training.baselines import tfidf_svm, word2vec_svm
from neurjudge.training.building import build_model
from neurjudge.training.labelling import describe_labels
from neurjudge.training.run import Run


@dataclass(frozen=True)
class Trial:
    variant: str
    seed: int

    @property
    def is_linear(self) -> bool:
        return self.variant.endswith("-svm")

    @property
    def name(self) -> str:
        return self.variant if self.is_linear else f"{self.variant}-seed{self.seed}"

    def settings(self, base: Settings) -> Settings:
        if self.is_linear:  # they depend on nothing else
            return Settings(data=base.data, encoder=base.encoder)
        model = replace(base.model, variant=self.variant)  # type: ignore[arg-type]
        return replace(base, model=model, train=replace(base.train, seed=self.seed))


def parse_trials(variants: str, seeds: int, first_seed: int = 0) -> list[Trial]:
    trials: list[Trial] = []
    for entry in variants.split(","):
        variant, _, count = entry.strip().lower().partition(":")
        if variant not in NAMES or not (count == "" or (count.isdecimal() and int(count))):
            raise NeurJudgeError(
                f"--variants cannot hold {entry!r}. Write NAME or NAME:SEEDS, of {', '.join(NAMES)}."
            )
        repeats = 1 if Trial(variant, 0).is_linear else int(count or seeds)
        trials += [Trial(variant, first_seed + number) for number in range(repeats)]
    return list(dict.fromkeys(trials))


def has_format_1_runs(out: str) -> bool:
    directory = Location.parse(out) / "runs"
    return directory.is_folder() and any(Run(directory / name).is_format_1 for name in directory.names())


def reproduce(
    data: str,
    out: str,
    settings: Settings,
    trials: Sequence[Trial],
    *,
    workers: int = 1,
    statute: str | None = None,
    labels_file: str | None = None,
    address: str | None = None,
    progress: Progress = SILENT,
) -> str:
    """Returns the table. Finished runs are kept, and unfinished ones resume."""
    check_exists(data)
    check_outlives_job(out)
    folder = Location.parse(out)
    runs = {trial: Run(folder / "runs" / trial.name) for trial in trials}
    for trial, run in runs.items():
        run.check_settings(trial.settings(settings))
    pending = [trial for trial, run in runs.items() if not run.test_scores.exists()]
    law = OwnLaw.read(labels_file, statute)

    with ray_session(address) as session:
        cluster = cluster_for(settings.train.device, workers, progress)
        plan, at_once = cluster.share(settings.train.device, workers, max(1, len(pending)))
        at_once = cluster.check_free(plan, at_once)
        check_gpus(plan)
        check_shared(data, folder)
        base = PieceTokenizer.for_encoder(settings.encoder)
        prepared = prepare_into(data, folder / "data", settings, base, progress)
        tokenizer = prepared.load_tokenizer(base)
        progress.say(describe_counts(prepared.manifest))
        if not prepared.files("test"):
            raise NeurJudgeError(
                f"{data} has no test split, and the table is of test scores. Add a test file."
            )
        labels = describe_labels(prepared.manifest, law)
        if lacking := list(prepared.manifest.lacking):
            raise NeurJudgeError(
                f"Some cases in {data} have no {lacking[0]}, and the table needs all three tasks."
            )
        for trial, run in runs.items():
            run.claim(trial.settings(settings), prepared.manifest, labels)

        needs_vectors = any(t.variant == "word2vec-svm" or not (t.is_linear or tokenizer) for t in pending)
        vectors = word_vectors(prepared, settings.encoder, folder, progress) if needs_vectors else None
        progress.say(f"{len(pending)} of {len(trials)} runs to do, {at_once} at a time, each on {plan}.")
        study = _Study(prepared, labels, settings, tokenizer, vectors, plan, session, progress)
        failures = study.run_all({trial: runs[trial] for trial in pending}, at_once)

    results: Results = {}
    for trial, run in runs.items():
        if run.test_scores.exists():
            results.setdefault(trial.variant, []).append(run.test_scores.read_json() | {"seed": trial.seed})
    table = comparison_table(results, prepared.manifest, settings)
    if results:
        (folder / "results.json").write_json(results)
        (folder / "table.md").write_text(table)
        (folder / "variants.svg").write_text(variants_chart(results))
    if failures:
        raise NeurJudgeError(
            f"{len(failures)} of {len(trials)} runs failed; run again to retry them. {failures[0]}"
        )
    return table


@dataclass
class _Study:
    data: Prepared
    labels: LabelSet
    settings: Settings
    tokenizer: SubwordTokenizer | None
    vectors: WordVectors | None
    workers: Workers
    session: Session
    progress: Progress
    shares_done: dict[Trial, float] = field(default_factory=dict)

    def run_all(self, runs: dict[Trial, Run], at_once: int) -> list[str]:
        """Returns what failed. A failed run costs only itself."""
        waiting, failures = list(runs), []
        active: dict[Future[Any], Trial] = {}
        self.shares_done = dict.fromkeys(runs, 0.0)
        while waiting or active:
            while waiting and len(active) < at_once:
                trial = waiting.pop(0)
                active[in_background(self._run, trial, runs[trial])] = trial
            for future in wait(active, return_when=FIRST_COMPLETED).done:
                trial = active.pop(future)
                if error := future.exception():
                    failures.append(f"{trial.name}: {first_line(getattr(error, 'cause', error))}.")
                self.progress.say(failures[-1] if error else f"{trial.name}: done.")
                self.advance(trial, 1.0)
        return failures

    def advance(self, trial: Trial, share: float) -> None:
        self.shares_done[trial] = share
        running = ", ".join(f"{t.name} {done:.0%}" for t, done in self.shares_done.items() if 0 < done < 1)
        self.progress.advance("Reproducing", sum(self.shares_done.values()), len(self.shares_done), running)

    def _run(self, trial: Trial, run: Run) -> None:
        evaluation = self._linear(trial) if trial.is_linear else self._neural(trial, run)
        run.test_scores.write_json(evaluation.summary())

    def _linear(self, trial: Trial) -> Evaluation:
        import ray

        remote = ray.remote(num_cpus=1)
        if trial.variant == "tfidf-svm":
            return ray.get(remote(tfidf_svm).remote(self.data))
        return ray.get(remote(word2vec_svm).remote(self.data, self.vectors))

    def _neural(self, trial: Trial, run: Run) -> Evaluation:
        if not run.finished:
            vocabulary = self.tokenizer or self.vectors
            assert vocabulary is not None
            model = build_model(self.data, self.labels, trial.settings(self.settings), vocabulary)
            train_on_workers(model, self.data, run, self.workers, self.session, _TrialProgress(self, trial))
        return evaluate_on_workers(run.model, self.data, self.workers, SILENT)


@dataclass
class _TrialProgress(Progress):
    study: _Study
    trial: Trial

    def say(self, message: str) -> None:
        self.study.progress.say(f"{self.trial.name}: {message}")

    def advance(self, task: str, done: float, total: float, detail: str = "") -> None:
        self.study.advance(self.trial, min(done / total, 0.99))
