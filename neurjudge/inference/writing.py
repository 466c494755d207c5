"""Judgments into a file, as a stream: JSON Lines, Parquet, CSV or xlsx."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from neurjudge.cases import Judgment, Precedent
from neurjudge.errors import NeurJudgeError
from neurjudge.inference.precedents import CASE_SCHEMA
from neurjudge.inference.submission import answer_of
from neurjudge.spreadsheets import Row, write_csv, write_xlsx

Writer = Callable[[IO[bytes], Iterable[Judgment]], None]

_ROW_GROUP = 8192
_PROBABILITY = {"probability": pa.float64()}
_CHARGES = pa.list_(pa.struct({"name": pa.string(), **_PROBABILITY}))
_ARTICLE = {"number": pa.int32(), **_PROBABILITY}
_CLASS = {"class": pa.int32(), "label": pa.string(), **_PROBABILITY}
_SENTENCE = {"months": pa.int32(), "interval": pa.list_(pa.int32()), "life": pa.bool_(), "death": pa.bool_()}
_EVIDENCE = {
    "kind": pa.string(),
    "effect": pa.string(),
    "start": pa.int32(),
    "end": pa.int32(),
    "text": pa.string(),
}
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "charges": _CHARGES,
        "articles": pa.list_(pa.struct({**_ARTICLE, "text": pa.string(), "summary": pa.string()})),
        "term": pa.struct(_CLASS | _SENTENCE),
        "alternatives": pa.struct(
            {
                "charges": _CHARGES,
                "articles": pa.list_(pa.struct(_ARTICLE)),
                "terms": pa.list_(pa.struct(_CLASS)),
            }
        ),
        "assumed": pa.struct({"charge": pa.string(), "article": pa.int32()}),
        "abstain": pa.bool_(),
        "notes": pa.list_(pa.string()),
        "evidence": pa.list_(pa.struct(_EVIDENCE)),
        "precedents": pa.list_(pa.struct([*CASE_SCHEMA, ("similarity", pa.float64())])),
        "model": pa.string(),
        "error": pa.string(),
    }
)
_HEADER = (
    *("id", "charge", "charge_probability", "abstain", "article", "article_probability"),
    *("term", "term_class", "term_probability", "sentence", "months", "months_from", "months_to"),
    *("other_charges", "other_articles", "assumed", "notes", "evidence", "precedents", "model", "error"),
)


def write_json_lines(file: IO[bytes], judgments: Iterable[Judgment]) -> None:
    for judgment in judgments:
        file.write(json.dumps(judgment.to_dict(), ensure_ascii=False).encode() + b"\n")


def write_contest_answers(file: IO[bytes], judgments: Iterable[Judgment]) -> None:
    for judgment in judgments:
        file.write(json.dumps(answer_of(judgment)).encode() + b"\n")


def _write_parquet(file: IO[bytes], judgments: Iterable[Judgment]) -> None:
    records = (judgment.to_dict() for judgment in judgments)
    with pq.ParquetWriter(file, _SCHEMA) as writer:
        while group := list(islice(records, _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, _SCHEMA))


def _row(judgment: Judgment) -> Row:
    if judgment.error is not None:
        return [judgment.id, *[None] * (len(_HEADER) - 2), judgment.error]
    charges, articles, term = judgment.charges, judgment.articles, judgment.term
    sentence = term and (spell_term(term.months, term.life, term.death), term.months, *term.interval)
    return [
        judgment.id,
        *(_one_cell([guess.name for guess in charges]), charges[0].probability),
        "yes" if judgment.abstain else "no",
        *(
            (_one_cell([guess.number for guess in articles]), articles[0].probability)
            if articles
            else [None] * 2
        ),
        *((term.label, term.term_class, term.probability) if term else [None] * 3),
        *(sentence or [None] * 4),
        "; ".join(f"{guess.name} {guess.probability:.1%}" for guess in judgment.alternative_charges),
        "; ".join(f"第{guess.number}条 {guess.probability:.1%}" for guess in judgment.alternative_articles),
        str(judgment.assumed or ""),
        " ".join(judgment.notes),
        "\n".join(f"{clause.kind}: {clause.text}" for clause in judgment.evidence),
        "\n".join(f"{case.id}: {spell_outcome(case)}" for case in judgment.precedents),
        judgment.model,
        None,
    ]


def _one_cell(labels: Sequence[str | int]) -> str | int:
    return labels[0] if len(labels) == 1 else "; ".join(map(str, labels))


def spell_term(months: int | None, life: bool, death: bool) -> str:
    return "死刑" if death else "无期徒刑" if life else "" if months is None else f"{months}个月"


def spell_outcome(case: Precedent) -> str:
    term = spell_term(case.months, case.life, case.death)
    return ", ".join(filter(None, [*case.charges, *(f"第{number}条" for number in case.articles), term]))


_WRITERS: dict[str, Writer] = {
    **dict.fromkeys((".jsonl", ".json", ".ndjson"), write_json_lines),
    ".parquet": _write_parquet,
    ".csv": lambda file, judgments: write_csv(file, _HEADER, map(_row, judgments)),
    ".xlsx": lambda file, judgments: write_xlsx(file, _HEADER, map(_row, judgments)),
}


def writer_for(name: str) -> Writer:
    if writer := _WRITERS.get(PurePosixPath(name).suffix.lower()):
        return writer
    raise NeurJudgeError(f"Cannot tell a format from {name}. End --out with .jsonl, .parquet, .csv or .xlsx.")
