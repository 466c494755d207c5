"""Documents that hold one case each: plain text and Word."""

import io
import re
import zipfile
import zlib
from typing import IO
from xml.etree import ElementTree

from neurjudge.cases import Place
from neurjudge.corpus.files import Records
from neurjudge.corpus.files.json_files import NOT_TEXT
from neurjudge.corpus.files.text import HEAD_BYTES, encoding_of, is_garbled, read_within
from neurjudge.errors import BadRecordError, NeurJudgeError, first_line
from neurjudge.storage import Location

SUFFIXES = (".txt", ".docx")
WORD_BODY = "word/document.xml"
_LARGEST = 2**26  # of a text file, or of a Word file's text with its markup
_CLUTTER = re.compile(r"(?:^|/)(?:\.|~\$|__MACOSX|(?:thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
_OPENS_A_CASE = re.compile("^.{0,30}(?:指控|审理查明)", re.MULTILINE)


def is_clutter(name: str) -> bool:
    """What operating systems and Office leave beside people's files."""
    return bool(_CLUTTER.search(name))


def is_headed_document(text: str, separator: str) -> bool:
    """A line such as 基本案情 may head a part of one document, and not a column of cases."""
    first = text.partition("\n")[0]
    return separator not in text and (
        len(first) > 6 or len(re.findall("本院认为|判决如下|裁判结果", text)) in (1, 2, 3)
    )


def documents_in(folder: Location) -> list[str]:
    """Every file, with 2 before 10."""
    names = [name for name in folder.file_sizes() if not is_clutter(name)]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def read_folder(folder: Location) -> Records:
    for name in documents_in(folder):
        record: object = BadRecordError("not a .txt or .docx document")
        if name.lower().endswith(SUFFIXES):
            with io.BufferedReader((folder / name).open()) as stream:
                record = read_document(stream, name, word=name.lower().endswith(".docx"))
        yield Place(0, name), record


def read_document(stream: IO[bytes], name: str, word: bool) -> dict[str, str] | BadRecordError:
    try:
        text = _word_text(stream, name) if word else _plain_text(stream, name)
    except (
        zipfile.BadZipFile,
        KeyError,
        ElementTree.ParseError,
        ValueError,
        zlib.error,
        NeurJudgeError,
    ) as error:
        return BadRecordError(f"it cannot be read ({first_line(error)})")
    if is_garbled(text):
        return BadRecordError(NOT_TEXT)
    lines = sum(bool(line.strip()) for line in text.splitlines())
    if len(_OPENS_A_CASE.findall(text)) > max(2, lines / 2) and "判决如下" not in text:
        return BadRecordError("it seems to hold one case a line; if so, put 案情 on a line above them")
    return {"id": name, "fact": text}


def _plain_text(stream: IO[bytes], name: str) -> str:
    content = read_within(stream, _LARGEST, name, "Give one case in each document")
    return content.decode(encoding_of(content[:HEAD_BYTES]), "surrogateescape")


def _word_text(stream: IO[bytes], name: str) -> str:
    """With tables and tracked insertions. Deleted text stands in other elements, and is left out."""
    with zipfile.ZipFile(stream).open(WORD_BODY) as part:
        body = read_within(part, _LARGEST, name, "Give the facts alone")
    root = ElementTree.fromstring(body)
    for moved in root.findall(".//{*}moveFrom"):
        moved.clear()
    parts = ((node.tag.rpartition("}")[2], node.text) for node in root.iter())
    return "".join((text or "") if tag == "t" else "\n" * (tag in ("p", "br", "tab")) for tag, text in parts)
