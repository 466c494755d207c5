"""Settings from a preset and `--set` overrides, checked."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from importlib.resources import files
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from neurjudge.config.migration import FORMAT_1_PRESET_VALUES
from neurjudge.config.settings import Settings
from neurjudge.errors import NeurJudgeError, first_line
from neurjudge.storage import Location

_PRESETS = files("neurjudge.config") / "presets"
_PAIRS_AND_TRIPLES = ("model.tau", "model.degrees", "loss.weights")


def preset_names() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _PRESETS.iterdir())


def load_settings(
    preset: str | None = None,
    overrides: Sequence[str] = (),
    base: Settings | None = None,
    resumes_format_1: bool = False,
) -> Settings:
    """With `resumes_format_1`, a built-in preset has the values that it had at that format."""
    values = (base.flat() if base else {}) | (_read_preset(preset, resumes_format_1) if preset else {})
    values.update(_read_override(override) for override in overrides)
    return settings_from(values)


def settings_from(values: Mapping[str, Any]) -> Settings:
    """The defaults, changed by dotted keys."""
    known = Settings().flat()
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        if key not in known:
            raise NeurJudgeError(f"There is no setting {key}. Did you mean {_nearest(key, known)}?")
        section, name = key.split(".")
        sections.setdefault(section, {})[name] = value
    try:
        settings = TypeAdapter(Settings).validate_python(sections)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"][:2]))
        reason = "Give three numbers, as in 1,1,0.5" if key == "loss.weights" else problem["msg"]
        raise NeurJudgeError(f"{key} cannot be {values[key]!r}. {reason}.") from error
    _check_ranges(settings)
    return settings


def preset_text(settings: Settings) -> str:
    """A preset file that gives these settings."""
    defaults = Settings().flat()
    changed = {key: value for key, value in settings.flat().items() if value != defaults[key]}
    return "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in changed.items())


def _check_ranges(settings: Settings) -> None:
    if not re.fullmatch("(mean|charge|article|term)_(accuracy|precision|recall|f1)", settings.train.metric):
        raise NeurJudgeError(
            f"train.metric cannot be {settings.train.metric}. Join mean, charge, article or term "
            "to accuracy, precision, recall or f1, as in term_accuracy."
        )
    tau, weights = settings.model.tau, settings.loss.weights
    if tau is not None and not all(-1 <= value <= 1 for value in (tau if isinstance(tau, tuple) else [tau])):
        raise NeurJudgeError(f"model.tau cannot be {tau}. It is a cosine: give a value from -1 to 1.")
    if not all(0 <= degree < math.inf for degree in settings.model.degrees):
        raise NeurJudgeError(f"model.degrees cannot be {settings.model.degrees}. Give no negative one.")
    if min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise NeurJudgeError(f"loss.weights cannot be {weights}. Give no negative one, and one above 0.")


def _read_preset(preset: str, resumes_format_1: bool, including: tuple[str, ...] = ()) -> dict[str, Any]:
    """A preset is YAML, nested or with dotted keys. It may start from another through `preset:`."""
    file = Location.parse(preset)
    path = str(file)
    if preset in preset_names():
        content = (_PRESETS / f"{preset}.yaml").read_bytes()
    elif not file.exists() or file.is_folder():
        raise NeurJudgeError(
            f"There is no preset {preset}. Give a YAML file or: {', '.join(preset_names())}."
        )
    elif path in including:
        raise NeurJudgeError(f"The preset {preset} starts from itself. Change its `preset:` line.")
    else:
        content = file.open().read()
    document = parse_yaml(content, preset) or {}
    if not isinstance(document, dict):
        raise NeurJudgeError(f"{preset} is not a preset. Write lines such as `train.epochs: 3`.")

    values = {}
    if "preset" in document:
        values = _read_preset(str(document.pop("preset")), resumes_format_1, (*including, path))
    for key, value in document.items():
        if isinstance(value, dict):
            values.update({f"{key}.{name}": inner for name, inner in value.items()})
        else:
            values[str(key)] = value
    return values | (FORMAT_1_PRESET_VALUES.get(preset, {}) if resumes_format_1 else {})


def _read_override(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise NeurJudgeError(f"--set {override} has no value. Write KEY=VALUE, as in train.epochs=3.")
    if key in _PAIRS_AND_TRIPLES and "," in text:
        return key, [part.strip() for part in text.strip("[]()").split(",")]
    return key, None if text == "null" else text


def parse_yaml(content: bytes, name: str) -> Any:
    try:
        return yaml.safe_load(content)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise NeurJudgeError(f"{name} is not valid YAML{where}: {first_line(error)}.") from error


def _nearest(key: str, known: Iterable[str]) -> str:
    same_name = [name for name in known if name.split(".")[1] == key.split(".")[-1]]
    return (same_name or get_close_matches(key, known, n=1, cutoff=0))[0]
