"""Every setting and its default. Plain dataclasses, so that the model needs no pydantic.

Stored settings lack the keys that were added later, so a new key's default is the earlier behaviour.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

Segmenter = Literal["rjieba", "jieba"]
ProtocolName = Literal["paper", "ladan", "all"]
Variant = Literal["neurjudge+", "neurjudge", "mtl", "adc", "gcn", "att", "topjudge"]


def _within(default: Any, **bounds: float) -> Any:
    # pydantic enforces the bounds when settings come from a user.
    return field(default=default, metadata=bounds)


@dataclass(frozen=True)
class DataSettings:
    protocol: ProtocolName | None = None
    subset: Literal["small", "big"] = "small"
    segmenter: Segmenter = "rjieba"
    mask: bool = True
    columns: str = ""


@dataclass(frozen=True)
class EncoderSettings:
    name: str = "google-bert/bert-base-chinese"
    layers: int | None = _within(None, ge=1)
    phrases: int = _within(0, ge=0, le=50_000)
    max_tokens: int = _within(500, ge=8)
    label_tokens: int = _within(128, ge=8)
    freeze_embeddings: bool = False
    attention_dropout: float = _within(0.0, ge=0, lt=1)
    gru_size: int = _within(150, ge=1)
    vector_size: int = _within(200, ge=1)
    vector_dropout: float = _within(0.0, ge=0, lt=1)
    word_dropout: float = _within(0.0, ge=0, lt=1)
    vectors: str | None = None

    @property
    def reads_words(self) -> bool:
        return self.name == "gru"


@dataclass(frozen=True)
class ModelSettings:
    variant: Variant = "neurjudge+"
    tau: float | tuple[float, float] | None = None
    # Used where tau is None. The paper gives no tau, and these are the mean degrees of its authors' graphs.
    degrees: tuple[float, float] = (5.5, 2.0)
    graph_layers: int = _within(2, ge=1)
    dropout: float = _within(0.1, ge=0, lt=1)
    blend: bool = True
    lawful: bool = True


@dataclass(frozen=True)
class LossSettings:
    weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    smoothing: float = _within(0.0, ge=0, lt=1)


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = _within(4, ge=1)
    max_steps: int | None = _within(None, ge=1)
    batch_size: int = _within(32, ge=1)
    batch_tokens: int = _within(16384, ge=1)
    sampling: Literal["grouped", "stratified"] = "grouped"
    length_pool: int = _within(16, ge=1)
    label_refresh: int = _within(16, ge=0)
    encoder_rate: float = _within(3e-5, ge=0)
    head_rate: float = _within(5e-4, ge=0)
    warmup: float = _within(0.06, ge=0, lt=1)
    decay: Literal["linear", "none"] = "linear"
    weight_decay: float = _within(0.01, ge=0)
    clip: float | None = _within(1.0, gt=0)
    validate_steps: int | None = _within(None, ge=1)
    metric: str = "mean_f1"
    patience: int | None = _within(3, ge=1)
    checkpoint_minutes: float | None = _within(2.0, gt=0)
    checkpoint_steps: int | None = _within(None, ge=1)
    restarts: int = _within(3, ge=0)
    device: Literal["auto", "cpu", "gpu"] = "auto"
    precision: Literal["auto", "float32"] = "auto"
    compile: bool | None = None
    packed_attention: bool = True
    seed: int = _within(0, ge=0)


@dataclass(frozen=True)
class Settings:
    data: DataSettings = DataSettings()
    encoder: EncoderSettings = EncoderSettings()
    model: ModelSettings = ModelSettings()
    loss: LossSettings = LossSettings()
    train: TrainSettings = TrainSettings()

    @classmethod
    def from_dict(cls, saved: dict[str, dict[str, Any]]) -> Self:
        """Settings that we saved ourselves. A user's go through `load_settings`."""
        sections: dict[str, Any] = {}
        for name, default in vars(cls()).items():
            plain = {key: tuple(v) if isinstance(v, list) else v for key, v in saved[name].items()}
            sections[name] = replace(default, **plain)
        return cls(**sections)

    def flat(self) -> dict[str, Any]:
        """By the keys that users type, such as `train.epochs`."""
        sections = asdict(self).items()
        return {f"{name}.{key}": value for name, section in sections for key, value in section.items()}
