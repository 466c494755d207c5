"""One record of a file into a case, whatever its keys are called and however its labels are written."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from neurjudge.cases import Assumption, Case, Place, Reject, Verdict
from neurjudge.corpus.columns import NESTING, Columns, listed, unit_of
from neurjudge.corpus.documents import verdict_of
from neurjudge.errors import BadRecordError
from neurjudge.law.citing import FIRST_OFFENCE, Term, parse_articles, parse_term
from neurjudge.law.naming import normalise_charge, parse_charges

LONGEST_FACT = 1_000_000  # characters
_BLANK = {"", "-", "--", "—", "/", "[]", "na", "n/a", "#n/a", "nan", "null", "none", "无", "未知", "不详"}
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "是", "真", "√"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "否", "假"], False),
}
_FOREIGN_IDS = "such numbers are another tool's ids, so write out"


def parse_record(
    record: object, place: Place, number: int, labelled: bool, columns: Columns = Columns()
) -> Case | Reject:
    """A case without an id of its own is known by `number`."""
    case_id = str(number)
    try:
        if isinstance(record, BadRecordError):
            raise record
        if not isinstance(record, Mapping):
            raise BadRecordError("not a JSON object")
        flat = flatten(record)
        names = columns.roles(flat)
        values = {role: flat[name] for role, name in names.items()}
        if values.get("id") not in (None, ""):
            case_id = _text(values["id"])
        fact = _fact(values, flat)
        if not labelled:
            return Case(case_id, fact, None, place, False, _assumption(record.get("assume")))
        return Case(case_id, fact, _verdict(fact, values, names, flat), place, flat.get("duplicate") is True)
    except BadRecordError as error:
        return Reject(case_id, place, str(error).encode(errors="replace").decode())


def flatten(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if key in NESTING and isinstance(value, str) and value.startswith("{"):
            value = _literal(value)  # CAIL's `meta`, as pandas writes it into a cell
        if isinstance(value, dict) and prefix.count(".") < 3:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def assumption_of(charge: str | None, article: int | None) -> Assumption | None:
    if charge is None and article is None:
        return None
    return Assumption(charge and normalise_charge(charge), article)


def _fact(values: dict[str, Any], flat: dict[str, Any]) -> str:
    if "fact" not in values:
        if flat.keys() == {"accusation", "articles", "imprisonment"}:
            raise BadRecordError("this is a contest submission, with label ids and no fact")
        raise BadRecordError(f"fact is missing; if it is one of {listed(flat)}, name it with --columns")
    if (fact := values["fact"]) is None:
        raise BadRecordError("fact is empty")
    if isinstance(fact, list) and all(isinstance(word, str) for word in fact):
        if len(fact) > 1 and all(isinstance(cell, list) and len(cell) == len(fact) for cell in flat.values()):
            raise BadRecordError(
                "fact is a list, so this may be a table by columns. Give one object for each case"
            )
        fact = " ".join(fact)  # words or paragraphs
    if not isinstance(fact, str):
        raise BadRecordError("fact is not text")
    if len(fact) > LONGEST_FACT:
        raise BadRecordError(f"fact has {len(fact):,} characters, and the limit is {LONGEST_FACT:,}")
    return fact


def _assumption(asked: object) -> Assumption | None:
    if asked is None:
        return None
    if not isinstance(asked, Mapping) or asked.keys() - {"charge", "article"}:
        raise BadRecordError("assume is not an object with a charge or an article")
    charge, article = asked.get("charge"), asked.get("article")
    if not isinstance(charge, str | None):
        raise BadRecordError("the assumed charge is not a name")
    articles = [None] if article is None else parse_articles(_text(article))
    if len(articles) > 1:
        raise BadRecordError("only one article can be assumed")
    return assumption_of(charge, articles[0])


def _verdict(fact: str, values: dict[str, Any], names: dict[str, str], flat: dict[str, Any]) -> Verdict:
    charges = tuple(name for cell in _cells(values.get("charge")) for name in parse_charges(cell))
    if any(re.fullmatch(r"[\d、.]+", name) for name in charges):
        raise BadRecordError(f"the charge is {values['charge']!r:.40}; {_FOREIGN_IDS} the names")
    if wrong := [name for name in charges if name == "无" or name.startswith("#")]:
        raise BadRecordError("this is an acquittal" if wrong[0] == "无" else f"the charge is {wrong[0]:.20}")
    cited = [number for cell in _cells(values.get("article")) for number in parse_articles(cell)]
    articles = tuple(number for number in cited if number >= FIRST_OFFENCE)
    if cited and not articles:
        raise BadRecordError(f"article {cited[0]} defines no offence; {_FOREIGN_IDS} the articles' numbers")
    if term := _term(values, names, flat):
        return Verdict(charges, articles, *term)
    if charges or articles:
        return Verdict(charges, articles, None)
    if verdict := verdict_of(fact):
        return verdict
    raise BadRecordError(f"there is no charge, article or term in {listed(flat)}; see --columns")


def _term(values: dict[str, Any], names: dict[str, str], flat: dict[str, Any]) -> Term | None:
    kind = flat.get("term_cate")  # LADAN's
    life, death = _flag(values, "life") or kind in (1, "1"), _flag(values, "death") or kind in (0, "0")
    if life or death:
        return Term(0, life, death)
    if "years" in values:  # beside a column of months
        parts = ((_cells(values.get(role)), unit) for role, unit in (("years", "年"), ("term", "月")))
        written = "".join(cells[0] + unit * cells[0][-1].isdecimal() for cells, unit in parts if cells)
        return parse_term(written) if written else None
    if not (cells := _cells(values.get("term"))):
        return None
    if len(cells) > 1:
        raise BadRecordError("there are several terms. Give the one that is served")
    return parse_term(cells[0] + unit_of(names["term"]) if cells[0][-1].isdecimal() else cells[0])


def _flag(values: dict[str, Any], role: str) -> bool:
    if isinstance(value := values.get(role), bool):
        return value
    words = [cell.lower() for cell in _cells(value)] or ["false"]
    if words[0] not in _FLAGS:
        raise BadRecordError(f"{role} holds {value!r:.40}, not true or false")
    return _FLAGS[words[0]]


def _cells(value: object) -> list[str]:
    if value is None:
        return []
    cells = map(_text, value if isinstance(value, list) else [value])
    return [cell for cell in cells if cell.lower() not in _BLANK]


def _text(value: object) -> str:
    """Spreadsheets and the Hub store whole numbers as floats, and JSON allows lone surrogates."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().encode(errors="replace").decode()


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    raise BadRecordError(f"{text!r:.40} is not a whole object")
