"""Bytes into text."""

import io
from collections.abc import Iterator
from typing import IO

import charset_normalizer

from neurjudge.errors import NeurJudgeError

HEAD_BYTES = 2**18
LONGEST_LINE = 2**24


def encoding_of(head: bytes) -> str:
    """Where none fits, reading as UTF-8 names the lines at fault."""
    end = len(head)
    if end == HEAD_BYTES:  # cut where no character is, in any of the three
        end = next((n for n in range(end - 2, 0, -2) if min(head[n - 1 : n + 1]) < 0x30), end)
    found = charset_normalizer.from_bytes(
        head[:end], cp_isolation=["utf_8", "gb18030", "utf_16"], threshold=10, preemptive_behaviour=False
    ).best()
    return found.encoding if found else "utf_8"


def text_lines(stream: IO[bytes], encoding: str, name: object, newline: str) -> Iterator[str]:
    """Bytes that are not of the encoding stay as lone surrogates, for `is_garbled` to find."""
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline)
    while line := text.readline(LONGEST_LINE):
        check_line(line, name)
        yield line.lstrip("\ufeff").rstrip("\x1a")


def check_line(line: str | bytes, name: object) -> None:
    if len(line) >= LONGEST_LINE:
        raise NeurJudgeError(f"{name} has a line over the limit of 16 MB. Write one case a line.")


def is_garbled(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def read_within(stream: IO[bytes], limit: int, name: object, advice: str) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise NeurJudgeError(f"{name} is over the limit of {limit >> 20} MB. {advice}.")
    return content
