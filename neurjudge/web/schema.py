"""The API's shapes, for its OpenAPI document. `Judgment.to_dict` makes the real answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from neurjudge.corpus.fictional import SAMPLE_FACT


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Charge(_Shape):
    name: str = Field(examples=["盗窃"])
    probability: float = Field(examples=[0.97])


class Article(_Shape):
    number: int = Field(examples=[264])
    probability: float = Field(examples=[0.97])
    text: str | None = Field(None, description="The statute's own, for a model trained on it.")
    summary: str | None = Field(None, description="Otherwise, a model-written summary.")


class Term(_Shape):
    term_class: int = Field(
        alias="class", examples=[7], description="From 0, life or death, to 10, no custody."
    )
    label: str = Field(examples=["10-12个月"])
    probability: float = Field(examples=[0.41])


class Sentence(Term):
    months: int | None = Field(examples=[11], description="Within the class. Null for life or death.")
    interval: tuple[int | None, int | None] = Field(
        examples=[(6, 18)], description="Holds the court's term in 80% of cases. A null end is life or death."
    )
    life: bool
    death: bool


class Evidence(_Shape):
    """A clause that the judgment rests on. Offsets count the Unicode code points of the fact as sent."""

    kind: Literal["adjudging", "statutory", "discretionary"]
    effect: Literal["charge", "heavier", "lighter"]
    start: int
    end: int
    text: str


class Precedent(_Shape):
    """A similar case, with what its court decided."""

    id: str
    similarity: float = Field(examples=[0.93])
    fact: str
    charges: list[str]
    articles: list[int]
    months: int | None
    life: bool
    death: bool


class Alternatives(_Shape):
    charges: list[Charge]
    articles: list[Article]
    terms: list[Term]


class Assumption(_Shape):
    """Fix the charge, the article or both. The rest of the chain is predicted under that."""

    charge: str | None = Field(None, examples=["抢劫"])
    article: int | None = Field(None, examples=[263])


class Judgment(_Shape):
    id: str
    charges: list[Charge]
    articles: list[Article]
    term: Sentence | None = Field(description="Null from a model whose training cases had no terms.")
    alternatives: Alternatives
    assumed: Assumption | None = None
    abstain: bool = Field(description="True when the model is too unsure of the charge to rely on it.")
    notes: list[str]
    evidence: list[Evidence]
    precedents: list[Precedent]
    model: str = Field(examples=["3f9a1c5e07b2"])


class Failure(_Shape):
    """Stands in the place of a case that cannot be judged."""

    id: str
    error: str


class Judgments(_Shape):
    judgments: list[Judgment | Failure]


class Refusal(_Shape):
    detail: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"model": Judgments, "description": "One entry for each case, in order."},
    401: {"model": Refusal, "description": "The API key is missing or wrong."},
    413: {"model": Refusal, "description": "The body is too large."},
    422: {"model": Refusal, "description": "Not the request's shape, too many cases, or too long a fact."},
    503: {"model": Refusal, "description": "Overloaded. Send it again after `Retry-After` seconds."},
}
_CASE = {
    "type": "object",
    "required": ["fact"],
    "properties": {
        "id": {"type": ["string", "integer"], "description": "By default the case's place, from 1."},
        "fact": {"type": "string"},
        "assume": {"$ref": "#/components/schemas/Assumption"},
    },
}
REQUEST_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "required": ["cases"],
                "properties": {
                    "cases": {"type": "array", "items": _CASE},
                    "language": {"enum": ["en", "zh"], "default": "en", "description": "Of the notes."},
                    "evidence": {"type": "boolean", "default": False, "description": "Mark the clauses."},
                    "precedents": {"type": "integer", "default": 0, "description": "How many similar cases."},
                },
            },
            "examples": {
                "A fictional case": {"value": {"cases": [{"id": "7", "fact": SAMPLE_FACT}]}},
                "What if it is robbery?": {
                    "value": {"cases": [{"id": "7", "fact": SAMPLE_FACT, "assume": {"charge": "抢劫"}}]}
                },
            },
        }
    },
}
