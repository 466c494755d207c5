"""One trial of a search: a Ray Train run that waits for Tune's word after each validation.

Import this only inside a Ray session.
"""

import time
from collections.abc import Generator
from contextlib import closing
from typing import Any

import ray
from ray.tune import Trainable

from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.inference.description import DESCRIPTION
from neurjudge.progress import SILENT
from neurjudge.runtime.resources import Workers
from neurjudge.runtime.session import Session
from neurjudge.runtime.workers import Placed, training_events
from neurjudge.training.building import build_model
from neurjudge.training.events import Stepped
from neurjudge.training.loop import History
from neurjudge.training.run import Run
from neurjudge.tuning.ledger import Trial
from neurjudge.tuning.planning import Materials, trial_settings

_PROGRESS_SECONDS = 5
News = Placed | Stepped | tuple[int, dict[str, Any]] | NeurJudgeError  # the tuple is a validation


class TrialRunner(Trainable):
    """A class, because Tune kills a stopped function at once, and its workers would keep their resources."""

    def setup(
        self, config: dict[str, Any], shared: dict[Any, Any], workers: Workers, session: Session
    ) -> None:
        trial, run, key = ray.cloudpickle.loads(config["order"])
        self._news = _train(trial, run, ray.get(shared[key]), workers, session)

    def step(self) -> dict[str, Any]:
        news: News | None
        try:
            news = next(self._news, None)
        except Exception as error:
            news = NeurJudgeError(f"{first_line(error)}.")
        # Pickled, because Tune flattens and logs whatever it can look into.
        return {"news": ray.cloudpickle.dumps(news), "done": news is None or isinstance(news, Exception)}

    def cleanup(self) -> None:
        self._news.close()


def _train(
    trial: Trial, run: Run, materials: Materials, workers: Workers, session: Session
) -> Generator[News]:
    told, last_progress = 0, time.monotonic()
    if not run.finished:
        settings = trial_settings(trial, materials.data)
        model = build_model(materials.data, materials.labels, settings, materials.vocabulary)
        with closing(
            training_events(model, materials.data, run, workers, session, SILENT, pausing=True)
        ) as events:
            for event in events:
                if isinstance(event, History):
                    yield from event.validations[told:]  # a resumed trial tells its earlier ones too
                    told = len(event.validations)
                elif isinstance(event, Placed):
                    yield event
                elif isinstance(event, Stepped) and time.monotonic() > last_progress + _PROGRESS_SECONDS:
                    last_progress = time.monotonic()
                    yield event
    history = (run.model / DESCRIPTION).read_json()["provenance"]["history"]
    yield from map(tuple, history["validations"][told:])
