"""What goes in (a case) and what comes out (a judgment)."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

TASKS = ("charge", "article", "term")


def scored_tasks(scores: dict[str, Any]) -> list[str]:
    """Scores leave out a task that no case had a label for."""
    return [task for task in TASKS if task in scores]


@dataclass(frozen=True)
class Verdict:
    """The court's decision, as far as it is known. Labels stand as the file lists them, repeats included."""

    charges: tuple[str, ...]
    articles: tuple[int, ...]
    months: int | None
    life: bool = False
    death: bool = False


@dataclass(frozen=True)
class Assumption:
    """What a user takes as given, to see the rest of the chain under it."""

    charge: str | None = None
    article: int | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.charge, f"第{self.article}条" if self.article else None]))


@dataclass(frozen=True)
class Place:
    """Where a record stands in its file."""

    number: int = 0  # from 1
    unit: str = "line"  # or row, item, or in a folder the document's name

    def __str__(self) -> str:
        return f"{self.unit} {self.number}" if self.number else self.unit

    def after(self, lines: int) -> Self:
        """For a place that was counted from the start of a chunk."""
        return replace(self, number=self.number + lines)


@dataclass(frozen=True)
class Reject:
    """A record that is not a usable case."""

    id: str
    place: Place
    reason: str


@dataclass(frozen=True)
class Case:
    id: str
    fact: str
    verdict: Verdict | None = None
    place: Place = Place()
    duplicate: bool = False  # in prepared data: the fact also stands earlier, or in the training cases
    assumed: Assumption | None = None

    def rejected(self, reason: str) -> Reject:
        return Reject(self.id, self.place, reason)


@dataclass(frozen=True)
class ChargeGuess:
    name: str
    probability: float


@dataclass(frozen=True)
class ArticleGuess:
    number: int
    probability: float
    # A predicted article has one of these.
    text: str | None = None  # the statute's own
    summary: str | None = None  # model-written


@dataclass(frozen=True)
class TermGuess:
    term_class: int
    label: str
    probability: float

    def to_dict(self) -> dict[str, Any]:
        return {"class": self.term_class, "label": self.label, "probability": self.probability}


@dataclass(frozen=True)
class Sentence(TermGuess):
    """The predicted class with the term inside it. None in place of months means life or death."""

    months: int | None
    interval: tuple[int | None, int | None]
    life: bool
    death: bool

    def to_dict(self) -> dict[str, Any]:
        term = {
            "months": self.months,
            "interval": list(self.interval),
            "life": self.life,
            "death": self.death,
        }
        return super().to_dict() | term


@dataclass(frozen=True)
class Evidence:
    """A clause that the judgment rests on: `fact[start:end]`, of the text as it was given."""

    kind: Literal["adjudging", "statutory", "discretionary"]
    effect: Literal["charge", "heavier", "lighter"]
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Precedent:
    """A similar case, with what its court decided."""

    id: str
    similarity: float
    fact: str
    charges: list[str]
    articles: list[int]
    months: int | None
    life: bool
    death: bool


@dataclass(frozen=True)
class Extras:
    """What costs more than a judgment, and so is made only on request."""

    evidence: bool = False
    precedents: int = 0


NO_EXTRAS = Extras()


@dataclass(frozen=True)
class Judgment:
    """The prediction for one case, or in `error` the reason why there is none."""

    id: str
    charges: tuple[ChargeGuess, ...] = ()
    articles: tuple[ArticleGuess, ...] = ()
    term: Sentence | None = None
    alternative_charges: tuple[ChargeGuess, ...] = ()
    alternative_articles: tuple[ArticleGuess, ...] = ()
    alternative_terms: tuple[TermGuess, ...] = ()
    assumed: Assumption | None = None
    abstain: bool = False
    notes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    precedents: tuple[Precedent, ...] = ()
    model: str = ""
    error: str | None = None
    # On its way to a search for precedents: the model whose index it fits, and the case's vector.
    key: tuple[str, Any] | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which is the same through every interface."""
        if self.error is not None:
            return {"id": self.id, "error": self.error}
        return {
            "id": self.id,
            "charges": list(map(_plain, self.charges)),
            "articles": list(map(_plain, self.articles)),
            "term": self.term and self.term.to_dict(),
            "alternatives": {
                "charges": list(map(_plain, self.alternative_charges)),
                "articles": list(map(_plain, self.alternative_articles)),
                "terms": [term.to_dict() for term in self.alternative_terms],
            },
            **({"assumed": _plain(self.assumed)} if self.assumed else {}),
            "abstain": self.abstain,
            "notes": list(self.notes),
            "evidence": list(map(asdict, self.evidence)),
            "precedents": list(map(asdict, self.precedents)),
            "model": self.model,
        }


def _plain(part: ChargeGuess | ArticleGuess | Assumption) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if value is not None}
