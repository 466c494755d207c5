"""Ray Tune over a search's trials: Optuna proposes, ASHA stops, and the ledger records.

The ledger alone resumes a search, so Tune starts afresh each time and is told what came before.
Import this only inside a Ray session.
"""

import io
import logging
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler, TrialScheduler
from ray.tune.search import Searcher

from neurjudge.config.loading import settings_from
from neurjudge.errors import NeurJudgeError
from neurjudge.progress import Progress
from neurjudge.runtime.resources import Workers
from neurjudge.runtime.session import Session, environment
from neurjudge.runtime.trial import TrialRunner
from neurjudge.runtime.workers import Placed
from neurjudge.training.events import Stepped
from neurjudge.tuning.ledger import DEFAULT, STAGES, Trial
from neurjudge.tuning.planning import Planner
from neurjudge.tuning.space import material_key

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would end with status 0
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # most results carry no score
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}


def run_search(
    planner: Planner,
    trials: int,
    deadline: float | None,
    workers: Workers,
    at_once: int,
    session: Session,
    progress: Progress,
) -> None:
    earlier = planner.ledger.trials
    waiting = [n for n in range(1, trials + 1) if n not in earlier or not earlier[n].ended]
    search = _Search(planner, trials, waiting, deadline, progress)
    shared = {key: ray.put(materials) for key, materials in planner.materials.items()}
    runner = tune.with_parameters(TrialRunner, shared=shared, workers=workers, session=session)
    # A trial's own process only waits. It takes no CPU from the workers, and stays on this node, which has
    # the downloaded encoder and outlives preemptible ones.
    here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    logging.getLogger("ray.air").setLevel(logging.CRITICAL)
    silence = redirect_stdout(io.StringIO())  # Tune prints a banner at any verbosity
    with environment(_TUNE_ENVIRONMENT), silence, tempfile.TemporaryDirectory() as records:
        tune.Tuner(
            tune.with_resources(runner, tune.PlacementGroupFactory([here])),
            tune_config=tune.TuneConfig(
                search_alg=_Proposer(search),
                scheduler=_Referee(search),
                num_samples=len(waiting),
                max_concurrent_trials=at_once,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=records,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    for group in search.groups.values():
        ray.util.remove_placement_group(group)
    progress.advance("Searching", trials, trials)
    if left := [n for n in range(1, trials + 1) if n not in earlier or earlier[n].status == "unfinished"]:
        progress.say(f"Time ran out with {len(left)} of {trials} trials to go. Run again to continue.")


@dataclass
class _Search:
    planner: Planner
    trials: int
    waiting: list[int]
    deadline: float | None
    progress: Progress
    running: dict[str, Trial] = field(default_factory=dict)  # by Tune's id
    shares_done: dict[int, float] = field(default_factory=dict)
    groups: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()  # Tune pickles its searcher for `Tuner.restore`, which is never called

    @property
    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    def end(self, tune_id: str, status: Any, error: str = "") -> None:
        trial, ledger = self.running.pop(tune_id), self.planner.ledger
        trial.status, trial.error = status, error
        ledger.save(trial)
        if status != "unfinished":
            ledger.tidy(trial)
        outcome = error or f"{trial.settings['train.metric']} {trial.score:.2f}"
        self.progress.say(
            f"Trial {trial.number} {status} at step {trial.steps:,} of {trial.total_steps:,}: {outcome}"
        )

    def show(self) -> None:
        shares = {t.number: self.shares_done.get(t.number, 0.0) for t in self.running.values()}
        done = self.trials - len(self.waiting) - sum(1 - min(share, 0.99) for share in shares.values())
        detail = ", ".join(f"trial {number} {share:.0%}" for number, share in shares.items())
        self.progress.advance("Searching", done, self.trials, detail)


class _Proposer(Searcher):
    def __init__(self, search: _Search) -> None:
        super().__init__("score", "max")
        self.search = search

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        search = self.search
        begun = search.running or search.planner.ledger.has_results  # so that any budget leaves a model
        if not search.waiting or (search.out_of_time and begun):
            return Searcher.FINISHED
        trial = search.running[trial_id] = search.planner.begin(search.waiting.pop(0))
        search.show()
        key = material_key(settings_from(trial.settings))
        return {"order": ray.cloudpickle.dumps((trial, search.planner.ledger.run(trial), key))}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The referee has recorded it."""

    def save_to_dir(self, *_: Any, **__: Any) -> None:
        """The ledger holds all that there is to save."""


class _Referee(ASHAScheduler):
    """ASHA: the best third go on after a sixth of their steps, and again after half."""

    def __init__(self, search: _Search) -> None:
        super().__init__(
            "stage", "score", "max", STAGES, grace_period=1, reduction_factor=3, stop_last_trials=False
        )
        self.search = search
        for trial in search.planner.ledger.trials.values():
            if trial.ended:
                earlier = SimpleNamespace(trial_id=f"earlier-{trial.number}")
                self.on_trial_add(None, earlier)
                for step in trial.curve:
                    self._rank(earlier, trial, step)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        search, news = self.search, ray.cloudpickle.loads(result["news"])
        record = search.running[trial.trial_id]
        record.seconds += result["time_this_iter_s"]
        if isinstance(news, Placed):
            search.groups[trial.trial_id], record.nodes = news.group, sorted({*record.nodes, *news.nodes})
            search.planner.ledger.save(record)
        elif isinstance(news, Stepped):
            search.shares_done[record.number] = news.step / news.total_steps
            search.show()
        elif status := self._judge(trial, record, *news):
            search.end(trial.trial_id, status)
            return TrialScheduler.STOP
        return TrialScheduler.CONTINUE

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        if trial.trial_id in self.search.running:
            news = ray.cloudpickle.loads(result["news"])
            failed = isinstance(news, NeurJudgeError)
            self.search.end(trial.trial_id, "failed" if failed else "finished", str(news) if failed else "")

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        """The trial's process died. Without the dashboard, Ray would not free its workers' resources."""
        if group := self.search.groups.pop(trial.trial_id, None):
            ray.util.remove_placement_group(group)
        if trial.trial_id in self.search.running:
            self.search.end(trial.trial_id, "failed", "Its process died, perhaps for lack of memory.")

    def _judge(self, trial: Any, record: Trial, step: int, scores: dict[str, Any]) -> str | None:
        """The status with which the trial ends here, if it does."""
        if step > record.steps:
            record.validations.append((step, scores))
            self.search.planner.ledger.save(record)
        poor = self._rank(trial, record, step) == TrialScheduler.STOP
        if step < record.steps or step == record.total_steps:
            return None
        if poor and record.number != DEFAULT:  # it runs out, as the measure of the others
            return "stopped"
        return "unfinished" if self.search.out_of_time else None

    def _rank(self, trial: Any, record: Trial, step: int) -> str:
        score = max(score for at, score in record.curve.items() if at <= step)
        return super().on_trial_result(None, trial, {"stage": record.stage(step), "score": score})
