"""The charts of a search."""

from collections.abc import Sequence
from typing import Any

from matplotlib.ticker import NullFormatter, StrMethodFormatter

from neurjudge.evaluation.charts import new_figure, to_svg
from neurjudge.tuning.ledger import DEFAULT, Trial


def score_against_tau(trials: Sequence[Trial], winner: Trial) -> str:
    with new_figure(10, 4.8) as figure:
        grid = figure.subplots(2, 2, sharex="col", sharey="row", height_ratios=[2, 1])
        for (score, degree), task in zip(grid.T, ("charge", "article"), strict=True):
            _scatter(score, trials, winner, f"{task}_tau")
            score.set(title=f"The {task} graph", xlabel="")
            pairs = sorted((t.measured[f"{task}_tau"], t.measured[f"{task}_degree"]) for t in trials)
            degree.plot(*zip(*pairs, strict=True), ".-", color="0.4")
            degree.set(xlabel="tau", ylabel="mean degree")
        return _with_legend(figure)


def score_against(trials: Sequence[Trial], winner: Trial, names: Sequence[str]) -> str:
    with new_figure(5 * len(names), 3.4) as figure:
        for axes, name in zip(
            figure.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True
        ):
            _scatter(axes, trials, winner, name)
        return _with_legend(figure)


def learning_curves(trials: Sequence[Trial], winner: Trial) -> str:
    with new_figure(10, 4) as figure:
        axes = figure.subplots()
        for trial in reversed(trials):
            style = _style(trial, winner)
            axes.plot(list(trial.curve), list(trial.curve.values()), markevery=[-1], linewidth=1.2, **style)
        axes.set(xlabel="step", ylabel=f"validation {winner.settings['train.metric']}")
        axes.set_xlim(left=0)
        return _with_legend(figure)


def _scatter(axes: Any, trials: Sequence[Trial], winner: Trial, name: str) -> None:
    values = [(trial.settings | trial.measured)[name] for trial in trials]
    numbers = all(type(value) in (int, float) for value in values)
    for trial, value in reversed(list(zip(trials, values, strict=True))):
        axes.plot([value if numbers else str(value)], [trial.score], linestyle="", **_style(trial, winner))
    if numbers and not name.endswith("_tau") and 0 < 5 * min(values) < max(values):
        axes.set_xscale("log", base=2 if name.endswith("_lambda") else 10)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel=name, ylabel=f"validation {winner.settings['train.metric']}")
    axes.grid(color="0.93")


def _style(trial: Trial, winner: Trial) -> dict[str, Any]:
    if trial is winner:
        label = "best: the default" if trial.number == DEFAULT else "best"
        return {"label": label, "color": "C3", "marker": "*", "markersize": 12}
    if trial.number == DEFAULT:
        return {"label": "default", "color": "k", "marker": "s"}
    if trial.status == "finished":
        return {"label": "finished", "color": "C0", "marker": "o"}
    return {"label": trial.status, "color": "0.55", "marker": "x" if trial.status == "stopped" else "+"}


def _with_legend(figure: Any) -> str:
    handles = {line.get_label(): line for line in reversed(figure.axes[0].lines)}
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(handles))
    return to_svg(figure)
