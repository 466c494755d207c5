"""What a model folder says of itself. Reading that, and its tokenizer, needs no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from neurjudge.config.settings import Settings
from neurjudge.corpus.phrases import PhraseTokenizer
from neurjudge.corpus.preprocessing import FORMAT_1_PREPROCESSING_VERSION, check_preprocessing_version
from neurjudge.corpus.tokenizing import PieceTokenizer, Tokenizer, WordTokenizer
from neurjudge.errors import NeurJudgeError, check_format, first_line
from neurjudge.inference.format_1 import FORMAT_1_FEATURE_NAMES
from neurjudge.inference.measures import FEATURE_NAMES
from neurjudge.storage import Location

FORMAT = 2
DESCRIPTION = "neurjudge.json"
NO_ARTICLE = 0  # the only article of a model whose training cases had none


@dataclass(frozen=True)
class LabelSet:
    """The labels in the order of the network's outputs, each with its description."""

    charges: dict[str, str]
    articles: dict[int, str]
    quoted: tuple[int, ...] = ()  # articles described by the statute's own text, and not by a summary
    knows_term: bool = True

    @property
    def knows_article(self) -> bool:
        return NO_ARTICLE not in self.articles

    @property
    def learned(self) -> tuple[bool, bool, bool]:
        """For each task, whether any training case had its label."""
        return True, self.knows_article, self.knows_term

    def wording(self, article: int) -> dict[str, str]:
        """The article's description, under a key that says whether it is the law's own."""
        return {"text" if article in self.quoted else "summary": self.articles[article]}


@dataclass(frozen=True)
class Description:
    folder: Location
    id: str
    settings: Settings
    labels: LabelSet
    encoder: dict[str, Any]
    provenance: dict[str, Any]
    fitted: str  # a digest of the blend and the calibration
    preprocessing: int
    feature_names: tuple[str, ...]
    phrases: str | None  # their fingerprint

    @classmethod
    def read(cls, name: str | Path | Location) -> Self:
        folder = find_model(name)
        saved = (folder / DESCRIPTION).read_json()
        with reading_model(folder):
            check_format(saved["format"], FORMAT, f"The model in {folder}")
            if saved["format"] == 1:
                saved |= {
                    "preprocessing": FORMAT_1_PREPROCESSING_VERSION,
                    "features": FORMAT_1_FEATURE_NAMES,
                    "phrases": None,
                }
            check_preprocessing_version(saved["preprocessing"], f"The model in {folder}")
            if unknown := [name for name in saved["features"] if name not in FEATURE_NAMES]:
                raise NeurJudgeError(
                    f"The model in {folder} needs the feature {unknown[0]!r}, which this release lacks. "
                    "Upgrade neurjudge."
                )
            saved["features"] = tuple(saved["features"])
            charges, articles = dict(saved["charges"]), dict(saved["articles"])
            labels = LabelSet(charges, articles, tuple(saved["quoted"]), saved["knows_term"])
            settings = Settings.from_dict(saved["settings"])
            rest = (
                saved[key]
                for key in ("encoder", "provenance", "fitted", "preprocessing", "features", "phrases")
            )
            return cls(folder, saved["id"], settings, labels, *rest)

    def write(self) -> None:
        saved = {
            "format": FORMAT,
            "id": self.id,
            "fitted": self.fitted,
            "preprocessing": self.preprocessing,
            "features": self.feature_names,
            "phrases": self.phrases,
            "settings": asdict(self.settings),
            "encoder": dict(sorted(self.encoder.items())),
            "charges": list(self.labels.charges.items()),
            "articles": list(self.labels.articles.items()),
            "quoted": self.labels.quoted,
            "knows_term": self.labels.knows_term,
            "provenance": self.provenance,
        }
        (self.folder / DESCRIPTION).write_json(saved)

    @property
    def exported(self) -> bool:
        """Whether the encoder is an ONNX graph, which runs on CPUs only."""
        return "onnx" in self.encoder

    def load_tokenizer(self) -> Tokenizer:
        with reading_model(self.folder):
            if self.settings.encoder.reads_words:
                return WordTokenizer.load(self.folder, self.settings.data.segmenter)
            base = PieceTokenizer.load(self.folder)
            if self.phrases is None:
                return base
            tokenizer = PhraseTokenizer.load(self.folder, base)
            if tokenizer.fingerprint != self.phrases:
                raise ValueError(f"its phrases are not those of model {self.id}")
            return tokenizer


def original_id(model: str, provenance: dict[str, Any]) -> str:
    """Of the model that this is an export of, or its own."""
    return provenance.get("export", {}).get("original", model)


def find_model(name: str | Path | Location) -> Location:
    """A model folder, or the run that holds one."""
    given = Location.parse(name)
    for folder in (given, given / "model"):
        if given.is_folder() and (folder / DESCRIPTION).exists():
            return folder
    raise NeurJudgeError(
        f"There is no model in {given}. Give the RUN/model folder of a finished training run."
    )


@contextmanager
def reading_model(folder: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise NeurJudgeError(
            f"The model in {folder} is damaged ({first_line(error)}). Copy it again."
        ) from error
