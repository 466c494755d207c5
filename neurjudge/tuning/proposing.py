"""The next point to try, by Optuna's TPE over the trials so far."""

import warnings
from collections.abc import Iterable, Mapping

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from neurjudge.tuning.ledger import Trial
from neurjudge.tuning.space import Point, within

_RANDOM_TRIALS = 6  # Optuna's own 10 would be most of a small search
_STATES = {"finished": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "unfinished": TrialState.RUNNING}


def propose(dimensions: Mapping[str, BaseDistribution], trials: Iterable[Trial], seed: int) -> Point:
    """The study is rebuilt from the records each time, so a resumed search needs no saved sampler."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about choices that are lists, which matter only in a database
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=True, constant_liar=True
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in trials:
            known = trial.settings | trial.measured | trial.point
            point = {name: tuple(v) if isinstance(v := known[name], list) else v for name in dimensions}
            if trial.status in _STATES and within(point, dimensions):  # the default settings may lie outside
                study.add_trial(
                    create_trial(
                        state=_STATES[trial.status],
                        value=trial.score if trial.ended else None,
                        params=point,
                        distributions=dict(dimensions),
                        intermediate_values={int(trial.stage(s)): score for s, score in trial.curve.items()},
                    )
                )
        point = study.ask(dict(dimensions)).params
    for name, dimension in dimensions.items():
        if isinstance(dimension, FloatDistribution):  # three digits read better in best.yaml
            point[name] = min(max(float(f"{point[name]:.3g}"), dimension.low), dimension.high)
    return point
