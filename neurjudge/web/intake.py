"""A request's body into cases, within the limits."""

import json
from dataclasses import dataclass
from typing import Any, get_args

from fastapi import HTTPException, Request

from neurjudge.cases import Case, Extras, Place, Reject
from neurjudge.corpus.records import parse_record
from neurjudge.inference.notes import Language

_SHAPE = '{"cases": [{"id": "1", "fact": "..."}]}'


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 16 * 2**20
    max_cases: int = 256
    max_characters: int = 200_000
    max_explained: int = 16  # cases in a request for evidence
    max_precedents: int = 20


async def read_request(request: Request, limits: Limits) -> tuple[list[Case | Reject], Language, Extras]:
    """No message repeats what was sent, because a client may log it."""
    document = _parse(await _body(request, limits.max_body_bytes))
    if not isinstance(document, dict) or not isinstance(document.get("cases"), list):
        raise HTTPException(422, f"The body must look like {_SHAPE}.")
    if document.keys() - {"cases", "language", "evidence", "precedents"}:
        raise HTTPException(
            422,
            "Only `cases`, `language`, `evidence` and `precedents` stand at the top. "
            "Put `assume` in each case.",
        )
    records, language = document["cases"], document.get("language", "en")
    if language not in get_args(Language):
        raise HTTPException(422, "`language` must be en or zh.")
    if len(records) > limits.max_cases:
        raise HTTPException(
            422, f"{len(records):,} cases are more than max_cases, {limits.max_cases:,}. Split the request."
        )
    cases = [parse_record(record, Place(n), n, labelled=False) for n, record in enumerate(records, 1)]
    for case in cases:
        if isinstance(case, Case) and len(case.fact) > limits.max_characters:
            raise HTTPException(
                422,
                f"Case number {case.place.number} has {len(case.fact):,} characters, "
                f"more than max_characters, {limits.max_characters:,}. Send only the facts.",
            )
    return cases, language, _extras(document, limits)


def _extras(document: dict[str, Any], limits: Limits) -> Extras:
    evidence, count = document.get("evidence", False), document.get("precedents", 0)
    if not isinstance(evidence, bool):
        raise HTTPException(422, "`evidence` must be true or false.")
    if evidence and len(document["cases"]) > limits.max_explained:
        raise HTTPException(
            422, f"Evidence is for at most max_explained cases, {limits.max_explained:,}. Split the request."
        )
    if type(count) is not int or not 0 <= count <= limits.max_precedents:
        raise HTTPException(
            422, f"`precedents` must be a count from 0 to max_precedents, {limits.max_precedents}."
        )
    return Extras(evidence, count)


async def _body(request: Request, most: int) -> bytearray:
    too_large = HTTPException(413, f"The body is over max_body_bytes, {most:,}. Split the request.")
    if int(request.headers.get("Content-Length", 0)) > most:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > most:
            raise too_large
    return body


def _parse(body: bytearray) -> Any:
    try:
        return json.loads(body, strict=False)  # pasted facts often keep their line breaks
    except UnicodeDecodeError:
        raise HTTPException(422, "The body is not UTF-8 text.") from None
    except ValueError, RecursionError:
        raise HTTPException(422, f"The body is not JSON. It must look like {_SHAPE}.") from None
