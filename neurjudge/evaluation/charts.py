"""Charts as SVG. Text stays text, so the reader's browser draws the Chinese with its own fonts."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from neurjudge.cases import TASKS, scored_tasks
from neurjudge.evaluation.comparison import NAMES, Results, mean_and_spread
from neurjudge.evaluation.metrics import METRICS

_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a fact may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def training_curves(history: Mapping[str, Any]) -> str:
    with new_figure(10, 3) as figure:
        loss, *scores = figure.subplots(1, 3, sharex=True)
        loss.plot(*zip(*history["losses"], strict=True), color="0.3")
        loss.set(title="Training loss", xlabel="step")
        steps = [step for step, _ in history["validations"]]
        for axes, metric, title in zip(scores, ("accuracy", "f1"), ("accuracy", "macro-F1"), strict=True):
            for task in scored_tasks(history["validations"][0][1]):
                axes.plot(
                    steps,
                    [summary[task][metric] for _, summary in history["validations"]],
                    "o-",
                    label=task,
                    ms=3,
                )
            axes.set(title=f"Validation {title}", xlabel="step", ylim=(0, 102))
        scores[0].legend()
        return to_svg(figure)


def similarity_map(similarity: NDArray[Any], names: Sequence[str]) -> str:
    side = max(4.0, 0.11 * len(names) + 2.5)
    with new_figure(side + 0.8, side) as figure:
        axes = figure.subplots()
        others = np.ma.masked_array(similarity, np.eye(len(names), dtype=bool))
        figure.colorbar(
            axes.imshow(others, cmap="Purples", vmin=0, interpolation="none"), shrink=0.4, label="cosine"
        )
        short = [_short(name, 10) for name in names]
        axes.set_xticks(range(len(names)), short, rotation=90, fontsize=6.5)
        axes.set_yticks(range(len(names)), short, fontsize=6.5)
        return to_svg(figure)


def scatter(
    points: NDArray[Any], groups: Sequence[str], order: Sequence[str], words: Sequence[str] = ()
) -> str:
    """Points outside the groups in `order` are grey. `words` are drawn in place of dots."""
    with new_figure(5.4, 4.6) as figure:
        axes = figure.subplots()
        colours = {group: f"C{place}" for place, group in enumerate(order)}
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=0 if words else 9,
            c=[colours.get(group, "0.85") for group in groups],
            linewidths=0,
        )
        for point, word, group in zip(points, words, groups, strict=False):
            axes.text(point[0], point[1], word, color=colours[group], fontsize=6.5, ha="center")
        handles = [
            axes.scatter([], [], s=20, color=colour, label=_short(group, 14))
            for group, colour in colours.items()
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=8)
        axes.set_axis_off()
        return to_svg(figure)


def variants_chart(results: Results) -> str:
    """The paper's Fig. 6, with dots where it has bars, because the axes do not start at zero."""
    variants = [variant for variant in NAMES if variant in results]
    with new_figure(11, 2.6 + 0.55 * len(variants)) as figure:
        grid = figure.subplots(len(TASKS), len(METRICS), sharey=True)
        for row, task in zip(grid, TASKS, strict=True):
            for axes, metric in zip(row, METRICS, strict=True):
                for place, variant in enumerate(variants):
                    value, spread = mean_and_spread(results[variant], task, metric)
                    axes.errorbar(value, place, xerr=spread, fmt="o", capsize=3, color=f"C{place}")
                axes.set_yticks(range(len(variants)), [NAMES[variant] for variant in variants])
                axes.set_title(f"{task.title()}: {metric.replace('f1', 'F1')} (%)")
                axes.grid(color="0.92")
        return to_svg(figure)


def _short(name: str, longest: int) -> str:
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # from matplotlib's font, which is not used
        yield Figure((width, height), layout="constrained")


def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]
