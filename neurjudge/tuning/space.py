"""The search space, and the settings at one point of it.

Tau is searched as the graph's mean degree. Cosines differ by encoder and degrees do not, and a range of
degrees holds no empty or complete graph.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from torch import Tensor

from neurjudge.config.loading import parse_yaml, settings_from
from neurjudge.config.settings import Settings
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.model.graph import join_similar, mean_degree, tau_for_degree

Point = dict[str, Any]
DEGREES = ("charge_degree", "article_degree")
LAMBDAS = ("article_lambda", "term_lambda")  # only the ratios matter, so the charge's stays as it is
# These decide the prepared data, the word vectors or the similarities, which are made once for each choice.
MATERIAL_KEYS = (
    "data.segmenter",
    "data.mask",
    "encoder.name",
    "encoder.phrases",
    "encoder.vectors",
    "encoder.vector_size",
    "encoder.label_tokens",
)
_SAME_FOR_ALL = ("data.protocol", "data.subset", "data.columns", "train.metric", "train.device")
_DEGREE_RANGE = (0.5, 24.0)
_LAMBDA_RANGE = FloatDistribution(0.25, 4.0, log=True)


@dataclass(frozen=True)
class Space:
    base: Settings
    asked: dict[str, BaseDistribution | None]  # by the user's file, where None drops a default dimension

    @classmethod
    def read(cls, base: Settings, file: str | None) -> Self:
        if file and not Path(file).expanduser().is_file():
            raise NeurJudgeError(f"There is no file {file}. Check --space.")
        document = parse_yaml(Path(file).expanduser().read_bytes(), file) if file else {}
        if not isinstance(document, dict):
            raise NeurJudgeError(f"{file} is not a search space. Write lines such as `train.epochs: [2, 4]`.")
        entries: dict[str, Any] = {}
        for key, entry in document.items():
            nested = key in vars(base) and isinstance(entry, dict)  # as in a preset
            entries |= {f"{key}.{name}": e for name, e in entry.items()} if nested else {str(key): entry}
        return cls(base, {key: _dimension(base, key, entry) for key, entry in entries.items()})

    def dimensions(self, label_counts: Sequence[int]) -> dict[str, BaseDistribution]:
        found: dict[str, BaseDistribution | None] = {}
        has_graphs = self.base.model.variant in ("neurjudge+", "gcn") or self.asked.get("model.variant")
        if has_graphs and not (self.asked.get("model.tau") or self.asked.get("model.degrees")):
            for name, count in zip(DEGREES, label_counts, strict=True):
                # From one edge to a third of the pairs.
                low, high = max(_DEGREE_RANGE[0], 2 / count), min(_DEGREE_RANGE[1], (count - 1) / 3)
                found[name] = FloatDistribution(low, high, log=True) if low < high else None
        if not self.asked.get("loss.weights"):
            found |= dict.fromkeys(LAMBDAS, _LAMBDA_RANGE)
        found |= self.asked
        for name, count in zip(DEGREES, label_counts, strict=True):
            if self.asked.get(name) and not all(
                1 < v * count <= count * (count - 1) / 3 for v in _ends(found[name])
            ):
                raise NeurJudgeError(
                    f"With {count} labels, keep {name} from {2 / count:.2g} to {(count - 1) / 3:.3g}: "
                    "one edge, and a third of all pairs."
                )
        dimensions = {name: dimension for name, dimension in found.items() if dimension}
        if not dimensions:
            raise NeurJudgeError("The search space is empty. Name a setting to search in --space.")
        return dimensions

    def material_choices(self) -> list[Settings]:
        """The base settings first, then each other combination of what must be prepared."""
        keys = [key for key in MATERIAL_KEYS if self.asked.get(key)]
        points = product(*(_ends(self.asked[key]) for key in keys))
        choices = [self.base, *(self.settings_at(dict(zip(keys, point, strict=True))) for point in points)]
        return list({material_key(settings): settings for settings in choices}.values())

    def settings_at(self, point: Point, similarities: Sequence[Tensor] = ()) -> Settings:
        """Without `similarities`, the graphs stay as in the base settings."""
        values = self.base.flat() | {key: value for key, value in point.items() if "." in key}
        charge, *others = values["loss.weights"]
        searched = (point.get(name, weight) for name, weight in zip(LAMBDAS, others, strict=True))
        values["loss.weights"] = (charge, *searched)
        if similarities and any(name in point for name in DEGREES):
            given = measure(self.base, similarities)
            values["model.degrees"] = tuple(point.get(name, given[name]) for name in DEGREES)
            values["model.tau"] = None
        return settings_from(values)

    def describe(self) -> dict[str, str]:
        return {key: repr(dimension) for key, dimension in self.asked.items()}


def material_key(settings: Settings) -> tuple[Any, ...]:
    return tuple(settings.flat()[key] for key in MATERIAL_KEYS)


def taus(settings: Settings, similarities: Sequence[Tensor]) -> list[float]:
    tau = settings.model.tau
    if tau is None:
        return list(map(tau_for_degree, similarities, settings.model.degrees, strict=True))
    return list(tau) if isinstance(tau, tuple) else [tau, tau]


def measure(settings: Settings, similarities: Sequence[Tensor]) -> dict[str, float]:
    """The taus, degrees and lambdas that these settings amount to."""
    used = taus(settings, similarities)
    degrees = [mean_degree(join_similar(s, tau)) for s, tau in zip(similarities, used, strict=True)]
    names = ("charge_tau", "article_tau", *DEGREES, "charge_lambda", *LAMBDAS)
    values = (*used, *degrees, *settings.loss.weights)
    return {name: round(value, 4) for name, value in zip(names, values, strict=True)}


def within(point: Mapping[str, Any], dimensions: Mapping[str, BaseDistribution]) -> bool:
    for name, dimension in dimensions.items():
        ends, value = _ends(dimension), point.get(name)
        listed = isinstance(dimension, CategoricalDistribution)
        if not (value in ends if listed else isinstance(value, int | float) and ends[0] <= value <= ends[1]):
            return False
    return True


def _dimension(base: Settings, key: str, entry: Any) -> BaseDistribution | None:
    """Each choice, and both ends of a range, must make valid settings."""
    if key in _SAME_FOR_ALL:
        raise NeurJudgeError(
            f"{key} must be the same in all trials, or their scores do not compare. Use --set."
        )

    def checked(value: Any) -> Any:
        if key not in (*DEGREES, *LAMBDAS):
            return settings_from(base.flat() | {key: value}).flat()[key]
        with suppress(TypeError, ValueError):
            if 0 <= float(value) < math.inf:
                return float(value)
        raise NeurJudgeError(f"{key} cannot be {value!r}. Give a number that is not negative.")

    if entry is None and key in (*DEGREES, *LAMBDAS):
        return None
    if isinstance(entry, list) and entry:
        choices = list(dict.fromkeys(map(checked, entry)))
        with warnings.catch_warnings(action="ignore"):  # of tuples in Optuna's own storage, which is not used
            return CategoricalDistribution(choices)
    if isinstance(entry, dict) and entry.keys() - {"log"} == {"low", "high"} and key not in MATERIAL_KEYS:
        low, high = checked(entry["low"]), checked(entry["high"])
        try:
            kind = IntDistribution if type(low) is int else FloatDistribution
            return kind(low, high, log=entry.get("log") is True)
        except (TypeError, ValueError) as error:
            raise NeurJudgeError(f"{key} has no range from {low} to {high}: {first_line(error)}.") from error
    ranges = "" if key in MATERIAL_KEYS else ", or a range such as {low: 1, high: 4, log: true}"
    raise NeurJudgeError(f"Cannot search {key} over {entry!r}. Give a list of choices{ranges}.")


def _ends(dimension: Any) -> Sequence[Any]:
    return (
        dimension.choices
        if isinstance(dimension, CategoricalDistribution)
        else (dimension.low, dimension.high)
    )
