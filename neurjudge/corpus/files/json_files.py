"""JSON Lines, and JSON that is one document."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import IO

from neurjudge.cases import Place
from neurjudge.corpus.columns import Columns
from neurjudge.corpus.files import Records
from neurjudge.corpus.files.text import LONGEST_LINE, check_line, is_garbled, read_within
from neurjudge.errors import BadRecordError, NeurJudgeError

LARGEST_DOCUMENT = 2**28
NOT_TEXT = "not text in UTF-8, GB18030 or UTF-16"
_DECODER = json.JSONDecoder(strict=False)  # facts pasted into a file often keep their tabs
_GAP = re.compile(r"[\s,\ufeff]*")


def is_one_document(head: str, columns: Columns) -> bool:
    """An array, an object that wraps one, or indented objects. One bad first line still means JSON Lines."""
    if not head.startswith(("{", "[")):
        return False
    lines = head.split("\n", 20)[:20]
    for line in lines[: 1 if head.startswith("[") else None]:
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(line.rstrip(", \r"))
            if line.startswith("{") and _unwrapped(value, columns) is value:
                return False
    return True


def read_lines(lines: Iterable[str]) -> Records:
    for number, line in enumerate(lines, 1):
        record: object = None
        try:
            if is_garbled(line):
                record = BadRecordError(NOT_TEXT)
            elif text := line.strip().strip(",\ufeff\x1a"):
                record = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            record = BadRecordError(f"not a line of JSON ({getattr(error, 'msg', 'too large')})")
        yield Place(number), record


def lines_within(stream: IO[bytes], start: int, end: int, encoding: str, name: object) -> Iterable[str]:
    """The lines that begin within a range of bytes."""
    if start:
        stream.seek(start - 1)
        check_line(stream.readline(LONGEST_LINE), name)  # the rest of the chunk before's last line
    while stream.tell() < end and (line := stream.readline(LONGEST_LINE)):
        check_line(line, name)
        yield line.decode(encoding, "surrogateescape")


def read_document(stream: IO[bytes], encoding: str, name: object, columns: Columns) -> Records:
    content = read_within(stream, LARGEST_DOCUMENT, name, "Save it as JSON Lines, which has no limit")
    count = 0
    try:
        text, end = content.decode(encoding).rstrip().rstrip("\x1a"), 0
        while (start := len(_GAP.match(text, end)[0]) + end) < len(text):  # type: ignore[index]
            value, end = _DECODER.raw_decode(text, start)
            value = _unwrapped(value, columns)
            for item in value if isinstance(value, list) else [value]:
                count += 1
                yield Place(count, "item"), item if isinstance(item, dict) else {"fact": item}
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise NeurJudgeError(f"Line {line} of {name} is {NOT_TEXT}. Save it again as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise NeurJudgeError(f"{name} is not whole JSON ({error!s:.100}). Mend it there.") from error


def _unwrapped(value: object, columns: Columns) -> object:
    """The cases of {"cases": [...]}, under any such key."""
    if isinstance(value, dict):
        inner = [v for v in value.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
        # A data set may have a `description`, and a case a list of defendants.
        if len(inner) == 1 and (columns.is_header(inner[0][0]) or not columns.is_header(value)):
            return value if "fact" in value else inner[0]
    return value
