"""A user's own descriptions of charges and articles: for labels that the catalogue lacks, or in its place."""

from dataclasses import dataclass, field
from typing import Self

from neurjudge.config.loading import parse_yaml
from neurjudge.errors import BadRecordError, NeurJudgeError
from neurjudge.law.citing import parse_articles
from neurjudge.law.naming import normalise_charge
from neurjudge.law.statute import read_statute
from neurjudge.storage import Location

EXAMPLE = "charges: {危险作业: 在生产、作业中违反安全管理规定……}"


@dataclass(frozen=True)
class OwnLaw:
    charges: dict[str, str] = field(default_factory=dict)
    articles: dict[int, str] = field(default_factory=dict)
    statute: dict[int, str] | None = None

    @classmethod
    def read(cls, labels: str | None, statute: str | None) -> Self:
        charges, articles = _read_labels(labels) if labels else ({}, {})
        return cls(charges, articles, read_statute(statute) if statute else None)


def _read_labels(name: str) -> tuple[dict[str, str], dict[int, str]]:
    file = Location.parse(name)
    if not file.exists() or file.is_folder():
        raise NeurJudgeError(f"There is no file {file}. Check --labels.")
    document = parse_yaml(file.read_bytes(), name)
    if not isinstance(document, dict) or document.keys() - {"charges", "articles"}:
        raise NeurJudgeError(f"{name} may hold only `charges` and `articles`, as in {EXAMPLE}.")
    sections = [document.get(key) or {} for key in ("charges", "articles")]
    for section in sections:
        if not isinstance(section, dict):
            raise NeurJudgeError(f"{name} must give each label with its description, as in {EXAMPLE}.")
        for label, text in section.items():
            if not isinstance(text, str) or not text.strip():
                raise NeurJudgeError(f"{name} has no description for {label}. Write one after its colon.")
    charges: dict[str, str] = {
        normalise_charge(str(label)): text.strip() for label, text in sections[0].items()
    }
    articles: dict[int, str] = {}
    try:
        for label, text in sections[1].items():  # an article's sub-articles join it
            number = parse_articles(str(label))[0]
            articles[number] = f"{articles.get(number, '')}\n{text}".strip()
    except BadRecordError as error:
        raise NeurJudgeError(f"In {name}, {error}.") from error
    return charges, articles
