"""The presets' values at format 1, with which the same command still resumes a run of that format."""

from typing import Any

_CHARACTER_INPUT = {"encoder.phrases": 0, "train.sampling": "grouped"}
FORMAT_1_PRESET_VALUES: dict[str, dict[str, Any]] = {
    "demo": _CHARACTER_INPUT,
    "bert-cpu": _CHARACTER_INPUT,
    "small": _CHARACTER_INPUT,
    "big": _CHARACTER_INPUT
    | {
        "train.batch_size": 256,
        "train.label_refresh": 32,
        "train.encoder_rate": 5e-5,
        "train.head_rate": 5e-4,
        "train.warmup": 0.03,
        "train.validate_steps": 2048,
    },
}
